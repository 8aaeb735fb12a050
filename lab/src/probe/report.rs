//! The report of a device's probes.

use std::fmt::{self, Display};
use std::path::PathBuf;

use tests_engine::report::{TerminalEscaped, TextReport, VerdictLabel};
use tests_engine::settings::Waiver;
use tests_engine::test_cases::ProbeSetup;
use tests_engine::{Report, Verdict};

use super::Prober;
use super::baseline::{BASELINE_DIRECTORY, Baseline, describe_profile};
use super::verdict::{HEALTH_RULE_PREFIX, ProbeResult};
use crate::runtime::CAPTURE_FILE;

pub struct ProbeReport {
    /// The device's report for the baseline run, without tests, and with the verdict of all probes.
    baseline: Report,
    results: Vec<ProbeResult>,
    profile_description: String,
    /// The keys of the profile that the device needs.
    deviations: Vec<String>,
    output_directory: PathBuf,
}

impl ProbeReport {
    pub(super) fn new(
        prober: &Prober<'_>,
        baseline: Baseline,
        deviations: Vec<String>,
        results: Vec<ProbeResult>,
        requested_count: usize,
    ) -> Self {
        let mut report = Report {
            tests: Vec::new(),
            matrix: Vec::new(),
            evidence_gaps: Vec::new(),
            ..baseline.run.lab_report.report
        };
        report.inconclusive_reasons =
            baseline.failures.iter().map(|failure| format!("the device did not join {failure}")).collect();
        // A profile that does not fit the device causes findings that are not the device's.
        if !baseline.fits_profile {
            report = Report { rules: Vec::new(), nodes: Vec::new(), ..report };
        } else if !baseline.failures.is_empty() {
            report.rules.retain(|rule| !rule.id.starts_with(HEALTH_RULE_PREFIX));
        }
        if results.len() < requested_count {
            report
                .inconclusive_reasons
                .push(format!("{} of {requested_count} probes did not run", requested_count - results.len()));
        } else if results.iter().all(|result| result.test.verdict == Verdict::None) {
            report.inconclusive_reasons.push("no probe applies to the device".to_owned());
        }
        let is_unused = |waiver: &&Waiver| {
            let id = waiver.rule.strip_prefix(ProbeSetup::WAIVER_PREFIX);
            results.iter().any(|result| Some(result.test.id.as_str()) == id && !result.test.waived)
        };
        // The baseline alone does not show that the waiver of a rule is unused.
        report.unused_waivers = prober.settings.waivers.iter().filter(is_unused).cloned().collect();
        let findings = report.rules.iter().flat_map(|rule| &rule.findings).filter(|finding| !finding.waived);
        let violations = findings.map(|finding| finding.verdict).filter(|verdict| *verdict != Verdict::Inconclusive);
        let floor = if report.inconclusive_reasons.is_empty() { Verdict::Pass } else { Verdict::Inconclusive };
        report.verdict = results.iter().map(|result| result.test.verdict).chain(violations).fold(floor, Verdict::max);
        let profile_description = describe_profile(&baseline.profile);
        Self {
            baseline: report,
            results,
            profile_description,
            deviations,
            output_directory: prober.output_directory.to_owned(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.baseline.verdict
    }

    /// The capture that the findings of the rules refer to.
    pub fn baseline_capture_path(&self) -> PathBuf {
        self.output_directory.join(BASELINE_DIRECTORY).join(CAPTURE_FILE)
    }

    /// Returns the report of the baseline run, with the probes as its tests and with their rule results.
    pub fn to_report(&self) -> Report {
        let mut report =
            Report { tests: self.results.iter().map(|result| result.test.clone()).collect(), ..self.baseline.clone() };
        report.capture.notes.extend(self.describe_setup());
        self.results.iter().for_each(|result| result.rule_results.add_to_report(&result.test.id, &mut report));
        report
    }

    fn describe_setup(&self) -> impl Iterator<Item = String> {
        let summary = format!(
            "the reference nodes used {}; the captures are in {}",
            self.profile_description,
            self.output_directory.display()
        );
        [summary].into_iter().chain(self.deviations.iter().map(|deviation| format!("the device needs {deviation}")))
    }

    /// `command` runs the same device with the same options, and no selection of probes.
    pub fn display_text(&self, command: &str, verbose: bool) -> impl Display {
        fmt::from_fn(move |f| {
            write!(f, "{}  probes: {} run", VerdictLabel(self.verdict()), self.results.len())?;
            let labels = [
                (Verdict::Pass, "pass"),
                (Verdict::Warn, "warn"),
                (Verdict::Fail, "fail"),
                (Verdict::Inconclusive, "inconclusive"),
                (Verdict::None, "not applicable"),
            ];
            for (verdict, label) in labels {
                let count = self.results.iter().filter(|result| result.test.verdict == verdict).count();
                (count > 0).then(|| write!(f, ", {count} {label}")).transpose()?;
            }
            let waived_count = self.results.iter().filter(|result| result.test.waived).count();
            (waived_count > 0).then(|| write!(f, " ({waived_count} passed with a waiver)")).transpose()?;
            writeln!(f)?;
            for line in self.baseline.inconclusive_reasons.iter().cloned().chain(self.describe_setup()) {
                writeln!(f, "  {}", TerminalEscaped(&line))?;
            }
            for result in self.results.iter().filter(|result| verbose || result.test.verdict > Verdict::Pass) {
                write_result(f, result, command)?;
            }
            let has_findings =
                self.baseline.rules.iter().flat_map(|rule| &rule.findings).any(|finding| !finding.waived);
            let report = &Report { inconclusive_reasons: Vec::new(), ..self.baseline.clone() };
            if verbose || has_findings || !report.unused_waivers.is_empty() {
                write!(f, "\nWhile the device joined\n{}", TextReport { report, verbose })?;
            }
            Ok(())
        })
    }
}

fn write_result(
    f: &mut fmt::Formatter<'_>,
    ProbeResult { test, references, selector, .. }: &ProbeResult,
    command: &str,
) -> fmt::Result {
    let heading = format!("{}  {}  {}", test.id, references.join("; "), test.title);
    writeln!(f, "\n  {}  {}", VerdictLabel(test.verdict), TerminalEscaped(&heading))?;
    let mut write_line = |label: &str, text: &str| writeln!(f, "        {label:9} {}", TerminalEscaped(text));
    if test.verdict <= Verdict::Pass {
        return test.message.iter().try_for_each(|message| write_line("note:", message));
    }
    let failed_index = test.steps.iter().position(|step| step.verdict > Verdict::Pass);
    for step in test.steps.iter().take(failed_index.unwrap_or(usize::MAX)).filter(|step| step.verdict == Verdict::None)
    {
        write_line("stimulus:", &step.text)?;
    }
    let message = test.message.as_deref().unwrap_or_default();
    // The text of a `verdict` step is the message, so the step before it has the expectation.
    let steps = test.steps.iter().take(failed_index.map_or(0, |index| index + 1));
    steps
        .rev()
        .find(|step| !message.ends_with(&step.text))
        .map(|step| write_line("expected:", &step.text))
        .transpose()?;
    write_line("observed:", message)?;
    write_line("repeat:", &format!("{command} --test {selector}"))
}
