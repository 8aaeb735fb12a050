//! Why the runner rejects a command or does not run a test.

use dissector::Address;

use crate::settings::NodeSelectorError;
use crate::yaml::{Diagnostic, YamlError};

/// Why [`super::Runner`] rejected an operator's command.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    #[error("this session does not accept test commands")]
    NotDriven,
    #[error("the session has finished")]
    SessionFinished,
    #[error("there is no test to run")]
    NoTests,
    #[error("no test is running")]
    NoRunningTest,
    #[error("{test_id} is running; abort it first")]
    TestRunning { test_id: String },
    #[error("tests are running at several sites: choose one with --site")]
    AmbiguousSite,
    #[error("{test_id} has a `summary`, so it is evaluated on the whole capture and cannot be started")]
    PassiveTest { test_id: String },
    #[error("the session has reached the limit of {0} runs")]
    TooManyRuns(usize),
    #[error(transparent)]
    InvalidRole(#[from] RoleError),
    #[error("no prompt is open")]
    NoOpenPrompt,
    #[error("prompt {requested_id} is not open; prompt {open_id} is")]
    PromptNotOpen { requested_id: u64, open_id: u64 },
    /// The command names an unknown test, role or parameter.
    #[error(transparent)]
    UnknownName(#[from] YamlError),
    /// A test does not load with the parameter values.
    #[error(transparent)]
    InvalidTest(#[from] Diagnostic),
    #[error(transparent)]
    UnmetRequirement(#[from] UnmetRequirement),
}

/// Why a role cannot be bound.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoleError {
    #[error("role `{role}`: {cause}")]
    Unresolved { role: String, cause: NodeSelectorError },
    #[error("the roles `{first}` and `{second}` of {test_id} are both {address}, but they must be two nodes")]
    SharedNode { test_id: String, first: String, second: String, address: Address },
}

/// An entry of a test's `requires` that the settings do not satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnmetRequirement {
    #[error("the test requires MSF: use --declare msf")]
    MsfNotDeclared,
}
