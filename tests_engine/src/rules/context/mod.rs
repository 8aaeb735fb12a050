//! The only way in which rules report results. It applies the evidence class that each rule declares.

mod obligations;
mod responses;

use frame::Duration;

use super::attribution::{Attribution, Subject};
use super::series::{PendingViolation, ProvisionalViolation, Series, SeriesTable};
use crate::capture_quality::{CoverageQuery, CoverageResult};
use crate::findings::{
    ASSUMPTIONS, Absence, CoverageGap, CoverageLevel, Direct, Evidence, FindingStore, Obligation, Occurrence, PassRow,
    Reason, Repeated, Rule, RuleMetadata, Threshold, Violation,
};
use crate::model::LinkModel;

const MAX_PROVISIONAL_COUNT: usize = 64;

/// A query that is answered now, or the answer that the model stored when the frames were captured.
pub(super) trait CoverageSource: Copy {
    fn find_gap(self, level: CoverageLevel, link: &LinkModel) -> Option<CoverageGap>;

    /// The part of the query that a later frame can still refute.
    fn find_open_query(self, _: &LinkModel) -> Option<CoverageQuery> {
        None
    }
}

impl CoverageSource for CoverageQuery {
    fn find_gap(self, level: CoverageLevel, link: &LinkModel) -> Option<CoverageGap> {
        link.prove_coverage(&self, level).err()
    }

    fn find_open_query(self, link: &LinkModel) -> Option<CoverageQuery> {
        link.find_unconfirmed_sender(&self).map(|sender| self.sent_by(sender))
    }
}

impl CoverageSource for CoverageResult {
    fn find_gap(self, level: CoverageLevel, _: &LinkModel) -> Option<CoverageGap> {
        self.map_or_else(Some, |proof| (proof.level() < level).then_some(CoverageGap::MissedFrames))
    }
}

/// Evidence for which later frames can confirm a violation without a proof of coverage.
pub(super) trait ConfirmableEvidence: Evidence {}
impl ConfirmableEvidence for Direct {}
impl ConfirmableEvidence for Repeated {}
impl ConfirmableEvidence for Obligation {}

/// In each method, `describe` builds the [`Violation`]. It is not called for a pass.
pub(super) struct RuleContext<'a> {
    link: &'a LinkModel,
    store: &'a mut FindingStore,
    series: &'a mut SeriesTable,
}

impl<'a> RuleContext<'a> {
    pub fn new(link: &'a LinkModel, store: &'a mut FindingStore, series: &'a mut SeriesTable) -> Self {
        Self { link, store, series }
    }

    /// Records that `subject` satisfied `rule`.
    #[inline]
    pub fn record_pass<E: Evidence>(&mut self, rule: &'static Rule<E>, subject: impl Into<Subject>) {
        let subject = subject.into();
        self.count_pass(&rule.metadata, subject);
        let Some(threshold) = rule.evidence.threshold() else { return };
        let series = match threshold.counts_all_passes() {
            true => self.series.entry(&rule.metadata, Some(threshold), subject),
            false => self.series.get_mut(&rule.metadata, subject),
        };
        if let Some(series) = series {
            series.count_pass(threshold);
        }
    }

    /// Records a pass that a violating node also produces, so it does not count against pending violations.
    #[inline]
    pub fn record_weak_pass(&mut self, rule: &'static Rule<Repeated>, subject: impl Into<Subject>) {
        self.count_pass(&rule.metadata, subject.into());
    }

    /// Records a pass that a violating node usually also produces. `fractions_per_pass` of them count as one pass.
    #[inline]
    pub fn record_fractional_pass(&mut self, rule: &'static Rule<Repeated>, subject: Subject, fractions_per_pass: u32) {
        self.count_pass(&rule.metadata, subject);
        if let Some(series) = self.series.entry(&rule.metadata, rule.evidence.threshold(), subject) {
            series.count_fractional_pass(rule.evidence.0, fractions_per_pass);
        }
    }

    /// Records that a frame to which `rule` applies was not checked. The report states `reason`.
    pub fn skip_check<E>(&mut self, rule: &'static Rule<E>, reason: impl Into<Reason>) {
        self.store.count_skips(&rule.metadata, reason.into(), 1);
    }

