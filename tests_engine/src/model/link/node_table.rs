//! The nodes of a network, and their addresses.

use std::net::Ipv6Addr;

use dissector::Address;
use dissector::packet::{UNIVERSAL_LOCAL_BIT, interface_id};
use rustc_hash::FxHashMap;

use crate::findings::ASSUMPTIONS;
use crate::node_id::{NodeId, PerNode};

/// The maximum number of nodes in one network.
pub const MAX_NODES: usize = 4096;
/// The maximum number of unconfirmed addresses. Their table is cleared when it is full.
const MAX_CANDIDATES: usize = 8192;
/// The short address of a node that has none. The only higher value is the broadcast address.
const NO_SHORT_ADDRESS: u16 = 0xfffe;

#[derive(Default)]
struct NodeAddresses {
    address: Address,
    short: Option<Address>,
    /// The key of this node in `by_identifier`.
    identifier: Option<u64>,
    /// This entry was created for an address that belongs to another node.
    is_merged: bool,
    has_transmitted: bool,
}

/// The reason why no node was created for an address.
pub(super) enum NodeRejection {
    /// The address may be another address with a bit error.
    Unconfirmed,
    TableFull,
}

#[derive(Default)]
pub(super) struct NodeTable {
    addresses: PerNode<NodeAddresses>,
    by_address: FxHashMap<Address, NodeId>,
    /// Nodes with only a short address, by a 64-bit identifier that may be their EUI-64, with the U/L bit set.
    by_identifier: FxHashMap<u64, NodeId>,
    /// Each node that remained in a merge, with the node that was merged into it.
    pub merges: Vec<(NodeId, NodeId)>,
    occurrence_counts: FxHashMap<Address, u64>,
    /// The number of addresses that never became a node, which indicates how many frames are corrupt.
    pub unconfirmed_address_count: u64,
}

impl NodeTable {
    pub fn find(&self, address: Address) -> Option<NodeId> {
        self.by_address.get(&address).copied()
    }

    pub fn find_by_ip(&self, ip: Ipv6Addr) -> Option<NodeId> {
        let mut candidates = derive_mac_addresses(ip).filter_map(|address| self.find(address));
        candidates
            .find(|node| !self.is_misaddressed(*node))
            .or_else(|| self.by_identifier.get(&(interface_id(ip) | UNIVERSAL_LOCAL_BIT)).copied())
    }

    /// The address of a node that equals `identifier`, except possibly for the U/L bit.
    pub fn find_extended_address(&self, identifier: u64) -> Option<Address> {
        let addresses = [identifier ^ UNIVERSAL_LOCAL_BIT, identifier].map(Address::Extended);
        addresses.into_iter().find(|address| self.find(*address).is_some_and(|node| !self.is_misaddressed(node)))
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        let nodes = self.addresses.iter().filter(|(_, addresses)| !addresses.is_merged).map(|(node, _)| node);
        nodes.filter(|node| !self.is_misaddressed(*node))
    }

    pub fn mark_transmitter(&mut self, node: NodeId) {
        self.addresses.entry(node).has_transmitted = true;
    }

    /// Whether `node` only stands for a destination that a sender derived from the IPv6 address of a transmitting node,
    /// with the wrong U/L bit.
    pub fn is_misaddressed(&self, node: NodeId) -> bool {
        let find_twin = || self.find(Address::Extended(self.address(node).extended()? ^ UNIVERSAL_LOCAL_BIT));
        !self.has_transmitted(node) && find_twin().is_some_and(|twin| self.has_transmitted(twin))
    }

    fn has_transmitted(&self, node: NodeId) -> bool {
        self.addresses.get(node).is_some_and(|addresses| addresses.has_transmitted)
    }

    pub fn address(&self, node: NodeId) -> Address {
        self.addresses.get(node).map(|addresses| addresses.address).unwrap_or_default()
    }

    pub fn short_address(&self, node: NodeId) -> Option<Address> {
        self.addresses.get(node)?.short
    }

    /// Returns the node with `address`, and creates it if necessary. Unless `is_confirmed` says that `address` was
    /// received intact, the node is created only after repeated occurrences.
    #[inline]
    pub fn find_or_create(
        &mut self,
        address: Option<Address>,
        is_confirmed: impl FnOnce(Address) -> bool,
    ) -> Result<Option<NodeId>, NodeRejection> {
        let Some(address) = address.filter(|address| is_node_address(*address)) else { return Ok(None) };
        match self.find(address) {
            Some(node) => Ok(Some(node)),
            None => self.create_node(address, is_confirmed(address)).map(Some),
        }
    }

