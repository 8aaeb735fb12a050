//! A validated scenario, with every name resolved to an index.

mod context;
mod describe;
mod device;
mod expectations;
mod faults;
mod input;
mod profile;
mod replay;
mod schema;
mod test_cases;
mod timeline;
mod topology;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use context::{LoadContext, ScenarioError, clamp_duration};
pub(crate) use device::Device;
pub(crate) use expectations::ExpectedVerdict;
pub(crate) use faults::FrameFault;
use frame::Duration;
use peer::Profile;
pub use profile::{generate_profile_schema, is_profile, load_profile, parse_profile};
use schema::{Clock, ScenarioFile};
pub(crate) use test_cases::ScenarioTests;
use tests_engine::Settings;
use tests_engine::yaml::{Diagnostic, Located, YamlError, YamlSource};
pub(crate) use timeline::TimelineEvent;
pub(crate) use topology::TopologySpec;

#[cfg(target_os = "linux")]
pub(crate) use self::{
    expectations::ExpectationSubject,
    faults::{FaultEffect, FaultTrigger},
    input::ConsoleInput,
    profile::override_keys,
    timeline::TimelineAction,
    topology::{NodeId, NodeSpec, StartCondition},
};

const DEFAULT_READY_TIMEOUT: Duration = Duration::from_secs(10);
/// Added to the length of the replays and the timeline if the scenario has no `duration`.
const DEFAULT_DURATION_MARGIN: Duration = Duration::from_secs(60);
const SPEED_FACTOR_RANGE: RangeInclusive<f64> = 0.001..=10_000.0;

/// The topology, faults, tests and expected verdicts of a run.
pub struct Scenario {
    pub seed: u64,
    pub settings: Settings,
    pub profile: Profile,
    clock: Clock,
    /// The capture, test and settings files that the scenario refers to.
    pub referenced_files: Vec<PathBuf>,
    pub(crate) title: String,
    /// Measured from time zero.
    pub(crate) max_duration: Duration,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the runtime reads it"))]
    pub(crate) ready_timeout: Duration,
    pub(crate) speed_factor: f64,
    pub(crate) topology: TopologySpec,
    pub(crate) faults: Vec<FrameFault>,
    /// Sorted by offset.
    pub(crate) timeline: Vec<TimelineEvent>,
    pub(crate) tests: ScenarioTests,
    pub(crate) expectations: Vec<ExpectedVerdict>,
}

/// Returns the JSON Schema of a scenario file.
pub fn generate_schema() -> schemars::Schema {
    schemars::schema_for!(ScenarioFile)
}

/// Whether `source` has a `topology` key, which test cases and settings files do not have.
pub fn is_scenario(source: &YamlSource) -> bool {
    #[derive(serde::Deserialize)]
    struct TopologyProbe {
        topology: Option<serde::de::IgnoredAny>,
    }
    source.parse::<TopologyProbe>().is_ok_and(|probe| probe.topology.is_some())
}

/// Whether `source` has `clock: virtual`. It loads none of the files that `source` refers to.
pub fn declares_virtual_clock(source: &YamlSource) -> bool {
    source.parse::<ScenarioFile>().is_ok_and(|file| file.clock == Clock::Virtual)
}

/// A value of `--node` that does not fit the scenario.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("{0}")]
    UnknownNode(YamlError),
    #[error("`{0}` is a simulated device, which requires `clock: virtual` in the scenario")]
    RealClock(String),
    #[error("`{0}` cannot run in virtual time; expected {syntax}", syntax = Device::SYNTAX)]
    VirtualClock(String),
}

impl Scenario {
    /// Validates a scenario and reads the files that it refers to, relative to `base_directory`. An error has the file,
    /// line and column. Each of `commands` is a node name, or `*` for all other nodes, and its command.
    pub fn parse(
        source: &YamlSource,
        base_directory: &Path,
        commands: &[(String, String)],
    ) -> Result<Self, Diagnostic> {
        Self::parse_with_tests(source, base_directory, commands, &[])
    }

    /// Like [`Self::parse`], but the scenario can also name each of `test_sources` as a test.
    pub(crate) fn parse_with_tests(
        source: &YamlSource,
        base_directory: &Path,
        commands: &[(String, String)],
        test_sources: &[&YamlSource],
    ) -> Result<Self, Diagnostic> {
        let mut context = LoadContext::new(source, base_directory, commands);
        context.test_sources = test_sources;
        Self::from_file(source.parse()?, &context).map_err(|error| match error {
            ScenarioError::InScenario(problem) => source.build_diagnostic(problem),
            ScenarioError::Rendered(diagnostic) => diagnostic,
        })
    }

