//! The format of a single 6P message.

use trace::sixp::*;
use trace::{A, Address, B, Trace, TraceResult};

fn evaluate_message(message: SixpMessage) -> TraceResult {
    let mut trace = Trace::tsch();
    trace.ietf_ie(B, A, message).acked();
    trace.evaluate()
}

#[test]
fn a_valid_request_passes_the_format_rules() {
    evaluate_message(relocate(1, &[(3, 5)], &[(4, 6)]))
        .assert_pass("sixp.sub-id")
        .assert_pass("sixp.well-formed")
        .assert_pass("sixp.version")
        .assert_pass("sixp.reserved-zero")
        .assert_pass("sixp.acknowledged-unicast")
        .assert_pass("sixp.cell-options-valid")
        .assert_pass("sixp.enough-candidates")
        .assert_pass("sixp.relocation-list");
}

#[test]
fn each_header_error_violates_its_rule() {
    evaluate_message(count(0).sub_id(201)).assert_violation("sixp.sub-id", B);
    evaluate_message(count(0).flags(1)).assert_violation("sixp.version", B);
    evaluate_message(count(0).flags(0x40)).assert_violation("sixp.reserved-zero", B);
    evaluate_message(count(0).flags(0x30)).assert_violation("sixp.well-formed", B);
    evaluate_message(add(0, &[(3, 5)]).append_bytes(&[1])).assert_violation("sixp.well-formed", B);
}

#[test]
fn each_request_error_violates_its_rule() {
    evaluate_message(add(0, &[(3, 5)]).options(SHARED)).assert_violation("sixp.cell-options-valid", B);
    evaluate_message(add(0, &[(3, 5)]).num_cells(2)).assert_violation("sixp.enough-candidates", B);
    evaluate_message(relocate(0, &[], &[(4, 6)])).assert_violation("sixp.relocation-list", B);
}

#[test]
fn sixp_is_an_acknowledged_unicast() {
    let mut trace = Trace::tsch();
    trace.ietf_ie(B, Address::BROADCAST, count(0));
    trace.evaluate().assert_violation("sixp.acknowledged-unicast", B);
}

#[test]
fn sixp_is_secured() {
    evaluate_message(count(0)).assert_violation("sixp.secured", B);
    let mut trace = Trace::secured();
    trace.ietf_ie(B, A, count(0)).acked();
    trace.evaluate().assert_pass("sixp.secured");
}