    /// Records that `extended` and `short` belong to one node. A reassigned short address moves to its new owner.
    /// If each address had its own node, returns the node that remains and the one that was merged into it.
    pub fn associate_addresses(&mut self, extended: Address, short: Address) -> Option<(NodeId, NodeId)> {
        let (extended_node, short_owner) = (self.find(extended), self.find(short));
        if !is_node_address(short) || (extended_node.is_some() && extended_node == short_owner) {
            return None;
        }
        let short_only_node = short_owner.filter(|node| self.address(*node) == short);
        // The model has state for a node that has transmitted, so that node keeps its `NodeId`.
        let transmitter = extended_node.filter(|node| self.has_transmitted(*node));
        let node = transmitter.or(short_only_node).or(extended_node)?;
        let merged = [extended_node, short_only_node].into_iter().flatten().find(|other| *other != node);
        if let Some(previous_owner) = short_owner {
            // The previous owner can have a newer short address.
            self.addresses.entry(previous_owner).short.take_if(|current| *current == short);
            self.remove_identifier(previous_owner);
        }
        if let Some(merged) = merged {
            self.merges.push((node, merged));
            let addresses = self.addresses.entry(merged);
            (addresses.address, addresses.is_merged) = (extended, true);
            if let Some(earlier_short) = addresses.short.take() {
                self.by_address.insert(earlier_short, node);
            }
        }
        self.by_address.extend([(short, node), (extended, node)]);
        let addresses = self.addresses.entry(node);
        (addresses.address, addresses.short) = (extended, Some(short));
        merged.map(|merged| (node, merged))
    }

    /// Records that a node with only the address `short` uses `identifier`. If an extended address with that value
    /// appears, it belongs to this node.
    pub fn record_identifier(&mut self, short: Address, identifier: u64) {
        let Some(node) = self.find(short).filter(|node| self.address(*node) == short) else { return };
        self.remove_identifier(node);
        let key = identifier | UNIVERSAL_LOCAL_BIT;
        if let Some(previous_owner) = self.by_identifier.insert(key, node) {
            self.addresses.entry(previous_owner).identifier = None;
        }
        self.addresses.entry(node).identifier = Some(key);
    }

    fn remove_identifier(&mut self, node: NodeId) {
        if let Some(key) = self.addresses.entry(node).identifier.take() {
            self.by_identifier.remove(&key);
        }
    }

    /// Whether one bit error in the address of a node gives `address`.
    fn has_neighbouring_address(&self, address: Address) -> bool {
        match address {
            Address::Short(value) => (0..u16::BITS).any(|bit| self.find(Address::Short(value ^ 1 << bit)).is_some()),
            Address::Extended(value) => {
                (0..u64::BITS).any(|bit| self.find(Address::Extended(value ^ 1 << bit)).is_some())
            }
        }
    }

    #[cold]
    fn create_node(&mut self, address: Address, is_confirmed: bool) -> Result<NodeId, NodeRejection> {
        let identifier = address.extended().map(|value| value | UNIVERSAL_LOCAL_BIT);
        if let Some(&node) = identifier.and_then(|key| self.by_identifier.get(&key)) {
            self.associate_addresses(address, self.address(node));
            return Ok(node);
        }
        if self.addresses.next_index() >= MAX_NODES {
            return Err(NodeRejection::TableFull);
        }
        if !is_confirmed {
            // With more corrupt frames, the same bit error is more likely to occur twice.
            let has_corrupt_frames = self.unconfirmed_address_count > 1;
            let required_count = 2
                + self.unconfirmed_address_count / 8
                + u64::from(has_corrupt_frames && self.has_neighbouring_address(address));
            if self.record_occurrence(address) < required_count.min(ASSUMPTIONS.max_address_confirmation_count) {
                return Err(NodeRejection::Unconfirmed);
            }
        }
        self.unconfirmed_address_count -= u64::from(self.occurrence_counts.remove(&address).is_some());
        let node = NodeId::from_index(self.addresses.next_index() as u16);
        self.addresses.entry(node).address = address;
        self.by_address.insert(address, node);
        Ok(node)
    }

    /// Counts an occurrence of a possibly corrupt `address`, and returns its total; 0 if a node has it.
    pub fn record_occurrence(&mut self, address: Address) -> u64 {
        if !is_node_address(address) || self.find(address).is_some() {
            return 0;
        }
        if self.occurrence_counts.len() >= MAX_CANDIDATES {
            self.occurrence_counts.clear();
        }
        let count = self.occurrence_counts.entry(address).or_default();
        self.unconfirmed_address_count += u64::from(*count == 0);
        *count += 1;
        *count
    }
}

fn is_node_address(address: Address) -> bool {
    !matches!(address, Address::Short(short) if short >= NO_SHORT_ADDRESS)
}

/// The MAC addresses that could have given this interface identifier (RFC 4944 §6).
pub(crate) fn derive_mac_addresses(ip: Ipv6Addr) -> impl Iterator<Item = Address> {
    const SHORT_ADDRESS_MARKER: u32 = 0x00ff_fe00;
    let iid = interface_id(ip);
    let short = ((iid >> 16) as u32 == SHORT_ADDRESS_MARKER).then_some(Address::Short(iid as u16));
    let has_interface_id = !(ip.is_multicast() || ip.is_loopback() || ip.is_unspecified());
    let addresses = [Address::Extended(iid ^ UNIVERSAL_LOCAL_BIT), Address::Extended(iid)].into_iter().chain(short);
    addresses.filter(move |_| has_interface_id)
}
