//! Faults in the handling of retransmissions that look like loss in any single frame (IEEE 802.15.4-2015 §6.7.4).
//!
//! Each rule compares the frames that the fault affects with a control group that has the same link loss or the same
//! sniffer loss.

use dissector::packet::Kind;

use super::event_rate::EventRate;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, MAX_LISTED_FRAMES, Repeated, Rule, Violation, violation};
use crate::model::link::{FrameOutcome, MAX_TRANSMISSION_ATTEMPTS, PerLink};
use crate::model::{LinkModel, NodeId, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// The threshold applies after the comparison with the control group.
rules! {
    RETRANSMITS: Should Repeated(Once) "retry.follows-missing-ack" "RFC 8180 §4.3; IEEE 802.15.4-2015 §6.7.4.3"
        "A node retransmits a frame that is not acknowledged." (neighbour: Address, observed, frame_count);
    KEEPS_NUMBER: Must Repeated(Once) "retry.keeps-sequence-number" "IEEE 802.15.4-2015 §6.7.4.3"
        "A retransmission has the sequence number of the first attempt." (neighbour: Address, observed, frame_count);
    ACCEPTS_ACKS: Should Repeated(Once) "retry.valid-acks-accepted" "IEEE 802.15.4-2015 §6.7.4.3"
        "A node accepts the valid ACKs of a neighbour whose other frames it receives."
        (neighbour: Address, observed, frame_count);
    ACCEPTS_ACKS_AT_ANY_LENGTH: Should Repeated(Once) "retry.acks-accepted-at-any-length"
        "IEEE 802.15.4-2015 §6.7.4.3" "A node receives the ACK of a frame regardless of the length of that frame."
        (neighbour: Address, observed, frame_count, min_length, max_length);
    ACKS_DUPLICATES: Must Repeated(Once) "ack.sent-for-retransmission" "IEEE 802.15.4-2015 §6.7.4.2"
        "A node also acknowledges the retransmission of a frame that it has already received."
        (neighbour: Address, observed, frame_count);
}

/// Frames are grouped by their length in steps of this many bytes. The last group has no upper limit.
const LENGTH_STEP: usize = 32;
const LENGTH_GROUP_COUNT: usize = 4;

type ControlGroup = EventRate<1024>;

/// The frames of one link that a fault would affect.
#[derive(Default)]
struct TestGroup {
    rate: EventRate<64>,
    /// The first events and the latest one that no finding lists yet.
    unreported_frames: Vec<FrameRef>,
}

impl TestGroup {
    fn record_trial(&mut self, frame_ref: impl Into<FrameRef>, is_event: bool) {
        self.rate.record_trial(is_event);
        if is_event {
            self.unreported_frames.truncate(MAX_LISTED_FRAMES - 1);
            self.unreported_frames.push(frame_ref.into());
        }
    }

    fn exceeds_control<const WINDOW: u32>(
        &self,
        control: EventRate<WINDOW>,
        min_ratio: f64,
        min_evidence_bits: u32,
    ) -> bool {
        self.rate.event_count >= ASSUMPTIONS.min_failed_frame_count
            && self.rate.compute_ratio() >= min_ratio
            && self.rate.compute_evidence_bits(control) >= f64::from(min_evidence_bits)
    }

    /// Selects the retransmissions of `frame`. The model counts each event as an ACK that the sniffer missed, so the
    /// sender's sequence numbers since the first event are accepted as a proof instead.
    fn build_query(&self, frame: &FrameOutcome, link: &LinkModel) -> CoverageQuery {
        let first_event = self.unreported_frames.first();
        let is_complete = first_event.is_some_and(|event| link.has_consecutive_numbers_since(frame.sender, event.time));
        CoverageQuery::since(frame.time).sent_by(frame.sender).unless(is_complete)
    }

    /// `describe` receives the number of events and the number of trials.
    fn report_events(
        &mut self,
        rule: &'static Rule<Repeated>,
        node: NodeId,
        context: &mut RuleContext<'_>,
        describe: impl Fn(u32, u32) -> Violation,
    ) {
        let EventRate { event_count, trial_count } = self.rate;
        for frame_ref in self.unreported_frames.drain(..) {
            context
                .check_repeated(rule, Attribution::new(node, frame_ref), false, || describe(event_count, trial_count));
        }
    }
}

#[derive(Default)]
struct LinkRates {
    /// The latest frame with an ACK that its sender may rightly have ignored, or not have received.
    invalid_ack_frame: Option<u64>,
    /// The latest frame with an ACK whose delay is unknown. The receiver may time it wrongly for some frame lengths.
    unmeasured_ack_frame: Option<u64>,
    /// Frames whose only attempt has no ACK.
    abandoned: TestGroup,
    /// Frames that are repeated with a new sequence number: without an ACK, and after one.
    renumbered: TestGroup,
    renumbered_after_ack: ControlGroup,
    /// Frames that are retransmitted after a valid ACK of their first attempt.
    ignored_acks: TestGroup,
    ignored_acks_by_length: [TestGroup; LENGTH_GROUP_COUNT],
    /// Frames whose first attempt failed in any way. Its window is that of `ignored_acks`, since loss varies.
    failed_first_attempts: EventRate<64>,
    /// Frames with several consecutive attempts without an ACK: after an ACK, and from the first attempt on.
    unacked_duplicates: TestGroup,
    unacked_originals: ControlGroup,
    /// A retransmission was acknowledged, so the sender's retransmissions are valid.
    has_acked_retransmission: bool,
}

#[derive(Default)]
pub(super) struct RetryRateRules {
    links: PerLink<LinkRates>,
    /// For each receiver, the frames of retransmitting nodes that end early without an ACK. The sniffer missed it.
    missed_acks: PerNode<ControlGroup>,
}

impl RetryRateRules {
    pub fn observe_ack(&mut self, view: &FrameView<'_>, is_valid: bool, is_delay_measured: bool) {
        let Some(frame) = &view.observed.acked_frame else { return };
        let Some((sender, receiver)) = frame.sender.zip(frame.receiver) else { return };
        let Some(rates) = self.links.entry(sender, receiver) else { return };
        if !is_valid || view.link.has_concurrent_frame(frame) {
            rates.invalid_ack_frame = Some(frame.first_attempt_frame);
        } else if !is_delay_measured {
            rates.unmeasured_ack_frame = Some(frame.first_attempt_frame);
        }
    }

    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let (Some(frame), link) = (view.link.completed_frame(), view.link) else { return };
        let reverse_loss =
            self.links.get(frame.receiver, frame.sender).map_or_default(|rates| rates.failed_first_attempts);
        let Some(rates) = self.links.entry(frame.sender, frame.receiver) else { return };
        rates.failed_first_attempts.record_trial(!frame.is_first_ack_accepted());
        if rates.invalid_ack_frame != Some(frame.first_attempt_frame) {
            rates.check_ack_acceptance(frame, reverse_loss, link, context);
            rates.check_ack_acceptance_by_length(frame, link, context);
            rates.check_acks_of_duplicates(frame, link, context);
        }
        if frame.attempt_count > 1 {
            context.record_pass(&RETRANSMITS, frame.sender);
            context.record_pass(&KEEPS_NUMBER, frame.sender);
        }
        let missed_acks = self.missed_acks.entry(frame.receiver);
        if link.activity(frame.sender).retransmission_count > 0 {
            let is_last_attempt_acked = frame.is_attempt_acked(frame.attempt_count);
            missed_acks.record_trial(!is_last_attempt_acked && frame.attempt_count < MAX_TRANSMISSION_ATTEMPTS);
        } else if frame.kind != Kind::KeepAlive {
            // All keep-alives are equal, and a probe needs no retransmission.
            rates.check_sequence_number(frame, view, context);
            rates.check_retransmission(frame, *missed_acks, link, context);
        }
    }
}

