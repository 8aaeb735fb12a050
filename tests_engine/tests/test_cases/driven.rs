//! Test runs that an operator drives.

use dissector::Output;
use tests_engine::Verdict::{Fail, Inconclusive, Pass};
use tests_engine::test_cases::{CommandError, OperatorCommand, Runner, TestEvent, TestPlan, TestReport, TestState};
use tests_engine::{Evaluator, Events, Input, Report};
use trace::ip::dis;
use trace::sixp::{add, success_response};
use trace::{A, B, C, Trace};

use crate::{ADD_TEST, build_case, build_lossless_trace, build_plan};

const START: OperatorCommand = OperatorCommand::Start { test: None };
const YES: OperatorCommand = OperatorCommand::Answer { prompt: None, yes: true };
const NO: OperatorCommand = OperatorCommand::Answer { prompt: None, yes: false };

/// An evaluator that receives the frames of `trace` incrementally.
struct Session {
    trace: Trace,
    evaluator: Evaluator,
    last_frame_number: u64,
    events: Vec<TestEvent>,
}

impl Session {
    fn new(plan: &TestPlan) -> Self {
        let trace = build_lossless_trace();
        let mut session = Self {
            evaluator: Evaluator::new(&trace.settings, Runner::new_driven(plan).unwrap()),
            trace,
            last_frame_number: 0,
            events: Vec::new(),
        };
        session.run_script(|_| {});
        session
    }

    /// Extends the trace with `script`, evaluates the new frames and returns the runner's events.
    fn run_script(&mut self, script: impl FnOnce(&mut Trace)) -> Vec<String> {
        script(&mut self.trace);
        let last_frame_number = std::mem::replace(&mut self.last_frame_number, self.trace.last_frame_number());
        let is_new = |output: &Output| {
            last_frame_number == 0 || matches!(output, Output::Packet(packet) if packet.number > last_frame_number)
        };
        self.trace.dissect().into_iter().filter(is_new).for_each(|output| self.apply_input(Input::Output(&output)));
        self.drain_events()
    }

    fn send_command(&mut self, command: OperatorCommand) -> Vec<String> {
        self.apply_input(Input::Command(&command));
        self.drain_events()
    }

    fn expect_rejection(&mut self, command: OperatorCommand) -> CommandError {
        let before = self.evaluator.build_test_status(None);
        let Events { tests, rejection } = self.evaluator.handle_input(Input::Command(&command));
        assert_eq!((self.evaluator.build_test_status(None), tests.len()), (before, 0));
        rejection.unwrap()
    }

    fn apply_input(&mut self, input: Input<'_>) {
        let Events { tests, rejection } = self.evaluator.handle_input(input);
        assert!(rejection.is_none(), "{rejection:?}");
        self.events.extend(tests);
    }

    fn drain_events(&mut self) -> Vec<String> {
        let format_event = |event| match event {
            TestEvent::Selected { test } => format!("selected {test}"),
            TestEvent::Started { test, .. } => format!("started {test}"),
            TestEvent::Prompt(prompt) => format!("prompt {}: {}", prompt.id, prompt.text),
            TestEvent::Step { step, context, .. } => {
                format!("step {} {} {:?}", step.step, step.verdict, context.keys())
            }
            TestEvent::Finished(report) => format!("finished {}", report.verdict),
        };
        self.events.drain(..).map(format_event).collect()
    }

    fn finish(mut self) -> Report {
        self.apply_input(Input::Finish);
        self.evaluator.build_report()
    }

    fn finish_first_test(self) -> TestReport {
        self.finish().tests.remove(0)
    }
}

fn add_valid_transaction(trace: &mut Trace) {
    trace.sixp_transaction(B, A, add(0, &[(3, 5)]), success_response(0, &[(3, 5)]));
}

