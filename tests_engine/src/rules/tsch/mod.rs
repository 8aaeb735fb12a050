//! Rules of TSCH: Enhanced Beacons, channel hopping and slot timing (RFC 8180 §4).

mod ack_delay;
mod burst;
mod correction_series;
mod eb_asn;
mod eb_content;
mod eb_parameters;
mod hopping;
mod phy;
mod slot_length;
mod slot_phase;
mod synchronisation;
mod tx_offset;

pub(super) use correction_series::estimate_max_drift;
use dissector::packet::Layer;

use super::RuleList;
use super::context::RuleContext;
use super::frame_view::FrameView;
use crate::model::{Network, NodeId};

pub(super) static RULE_LISTS: &[RuleList] = &[
    eb_content::RULES,
    eb_asn::RULES,
    eb_parameters::RULES,
    hopping::RULES,
    slot_length::RULES,
    synchronisation::RULES,
    correction_series::RULES,
    tx_offset::RULES,
    ack_delay::RULES,
    burst::RULES,
];

#[derive(Default)]
pub(super) struct Monitors {
    phy: phy::PhyEstimator,
    /// The first node to announce Join Metric 0.
    coordinator: Option<NodeId>,
    eb_asn: eb_asn::EbAsnRules,
    eb_parameters: eb_parameters::EbParameterRules,
    correction_series: correction_series::CorrectionSeriesRules,
    hopping: hopping::HoppingRules,
    synchronisation: synchronisation::SynchronisationRules,
    ack_delay: ack_delay::AckDelayRules,
    tx_offset: tx_offset::TxOffsetRules,
    burst: burst::BurstRules,
}

impl Monitors {
    /// Checks a frame other than an ACK.
    pub fn observe_transmission(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let packet = view.packet;
        self.phy.observe_frame(view);
        self.synchronisation.observe_frame(view, &self.phy, context);
        self.tx_offset.observe_frame(view, &self.phy, context);
        self.burst.observe_frame(view, context);
        if view.observed.receiver.is_none() {
            self.hopping.observe_broadcast(view, &self.phy, context);
        }
        let Some(eb) = packet.eb.as_deref() else { return };
        let is_truncated = packet.radio.truncated.is_some();
        let is_complete = !is_truncated && !packet.errors.iter().any(|error| error.layer == Layer::Ie);
        if is_complete || is_truncated {
            self.coordinator = self.coordinator.or((eb.join_metric == Some(0)).then_some(view.sender));
            self.eb_asn.observe_eb(view, eb, self.coordinator, context);
        }
        slot_length::check_slot_length(view, &self.phy, context);
        if !is_complete {
            return eb_content::skip_checks(context);
        }
        eb_content::check_eb(view, eb, context);
        self.eb_parameters.observe_eb(view, eb, view.network.routing.root().or(self.coordinator), context);
    }

    /// Returns whether the ACK is inside the receive window, or `None` if its delay cannot be measured.
    pub fn observe_ack(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) -> Option<bool> {
        let frame = view.observed.acked_frame.as_ref()?;
        self.phy.observe_ack(view, frame);
        self.synchronisation.observe_ack(view, frame, context);
        self.correction_series.observe_ack(view, frame, context);
        self.tx_offset.observe_ack(view, frame);
        self.burst.observe_ack(view, frame, context);
        self.ack_delay.observe_ack(view, frame, &self.phy, context)
    }

    pub fn finish(&mut self, network: &Network, context: &mut RuleContext<'_>) {
        for node in network.link.nodes() {
            eb_asn::finish(node, context);
            eb_parameters::finish(node, context);
            synchronisation::finish(node, context);
        }
        self.hopping.finish(&network.link, context);
        slot_length::finish(context);
    }
}
