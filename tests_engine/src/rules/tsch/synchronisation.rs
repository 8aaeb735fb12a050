//! The start times of frames, and time corrections (IEEE 802.15.4-2015 §6.5.4).
//!
//! Both are measured against the receiver's own frames before and after the frame, so that an error of the sniffer's
//! clock is not attributed to a node.

use dissector::packet::DEFAULT_TIMESLOT_TEMPLATE;
use frame::Duration;
use smallvec::SmallVec;

use super::phy::{PhyEstimator, TimestampReferences};
use super::slot_phase::SlotPhase;
use crate::capture_quality::estimate_timing_uncertainty;
use crate::findings::{ASSUMPTIONS, violation};
use crate::model::link::AckedFrame;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// A node that has lost its time source drifts for a few frames before it leaves the network.
rules! {
    GUARD_TIME: Must Repeated(Persistent) "slot.frame-within-guard-time" "IEEE 802.15.4-2015 §6.5.4"
        "A frame starts within the guard time of TxOffset, while its receiver is listening."
        (observed_us, direction: Text, expected_us);
    CORRECTION: Must Repeated(Majority) "ack.time-correction-matches-offset" "IEEE 802.15.4-2015 §6.5.4.2, §7.4.2.7"
        "The time correction equals the expected arrival time of the frame minus its actual arrival time."
        (observed_us, expected_us);
}

/// The limit on the checks that wait for the next frame of one node.
const MAX_PENDING_CHECKS: usize = 16;
const NO_PHASE: &str = "the sniffer's timestamps do not give the position of the frame in its slot";
const NO_REFERENCE_FRAMES: &str = "the receiver's frames before and after the frame do not show a constant slot phase";

/// A check that waits until the next frame of the receiver shows that its phase is unchanged.
struct PendingCheck {
    phase: SlotPhase,
    attribution: Attribution,
    kind: CheckKind,
}

#[derive(Clone, Copy)]
enum CheckKind {
    GuardTime(Duration),
    Correction(Duration),
}

#[derive(Default)]
struct SynchronisationNodeState {
    phase: Option<SlotPhase>,
    pending_checks: Vec<PendingCheck>,
}

#[derive(Default)]
pub(super) struct SynchronisationRules {
    nodes: PerNode<SynchronisationNodeState>,
}

