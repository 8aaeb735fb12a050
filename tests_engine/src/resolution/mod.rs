//! Interprets the stored findings with all that is known now: a node's addresses, signs of damage, and waivers.
//!
//! Reports, test cases and live events all read findings through [`FindingResolver`], so they agree.

mod waiver_sets;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use dissector::Address;

use self::waiver_sets::SetAssignments;
use crate::findings::{
    FindingEntry, FindingEvent, FindingStore, FindingSubject, GroupId, MAX_RULE_COUNT, PassRow, RuleMetadata,
    ViolationGroup,
};
use crate::model::Network;
use crate::settings::Declaration;
use crate::{Settings, Verdict};

/// The name of each site.
#[derive(Default)]
pub(crate) struct SiteNames(pub BTreeMap<u16, String>);

impl SiteNames {
    pub fn get_name(&self, site: u16) -> &str {
        self.0.get(&site).map_or("", String::as_str)
    }

    /// The name of `site`, if there are several sites.
    pub fn find_distinct_name(&self, site: u16) -> Option<String> {
        self.0.get(&site).filter(|_| self.0.len() > 1).cloned()
    }
}

pub(crate) struct FindingResolver<'a> {
    pub settings: &'a Settings,
    pub store: &'a FindingStore,
    /// The networks that no restart has replaced.
    pub networks: Vec<&'a Network>,
    pub site_names: &'a SiteNames,
    has_mixed_sniffers: bool,
    reported_nodes: Vec<Address>,
    set_assignments: OnceCell<SetAssignments>,
    pass_rows: OnceCell<BTreeMap<(u16, FindingSubject), Vec<PassRow>>>,
}

/// A [`FindingEntry`] with its current subject and verdict.
#[derive(Clone, Copy)]
pub(crate) struct ResolvedEntry<'a> {
    pub rule: &'static RuleMetadata,
    pub site: u16,
    pub subject: FindingSubject,
    pub verdict: Verdict,
    pub entry: &'a FindingEntry,
    /// The subject and the verdict under which the entry is stored.
    stored_as: (FindingSubject, Verdict),
}

impl<'a> ResolvedEntry<'a> {
    pub fn list_groups(self) -> impl Iterator<Item = (GroupId, &'a ViolationGroup)> {
        let (rule_index, site, (subject, verdict)) = (self.rule.index, self.site, self.stored_as);
        (0..)
            .map(move |group_index| GroupId { rule_index, site, subject, verdict, group_index })
            .zip(&self.entry.groups)
    }
}

/// The current state of the finding that a [`FindingEvent`] belongs to.
pub struct ResolvedEvent<'a> {
    pub subject: FindingSubject,
    pub verdict: Verdict,
    pub is_waived: bool,
    pub group: &'a ViolationGroup,
}

impl<'a> FindingResolver<'a> {
    pub fn new(
        settings: &'a Settings,
        store: &'a FindingStore,
        networks: Vec<&'a Network>,
        site_names: &'a SiteNames,
        has_mixed_sniffers: bool,
    ) -> Self {
        let mut resolver = Self {
            settings,
            store,
            networks,
            site_names,
            has_mixed_sniffers,
            reported_nodes: Vec::new(),
            set_assignments: OnceCell::new(),
            pass_rows: OnceCell::new(),
        };
        for selector in &settings.reported_nodes {
            let Ok(address) = selector.resolve_address(&settings.names, resolver.networks.iter().copied()) else {
                continue;
            };
            let owners = site_names.0.keys().filter_map(|site| resolver.resolve_subject(address.into(), *site).node());
            resolver.reported_nodes.extend(owners.chain([address]).collect::<Vec<_>>());
        }
        resolver
    }

