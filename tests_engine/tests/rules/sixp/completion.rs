//! Transactions that lack their response or their confirmation.

use tests_engine::settings::Declaration;
use trace::sixp::*;
use trace::{A, B, Trace};

use crate::fixtures::scheduling::{ALLOCATED_CELLS, build_lossless_network};

const ANSWERED: &str = "sixp.request-answered";

#[test]
fn responses_to_one_command_do_not_excuse_another_command() {
    let build_trace = |answers_every_second_add: bool| {
        let mut trace = build_lossless_network();
        for round in 0..6 {
            trace.ietf_ie(B, A, add(0, &ALLOCATED_CELLS)).acked();
            if answers_every_second_add && round % 2 == 1 {
                trace.ietf_ie(A, B, success_response(0, &[])).acked();
            }
            trace.idle_seconds(20);
            trace.sixp_transaction(B, A, clear(1), success_response(1, &[]));
        }
        trace.idle_seconds(61);
        trace
    };
    build_trace(false).evaluate().assert_violation(ANSWERED, A).assert_message_contains(ANSWERED, "6P add request");
    build_trace(true).evaluate().assert_pass(ANSWERED);
}

#[test]
fn missed_responses_are_no_violation() {
    let mut trace = build_lossless_network();
    for seqnum in 0..5 {
        trace.ietf_ie(B, A, count(seqnum)).acked();
        trace.ietf_ie(A, B, count_response(seqnum, 0)).not_captured().acked();
        trace.idle_seconds(40);
    }
    trace.evaluate().assert_not_exercised(ANSWERED);
}

#[test]
fn a_three_step_transaction_is_confirmed() {
    let build_trace = |is_confirmed: bool| {
        let mut trace = build_lossless_network();
        for seqnum in 0..3 {
            let cells = [(u16::from(seqnum) + 3, 5)];
            trace.sixp_transaction(B, A, add(seqnum, &[]), success_response(seqnum, &cells));
            if is_confirmed {
                trace.ietf_ie(B, A, confirmation(SUCCESS, seqnum, &cells)).acked();
            }
            trace.idle_seconds(61);
        }
        trace.keep_alive(B, A).acked();
        trace
    };
    build_trace(true).evaluate().assert_pass("sixp.response-confirmed");
    build_trace(false).evaluate().assert_violation("sixp.response-confirmed", B);
}

#[test]
fn seqnum_does_not_wrap_to_zero() {
    let evaluate_seqnum = |seqnum| {
        let mut trace = build_lossless_network();
        trace.keep_alive(B, A).acked();
        trace.sixp_transaction(B, A, count(255), count_response(255, 0));
        trace.ietf_ie(B, A, count(seqnum)).acked();
        trace.evaluate()
    };
    evaluate_seqnum(1).assert_pass("sixp.seqnum-steps-by-one");
    evaluate_seqnum(0).assert_violation("sixp.seqnum-steps-by-one", B);
}

#[test]
fn an_msf_node_repeats_a_failed_first_add() {
    let evaluate_trace = |add_reaction: fn(&mut Trace)| {
        let mut trace = build_lossless_network();
        trace.settings.declared.push(Declaration::Msf.into());
        trace.broadcast(A, trace::ip::dio(1, 256));
        trace.sixp_transaction(B, A, add(0, &ALLOCATED_CELLS), response(ERR_BUSY, 0, &[]));
        trace.data(B, A, trace::ip::udp(2, 1, b"hi").rpi(trace::ip::Rpi::up(512))).acked();
        trace.idle_seconds(45);
        add_reaction(&mut trace);
        trace.idle_seconds(360);
        trace.keep_alive(B, A).acked();
        trace.evaluate()
    };
    let rule = "msf.failed-add-repeated";
    evaluate_trace(|_| {}).assert_violation(rule, B);
    evaluate_trace(|trace| _ = trace.ietf_ie(B, A, add(1, &ALLOCATED_CELLS)).acked()).assert_pass(rule);
}

#[test]
fn a_request_is_not_answered_with_a_confirmation() {
    const RULE: &str = "sixp.response-has-response-type";
    let evaluate_replies = |build_reply: fn(u8) -> SixpMessage| {
        let mut trace = build_lossless_network();
        for seqnum in 0..2 {
            trace.idle_seconds(70);
            trace.sixp_transaction(B, A, count(seqnum), build_reply(seqnum));
        }
        trace.evaluate()
    };
    evaluate_replies(|seqnum| count_response(seqnum, 0)).assert_pass(RULE);
    evaluate_replies(|seqnum| confirmation(0, seqnum, &[])).assert_violation(RULE, A);
}
