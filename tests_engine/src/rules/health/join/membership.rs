//! A node joins the network, and stays in it.

use dissector::packet::{Kind, SecurityStatus, SixpCode};
use frame::Timestamp;

use super::{Persistence, record_failure};
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::{
    INFINITE_RANK, MIN_REJECTION_STATUS, PacketOrigin, is_checksum_acceptable, is_data, is_routed,
};
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    NODE_JOINS: Health Repeated(Persistent) "health.node-joins" "network health"
        "A node that keeps trying to join the network succeeds."
        (attempt_count, duration_s, latest_attempt: Text, peer: Address);
    NODE_STAYS_JOINED: Health Repeated(Persistent) "health.node-stays-joined" "network health"
        "A node does not leave the network repeatedly." (leave_count, duration_s, peer: Address);
}

#[derive(Default)]
struct NodeState {
    /// The time of the latest frame that shows a completed join.
    joined_time: Option<Timestamp>,
    /// Whether the node has shown a completed join since it last left.
    is_joined: bool,
    /// The node advertised an infinite rank to all neighbours, so it may have joined before the capture.
    has_poisoned: bool,
    /// The time of the latest DIS that the node sent without a working link to a router.
    isolated_dis_time: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct MembershipRules {
    nodes: PerNode<NodeState>,
}

impl MembershipRules {
    pub fn has_joined(&self, node: NodeId) -> bool {
        self.nodes.get(node).is_some_and(|state| state.joined_time.is_some())
    }

    pub fn observe_transmission(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        if view.observed.attempt > 1 {
            return;
        }
        if let Some(node) = find_accepted_node(view) {
            self.record_join(node, view, context);
        }
        if is_join_completed(view) {
            return self.record_join(view.sender, view, context);
        }
        if let Some(requester) = find_granted_node(view) {
            context.discard_violations(&NODE_JOINS, requester);
        }
        if may_hide_join(view) {
            return context.discard_violations(&NODE_JOINS, view.sender);
        }
        if matches!(view.packet.kind, Kind::Dis | Kind::Dio) {
            self.check_leave(view, context);
        }
        if let Some(attempt) = classify_attempt(view) {
            self.record_attempt(attempt, view, context);
        }
    }

    fn record_join(&mut self, node: NodeId, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let state = self.nodes.entry(node);
        context.discard_violations(&NODE_JOINS, node);
        // The node was in a partition, and joined when a router became reachable.
        let was_isolated = |time: Timestamp| view.packet.time - time < ASSUMPTIONS.join_timeout;
        if state.isolated_dis_time.take().is_some_and(was_isolated) && state.joined_time.is_none() {
            context.withdraw_violations(&NODE_JOINS, node);
        }
        if state.joined_time.replace(view.packet.time).is_none() && !view.network.routing.is_root(node) {
            context.record_pass(&NODE_JOINS, node);
            context.record_pass(&NODE_STAYS_JOINED, node);
        }
        state.is_joined = true;
    }

    fn check_leave(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let (node, routing, state) = (view.sender, &view.network.routing, self.nodes.entry(view.sender));
        let has_left = if view.packet.kind == Kind::Dis {
            // A joined node may also send a DIS.
            state.joined_time.is_some_and(|time| view.link.has_node_restarted_since(node, time))
        } else {
            let Some(dio) = routing.latest_dio(node).filter(|dio| !dio.has_rank()) else { return };
            state.has_poisoned |= dio.is_multicast;
            // A leaf always advertises an infinite rank, and a new DODAG version makes every node select a parent.
            routing.previous_dio().is_some_and(|previous| previous.has_rank() && previous.shares_version_with(dio))
        };
        if !has_left || !std::mem::take(&mut state.is_joined) {
            return;
        }
        // The nodes of a partition select and drop each other several times within seconds.
        let series = context.find_series(&NODE_STAYS_JOINED, node);
        if series.is_some_and(|series| view.packet.time - series.latest_time < ASSUMPTIONS.min_restart_time) {
            return;
        }
        let persistence = Persistence {
            min_count: ASSUMPTIONS.persistent_count,
            min_duration: ASSUMPTIONS.join_timeout,
            max_interval: ASSUMPTIONS.min_stable_duration,
        };
        let peer = view.network.find_join_peer(node).map(|peer| view.link.address(peer));
        record_failure(
            &NODE_STAYS_JOINED,
            view.attribution(),
            persistence,
            true,
            context,
            |leave_count, duration_s| {
                violation!(
                    "the node left the DODAG or restarted {leave_count} times in {duration_s} s; expected it to stay joined",
                    leave_count,
                    duration_s,
                    peer
                )
            },
        );
    }

