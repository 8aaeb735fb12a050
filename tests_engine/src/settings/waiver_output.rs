//! Writes the waivers that accept the violations of a report.

use serde::Serialize;

use super::{Settings, Waiver};
use crate::findings::RuleReport;
use crate::model::summary::NodeReport;
use crate::yaml::Version;

#[derive(Serialize)]
struct WaiverFileOutput {
    version: Version,
    waivers: Vec<Waiver>,
}

/// Formats a waiver file that waives every violation in `rules`, which were evaluated with `settings`.
pub fn format_waiver_file(
    rules: &[RuleReport],
    nodes: &[NodeReport],
    settings: &Settings,
) -> Result<String, serde_saphyr::SerializeError> {
    let waivers = rules.iter().flat_map(|rule| list_rule_waivers(rule, nodes, settings)).collect();
    serde_saphyr::to_string(&WaiverFileOutput { version: Version::LATEST, waivers })
}

/// A finding that is already waived keeps its waivers, so that their conditions and reasons are not lost. A
/// network-wide violation gets one waiver without a node.
fn list_rule_waivers(rule: &RuleReport, nodes: &[NodeReport], settings: &Settings) -> Vec<Waiver> {
    let mut waivers: Vec<Waiver> = Vec::new();
    for finding in rule.findings.iter().filter(|finding| finding.verdict.is_violation()) {
        let node = finding.node.filter(|_| !finding.is_network_wide);
        let node_report = nodes.iter().find(|node| Some(node.address) == finding.node);
        let is_applied = |waiver: &&Waiver| match (&waiver.set, node_report) {
            _ if waiver.rule != rule.id => false,
            (Some(_), Some(node)) => waiver.set == node.waiver_set,
            (Some(_), None) => finding.waived,
            (None, _) => waiver.is_in_scope(finding.node, finding.site.as_deref()),
        };
        for existing in settings.waivers.iter().filter(is_applied) {
            let node = existing.node.filter(|_| finding.node.is_some()).or(node);
            let copy = Waiver { node, is_user_defined: false, set: None, ..existing.clone() };
            if !waivers.contains(&copy) {
                waivers.push(copy);
            }
        }
        if !finding.waived && !waivers.iter().any(|waiver| waiver.node == node && waiver.when.is_none()) {
            let reason = format!("known: {}", finding.message);
            waivers.push(Waiver { rule: rule.id.clone(), node, reason, ..Waiver::default() });
        }
    }
    waivers
}
