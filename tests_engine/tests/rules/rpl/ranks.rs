//! Ranks, compared with the root's rank, the parent's rank and the node's own earlier ranks.

use trace::ip::{Dio, Ipv6Packet, dio, dis, global_address, link_local_address};
use trace::{A, B, C, D, Trace};

use crate::fixtures::routing::{
    add_root, assert_skip_reason, build_line_topology, join_node, repeat_dios, send_upward_packet,
};

#[test]
fn only_the_root_has_the_root_rank() {
    let mut trace = build_line_topology();
    trace.evaluate().assert_pass("rpl.root-rank").assert_pass("rpl.rank-above-root");
    trace.broadcast(A, dio(1, 512));
    trace.broadcast(B, dio(2, 2));
    trace.broadcast(C, dio(3, 258));
    trace.eb(C).join_metric(0);
    trace.evaluate().assert_no_violation("rpl.join-metric-zero-only-at-root");
    trace.evaluate().assert_violation("rpl.root-rank", A).assert_violation("rpl.rank-above-root", B);
}

#[test]
fn a_rank_that_is_never_above_the_parent_rank_is_a_violation() {
    for rank in [512, 640] {
        let mut trace = build_line_topology();
        trace.evaluate().assert_pass("rpl.rank-above-parent");
        repeat_dios(&mut trace, dio(3, rank), dio(2, 512));
        trace.evaluate().assert_violation("rpl.rank-above-parent", C).assert_no_violation("rpl.rank-follows-parent");
    }
}

#[test]
fn a_briefly_stale_rank_is_not_a_finding() {
    let mut trace = build_line_topology();
    trace.evaluate().assert_pass("rpl.rank-follows-parent");
    repeat_dios(&mut trace, dio(3, 768), dio(2, 1024));
    let result = trace.evaluate();
    result.assert_pass("rpl.rank-follows-parent").assert_pass("rpl.rank-above-parent");
    assert_skip_reason(&result, "rpl.rank-follows-parent", "no later frame confirms");
}

#[test]
fn a_rank_that_stays_stale_for_minutes_is_a_violation() {
    let mut trace = build_line_topology();
    for _ in 0..14 {
        repeat_dios(&mut trace, dio(3, 768), dio(2, 1024));
    }
    trace.evaluate().assert_violation("rpl.rank-follows-parent", C).assert_pass("rpl.rank-above-parent");
}

#[test]
fn two_uncaptured_parent_rank_decreases_do_not_accumulate() {
    let mut trace = add_root(Trace::tsch());
    join_node(&mut trace, 2, 1, 1024);
    trace.broadcast(B, dio(2, 768)).not_captured();
    join_node(&mut trace, 3, 2, 1024);
    trace.broadcast(C, dio(3, 1024));
    trace.broadcast(C, dio(3, 1024));
    trace.data(B, C, dio(2, 768).to_neighbor(3)).acked();
    trace.broadcast(C, dio(3, 1024));
    trace.idle_seconds(10);
    trace.broadcast(B, dio(2, 512)).not_captured();
    send_upward_packet(&mut trace, 3, 2);
    trace.broadcast(C, dio(3, 768));
    trace.evaluate().assert_no_violation("rpl.rank-above-parent");
}

#[test]
fn an_uncaptured_parent_rank_decrease_is_not_a_violation() {
    let mut trace = add_root(Trace::tsch());
    join_node(&mut trace, 2, 1, 1280);
    trace.broadcast(B, dio(2, 512)).not_captured();
    join_node(&mut trace, 3, 2, 768);
    for _ in 0..3 {
        trace.idle_seconds(3);
        send_upward_packet(&mut trace, 3, 2);
        trace.broadcast(C, dio(3, 768));
    }
    trace.broadcast(B, dio(2, 512));
    trace.evaluate().assert_no_violation("rpl.rank-above-parent");
}

#[test]
fn losing_every_second_parent_rank_decrease_causes_no_violation() {
    let mut trace = add_root(Trace::tsch());
    for rank in [2304, 1792, 1280, 768] {
        trace.broadcast(B, dio(2, rank));
        trace.broadcast(B, dio(2, rank - 256)).not_captured();
        trace.keep_alive(B, A).not_captured().acked();
        trace.idle_seconds(6);
        send_upward_packet(&mut trace, 3, 2);
        trace.broadcast(C, dio(3, rank));
    }
    trace.evaluate().assert_no_violation("rpl.rank-above-parent");
}

