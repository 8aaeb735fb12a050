//! Each subject's violations of each rule, until a threshold or later frames confirm them.

use std::collections::BTreeMap;

use frame::{Duration, Timestamp};

use super::attribution::{FrameRef, Subject};
use super::trigger::Trigger;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, MAX_LISTED_FRAMES, Obligation, PassRow, Rule, RuleMetadata, Threshold, Violation};
use crate::model::LinkModel;
use crate::model::PerNode;
use crate::model::link::MAX_NODES;

/// A violation that is not yet in the finding store.
pub(super) struct PendingViolation {
    pub frame: u64,
    /// 1, plus the number of violations that this one replaced because the list was full.
    pub frame_count: u32,
    pub is_integrity_verified: bool,
    pub violation: Violation,
    pub alternative: Option<&'static str>,
}

/// One subject's violations of one rule since the series was last reset.
#[derive(Default)]
pub(super) struct Series {
    /// Includes the violations that are no longer pending.
    pub violation_count: u32,
    pub first_time: Timestamp,
    pub latest_time: Timestamp,
    /// The part of that interval that ended with a silence of the whole network, which may be a step of the clock.
    silent_duration: Duration,
    /// All passes if the threshold counts them all, and otherwise those since the latest violation.
    pub(super) pass_count: u32,
    fractional_pass_count: u32,
    /// The number of later frames that confirmed deferred violations.
    confirmation_count: u32,
    evidence_bits: u32,
    /// Whether further violations of a `Repeated` rule are recorded at once.
    pub(super) is_confirmed: bool,
    /// The first violations and the latest one.
    pub(super) pending: Vec<PendingViolation>,
}

impl Series {
    pub fn has_pending_violations(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether there are `min_count` violations, and they span `min_duration` in which frames were captured.
    pub fn has_persisted(&self, min_count: u32, min_duration: Duration) -> bool {
        self.violation_count >= min_count && self.latest_time - self.first_time - self.silent_duration >= min_duration
    }

    pub(super) fn count_violation(&mut self, threshold: Option<Threshold>, frame_ref: FrameRef, link: &LinkModel) {
        self.reset_consecutive_passes(threshold);
        if self.violation_count == 0 {
            (self.first_time, self.silent_duration) = (frame_ref.time, Duration::ZERO);
        } else {
            let resume_time = link.postpone_after_silence(self.latest_time, self.latest_time).min(frame_ref.time);
            self.silent_duration += (resume_time - self.latest_time).max(Duration::ZERO);
        }
        (self.violation_count, self.latest_time) = (self.violation_count.saturating_add(1), frame_ref.time);
    }

    /// Removes the pending violations, and returns the number of their frames.
    pub(super) fn drain_pending_frame_count(&mut self) -> u64 {
        self.pending.drain(..).map(|pending| u64::from(pending.frame_count)).sum()
    }

    pub(super) fn push_pending(&mut self, mut violation: PendingViolation) {
        if self.pending.len() > MAX_LISTED_FRAMES {
            violation.frame_count = self.pending.pop().map_or(1, |replaced| replaced.frame_count.saturating_add(1));
        }
        self.pending.push(violation);
    }

    /// Applies `threshold` to the violation that was just counted.
    pub(super) fn update_confirmation(&mut self, threshold: Threshold, evidence_bits: u32) {
        self.evidence_bits = self.evidence_bits.saturating_add(evidence_bits);
        self.apply_threshold(threshold, self.violation_count);
    }

    pub(super) fn count_confirmation(&mut self, threshold: Threshold) {
        self.confirmation_count = self.confirmation_count.saturating_add(1);
        self.apply_threshold(threshold, self.confirmation_count);
    }

    fn apply_threshold(&mut self, threshold: Threshold, count: u32) {
        self.is_confirmed |= match threshold {
            Threshold::Once => true,
            Threshold::Always => false,
            Threshold::Twice => count >= ASSUMPTIONS.coincidence_count,
            Threshold::Clustered => count >= ASSUMPTIONS.repeat_count,
            Threshold::Persistent => count >= ASSUMPTIONS.persistent_count,
            Threshold::Consecutive => count >= ASSUMPTIONS.consecutive_count,
            Threshold::Majority => count >= ASSUMPTIONS.repeat_count && count / 2 > self.pass_count,
            Threshold::Improbable => self.evidence_bits >= ASSUMPTIONS.min_evidence_bits,
        };
    }

    pub(super) fn discard_violations(&mut self, threshold: Option<Threshold>) {
        *self = Self { pass_count: self.pass_count, ..Self::default() };
        self.reset_consecutive_passes(threshold);
    }

    fn reset_consecutive_passes(&mut self, threshold: Option<Threshold>) {
        if !threshold.is_some_and(Threshold::counts_all_passes) {
            self.pass_count = 0;
        }
    }

    #[inline]
    pub(super) fn count_fractional_pass(&mut self, threshold: Threshold, fractions_per_pass: u32) {
        self.fractional_pass_count += 1;
        if self.fractional_pass_count >= fractions_per_pass {
            self.fractional_pass_count = 0;
            self.count_pass(threshold);
        }
    }

    #[inline]
    pub(super) fn count_pass(&mut self, threshold: Threshold) {
        self.pass_count = self.pass_count.saturating_add(1);
        let clearing_count = match threshold {
            Threshold::Majority | Threshold::Always => return,
            Threshold::Once | Threshold::Consecutive | Threshold::Improbable => 1,
            Threshold::Twice | Threshold::Clustered | Threshold::Persistent => ASSUMPTIONS.clearing_pass_count,
        };
        if self.violation_count > 0 && self.pass_count >= clearing_count {
            *self = Self::default();
        }
    }
}

/// A violation that holds unless the next sequence number of another node shows that the sniffer missed a frame.
pub(super) struct ProvisionalViolation {
    pub rule: &'static RuleMetadata,
    pub subject: Subject,
    /// Selects the frames of that node.
    pub query: CoverageQuery,
    pub pending: PendingViolation,
}

/// A reaction that a node has yet to show.
pub(super) struct OpenObligation {
    pub rule: &'static Rule<Obligation>,
    pub trigger: Trigger,
    pub pending: PendingViolation,
}

struct RuleSeries {
    rule: &'static RuleMetadata,
    threshold: Option<Threshold>,
    nodes: PerNode<Series>,
    other_subjects: BTreeMap<Subject, Series>,
}

/// The series of one network, indexed by rule.
#[derive(Default)]
pub(super) struct SeriesTable {
    rules: Vec<Option<Box<RuleSeries>>>,
    pub(super) provisional: Vec<ProvisionalViolation>,
    pub(super) obligations: PerNode<Vec<OpenObligation>>,
    /// The rows of the nodes and of the network in the store's pass counts.
    pub(super) node_pass_rows: PerNode<Option<PassRow>>,
    pub(super) network_pass_row: Option<PassRow>,
}

impl SeriesTable {
    pub fn get(&self, rule: &RuleMetadata, subject: Subject) -> Option<&Series> {
        let series = self.rules.get(rule.index)?.as_deref()?;
        if let Subject::Node(node) = subject { series.nodes.get(node) } else { series.other_subjects.get(&subject) }
    }

