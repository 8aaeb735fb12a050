//! The RPL tree over time, packet forwarding, and each node's join progress.

mod bare_sources;
mod dodag;
mod forwarding;
mod membership;
mod neighbours;
mod progress;
mod tree;
mod trickle;

use std::net::Ipv6Addr;

pub(crate) use bare_sources::derive_node_address;
pub use bare_sources::{BareSources, PacketPart, has_manual_id};
use dissector::packet::{ChecksumStatus, Ipv6, Kind, Rpl, interface_id};
use dissector::{Address, Packet};
pub use dodag::{
    CIRCULAR_MAX, DioRecord, Dodag, DodagKey, INFINITE_RANK, MAX_DODAGS, ModeOfOperation, SEQUENCE_WINDOW, is_newer,
};
use forwarding::Arrivals;
pub use forwarding::{
    Arrival, PacketHop, PacketOrigin, RpiFields, find_next_address, is_routed, is_same_packet, list_remaining_route,
};
pub use membership::{InstanceKey, Membership, is_local_instance};
pub use neighbours::{NeighbourLink, Neighbours};
pub use progress::{EventCount, JoinProgress, MIN_REJECTION_STATUS, is_data};
use rustc_hash::FxHashMap;
pub use tree::{ParentRecord, RplNode};
pub use trickle::TrickleParameters;

use super::{LinkModel, Network, NodeId, ObservedFrame, PerNode};
use crate::model::summary::{NodeReport, ParentChange};

/// The maximum number of stored IPv6 addresses that are not derived from a MAC address.
const MAX_LEARNED_ADDRESSES: usize = 8192;

#[derive(Default)]
pub struct Routing {
    pub bare_sources: BareSources,
    nodes: PerNode<RplNode>,
    neighbours: PerNode<Neighbours>,
    progress: PerNode<JoinProgress>,
    /// Returned for a node that has no entry in `progress`.
    empty_progress: JoinProgress,
    arrivals: PerNode<Arrivals>,
    routers: PerNode<forwarding::RouterState>,
    initial_hop_limits: PerNode<Option<forwarding::InitialHopLimit>>,
    dodags: Vec<Dodag>,
    learned_addresses: FxHashMap<Ipv6Addr, NodeId>,
    dodag_limit_frame_count: u64,
    /// The time of the latest multicast DIO with a rank from any node.
    multicast_dio_time: Option<frame::Timestamp>,
    current: PacketState,
}

/// The model's results for the latest packet.
#[derive(Default)]
struct PacketState {
    origin: PacketOrigin,
    hop: Option<PacketHop>,
    previous_hop: Option<PacketHop>,
    is_upward: bool,
    sender_idle_time: Option<frame::Duration>,
    previous_dio: Option<DioRecord>,
}

/// Whether the packet's content is usable: its receiver would drop it if the checksum were wrong.
pub fn is_checksum_acceptable(packet: &Packet) -> bool {
    packet.checksum() != ChecksumStatus::Bad
}

/// The RPL message of `packet`, if it was captured completely and its receiver would accept it.
pub fn find_valid_message(packet: &Packet) -> Option<&Rpl> {
    let is_valid = || is_checksum_acceptable(packet) && packet.errors.is_empty() && packet.radio.truncated.is_none();
    packet.rpl.as_deref().filter(|_| is_valid())
}

/// Whether no part of the packet's addresses depends on an unknown context or root.
pub fn has_complete_addresses(packet: &Packet) -> bool {
    packet.lowpan.as_ref().is_none_or(|lowpan| lowpan.unknown_context.is_none() && lowpan.unknown_root != Some(true))
}

/// Whether `first` and `second` can be one device. A short address that is not linked to an extended address can
/// belong to any node that has one.
pub fn may_be_same_node(first: NodeId, second: NodeId, link: &LinkModel) -> bool {
    first == second || is_unlinked_short_address(first, link) != is_unlinked_short_address(second, link)
}

