//! Stores the results of the rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    DamageEvidence, FindingSubject, Level, MAX_RULE_COUNT, PassCounts, PassRow, Reason, RuleMetadata, StimulusFrames,
    Violation,
};
use crate::Verdict;

/// The maximum number of violating frames that a finding lists.
pub const MAX_LISTED_FRAMES: usize = 20;
/// Above this total, a rule gets a new finding only if it has fewer than `RESERVED_FINDINGS_PER_RULE`.
pub const MAX_FINDINGS: usize = 32_768;
const RESERVED_FINDINGS_PER_RULE: usize = 16;

/// The conditions of the waivers. They only group violations: what is waived is decided when a report is built.
pub(crate) trait WaiverConditions: Send + Sync {
    fn has_condition(&self, rule: &RuleMetadata) -> bool;

    /// The indices of the waivers of `rule` whose condition is true for `violation`.
    fn list_matches(&self, rule: &RuleMetadata, violation: &Violation) -> SmallVec<usize, 2>;
}

/// One violation or inconclusive result, at the time when it is recorded.
#[derive(Clone, Copy, Debug)]
pub struct FindingEvent {
    pub rule: &'static RuleMetadata,
    pub site: u16,
    pub subject: FindingSubject,
    pub verdict: Verdict,
    /// The number of the violating frame, which may precede the current frame.
    pub frame: u64,
    /// Whether this event created its [`ViolationGroup`].
    pub is_first: bool,
    group_index: usize,
}

impl FindingEvent {
    pub fn group_id(&self) -> GroupId {
        let Self { rule, site, subject, verdict, group_index, .. } = *self;
        GroupId { rule_index: rule.index, site, subject, verdict, group_index }
    }
}

/// Identifies a [`ViolationGroup`] in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupId {
    pub(crate) rule_index: usize,
    pub(crate) site: u16,
    pub(crate) subject: FindingSubject,
    pub(crate) verdict: Verdict,
    pub(crate) group_index: usize,
}

/// The violations of one rule by one subject, with one verdict.
#[derive(Debug, Default)]
pub struct FindingEntry {
    pub groups: Vec<ViolationGroup>,
    /// An FCS or a MIC shows that one of the frames was not damaged.
    pub is_integrity_verified: bool,
}

impl FindingEntry {
    fn is_isolated(&self) -> bool {
        !self.is_integrity_verified && self.frame_count() == 1
    }

    pub fn frame_count(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }
}

/// The violations of a [`FindingEntry`] for which the same waiver conditions are true.
#[derive(Debug)]
pub struct ViolationGroup {
    /// The indices of the waivers that have those conditions.
    pub matching_waivers: SmallVec<usize, 2>,
    /// The waiver reason, if the frames are the stimulus of a test.
    pub stimulus_reason: Option<Arc<str>>,
    pub count: u64,
    pub frames: Vec<u64>,
    /// The violation in the first frame.
    pub first: Violation,
    latest_frame: u64,
}

/// The subject and the frames of a violation.
#[derive(Clone, Copy)]
pub(crate) struct Occurrence {
    pub subject: FindingSubject,
    pub frame: u64,
    /// 1, plus the number of earlier frames that are counted but not listed.
    pub frame_count: u32,
    /// An FCS or a MIC shows that the frame was not damaged.
    pub is_integrity_verified: bool,
    /// Why the violation is inconclusive.
    pub reason: Option<Reason>,
}

/// The findings of one rule, by subject, site and verdict.
pub type FindingEntries = BTreeMap<(FindingSubject, u16, Verdict), FindingEntry>;

#[derive(Default)]
struct RuleResults {
    entries: FindingEntries,
    skip_counts: Vec<(Reason, u64)>,
    violation_count: u64,
}