impl LinkRates {
    fn check_retransmission(
        &mut self,
        frame: &FrameOutcome,
        missed_acks: ControlGroup,
        link: &LinkModel,
        context: &mut RuleContext<'_>,
    ) {
        let is_abandoned = frame.ack_count() == 0 && !frame.is_repeated_as_new_frame;
        self.abandoned.record_trial(frame, is_abandoned);
        if is_abandoned
            && self.abandoned.exceeds_control(missed_acks, 0.0, ASSUMPTIONS.min_missing_retry_evidence_bits)
            && context.require_coverage(&RETRANSMITS, self.abandoned.build_query(frame, link), CoverageLevel::LowLoss)
        {
            self.abandoned.report_events(&RETRANSMITS, frame.sender, context, |observed, frame_count| {
                violation!(
                    "{observed} of {frame_count} frames to {neighbour} have no ACK, and none is retransmitted; \
                     expected up to 3 retransmissions",
                    neighbour = link.address(frame.receiver),
                    observed,
                    frame_count
                )
            });
        }
    }

    /// An upper layer that sends equal packets does so also after an ACK.
    fn check_sequence_number(&mut self, frame: &FrameOutcome, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let link = view.link;
        if frame.ack_count() > 0 {
            return self.renumbered_after_ack.record_trial(frame.is_repeated_as_new_frame);
        }
        self.renumbered.record_trial(view.packet, frame.is_repeated_as_new_frame);
        if frame.is_repeated_as_new_frame
            && self.renumbered.exceeds_control(
                self.renumbered_after_ack,
                0.5,
                ASSUMPTIONS.min_missing_retry_evidence_bits,
            )
            && context.require_coverage(&KEEPS_NUMBER, self.renumbered.build_query(frame, link), CoverageLevel::LowLoss)
        {
            self.renumbered.report_events(&KEEPS_NUMBER, frame.sender, context, |observed, frame_count| {
                violation!(
                    "{observed} of {frame_count} unacknowledged frames to {neighbour} are sent again with a new \
                     sequence number; expected the sequence number of the first attempt",
                    neighbour = link.address(frame.receiver),
                    observed,
                    frame_count
                )
            });
        }
    }

