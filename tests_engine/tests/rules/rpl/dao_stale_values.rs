//! Counters and addresses in DAOs, DAO-ACKs and DIOs that are wrong only in some messages.

use trace::ip::{dao_ack, dio, link_local_address};
use trace::{A, B, C, TraceResult};

use crate::fixtures::downward::{NON_STORING, STORING, build_dao, build_diamond, send_packet, send_upward_traffic};
use crate::fixtures::routing::{repeat_after, send_upward_packet};

/// Node 3 sends DAOs that differ only in their DAOSequence, each followed by `round_count` rounds of 10 s.
fn evaluate_sequences(sequences: &[u8], round_count: u32) -> TraceResult {
    let mut trace = build_diamond(NON_STORING);
    for sequence in sequences {
        send_packet(
            &mut trace,
            3,
            2,
            build_dao(NON_STORING, 3, 2, 240, 30).edit_message(|dao| dao.sequence = *sequence),
        );
        send_upward_traffic(&mut trace, 2, round_count);
    }
    trace.evaluate()
}

#[test]
fn a_repeated_dao_does_not_have_a_lower_sequence() {
    evaluate_sequences(&[243, 242, 245, 244, 247, 246], 1).assert_violation("dao.sequence-rises", C);
    evaluate_sequences(&[243, 243, 245, 245, 247, 247], 1).assert_pass("dao.sequence-rises");
}

#[test]
fn a_new_dao_does_not_decrement_the_sequence() {
    evaluate_sequences(&[239, 238], 8).assert_violation("dao.sequence-rises", C);
    evaluate_sequences(&[241, 242, 241], 8).assert_pass("dao.sequence-rises");
}

#[test]
fn the_sequence_leaves_the_linear_region_after_255() {
    evaluate_sequences(&[255, 240], 8).assert_violation("dao.counter-wraps-to-zero", C);
    evaluate_sequences(&[255, 0], 8).assert_pass("dao.counter-wraps-to-zero");
    evaluate_sequences(&[250, 240], 8).assert_no_violation("dao.counter-wraps-to-zero");
}

#[test]
fn a_correct_dao_ack_does_not_hide_the_wrong_ones() {
    let mut trace = build_diamond(STORING);
    send_upward_traffic(&mut trace, 2, 8);
    for sequence in 241..244 {
        for ack_sequences in [&[sequence + 8][..], &[sequence, sequence + 9]] {
            send_packet(&mut trace, 3, 2, build_dao(STORING, 3, 2, sequence, 30).ack_request());
            for ack_sequence in ack_sequences {
                let ack = dao_ack(3, *ack_sequence).src(link_local_address(2)).to_neighbor(3);
                send_packet(&mut trace, 2, 3, ack);
            }
            send_upward_traffic(&mut trace, 2, 1);
        }
    }
    trace.evaluate().assert_violation("dao.ack-echoes-dao", B);
}

#[test]
fn a_dao_with_the_former_parent_address_does_not_register_the_new_parent() {
    let evaluate_parent_address = |parent| {
        let mut trace = build_diamond(NON_STORING);
        send_packet(&mut trace, 3, 2, build_dao(NON_STORING, 3, 2, 241, 30));
        send_upward_traffic(&mut trace, 2, 4);
        send_packet(&mut trace, 3, 4, build_dao(NON_STORING, 3, parent, 242, 30).ack_request());
        send_upward_traffic(&mut trace, 4, 30);
        trace.evaluate()
    };
    evaluate_parent_address(2).assert_violation("dao.follows-parent-change", C);
    evaluate_parent_address(4).assert_pass("dao.follows-parent-change");
}

#[test]
fn a_prompt_dao_shows_that_the_node_received_the_new_dtsn() {
    let evaluate_increments = |is_followed| {
        let mut trace = build_diamond(NON_STORING);
        for dtsn in 241..245 {
            trace.broadcast(A, dio(1, 256).edit_message(|dio| dio.dtsn = dtsn));
            send_packet(&mut trace, 2, 1, build_dao(NON_STORING, 2, 1, dtsn, 30));
            repeat_after(&mut trace, 8, 10, |trace| {
                send_upward_packet(trace, 2, 1);
            });
            trace.broadcast(B, dio(2, 512).edit_message(|dio| dio.dtsn = if is_followed { dtsn } else { 240 }));
            repeat_after(&mut trace, 4, 10, |trace| {
                send_upward_packet(trace, 2, 1);
            });
        }
        trace.evaluate()
    };
    evaluate_increments(false).assert_violation("rpl.dtsn-follows-parent", B);
    evaluate_increments(true).assert_pass("rpl.dtsn-follows-parent");
}

#[test]
fn a_looping_dao_of_an_unknown_node_is_not_attributed_to_its_forwarder() {
    let mut trace = build_diamond(NON_STORING);
    send_packet(&mut trace, 3, 2, build_dao(NON_STORING, 3, 2, 248, 30));
    for (sequence, hop_limit) in [(247, 61), (246, 59), (245, 57), (244, 55)] {
        send_packet(&mut trace, 3, 2, build_dao(NON_STORING, 7, 2, sequence, 30).hop_limit(hop_limit));
    }
    trace.evaluate().assert_no_violation("dao.sequence-rises");
}
