//! Text descriptions of a scenario, for `--dry-run` and for the report.

use std::fmt::Write;

use frame::Duration;
use tests_engine::report::TerminalEscaped;
use tests_engine::{text_format, yaml};

use super::Scenario;
use super::expectations::ExpectationSubject;
use super::faults::{FaultEffect, FaultTrigger, FrameFault};
use super::test_cases::TestSpec;
use super::timeline::TimelineAction;
use super::topology::{LinkSpec, NodeId, NodeSpec, SnifferSpec, StartCondition};

fn format_duration(duration: Duration) -> String {
    yaml::YamlDuration::from_micros(duration.as_micros()).to_string()
}

/// Joins the `Some` values with commas.
fn join_parts(parts: impl IntoIterator<Item = Option<String>>) -> String {
    text_format::join_with_commas(parts.into_iter().flatten())
}

fn describe_delivery(probability: f64) -> Option<String> {
    (probability < 1.0).then(|| format!("delivery {probability}"))
}

impl Scenario {
    /// Returns the sections of the resolved plan. Each has a heading and one line per item.
    pub fn describe_plan(&self) -> Vec<(&'static str, Vec<String>)> {
        let nodes = &self.topology.nodes;
        let run = [
            (!self.title.is_empty()).then(|| self.title.clone()),
            self.has_virtual_clock().then(|| "in virtual time".to_owned()),
            Some(format!("seed {}", self.seed)),
            Some(format!("at most {}", format_duration(self.max_duration))),
            (self.speed_factor != 1.0).then(|| format!("at {} times real time", self.speed_factor)),
        ];
        let links = nodes.iter().flat_map(|node| node.links.iter().map(|link| self.describe_link(node, link)));
        let timeline = (self.timeline.iter())
            .map(|event| format!("at {}: {}", format_duration(event.offset), self.describe_action(&event.action)));
        let expectations = (self.expectations.iter())
            .map(|expected| format!("{}: {}", self.describe_subject(&expected.subject), expected.verdict));
        vec![
            ("run", vec![join_parts(run)]),
            ("nodes", nodes.iter().map(|node| self.describe_node(node)).collect()),
            ("links", links.collect()),
            ("sniffers", self.topology.sniffers.iter().map(|sniffer| self.describe_sniffer(sniffer)).collect()),
            ("faults", self.faults.iter().map(|fault| self.describe_fault(fault)).chain(timeline).collect()),
            ("tests", self.tests.specs.iter().map(|test| self.describe_test(test)).collect()),
            ("expect", expectations.collect()),
        ]
    }

