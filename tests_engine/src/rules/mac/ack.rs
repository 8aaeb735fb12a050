//! The fields of an ACK, compared with the acknowledged frame (IEEE 802.15.4-2015 §6.7.4).

use dissector::Address;
use dissector::packet::{DEFAULT_TIMESLOT_TEMPLATE, Layer, SecurityStatus};
use frame::Duration;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::link::AckedFrame;
use crate::model::{LinkModel, ObservedFrame};
use crate::rules::attribution::{Attribution, Subject};
use crate::rules::channel_evidence::count_evidence_bits;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// A single mismatch can be two exchanges in one slot, with one frame of each captured.
rules! {
    TIME_CORRECTION: Must Direct "ack.has-time-correction" "RFC 8180 §4.5.3" "Each ACK has a Time Correction IE.";
    SEQUENCE: Must Repeated(Twice) "ack.sequence-number-of-frame" "IEEE 802.15.4-2015 §7.3.3"
        "An ACK has the sequence number of the acknowledged frame." (observed, expected);
    SOURCE: Must Repeated(Twice) "ack.from-addressee" "IEEE 802.15.4-2015 §6.7.2, §7.3.3"
        "The source address of an ACK is the destination address of the acknowledged frame."
        (observed: Address, expected: Address);
    DESTINATION: Must Repeated(Twice) "ack.to-sender" "IEEE 802.15.4-2015 §7.3.3"
        "The destination address of an ACK is the source address of the acknowledged frame."
        (observed: Address, expected: Address);
    CHANNEL: Must Repeated(Improbable) "ack.on-channel-of-frame" "IEEE 802.15.4-2015 §6.2.6.3"
        "An ACK is sent on the channel of the acknowledged frame." (observed, expected);
    REQUESTED: Must Repeated(Twice) "ack.only-on-request" "IEEE 802.15.4-2015 §6.7.4; RFC 8180 §4.1"
        "Only a frame with the AR (ACK Request) bit set is acknowledged.";
}

/// Returns whether the ACK matches the acknowledged frame in every field.
pub(super) fn check_ack(view: &FrameView<'_>, context: &mut RuleContext<'_>) -> bool {
    if view.packet.radio.truncated.is_some() || view.packet.errors.iter().any(|error| error.layer == Layer::Ie) {
        context.skip_check(&TIME_CORRECTION, "the IEs of the ACK are truncated or malformed");
    } else if view.mac.version == 2 {
        context.check_direct(&TIME_CORRECTION, view.attribution(), view.mac.time_correction_us.is_some(), || {
            violation!("Enhanced ACK has no Time Correction IE; expected one in every ACK")
        });
    }
    // If the error of its timestamp exceeds a slot, an ACK with another number or channel can be from another exchange.
    let uncertainty_us = view.packet.radio.time_uncertainty_us;
    let is_pairing_reliable = |frame: &AckedFrame| {
        uncertainty_us.is_none_or(|uncertainty_us| uncertainty_us < DEFAULT_TIMESLOT_TEMPLATE.length_us)
            || (frame.seq, frame.channel) == (view.mac.seq, view.packet.radio.channel)
    };
    let frame = view.observed.acked_frame.or_else(|| view.link.find_intended_frame(view.packet));
    let Some(frame) = frame.filter(is_pairing_reliable) else {
        for rule in [&SEQUENCE, &SOURCE, &DESTINATION, &CHANNEL, &REQUESTED] {
            context.skip_check(rule, "the acknowledged frame was not captured, or is ambiguous");
        }
        return false;
    };
    compare_with_frame(view, &frame, context)
}

