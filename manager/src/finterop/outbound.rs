//! Messages from the manager to F-Interop's user interfaces.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tests_engine::Verdict;
use tests_engine::findings::FindingSubject;
use tests_engine::test_cases::{Prompt, PromptKind, RunnerStatus, TestEvent, TestReport, TestState, TestStatus};

use super::capture::CaptureReply;
use super::inbound::Configuration;
use crate::{FindingNotification, RejectionReason};

const API_VERSION: &str = "1.2.14";
const COMPONENT: &str = "slotwise";

/// Declares each message with its routing key. A message serialises to its body; the schema shows the key beside it.
macro_rules! declare_outbound_messages {
    ($($(#[$attribute:meta])* $routing_key:literal => $variant:ident $fields:tt,)+) => {
        /// `key` is the routing key. The body also has `_api_version`.
        #[derive(Debug, Serialize, JsonSchema)]
        #[serde(untagged)]
        #[schemars(!untagged, rename = "Told", tag = "key", content = "body")]
        pub enum OutboundMessage {
            $($(#[$attribute])* #[schemars(rename = $routing_key)] $variant $fields,)+
        }

        impl OutboundMessage {
            pub(crate) fn routing_key(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $routing_key,)+
                }
            }
        }
    };
}

declare_outbound_messages! {
    "testingtool.ready" => Ready { description: String },
    "testingtool.configured" => Configured {
        description: String,
        session_id: Option<Value>,
        configuration: Configuration,
        tc_list: Vec<TestCaseSummary>,
    },
    "testsuite.started" => SuiteStarted { description: String },
    "testsuite.testcase.configuration.execute" => TestSetup(TestCaseSetup),
    "testsuite.testcase.ready" => TestReady(TestCaseUpdate),
    "testsuite.testcase.started" => TestStarted(TestCaseUpdate),
    "testsuite.testcase.step.stimuli.execute" => Stimulus(StepPrompt),
    "testsuite.testcase.step.verify.execute" => Verify(StepPrompt),
    "testsuite.testcase.finished" => TestFinished(TestCaseUpdate),
    "testsuite.testcase.verdict" => TestVerdict(TestCaseResult),
    "testsuite.report" => SuiteReport { tc_results: Vec<TestCaseResult> },
    "testsuite.testcases.list.reply" => TestList { ok: bool, tc_list: Vec<TestCaseSummary> },
    "testsuite.status.reply" => Status {
        ok: bool,
        started: bool,
        testcase_id: Option<String>,
        testcase_state: Option<TestCaseState>,
        step_id: Option<String>,
        tc_list: Vec<TestCaseSummary>,
    },
    "sniffing.getcapture.reply" => Capture(CaptureReply),
    "sniffing.getlastcapture.reply" => LastCapture(CaptureReply),
    /// A finding, or a rejected command.
    "log.warning.slotwise" => Warning {
        component: &'static str,
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        finding: Option<FindingNotification>,
    },
}

/// `ioppytest-cli` prints these four fields by position.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Case")]
pub struct TestCaseSummary {
    testcase_id: String,
    testcase_ref: String,
    objective: String,
    pub state: Option<TestCaseState>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CaseState")]
pub enum TestCaseState {
    Ready,
    Executing,
    Finished,
    Skipped,
    Aborted,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "News")]
pub struct TestCaseUpdate {
    #[serde(flatten)]
    summary: TestCaseSummary,
    description: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "SetUp")]
pub struct TestCaseSetup {
    #[serde(flatten)]
    update: TestCaseUpdate,
    configuration_id: String,
    node: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Step")]
pub struct StepPrompt {
    #[serde(flatten)]
    update: TestCaseUpdate,
    step_id: String,
    step_type: &'static str,
    step_info: Vec<String>,
    step_state: TestCaseState,
    /// The role that must perform the step.
    node: Option<String>,
    node_execution_mode: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_type: Option<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct TestCaseResult {
    #[serde(flatten)]
    update: TestCaseUpdate,
    verdict: Verdict,
    /// Each step's id, verdict and text.
    partial_verdicts: Vec<(String, Verdict, String)>,
}

impl OutboundMessage {
    pub(crate) fn from_rejection(reason: &RejectionReason) -> Self {
        Self::Warning { component: COMPONENT, message: reason.to_string(), finding: None }
    }

    pub(crate) fn from_finding(finding: &FindingNotification) -> Self {
        let FindingNotification { rule, clause, verdict, frame, message, .. } = finding;
        let subject = FindingSubject::from(finding.node);
        let message = format!("{verdict}: {subject}, {rule} ({clause}), frame {frame}: {message}");
        Self::Warning { component: COMPONENT, message, finding: Some(finding.clone()) }
    }

    fn from_prompt(summary: TestCaseSummary, prompt: &Prompt) -> Self {
        let build_step = |step_type, response_type| StepPrompt {
            update: TestCaseUpdate { summary, description: prompt.text.clone() },
            step_id: prompt.step.clone(),
            step_type,
            step_info: vec![prompt.text.clone()],
            step_state: TestCaseState::Executing,
            node: prompt.actor.clone(),
            node_execution_mode: "user_assisted",
            response_type,
        };
        match prompt.kind {
            PromptKind::Stimulus => Self::Stimulus(build_step("stimuli", None)),
            PromptKind::Verify => Self::Verify(build_step("verify", Some("bool"))),
        }
    }

    /// Serialises `_api_version`, then the message's fields in declaration order.
    pub(crate) fn encode_body(&self) -> Result<Vec<u8>, serde_json::Error> {
        #[derive(Serialize)]
        struct VersionedBody<'a> {
            #[serde(rename = "_api_version")]
            api_version: &'static str,
            #[serde(flatten)]
            message: &'a OutboundMessage,
        }

        serde_json::to_vec(&VersionedBody { api_version: API_VERSION, message: self })
    }
}

impl TestCaseSummary {
    pub(crate) fn new(test: &TestStatus, selected_id: Option<&str>) -> Self {
        let state = match test.state {
            TestState::Idle => (selected_id == Some(&test.id)).then_some(TestCaseState::Ready),
            TestState::Running => Some(TestCaseState::Executing),
            TestState::Finished => Some(TestCaseState::Finished),
            TestState::Skipped => Some(TestCaseState::Skipped),
            TestState::Aborted => Some(TestCaseState::Aborted),
        };
        Self {
            testcase_id: test.id.clone(),
            testcase_ref: test.references.join(", "),
            objective: test.title.clone(),
            state,
        }
    }
}

impl TestCaseResult {
    pub(crate) fn new(summary: TestCaseSummary, report: &TestReport) -> Self {
        // F-Interop has no `warn` verdict, and a violated SHOULD is not a failure.
        let map_verdict = |verdict| if verdict == Verdict::Warn { Verdict::Pass } else { verdict };
        let steps = report.steps.iter().map(|step| {
            let text = step.message.as_ref().map_or(step.text.clone(), |message| format!("{}: {message}", step.text));
            (step.step.clone(), map_verdict(step.verdict), text)
        });
        let description = report.message.clone().unwrap_or_else(|| report.verdict.to_string());
        Self {
            update: TestCaseUpdate { summary, description },
            verdict: map_verdict(report.verdict),
            partial_verdicts: steps.collect(),
        }
    }
}

pub(crate) fn find_test<'a>(status: &'a RunnerStatus, id: &str) -> Option<&'a TestStatus> {
    status.tests.iter().find(|test| test.id == id)
}