    /// Formats the plan for a terminal.
    pub fn format_plan(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        for (heading, lines) in self.describe_plan().iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(text, "{heading}:")?;
            lines.iter().try_for_each(|line| writeln!(text, "  {}", TerminalEscaped(line)))?;
        }
        Ok(text)
    }

    pub(crate) fn describe_fault(&self, fault: &FrameFault) -> String {
        let effect = match fault.effect {
            FaultEffect::Drop => "drop".to_owned(),
            FaultEffect::Delay { delay } => format!("delay by {}", format_duration(delay)),
            FaultEffect::Duplicate { delay } => format!("duplicate after {}", format_duration(delay)),
            FaultEffect::Reorder { timeout } => format!("reorder within {}", format_duration(timeout)),
            FaultEffect::Corrupt { byte_offset, mask, recompute_fcs } => {
                let fcs = if recompute_fcs { "good" } else { "bad" };
                format!("corrupt byte {byte_offset} with {mask:#04x}, FCS {fcs}")
            }
        };
        let trigger = match fault.trigger {
            FaultTrigger::Always => None,
            FaultTrigger::Nth(nth) => Some(format!("match {nth} only")),
            FaultTrigger::Probability(probability) => Some(format!("probability {probability}")),
        };
        let condition = Some(format!("if `{}`", fault.condition.text.trim()));
        let sender = fault.sender.map(|node| format!("from {}", self.topology.node_name(node)));
        let receiver = fault.receiver.map(|node| format!("to {}", self.topology.node_name(node)));
        format!("{}: {effect}", join_parts([condition, sender, receiver, trigger]))
    }

    pub(crate) fn describe_action(&self, action: &TimelineAction) -> String {
        match action {
            TimelineAction::Cut(pair) => format!("cut the link between {}", self.join_names(pair, " and ")),
            TimelineAction::Restore(pair) => format!("restore the link between {}", self.join_names(pair, " and ")),
            TimelineAction::Partition(nodes) => {
                format!("partition {} from the other nodes", self.join_names(nodes, ", "))
            }
            TimelineAction::Heal { network } => format!("heal {}", self.topology.network_names[*network]),
            TimelineAction::Input(input) => format!("send `{}` to {}", input.line, self.topology.node_name(input.node)),
            TimelineAction::Stop(node) => format!("stop {}", self.topology.node_name(*node)),
            TimelineAction::Restart(node) => format!("restart {}", self.topology.node_name(*node)),
        }
    }

    pub(crate) fn describe_subject(&self, subject: &ExpectationSubject) -> String {
        match subject {
            ExpectationSubject::Capture => "the capture".to_owned(),
            ExpectationSubject::Test(id) => format!("test {id}"),
            ExpectationSubject::Rule { id, node: None } => format!("rule {id}"),
            ExpectationSubject::Rule { id, node: Some(node) } => {
                format!("rule {id} on {}", self.topology.node_name(*node))
            }
        }
    }

    fn join_names(&self, nodes: &[NodeId], separator: &str) -> String {
        nodes.iter().map(|node| self.topology.node_name(*node)).collect::<Vec<_>>().join(separator)
    }

    fn describe_node(&self, node: &NodeSpec) -> String {
        let frame_source = match (&node.replay, &node.command) {
            (Some(replay), _) => format!("replays {} frames", replay.frame_count()),
            (None, Some(command)) => format!("runs `{command}`"),
            (None, None) => format!("needs --node {}={}", node.name, self.describe_command_syntax()),
        };
        let start = match &node.start {
            StartCondition::Immediate => None,
            StartCondition::AtOffset(offset) => Some(format!("starts at {}", format_duration(*offset))),
            StartCondition::AfterReady(dependency) => {
                Some(format!("starts when {} is ready", self.topology.node_name(*dependency)))
            }
            StartCondition::AfterFrame(sender, condition) => {
                Some(format!("starts when {} has sent `{}`", self.topology.node_name(*sender), condition.text))
            }
        };
        let ready = node.ready_text.as_ref().map(|text| format!("ready when it prints `{text}`"));
        let role = node.is_root.then(|| "root".to_owned()).or(node.is_leaf.then(|| "leaf".to_owned()));
        let drift = node.drift_ppm.map(|ppm| format!("drift {ppm} ppm"));
        let details = join_parts([Some(node.address.to_string()), role, Some(frame_source), start, ready, drift]);
        format!("{} in {}: {details}", node.name, self.topology.network_names[node.network])
    }

    fn describe_link(&self, sender: &NodeSpec, link: &LinkSpec) -> String {
        let endpoints = format!("{} to {}", sender.name, self.topology.node_name(link.receiver));
        let delay = (link.delay > Duration::ZERO).then(|| format!("delay {}", format_duration(link.delay)));
        join_parts([Some(endpoints), describe_delivery(link.delivery_probability), delay])
    }

    fn describe_sniffer(&self, sniffer: &SnifferSpec) -> String {
        let nodes = format!("{} captures {}", sniffer.name, self.join_names(&sniffer.monitored_nodes, " "));
        let channels = (!sniffer.channels.is_empty()).then(|| format!("channels {:?}", sniffer.channels));
        join_parts([Some(nodes), channels, describe_delivery(sniffer.delivery_probability)])
    }

    fn describe_test(&self, test: &TestSpec) -> String {
        let roles = test.roles.iter().map(|(role, node)| format!("{role} is {}", self.topology.node_name(*node)));
        let stimuli = test.stimuli.iter().filter_map(|(step, action)| {
            let TimelineAction::Input(input) = action else { return None };
            Some(format!("step {step} sends `{}` to {}", input.line, self.topology.node_name(input.node)))
        });
        join_parts([test.id.clone()].into_iter().chain(roles).chain(stimuli).map(Some))
    }
}