impl SynchronisationRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, phy: &PhyEstimator, context: &mut RuleContext<'_>) {
        let Some(phase) = SlotPhase::from_packet(view.packet) else { return context.skip_check(&GUARD_TIME, NO_PHASE) };
        let references = phy.list_references(view);
        if view.observed.attempt == 1
            && let Err(reason) = self.check_guard_time(view, phase, &references, context)
        {
            context.skip_check(&GUARD_TIME, reason);
        }
        let state = self.nodes.entry(view.sender);
        let before = state.phase.replace(phase);
        for check in state.pending_checks.drain(..) {
            let result = check
                .measure_lateness(before, phase, &references)
                .and_then(|(candidates, margin)| check.check_lateness(&candidates, margin, context));
            result.unwrap_or_else(|reason| check.record_skip(reason, context));
        }
    }

    pub fn observe_ack(&mut self, view: &FrameView<'_>, frame: &AckedFrame, context: &mut RuleContext<'_>) {
        let Some(correction_us) = view.mac.time_correction_us else { return };
        let (correction, state) = (Duration::from_micros(correction_us.into()), self.nodes.entry(view.sender));
        // The receiver was listening, and measured the frame within the guard time.
        let is_refuted = |check: &mut PendingCheck| {
            check.phase.number == frame.number
                && matches!(check.kind, CheckKind::GuardTime(limit) if correction.abs() <= limit)
        };
        state
            .pending_checks
            .extract_if(.., is_refuted)
            .for_each(|check| context.record_weak_pass(&GUARD_TIME, check.attribution.subject));
        let result = SlotPhase::from_acked_frame(frame).ok_or(NO_PHASE).and_then(|phase| {
            let (attribution, kind) = (view.attribution(), CheckKind::Correction(correction));
            state.push_check(PendingCheck { phase, attribution, kind })
        });
        result.unwrap_or_else(|reason| context.skip_check(&CORRECTION, reason));
        // The frame's sender can now apply the correction, so its phase is unknown.
        if let Some(node) = frame.sender.filter(|_| correction.abs() > ASSUMPTIONS.tick_tolerance) {
            self.nodes.entry(node).phase = None;
        }
    }

    /// If the phases of two nodes differ, the violation belongs to the node that also differs from the slot clock. A
    /// node that is synchronised to such a node has no phase difference from it.
    fn check_guard_time(
        &mut self,
        view: &FrameView<'_>,
        phase: SlotPhase,
        references: &Result<TimestampReferences, &'static str>,
        context: &mut RuleContext<'_>,
    ) -> Result<(), &'static str> {
        // A broadcast of a node without a time source has no receiver to compare with.
        let Some(peer) = view.observed.receiver.or(view.link.time_source(view.sender)) else { return Ok(()) };
        let references = references.as_ref().map_err(|reason| *reason)?;
        let template = view.link.template().ok_or("the timeslot template in use is unknown")?;
        let peer_state = self.nodes.entry(peer);
        let peer_phase = peer_state.phase.filter(|peer| peer.is_valid_at(phase.time)).ok_or(NO_REFERENCE_FRAMES)?;
        let margin = estimate_timing_uncertainty(phase.uncertainty_us, peer_phase.uncertainty_us)?;
        let guard_time = Duration::from_micros(template.rx_wait_us.into()) / 2;
        let mut differences = references.iter().filter_map(|reference| phase.subtract_offset(peer_phase, *reference));
        if differences.any(|difference| difference.abs() <= guard_time + margin) {
            context.record_pass(&GUARD_TIME, view.sender);
            return Ok(());
        }
        if phase.offset.abs() <= guard_time || peer_phase.offset.abs() >= guard_time / 2 {
            return Err("the receiver may be the node that is out of synchronisation");
        }
        if is_time_source_unreliable(view, context) {
            return Err("the node's time source is out of synchronisation, or sends wrong corrections");
        }
        let (attribution, kind) = (view.attribution(), CheckKind::GuardTime(guard_time));
        peer_state.push_check(PendingCheck { phase, attribution, kind })
    }
}

/// Late timestamps are the usual cause of wrong corrections that did not reach the threshold.
pub(super) fn finish(node: NodeId, context: &mut RuleContext<'_>) {
    context.skip_pending_violations(
        &CORRECTION,
        node.into(),
        "too few corrections were wrong to exclude a timestamp error",
    );
}

fn is_time_source_unreliable(view: &FrameView<'_>, context: &RuleContext<'_>) -> bool {
    let time_source = view.link.time_source(view.sender).or(view.network.routing.parent(view.sender));
    let mut all_series =
        [&CORRECTION, &GUARD_TIME].into_iter().filter_map(|rule| context.find_series(rule, time_source?));
    all_series.any(|series| view.packet.time - series.latest_time <= ASSUMPTIONS.max_node_silence)
}

impl SynchronisationNodeState {
    fn push_check(&mut self, check: PendingCheck) -> Result<(), &'static str> {
        let has_reference = self.phase.is_some_and(|phase| phase.is_valid_at(check.phase.time));
        if !has_reference || self.pending_checks.len() == MAX_PENDING_CHECKS {
            return Err(NO_REFERENCE_FRAMES);
        }
        self.pending_checks.push(check);
        Ok(())
    }
}

impl PendingCheck {
    fn record_skip(&self, reason: &'static str, context: &mut RuleContext<'_>) {
        let rule = if matches!(self.kind, CheckKind::GuardTime(_)) { &GUARD_TIME } else { &CORRECTION };
        context.skip_check(rule, reason);
    }

