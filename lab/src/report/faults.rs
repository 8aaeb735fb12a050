//! Reports how often and when each fault was applied.

use std::fmt::{self, Display, Formatter};

use frame::{Duration, Timestamp};
use serde::Serialize;

use super::errors::ExecutionError;
use crate::medium::{FaultActivation, FaultLog};
use crate::scenario::{FaultTrigger, FrameFault, Scenario};

#[derive(Serialize)]
pub(super) struct FaultReport {
    #[serde(rename = "fault")]
    description: String,
    #[serde(rename = "matched")]
    matched_count: u64,
    #[serde(rename = "applied")]
    applied_count: u64,
    /// The first 100.
    #[serde(rename = "times")]
    activations: Vec<ActivationOffsets>,
}

/// Measured from time zero.
#[derive(Serialize)]
struct ActivationOffsets {
    #[serde(rename = "requested_us")]
    requested: Duration,
    #[serde(rename = "actual_us")]
    actual: Duration,
}

impl Display for FaultReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.description)?;
        let Some(first) = self.activations.first() else { return f.write_str("never applied") };
        if self.applied_count > 1 {
            write!(f, "{} times, first ", self.applied_count)?;
        }
        let (requested, actual) = (first.requested.as_secs_f64(), first.actual.as_secs_f64());
        write!(f, "scheduled for {requested:.4} s and applied at {actual:.4} s")
    }
}

/// `logs` has one entry for each frame fault, followed by one for each timeline event.
pub(super) fn build_fault_reports(scenario: &Scenario, logs: &[FaultLog], time_zero: Timestamp) -> Vec<FaultReport> {
    let frame_faults = scenario.faults.iter().map(|fault| scenario.describe_fault(fault));
    let timeline_events = scenario.timeline.iter().map(|event| scenario.describe_action(&event.action));
    let to_offsets = |activation: &FaultActivation| ActivationOffsets {
        requested: activation.requested_time - time_zero,
        actual: activation.actual_time - time_zero,
    };
    let build_report = |(description, log): (String, &FaultLog)| FaultReport {
        description,
        matched_count: log.matched_count,
        applied_count: log.applied_count,
        activations: log.activations.iter().map(to_offsets).collect(),
    };
    frame_faults.chain(timeline_events).zip(logs).map(build_report).collect()
}

/// A run in which a fault was never applied did not test that fault. A fault with a probability only has to match,
/// because the random decision may exclude every matching frame.
pub(super) fn find_unapplied_faults(
    scenario: &Scenario,
    reports: &[FaultReport],
) -> impl Iterator<Item = ExecutionError> {
    let is_unapplied = |(fault, report): &(&FrameFault, &FaultReport)| match fault.trigger {
        FaultTrigger::Probability(_) => report.matched_count == 0,
        FaultTrigger::Always | FaultTrigger::Nth(_) => report.applied_count == 0,
    };
    scenario.faults.iter().zip(reports).filter(is_unapplied).map(|(_, report)| ExecutionError::FaultNotApplied {
        description: report.description.clone(),
        matched_count: report.matched_count,
    })
}
