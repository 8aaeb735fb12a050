//! Evaluates `holds` and `unbroken`. A finding counts only for an exchange of its node at its site.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::execution::{Execution, StepResult};
use super::report::find_branch;
use crate::Verdict;
use crate::findings::{FindingSubject, GroupId, RuleMetadata, ViolationGroup};
use crate::resolution::FindingResolver;
use crate::test_cases::case::{RuleAssertion, TestCase};

/// The conclusive violations of one [`ViolationGroup`].
pub(super) struct RuleViolation<'a> {
    pub rule: &'static RuleMetadata,
    pub site: u16,
    pub subject: FindingSubject,
    pub verdict: Verdict,
    pub is_waived: bool,
    pub group: &'a ViolationGroup,
}

/// The contribution of a step's rule assertions to its verdict.
pub(super) struct AssertionResult {
    pub verdict: Verdict,
    pub message: String,
    /// The subject, the rule and the frames of an unwaived violation.
    pub violation: Option<(FindingSubject, &'static str, Vec<u64>)>,
    /// Whether there are violations and all of them are waived.
    pub is_waived: bool,
}

/// By index in [`Execution::results`]. A step whose assertions pass without a waiver has no entry.
pub(super) type AssertionResults = BTreeMap<usize, AssertionResult>;

/// The results of the rules that one test case names.
pub(super) struct RuleResults<'a> {
    resolver: &'a FindingResolver<'a>,
    case: &'a TestCase,
    pub violations: BTreeMap<GroupId, RuleViolation<'a>>,
}

impl<'a> RuleResults<'a> {
    pub fn new(case: &'a TestCase, resolver: &'a FindingResolver<'a>) -> Self {
        let mut violations = BTreeMap::new();
        let rules = case.rule_assertions().flat_map(|assertion| &assertion.rules);
        for entry in rules.flat_map(|rule| resolver.list_entries(rule)).filter(|entry| entry.verdict.is_violation()) {
            violations.extend(entry.list_groups().map(|(id, group)| {
                let is_waived = resolver.find_waiver_reason(&entry, group).is_some();
                let (rule, site, subject, verdict) = (entry.rule, entry.site, entry.subject, entry.verdict);
                (id, RuleViolation { rule, site, subject, verdict, is_waived, group })
            }));
        }
        Self { resolver, case, violations }
    }

    /// The network and the nodes of `execution`.
    pub fn list_subjects(&self, execution: &Execution) -> SmallVec<FindingSubject, 5> {
        let Some(site) = execution.site() else { return SmallVec::new() };
        let nodes =
            execution.list_nodes(self.case).into_iter().map(|node| self.resolver.resolve_subject(node.into(), site));
        nodes.chain([FindingSubject::Network]).collect()
    }

    /// The index of the result to which `violation` in `frames` belongs, and how closely they are related. `None` if
    /// it does not count for `execution`, whose subjects are `subjects`.
    pub fn find_step(
        &self,
        execution: &Execution,
        subjects: &[FindingSubject],
        violation: &RuleViolation<'_>,
        frames: &[u64],
    ) -> Option<(usize, u8)> {
        let is_reported = violation
            .subject
            .node()
            .map_or(self.resolver.settings.reported_nodes.is_empty(), |node| self.resolver.is_reported(node));
        if execution.site() != Some(violation.site) || !subjects.contains(&violation.subject) || !is_reported {
            return None;
        }
        let names_rule =
            |assertion: &RuleAssertion| assertion.rules.iter().any(|rule| rule.index == violation.rule.index);
        let score = |result: &StepResult| {
            let sender = result.from.map(|node| self.resolver.resolve_subject(node.into(), violation.site));
            2 * u8::from(sender == Some(violation.subject))
                + u8::from(frames.iter().any(|frame| result.frames.contains(frame)))
        };
        let steps = execution.results.iter().enumerate().rev();
        let steps = steps.filter(|(_, result)| {
            find_branch(self.case, result).is_some_and(|branch| branch.rule_assertions.iter().any(names_rule))
        });
        steps.map(|(index, result)| (index, score(result))).max_by_key(|(_, score)| *score)
    }

