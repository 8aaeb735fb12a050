//! Passes frames to the rules that follow a node's upward route over time.

use dissector::packet::Kind;

use super::eb_role::EbRoleRules;
use super::parent_updates::ParentUpdateRules;
use super::time_source_switch::TimeSourceSwitchRules;
use super::trickle::TrickleRules;
use super::trickle_growth::GrowthRules;
use super::trickle_intervals::IntervalRules;
use super::view::RoutingView;
use crate::model::link::MAX_TRANSMISSION_ATTEMPTS;
use crate::model::{Network, NodeId, ObservedFrame};
use crate::rules::context::RuleContext;

#[derive(Default)]
pub(super) struct UpwardRules {
    trickle: TrickleRules,
    intervals: IntervalRules,
    growth: GrowthRules,
    parent_updates: ParentUpdateRules,
    eb_roles: EbRoleRules,
    time_sources: TimeSourceSwitchRules,
}

impl UpwardRules {
    pub fn observe_packet(&mut self, observed: &ObservedFrame<'_>, network: &Network, context: &mut RuleContext<'_>) {
        let (Some(node), packet) = (observed.sender, observed.packet) else { return };
        if packet.kind == Kind::Ack {
            if let Some((frame, sender)) = observed.find_accepted_frame().and_then(|frame| Some((frame, frame.sender?)))
            {
                self.parent_updates.history.record_ack(sender, frame.first_attempt_frame);
            }
        } else if observed.attempt == MAX_TRANSMISSION_ATTEMPTS {
            self.trickle.record_failure(node, packet.time);
        } else if observed.attempt == 1
            && let Some(view) = &RoutingView::new(observed, network)
        {
            self.observe_first_attempt(view, node, context);
        }
    }

    fn observe_first_attempt(&mut self, view: &RoutingView<'_>, node: NodeId, context: &mut RuleContext<'_>) {
        self.trickle.observe_frame(view, node, context);
        self.intervals.observe_frame(view, context);
        match view.packet.kind {
            Kind::Eb if view.link.is_tsch() => self.eb_roles.observe_eb(view, node, context),
            Kind::KeepAlive if view.link.is_tsch() => self.time_sources.observe_keep_alive(view, node, context),
            Kind::Dio => self.observe_dio(view, context),
            Kind::Dis if view.receiver.is_none() => {
                self.eb_roles.observe_multicast_dis(node, context);
                self.reset_node(node, context);
            }
            _ if view.routing.is_upward() => {
                self.trickle.observe_upward_packet(view, context);
                self.parent_updates.observe_upward_packet(view, node, context);
                self.eb_roles.observe_upward_packet(view, node, context);
                self.time_sources.observe_upward_packet(view, node, context);
            }
            _ => {}
        }
    }

    fn observe_dio(&mut self, view: &RoutingView<'_>, context: &mut RuleContext<'_>) {
        let Some((node, dio)) = view.current_dio() else { return };
        let has_rank = view.routing.node(node).is_some_and(|state| state.list_dios().any(|dio| dio.has_rank()));
        self.growth.observe_dio(view, node, dio, context);
        self.parent_updates.observe_dio(view, node, dio, context);
        self.eb_roles.observe_dio(node, dio, has_rank, context);
        if !has_rank {
            self.reset_node(node, context);
        }
    }

    fn reset_node(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        self.growth.reset_node(node);
        self.parent_updates.reset_node(node, context);
        self.time_sources.reset_node(node, context);
    }
}
