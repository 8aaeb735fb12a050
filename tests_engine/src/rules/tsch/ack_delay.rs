//! The delay from the end of a frame to the start of its ACK (IEEE 802.15.4-2015 §6.5.4).

use dissector::packet::DEFAULT_TIMESLOT_TEMPLATE;
use frame::Duration;

use super::phy::{OQPSK_BYTE_TIME, PhyEstimator, TimestampReference};
use crate::capture_quality::{estimate_slew_error, estimate_timing_uncertainty};
use crate::findings::{ASSUMPTIONS, Repeated, Rule, Violation, violation};
use crate::model::link::{AckedFrame, MajorityValue};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// The error of a single timestamp can exceed its stated uncertainty.
rules! {
    IN_WINDOW: Must Repeated(Clustered) "ack.delay-fits-template" "IEEE 802.15.4-2015 §6.5.4; RFC 8180 §4.4"
        "An ACK starts within the ACK receive window of the timeslot template in use." (observed_us, min_us, max_us);
    SAME_AS_NETWORK: Must Repeated(Clustered) "ack.delay-same-as-network" "IEEE 802.15.4-2015 §6.5.4"
        "The delay from a frame to its ACK is the same for a node as for the other nodes." (observed_us, expected_us);
}

/// The length byte and the FCS.
const OVERHEAD_BYTES: i64 = 3;
/// Some stacks measure the delay to the ACK's preamble, and others to its start-of-frame delimiter.
const PREAMBLE_BYTES: i64 = 8;

#[derive(Clone, Copy)]
struct DelayMeasurement {
    acked_frame: u64,
    delay: Duration,
    byte_time: Duration,
    margin: Duration,
    slew_error: Duration,
}

#[derive(Default)]
pub(super) struct AckDelayRules {
    delays: MajorityValue<Duration>,
}

impl AckDelayRules {
    /// Returns whether the ACK is inside the receive window, or `None` if its delay cannot be measured.
    pub fn observe_ack(
        &mut self,
        view: &FrameView<'_>,
        frame: &AckedFrame,
        phy: &PhyEstimator,
        context: &mut RuleContext<'_>,
    ) -> Option<bool> {
        let (measurement, is_only_candidate) = match measure_delay(view, frame, phy) {
            Ok(result) => result,
            Err(reason) => {
                context.skip_check(&IN_WINDOW, reason);
                context.skip_check(&SAME_AS_NETWORK, reason);
                return None;
            }
        };
        let is_in_window = check_window(view, measurement, context);
        let is_as_majority = if is_only_candidate {
            self.compare_with_majority(view, measurement, is_in_window == Some(true), context)
        } else {
            context.skip_check(&SAME_AS_NETWORK, "all acknowledged frames have nearly the same length");
            true
        };
        Some(is_in_window.unwrap_or(is_as_majority))
    }

    /// Needs no timeslot template, so it also applies to a network that announces one template and uses another.
    /// Returns false if the delay differs from that of most nodes.
    fn compare_with_majority(
        &mut self,
        view: &FrameView<'_>,
        measurement: DelayMeasurement,
        is_in_window: bool,
        context: &mut RuleContext<'_>,
    ) -> bool {
        let DelayMeasurement { acked_frame, delay, margin, slew_error, .. } = measurement;
        let tolerance = Duration::from_micros(DEFAULT_TIMESLOT_TEMPLATE.ack_wait_us.into()) / 2
            + ASSUMPTIONS.tick_tolerance
            + margin;
        let find_excess = |other_delay: &Duration| (*other_delay - delay).abs() - tolerance;
        self.delays.apply_merges(view.link.node_merges());
        // A delay that a slew distorts must not become the value with which other nodes are compared.
        let is_own_delay = self.delays.get(view.sender).is_some_and(|own_delay| find_excess(own_delay) <= slew_error);
        if !is_own_delay {
            self.delays.set_with(view.sender, |other_delay| find_excess(other_delay) <= Duration::ZERO, || delay);
        }
        let majority_delay = self.delays.find_majority_conflict(view.sender).copied();
        let Some(expected) = majority_delay.filter(|expected| !is_in_window && find_excess(expected) > Duration::ZERO)
        else {
            if self.delays.vote_count(view.sender) > 1 {
                record_correct_delay(view, &SAME_AS_NETWORK, margin, context);
            } else {
                context.skip_check(&SAME_AS_NETWORK, "no other node has a comparable ACK delay");
            }
            return true;
        };
        record_wrong_delay(view, &SAME_AS_NETWORK, find_excess(&expected) <= slew_error, context, &|| {
            violation!(
                "ACK delay is {observed_us} µs after the end of frame {acked_frame}; expected {expected_us} µs (as for \
                 the other nodes)",
                observed_us = delay.as_micros(), expected_us = expected.as_micros(); acked_frame
            )
        });
        false
    }
}

