//! The input of the page: the report, the data derived from it, and the statistics.

use std::collections::BTreeMap;

use dissector::Packet;
use serde::Serialize;
use tests_engine::{Report, Statistics};

use crate::tree::TreeLayout;

#[derive(Serialize)]
pub struct View<'a> {
    report: &'a Report,
    statistics: &'a Statistics,
    /// One layout per element of `report.networks`.
    trees: Vec<TreeLayout>,
    /// The related frames of each finding, by its message.
    compared: BTreeMap<&'a str, &'a [u64]>,
    pub(crate) packets: Vec<PacketView<'a>>,
    /// Whether lists in `report` were truncated to limit the file size.
    #[serde(rename = "shortened")]
    pub(crate) is_truncated: bool,
}

impl<'a> View<'a> {
    pub fn new(report: &'a Report, statistics: &'a Statistics) -> Self {
        let findings = report.rules.iter().flat_map(|rule| &rule.findings);
        let compared = findings
            .filter(|finding| !finding.related_frames.is_empty())
            .map(|finding| (finding.message.as_str(), finding.related_frames.as_slice()));
        let trees = report.networks.iter().map(|network| {
            TreeLayout::new(report.nodes.iter().filter(|node| node.site == network.site && node.pan == network.pan))
        });
        Self {
            report,
            statistics,
            trees: trees.collect(),
            compared: compared.collect(),
            packets: Vec::new(),
            is_truncated: false,
        }
    }
}

/// Removes the result of each rule for each node, which is large and which the page does not show.
pub fn remove_unused_data(report: &mut Report) {
    report.nodes.iter_mut().for_each(|node| node.rules.clear());
}

/// A packet with its one-line summary.
#[derive(Serialize)]
pub struct PacketView<'a> {
    #[serde(flatten)]
    packet: &'a Packet,
    summary: String,
}

impl<'a> From<&'a Packet> for PacketView<'a> {
    fn from(packet: &'a Packet) -> Self {
        Self { packet, summary: packet.summary().to_string() }
    }
}
