//! Rules for the presence and the fields of the RPL Packet Information (RFC 6550 §11.2, RFC 6553, RFC 9008).

use std::collections::BTreeSet;

use dissector::packet::{HeaderEncoding, Ipv6, Rpi};

use super::membership::Membership;
use super::own_rank::OwnRankRules;
use super::{
    find_dio, find_instance, find_link_dio, has_projected_rpi, is_header_source, is_instance_root, rank_error,
    sender_rank,
};
use crate::capture_quality::CoverageQuery;
use crate::findings::{CoverageLevel, violation};
use crate::model::routing::{DioRecord, ModeOfOperation, PacketHop, PacketOrigin, RpiFields};
use crate::model::{Network, PerNode, Routing};
use crate::rules::context::RuleContext;
use crate::rules::rpl::view::RoutingView;

/// The initial hop limit that IANA recommends.
const DEFAULT_HOP_LIMIT: u8 = 64;

// A packet with the R flag can return to its source in a loop, in a frame that was not captured.
rules! {
    PRESENT: Must Direct "rpi.present" "RFC 6553 §4; RFC 9008 §6"
        "A packet from a non-root RPL node to an RPL router has the RPI, unless it has a source route from the root."
        (hop_limit, protocol);
    PRESENT_FROM_ROOT: Must Direct "rpi.present-from-root" "RFC 9008 §6, §8.1.2"
        "A downward packet from the root has the RPI."
        (mode, has_route: Bool, is_tunneled: Bool, is_last_hop: Bool);
    OPTION_TYPE: Must Direct "rpi.option-type" "RFC 9008 §4.1.3"
        "The source uses option type 0x23 if the DODAG enables it, and otherwise 0x63. Routers do not change it."
        (observed, expected);
    INSTANCE: Must Absence(LowLoss) "rpi.instance" "RFC 6550 §11.2.1, §11.2.2.1; RFC 9010 §9.2.2"
        "The source uses an existing RPL instance. Routers do not change it, except for an RPL-unaware leaf."
        (observed, expected);
    DIRECTION: Must Direct "rpi.direction" "RFC 6550 §11.2"
        "The O flag is set in downward packets and clear in upward packets." (observed: Bool, expected: Bool);
    NO_ERROR_AT_SOURCE: Must Repeated(Majority) "rpi.no-error-at-source" "RFC 6550 §11.2"
        "The source clears the R and F flags." (flag: Text);
    SOURCE_RANK: Should Direct "rpi.sender-rank-zero-at-source" "RFC 6550 §11.2"
        "In a hop-by-hop option, the source sets SenderRank to 0." (observed, root_rank);
}

const OLD_OPTION_TYPE: u8 = 0x63;
const NEW_OPTION_TYPE: u8 = 0x23;
/// "RPI 0x23 enable", among the four flags of the Configuration option.
const NEW_OPTION_TYPE_FLAG: u8 = 1;
/// RPL_DEFAULT_INSTANCE (RFC 6550 §17).
const DEFAULT_INSTANCE: u8 = 0;

#[derive(Default)]
pub(super) struct RpiRules {
    /// The instances that each source used before a captured DIO advertised them.
    unadvertised_instances: PerNode<BTreeSet<u8>>,
    pub own_ranks: OwnRankRules,
}

