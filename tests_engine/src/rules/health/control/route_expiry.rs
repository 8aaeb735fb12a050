//! Downward routes that expire while they are in use.

use dissector::packet::Kind;
use frame::Timestamp;

use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::{PacketOrigin, is_routed};
use crate::model::{Network, NodeId, ObservedFrame, PerNode};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::rpl::OwnDao;

rules! {
    ROUTE_VALID: Health Repeated(Once) "health.downward-route-valid" "network health"
        "The route to a node that exchanges data does not expire." (peer: Address, duration_us);
}

#[derive(Default)]
pub(super) struct RouteExpiryRules(PerNode<RouteState>);

#[derive(Default)]
struct RouteState {
    dao: Option<OwnDao>,
    /// The number of data packets that were routed to the node, and the time of the latest.
    downward_count: u32,
    downward_time: Timestamp,
    /// The time of the node's first own packet since the route expired, and the number of those packets.
    unreachable: Option<(Timestamp, u32)>,
}

impl RouteExpiryRules {
    #[inline]
    pub fn observe_packet(
        &mut self,
        observed: &ObservedFrame<'_>,
        sender: NodeId,
        own_dao: Option<OwnDao>,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (packet, routing) = (observed.packet, &network.routing);
        if let Some(dao) = own_dao {
            let state = self.0.entry(sender);
            if state.dao.is_some_and(|old| old.expiry_time >= Some(dao.time)) {
                context.record_weak_pass(&ROUTE_VALID, sender);
            }
            (state.dao, state.unreachable) = (Some(dao).filter(|dao| !dao.is_no_path()), None);
            return;
        }
        let is_data = !matches!(packet.kind, Kind::Dao | Kind::DaoAck) && packet.ipv6.as_deref().is_some_and(is_routed);
        let Some(hop) = routing.hop().filter(|_| is_data) else { return };
        if !routing.is_upward() {
            if let Some(state) = hop.destination.and_then(|node| self.0.get_mut(node)) {
                (state.downward_count, state.downward_time) = (state.downward_count.saturating_add(1), packet.time);
                state.unreachable = None;
            }
        } else if routing.origin() == PacketOrigin::Originated
            && let Some(state) = self.0.get_mut(sender)
        {
            state.check_upward_packet(observed, sender, network, context);
        }
    }
}

impl RouteState {
    /// The route is needed if packets used it until shortly before it expired.
    fn check_upward_packet(
        &mut self,
        observed: &ObservedFrame<'_>,
        node: NodeId,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (link, now) = (&network.link, observed.packet.time);
        let Some((dao, expiry_time)) = self.dao.and_then(|dao| Some((dao, dao.expiry_time?))) else { return };
        let expiry_time = link.postpone_after_silence(dao.time, expiry_time);
        let is_needed = self.downward_count >= ASSUMPTIONS.repeat_count
            && expiry_time - self.downward_time <= ASSUMPTIONS.max_node_silence;
        if now <= expiry_time || !is_needed {
            return;
        }
        let (first_time, packet_count) = self.unreachable.get_or_insert((now, 0));
        *packet_count = packet_count.saturating_add(1);
        if *packet_count < ASSUMPTIONS.repeat_count || now - *first_time < ASSUMPTIONS.max_node_silence {
            return;
        }
        if link.has_node_restarted_since(node, dao.time) {
            return context.skip_check(&ROUTE_VALID, "the node may have restarted");
        }
        if context.require_coverage(&ROUTE_VALID, CoverageQuery::since(dao.time).sent_by(node), CoverageLevel::Gapless)
        {
            context.check_repeated(&ROUTE_VALID, Attribution::new(node, observed.packet), false, || {
                violation!(
                    "the route to this node expired, and it receives no more packets although it keeps sending; \
                     expected a new DAO within the Path Lifetime (latest DAO in frame {frame})",
                    peer = link.address(dao.parent), duration_us = (now - expiry_time).as_micros(); frame = dao.frame
                )
            });
        }
    }
}
