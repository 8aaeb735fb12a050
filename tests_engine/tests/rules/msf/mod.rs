//! Rules of MSF.

use tests_engine::model::schedule::autonomous::compute_autonomous_cells;
use tests_engine::settings::Declaration;
use trace::ip::dio;
use trace::sixp::*;
use trace::{A, B, C, Trace, TraceResult};

use crate::fixtures::scheduling::{add_lossless_period, evaluate_transaction, is_waived_for_stack};

const FIRST_CANDIDATES: [(u16, u16); 5] = [(10, 1), (20, 2), (30, 3), (40, 4), (50, 5)];
const SECOND_CANDIDATES: [(u16, u16); 5] = [(11, 1), (21, 2), (31, 3), (41, 4), (51, 5)];

/// An MSF network with root `A`, captured without loss for more than a minute.
fn build_msf_network() -> Trace {
    let mut trace = Trace::with_slotframe(101);
    trace.settings.declared.push(Declaration::Msf.into());
    trace.broadcast(A, dio(1, 256));
    add_lossless_period(&mut trace);
    trace
}

/// `B` has the negotiated cell (10, 1) with `A`.
fn build_network_with_child() -> Trace {
    let mut trace = build_msf_network();
    trace.sixp_transaction(B, A, add(0, &FIRST_CANDIDATES), success_response(0, &FIRST_CANDIDATES[..1]));
    trace
}

fn evaluate_request(request: SixpMessage) -> TraceResult {
    evaluate_transaction(build_network_with_child(), request, success_response(1, &[]))
}

#[test]
fn msf_rules_are_evaluated_only_if_msf_is_declared() {
    let mut trace = build_network_with_child();
    trace.settings.declared.clear();
    trace.evaluate().assert_not_exercised("msf.sfid").assert_not_exercised("msf.slotframe-length");
}

#[test]
fn valid_requests_pass_every_rule() {
    evaluate_request(add(1, &SECOND_CANDIDATES))
        .assert_pass("msf.slotframe-length")
        .assert_pass("msf.sfid")
        .assert_pass("msf.two-step-only")
        .assert_pass("msf.requests-go-up")
        .assert_pass("msf.no-signal")
        .assert_pass("msf.first-add")
        .assert_pass("msf.first-add-one-tx-cell")
        .assert_pass("msf.cell-options")
        .assert_pass("msf.five-candidates")
        .assert_pass("msf.candidate-slots-distinct")
        .assert_pass("msf.candidate-not-slot-zero")
        .assert_pass("msf.candidate-slot-free")
        .assert_pass("msf.candidate-in-range")
        .assert_pass("msf.candidates-vary");
    evaluate_request(delete(1, &FIRST_CANDIDATES[..1])).assert_pass("msf.deletes-one-cell");
    evaluate_request(relocate(1, &FIRST_CANDIDATES[..1], &SECOND_CANDIDATES)).assert_pass("msf.rx-cell-not-relocated");
}

#[test]
fn each_invalid_use_of_sixp_violates_its_rule() {
    evaluate_request(add(1, &SECOND_CANDIDATES).sfid(9)).assert_violation("msf.sfid", B);
    evaluate_request(add(1, &[])).assert_violation("msf.two-step-only", B);
    evaluate_request(signal(1)).assert_violation("msf.no-signal", B);
    evaluate_request(add(1, &SECOND_CANDIDATES).options(TX | RX | SHARED)).assert_violation("msf.cell-options", B);
    evaluate_request(delete(1, &[]).num_cells(2)).assert_violation("msf.deletes-one-cell", B);
    evaluate_request(relocate(1, &FIRST_CANDIDATES[..1], &SECOND_CANDIDATES).options(RX))
        .assert_violation("msf.rx-cell-not-relocated", B);
    build_network_with_child()
        .sixp_transaction(A, B, add(1, &SECOND_CANDIDATES), success_response(1, &[]))
        .evaluate()
        .assert_violation("msf.requests-go-up", A);
}

#[test]
fn each_invalid_candidate_list_violates_its_rule() {
    let add_with_extra_cell = |cell| add(1, &[&SECOND_CANDIDATES[..], &[cell]].concat());
    evaluate_transaction(build_msf_network(), add(0, &FIRST_CANDIDATES[..4]), success_response(0, &[]))
        .assert_violation("msf.first-add", B);
    evaluate_request(add(1, &SECOND_CANDIDATES[..4])).assert_violation("msf.five-candidates", B);
    evaluate_request(add_with_extra_cell((11, 9))).assert_violation("msf.candidate-slots-distinct", B);
    evaluate_request(add_with_extra_cell((0, 9))).assert_violation("msf.candidate-not-slot-zero", B);
    evaluate_request(add_with_extra_cell((10, 9))).assert_violation("msf.candidate-slot-free", B);
    evaluate_request(add_with_extra_cell((101, 9))).assert_violation("msf.candidate-in-range", B);
    evaluate_request(add(1, &FIRST_CANDIDATES)).assert_violation("msf.candidates-vary", B);
}

