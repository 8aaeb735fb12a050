//! Dissects and evaluates the captured frames, and runs the scenario's tests in order.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use dissector::{Dissector, Output};
use frame::{Event, PcapngWriter, SnifferId, secure_fs};
use tests_engine::test_cases::{OperatorCommand, TestEvent};
use tests_engine::{Evaluator, Events, Input, Report, TestSequencer};

use super::error::RunError;
use crate::report::ExecutionError;
use crate::scenario::{Scenario, TimelineAction};

/// The merged capture of all sniffers, in the output directory. Frame numbers in the report refer to this file.
pub const CAPTURE_FILE: &str = "capture.pcapng";

pub(super) enum PipelineInput {
    SnifferEvents(Vec<(SnifferId, Event)>),
    /// The reply to [`PipelineEvent::StimulusRequested`].
    StimulusApplied,
}

pub(super) enum PipelineEvent {
    /// A test waits at a stimulus step. The value is `None` if the scenario has no input for that step.
    StimulusRequested(Option<TimelineAction>),
    TestsFinished,
    Failed(ExecutionError),
}

/// A [`Pipeline`] on this thread or on another.
pub(super) trait PipelineLink {
    fn send_input(&mut self, input: PipelineInput) -> io::Result<()>;
    fn poll_event(&mut self) -> Option<PipelineEvent>;
}

pub(super) struct Pipeline<'a> {
    scenario: &'a Scenario,
    dissector: Dissector,
    evaluator: Evaluator,
    capture_writer: PcapngWriter<BufWriter<File>>,
    outputs: Vec<Output>,
    events: VecDeque<PipelineEvent>,
    sequencer: TestSequencer,
    has_reported_completion: bool,
}

impl PipelineLink for Pipeline<'_> {
    fn send_input(&mut self, input: PipelineInput) -> io::Result<()> {
        match input {
            PipelineInput::SnifferEvents(events) => self.dissect_inputs(events),
            PipelineInput::StimulusApplied => {
                // The step's timeout starts at the evaluator's time, so the dissector must not hold earlier frames.
                self.dissect_inputs([dissector::Input::Flush])?;
                self.handle_input(Input::Command(&OperatorCommand::Answer { prompt: None, yes: true }));
                Ok(())
            }
        }
    }

    fn poll_event(&mut self) -> Option<PipelineEvent> {
        self.events.pop_front()
    }
}

impl<'a> Pipeline<'a> {
    pub fn new(scenario: &'a Scenario, output_directory: &Path) -> Result<Self, RunError> {
        let mut evaluator = Evaluator::new(&scenario.settings, scenario.tests.create_runner()?);
        if scenario.is_capture_lossless() {
            evaluator.assume_lossless();
        }
        if !scenario.expectations.is_empty() {
            evaluator.disable_traffic_minimums();
        }
        let mut pipeline = Self {
            scenario,
            dissector: Dissector::new(&scenario.settings.dissector),
            evaluator,
            capture_writer: PcapngWriter::new(BufWriter::new(secure_fs::create_file(
                &output_directory.join(CAPTURE_FILE),
            )?))?,
            outputs: Vec::new(),
            events: VecDeque::new(),
            sequencer: TestSequencer::new(
                scenario.tests.specs.iter().map(|test| test.commands.clone()).filter(|commands| !commands.is_empty()),
            ),
            has_reported_completion: false,
        };
        pipeline.advance_sequence();
        Ok(pipeline)
    }

    pub fn flush_capture(&mut self) -> io::Result<()> {
        self.capture_writer.flush()
    }

    pub fn finish(mut self) -> io::Result<Report> {
        self.dissect_inputs([dissector::Input::Finish])?;
        self.evaluator.handle_input(Input::Finish);
        self.flush_capture()?;
        Ok(self.evaluator.build_report())
    }

    fn dissect_inputs(&mut self, inputs: impl IntoIterator<Item = impl Into<dissector::Input>>) -> io::Result<()> {
        let mut outputs = std::mem::take(&mut self.outputs);
        self.dissector.handle_input(inputs, &mut outputs);
        for output in outputs.drain(..) {
            self.handle_input(Input::Output(&output));
            if let Output::Packet(packet) = output {
                self.capture_writer.write(&dissector::export_frame(&packet), &[])?;
            }
        }
        self.outputs = outputs;
        Ok(())
    }

    /// Passes `input` to the evaluator, then executes the sequencer's commands.
    fn handle_input(&mut self, input: Input<'_>) {
        self.forward_input(input);
        self.advance_sequence();
    }

    fn advance_sequence(&mut self) {
        while let Some(command) = self.sequencer.next_command() {
            self.forward_input(Input::Command(&command));
        }
        if self.sequencer.is_finished() && !std::mem::replace(&mut self.has_reported_completion, true) {
            self.events.push_back(PipelineEvent::TestsFinished);
        }
    }

    fn forward_input(&mut self, input: Input<'_>) {
        let Events { tests, rejection } = self.evaluator.handle_input(input);
        if let Some(error) = rejection {
            self.events.push_back(PipelineEvent::Failed(ExecutionError::TestCommandRejected(error.to_string())));
        }
        for event in tests {
            self.sequencer.handle_event(&event);
            if let TestEvent::Prompt(prompt) = event {
                let test = self.scenario.tests.specs.iter().find(|test| test.id == prompt.test);
                let stimulus = test.and_then(|test| test.find_action(&prompt));
                self.events.push_back(PipelineEvent::StimulusRequested(stimulus));
            }
        }
    }
}
