//! The YAML format of a scenario. The doc comments become the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use dissector::Address;
use schemars::JsonSchema;
use serde::Deserialize;
use tests_engine::Verdict;
use tests_engine::yaml::{Located, OneOrMany, Version, YamlDuration};

pub(super) type LocatedString = Located<String>;
pub(super) type NodeNamePair = Located<[LocatedString; 2]>;

/// Programs and replays on a virtual medium, the faults to inject, and the expected verdicts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Slotwise scenario")]
pub(super) struct ScenarioFile {
    /// The version of this format.
    #[serde(default, rename = "version")]
    _version: Version,
    /// A one-line description of the scenario.
    #[serde(default)]
    pub title: String,
    /// `virtual` runs simulated devices in lockstep, faster than real time. Default: `real`.
    #[serde(default)]
    pub clock: Clock,
    /// The profile of the reference nodes: a built-in name, or a path relative to this file. `--profile` overrides it.
    pub profile: Option<LocatedString>,
    /// The seed for all random decisions. `--seed` overrides it.
    #[serde(default)]
    pub seed: u64,
    /// The maximum duration of the run, from time zero. Default: the length of the replays and timeline, plus 1min.
    pub duration: Option<Located<YamlDuration>>,
    /// The timeout for a program to become ready. Default: 10s.
    pub ready_within: Option<Located<YamlDuration>>,
    /// The speed factor relative to real time. It requires that every node is a replay.
    #[serde(rename = "pace")]
    pub speed_factor: Option<Located<f64>>,
    /// The path of a settings file, relative to this file.
    pub settings: Option<LocatedString>,
    /// The networks by name. Frames do not pass between networks.
    pub topology: Located<BTreeMap<LocatedString, NetworkFile>>,
    #[serde(default)]
    pub faults: FaultsFile,
    /// Test cases, which run in order. Default: every built-in test is evaluated on the captured frames.
    #[serde(default)]
    pub tests: Vec<TestEntryFile>,
    /// The expected verdicts.
    #[serde(default)]
    pub expect: Vec<Located<ExpectationFile>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Clock {
    #[default]
    Real,
    Virtual,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Network")]
pub(super) struct NetworkFile {
    /// The nodes by name. A name must be unique in the scenario.
    pub nodes: Located<BTreeMap<LocatedString, Option<NodeFile>>>,
    /// The links between the nodes. Default: every node has a link to every other node.
    pub links: Option<Vec<Located<LinkFile>>>,
    /// The sniffers by name. Default: one sniffer that captures all frames.
    #[serde(default)]
    pub sniffers: BTreeMap<LocatedString, Option<SnifferFile>>,
}

/// A program, whose command is given by `--node`, or a replay.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Node")]
pub(super) struct NodeFile {
    /// The node's 802.15.4 address. Default for a program: a generated address.
    pub address: Option<Located<Address>>,
    /// The path of a capture, relative to this file. The node replays the frames that `address` sent in it.
    pub replay: Option<LocatedString>,
    /// The text that the program prints when it is ready. It must also have sent a datagram.
    pub ready: Option<LocatedString>,
    pub start: Option<Located<StartFile>>,
    /// In virtual time, the node starts the network.
    pub root: Option<Located<bool>>,
    /// In virtual time, a reference node does not route.
    pub leaf: Option<Located<bool>>,
    /// In virtual time, the error of the node's clock. Default: a random value from -10 to 10.
    pub drift_ppm: Option<Located<f64>>,
}

/// When a node starts: `at`, or `after` with an optional `sent`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Start")]
pub(super) struct StartFile {
    /// The offset from time zero.
    #[serde(rename = "at")]
    pub offset: Option<Located<YamlDuration>>,
    /// Start when this node is ready.
    pub after: Option<LocatedString>,
    /// Start when the `after` node has sent a frame that matches this expression.
    pub sent: Option<LocatedString>,
}

/// A bidirectional link (`between`), or a unidirectional link (`from` and `to`).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Link")]
pub(super) struct LinkFile {
    pub between: Option<NodeNamePair>,
    pub from: Option<LocatedString>,
    pub to: Option<LocatedString>,
    /// The probability that a frame is delivered, from 0 to 1.
    pub delivery: Option<Located<f64>>,
    #[serde(default)]
    pub delay: YamlDuration,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Sniffer")]
pub(super) struct SnifferFile {
    /// The nodes whose frames the sniffer captures. Default: all.
    #[serde(rename = "hears")]
    pub monitored_nodes: OneOrMany<String>,
    /// The channels that the sniffer captures. Default: all.
    pub channels: Vec<u16>,
    /// The probability that the sniffer captures such a frame, from 0 to 1.
    pub delivery: Option<Located<f64>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Faults")]
pub(super) struct FaultsFile {
    /// Faults that are applied to frames.
    pub frames: Vec<FrameFaultFile>,
    /// Timed events that change links and nodes.
    pub timeline: Vec<Located<EventFile>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "FrameFault")]
pub(super) struct FrameFaultFile {
    /// An expression that selects the frames.
    #[serde(rename = "if")]
    pub condition: LocatedString,
    /// Select only the frames that this node sends.
    pub from: Option<LocatedString>,
    /// Change only the copy that this node receives. Without `to`, the fault also affects the sniffers.
    pub to: Option<LocatedString>,
    #[serde(rename = "then")]
    pub action: Located<FaultAction>,
    /// Apply the fault only to the nth matching frame. The first is 1.
    pub nth: Option<Located<u64>>,
    /// Apply the fault to each matching frame with this probability, from 0 to 1.
    pub probability: Option<Located<f64>>,
    /// For `delay`, the delay. For `duplicate`, the delay of the copy. For `reorder`, the timeout for the next frame.
    #[serde(rename = "by")]
    pub delay: Option<Located<YamlDuration>>,
    /// The offset of the byte to corrupt in the MAC frame. 0 is the first byte, and -1 the last. Default: -1.
    pub byte: Option<Located<i16>>,
    /// The bits of that byte to flip. Default: all.
    pub mask: Option<Located<u8>>,
    /// `bad` keeps the original FCS of a corrupted frame, and `good` recomputes it. Default: `bad`.
    pub fcs: Option<Located<FcsMode>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum FaultAction {
    Drop,
    Delay,
    Duplicate,
    Reorder,
    Corrupt,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Fcs")]
pub(super) enum FcsMode {
    Bad,
    Good,
}

/// A time (`at`) and exactly one action.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Event")]
pub(super) struct EventFile {
    /// The offset from time zero.
    #[serde(rename = "at")]
    pub offset: Located<YamlDuration>,
    /// Cuts the links between two nodes, in both directions.
    pub cut: Option<NodeNamePair>,
    /// Restores the links between two nodes.
    pub restore: Option<NodeNamePair>,
    /// Separates these nodes from the other nodes of their network.
    pub partition: Option<OneOrMany<String>>,
    /// Removes every partition of this network.
    pub heal: Option<LocatedString>,
    /// Kills a node.
    pub stop: Option<LocatedString>,
    /// Restarts a running or stopped node.
    pub restart: Option<LocatedString>,
    /// A line for the console of the node `to`, with the placeholders of `stimuli`.
    pub input: Option<LocatedString>,
    pub to: Option<LocatedString>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Test")]
pub(super) struct TestEntryFile {
    /// The id of a built-in test, or the path of a test file relative to this file.
    pub test: LocatedString,
    /// The node for each role. It also applies to later tests.
    #[serde(default)]
    pub roles: BTreeMap<LocatedString, LocatedString>,
    /// The value of each parameter. It also applies to later tests.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub parameters: BTreeMap<LocatedString, String>,
    /// For each stimulus step, by name or number, a line for the standard input of the node that performs the step.
    /// `{node}` and `{node.link_local}` are replaced by the addresses of a role or a node.
    #[serde(default)]
    pub stimuli: BTreeMap<LocatedString, LocatedString>,
}

/// The expected verdict of a `test` or a `rule`. Without either key, it applies to the whole capture.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Expectation")]
pub(super) struct ExpectationFile {
    pub test: Option<LocatedString>,
    pub rule: Option<LocatedString>,
    /// The node in the rule's finding.
    pub node: Option<LocatedString>,
    pub verdict: Located<Verdict>,
}
