//! A node joins the network, and stays in it.

use tests_engine::report::TextReport;
use tests_engine::test_cases::Runner;
use tests_engine::{Evaluator, Input};
use trace::ip::{dao, dao_ack, dio, dis};
use trace::{A, D, Trace};

use super::{repeat_for_five_minutes, solicit_for_five_minutes};
use crate::fixtures::routing::{add_line_topology, build_line_topology, join_node, send_upward_packet};

const JOINS: &str = "health.node-joins";
const STAYS_JOINED: &str = "health.node-stays-joined";

#[test]
fn a_node_that_only_solicits_is_reported_before_the_capture_ends() {
    let mut trace = build_line_topology();
    solicit_for_five_minutes(&mut trace);
    trace.evaluate().assert_violation(JOINS, D);
    let mut evaluator = Evaluator::new(&trace.settings, Runner::default());
    trace.dissect().iter().for_each(|output| _ = evaluator.handle_input(Input::Output(output)));
    let text = TextReport { report: &evaluator.build_report(), verbose: false }.to_string();
    let heading = text.lines().skip_while(|line| !line.is_empty()).nth(1).unwrap();
    assert!(heading.contains("Network health") && text.contains(JOINS), "{text}");
    assert!(text.contains("\n        Possible cause: "), "{text}");
}

#[test]
fn a_slow_join_passes() {
    let mut trace = build_line_topology();
    repeat_for_five_minutes(&mut trace, |trace, index| match index {
        7 => join_node(trace, 4, 1, 512),
        _ => _ = trace.broadcast(D, dis(4)),
    });
    trace.evaluate().assert_pass(JOINS).assert_pass(STAYS_JOINED);
}

#[test]
fn a_node_that_lost_its_parent_is_reported_only_if_it_reaches_a_router() {
    let evaluate = |is_reachable: bool| {
        let mut trace = build_line_topology();
        join_node(&mut trace, 4, 1, 512);
        trace.broadcast(D, dio(4, 0xffff));
        repeat_for_five_minutes(&mut trace, |trace, _| {
            if is_reachable {
                trace.keep_alive(D, A).acked();
            }
            trace.broadcast(D, dis(4));
        });
        trace.evaluate()
    };
    evaluate(false).assert_pass(JOINS);
    evaluate(true).assert_violation(JOINS, D);
}

#[test]
fn a_leaf_that_solicits_and_sends_data_passes() {
    let mut trace = build_line_topology();
    repeat_for_five_minutes(&mut trace, |trace, _| {
        trace.broadcast(D, dis(4));
        trace.broadcast(D, dio(4, 0xffff));
        send_upward_packet(trace, 4, 1);
    });
    trace.evaluate().assert_pass(JOINS).assert_pass(STAYS_JOINED);
}

#[test]
fn frames_that_are_not_decrypted_are_not_join_attempts() {
    let mut trace = add_line_topology(Trace::secured());
    solicit_for_five_minutes(&mut trace);
    trace.settings = Trace::tsch().settings;
    trace.evaluate().assert_no_violation(JOINS);
}

#[test]
fn daos_are_join_attempts_until_one_is_acknowledged() {
    let evaluate = |is_acknowledged: bool| {
        let mut trace = build_line_topology();
        repeat_for_five_minutes(&mut trace, |trace, index| {
            trace.data(D, A, dao(4, 1).sequence(index).ack_request()).acked();
            if is_acknowledged {
                trace.data(A, D, dao_ack(4, index)).acked();
            }
        });
        trace.evaluate()
    };
    evaluate(true).assert_pass(JOINS);
    evaluate(false).assert_violation(JOINS, D).assert_message_contains(JOINS, "no DAO-ACK");
}

#[test]
fn a_node_that_keeps_losing_its_rank_is_reported() {
    let mut trace = build_line_topology();
    repeat_for_five_minutes(&mut trace, |trace, _| {
        join_node(trace, 4, 1, 512);
        trace.broadcast(D, dio(4, 0xffff));
    });
    trace.evaluate().assert_violation(STAYS_JOINED, D);
}

#[test]
fn a_short_series_of_lost_ranks_passes() {
    let mut trace = build_line_topology();
    for _ in 0..12 {
        join_node(&mut trace, 4, 1, 512);
        trace.broadcast(D, dio(4, 0xffff));
        trace.idle_seconds(3);
    }
    trace.evaluate().assert_pass(STAYS_JOINED);
}

#[test]
fn a_late_join_is_reported_only_if_a_router_was_reachable() {
    let evaluate = |is_reachable: bool| {
        let mut trace = build_line_topology();
        repeat_for_five_minutes(&mut trace, |trace, _| {
            if is_reachable {
                trace.keep_alive(D, A).acked();
            }
            trace.broadcast(D, dis(4));
        });
        join_node(&mut trace, 4, 1, 512);
        trace.evaluate()
    };
    evaluate(false).assert_pass(JOINS);
    evaluate(true).assert_violation(JOINS, D);
}
