//! Groups the hops that the routing model finds into packets, and determines each packet's outcome.

use std::collections::VecDeque;

use dissector::Packet;
use dissector::packet::{Ipv6, Kind, interface_id};
use frame::Timestamp;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::links::AttemptOutcome;
use super::{FlowAddresses, PacketOutcome};
use crate::findings::ASSUMPTIONS;
use crate::model::routing::{PacketOrigin, has_complete_addresses, may_be_same_node};
use crate::model::{Network, NodeId, ObservedFrame, PerNode};
use crate::rules::REASSEMBLY_TIMEOUT;

/// The maximum number of packets of one network that can still get another hop.
pub(super) const MAX_OPEN_PACKETS: usize = 8192;
/// The default hop limit. Only a packet in a loop has more hops.
const MAX_HOPS: usize = 64;

/// The relation of a hop's receiver to the packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReceiverRole {
    Destination,
    /// The root, if the destination is not a known node.
    Exit,
    Router,
    /// The receiver may have the destination address.
    Unknown,
}

pub(super) struct Hop {
    pub first_attempt_frame: u64,
    /// The time of the first acknowledged transmission, or else of the latest.
    pub time: Timestamp,
    pub sender: NodeId,
    pub receiver: NodeId,
    pub role: ReceiverRole,
    pub outcome: AttemptOutcome,
    pub fragment_tag: Option<u16>,
    /// The sender is not the source, and the hop on which it received the packet was not captured.
    pub follows_gap: bool,
    /// The receiver transmitted the packet.
    pub is_forwarded: bool,
}

/// Identifies a packet after a hop that was not captured: the interface identifiers, the length and the checksum.
type ContentKey = (u64, u64, u16, Option<u16>);

pub(super) struct TrackedPacket {
    pub addresses: FlowAddresses,
    pub kind: Kind,
    pub has_estimated_address: bool,
    /// The destination is a node of which no frame was captured, so its last hop may be out of the sniffer's range.
    has_silent_destination: bool,
    /// `None` if the first hop was not captured.
    start_time: Option<Timestamp>,
    pub latest_time: Timestamp,
    content_key: Option<ContentKey>,
    pub hops: SmallVec<Hop, 2>,
}

impl TrackedPacket {
    pub fn find_delivering_hop(&self) -> Option<&Hop> {
        self.hops.iter().find(|hop| {
            let is_last =
                hop.role == ReceiverRole::Destination || (hop.role == ReceiverRole::Exit && !hop.is_forwarded);
            is_last && hop.outcome == AttemptOutcome::Acked
        })
    }

    pub fn compute_latency_us(&self) -> Option<u64> {
        Some((self.find_delivering_hop()?.time - self.start_time?).as_micros().max(0).cast_unsigned())
    }

    pub fn determine_outcome(&self, end_time: Timestamp) -> PacketOutcome {
        let may_deliver = |hop: &Hop| {
            (hop.role != ReceiverRole::Router || self.has_silent_destination)
                && !hop.is_forwarded
                && matches!(hop.outcome, AttemptOutcome::Unconfirmed | AttemptOutcome::Acked)
        };
        if self.find_delivering_hop().is_some() {
            PacketOutcome::Delivered
        } else if end_time - self.latest_time < ASSUMPTIONS.typical_queue_delay {
            PacketOutcome::InFlight
        } else if self.hops.iter().any(may_deliver) {
            PacketOutcome::Unconfirmed
        } else {
            PacketOutcome::Lost
        }
    }
}

#[derive(Default)]
pub(super) struct PacketTracker {
    /// Oldest first. The packet at index `i` has the id `closed_count + i`.
    open_packets: VecDeque<TrackedPacket>,
    closed_count: u64,
    /// The packet id for the `first_attempt_frame` of each hop.
    by_frame: FxHashMap<u64, u64>,
    by_content: FxHashMap<ContentKey, u64>,
    /// The tag and the time of each node's latest first fragment.
    first_fragments: PerNode<Option<(u16, Timestamp)>>,
    /// Packets that may have been queued when [`MAX_OPEN_PACKETS`] closed them.
    pub limit_packet_count: u64,
}

/// Returns the addresses of a unicast packet.
pub(super) fn read_flow_addresses(ipv6: &Ipv6) -> Option<FlowAddresses> {
    Some(FlowAddresses { src: ipv6.src?, dst: ipv6.final_dst().filter(|dst| !dst.is_multicast())? })
}

