//! Expressions, settings, test cases and the built-in suites.

#![allow(clippy::unwrap_used, clippy::panic)]

mod address_forms;
mod driven;
mod exchanges;
mod expressions;
mod messages;
mod restarts;
mod settings;
mod steps;
mod stimuli;
mod suites;
mod summaries;
mod verdicts;
mod waivers;

use tests_engine::Verdict;
use tests_engine::test_cases::{Runner, TestPlan, TestReport};
use tests_engine::yaml::YamlSource;
use trace::{A, E, Trace};

/// A 6P ADD test whose response is selected only by its type, sender and receiver.
const ADD_TEST: &str = r#"
id: add
title: A node gets a cell from its parent
references: [RFC 8480 §3.3.1]
roles: [node, parent]
steps:
  - stimulus: Make {node} ask {parent} for one transmit cell.
  - expect: sixp.type == "request" and sixp.code == "add"
    from: node
    to: parent
    within: 60s
    save: request
  - expect: sixp.type == "response"
    from: parent
    to: node
    within: 30s
    assert:
      - sixp.seqnum == request.sixp.seqnum
    holds: [sixp.granted-cell-offered]
"#;

/// Builds the YAML of a test case with `steps` and the roles `node` and `parent`.
fn build_case(steps: &str) -> String {
    format!("id: test\nroles: [node, parent]\nsteps:{steps}")
}

fn build_plan(text: &str) -> TestPlan {
    let mut plan = TestPlan::default();
    plan.add_file(&YamlSource::new("test.yaml", text));
    plan
}

fn run_case(text: &str, trace: &Trace) -> TestReport {
    run_plan(&build_plan(text), trace)
}

fn run_plan(plan: &TestPlan, trace: &Trace) -> TestReport {
    let runner = Runner::new_passive(plan).unwrap_or_else(|error| panic!("{error}"));
    trace.evaluate_with(runner).report.tests.remove(0)
}

/// A trace with enough acknowledged frames to prove that there is no sniffer loss.
fn build_lossless_trace() -> Trace {
    let mut trace = Trace::tsch();
    for _ in 0..8 {
        trace.keep_alive(E, A).acked();
    }
    trace.idle_seconds(70);
    trace
}

/// A trace with detectable sniffer loss.
fn build_lossy_trace() -> Trace {
    let mut trace = build_lossless_trace();
    for _ in 0..3 {
        trace.keep_alive(E, A).not_captured().acked();
    }
    trace
}

#[track_caller]
fn assert_verdict(report: &TestReport, verdict: Verdict, message: &str) {
    let contains_message = report.message.as_deref().unwrap_or_default().contains(message);
    assert!(report.verdict == verdict && contains_message, "expected {verdict} with {message:?}, got {report:#?}");
}
