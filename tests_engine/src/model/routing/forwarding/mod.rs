//! Tracks a packet from hop to hop.

mod arrivals;
mod routers;
mod tracing;

use std::hash::{Hash, Hasher};
use std::net::Ipv6Addr;

pub use arrivals::Arrival;
pub(super) use arrivals::Arrivals;
use arrivals::Fingerprint;
use dissector::Packet;
use dissector::packet::{ChecksumStatus, Fragment, HeaderEncoding, Ipv6, Rpi, extract_prefix, interface_id};
use frame::Timestamp;
pub(super) use routers::RouterState;
use rustc_hash::FxHasher;
pub use tracing::is_same_packet;

use super::{Routing, is_checksum_acceptable, may_be_same_node};
use crate::model::{LinkModel, NodeId, ObservedFrame};

/// Whether a frame's sender originated the packet in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PacketOrigin {
    Originated,
    Forwarded,
    /// The previous hop was not captured. No known node has the source address, or the packet may have returned to its
    /// source.
    #[default]
    Unknown,
}

/// A unicast packet on one hop.
#[derive(Clone, Copy, Debug)]
pub struct PacketHop {
    pub frame: u64,
    pub time: Timestamp,
    pub sender: NodeId,
    /// The nodes that have the packet's source and final destination addresses.
    pub source: Option<NodeId>,
    pub destination: Option<NodeId>,
    /// The hop limit of the inner header.
    pub hop_limit: u8,
    pub tunnel: Option<TunnelFields>,
    /// The sender is the source, and no captured packet of that source has a higher hop limit.
    pub is_first_hop: bool,
    pub flow_label: u32,
    pub checksum: ChecksumStatus,
    /// The fragments have a wrong size or offset, so the receiver may have reassembled other bytes.
    pub has_fragment_error: bool,
    pub is_fragmented: bool,
    pub rpi: Option<RpiFields>,
    pub has_route: bool,
    /// The next node of the source route.
    pub next_node: Option<NodeId>,
    /// Digests of the remaining route, with and without the next address.
    pub remaining_route_digest: u32,
    pub onward_route_digest: u32,
    /// Digests of the visited entries of an RFC 6554 header, without and with the destination address field.
    pub visited_route_digests: Option<(u32, u32)>,
}

/// The fields of the RPL Packet Information that routers must keep or update.
#[derive(Clone, Copy, Debug)]
pub struct RpiFields {
    pub down: bool,
    pub rank_error: bool,
    pub forwarding_error: bool,
    pub instance: u8,
    pub sender_rank: u16,
    pub option_type: Option<u8>,
}

/// The outer header of an IP-in-IP tunnel.
#[derive(Clone, Copy, Debug)]
pub struct TunnelFields {
    /// The interface identifier of the encapsulator. `None` if it is elided, which denotes the root.
    source_id: Option<u64>,
    pub encapsulator: Option<NodeId>,
    pub hop_limit: u8,
}

/// The highest hop limit with which a node originated a routed packet, and a frame that has it.
#[derive(Clone, Copy, Debug)]
pub struct InitialHopLimit {
    pub hop_limit: u8,
    pub frame: u64,
}

impl PacketHop {
    /// Whether both hops are in the same tunnel, or neither is in a tunnel.
    pub fn shares_outer_header_with(&self, other: &Self) -> bool {
        match (self.tunnel, other.tunnel) {
            (Some(first), Some(second)) => {
                first.source_id == second.source_id
                    || (first.encapsulator.is_some() && first.encapsulator == second.encapsulator)
            }
            (first, second) => first.is_none() && second.is_none(),
        }
    }

    /// The received and the sent value of the hop limit that a router decrements between `arrival` and this hop.
    pub fn pair_hop_limits(&self, arrival: &Self) -> (u8, u8) {
        match arrival.tunnel.zip(self.tunnel).filter(|_| self.shares_outer_header_with(arrival)) {
            Some((received, sent)) => (received.hop_limit, sent.hop_limit),
            None => (arrival.hop_limit, self.hop_limit),
        }
    }

    fn compute_hop_limit_decrement(&self, arrival: &Self) -> i16 {
        let (received, sent) = self.pair_hop_limits(arrival);
        i16::from(received) - i16::from(sent)
    }

    /// The hop limit of the outermost header.
    pub fn outer_hop_limit(&self) -> u8 {
        self.tunnel.map_or(self.hop_limit, |tunnel| tunnel.hop_limit)
    }

    pub fn has_rank_error(&self) -> bool {
        self.rpi.is_some_and(|rpi| rpi.rank_error)
    }
}

/// Whether the packet is a unicast that may leave its link.
pub fn is_routed(ipv6: &Ipv6) -> bool {
    let is_routable = |address: Ipv6Addr| !address.is_unicast_link_local() && !address.is_multicast();
    ipv6.src.is_some_and(is_routable) && ipv6.dst.is_some_and(is_routable)
}