    #[inline]
    pub fn check_direct(
        &mut self,
        rule: &'static Rule<Direct>,
        attribution: Attribution,
        is_satisfied: bool,
        describe: impl Fn() -> Violation,
    ) {
        if is_satisfied {
            self.record_pass(rule, attribution.subject);
        } else {
            self.record_violation(&rule.metadata, attribution, None, &describe);
        }
    }

    /// A violation is inconclusive unless `coverage` is proved at the level of `rule`. At the level `Gapless`, it waits
    /// for the next sequence number of a selected sender.
    #[inline]
    pub fn check_absence(
        &mut self,
        rule: &'static Rule<Absence>,
        attribution: Attribution,
        is_satisfied: bool,
        coverage: impl CoverageSource,
        describe: impl Fn() -> Violation,
    ) {
        if is_satisfied {
            self.record_pass(rule, attribution.subject);
        } else {
            let gap = coverage.find_gap(rule.evidence.0, self.link);
            let may_wait = gap.is_none()
                && rule.evidence.0 == CoverageLevel::Gapless
                && self.series.provisional.len() < MAX_PROVISIONAL_COUNT;
            match coverage.find_open_query(self.link).filter(|_| may_wait) {
                Some(query) => {
                    let pending = build_pending_violation(attribution, describe(), self.store);
                    self.series.provisional.push(ProvisionalViolation {
                        rule: &rule.metadata,
                        subject: attribution.subject,
                        query,
                        pending,
                    });
                }
                None => self.record_violation(&rule.metadata, attribution, gap, &describe),
            }
        }
    }

    /// Returns whether `coverage` is proved, and otherwise skips the check. It precedes a check that a conforming node
    /// usually fails after a missed frame, so that an inconclusive finding would say nothing about the node.
    pub fn require_coverage<E>(
        &mut self,
        rule: &'static Rule<E>,
        coverage: impl CoverageSource,
        level: CoverageLevel,
    ) -> bool {
        coverage.find_gap(level, self.link).inspect(|gap| self.skip_check(rule, *gap)).is_none()
    }

    /// A violation stays pending until the subject reaches the threshold of `rule`.
    #[inline]
    pub fn check_repeated(
        &mut self,
        rule: &'static Rule<Repeated>,
        attribution: Attribution,
        is_satisfied: bool,
        describe: impl Fn() -> Violation,
    ) {
        if is_satisfied {
            self.record_pass(rule, attribution.subject);
        } else {
            self.record_occurrence(rule, attribution, 1, &describe);
        }
    }

    /// Like a violation in [`Self::check_repeated`]. A conforming node produces this occurrence with a probability of
    /// at most 2^-`evidence_bits`, which only [`Threshold::Improbable`] uses.
    #[cold]
    pub fn record_occurrence(
        &mut self,
        rule: &'static Rule<Repeated>,
        attribution: Attribution,
        evidence_bits: u32,
        describe: &dyn Fn() -> Violation,
    ) {
        let (subject, threshold) = (attribution.subject, rule.evidence.0);
        let Some(series) = self.series.entry(&rule.metadata, Some(threshold), subject) else { return };
        series.count_violation(Some(threshold), attribution.frame_ref, self.link);
        series.update_confirmation(threshold, evidence_bits);
        if series.is_confirmed {
            self.flush_violations(&rule.metadata, subject, None);
            self.record_violation(&rule.metadata, attribution, None, describe);
        } else {
            series.push_pending(build_pending_violation(attribution, describe(), self.store));
        }
    }

    /// Stores a violation whose evidence is in later frames. It stays pending until it is confirmed or discarded.
    #[cold]
    pub fn defer_violation<E: Evidence>(
        &mut self,
        rule: &'static Rule<E>,
        attribution: Attribution,
        violation: Violation,
    ) {
        if let Some(series) = self.series.entry(&rule.metadata, rule.evidence.threshold(), attribution.subject) {
            series.count_violation(rule.evidence.threshold(), attribution.frame_ref, self.link);
            series.push_pending(build_pending_violation(attribution, violation, self.store));
        }
    }

    /// The violations of `rule` by `subject` since they were last discarded, if there are any.
    pub fn find_series<E>(&self, rule: &'static Rule<E>, subject: impl Into<Subject>) -> Option<&Series> {
        self.series.get(&rule.metadata, subject.into()).filter(|series| series.violation_count > 0)
    }