/// Checks an ACK whose sender is unknown, because it has no source address and follows a broadcast.
pub(super) fn check_anonymous_ack(observed: &ObservedFrame<'_>, link: &LinkModel, context: &mut RuleContext<'_>) {
    let packet = observed.packet;
    let is_broadcast = |frame: &AckedFrame| {
        frame.dst == Some(Address::BROADCAST) && !frame.ack_request && frame.channel == packet.radio.channel
    };
    let Some(frame) = observed.acked_frame.or_else(|| link.find_intended_frame(packet)).filter(is_broadcast) else {
        return;
    };
    let violation = violation!(
        "a neighbour of the sender of broadcast frame {acked} sends an ACK without a source address; expected no ACK";
        acked = frame.number
    );
    context.defer_violation(&REQUESTED, Attribution::new(Subject::Network, packet), violation);
    context.confirm_if_persistent(&REQUESTED, Subject::Network, ASSUMPTIONS.min_failed_frame_count, Duration::ZERO);
}

/// Whether the ACK is well-formed, is not a NACK, and has the PAN ID and the security that its receiver expects.
pub(super) fn is_acceptable(view: &FrameView<'_>) -> bool {
    let Some(frame) = &view.observed.acked_frame else { return false };
    view.packet.errors.is_empty()
        && view.mac.nack == Some(false)
        && view.mac.dst_pan.is_none_or(|pan| Some(pan) == view.network.pan)
        && view.observed.security_status().map_or(!frame.is_secured, |status| status == SecurityStatus::Verified)
}

fn compare_with_frame(view: &FrameView<'_>, frame: &AckedFrame, context: &mut RuleContext<'_>) -> bool {
    let (ack, sender, acked) = (view.mac, view.attribution(), frame.number);
    let is_from_receiver = is_same_node(ack.src, frame.dst, view.link);
    let is_to_sender = is_same_node(ack.dst, frame.src, view.link);
    if let Some((observed, expected)) = ack.seq.zip(frame.seq) {
        context.check_repeated(&SEQUENCE, sender, observed == expected, || {
            violation!(
                "ACK sequence number is {observed}; expected {expected} (the sequence number of frame {acked})",
                observed, expected; acked
            )
        });
    }
    if let Some(is_satisfied) = is_from_receiver {
        context.check_repeated(&SOURCE, sender, is_satisfied, || {
            violation!(
                "ACK source is {observed}; expected {expected} (the destination of frame {acked})",
                observed = ack.src, expected = frame.dst; acked
            )
        });
    }
    if let Some(is_satisfied) = is_to_sender {
        context.check_repeated(&DESTINATION, sender, is_satisfied, || {
            violation!(
                "ACK destination is {observed}; expected {expected} (the source of frame {acked})",
                observed = ack.dst, expected = frame.src; acked
            )
        });
    }
    match view.packet.radio.channel.zip(frame.channel) {
        Some((observed, expected)) if observed == expected => context.record_pass(&CHANNEL, view.sender),
        Some((observed, expected)) => {
            context.record_occurrence(&CHANNEL, sender, count_evidence_bits(observed, expected), &|| {
                violation!(
                    "ACK channel is {observed}; expected {expected} (the channel of frame {acked})",
                    observed, expected; acked
                )
            })
        }
        None => context.skip_check(&CHANNEL, "the capture does not record channels"),
    }
    context.check_repeated(
        &REQUESTED,
        sender,
        frame.ack_request,
        || violation!("ACK is sent for frame {acked}, whose AR bit is 0; expected no ACK"; acked),
    );
    let is_same_channel = view.packet.radio.channel == frame.channel;
    ack.seq == frame.seq && is_same_channel && is_from_receiver != Some(false) && is_to_sender != Some(false)
}

/// Whether both addresses belong to one node. Returns `None` if that is unknown: a short address that is not mapped to
/// a node can still belong to it.
fn is_same_node(first: Option<Address>, second: Option<Address>, link: &LinkModel) -> Option<bool> {
    match (first?, second?) {
        (first @ Address::Extended(_), second @ Address::Extended(_))
        | (first @ Address::Short(_), second @ Address::Short(_)) => {
            (second != Address::BROADCAST).then_some(first == second)
        }
        (first, second) => (link.find_node(first)? == link.find_node(second)?).then_some(true),
    }
}
