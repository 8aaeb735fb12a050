//! The Join Metric, when EBs start, and the time source.

use trace::ip::{INFINITE_RANK, dio, dis};
use trace::{A, Address, B, C, D, Trace};

use crate::fixtures::routing::{add_root, assert_skip_reason, build_line_topology, join_node, send_upward_packet};

#[test]
fn only_the_root_has_join_metric_zero() {
    let mut trace = build_line_topology();
    trace.eb(B).join_metric(1);
    trace.evaluate().assert_pass("rpl.root-join-metric-zero").assert_pass("rpl.join-metric-zero-only-at-root");
    trace.eb(A).join_metric(1);
    trace.eb(C).join_metric(0);
    trace
        .evaluate()
        .assert_violation("rpl.root-join-metric-zero", A)
        .assert_violation("rpl.join-metric-zero-only-at-root", C);
}

#[test]
fn join_metric_zero_is_a_violation_once_the_sender_has_a_parent() {
    let mut trace = add_root(Trace::tsch());
    let eb = trace.eb(B).join_metric(0).frame_number();
    trace.evaluate().assert_no_violation("rpl.join-metric-zero-only-at-root");
    send_upward_packet(&mut trace, 2, 1);
    trace
        .evaluate()
        .assert_violation("rpl.join-metric-zero-only-at-root", B)
        .assert_frames("rpl.join-metric-zero-only-at-root", &[eb]);
}

fn build_trace_with_join_metric(metric: u8) -> Trace {
    let mut trace = build_line_topology();
    for _ in 0..3 {
        trace.eb(C).join_metric(metric);
        trace.idle_seconds(6);
        trace.broadcast(C, dio(3, 768));
    }
    trace
}

#[test]
fn a_join_metric_that_never_matches_a_constant_rank_is_a_violation() {
    build_trace_with_join_metric(2).evaluate().assert_pass("rpl.join-metric-from-rank");
    build_trace_with_join_metric(3)
        .evaluate()
        .assert_violation("rpl.join-metric-from-rank", C)
        .assert_message_contains("rpl.join-metric-from-rank", "Join Metric is 3; expected 2");
}

#[test]
fn other_dios_that_show_a_rank_change_explain_a_join_metric() {
    let rank_changes: [fn(&mut Trace); 2] = [
        |trace| _ = trace.data(C, B, dio(3, 1024).to_neighbor(2)).acked(),
        |trace| [1024, 512].into_iter().for_each(|rank| _ = trace.broadcast(B, dio(2, rank))),
    ];
    for add_rank_change in rank_changes {
        let mut trace = build_line_topology();
        for _ in 0..3 {
            add_rank_change(&mut trace);
            trace.eb(C).join_metric(3);
            trace.idle_seconds(6);
            trace.broadcast(C, dio(3, 768));
        }
        trace.evaluate().assert_no_violation("rpl.join-metric-from-rank");
    }
}

fn build_trace_with_rank_increase(metric: u8, add_traffic: fn(&mut Trace)) -> Trace {
    let mut trace = build_trace_with_join_metric(2);
    trace.broadcast(C, dio(3, 1024));
    trace.idle_seconds(6);
    add_traffic(&mut trace);
    trace.eb(C).join_metric(metric);
    trace.broadcast(C, dio(3, 1024));
    trace
}

#[test]
fn a_stale_join_metric_has_a_separate_rule() {
    build_trace_with_rank_increase(3, |_| ()).evaluate().assert_pass("rpl.join-metric-current");
    let result = build_trace_with_rank_increase(2, |_| ()).evaluate();
    result
        .assert_violation("rpl.join-metric-current", C)
        .assert_pass("rpl.join-metric-from-rank")
        .assert_pass("rpl.join-metric-zero-only-at-root");
}

#[test]
fn a_stale_join_metric_is_not_a_violation_if_unicasts_may_have_changed_the_rank() {
    build_trace_with_rank_increase(2, |trace| send_upward_packet(trace, 3, 2))
        .evaluate()
        .assert_no_violation("rpl.join-metric-current");
}

