//! Builds the report of an execution.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::execution::{Execution, StepResult};
use super::rule_assertions::{AssertionResult, AssertionResults};
use crate::Verdict;
use crate::expression::OwnedValue;
use crate::findings::MAX_LISTED_FRAMES;
use crate::test_cases::case::{Action, Branch, Template, TemplatePart, TestCase};
use crate::test_cases::{PromptKind, StepReport, TestReport};

/// Builds a report without steps, for a test that did not run. `message` is the reason, if any.
pub(super) fn build_empty_report(case: &TestCase, requested: bool, message: Option<String>) -> TestReport {
    let verdict = if requested { Verdict::Inconclusive } else { Verdict::None };
    TestReport { id: case.id.clone(), title: case.title.clone(), verdict, requested, message, ..TestReport::default() }
}

impl Execution {
    pub fn build_report(&self, case: &TestCase, assertion_results: &AssertionResults, requested: bool) -> TestReport {
        let build_step = |(index, result)| self.build_step_report(case, result, assertion_results.get(&index));
        let (mut steps, waived_flags): (Vec<_>, Vec<_>) = self.results.iter().enumerate().map(build_step).unzip();
        if self.step.is_some() {
            let pending_result = StepResult {
                verdict: Verdict::Inconclusive,
                message: Some("waiting".to_owned()),
                ..self.current.clone()
            };
            steps.push(self.build_step_report(case, &pending_result, None).0);
        }
        let worst = steps.iter().min_by_key(|step| Reverse(step.verdict));
        let mut report = TestReport { roles: self.roles(case), ..build_empty_report(case, requested, None) };
        if let Some(step) = worst.filter(|step| step.verdict > Verdict::Pass) {
            report.verdict = step.verdict;
            report.message = Some(format!("step {}: {}", step.step, step.message.as_deref().unwrap_or_default()));
            if step.verdict == Verdict::Fail {
                report.context = self.build_context(case);
            }
        } else {
            report.verdict = self.verdict();
            report.message = self.describe_caveats(case, &steps, &waived_flags);
            report.waived = waived_flags.contains(&true);
        }
        TestReport { steps, ..report }
    }

    /// Returns the report of one step, and whether its message lists waived rules.
    pub fn build_step_report(
        &self,
        case: &TestCase,
        result: &StepResult,
        assertion_result: Option<&AssertionResult>,
    ) -> (StepReport, bool) {
        let step = case.steps.get(result.step);
        let mut report = StepReport {
            step: step.map(|step| step.label.clone()).unwrap_or_default(),
            text: step.map(|step| self.render_template(case, &step.text)).unwrap_or_default(),
            verdict: result.verdict,
            frames: result.frames.iter().rev().take(MAX_LISTED_FRAMES).rev().copied().collect(),
            from: result.from,
            to: result.to,
            message: result.message.clone(),
        };
        let takes_precedence =
            |verdict| verdict > result.verdict || (verdict == result.verdict && result.message.is_none());
        let Some(assertion_result) = assertion_result.filter(|candidate| takes_precedence(candidate.verdict)) else {
            return (report, false);
        };
        (report.verdict, report.message) = (assertion_result.verdict, Some(assertion_result.message.clone()));
        if let Some((subject, rule, frames)) = &assertion_result.violation {
            if !frames.iter().any(|frame| result.frames.contains(frame)) {
                (report.frames, report.to) = (frames.clone(), None);
            }
            // The step's own description names its sender, which is not the violating node.
            if subject.node() != result.from {
                (report.text, report.from, report.to) = (format!("{subject} follows {rule}"), subject.node(), None);
            }
        }
        (report, assertion_result.is_waived)
    }

    /// The roles and the saved values.
    pub fn build_context(&self, case: &TestCase) -> BTreeMap<String, serde_json::Value> {
        let present = case.variables.iter().zip(&self.variables).filter(|(_, value)| **value != OwnedValue::Absent);
        present.map(|((name, value_type), value)| (name.clone(), value.to_json(value_type))).collect()
    }

    /// Substitutes the variables in `template`. An unbound role is replaced by its name.
    pub fn render_template(&self, case: &TestCase, template: &Template) -> String {
        let format_variable = |slot: usize| match (self.variables.get(slot)?, case.variables.get(slot)?) {
            (OwnedValue::Absent, (name, _)) => Some(format!("the {}", name.replace('_', " "))),
            (OwnedValue::Packet(packet), _) => Some(format!("frame {}", packet.number)),
            (value, (_, value_type)) => Some(value.to_json(value_type).to_string().replace('"', "")),
        };
        let format_part = |part: &TemplatePart| match part {
            TemplatePart::Text(text) => text.clone(),
            TemplatePart::Variable(slot) => format_variable(*slot).unwrap_or_default(),
        };
        template.0.iter().map(format_part).collect()
    }

    /// Describes the limits of a pass: waived rules and unanswered questions.
    fn describe_caveats(&self, case: &TestCase, steps: &[StepReport], waived_flags: &[bool]) -> Option<String> {
        if self.verdict() == Verdict::None {
            return Some("no step was evaluated".to_owned());
        }
        let is_unanswered = |result: &StepResult| {
            let action = case.steps.get(result.step).map(|step| &step.action);
            matches!(action, Some(Action::Prompt { kind: PromptKind::Verify, .. })) && result.verdict == Verdict::None
        };
        let lines: Vec<_> = (self.results.iter().zip(steps).zip(waived_flags))
            .filter(|((result, _), is_waived)| **is_waived || is_unanswered(result))
            .filter_map(|((_, step), _)| Some(format!("step {}: {}", step.step, step.message.as_ref()?)))
            .collect();
        (!lines.is_empty()).then(|| lines.join("; "))
    }
}

pub(super) fn find_branch<'a>(case: &'a TestCase, result: &StepResult) -> Option<&'a Branch> {
    case.steps.get(result.step)?.branches().get(result.branch?)
}
