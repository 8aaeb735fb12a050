//! Builds and runs the small network in which a probe runs.

use std::path::Path;
use std::{env, io};

use dissector::Address;
use peer::Profile;
use serde_json::{Value, json};
use tests_engine::settings::Waiver;
use tests_engine::test_cases::{DevicePosition, ProbeSetup, TestReport};
use tests_engine::yaml::{YamlError, YamlSource};
use tests_engine::{Report, Verdict};

use super::catalogue::TestBinding;
use super::{ProbeError, Prober, parse_zep_command};
use crate::hosts::REFERENCE_NODE_COMMAND;
use crate::report::RunReport;
use crate::runtime::Run;
use crate::scenario::{ConsoleInput, Scenario, TimelineAction};

pub(super) const SETUP_TEST_ID: &str = "probe-setup";
pub(super) const DEVICE_NODE: &str = "device";
/// The limit of one run, in slotframes. Every step that waits has a shorter timeout.
const MAX_SLOTFRAME_COUNT: i64 = 100_000;

/// One run of a freshly booted device.
pub(super) struct NetworkPlan<'a> {
    pub position: DevicePosition,
    pub profile: &'a Profile,
    /// Whether the run first waits until the network has formed.
    pub has_setup: bool,
    pub test: Option<&'a YamlSource>,
    pub binding: Option<&'a TestBinding>,
    /// Below the output directory.
    pub directory_name: &'a str,
}

pub(super) struct NetworkRun {
    pub lab_report: RunReport,
    pub device_address: Address,
}

impl NetworkRun {
    pub fn report(&self) -> &Report {
        &self.lab_report.report
    }

    pub fn find_test(&self, id: &str) -> Option<&TestReport> {
        self.report().tests.iter().find(|test| test.id == id)
    }

    /// The number of steps of the tests `ids` that passed before the first one that did not.
    pub fn count_passed_steps(&self, ids: &[&str]) -> usize {
        let steps = ids.iter().filter_map(|id| self.find_test(id)).flat_map(|test| &test.steps);
        steps.take_while(|step| step.verdict <= Verdict::Pass).filter(|step| step.verdict == Verdict::Pass).count()
    }

    /// Describes the first of the tests `ids` that did not pass.
    pub fn describe_failure(&self, ids: &[&str]) -> Option<String> {
        let test = ids.iter().filter_map(|id| self.find_test(id)).find(|test| test.verdict != Verdict::Pass)?;
        let missing_step = test.steps.iter().find(|step| step.verdict > Verdict::Pass);
        let missing_event = missing_step.map(|step| format!("this did not happen: {}", step.text));
        self.lab_report.find_device_failure().or(missing_event).or(test.message.clone())
    }
}

impl<'a> NetworkPlan<'a> {
    /// A run in which the network only forms.
    pub fn new(position: DevicePosition, profile: &'a Profile, directory_name: &'a str) -> Self {
        Self { position, profile, has_setup: true, test: None, binding: None, directory_name }
    }

    /// The test that waits until the network has formed.
    fn get_setup_test(&self) -> YamlSource {
        let text = match self.position {
            _ if self.profile.csma => include_str!("../../probes/setup/csma.yaml"),
            DevicePosition::Leaf => include_str!("../../probes/setup/leaf.yaml"),
            DevicePosition::Router => include_str!("../../probes/setup/router.yaml"),
            DevicePosition::Root => include_str!("../../probes/setup/root.yaml"),
            DevicePosition::RootOfLine => include_str!("../../probes/setup/root-of-line.yaml"),
            DevicePosition::Multihomed => include_str!("../../probes/setup/multihomed.yaml"),
        };
        YamlSource::new(SETUP_TEST_ID, text)
    }

