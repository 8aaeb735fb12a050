//! A passive test evaluates every exchange, for every binding of its roles.

use tests_engine::Verdict::{self, Error, Fail, Inconclusive, Pass};
use tests_engine::test_cases::{Runner, TestReport};
use trace::ip::udp;
use trace::sixp::{add, success_response};
use trace::{A, Address, B, C, D, Trace};

use crate::{
    ADD_TEST, assert_verdict, build_case, build_lossless_trace, build_lossy_trace, build_plan, run_case, run_plan,
};

/// Adds a transaction for the cell `(slot, 1)`, which is granted with `response_seqnum`.
fn add_transaction(trace: &mut Trace, (node, parent): (Address, Address), seqnum: u8, response_seqnum: u8, slot: u16) {
    trace.sixp_transaction(node, parent, add(seqnum, &[(slot, 1)]), success_response(response_seqnum, &[(slot, 1)]));
}

fn list_counts(report: &TestReport) -> Vec<(Verdict, u64)> {
    report.exchanges.iter().map(|(verdict, count)| (*verdict, *count)).collect()
}

#[test]
fn one_failing_exchange_among_many_fails_the_test_with_its_nodes_and_frames() {
    let mut trace = build_lossless_trace();
    (0..50).for_each(|seqnum| add_transaction(&mut trace, (B, A), seqnum, seqnum, u16::from(seqnum) + 1));
    add_transaction(&mut trace, (D, C), 0, 9, 3);
    let response_frame = trace.last_frame_number() - 1;
    add_transaction(&mut trace, (B, A), 50, 50, 60);
    let report = run_case(ADD_TEST, &trace);
    assert_verdict(&report, Fail, "sixp.seqnum is 9");
    assert_eq!(list_counts(&report), [(Pass, 51), (Fail, 1)]);
    assert_eq!(
        (report.roles["node"], report.roles["parent"], &report.steps[2].frames[..]),
        (D, C, &[response_frame][..])
    );
}

#[test]
fn an_exchange_that_the_capture_cuts_off_does_not_spoil_a_pass() {
    let mut trace = build_lossless_trace();
    add_transaction(&mut trace, (B, A), 0, 0, 3);
    trace.ietf_ie(C, A, add(0, &[(4, 1)])).acked();
    let report = run_case(ADD_TEST, &trace);
    assert_eq!((report.verdict, list_counts(&report)), (Pass, vec![(Pass, 1), (Inconclusive, 1)]));
}

#[test]
fn a_false_assertion_that_sniffer_loss_may_explain_prevents_a_pass() {
    let mut trace = build_lossy_trace();
    add_transaction(&mut trace, (B, A), 0, 0, 3);
    add_transaction(&mut trace, (C, A), 0, 9, 4);
    assert_verdict(&run_case(ADD_TEST, &trace), Inconclusive, "sixp.seqnum is 9");
}

#[test]
fn a_rule_fails_only_the_exchange_that_violates_it() {
    let mut trace = build_lossless_trace();
    add_transaction(&mut trace, (B, A), 0, 0, 3);
    add_transaction(&mut trace, (D, C), 0, 0, 4);
    trace.sixp_transaction(D, C, add(1, &[(5, 1)]), success_response(1, &[(6, 1)]));
    let response_frame = trace.last_frame_number() - 1;
    let report = run_case(ADD_TEST, &trace);
    assert_eq!(list_counts(&report), [(Pass, 2), (Fail, 1)]);
    assert_eq!((report.steps[2].from, &report.steps[2].frames[..]), (Some(C), &[response_frame][..]));
    let mut plan = build_plan(ADD_TEST);
    plan.roles.insert("node".to_owned(), B.into());
    assert_eq!(list_counts(&run_plan(&plan, &trace)), [(Pass, 1)]);
}

#[test]
fn a_failed_step_does_not_name_its_sender_if_another_node_violates_the_rule() {
    let steps = "\n  - {expect: sixp.code == add, from: node, to: parent, description: '{node} asks', unbroken: sixp.granted-cell-offered}";
    let mut trace = build_lossless_trace();
    trace.sixp_transaction(B, A, add(0, &[(5, 1)]), success_response(0, &[(6, 1)]));
    let step = run_case(&build_case(steps), &trace).steps.remove(0);
    assert_eq!((step.verdict, step.from, step.text), (Fail, Some(A), format!("{A} follows sixp.granted-cell-offered")));
}

#[test]
fn a_later_step_is_evaluated_for_each_sender() {
    let steps = "
  - {expect: udp.payload == '00', from: parent}
  - {expect: kind == udp, from: node, within: 10s, required: true, assert: udp.payload == '01'}";
    let mut trace = build_lossless_trace();
    trace.broadcast(A, udp(1, 2, &[0]));
    trace.data(B, A, udp(2, 1, &[1])).acked();
    trace.data(B, A, udp(2, 1, &[3])).acked();
    trace.data(C, A, udp(3, 1, &[2])).acked();
    trace.idle_seconds(20);
    let report = run_case(&build_case(steps), &trace);
    assert_eq!((report.roles["node"], list_counts(&report)), (C, vec![(Pass, 1), (Fail, 1)]));
}

