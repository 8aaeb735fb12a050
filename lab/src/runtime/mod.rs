//! Executes a scenario on the host.
//!
//! The `executor` runs the timeline, the replays and the stimuli, and the `pipeline` evaluates the captured frames.
//! `real_time` and `virtual_time` provide the clock and the programs.

mod error;
mod executor;
mod isolation;
mod medium_adapter;
mod node_state;
mod parallel;
mod pipeline;
mod process;
mod real_time;
mod virtual_time;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

pub use error::RunError;
pub use isolation::{Isolation, isolate_process};
pub(crate) use parallel::execute_in_parallel;
pub use pipeline::CAPTURE_FILE;

use crate::hosts::HostOptions;
use crate::report::{RunReport, SeedsReport};
use crate::scenario::{NodeSpec, Scenario};

/// One execution of a scenario.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// Every program node must have a command.
    pub scenario: &'a Scenario,
    pub seed: u64,
    pub hosts: &'a HostOptions,
    /// Receives the capture and the log of each program.
    pub output_directory: &'a Path,
    /// Ends the run early when it is set.
    pub stop_flag: &'a AtomicBool,
}

impl Run<'_> {
    /// For a scenario in real time, call [`isolate_process`] first.
    pub fn execute(self) -> Result<RunReport, RunError> {
        let execute =
            if self.scenario.has_virtual_clock() { virtual_time::execute_run } else { real_time::execute_run };
        let (report, log) = execute(self)?;
        Ok(RunReport::new(self.scenario, report, log, self.output_directory))
    }

    /// Creates the empty log of the program `node`, and returns its path.
    fn create_log(self, node: &NodeSpec) -> std::io::Result<PathBuf> {
        let path = self.output_directory.join(format!("{}.log", node.name));
        frame::secure_fs::create_file(&path).map(|_| path)
    }
}

/// Calls `run_seed` for each of `seeds`, on all cores, until one call fails or `stop_flag` is set.
pub fn run_seeds<E: Send>(
    seeds: RangeInclusive<u64>,
    stop_flag: &AtomicBool,
    run_seed: impl Fn(u64) -> Result<RunReport, E> + Sync,
) -> Result<SeedsReport, E> {
    let mut report = SeedsReport::new(seeds.clone().count() as u64);
    execute_in_parallel(seeds, 1, stop_flag, run_seed, |run| report.add_run(&run)).map(|()| report)
}
