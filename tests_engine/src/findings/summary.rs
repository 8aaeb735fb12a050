//! The serialisable results of the rules, which are part of the report's JSON.

use std::collections::BTreeMap;

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Level;
use crate::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuleReport {
    pub id: String,
    pub clause: String,
    pub level: Level,
    pub summary: String,
    /// The highest verdict of the rule's findings, including waived ones. Without findings it is `pass`, or `none` if
    /// the rule was not exercised.
    pub verdict: Verdict,
    /// The number of times that the rule was checked.
    pub checked: u64,
    /// Whether a finding is network-wide.
    #[serde(rename = "habit")]
    pub is_network_wide: bool,
    pub findings: Vec<Finding>,
    /// The checks that the capture did not allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SkippedChecks>,
}

/// The result of one rule for one node. A node with several results has the last of them in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleStatus {
    /// Not exercised.
    None,
    Pass,
    /// Violated, and covered by a waiver.
    Waived,
    Inconclusive,
    Warn,
    Fail,
}

impl std::fmt::Display for RuleStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl From<&Finding> for RuleStatus {
    fn from(finding: &Finding) -> Self {
        match finding.verdict {
            _ if finding.waived => Self::Waived,
            Verdict::Warn => Self::Warn,
            Verdict::Fail => Self::Fail,
            _ => Self::Inconclusive,
        }
    }
}

/// The checks of one rule that were skipped for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedChecks {
    pub count: u64,
    pub reason: String,
}

impl RuleReport {
    /// The verdict without the waived findings, or `None` if it has findings and all are waived.
    pub fn unwaived_verdict(&self) -> Option<Verdict> {
        let unwaived = self.findings.iter().filter(|finding| !finding.waived).map(|finding| finding.verdict).max();
        unwaived.or(self.findings.is_empty().then_some(self.verdict))
    }
}

/// The violations of one rule by one node, with one verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The node that the finding is attributed to. Absent if it is attributed to the network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Address>,
    /// Present only if the capture has several sites.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    pub verdict: Verdict,
    /// Whether the violation is attributed to the network, or to at least two nodes and at least half of the nodes
    /// of the site.
    #[serde(default, rename = "network_wide", skip_serializing_if = "std::ops::Not::not")]
    pub is_network_wide: bool,
    pub waived: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver_reason: Option<String>,
    pub count: u64,
    /// The numbers of the first 20 violating frames. If waivers cover only some violations, these are the others.
    pub frames: Vec<u64>,
    /// The frames that the first of `frames` was compared with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related_frames: Vec<u64>,
    /// The observed and the expected values in the first of `frames`, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, serde_json::Value>,
    /// A sentence that states `values`, and one for each of `causes`.
    pub message: String,
    /// `message` without the causes. Present only if there are causes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<String>,
    /// For a health rule, the causes that the capture shows or allows. Proved causes are first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<CauseReport>,
    /// The Wireshark display filter that selects `frames`.
    pub wireshark_filter: String,
}

/// One explanation of a health finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CauseReport {
    /// The subject of the difference, such as `slot_length` or `pan_id`.
    pub kind: String,
    /// Whether the frames are only consistent with this cause, and do not prove it.
    #[serde(rename = "possible")]
    pub is_possible: bool,
    /// The frames that show the difference.
    pub frames: Vec<u64>,
    /// What differs, and what to change.
    pub message: String,
}

impl std::fmt::Display for CauseReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", if self.is_possible { "Possible cause" } else { "Cause" }, self.message)
    }
}
