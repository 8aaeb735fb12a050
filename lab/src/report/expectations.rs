//! Compares the report of the capture with the scenario's expectations.

use serde::Serialize;
use tests_engine::report::{Condition, EvidenceGap, Finding};
use tests_engine::{Report, Verdict};

use super::errors::ExecutionError;
use crate::scenario::{ExpectationSubject, Scenario};

#[derive(Serialize)]
pub(super) struct ExpectationReport {
    pub subject: String,
    /// `None` for a failure that no expectation covers.
    expected: Option<Verdict>,
    actual: Verdict,
    #[serde(rename = "met")]
    pub is_met: bool,
}

impl ExpectationReport {
    pub fn message(&self) -> String {
        let actual = self.actual;
        match self.expected {
            Some(_) if self.is_met => format!("{actual}, as expected"),
            Some(expected) if actual == Verdict::None => format!("no verdict, but {expected} was expected"),
            Some(expected) => format!("{actual}, but {expected} was expected"),
            None => format!("{actual}, which is not listed in `expect`"),
        }
    }
}

/// Returns one entry for each expectation, followed by one for each unexpected failure.
pub(super) fn evaluate_expectations(scenario: &Scenario, report: &Report) -> Vec<ExpectationReport> {
    let expectations = scenario.expectations.iter().map(|expectation| {
        let actual = find_verdict(&expectation.subject, scenario, report);
        ExpectationReport {
            subject: scenario.describe_subject(&expectation.subject),
            expected: Some(expectation.verdict),
            actual,
            is_met: actual == expectation.verdict,
        }
    });
    let unexpected_failures = find_unexpected_failures(scenario, report).into_iter().map(|subject| ExpectationReport {
        subject: scenario.describe_subject(&subject),
        expected: None,
        actual: Verdict::Fail,
        is_met: false,
    });
    expectations.chain(unexpected_failures).collect()
}

/// Returns the evidence gaps that no expectation covers. They make a run inconclusive even if all expectations are met.
pub(super) fn find_unexpected_gaps(scenario: &Scenario, report: &Report) -> impl Iterator<Item = ExecutionError> {
    let is_expected = |gap: &EvidenceGap| match gap.condition {
        Condition::NoTraffic => true,
        _ => scenario.expectations.iter().any(|expectation| match &expectation.subject {
            ExpectationSubject::Capture => true,
            ExpectationSubject::Test(id) | ExpectationSubject::Rule { id, .. } => gap.id.as_ref() == Some(id),
        }),
    };
    (report.evidence_gaps.iter().enumerate())
        .filter(move |(_, gap)| !scenario.expectations.is_empty() && !is_expected(gap))
        .map(|(gap_index, gap)| ExecutionError::InsufficientEvidence { gap_index, message: gap.message.clone() })
}

fn find_verdict(subject: &ExpectationSubject, scenario: &Scenario, report: &Report) -> Verdict {
    let verdict = match subject {
        ExpectationSubject::Capture => Some(report.verdict),
        ExpectationSubject::Test(id) => report.tests.iter().find(|test| test.id == *id).map(|test| test.verdict),
        ExpectationSubject::Rule { id, node } => report.rules.iter().find(|rule| rule.id == *id).and_then(|rule| {
            let Some(node) = node else { return Some(rule.verdict) };
            let is_about_node = |finding: &&Finding| finding.node == Some(scenario.topology.nodes[*node].address);
            rule.findings.iter().filter(is_about_node).map(|finding| finding.verdict).max()
        }),
    };
    verdict.unwrap_or_default()
}

/// Returns the failed tests and rules that no expectation covers. The result is empty if the capture's verdict already
/// accounts for them: if there are no expectations, or if one is about the whole capture.
fn find_unexpected_failures(scenario: &Scenario, report: &Report) -> Vec<ExpectationSubject> {
    let has_expectation =
        |subject: &ExpectationSubject| scenario.expectations.iter().any(|expectation| expectation.subject == *subject);
    if scenario.expectations.is_empty() || has_expectation(&ExpectationSubject::Capture) {
        return Vec::new();
    }
    let failed_tests = report.tests.iter().filter(|test| test.verdict >= Verdict::Fail);
    let mut subjects: Vec<_> = failed_tests.map(|test| ExpectationSubject::Test(test.id.clone())).collect();
    for rule in &report.rules {
        if has_expectation(&ExpectationSubject::Rule { id: rule.id.clone(), node: None }) {
            continue;
        }
        for finding in rule.findings.iter().filter(|finding| finding.verdict >= Verdict::Fail && !finding.waived) {
            let node = scenario.topology.nodes.iter().position(|node| Some(node.address) == finding.node);
            subjects.push(ExpectationSubject::Rule { id: rule.id.clone(), node });
        }
    }
    subjects.dedup();
    subjects.retain(|subject| !has_expectation(subject));
    subjects
}