pub fn is_unlinked_short_address(node: NodeId, link: &LinkModel) -> bool {
    matches!(link.address(node), Address::Short(_))
}

/// The node from whose MAC address `address` is derived. Some stacks do not invert the U/L bit, but a manually assigned
/// identifier such as `::1` equals an EUI-64 only by coincidence.
fn find_derived_owner(address: Ipv6Addr, link: &LinkModel) -> Option<NodeId> {
    let is_coincidence =
        |node| has_manual_id(address) && link.address(node) == Address::Extended(interface_id(address));
    link.find_node_by_ip(address).filter(|node| !is_coincidence(*node))
}

impl Routing {
    pub(super) fn observe_frame(&mut self, observed: &ObservedFrame<'_>, link: &LinkModel) {
        let ipv6 = observed.packet.ipv6.as_deref();
        self.current = PacketState::default();
        let Some(sender) = observed.sender else {
            self.current.origin =
                if observed.packet.mac.is_none() { PacketOrigin::Originated } else { PacketOrigin::Unknown };
            if let Some(ipv6) = ipv6.filter(|_| observed.packet.mac.is_none()) {
                self.bare_sources.record_addresses(ipv6);
            }
            return;
        };
        if let Some(ipv6) = ipv6 {
            self.track_forwarding(observed, sender, ipv6, link);
            if observed.attempt == 1 && is_checksum_acceptable(observed.packet) {
                self.update_topology(observed, sender, ipv6, link);
            }
        }
        self.update_neighbours(observed, sender);
        self.update_router_state(observed, sender);
        self.record_progress(observed, sender, link);
    }

    fn update_topology(&mut self, observed: &ObservedFrame<'_>, sender: NodeId, ipv6: &Ipv6, link: &LinkModel) {
        match (observed.packet.kind, observed.packet.rpl.as_deref()) {
            (Kind::Dio, Some(dio)) if self.current.origin == PacketOrigin::Originated => {
                self.process_dio(observed, sender, dio, link)
            }
            (Kind::Dao, Some(dao)) => self.process_dao(observed, sender, dao, link),
            _ => {}
        }
        if is_routed(ipv6) {
            self.process_routed_packet(observed, sender, ipv6);
        }
    }

    /// Whether the sender of the latest packet originated or forwarded it.
    pub fn origin(&self) -> PacketOrigin {
        self.current.origin
    }

    /// The latest packet on its hop, if it is a unicast.
    pub fn hop(&self) -> Option<&PacketHop> {
        self.current.hop.as_ref()
    }

    /// The hop on which the latest packet reached its sender, if it was captured.
    pub fn previous_hop(&self) -> Option<&PacketHop> {
        self.current.previous_hop.as_ref()
    }

    /// Whether the latest packet shows that its receiver is its sender's parent.
    pub fn is_upward(&self) -> bool {
        self.current.is_upward
    }

    /// If the latest packet is a DIO, its sender's previous DIO of the same instance.
    pub fn previous_dio(&self) -> Option<&DioRecord> {
        self.current.previous_dio.as_ref()
    }

    /// The node that has this IPv6 address.
    pub fn find_address_owner(&self, address: Ipv6Addr, link: &LinkModel) -> Option<NodeId> {
        find_derived_owner(address, link).or_else(|| self.learned_addresses.get(&address).copied())
    }

    pub fn node(&self, node: NodeId) -> Option<&RplNode> {
        self.nodes.get(node)
    }

    pub fn memberships(&self, node: NodeId) -> &[Membership] {
        self.node(node).map_or_default(|rpl_node| rpl_node.memberships.as_slice())
    }

    pub fn membership(&self, node: NodeId, instance: InstanceKey) -> Option<&Membership> {
        self.memberships(node).iter().find(|membership| membership.instance == instance)
    }

