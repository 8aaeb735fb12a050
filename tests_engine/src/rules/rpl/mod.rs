//! Rules of RPL, its data plane and forwarding.

mod dao;
mod dao_counters;
mod dao_dtsn;
mod dao_route_use;
mod dao_routes;
mod dao_table;
mod dao_triggers;
pub(super) mod data_plane;
mod dio_addresses;
mod dio_history;
mod dodag;
mod eb_role;
mod eb_start;
mod join_metric;
mod max_rank;
mod message;
mod minimal;
mod parent_comparison;
mod parent_updates;
mod rank;
mod responses;
mod storing;
mod time_source;
mod time_source_switch;
mod trickle;
mod trickle_growth;
mod trickle_intervals;
mod upward;
mod version;
mod view;

pub(super) use dao_routes::{OwnDao, list_routes};
use dissector::packet::{Ipv6, Kind, Layer, Rpl};
use view::{RoutingView, UNTRACKED_DODAG};

use super::RuleList;
use super::context::RuleContext;
use crate::model::routing::{MAX_DODAGS, PacketOrigin, is_checksum_acceptable, is_routed};
use crate::model::{Network, NodeId, ObservedFrame};

pub(super) static RULE_LISTS: &[RuleList] = &[
    minimal::RULES,
    join_metric::RULES,
    time_source::RULES,
    time_source_switch::RULES,
    eb_start::RULES,
    eb_role::RULES,
    message::RULES,
    dio_addresses::RULES,
    dodag::RULES,
    version::RULES,
    trickle::RULES,
    trickle_intervals::RULES,
    trickle_growth::RULES,
    parent_updates::RULES,
    rank::RULES,
    max_rank::RULES,
    dao::RULES,
    dao_counters::RULES,
    dao_triggers::RULES,
    dao_dtsn::RULES,
    dao_route_use::RULES,
    storing::RULES,
    responses::RULES,
];

#[derive(Default)]
pub(super) struct Monitors {
    join_metrics: join_metric::JoinMetricRules,
    time_sources: time_source::TimeSourceRules,
    eb_start: eb_start::EbStartRules,
    upward: upward::UpwardRules,
    dodag: dodag::DodagRules,
    ranks: rank::RankRules,
    versions: version::VersionRules,
    max_ranks: max_rank::MaxRankRules,
    daos: dao::DaoRules,
    dao_counters: dao_counters::DaoCounterRules,
    dao_triggers: dao_triggers::DaoTriggerRules,
    route_use: dao_route_use::RouteUseRules,
    storing: storing::StoringRules,
    responses: responses::ResponseRules,
    data_plane: data_plane::Monitors,
}

impl Monitors {
    pub(super) fn observe_packet(
        &mut self,
        observed: &ObservedFrame<'_>,
        network: &Network,
        context: &mut RuleContext<'_>,
    ) {
        self.upward.observe_packet(observed, network, context);
        let packet = observed.packet;
        self.route_use.observe_frame(observed, network, context);
        if packet.kind == Kind::Ack {
            self.storing.observe_ack(observed);
            return self.responses.observe_ack(observed);
        }
        if observed.attempt > 1 {
            return self.time_sources.observe_retransmission(observed, &network.routing);
        }
        let Some(view) = &RoutingView::new(observed, network) else { return };
        self.eb_start.record_frame(view);
        self.max_ranks.record_frame(view);
        match packet.kind {
            Kind::Eb if network.link.is_tsch() => {
                self.join_metrics.observe_eb(view, context);
                self.eb_start.observe_eb(view, context);
                self.time_sources.observe_rank_present(view, context);
            }
            Kind::KeepAlive if network.link.is_tsch() => self.time_sources.observe_keep_alive(view, context),
            _ => {
                self.data_plane.observe_packet(view, context);
                if let Some(ipv6) = packet.ipv6.as_deref() {
                    self.observe_ipv6_packet(view, ipv6, context);
                }
            }
        }
    }

    fn observe_ipv6_packet(&mut self, view: &RoutingView<'_>, ipv6: &Ipv6, context: &mut RuleContext<'_>) {
        if !is_checksum_acceptable(view.packet) {
            return;
        }
        dio_addresses::check_source(view, ipv6, context);
        if view.routing.origin() == PacketOrigin::Originated {
            self.observe_control_message(&view.for_message(), ipv6, context);
        }
        if let Some(node) = view.sender.filter(|_| view.routing.is_upward()) {
            self.ranks.observe_upward_packet(view, node, context);
            join_metric::confirm_zero_metrics(view.routing, node, context);
            self.observe_rank_present(view, context);
            time_source::observe_upward_packet(node, context);
            self.dao_triggers.observe_upward_packet(view, node, context);
        }
    }

