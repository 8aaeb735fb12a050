//! The events after which a node must send a DAO for its own address (RFC 6550 §9.2.1, §9.5, §9.8).
//!
//! A node need not have a downward route, so these rules apply only after it has registered one.

use std::collections::VecDeque;

use dissector::packet::Rpl;
use frame::Timestamp;

use super::dao_counters::count_lollipop_steps;
use super::dao_dtsn::DtsnRules;
use super::dao_routes::OwnDao;
use super::view::RoutingView;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, Obligation, Rule, Violation, violation};
use crate::model::routing::{DioRecord, DodagKey, MAX_DODAGS, ModeOfOperation, may_be_same_node};
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::FrameRef;
use crate::rules::context::RuleContext;
use crate::rules::trigger::Trigger;

rules! {
    REFRESHED: Should Obligation(Gapless, Once) "dao.refreshed-in-time" "RFC 6550 §9.2.1, §6.7.8"
        "A node that stays in the DODAG sends a new DAO before the Path Lifetime of its route ends."
        (path_lifetime, lifetime_us);
    PARENT_CHANGE: Should Obligation(Gapless, Once) "dao.follows-parent-change" "RFC 6550 §9.2.1, §9.5"
        "A node that changes its parent sends a DAO."
        (parent: Address, previous_parent: Address, path_lifetime, may_precede_dao_ack: Bool);
    NEW_VERSION: Should Obligation(Gapless, Twice) "dao.follows-new-version" "RFC 6550 §9.5, §8.2.2.1"
        "A node sends a DAO after it has selected its parents in a new DODAG version." (version, path_lifetime);
    NO_PATH: Should Obligation(Gapless, Once) "dao.no-path-to-former-parent" "RFC 6550 §9.8"
        "In storing mode, a node that changes its parent sends a No-Path DAO to the former parent."
        (parent: Address, previous_parent: Address);
}

#[derive(Default)]
pub(super) struct DaoTriggerRules {
    registrations: PerNode<Option<Registration>>,
    /// The latest DODAG versions, each with the time of its first DIO.
    versions: VecDeque<((DodagKey, u8), Timestamp)>,
    dtsn: DtsnRules,
}

/// A node's latest DAO for its own address, other than a No-Path DAO.
struct Registration {
    dao: OwnDao,
    /// `dao` was sent through another node than the parent in its Parent Address.
    has_former_parent_address: bool,
    /// The time of a later No-Path DAO to the same parent.
    withdrawal_time: Option<Timestamp>,
    /// The time of the latest upward packet through the parent.
    parent_use_time: Timestamp,
    other_parent: Option<OtherParent>,
    /// The obligations that were opened since `dao`. Each is opened once.
    has_expired: bool,
    has_changed_parent: bool,
}

/// The consecutive upward packets through a node that is not the DAO parent.
struct OtherParent {
    node: NodeId,
    first_time: Timestamp,
    packet_count: u32,
}

impl DaoTriggerRules {
    pub fn observe_dao(&mut self, view: &RoutingView<'_>, message: &Rpl, context: &mut RuleContext<'_>) {
        let (Some(node), Some(receiver)) = (view.sender, view.receiver) else { return };
        let Some(dao) = OwnDao::from_view(view) else { return };
        if view.routing.memberships(node).len() > 1 {
            return self.reset_node(node, context);
        }
        let registration = self.registrations.entry(node);
        // Each neighbour has its own queue, so a DAO to a former parent can follow a newer DAO.
        let is_delayed = registration.as_ref().is_some_and(|old| {
            old.dao.parent != receiver
                && count_lollipop_steps(dao.sequence, old.dao.sequence) > Some(0)
                && dao.time - old.dao.time <= ASSUMPTIONS.max_backoff
                && self.versions.back().is_none_or(|(_, time)| *time < old.dao.time)
        });
        if is_delayed && !dao.is_no_path() {
            return;
        }
        if dao.is_no_path() {
            let registration = registration.as_mut().filter(|old| !dao.is_storing || old.dao.parent == receiver);
            let is_withdrawal = registration.map(|old| old.withdrawal_time = Some(dao.time)).is_some();
            if is_withdrawal {
                context.cancel_obligations(&REFRESHED, node);
                context.cancel_obligations(&NEW_VERSION, node);
                self.dtsn.reset_node(node, context);
            }
            if !context.record_reaction(&NO_PATH, node, receiver) && is_withdrawal && dao.is_storing {
                context.record_pass(&NO_PATH, node);
            }
            return;
        }
        context.cancel_obligation(&NO_PATH, node, receiver);
        // A DAO that still has the former Parent Address does not register the route through its next hop.
        let former_dao = registration.as_ref().map(|old| old.dao);
        let former_dao = former_dao.filter(|old| old.parent != receiver && has_only_parent(view, message, old.parent));
        let dao = former_dao.map_or(dao, |old| OwnDao {
            parent: old.parent,
            has_single_parent: old.has_single_parent,
            ..dao
        });
        let new = Registration {
            dao,
            has_former_parent_address: former_dao.is_some(),
            withdrawal_time: None,
            parent_use_time: dao.time,
            other_parent: None,
            has_expired: false,
            has_changed_parent: false,
        };
        let old = registration.replace(new);
        self.dtsn.record_dao(view, node, dao.parent, context);
        let Some(old) = old else { return };
        for (rule, was_required) in [
            (&REFRESHED, old.dao.expiry_time.is_some_and(|expiry_time| dao.time <= expiry_time)),
            (&PARENT_CHANGE, old.dao.parent != dao.parent),
            (&NEW_VERSION, self.versions.back().is_some_and(|(_, time)| *time > old.dao.time)),
        ] {
            if !context.record_reaction(rule, node, ()) && was_required {
                context.record_pass(rule, node);
            }
        }
        // With the I flag of RFC 9009, which RFC 6550 reserves, the common ancestor removes the former route.
        if message.nonzero_reserved_fields.is_empty() {
            self.expect_no_path(view, node, &old, &dao, context);
        }
    }

