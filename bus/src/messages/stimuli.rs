//! The messages between the manager and a participant's stimulus script.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::JsonMessage;
use crate::topology::{EVENTS, REQUESTS, Route};

/// The stimulus that a test is waiting for. The manager repeats it every second until it is answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stimulus {
    #[serde(rename = "prompt")]
    pub prompt_id: u64,
    /// The role that must perform the stimulus.
    pub actor: Option<String>,
    /// The complete prompt, which is the script's input.
    pub step: Value,
}

impl JsonMessage for Stimulus {
    const KIND: &str = "stimulus";
    const ROUTE: Route = EVENTS;
}

/// Reports that an agent's script has performed the stimulus of this prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Performed")]
pub struct StimulusPerformed {
    #[serde(rename = "prompt")]
    pub prompt_id: u64,
}

impl JsonMessage for StimulusPerformed {
    const KIND: &str = "performed";
    const ROUTE: Route = REQUESTS;
}