    fn observe_control_message(&mut self, view: &RoutingView<'_>, ipv6: &Ipv6, context: &mut RuleContext<'_>) {
        let packet = view.packet;
        message::check_format(view, ipv6, context);
        if let Some(pledge) = view.sender.filter(|_| packet.kind == Kind::JoinRequest && !is_routed(ipv6)) {
            self.reset_node(pledge, context);
            self.max_ranks.record_restart(pledge);
        }
        let is_well_formed = || packet.errors.iter().all(|error| error.layer != Layer::Rpl);
        let Some(rpl) = packet.rpl.as_deref().filter(|_| is_well_formed()) else { return };
        // The rules for DIOs need only the base object, which a truncated packet can contain.
        if packet.kind == Kind::Dio {
            self.observe_dio(view, rpl, context);
            self.dao_triggers.observe_dio(view, rpl, context);
        }
        if packet.radio.truncated == Some(true) {
            return;
        }
        self.responses.observe_message(view, rpl, context);
        self.storing.observe_message(view, ipv6, rpl, context);
        match packet.kind {
            Kind::Dis if view.receiver.is_none() => self.observe_rank_absent(view, context),
            Kind::Dao => {
                self.daos.observe_dao(view, ipv6, rpl, context);
                self.dao_counters.observe_dao(view, ipv6, rpl, context);
                self.dao_triggers.observe_dao(view, rpl, context);
            }
            _ => {}
        }
    }

    fn observe_dio(&mut self, view: &RoutingView<'_>, message: &Rpl, context: &mut RuleContext<'_>) {
        let Some((node, dio)) = view.current_dio() else {
            if view.sender.is_some() && view.routing.dodags().len() == MAX_DODAGS {
                dodag::skip_dio(UNTRACKED_DODAG, context);
                version::skip_dio(UNTRACKED_DODAG, context);
                rank::skip_dio(UNTRACKED_DODAG, context);
                max_rank::skip_dio(UNTRACKED_DODAG, context);
            }
            return;
        };
        minimal::check_configuration(view, message, context);
        dio_addresses::check_prefix_lifetime(view, dio, context);
        self.dodag.observe_dio(view, node, dio, context);
        self.versions.observe_dio(view, node, dio, context);
        if dio.has_rank() {
            self.ranks.observe_dio(view, node, dio, context);
            self.max_ranks.observe_dio(view, node, dio, context);
            self.join_metrics.observe_dio(view, node, dio, context);
            self.observe_rank_present(view, context);
        } else if view.routing.node(node).is_some_and(|state| state.list_dios().all(|dio| !dio.has_rank())) {
            self.observe_rank_absent(view, context);
        } else {
            self.ranks.reset_instance(node, dio.instance(), context);
        }
    }

    fn observe_rank_present(&mut self, view: &RoutingView<'_>, context: &mut RuleContext<'_>) {
        self.time_sources.observe_rank_present(view, context);
        self.eb_start.observe_rank_present(view, context);
    }

    fn observe_rank_absent(&mut self, view: &RoutingView<'_>, context: &mut RuleContext<'_>) {
        let Some(node) = view.sender else { return };
        self.eb_start.observe_rank_absent(view, node, context);
        self.reset_node(node, context);
    }

    /// Resets the state of `node`, which has left its DODAG and may have restarted.
    fn reset_node(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        self.time_sources.reset_node(node, context);
        self.ranks.reset_node(node, context);
        self.max_ranks.record_detachment(node);
        self.dao_counters.reset_node(node, context);
        self.dao_triggers.reset_node(node, context);
        self.storing.reset_node(node);
        self.responses.reset_node(node, context);
    }

    pub(super) fn finish(&mut self, network: &Network, context: &mut RuleContext<'_>) {
        self.data_plane.finish(network, context);
        self.join_metrics.finish(network, context);
        self.eb_start.finish(network, context);
        self.dodag.finish(network, context);
        self.versions.finish(context);
        self.ranks.finish(network, context);
        self.daos.finish(network, context);
        self.responses.finish(context);
    }
}
