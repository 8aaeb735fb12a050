//! Time corrections that are not applied, or not measured.

use trace::ip::{Rpi, udp};
use trace::{A, B, C, Trace, TraceResult};

use crate::fixtures::link_layer::{add_exchanges, evaluate_repeated};
use crate::fixtures::routing::build_line_topology;

const APPLIED: &str = "slot.time-correction-applied";
const MEASURED: &str = "ack.time-correction-not-always-zero";

fn add_keep_alive(trace: &mut Trace, offset_us: i64, correction_us: i16) {
    trace.keep_alive(B, A).time_offset_us(offset_us).acked().time_correction(correction_us);
    trace.send_ebs(A, 4);
}

#[test]
fn a_node_that_keeps_its_offset_after_a_correction_is_a_violation() {
    evaluate_repeated(5, |trace| add_keep_alive(trace, -500, 500)).assert_violation(APPLIED, B);
}

#[test]
fn a_node_that_applies_its_corrections_passes() {
    let result = evaluate_repeated(5, |trace| {
        add_keep_alive(trace, -500, 500);
        add_keep_alive(trace, 0, 0);
    });
    result.assert_pass(APPLIED).assert_pass(MEASURED);
}

#[test]
fn drift_between_corrections_is_not_an_ignored_correction() {
    let result = evaluate_repeated(5, |trace| {
        trace.idle_seconds(10);
        add_keep_alive(trace, -500, 500);
    });
    result.assert_no_violation(APPLIED);
}

#[test]
fn wrong_corrections_of_the_time_source_are_not_attributed_to_the_node() {
    evaluate_repeated(5, |trace| add_keep_alive(trace, 500, 500)).assert_no_violation(APPLIED);
}

#[test]
fn queued_packets_do_not_show_the_time_source_after_a_parent_change() {
    let evaluate_with_first_parent = |first_parent| {
        let mut trace = build_line_topology();
        trace.data(C, first_parent, udp(3, 1, b"first").rpi(Rpi::up(0))).acked();
        for payload in 0..5 {
            trace.data(C, B, udp(3, 1, &[payload]).rpi(Rpi::up(0))).time_offset_us(-500).acked().time_correction(500);
            trace.send_ebs(A, 4);
        }
        trace.evaluate()
    };
    evaluate_with_first_parent(B).assert_violation(APPLIED, C);
    evaluate_with_first_parent(A).assert_no_violation(APPLIED);
}

#[test]
fn a_node_ignores_the_corrections_of_a_neighbour_that_is_not_its_time_source() {
    let result = evaluate_repeated(5, |trace| {
        trace.data(B, C, [0, 1]).time_offset_us(-500).acked().time_correction(500);
        trace.send_ebs(A, 4);
    });
    result.assert_no_violation(APPLIED);
}

/// `A` sends the correction 0 for a frame of `B` at `offset_us`, and `B` sends -300 µs for the next frame of `A`.
fn evaluate_reciprocal_exchanges(offset_us: i64) -> TraceResult {
    evaluate_repeated(4, |trace| {
        trace.data(B, A, [0, 1]).time_offset_us(offset_us).acked().time_correction(0);
        trace.data(A, B, [0, 2]).acked().time_correction(-300);
        add_exchanges(trace, C, A, 2);
        trace.send_ebs(A, 4);
    })
}

#[test]
fn a_constant_correction_of_zero_that_the_neighbour_contradicts_is_a_violation() {
    evaluate_reciprocal_exchanges(-300).assert_violation(MEASURED, A);
}

#[test]
fn a_wrong_correction_of_the_neighbour_does_not_contradict_a_correction_of_zero() {
    evaluate_reciprocal_exchanges(0).assert_no_violation(MEASURED);
}
