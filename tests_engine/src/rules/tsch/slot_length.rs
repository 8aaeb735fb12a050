//! The measured slot length, compared with the announced timeslot template (RFC 8180 §4.4).

use dissector::packet::DEFAULT_TIMESLOT_TEMPLATE;
use frame::Duration;

use super::phy::PhyEstimator;
use crate::capture_quality::estimate_slew_error;
use crate::findings::{ASSUMPTIONS, violation};
use crate::rules::attribution::{Attribution, Subject};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// The slot length is measured on every EB, and the first measurements are the least accurate.
rules! {
    SLOT_LENGTH: Must Repeated(Majority) "slot.announced-length-used" "RFC 8180 §4.1, §4.4"
        "The slot length of the network equals that of the timeslot template that its EBs announce."
        (observed_us, expected_us);
}

pub(super) fn check_slot_length(view: &FrameView<'_>, phy: &PhyEstimator, context: &mut RuleContext<'_>) {
    let packet = view.packet;
    let length_ns = packet.tsch.as_ref().and_then(|tsch| tsch.slot_length_ns);
    let Some(length_ns) = length_ns.filter(|_| packet.radio.time_uncertainty_us.is_some()) else {
        return context.skip_check(&SLOT_LENGTH, "the sniffer's timestamps do not resolve slots");
    };
    let Some(announced) = view.link.announced().timeslot() else {
        return context.skip_check(&SLOT_LENGTH, "EBs do not give the values of the timeslot template");
    };
    if view.link.template().is_some() {
        context.discard_violations(&SLOT_LENGTH, Subject::Network);
        return context.record_pass(&SLOT_LENGTH, Subject::Network);
    }
    if announced == DEFAULT_TIMESLOT_TEMPLATE && phy.is_oqpsk(view) != Some(true) {
        context.discard_violations(&SLOT_LENGTH, Subject::Network);
        return context.skip_check(&SLOT_LENGTH, "the network may use another PHY, on which template 0 differs");
    }
    let (observed_us, expected_us) = (length_ns.saturating_add(500) / 1000, announced.length_us);
    let violation = violation!(
        "slot length is {observed_us} µs; expected {expected_us} µs (as EBs announce)",
        observed_us,
        expected_us
    );
    context.amend_violations(&SLOT_LENGTH, Subject::Network, &violation);
    context.defer_violation(&SLOT_LENGTH, Attribution::new(Subject::Network, packet), violation);
    let [observed, expected] = [observed_us, expected_us].map(|length_us| Duration::from_micros(length_us.into()));
    let may_be_slew = (observed - expected).abs() <= estimate_slew_error(observed.max(expected));
    confirm_violations_after(
        if may_be_slew { ASSUMPTIONS.max_slew_duration } else { ASSUMPTIONS.min_wrong_slot_length_duration },
        context,
    );
}

/// A wrong length that no measurement contradicts is a violation also in a capture that is shorter than a slew.
pub(super) fn finish(context: &mut RuleContext<'_>) {
    if context.find_series(&SLOT_LENGTH, Subject::Network).is_some_and(|series| series.pass_count == 0) {
        confirm_violations_after(ASSUMPTIONS.min_wrong_slot_length_duration, context);
    }
    context.skip_pending_violations(&SLOT_LENGTH, Subject::Network, "no later frame confirms the measured slot length");
}

/// A running network does not change its slot length, so the wrong measurements must outnumber the matching ones.
fn confirm_violations_after(min_duration: Duration, context: &mut RuleContext<'_>) {
    let is_confirmed = context.find_series(&SLOT_LENGTH, Subject::Network).is_some_and(|series| {
        series.violation_count >= ASSUMPTIONS.repeat_count.max(series.pass_count)
            && series.latest_time.abs_diff(series.first_time) >= min_duration
    });
    if is_confirmed {
        context.confirm_violations(&SLOT_LENGTH, Subject::Network);
    }
}
