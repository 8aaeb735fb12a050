//! The Trickle timer of DIOs.

use std::cell::Cell;

use trace::ip::{INFINITE_RANK, Rpi, dao, dio, dis, rpl_option, udp};
use trace::{A, B, C, Trace, node_address};

use crate::fixtures::routing::{assert_skip_reason, build_line_topology, repeat_after, send_upward_packet};

const ON_DIS: &str = "rpl.trickle-reset-on-dis";
const ON_VERSION: &str = "rpl.trickle-reset-on-new-version";
const CONTINUES: &str = "rpl.trickle-continues";
const DOUBLES: &str = "rpl.trickle-doubles";

/// Multicasts a DIO with an Imin of 4.096 s.
fn send_dio(trace: &mut Trace, node: u8, doublings: u8, redundancy: u8) {
    let message = dio(node, 256 * u16::from(node)).edit_config(|config| {
        (config.interval_min, config.interval_doublings, config.redundancy) = (12, doublings, redundancy);
    });
    trace.broadcast(node_address(node.into()), message);
}

/// Node 3 solicits DIOs `count` times, and `add_reaction` follows each DIS.
fn build_trace_with_dis(count: u32, options: &[u8], add_reaction: impl Fn(&mut Trace)) -> Trace {
    let mut trace = build_line_topology();
    send_upward_packet(&mut trace, 3, 2);
    repeat_after(&mut trace, count, 1, |trace| {
        trace.keep_alive(C, B).acked();
        trace.broadcast(C, dis(3).edit_message(|dis| dis.options = options.to_vec()));
        add_reaction(trace);
        trace.idle_seconds(12);
        send_upward_packet(trace, 2, 1);
    });
    trace
}

#[test]
fn a_router_sends_a_dio_after_a_multicast_dis() {
    build_trace_with_dis(5, &[], |trace| _ = trace.broadcast(B, dio(2, 512))).evaluate().assert_pass(ON_DIS);
    build_trace_with_dis(5, &[], |_| ()).evaluate().assert_violation("rpl.trickle-reset-on-dis", B);
}

#[test]
fn a_few_lost_dis_messages_are_not_a_violation() {
    build_trace_with_dis(4, &[], |_| ()).evaluate().assert_no_violation(ON_DIS);
}

#[test]
fn a_dio_that_the_sniffer_missed_is_not_a_violation() {
    let dio_count = Cell::new(0);
    build_trace_with_dis(6, &[], |trace| {
        dio_count.set(dio_count.get() % 3 + 1);
        for _ in 0..dio_count.get() {
            trace.broadcast(B, dio(2, 512)).not_captured();
        }
    })
    .evaluate()
    .assert_no_violation(ON_DIS);
}

#[test]
fn a_dis_for_another_instance_resets_no_timer() {
    let other_instance = rpl_option(7, &[&[9, 0x40], &[0; 17]]);
    build_trace_with_dis(6, &other_instance, |_| ()).evaluate().assert_no_violation(ON_DIS);
}

#[test]
fn dis_messages_after_the_link_has_failed_are_not_violations() {
    let mut trace = build_trace_with_dis(1, &[], |_| ());
    repeat_after(&mut trace, 6, 12, |trace| {
        send_upward_packet(trace, 2, 1);
        trace.broadcast(C, dis(3));
    });
    trace.evaluate().assert_no_violation(ON_DIS);
}

/// Node 2 shows a new version in a unicast DIO, and `add_reaction` follows.
fn build_trace_with_new_version(add_reaction: fn(&mut Trace)) -> Trace {
    let mut trace = build_line_topology();
    repeat_after(&mut trace, 6, 3, |trace| _ = trace.broadcast(B, dio(2, 512)));
    trace.broadcast(A, dio(1, 256).version(241));
    trace.data(B, A, dio(2, 512).version(241).to_neighbor(1)).acked();
    add_reaction(&mut trace);
    repeat_after(&mut trace, 5, 14, |trace| {
        send_upward_packet(trace, 2, 1);
        trace.broadcast(A, dio(1, 256).version(241));
    });
    trace
}

#[test]
fn a_new_version_resets_the_timer() {
    build_trace_with_new_version(|trace| _ = trace.broadcast(B, dio(2, 512).version(241)))
        .evaluate()
        .assert_pass("rpl.trickle-reset-on-new-version");
    build_trace_with_new_version(|_| ()).evaluate().assert_violation(ON_VERSION, B);
}