/// Returns `None` if F-Interop has no message for `progress`, or if `status` does not list its test.
pub(crate) fn translate_progress(progress: &TestEvent, status: &RunnerStatus) -> Option<Vec<OutboundMessage>> {
    let build_summary = |id: &str| Some(TestCaseSummary::new(find_test(status, id)?, Some(id)));
    let build_update = |id: &str, description: &str| {
        Some(TestCaseUpdate { summary: build_summary(id)?, description: description.to_owned() })
    };
    Some(match progress {
        TestEvent::Selected { test } => {
            let TestStatus { setup, roles, title, .. } = find_test(status, test)?;
            let build_setup = |role: &String| {
                Some(OutboundMessage::TestSetup(TestCaseSetup {
                    update: build_update(test, setup)?,
                    configuration_id: test.clone(),
                    node: role.clone(),
                }))
            };
            roles
                .iter()
                .filter_map(build_setup)
                .chain([OutboundMessage::TestReady(build_update(test, title)?)])
                .collect()
        }
        TestEvent::Started { test, .. } => {
            vec![OutboundMessage::TestStarted(build_update(test, "The test has started")?)]
        }
        TestEvent::Prompt(prompt) => vec![OutboundMessage::from_prompt(build_summary(&prompt.test)?, prompt)],
        TestEvent::Finished(report) => vec![
            OutboundMessage::TestFinished(build_update(&report.id, "The test has finished")?),
            OutboundMessage::TestVerdict(TestCaseResult::new(build_summary(&report.id)?, report)),
        ],
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_has_the_api_version_and_then_the_fields_in_declaration_order() {
        let summary =
            TestCaseSummary { testcase_id: "a".into(), testcase_ref: "b".into(), objective: "c".into(), state: None };
        let message = OutboundMessage::TestReady(TestCaseUpdate { summary, description: "d".into() });
        assert_eq!(message.routing_key(), "testsuite.testcase.ready");
        assert_eq!(
            String::from_utf8(message.encode_body().unwrap()).unwrap(),
            concat!(
                r#"{"_api_version":"1.2.14","testcase_id":"a","testcase_ref":"b","#,
                r#""objective":"c","state":null,"description":"d"}"#
            )
        );
    }
}