    /// Replaces the values of the pending violations, if the frames that they must cite follow them.
    pub fn amend_violations<E>(&mut self, rule: &'static Rule<E>, subject: impl Into<Subject>, violation: &Violation) {
        let series = self.series.get_mut(&rule.metadata, subject.into());
        series
            .into_iter()
            .flat_map(|series| &mut series.pending)
            .for_each(|pending| pending.violation = violation.clone());
    }

    /// Records the pending violations, which captured frames have now proved.
    #[inline]
    pub fn confirm_violations<E: ConfirmableEvidence>(&mut self, rule: &'static Rule<E>, subject: impl Into<Subject>) {
        self.flush_violations(&rule.metadata, subject.into(), None);
    }

    /// Records the pending violations if there are `min_count`, and the first and the latest are `min_duration` apart.
    pub fn confirm_if_persistent(
        &mut self,
        rule: &'static Rule<Repeated>,
        subject: impl Into<Subject>,
        min_count: u32,
        min_duration: Duration,
    ) {
        let subject = subject.into();
        if self.find_series(rule, subject).is_some_and(|series| series.has_persisted(min_count, min_duration)) {
            self.confirm_violations(rule, subject);
        }
    }

    /// Counts a frame that confirms a deferred violation. The pending violations are recorded when the number of such
    /// frames reaches the threshold of `rule`.
    pub fn record_confirmation(&mut self, rule: &'static Rule<Repeated>, subject: impl Into<Subject>) {
        let subject = subject.into();
        let Some(series) = self.series.get_mut(&rule.metadata, subject) else { return };
        series.count_confirmation(rule.evidence.0);
        if series.is_confirmed {
            self.flush_violations(&rule.metadata, subject, None);
        }
    }

    /// Whether `subject` has reached the threshold of `rule`.
    pub fn is_confirmed(&self, rule: &'static Rule<Repeated>, subject: impl Into<Subject>) -> bool {
        self.find_series(rule, subject).is_some_and(|series| series.is_confirmed)
    }

    /// Records the pending violations. They are inconclusive unless `coverage` is proved at the level of `rule`.
    pub fn confirm_absence(
        &mut self,
        rule: &'static Rule<Absence>,
        subject: impl Into<Subject>,
        coverage: impl CoverageSource,
    ) {
        let gap = coverage.find_gap(rule.evidence.0, self.link);
        self.flush_violations(&rule.metadata, subject.into(), gap.map(Reason::from));
    }

    /// Records the pending violations as inconclusive.
    pub fn report_unconfirmed<E>(&mut self, rule: &'static Rule<E>, subject: impl Into<Subject>, reason: &'static str) {
        self.flush_violations(&rule.metadata, subject.into(), Some(reason.into()));
    }

    /// Records the pending violations as skipped checks.
    pub fn skip_pending_violations<E>(&mut self, rule: &'static Rule<E>, subject: Subject, reason: &'static str) {
        if let Some(series) =
            self.series.get_mut(&rule.metadata, subject).filter(|series| series.has_pending_violations())
        {
            self.store.count_skips(&rule.metadata, reason.into(), series.drain_pending_frame_count());
        }
    }

    /// Discards the pending violations, which later frames have explained, and resets the series. Under
    /// a threshold that counts all passes, they still count.
    #[inline]
    pub fn discard_violations<E: Evidence>(&mut self, rule: &'static Rule<E>, subject: impl Into<Subject>) {
        if let Some(series) = self.series.get_mut(&rule.metadata, subject.into()) {
            series.discard_violations(rule.evidence.threshold());
        }
    }

    /// Removes the recorded violations of a health rule, which a later frame has refuted.
    pub fn withdraw_violations(&mut self, rule: &'static Rule<Repeated>, subject: impl Into<Subject>) {
        self.store.remove_findings(&rule.metadata, subject.into().resolve_address(self.link));
    }

    /// Records the provisional violations whose sender has sent the current frame.
    #[inline]
    pub fn resolve_provisional_violations(&mut self) {
        let (link, store) = (self.link, &mut *self.store);
        let is_resolved =
            |violation: &mut ProvisionalViolation| link.find_unconfirmed_sender(&violation.query).is_none();
        for ProvisionalViolation { rule, subject, query, pending } in
            self.series.provisional.extract_if(.., is_resolved)
        {
            let gap = query.find_gap(CoverageLevel::Gapless, link);
            record_pending(rule, subject, [pending], gap.map(Reason::from), link, store);
        }
    }