    fn build_scenario(&self, clock: &str) -> Value {
        let (root, links): (_, &[[&str; 2]]) = match self.position {
            DevicePosition::Leaf => ("peer", &[["peer", "device"]]),
            DevicePosition::Router => ("peer", &[["peer", "device"], ["device", "child"]]),
            DevicePosition::Root => ("device", &[["peer", "device"]]),
            DevicePosition::RootOfLine => ("device", &[["peer", "device"], ["peer", "child"]]),
            DevicePosition::Multihomed => {
                ("peer", &[["peer", "left"], ["peer", "right"], ["left", "device"], ["right", "device"]])
            }
        };
        let (names, slotframe) = (self.position.roles(), self.profile.slotframe_duration());
        let build_node = |name| if name == root && !self.profile.csma { json!({"root": true}) } else { json!({}) };
        let nodes: Value = names.iter().map(|name| (*name, build_node(*name))).collect();
        let links: Value = links.iter().map(|pair| json!({"between": pair})).collect();
        let build_entry = |test: &str, binding: Option<&TestBinding>| match binding {
            Some(binding) => json!({"test": test, "roles": binding.roles}),
            None => json!({
                "test": test,
                "roles": Value::from_iter(names.iter().map(|name| (*name, *name))),
                "parameters": {ProbeSetup::SLOTFRAME_PARAMETER: format!("{}us", slotframe.as_micros())},
            }),
        };
        let setup_entry = self.has_setup.then(|| build_entry(SETUP_TEST_ID, None));
        let test_entry = self.test.map(|test| build_entry(test.name(), self.binding));
        json!({
            "clock": clock,
            "duration": format!("{}ms", (slotframe * MAX_SLOTFRAME_COUNT).as_millis()),
            "topology": {"net": {"nodes": nodes, "links": links}},
            "tests": Value::from_iter(setup_entry.into_iter().chain(test_entry)),
        })
    }
}

impl Prober<'_> {
    pub(super) fn run_network(&self, plan: &NetworkPlan<'_>) -> Result<NetworkRun, ProbeError> {
        let (clock, device_command, reference_command) = match parse_zep_command(self.device) {
            Some(command) => ("real", command, format_reference_command()?),
            None => ("virtual", self.device, "reference".to_owned()),
        };
        let source = YamlSource::new("the probe's network", &plan.build_scenario(clock).to_string());
        let commands = [(DEVICE_NODE.into(), device_command.into()), ("*".into(), reference_command)];
        let setup_test = plan.get_setup_test();
        let tests = Vec::from_iter(plan.test.into_iter().chain([&setup_test]));
        let mut scenario = Scenario::parse_with_tests(&source, Path::new(""), &commands, &tests)?;
        let bind = |binding| add_stimuli(&mut scenario, binding).map_err(|error| source.build_diagnostic(error));
        plan.binding.map(bind).transpose()?;
        let device = scenario.topology.nodes.iter().find(|node| node.name == DEVICE_NODE);
        let device_address = device.map_or_default(|node| node.address);
        let names = std::mem::replace(&mut scenario.settings, self.settings.clone()).names;
        scenario.settings.names.extend(names);
        // The violations of the reference nodes are stimuli.
        scenario.settings.reported_nodes = vec![device_address.into()];
        if plan.test.is_some() && self.settings.dissector.keys.is_empty() {
            let (rule, reason) =
                ("sixp.secured".to_owned(), "Without keys, the request is not secured either".to_owned());
            scenario.settings.waivers.push(Waiver { rule, reason, ..Waiver::default() });
        }
        scenario.profile = plan.profile.clone();
        let output_directory = &self.output_directory.join(plan.directory_name);
        frame::secure_fs::create_directory(output_directory)?;
        let run = Run {
            scenario: &scenario,
            seed: self.seed,
            hosts: self.hosts,
            output_directory,
            stop_flag: self.stop_flag,
        };
        Ok(NetworkRun { lab_report: run.execute()?, device_address })
    }
}

/// The shell command of a reference node in real time.
fn format_reference_command() -> io::Result<String> {
    let program = env::current_exe()?;
    let program = shlex::try_quote(&program.to_string_lossy()).map_err(io::Error::other)?.into_owned();
    Ok(format!("exec {program} lab {REFERENCE_NODE_COMMAND} --profile csma"))
}

/// Adds the commands of `binding` to the last test of `scenario`.
fn add_stimuli(scenario: &mut Scenario, binding: &TestBinding) -> Result<(), YamlError> {
    let Some(test) = scenario.tests.specs.last_mut() else { return Ok(()) };
    for (label, (node, command)) in &binding.stimuli {
        let input =
            ConsoleInput::new(scenario.topology.find_node(node)?, command, &Default::default(), &scenario.topology)?;
        test.stimuli.insert(label.clone(), TimelineAction::from_command(input));
    }
    Ok(())
}
