//! Finds the frame in which a router received the packet that it sends.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use dissector::Packet;
use dissector::packet::{ChecksumStatus, Ipv6, interface_id};
use frame::Timestamp;
use rustc_hash::FxBuildHasher;

use super::PacketHop;
use crate::findings::ASSUMPTIONS;

/// Packets that are stored for each node; more than a constrained router can queue.
const MAX_ARRIVALS: usize = 16;

/// The fields of a packet that no router changes.
#[derive(Clone, Copy)]
pub(super) struct Fingerprint {
    /// The source, with the ICMPv6 type or the ports.
    flow_digest: u64,
    source_id: u64,
    /// Different messages can have the same checksum: in an ICMPv6 error, the quoted checksum cancels the quoted data.
    /// `None` if the frame is truncated.
    content_digest: Option<u64>,
    /// `None` if it is elided, which a router may do (RFC 6282 §4.3.2).
    checksum: Option<u16>,
    /// The correct checksum, if `checksum` is wrong.
    expected_checksum: Option<u16>,
}

impl Fingerprint {
    pub(super) fn from_packet(packet: &Packet, ipv6: &Ipv6) -> Option<Self> {
        let source_id = interface_id(ipv6.src?);
        let (flow_digest, content_digest, checksum, expected_checksum) = if let Some(icmpv6) = &packet.icmpv6 {
            let sequence = packet.rpl.as_ref().and_then(|rpl| rpl.sequence);
            (
                FxBuildHasher.hash_one((source_id, ipv6.protocol, icmpv6.r#type, icmpv6.code)),
                FxBuildHasher.hash_one((icmpv6.identifier, icmpv6.sequence, sequence, &icmpv6.data)),
                Some(icmpv6.checksum_value),
                icmpv6.checksum_expected,
            )
        } else {
            let udp = packet.udp.as_ref()?;
            let message_id = packet.coap.as_ref().map(|coap| coap.message_id);
            (
                FxBuildHasher.hash_one((source_id, ipv6.protocol, udp.src_port, udp.dst_port)),
                FxBuildHasher.hash_one((message_id, &udp.payload)),
                udp.checksum_value,
                udp.checksum_expected,
            )
        };
        let content_digest = packet.radio.truncated.is_none().then_some(content_digest);
        Some(Self { flow_digest, source_id, content_digest, checksum, expected_checksum })
    }

    pub(super) fn has_same_message(&self, other: &Self) -> bool {
        let is_content_equal = self.content_digest.zip(other.content_digest).map(|(first, second)| first == second);
        let is_checksum_equal = self.checksum.zip(other.checksum).map(|(first, second)| first == second);
        self.flow_digest == other.flow_digest
            && matches!((is_content_equal, is_checksum_equal), (Some(true), Some(true) | None) | (None, Some(true)))
    }
}

/// A packet that was sent to a node.
pub struct Arrival {
    fingerprint: Fingerprint,
    pub hop: PacketHop,
    /// The receiver has sent this message unchanged.
    pub is_forwarded: bool,
}

impl Arrival {
    /// The UDP or ICMPv6 checksum, unless it is elided.
    pub fn checksum(&self) -> Option<u16> {
        self.fingerprint.checksum
    }

    fn is_recent(&self, now: Timestamp) -> bool {
        now - self.hop.time <= ASSUMPTIONS.max_queue_delay
    }

    /// Whether the router may have received this packet, and corrupted its checksum, ports, type or data.
    fn may_precede_corruption(&self, fingerprint: &Fingerprint, departure: &PacketHop) -> bool {
        (self.hop.checksum, departure.checksum, self.is_forwarded) == (ChecksumStatus::Ok, ChecksumStatus::Bad, false)
            && self.fingerprint.source_id == fingerprint.source_id
            && [fingerprint.checksum, fingerprint.expected_checksum].contains(&self.fingerprint.checksum)
    }

    /// Whether the packet can have gone from this arrival to `departure` without leaving the router.
    fn may_precede(&self, departure: &PacketHop, is_root: bool) -> bool {
        let decrement = departure.compute_hop_limit_decrement(&self.hop);
        // A source that received its packet back in a loop can still retransmit the original.
        let is_original = departure.source == Some(departure.sender) && decrement <= 0 && !self.hop.has_route;
        let went_via_root = departure.has_route && !self.hop.has_route && !is_root && decrement != 1;
        // A router can send the upward packet again after the root returned it with a source route.
        let precedes_root = self.hop.has_route && !departure.has_route && decrement < 0;
        !is_original && !went_via_root && !precedes_root
    }
}

/// The packets that were recently sent to one node, oldest first.
#[derive(Default)]
pub(in crate::model::routing) struct Arrivals(VecDeque<Arrival>);

impl Arrivals {
    pub(super) fn push(&mut self, fingerprint: Fingerprint, hop: PacketHop) {
        if self.0.len() == MAX_ARRIVALS {
            self.0.pop_front();
        }
        self.0.push_back(Arrival { fingerprint, hop, is_forwarded: false });
    }

    pub(super) fn list_from_source(&self, source_id: u64, now: Timestamp) -> impl Iterator<Item = &Arrival> {
        self.0.iter().filter(move |arrival| arrival.is_recent(now) && arrival.fingerprint.source_id == source_id)
    }

    pub(super) fn list_hops(&self, fingerprint: &Fingerprint) -> impl DoubleEndedIterator<Item = &PacketHop> + use<'_> {
        let fingerprint = *fingerprint;
        self.0
            .iter()
            .filter(move |arrival| arrival.fingerprint.has_same_message(&fingerprint))
            .map(|arrival| &arrival.hop)
    }

    pub(super) fn has_evicted_recent(&self, now: Timestamp) -> bool {
        self.0.len() == MAX_ARRIVALS && self.0.front().is_some_and(|arrival| arrival.is_recent(now))
    }

    /// Returns the hop on which the node received the packet of `departure`. A loop or a repeated message gives several
    /// candidates. The result is the one that a conforming router would have forwarded, or else the latest.
    pub(super) fn match_departure(
        &mut self,
        fingerprint: &Fingerprint,
        departure: &PacketHop,
        is_root: bool,
        is_first_attempt: bool,
    ) -> Option<PacketHop> {
        let candidates = self.0.iter_mut().filter(|arrival| {
            (arrival.fingerprint.has_same_message(fingerprint)
                || arrival.may_precede_corruption(fingerprint, departure))
                && arrival.is_recent(departure.time)
                && arrival.may_precede(departure, is_root)
        });
        let arrival = candidates.max_by_key(|Arrival { fingerprint: received, hop, is_forwarded }| {
            let decrement = departure.compute_hop_limit_decrement(hop);
            (
                received.has_same_message(fingerprint),
                decrement == 1,
                decrement >= 0,
                hop.flow_label == departure.flow_label,
                !hop.has_route || hop.onward_route_digest == departure.remaining_route_digest,
                !hop.has_rank_error(),
                !is_forwarded,
            )
        })?;
        arrival.is_forwarded |= is_first_attempt && arrival.fingerprint.has_same_message(fingerprint);
        Some(arrival.hop)
    }
}
