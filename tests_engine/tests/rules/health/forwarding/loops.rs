//! Routing loops.

use trace::ip::{INFINITE_RANK, Rpi, dio, udp};
use trace::{A, B, C, Trace, TraceResult};

use crate::fixtures::routing::build_line_topology;

const NO_LOOP: &str = "health.no-persistent-loop";

/// Every 40 s, node 2 returns a packet to its child, node 3.
fn evaluate_loop(round_count: u8, after_round: fn(&mut Trace)) -> TraceResult {
    let mut trace = build_line_topology();
    for round in 0..round_count {
        trace.idle_seconds(40);
        let packet = udp(3, 1, &[round]).rpi(Rpi::up(0));
        trace.data(C, B, &packet).acked();
        trace.data(B, C, packet.clone().forwarded().rpi(Rpi::up(2))).acked();
        trace.data(C, B, packet.forwarded().forwarded().rpi(Rpi { rank_error: true, ..Rpi::up(3) })).acked();
        after_round(&mut trace);
    }
    trace.evaluate()
}

#[test]
fn a_persistent_loop_is_attributed_to_the_router_that_contradicts_the_ranks() {
    evaluate_loop(10, |_| {}).assert_violation(NO_LOOP, B).assert_message_contains(NO_LOOP, "upward packets loop");
}

#[test]
fn a_short_loop_and_a_loop_under_repair_are_not_reported() {
    evaluate_loop(5, |_| {}).assert_no_violation(NO_LOOP);
    evaluate_loop(10, |trace| {
        trace.broadcast(B, dio(2, INFINITE_RANK));
        trace.broadcast(B, dio(2, 512));
    })
    .assert_no_violation(NO_LOOP);
}

#[test]
fn a_packet_that_returns_from_the_root_is_not_in_a_loop() {
    let mut trace = build_line_topology();
    let packet = udp(3, 9, b"hi").rpi(Rpi::up(0));
    trace.data(C, B, &packet).acked();
    trace.data(B, A, packet.clone().forwarded().rpi(Rpi::up(2))).acked();
    trace.data(A, B, packet.forwarded().forwarded().rpi(Rpi::down(1))).acked();
    let result = trace.evaluate();
    result.assert_pass(NO_LOOP);
    assert!(result.rule(NO_LOOP).skipped.is_empty());
}

#[test]
fn a_loop_is_reported_although_the_router_forwards_other_packets() {
    let result = evaluate_loop(10, |trace| {
        for _ in 0..5 {
            let packet = udp(3, 1, &trace.last_frame_number().to_be_bytes()).rpi(Rpi::up(0));
            trace.data(C, B, &packet).acked();
            trace.data(B, A, packet.forwarded().rpi(Rpi::up(2))).acked();
        }
    });
    result.assert_violation(NO_LOOP, B);
}
