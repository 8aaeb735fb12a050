//! A node that repeatedly loses synchronisation although its link to the parent works.
//!
//! Such a node falls silent, and later starts to join again. A failed frame before the silence shows an outage of the
//! link, unless the node had already drifted out of the guard time. A node that restarts or starts a repair is not
//! counted, because a user may have caused that.

use dissector::packet::Kind;
use frame::{Duration, Timestamp};

use super::{Persistence, record_failure};
use crate::capture_quality::{CoverageQuery, estimate_timing_uncertainty};
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::link::MAX_TRANSMISSION_ATTEMPTS;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::rules::tsch::estimate_max_drift;

rules! {
    KEEPS_SYNCHRONISATION: Health Repeated(Clustered) "health.keeps-synchronisation" "network health"
        "A node whose link to its parent works does not repeatedly lose synchronisation and join again."
        (leave_count, duration_s, symptom: Text, peer: Address);
}

#[derive(Default)]
struct NodeState {
    /// The parent and the time of the latest acknowledged frame, while the node has a rank.
    latest_exchange: Option<(NodeId, Timestamp)>,
    /// The time of the first frame since then that requested an ACK.
    unacked_frame_time: Option<Timestamp>,
    has_failed_frame: bool,
    /// The kinds of the two latest unicast frames, newest first.
    unicast_kinds: [Kind; 2],
    /// The node was outside the guard time before `unacked_frame_time`.
    has_drifted: bool,
    latest_frame_time: Timestamp,
    /// The time of the node's latest EB, and its offset from the slot clock.
    eb_offset: Option<(Timestamp, Duration)>,
    /// The latest loss of synchronisation, until a sequence number shows that the node did not restart.
    pending_leave: Option<Leave>,
}

#[derive(Clone, Copy)]
struct Leave {
    frame_ref: FrameRef,
    parent: NodeId,
    exchange_time: Timestamp,
    has_drifted: bool,
}

#[derive(Default)]
pub(super) struct SilentLeaveRules(PerNode<NodeState>);

impl SilentLeaveRules {
    pub fn observe_ack(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let (Some(node), routing) = (view.observed.receiver, &view.network.routing) else { return };
        if !view.link.is_tsch() {
            return;
        }
        let state = self.0.entry(node);
        if let Some(leave) = state.pending_leave.take() {
            record_leave(node, leave, view, context);
        }
        let has_rank =
            state.unicast_kinds[0] == Kind::Dao || routing.latest_dio(node).is_some_and(|dio| dio.has_rank());
        if has_rank && routing.parent(node) == Some(view.sender) {
            state.latest_exchange = Some((view.sender, view.packet.time));
            (state.unacked_frame_time, state.has_failed_frame, state.has_drifted) = (None, false, false);
            context.record_weak_pass(&KEEPS_SYNCHRONISATION, node);
        }
    }

    pub fn observe_transmission(&mut self, view: &FrameView<'_>) {
        let (packet, now) = (view.packet, view.packet.time);
        if !view.link.is_tsch() {
            return;
        }
        if packet.kind == Kind::Eb {
            self.observe_eb(view);
        }
        let state = self.0.entry(view.sender);
        let silence = now - std::mem::replace(&mut state.latest_frame_time, now);
        let is_joining = match packet.kind {
            Kind::Dis => view.observed.receiver.is_none(),
            Kind::Dio => view.network.routing.latest_dio(view.sender).is_some_and(|dio| !dio.has_rank()),
            _ => false,
        };
        if is_joining && let Some((parent, exchange_time)) = state.latest_exchange.take() {
            // A node may leave its DODAG if it gets no DAO-ACK.
            let is_unexplained = silence >= ASSUMPTIONS.min_restart_time
                && !state.has_failed_frame
                && state.unicast_kinds != [Kind::Dao; 2];
            let leave = Leave { frame_ref: packet.into(), parent, exchange_time, has_drifted: state.has_drifted };
            state.pending_leave = (is_unexplained || state.has_drifted).then_some(leave);
        } else if view.mac.ack_request {
            if view.observed.attempt == 1 {
                state.unicast_kinds = [packet.kind, state.unicast_kinds[0]];
            }
            state.unacked_frame_time.get_or_insert(now);
            state.has_failed_frame |= view.observed.attempt >= MAX_TRANSMISSION_ATTEMPTS;
        }
    }

    /// EBs have a constant length, so their offsets are comparable whichever part of a frame the timestamps refer to.
    fn observe_eb(&mut self, view: &FrameView<'_>) -> Option<()> {
        let (packet, uncertainty_us) = (view.packet, view.packet.radio.time_uncertainty_us);
        let offset = packet.tsch.as_ref()?.offset_us.map(|offset_us| Duration::from_micros(offset_us.into()))?;
        let margin = estimate_timing_uncertainty(uncertainty_us, uncertainty_us).ok()?;
        let state = self.0.entry(view.sender);
        state.eb_offset = Some((packet.time, offset));
        let (parent, _) = state.latest_exchange?;
        let later_drift = estimate_max_drift(packet.time - state.unacked_frame_time.unwrap_or(packet.time));
        let guard_time = Duration::from_micros(view.link.template()?.rx_wait_us.into()) / 2;
        let (parent_time, parent_offset) = self.0.get(parent)?.eb_offset?;
        let is_parent_on_time =
            parent_offset.abs() < guard_time / 2 && packet.time - parent_time <= ASSUMPTIONS.max_keep_alive_delay;
        self.0.entry(view.sender).has_drifted |=
            is_parent_on_time && (offset - parent_offset).abs() - later_drift > guard_time + margin;
        Some(())
    }
}

#[cold]
fn record_leave(node: NodeId, leave: Leave, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (link, routing) = (view.link, &view.network.routing);
    let Leave { frame_ref, parent, exchange_time, has_drifted } = leave;
    if (routing.find_route_time(parent).is_none() && !routing.is_root(parent))
        || [node, parent].into_iter().any(|node| link.has_node_restarted_since(node, exchange_time))
    {
        return context.skip_check(&KEEPS_SYNCHRONISATION, "the node restarted, or its parent left the network");
    }
    let query = CoverageQuery::since(exchange_time).sent_by(parent);
    if !context.require_coverage(&KEEPS_SYNCHRONISATION, query, CoverageLevel::LowLoss) {
        return;
    }
    let persistence = Persistence {
        min_count: ASSUMPTIONS.repeat_count,
        min_duration: ASSUMPTIONS.max_node_silence,
        max_interval: ASSUMPTIONS.max_recurrence_interval,
    };
    let symptom = match has_drifted {
        true => "it drifted out of the guard time before it resynchronised",
        false => "it fell silent although no frame had failed",
    };
    let attribution = Attribution::new(node, frame_ref);
    record_failure(&KEEPS_SYNCHRONISATION, attribution, persistence, true, context, |leave_count, duration_s| {
        violation!(
            "the node started to join again {leave_count} times in {duration_s} s, the latest after {symptom}; \
             expected it to stay synchronised to {peer} (check its drift compensation, its keep-alive period and its \
             desynchronisation timeout)",
            leave_count,
            duration_s,
            symptom,
            peer = link.address(parent)
        )
    });
}