impl RpiRules {
    pub fn observe_packet(
        &mut self,
        view: &RoutingView<'_>,
        ipv6: &Ipv6,
        members: &Membership,
        context: &mut RuleContext<'_>,
    ) {
        let Some(hop) = view.routing.hop() else { return };
        check_presence(view, hop, members, context);
        let Some(rpi) = &ipv6.rpi else { return };
        let arrival = view.routing.previous_hop().filter(|arrival| hop.shares_outer_header_with(arrival));
        let received = arrival.and_then(|arrival| Some((arrival, arrival.rpi?))).filter(|_| !view.is_from_root());
        check_direction(view, hop, rpi, received.map(|(_, received_rpi)| received_rpi), context);
        if let Some((arrival, received_rpi)) = received {
            let is_from_rpl_node =
                members.is_rpl_aware(arrival.sender) || arrival.source.is_some_and(|source| source != arrival.sender);
            check_unchanged_fields(view, rpi, arrival.frame, received_rpi, is_from_rpl_node, context);
            sender_rank::check_forwarded_rank(view, rpi, arrival, received_rpi, context);
            rank_error::check_flags(view, rpi, arrival, received_rpi, context);
            if rpi.sender_rank != received_rpi.sender_rank {
                self.own_ranks.check_rank(view, rpi, context);
            }
        } else if is_header_source(view) {
            self.own_ranks.check_rank(view, rpi, context);
            self.check_instance(view, ipv6, context);
            check_option_type(view, rpi, context);
            check_initial_values(view, ipv6, rpi, context);
        } else if view.routing.previous_hop().is_none() && !view.is_from_root() {
            sender_rank::check_unpaired_rank(view, hop, rpi, context);
        }
    }

    /// The DIOs of an instance can be hours apart, so an instance is unknown only at the end of the capture.
    fn check_instance(&mut self, view: &RoutingView<'_>, ipv6: &Ipv6, context: &mut RuleContext<'_>) {
        let (Some(node), Some(observed)) = (view.sender, find_instance(ipv6)) else { return };
        if is_advertised(observed, view.routing) {
            return context.record_pass(&INSTANCE, node);
        }
        let Some(dio) = view.sender_dio() else {
            return context.skip_check(&INSTANCE, "no DIO of the instance or of the packet's source was captured");
        };
        self.unadvertised_instances.entry(node).insert(observed);
        let source = view
            .attribution()
            .with_alternative(observed == DEFAULT_INSTANCE, "a source that prefers no instance may use instance 0");
        let violation = violation!(
            "RPI instance is {observed}, which no captured DIO advertises; expected {expected} (its own DIO in frame \
             {dio})",
            observed, expected = dio.dodag.instance; dio = dio.frame
        );
        context.defer_violation(&INSTANCE, source, violation);
    }

    pub fn finish(&mut self, network: &Network, members: &Membership, context: &mut RuleContext<'_>) {
        for (node, instances) in self.unadvertised_instances.iter_mut() {
            if std::mem::take(instances).into_iter().all(|instance| is_advertised(instance, &network.routing)) {
                context.discard_violations(&INSTANCE, node);
            } else if let Some(time) = members.find_solicitation_time(node) {
                context.confirm_absence(&INSTANCE, node, CoverageQuery::since(time));
            } else {
                context.report_unconfirmed(
                    &INSTANCE,
                    node,
                    "the node may have joined that instance before the capture",
                );
            }
        }
    }
}

fn is_advertised(instance: u8, routing: &Routing) -> bool {
    routing.dodags().iter().any(|dodag| dodag.key.instance == instance)
}

