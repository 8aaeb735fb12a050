//! Rules of neighbour discovery (RFC 4861, RFC 6775, RFC 8505).

mod discovery;
mod registration;
mod responses;
mod restrictions;
mod validity;

use std::net::Ipv6Addr;

use dissector::packet::{Kind, Lowpan, Nd};

use self::validity::CheckedMessage;
pub(super) use self::validity::ON_LINK_HOP_LIMIT;
use super::RuleList;
use super::attribution::Subject;
use super::context::RuleContext;
use super::packet_view::PacketView;
use crate::model::NodeId;

pub(super) static RULE_LISTS: &[RuleList] =
    &[validity::RULES, discovery::RULES, registration::RULES, responses::RULES, restrictions::RULES];

/// The E flag of the 6LoWPAN Capability Indication option: the router supports RFC 8505.
const EXTENDED_REGISTRATION_CAPABILITY: u16 = 2;

#[derive(Default)]
pub(super) struct Monitors {
    discovery: discovery::DiscoveryRules,
    registration: registration::RegistrationRules,
    responses: responses::ResponseRules,
    restrictions: restrictions::RestrictionRules,
}

impl Monitors {
    /// Records an ACK as the delivery of the frame that it acknowledges. Other frames are ignored.
    pub fn record_delivery(&mut self, view: PacketView<'_>) {
        self.restrictions.observe_ack(view);
    }

    /// Checks the addresses and contexts that a frame uses.
    pub fn observe_lowpan_frame(&self, view: PacketView<'_>, lowpan: &Lowpan, context: &mut RuleContext<'_>) {
        self.restrictions.check_frame(view, lowpan, context);
    }

    pub fn observe_message(&mut self, view: PacketView<'_>, nd: &Nd, context: &mut RuleContext<'_>) {
        if has_rfc6775_content(nd) {
            self.discovery.confirm_rfc6775(view, context);
        }
        let Some(CheckedMessage { source, is_valid }) = validity::check_message(view, nd, context) else { return };
        self.registration.observe_message(view, source, nd, context);
        let Subject::Node(sender) = source.subject else { return };
        self.discovery.observe_message(view, sender, nd, context);
        // The receiver discards an invalid message, so it requires no response and restricts nothing.
        if !is_valid {
            return;
        }
        if let Some(outcome) = self.responses.observe_message(view, sender, nd, context) {
            self.restrictions.record_rejection(view, &outcome);
        }
        match view.packet.kind {
            Kind::RouterAdvertisement => self.restrictions.record_contexts(view, nd),
            Kind::NeighborSolicitation => self.restrictions.record_registration(view, sender, nd),
            _ => {}
        }
    }
}

/// Whether a node that implements only RFC 4861 cannot send this message.
fn has_rfc6775_content(nd: &Nd) -> bool {
    nd.registration.is_some() || nd.border_router.is_some() || !nd.contexts.is_empty() || has_rfc8505_capability(nd)
}

fn has_rfc8505_capability(nd: &Nd) -> bool {
    nd.capabilities.is_some_and(|flags| flags & EXTENDED_REGISTRATION_CAPABILITY != 0)
}

fn has_link_address_option(nd: &Nd) -> bool {
    nd.options.contains(&Nd::SOURCE_LINK_ADDRESS)
}

/// The node that processes the message. `None` for a broadcast, and for a frame to a mesh forwarder.
fn find_link_destination(view: PacketView<'_>) -> Option<NodeId> {
    let mesh = view.packet.lowpan.as_ref().and_then(|lowpan| lowpan.mesh.as_ref());
    view.observed.receiver.filter(|node| mesh.is_none_or(|mesh| view.network.link.find_node(mesh.dst) == Some(*node)))
}

/// The address that a solicitation registers: its target in RFC 8505 (§5.5), and its source in RFC 6775.
fn find_registered_address(view: PacketView<'_>, nd: &Nd) -> Option<Ipv6Addr> {
    let is_extended = nd.registration.as_ref()?.tid.is_some();
    if is_extended && nd.target != view.dst() { nd.target } else { view.src() }
}

/// The name of the field that a solicitation lacks to identify its sender.
fn find_missing_address(view: PacketView<'_>, nd: &Nd) -> Option<&'static str> {
    if view.src().is_none_or(|src| src.is_unspecified()) {
        Some("source address")
    } else {
        (!has_link_address_option(nd)).then_some("Source Link-Layer Address option")
    }
}