pub(super) fn read_fragment_tag(packet: &Packet) -> Option<u16> {
    Some(packet.fragment()?.tag)
}

impl PacketTracker {
    pub fn open_packets(&self) -> impl Iterator<Item = &TrackedPacket> {
        self.open_packets.iter()
    }

    pub fn observe_frame(&mut self, observed: &ObservedFrame<'_>, network: &Network) {
        let packet = observed.packet;
        if let Some(acked) = &observed.acked_frame {
            self.update_hop(acked.first_attempt_frame, acked.time, AttemptOutcome::from_ack(observed));
            return;
        }
        let Some((sender, receiver)) = observed.sender.zip(observed.receiver) else { return };
        let outcome = AttemptOutcome::from_transmission(observed);
        if observed.attempt > 1 && self.update_hop(observed.first_attempt_frame, packet.time, outcome).is_some() {
            return;
        }
        if let Some(fragment) = packet.fragment().filter(|fragment| fragment.offset == 0 && observed.attempt == 1) {
            *self.first_fragments.entry(sender) = Some((fragment.tag, packet.time));
        }
        if let Some((ipv6, addresses)) =
            packet.ipv6.as_deref().and_then(|ipv6| Some((ipv6, read_flow_addresses(ipv6)?)))
        {
            self.add_hop(observed, (sender, receiver), ipv6, addresses, network);
        }
    }

    /// Removes the oldest packet if it can get no further frame at `now`, or if too many packets are open.
    pub fn pop_closed_packet(&mut self, now: Timestamp) -> Option<TrackedPacket> {
        let idle_time = now.abs_diff(self.open_packets.front()?.latest_time);
        if idle_time <= ASSUMPTIONS.max_backoff && self.open_packets.len() <= MAX_OPEN_PACKETS {
            return None;
        }
        let packet = self.open_packets.pop_front()?;
        self.limit_packet_count += u64::from(packet.determine_outcome(now) == PacketOutcome::InFlight);
        for hop in &packet.hops {
            self.by_frame.remove(&hop.first_attempt_frame);
        }
        if let Some(key) = packet.content_key.filter(|key| self.by_content.get(key) == Some(&self.closed_count)) {
            self.by_content.remove(&key);
        }
        self.closed_count += 1;
        Some(packet)
    }

    fn find_packet(&mut self, id: u64) -> Option<&mut TrackedPacket> {
        self.open_packets.get_mut(usize::try_from(id.checked_sub(self.closed_count)?).ok()?)
    }

    fn update_hop(&mut self, first_attempt_frame: u64, time: Timestamp, outcome: AttemptOutcome) -> Option<()> {
        let packet = self.find_packet(*self.by_frame.get(&first_attempt_frame)?)?;
        packet.latest_time = time;
        let hop = packet.hops.iter_mut().rfind(|hop| hop.first_attempt_frame == first_attempt_frame)?;
        // After a lost ACK, the sender retransmits a frame that its receiver already has.
        if hop.outcome != AttemptOutcome::Acked {
            (hop.time, hop.outcome) = (time, outcome);
        }
        Some(())
    }