#[test]
fn a_parent_change_before_the_next_upward_packet_is_not_a_violation() {
    let mut trace = build_line_topology();
    for _ in 0..4 {
        trace.broadcast(C, dio(3, 512));
        trace.broadcast(B, dio(2, 512));
        trace.idle_seconds(3);
    }
    trace.evaluate().assert_no_violation("rpl.rank-above-parent");
}

#[test]
fn a_step_of_ten_is_reported_from_the_first_dio() {
    let mut trace = build_line_topology();
    let first_frame = trace.broadcast(D, dio(4, 2816)).frame_number();
    for _ in 0..2 {
        trace.idle_seconds(6);
        send_upward_packet(&mut trace, 4, 1);
        trace.broadcast(A, dio(1, 256));
        trace.broadcast(D, dio(4, 2816));
    }
    let result = trace.evaluate();
    assert_eq!(
        result.assert_violation("rpl.rank-step-at-most-9", D).rule("rpl.rank-step-at-most-9").findings[0].frames[0],
        first_frame
    );
}

#[test]
fn below_a_router_a_step_of_nine_passes_and_a_step_of_ten_fails() {
    let mut trace = build_line_topology();
    (0..3).for_each(|_| repeat_dios(&mut trace, dio(3, 512 + 9 * 256), dio(2, 512)));
    trace.evaluate().assert_pass("rpl.rank-step-at-most-9");
    repeat_dios(&mut trace, dio(3, 512 + 10 * 256), dio(2, 512));
    trace.evaluate().assert_violation("rpl.rank-step-at-most-9", C);
}

fn dio_with_max_increase(rank: u16) -> Ipv6Packet<Dio> {
    dio(2, rank).edit_config(|config| config.max_rank_increase = 1024)
}

#[test]
fn a_rank_increase_is_limited_by_max_rank_increase() {
    let mut trace = add_root(Trace::tsch());
    trace.broadcast(B, dio_with_max_increase(512));
    trace.broadcast(B, dio_with_max_increase(1536));
    trace.evaluate().assert_pass("rpl.rank-within-max-increase");
    let mut rejoined = trace.clone();
    trace.broadcast(B, dio_with_max_increase(1792));
    trace.evaluate().assert_violation("rpl.rank-within-max-increase", B);
    rejoined.broadcast(B, dis(2));
    rejoined.idle_seconds(30);
    let mut restarted = rejoined.clone();
    rejoined.broadcast(B, dio_with_max_increase(1792));
    rejoined.evaluate().assert_violation("rpl.rank-within-max-increase", B);
    restarted.broadcast(B, dio_with_max_increase(1792)).seq(200);
    restarted.evaluate().assert_pass("rpl.rank-within-max-increase");
}

#[test]
fn a_silence_with_a_sequence_number_jump_may_be_a_restart() {
    let mut continued = add_root(Trace::tsch());
    continued.broadcast(B, dio_with_max_increase(512)).seq(10);
    continued.keep_alive(B, A).seq(11).acked();
    continued.idle_seconds(5);
    let mut restarted = continued.clone();
    continued.broadcast(B, dio_with_max_increase(1792)).seq(12);
    continued.evaluate().assert_violation("rpl.rank-within-max-increase", B);
    restarted.broadcast(B, dio_with_max_increase(1792)).seq(200);
    restarted.evaluate().assert_no_violation("rpl.rank-within-max-increase");
}

#[test]
fn the_rank_limit_applies_after_a_visit_to_another_dodag() {
    let mut trace = add_root(Trace::tsch());
    trace.broadcast(B, dio_with_max_increase(512));
    trace.broadcast(B, dio_with_max_increase(256).edit_message(|dio| dio.dodag_id = global_address(2)));
    trace.broadcast(B, dio_with_max_increase(1792));
    trace.evaluate().assert_violation("rpl.rank-within-max-increase", B).assert_no_violation("rpl.root-rank");
}