#[test]
fn list_is_sorted() {
    evaluate_transaction(build_network_with_child(), list(1, 0, 5), response(EOL, 1, &FIRST_CANDIDATES[..2]))
        .assert_pass("msf.list-order");
    evaluate_transaction(
        build_network_with_child(),
        list(1, 0, 5),
        response(EOL, 1, &[FIRST_CANDIDATES[1], FIRST_CANDIDATES[0]]),
    )
    .assert_violation("msf.list-order", A);
}

fn evaluate_request_after_error(error_code: u8, idle_seconds: u32, next_request: SixpMessage) -> TraceResult {
    let mut trace = build_network_with_child();
    trace.sixp_transaction(B, A, add(1, &SECOND_CANDIDATES), response(error_code, 1, &[])).idle_seconds(idle_seconds);
    evaluate_transaction(trace, next_request, success_response(2, &[]))
}

#[test]
fn each_error_code_requires_its_recovery_action() {
    evaluate_request_after_error(ERR_SEQNUM, 1, clear(2)).assert_pass("msf.clear-after-error");
    evaluate_request_after_error(ERR_SEQNUM, 1, add(2, &SECOND_CANDIDATES))
        .assert_violation("msf.clear-after-error", B);
    evaluate_request_after_error(ERR, 1, clear(2)).assert_pass("msf.quarantine");
    evaluate_request_after_error(ERR, 1, add(2, &SECOND_CANDIDATES)).assert_violation("msf.quarantine", B);
    evaluate_request_after_error(ERR_BUSY, 40, add(2, &SECOND_CANDIDATES)).assert_pass("msf.wait-before-retry");
    evaluate_request_after_error(ERR_BUSY, 5, add(2, &SECOND_CANDIDATES)).assert_violation("msf.wait-before-retry", B);
}

#[test]
fn a_parent_switch_adds_before_it_clears() {
    build_network_with_child()
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), success_response(0, &SECOND_CANDIDATES[..1]))
        .evaluate()
        .assert_pass("msf.add-before-clear");
    build_network_with_child()
        .sixp_transaction(B, A, clear(1), success_response(1, &[]))
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), success_response(0, &SECOND_CANDIDATES[..1]))
        .evaluate()
        .assert_violation("msf.add-before-clear", B);
}

#[test]
fn an_add_after_a_clear_with_the_new_parent_is_not_part_of_the_parent_switch() {
    build_network_with_child()
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), success_response(0, &SECOND_CANDIDATES[..1]))
        .sixp_transaction(B, A, clear(1), success_response(1, &[]))
        .sixp_transaction(B, C, add(1, &FIRST_CANDIDATES), response(ERR_SEQNUM, 0, &[]))
        .sixp_transaction(B, C, clear(2), success_response(2, &[]))
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), success_response(0, &SECOND_CANDIDATES[..1]))
        .evaluate()
        .assert_pass("msf.add-before-clear");
}

#[test]
fn a_clear_after_a_failed_add_to_the_new_parent_is_a_violation() {
    build_network_with_child()
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), response(ERR_BUSY, 0, &[]))
        .sixp_transaction(B, A, clear(1), success_response(1, &[]))
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), success_response(0, &SECOND_CANDIDATES[..1]))
        .evaluate()
        .assert_violation("msf.add-before-clear", B);
}

#[test]
fn frames_before_negotiation_use_the_autonomous_cell() {
    let cell = compute_autonomous_cells(A.extended().unwrap_or(0), 101)[0];
    let mut trace = build_msf_network();
    trace.ietf_ie(B, A, add(0, &FIRST_CANDIDATES)).cell(cell.slot, cell.channel).acked();
    trace.ietf_ie(C, A, add(0, &FIRST_CANDIDATES)).cell(cell.slot, cell.channel).acked();
    trace
        .evaluate()
        .assert_pass("msf.autonomous-cell-hash")
        .assert_pass("msf.autonomous-cell-agreed")
        .assert_pass("msf.join-in-autonomous-cell");
    trace.ietf_ie(C, A, add(0, &SECOND_CANDIDATES)).cell(77, 7);
    trace.evaluate().assert_violation("msf.autonomous-cell-hash", C).assert_violation("msf.autonomous-cell-agreed", C);
    build_network_with_child().evaluate().assert_violation("msf.join-in-autonomous-cell", B);
}

#[test]
fn broadcasts_start_after_the_first_negotiated_cell() {
    let mut trace = build_network_with_child();
    trace.eb(B);
    trace.evaluate().assert_pass("msf.broadcasts-after-first-cell");
    trace.eb(C);
    trace.evaluate().assert_violation("msf.broadcasts-after-first-cell", C);
}

#[test]
fn a_first_cell_may_have_been_granted_in_a_short_outage() {
    let mut trace = build_network_with_child();
    trace.ietf_ie(C, A, add(0, &SECOND_CANDIDATES)).not_captured().acked().not_captured();
    trace.ietf_ie(A, C, success_response(0, &SECOND_CANDIDATES[..1])).not_captured().acked().not_captured();
    trace.keep_alive(A, B).acked();
    trace.eb(C);
    trace.evaluate().assert_no_violation("msf.broadcasts-after-first-cell");
}

