//! ICMPv6 echo replies.

use trace::ip::{Echo, Ipv6Packet, echo_reply, echo_request, link_local_address};
use trace::{A, B, C, Trace, TraceResult};

use crate::fixtures::payloads::{add_missed_frame, build_line_topology};

const ID_AND_SEQUENCE: &str = "echo.reply-repeats-numbers";
const DATA: &str = "echo.reply-repeats-data";
const SOURCE: &str = "echo.reply-from-address-asked";

fn add_echo_exchange(trace: &mut Trace, sequence: u16, reply: Ipv6Packet<Echo>) {
    let request = echo_request(1, 3, sequence).source_route(&[2_u8]);
    trace.data(A, B, &request).acked();
    trace.data(B, C, request.forwarded()).acked();
    trace.data(C, B, &reply).acked();
    trace.data(B, A, reply.forwarded()).acked();
}

fn evaluate_reply(reply: Ipv6Packet<Echo>) -> TraceResult {
    let mut trace = build_line_topology();
    add_echo_exchange(&mut trace, 1, reply);
    trace.evaluate()
}

#[test]
fn a_conforming_echo_reply_passes() {
    evaluate_reply(echo_reply(3, 1, 1)).assert_pass(ID_AND_SEQUENCE).assert_pass(DATA).assert_pass(SOURCE);
}

#[test]
fn a_modified_reply_is_attributed_to_the_responder() {
    evaluate_reply(echo_reply(3, 1, 2)).assert_violation(ID_AND_SEQUENCE, C);
    evaluate_reply(echo_reply(3, 1, 1).identifier(9)).assert_violation(ID_AND_SEQUENCE, C);
    evaluate_reply(echo_reply(3, 1, 1).data(b"pin")).assert_violation(DATA, C).assert_pass(ID_AND_SEQUENCE);
    evaluate_reply(echo_reply(link_local_address(3), 1, 1)).assert_violation(SOURCE, C);
}

#[test]
fn a_reply_to_a_possibly_uncaptured_request_is_not_a_violation() {
    let evaluate_after_loss = |reply: Ipv6Packet<Echo>| {
        let mut trace = build_line_topology();
        trace.data(A, B, echo_request(1, 2, 1)).acked();
        add_missed_frame(&mut trace);
        trace.data(B, A, reply).acked();
        trace.evaluate()
    };
    evaluate_after_loss(echo_reply(2, 1, 2)).assert_not_exercised(ID_AND_SEQUENCE);
    evaluate_after_loss(echo_reply(2, 1, 1).data(b"other")).assert_inconclusive(DATA);
}

#[test]
fn a_reply_is_not_checked_if_a_request_and_its_ack_were_not_captured() {
    let mut trace = build_line_topology();
    trace.data(A, B, echo_request(1, 2, 1)).acked();
    trace.data(A, B, echo_request(1, 2, 2)).not_captured().acked().not_captured();
    trace.keep_alive(A, B).acked();
    trace.data(B, A, echo_reply(2, 1, 2)).acked();
    trace.evaluate().assert_not_exercised(ID_AND_SEQUENCE);
}

#[test]
fn incrementing_sequence_numbers_prove_a_data_mismatch_despite_sniffer_loss() {
    let mut trace = build_line_topology();
    add_missed_frame(&mut trace);
    add_echo_exchange(&mut trace, 1, echo_reply(3, 1, 1));
    add_echo_exchange(&mut trace, 2, echo_reply(3, 1, 2).data(b"pong"));
    trace.evaluate().assert_violation(DATA, C);
}

#[test]
fn a_reply_from_another_interface_identifier_is_attributed_to_the_responder() {
    evaluate_reply(echo_reply(99, 1, 1)).assert_violation(SOURCE, C);
    evaluate_reply(echo_reply(link_local_address(99), 1, 1)).assert_violation(SOURCE, C);
}

