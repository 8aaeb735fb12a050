//! The health of a session's sniffers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AgentHealth")]
pub struct SnifferHealth {
    pub name: String,
    pub site: String,
    pub state: SnifferState,
    /// The number of frames that the sniffer has delivered.
    #[serde(rename = "frames")]
    pub frame_count: u64,
    /// The number of frames that are known to be lost.
    #[serde(rename = "dropped")]
    pub dropped_count: u64,
    /// The channel of the last frame.
    pub channel: Option<u16>,
    pub last_frame_age_ms: Option<u64>,
    /// More information for the operator, such as the latest gap.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SnifferState {
    /// The sniffer is expected, but has not started.
    Waiting,
    #[default]
    Live,
    /// The sniffer is disconnected, or no event arrived within the timeout.
    Silent,
    /// The sniffer has delivered all frames that it captured.
    Closed,
}

/// The encoding of a sniffer's health in the packets stream, where time is counted in ticks of one second.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnifferStatus {
    pub name: String,
    pub site: String,
    pub state: SnifferState,
    #[serde(rename = "frames")]
    pub frame_count: u64,
    /// The number of frames that are known to be lost.
    #[serde(rename = "dropped")]
    pub dropped_count: u64,
    /// The channel of the last frame.
    pub channel: Option<u16>,
    /// Seconds since the last frame. Null after the close event.
    pub idle_seconds: Option<u64>,
    pub last_gap: Option<String>,
}

impl From<SnifferStatus> for SnifferHealth {
    fn from(status: SnifferStatus) -> Self {
        let SnifferStatus { name, site, state, frame_count, dropped_count, channel, idle_seconds, last_gap } = status;
        let last_frame_age_ms = idle_seconds.map(|seconds| seconds.saturating_mul(1000));
        Self { name, site, state, frame_count, dropped_count, channel, last_frame_age_ms, detail: last_gap }
    }
}