    fn record_attempt(&mut self, attempt: JoinAttempt, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let (node, state) = (view.sender, self.nodes.entry(view.sender));
        let is_rejoin = state.joined_time.is_some() || (state.has_poisoned && attempt == JoinAttempt::Dis);
        let is_isolated = attempt == JoinAttempt::Dis && !has_advertising_neighbour(view);
        if is_rejoin && (attempt != JoinAttempt::Dis || is_isolated) {
            return;
        }
        if is_isolated {
            state.isolated_dis_time = Some(view.packet.time);
        }
        // A joined node also sends these requests, so they are failed attempts only if no response was sent.
        if let (JoinAttempt::CellRequest | JoinAttempt::Dao, Some(receiver)) = (attempt, view.observed.receiver) {
            let query = CoverageQuery::since(view.packet.time - ASSUMPTIONS.max_response_delay);
            if !context.require_coverage(&NODE_JOINS, query.sent_by_either(node, receiver), CoverageLevel::LowLoss) {
                return;
            }
        }
        let persistence = Persistence {
            min_count: ASSUMPTIONS.persistent_count,
            min_duration: ASSUMPTIONS.join_timeout,
            max_interval: ASSUMPTIONS.join_timeout,
        };
        let peer = view.network.find_join_peer(node).map(|peer| view.link.address(peer));
        record_failure(&NODE_JOINS, view.attribution(), persistence, true, context, |attempt_count, duration_s| {
            violation!(
                "the node did not join after {attempt_count} attempts in {duration_s} s, the latest with \
                 {latest_attempt}; expected a DIO with a rank, a DAO that is accepted, or data",
                attempt_count,
                duration_s,
                latest_attempt = attempt.describe(),
                peer
            )
        });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum JoinAttempt {
    Dis,
    JoinRequest,
    CellRequest,
    Dao,
    BadMic,
}

impl JoinAttempt {
    fn describe(self) -> &'static str {
        match self {
            Self::Dis => "a DIS",
            Self::JoinRequest => "a Join Request",
            Self::CellRequest => "a 6P ADD request",
            Self::Dao => "a DAO",
            Self::BadMic => "a frame that fails MIC verification",
        }
    }
}

fn classify_attempt(view: &FrameView<'_>) -> Option<JoinAttempt> {
    let (packet, routing, activity) = (view.packet, &view.network.routing, view.link.activity(view.sender));
    if view.observed.security_status() == Some(SecurityStatus::BadMic) {
        let has_exchange = activity.acked_count > 0 || activity.ack_count > 0 || activity.eb_count > 0;
        return view
            .network
            .profiles
            .find_key_conflict(view.sender)
            .filter(|_| !has_exchange)
            .map(|_| JoinAttempt::BadMic);
    }
    let is_originated = routing.origin() == PacketOrigin::Originated;
    match packet.kind {
        Kind::Dis if view.observed.receiver.is_none() => Some(JoinAttempt::Dis),
        // A join proxy relays the request with a global source address.
        Kind::JoinRequest if !is_routed(packet.ipv6.as_deref()?) => Some(JoinAttempt::JoinRequest),
        Kind::Dao if is_originated => Some(JoinAttempt::Dao),
        Kind::Sixp if packet.sixp.as_ref()?.code == SixpCode::Add => {
            (activity.eb_count == 0 && !routing.dodags().is_empty()).then_some(JoinAttempt::CellRequest)
        }
        _ => None,
    }
}

/// Whether only a node that has joined sends this frame.
fn is_join_completed(view: &FrameView<'_>) -> bool {
    let (packet, routing) = (view.packet, &view.network.routing);
    let Some(ipv6) = packet.ipv6.as_deref() else { return false };
    match (packet.kind, packet.rpl.as_deref()) {
        _ if routing.origin() == PacketOrigin::Forwarded => true,
        (Kind::Dio, Some(dio)) => {
            let is_waiting_for_dao_ack = || routing.progress(view.sender).daos_awaiting_ack.any();
            dio.rank.is_some_and(|rank| rank != INFINITE_RANK)
                && (view.observed.receiver.is_none() || !is_waiting_for_dao_ack())
        }
        (Kind::Dao, Some(dao)) => dao.ack_request != Some(true),
        // A node that waits for a DAO-ACK already answers echo requests.
        (Kind::EchoReply, _) => false,
        (kind, _) => is_data(kind) && is_routed(ipv6),
    }
}

/// The destination of a DAO-ACK that accepts a DAO.
fn find_accepted_node(view: &FrameView<'_>) -> Option<NodeId> {
    let routing = &view.network.routing;
    (view.packet.kind == Kind::DaoAck && is_checksum_acceptable(view.packet)).then_some(())?;
    let status = view.packet.rpl.as_ref()?.status?;
    routing.hop()?.destination.filter(|_| status < MIN_REJECTION_STATUS)
}

/// The receiver of a 6P response that grants cells.
fn find_granted_node(view: &FrameView<'_>) -> Option<NodeId> {
    let sixp = view.packet.sixp.as_ref()?;
    view.observed.receiver.filter(|_| sixp.code == SixpCode::Success && !sixp.cells.is_empty())
}

/// Whether the frame can show a join but was not decoded, or shows that the node works without a DODAG.
fn may_hide_join(view: &FrameView<'_>) -> bool {
    match view.packet.kind {
        Kind::Encrypted => {
            view.observed.security_status() != Some(SecurityStatus::BadMic)
                || view.network.profiles.find_key_conflict(view.sender).is_none()
        }
        Kind::Dis | Kind::KeepAlive | Kind::Eb => false,
        kind => view.packet.radio.truncated.is_some() || (is_data(kind) && view.network.routing.dodags().is_empty()),
    }
}

/// Whether the sender has a working link to a node that currently advertises a rank, which excludes a partition.
fn has_advertising_neighbour(view: &FrameView<'_>) -> bool {
    let is_recent = |time: Timestamp| view.packet.time - time <= ASSUMPTIONS.max_node_silence;
    let Some((neighbour, acked_time)) = view.network.profiles.get(view.sender).latest_exchange else { return false };
    is_recent(acked_time)
        && view.network.routing.latest_dio(neighbour).is_some_and(|dio| dio.has_rank() && is_recent(dio.time))
}
