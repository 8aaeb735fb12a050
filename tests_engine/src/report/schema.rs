//! The report's JSON: verdicts and findings.

use frame::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EvidenceGap, NetworkReport, NodeReport};
use crate::Verdict;
use crate::findings::RuleReport;
use crate::settings::Waiver;
use crate::test_cases::{MatrixEntry, TestReport};

/// The version of the report's JSON format.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    /// The version of Slotwise.
    #[serde(default)]
    pub version: String,
    pub verdict: Verdict,
    /// The reasons why the capture cannot pass even if nothing fails, each with its remedy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "obstacles")]
    pub inconclusive_reasons: Vec<String>,
    /// The same reasons as `obstacles`, each with its condition.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence_gaps: Vec<EvidenceGap>,
    pub capture: CaptureReport,
    pub networks: Vec<NetworkReport>,
    pub nodes: Vec<NodeReport>,
    /// Every rule, including those without findings.
    pub rules: Vec<RuleReport>,
    pub tests: Vec<TestReport>,
    /// The result of each test for each pair of devices, from the runs of a session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matrix: Vec<MatrixEntry>,
    /// The user's waivers that cover no finding.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused_waivers: Vec<Waiver>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaptureReport {
    /// The number of frames, after duplicates from other sniffers are merged.
    pub frames: u64,
    /// The estimated share of the traffic that was captured, intact and decoded. Absent if it cannot be estimated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The names of the files or agents.
    #[serde(default)]
    pub sources: Vec<String>,
    /// Present only if the capture has several sites. Their clocks are unrelated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<SiteReport>,
    /// The time of the first frame, in microseconds since 1970.
    #[serde(rename = "start_us")]
    pub start_time: Timestamp,
    #[serde(rename = "end_us")]
    pub end_time: Timestamp,
    /// Frames with a wrong FCS. They cause no finding.
    pub damaged: u64,
    /// Frames of Zigbee and other protocols that are not evaluated.
    pub foreign: u64,
    /// Secured frames that could not be verified.
    #[serde(rename = "unread")]
    pub unverified_frame_count: u64,
    /// Frames that were truncated by a snap length.
    #[serde(default)]
    pub truncated: u64,
    /// Frames that repeat a transmission which their sniffer had already delivered.
    #[serde(default)]
    pub duplicates: u64,
    /// Frames that a sniffer reported as lost. They are not part of `frames`.
    #[serde(default)]
    pub dropped: u64,
    /// The number of frames of each kind.
    pub kinds: std::collections::BTreeMap<String, u64>,
    /// Notes on filters, gaps, and parameters that were inferred.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SiteReport {
    pub name: String,
    pub frames: u64,
    #[serde(rename = "start_us")]
    pub start_time: Timestamp,
    #[serde(rename = "end_us")]
    pub end_time: Timestamp,
}

impl CaptureReport {
    /// The time of the first frame at `site`, which is `None` in a capture of one site.
    pub fn find_start_time(&self, site: Option<&str>) -> Timestamp {
        self.sites
            .iter()
            .find(|known| Some(known.name.as_str()) == site)
            .map_or(self.start_time, |site| site.start_time)
    }
}
