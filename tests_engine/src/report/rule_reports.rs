//! Builds the report of each rule from its stored findings.

use std::collections::BTreeMap;

use dissector::Address;

use super::{CaptureLog, Finding, RuleReport};
use crate::findings::{FindingValue, MAX_LISTED_FRAMES, RuleMetadata, SkippedChecks, ViolationGroup};
use crate::model::diagnosis::{Cause, find_causes, format_with_causes};
use crate::resolution::{FindingResolver, ResolvedEntry};
use crate::settings::Waiver;
use crate::{Verdict, rules};

pub(super) struct RuleReportBuilder<'a> {
    resolver: &'a FindingResolver<'a>,
    capture: &'a CaptureLog,
    /// By site.
    node_counts: BTreeMap<u16, usize>,
}

impl<'a> RuleReportBuilder<'a> {
    /// `node_sites` has the site of each node.
    pub fn new(
        resolver: &'a FindingResolver<'a>,
        capture: &'a CaptureLog,
        node_sites: impl Iterator<Item = u16>,
    ) -> Self {
        let mut node_counts = BTreeMap::new();
        node_sites.for_each(|site| *node_counts.entry(site).or_default() += 1);
        Self { resolver, capture, node_counts }
    }

    pub fn build_rule_report(&self, rule: &'static RuleMetadata) -> RuleReport {
        let mut merged_entries: BTreeMap<_, Vec<ResolvedEntry<'_>>> = BTreeMap::new();
        for entry in self.resolver.list_entries(rule) {
            merged_entries.entry((entry.subject, entry.site, entry.verdict)).or_default().push(entry);
        }
        let mut violation_counts: BTreeMap<u16, usize> = BTreeMap::new();
        for (_, site, _) in merged_entries.keys().filter(|(_, _, verdict)| verdict.is_violation()) {
            *violation_counts.entry(*site).or_default() += 1;
        }
        let is_majority = |site| {
            violation_counts
                .get(site)
                .is_some_and(|count| *count >= 2 && Some(&(2 * count)) >= self.node_counts.get(site))
        };
        let findings: Vec<Finding> = (merged_entries.iter())
            .filter(|((subject, ..), _)| subject.node().is_none_or(|node| self.resolver.is_reported(node)))
            .filter_map(|((subject, site, verdict), entries)| {
                let is_network_wide = verdict.is_violation() && (subject.node().is_none() || is_majority(site));
                self.build_finding(entries, is_network_wide)
            })
            .collect();
        let checked = self.resolver.store.check_count(rule);
        let default_verdict = if checked > 0 { Verdict::Pass } else { Verdict::None };
        RuleReport {
            id: rule.id.to_owned(),
            clause: rule.clause.to_owned(),
            level: rule.level,
            summary: rule.summary.to_owned(),
            verdict: findings.iter().map(|finding| finding.verdict).max().unwrap_or(default_verdict),
            checked,
            is_network_wide: findings.iter().any(|finding| finding.is_network_wide),
            findings,
            skipped: (self.resolver.store.skip_counts(rule).iter())
                .map(|(reason, count)| SkippedChecks { count: *count, reason: reason.to_string() })
                .collect(),
        }
    }

    pub fn list_unused_waivers(&self) -> Vec<Waiver> {
        let waivers = &self.resolver.settings.waivers;
        let is_for_rule = |waiver: &Waiver| waiver.is_user_defined && rules::find_rule(&waiver.rule).is_some();
        let mut is_unused: Vec<bool> = waivers.iter().map(is_for_rule).collect();
        if is_unused.contains(&true) {
            for entry in rules::list_rules().flat_map(|rule| self.resolver.list_entries(rule)) {
                let indices =
                    entry.entry.groups.iter().flat_map(|group| self.resolver.list_waiver_indices(&entry, group));
                indices.for_each(|index| is_unused[index] = false);
            }
        }
        let unused = waivers
            .iter()
            .zip(is_unused)
            .filter(|(waiver, is_unused)| *is_unused && waiver.node.is_none_or(|node| self.resolver.is_reported(node)));
        unused.map(|(waiver, _)| Waiver { is_user_defined: false, ..waiver.clone() }).collect()
    }

    /// Returns `None` unless `rule` is a health rule.
    fn find_causes(&self, rule: &RuleMetadata, node: Address, site: u16, group: &ViolationGroup) -> Option<Vec<Cause>> {
        let symptom = rules::find_symptom(rule)?;
        let peer = match group.first.find_value("peer") {
            Some(FindingValue::Address(peer)) => Some(*peer),
            _ => None,
        };
        Some(find_causes(&self.resolver.site_networks(site).collect::<Vec<_>>(), symptom, node, peer))
    }

    /// `entries` have the same rule, site, subject and verdict.
    fn build_finding(&self, entries: &[ResolvedEntry<'a>], is_network_wide: bool) -> Option<Finding> {
        let first_entry @ &ResolvedEntry { rule, site, subject, verdict, .. } = entries.first()?;
        let groups: Vec<_> = (entries.iter().flat_map(|entry| &entry.entry.groups))
            .map(|group| (group, self.resolver.find_waiver_reason(first_entry, group)))
            .collect();
        let is_waived = groups.iter().all(|(_, waiver_reason)| waiver_reason.is_some());
        let listed_groups = || groups.iter().filter(|(_, waiver_reason)| is_waived || waiver_reason.is_none());
        let mut frames: Vec<u64> = listed_groups().flat_map(|(group, _)| group.frames.iter().copied()).collect();
        frames.sort_unstable();
        frames.dedup();
        frames.truncate(MAX_LISTED_FRAMES);
        let (earliest, waiver_reason) = listed_groups().min_by_key(|(group, _)| group.frames.first())?;
        let numbers: Vec<String> = frames.iter().map(u64::to_string).collect();
        let causes = subject.node().and_then(|node| self.find_causes(rule, node, site, earliest)).unwrap_or_default();
        let causes: Vec<_> = causes.iter().map(Cause::summarize).collect();
        let symptom = earliest.first.format_message();
        Some(Finding {
            node: subject.node(),
            site: self.capture.site_name(site),
            verdict,
            is_network_wide,
            waived: is_waived,
            waiver_reason: waiver_reason.map(str::to_owned),
            count: groups.iter().map(|(group, _)| group.count).sum(),
            frames,
            related_frames: earliest.first.list_related_frames(),
            values: earliest.first.serialize_values(),
            message: format_with_causes(&symptom, &causes),
            symptom: (!causes.is_empty()).then_some(symptom),
            causes,
            wireshark_filter: format!("frame.number in {{{}}}", numbers.join(",")),
        })
    }
}
