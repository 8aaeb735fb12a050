//! The commands that an operator sends to the runner, and the events and reports that it returns.

use std::collections::BTreeMap;

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Verdict;
use crate::settings::NodeSelector;

/// A command from an operator. If `test` is omitted, the command applies to the selected test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum OperatorCommand {
    Select {
        test: String,
    },
    /// Binds a role for every test that starts from now on.
    Bind {
        role: String,
        address: NodeSelector,
    },
    /// Lets the first matching packet bind the role again.
    Unbind {
        role: String,
    },
    /// Sets a parameter for every test that starts from now on.
    Set {
        parameter: String,
        value: String,
    },
    Start {
        test: Option<String>,
    },
    Skip {
        test: Option<String>,
    },
    Restart,
    Abort,
    /// Answers the open prompt: confirms a stimulus, or answers a question. If `prompt` is set, it must be the id of
    /// the open prompt.
    Answer {
        prompt: Option<u64>,
        yes: bool,
    },
}

/// A command for one site. Each site has its own roles, parameters and running test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScopedCommand {
    #[serde(flatten)]
    pub command: OperatorCommand,
    /// If omitted, a test runs at the site of its nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

impl From<OperatorCommand> for ScopedCommand {
    fn from(command: OperatorCommand) -> Self {
        Self { command, site: None }
    }
}

/// A step that waits for a person or a script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    /// The number of the prompt in the session, starting at 1.
    pub id: u64,
    pub test: String,
    pub step: String,
    pub kind: PromptKind,
    /// The prompt text, with roles and parameters substituted.
    pub text: String,
    /// Whether `text` is a command for the console of `actor`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_command: bool,
    /// The role that must act.
    pub actor: Option<String>,
    pub roles: BTreeMap<String, Address>,
    /// The site of the test, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    Stimulus,
    Verify,
}

/// An event of a test that an operator started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum TestEvent {
    Selected {
        test: String,
    },
    Started {
        test: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        site: Option<String>,
    },
    Prompt(Prompt),
    /// A step ended. `context` contains the roles and the saved values after the step.
    Step {
        test: String,
        step: StepReport,
        context: BTreeMap<String, serde_json::Value>,
    },
    Finished(TestReport),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerStatus {
    pub tests: Vec<TestStatus>,
    pub selected: Option<String>,
    /// The current step of the running test.
    pub step: Option<String>,
    pub prompt: Option<Prompt>,
    pub roles: BTreeMap<String, Address>,
    /// The running test of every site.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<RunningTest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunningTest {
    pub test: String,
    /// Omitted until the site is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    pub step: Option<String>,
    pub prompt: Option<Prompt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestStatus {
    pub id: String,
    pub title: String,
    pub setup: String,
    pub references: Vec<String>,
    pub roles: Vec<String>,
    pub state: TestState,
    pub verdict: Verdict,
    /// Whether the test was named with `--test`.
    #[serde(default)]
    pub requested: bool,
    /// Whether the test has a summary, so that it is evaluated on the whole capture and cannot be started.
    #[serde(default, rename = "passive", skip_serializing_if = "std::ops::Not::not")]
    pub is_passive: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestState {
    #[default]
    Idle,
    Running,
    Finished,
    Skipped,
    Aborted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestReport {
    pub id: String,
    pub title: String,
    pub verdict: Verdict,
    /// Whether the user requested this test. If so, the capture cannot pass unless the test completes.
    pub requested: bool,
    /// Why the test did not pass. For a pass: the waived rules and the unanswered questions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Whether the test passed with a waived violation of a rule that it names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waived: bool,
    /// The number of exchanges with each verdict. `roles` and `steps` show the worst.
    #[serde(default)]
    pub exchanges: BTreeMap<Verdict, u64>,
    /// The site of that exchange. Present only if there are several sites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    pub roles: BTreeMap<String, Address>,
    pub steps: Vec<StepReport>,
    /// The result of the test's `summary` for each node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub summaries: Vec<SummaryReport>,
    /// In a session, every run of the test, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<RunReport>,
    /// The roles and the saved values of a failed test.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    pub state: TestState,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    pub roles: BTreeMap<String, Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub steps: Vec<StepReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SummaryReport {
    /// Omitted if the summary has no `each`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    pub verdict: Verdict,
    /// The number of exchanges that began and were not cut off by the end of the capture.
    pub exchanges: u64,
    pub completed: u64,
    /// The first frames of up to 20 exchanges that did not complete.
    pub frames: Vec<u64>,
    pub message: String,
}

impl TestReport {
    /// Why the capture cannot pass, if this test was requested and is inconclusive or not exercised.
    pub fn inconclusive_reason(&self) -> Option<String> {
        let is_unfinished = self.requested && matches!(self.verdict, Verdict::None | Verdict::Inconclusive);
        let reason = self.message.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        is_unfinished.then(|| format!("test {} is inconclusive{reason}", self.id))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepReport {
    /// The name of the step, or its position starting at 1.
    pub step: String,
    /// The description of the step.
    pub text: String,
    pub verdict: Verdict,
    pub frames: Vec<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
