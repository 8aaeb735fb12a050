//! Each node's position in the RPL tree. A parent is visible only in DAOs and as the next hop of upward packets.

use std::collections::VecDeque;
use std::net::Ipv6Addr;

use dissector::Packet;
use dissector::packet::{Ipv6, Rpl};
use frame::Timestamp;

use super::{
    DioRecord, DodagKey, InstanceKey, Membership, ModeOfOperation, PacketOrigin, Routing, has_complete_addresses,
    is_newer, is_routed,
};
use crate::model::{LinkModel, NodeId, ObservedFrame};

/// Parent changes kept for each node.
const MAX_PARENT_CHANGES: usize = 32;

/// A parent, and a frame that shows it.
#[derive(Clone, Copy, Debug)]
pub struct ParentRecord {
    pub node: NodeId,
    pub frame: u64,
    pub time: Timestamp,
    /// The RPLInstanceID in that frame, if it has one.
    instance: Option<u8>,
}

impl ParentRecord {
    fn may_belong_to(&self, instance: InstanceKey) -> bool {
        self.instance.is_none_or(|id| instance.has_id(id))
    }
}

#[derive(Default)]
pub struct RplNode {
    /// The node's instances. Each has a tracked DODAG, which bounds their number.
    pub memberships: Vec<Membership>,
    /// The latest parent in any instance, with the latest frame that shows it.
    pub parent: Option<ParentRecord>,
    /// The node's routable address.
    pub address: Option<Ipv6Addr>,
    /// The parent changes, each with the first frame that shows it.
    pub(super) parents: VecDeque<ParentRecord>,
    /// The number of parent changes, without the first parent. `None` until a parent is known.
    pub parent_change_count: Option<u64>,
    pub(super) first_rank_time: Option<Timestamp>,
    /// The RPLInstanceID and the DAOSequence of the node's latest non-storing DAO.
    latest_dao: (Option<u8>, Option<u8>),
}

impl RplNode {
    /// The node's latest DIO of each instance.
    pub fn list_dios(&self) -> impl Iterator<Item = &DioRecord> {
        self.memberships.iter().filter_map(|membership| membership.latest_dio.as_ref())
    }

    /// Whether the node has replaced a parent at or after `time`.
    pub fn has_changed_parent_since(&self, time: Timestamp) -> bool {
        self.parent_change_count > Some(0) && self.parents.back().is_some_and(|parent| parent.time >= time)
    }

    /// Whether the node is a root in a global instance. Any node can be the root of a local instance.
    pub(super) fn is_root(&self) -> bool {
        self.memberships.iter().any(|membership| membership.is_root() && !membership.instance.is_local())
    }

    pub(super) fn find_or_create_membership(&mut self, instance: InstanceKey) -> &mut Membership {
        let index = self.memberships.iter().position(|membership| membership.instance == instance);
        let index = index.unwrap_or_else(|| {
            // A packet without an RPLInstanceID belongs to the node's first instance.
            let is_in_instance = |parent: &ParentRecord| {
                parent.may_belong_to(instance) && (parent.instance.is_some() || self.memberships.is_empty())
            };
            self.memberships.push(Membership::new(instance, self.parent.filter(is_in_instance)));
            self.memberships.len() - 1
        });
        &mut self.memberships[index]
    }

    pub(super) fn clear_parent(&mut self, instance: InstanceKey) {
        self.find_or_create_membership(instance).parent = None;
        self.parent.take_if(|parent| parent.may_belong_to(instance));
    }

    /// The index of the only membership to which a packet with the RPLInstanceID `instance` can belong.
    fn find_membership_index(&self, instance: Option<u8>) -> Option<usize> {
        let memberships = self.memberships.iter().enumerate();
        let mut matches =
            memberships.filter(|(_, membership)| instance.is_none_or(|id| membership.instance.has_id(id)));
        matches.next().filter(|_| matches.next().is_none()).map(|(index, _)| index)
    }

    fn set_parent(&mut self, node: NodeId, packet: &Packet) {
        let instance = read_instance(packet);
        let parent = ParentRecord { node, frame: packet.number, time: packet.time, instance };
        let previous = self
            .parents
            .iter()
            .rfind(|previous| previous.instance.zip(instance).is_none_or(|(previous, current)| previous == current));
        if previous.is_none_or(|previous| previous.node != node) {
            *self.parent_change_count.get_or_insert(0) += u64::from(previous.is_some());
            if self.parents.len() == MAX_PARENT_CHANGES {
                self.parents.pop_front();
            }
            self.parents.push_back(parent);
        }
        self.first_rank_time.get_or_insert(packet.time);
        self.parent = Some(parent);
        if let Some(index) = self.find_membership_index(instance) {
            self.memberships[index].set_parent(parent);
        }
    }
}

/// The RPLInstanceID of a control message, or else that of the RPL Packet Information.
fn read_instance(packet: &Packet) -> Option<u8> {
    packet.rpl.as_ref().and_then(|rpl| rpl.instance).or_else(|| Some(packet.ipv6.as_ref()?.rpi.as_ref()?.instance))
}

