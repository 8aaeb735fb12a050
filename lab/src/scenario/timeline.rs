//! The `faults.timeline` section of a scenario, and the validation of its event order.

use std::collections::BTreeSet;

use frame::Duration;
use tests_engine::yaml::{Located, YamlError};

use super::context::clamp_duration;
use super::input::{ConsoleInput, Roles};
use super::schema::{EventFile, LocatedString, NodeNamePair};
use super::topology::{NodeId, TopologySpec};

pub(crate) struct TimelineEvent {
    /// Measured from time zero.
    pub offset: Duration,
    pub action: TimelineAction,
}

/// In each pair of nodes, the lower id is first.
#[derive(Clone)]
pub(crate) enum TimelineAction {
    Cut([NodeId; 2]),
    Restore([NodeId; 2]),
    Partition(Vec<NodeId>),
    Heal { network: usize },
    Stop(NodeId),
    Restart(NodeId),
    Input(ConsoleInput),
}

impl TimelineAction {
    /// The action of a `perform` step: the lab itself executes `reboot`, and enters any other `command` at the console.
    #[cfg(target_os = "linux")]
    pub fn from_command(input: ConsoleInput) -> Self {
        if input.line == "reboot" { Self::Restart(input.node) } else { Self::Input(input) }
    }
}

#[derive(Debug, thiserror::Error)]
enum EventOrderError {
    #[error("the node has not started at this time")]
    NodeNotStarted,
    #[error("the node is already stopped at this time")]
    NodeAlreadyStopped,
    #[error("the link is already cut at this time")]
    LinkAlreadyCut,
    #[error("the link is not cut at this time")]
    LinkNotCut,
    #[error("the network has no partition at this time")]
    NotPartitioned,
}

/// The state after the events that have been validated.
#[derive(Default)]
struct TimelineState {
    cut_links: BTreeSet<[NodeId; 2]>,
    partitioned_networks: BTreeSet<usize>,
    stopped_nodes: BTreeSet<NodeId>,
}

pub(super) fn resolve_timeline(
    entries: &[Located<EventFile>],
    topology: &TopologySpec,
) -> Result<Vec<TimelineEvent>, YamlError> {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|entry| entry.offset.value);
    let mut state = TimelineState::default();
    let resolve_event = |entry: &Located<EventFile>| {
        let action = resolve_action(entry, topology)?;
        let event = TimelineEvent { offset: clamp_duration(entry.offset.value), action };
        state.apply_event(&event, topology).map_err(|error| entry.offset.to_error(error.to_string()))?;
        Ok(event)
    };
    entries.into_iter().map(resolve_event).collect()
}

fn resolve_action(entry: &Located<EventFile>, topology: &TopologySpec) -> Result<TimelineAction, YamlError> {
    let find_network = |name: &LocatedString| {
        let names = &topology.network_names;
        names
            .iter()
            .position(|candidate| *candidate == name.value)
            .ok_or_else(|| name.to_unknown_name_error("network", names))
    };
    let input = match (&entry.input, &entry.to) {
        (Some(template), Some(name)) => {
            Some(ConsoleInput::new(topology.find_node(name)?, template, &Roles::new(), topology))
        }
        (Some(key), None) | (None, Some(key)) => return Err(key.to_error("`input` and `to` require each other")),
        (None, None) => None,
    };
    let candidates = [
        input.map(|input| input.map(TimelineAction::Input)),
        entry.cut.as_ref().map(|names| resolve_link(names, topology).map(TimelineAction::Cut)),
        entry.restore.as_ref().map(|names| resolve_link(names, topology).map(TimelineAction::Restore)),
        entry.partition.as_deref().filter(|names| !names.is_empty()).map(|names| resolve_partition(names, topology)),
        entry.heal.as_ref().map(|name| find_network(name).map(|network| TimelineAction::Heal { network })),
        entry.stop.as_ref().map(|name| topology.find_node(name).map(TimelineAction::Stop)),
        entry.restart.as_ref().map(|name| topology.find_node(name).map(TimelineAction::Restart)),
    ];
    let mut actions = candidates.into_iter().flatten();
    match (actions.next(), actions.next()) {
        (Some(action), None) => action,
        _ => Err(entry.to_error(
            "an event must have exactly one of `cut`, `restore`, `partition`, `heal`, `stop`, `restart` and `input`",
        )),
    }
}

fn resolve_link(names: &NodeNamePair, topology: &TopologySpec) -> Result<[NodeId; 2], YamlError> {
    let (first, second) = (topology.find_node(&names[0])?, topology.find_node(&names[1])?);
    if topology.has_link(first, second) || topology.has_link(second, first) {
        return Ok([first.min(second), first.max(second)]);
    }
    Err(names[0].to_error(format!("there is no link between `{}` and `{}`", names[0].value, names[1].value)))
}

fn resolve_partition(names: &[LocatedString], topology: &TopologySpec) -> Result<TimelineAction, YamlError> {
    let network = topology.nodes[topology.find_node(&names[0])?].network;
    let nodes: BTreeSet<_> =
        names.iter().map(|name| topology.find_node_in_network(network, name)).collect::<Result<_, _>>()?;
    if nodes.len() == topology.nodes.iter().filter(|node| node.network == network).count() {
        return Err(names[0].to_error("`partition` lists every node of the network; omit at least one"));
    }
    Ok(TimelineAction::Partition(nodes.into_iter().collect()))
}

impl TimelineState {
    fn apply_event(&mut self, event: &TimelineEvent, topology: &TopologySpec) -> Result<(), EventOrderError> {
        let starts_later =
            |node: &NodeId| topology.nodes[*node].start.offset().is_some_and(|offset| offset > event.offset);
        let require = |is_valid: bool, error: EventOrderError| if is_valid { Ok(()) } else { Err(error) };
        match &event.action {
            TimelineAction::Stop(node)
            | TimelineAction::Restart(node)
            | TimelineAction::Input(ConsoleInput { node, .. })
                if starts_later(node) =>
            {
                Err(EventOrderError::NodeNotStarted)
            }
            TimelineAction::Cut(pair) => require(self.cut_links.insert(*pair), EventOrderError::LinkAlreadyCut),
            TimelineAction::Restore(pair) => require(self.cut_links.remove(pair), EventOrderError::LinkNotCut),
            TimelineAction::Heal { network } => {
                require(self.partitioned_networks.remove(network), EventOrderError::NotPartitioned)
            }
            TimelineAction::Stop(node) => {
                require(self.stopped_nodes.insert(*node), EventOrderError::NodeAlreadyStopped)
            }
            TimelineAction::Input(input) => {
                require(!self.stopped_nodes.contains(&input.node), EventOrderError::NodeAlreadyStopped)
            }
            TimelineAction::Partition(nodes) => {
                self.partitioned_networks.extend(nodes.iter().map(|node| topology.nodes[*node].network));
                Ok(())
            }
            TimelineAction::Restart(node) => {
                self.stopped_nodes.remove(node);
                Ok(())
            }
        }
    }
}
