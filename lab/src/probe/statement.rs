//! Adds the results of the passive rules in each probe to the device's statement.

use std::collections::BTreeMap;

use tests_engine::report::{Finding, RuleStatus};
use tests_engine::{Report, Verdict};

/// The device's results in one probe.
#[derive(Default)]
pub(super) struct RuleResults {
    /// For each rule, its status and its number of checks.
    statuses: BTreeMap<String, (RuleStatus, u64)>,
    violations: Vec<(String, Finding)>,
}

impl RuleResults {
    /// Of the rules that the device violates in `report`, only those in `violations` count.
    pub fn new(report: &Report, violations: &[(&str, &Finding)]) -> Self {
        let counts =
            |id: &str, status| status <= RuleStatus::Waived || violations.iter().any(|(other, _)| *other == id);
        let statuses = report.nodes.iter().flat_map(|node| {
            let rules = node.rules.iter().filter(|(id, status)| counts(id, **status));
            rules.map(|(id, status)| (id.to_string(), (*status, node.checks.get(id).copied().unwrap_or(0))))
        });
        let violations = violations.iter().map(|(id, finding)| ((*id).to_owned(), (*finding).clone()));
        Self { statuses: statuses.collect(), violations: violations.collect() }
    }

    /// `report` has the device as its only node. A rule gets at most one finding, without the frames of its capture.
    pub fn add_to_report(&self, probe_id: &str, report: &mut Report) {
        let Some(node) = report.nodes.first_mut() else { return };
        for rule in &mut report.rules {
            let Some((status, check_count)) = self.statuses.get(&rule.id).copied() else { continue };
            let previous = node.rules.get(rule.id.as_str()).copied().unwrap_or(RuleStatus::None);
            node.rules.insert(rule.id.clone().into(), previous.max(status));
            node.rule_totals.entry(previous).and_modify(|count| *count = count.saturating_sub(1));
            *node.rule_totals.entry(previous.max(status)).or_default() += 1;
            *node.checks.entry(rule.id.clone().into()).or_default() += check_count;
            (rule.checked, rule.verdict) = (rule.checked + check_count, rule.verdict.max(Verdict::Pass));
            if let Some((_, finding)) = self.violations.iter().find(|(id, _)| *id == rule.id && status > previous) {
                let message = format!("in the probe {probe_id}: {}", finding.message);
                let (frames, related_frames, wireshark_filter) = Default::default();
                rule.findings.push(Finding { message, frames, related_frames, wireshark_filter, ..finding.clone() });
                rule.verdict = rule.verdict.max(finding.verdict);
            }
        }
        node.rule_totals.retain(|_, count| *count > 0);
    }
}