/// The results of all rules. Each recorded pass, violation or inconclusive result counts as one check.
pub struct FindingStore {
    is_strict: bool,
    conditions: Box<dyn WaiverConditions>,
    site: u16,
    /// The number of the latest frame whose FCS or MIC was verified.
    last_verified_frame: Option<u64>,
    check_counts: [u64; MAX_RULE_COUNT],
    pass_counts: PassCounts,
    results: Vec<RuleResults>,
    finding_count: usize,
    /// The number of entries that consist of one frame without a verified FCS or MIC.
    isolated_count: u64,
    unlisted_count: u64,
    new_events: Vec<FindingEvent>,
    pub(crate) stimulus_frames: StimulusFrames,
}

impl FindingStore {
    pub(crate) fn new(is_strict: bool, conditions: Box<dyn WaiverConditions>) -> Self {
        Self {
            is_strict,
            conditions,
            site: 0,
            last_verified_frame: None,
            check_counts: [0; MAX_RULE_COUNT],
            pass_counts: PassCounts::default(),
            results: (0..MAX_RULE_COUNT).map(|_| RuleResults::default()).collect(),
            finding_count: 0,
            isolated_count: 0,
            unlisted_count: 0,
            new_events: Vec::new(),
            stimulus_frames: StimulusFrames::default(),
        }
    }

    #[inline]
    pub(crate) fn count_pass(&mut self, rule: &RuleMetadata, row: PassRow) {
        self.check_counts[rule.index] += 1;
        self.pass_counts.increment_count(row, rule);
    }

    /// The row of `subject` at the current site.
    pub(crate) fn find_pass_row(&mut self, subject: FindingSubject) -> PassRow {
        self.pass_counts.find_or_add_row(self.site, subject)
    }

    pub(crate) fn pass_counts(&self) -> &PassCounts {
        &self.pass_counts
    }

    pub(crate) fn count_skips(&mut self, rule: &RuleMetadata, reason: Reason, count: u64) {
        let skip_counts = &mut self.results[rule.index].skip_counts;
        match skip_counts.iter_mut().find(|(known_reason, _)| *known_reason == reason) {
            Some((_, total)) => *total += count,
            None => skip_counts.push((reason, count)),
        }
    }

    /// `describe` is called at most once, and only if its result is stored or a waiver's condition reads it.
    #[inline(never)]
    pub(crate) fn add_violation(
        &mut self,
        rule: &'static RuleMetadata,
        occurrence: Occurrence,
        describe: &dyn Fn() -> Violation,
    ) {
        let Occurrence { subject, frame, frame_count, is_integrity_verified, reason } = occurrence;
        let verdict = match (reason, rule.level) {
            (Some(_), _) => Verdict::Inconclusive,
            (None, Level::Should) if !self.is_strict => Verdict::Warn,
            (None, _) => Verdict::Fail,
        };
        self.check_counts[rule.index] += u64::from(frame_count);
        self.results[rule.index].violation_count += u64::from(frame_count);
        let (entries, key) = (&mut self.results[rule.index].entries, (subject, self.site, verdict));
        if self.finding_count >= MAX_FINDINGS
            && entries.len() >= RESERVED_FINDINGS_PER_RULE
            && !entries.contains_key(&key)
        {
            self.unlisted_count += u64::from(frame_count);
            return;
        }
        let violation = self.conditions.has_condition(rule).then(describe);
        let matching_waivers =
            violation.as_ref().map_or_default(|violation| self.conditions.list_matches(rule, violation));
        let entry = entries.entry(key).or_default();
        let was_isolated = entry.is_isolated();
        entry.is_integrity_verified |= is_integrity_verified;
        self.finding_count += usize::from(entry.groups.is_empty());
        let stimulus_reason = self.stimulus_frames.find_reason(rule, frame);
        let existing_index = (entry.groups.iter())
            .position(|group| group.matching_waivers == matching_waivers && group.stimulus_reason == stimulus_reason);
        let group_index = existing_index.unwrap_or(entry.groups.len());
        match entry.groups.get_mut(group_index) {
            Some(group) if group.latest_frame == frame => {
                self.isolated_count -= u64::from(was_isolated && is_integrity_verified);
                return;
            }
            Some(group) => {
                (group.count, group.latest_frame) = (group.count + u64::from(frame_count), frame);
                group.frames.extend((frame_count == 1 && group.frames.len() < MAX_LISTED_FRAMES).then_some(frame));
            }
            None => {
                let mut first = violation.unwrap_or_else(describe);
                debug_assert!(first.matches_declaration(rule), "{} does not declare the values of {first:?}", rule.id);
                first.reason = reason;
                let (count, frames) = (frame_count.into(), vec![frame]);
                entry.groups.push(ViolationGroup {
                    matching_waivers,
                    stimulus_reason,
                    count,
                    frames,
                    first,
                    latest_frame: frame,
                });
            }
        }
        self.isolated_count = self.isolated_count + u64::from(entry.is_isolated()) - u64::from(was_isolated);
        let is_first = existing_index.is_none();
        self.new_events.push(FindingEvent { rule, site: self.site, subject, verdict, frame, is_first, group_index });
    }

