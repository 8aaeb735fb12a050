//! Runs probes against one device, each in a fresh network of reference nodes.

mod baseline;
mod catalogue;
mod deviations;
mod network;
mod own_network;
mod report;
mod statement;
mod verdict;

use std::io;
use std::path::Path;
use std::sync::atomic::AtomicBool;

pub use catalogue::{Probe, list_built_in_probes};
use peer::Profile;
pub use report::ProbeReport;
use tests_engine::Settings;
use tests_engine::yaml::Diagnostic;

use crate::hosts::HostOptions;
use crate::runtime::{RunError, execute_in_parallel};
use crate::scenario::Device;

/// A probe in real time mostly waits.
const REAL_TIME_THREADS_PER_CORE: usize = 6;

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("`{0}` is not a device; expected {syntax}, or `zep:COMMAND`", syntax = Device::SYNTAX)]
    InvalidDevice(String),
    #[error("--profile does not apply to zep:COMMAND, which always has the profile csma")]
    ProfileInRealTime,
    #[error("invalid profile: {0}")]
    InvalidProfile(#[from] serde_json::Error),
    #[error(transparent)]
    InvalidProbe(#[from] Diagnostic),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("cannot write to the output directory: {0}")]
    Io(#[from] io::Error),
}

pub struct Prober<'a> {
    /// In the syntax of `--node` in virtual time, or `zep:COMMAND`. For that, call `isolate_process` first.
    pub device: &'a str,
    pub hosts: &'a HostOptions,
    pub settings: &'a Settings,
    /// Without it, the built-in profiles are tried.
    pub profile: Option<Profile>,
    pub seed: u64,
    /// Receives a directory for each probe.
    pub output_directory: &'a Path,
    pub stop_flag: &'a AtomicBool,
}

/// The shell command of a `device` that runs in real time.
pub fn parse_zep_command(device: &str) -> Option<&str> {
    device.strip_prefix("zep:").filter(|command| !command.is_empty())
}

impl Prober<'_> {
    pub fn run_probes(&self, probes: &[Probe]) -> Result<ProbeReport, ProbeError> {
        let threads_per_core = parse_zep_command(self.device)
            .map(|_| REAL_TIME_THREADS_PER_CORE)
            .or(Device::parse(self.device).map(|_| 1))
            .ok_or_else(|| ProbeError::InvalidDevice(self.device.to_owned()))?;
        let (baseline, mut results) = (self.find_baseline()?, Vec::new());
        let has_joined = baseline.failures.is_empty();
        let deviations = if has_joined && self.profile.is_none() {
            self.list_needed_deviations(&baseline.profile)?
        } else {
            Vec::new()
        };
        let runnable_probes = probes.iter().enumerate().filter(|_| has_joined);
        let run_probe = |(index, probe)| self.run_probe(probe, &baseline).map(|result| (index, result));
        execute_in_parallel(runnable_probes, threads_per_core, self.stop_flag, run_probe, |result| {
            results.push(result)
        })?;
        results.sort_by_key(|(index, _)| *index);
        let results = results.into_iter().map(|(_, result)| result).collect();
        Ok(ProbeReport::new(self, baseline, deviations, results, probes.len()))
    }
}
