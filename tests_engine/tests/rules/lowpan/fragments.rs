//! 6LoWPAN fragmentation.

use trace::ip::udp;
use trace::lowpan::{first_fragment, split_into_fragments, subsequent_fragment};
use trace::{A, B, C, Trace, TraceResult};

use crate::fixtures::payloads::{add_missed_frame, build_line_topology};

const DATAGRAM_SIZE: usize = 168;
const RULES: [&str; 8] = [
    "lowpan.first-fragment-aligned",
    "lowpan.later-fragment-aligned",
    "lowpan.fragment-within-size",
    "lowpan.fragments-count-uncompressed",
    "lowpan.second-fragment-abuts",
    "lowpan.fragments-agree",
    "lowpan.tag-not-reused",
    "lowpan.size-not-too-large",
];

/// A datagram of `DATAGRAM_SIZE` bytes, which is 4 bytes shorter when compressed.
fn build_packet() -> Vec<u8> {
    udp(2, 1, &[7; 120]).encode()
}

fn send_fragments(trace: &mut Trace, payloads: Vec<Vec<u8>>) {
    for payload in payloads {
        trace.data(B, A, payload).acked();
    }
}

fn evaluate_fragments(payloads: Vec<Vec<u8>>) -> TraceResult {
    let mut trace = build_line_topology();
    send_fragments(&mut trace, payloads);
    trace.evaluate()
}

#[test]
fn conforming_fragments_pass_every_rule() {
    let mut trace = build_line_topology();
    send_fragments(&mut trace, split_into_fragments(&build_packet(), DATAGRAM_SIZE, 1, 64));
    trace.data(B, A, split_into_fragments(&build_packet(), DATAGRAM_SIZE, 2, 64).remove(0));
    trace.retransmit().acked();
    let result = trace.evaluate();
    for rule in RULES {
        result.assert_pass(rule);
    }
}

#[test]
fn fragments_end_on_a_multiple_of_eight_and_within_the_size() {
    evaluate_fragments(vec![first_fragment(DATAGRAM_SIZE, 1, &build_packet()[..61])])
        .assert_violation("lowpan.first-fragment-aligned", B);
    evaluate_fragments(vec![subsequent_fragment(DATAGRAM_SIZE, 1, 64, &[7; 61])])
        .assert_violation("lowpan.later-fragment-aligned", B);
    evaluate_fragments(vec![subsequent_fragment(DATAGRAM_SIZE, 1, 128, &[7; 41])])
        .assert_violation("lowpan.fragment-within-size", B);
}

#[test]
fn counting_compressed_bytes_is_reported_on_the_first_fragment() {
    let (rule, first) = ("lowpan.fragments-count-uncompressed", build_line_topology().last_frame_number() + 1);
    evaluate_fragments(split_into_fragments(&build_packet(), build_packet().len(), 1, 64))
        .assert_violation(rule, B)
        .assert_frames(rule, &[first])
        .assert_pass(RULES[4]);
}

#[test]
fn an_unreached_datagram_size_is_a_violation_only_if_the_packet_is_complete() {
    let evaluate_oversized = |bytes: &[u8]| {
        evaluate_fragments(vec![
            first_fragment(DATAGRAM_SIZE + 40, 1, &bytes[..100]),
            subsequent_fragment(DATAGRAM_SIZE + 40, 1, 104, &bytes[100..]),
        ])
    };
    evaluate_oversized(&build_packet())
        .assert_violation("lowpan.size-not-too-large", B)
        .assert_message_contains("lowpan.size-not-too-large", "datagram size is 208; expected 168");
    evaluate_oversized(&udp(2, 1, &[7; 160]).encode()[..164]).assert_not_exercised("lowpan.size-not-too-large");
}

#[test]
fn a_second_fragment_starts_where_the_first_ends() {
    let (first, rest) = (build_packet()[..60].to_vec(), build_packet()[60..].to_vec());
    let payloads =
        vec![first_fragment(DATAGRAM_SIZE + 8, 1, &first), subsequent_fragment(DATAGRAM_SIZE + 8, 1, 72, &rest)];
    evaluate_fragments(payloads)
        .assert_violation("lowpan.second-fragment-abuts", B)
        .assert_no_violation("lowpan.fragments-count-uncompressed");
}

#[test]
fn a_different_tag_is_a_violation_only_if_no_first_fragment_can_be_missing() {
    let payloads = vec![
        split_into_fragments(&build_packet(), DATAGRAM_SIZE, 1, 64).remove(0),
        split_into_fragments(&build_packet(), DATAGRAM_SIZE, 2, 64).remove(1),
    ];
    evaluate_fragments(payloads.clone()).assert_violation("lowpan.fragments-agree", B);
    let mut trace = build_line_topology();
    add_missed_frame(&mut trace);
    send_fragments(&mut trace, payloads);
    trace.evaluate().assert_inconclusive("lowpan.fragments-agree");
}

