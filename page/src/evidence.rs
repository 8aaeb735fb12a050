//! Selects the frames that the page can show decoded.

use std::collections::BTreeSet;

use tests_engine::Report;
use tests_engine::report::Finding;

/// More frames than fit in the HTML file.
const MAX_FRAMES: usize = 10_000;

/// Returns the frames that findings, test steps, 6P transactions and parent changes refer to.
pub fn collect_evidence_frames(report: &Report) -> BTreeSet<u64> {
    list_frames_by_priority(report).into_iter().collect()
}

/// Returns the evidence frames, starting with those of unwaived violations.
pub(crate) fn list_frames_by_priority(report: &Report) -> Vec<u64> {
    let mut findings: Vec<(bool, &Finding)> = report
        .rules
        .iter()
        .flat_map(|rule| rule.findings.iter().map(|finding| (rule.is_network_wide, finding)))
        .collect();
    findings
        .sort_by_key(|(is_network_wide, finding)| (finding.waived, !finding.verdict.is_violation(), *is_network_wide));
    let primary_frames =
        findings.iter().flat_map(|(_, finding)| finding.frames.iter().take(1).chain(&finding.related_frames).copied());
    let step_frames = report.tests.iter().flat_map(|test| &test.steps).flat_map(|step| step.frames.iter().copied());
    let repeat_frames = findings.iter().flat_map(|(_, finding)| finding.frames.iter().skip(1).copied());
    let transactions = report.networks.iter().flat_map(|network| &network.transactions);
    let sixp_frames = transactions.flat_map(|transaction| &transaction.messages).map(|message| message.frame);
    let parent_change_frames = report.nodes.iter().flat_map(|node| &node.parents).map(|change| change.frame);
    let mut seen = BTreeSet::new();
    let frames = primary_frames.chain(step_frames).chain(repeat_frames).chain(sixp_frames).chain(parent_change_frames);
    frames.filter(|frame| seen.insert(*frame)).take(MAX_FRAMES).collect()
}
