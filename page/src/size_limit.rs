//! Limits the size of the HTML file by omitting the data with the lowest priority.

use std::collections::{BTreeMap, BTreeSet};

use dissector::Packet;
use tests_engine::{Report, Statistics};

use crate::document::to_embedded_json;
use crate::evidence::list_frames_by_priority;
use crate::view::{PacketView, View, remove_unused_data};

/// Leaves space for the scripts and styles in a file of 5 MB.
const MAX_DATA_BYTES: usize = 4_500_000;
/// The limit for the report and the statistics. Decoded frames use the remainder of `MAX_DATA_BYTES`.
const MAX_REPORT_BYTES: usize = 3_000_000 + MAX_STATISTICS_BYTES;
const MAX_STATISTICS_BYTES: usize = 750_000;
/// The maximum number of rows of each table of statistics that a page receives.
pub const MAX_STATISTICS_ROWS: usize = 2048;
/// The bound on list lengths in the first truncation pass. Each subsequent pass halves it.
const INITIAL_LIST_LIMIT: usize = 2048;

/// Serializes the view of `report` and `statistics`, and the `evidence` packets that fit in `MAX_DATA_BYTES`.
pub(crate) fn serialize_within_limit(report: &Report, mut statistics: Statistics, evidence: &[Packet]) -> String {
    truncate_statistics(&mut statistics);
    let mut truncated = report.clone();
    remove_unused_data(&mut truncated);
    let mut max_length = INITIAL_LIST_LIMIT;
    loop {
        let mut view = View::new(&truncated, &statistics);
        view.is_truncated = max_length < INITIAL_LIST_LIMIT;
        let size = to_embedded_json(&view).len();
        if size <= MAX_REPORT_BYTES || max_length == 0 {
            view.packets = select_top_packets(&truncated, evidence, MAX_DATA_BYTES.saturating_sub(size));
            return to_embedded_json(&view);
        }
        truncate_lists(&mut truncated, max_length - 1);
        max_length /= 2;
    }
}

/// Reduces the number of rows until `statistics` fits in `MAX_STATISTICS_BYTES`.
fn truncate_statistics(statistics: &mut Statistics) {
    let mut max_length = MAX_STATISTICS_ROWS;
    statistics.truncate_tables(max_length);
    while max_length > 0 && to_embedded_json(statistics).len() > MAX_STATISTICS_BYTES {
        max_length = max_length * 3 / 4;
        statistics.warnings.truncate(max_length);
        statistics.truncate_tables(max_length);
    }
}

/// Returns the packets with the highest priority that fit in `remaining_bytes`.
fn select_top_packets<'a>(report: &Report, evidence: &'a [Packet], mut remaining_bytes: usize) -> Vec<PacketView<'a>> {
    let by_number: BTreeMap<u64, &Packet> = evidence.iter().map(|packet| (packet.number, packet)).collect();
    let packets =
        list_frames_by_priority(report).into_iter().filter_map(|frame| Some(PacketView::from(*by_number.get(&frame)?)));
    packets
        .map_while(|packet| {
            remaining_bytes = remaining_bytes.checked_sub(to_embedded_json(&packet).len() + ",".len())?;
            Some(packet)
        })
        .collect()
}

/// Truncates each list that grows with the capture to `max_length`. Unwaived violations and their nodes sort first.
fn truncate_lists(report: &mut Report, max_length: usize) {
    for rule in &mut report.rules {
        rule.findings.sort_by_key(|finding| (finding.waived, !finding.verdict.is_violation()));
        rule.findings.truncate(max_length);
    }
    let node_findings = report.rules.iter().filter(|rule| !rule.is_network_wide).flat_map(|rule| &rule.findings);
    let violating_nodes: BTreeSet<_> = node_findings.filter_map(|finding| finding.node).collect();
    report.nodes.sort_by_key(|node| (!violating_nodes.contains(&node.address), std::cmp::Reverse(node.frames)));
    report.nodes.truncate(max_length);
    report.nodes.sort_by_key(|node| node.address);
    for node in &mut report.nodes {
        node.cells.truncate(max_length);
        node.parents.truncate(max_length);
    }
    for network in &mut report.networks {
        network.hopping_sequence.truncate(max_length);
        network.cells.truncate(max_length);
        network.unscheduled_transmissions.truncate(max_length);
        network.transactions.truncate(max_length);
    }
    report.tests.sort_by_key(|test| (!test.requested, !test.verdict.is_violation()));
    report.tests.truncate(max_length);
    for test in &mut report.tests {
        test.steps.truncate(max_length);
        test.summaries.truncate(max_length);
        test.runs.truncate(max_length);
        test.context.clear();
    }
    report.matrix.truncate(max_length);
    report.capture.sources.truncate(max_length);
    report.capture.notes.truncate(max_length);
    report.inconclusive_reasons.truncate(max_length.max(1));
    report.evidence_gaps.truncate(max_length.max(1));
}