    /// Removes the findings of `subject` at the current site, which a later frame has refuted.
    pub(crate) fn remove_findings(&mut self, rule: &RuleMetadata, subject: FindingSubject) {
        let results = &mut self.results[rule.index];
        for (_, entry) in results.entries.extract_if(.., |key, _| (key.0, key.1) == (subject, self.site)) {
            results.violation_count = results.violation_count.saturating_sub(entry.frame_count());
            self.isolated_count -= u64::from(entry.is_isolated());
            self.finding_count -= 1;
        }
    }

    pub(crate) fn isolated_count(&self) -> u64 {
        self.isolated_count
    }

    /// Whether `entry` has so few frames, all without a verified FCS or MIC, that they may be damaged.
    pub(crate) fn may_result_from_damage(
        &self,
        rule: &RuleMetadata,
        entry: &FindingEntry,
        evidence: DamageEvidence,
    ) -> bool {
        let (violation_count, check_count) = (entry.frame_count(), self.check_count(rule));
        if entry.is_integrity_verified {
            false
        } else if check_count == self.results[rule.index].violation_count {
            // Without a pass, the isolated findings may be real, and `check_count` is no sample of the frames.
            violation_count < evidence.compute_sufficient_count(0)
        } else {
            evidence.explains_violations(violation_count, check_count, self.isolated_count)
        }
    }

    pub fn check_count(&self, rule: &RuleMetadata) -> u64 {
        self.check_counts[rule.index]
    }

    pub fn entries(&self, rule: &RuleMetadata) -> &FindingEntries {
        &self.results[rule.index].entries
    }

    /// The number of checks of `rule` that were skipped, for each reason.
    pub fn skip_counts(&self, rule: &RuleMetadata) -> &[(Reason, u64)] {
        &self.results[rule.index].skip_counts
    }

    /// The number of violations that have no finding because [`MAX_FINDINGS`] was reached.
    pub(crate) fn unlisted_count(&self) -> u64 {
        self.unlisted_count
    }

    /// The violations and inconclusive results that the latest input caused.
    pub fn new_events(&self) -> &[FindingEvent] {
        &self.new_events
    }

    /// The entry of the finding that `event` belongs to.
    pub fn find_entry(&self, event: &FindingEvent) -> Option<&FindingEntry> {
        self.entries(event.rule).get(&(event.subject, event.site, event.verdict))
    }

    pub fn find_group(&self, event: &FindingEvent) -> Option<&ViolationGroup> {
        self.find_entry(event)?.groups.get(event.group_index)
    }

    pub(crate) fn begin_input(&mut self) {
        self.new_events.clear();
    }

    pub(crate) fn set_site(&mut self, site: u16) {
        self.site = site;
    }

    pub(crate) fn is_integrity_verified(&self, frame: u64) -> bool {
        self.last_verified_frame == Some(frame)
    }

    pub(crate) fn mark_integrity_verified(&mut self, frame: u64) {
        self.last_verified_frame = Some(frame);
    }
}
