//! The report of a scenario that ran with a range of seeds.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use serde::Serialize;
use tests_engine::report::{TerminalEscaped, VerdictLabel};
use tests_engine::test_cases::TestReport;
use tests_engine::text_format::join_with_commas;
use tests_engine::{Report, Verdict};

use super::RunReport;

#[derive(Serialize)]
pub struct SeedsReport {
    format: u32,
    /// The worst verdict of any seed.
    pub verdict: Verdict,
    /// Sorted by seed.
    seeds: Vec<SeedResult>,
    #[serde(skip)]
    requested_count: u64,
}

#[derive(Serialize)]
struct SeedResult {
    seed: u64,
    verdict: Verdict,
    output_directory: PathBuf,
    /// Why the verdict is not `pass`.
    reasons: Vec<String>,
}

impl RunReport {
    fn list_reasons(&self) -> Vec<String> {
        let (lab, report) = (&self.lab, &self.report);
        if !lab.errors.is_empty() {
            return lab.error_messages().collect();
        }
        if !lab.expectations.is_empty() {
            let unmet = lab.expectations.iter().filter(|expectation| !expectation.is_met);
            return unmet.map(|expectation| format!("{}: {}", expectation.subject, expectation.message())).collect();
        }
        let is_cause = |verdict| verdict > Verdict::Pass && verdict == report.verdict;
        let rules = report
            .rules
            .iter()
            .filter(|rule| rule.findings.iter().any(|finding| !finding.waived && is_cause(finding.verdict)));
        let tests =
            report.tests.iter().filter(|test| test.verdict == Verdict::Fail).map(|test| format!("test {}", test.id));
        rules
            .map(|rule| format!("rule {}", rule.id))
            .chain(tests)
            .chain(report.inconclusive_reasons.iter().cloned())
            .collect()
    }
}

impl SeedsReport {
    pub(crate) fn new(requested_count: u64) -> Self {
        Self { format: 1, verdict: Verdict::Inconclusive, seeds: Vec::new(), requested_count }
    }

    /// Until every seed has a result, the verdict is at least `inconclusive`.
    pub(crate) fn add_run(&mut self, run: &RunReport) {
        let (seed, output_directory) = (run.lab.seed, run.lab.output_directory.clone());
        let index = self.seeds.partition_point(|result| result.seed < seed);
        self.seeds
            .insert(index, SeedResult { seed, verdict: run.verdict(), output_directory, reasons: run.list_reasons() });
        let floor =
            if (self.seeds.len() as u64) < self.requested_count { Verdict::Inconclusive } else { Verdict::None };
        self.verdict = self.seeds.iter().map(|result| result.verdict).fold(floor, Verdict::max);
    }

    /// Returns a report with one test for each seed.
    pub fn to_ci_report(&self) -> Report {
        let to_test = |result: &SeedResult| TestReport {
            id: format!("seed {}", result.seed),
            title: "a run of the scenario".to_owned(),
            verdict: result.verdict,
            requested: true,
            message: (!result.reasons.is_empty()).then(|| result.reasons.join("; ")),
            ..TestReport::default()
        };
        let inconclusive_reasons = self.describe_missing_seeds().into_iter().collect();
        Report {
            verdict: self.verdict,
            inconclusive_reasons,
            tests: self.seeds.iter().map(to_test).collect(),
            ..Report::default()
        }
    }

    fn describe_missing_seeds(&self) -> Option<String> {
        let count = self.requested_count - self.seeds.len() as u64;
        (count > 0).then(|| format!("{count} seeds were not run, because the run was interrupted"))
    }
}

impl Display for SeedsReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let failed: Vec<_> = self.seeds.iter().filter(|result| result.verdict.exit_status() != 0).collect();
        write!(
            f,
            "{}  {} of {} seeds passed",
            VerdictLabel(self.verdict),
            self.seeds.len() - failed.len(),
            self.requested_count
        )?;
        if !failed.is_empty() {
            write!(f, "; these did not: {}", join_with_commas(failed.iter().map(|result| result.seed)))?;
        }
        writeln!(f)?;
        self.describe_missing_seeds().iter().try_for_each(|reason| writeln!(f, "  {reason}"))?;
        for result in self.seeds.iter().filter(|result| result.verdict != Verdict::Pass) {
            let directory = result.output_directory.to_string_lossy();
            writeln!(
                f,
                "  {}  seed {}, in {}",
                VerdictLabel(result.verdict),
                result.seed,
                TerminalEscaped(&directory)
            )?;
            result.reasons.iter().try_for_each(|reason| writeln!(f, "        {}", TerminalEscaped(reason)))?;
        }
        Ok(())
    }
}