    pub fn site_networks(&self, site: u16) -> impl Iterator<Item = &'a Network> {
        self.networks.iter().copied().filter(move |network| network.site == site)
    }

    /// Whether one input has the frames of several sniffers, so that no violation is conclusive.
    pub fn has_mixed_sniffers(&self) -> bool {
        self.has_mixed_sniffers
    }

    /// Whether the report includes `node`.
    pub fn is_reported(&self, node: Address) -> bool {
        self.settings.reported_nodes.is_empty() || self.reported_nodes.contains(&node)
    }

    /// Replaces a short address in `subject` by the node's extended address, if that was captured later.
    pub fn resolve_subject(&self, subject: FindingSubject, site: u16) -> FindingSubject {
        let FindingSubject::Node(short @ Address::Short(_)) = subject else { return subject };
        let mut owners =
            self.site_networks(site).filter_map(|network| Some(network.link.address(network.link.find_node(short)?)));
        match (owners.next(), owners.next()) {
            (Some(owner), None) => owner.into(),
            _ => subject,
        }
    }

    /// Whether `rule` applies to `subject`. An MSF rule applies only to the nodes for which MSF is declared.
    pub fn is_applicable(&self, rule: &RuleMetadata, site: u16, subject: FindingSubject) -> bool {
        let is_msf_rule = rule.id.starts_with("msf.");
        let is_declared = |node| self.settings.is_declared(Declaration::Msf, self.site_names.get_name(site), node);
        // Without a declaration, the only MSF rules that run are those that the frames enable.
        !is_msf_rule || !is_declared(None) || is_declared(subject.node())
    }

    /// The pass counts of each address of `subject`, indexed by [`RuleMetadata::index`].
    pub fn list_pass_rows(&self, site: u16, subject: FindingSubject) -> impl Iterator<Item = &[u32; MAX_RULE_COUNT]> {
        let rows = self.pass_rows.get_or_init(|| {
            let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (site, subject, row) in self.store.pass_counts().iter() {
                rows.entry((site, self.resolve_subject(subject, site))).or_default().push(row);
            }
            rows
        });
        rows.get(&(site, subject)).into_iter().flatten().map(|row| self.store.pass_counts().get_counts(*row))
    }

    /// The findings of `rule`, for all nodes to which it applies.
    pub fn list_entries(&self, rule: &'static RuleMetadata) -> impl Iterator<Item = ResolvedEntry<'a>> {
        self.store.entries(rule).iter().filter_map(move |(key, entry)| self.resolve_entry(rule, *key, entry))
    }

    pub fn resolve_event(&self, event: &FindingEvent) -> Option<ResolvedEvent<'a>> {
        let (entry, group) = (self.store.find_entry(event)?, self.store.find_group(event)?);
        let resolved = self.resolve_entry(event.rule, (event.subject, event.site, event.verdict), entry)?;
        let is_waived = self.find_waiver_reason(&resolved, group).is_some();
        Some(ResolvedEvent { subject: resolved.subject, verdict: resolved.verdict, is_waived, group })
    }

    /// Returns why the violations of `group` are waived, if a test's stimulus or a waiver covers them.
    pub fn find_waiver_reason(&self, entry: &ResolvedEntry<'_>, group: &'a ViolationGroup) -> Option<&'a str> {
        let find_reason =
            || Some(self.settings.waivers.get(self.list_waiver_indices(entry, group).next()?)?.reason.as_str());
        group.stimulus_reason.as_deref().or_else(find_reason)
    }

    /// The indices of the waivers that cover `group`.
    pub fn list_waiver_indices(
        &self,
        entry: &ResolvedEntry<'_>,
        group: &ViolationGroup,
    ) -> impl Iterator<Item = usize> {
        let ResolvedEntry { rule, site, subject, .. } = *entry;
        self.settings.waivers.iter().enumerate().filter_map(move |(index, waiver)| {
            let is_in_scope = || match &waiver.set {
                Some(set) => self.uses_waiver_set(site, subject, set),
                None => waiver.is_in_scope(subject.node(), Some(self.site_names.get_name(site))),
            };
            (self.matches_waiver(index, rule, group) && is_in_scope()).then_some(index)
        })
    }

    /// Whether the waiver with this `index` has the rule and the condition of `group`.
    fn matches_waiver(&self, index: usize, rule: &RuleMetadata, group: &ViolationGroup) -> bool {
        self.settings.waivers.get(index).is_some_and(|waiver| {
            waiver.rule == rule.id && (waiver.when.is_none() || group.matching_waivers.contains(&index))
        })
    }

    /// Whether `site` shows signs of damaged frames that explain `violation_count` violations in `check_count` checks.
    pub fn has_sufficient_damage(&self, site: u16, violation_count: u64, check_count: u64) -> bool {
        let isolated_count = self.store.isolated_count();
        self.site_networks(site).map(|network| network.link.damage_evidence()).any(|evidence| {
            evidence.estimate_damaged_count(isolated_count) > 0
                && evidence.explains_violations(violation_count, check_count, isolated_count)
        })
    }

    fn resolve_entry(
        &self,
        rule: &'static RuleMetadata,
        (stored_subject, site, stored_verdict): (FindingSubject, u16, Verdict),
        entry: &'a FindingEntry,
    ) -> Option<ResolvedEntry<'a>> {
        let subject = self.resolve_subject(stored_subject, site);
        let may_be_damaged =
            |network: &Network| self.store.may_result_from_damage(rule, entry, network.link.damage_evidence());
        let is_unproven = self.has_mixed_sniffers || self.site_networks(site).any(may_be_damaged);
        let verdict = if is_unproven { Verdict::Inconclusive } else { stored_verdict };
        let stored_as = (stored_subject, stored_verdict);
        self.is_applicable(rule, site, subject).then_some(ResolvedEntry {
            rule,
            site,
            subject,
            verdict,
            entry,
            stored_as,
        })
    }
}