    fn add_hop(
        &mut self,
        observed: &ObservedFrame<'_>,
        (sender, receiver): (NodeId, NodeId),
        ipv6: &Ipv6,
        addresses: FlowAddresses,
        network: &Network,
    ) -> Option<()> {
        let (packet, routing, link) = (observed.packet, &network.routing, &network.link);
        let destination = match packet.lowpan.as_ref().and_then(|lowpan| lowpan.mesh.as_ref()) {
            Some(mesh) => link.find_node(mesh.dst),
            None if addresses.dst.is_unicast_link_local() => Some(receiver),
            None => routing.hop().and_then(|hop| hop.destination),
        };
        let role = determine_role(receiver, destination, network);
        let (origin, fragment_tag) = (routing.origin(), read_fragment_tag(packet));
        let content_key = build_content_key(packet, ipv6, addresses);
        let known_id = match routing.previous_hop() {
            Some(previous) => self.by_frame.get(&previous.frame).copied(),
            None if origin == PacketOrigin::Originated => None,
            None => self.find_by_content(&content_key, sender, packet.time),
        };
        // The root is the first sender of a packet from outside the network.
        let is_first_hop = known_id.is_none()
            && (origin == PacketOrigin::Originated || (origin == PacketOrigin::Unknown && routing.is_root(sender)));
        let id = known_id.unwrap_or_else(|| {
            let id = self.closed_count + self.open_packets.len() as u64;
            let content_key = (role != ReceiverRole::Destination).then_some(content_key);
            self.by_content.extend(content_key.map(|key| (key, id)));
            self.open_packets.push_back(TrackedPacket {
                addresses,
                kind: packet.kind,
                has_estimated_address: !has_complete_addresses(packet),
                has_silent_destination: destination.is_some_and(|node| link.activity(node).frame_count == 0),
                start_time: is_first_hop.then(|| self.find_first_fragment_time(sender, packet).unwrap_or(packet.time)),
                latest_time: packet.time,
                content_key,
                hops: SmallVec::new(),
            });
            id
        });
        let tracked = self.find_packet(id)?;
        tracked.latest_time = packet.time;
        let has_arrival = tracked.hops.iter().any(|hop| hop.receiver == sender);
        let follows_gap = !has_arrival && origin == PacketOrigin::Forwarded;
        for arrival in tracked.hops.iter_mut().filter(|hop| hop.receiver == sender) {
            arrival.is_forwarded = true;
        }
        // After a lost ACK, the receiver can get a second copy of a packet that it has already forwarded.
        let is_forwarded =
            tracked.hops.iter().any(|hop| (hop.sender, hop.receiver, hop.is_forwarded) == (sender, receiver, true));
        if tracked.hops.len() == MAX_HOPS
            && let Some(replaced) = tracked.hops.pop()
        {
            self.by_frame.remove(&replaced.first_attempt_frame);
        }
        let first_attempt_frame = observed.first_attempt_frame;
        self.find_packet(id)?.hops.push(Hop {
            first_attempt_frame,
            time: packet.time,
            sender,
            receiver,
            role,
            outcome: AttemptOutcome::from_transmission(observed),
            fragment_tag,
            follows_gap,
            is_forwarded,
        });
        self.by_frame.insert(first_attempt_frame, id);
        Some(())
    }

    /// A source can repeat the same content, so a packet that `sender` has already transmitted does not match.
    fn find_by_content(&mut self, key: &ContentKey, sender: NodeId, now: Timestamp) -> Option<u64> {
        let id = *self.by_content.get(key)?;
        let packet = self.find_packet(id)?;
        (now - packet.latest_time <= ASSUMPTIONS.max_queue_delay && packet.hops.iter().all(|hop| hop.sender != sender))
            .then_some(id)
    }

    fn find_first_fragment_time(&self, sender: NodeId, packet: &Packet) -> Option<Timestamp> {
        let (tag, time) = (*self.first_fragments.get(sender)?)?;
        (read_fragment_tag(packet) == Some(tag) && is_within_reassembly_time(time, packet.time)).then_some(time)
    }
}

/// Whether two fragments with these times can belong to one packet.
pub(super) fn is_within_reassembly_time(first: Timestamp, second: Timestamp) -> bool {
    first.abs_diff(second) <= REASSEMBLY_TIMEOUT
}

fn determine_role(receiver: NodeId, destination: Option<NodeId>, network: &Network) -> ReceiverRole {
    let (routing, link) = (&network.routing, &network.link);
    match destination {
        Some(node) if link.address(node) == link.address(receiver) => ReceiverRole::Destination,
        Some(node) if may_be_same_node(node, receiver, link) => ReceiverRole::Unknown,
        Some(_) => ReceiverRole::Router,
        None if routing.is_root(receiver) => ReceiverRole::Exit,
        None if routing.is_upward() && routing.is_below_root(receiver) => ReceiverRole::Router,
        None => ReceiverRole::Unknown,
    }
}

fn build_content_key(packet: &Packet, ipv6: &Ipv6, addresses: FlowAddresses) -> ContentKey {
    let icmpv6_checksum = packet.icmpv6.as_ref().map(|icmpv6| icmpv6.checksum_value);
    let checksum = icmpv6_checksum.or_else(|| packet.udp.as_ref()?.checksum_value);
    (interface_id(addresses.src), interface_id(addresses.dst), ipv6.payload_length, checksum)
}
