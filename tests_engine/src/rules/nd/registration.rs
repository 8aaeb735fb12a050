//! The fields of an address registration and of its rejection (RFC 6775, RFC 8505).

use dissector::Address;
use dissector::packet::{Kind, Nd, Registration};

use super::{find_link_destination, find_missing_address, has_link_address_option, has_rfc8505_capability};
use crate::findings::violation;
use crate::model::routing::has_complete_addresses;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::packet_view::PacketView;

rules! {
    HAS_ADDRESSES: Must Direct "nd.registration-names-sender" "RFC 6775 §5.5.1"
        "A Neighbor Solicitation with a registration has a source address and a Source Link-Layer Address option."
        (missing_field: Text);
    STATUS: Must Direct "nd.registration-status-zero" "RFC 6775 §4.1; RFC 8505 §4.1"
        "The registration status is 0 in a solicitation." (observed);
    FIELDS: Must Direct "nd.registration-fields-valid" "RFC 8505 §4.1"
        "The owner field has 64, 128, 192 or 256 bits, and the I field is 0." (owner_bits, i_field);
    HAS_TID: Must Direct "nd.extended-registration-has-tid" "RFC 8505 §5.1"
        "An extended registration sets the T flag.";
    SOURCE: Must Direct "nd.extended-registration-from-link-local" "RFC 8505 §5.6, §6"
        "An extended registration has a link-local source address, unless its router may support only RFC 6775."
        (observed: Ipv6);
    REJECTION_DESTINATION: Must Direct "nd.refusal-sent-to-link-local" "RFC 6775 §6.5.2"
        "A rejection is sent to the link-local address that is derived from the owner's EUI-64."
        (observed: Ipv6, expected: Ipv6);
}

const MAX_RFC6775_STATUS: u8 = 2;
const VALID_OWNER_LENGTHS: [usize; 4] = [8, 16, 24, 32];

#[derive(Default)]
pub(super) struct RegistrationRules {
    /// For each host, the sender of its latest Router Advertisement, if that indicated support for RFC 8505.
    rfc8505_routers: PerNode<Option<NodeId>>,
}

impl RegistrationRules {
    pub(super) fn observe_message(
        &mut self,
        view: PacketView<'_>,
        source: Attribution,
        nd: &Nd,
        context: &mut RuleContext<'_>,
    ) {
        match (view.packet.kind, &nd.registration, find_link_destination(view)) {
            // On a backbone link, the option also occurs in messages that are not registrations (RFC 8505 §5.5).
            (Kind::NeighborSolicitation, Some(Registration { tid: Some(_), .. }), _)
                if !source.is_node() && !has_link_address_option(nd) => {}
            (Kind::NeighborSolicitation, Some(registration), _) => {
                check_solicitation(view, source, nd, registration, context);
                if registration.tid.is_some() {
                    self.check_source_address(view, source, nd, context);
                }
            }
            // RFC 8505 §4.1 also uses its new statuses in notifications, which reject no solicitation.
            (Kind::NeighborAdvertisement, Some(registration), _)
                if nd.solicited == Some(true) || registration.status <= MAX_RFC6775_STATUS =>
            {
                check_rejection_destination(view, source, registration, context);
            }
            (Kind::RouterAdvertisement, _, Some(host)) => {
                *self.rfc8505_routers.entry(host) = view.observed.sender.filter(|_| has_rfc8505_capability(nd));
            }
            _ => {}
        }
    }

    fn check_source_address(&self, view: PacketView<'_>, source: Attribution, nd: &Nd, context: &mut RuleContext<'_>) {
        let Some(src) = view.src() else { return };
        let rfc8505_router = view.observed.sender.and_then(|host| *self.rfc8505_routers.get(host)?);
        // In RFC 6775, the source is the registered address, and the target is that address or the router's.
        let may_follow_rfc6775 = rfc8505_router.is_none_or(|router| Some(router) != view.observed.receiver);
        let has_rfc6775_target = nd.target == Some(src) || nd.target == view.dst();
        let is_satisfied = src.is_unicast_link_local() || (may_follow_rfc6775 && has_rfc6775_target);
        if !is_satisfied && may_follow_rfc6775 && !has_complete_addresses(view.packet) {
            return context.skip_check(&SOURCE, "the compression context of an address is unknown");
        }
        context.check_direct(&SOURCE, source, is_satisfied, || {
            violation!("registration source is {observed}; expected a link-local address", observed = src)
        });
    }
}

fn check_solicitation(
    view: PacketView<'_>,
    source: Attribution,
    nd: &Nd,
    registration: &Registration,
    context: &mut RuleContext<'_>,
) {
    let (missing_field, owner_length) = (find_missing_address(view, nd), registration.owner.len());
    context.check_direct(&HAS_ADDRESSES, source, missing_field.is_none(), || {
        violation!("registration has no {missing_field}; expected one", missing_field)
    });
    // The registration of a prefix has the prefix length in this field.
    if registration.address_type != Some(Registration::PREFIX) {
        context.check_direct(&STATUS, source, registration.status == 0, || {
            violation!("registration status is {observed}; expected 0", observed = registration.status)
        });
    }
    let has_valid_fields = VALID_OWNER_LENGTHS.contains(&owner_length) && registration.opaque_kind == 0;
    context.check_direct(&FIELDS, source, has_valid_fields, || {
        violation!(
            "registration owner has {owner_bits} bits and the I field is {i_field}; expected 64, 128, 192 or 256 bits \
             and I field 0",
            owner_bits = owner_length * 8,
            i_field = registration.opaque_kind
        )
    });
    if registration.tid.is_some() || registration.reachability || owner_length > VALID_OWNER_LENGTHS[0] {
        context.check_direct(&HAS_TID, source, registration.tid.is_some(), || {
            violation!("T flag of an extended registration is 0; expected 1")
        });
    }
}

fn check_rejection_destination(
    view: PacketView<'_>,
    router: Attribution,
    registration: &Registration,
    context: &mut RuleContext<'_>,
) {
    let eui = <[u8; 8]>::try_from(&registration.owner[..])
        .ok()
        .filter(|_| registration.status != 0 && registration.tid.is_none());
    if let (Some(eui), Some(observed)) = (eui, view.dst()) {
        let expected = Address::Extended(u64::from_be_bytes(eui)).to_link_local_address();
        context.check_direct(&REJECTION_DESTINATION, router, observed == expected, || {
            violation!("destination of the rejection is {observed}; expected {expected}", observed, expected)
        });
    }
}