    fn expect_no_path(
        &self,
        view: &RoutingView<'_>,
        node: NodeId,
        old: &Registration,
        dao: &OwnDao,
        context: &mut RuleContext<'_>,
    ) {
        let former_parent = old.dao.parent;
        let is_parent_change = dao.is_storing
            && old.dao.is_storing
            && dao.has_single_parent
            && !may_be_same_node(former_parent, dao.parent, view.link);
        let has_route = old.withdrawal_time.is_none()
            && old.dao.expiry_time.is_none_or(|expiry_time| dao.time < expiry_time)
            && view.routing.latest_dio(former_parent).is_some_and(DioRecord::has_rank)
            && self.versions.back().is_none_or(|(_, time)| *time < old.dao.time);
        if !is_parent_change || !has_route {
            return;
        }
        // The No-Path DAO can precede the new DAO, so the coverage starts before the parent change.
        let time = old.dao.time.max(old.parent_use_time - ASSUMPTIONS.max_queue_delay);
        let timeout = dao.time - time + ASSUMPTIONS.max_queue_delay;
        let trigger = Trigger::new(node, FrameRef { frame: dao.frame, time }, timeout).with_key(former_parent);
        context.expect_reaction(&NO_PATH, trigger, || {
            violation!(
                "DAO was sent to the new parent {parent}, but no No-Path DAO to the former parent; expected one to \
                 {previous_parent}, which has the route from the DAO in frame {frame}",
                parent = view.link.address(dao.parent), previous_parent = view.link.address(former_parent);
                frame = old.dao.frame
            )
        });
    }

    pub fn observe_upward_packet(&mut self, view: &RoutingView<'_>, node: NodeId, context: &mut RuleContext<'_>) {
        let (Some(state), Some(parent)) = (self.registrations.get_mut(node), view.receiver) else { return };
        let Some(registration) = state else { return };
        let now = view.packet.time;
        if view.packet.number == registration.dao.frame {
            return;
        }
        if view.routing.memberships(node).len() > 1 {
            return self.reset_node(node, context);
        }
        registration.expect_refresh(view, node, context);
        if !may_be_same_node(parent, registration.dao.parent, view.link) {
            self.dtsn.reset_node(node, context);
            return registration.expect_dao_for_parent(view, node, parent, context);
        }
        (registration.other_parent, registration.has_changed_parent) = (None, false);
        registration.parent_use_time = now;
        context.cancel_obligations(&PARENT_CHANGE, node);
        match registration.withdrawal_time {
            // The node no longer requests a downward route.
            Some(time) if now - time > ASSUMPTIONS.max_queue_delay => *state = None,
            Some(_) => {}
            None => self.dtsn.observe_upward_packet(view, node, &registration.dao, context),
        }
    }

    pub fn observe_dio(&mut self, view: &RoutingView<'_>, message: &Rpl, context: &mut RuleContext<'_>) {
        let Some((node, dio)) = view.current_dio() else { return };
        self.dtsn.observe_dio(view, node, dio, message, context);
        let key = (dio.dodag, dio.version);
        let known_time = self.versions.iter().rfind(|(known, _)| *known == key).map(|(_, time)| *time);
        if known_time.is_none() {
            self.versions.drain(..self.versions.len().saturating_sub(MAX_DODAGS - 1));
            self.versions.push_back((key, dio.time));
        }
        let registration = self.registrations.get_mut(node).and_then(Option::as_mut);
        let Some(registration) = registration.filter(|old| old.withdrawal_time.is_none() && dio.has_rank()) else {
            return;
        };
        if dio.mode == ModeOfOperation::NO_DOWNWARD_ROUTES
            || view.is_root_dio()
            || view.routing.memberships(node).len() > 1
        {
            return self.reset_node(node, context);
        }
        registration.expect_refresh(view, node, context);
        let dao = registration.dao;
        let is_new_version = view.routing.previous_dio().is_some_and(|previous| !previous.shares_version_with(dio));
        // The sniffer may have missed the first DIOs of the version.
        let since = known_time.unwrap_or(dio.time) - ASSUMPTIONS.max_queue_delay;
        if is_new_version && dao.time < since && require_continuity(&NEW_VERSION, view, node, since, context) {
            context.expect_reaction(&NEW_VERSION, Trigger::new(node, view.packet, ASSUMPTIONS.max_queue_delay), || {
                violation!(
                    "no DAO was sent after the node joined DODAG version {version}; expected one (latest DAO in frame \
                     {frame})",
                    version = dio.version, path_lifetime = dao.path_lifetime; frame = dao.frame
                )
            });
        }
    }

