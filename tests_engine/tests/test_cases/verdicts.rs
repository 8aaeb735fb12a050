//! Cases that must not cause a false failure, name the wrong node, or pass without evidence.

use tests_engine::Verdict::{Fail, Inconclusive, Pass};
use tests_engine::settings::Waiver;
use trace::ip::{dio, dis};
use trace::sixp::{add, success_response};
use trace::{A, B, C, Trace};

use crate::{
    ADD_TEST, assert_verdict, build_case, build_lossless_trace, build_lossy_trace, build_plan, run_case, run_plan,
};

const CELL: [(u16, u16); 1] = [(3, 5)];
const OTHER_CELL: [(u16, u16); 1] = [(4, 6)];

#[test]
fn a_response_to_an_uncaptured_request_does_not_fail() {
    let mut trace = build_lossless_trace();
    trace.ietf_ie(B, A, add(0, &CELL)).acked();
    trace.ietf_ie(A, B, success_response(0, &CELL)).not_captured().acked();
    trace.ietf_ie(B, A, add(1, &OTHER_CELL)).not_captured().acked();
    trace.ietf_ie(A, B, success_response(1, &OTHER_CELL)).acked();
    assert_verdict(&run_case(ADD_TEST, &trace), Inconclusive, "may be unrelated");
    trace.sixp_transaction(B, A, add(2, &[(5, 7)]), success_response(2, &[(5, 7)]));
    let report = run_case(ADD_TEST, &trace);
    assert_verdict(&report, Inconclusive, "may be unrelated");
    assert_eq!(report.exchanges, [(Pass, 1), (Inconclusive, 1)].into());
}

#[test]
fn a_response_belongs_to_the_latest_request() {
    let mut trace = build_lossless_trace();
    trace.ietf_ie(B, A, add(0, &CELL)).acked();
    trace.idle_seconds(20);
    trace.sixp_transaction(B, A, add(1, &OTHER_CELL), success_response(1, &OTHER_CELL));
    assert_verdict(&run_case(ADD_TEST, &trace), Pass, "");
}

#[test]
fn retransmissions_are_selected_only_if_enabled() {
    let mut trace = Trace::tsch();
    trace.keep_alive(B, A);
    trace.retransmit().acked();
    let twice = "\n- expect: kind == keep_alive\n  repeat: 2";
    assert_verdict(&run_case(&build_case(twice), &trace), Inconclusive, "1 of 2");
    assert_verdict(&run_case(&build_case(&format!("{twice}\n  retransmissions: true")), &trace), Pass, "");
}

#[test]
fn overlapping_exchanges_run_separately_and_the_oldest_is_reported() {
    let mut trace = build_lossless_trace();
    trace.ietf_ie(B, A, add(0, &CELL)).acked();
    trace.ietf_ie(C, A, add(7, &OTHER_CELL)).acked();
    trace.ietf_ie(A, C, success_response(7, &OTHER_CELL)).acked();
    assert_eq!(run_case(ADD_TEST, &trace).roles["node"], C);
    trace.ietf_ie(A, B, success_response(0, &CELL)).acked();
    let report = run_case(ADD_TEST, &trace);
    assert_verdict(&report, Pass, "");
    assert_eq!(report.roles["node"], B);
}

#[test]
fn the_first_step_asserts_on_every_match() {
    let mut trace = Trace::tsch();
    trace.broadcast(A, dio(1, 256));
    trace.broadcast(B, dio(2, 512));
    let text = build_case("\n- expect: kind == dio\n  from: parent\n  assert: rpl.rank == 256\n- expect: kind == dao");
    let report = run_case(&text, &trace);
    assert_verdict(&report, Fail, "rpl.rank is 512");
    assert_eq!(report.roles["parent"], B);
}

#[test]
fn a_missing_packet_fails_only_if_required_and_the_capture_is_lossless() {
    let text = |required| {
        build_case(&format!("\n- expect: kind == dis\n- expect: kind == dio\n  within: 9s\n  required: {required}"))
    };
    for (mut trace, required, verdict) in [
        (build_lossless_trace(), true, Fail),
        (build_lossless_trace(), false, Inconclusive),
        (build_lossy_trace(), true, Inconclusive),
    ] {
        trace.broadcast(B, dis(2));
        assert_verdict(&run_case(&text(required), &trace), Inconclusive, "before the capture ended");
        trace.idle_seconds(15);
        assert_verdict(&run_case(&text(required), &trace), verdict, "within 9s");
    }
}

#[test]
fn a_repeated_request_does_not_extend_a_required_deadline() {
    let mut trace = build_lossless_trace();
    for seqnum in 0..4 {
        trace.ietf_ie(B, A, add(seqnum, &CELL)).acked();
        trace.idle_seconds(10);
    }
    assert_verdict(
        &run_case(&ADD_TEST.replace("within: 30s", "within: 30s\n    required: true"), &trace),
        Fail,
        "within 30s",
    );
}

#[test]
fn never_fails_on_a_packet_within_its_window() {
    let mut trace = build_lossless_trace();
    trace.idle_seconds(30);
    let frame = trace.broadcast(B, dis(2)).frame_number();
    let report = run_case(&build_case("\n- never: kind == dis\n  from: node"), &trace);
    assert_verdict(&report, Fail, &format!("frame {frame}"));
    assert_eq!(report.roles["node"], B);
    assert_verdict(&run_case(&build_case("\n- never: kind == dis\n  for: 20s"), &trace), Pass, "");
}

