//! The events that a session emits while it runs.

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tests_engine::Verdict;
use tests_engine::test_cases::TestEvent;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Increases through the whole session, across restarts and epochs. In JSON, `id` identifies a prompt or a test.
    #[serde(rename = "number")]
    pub id: u64,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    /// Evaluation restarts from the first frame. Earlier events are no longer valid.
    Epoch,
    Finding(FindingNotification),
    Test(TestEvent),
    Finished {
        verdict: Verdict,
    },
}

/// A finding, with the values of its first frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Announced")]
pub struct FindingNotification {
    pub rule: String,
    pub clause: String,
    /// The violating node. Omitted if the finding applies to the whole network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Address>,
    /// Present only if the session has several sites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    pub verdict: Verdict,
    pub waived: bool,
    pub frame: u64,
    pub message: String,
}
