//! Faults in the handling of retransmissions that only a control group distinguishes from loss.

use trace::{A, B, C, Trace};

use crate::fixtures::link_layer::{
    add_attempts, add_exchanges, build_network, build_opaque_payload, evaluate_repeated,
};

const RETRANSMITS: &str = "retry.follows-missing-ack";
const KEEPS_NUMBER: &str = "retry.keeps-sequence-number";
const ACCEPTS_ACKS: &str = "retry.valid-acks-accepted";
const ACKS_DUPLICATES: &str = "ack.sent-for-retransmission";
const ACKS_EMPTY_FRAMES: &str = "ack.sent-for-empty-frame";

/// `C` retransmits, and the sniffer captures all ACKs that `A` sends to it.
fn build_network_with_control_group() -> Trace {
    let mut trace = build_network();
    add_attempts(&mut trace, C, A, ".A");
    add_exchanges(&mut trace, C, A, 100);
    trace
}

#[test]
fn a_node_that_abandons_unacknowledged_frames_is_reported() {
    let mut trace = build_network_with_control_group();
    for attempts in [".", "A"].repeat(8) {
        add_attempts(&mut trace, B, A, attempts);
    }
    trace.evaluate().assert_violation(RETRANSMITS, B).assert_no_violation(KEEPS_NUMBER);
}

#[test]
fn acks_that_the_sniffer_misses_for_all_senders_are_not_missing_retransmissions() {
    let result = evaluate_repeated(15, |trace| {
        for (sender, attempts) in [(B, "a"), (B, "A"), (C, "a"), (C, ".A")] {
            add_attempts(trace, sender, A, attempts);
        }
    });
    result.assert_pass(RETRANSMITS).assert_pass(KEEPS_NUMBER);
}

#[test]
fn a_retransmission_with_a_new_sequence_number_is_a_violation() {
    let mut trace = build_network_with_control_group();
    for index in 0..10 {
        trace.data(B, A, [0, index]);
        trace.data(B, A, [0, index]).acked();
        add_attempts(&mut trace, B, A, "A");
    }
    trace.evaluate().assert_violation(KEEPS_NUMBER, B).assert_no_violation(RETRANSMITS);
}

#[test]
fn equal_packets_whose_acks_are_sometimes_not_captured_are_not_retransmissions() {
    let result = evaluate_repeated(20, |trace| {
        trace.data(B, A, [0, 1]).acked().not_captured();
        trace.data(B, A, [0, 1]).acked();
    });
    result.assert_no_violation(KEEPS_NUMBER);
}

/// `B` retransmits after 5 of 6 ACKs of `A`. `reverse_attempts` are those of each frame from `A` to `B`.
fn evaluate_ignored_acks(reverse_attempts: &str) -> trace::TraceResult {
    evaluate_repeated(6, |trace| {
        for attempts in ["AA", "AA", "AA", "AA", "AA", "A"] {
            add_attempts(trace, B, A, attempts);
            add_attempts(trace, A, B, reverse_attempts);
        }
    })
}

#[test]
fn ignoring_most_acks_on_a_good_link_is_reported() {
    evaluate_ignored_acks("A").assert_violation(ACCEPTS_ACKS, B);
}

#[test]
fn a_link_that_loses_acks_and_frames_in_one_direction_passes() {
    evaluate_ignored_acks(".A").assert_pass(ACCEPTS_ACKS).assert_pass(ACKS_DUPLICATES);
}

fn evaluate_patterns(patterns: &[&str]) -> trace::TraceResult {
    evaluate_repeated(8, |trace| patterns.iter().for_each(|attempts| add_attempts(trace, B, A, attempts)))
}

#[test]
fn a_receiver_that_does_not_acknowledge_duplicates_is_a_violation() {
    evaluate_patterns(&["A...", "A", ".A", "A", "A"]).assert_violation(ACKS_DUPLICATES, A);
}

#[test]
fn outages_that_also_begin_between_frames_are_not_unacknowledged_duplicates() {
    evaluate_patterns(&["A...", "....", "....", ".A", "A", "A", "A", "A"]).assert_no_violation(ACKS_DUPLICATES);
}

#[test]
fn the_receiver_is_not_reported_if_no_retransmission_of_the_sender_is_ever_acknowledged() {
    evaluate_patterns(&["A...", "A", "A", "A", "A"]).assert_no_violation(ACKS_DUPLICATES);
}

/// `B` sends long and short frames, and retransmits those for which `is_ack_ignored(round, length)` is true.
fn evaluate_frame_lengths(is_ack_ignored: fn(usize, usize) -> bool) -> trace::TraceResult {
    let mut trace = build_network();
    for (round, length) in (0..16).flat_map(|round| [(round, 10), (round, 50), (round, 90)]) {
        trace.data(B, A, build_opaque_payload(length)).acked();
        if is_ack_ignored(round, length) {
            trace.retransmit().acked();
        }
    }
    trace.evaluate()
}

#[test]
fn acks_that_are_ignored_only_for_long_frames_are_reported() {
    let rule = "retry.acks-accepted-at-any-length";
    evaluate_frame_lengths(|_, length| length > 64)
        .assert_violation(rule, B)
        .assert_message_contains(rule, "96 to 127");
    evaluate_frame_lengths(|round, _| round % 2 == 0).assert_pass(rule);
}

/// Four times, `B` sends frames with `data_attempts`, and then a keep-alive that `A` does not acknowledge.
fn build_failed_keep_alives(data_attempts: &[&str]) -> Trace {
    let mut trace = Trace::tsch();
    for _ in 0..4 {
        data_attempts.iter().for_each(|attempts| add_attempts(&mut trace, B, A, attempts));
        trace.keep_alive(B, A);
        (0..3).for_each(|_| _ = trace.retransmit());
    }
    trace
}

#[test]
fn a_receiver_that_acknowledges_only_frames_with_a_payload_is_a_violation() {
    let mut trace = build_failed_keep_alives(&["A"]);
    trace.evaluate().assert_violation(ACKS_EMPTY_FRAMES, A);
    (0..2).for_each(|_| _ = trace.keep_alive(B, A).acked());
    trace.evaluate().assert_pass(ACKS_EMPTY_FRAMES);
}

#[test]
fn keep_alives_during_outages_are_not_a_violation() {
    build_failed_keep_alives(&["A", "...."]).evaluate().assert_no_violation(ACKS_EMPTY_FRAMES);
}