#[test]
fn a_node_may_defer_its_dios_until_its_dao_is_acknowledged() {
    build_trace_with_new_version(|trace| _ = trace.data(B, A, dao(2, 1).ack_request().rpi(Rpi::up(0)).lorh()).acked())
        .evaluate()
        .assert_no_violation(ON_VERSION);
}

/// Node 2 multicasts one DIO with an Imax of 8.192 s, and `add_frames` follows every 10 s.
fn build_trace_with_short_imax(redundancy: u8, add_frames: fn(&mut Trace)) -> Trace {
    let mut trace = build_line_topology();
    send_dio(&mut trace, 2, 1, redundancy);
    repeat_after(&mut trace, 11, 10, |trace| {
        add_frames(trace);
        send_upward_packet(trace, 2, 1);
    });
    trace
}

#[test]
fn dios_continue_at_imax() {
    build_trace_with_short_imax(0, |trace| send_dio(trace, 2, 1, 0)).evaluate().assert_pass(CONTINUES);
    build_trace_with_short_imax(0, |_| ()).evaluate().assert_violation(CONTINUES, B);
}

#[test]
fn suppressed_dios_are_not_a_violation() {
    let result = build_trace_with_short_imax(4, |trace| (0..2).for_each(|_| send_dio(trace, 1, 1, 4))).evaluate();
    assert_skip_reason(result.assert_no_violation(CONTINUES), CONTINUES, "suppressed");
}

#[test]
fn a_detached_node_need_not_send_dios() {
    build_trace_with_short_imax(0, |trace| _ = trace.data(B, A, dio(2, INFINITE_RANK).to_neighbor(1)).acked())
        .evaluate()
        .assert_no_violation(CONTINUES);
}

/// Node 2 multicasts a DIO every 4 s, and `add_frames` follows every sixth.
fn build_trace_with_constant_interval(add_frames: fn(&mut Trace)) -> Trace {
    let mut trace = build_line_topology();
    repeat_after(&mut trace, 5, 0, |trace| {
        repeat_after(trace, 6, 4, |trace| send_dio(trace, 2, 8, 0));
        add_frames(trace);
    });
    trace
}

#[test]
fn the_interval_doubles() {
    let mut trace = build_line_topology();
    for seconds in [4, 8, 16, 32] {
        repeat_after(&mut trace, 1, seconds, |trace| send_dio(trace, 2, 8, 0));
    }
    trace.evaluate().assert_pass(DOUBLES);
    build_trace_with_constant_interval(|trace| send_dio(trace, 1, 8, 0)).evaluate().assert_violation(DOUBLES, B);
}

#[test]
fn a_constant_interval_is_not_a_violation_if_an_event_may_reset_the_timer() {
    build_trace_with_constant_interval(|_| ()).evaluate().assert_no_violation(DOUBLES);
    build_trace_with_constant_interval(|trace| {
        send_dio(trace, 1, 8, 0);
        trace.broadcast(C, dis(3));
    })
    .evaluate()
    .assert_no_violation(DOUBLES);
}

fn build_trace_with_bursts(burst_count: u32, dio_count: u32) -> Trace {
    let mut trace = build_line_topology();
    repeat_after(&mut trace, burst_count, 10, |trace| (0..dio_count).for_each(|_| send_dio(trace, 2, 8, 0)));
    trace
}

#[test]
fn the_interval_is_at_least_imin() {
    build_trace_with_bursts(2, 3).evaluate().assert_pass("rpl.trickle-min-interval");
    build_trace_with_bursts(1, 8).evaluate().assert_no_violation("rpl.trickle-min-interval");
    build_trace_with_bursts(2, 8).evaluate().assert_violation("rpl.trickle-min-interval", B);
}

/// Node 2 receives five upward packets that have the Rank-Error flag, and `add_reaction` follows each.
fn build_trace_with_rank_errors(sender_rank: u16, add_reaction: fn(&mut Trace)) -> Trace {
    let mut trace = build_line_topology();
    repeat_after(&mut trace, 5, 1, |trace| {
        let mut rpi = Rpi::up(sender_rank);
        rpi.rank_error = true;
        let payload = trace.last_frame_number().to_be_bytes();
        trace.data(C, B, udp(3, 1, &payload).rpi(rpi).lorh()).acked();
        add_reaction(trace);
        trace.idle_seconds(12);
        send_upward_packet(trace, 2, 1);
    });
    trace
}

