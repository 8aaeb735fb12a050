//! The result of each rule for each node.

use std::collections::BTreeMap;

use dissector::Address;

use super::{Condition, EvidenceGap, NodeReport, Report, RuleReport};
use crate::findings::{Finding, FindingSubject, MAX_RULE_COUNT, RuleStatus};
use crate::resolution::FindingResolver;
use crate::settings::NodeSelectorError;
use crate::{Verdict, rules};

/// Sets `rules`, `rule_totals` and `checks` of each node. Each item of `nodes` has the node's site.
pub(super) fn add_rule_results(
    nodes: &mut [(u16, NodeReport)],
    reports: &[RuleReport],
    resolver: &FindingResolver<'_>,
) {
    let mut findings: BTreeMap<_, Vec<(usize, &Finding)>> = BTreeMap::new();
    for (rule, report) in rules::list_rules().zip(reports) {
        for finding in &report.findings {
            findings.entry((finding.site.as_deref(), finding.node)).or_default().push((rule.index, finding));
        }
    }
    for (site, node) in nodes {
        let subject = FindingSubject::Node(node.address);
        let mut results = [(RuleStatus::None, 0_u64); MAX_RULE_COUNT];
        for counts in resolver.list_pass_rows(*site, subject) {
            for (result, count) in results.iter_mut().zip(counts).filter(|(_, count)| **count > 0) {
                *result = (RuleStatus::Pass, result.1 + u64::from(*count));
            }
        }
        let list_findings = |address| findings.get(&(node.site.as_deref(), address)).into_iter().flatten();
        for (index, finding) in list_findings(Some(node.address)) {
            results[*index] = (results[*index].0.max((*finding).into()), results[*index].1 + finding.count);
        }
        // The capture does not show which node causes a violation that is attributed to the network.
        for (index, finding) in list_findings(None) {
            let status = &mut results[*index].0;
            if *status == RuleStatus::Pass {
                *status = RuleStatus::from(*finding).min(RuleStatus::Inconclusive);
            }
        }
        let mut exercised = Vec::new();
        for rule in rules::list_rules() {
            let is_exercised =
                results[rule.index].0 != RuleStatus::None && resolver.is_applicable(rule, *site, subject);
            let status = if is_exercised { results[rule.index].0 } else { RuleStatus::None };
            *node.rule_totals.entry(status).or_default() += 1;
            exercised.extend(is_exercised.then_some(rule));
        }
        node.rules = exercised.iter().map(|rule| (rule.id.into(), results[rule.index].0)).collect();
        if !resolver.settings.reported_nodes.is_empty() {
            node.checks = exercised.iter().map(|rule| (rule.id.into(), results[rule.index].1)).collect();
        }
    }
}

/// Returns why the statement of the reported nodes cannot pass. An ambiguous node sets the verdict to `error`.
pub(super) fn find_statement_gaps(report: &mut Report, resolver: &FindingResolver<'_>) -> Vec<EvidenceGap> {
    let mut gaps = Vec::new();
    for selector in &resolver.settings.reported_nodes {
        let has_results = |address: Address| {
            let is_selected = |node: &&NodeReport| node.address == address || node.short_address == Some(address);
            report.nodes.iter().filter(is_selected).any(|node| node.frames > 0 && !node.rules.is_empty())
        };
        let message = match selector.resolve_address(&resolver.settings.names, resolver.networks.iter().copied()) {
            Ok(address) if has_results(address) => continue,
            Ok(address) => {
                format!("no rule was exercised on {address}: check that it runs and is in range of the sniffer")
            }
            Err(error @ NodeSelectorError::NoMatch(_)) => error.to_string(),
            Err(error) => {
                report.verdict = Verdict::Error;
                error.to_string()
            }
        };
        gaps.push(EvidenceGap::new(Condition::MissingNode, message));
    }
    for rule in &mut report.rules {
        rule.checked = report.nodes.iter().filter_map(|node| node.checks.get(rule.id.as_str())).sum();
        if rule.findings.is_empty() && rule.checked == 0 {
            rule.verdict = Verdict::None;
        }
        if rule
            .findings
            .iter()
            .any(|finding| finding.node.is_none() && !finding.waived && finding.verdict == Verdict::Fail)
        {
            let message =
                format!("the network violates {}, and the capture does not show which node causes it", rule.id);
            gaps.push(EvidenceGap { condition: Condition::InconclusiveRule, id: Some(rule.id.clone()), message });
        }
    }
    gaps
}
