//! Detects a joined node whose multicast DISs keep resetting the Trickle timers of its neighbours.

use dissector::packet::Kind;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::{Network, NodeId, ObservedFrame};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;

rules! {
    SOLICITATION_ENDS: Health Repeated(Persistent) "health.solicitation-ends" "network health"
        "A node with a working parent does not keep resetting the Trickle timers of its neighbours with DISs."
        (peer: Address, rank, max_interval_ms);
}

pub(super) fn observe_message(
    observed: &ObservedFrame<'_>,
    node: NodeId,
    network: &Network,
    context: &mut RuleContext<'_>,
) {
    let (Network { link, routing, .. }, packet) = (network, observed.packet);
    if !matches!(packet.kind, Kind::Dio | Kind::Dis) {
        return;
    }
    let Some(dio) = routing.latest_dio(node).filter(|dio| dio.has_rank()) else {
        return context.discard_violations(&SOLICITATION_ENDS, node);
    };
    let is_interrupted = context.find_series(&SOLICITATION_ENDS, node).map(|series| {
        packet.time - series.latest_time > ASSUMPTIONS.max_node_silence
            || link.has_node_restarted_since(node, series.first_time)
    });
    if is_interrupted == Some(true) {
        context.discard_violations(&SOLICITATION_ENDS, node);
    }
    if packet.kind == Kind::Dio {
        if is_interrupted.is_none() {
            context.record_weak_pass(&SOLICITATION_ENDS, node);
        }
        // This DIO shows that the node still has a rank.
        let (min_count, min_duration) = (ASSUMPTIONS.persistent_count, ASSUMPTIONS.min_control_failure_duration);
        return context.confirm_if_persistent(&SOLICITATION_ENDS, node, min_count, min_duration);
    }
    let (Some(parent), Some(neighbours)) = (routing.parent(node), routing.neighbours(node)) else { return };
    // With a short Imax, a reset does not increase the rate of DIOs much.
    let Some(max_interval) = routing
        .find_trickle_parameters(dio)
        .map(|parameters| parameters.max_interval)
        .filter(|max_interval| *max_interval > ASSUMPTIONS.max_node_silence)
    else {
        return;
    };
    let is_parent_working = neighbours.upward_ack_time > Some(packet.time - ASSUMPTIONS.parent_timeout)
        && neighbours.find_link(parent).is_some_and(|link| link.failure_count == 0 && link.is_reliable());
    if is_parent_working && dio.is_solicited_by(packet) {
        let violation = violation!(
            "the node keeps multicasting DISs although it has rank {rank} and the working parent {peer}, so the \
             Trickle intervals of its neighbours never reach Imax ({max_interval_ms} ms); expected the DISs to end",
            rank = dio.rank,
            peer = link.address(parent),
            max_interval_ms = max_interval.as_millis()
        );
        context.defer_violation(&SOLICITATION_ENDS, Attribution::new(node, packet), violation);
    }
}