#[test]
fn a_second_rank_error_resets_the_timer() {
    const RULE: &str = "rpl.trickle-reset-on-rank-error";
    build_trace_with_rank_errors(256, |trace| _ = trace.broadcast(B, dio(2, 512))).evaluate().assert_pass(RULE);
    build_trace_with_rank_errors(256, |_| ()).evaluate().assert_violation(RULE, B);
    build_trace_with_rank_errors(768, |_| ()).evaluate().assert_no_violation(RULE);
}

#[test]
fn the_sniffer_may_miss_the_first_dios_of_a_version() {
    let mut trace = build_line_topology();
    repeat_after(&mut trace, 6, 3, |trace| _ = trace.broadcast(B, dio(2, 512)));
    repeat_after(&mut trace, 4, 5, |trace| _ = trace.broadcast(B, dio(2, 512).version(241)).not_captured());
    repeat_after(&mut trace, 3, 10, |trace| send_upward_packet(trace, 2, 1));
    trace.broadcast(B, dio(2, 512).version(241));
    repeat_after(&mut trace, 5, 14, |trace| send_upward_packet(trace, 2, 1));
    trace.evaluate().assert_no_violation(ON_VERSION);
}

#[test]
fn a_router_that_has_joined_starts_to_multicast_dios() {
    let evaluate_join = |is_join_captured, rank| {
        let mut trace = build_line_topology();
        let node = node_address(4);
        trace.keep_alive(node, A).acked();
        if is_join_captured {
            trace.data(node, A, dio(4, INFINITE_RANK).to_neighbor(1)).acked();
        }
        repeat_after(&mut trace, 40, 10, |trace| {
            send_upward_packet(trace, 4, 1);
            trace.data(node, A, dio(4, rank).edit_config(|config| config.redundancy = 0).to_neighbor(1)).acked();
        });
        trace.evaluate()
    };
    evaluate_join(true, 512).assert_violation("rpl.trickle-starts", node_address(4));
    evaluate_join(false, 512).assert_no_violation("rpl.trickle-starts");
    evaluate_join(true, INFINITE_RANK).assert_no_violation("rpl.trickle-starts");

    let mut trace = build_line_topology();
    for rank in [INFINITE_RANK, 512] {
        trace.data(node_address(4), A, dio(4, rank).to_neighbor(1)).acked();
    }
    trace.broadcast(node_address(4), dio(4, 512));
    trace.evaluate().assert_pass("rpl.trickle-starts");
}

#[test]
fn an_interval_far_above_imin_keeps_doubling() {
    let evaluate_dios = |dio_count| {
        let mut trace = build_line_topology();
        for index in 0..dio_count {
            repeat_after(&mut trace, 6, 10, |trace| send_upward_packet(trace, 2, 1));
            send_dio(&mut trace, 2, 8, 0);
            if index % 5 == 0 {
                send_dio(&mut trace, 1, 8, 0);
            }
        }
        trace.evaluate()
    };
    evaluate_dios(14).assert_violation(DOUBLES, B);
    evaluate_dios(8).assert_no_violation(DOUBLES);
}

/// Node 2 resets its timer `reset_count` times, and each time sends DIOs after the pauses in `gaps_s`.
fn evaluate_growth(reset_count: usize, gaps_s: &[u32], redundancy: u8) -> trace::TraceResult {
    let mut trace = build_line_topology();
    for &seconds in &gaps_s.repeat(reset_count) {
        trace.idle_seconds(seconds);
        send_upward_packet(&mut trace, 2, 1);
        send_dio(&mut trace, 2, 8, redundancy);
    }
    trace.evaluate()
}

#[test]
fn the_interval_at_most_doubles() {
    let rule = "rpl.trickle-at-most-doubles";
    evaluate_growth(6, &[3, 14, 60], 0).assert_violation(rule, B);
    evaluate_growth(6, &[3, 7, 14, 28, 60], 0).assert_pass(rule);
    // Single missing DIOs, and suppression.
    evaluate_growth(2, &[3, 14, 60], 0).assert_no_violation(rule);
    evaluate_growth(6, &[3, 14, 60], 1).assert_no_violation(rule);
}
