//! The report of a run, and its output formats.

mod device_state;
mod errors;
mod expectations;
mod faults;
mod seeds;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

pub(crate) use device_state::DeviceState;
use dissector::Address;
pub(crate) use errors::{ExecutionError, ProgramFailure};
use expectations::{ExpectationReport, evaluate_expectations, find_unexpected_gaps};
use faults::{FaultReport, build_fault_reports, find_unapplied_faults};
use frame::Timestamp;
pub use seeds::SeedsReport;
use serde::Serialize;
use tests_engine::report::{TerminalEscaped, TextReport, VerdictLabel, format_coverage};
use tests_engine::test_cases::TestReport;
use tests_engine::{Report, Verdict};

use crate::medium::FaultLog;
use crate::scenario::{NodeSpec, Scenario};

/// The report of the capture, with the verdict of the run and an additional `lab` section.
#[derive(Serialize)]
pub struct RunReport {
    #[serde(flatten)]
    pub(crate) report: Report,
    lab: LabSection,
}

#[derive(Serialize)]
struct LabSection {
    title: String,
    seed: u64,
    /// Contains the capture and the logs.
    #[serde(rename = "folder")]
    output_directory: PathBuf,
    /// The verdict of the capture without the expectations, as `check` computes it.
    capture_verdict: Verdict,
    #[serde(rename = "troubles")]
    errors: Vec<ExecutionError>,
    expectations: Vec<ExpectationReport>,
    faults: Vec<FaultReport>,
    nodes: Vec<LabNodeReport>,
}

#[derive(Serialize)]
struct LabNodeReport {
    name: String,
    address: Address,
    frames_sent: u64,
}

/// The data that a runtime collects in addition to the capture.
pub(crate) struct ExecutionLog {
    pub seed: u64,
    pub time_zero: Timestamp,
    pub errors: Vec<ExecutionError>,
    /// One entry for each frame fault, followed by one for each timeline event.
    pub fault_logs: Vec<FaultLog>,
    /// Indexed by node.
    pub sent_frame_counts: Vec<u64>,
}

impl RunReport {
    pub(crate) fn new(scenario: &Scenario, mut report: Report, log: ExecutionLog, output_directory: &Path) -> Self {
        let faults = build_fault_reports(scenario, &log.fault_logs, log.time_zero);
        let expectations = evaluate_expectations(scenario, &report);
        let mut errors = log.errors;
        // If the run was aborted, unapplied faults and evidence gaps are only consequences.
        if errors.is_empty() {
            errors.extend(find_unapplied_faults(scenario, &faults));
            // An unmet expectation takes precedence: its cause can also prevent a test from completing.
            if expectations.iter().all(|expectation| expectation.is_met) {
                errors.extend(find_unexpected_gaps(scenario, &report));
            }
        }
        let build_node_report = |(node, frames_sent): (&NodeSpec, u64)| LabNodeReport {
            name: node.name.clone(),
            address: node.address,
            frames_sent,
        };
        let lab = LabSection {
            title: scenario.title.clone(),
            seed: log.seed,
            output_directory: output_directory.to_owned(),
            capture_verdict: report.verdict,
            errors,
            expectations,
            faults,
            nodes: scenario.topology.nodes.iter().zip(log.sent_frame_counts).map(build_node_report).collect(),
        };
        report.verdict = lab.verdict();
        Self { report, lab }
    }

    pub fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.lab.errors.iter().any(|error| matches!(error, ExecutionError::Interrupted))
    }

    /// Describes how a node hung, crashed or broke the protocol.
    pub(crate) fn find_device_failure(&self) -> Option<String> {
        let mut errors = self.lab.errors.iter();
        errors
            .find(|error| matches!(error, ExecutionError::DeviceFailed { .. } | ExecutionError::ProgramFailed { .. }))
            .map(ExecutionError::to_string)
    }

    /// Returns the capture's report, with the errors added as inconclusive reasons, the faults as notes and the
    /// expectations as tests.
    pub fn to_report(&self) -> Report {
        let mut report = self.report.clone();
        let gaps = self.report.evidence_gaps.iter().enumerate();
        let other_reasons =
            gaps.filter(|(index, _)| !self.lab.includes_gap(*index)).map(|(_, gap)| gap.message.clone());
        report.inconclusive_reasons = self.lab.error_messages().chain(other_reasons).collect();
        report.capture.notes.extend(self.lab.faults.iter().map(FaultReport::to_string));
        report.tests.extend(self.lab.expectation_tests());
        report
    }

    /// Returns a report without the expected failures, which a CI system would show as real failures.
    pub fn to_ci_report(&self) -> Report {
        if self.lab.expectations.is_empty() && self.lab.errors.is_empty() {
            return self.to_report();
        }
        Report {
            inconclusive_reasons: self.lab.error_messages().collect(),
            tests: self.lab.expectation_tests().collect(),
            rules: Vec::new(),
            ..self.report.clone()
        }
    }

    /// Formats the run's verdict and expectations for a terminal, followed by the report of the capture.
    pub fn display_text(&self, verbose: bool) -> impl Display {
        fmt::from_fn(move |f| {
            let lab = &self.lab;
            let title = TerminalEscaped(if lab.title.is_empty() { "scenario" } else { &lab.title });
            let coverage = format_coverage(self.report.capture.coverage);
            writeln!(f, "{}  {title} (seed {}), {coverage}", VerdictLabel(self.verdict()), lab.seed)?;
            let capture_reasons = self.report.inconclusive_reasons.iter().filter(|_| lab.expectations.is_empty());
            for reason in lab.error_messages().chain(capture_reasons.cloned()) {
                writeln!(f, "  {}", TerminalEscaped(&reason))?;
            }
            for test in lab.expectation_tests() {
                writeln!(f, "  {}  {}: {}", VerdictLabel(test.verdict), test.id, test.message.unwrap_or_default())?;
            }
            lab.faults.iter().try_for_each(|fault| writeln!(f, "  {}", TerminalEscaped(&fault.to_string())))?;
            writeln!(
                f,
                "  the capture and the logs are in {}",
                TerminalEscaped(&lab.output_directory.to_string_lossy())
            )?;
            let report = &Report { verdict: lab.capture_verdict, ..self.report.clone() };
            write!(f, "\nCapture report\n{}", TextReport { report, verbose })
        })
    }
}

impl LabSection {
    fn verdict(&self) -> Verdict {
        match self.expectations.as_slice() {
            _ if !self.errors.is_empty() => Verdict::Inconclusive,
            [] => self.capture_verdict,
            expectations if expectations.iter().all(|expectation| expectation.is_met) => Verdict::Pass,
            _ => Verdict::Fail,
        }
    }

    fn error_messages(&self) -> impl Iterator<Item = String> {
        self.errors.iter().map(ExecutionError::to_string)
    }

    /// Whether `errors` already contains the evidence gap at `index`.
    fn includes_gap(&self, index: usize) -> bool {
        (self.errors.iter())
            .any(|error| matches!(error, ExecutionError::InsufficientEvidence { gap_index, .. } if *gap_index == index))
    }

    fn expectation_tests(&self) -> impl Iterator<Item = TestReport> {
        self.expectations.iter().map(|expectation| TestReport {
            id: expectation.subject.clone(),
            title: "an expectation of the scenario".to_owned(),
            verdict: match (self.errors.is_empty(), expectation.is_met) {
                (false, _) => Verdict::Inconclusive,
                (true, true) => Verdict::Pass,
                (true, false) => Verdict::Fail,
            },
            requested: true,
            message: Some(expectation.message()),
            ..TestReport::default()
        })
    }
}