/// Returns the measurement, and whether it is the only possible one. Of several, it is the nearest to TxAckDelay.
fn measure_delay(
    view: &FrameView<'_>,
    frame: &AckedFrame,
    phy: &PhyEstimator,
) -> Result<(DelayMeasurement, bool), &'static str> {
    let margin = estimate_timing_uncertainty(frame.uncertainty_us, view.packet.radio.time_uncertainty_us)?;
    let references = phy.list_references(view)?;
    if frame.is_truncated || view.packet.radio.truncated.is_some() {
        return Err("the capture truncated the frame or its ACK");
    }
    let (is_only_candidate, template) = (references.len() == 1, view.link.template());
    // TsMaxTx is the duration of the longest frame, so it confirms the bit rate.
    if !is_only_candidate && template.is_none_or(|template| template.max_tx_us != DEFAULT_TIMESLOT_TEMPLATE.max_tx_us) {
        return Err("all acknowledged frames have nearly the same length, so the bit rate is unknown");
    }
    let interval = view.packet.time - frame.time;
    let measure = |reference: &TimestampReference| {
        let (byte_time, length) = match *reference {
            TimestampReference::Start { byte_time } => (byte_time, frame.length),
            TimestampReference::End => (OQPSK_BYTE_TIME, view.packet.raw.len()),
        };
        let delay = interval - byte_time * (length as i64 + OVERHEAD_BYTES);
        DelayMeasurement {
            acked_frame: frame.number,
            delay,
            byte_time,
            margin,
            slew_error: estimate_slew_error(interval),
        }
    };
    let nominal_delay = Duration::from_micros(template.map_or(0, |template| template.tx_ack_delay_us.into()));
    // An ACK cannot start before the frame ends.
    let candidates = references.iter().map(measure).filter(|measurement| measurement.delay >= Duration::ZERO);
    let nearest = candidates.min_by_key(|measurement| (measurement.delay - nominal_delay).abs());
    Ok((nearest.ok_or("the timestamp of the ACK is before the end of the frame")?, is_only_candidate))
}

/// Returns whether the delay is inside the receive window without any margin, or `None` if the window is unknown.
fn check_window(view: &FrameView<'_>, measurement: DelayMeasurement, context: &mut RuleContext<'_>) -> Option<bool> {
    let DelayMeasurement { acked_frame, delay, byte_time, margin, slew_error } = measurement;
    let is_applicable = |template: &&_| **template != DEFAULT_TIMESLOT_TEMPLATE || byte_time == OQPSK_BYTE_TIME;
    let Some(template) = view.link.template().filter(is_applicable) else {
        context.skip_check(&IN_WINDOW, "the timeslot template in use is unknown");
        return None;
    };
    let window_start = Duration::from_micros(template.rx_ack_delay_us.into());
    let window_end = window_start + Duration::from_micros(template.ack_wait_us.into());
    let excess = (window_start - delay).max(delay - window_end - byte_time * PREAMBLE_BYTES) - margin;
    if excess <= Duration::ZERO {
        record_correct_delay(view, &IN_WINDOW, margin, context);
    } else {
        record_wrong_delay(view, &IN_WINDOW, excess <= slew_error, context, &|| {
            violation!(
                "ACK delay is {observed_us} µs after the end of frame {acked_frame}; expected {min_us} to {max_us} µs",
                observed_us = delay.as_micros(), min_us = window_start.as_micros(), max_us = window_end.as_micros();
                acked_frame
            )
        });
    }
    Some((window_start..=window_end).contains(&delay))
}

/// A `margin` that is wider than the default ACK window also accepts wrong delays, so it gives no pass.
fn record_correct_delay(
    view: &FrameView<'_>,
    rule: &'static Rule<Repeated>,
    margin: Duration,
    context: &mut RuleContext<'_>,
) {
    if margin <= Duration::from_micros(DEFAULT_TIMESLOT_TEMPLATE.ack_wait_us.into()) {
        context.record_pass(rule, view.sender);
    } else {
        context.skip_check(rule, "the error of the sniffer's timestamps exceeds the ACK window");
    }
}

/// A deviation that a slew of the sniffer's clock can explain is a violation only if it lasts longer than a slew.
#[cold]
fn record_wrong_delay(
    view: &FrameView<'_>,
    rule: &'static Rule<Repeated>,
    may_be_slew: bool,
    context: &mut RuleContext<'_>,
    describe: &dyn Fn() -> Violation,
) {
    let is_persistent = context.find_series(rule, view.sender).is_some_and(|series| {
        series.violation_count >= ASSUMPTIONS.persistent_count
            && view.packet.time - series.first_time > ASSUMPTIONS.max_slew_duration
    });
    if may_be_slew && !is_persistent {
        context.defer_violation(rule, view.attribution(), describe());
    } else {
        context.check_repeated(rule, view.attribution(), false, describe);
    }
}