#[test]
fn a_join_request_shows_that_the_lowest_rank_may_have_been_reset() {
    let mut trace = add_root(Trace::tsch());
    trace.broadcast(B, dio_with_max_increase(512));
    trace
        .data(
            B,
            A,
            trace::cojp::join_exchange(2).request().unwrap().to_datagram(link_local_address(2), link_local_address(1)),
        )
        .acked();
    trace.broadcast(B, dio_with_max_increase(1792));
    trace.evaluate().assert_not_exercised("rpl.rank-within-max-increase");
}

#[test]
fn a_wrong_min_hop_rank_increase_of_the_parent_is_not_attributed_to_the_child() {
    let mut trace = build_line_topology();
    repeat_dios(&mut trace, dio(3, 768), dio(2, 512).edit_config(|config| config.min_hop_rank_increase = 512));
    trace.evaluate().assert_no_violation("rpl.rank-above-parent");
}

#[test]
fn keeping_a_parent_of_infinite_rank_is_a_violation() {
    let mut trace = build_line_topology();
    for _ in 0..15 {
        repeat_dios(&mut trace, dio(3, 768), dio(2, u16::MAX));
    }
    trace.evaluate().assert_violation("rpl.rank-follows-parent", C);
}

#[test]
fn unicast_dios_to_other_nodes_do_not_confirm_a_violation() {
    let mut trace = add_root(Trace::tsch());
    join_node(&mut trace, 2, 1, 1024);
    trace.broadcast(B, dio(2, 768)).not_captured();
    trace.keep_alive(B, A).not_captured().acked();
    join_node(&mut trace, 3, 2, 1024);
    for _ in 0..4 {
        trace.data(B, A, dio(2, 1024).to_neighbor(1)).acked();
        trace.idle_seconds(10);
        send_upward_packet(&mut trace, 3, 2);
        trace.broadcast(C, dio(3, 1024));
    }
    trace.evaluate().assert_inconclusive("rpl.rank-above-parent");
}

#[test]
fn dios_sent_under_an_uncaptured_parent_do_not_accumulate() {
    let mut trace = build_line_topology();
    for _ in 0..40 {
        trace.keep_alive(C, A).not_captured().acked();
    }
    trace.broadcast(C, dio(3, 512));
    trace.broadcast(C, dio(3, 512));
    trace.broadcast(B, dio(2, 512));
    trace.idle_seconds(10);
    send_upward_packet(&mut trace, 3, 2);
    trace.broadcast(C, dio(3, 512));
    trace.evaluate().assert_no_violation("rpl.rank-above-parent");
}

#[test]
fn rank_messages_name_the_observed_and_the_expected_rank() {
    let mut trace = build_line_topology();
    repeat_dios(&mut trace, dio(3, 512), dio(2, 512));
    let expected = format!("DIO rank is 512; expected at least 768 (rank 512 of parent {B} + MinHopRankIncrease 256)");
    trace.evaluate().assert_message_contains("rpl.rank-above-parent", &expected);

    let (rule, mut trace) = ("rpl.rank-within-max-increase", add_root(Trace::tsch()));
    let lowest_rank_frame = trace.broadcast(B, dio_with_max_increase(512)).frame_number();
    trace.broadcast(B, dio_with_max_increase(1792));
    let result = trace.evaluate();
    result.assert_message_contains(rule, "DIO rank is 1792; expected at most 1536");
    assert_eq!(result.rule(rule).findings[0].related_frames, [lowest_rank_frame]);
}

#[test]
fn a_node_that_joined_before_the_capture_may_use_an_earlier_rank_of_its_parent() {
    let evaluate_ranks = |parent_dio_count| {
        let mut trace = add_root(Trace::tsch());
        send_upward_packet(&mut trace, 2, 1);
        trace.data(B, A, dio(2, 1024).to_neighbor(1)).acked();
        for index in 0..5 {
            send_upward_packet(&mut trace, 3, 2);
            trace.broadcast(C, dio(3, 1024));
            trace.idle_seconds(10);
            if index < parent_dio_count {
                trace.broadcast(B, dio(2, 1024));
            }
        }
        trace.evaluate()
    };
    evaluate_ranks(1).assert_inconclusive("rpl.rank-above-parent");
    evaluate_ranks(4).assert_violation("rpl.rank-above-parent", C);
}