    #[inline]
    pub fn get_mut(&mut self, rule: &RuleMetadata, subject: Subject) -> Option<&mut Series> {
        let series = self.rules.get_mut(rule.index)?.as_deref_mut()?;
        match subject {
            Subject::Node(node) => series.nodes.get_mut(node),
            _ => series.other_subjects.get_mut(&subject),
        }
    }

    /// Returns `None` for a new subject if there are already `MAX_NODES` sources of bare IPv6.
    pub fn entry(
        &mut self,
        rule: &'static RuleMetadata,
        threshold: Option<Threshold>,
        subject: Subject,
    ) -> Option<&mut Series> {
        if self.rules.len() <= rule.index {
            self.rules.resize_with(rule.index + 1, || None);
        }
        let RuleSeries { nodes, other_subjects, .. } = &mut **self.rules[rule.index].get_or_insert_with(|| {
            Box::new(RuleSeries { rule, threshold, nodes: PerNode::default(), other_subjects: BTreeMap::new() })
        });
        match subject {
            Subject::Node(node) => Some(nodes.entry(node)),
            _ if other_subjects.len() >= MAX_NODES => other_subjects.get_mut(&subject),
            _ => Some(other_subjects.entry(subject).or_default()),
        }
    }

    /// Every series that has pending violations, in the order of the rules.
    pub fn iter_pending(
        &mut self,
    ) -> impl Iterator<Item = (&'static RuleMetadata, Option<Threshold>, Subject, &mut Series)> {
        self.rules.iter_mut().flatten().flat_map(|series| {
            let RuleSeries { rule, threshold, nodes, other_subjects } = &mut **series;
            let nodes = nodes.iter_mut().map(|(node, series)| (Subject::Node(node), series));
            let subjects = nodes.chain(other_subjects.iter_mut().map(|(subject, series)| (*subject, series)));
            let pending = subjects.filter(|(_, series)| series.has_pending_violations());
            pending.map(|(subject, series)| (*rule, *threshold, subject, series))
        })
    }
}