/// The next address of a source-routed packet.
pub fn find_next_address(ipv6: &Ipv6) -> Option<Ipv6Addr> {
    list_remaining_route(ipv6).next()
}

/// The addresses that remain on the packet's route, with the final destination last.
pub fn list_remaining_route(ipv6: &Ipv6) -> impl Iterator<Item = Ipv6Addr> {
    let (first, middle, last) = match ipv6.route.as_deref() {
        None => (None, &[][..], ipv6.dst),
        Some(route) if route.form == HeaderEncoding::Lorh => (None, &route.hops[..], ipv6.dst),
        Some(route) => {
            let visited_count = route.hops.len().saturating_sub(route.segments_left.unwrap_or(0).into());
            let remaining = &route.hops[visited_count..];
            match &ipv6.tunnel {
                Some(tunnel) => (tunnel.dst, remaining, ipv6.dst),
                None => (ipv6.dst, remaining, None),
            }
        }
    };
    let before_last = middle.last().copied().or(first);
    first.into_iter().chain(middle.iter().copied()).chain(last.filter(|last| Some(*last) != before_last))
}

fn compute_visited_route_digests(ipv6: &Ipv6) -> Option<(u32, u32)> {
    let route = ipv6.route.as_deref()?;
    let visited = route.hops.get(..route.hops.len().checked_sub(route.segments_left?.into())?)?.iter().copied();
    let dst = ipv6.tunnel.as_ref().map_or(ipv6.dst, |tunnel| tunnel.dst)?;
    Some((compute_route_digest(visited.clone()), compute_route_digest(visited.chain([dst]))))
}

fn compute_route_digest(addresses: impl Iterator<Item = Ipv6Addr>) -> u32 {
    let mut hasher = FxHasher::default();
    addresses.for_each(|address| interface_id(address).hash(&mut hasher));
    hasher.finish() as u32
}

fn has_size_or_offset_error(fragment: &Fragment) -> bool {
    let exceeds_size = fragment.recovery.is_none() && fragment.offset.saturating_add(fragment.length) > fragment.size;
    exceeds_size
        || fragment.offset_gap.is_some()
        || fragment.excess_size.is_some()
        || fragment.uses_compressed_sizes.is_some()
}

impl Routing {
    pub(super) fn track_forwarding(
        &mut self,
        observed: &ObservedFrame<'_>,
        sender: NodeId,
        ipv6: &Ipv6,
        link: &LinkModel,
    ) {
        let packet = observed.packet;
        let source = ipv6.src.and_then(|src| self.find_address_owner(src, link));
        if let Some(mesh) = packet.lowpan.as_ref().and_then(|lowpan| lowpan.mesh.as_ref()) {
            self.current.origin = if link.find_node(mesh.src) == Some(sender) {
                PacketOrigin::Originated
            } else {
                PacketOrigin::Forwarded
            };
            return;
        }
        let hop = observed.receiver.map(|_| self.read_hop(packet, sender, source, ipv6, link));
        let fingerprint = hop.and_then(|_| Fingerprint::from_packet(packet, ipv6));
        let is_first_attempt = observed.attempt == 1;
        if let (Some(hop), Some(fingerprint)) = (&hop, &fingerprint) {
            let is_root = self.is_root(sender);
            self.current.previous_hop = self
                .arrivals
                .get_mut(sender)
                .and_then(|arrivals| arrivals.match_departure(fingerprint, hop, is_root, is_first_attempt));
        }
        let is_link_local = || ipv6.src.is_some_and(|src| src.is_unicast_link_local() || src.is_unspecified());
        self.current.origin = match source {
            _ if self.current.previous_hop.is_some() => PacketOrigin::Forwarded,
            _ if is_link_local() => PacketOrigin::Originated,
            Some(source) if source != sender => PacketOrigin::Forwarded,
            Some(_) if !hop.is_some_and(|hop| self.may_have_returned_to_source(&hop)) => PacketOrigin::Originated,
            _ => PacketOrigin::Unknown,
        };
        let (Some(mut hop), Some(receiver)) = (hop, observed.receiver) else { return };
        if self.current.origin == PacketOrigin::Originated && is_routed(ipv6) && is_checksum_acceptable(packet) {
            let initial = self.initial_hop_limits.entry(sender);
            hop.is_first_hop = initial.is_none_or(|initial| hop.hop_limit >= initial.hop_limit);
            if hop.is_first_hop {
                *initial = Some(InitialHopLimit { hop_limit: hop.hop_limit, frame: hop.frame });
            }
        }
        if let Some(fingerprint) = fingerprint.filter(|_| is_first_attempt) {
            self.arrivals.entry(receiver).push(fingerprint, hop);
        }
        self.current.hop = Some(hop);
    }