    /// The node's latest DIO of any instance.
    pub fn latest_dio(&self, node: NodeId) -> Option<&DioRecord> {
        self.node(node)?.list_dios().max_by_key(|dio| dio.frame)
    }

    /// The node's latest DIO of `instance`.
    pub fn find_dio(&self, node: NodeId, instance: InstanceKey) -> Option<&DioRecord> {
        self.membership(node, instance)?.latest_dio.as_ref()
    }

    /// The node's latest DIO of an instance whose packets have the RPLInstanceID `instance`.
    pub fn find_instance_dio(&self, node: NodeId, instance: u8) -> Option<&DioRecord> {
        self.node(node)?.list_dios().filter(|dio| dio.instance().has_id(instance)).max_by_key(|dio| dio.frame)
    }

    /// The parent that the latest upward packet or DAO of any instance shows.
    pub fn parent(&self, node: NodeId) -> Option<NodeId> {
        Some(self.node(node)?.parent?.node)
    }

    /// The rank in the node's latest DIO.
    pub fn rank(&self, node: NodeId) -> Option<u16> {
        Some(self.latest_dio(node)?.rank)
    }

    /// The root of the first DODAG that has one.
    pub fn root(&self) -> Option<NodeId> {
        self.dodags.iter().filter_map(|dodag| dodag.root).find(|node| self.is_root(*node))
    }

    /// Whether `node` is a root in a global instance.
    pub fn is_root(&self, node: NodeId) -> bool {
        self.node(node).is_some_and(RplNode::is_root)
    }

    /// Whether the capture proves that `node` is a root in no instance. With sniffer loss, both this and `is_root` may
    /// be false.
    pub fn is_below_root(&self, node: NodeId) -> bool {
        let Some(rpl_node) = self.node(node) else { return false };
        let has_lower_neighbour = |dio: &DioRecord| {
            let is_above_lowest = self.dodag(dio.dodag).is_some_and(|dodag| dio.rank > dodag.lowest_rank);
            dio.has_rank() && dio.dag_rank().map_or(is_above_lowest, |dag_rank| dag_rank > 1)
        };
        !rpl_node.memberships.iter().any(Membership::is_root)
            && (rpl_node.parent.is_some() || rpl_node.list_dios().any(has_lower_neighbour))
    }

    /// The number of DIOs that were not tracked because the network has [`MAX_DODAGS`] other DODAGs.
    pub fn dodag_limit_frame_count(&self) -> u64 {
        self.dodag_limit_frame_count
    }

    pub fn dodags(&self) -> &[Dodag] {
        &self.dodags
    }

    pub fn dodag(&self, key: DodagKey) -> Option<&Dodag> {
        self.dodags.iter().find(|dodag| dodag.key == key)
    }

    fn learn_address(&mut self, address: Ipv6Addr, node: NodeId, link: &LinkModel) {
        if self.learned_addresses.len() < MAX_LEARNED_ADDRESSES && self.find_address_owner(address, link).is_none() {
            self.learned_addresses.insert(address, node);
        }
    }

    /// Runs after the link layer and the schedule have filled in their parts of `report`.
    pub(super) fn summarize_node(&self, node: NodeId, network: &Network, report: &mut NodeReport) {
        let link = &network.link;
        if let Some(rpl_node) = self.node(node) {
            let summarize_change = |parent: &ParentRecord| ParentChange {
                time: parent.time,
                frame: parent.frame,
                parent: link.address(parent.node),
            };
            report.ipv6 = rpl_node.address;
            report.root = rpl_node.is_root().then_some(true);
            report.parent = rpl_node.parent.map(|parent| link.address(parent.node));
            report.parents = rpl_node.parents.iter().map(summarize_change).collect();
            report.rank = self.rank(node);
            report.join.parent_time = rpl_node.first_rank_time.filter(|_| !rpl_node.is_root());
        }
        self.summarize_progress(node, network, &mut report.join);
    }
}
