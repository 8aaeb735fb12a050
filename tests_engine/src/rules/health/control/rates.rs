//! Control messages, parent changes and local repairs whose rate stays high.
//!
//! Events are counted in consecutive windows, so sniffer loss can only decrease a count.

use dissector::packet::Kind;
use frame::Timestamp;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::routing::{DioRecord, TrickleParameters};
use crate::model::{Network, NodeId, ObservedFrame, PerNode};
use crate::rules::attribution::{Attribution, Subject};
use crate::rules::context::RuleContext;
use crate::rules::link_sample::LinkSample;
use crate::rules::rpl::OwnDao;

rules! {
    MESSAGE_RATE: Health Repeated(Once) "health.control-rate-bounded" "network health"
        "A node does not flood the network with DISs, DIOs or DAOs." (message: Text, count, duration_us);
    PARENT_STABLE: Health Repeated(Once) "health.parent-stable" "network health"
        "A node with working links does not keep changing its parent." (peer: Address, count, duration_us);
    REPAIRS_END: Health Repeated(Once) "health.local-repairs-end" "network health"
        "A node with working links does not keep starting local repairs." (peer: Address, count, duration_us);
    ROOT_ACTIVE: Health Repeated(Once) "health.root-stays-active" "network health"
        "The root does not stay silent while the other nodes keep searching for a route to it."
        (peer: Address, silence_s);
}

#[derive(Default)]
pub(super) struct RateRules {
    nodes: PerNode<NodeRates>,
    /// The latest multicast DIS of any node. It resets the Trickle timers of the neighbours.
    dis_time: Option<Timestamp>,
}

#[derive(Default)]
struct NodeRates {
    dis: WindowedCount,
    dios: WindowedCount,
    daos: WindowedCount,
    parent_changes: WindowedCount,
    repairs: WindowedCount,
    /// The parent in the node's latest DAO.
    parent: Option<NodeId>,
    /// The node has sent a DAO since its latest local repair.
    is_attached: bool,
    repair_time: Option<Timestamp>,
}

/// The events in consecutive windows that each reach a limit.
#[derive(Default)]
struct WindowedCount {
    first_frame: u64,
    first_time: Timestamp,
    link_sample: LinkSample,
    total_count: u32,
    window_index: i64,
    window_count: u32,
}

impl WindowedCount {
    /// Counts an event. Returns whether it makes the current window reach `limit` after the rate has lasted for
    /// `min_control_failure_duration`.
    fn count_event(&mut self, observed: &ObservedFrame<'_>, node: NodeId, limit: u32, network: &Network) -> bool {
        let (packet, window) = (observed.packet, ASSUMPTIONS.control_rate_window.as_micros());
        let index = (packet.time - self.first_time).as_micros().div_euclid(window);
        if self.window_count >= limit && index == self.window_index + 1 {
            (self.window_index, self.window_count) = (index, 0);
        } else if index != self.window_index || self.total_count == 0 {
            let link_sample = LinkSample::new(&network.link, node);
            *self = Self { first_frame: packet.number, first_time: packet.time, link_sample, ..Self::default() };
        }
        self.total_count = self.total_count.saturating_add(1);
        self.window_count = self.window_count.saturating_add(1);
        self.window_count == limit
            && (self.window_index + 1).saturating_mul(window) >= ASSUMPTIONS.min_control_failure_duration.as_micros()
    }
}

impl RateRules {
    /// `awaits_dao_ack` is true if the sender has no accepted DAO-ACK. That explains its repairs, and other rules
    /// report it.
    pub fn observe_message(
        &mut self,
        observed: &ObservedFrame<'_>,
        sender: NodeId,
        (own_dao, awaits_dao_ack): (Option<OwnDao>, bool),
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (packet, is_multicast) = (observed.packet, observed.receiver.is_none());
        let dio = network.routing.latest_dio(sender);
        let is_configured_rate = dio.is_some_and(has_short_trickle_interval);
        match (packet.kind, own_dao) {
            (Kind::Dis, _) => {
                self.dis_time = if is_multicast { Some(packet.time) } else { self.dis_time };
                check_message_rate(&mut self.nodes.entry(sender).dis, "DIS", observed, sender, network, context);
            }
            (Kind::Dio, _) if is_multicast => {
                let is_solicited =
                    self.dis_time.is_some_and(|time| packet.time - time <= ASSUMPTIONS.max_response_delay);
                if !is_solicited && !is_configured_rate {
                    check_message_rate(&mut self.nodes.entry(sender).dios, "DIO", observed, sender, network, context);
                }
                if dio.is_some_and(|dio| !dio.has_rank()) {
                    self.check_repair(observed, sender, awaits_dao_ack, network, context);
                }
            }
            (_, Some(dao)) if !dao.is_no_path() => {
                let is_short_lived =
                    dao.expiry_time.is_some_and(|time| time - dao.time < ASSUMPTIONS.max_response_delay);
                if !is_short_lived && !is_configured_rate {
                    check_message_rate(&mut self.nodes.entry(sender).daos, "DAO", observed, sender, network, context);
                }
                self.check_parent(observed, sender, &dao, network, context);
            }
            _ => {}
        }
    }

