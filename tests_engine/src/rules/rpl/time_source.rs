//! Rules for the time source, which is inferred from the destination of keep-alives (RFC 8180 §6.2).
//!
//! The parent set is not transmitted, but it never contains the node's own child. An empty frame can also be a link
//! probe, so it is a violation only if the node repeats it without any exchange with its parent, or sends it in place
//! of a failed keep-alive to the parent or the former parent.

use dissector::packet::Kind;
use frame::Timestamp;

use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::link::MAX_TRANSMISSION_ATTEMPTS;
use crate::model::routing::{Membership, ParentRecord};
use crate::model::{NodeId, ObservedFrame, PerNode, Routing};
use crate::rules::context::RuleContext;

rules! {
    NOT_CHILD: Must Absence(Lossless) "rpl.time-source-is-parent" "RFC 8180 §6.2"
        "A node that has a rank uses a parent as its time source, never its own child."
        (observed: Address, may_follow_failure: Bool);
}

#[derive(Default)]
pub(super) struct TimeSourceRules(PerNode<TimeSourceState>);

#[derive(Default)]
struct TimeSourceState {
    /// The time of the latest frame that showed that the node has a rank.
    last_ranked_time: Option<Timestamp>,
    /// The receiver of the pending keep-alives, and the time of the frame that showed it as a child.
    child: Option<(NodeId, Timestamp)>,
    /// The latest receiver of a keep-alive that was a parent at that time.
    known_time_source: Option<NodeId>,
    /// The time at which a keep-alive to the parent or to `known_time_source` reached the retry limit.
    failure_time: Option<Timestamp>,
    /// The time of the latest keep-alive to the parent, unless one was since retransmitted or sent to a third node.
    success_time: Option<Timestamp>,
}

impl TimeSourceRules {
    pub fn observe_retransmission(&mut self, observed: &ObservedFrame<'_>, routing: &Routing) {
        let (Kind::KeepAlive, Some(node)) = (observed.packet.kind, observed.sender) else { return };
        let state = self.0.entry(node);
        state.success_time = None;
        if observed.attempt >= MAX_TRANSMISSION_ATTEMPTS
            && observed.receiver.is_some()
            && [routing.parent(node), state.known_time_source].contains(&observed.receiver)
        {
            state.failure_time = Some(observed.packet.time);
        }
    }

    pub fn observe_keep_alive(&mut self, view: &RoutingView<'_>, context: &mut RuleContext<'_>) {
        let (Some(node), Some(receiver), routing) = (view.sender, view.receiver, view.routing) else { return };
        let memberships = routing.memberships(node);
        let is_child_in = |membership: &Membership| membership.parent.is_some_and(|parent| parent.node == receiver);
        if routing.parent(node) == Some(receiver) || memberships.iter().any(is_child_in) {
            let state = self.0.entry(node);
            (state.success_time, state.known_time_source) = (Some(view.packet.time), Some(receiver));
            context.discard_violations(&NOT_CHILD, node);
            return context.record_pass(&NOT_CHILD, node);
        }
        // A root has no time source in the network.
        if memberships.is_empty() || routing.is_root(node) {
            return;
        }
        let Some(record) = find_child_record(routing, node, receiver) else {
            self.0.entry(node).success_time = None;
            context.discard_violations(&NOT_CHILD, node);
            return context.skip_check(&NOT_CHILD, "the capture does not show whether the receiver is a parent");
        };
        let state = self.0.entry(node);
        if state.child.is_none_or(|(child, _)| child != receiver) || context.find_series(&NOT_CHILD, node).is_none() {
            context.discard_violations(&NOT_CHILD, node);
            state.child = Some((receiver, record.time));
        }
        let is_covered =
            |time| view.link.prove_coverage(&CoverageQuery::since(time).sent_by(node), CoverageLevel::Gapless).is_ok();
        let violation = violation!(
            "keep-alive destination is {observed}, a child of this node (frame {frame}); expected a parent",
            observed = view.link.address(receiver), may_follow_failure = !state.success_time.is_some_and(is_covered);
            frame = record.frame
        );
        context.defer_violation(&NOT_CHILD, view.attribution(), violation);
    }

    pub fn observe_rank_present(&mut self, view: &RoutingView<'_>, context: &mut RuleContext<'_>) {
        let Some(node) = view.sender else { return };
        let (state, now) = (self.0.entry(node), view.packet.time);
        let previous_time = state.last_ranked_time.replace(now);
        let Some((child, since)) = state.child else { return };
        let is_restart_excluded = previous_time.is_some_and(|time| view.link.excludes_restart(node, time, now));
        let Some(series) = context.find_series(&NOT_CHILD, node) else {
            state.child = None;
            return;
        };
        let follows_failure =
            state.failure_time.is_some_and(|time| series.first_time.abs_diff(time) <= ASSUMPTIONS.typical_queue_delay);
        let query = CoverageQuery::since(since).sent_by_either(node, child);
        if !is_restart_excluded || find_child_record(view.routing, node, child).is_none() {
            context.discard_violations(&NOT_CHILD, node);
        } else if follows_failure || series.violation_count >= ASSUMPTIONS.repeat_count {
            context.confirm_absence(&NOT_CHILD, node, query);
        }
    }

    /// A node without a rank may use any neighbour as its time source.
    pub fn reset_node(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        *self.0.entry(node) = TimeSourceState::default();
        context.discard_violations(&NOT_CHILD, node);
    }
}

/// The ACK of an upward packet can synchronise `node`, which then needs no keep-alive to its parent.
pub(super) fn observe_upward_packet(node: NodeId, context: &mut RuleContext<'_>) {
    context.discard_violations(&NOT_CHILD, node);
}

/// The frame that shows `node` as the parent of `child`, if `child` has a higher rank in every instance of `node`.
fn find_child_record(routing: &Routing, node: NodeId, child: NodeId) -> Option<ParentRecord> {
    let mut record = None;
    for dio in routing.node(node)?.list_dios() {
        let membership = routing.membership(child, dio.instance())?;
        membership.latest_dio.filter(|child_dio| child_dio.rank > dio.rank)?;
        record = record.or(membership.parent.filter(|parent| parent.node == node));
    }
    record.filter(|_| routing.parent(node) != Some(child))
}