    /// A link that loses the neighbour's ACKs also loses its other frames, which `reverse_loss` counts.
    fn check_ack_acceptance(
        &mut self,
        frame: &FrameOutcome,
        reverse_loss: EventRate<64>,
        link: &LinkModel,
        context: &mut RuleContext<'_>,
    ) {
        if !frame.is_attempt_acked(1) {
            return;
        }
        self.ignored_acks.record_trial(frame, frame.attempt_count > 1);
        if frame.attempt_count == 1 {
            return context.record_pass(&ACCEPTS_ACKS, frame.sender);
        }
        let min_ratio = (4.0 * reverse_loss.compute_ratio()).max(2.0 / 3.0);
        if link.activity(frame.receiver).are_acks_accepted()
            && self.ignored_acks.exceeds_control(reverse_loss, min_ratio, ASSUMPTIONS.min_evidence_bits)
        {
            self.ignored_acks.report_events(&ACCEPTS_ACKS, frame.sender, context, |observed, frame_count| {
                violation!(
                    "{observed} of {frame_count} frames are retransmitted after a valid ACK from {neighbour}, whose \
                     other frames this node receives; expected no retransmission",
                    neighbour = link.address(frame.receiver),
                    observed,
                    frame_count
                )
            });
        }
    }

    /// The loss of an ACK does not depend on the length of its frame, so frames of other lengths are the control group.
    fn check_ack_acceptance_by_length(
        &mut self,
        frame: &FrameOutcome,
        link: &LinkModel,
        context: &mut RuleContext<'_>,
    ) {
        if !frame.is_attempt_acked(1) {
            return;
        }
        if self.unmeasured_ack_frame == Some(frame.first_attempt_frame) {
            return context.skip_check(&ACCEPTS_ACKS_AT_ANY_LENGTH, "the delay of the ACK cannot be measured");
        }
        let index = (frame.length / LENGTH_STEP).min(LENGTH_GROUP_COUNT - 1);
        let groups = &mut self.ignored_acks_by_length;
        groups[index].record_trial(frame, frame.attempt_count > 1);
        if frame.attempt_count == 1 {
            return context.record_pass(&ACCEPTS_ACKS_AT_ANY_LENGTH, frame.sender);
        }
        let other_rates = groups.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, group)| group.rate);
        let control = other_rates.fold(EventRate::default(), EventRate::merge_with);
        let min_ratio = (4.0 * control.compute_ratio()).max(2.0 / 3.0);
        if groups[index].exceeds_control(control, min_ratio, ASSUMPTIONS.min_evidence_bits) {
            groups[index].report_events(&ACCEPTS_ACKS_AT_ANY_LENGTH, frame.sender, context, |observed, frame_count| {
                violation!(
                    "{observed} of {frame_count} frames of {min_length} to {max_length} bytes are retransmitted after \
                     a valid ACK from {neighbour}; expected no retransmission, as for frames of other lengths",
                    neighbour = link.address(frame.receiver),
                    observed,
                    frame_count,
                    min_length = index * LENGTH_STEP,
                    max_length = frame.length.max((index + 1) * LENGTH_STEP - 1)
                )
            });
        }
    }

    /// An outage of the link begins between a frame and its ACK much more rarely than between two frames.
    fn check_acks_of_duplicates(&mut self, frame: &FrameOutcome, link: &LinkModel, context: &mut RuleContext<'_>) {
        let is_unacked_from = |first_attempt: u32| {
            let last_attempt = first_attempt + ASSUMPTIONS.repeat_count - 1;
            frame.attempt_count >= last_attempt
                && !(first_attempt..=last_attempt).any(|attempt| frame.is_attempt_acked(attempt))
        };
        let is_duplicate_sent = frame.is_attempt_acked(1) && frame.attempt_count > 1;
        if !is_duplicate_sent {
            self.has_acked_retransmission |= frame.attempt_count > 1 && frame.ack_count() > 0;
            return self.unacked_originals.record_trial(is_unacked_from(1));
        }
        let is_unacked = is_unacked_from(2);
        self.unacked_duplicates.record_trial(frame, is_unacked);
        if frame.ack_count() > 1 && !is_unacked {
            context.record_pass(&ACKS_DUPLICATES, frame.receiver);
        } else if is_unacked
            && self.has_acked_retransmission
            && self.unacked_duplicates.rate.event_count > self.unacked_originals.event_count
            && self.unacked_duplicates.exceeds_control(self.unacked_originals, 0.75, ASSUMPTIONS.min_evidence_bits)
        {
            self.unacked_duplicates.report_events(
                &ACKS_DUPLICATES,
                frame.receiver,
                context,
                |observed, frame_count| {
                    violation!(
                        "{observed} of {frame_count} frames that {neighbour} retransmits after this node's ACK get no \
                     second ACK; expected an ACK for each attempt",
                        neighbour = link.address(frame.sender),
                        observed,
                        frame_count
                    )
                },
            );
        }
    }
}