    fn from_file(file: ScenarioFile, context: &LoadContext<'_>) -> Result<Self, ScenarioError> {
        let mut settings = match &file.settings {
            Some(path) => Settings::load(&context.read_source(path)?)?,
            None => Settings::default(),
        };
        let topology = TopologySpec::from_file(&file.topology, file.clock, context, &settings.dissector)?;
        settings.names.extend(topology.nodes.iter().map(|node| (node.address, node.name.clone())));
        let faults = file.faults.frames.iter().map(|fault| FrameFault::from_file(fault, &topology, context));
        let timeline = timeline::resolve_timeline(&file.faults.timeline, &topology)?;
        let tests = ScenarioTests::from_file(&file.tests, &topology, context)?;
        let expectations = file.expect.iter().map(|entry| ExpectedVerdict::from_file(entry, &topology, &tests));
        Ok(Self {
            seed: file.seed,
            settings,
            profile: file
                .profile
                .as_ref()
                .map(|name| profile::resolve_profile(name, context))
                .transpose()?
                .unwrap_or_default(),
            clock: file.clock,
            referenced_files: context.take_referenced_files(),
            max_duration: resolve_max_duration(&file, &topology, &timeline)?,
            ready_timeout: (file.ready_within.as_ref())
                .map_or(DEFAULT_READY_TIMEOUT, |timeout| clamp_duration(timeout.value)),
            speed_factor: (file.speed_factor.as_ref())
                .map_or(Ok(1.0), |factor| validate_speed_factor(factor, file.clock, &topology))?,
            faults: faults.collect::<Result<_, _>>()?,
            expectations: expectations.collect::<Result<_, _>>()?,
            title: file.title,
            topology,
            timeline,
            tests,
        })
    }

    pub fn has_virtual_clock(&self) -> bool {
        self.clock == Clock::Virtual
    }

    /// The placeholder for the value of `--node`.
    pub fn describe_command_syntax(&self) -> &'static str {
        if self.has_virtual_clock() { "DEVICE" } else { "COMMAND" }
    }

    /// Checks one of the `commands` of [`Self::parse`].
    pub fn validate_command(&self, name: &str, command: &str) -> Result<(), CommandError> {
        let programs = self.topology.nodes.iter().filter(|node| node.replay.is_none()).map(|node| &node.name);
        if name != "*" && programs.clone().all(|program| program != name) {
            return Err(CommandError::UnknownNode(YamlError::unknown_name(0..0, "program node", name, programs)));
        }
        match (self.clock, Device::parse(command)) {
            (Clock::Real, Some(_)) => Err(CommandError::RealClock(command.to_owned())),
            (Clock::Virtual, None) => Err(CommandError::VirtualClock(command.to_owned())),
            _ => Ok(()),
        }
    }

    /// The names of the program nodes that have no command.
    pub fn unbound_node_names(&self) -> Vec<&str> {
        let unbound = self.topology.nodes.iter().filter(|node| node.replay.is_none() && node.command.is_none());
        unbound.map(|node| node.name.as_str()).collect()
    }

    /// Whether the sniffers capture every transmitted frame. A replay includes the loss of the original sniffer.
    #[cfg(target_os = "linux")]
    pub(crate) fn is_capture_lossless(&self) -> bool {
        let is_fully_captured = |(id, node): (NodeId, &NodeSpec)| {
            node.replay.is_none() && self.topology.sniffers.iter().any(|sniffer| sniffer.captures_all_frames_of(id))
        };
        let hides_frames = |fault: &FrameFault| {
            fault.receiver.is_none()
                && matches!(fault.effect, FaultEffect::Drop | FaultEffect::Delay { .. } | FaultEffect::Reorder { .. })
        };
        self.topology.nodes.iter().enumerate().all(is_fully_captured) && !self.faults.iter().any(hides_frames)
    }
}

fn resolve_max_duration(
    file: &ScenarioFile,
    topology: &TopologySpec,
    timeline: &[TimelineEvent],
) -> Result<Duration, YamlError> {
    let Some(duration) = &file.duration else {
        let start_offsets = topology.nodes.iter().filter_map(|node| node.start.offset());
        let last_offset = start_offsets.chain(timeline.iter().map(|event| event.offset)).max().unwrap_or_default();
        let replay_durations = topology.nodes.iter().filter_map(|node| node.replay.as_ref()?.last_offset());
        return Ok(last_offset + replay_durations.max().unwrap_or_default() + DEFAULT_DURATION_MARGIN);
    };
    let nodes = file.topology.values().flat_map(|network| network.nodes.values().flatten());
    let start_offsets = nodes.filter_map(|node| node.start.as_ref()?.offset.as_ref());
    let mut offsets = start_offsets.chain(file.faults.timeline.iter().map(|event| &event.offset));
    match offsets.find(|offset| offset.value >= duration.value) {
        Some(offset) => Err(offset
            .to_error(format!("`at` is {}; expected less than the `duration` of {}", offset.value, duration.value))),
        None => Ok(clamp_duration(duration.value)),
    }
}

fn validate_speed_factor(factor: &Located<f64>, clock: Clock, topology: &TopologySpec) -> Result<f64, YamlError> {
    if clock == Clock::Virtual {
        return Err(factor.to_error("`pace` is not allowed with `clock: virtual`, which runs as fast as possible"));
    }
    if !SPEED_FACTOR_RANGE.contains(&factor.value) {
        let (min, max) = SPEED_FACTOR_RANGE.into_inner();
        return Err(factor.to_error(format!("`pace` is {}; expected a value from {min} to {max}", factor.value)));
    }
    match topology.nodes.iter().find(|node| node.replay.is_none()) {
        Some(program) => Err(factor.to_error(format!(
            "`pace` requires that every node is a replay; `{}` is a program, which runs in real time",
            program.name
        ))),
        None => Ok(factor.value),
    }
}
