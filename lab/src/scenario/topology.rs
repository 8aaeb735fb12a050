//! The `topology` section of a scenario: networks, nodes, links and sniffers.

use std::collections::BTreeMap;

use dissector::{Address, DissectorConfig};
use frame::Duration;
use tests_engine::yaml::{Located, YamlError};

use super::context::{FrameCondition, LoadContext, ScenarioError, clamp_duration, resolve_probability};
use super::device::Device;
use super::replay::{NodeReplay, ReplayLoader};
use super::schema::{Clock, LinkFile, LocatedString, NetworkFile, NodeFile, SnifferFile, StartFile};

const MAX_NODES: usize = 256;
const MAX_SNIFFERS: usize = 256;
const MAX_NAME_BYTES: usize = 64;
/// A locally administered EUI-64. A node's default address is this value plus its number.
const BASE_ADDRESS: u64 = 0x0200_0000_0000_0000;
/// The address of a Cooja mote is its number times this value.
const COOJA_ADDRESS_FACTOR: u64 = 0x0001_0001_0001_0001;
const MAX_DRIFT_PPM: f64 = 10_000.0;

/// An index into [`TopologySpec::nodes`].
pub(crate) type NodeId = usize;

#[derive(Default)]
pub(crate) struct TopologySpec {
    pub network_names: Vec<String>,
    pub nodes: Vec<NodeSpec>,
    pub sniffers: Vec<SnifferSpec>,
}

pub(crate) struct NodeSpec {
    pub name: String,
    /// An index into [`TopologySpec::network_names`].
    pub network: usize,
    pub address: Address,
    /// `None` for a program node.
    pub replay: Option<NodeReplay>,
    pub command: Option<String>,
    pub ready_text: Option<String>,
    pub start: StartCondition,
    pub is_root: bool,
    pub is_leaf: bool,
    pub drift_ppm: Option<f64>,
    /// Outgoing links.
    pub links: Vec<LinkSpec>,
}

pub(crate) enum StartCondition {
    Immediate,
    /// Measured from time zero.
    AtOffset(Duration),
    AfterReady(NodeId),
    AfterFrame(NodeId, FrameCondition),
}

impl StartCondition {
    pub fn offset(&self) -> Option<Duration> {
        if let Self::AtOffset(offset) = self { Some(*offset) } else { None }
    }

