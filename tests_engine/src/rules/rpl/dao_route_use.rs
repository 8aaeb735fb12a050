//! Compares the routes that a router uses and withdraws with the DAOs that it received (RFC 6550 §9.2, §9.7, §9.8).

use dissector::packet::{Ipv6, Kind, Rpl};
use frame::{Duration, Timestamp};

use super::dao_routes::list_routes;
use super::dao_table::{RouteEntry, RouteTable};
use super::dao_triggers::require_continuity;
use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::{DioRecord, MIN_REJECTION_STATUS, find_valid_message, is_routed, list_remaining_route};
use crate::model::{LinkModel, Network, NodeId, ObservedFrame, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::trigger::Trigger;

rules! {
    REMOVED: Should Absence(Gapless) "dao.stale-route-removed" "RFC 6550 §6.7.8, §9.8"
        "A router does not use a route after its Path Lifetime has ended or a No-Path DAO has withdrawn it."
        (target: Ipv6, is_withdrawn: Bool, duration_us);
    REPLACED: Should Repeated(Clustered) "dao.latest-route-used" "RFC 6550 §9.2, §9.7, §9.8"
        "A router uses the next hop or the Parent Address from the latest DAO for a target."
        (target: Ipv6, observed: Address, expected: Address);
    KEPT: Should Repeated(Clustered) "dao.route-kept-for-lifetime" "RFC 6550 §9.2, §6.7.8"
        "In storing mode, a router withdraws the route to a reachable child only after its Path Lifetime."
        (target: Ipv6, duration_us);
    NO_PATH_PROPAGATED: Must Obligation(Gapless, Twice) "dao.no-path-propagated" "RFC 6550 §9.8"
        "In storing mode, a router that receives a No-Path DAO for its route to a target sends one to its parent."
        (target: Ipv6);
}

#[derive(Default)]
pub(super) struct RouteUseRules {
    table: RouteTable,
    nodes: PerNode<NodeEvents>,
}

/// The times of the latest events after which a router may lack a route.
#[derive(Clone, Copy, Default)]
struct NodeEvents {
    /// The node left its parent or its DODAG version, or it sent or received a rejection.
    repair_time: Option<Timestamp>,
    /// A frame to the node was retransmitted, or the node reported a forwarding error.
    failure_time: Option<Timestamp>,
    /// The receiver of the node's latest storing DAO, other than a No-Path DAO.
    dao_parent: Option<NodeId>,
    /// The time at which the node last withdrew a valid route, and the age of that route.
    early_withdrawal: Option<(Timestamp, Duration)>,
}

impl RouteUseRules {
    /// Observes every frame, including ACKs, retransmissions and forwarded DAOs.
    #[inline]
    pub fn observe_frame(&mut self, observed: &ObservedFrame<'_>, network: &Network, context: &mut RuleContext<'_>) {
        let packet = observed.packet;
        if packet.kind == Kind::Ack {
            return self.observe_ack(observed, network, context);
        }
        if let Some(receiver) = observed.receiver.filter(|_| observed.attempt > 1) {
            self.nodes.entry(receiver).failure_time = Some(packet.time);
        }
        let (Some(ipv6), Some(sender)) = (packet.ipv6.as_deref(), observed.sender) else { return };
        let Some(view) = &RoutingView::new(observed, network) else { return };
        match (packet.kind, find_valid_message(packet)) {
            (Kind::Dao, Some(dao)) => {
                self.table.record_dao(view, observed.first_attempt_frame, dao);
                if observed.attempt == 1 && !is_routed(ipv6) {
                    self.observe_storing_dao(view, sender, ipv6, dao, context);
                }
                return;
            }
            (Kind::DaoAck, Some(ack)) if ack.status >= Some(MIN_REJECTION_STATUS) => {
                for node in [view.sender, view.receiver].into_iter().flatten() {
                    self.record_repair(node, packet.time, context);
                }
            }
            (Kind::Dio | Kind::Dis, _) if observed.attempt == 1 => {
                let is_same_version = |(_, dio): (_, &DioRecord)| {
                    dio.has_rank() && view.routing.previous_dio().is_none_or(|old| old.shares_version_with(dio))
                };
                let is_attached = if packet.kind == Kind::Dis {
                    view.receiver.is_some()
                } else {
                    view.current_dio().is_some_and(is_same_version)
                };
                if !is_attached {
                    self.record_repair(sender, packet.time, context);
                }
            }
            _ => {}
        }
        if ipv6.rpi.as_ref().is_some_and(|rpi| rpi.forwarding_error) {
            self.nodes.entry(sender).failure_time = Some(packet.time);
        } else if observed.attempt == 1 && is_routed(ipv6) && !view.routing.is_upward() {
            self.check_downward_packet(view, sender, ipv6, context);
        }
    }

    fn record_repair(&mut self, node: NodeId, time: Timestamp, context: &mut RuleContext<'_>) {
        self.nodes.entry(node).repair_time = Some(time);
        context.cancel_obligations(&NO_PATH_PROPAGATED, node);
        context.discard_violations(&KEPT, node);
    }

    #[inline]
    fn observe_ack(&mut self, ack: &ObservedFrame<'_>, network: &Network, context: &mut RuleContext<'_>) {
        let (nodes, is_root) = (&self.nodes, |node| network.routing.is_root(node));
        self.table.record_ack(ack, &network.link, is_root, |router, entry, frame_ref| {
            // A router that still has a former route to the target need not withdraw the target.
            let is_advertised = entry.is_storing && entry.advertisement_count > 0 && entry.replaced.is_none();
            if is_advertised
                && entry.is_valid_at(frame_ref.time)
                && !may_have_lost_route(nodes, router, entry, &network.link)
            {
                let trigger = Trigger::new(router, frame_ref, ASSUMPTIONS.max_queue_delay).with_key(entry.address);
                context.expect_reaction(&NO_PATH_PROPAGATED, trigger, || {
                    violation!(
                        "the router received a No-Path DAO for {target} and sent none; expected a No-Path DAO to its \
                         parent (the route is from the DAO in frame {frame})",
                        target = entry.address; frame = entry.dao.frame
                    )
                });
            }
        });
    }

    fn observe_storing_dao(
        &mut self,
        view: &RoutingView<'_>,
        router: NodeId,
        ipv6: &Ipv6,
        dao: &Rpl,
        context: &mut RuleContext<'_>,
    ) {
        let (Some(parent), Some(src), now) = (view.receiver, ipv6.src, view.packet.time) else { return };
        for route in list_routes(dao) {
            let dao_parent = &mut self.nodes.entry(router).dao_parent;
            let is_parent_change = dao_parent.is_some_and(|previous| previous != parent);
            if !route.is_withdrawn() {
                *dao_parent = Some(parent);
                context.cancel_obligation(&NO_PATH_PROPAGATED, parent, route.prefix);
            }
            context.record_reaction(&NO_PATH_PROPAGATED, router, route.prefix);
            if is_parent_change || (route.is_withdrawn() && route.is_own(view, src)) {
                self.record_repair(router, now, context);
            }
            let target = view.routing.find_address_owner(route.prefix, view.link);
            let Some(entry) = target.and_then(|target| self.table.find_entry(router, target)) else { continue };
            if route.is_withdrawn() {
                check_withdrawal(view, router, entry, &mut self.nodes, context);
                (entry.installation, entry.reception, entry.advertisement_count) = (None, None, 0);
            } else if entry.reception.is_some() {
                entry.installation.get_or_insert(view.packet.into());
                entry.advertisement_count = entry.advertisement_count.saturating_add(1);
            }
        }
    }

    fn check_downward_packet(
        &mut self,
        view: &RoutingView<'_>,
        router: NodeId,
        ipv6: &Ipv6,
        context: &mut RuleContext<'_>,
    ) {
        let (Some(receiver), Some(target)) = (view.receiver, view.routing.hop().and_then(|hop| hop.destination)) else {
            return;
        };
        let repair_time = self.nodes.get(router).and_then(|events| events.repair_time);
        // A neighbour can be reached without a route, and the default route leads to the parent.
        let Some(entry) = self.table.find_entry(router, target).filter(|_| receiver != target) else { return };
        if entry.is_storing {
            let is_down = ipv6.rpi.as_ref().is_none_or(|rpi| rpi.down) && view.routing.parent(router) != Some(receiver);
            if is_down && ipv6.route.is_none() {
                check_lifetime(view, entry, receiver, receiver, context);
                check_latest_route(view, (router, target), entry, receiver, repair_time, context);
            }
            return;
        }
        if ipv6.route.is_none() {
            return;
        }
        let mut parent = None;
        for node in list_remaining_route(ipv6).map(|address| view.routing.find_address_owner(address, view.link)) {
            if let Some((parent, node)) = std::mem::replace(&mut parent, node).zip(node)
                && let Some(entry) = self.table.find_entry(router, node)
            {
                // A root may keep an expired node for as long as it is the parent of another node.
                if node == target && !entry.is_parent {
                    check_lifetime(view, entry, parent, receiver, context);
                }
                check_latest_route(view, (router, node), entry, parent, repair_time, context);
            }
        }
    }
}

fn may_have_lost_route(nodes: &PerNode<NodeEvents>, router: NodeId, entry: &RouteEntry, link: &LinkModel) -> bool {
    entry.reception.map(|reception| reception.frame_ref.time).is_none_or(|since| {
        has_repaired_since(nodes, router, since, link)
            || nodes.get(entry.via).is_some_and(|events| events.failure_time >= Some(since))
    })
}

fn has_repaired_since(nodes: &PerNode<NodeEvents>, router: NodeId, since: Timestamp, link: &LinkModel) -> bool {
    link.has_node_restarted_since(router, since)
        || nodes.get(router).is_some_and(|events| events.repair_time >= Some(since))
}

/// A DAO that renews the route through `via` would come from `receiver`, the next hop of the packet.
fn check_lifetime(
    view: &RoutingView<'_>,
    entry: &mut RouteEntry,
    via: NodeId,
    receiver: NodeId,
    context: &mut RuleContext<'_>,
) {
    let removal = entry.removal.filter(|_| via == entry.via);
    let end_time = removal.map(|removal| removal.time).or(entry.max_expiry_time);
    let Some(end_time) = end_time else { return };
    let start_time = removal.unwrap_or(entry.dao).time;
    let duration = view.packet.time - view.link.postpone_after_silence(start_time, end_time);
    let query = CoverageQuery::since(entry.dao.time).sent_by(receiver);
    if duration <= ASSUMPTIONS.max_route_removal_delay {
        return context.record_pass(&REMOVED, view.attribution().subject);
    }
    entry.stale_packet_count = entry.stale_packet_count.saturating_add(1);
    if via != entry.via || entry.stale_packet_count < ASSUMPTIONS.repeat_count {
        return context.skip_check(&REMOVED, "a DAO that renews the route may not have been captured");
    }
    if !context.require_coverage(&REMOVED, query, CoverageLevel::Gapless) {
        return;
    }
    let (target, duration_us) = (entry.address, duration.as_micros());
    context.check_absence(&REMOVED, view.attribution(), false, query, || match removal {
        Some(removal) => violation!(
            "packet was sent over the withdrawn route to {target}; expected the removal of the route (No-Path DAO in \
             frame {frame})",
            target, is_withdrawn = true, duration_us; frame = removal.frame
        ),
        None => violation!(
            "packet was sent over the expired route to {target}; expected the removal of the route after its Path \
             Lifetime (DAO in frame {frame})",
            target, is_withdrawn = false, duration_us; frame = entry.dao.frame
        ),
    });
}

fn check_latest_route(
    view: &RoutingView<'_>,
    (router, target): (NodeId, NodeId),
    entry: &RouteEntry,
    via: NodeId,
    repair_time: Option<Timestamp>,
    context: &mut RuleContext<'_>,
) {
    let (Some((replaced_via, replaced_time)), Some(installation), Some(reception)) =
        (entry.replaced, entry.installation, entry.reception)
    else {
        return;
    };
    if via == entry.via {
        return context.record_weak_pass(&REPLACED, router);
    }
    let now = view.packet.time;
    // The router selects the route when the packet arrives.
    let arrival_time = view.routing.previous_hop().map_or(now - ASSUMPTIONS.max_queue_delay, |hop| hop.time);
    let may_be_reordered = reception.count < ASSUMPTIONS.coincidence_count
        && reception.frame_ref.time - replaced_time <= ASSUMPTIONS.max_queue_delay;
    if via != replaced_via
        || arrival_time <= installation.time
        || may_be_reordered
        || entry.has_no_path
        || repair_time >= Some(installation.time)
        || reception.expiry_time.is_some_and(|expiry_time| now >= expiry_time)
    {
        return;
    }
    // The node that would send a DAO for the former route. If it is silent, the router would show such a DAO.
    let dao_sender = if entry.is_storing { via } else { target };
    let is_silent = entry.is_storing && view.link.activity(via).last_frame_time < entry.dao.time;
    if !require_continuity(&REPLACED, view, if is_silent { router } else { dao_sender }, entry.dao.time, context) {
        return;
    }
    context.check_repeated(&REPLACED, view.attribution(), false, || {
        violation!(
            "packet to {target} was routed through {observed}; expected {expected} (DAO in frame {frame})",
            target = entry.address, observed = view.link.address(via), expected = view.link.address(entry.via);
            frame = reception.frame_ref.frame
        )
    });
    if is_silent && entry.advertisement_count == 1 {
        context.confirm_violations(&REPLACED, router);
    }
}

/// A router may withdraw an unreachable target (§9.8), so a violation requires several withdrawals over working links.
fn check_withdrawal(
    view: &RoutingView<'_>,
    router: NodeId,
    entry: &RouteEntry,
    nodes: &mut PerNode<NodeEvents>,
    context: &mut RuleContext<'_>,
) {
    let (Some(reception), now) = (entry.reception, view.packet.time) else { return };
    if entry.has_no_path || !entry.is_valid_at(now) {
        return context.record_weak_pass(&KEPT, router);
    }
    let since = reception.frame_ref.time;
    let age = now - since;
    // Routes that end at different times with the same age show a timer, and not a link failure.
    let has_same_age = nodes.entry(router).early_withdrawal.replace((now, age)).is_some_and(|(time, previous_age)| {
        now - time > ASSUMPTIONS.typical_queue_delay && (age - previous_age).abs() <= ASSUMPTIONS.route_timer_tolerance
    });
    let is_timeout = has_same_age
        && age > ASSUMPTIONS.max_queue_delay
        && !has_repaired_since(nodes, router, since, view.link)
        && view.routing.find_link(router, entry.via).is_none_or(|link| link.failure_count == 0)
        && now - view.link.activity(entry.via).last_frame_time <= ASSUMPTIONS.parent_timeout;
    if !is_timeout && may_have_lost_route(nodes, router, entry, view.link) {
        return context.skip_check(&KEPT, "a repair or a link failure may have removed the route");
    }
    // One event can remove several routes.
    let series = context.find_series(&KEPT, router);
    if !is_timeout && series.is_some_and(|series| now - series.latest_time < ASSUMPTIONS.max_queue_delay) {
        return;
    }
    let query = CoverageQuery::since(since).sent_by_either(router, entry.via);
    if context.require_coverage(&KEPT, query, CoverageLevel::LowLoss) {
        context.check_repeated(&KEPT, view.attribution(), false, || {
            violation!(
                "No-Path DAO withdraws {target} before the end of its Path Lifetime; expected the route to be kept \
                 (DAO in frame {frame})",
                target = entry.address, duration_us = age.as_micros(); frame = reception.frame_ref.frame
            )
        });
        if is_timeout {
            context.confirm_violations(&KEPT, router);
        }
    }
}
