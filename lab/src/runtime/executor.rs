//! Starts nodes, executes the timeline, the replays and the stimuli, and passes frames through the medium.

use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use dissector::Address;
use frame::mac::Addressing;
use frame::{Duration, Event, Frame, Timestamp};

use super::medium_adapter::MediumAdapter;
use super::node_state::NodeState;
use super::pipeline::{PipelineEvent, PipelineInput, PipelineLink};
use super::{Run, RunError};
use crate::medium::{FaultActivation, FaultLog};
use crate::report::{ExecutionError, ExecutionLog};
use crate::scenario::{ConsoleInput, ExpectationSubject, NodeId, Scenario, StartCondition, TimelineAction};

/// A complete run continues for this long, so that pending replies are captured.
const GRACE_PERIOD: Duration = Duration::from_millis(200);

/// The clock of a run, and its nodes other than replays. For a replay, only `deliver_frame` may be called.
pub(super) trait Programs {
    /// While no test waits for a frame, the pipeline receives at least this many sniffer events at once.
    const MIN_BATCH_SIZE: usize;

    fn now(&self) -> Timestamp;
    /// Also restarts a node that is running.
    fn start_node(&mut self, node: NodeId, time: Timestamp) -> Result<(), RunError>;
    fn stop_node(&mut self, node: NodeId);
    fn is_ready(&self, node: NodeId) -> bool;
    /// Fails if the program has crashed, or is not ready in time.
    fn check_health(&mut self, node: NodeId) -> Result<(), ExecutionError>;
    fn write_line(&mut self, node: NodeId, line: &str) -> io::Result<()>;
    fn deliver_frame(&mut self, node: NodeId, frame: &Rc<Frame>);
}

/// A task whose time is known in advance. Tasks with equal times run in the order of the variants and fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ScheduledTask {
    StartNode(NodeId),
    ApplyTimelineEvent,
    ReplayFrame { frame_number: u64, node: NodeId },
}

pub(super) struct Executor<'a, P> {
    pub programs: P,
    errors: Vec<ExecutionError>,
    scenario: &'a Scenario,
    run: Run<'a>,
    adapter: MediumAdapter<'a>,
    pipeline: &'a mut dyn PipelineLink,
    nodes: Vec<NodeState<'a>>,
    start_time: Timestamp,
    /// The time at which all nodes were ready whose start depends on no offset and no frame.
    time_zero: Option<Timestamp>,
    next_task: Option<(Timestamp, ScheduledTask)>,
    /// One entry for each timeline event that has been applied.
    timeline_logs: Vec<FaultLog>,
    /// `Some` while a test waits at a stimulus step. The inner value is `None` if the scenario has no input for it.
    pending_stimulus: Option<Option<TimelineAction>>,
    are_tests_finished: bool,
    /// The start of [`GRACE_PERIOD`].
    completion_time: Option<Timestamp>,
}

impl<'a, P: Programs> Executor<'a, P> {
    pub fn new(run: Run<'a>, programs: P, pipeline: &'a mut dyn PipelineLink) -> Self {
        let scenario = run.scenario;
        Self {
            start_time: programs.now(),
            programs,
            errors: Vec::new(),
            scenario,
            run,
            adapter: MediumAdapter::new(scenario, run.seed),
            pipeline,
            nodes: scenario.topology.nodes.iter().map(NodeState::new).collect(),
            time_zero: None,
            next_task: None,
            timeline_logs: Vec::new(),
            pending_stimulus: None,
            are_tests_finished: false,
            completion_time: None,
        }
    }

    /// The time at which [`Self::run_scheduled_tasks`] next has work.
    pub fn next_scheduled_time(&self) -> Option<Timestamp> {
        self.next_task.map(|(time, _)| time).into_iter().chain(self.adapter.medium.next_scheduled_time()).min()
    }

    /// Runs the tasks and deliveries that are scheduled up to the current time, in time order. Returns that time.
    pub fn run_scheduled_tasks(&mut self) -> Result<Timestamp, RunError> {
        let now = self.programs.now();
        while let Some((scheduled_time, task)) = self.next_task.filter(|(time, _)| *time <= now) {
            self.adapter.deliver_frames(scheduled_time, &mut self.programs);
            match task {
                ScheduledTask::StartNode(node) => self.start_node(node, scheduled_time)?,
                ScheduledTask::ApplyTimelineEvent => self.apply_timeline_event(scheduled_time)?,
                ScheduledTask::ReplayFrame { node, .. } => {
                    self.nodes[node].take_replay_frame().map_or(Ok(()), |frame| self.transmit_frame(node, &frame))?;
                }
            }
            self.update_next_task();
        }
        self.adapter.deliver_frames(now, &mut self.programs);
        Ok(now)
    }

