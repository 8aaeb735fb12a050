//! Routing loops that RPL does not repair.

use crate::findings::{ASSUMPTIONS, violation};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    NO_LOOP: Health Repeated(Persistent) "health.no-persistent-loop" "network health"
        "Packets do not keep returning to a router that has already forwarded them."
        (peer: Address, rank, peer_rank, direction: Text);
}

/// A loop is attributed to the router whose next hop contradicts the ranks. Each loop has at least one.
pub(super) fn observe_packet(view: &FrameView<'_>, is_looping: bool, context: &mut RuleContext<'_>) {
    let (routing, router, now) = (&view.network.routing, view.sender, view.packet.time);
    // A router that leaves the DODAG has started a repair.
    let has_ended =
        |latest_time| now - latest_time > ASSUMPTIONS.max_node_silence || routing.find_route_time(router).is_none();
    if context.find_series(&NO_LOOP, router).is_some_and(|series| has_ended(series.latest_time)) {
        context.discard_violations(&NO_LOOP, router);
    }
    let (Some(hop), Some(receiver), Some(_)) = (routing.hop(), view.observed.receiver, routing.previous_hop()) else {
        return;
    };
    // A router can loop the packets of one direction or destination, and forward all others.
    if !is_looping {
        return context.record_weak_pass(&NO_LOOP, router);
    }
    let rpi = view.packet.ipv6.as_ref().and_then(|ipv6| ipv6.rpi.as_ref());
    let is_downward = rpi.map_or_else(|| !routing.is_upward(), |rpi| rpi.down);
    // The F flag returns a packet to the parent (RFC 6550 §11.2.2.3).
    if hop.has_route || rpi.is_some_and(|rpi| rpi.forwarding_error) {
        return;
    }
    let (Some(rank), Some(peer_rank)) = (routing.rank(router), routing.rank(receiver)) else {
        return context.skip_check(&NO_LOOP, "no DIO of a router in the loop was captured");
    };
    if (is_downward && peer_rank > rank) || (!is_downward && peer_rank < rank) {
        return;
    }
    let violation = violation!(
        "{direction} packets loop: this router (rank {rank}) sends them to {peer} (rank {peer_rank}), which has already \
         forwarded them; expected RPL to repair the loop",
        direction = if is_downward { "downward" } else { "upward" },
        peer = view.link.address(receiver),
        rank,
        peer_rank,
    );
    context.defer_violation(&NO_LOOP, view.attribution(), violation);
    context.confirm_if_persistent(&NO_LOOP, router, ASSUMPTIONS.persistent_count, ASSUMPTIONS.max_loop_duration);
}