    /// A node without a parent cannot send DAOs.
    pub fn reset_node(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        *self.registrations.entry(node) = None;
        for rule in [&REFRESHED, &PARENT_CHANGE, &NEW_VERSION, &NO_PATH] {
            context.cancel_obligations(rule, node);
        }
        self.dtsn.reset_node(node, context);
    }
}

impl Registration {
    /// The packet of `view` shows that `node` is in the DODAG.
    fn expect_refresh(&mut self, view: &RoutingView<'_>, node: NodeId, context: &mut RuleContext<'_>) {
        let dao = self.dao;
        let is_expired = |expiry_time: &Timestamp| {
            view.packet.time - view.link.postpone_after_silence(dao.time, *expiry_time) > ASSUMPTIONS.max_response_delay
        };
        let Some(expiry_time) = dao.expiry_time.filter(is_expired) else { return };
        if self.withdrawal_time.is_some() || self.has_expired {
            return;
        }
        self.has_expired = expect_dao(&REFRESHED, view, node, dao.time, context, || {
            let lifetime = expiry_time - dao.time;
            violation!(
                "the node's route expired without a new DAO while the node stayed in the DODAG; expected a DAO within \
                 the Path Lifetime of {path_lifetime} units (DAO in frame {frame})",
                path_lifetime = dao.path_lifetime, lifetime_us = lifetime.as_micros(); frame = dao.frame
            )
        });
    }

    /// A node may send some packets through another parent, and queued packets still go to a former parent.
    fn expect_dao_for_parent(
        &mut self,
        view: &RoutingView<'_>,
        node: NodeId,
        parent: NodeId,
        context: &mut RuleContext<'_>,
    ) {
        let (dao, now) = (self.dao, view.packet.time);
        self.other_parent.take_if(|other| other.node != parent);
        let other = self.other_parent.get_or_insert(OtherParent { node: parent, first_time: now, packet_count: 0 });
        other.packet_count = other.packet_count.saturating_add(1);
        let is_parent_change = dao.has_single_parent
            && other.packet_count >= ASSUMPTIONS.repeat_count
            && now - other.first_time >= ASSUMPTIONS.max_queue_delay;
        if !is_parent_change || self.has_changed_parent {
            return;
        }
        let since = dao.time.max(self.parent_use_time - ASSUMPTIONS.max_queue_delay);
        let may_precede_dao_ack = dao.ack_request
            && !self.has_former_parent_address
            && self.parent_use_time - dao.time <= ASSUMPTIONS.max_dao_delay;
        self.has_changed_parent = expect_dao(&PARENT_CHANGE, view, node, since, context, || {
            violation!(
                "upward packets go through the new parent {parent}, but no DAO registers it; expected a DAO that \
                 replaces the parent {previous_parent} (DAO in frame {frame})",
                parent = view.link.address(parent), previous_parent = view.link.address(dao.parent),
                path_lifetime = dao.path_lifetime, may_precede_dao_ack; frame = dao.frame
            )
        });
    }
}

/// Requires a DAO after the packet of `view`, if the capture proves that `node` has sent none since `since`.
/// Returns whether it does.
fn expect_dao(
    rule: &'static Rule<Obligation>,
    view: &RoutingView<'_>,
    node: NodeId,
    since: Timestamp,
    context: &mut RuleContext<'_>,
    describe: impl FnOnce() -> Violation,
) -> bool {
    let is_proved = require_continuity(rule, view, node, since, context);
    if is_proved {
        context.expect_reaction(rule, Trigger::new(node, view.packet, ASSUMPTIONS.max_dao_delay), describe);
    }
    is_proved
}

/// Returns whether `node` did not restart and all its frames were captured since `since`. Otherwise skips the check.
pub(super) fn require_continuity<E>(
    rule: &'static Rule<E>,
    view: &RoutingView<'_>,
    node: NodeId,
    since: Timestamp,
    context: &mut RuleContext<'_>,
) -> bool {
    if view.link.has_node_restarted_since(node, since) {
        context.skip_check(rule, "the node may have restarted");
        return false;
    }
    context.require_coverage(rule, CoverageQuery::since(since).sent_by(node), CoverageLevel::Gapless)
}

/// Whether the only Parent Address in `dao` belongs to `parent`.
fn has_only_parent(view: &RoutingView<'_>, dao: &Rpl, parent: NodeId) -> bool {
    let [transit] = &dao.transits[..] else { return false };
    transit.parent.and_then(|address| view.routing.find_address_owner(address, view.link)) == Some(parent)
}