    /// Whether the latest packet is valid, and its receiver is a router in a DODAG that must forward it if it has a
    /// route and the hop limit allows that.
    pub fn is_transit_packet(&self, observed: &ObservedFrame<'_>, link: &LinkModel) -> bool {
        let packet = observed.packet;
        let (Some(hop), Some(router), Some(ipv6)) = (self.hop(), observed.receiver, packet.ipv6.as_deref()) else {
            return false;
        };
        // An unknown address in the source's prefix may be a second address of the router.
        let extract_subnet = |address: Option<Ipv6Addr>| address.map(|address| extract_prefix(address, 64));
        let is_for_other_node = hop.destination.map_or_else(
            || extract_subnet(ipv6.src) != extract_subnet(ipv6.final_dst()),
            |destination| !may_be_same_node(destination, router, link),
        );
        let is_rpi_acceptable = |rpi: &Rpi| {
            !rpi.rank_error && !rpi.forwarding_error && self.find_instance_dio(router, rpi.instance).is_some()
        };
        is_for_other_node
            && is_routed(ipv6)
            && hop.sender != router
            && (!hop.has_route || hop.next_node == Some(router))
            && (hop.checksum == ChecksumStatus::Ok && !hop.has_fragment_error && packet.errors.is_empty())
            && (observed.security_status().is_some() || !link.activity(router).has_keys)
            && ipv6.rpi.as_ref().is_none_or(is_rpi_acceptable)
            && self.find_route_time(router).is_some()
    }

    /// The packets from `src` that were recently sent to `node`, oldest first.
    /// `None` if packets that `node` may still hold at `now` are no longer stored.
    pub fn list_arrivals(&self, node: NodeId, src: Ipv6Addr, now: Timestamp) -> Option<impl Iterator<Item = &Arrival>> {
        (!self.arrivals.get(node)?.has_evicted_recent(now)).then(|| self.list_stored_arrivals(node, src, now))
    }

    /// Like [`Self::list_arrivals`], but the oldest packets may be missing.
    pub fn list_stored_arrivals(&self, node: NodeId, src: Ipv6Addr, now: Timestamp) -> impl Iterator<Item = &Arrival> {
        self.arrivals.get(node).into_iter().flat_map(move |arrivals| arrivals.list_from_source(interface_id(src), now))
    }

    pub fn find_initial_hop_limit(&self, node: NodeId) -> Option<InitialHopLimit> {
        *self.initial_hop_limits.get(node)?
    }

    /// Whether a packet that its source sends has the fields of one that returned in a loop, or from the root.
    fn may_have_returned_to_source(&self, hop: &PacketHop) -> bool {
        (hop.has_rank_error() || (hop.has_route && !self.is_root(hop.sender))) && self.is_below_initial_hop_limit(hop)
    }

    /// Whether the sender has originated a packet with a higher hop limit.
    pub(super) fn is_below_initial_hop_limit(&self, hop: &PacketHop) -> bool {
        self.find_initial_hop_limit(hop.sender).is_some_and(|initial| hop.hop_limit < initial.hop_limit)
    }

    fn read_hop(
        &self,
        packet: &Packet,
        sender: NodeId,
        source: Option<NodeId>,
        ipv6: &Ipv6,
        link: &LinkModel,
    ) -> PacketHop {
        let rpi = ipv6.rpi.as_ref().map(|rpi| RpiFields {
            down: rpi.down,
            rank_error: rpi.rank_error,
            forwarding_error: rpi.forwarding_error,
            instance: rpi.instance,
            sender_rank: rpi.sender_rank,
            option_type: rpi.option_type,
        });
        let last = if ipv6.route.is_some() { list_remaining_route(ipv6).last() } else { ipv6.dst };
        let fragment = packet.fragment();
        PacketHop {
            frame: packet.number,
            time: packet.time,
            sender,
            source,
            destination: last.and_then(|last| self.find_address_owner(last, link)),
            hop_limit: ipv6.hop_limit,
            tunnel: ipv6.tunnel.as_ref().map(|tunnel| TunnelFields {
                source_id: tunnel.src.map(interface_id),
                encapsulator: tunnel.src.map_or_else(|| self.root(), |src| self.find_address_owner(src, link)),
                hop_limit: tunnel.hop_limit,
            }),
            is_first_hop: false,
            flow_label: ipv6.flow_label,
            checksum: packet.checksum(),
            has_fragment_error: fragment.is_some_and(has_size_or_offset_error),
            is_fragmented: fragment.is_some(),
            rpi,
            has_route: ipv6.route.is_some(),
            next_node: ipv6.route.as_ref().and_then(|_| self.find_address_owner(find_next_address(ipv6)?, link)),
            remaining_route_digest: compute_route_digest(list_remaining_route(ipv6)),
            onward_route_digest: compute_route_digest(list_remaining_route(ipv6).skip(1)),
            visited_route_digests: compute_visited_route_digests(ipv6),
        }
    }
}
