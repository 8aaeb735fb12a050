//! The report as JUnit XML, which has no status for `warn` or `inconclusive`.
//!
//! `fail` is a failure, `error` an error, `pass` and `warn` a success, and the rest are skipped. An inconclusive
//! capture is an error, so that CI never shows it as passed.

use std::cmp::Reverse;

use frame::escape::escape_lines;
use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::{Finding, Report, RuleReport};
use crate::Verdict;
use crate::findings::FindingSubject;
use crate::test_cases::TestReport;

impl Report {
    pub fn to_junit(&self) -> Result<String, SerializeError> {
        let suites = [
            ("capture", vec![self.build_capture_case()]),
            ("rules", self.rules.iter().map(build_rule_case).collect()),
            ("tests", self.tests.iter().map(build_test_case).collect()),
        ];
        let mut junit = quick_junit::Report::new("slotwise");
        for (name, mut cases) in suites {
            for case in &mut cases {
                case.set_classname(name);
            }
            let mut suite = TestSuite::new(name);
            suite.add_test_cases(cases);
            junit.add_test_suite(suite);
        }
        // XML 1.0 §2.2 excludes U+FFFE and U+FFFF. `quick_junit` removes only the ASCII control characters.
        Ok(escape_lines(&junit.to_string()?))
    }

    /// The case's output is the headline and the inconclusive reasons, followed by the frame counts and the notes.
    fn build_capture_case(&self) -> TestCase {
        let verdict = if self.inconclusive_reasons.is_empty() { Verdict::Pass } else { Verdict::Error };
        let headline = format!("{}  {}", self.verdict.to_string().to_uppercase(), self.format_summary());
        let lines = [headline]
            .into_iter()
            .chain(self.inconclusive_reasons.iter().cloned())
            .chain(self.format_capture_details());
        // CI systems track results by this name, so it must not change.
        let mut capture_case = build_case("the capture can be judged", verdict, &self.inconclusive_reasons);
        capture_case.set_system_out(lines.collect::<Vec<_>>().join("\n"));
        capture_case
    }
}

fn build_rule_case(rule: &RuleReport) -> TestCase {
    let verdict = rule.unwaived_verdict().unwrap_or(Verdict::None);
    let skipped = rule.skipped.iter().filter(|_| rule.checked == 0);
    // The first line is the case's message, so it must be a finding that decides the verdict.
    let mut findings: Vec<&Finding> = rule.findings.iter().collect();
    findings.sort_by_key(|finding| (finding.waived, Reverse(finding.verdict)));
    let lines: Vec<String> = (findings.into_iter().map(|finding| format_finding(rule, finding)))
        .chain(skipped.map(|skipped| format!("not evaluated: {}", skipped.reason)))
        .collect();
    build_case(&rule.id, verdict, &lines)
}

fn format_finding(rule: &RuleReport, finding: &Finding) -> String {
    let Finding { verdict, message, wireshark_filter, .. } = finding;
    let subject = FindingSubject::from(finding.node);
    let site = finding.site.as_ref().map_or_default(|site| format!(" at {site}"));
    let waived = finding.waiver_reason.as_ref().map(|reason| format!(" (waived: {reason})")).unwrap_or_default();
    format!("{verdict}{waived}: {subject}{site}, {}: {message}; {wireshark_filter}", rule.clause)
}

fn build_test_case(test: &TestReport) -> TestCase {
    build_case(&test.id, test.verdict, test.message.as_slice())
}

fn build_case(name: &str, verdict: Verdict, lines: &[String]) -> TestCase {
    let mut status = match verdict {
        Verdict::Pass | Verdict::Warn => TestCaseStatus::success(),
        Verdict::None | Verdict::Inconclusive => TestCaseStatus::skipped(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(lines.first().map_or("not exercised", String::as_str));
    let mut case = TestCase::new(name, status);
    if !lines.is_empty() {
        case.set_system_out(lines.join("\n"));
    }
    case
}