    /// Returns the lateness of the frame for each possible timestamp reference, and the error of those values.
    fn measure_lateness(
        &self,
        before: Option<SlotPhase>,
        after: SlotPhase,
        references: &Result<TimestampReferences, &'static str>,
    ) -> Result<(SmallVec<Duration, 2>, Duration), &'static str> {
        let (references, before) = (references.as_ref().map_err(|reason| *reason)?, before.ok_or(NO_REFERENCE_FRAMES)?);
        let receiver_uncertainty_us = before.uncertainty_us.max(after.uncertainty_us);
        let margin = estimate_timing_uncertainty(self.phase.uncertainty_us, receiver_uncertainty_us)?;
        // An acknowledged frame outside the guard time contradicts a reference that the capture has not confirmed.
        let is_plausible = |lateness: &Duration| {
            references.len() == 1
                || matches!(self.kind, CheckKind::GuardTime(_))
                || lateness.abs() * 2 <= Duration::from_micros(DEFAULT_TIMESLOT_TEMPLATE.rx_wait_us.into())
        };
        let candidates =
            references.iter().filter_map(|reference| self.phase.measure_lateness(before, after, *reference));
        Ok((candidates.filter(is_plausible).collect(), margin))
    }

    /// Records a violation only if each of `candidates`, the possible values of the lateness, gives one.
    fn check_lateness(
        &self,
        candidates: &[Duration],
        margin: Duration,
        context: &mut RuleContext<'_>,
    ) -> Result<(), &'static str> {
        let smallest = candidates.iter().copied().min_by_key(|lateness| lateness.abs()).ok_or(NO_REFERENCE_FRAMES)?;
        let observed = match self.kind {
            CheckKind::Correction(observed) => observed,
            CheckKind::GuardTime(guard_time) => {
                context.check_repeated(&GUARD_TIME, self.attribution, smallest.abs() <= guard_time + margin, || {
                    violation!(
                        "frame start is {observed_us} µs {direction}; expected at most {expected_us} µs (the guard \
                         time)",
                        observed_us = smallest.abs().as_micros(),
                        direction = if smallest > Duration::ZERO { "late" } else { "early" },
                        expected_us = guard_time.as_micros()
                    )
                });
                return Ok(());
            }
        };
        let mut expected_values = candidates.iter().map(|lateness| Duration::ZERO - *lateness);
        let Some(expected) = expected_values.find(|expected| is_correction_valid(observed, *expected, margin)) else {
            context.check_repeated(&CORRECTION, self.attribution, false, || {
                violation!(
                    "ACK time correction is {observed_us} µs; expected {expected_us} µs (from the arrival time of \
                     frame {acked})",
                    observed_us = observed.as_micros(), expected_us = -smallest.as_micros(); acked = self.phase.number
                )
            });
            return Ok(());
        };
        let has_correct_sign = has_measurable_sign(expected, margin) && observed.as_micros() * expected.as_micros() > 0;
        if has_correct_sign {
            context.record_pass(&CORRECTION, self.attribution.subject);
        } else {
            let fractions_per_pass = ASSUMPTIONS.small_corrections_per_pass;
            context.record_fractional_pass(&CORRECTION, self.attribution.subject, fractions_per_pass);
        }
        Ok(())
    }
}

fn has_measurable_sign(correction: Duration, margin: Duration) -> bool {
    correction.abs() >= ASSUMPTIONS.min_signed_correction + margin / 2
}

/// Two errors are detected even within `correction_tolerance`: a constant correction of 0, and an inverted sign.
fn is_correction_valid(observed: Duration, expected: Duration, margin: Duration) -> bool {
    let is_wrongly_zero = observed == Duration::ZERO && expected.abs() > ASSUMPTIONS.tick_tolerance + margin;
    let is_negated = has_measurable_sign(expected, margin) && (observed + expected).abs() * 3 <= expected.abs();
    (observed - expected).abs() <= ASSUMPTIONS.correction_tolerance + margin && !is_wrongly_zero && !is_negated
}
