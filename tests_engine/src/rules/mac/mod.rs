//! Rules of the IEEE 802.15.4 MAC: frame formats, ACKs and retransmissions (RFC 8180 §4.3, §4.5).

mod ack;
mod empty_frames;
mod event_rate;
mod format;
mod frame_pending;
mod minimal_header;
mod retry;
mod retry_rates;
mod sequence_number;

use dissector::packet::Mac;
pub(super) use minimal_header::check_minimal_header;

use super::RuleList;
use super::context::RuleContext;
use super::frame_view::FrameView;
use crate::model::{LinkModel, ObservedFrame};

pub(super) static RULE_LISTS: &[RuleList] = &[
    format::RULES,
    sequence_number::RULES,
    minimal_header::RULES,
    ack::RULES,
    empty_frames::RULES,
    retry::RULES,
    retry_rates::RULES,
    frame_pending::RULES,
];

/// Runs the checks that need no sender. Returns whether the other rules can rely on `mac`.
pub(super) fn check_header_decoding(
    observed: &ObservedFrame<'_>,
    mac: &Mac,
    link: &LinkModel,
    context: &mut RuleContext<'_>,
) -> bool {
    let is_decoded = format::check_decoding(observed, mac, context);
    if is_decoded && link.is_tsch() && observed.packet.radio.truncated.is_none() {
        minimal_header::check_eb_source(observed, mac, context);
        if observed.sender.is_none() && observed.is_ack() {
            ack::check_anonymous_ack(observed, link, context);
        }
    }
    is_decoded
}

#[derive(Default)]
pub(super) struct Monitors {
    format: format::FormatRules,
    sequence_number: sequence_number::SequenceNumberRules,
    empty_frames: empty_frames::EmptyFrameRules,
    retry: retry::RetryRules,
    retry_rates: retry_rates::RetryRateRules,
}

impl Monitors {
    /// Checks any frame, with or without TSCH.
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        self.format.observe_frame(view, context);
        self.sequence_number.observe_frame(view, context);
    }

    /// `is_on_time` is whether the ACK is inside the receive window, if that was measured.
    pub fn observe_ack(&mut self, view: &FrameView<'_>, is_on_time: Option<bool>, context: &mut RuleContext<'_>) {
        let has_correct_fields = ack::check_ack(view, context);
        let is_valid = has_correct_fields && is_on_time != Some(false) && ack::is_acceptable(view);
        if is_valid {
            self.retry.observe_ack(view);
        }
        self.retry_rates.observe_ack(view, is_valid, is_on_time.is_some());
    }

    /// Checks a TSCH frame other than an ACK.
    pub fn observe_transmission(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        self.retry.observe_frame(view, context);
        self.retry_rates.observe_frame(view, context);
        self.empty_frames.observe_frame(view, context);
        frame_pending::observe_transmission(view, context);
    }
}