fn build_established_network() -> Trace {
    let mut trace = Trace::empty();
    trace.first_asn = 50_000;
    add_root(trace.with_initial_ebs())
}

fn build_long_capture() -> Trace {
    let mut trace = build_established_network();
    trace.idle_seconds(120);
    trace
}

fn send_ebs_then_dis(trace: &mut Trace) {
    trace.eb(B);
    trace.idle_seconds(12);
    trace.eb(B);
    trace.broadcast(B, dis(2));
}

#[test]
fn an_eb_followed_by_a_dis_or_an_infinite_rank_is_a_violation() {
    let mut trace = build_long_capture();
    send_ebs_then_dis(&mut trace);
    trace.evaluate().assert_violation("rpl.no-eb-before-rank", B);

    let mut trace = build_long_capture();
    let eb = trace.eb(B).frame_number();
    trace.data(B, A, dio(2, INFINITE_RANK).to_neighbor(1)).acked();
    trace.evaluate().assert_violation("rpl.no-eb-before-rank", B).assert_frames("rpl.no-eb-before-rank", &[eb]);
}

#[test]
fn an_eb_before_the_first_dio_or_a_queued_probe_is_not_a_violation() {
    let mut trace = build_long_capture();
    trace.data(B, A, dio(2, INFINITE_RANK).to_neighbor(1)).acked();
    trace.eb(B);
    trace.data(B, A, dio(2, INFINITE_RANK).to_neighbor(1)).acked();
    join_node(&mut trace, 2, 1, 512);
    trace.evaluate().assert_no_violation("rpl.no-eb-before-rank");
}

#[test]
fn ebs_before_a_node_loses_its_rank_are_not_violations() {
    let mut trace = build_long_capture();
    join_node(&mut trace, 2, 1, 512);
    send_ebs_then_dis(&mut trace);
    trace.evaluate().assert_pass("rpl.no-eb-before-rank");
}

#[test]
fn an_eb_is_not_a_violation_if_the_rank_may_predate_the_capture_or_a_gap() {
    let mut late_capture = build_established_network();
    send_ebs_then_dis(&mut late_capture);
    late_capture.evaluate().assert_no_violation("rpl.no-eb-before-rank");

    let mut capture_with_gap = build_long_capture();
    capture_with_gap.wait_seconds(40);
    send_ebs_then_dis(&mut capture_with_gap);
    capture_with_gap.evaluate().assert_no_violation("rpl.no-eb-before-rank");
}

#[test]
fn a_router_sends_ebs() {
    let mut trace = build_line_topology();
    trace.eb(C).join_metric(2);
    trace.evaluate().assert_pass("rpl.ebs-once-ranked");
    trace.idle_seconds(125);
    send_upward_packet(&mut trace, 2, 1);
    trace.evaluate().assert_violation("rpl.ebs-once-ranked", B);
}

#[test]
fn repeated_keep_alives_to_a_child_are_a_violation() {
    let mut trace = build_line_topology();
    trace.keep_alive(B, A).acked();
    trace.evaluate().assert_pass("rpl.time-source-is-parent");
    let keep_alives = [(); 3].map(|()| {
        let frame = trace.keep_alive(B, C).frame_number();
        trace.ack();
        frame
    });
    trace.eb(B);
    trace
        .evaluate()
        .assert_violation("rpl.time-source-is-parent", B)
        .assert_frames("rpl.time-source-is-parent", &keep_alives);
}

#[test]
fn a_keep_alive_to_a_child_after_a_failed_one_to_the_parent_is_a_violation() {
    let mut trace = build_line_topology();
    trace.keep_alive(B, A);
    for _ in 0..3 {
        trace.retransmit();
    }
    trace.keep_alive(B, C).acked();
    trace.eb(B);
    trace.evaluate().assert_violation("rpl.time-source-is-parent", B);
}

