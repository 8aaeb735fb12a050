//! Gives each node at most one built-in set of waivers, so that one stack's deviations do not hide another's bug.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::FindingResolver;
use crate::findings::FindingSubject;
use crate::rules;

/// A single deviation can be a bug, so a node identifies its stack only if one set leads by this many.
const MIN_DECISIVE_LEAD: usize = 2;

/// The set of each subject that has several candidates and shows a deviation.
pub(super) type SetAssignments = BTreeMap<(u16, FindingSubject), String>;

impl<'a> FindingResolver<'a> {
    /// The set that is scoped to `subject`, or else the one whose deviations it shows.
    pub fn find_waiver_set(&self, site: u16, subject: FindingSubject) -> Option<&str> {
        let candidates = self.list_candidate_sets(site, subject);
        if candidates.len() <= 1 {
            return candidates.first().copied();
        }
        self.set_assignments.get_or_init(|| self.assign_sets()).get(&(site, subject)).map(String::as_str)
    }

    /// A finding about the network can result from any stack in it.
    pub(super) fn uses_waiver_set(&self, site: u16, subject: FindingSubject, set: &str) -> bool {
        let mut nodes =
            self.site_networks(site).flat_map(|network| network.link.nodes().map(|node| network.link.address(node)));
        self.find_waiver_set(site, subject) == Some(set)
            || (subject == FindingSubject::Network
                && nodes.any(|node| self.find_waiver_set(site, node.into()) == Some(set)))
    }

    /// The sets with the narrowest scope that includes `subject`.
    fn list_candidate_sets(&self, site: u16, subject: FindingSubject) -> Vec<&'a str> {
        let (mut sets, mut narrowest) = (Vec::new(), (false, false));
        for waiver in &self.settings.waivers {
            let scope = (waiver.node.is_some(), waiver.site.is_some());
            let is_candidate =
                || scope >= narrowest && waiver.is_in_scope(subject.node(), Some(self.site_names.get_name(site)));
            let Some(set) = waiver.set.as_deref().filter(|_| is_candidate()) else { continue };
            if std::mem::replace(&mut narrowest, scope) < scope {
                sets.clear();
            }
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
        sets
    }

    fn assign_sets(&self) -> SetAssignments {
        let mut assignments = SetAssignments::default();
        let mut undecided = Vec::new();
        // The sets that a node at each site has identified decisively.
        let mut site_sets: BTreeMap<u16, BTreeSet<&str>> = BTreeMap::new();
        let all_deviations = self.collect_deviations();
        let mut site_deviation_counts: BTreeMap<(u16, &str), usize> = BTreeMap::new();
        for ((site, _), deviations) in &all_deviations {
            for (set, rules) in deviations {
                *site_deviation_counts.entry((*site, set)).or_default() += rules.len();
            }
        }
        for ((site, subject), deviations) in all_deviations {
            let mut ranking: Vec<_> = (self.list_candidate_sets(site, subject).into_iter())
                .map(|set| (set, deviations.get(set).cloned().unwrap_or_default()))
                .collect();
            ranking.sort_by_key(|(set, rules)| Reverse((rules.len(), site_deviation_counts.get(&(site, *set)))));
            let [(best, best_rules), (_, other_rules), ..] = &ranking[..] else { continue };
            if best_rules.len() >= other_rules.len() + MIN_DECISIVE_LEAD {
                assignments.insert((site, subject), (*best).to_owned());
                site_sets.entry(site).or_default().insert(best);
            } else {
                undecided.push((site, subject, best_rules.is_superset(other_rules).then_some(*best)));
            }
        }
        for (site, subject, best) in undecided {
            let site_set = site_sets.get(&site).filter(|sets| sets.len() == 1).and_then(BTreeSet::first);
            assignments.extend(site_set.copied().or(best).map(|set| ((site, subject), set.to_owned())));
        }
        assignments
    }

    /// For each subject and set, the rules whose violations the set would waive.
    fn collect_deviations(&self) -> BTreeMap<(u16, FindingSubject), BTreeMap<&'a str, BTreeSet<&'a str>>> {
        let mut deviations: BTreeMap<_, BTreeMap<_, BTreeSet<_>>> = BTreeMap::new();
        for (index, waiver) in self.settings.waivers.iter().enumerate() {
            let (Some(set), Some(rule)) = (waiver.set.as_deref(), rules::find_rule(&waiver.rule)) else { continue };
            for entry in self.list_entries(rule) {
                if entry.entry.groups.iter().any(|group| self.matches_waiver(index, rule, group)) {
                    deviations.entry((entry.site, entry.subject)).or_default().entry(set).or_default().insert(rule.id);
                }
            }
        }
        deviations
    }
}