#[test]
fn overlapping_exchanges_of_one_pair_are_paired_by_their_saved_values() {
    let steps = "
  - {expect: kind == udp, from: node, to: parent, let: {id: 'big_endian(slice(udp.payload, 1, 2))'}}
  - {expect: 'little_endian(slice(udp.payload, -2, 2)) == id', from: parent, to: node, within: 10s, required: true}";
    let evaluate = |answered_ids: &[u8]| {
        let mut plan = build_plan(&build_case(steps));
        plan.roles.insert("node".to_owned(), B.into());
        let mut trace = build_lossless_trace();
        (1..=3).for_each(|id| _ = trace.data(B, A, udp(2, 1, &[9, 0, id])).acked());
        answered_ids.iter().for_each(|id| _ = trace.data(A, B, udp(1, 2, &[7, *id, 0])).acked());
        trace.idle_seconds(20);
        list_counts(&run_plan(&plan, &trace))
    };
    assert_eq!(evaluate(&[3, 1, 2]), [(Pass, 3)]);
    assert_eq!(evaluate(&[3, 1]), [(Pass, 2), (Fail, 1)]);
}

#[test]
fn the_timeout_of_the_first_step_does_not_hide_later_exchanges() {
    let mut trace = Trace::tsch();
    trace.data(B, A, udp(2, 1, &[1])).acked();
    trace.idle_seconds(30);
    trace.data(B, A, udp(2, 1, &[2])).acked();
    let steps = "\n  - {expect: kind == udp, within: 20s, assert: udp.payload == '01'}";
    assert_eq!(list_counts(&run_case(&build_case(steps), &trace)), [(Pass, 1), (Fail, 1)]);
}

#[test]
fn a_step_reads_the_cell_of_a_frame() {
    let steps = "
  - expect: kind == udp
    from: node
    assert:
      - slot_offset() == 3 and channel_offset() == 1
      - all(cell in cells(node), cell_options(node, cell) == 1 and cell_options(mac.dst, cell) == 2)";
    let mut trace = build_lossless_trace();
    add_transaction(&mut trace, (B, A), 0, 0, 3);
    trace.data(B, A, udp(2, 1, &[1])).cell(3, 1).acked();
    assert_verdict(&run_case(&build_case(steps), &trace), Pass, "");
    trace.data(B, A, udp(2, 1, &[2])).acked();
    assert_verdict(&run_case(&build_case(steps), &trace), Fail, "slot_offset() is 0");
}

#[test]
fn a_role_accepts_a_name_or_an_unambiguous_suffix() {
    let mut trace = build_lossless_trace();
    add_transaction(&mut trace, (B, A), 0, 9, 3);
    add_transaction(&mut trace, (C, A), 0, 0, 4);
    add_transaction(&mut trace, ("11:11:11:11:11:11:11:03".parse().unwrap(), A), 0, 0, 5);
    trace.settings.names.insert(C, "lamp".to_owned());
    let evaluate = |node: &str| {
        let mut plan = build_plan(ADD_TEST);
        plan.roles.insert("node".to_owned(), node.into());
        run_plan(&plan, &trace)
    };
    for selector in ["lamp", &C.to_string()[18..]] {
        let report = evaluate(selector);
        assert_eq!((report.roles["node"], list_counts(&report)), (C, vec![(Pass, 1)]));
    }
    assert_verdict(&evaluate("03"), Error, "ambiguous");
    assert_verdict(&evaluate("ff:ff"), Inconclusive, "no captured node matches");
}

#[test]
fn two_roles_cannot_share_a_node() {
    let mut plan = build_plan(ADD_TEST);
    plan.roles.extend(["node", "parent"].map(|role| (role.to_owned(), B.into())));
    assert!(Runner::new_passive(&plan).is_err_and(|error| error.to_string().contains("must be two nodes")));
}

#[test]
fn without_an_fcs_signs_of_damage_explain_one_failing_exchange() {
    let evaluate_variant = |failure_count, has_damaged_address| {
        let mut trace = build_lossless_trace();
        trace.trailer = frame::Trailer::None;
        for index in 0..40 {
            trace.data(B, A, udp(2, 1, &[index]).hop_limit(if index < failure_count { 65 } else { 64 })).acked();
        }
        if has_damaged_address {
            trace.keep_alive(B, Address::Extended(0x0200_0000_4000_0001));
        }
        run_case(&build_case("\n- expect: kind == udp\n  assert: ipv6.hop_limit == 64"), &trace)
    };
    assert_verdict(&evaluate_variant(1, true), Inconclusive, "signs of damaged frames");
    assert_verdict(&evaluate_variant(1, false), Fail, "ipv6.hop_limit is 65");
    assert_verdict(&evaluate_variant(10, true), Fail, "ipv6.hop_limit is 65");
}