#[test]
fn never_passes_only_if_it_could_have_matched() {
    let run_never = |rest: &str, trace: &Trace| run_case(&build_case(&format!("\n- never: {rest}")), trace);
    assert_verdict(&run_never("kind == dis", &build_lossless_trace()), Pass, "");
    assert_verdict(&run_never("kind == dis", &build_lossy_trace()), Inconclusive, "may have missed");
    assert_verdict(
        &run_never("kind == dis\n  for: 1h", &build_lossless_trace()),
        Inconclusive,
        "before the duration elapsed",
    );
    assert_verdict(&run_never("rpl.rank < 256", &build_lossless_trace()), Inconclusive, "no packet had the values");
    assert_verdict(
        &run_never("kind == dis and mac.src == node", &build_lossless_trace()),
        Inconclusive,
        "set it with --role",
    );
    assert_verdict(&run_never("kind == dis", &Trace::empty()), Inconclusive, "no network was captured");
    let mut undecrypted = Trace::secured();
    undecrypted.broadcast(B, dis(2));
    undecrypted.settings.dissector.keys.clear();
    assert_verdict(&run_never("kind == dis", &undecrypted), Inconclusive, "not decrypted");
}

#[test]
fn an_unexercised_rule_in_holds_is_inconclusive() {
    let text = build_case("\n- expect: kind == eb\n  holds: [eb.*, sixp.list-*]");
    assert_verdict(&run_case(&text.replace(", sixp", "]\n  unbroken: [sixp"), &Trace::tsch()), Pass, "");
    assert_verdict(&run_case(&text, &Trace::tsch()), Inconclusive, "sixp.list-* was not exercised");
}

/// A responds correctly to B. Then C grants D a cell that was not offered.
fn build_trace_with_one_violator() -> Trace {
    let mut trace = build_lossless_trace();
    trace.sixp_transaction(B, A, add(0, &CELL), success_response(0, &CELL));
    trace.sixp_transaction(trace::D, C, add(0, &CELL), success_response(0, &OTHER_CELL));
    trace
}

#[test]
fn a_violation_by_any_node_fails_holds_with_the_nodes_of_its_exchange() {
    let report = run_case(ADD_TEST, &build_trace_with_one_violator());
    assert_verdict(&report, Fail, &format!("{C} violates sixp.granted-cell-offered"));
    assert_eq!(report.roles.into_iter().collect::<Vec<_>>(), [("node".to_owned(), trace::D), ("parent".to_owned(), C)]);
}

#[test]
fn with_a_bound_role_violations_by_other_nodes_are_ignored() {
    let mut plan = build_plan(ADD_TEST);
    plan.roles.insert("node".to_owned(), B.into());
    assert_verdict(&run_plan(&plan, &build_trace_with_one_violator()), Pass, "");
    plan.roles.insert("node".to_owned(), trace::D.into());
    assert_verdict(&run_plan(&plan, &build_trace_with_one_violator()), Fail, "");
}

#[test]
fn a_waived_violation_passes_and_is_reported() {
    let mut trace = build_trace_with_one_violator();
    trace.settings.waivers.push(Waiver {
        when: None,
        is_user_defined: true,
        rule: "sixp.granted-cell-offered".to_owned(),
        node: Some(C),
        reason: String::new(),
        ..Waiver::default()
    });
    let report = run_case(ADD_TEST, &trace);
    assert_verdict(&report, Pass, "waived: sixp.granted-cell-offered");
    assert_eq!(serde_json::json!(report)["waived"], true);
}

#[test]
fn the_waived_key_is_omitted_unless_a_pass_has_a_waived_violation() {
    let failed = run_case(ADD_TEST, &build_trace_with_one_violator());
    let unanswered = run_case(&build_case("\n- expect: eb\n- verify: Is the lamp on?"), &Trace::tsch());
    assert_eq!((failed.verdict, unanswered.verdict), (Fail, Pass));
    for report in [failed, unanswered] {
        assert_eq!(serde_json::json!(report).get("waived"), None, "{report:#?}");
    }
}

#[test]
fn a_test_applies_only_to_the_networks_that_it_requires() {
    let text = |requirement| format!("requires: {requirement}\n{}", build_case("\n- expect: kind == dis"));
    let (mut tsch, mut csma) = (Trace::tsch(), Trace::csma());
    tsch.broadcast(B, dis(2));
    csma.broadcast(B, dis(2));
    assert_verdict(&run_case(&text("tsch"), &tsch), Pass, "");
    assert_verdict(&run_case(&text("tsch"), &csma), Inconclusive, "only to a TSCH network");
    assert_verdict(&run_case(&text("msf"), &tsch), Inconclusive, "--declare msf");
}

#[test]
fn the_message_of_a_junit_failure_is_the_failing_finding() {
    let mut trace = build_lossless_trace();
    trace.sixp_transaction(B, C, add(0, &[(5, 1)]), success_response(0, &[(6, 1)]));
    let mut report = trace.evaluate().report;
    let rule = report.rules.iter_mut().find(|rule| rule.id == "sixp.granted-cell-offered").unwrap();
    let failing = rule.findings[0].clone();
    rule.findings.insert(0, tests_engine::report::Finding { node: Some(A), verdict: Inconclusive, ..failing });
    assert!(report.to_junit().unwrap().contains(&format!("<failure message=\"fail: {C}")));
}
