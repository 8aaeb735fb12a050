//! Combines the exchanges of a passive run into the report of its test.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::damage::withdraw_damaged_failures;
use super::execution::{Execution, Interruption};
use super::passive::{MAX_UNREQUESTED_STARTS, PassiveRun};
use super::report::build_empty_report;
use super::rule_assertions::{AssertionResults, RuleResults, RuleViolation};
use crate::Verdict;
use crate::resolution::FindingResolver;
use crate::test_cases::TestReport;
use crate::test_cases::plan::Test;

/// The order in which an exchange decides the verdict of its test.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    NotEvaluated,
    /// A packet was not captured, so the exchange shows nothing.
    Incomplete,
    Pass,
    WaivedPass,
    /// A step has a warning, and a later packet was not captured.
    IncompleteWithWarning,
    Warn,
    UnprovenFailure,
    Fail,
}

struct EvaluatedExchange<'a> {
    execution: &'a Execution,
    assertion_results: AssertionResults,
    verdict: Verdict,
    severity: Severity,
}

impl PassiveRun {
    /// Only the exchanges at the sites that `is_site_included` accepts are reported.
    pub fn build_report(
        &self,
        test: &Test,
        resolver: &FindingResolver<'_>,
        is_site_included: impl Fn(u16) -> bool,
    ) -> TestReport {
        let Test { case, is_requested, .. } = test;
        let waiting = self.waiting.iter().filter(|exchange| exchange.forked_senders.is_empty());
        let exchanges =
            self.log.iter().chain(waiting).map(|exchange| (exchange.id, &exchange.execution, exchange.count));
        let initial = self.initial.iter().filter(|_| !self.has_started()).map(|initial| (u64::MAX, initial, 1));
        let is_included = |execution: &Execution| match execution.site() {
            Some(site) => is_site_included(site) && is_reported(execution, site, resolver),
            None => *is_requested,
        };
        let mut exchanges: Vec<_> =
            exchanges.chain(initial).filter(|(_, execution, _)| is_included(execution)).collect();
        if exchanges.is_empty() {
            return build_empty_report(case, *is_requested, None);
        }
        exchanges.sort_by_key(|(id, ..)| *id);
        let mut exchanges: Vec<_> =
            exchanges.into_iter().map(|(_, execution, count)| (Cow::Borrowed(execution), count)).collect();
        withdraw_damaged_failures(&mut exchanges, resolver);
        let rules = RuleResults::new(case, resolver);
        // The steps of a test that nobody requested can match unrelated traffic, until one exchange has completed.
        let executions = exchanges.iter().map(|(execution, _)| &**execution);
        let is_exercised = executions.clone().any(Execution::is_conclusive);
        let has_rules = |execution: &Execution| {
            *is_requested || execution.is_conclusive() || (is_exercised && execution.has_matched_step())
        };
        let other_violations =
            assign_other_violations(&rules, executions.enumerate().filter(|(_, execution)| has_rules(execution)));
        let mut counts: BTreeMap<Verdict, u64> = BTreeMap::new();
        let mut worst: Option<EvaluatedExchange<'_>> = None;
        for (index, &(ref execution, count)) in exchanges.iter().enumerate() {
            let others = other_violations.get(&index).map_or(&[][..], Vec::as_slice);
            let plain_count = count - u64::from(!others.is_empty());
            for (others, count) in
                [(others, count - plain_count), (&[], plain_count)].into_iter().filter(|(_, count)| *count > 0)
            {
                let site = execution.site().unwrap_or(0);
                let evaluate = || {
                    rules.evaluate_assertions(execution, others, |assertion, subjects| {
                        rules.is_exercised(assertion, site, subjects)
                    })
                };
                let evaluated =
                    EvaluatedExchange::new(execution, has_rules(execution).then(evaluate).unwrap_or_default());
                *counts.entry(evaluated.verdict).or_default() += count;
                if worst.as_ref().is_none_or(|worst| evaluated.compute_rank() > worst.compute_rank()) {
                    worst = Some(evaluated);
                }
            }
        }
        let Some(EvaluatedExchange { execution, assertion_results, .. }) = worst else { return TestReport::default() };
        let mut report = execution.build_report(case, &assertion_results, *is_requested);
        report.site = execution.site().and_then(|site| resolver.site_names.find_distinct_name(site));
        report.exchanges = counts;
        if self.has_reached_start_limit() && !report.verdict.is_violation() {
            let note = format!("only the first {MAX_UNREQUESTED_STARTS} exchanges were evaluated; use --test for all");
            report.message = Some(report.message.map_or_else(|| note.clone(), |message| format!("{message}; {note}")));
        }
        report
    }
}