#[test]
fn broadcasts_use_at_most_a_third_of_the_minimal_cell() {
    let mut trace = Trace::with_slotframe(11);
    trace.settings.declared.push(Declaration::Msf.into());
    trace.evaluate().assert_pass("msf.broadcast-share").assert_violation("msf.slotframe-length", A);
    trace.send_ebs(A, 90);
    trace.evaluate().assert_violation("msf.broadcast-share", A);
}

#[test]
fn an_early_clear_is_related_to_the_later_add() {
    let mut trace = build_network_with_child();
    trace.sixp_transaction(B, A, clear(1), success_response(1, &[]));
    let add_frame = trace.last_frame_number() + 1;
    let result = trace
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES), success_response(0, &SECOND_CANDIDATES[..1]))
        .evaluate();
    assert_eq!(result.rule("msf.add-before-clear").findings[0].related_frames, [add_frame]);
}

#[test]
fn the_first_add_requests_one_transmit_cell() {
    for request in [add(0, &FIRST_CANDIDATES).num_cells(3), add(0, &FIRST_CANDIDATES).options(RX)] {
        evaluate_transaction(build_msf_network(), request, success_response(0, &[]))
            .assert_violation("msf.first-add-one-tx-cell", B);
    }
}

#[test]
fn an_add_to_a_new_parent_is_not_the_first_add() {
    build_network_with_child()
        .sixp_transaction(B, C, add(0, &SECOND_CANDIDATES[..4]).num_cells(2), success_response(0, &[]))
        .evaluate()
        .assert_pass("msf.first-add")
        .assert_pass("msf.first-add-one-tx-cell")
        .assert_violation("msf.five-candidates", B);
}

#[test]
fn candidates_avoid_the_autonomous_cell_and_the_cells_of_other_neighbours() {
    let mut trace = build_msf_network();
    trace.sixp_transaction(C, B, add(0, &FIRST_CANDIDATES), success_response(0, &FIRST_CANDIDATES[..1]));
    trace.ietf_ie(B, A, add(0, &FIRST_CANDIDATES)).acked();
    trace.evaluate().assert_violation("msf.candidate-slot-free", B);
    assert!(is_waived_for_stack(&trace, "openwsn", "msf.candidate-slot-free"));

    let [parent_cell, own_cell] = [A, B].map(|node| compute_autonomous_cells(node.extended().unwrap(), 101)[0]);
    let mut trace = build_msf_network();
    trace.ietf_ie(B, A, add(0, &[(own_cell.slot, 1)])).cell(parent_cell.slot, parent_cell.channel).acked();
    trace.evaluate().assert_violation("msf.candidate-slot-free", B);
    assert!(!is_waived_for_stack(&trace, "openwsn", "msf.candidate-slot-free"));
}

#[test]
fn a_quarantine_continues_after_clear() {
    let mut trace = build_network_with_child();
    trace.sixp_transaction(B, A, add(1, &SECOND_CANDIDATES), response(ERR, 1, &[]));
    trace.sixp_transaction(B, A, clear(2), success_response(2, &[]));
    evaluate_transaction(trace, add(0, &FIRST_CANDIDATES), success_response(0, &[]))
        .assert_violation("msf.quarantine", B);
}

#[test]
fn openwsn_waivers_cover_only_what_the_stack_sends() {
    let (receiver, suffix) = (trace::Address::Extended(0x1415_92cc_0000_0001), 1);
    for (slot, is_waived) in [(1 + suffix % 100, true), (2 + suffix % 100, false)] {
        let mut trace = Trace::with_slotframe(101).with_keys();
        trace.settings.declared.push(Declaration::Msf.into());
        add_lossless_period(&mut trace);
        trace.ietf_ie(B, receiver, add(0, &FIRST_CANDIDATES)).cell(slot, suffix % 16).acked();
        assert_eq!(is_waived_for_stack(&trace, "openwsn", "msf.autonomous-cell-hash"), is_waived);
    }
    for (cells, is_waived) in [(&[(7, 1), (7, 2), (8, 1)][..], true), (&[(7, 1); 5], false)] {
        let mut trace = build_network_with_child();
        trace.ietf_ie(B, A, add(1, cells)).acked();
        assert_eq!(is_waived_for_stack(&trace, "openwsn", "msf.candidate-slots-distinct"), is_waived);
    }
    for (cells, is_waived) in [([(9, 1), (8, 1), (7, 1)], true), ([(8, 1), (9, 1), (7, 1)], false)] {
        let mut trace = build_network_with_child();
        trace.sixp_transaction(B, A, list(1, 0, 5), response(EOL, 1, &cells));
        assert_eq!(is_waived_for_stack(&trace, "openwsn", "msf.list-order"), is_waived);
    }
}
