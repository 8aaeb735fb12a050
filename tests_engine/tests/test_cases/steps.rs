//! The behaviour of each step action on a capture.

use tests_engine::Verdict::{Fail, Inconclusive, Pass, Warn};
use trace::ip::{dao, dio, dis};
use trace::sixp::{ERR_BUSY, add, response, success_response};
use trace::{A, B, C, Trace};

use crate::{
    ADD_TEST, assert_verdict, build_case, build_lossless_trace, build_lossy_trace, build_plan, run_case, run_plan,
};

#[test]
fn an_exchange_passes_with_its_roles_and_frames() {
    let mut trace = Trace::tsch();
    trace.idle_seconds(100);
    let request = trace.ietf_ie(B, A, add(0, &[(3, 5)])).frame_number();
    trace.ack();
    trace.ietf_ie(A, B, success_response(0, &[(3, 5)])).acked();
    let report = run_case(ADD_TEST, &trace);
    assert_verdict(&report, Pass, "");
    assert_eq!((report.roles["node"], report.roles["parent"]), (B, A));
    let frames: Vec<_> = report.steps.iter().map(|step| step.frames.as_slice()).collect();
    assert_eq!(frames, [&[][..], &[request], &[request + 2]]);
    assert_eq!(report.steps[0].text, format!("Make {B} ask {A} for one transmit cell."));
}

#[test]
fn a_false_assertion_shows_its_operands_and_the_context() {
    let mut trace = build_lossless_trace();
    trace.sixp_transaction(B, A, add(4, &[(3, 5)]), success_response(5, &[(3, 5)]));
    let report = run_case(ADD_TEST, &trace);
    assert_verdict(&report, Fail, "sixp.seqnum is 5, request.sixp.seqnum is 4");
    assert_eq!(report.context["request"]["sixp"]["seqnum"], 4);
    assert_eq!(report.context["node"], B.to_string());
}

#[test]
fn a_false_all_shows_its_counterexample() {
    let mut trace = Trace::tsch();
    trace.ietf_ie(B, A, add(0, &[(3, 5), (0, 6)]));
    let text = build_case("\n- expect: sixp\n  assert: all(cell in sixp.cells, cell.slot > 0) and sixp.sfid == 0");
    assert!(run_case(&text, &trace).message.unwrap().ends_with(": cell is {channel:6,slot:0}, cell.slot is 0"));
}

#[test]
fn an_assertion_on_an_absent_field_is_inconclusive() {
    let text = build_case("\n- expect: kind == eb\n  assert: rpl.rank == 256");
    assert_verdict(&run_case(&text, &Trace::tsch()), Inconclusive, "rpl.rank is absent");
}

#[test]
fn a_false_should_warns_and_continues_unless_strict() {
    let text = build_case("\n- expect: kind == eb\n  should: eb.join_metric == 9\n- expect: kind == eb");
    let mut trace = Trace::tsch();
    let report = run_case(&text, &trace);
    assert_verdict(&report, Warn, "eb.join_metric is 0");
    assert_eq!(report.steps[1].verdict, Pass);
    trace.settings.strict = true;
    assert_verdict(&run_case(&text, &trace), Fail, "");
}

#[test]
fn a_repeated_step_asserts_on_each_packet_and_reads_its_previous_values() {
    let text = build_case(
        "
- expect: kind == dio
  from: node
  repeat: 3
  assert: not has(last) or rpl.rank <= last
  let: {last: rpl.rank}",
    );
    let run_with_ranks = |ranks: &[u16]| {
        let mut trace = build_lossless_trace();
        for rank in ranks {
            trace.broadcast(B, dio(2, *rank));
        }
        run_case(&text, &trace)
    };
    assert_eq!(run_with_ranks(&[900, 800, 700]).steps[0].frames.len(), 3);
    assert_verdict(&run_with_ranks(&[900, 800, 700]), Pass, "");
    assert_verdict(&run_with_ranks(&[900, 800, 700, 999]), Fail, "rpl.rank is 999");
    assert_verdict(&run_with_ranks(&[900, 800, 850]), Fail, "last is 800, rpl.rank is 850");
    assert_verdict(&run_with_ranks(&[900, 800]), Inconclusive, "2 of 3 packets");
}

#[test]
fn a_json_schema_selects_packets() {
    let text = build_case(
        "\n- schema: {required: [rpl], properties: {rpl: {properties: {rank: {minimum: 600}}}}}\n  from: node",
    );
    let mut trace = Trace::tsch();
    trace.broadcast(B, dio(2, 512));
    assert_verdict(&run_case(&text, &trace), Inconclusive, "");
    trace.broadcast(C, dio(3, 768));
    assert_eq!(run_case(&text, &trace).roles["node"], C);
}

#[test]
fn a_bound_role_selects_the_exchanges_of_its_node() {
    let mut trace = Trace::tsch();
    trace.broadcast(B, dio(2, 512));
    trace.broadcast(C, dio(3, 768));
    let mut plan = build_plan(&build_case("\n- expect: kind == dio\n  from: node\n  assert: rpl.rank == 512"));
    plan.roles.insert("node".to_owned(), B.into());
    assert_verdict(&run_plan(&plan, &trace), Pass, "");
    plan.roles.insert("node".to_owned(), C.into());
    assert_verdict(&run_plan(&plan, &trace), Fail, "rpl.rank is 768");
    plan.roles.insert("node".to_owned(), trace::D.into());
    assert_verdict(&run_plan(&plan, &trace), Inconclusive, "(role `node`) is not in the capture");
}