    /// Whether a rule of `assertion` has passed or was violated for one of `subjects` at `site`.
    pub fn is_exercised(&self, assertion: &RuleAssertion, site: u16, subjects: &[FindingSubject]) -> bool {
        let rows = || subjects.iter().flat_map(|subject| self.resolver.list_pass_rows(site, *subject));
        assertion.rules.iter().any(|rule| rows().any(|counts| counts[rule.index] > 0))
            || self.violations.values().any(|violation| {
                violation.site == site
                    && subjects.contains(&violation.subject)
                    && assertion.rules.iter().any(|rule| rule.index == violation.rule.index)
            })
    }

    /// Evaluates the violations that `execution` has recorded, and `other_violations` with their own frames.
    /// `is_exercised` is called for each entry of `holds`.
    pub fn evaluate_assertions(
        &self,
        execution: &Execution,
        other_violations: &[&RuleViolation<'_>],
        is_exercised: impl Fn(&RuleAssertion, &[FindingSubject]) -> bool,
    ) -> AssertionResults {
        let subjects = self.list_subjects(execution);
        let recorded = execution.violations.iter().filter_map(|(id, frames)| Some((self.violations.get(id)?, frames)));
        let mut violations_by_step: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for (violation, frames) in
            recorded.chain(other_violations.iter().map(|violation| (*violation, &violation.group.frames)))
        {
            if let Some((index, score)) = self.find_step(execution, &subjects, violation, frames) {
                violations_by_step.entry(index).or_default().push((violation, frames, score));
            }
        }
        let evaluate_step = |(index, result)| {
            let violations = violations_by_step.get(&index).map_or(&[][..], Vec::as_slice);
            let unwaived = violations.iter().filter(|(violation, ..)| !violation.is_waived);
            let worst = unwaived.rev().max_by_key(|(violation, _, score)| (violation.verdict, *score));
            let unexercised = (find_branch(self.case, result)?.rule_assertions.iter())
                .find(|assertion| assertion.must_be_exercised && !is_exercised(assertion, &subjects))
                .map(|assertion| build_result(Verdict::Inconclusive, format!("{} was not exercised", assertion.name)));
            let build_waived_result = || {
                let mut ids: Vec<_> = violations.iter().map(|(violation, ..)| violation.rule.id).collect();
                ids.sort_unstable();
                ids.dedup();
                AssertionResult {
                    is_waived: true,
                    ..build_result(Verdict::Pass, format!("waived: {}", ids.join(", ")))
                }
            };
            let violation = worst.map(|(violation, frames, _)| build_violation_result(violation, frames));
            Some((index, violation.or(unexercised).or_else(|| (!violations.is_empty()).then(build_waived_result))?))
        };
        execution.results.iter().enumerate().filter_map(evaluate_step).collect()
    }
}

fn build_result(verdict: Verdict, message: String) -> AssertionResult {
    AssertionResult { verdict, message, violation: None, is_waived: false }
}

fn build_violation_result(violation: &RuleViolation<'_>, frames: &[u64]) -> AssertionResult {
    let RuleViolation { rule, subject, verdict, group, .. } = *violation;
    let location = frames.first().map_or_default(|frame| format!(" in frame {frame}"));
    // The group has the values of its first frame only.
    let reference = group.frames.first().filter(|first| Some(*first) != frames.first());
    let reference = reference.map_or_default(|frame| format!("same as frame {frame}: "));
    let message = format!("{subject} violates {}{location}: {reference}{}", rule.id, group.first.format_message());
    AssertionResult { violation: Some((subject, rule.id, frames.to_vec())), ..build_result(verdict, message) }
}