fn check_presence(view: &RoutingView<'_>, hop: &PacketHop, members: &Membership, context: &mut RuleContext<'_>) {
    let (is_satisfied, is_from_root) = (hop.rpi.is_some(), view.is_from_root());
    let rule = if is_from_root { &PRESENT_FROM_ROOT } else { &PRESENT };
    let is_member = view.sender_dio().map_or_else(|| members.is_rpl_aware(hop.sender), DioRecord::has_rank);
    let Some(dio) = view.receiver_dio().filter(|_| is_member) else { return };
    let mode = view.sender_dio().unwrap_or(dio).mode;
    if !is_satisfied && has_undecoded_header(view) {
        return context.skip_check(rule, "a header that may contain the RPI is truncated or not decoded");
    }
    if is_from_root {
        return context.check_direct(rule, view.attribution(), is_satisfied, || {
            violation!(
                "downward packet from the root has no RPI; expected one",
                mode = mode.0,
                has_route = hop.has_route,
                is_tunneled = hop.tunnel.is_some(),
                is_last_hop = hop.destination == view.receiver,
            )
        });
    }
    // RFC 6553 §4 covers routers, and RFC 9008 §6 the data packets of leaves.
    let is_leaf_control_message = view.packet.rpl.is_some() && view.sender_dio().is_none();
    if hop.has_route || is_leaf_control_message || !(view.routing.is_upward() || mode.is_storing()) {
        return;
    }
    match view.routing.previous_hop() {
        Some(arrival) if arrival.rpi.is_some() && arrival.tunnel.is_none() => {
            context.check_direct(rule, view.attribution(), is_satisfied, || {
                violation!(
                    "forwarded packet has no RPI; expected one, as received in frame {arrival}"; arrival = arrival.frame
                )
            });
        }
        // The router of an RPL-unaware leaf adds the RPI (RFC 9010 §9.2.2).
        Some(arrival) if arrival.is_first_hop && view.routing.is_upward() && !members.is_rpl_aware(arrival.sender) => {
            context.check_direct(rule, view.attribution(), is_satisfied, || {
                violation!(
                    "forwarded packet has no RPI; expected the router to add one to the packet of frame {arrival}";
                    arrival = arrival.frame
                )
            });
        }
        Some(_) => {}
        None if view.routing.origin() == PacketOrigin::Originated || is_satisfied => {
            context.check_direct(rule, view.attribution(), is_satisfied, || {
                violation!(
                    "packet has no RPI; expected one",
                    hop_limit = hop.hop_limit,
                    protocol = view.packet.ipv6.as_ref().map(|ipv6| ipv6.protocol)
                )
            });
        }
        None => context.skip_check(rule, super::NO_PREVIOUS_HOP),
    }
}

/// Whether the decoding of the headers stopped early, or skipped a P-RPI-6LoRH.
fn has_undecoded_header(view: &RoutingView<'_>) -> bool {
    let packet = view.packet;
    let may_be_incomplete = packet.radio.truncated.is_some() || !packet.errors.is_empty();
    (may_be_incomplete && packet.udp.is_none() && packet.icmpv6.is_none())
        || packet.lowpan.as_ref().is_some_and(|lowpan| lowpan.undecoded_header.is_some())
        || has_projected_rpi(view)
}

fn check_initial_values(view: &RoutingView<'_>, ipv6: &Ipv6, rpi: &Rpi, context: &mut RuleContext<'_>) {
    let origin = view.routing.origin();
    // A 6LoRH is not checked, because RFC 8138 §6.2 compresses the field as a full rank.
    if rpi.form == HeaderEncoding::Header && origin == PacketOrigin::Originated {
        context.check_direct(&SOURCE_RANK, view.attribution(), rpi.sender_rank == 0, || {
            violation!(
                "RPI SenderRank is {observed}; expected 0 at the packet's source",
                observed = rpi.sender_rank,
                root_rank = find_link_dio(view).and_then(DioRecord::min_hop_rank_increase),
            )
        });
    }
    // A router that starts a new tunnel keeps the flags of the previous one (RFC 6553 §4).
    let is_clear = !rpi.rank_error && !rpi.forwarding_error;
    // The packet may have returned to its source in a loop, in a frame that was not captured.
    if !is_clear && origin != PacketOrigin::Forwarded && ipv6.hop_limit < DEFAULT_HOP_LIMIT {
        return context.skip_check(&NO_ERROR_AT_SOURCE, "the hop limit allows that the packet returned in a loop");
    }
    let query = CoverageQuery::since(view.packet.time).unless(is_clear);
    if origin != PacketOrigin::Forwarded
        && (!view.link.is_channel_missing()
            || context.require_coverage(&NO_ERROR_AT_SOURCE, query, CoverageLevel::LowLoss))
    {
        context.check_repeated(&NO_ERROR_AT_SOURCE, view.attribution(), is_clear, || {
            violation!(
                "RPI {flag} flag is 1; expected 0 at the packet's source",
                flag = if rpi.rank_error { "R" } else { "F" }
            )
        });
    }
}