    pub fn transmit_frame(&mut self, sender: NodeId, frame: &Frame) -> Result<(), RunError> {
        let node = &mut self.nodes[sender];
        node.sent_frame_count += 1;
        if node.observed_eui.is_none() && node.spec.replay.is_none() {
            node.observed_eui = Addressing::parse(frame.mac_frame()).and_then(|header| header.src?.extended());
        }
        let packet = self.adapter.transmit_frame(sender, frame, self.programs.now());
        self.adapter.deliver_frames(frame.time, &mut self.programs);
        let Some(packet) = packet else { return Ok(()) };
        self.start_pending_nodes(frame.time, |start, _| match start {
            StartCondition::AfterFrame(node, condition) => *node == sender && condition.filter.matches(&packet),
            _ => false,
        })
    }

    /// Supervises the nodes, and advances the pipeline and the tests to `now`. Returns whether the run continues.
    pub fn process_tick(&mut self, now: Timestamp) -> Result<bool, RunError> {
        self.supervise_nodes(now)?;
        if !self.are_tests_finished || self.adapter.pending_event_count() >= P::MIN_BATCH_SIZE {
            let events = self.adapter.take_events(&Event::Clock { time: now });
            self.pipeline.send_input(PipelineInput::SnifferEvents(events))?;
        }
        match self.pipeline.poll_event() {
            Some(PipelineEvent::StimulusRequested(input)) => self.pending_stimulus = Some(input),
            Some(PipelineEvent::TestsFinished) => self.are_tests_finished = true,
            Some(PipelineEvent::Failed(error)) => self.errors.push(error),
            None => {}
        }
        self.apply_pending_stimulus(now)?;
        if self.run.stop_flag.load(Ordering::Relaxed) {
            self.errors.push(ExecutionError::Interrupted);
        } else if self.errors.is_empty() && self.check_completion(now) {
            self.record_final_errors();
            return Ok(false);
        }
        Ok(self.errors.is_empty())
    }

    pub fn finish(mut self) -> Result<ExecutionLog, RunError> {
        drop(self.programs);
        self.pipeline.send_input(PipelineInput::SnifferEvents(self.adapter.take_events(&Event::Close)))?;
        self.timeline_logs.resize(self.scenario.timeline.len(), FaultLog::default());
        Ok(ExecutionLog {
            seed: self.run.seed,
            time_zero: self.time_zero.unwrap_or(self.start_time),
            errors: self.errors,
            fault_logs: self.adapter.medium.into_fault_logs().into_iter().chain(self.timeline_logs).collect(),
            sent_frame_counts: self.nodes.iter().map(|node| node.sent_frame_count).collect(),
        })
    }

    fn update_next_task(&mut self) {
        let Some(time_zero) = self.time_zero else { return };
        let timeline_task = (self.scenario.timeline.get(self.timeline_logs.len()))
            .map(|event| (time_zero + event.offset, ScheduledTask::ApplyTimelineEvent));
        let get_node_task = |(id, node): (NodeId, &NodeState<'_>)| match node.spec.start {
            StartCondition::AtOffset(offset) if node.is_pending => {
                Some((time_zero + offset, ScheduledTask::StartNode(id)))
            }
            _ => (node.peek_replay_frame())
                .map(|(time, frame)| (time, ScheduledTask::ReplayFrame { frame_number: frame.number, node: id })),
        };
        let earliest_task = self.nodes.iter().enumerate().filter_map(get_node_task).chain(timeline_task).min();
        self.next_task = earliest_task.filter(|(time, _)| *time <= time_zero + self.scenario.max_duration);
    }

    fn start_node(&mut self, id: NodeId, time: Timestamp) -> Result<(), RunError> {
        let node = &mut self.nodes[id];
        (node.is_pending, node.replay_position) = (false, node.spec.replay.as_ref().map(|_| (time, 0)));
        if node.spec.replay.is_none() {
            self.programs.start_node(id, time)?;
        }
        self.update_next_task();
        Ok(())
    }

    fn stop_node(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        (node.is_pending, node.replay_position) = (false, None);
        if node.spec.replay.is_none() {
            self.programs.stop_node(id);
        }
    }

    fn apply_timeline_event(&mut self, scheduled_time: Timestamp) -> Result<(), RunError> {
        let Some(event) = self.scenario.timeline.get(self.timeline_logs.len()) else { return Ok(()) };
        self.apply_action(&event.action, scheduled_time)?;
        let activation = FaultActivation { requested_time: scheduled_time, actual_time: self.programs.now() };
        self.timeline_logs.push(FaultLog { matched_count: 1, applied_count: 1, activations: vec![activation] });
        Ok(())
    }

    fn apply_action(&mut self, action: &TimelineAction, time: Timestamp) -> Result<(), RunError> {
        self.adapter.medium.apply_action(action);
        match action {
            TimelineAction::Stop(node) => self.stop_node(*node),
            TimelineAction::Restart(node) => self.start_node(*node, time)?,
            TimelineAction::Input(input) => self.write_input(input),
            _ => {}
        }
        Ok(())
    }

