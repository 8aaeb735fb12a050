//! Operators' requests to the manager, and its replies.

use std::collections::BTreeMap;

use bus::messages::JsonMessage;
use bus::topology::{EVENTS, REQUESTS, Route};
use dissector::Packet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tests_engine::test_cases::{OperatorCommand, RunnerStatus};
use tests_engine::{Report, Settings, Verdict};

use crate::{Event, SnifferHealth};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// The reply has the same id. A request that is repeated with the same id takes effect once.
    #[schemars(length(max = 64))]
    pub id: String,
    #[serde(rename = "ask")]
    pub body: RequestBody,
    /// Limits the request and its reply to one site. An agent's request is always limited to its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

impl Request {
    pub(super) const MAX_ID_BYTES: usize = 64;
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Ask")]
pub enum RequestBody {
    Status,
    Command(OperatorCommand),
    /// Adds to the session's settings, and evaluates the session again from its first frame.
    Settings {
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        settings: Box<Settings>,
        /// Remove the settings that operators added earlier.
        replace: bool,
    },
    /// Evaluates every published frame, and returns the report.
    Finish,
    /// Returns the report so far.
    Report,
    /// Returns the packets that the report cites, and the statistics for the page.
    Evidence,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub id: String,
    #[serde(rename = "answer")]
    pub body: ResponseBody,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Answer")]
pub enum ResponseBody {
    /// The status after the request was applied.
    Status(Box<SessionStatus>),
    Report {
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        report: Box<Report>,
    },
    Evidence {
        #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
        packets: Vec<Packet>,
        #[serde(default)]
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        statistics: Box<tests_engine::Statistics>,
    },
    #[serde(rename = "refused")]
    Rejected { reason: String },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SessionStatus {
    pub session: String,
    /// Present if the status is that of one site.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// Omitted until the dissector has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<u64>,
    pub finished: bool,
    /// The number of evaluated frames.
    pub frames: u64,
    /// The verdict for the frames evaluated so far.
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    #[serde(rename = "obstacles")]
    pub inconclusive_reasons: Vec<String>,
    pub agents: Vec<SnifferHealth>,
    #[serde(flatten)]
    pub tests: RunnerStatus,
}

/// The site of each agent, by the agent's name. The organiser's commands send it to the manager.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentSites(pub BTreeMap<String, String>);

impl JsonMessage for Request {
    const KIND: &str = "request";
    const ROUTE: Route = REQUESTS;
}

impl JsonMessage for Reply {
    const KIND: &str = "reply";
    const ROUTE: Route = EVENTS;
}

impl JsonMessage for Event {
    const KIND: &str = "event";
    const ROUTE: Route = EVENTS;
}