/// In the statement of a node, an exchange counts if the node took part and no other node failed it.
fn is_reported(execution: &Execution, site: u16, resolver: &FindingResolver<'_>) -> bool {
    let is_reported = |node: dissector::Address| {
        resolver.resolve_subject(node.into(), site).node().is_some_and(|node| resolver.is_reported(node))
    };
    let mut violating_nodes =
        execution.results.iter().filter(|result| result.verdict.is_violation()).filter_map(|result| result.from);
    let mut nodes = execution.results.iter().flat_map(|result| [result.from, result.to]).flatten();
    resolver.settings.reported_nodes.is_empty() || (nodes.any(is_reported) && violating_nodes.all(is_reported))
}

/// Assigns each violation that no exchange has recorded to one exchange of the violating node: if possible one in
/// which it sends, and the latest before the violation. The result is by the index of the exchange.
fn assign_other_violations<'a, 'b>(
    rules: &'a RuleResults<'a>,
    executions: impl Iterator<Item = (usize, &'b Execution)>,
) -> BTreeMap<usize, Vec<&'a RuleViolation<'a>>> {
    let mut assignments: BTreeMap<_, Vec<_>> = BTreeMap::new();
    if rules.violations.is_empty() {
        return assignments;
    }
    let (mut recorded_ids, mut by_subject) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, execution) in executions {
        let subjects = rules.list_subjects(execution);
        let is_counted = |(id, frames): &(_, &Vec<u64>)| {
            rules
                .violations
                .get(*id)
                .is_some_and(|violation| rules.find_step(execution, &subjects, violation, frames).is_some())
        };
        recorded_ids.extend(execution.violations.iter().filter(is_counted).map(|(id, _)| *id));
        subjects.into_iter().for_each(|subject| by_subject.entry(subject).or_default().push((index, execution)));
    }
    for (_, violation) in rules.violations.iter().filter(|(id, _)| !recorded_ids.contains(*id)) {
        let frames = &violation.group.frames;
        let candidates = by_subject.get(&violation.subject).into_iter().flatten().filter_map(|(index, execution)| {
            let (_, score) = rules.find_step(execution, &[violation.subject], violation, frames)?;
            let (start, frame) = (execution.list_frames().next()?, *frames.first()?);
            Some((*index, (score, execution.is_conclusive(), start <= frame, Reverse(start.abs_diff(frame)))))
        });
        if let Some((index, _)) = candidates.max_by_key(|(_, rank)| *rank) {
            assignments.entry(index).or_default().push(violation);
        }
    }
    assignments
}

impl<'a> EvaluatedExchange<'a> {
    fn new(execution: &'a Execution, assertion_results: AssertionResults) -> Self {
        let pending = execution.step.map(|_| Verdict::Inconclusive);
        let step_verdicts = execution.results.iter().map(|result| result.verdict).chain(pending);
        let verdicts = step_verdicts.chain(assertion_results.values().map(|result| result.verdict));
        let verdict = verdicts.max().unwrap_or_default();
        let severity = match verdict {
            Verdict::None => Severity::NotEvaluated,
            Verdict::Pass if assertion_results.is_empty() => Severity::Pass,
            Verdict::Pass => Severity::WaivedPass,
            Verdict::Warn => Severity::Warn,
            Verdict::Inconclusive if execution.interruption == Some(Interruption::UnprovenFailure) => {
                Severity::UnprovenFailure
            }
            Verdict::Inconclusive if execution.results.iter().any(|result| result.verdict == Verdict::Warn) => {
                Severity::IncompleteWithWarning
            }
            Verdict::Inconclusive => Severity::Incomplete,
            Verdict::Fail | Verdict::Error => Severity::Fail,
        };
        Self { execution, assertion_results, verdict, severity }
    }

    /// Among incomplete exchanges, the one with the most packets explains the result best.
    fn compute_rank(&self) -> (Severity, usize) {
        (self.severity, if self.severity == Severity::Incomplete { self.execution.list_frames().count() } else { 0 })
    }
}
