//! The reasons for which a session rejects an input or an operator's command.

use serde::{Deserialize, Serialize};

/// Serialised as its message, so every variant deserialises to [`RejectionReason::Forwarded`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum RejectionReason {
    #[error("the session is finished")]
    SessionFinished,
    #[error("no prompt is open")]
    NoOpenPrompt,
    #[error("prompt {requested_id} is not open; the open prompt is {open_id}")]
    WrongPrompt { requested_id: u64, open_id: u64 },
    #[error("that prompt is no longer open")]
    PromptClosed,
    #[error("no step is waiting for that answer")]
    NoWaitingStep,
    #[error("there is no test {test_id}")]
    UnknownTest { test_id: String },
    #[error("prompts are open at several sites: choose one with --site")]
    SeveralPrompts,
    #[error("only the operator may do this")]
    OperatorOnly,
    #[error("settings for one site can contain only keys, PSKs and contexts")]
    SiteSettings,
    #[error("the manager does not know this agent: the organiser must run `slotwise session create` again")]
    UnknownAgent,
    #[error("this URL is for the site {0}")]
    OtherSite(String),
    #[error("the session has no site {0}")]
    UnknownSite(String),
    #[error("the command is malformed")]
    MalformedCommand,
    #[error("{count} commands are waiting for the dissector: check that it is running")]
    TooManyPendingCommands { count: usize },
    /// A message from the test runner, the dissector or a stored checkpoint. It is only displayed.
    #[error("{0}")]
    Forwarded(String),
}

impl From<String> for RejectionReason {
    fn from(message: String) -> Self {
        Self::Forwarded(message)
    }
}

impl From<RejectionReason> for String {
    fn from(reason: RejectionReason) -> Self {
        reason.to_string()
    }
}
