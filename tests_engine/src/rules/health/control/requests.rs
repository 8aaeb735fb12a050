//! DAOs and DISs that a node keeps repeating although their destination receives them.

use dissector::packet::{Kind, Rpl};
use frame::Timestamp;

use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, Repeated, Rule, Violation, violation};
use crate::model::routing::{DioRecord, MIN_REJECTION_STATUS, PacketOrigin};
use crate::model::{Network, NodeId, ObservedFrame, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;

rules! {
    DAO_ANSWERED: Health Repeated(Once) "health.dao-answered" "network health"
        "A node that keeps repeating a DAO with the K flag gets a DAO-ACK." (peer: Address, request_count);
    DAO_ACCEPTED: Health Repeated(Once) "health.dao-accepted" "network health"
        "The DAOs of a node are not rejected permanently." (peer: Address, request_count, status);
    DAO_ACK_PROCESSED: Health Repeated(Once) "health.dao-ack-processed" "network health"
        "A node stops repeating a DAO when it receives the DAO-ACK." (peer: Address, request_count);
    DIS_ANSWERED: Health Repeated(Once) "health.dis-answered" "network health"
        "A node without a parent that keeps sending unicast DISs to a router gets a DIO."
        (peer: Address, request_count);
}

#[derive(Default)]
pub(super) struct RequestRules {
    requesters: PerNode<RequesterState>,
    /// For each node, the latest message to it whose frame it has not acknowledged.
    deliveries: PerNode<Option<Delivery>>,
}

#[derive(Default)]
struct RequesterState {
    /// The node's latest DAO with the K flag.
    dao: Option<DaoExchange>,
    unanswered_daos: Failures,
    rejected_daos: Failures,
    ignored_dao_acks: Failures,
    unanswered_dis: Failures,
}

#[derive(Clone, Copy)]
struct DaoExchange {
    destination: NodeId,
    sequence: Option<u8>,
    /// The latest copy whose frame the destination acknowledged, until the node repeats the DAO.
    delivery: Option<FrameRef>,
    is_answered: bool,
    /// The time at which the node acknowledged the frame of a DAO-ACK that accepts the DAO.
    ack_time: Option<Timestamp>,
    is_repeated: bool,
}

#[derive(Clone, Copy)]
struct Delivery {
    frame: u64,
    kind: Kind,
    requester: NodeId,
    sequence: Option<u8>,
}

/// Consecutive failed exchanges with one peer.
#[derive(Default)]
struct Failures {
    peer: Option<NodeId>,
    count: u32,
    first_frame: u64,
    first_time: Timestamp,
    latest_time: Timestamp,
}

impl Failures {
    /// Counts a failure with `peer`, and records a violation if the failures are persistent. `describe` gets their
    /// number and the first frame.
    fn record_failure(
        &mut self,
        rule: &'static Rule<Repeated>,
        (attribution, peer): (Attribution, NodeId),
        context: &mut RuleContext<'_>,
        describe: impl Fn(u32, u64) -> Violation,
    ) {
        let FrameRef { frame, time } = attribution.frame_ref;
        if self.peer != Some(peer) || time - self.latest_time > ASSUMPTIONS.max_node_silence {
            *self = Self { peer: Some(peer), count: 0, first_frame: frame, first_time: time, latest_time: time };
        }
        (self.count, self.latest_time) = (self.count.saturating_add(1), time);
        if self.count >= ASSUMPTIONS.persistent_count
            && time - self.first_time >= ASSUMPTIONS.min_control_failure_duration
        {
            context.check_repeated(rule, attribution, false, || describe(self.count, self.first_frame));
        }
    }
}

impl RequestRules {
    pub fn awaits_dao_ack(&self, node: NodeId) -> bool {
        self.requesters
            .get(node)
            .and_then(|state| state.dao)
            .is_some_and(|dao| dao.ack_time.is_none() || dao.is_repeated)
    }

    pub fn observe_message(
        &mut self,
        observed: &ObservedFrame<'_>,
        sender: NodeId,
        message: &Rpl,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (packet, routing) = (observed.packet, &network.routing);
        let (Some(receiver), Some(hop)) = (observed.receiver, routing.hop()) else { return };
        let (Some(source), Some(destination)) = (hop.source, hop.destination) else { return };
        let is_originated = source == sender && routing.origin() == PacketOrigin::Originated;
        let requester = match packet.kind {
            Kind::Dao if message.ack_request == Some(true) => {
                if is_originated {
                    self.check_dao(observed, (sender, destination), message.sequence, network, context);
                }
                source
            }
            Kind::DaoAck => {
                if is_originated {
                    self.check_dao_ack(observed, (sender, destination), message, network, context);
                }
                if message.status >= Some(MIN_REJECTION_STATUS) {
                    return;
                }
                destination
            }
            Kind::Dis if message.solicited.is_none() => sender,
            Kind::Dio => {
                if std::mem::take(&mut self.requesters.entry(receiver).unanswered_dis).peer == Some(sender) {
                    context.record_weak_pass(&DIS_ANSWERED, sender);
                }
                return;
            }
            _ => return,
        };
        if destination == receiver {
            let delivery = Delivery { frame: packet.number, kind: packet.kind, requester, sequence: message.sequence };
            *self.deliveries.entry(receiver) = Some(delivery);
        }
    }

    fn check_dao(
        &mut self,
        observed: &ObservedFrame<'_>,
        (node, destination): (NodeId, NodeId),
        sequence: Option<u8>,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (link, packet) = (&network.link, observed.packet);
        // A storing router may wait for the DAO-ACK of its own parent.
        let is_delayed =
            self.requesters.get(destination).and_then(|state| state.dao).is_some_and(|dao| !dao.is_answered);
        let state = self.requesters.entry(node);
        let Some(dao) = state.dao.as_mut().filter(|dao| (dao.destination, dao.sequence) == (destination, sequence))
        else {
            let new = DaoExchange {
                destination,
                sequence,
                delivery: None,
                is_answered: false,
                ack_time: None,
                is_repeated: false,
            };
            if state.dao.replace(new).is_some_and(|old| old.ack_time.is_some() && !old.is_repeated) {
                state.ignored_dao_acks = Failures::default();
                context.record_weak_pass(&DAO_ACK_PROCESSED, node);
            }
            return;
        };
        // A copy can be queued before the DAO-ACK arrives, and a refresh can have the same DAOSequence.
        let delays = ASSUMPTIONS.max_response_delay..=ASSUMPTIONS.max_dao_delay;
        if dao.ack_time.is_some_and(|time| delays.contains(&(packet.time - time))) {
            dao.is_repeated = true;
            let attribution = (Attribution::new(node, packet), destination);
            state.ignored_dao_acks.record_failure(&DAO_ACK_PROCESSED, attribution, context, |request_count, frame| {
                violation!(
                    "the node repeated {request_count} DAOs after it received their DAO-ACK from {peer}; expected it \
                     to process the DAO-ACK (first in frame {frame})",
                    peer = link.address(destination), request_count; frame
                )
            });
        }
        let Some(delivery) = dao.delivery.take().filter(|_| !dao.is_answered && !is_delayed) else { return };
        let query = CoverageQuery::since(delivery.time).sent_by(destination);
        if packet.time - delivery.time <= ASSUMPTIONS.max_dao_delay
            && context.require_coverage(&DAO_ANSWERED, query, CoverageLevel::LowLoss)
        {
            let attribution = (Attribution::new(destination, delivery), destination);
            state.unanswered_daos.record_failure(&DAO_ANSWERED, attribution, context, |request_count, frame| {
                violation!(
                    "no DAO-ACK was sent for {request_count} DAOs with the K flag, so {peer} keeps repeating its DAO \
                     and cannot confirm its route; expected a DAO-ACK (first DAO in frame {frame})",
                    peer = link.address(node), request_count; frame
                )
            });
        }
    }

    fn check_dao_ack(
        &mut self,
        observed: &ObservedFrame<'_>,
        (router, requester): (NodeId, NodeId),
        ack: &Rpl,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let state = self.requesters.entry(requester);
        state.dao.iter_mut().for_each(|dao| dao.is_answered = true);
        state.unanswered_daos = Failures::default();
        context.record_weak_pass(&DAO_ANSWERED, router);
        if ack.status < Some(MIN_REJECTION_STATUS) {
            state.rejected_daos = Failures::default();
            return context.record_weak_pass(&DAO_ACCEPTED, router);
        }
        let attribution = (Attribution::new(router, observed.packet), router);
        state.rejected_daos.record_failure(&DAO_ACCEPTED, attribution, context, |request_count, frame| {
            violation!(
                "{request_count} consecutive DAO-ACKs reject the DAOs of {peer} with status {status}, so it has no \
                 downward route; expected a status below 128 (first in frame {frame})",
                peer = network.link.address(requester), request_count, status = ack.status; frame
            )
        });
    }

    #[inline]
    pub fn observe_ack(&mut self, ack: &ObservedFrame<'_>, network: &Network, context: &mut RuleContext<'_>) {
        let (Some(node), Some(acked)) = (ack.sender, ack.find_accepted_frame()) else { return };
        let is_acked = |delivery: &mut Delivery| delivery.frame == acked.first_attempt_frame;
        let Some(delivery) = self.deliveries.get_mut(node).and_then(|delivery| delivery.take_if(is_acked)) else {
            return;
        };
        let frame_ref = FrameRef { frame: delivery.frame, time: ack.packet.time };
        let state = self.requesters.entry(delivery.requester);
        match (delivery.kind, state.dao.as_mut().filter(|dao| dao.sequence == delivery.sequence)) {
            (Kind::Dao, Some(dao)) => dao.delivery = Some(frame_ref),
            (Kind::DaoAck, Some(dao)) => dao.ack_time = dao.ack_time.or(Some(frame_ref.time)),
            (Kind::Dis, _) => {
                check_dis(&mut state.unanswered_dis, (node, delivery.requester), frame_ref, network, context)
            }
            _ => {}
        }
    }
}

fn check_dis(
    failures: &mut Failures,
    (router, requester): (NodeId, NodeId),
    frame_ref: FrameRef,
    network: &Network,
    context: &mut RuleContext<'_>,
) {
    let (link, routing) = (&network.link, &network.routing);
    let has_joined =
        routing.parent(requester).is_some() || routing.latest_dio(requester).is_some_and(DioRecord::has_rank);
    let Some(dio) = routing.latest_dio(router).filter(|dio| dio.has_rank() && !has_joined) else { return };
    // A multicast DIO also lets the requester join.
    if dio.time > failures.first_time {
        *failures = Failures::default();
    }
    let query = CoverageQuery::since(frame_ref.time - ASSUMPTIONS.max_queue_delay).sent_by(router);
    if !link.has_node_restarted_since(router, dio.time)
        && context.require_coverage(&DIS_ANSWERED, query, CoverageLevel::LowLoss)
    {
        failures.record_failure(&DIS_ANSWERED, (Attribution::new(router, frame_ref), router), context, |request_count, frame| {
            violation!(
                "no DIO was sent after {request_count} unicast DISs, so {peer} cannot join; expected a DIO (first DIS \
                 in frame {frame})",
                peer = link.address(requester), request_count; frame
            )
        });
    }
}