#[test]
fn a_keep_alive_to_a_child_that_is_no_longer_captured_is_inconclusive() {
    let mut trace = build_line_topology();
    for receiver in [A, C] {
        trace.keep_alive(B, receiver);
        for _ in 0..3 {
            trace.retransmit();
        }
    }
    trace.eb(B);
    trace.evaluate().assert_inconclusive("rpl.time-source-is-parent");
}

#[test]
fn a_router_without_ebs_and_without_a_known_parent_is_a_skipped_check() {
    let mut trace = add_root(Trace::tsch());
    trace.broadcast(B, dio(2, 512));
    let result = trace.evaluate();
    for rule in ["rpl.ebs-once-ranked", "rpl.rank-step-at-most-9"] {
        assert_skip_reason(&result, rule, "no upward packet of the node");
    }
}

#[test]
fn probes_of_a_child_between_keep_alives_to_the_parent_are_not_violations() {
    let mut trace = build_line_topology();
    for _ in 0..4 {
        trace.keep_alive(B, A).acked();
        trace.keep_alive(B, C).acked();
        trace.eb(B);
    }
    trace.evaluate().assert_pass("rpl.time-source-is-parent");
}

#[test]
fn a_join_metric_may_follow_the_parent_rank_between_two_dios() {
    let mut trace = build_trace_with_join_metric(2);
    trace.broadcast(B, dio(2, 768));
    trace.broadcast(C, dio(3, 1024));
    trace.broadcast(B, dio(2, 512));
    trace.idle_seconds(6);
    trace.eb(C).join_metric(2);
    trace.broadcast(B, dio(2, 768));
    trace.broadcast(C, dio(3, 1024));
    trace.evaluate().assert_no_violation("rpl.join-metric-current");
}

#[test]
fn no_more_short_addresses_have_join_metric_zero_than_there_are_roots() {
    let evaluate_with_leaf_metric = |leaf_metric| {
        let mut trace = Trace::empty();
        for _ in 0..12 {
            for (number, metric) in [(1, 0), (2, 1), (3, leaf_metric)] {
                trace.eb(Address::Short(number)).join_metric(metric);
            }
            trace.broadcast(A, dio(1, 256));
            join_node(&mut trace, 2, 1, 512);
            join_node(&mut trace, 3, 2, 768);
        }
        trace.evaluate()
    };
    evaluate_with_leaf_metric(2).assert_no_violation("rpl.join-metric-zero-only-at-root");
    evaluate_with_leaf_metric(0).assert_network_violation("rpl.join-metric-zero-only-at-root");
}

#[test]
fn a_dio_that_was_not_decoded_may_have_had_a_rank() {
    let mut trace = build_long_capture();
    trace.broadcast(B, dio(2, 512).bad_checksum());
    send_ebs_then_dis(&mut trace);
    trace.evaluate().assert_no_violation("rpl.no-eb-before-rank");
}

#[test]
fn a_rejoining_node_may_synchronise_to_its_former_child() {
    let mut trace = build_line_topology();
    trace.keep_alive(B, C).acked();
    trace.broadcast(B, dis(2));
    trace.eb(B);
    trace.keep_alive(D, C).acked();
    trace.evaluate().assert_no_violation("rpl.time-source-is-parent");
}

#[test]
fn an_early_eb_has_the_later_dis_as_its_related_frame() {
    let mut trace = build_long_capture();
    send_ebs_then_dis(&mut trace);
    assert_eq!(trace.evaluate().rule("rpl.no-eb-before-rank").findings[0].related_frames, [trace.last_frame_number()]);
}

#[test]
fn a_keep_alive_to_a_child_after_a_failed_one_to_the_former_parent_is_a_violation() {
    let mut trace = build_line_topology();
    join_node(&mut trace, 4, 1, 512);
    join_node(&mut trace, 5, 3, 1024);
    trace.keep_alive(C, B).acked();
    join_node(&mut trace, 3, 4, 768);
    trace.keep_alive(C, B);
    (0..3).for_each(|_| _ = trace.retransmit());
    trace.keep_alive(C, trace::E).acked();
    trace.eb(C);
    trace.evaluate().assert_violation("rpl.time-source-is-parent", C);
}