#[test]
fn each_step_emits_an_event_with_its_context() {
    let mut session = Session::new(&build_plan(ADD_TEST));
    session.send_command(OperatorCommand::Bind { role: "node".to_owned(), address: B.into() });
    let prompt = format!("prompt 1: Make {B} ask the parent for one transmit cell.");
    assert_eq!(session.send_command(START), ["started add", &prompt]);
    assert_eq!(session.evaluator.build_test_status(None).prompt.unwrap().actor.unwrap(), "node");
    assert_eq!(session.send_command(YES), [r#"step 1 none ["node"]"#]);
    let context = r#"["node", "parent", "request"]"#;
    assert_eq!(
        session.run_script(add_valid_transaction),
        [&format!("step 2 pass {context}"), &format!("step 3 pass {context}"), "finished pass"]
    );
    assert_eq!(session.evaluator.build_test_status(None).tests[0].state, TestState::Finished);
}

#[test]
fn an_open_prompt_pauses_timers_but_not_packet_matching() {
    let mut session = Session::new(&build_plan(ADD_TEST));
    session.send_command(START);
    assert_eq!(session.run_script(|trace| trace.idle_seconds(100)), [""; 0]);
    assert_eq!(session.run_script(add_valid_transaction), [""; 0]);
    assert_eq!(session.send_command(YES).last().unwrap(), "finished pass");
}

#[test]
fn a_heartbeat_expires_a_step() {
    let mut session = Session::new(&build_plan(ADD_TEST));
    session.send_command(START);
    session.send_command(YES);
    session.run_script(|trace| trace.idle_seconds(1));
    let time = session.trace.frames().last().unwrap().time + frame::Duration::from_secs(61);
    session.apply_input(Input::Output(&Output::Time { site: 0, time }));
    assert_eq!(session.drain_events().last().unwrap(), "finished inconclusive");
}

#[test]
fn a_stalled_source_that_sends_heartbeats_causes_no_failure() {
    let verdict_after = |captured_seconds| {
        let steps = "\n- stimulus: Go.\n- expect: kind == dis\n  within: 10s\n  required: true";
        let mut session = Session::new(&build_plan(&build_case(steps)));
        session.send_command(START);
        session.send_command(YES);
        session.run_script(|trace| trace.idle_seconds(captured_seconds));
        let time =
            session.trace.frames().last().unwrap().time + frame::Duration::from_secs(11 - i64::from(captured_seconds));
        session.apply_input(Input::Output(&Output::Time { site: 0, time: time + frame::Duration::from_secs(1) }));
        session.drain_events().pop().unwrap()
    };
    assert_eq!([9, 1].map(verdict_after), ["finished fail", "finished inconclusive"]);
}

#[test]
fn a_never_step_starts_after_the_answer() {
    let mut session =
        Session::new(&build_plan(&build_case("\n- stimulus: Stop it.\n- never: kind == dis\n  for: 10s")));
    session.send_command(START);
    session.run_script(|trace| _ = trace.broadcast(B, dis(2)));
    session.send_command(YES);
    assert_eq!(session.run_script(|trace| trace.idle_seconds(15)).last().unwrap(), "finished pass");
}

#[test]
fn answering_no_fails_a_verify_step_and_makes_a_stimulus_inconclusive() {
    let text = build_case("\n- stimulus: Press it.\n- verify: Is the lamp on?");
    for (answers, verdict) in
        [(&[YES, YES][..], Pass), (&[YES, NO], Fail), (&[NO], Inconclusive), (&[YES], Inconclusive)]
    {
        let mut session = Session::new(&build_plan(&text));
        session.send_command(START);
        answers.iter().for_each(|answer| drop(session.send_command(answer.clone())));
        assert_eq!(session.finish_first_test().verdict, verdict);
    }
}

#[test]
fn only_violations_during_the_run_count() {
    let add_invalid_transaction = |trace: &mut Trace| {
        trace.sixp_transaction(C, A, add(0, &[(4, 6)]), success_response(0, &[(9, 9)]));
    };
    let mut session = Session::new(&build_plan(ADD_TEST));
    session.send_command(START);
    session.send_command(YES);
    assert_eq!(session.run_script(add_invalid_transaction).last().unwrap(), "finished fail");
    session.send_command(OperatorCommand::Restart);
    session.send_command(YES);
    session.run_script(add_valid_transaction);
    let report = session.finish_first_test();
    assert_eq!(report.runs.iter().map(|run| run.verdict).collect::<Vec<_>>(), [Fail, Pass]);
    assert_eq!(report.verdict, Fail);
}

#[test]
fn a_rejected_command_changes_no_state() {
    let mut session = Session::new(&build_plan(ADD_TEST));
    assert_eq!(session.expect_rejection(YES), CommandError::NoOpenPrompt);
    assert_eq!(session.expect_rejection(OperatorCommand::Abort), CommandError::NoRunningTest);
    assert!(
        session
            .expect_rejection(OperatorCommand::Select { test: "ad".to_owned() })
            .to_string()
            .contains("did you mean `add`?")
    );
    assert!(
        session
            .expect_rejection(OperatorCommand::Bind { role: "nod".to_owned(), address: A.into() })
            .to_string()
            .contains("did you mean `node`?")
    );
    session.send_command(START);
    assert!(session.expect_rejection(START).to_string().contains("abort it first"));
    assert!(
        session
            .expect_rejection(OperatorCommand::Answer { prompt: Some(7), yes: true })
            .to_string()
            .contains("prompt 1 is")
    );
}

#[test]
fn a_parameter_is_checked_when_it_is_set() {
    let mut session =
        Session::new(&build_plan("id: test\nparameters: {expected: dao}\nsteps:\n- expect: kind == expected"));
    let set_command = |value: &str| OperatorCommand::Set { parameter: "expected".to_owned(), value: value.to_owned() };
    assert!(session.expect_rejection(set_command("ebb")).to_string().contains("did you mean `eb`?"));
    session.send_command(set_command("eb"));
    session.send_command(START);
    assert_eq!(session.run_script(|trace| trace.idle_seconds(5)).last().unwrap(), "finished pass");
}

#[test]
fn skipping_selects_the_next_test() {
    let mut plan = build_plan(ADD_TEST);
    plan.add_file(&tests_engine::yaml::YamlSource::new("other.yaml", &build_case("\n- expect: eb")));
    assert_eq!(Session::new(&plan).send_command(OperatorCommand::Skip { test: None }), ["selected test"]);
}

#[test]
fn without_a_run_the_report_equals_the_offline_report() {
    for plan in [build_plan(ADD_TEST), TestPlan::default()] {
        let mut session = Session::new(&plan);
        session.run_script(add_valid_transaction);
        let offline = session.trace.evaluate_with(Runner::new_passive(&plan).unwrap()).report;
        assert_eq!(session.finish(), offline);
    }
}

#[test]
fn the_stimulus_of_a_test_that_an_operator_runs_is_waived() {
    let mut session = Session::new(&TestPlan::default());
    session.send_command(OperatorCommand::Start { test: Some("sixp-bad-version".to_owned()) });
    session.send_command(YES);
    session.run_script(|trace| _ = trace.ietf_ie(B, A, add(0, &[(3, 5)]).flags(1)).acked());
    let report = session.finish();
    assert!(report.rules.iter().find(|rule| rule.id == "sixp.version").unwrap().findings[0].waived);
}