#[test]
fn tag_reuse_is_a_violation_if_immediate_or_repeated() {
    let evaluate_tag_reuse = |datagram_count: usize, pause_seconds: u32| {
        let mut trace = build_line_topology();
        for _ in 0..datagram_count {
            send_fragments(&mut trace, split_into_fragments(&build_packet(), DATAGRAM_SIZE, 0, 64));
            trace.idle_seconds(pause_seconds);
        }
        trace.evaluate()
    };
    evaluate_tag_reuse(2, 1).assert_violation("lowpan.tag-not-reused", B);
    evaluate_tag_reuse(2, 30).assert_inconclusive("lowpan.tag-not-reused");
    evaluate_tag_reuse(2, 70).assert_pass("lowpan.tag-not-reused");
    evaluate_tag_reuse(3, 70).assert_violation("lowpan.tag-not-reused", B);
}

#[test]
fn a_forwarded_defect_is_attributed_to_the_original_sender() {
    let mut trace = build_line_topology();
    trace.data(C, B, subsequent_fragment(DATAGRAM_SIZE, 1, 128, &[7; 41])).acked();
    trace.data(B, A, subsequent_fragment(DATAGRAM_SIZE, 9, 128, &[7; 41])).acked();
    trace.evaluate().assert_violation("lowpan.fragment-within-size", C);
}

#[test]
fn a_new_defect_is_attributed_to_the_router() {
    let mut trace = build_line_topology();
    trace.data(C, B, subsequent_fragment(DATAGRAM_SIZE, 1, 128, &[7; 41])).acked();
    trace.data(B, A, subsequent_fragment(DATAGRAM_SIZE, 9, 64, &[7; 41])).acked();
    trace.evaluate().assert_violation("lowpan.later-fragment-aligned", B);
}

#[test]
fn a_defect_that_may_come_from_an_uncaptured_frame_is_inconclusive() {
    let mut trace = build_line_topology();
    trace.data(C, B, subsequent_fragment(DATAGRAM_SIZE, 1, 64, &[7; 64])).acked();
    trace.data(C, B, subsequent_fragment(DATAGRAM_SIZE, 1, 128, &[7; 41])).not_captured().acked();
    trace.data(B, A, subsequent_fragment(DATAGRAM_SIZE, 9, 128, &[7; 41])).acked();
    trace.evaluate().assert_inconclusive("lowpan.fragment-within-size");
}

#[test]
fn a_second_fragment_that_overlaps_the_first_is_a_violation_without_reassembly() {
    let payloads = vec![
        first_fragment(DATAGRAM_SIZE, 1, &build_packet()[..60]),
        subsequent_fragment(DATAGRAM_SIZE, 1, 16, &[7; 64]),
    ];
    evaluate_fragments(payloads).assert_violation("lowpan.second-fragment-abuts", B);
}

#[test]
fn the_6lorhs_of_a_first_fragment_do_not_overlap_the_second() {
    // The page 1 dispatch, and an SRH-6LoRH with one entry of 16 bytes.
    let first = [&[0xf1, 0x80, 4][..], &[0x20; 16], &build_packet()[..60]].concat();
    let payloads = vec![first_fragment(DATAGRAM_SIZE, 1, &first), subsequent_fragment(DATAGRAM_SIZE, 1, 64, &[7; 64])];
    evaluate_fragments(payloads).assert_no_violation("lowpan.second-fragment-abuts");
}

#[test]
fn a_first_fragment_may_be_repeated_with_a_new_sequence_number() {
    let mut payloads = split_into_fragments(&build_packet(), DATAGRAM_SIZE, 1, 64);
    payloads.insert(0, payloads[0].clone());
    payloads.extend(split_into_fragments(&build_packet(), DATAGRAM_SIZE, 2, 64));
    evaluate_fragments(payloads).assert_pass("lowpan.tag-not-reused");
}

#[test]
fn consecutive_fragments_neither_overlap_nor_leave_a_small_gap() {
    let rule = "lowpan.later-fragments-contiguous";
    let evaluate_offset = |offset| {
        evaluate_fragments(vec![
            subsequent_fragment(400, 1, 64, &[7; 64]),
            subsequent_fragment(400, 1, offset, &[7; 64]),
        ])
    };
    evaluate_offset(128).assert_pass(rule);
    evaluate_offset(120).assert_violation(rule, B);
    evaluate_offset(136).assert_violation(rule, B);
    evaluate_offset(192).assert_no_violation(rule);
    evaluate_offset(64).assert_no_violation(rule);
}

#[test]
fn a_gap_after_the_first_fragment_is_reported_without_reassembly() {
    let first = first_fragment(DATAGRAM_SIZE, 1, &build_packet()[..60]);
    evaluate_fragments(vec![first, subsequent_fragment(DATAGRAM_SIZE, 1, 72, &[7; 64])])
        .assert_violation("lowpan.second-fragment-abuts", B);
}

#[test]
fn a_datagram_fits_only_if_the_network_has_carried_a_frame_of_its_size() {
    let rule = "lowpan.fragmented-only-if-needed";
    let evaluate_after_payload = |payload_length| {
        let mut trace = build_line_topology();
        trace.data(A, B, udp(1, 2, &vec![7; payload_length])).acked();
        for tag in 1..4 {
            send_fragments(&mut trace, split_into_fragments(&udp(2, 1, &[7; 50]).encode(), 98, tag, 64));
        }
        trace.evaluate()
    };
    evaluate_after_payload(50).assert_violation(rule, B);
    evaluate_after_payload(49).assert_pass(rule);
}
