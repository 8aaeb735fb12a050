//! Nodes that repeatedly lose synchronisation.

use trace::ip::{INFINITE_RANK, dao, dio, dis};
use trace::{A, D, Trace, TraceResult};

use crate::fixtures::routing::{build_line_topology, join_node, send_failing_packet, send_upward_packet};

const KEEPS_SYNCHRONISATION: &str = "health.keeps-synchronisation";

/// Node 4 joins, sends the frames of `before_silence`, is silent for 70 s and solicits DIOs, `leave_count` times.
fn evaluate_leaves(leave_count: usize, before_silence: fn(&mut Trace)) -> TraceResult {
    let mut trace = build_line_topology();
    for _ in 0..leave_count {
        join_node(&mut trace, 4, 1, 512);
        send_upward_packet(&mut trace, 4, 1);
        before_silence(&mut trace);
        trace.idle_seconds(70);
        trace.broadcast(D, dis(4));
    }
    trace.keep_alive(D, A).acked();
    trace.evaluate()
}

#[test]
fn a_node_that_repeatedly_falls_silent_on_a_working_link_is_reported() {
    let result = evaluate_leaves(3, |_| {});
    result.assert_violation(KEEPS_SYNCHRONISATION, D).assert_message_contains(KEEPS_SYNCHRONISATION, "fell silent");
    evaluate_leaves(2, |_| {}).assert_pass(KEEPS_SYNCHRONISATION);
}

#[test]
fn outages_of_the_link_and_repairs_are_not_reported() {
    evaluate_leaves(4, |trace| send_failing_packet(trace, 4, 1, 0)).assert_no_violation(KEEPS_SYNCHRONISATION);
    evaluate_leaves(4, |trace| _ = trace.broadcast(D, dio(4, INFINITE_RANK)))
        .assert_no_violation(KEEPS_SYNCHRONISATION);
}

#[test]
fn a_node_that_leaves_the_guard_time_before_its_frames_fail_is_reported() {
    let result = evaluate_leaves(3, |trace| {
        trace.idle_seconds(15);
        trace.eb(D).time_offset_us(1500);
        send_failing_packet(trace, 4, 1, 0);
    });
    result.assert_violation(KEEPS_SYNCHRONISATION, D).assert_message_contains(KEEPS_SYNCHRONISATION, "guard time");
}

#[test]
fn a_node_that_leaves_after_repeating_its_dao_has_not_lost_synchronisation() {
    let result = evaluate_leaves(4, |trace| (0..2).for_each(|_| _ = trace.data(D, A, dao(4, 1).ack_request()).acked()));
    result.assert_no_violation(KEEPS_SYNCHRONISATION);
}