    /// Accounts for the violations that are still pending after the rules have finished. Those that outnumber their
    /// subject's passes under [`Threshold::Majority`] are inconclusive, and the others count as skipped checks.
    pub fn finish(mut self) {
        self.finish_obligations();
        for ProvisionalViolation { rule, subject, pending, .. } in self.series.provisional.drain(..) {
            record_pending(rule, subject, [pending], None, self.link, self.store);
        }
        for (rule, threshold, subject, series) in self.series.iter_pending() {
            let is_without_pass = series.pass_count == 0 && series.violation_count >= ASSUMPTIONS.repeat_count;
            if threshold == Some(Threshold::Always) && is_without_pass {
                record_pending(rule, subject, series.pending.drain(..), None, self.link, self.store);
            } else if threshold == Some(Threshold::Majority) && series.violation_count > series.pass_count {
                let reason = "it occurred too rarely to exclude a routing loop or a frame that was not captured";
                record_pending(rule, subject, series.pending.drain(..), Some(reason.into()), self.link, self.store);
            } else {
                let count = series.drain_pending_frame_count();
                self.store.count_skips(rule, "no later frame confirms the deviation".into(), count);
            }
        }
    }

    /// Runs many times for each frame, so the common case is inlined.
    #[inline(always)]
    fn count_pass(&mut self, rule: &RuleMetadata, subject: Subject) {
        let cached_row = if let Subject::Node(node) = subject { self.series.node_pass_rows.get(node) } else { None };
        let row = cached_row.copied().flatten().unwrap_or_else(|| self.find_pass_row(subject));
        self.store.count_pass(rule, row);
    }

    #[inline(never)]
    fn find_pass_row(&mut self, subject: Subject) -> PassRow {
        let cached_row = match subject {
            Subject::Node(node) => self.series.node_pass_rows.entry(node),
            Subject::Network => &mut self.series.network_pass_row,
            Subject::BareSource(_) => &mut None,
        };
        *cached_row.get_or_insert_with(|| self.store.find_pass_row(subject.resolve_address(self.link)))
    }

    #[inline]
    fn flush_violations(&mut self, rule: &'static RuleMetadata, subject: Subject, reason: Option<Reason>) {
        if let Some(series) = self.series.get_mut(rule, subject).filter(|series| series.has_pending_violations()) {
            record_pending(rule, subject, series.pending.drain(..), reason, self.link, self.store);
        }
    }

    #[cold]
    fn record_violation(
        &mut self,
        rule: &'static RuleMetadata,
        attribution: Attribution,
        gap: Option<CoverageGap>,
        describe: &dyn Fn() -> Violation,
    ) {
        let Attribution { subject, frame_ref, host, alternative } = attribution;
        let occurrence = Occurrence {
            subject: subject.resolve_address(self.link),
            frame: frame_ref.frame,
            frame_count: 1,
            is_integrity_verified: self.store.is_integrity_verified(frame_ref.frame),
            reason: alternative.map(Reason::from).or(gap.map(Reason::from)),
        };
        self.store.add_violation(rule, occurrence, &|| {
            let mut violation = describe();
            violation.host = host;
            violation
        });
    }
}

fn build_pending_violation(
    attribution: Attribution,
    mut violation: Violation,
    store: &FindingStore,
) -> PendingViolation {
    violation.host = attribution.host;
    PendingViolation {
        frame: attribution.frame_ref.frame,
        frame_count: 1,
        is_integrity_verified: store.is_integrity_verified(attribution.frame_ref.frame),
        violation,
        alternative: attribution.alternative,
    }
}

#[cold]
fn record_pending(
    rule: &'static RuleMetadata,
    subject: Subject,
    violations: impl IntoIterator<Item = PendingViolation>,
    reason: Option<Reason>,
    link: &LinkModel,
    store: &mut FindingStore,
) {
    let subject = subject.resolve_address(link);
    for PendingViolation { frame, frame_count, is_integrity_verified, violation, alternative } in violations {
        let reason = alternative.map(Reason::from).or(reason);
        store.add_violation(rule, Occurrence { subject, frame, frame_count, is_integrity_verified, reason }, &|| {
            violation.clone()
        });
    }
}
