//! Runs a scenario on the host's clock.
//!
//! The calling thread runs the programs and the medium. A second thread runs the pipeline.

mod clock;
mod programs;

use std::io;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::thread;

use frame::Timestamp;
use programs::ZepPrograms;
use tests_engine::Report;

use super::executor::Executor;
use super::pipeline::{Pipeline, PipelineEvent, PipelineInput, PipelineLink};
use super::{Run, RunError};
use crate::report::{ExecutionError, ExecutionLog};

/// The interval at which the processes are checked and the pipeline receives a clock event.
const TICK_INTERVAL: std::time::Duration = std::time::Duration::from_millis(5);
/// The event loop sends one input per tick, and blocks when the pipeline is this many inputs behind.
const PIPELINE_QUEUE_CAPACITY: usize = 4096;
/// The maximum number of frames that are read from one node before the next node is served.
const MAX_BURST_FRAMES: usize = 16;

struct PipelineChannel(SyncSender<PipelineInput>, Receiver<PipelineEvent>);

impl PipelineLink for PipelineChannel {
    fn send_input(&mut self, input: PipelineInput) -> io::Result<()> {
        // This fails only if the pipeline has stopped. The event loop then ends, and the pipeline's error is returned.
        let _ = self.0.send(input);
        Ok(())
    }

    fn poll_event(&mut self) -> Option<PipelineEvent> {
        match self.1.try_recv() {
            Err(TryRecvError::Disconnected) => Some(PipelineEvent::Failed(ExecutionError::EvaluationStopped)),
            result => result.ok(),
        }
    }
}

pub(super) fn execute_run(run: Run<'_>) -> Result<(Report, ExecutionLog), RunError> {
    let (input_sender, input_receiver) = mpsc::sync_channel(PIPELINE_QUEUE_CAPACITY);
    let (event_sender, event_receiver) = mpsc::channel();
    let pipeline = Pipeline::new(run.scenario, run.output_directory)?;
    let programs = ZepPrograms::new(run)?;
    thread::scope(|scope| {
        let pipeline_thread = scope.spawn(move || run_pipeline(pipeline, &input_receiver, &event_sender));
        let log = run_event_loop(run, programs, PipelineChannel(input_sender, event_receiver));
        let report = pipeline_thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((report, log?))
    })
}

fn run_pipeline(
    mut pipeline: Pipeline<'_>,
    inputs: &Receiver<PipelineInput>,
    events: &Sender<PipelineEvent>,
) -> io::Result<Report> {
    for input in inputs {
        pipeline.send_input(input)?;
        pipeline.flush_capture()?;
        // The event loop drops the receiver when the run ends.
        std::iter::from_fn(|| pipeline.poll_event()).for_each(|event| _ = events.send(event));
    }
    pipeline.finish()
}

fn run_event_loop(
    run: Run<'_>,
    programs: ZepPrograms<'_>,
    mut channel: PipelineChannel,
) -> Result<ExecutionLog, RunError> {
    let (mut executor, mut next_tick) = (Executor::new(run, programs, &mut channel), Timestamp::UNIX_EPOCH);
    loop {
        let deadline = executor.next_scheduled_time().map_or(next_tick, |time| time.min(next_tick));
        for node in executor.programs.poll_sockets(deadline)? {
            for _ in 0..MAX_BURST_FRAMES {
                let now = executor.run_scheduled_tasks()?;
                let Some(frame) = executor.programs.receive_frame(node, now) else { break };
                executor.transmit_frame(node, &frame)?;
            }
        }
        let now = executor.run_scheduled_tasks()?;
        if now >= next_tick {
            next_tick = now + executor.programs.clock.to_lab_duration(TICK_INTERVAL);
            if !executor.process_tick(now)? {
                return executor.finish();
            }
        }
    }
}