impl Routing {
    pub(super) fn process_dao(&mut self, observed: &ObservedFrame<'_>, sender: NodeId, dao: &Rpl, link: &LinkModel) {
        let (Some(ipv6), Some(receiver)) = (observed.packet.ipv6.as_deref(), observed.receiver) else { return };
        // A No-Path DAO goes to a former parent.
        let mut transits = dao.transits.iter().filter(|transit| transit.path_lifetime > 0).peekable();
        if !is_routed(ipv6) && transits.peek().is_some() {
            return self.record_upward_hop(sender, receiver, observed.packet);
        }
        // For an external target, the Parent Address is that of the source (RFC 6550 §9.4).
        let parent_addresses = transits.filter(|transit| !transit.external).filter_map(|transit| transit.parent);
        let transit_parent = parent_addresses
            .filter(|parent| Some(*parent) != ipv6.src)
            .find_map(|parent| self.find_address_owner(parent, link));
        let (Some(src), Some(transit_parent)) = (ipv6.src, transit_parent) else { return };
        // The receiver of a DAO is its transit parent only on the first hop, or in a routing loop.
        if self.current.origin == PacketOrigin::Unknown
            && transit_parent == receiver
            && self.current.hop.is_none_or(|hop| !hop.has_rank_error() && !self.is_below_initial_hop_limit(&hop))
            && has_complete_addresses(observed.packet)
        {
            self.learn_address(src, sender, link);
            self.current.origin = PacketOrigin::Originated;
            self.current.hop.iter_mut().for_each(|hop| hop.source = Some(sender));
        }
        let Some(node) = self.find_address_owner(src, link) else { return };
        let rpl_node = self.nodes.entry(node);
        let is_stale = |(sequence, latest)| sequence == latest || is_newer(latest, sequence);
        let (latest_instance, latest_sequence) = rpl_node.latest_dao;
        if node != sender && latest_instance == dao.instance && dao.sequence.zip(latest_sequence).is_some_and(is_stale)
        {
            return;
        }
        rpl_node.latest_dao = (dao.instance, dao.sequence);
        if node == sender {
            self.record_upward_hop(sender, receiver, observed.packet);
        } else if transit_parent != node {
            rpl_node.set_parent(transit_parent, observed.packet);
        }
    }

    pub(super) fn process_routed_packet(&mut self, observed: &ObservedFrame<'_>, sender: NodeId, ipv6: &Ipv6) {
        let Some(hop) = self.current.hop else { return };
        if let Some(source) = hop.source.filter(|_| has_complete_addresses(observed.packet)) {
            let address = &mut self.nodes.entry(source).address;
            *address = address.or(ipv6.src);
        }
        let Some(receiver) = observed.receiver.filter(|_| ipv6.route.is_none()) else { return };
        let instance = read_instance(observed.packet);
        let membership = self.find_packet_membership(sender, instance);
        let is_root =
            |node| self.find_packet_membership(node, instance).map_or_else(|| self.is_root(node), Membership::is_root);
        let dio = membership.and_then(|membership| membership.latest_dio.as_ref());
        let is_marked_upward = ipv6.rpi.as_ref().is_some_and(|rpi| !rpi.down && !rpi.forwarding_error);
        let is_upward = match hop.destination {
            // The roots of one DODAG reach each other through their backbone, so this sender only has a root's rank.
            Some(node) if is_root(sender) => {
                let root = dio.and_then(|dio| self.dodag(dio.dodag)?.root);
                is_marked_upward && node != sender && root == Some(node)
            }
            None if is_root(sender) => false,
            _ if self.is_marked_toward_child(sender, receiver, ipv6) => false,
            // The sender reaches the root of another DODAG through its own root, or directly.
            Some(node) if is_root(node) && dio.is_none_or(|dio| self.may_be_in_dodag(node, dio.dodag)) => true,
            // A neighbour may be reached directly, and in storing mode a packet turns at a common ancestor.
            Some(node) => {
                is_marked_upward && node != receiver && dio.is_some_and(|dio| dio.mode == ModeOfOperation::NON_STORING)
            }
            None => is_marked_upward,
        };
        if is_upward {
            self.record_upward_hop(sender, receiver, observed.packet);
        }
    }

    /// Whether the O flag is set, and `receiver` is below `sender`. Even a packet to the root follows a downward route
    /// whose Target contains its destination.
    pub fn is_marked_toward_child(&self, sender: NodeId, receiver: NodeId, ipv6: &Ipv6) -> bool {
        ipv6.rpi.as_ref().is_some_and(|rpi| rpi.down)
            && self.parent(receiver).map_or_else(
                || self.rank(sender).zip(self.rank(receiver)).is_some_and(|(own, other)| own < other),
                |parent| parent == sender,
            )
    }

    fn find_packet_membership(&self, node: NodeId, instance: Option<u8>) -> Option<&Membership> {
        let rpl_node = self.node(node)?;
        rpl_node.memberships.get(rpl_node.find_membership_index(instance)?)
    }

    /// Returns `false` if `node` is in another DODAG of the instance, and the DODAG `key` has its own root.
    fn may_be_in_dodag(&self, node: NodeId, key: DodagKey) -> bool {
        let root_dio = self.dodag(key).and_then(|dodag| dodag.root_dio.as_ref());
        root_dio.is_none() || self.find_dio(node, key.into()).is_none_or(|dio| dio.dodag == key)
    }

    fn record_upward_hop(&mut self, child: NodeId, parent: NodeId, packet: &Packet) {
        self.current.is_upward = true;
        self.nodes.entry(child).set_parent(parent, packet);
    }
}