#[test]
fn a_parameter_has_a_default_or_is_absent() {
    let text = "
id: test
parameters: {rank: 512, mop: , limit: 1min}
steps:
  - expect: kind == dio and (not has(mop) or rpl.mop == mop)
    within: 2 * limit
    assert: rpl.rank == rank";
    let mut trace = Trace::tsch();
    trace.idle_seconds(100);
    trace.broadcast(B, dio(2, 512));
    let run_with_parameter = |name: &str, value: &str| {
        let mut plan = build_plan(text);
        plan.parameters.insert(name.to_owned(), value.to_owned());
        run_plan(&plan, &trace)
    };
    assert_verdict(&run_case(text, &trace), Pass, "");
    assert_verdict(&run_with_parameter("rank", "0x300"), Fail, "rpl.rank is 512, rank is 768");
    assert_verdict(&run_with_parameter("mop", "2"), Inconclusive, "");
    assert_verdict(&run_with_parameter("limit", "10s"), Inconclusive, "within 20s");
}

#[test]
fn steps_read_the_network_model() {
    let text = build_case(
        "
- expect: kind == dao
  bind: {node: owner(ipv6.src), parent: root()}
- wait: len(cells(node, parent)) == 1
- expect: kind == dio
  from: node
  assert: [parent(node) == parent, rank(node) > rank(parent), 'cells(node)[0].slot == 3']",
    );
    let mut trace = build_lossless_trace();
    trace.broadcast(A, dio(1, 256));
    trace.data(B, A, dao(2, 1)).acked();
    trace.broadcast(B, dio(2, 512));
    assert_verdict(&run_case(&text, &trace), Inconclusive, "step 2: the condition did not become true");
    trace.sixp_transaction(B, A, add(0, &[(3, 5)]), success_response(0, &[(3, 5)]));
    trace.broadcast(B, dio(2, 512));
    assert_verdict(&run_case(&text, &trace), Pass, "");
}

#[test]
fn a_capture_may_end_within_a_wait_that_is_not_required() {
    let mut trace = Trace::tsch();
    trace.broadcast(B, dis(2));
    assert_verdict(
        &run_case(&build_case("\n- expect: kind == dis\n- wait: 20s"), &trace),
        Inconclusive,
        "before the duration elapsed",
    );
    assert_verdict(&run_case(&build_case("\n- expect: kind == dis\n- {wait: 20s, required: false}"), &trace), Pass, "");
}

#[test]
fn a_wait_ignores_packets_until_its_duration_elapses() {
    let text = build_case("\n- wait: 20s\n- expect: kind == dis");
    let mut trace = Trace::tsch();
    trace.broadcast(B, dis(2));
    trace.idle_seconds(30);
    assert_verdict(&run_case(&text, &trace), Inconclusive, "step 2");
    trace.broadcast(B, dis(2));
    assert_verdict(&run_case(&text, &trace), Pass, "");
}

#[test]
fn offline_a_verify_step_is_not_evaluated_and_cannot_pass_alone() {
    let question = "\n- verify: Is the lamp on?";
    assert_verdict(&run_case(&build_case(question), &Trace::tsch()), Inconclusive, "no step was evaluated");
    assert_verdict(
        &run_case(&build_case(&format!("\n- expect: eb{question}")), &Trace::tsch()),
        Pass,
        "step 2: not evaluated",
    );
}

const STATE_MACHINE: &str = r#"
- name: ask
  expect: sixp.code == "add"
  from: node
  to: parent
- first_of:
    - {expect: sixp.code == "success", from: parent, then: pass}
    - {expect: sixp.code == "err_busy", from: parent, then: ask}
  within: 10s
  timeout: silence
- name: silence
  verdict: fail
  description: "{parent} did not answer"
"#;

#[test]
fn first_of_takes_the_branch_that_matches_first() {
    let mut trace = build_lossless_trace();
    trace.sixp_transaction(B, A, add(0, &[(3, 5)]), response(ERR_BUSY, 0, &[]));
    trace.ietf_ie(B, A, add(1, &[(3, 5)])).acked();
    let labels = |trace: &Trace| {
        run_case(&build_case(STATE_MACHINE), trace).steps.into_iter().map(|step| step.step).collect::<Vec<_>>()
    };
    trace.ietf_ie(A, B, success_response(1, &[(3, 5)])).acked();
    assert_eq!(labels(&trace), ["ask", "2", "ask", "2"]);
    assert_verdict(&run_case(&build_case(STATE_MACHINE), &trace), Pass, "");
}

#[test]
fn a_timeout_leads_to_a_verdict_only_if_the_capture_is_lossless() {
    for (mut trace, verdict, message) in [
        (build_lossless_trace(), Fail, format!("{A} did not answer")),
        (build_lossy_trace(), Inconclusive, "may have missed".to_owned()),
    ] {
        trace.ietf_ie(B, A, add(0, &[(3, 5)])).acked();
        trace.idle_seconds(20);
        assert_verdict(&run_case(&build_case(STATE_MACHINE), &trace), verdict, &message);
    }
}

#[test]
fn an_infinite_loop_stops_at_the_step_limit() {
    let text = build_case("\n- name: again\n  stimulus: Press the button.\n  then: again");
    assert_verdict(&run_case(&text, &Trace::tsch()), Inconclusive, "without ending");
}
