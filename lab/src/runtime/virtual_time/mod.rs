//! Runs a scenario as a sequence of discrete events, on one thread. The scenario and its seed determine the result.

mod clock;
mod connection;
mod devices;
mod node;
mod radio;
mod watchdog;

use devices::Devices;
use frame::{Duration, Timestamp};
use tests_engine::Report;
use watchdog::Watchdog;

use super::executor::Executor;
use super::pipeline::Pipeline;
use super::{Run, RunError};
use crate::report::ExecutionLog;

/// 2026-01-01 00:00:00 UTC.
const START_TIME: Timestamp = Timestamp::from_micros(1_767_225_600_000_000);
/// The interval at which the pipeline receives the captured frames, and tests can request stimuli.
const TICK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn execute_run(run: Run<'_>) -> Result<(Report, ExecutionLog), RunError> {
    let (mut pipeline, watchdog) = (Pipeline::new(run.scenario, run.output_directory)?, Watchdog::start());
    let (mut executor, mut next_tick) = (Executor::new(run, Devices::new(run, &watchdog)?, &mut pipeline), START_TIME);
    loop {
        let deadline = executor.next_scheduled_time().map_or(next_tick, |time| time.min(next_tick));
        if let Some((sender, frame)) = executor.programs.run_until(deadline)? {
            executor.transmit_frame(sender, &frame)?;
            continue;
        }
        let now = executor.run_scheduled_tasks()?;
        if now >= next_tick || executor.programs.has_failure() {
            next_tick += TICK_INTERVAL;
            if !executor.process_tick(now)? {
                let log = executor.finish()?;
                return Ok((pipeline.finish()?, log));
            }
        }
    }
}