    fn dependency(&self) -> Option<NodeId> {
        match self {
            Self::AfterReady(node) | Self::AfterFrame(node, _) => Some(*node),
            Self::Immediate | Self::AtOffset(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LinkSpec {
    pub receiver: NodeId,
    pub delivery_probability: f64,
    pub delay: Duration,
}

pub(crate) struct SnifferSpec {
    pub name: String,
    /// An index into [`TopologySpec::network_names`].
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the runtime reads it"))]
    pub network: usize,
    /// Sorted.
    pub monitored_nodes: Vec<NodeId>,
    /// An empty list selects all channels.
    pub channels: Vec<u16>,
    pub delivery_probability: f64,
}

#[cfg(target_os = "linux")]
impl SnifferSpec {
    pub fn captures_all_frames_of(&self, node: NodeId) -> bool {
        self.monitored_nodes.contains(&node) && self.channels.is_empty() && self.delivery_probability >= 1.0
    }
}

struct NodeLoader<'a> {
    context: &'a LoadContext<'a>,
    replay_loader: ReplayLoader<'a>,
    clock: Clock,
    /// The number of the latest root, and of the latest other node. Most Cooja firmware makes mote 1 the root.
    numbers: [u64; 2],
}

impl NodeLoader<'_> {
    fn generate_address(&mut self, is_root: bool, command: Option<&str>) -> Address {
        let number = &mut self.numbers[usize::from(!is_root)];
        *number += 1;
        match command.and_then(Device::parse) {
            Some(Device::Cooja(_)) => Address::Extended(*number * COOJA_ADDRESS_FACTOR),
            _ => Address::Extended(BASE_ADDRESS + *number),
        }
    }
}

impl TopologySpec {
    pub(super) fn from_file(
        networks: &Located<BTreeMap<LocatedString, NetworkFile>>,
        clock: Clock,
        context: &LoadContext<'_>,
        dissector_config: &DissectorConfig,
    ) -> Result<Self, ScenarioError> {
        if networks.is_empty() {
            return Err(networks.to_error("`topology` is empty; expected at least one network").into());
        }
        let nodes = networks.values().flat_map(|network| network.nodes.values()).enumerate();
        let root_count = nodes.clone().filter(|(_, node)| node.as_ref().is_some_and(|node| is_set(&node.root))).count();
        let replay_loader = ReplayLoader::new(context, dissector_config);
        let (mut topology, mut loader) =
            (Self::default(), NodeLoader { context, replay_loader, clock, numbers: [0, root_count as u64] });
        for (name, network) in networks.iter() {
            topology.add_network(name, network, &mut loader)?;
        }
        for (id, start) in nodes.filter_map(|(id, node)| Some((id, node.as_ref()?.start.as_ref()?))) {
            topology.nodes[id].start = topology.resolve_start(start, context)?;
            if topology.iter_dependencies(id).any(|dependency| dependency == id) {
                return Err(start.to_error("`after` forms a cycle, so this node can never start").into());
            }
        }
        Ok(topology)
    }

    pub(crate) fn find_node(&self, name: &LocatedString) -> Result<NodeId, YamlError> {
        let iter_names = || self.nodes.iter().map(|node| &node.name);
        iter_names()
            .position(|candidate| *candidate == name.value)
            .ok_or_else(|| name.to_unknown_name_error("node", iter_names()))
    }

    pub(crate) fn find_node_in_network(&self, network: usize, name: &LocatedString) -> Result<NodeId, YamlError> {
        let id = self.find_node(name)?;
        if self.nodes[id].network == network {
            return Ok(id);
        }
        Err(name.to_error(format!("`{}` is not in the network `{}`", name.value, self.network_names[network])))
    }

    pub fn node_name(&self, node: NodeId) -> &str {
        &self.nodes[node].name
    }

    pub fn has_link(&self, sender: NodeId, receiver: NodeId) -> bool {
        self.nodes[sender].links.iter().any(|link| link.receiver == receiver)
    }

    /// Whether `node` must be ready before time zero. That is so if its start depends on no offset and no frame,
    /// directly or through other nodes.
    #[cfg(target_os = "linux")]
    pub fn starts_before_time_zero(&self, node: NodeId) -> bool {
        let mut chain = [node].into_iter().chain(self.iter_dependencies(node));
        chain.all(|id| matches!(self.nodes[id].start, StartCondition::Immediate | StartCondition::AfterReady(_)))
    }

    /// Follows the `after` keys from `node`. The length is bounded, because they may form a cycle.
    fn iter_dependencies(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let get_dependency = |id: &NodeId| self.nodes[*id].start.dependency();
        std::iter::successors(get_dependency(&node), get_dependency).take(self.nodes.len())
    }

    fn list_network_nodes(&self, network: usize) -> Vec<NodeId> {
        (0..self.nodes.len()).filter(|id| self.nodes[*id].network == network).collect()
    }

    fn add_network(
        &mut self,
        name: &LocatedString,
        file: &NetworkFile,
        loader: &mut NodeLoader<'_>,
    ) -> Result<(), YamlError> {
        let network = self.network_names.len();
        self.network_names.push(validate_name(name)?);
        if file.nodes.is_empty() {
            return Err(file.nodes.to_error("`nodes` is empty; expected at least one node"));
        }
        for (name, node) in file.nodes.iter() {
            self.add_node(network, name, node.as_ref().unwrap_or(&NodeFile::default()), loader)?;
        }
        match &file.links {
            Some(links) => links.iter().try_for_each(|link| self.add_link(network, link))?,
            None => self.add_full_mesh(network),
        }
        if file.sniffers.is_empty() {
            return self.add_sniffer(network, name, &SnifferFile::default());
        }
        file.sniffers.iter().try_for_each(|(name, sniffer)| {
            self.add_sniffer(network, name, sniffer.as_ref().unwrap_or(&SnifferFile::default()))
        })
    }

    fn add_node(
        &mut self,
        network: usize,
        name: &LocatedString,
        file: &NodeFile,
        loader: &mut NodeLoader<'_>,
    ) -> Result<(), YamlError> {
        if self.nodes.len() == MAX_NODES {
            return Err(name.to_error(format!("a scenario can have at most {MAX_NODES} nodes")));
        }
        if self.find_node(name).is_ok() {
            return Err(name.to_error(format!("another network already has a node named `{}`", name.value)));
        }
        validate_device_keys(file, loader.clock)?;
        let command = loader.context.find_command(name).filter(|_| file.replay.is_none());
        let default_address = loader.generate_address(is_set(&file.root), command);
        let address = file.address.as_ref().map_or(default_address, |address| address.value);
        if let Some(existing) = self.nodes.iter().find(|node| node.address == address) {
            return Err(name.to_error(format!("`{}` already has the address {address}", existing.name)));
        }
        if let (Some(_), Some(ready)) = (&file.replay, &file.ready) {
            return Err(ready.to_error("`ready` is not allowed with `replay`, because a replay prints nothing"));
        }
        let replay = file
            .replay
            .as_ref()
            .map(|path| loader.replay_loader.take_replay(path, file.address.as_ref()))
            .transpose()?;
        self.nodes.push(NodeSpec {
            name: validate_name(name)?,
            network,
            address,
            // A replay starts at time zero, so that the programs are ready to receive its first frame.
            start: if replay.is_some() { StartCondition::AtOffset(Duration::ZERO) } else { StartCondition::Immediate },
            replay,
            command: command.map(str::to_owned),
            is_root: is_set(&file.root),
            is_leaf: is_set(&file.leaf),
            drift_ppm: file.drift_ppm.as_ref().map(|ppm| ppm.value),
            ready_text: file.ready.as_ref().map(|text| text.value.clone()).filter(|text| !text.is_empty()),
            links: Vec::new(),
        });
        Ok(())
    }

    fn add_full_mesh(&mut self, network: usize) {
        let nodes = self.list_network_nodes(network);
        let create_link = |receiver| LinkSpec { receiver, delivery_probability: 1.0, delay: Duration::ZERO };
        for sender in &nodes {
            let receivers = nodes.iter().copied().filter(|receiver| receiver != sender);
            self.nodes[*sender].links = receivers.map(create_link).collect();
        }
    }

    fn add_link(&mut self, network: usize, file: &Located<LinkFile>) -> Result<(), YamlError> {
        let directions = match (file.between.as_deref(), &file.from, &file.to) {
            (Some([first, second]), None, None) => vec![(first, second), (second, first)],
            (None, Some(sender), Some(receiver)) => vec![(sender, receiver)],
            _ => return Err(file.to_error("a link must have either `between`, or `from` and `to`")),
        };
        for (sender_name, receiver_name) in directions {
            let sender = self.find_node_in_network(network, sender_name)?;
            let receiver = self.find_node_in_network(network, receiver_name)?;
            if sender == receiver {
                return Err(receiver_name.to_error("a node cannot have a link to itself"));
            }
            if self.has_link(sender, receiver) {
                let message =
                    format!("there is already a link from `{}` to `{}`", sender_name.value, receiver_name.value);
                return Err(receiver_name.to_error(message));
            }
            self.nodes[sender].links.push(LinkSpec {
                receiver,
                delivery_probability: resolve_probability(file.delivery.as_ref())?,
                delay: clamp_duration(file.delay),
            });
        }
        Ok(())
    }

    fn add_sniffer(&mut self, network: usize, name: &LocatedString, file: &SnifferFile) -> Result<(), YamlError> {
        if self.sniffers.len() == MAX_SNIFFERS {
            return Err(name.to_error(format!("a scenario can have at most {MAX_SNIFFERS} sniffers")));
        }
        let listed_nodes = file.monitored_nodes.iter().map(|node| self.find_node_in_network(network, node));
        let mut listed_nodes: Vec<_> = listed_nodes.collect::<Result<_, _>>()?;
        listed_nodes.sort_unstable();
        self.sniffers.push(SnifferSpec {
            name: validate_name(name)?,
            network,
            monitored_nodes: if listed_nodes.is_empty() { self.list_network_nodes(network) } else { listed_nodes },
            channels: file.channels.clone(),
            delivery_probability: resolve_probability(file.delivery.as_ref())?,
        });
        Ok(())
    }

    fn resolve_start(
        &self,
        file: &Located<StartFile>,
        context: &LoadContext<'_>,
    ) -> Result<StartCondition, ScenarioError> {
        Ok(match (&file.offset, &file.after, &file.sent) {
            (Some(offset), None, None) => StartCondition::AtOffset(clamp_duration(offset.value)),
            (None, Some(node), None) => StartCondition::AfterReady(self.find_node(node)?),
            (None, Some(node), Some(condition)) => {
                StartCondition::AfterFrame(self.find_node(node)?, context.parse_condition(condition)?)
            }
            _ => return Err(file.to_error("`start` must have either `at`, or `after` with an optional `sent`").into()),
        })
    }
}

fn is_set(flag: &Option<Located<bool>>) -> bool {
    flag.as_ref().is_some_and(|flag| flag.value)
}

/// Checks the keys that only a simulated device has.
fn validate_device_keys(file: &NodeFile, clock: Clock) -> Result<(), YamlError> {
    let flag_spans = [&file.root, &file.leaf].into_iter().flatten().map(|flag| &flag.span);
    if let Some(span) = flag_spans.chain(file.drift_ppm.iter().map(|ppm| &ppm.span)).next()
        && (clock == Clock::Real || file.replay.is_some())
    {
        return Err(YamlError::new(
            span.clone(),
            "`root`, `leaf` and `drift_ppm` require `clock: virtual`, and no `replay`",
        ));
    }
    if let Some(leaf) = file.leaf.as_ref().filter(|leaf| leaf.value && is_set(&file.root)) {
        return Err(leaf.to_error("a root cannot be a leaf"));
    }
    if let Some(ppm) = file.drift_ppm.as_ref().filter(|ppm| !(-MAX_DRIFT_PPM..=MAX_DRIFT_PPM).contains(&ppm.value)) {
        return Err(ppm.to_error(format!(
            "`drift_ppm` is {}; expected a value from -{MAX_DRIFT_PPM} to {MAX_DRIFT_PPM}",
            ppm.value
        )));
    }
    let is_short =
        |address: &&Located<Address>| clock == Clock::Virtual && file.replay.is_none() && address.extended().is_none();
    file.address
        .as_ref()
        .filter(is_short)
        .map_or(Ok(()), |address| Err(address.to_error("a simulated device needs an extended address")))
}

/// The character set is restricted because `name` is used in file names and in `--node`.
fn validate_name(name: &LocatedString) -> Result<String, YamlError> {
    let has_valid_characters = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if has_valid_characters && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(name.value.clone());
    }
    Err(name.to_error(format!("a name must consist of 1 to {MAX_NAME_BYTES} letters, digits, `-` and `_`")))
}