    fn write_input(&mut self, input: &ConsoleInput) {
        if let Err(source) = self.programs.write_line(input.node, &input.line) {
            let node = self.scenario.topology.node_name(input.node).to_owned();
            self.errors.push(ExecutionError::InputWriteFailed { node, source });
        }
    }

    fn start_pending_nodes(
        &mut self,
        now: Timestamp,
        is_met: impl Fn(&StartCondition, &[NodeState<'_>]) -> bool,
    ) -> Result<(), RunError> {
        for id in 0..self.nodes.len() {
            if self.nodes[id].is_pending && is_met(&self.nodes[id].spec.start, &self.nodes) {
                self.start_node(id, now)?;
            }
        }
        Ok(())
    }

    /// Starts the nodes whose dependency is ready, records failed programs, and sets time zero.
    fn supervise_nodes(&mut self, now: Timestamp) -> Result<(), RunError> {
        self.start_pending_nodes(now, |start, nodes| match start {
            StartCondition::Immediate => true,
            StartCondition::AfterReady(node) => nodes[*node].has_been_ready,
            StartCondition::AtOffset(_) | StartCondition::AfterFrame(..) => false,
        })?;
        for (id, node) in self.nodes.iter_mut().enumerate() {
            if node.spec.replay.is_some() {
                node.has_been_ready |= node.replay_position.is_some();
            } else {
                node.has_been_ready |= self.programs.is_ready(id);
                self.errors.extend(self.programs.check_health(id).err());
            }
        }
        let delays_time_zero =
            |id: NodeId| !self.nodes[id].has_been_ready && self.scenario.topology.starts_before_time_zero(id);
        if self.time_zero.is_none() && !(0..self.nodes.len()).any(delays_time_zero) {
            self.time_zero = Some(now);
            self.update_next_task();
        }
        Ok(())
    }

    /// The stimulus stays pending until time zero, and until its node is ready.
    fn apply_pending_stimulus(&mut self, now: Timestamp) -> Result<(), RunError> {
        let can_apply = |action: &mut Option<TimelineAction>| match action {
            Some(TimelineAction::Input(input)) => self.time_zero.is_some() && self.programs.is_ready(input.node),
            _ => self.time_zero.is_some(),
        };
        let Some(action) = self.pending_stimulus.take_if(can_apply) else { return Ok(()) };
        action.iter().try_for_each(|action| self.apply_action(action, now))?;
        if self.errors.is_empty() {
            self.pipeline.send_input(PipelineInput::StimulusApplied)?;
        }
        Ok(())
    }

    /// Updates `completion_time`, and returns whether the run must end. Programs do not signal completion, so a run
    /// without tests and replays lasts for its maximum duration.
    fn check_completion(&mut self, now: Timestamp) -> bool {
        let Some(time_zero) = self.time_zero else { return false };
        let can_complete =
            !self.scenario.tests.specs.is_empty() || self.nodes.iter().any(|node| node.spec.replay.is_some());
        let is_complete = can_complete && self.are_tests_finished && self.next_task.is_none();
        self.completion_time = is_complete.then(|| self.completion_time.unwrap_or(now));
        let is_grace_period_over = self.completion_time.is_some_and(|time| now - time >= GRACE_PERIOD);
        is_grace_period_over && self.adapter.medium.next_scheduled_time().is_none()
            || now - time_zero >= self.scenario.max_duration
    }

    fn record_final_errors(&mut self) {
        let pending_nodes = self.nodes.iter().filter(|node| node.is_pending);
        self.errors.extend(pending_nodes.map(|node| ExecutionError::NodeNotStarted { node: node.spec.name.clone() }));
        if let Some(Some(TimelineAction::Input(ConsoleInput { node, .. }))) = self.pending_stimulus {
            let node = self.scenario.topology.node_name(node).to_owned();
            self.errors.push(ExecutionError::NotReadyForStimulus { node });
        }
        let mismatches: Vec<_> = (0..self.nodes.len()).filter_map(|node| self.find_address_mismatch(node)).collect();
        self.errors.extend(mismatches);
        if self.adapter.medium.overflow_count > 0 {
            self.errors.push(ExecutionError::QueueOverflow { frame_count: self.adapter.medium.overflow_count });
        }
    }

    /// Roles and expectations identify a node by its address, so they would not apply to a program that uses another.
    fn find_address_mismatch(&self, id: NodeId) -> Option<ExecutionError> {
        let NodeState { spec, observed_eui, .. } = &self.nodes[id];
        let has_role = self.scenario.tests.specs.iter().any(|test| test.roles.values().any(|node| *node == id));
        let has_expectation = self.scenario.expectations.iter().any(
            |expectation| matches!(expectation.subject, ExpectationSubject::Rule { node, .. } if node == Some(id)),
        );
        let (expected, observed) = (spec.address, Address::Extended((*observed_eui)?));
        ((has_role || has_expectation) && expected.extended().is_some() && observed != expected)
            .then(|| ExecutionError::AddressMismatch { node: spec.name.clone(), observed, expected })
    }
}
