//! Packets without link-layer security in a secured network that does not use TSCH.
//!
//! Such a network can exempt its link-local join protocol from security, so only RPL messages and routed packets count.

use dissector::packet::FrameType;
use frame::{Duration, Timestamp};

use super::unsecured_frames::is_member_only;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::PerNode;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    SECURED: Should Repeated(Clustered) "security.no-unsecured-packets" "IEEE 802.15.4-2015 §9.2.4"
        "In a secured network without TSCH, a node that has the key secures all RPL messages and routed packets."
        (kind: Text);
}

#[derive(Default)]
pub(super) struct UnsecuredPacketRules {
    /// For each node, the time of the latest unsecured data frame to it.
    unsecured_reception_times: PerNode<Option<Timestamp>>,
}

impl UnsecuredPacketRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        if view.link.secured_node_count() < 2 || !view.has_frame_type(FrameType::Data) {
            return;
        }
        if view.mac.security.is_some() {
            // This frame shows that the sender was not reconfigured to run without security.
            context.confirm_if_persistent(&SECURED, view.sender, ASSUMPTIONS.repeat_count, Duration::ZERO);
            return context.record_weak_pass(&SECURED, view.sender);
        }
        if let Some(receiver) = view.observed.receiver {
            *self.unsecured_reception_times.entry(receiver) = Some(view.packet.time);
        }
        if view.observed.attempt > 1 || !view.link.activity(view.sender).has_keys || !is_member_only(view.packet) {
            return;
        }
        // A stack can keep the security level of a packet that it forwards or answers.
        let start_time = view.packet.time - ASSUMPTIONS.max_response_delay;
        if *self.unsecured_reception_times.entry(view.sender) >= Some(start_time) {
            return context.skip_check(&SECURED, "the node may forward or answer a packet that was not secured");
        }
        if context.require_coverage(&SECURED, CoverageQuery::since(start_time), CoverageLevel::Lossless) {
            let violation = violation!(
                "{kind} frame has no link-layer security; expected a secured frame (the node secures its other frames)",
                kind = view.packet.kind.name()
            );
            context.defer_violation(&SECURED, view.attribution(), violation);
        }
    }
}