fn check_option_type(view: &RoutingView<'_>, rpi: &Rpi, context: &mut RuleContext<'_>) {
    let Some(observed) = rpi.option_type else { return };
    let find_enabled_type = |dio: &DioRecord| {
        let uses_new_type = dio.mode == ModeOfOperation::EXTENDED || dio.config?.flags & NEW_OPTION_TYPE_FLAG != 0;
        Some((if uses_new_type { NEW_OPTION_TYPE } else { OLD_OPTION_TYPE }, dio.frame))
    };
    let Some((expected, dio)) = find_dio(view, view.sender).and_then(find_enabled_type) else {
        return context
            .skip_check(&OPTION_TYPE, "no DIO of the packet's source with a Configuration option was captured");
    };
    // The source may have received a new configuration from its parent after its own DIO.
    let is_satisfied = observed == expected
        || (find_dio(view, view.receiver).and_then(find_enabled_type))
            .is_some_and(|(enabled_type, frame)| frame > dio && observed == enabled_type);
    context.check_direct(&OPTION_TYPE, view.attribution(), is_satisfied, || {
        violation!(
            "RPI option type is {observed:#04x}; expected {expected:#04x} (its own DIO in frame {dio})",
            observed, expected; dio
        )
    });
}

fn check_direction(
    view: &RoutingView<'_>,
    hop: &PacketHop,
    rpi: &Rpi,
    received: Option<RpiFields>,
    context: &mut RuleContext<'_>,
) {
    let is_for_root = hop.destination.is_some_and(|node| is_instance_root(view, node));
    let is_to_child = || view.receiver.and_then(|node| view.routing.parent(node)) == Some(hop.sender);
    let was_downward = received.is_some_and(|received| received.down);
    // Outside non-storing mode, a source route can be the endpoint of an upward tunnel (RFC 8138 §7).
    let has_downward_route = hop.has_route
        && (was_downward || find_link_dio(view).is_some_and(|dio| dio.mode == ModeOfOperation::NON_STORING));
    let continues_downward = !is_for_root && was_downward && is_to_child();
    let expected = match (is_instance_root(view, hop.sender) || has_downward_route || continues_downward, is_for_root) {
        (true, false) => true,
        (false, true) if !view.is_marked_toward_child() => false,
        _ => return,
    };
    let is_sender_responsible =
        is_header_source(view) || view.is_from_root() || received.is_some_and(|received| received.down == expected);
    // The F flag returns a downward packet to the parent, with the O flag unchanged (RFC 6550 §11.2.2.3).
    if is_sender_responsible && !rpi.forwarding_error {
        context.check_direct(&DIRECTION, view.attribution(), rpi.down == expected, || match expected {
            true => violation!("RPI O flag is 0; expected 1 in a downward packet", observed = false, expected),
            false => violation!("RPI O flag is 1; expected 0 in a packet to the root", observed = true, expected),
        });
    }
}

fn check_unchanged_fields(
    view: &RoutingView<'_>,
    rpi: &Rpi,
    arrival: u64,
    received: RpiFields,
    is_from_rpl_node: bool,
    context: &mut RuleContext<'_>,
) {
    let is_instance_kept = rpi.instance == received.instance;
    if is_instance_kept || is_from_rpl_node {
        let both_frames = CoverageQuery::since(view.packet.time).unless(true);
        context.check_absence(&INSTANCE, view.attribution(), is_instance_kept, both_frames, || {
            violation!(
                "RPI instance is {observed}; expected {expected} (as received in frame {arrival})",
                observed = rpi.instance, expected = received.instance; arrival
            )
        });
    } else {
        context.skip_check(&INSTANCE, "no DIO or DAO of the source was captured, so it may be an RPL-unaware leaf");
    }
    if let Some((observed, expected)) = rpi.option_type.zip(received.option_type) {
        context.check_direct(&OPTION_TYPE, view.attribution(), observed == expected, || {
            violation!(
                "RPI option type is {observed:#04x}; expected {expected:#04x} (as received in frame {arrival})",
                observed, expected; arrival
            )
        });
    }
}