#[test]
fn a_reply_to_an_anycast_or_multicast_request_has_a_unicast_source() {
    let mut trace = build_line_topology();
    trace.data(A, B, echo_request(1, 0, 1)).acked();
    trace.data(B, A, echo_reply(2, 1, 1)).acked();
    trace.broadcast(A, echo_request(link_local_address(1), trace::ip::ALL_RPL_NODES, 2));
    trace.data(A, B, echo_request(1, 2, 2)).acked();
    trace.data(B, A, echo_reply(link_local_address(2), link_local_address(1), 2)).acked();
    trace.evaluate().assert_no_violation(SOURCE).assert_pass(DATA);
}

#[test]
fn a_reply_to_a_missed_request_with_reused_numbers_is_not_checked() {
    let mut trace = build_line_topology();
    add_echo_exchange(&mut trace, 1, echo_reply(3, 1, 1));
    add_echo_exchange(&mut trace, 2, echo_reply(3, 1, 2));
    trace.data(B, C, echo_request(1, 3, 1).data(b"next")).not_captured().acked();
    trace.data(C, B, echo_reply(3, 1, 1).data(b"next")).acked();
    trace.evaluate().assert_pass(DATA);
}

#[test]
fn a_reply_to_an_earlier_request_of_the_series_needs_coverage_before_the_captured_request() {
    let evaluate_sequence = |sequence| {
        let mut trace = build_line_topology();
        trace.data(A, B, echo_request(1, 2, 4)).not_captured().acked();
        trace.idle_seconds(30);
        trace.data(A, B, echo_request(1, 2, 5)).acked();
        trace.data(B, A, echo_reply(2, 1, sequence)).acked();
        trace.evaluate()
    };
    evaluate_sequence(4).assert_not_exercised(ID_AND_SEQUENCE);
    evaluate_sequence(5).assert_pass(ID_AND_SEQUENCE);
}

#[test]
fn a_skipped_sequence_number_after_the_reply_shows_the_missed_request() {
    let evaluate_with_second_request = |is_request_sent: bool| {
        let mut trace = build_line_topology();
        trace.data(A, B, echo_request(1, 2, 1)).acked();
        if is_request_sent {
            trace.data(A, B, echo_request(1, 2, 2)).not_captured().acked().not_captured();
        }
        trace.data(B, A, echo_reply(2, 1, 2)).acked();
        trace.keep_alive(A, B).acked();
        trace.evaluate()
    };
    evaluate_with_second_request(true).assert_inconclusive(ID_AND_SEQUENCE);
    evaluate_with_second_request(false).assert_violation(ID_AND_SEQUENCE, B);
}

#[test]
fn a_reply_to_a_reply_is_a_violation_unless_an_equal_request_may_explain_it() {
    let rule = "echo.reply-not-answered";
    let evaluate_exchanges = |add_request: fn(&mut Trace, u16)| {
        let mut trace = build_line_topology();
        for sequence in 1..5 {
            trace.data(B, A, echo_request(2, 1, sequence)).acked();
            trace.data(A, B, echo_reply(1, 2, sequence)).acked();
            add_request(&mut trace, sequence);
            trace.data(B, A, echo_reply(2, 1, sequence)).acked();
        }
        trace.evaluate()
    };
    evaluate_exchanges(|_, _| {}).assert_violation(rule, B);
    evaluate_exchanges(|trace, sequence| _ = trace.data(A, B, echo_request(1, 2, sequence)).acked()).assert_pass(rule);
    evaluate_exchanges(|trace, sequence| _ = trace.data(A, B, echo_request(1, 2, sequence)).not_captured().acked())
        .assert_no_violation(rule);
}

#[test]
fn a_reply_is_not_compared_with_an_older_request_if_a_newer_one_has_its_data() {
    let mut trace = build_line_topology();
    trace.data(A, B, echo_request(1, 2, 1).data(b"old")).acked();
    trace.data(B, A, echo_reply(2, 1, 1).data(b"old")).acked();
    trace.data(A, B, echo_request(link_local_address(9), link_local_address(2), 1).data(b"new")).acked();
    trace.data(B, A, echo_reply(2, 1, 1).data(b"new")).acked();
    trace.evaluate().assert_no_violation(DATA);
}
