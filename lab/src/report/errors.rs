//! The errors that make a run inconclusive.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use dissector::Address;
use node_protocol::ParseError;
use serde::{Serialize, Serializer};

use super::device_state::DeviceState;

/// A reason why the run is no evidence about the protocol. It is serialised as its message.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ExecutionError {
    #[error("the run was interrupted")]
    Interrupted,
    #[error("the evaluation stopped before the end of the run")]
    EvaluationStopped,
    /// Contains the message of the test runner.
    #[error("a test cannot run: {0}")]
    TestCommandRejected(String),
    #[error("node {node} {failure}; its log is {}", log_path.display())]
    ProgramFailed { node: String, failure: ProgramFailure, log_path: PathBuf },
    #[error("node {node} {failure} {state}; its log is {}", log_path.display())]
    DeviceFailed { node: String, failure: ProgramFailure, state: Box<DeviceState>, log_path: PathBuf },
    #[error("node {node} never started, because its `start` condition was not met")]
    NodeNotStarted { node: String },
    #[error("node {node} was not ready for its stimulus")]
    NotReadyForStimulus { node: String },
    #[error("cannot write to the standard input of node {node}: {source}")]
    InputWriteFailed { node: String, source: io::Error },
    #[error(
        "node {node} sends from {observed}; expected {expected}. Pass $LAB_ADDRESS to its program, or set its `address`"
    )]
    AddressMismatch { node: String, observed: Address, expected: Address },
    #[error("{frame_count} frames were dropped, because the queue of delayed frames was full")]
    QueueOverflow { frame_count: u64 },
    #[error("a fault was never applied ({matched_count} frames matched it): {description}")]
    FaultNotApplied { description: String, matched_count: u64 },
    /// `gap_index` is an index into the `evidence_gaps` of the capture's report.
    #[error("{message}")]
    InsufficientEvidence { gap_index: usize, message: String },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProgramFailure {
    #[error("crashed ({0})")]
    Crashed(ExitStatus),
    #[error("sent no datagram: it must send a ZEP frame or a ZEP hello to $LAB_ZEP")]
    NoDatagram,
    #[error("did not print `{ready_text}`")]
    NoReadyText { ready_text: String },
    #[error("exited")]
    Exited,
    #[error("hung (no reply within {} s of real time)", timeout.as_secs_f64())]
    Hung { timeout: std::time::Duration },
    #[error("hung (more than {event_count} events in one simulated second)")]
    NoProgress { event_count: u32 },
    #[error("reset itself more than {reset_count} times")]
    ResetLoop { reset_count: u32 },
    #[error("broke the node protocol with the line `{line}` ({error})")]
    InvalidLine { line: String, error: ParseError },
    #[error("broke the node protocol with its reply ({0})")]
    InvalidReply(&'static str),
}

impl Serialize for ExecutionError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