    fn check_parent(
        &mut self,
        observed: &ObservedFrame<'_>,
        node: NodeId,
        dao: &OwnDao,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (state, link) = (self.nodes.entry(node), &network.link);
        let was_attached = std::mem::replace(&mut state.is_attached, true);
        let Some(previous) = state.parent.replace(dao.parent).filter(|_| was_attached && dao.has_single_parent) else {
            return;
        };
        let rate = &mut state.parent_changes;
        if previous == dao.parent {
            context.record_weak_pass(&PARENT_STABLE, node);
            context.record_weak_pass(&ROOT_ACTIVE, network.routing.root().map_or(Subject::Network, Subject::Node));
            return context.record_weak_pass(&REPAIRS_END, node);
        }
        if rate.count_event(observed, node, ASSUMPTIONS.min_flapping_count, network)
            && rate.link_sample.is_link_reliable(link, node)
            && !report_silent_root(observed, node, network, context)
        {
            context.check_repeated(&PARENT_STABLE, Attribution::new(node, observed.packet), false, || {
                violation!(
                    "the node changed its parent {count} times since frame {frame} although its links work; expected a \
                     stable parent (the latest is {peer})",
                    peer = link.address(dao.parent), count = rate.total_count,
                    duration_us = (dao.time - rate.first_time).as_micros(); frame = rate.first_frame
                )
            });
        }
    }

    /// The node advertises an infinite rank.
    fn check_repair(
        &mut self,
        observed: &ObservedFrame<'_>,
        node: NodeId,
        awaits_dao_ack: bool,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        let (state, link, now) = (self.nodes.entry(node), &network.link, observed.packet.time);
        state.repair_time = Some(now);
        let (true, Some(parent)) = (std::mem::take(&mut state.is_attached), state.parent) else { return };
        let parent_repair_time = self.nodes.get(parent).and_then(|state| state.repair_time);
        if awaits_dao_ack || parent_repair_time.is_some_and(|time| now - time <= ASSUMPTIONS.max_queue_delay) {
            return;
        }
        let rate = &mut self.nodes.entry(node).repairs;
        if rate.count_event(observed, node, ASSUMPTIONS.coincidence_count, network)
            && rate.link_sample.is_link_reliable(link, node)
            && !report_silent_root(observed, node, network, context)
        {
            context.check_repeated(&REPAIRS_END, Attribution::new(node, observed.packet), false, || {
                violation!(
                    "the node started {count} local repairs since frame {frame} although its links work; expected it \
                     to keep its parent {peer}",
                    peer = link.address(parent), count = rate.total_count,
                    duration_us = (now - rate.first_time).as_micros(); frame = rate.first_frame
                )
            });
        }
    }
}

/// Returns whether a silent root explains why `node` has no stable route.
fn report_silent_root(
    observed: &ObservedFrame<'_>,
    node: NodeId,
    network: &Network,
    context: &mut RuleContext<'_>,
) -> bool {
    let (Network { link, routing, .. }, packet) = (network, observed.packet);
    let Some(root) = routing.find_silent_root(packet.time, link) else { return false };
    context.check_repeated(&ROOT_ACTIVE, Attribution::new(root, packet), false, || {
        violation!(
            "the root has sent no frame and no ACK for {silence_s} s, and {peer} keeps searching for a route to it; \
             expected a root that runs",
            silence_s = (packet.time - link.activity(root).last_frame_time).as_secs(),
            peer = link.address(node)
        )
    });
    true
}

fn check_message_rate(
    rate: &mut WindowedCount,
    message: &'static str,
    observed: &ObservedFrame<'_>,
    node: NodeId,
    network: &Network,
    context: &mut RuleContext<'_>,
) {
    if !rate.count_event(observed, node, ASSUMPTIONS.min_flood_count, network) {
        return context.record_weak_pass(&MESSAGE_RATE, node);
    }
    context.check_repeated(&MESSAGE_RATE, Attribution::new(node, observed.packet), false, || {
        violation!(
            "the node sent {count} {message} messages since frame {frame}, at a rate that does not decrease; expected \
             a back-off",
            message, count = rate.total_count, duration_us = (observed.packet.time - rate.first_time).as_micros();
            frame = rate.first_frame
        )
    });
}

/// Whether the maximum Trickle interval itself permits a high rate of DIOs, and of the DAOs that they trigger.
fn has_short_trickle_interval(dio: &DioRecord) -> bool {
    dio.config
        .is_some_and(|config| TrickleParameters::from_config(config).max_interval < ASSUMPTIONS.max_response_delay)
}
