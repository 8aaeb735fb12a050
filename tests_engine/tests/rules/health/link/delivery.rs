//! Receivers that do not acknowledge or accept frames, and links that work in one direction.

use trace::{A, Address, B, C, D, Trace, TraceResult, node_address};

use crate::fixtures::link_layer::{add_attempts, add_exchanges, add_idle_time, build_network, evaluate_repeated};
use crate::fixtures::routing::{build_line_topology, send_upward_packet};

const RECEIVER_ACKS: &str = "health.receiver-acknowledges";
const FRAMES_ARRIVE: &str = "health.frames-reach-neighbour";
const SENDER_ACCEPTS_ACKS: &str = "health.sender-accepts-acks";
const ACKS_ARE_USABLE: &str = "health.acks-are-usable";
const ACCEPTS_FRAMES: &str = "health.receiver-accepts-frames";
const RULES: [&str; 5] = [RECEIVER_ACKS, FRAMES_ARRIVE, SENDER_ACCEPTS_ACKS, ACKS_ARE_USABLE, ACCEPTS_FRAMES];

/// Applies `step` 8 times, 30 s apart.
fn repeat_for_four_minutes(mut trace: Trace, step: impl Fn(&mut Trace)) -> Trace {
    for _ in 0..8 {
        step(&mut trace);
        add_idle_time(&mut trace, 30);
    }
    trace
}

fn evaluate_link(sender: Address, receiver: Address, attempts: &str) -> TraceResult {
    repeat_for_four_minutes(build_network(), |trace| add_attempts(trace, sender, receiver, attempts)).evaluate()
}

#[track_caller]
fn assert_healthy(result: &TraceResult) {
    for rule in RULES {
        result.assert_no_violation(rule);
    }
}

#[test]
fn working_links_pass() {
    let result = build_network().evaluate();
    for rule in RULES {
        result.assert_pass(rule);
    }
}

#[test]
fn the_only_neighbour_of_a_node_is_reported_if_it_never_transmits() {
    let receiver = node_address(20);
    evaluate_link(D, receiver, "....").assert_violation(RECEIVER_ACKS, receiver).assert_no_violation(FRAMES_ARRIVE);
}

#[test]
fn a_neighbour_that_was_switched_off_before_the_capture_is_not_reported() {
    for sender in [A, B] {
        assert_healthy(&evaluate_link(sender, D, "...."));
    }
}

#[test]
fn a_receiver_that_transmits_and_never_acknowledges_is_reported() {
    let trace = repeat_for_four_minutes(build_network(), |trace| {
        trace.eb(C);
        add_attempts(trace, A, C, "....");
    });
    trace.evaluate().assert_violation(RECEIVER_ACKS, C);
}

#[test]
fn a_receiver_that_moves_away_is_not_reported_even_if_the_sniffer_misses_its_acks() {
    for attempts in ["A", "a"] {
        let mut trace = build_network();
        add_attempts(&mut trace, A, C, attempts);
        let trace = repeat_for_four_minutes(trace, |trace| {
            trace.eb(C);
            add_attempts(trace, A, C, "....");
        });
        assert_healthy(&trace.evaluate());
    }
}

#[test]
fn a_child_that_stops_acknowledging_while_its_uplink_works_is_reported() {
    let mut trace = build_line_topology();
    add_exchanges(&mut trace, B, C, 4);
    let trace = repeat_for_four_minutes(trace, |trace| {
        send_upward_packet(trace, 3, 2);
        add_attempts(trace, B, C, "....");
    });
    trace.evaluate().assert_violation(RECEIVER_ACKS, C);
}

#[test]
fn a_node_whose_frames_do_not_reach_a_working_neighbour_is_reported() {
    evaluate_link(D, A, "....").assert_violation(FRAMES_ARRIVE, D).assert_no_violation(RECEIVER_ACKS);
}

#[test]
fn a_failure_that_ends_is_not_reported() {
    let mut trace = repeat_for_four_minutes(build_network(), |trace| add_attempts(trace, D, A, "...."));
    add_exchanges(&mut trace, D, A, 4);
    assert_healthy(&trace.evaluate());
}

#[test]
fn a_short_failure_is_not_reported() {
    assert_healthy(&evaluate_repeated(10, |trace| add_attempts(trace, D, A, "....")));
}

#[test]
fn a_step_of_the_clock_does_not_lengthen_a_short_failure() {
    let mut trace = build_network();
    for _ in 0..2 {
        (0..5).for_each(|_| add_attempts(&mut trace, D, A, "...."));
        trace.wait_seconds(3600);
        trace.send_ebs(A, 16);
    }
    assert_healthy(&trace.evaluate());
}

#[test]
fn a_lossy_link_and_missed_acks_are_not_reported() {
    for attempts in ["...A", "a", ".a"] {
        assert_healthy(&evaluate_link(D, A, attempts));
    }
}

#[test]
fn a_node_that_ignores_the_acks_that_others_accept_is_reported() {
    evaluate_link(D, A, "AAAA").assert_violation(SENDER_ACCEPTS_ACKS, D).assert_no_violation(ACKS_ARE_USABLE);
}

#[test]
fn a_node_whose_acks_several_neighbours_ignore_is_reported() {
    let trace = repeat_for_four_minutes(build_network(), |trace| {
        [B, C].into_iter().for_each(|sender| add_attempts(trace, sender, D, "AAAA"));
    });
    trace.evaluate().assert_violation(ACKS_ARE_USABLE, D).assert_no_violation(SENDER_ACCEPTS_ACKS);
}

fn add_nacks(trace: &mut Trace) {
    (0..3).for_each(|_| _ = trace.keep_alive(B, A).acked().nack());
}

#[test]
fn a_receiver_that_always_sends_nacks_is_reported() {
    repeat_for_four_minutes(build_network(), add_nacks).evaluate().assert_violation(ACCEPTS_FRAMES, A);
}

#[test]
fn a_congested_receiver_that_accepts_some_frames_is_not_reported() {
    let trace = repeat_for_four_minutes(build_network(), |trace| {
        add_nacks(trace);
        add_exchanges(trace, B, A, 1);
    });
    assert_healthy(&trace.evaluate());
    assert_healthy(&evaluate_repeated(10, add_nacks));
}

#[test]
fn a_sniffer_with_half_of_the_channels_shows_a_receiver_that_never_acknowledges() {
    for (attempts, is_violation) in [("....", true), ("..A", false)] {
        let mut trace = build_network();
        for _ in 0..60 {
            trace.eb(C);
            add_attempts(&mut trace, A, C, attempts);
            add_exchanges(&mut trace, B, A, 2);
            add_idle_time(&mut trace, 5);
        }
        let frames = trace.frames().into_iter().filter(|frame| frame.channel < Some(19));
        let result = TraceResult::from_frames(frames.collect(), &trace.settings, Default::default());
        if is_violation {
            result.assert_violation(RECEIVER_ACKS, C).assert_message_contains(RECEIVER_ACKS, "captured channels");
        } else {
            assert_healthy(&result);
        }
    }
}
