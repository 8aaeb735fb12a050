//! Whether a node is able to forward a packet: it needs a route, and space in its queue.

use dissector::packet::{DEFAULT_TIMESLOT_TEMPLATE, Kind};
use frame::{Duration, Timestamp};

use crate::findings::ASSUMPTIONS;
use crate::model::{LinkModel, NodeId, ObservedFrame, Routing};

#[derive(Default)]
pub(in crate::model::routing) struct RouterState {
    latest_unicast_time: Option<Timestamp>,
    is_awaiting_ack: bool,
    route_time: Option<Timestamp>,
}

impl Routing {
    pub(in crate::model::routing) fn update_router_state(&mut self, observed: &ObservedFrame<'_>, sender: NodeId) {
        let packet = observed.packet;
        if observed.is_ack() {
            if let Some(node) = observed.find_accepted_frame().and_then(|frame| frame.sender) {
                self.routers.entry(node).is_awaiting_ack = false;
            }
            return;
        }
        let has_route = match packet.kind {
            Kind::Dio => self.latest_dio(sender).filter(|dio| dio.frame == packet.number).map(|dio| dio.has_rank()),
            Kind::Dis if observed.receiver.is_none() => Some(false),
            _ => self.is_upward().then_some(true),
        };
        let state = self.routers.entry(sender);
        if let Some(has_route) = has_route {
            state.route_time = has_route.then_some(packet.time);
        }
        if observed.receiver.is_some() {
            self.current.sender_idle_time = Some(state.compute_idle_time(packet.time));
            state.latest_unicast_time = Some(packet.time);
            state.is_awaiting_ack = packet.mac.as_ref().is_some_and(|mac| mac.ack_request);
        }
    }

    /// The time of the latest frame that shows that `node` has a route to the root. `None` after it left the DODAG.
    pub fn find_route_time(&self, node: NodeId) -> Option<Timestamp> {
        self.routers.get(node)?.route_time
    }

    /// Whether the captured frames indicate that the queue of `node` is empty at `now`.
    pub fn is_idle(&self, node: NodeId, now: Timestamp, link: &LinkModel) -> bool {
        self.routers.get(node).is_some_and(|state| exceeds_min_idle_time(state.compute_idle_time(now), link))
    }

    /// Like [`Self::is_idle`], for the sender of the latest unicast frame just before that frame.
    pub fn was_sender_idle(&self, link: &LinkModel) -> bool {
        self.current.sender_idle_time.is_some_and(|idle_time| exceeds_min_idle_time(idle_time, link))
    }
}

impl RouterState {
    /// A frame that was not acknowledged may still be in the queue, during a back-off.
    fn compute_idle_time(&self, now: Timestamp) -> Duration {
        let elapsed = self.latest_unicast_time.map_or(ASSUMPTIONS.max_backoff, |time| now - time);
        if self.is_awaiting_ack && elapsed < ASSUMPTIONS.max_queue_delay { Duration::ZERO } else { elapsed }
    }
}

fn exceeds_min_idle_time(idle_time: Duration, link: &LinkModel) -> bool {
    let slot_count = link.slotframes().iter().map(|slotframe| i64::from(slotframe.size)).min().unwrap_or(0);
    let slot_length = Duration::from_micros(DEFAULT_TIMESLOT_TEMPLATE.length_us.into());
    let limit = slot_length * slot_count * i64::from(ASSUMPTIONS.min_idle_slotframes);
    idle_time >= limit.max(ASSUMPTIONS.min_idle_time)
}
