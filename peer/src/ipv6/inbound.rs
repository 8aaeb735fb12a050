//! A received IPv6 packet, and the checks of its extension headers (RFC 8200 §4).

use dissector::packet::{Dispatch, HeaderEncoding};
use dissector::{Packet, PacketBytes};
use encoder::datagram::{DESTINATION_OPTIONS, Datagram, HEADER_SIZE, HOP_BY_HOP, Header, Payload, ROUTING, Rpi};
use frame::Address;
use std::net::Ipv6Addr;

use super::errors::IcmpError;

const PAD1: u8 = 0;
const PADN: u8 = 1;
const RPL_OPTIONS: [u8; 2] = [0x63, 0x23];
const RPL_OPTION_SIZE: usize = 6;
const RPL_SOURCE_ROUTE: u8 = 3;
/// The Next Header and Hdr Ext Len fields.
const EXTENSION_PREFIX_SIZE: usize = 2;
const NEXT_HEADER_OFFSET: usize = 6;

pub(crate) struct InboundPacket {
    pub datagram: Datagram,
    /// The neighbour that sent the frame.
    pub sender: Address,
    /// Whether the frame was sent to this node alone.
    pub is_unicast: bool,
    pub uses_lorh: bool,
}

/// Splits the body of an options header into its options, each with its offset.
fn split_options(body: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = if *body.get(offset)? == PAD1 { 1 } else { 2 + usize::from(*body.get(offset + 1)?) };
        offset += size;
        Some((offset - size, body.get(offset - size..offset)?))
    })
}

impl InboundPacket {
    /// `root` is the address that an IP-in-IP 6LoRH elides.
    pub fn new(packet: &Packet, bytes: PacketBytes, sender: Address, root: Option<Ipv6Addr>) -> Option<Self> {
        let (ipv6, mac) = packet.ipv6.as_deref().zip(packet.mac.as_ref())?;
        // The node has only context 0.
        let contexts = packet.lowpan.as_ref()?.iphc.iter().flat_map(|iphc| [iphc.src_context, iphc.dst_context]);
        contexts.flatten().all(|id| id == 0).then_some(())?;
        let (traffic_class, flow_label, hop_limit) = (ipv6.traffic_class, ipv6.flow_label, ipv6.hop_limit);
        let header = Header { src: ipv6.src?, dst: ipv6.dst?, hop_limit, traffic_class, flow_label };
        let mut datagram = Datagram::new(header, Payload { next_header: ipv6.protocol, bytes: bytes.payload? });
        datagram.rpi = ipv6.rpi.as_ref().map(|rpi| Rpi {
            down: rpi.down,
            rank_error: rpi.rank_error,
            forwarding_error: rpi.forwarding_error,
            instance: rpi.instance,
            sender_rank: rpi.sender_rank,
            option_type: rpi.option_type.unwrap_or(RPL_OPTIONS[0]),
        });
        datagram.route = ipv6.route.as_ref().map_or_default(|route| route.hops.clone());
        if let Some(tunnel) = &ipv6.tunnel {
            let implicit_dst = if datagram.rpi.is_some_and(|rpi| !rpi.down) { root } else { Some(header.dst) };
            let dst = tunnel.dst.or(datagram.route.last().copied()).or(implicit_dst)?;
            datagram.tunnel = Some(Header { hop_limit: tunnel.hop_limit, ..Header::new(tunnel.src.or(root)?, dst) });
        }
        if let Some(route) = ipv6.route.as_ref().filter(|route| route.form == HeaderEncoding::Header) {
            let (visited_hop_count, dst) =
                (route.hops.len().checked_sub(route.segments_left?.into())?, datagram.outer_header().dst);
            datagram.route.insert(visited_hop_count, dst);
            datagram.outer_header_mut().dst = datagram.route.pop()?;
            datagram.visited_hop_count = visited_hop_count;
        }
        for (index, (kind, body)) in bytes.extensions.into_iter().enumerate() {
            if (index, kind) == (0, HOP_BY_HOP) {
                let is_foreign = |option: &&[u8]| option[0] > PADN && !RPL_OPTIONS.contains(&option[0]);
                datagram.hop_options =
                    split_options(&body).map(|(_, option)| option).filter(is_foreign).flatten().copied().collect();
            } else if (kind, body.first()) != (ROUTING, Some(&RPL_SOURCE_ROUTE)) {
                datagram.extensions.push((kind, body));
            }
        }
        let uses_lorh = packet.lowpan.as_ref()?.headers.iter().copied().any(Dispatch::is_lorh);
        Some(Self { datagram, sender, is_unicast: mac.dst != Some(Address::BROADCAST), uses_lorh })
    }

    pub(super) fn check_hop_options(&self) -> Result<(), IcmpError> {
        let offset = HEADER_SIZE + EXTENSION_PREFIX_SIZE + self.datagram.rpi.map_or(0, |_| RPL_OPTION_SIZE);
        self.check_options(&self.datagram.hop_options, offset)
    }

    /// Checks the extension headers that only the destination processes.
    pub(super) fn check_extensions(&self) -> Result<(), IcmpError> {
        for (index, (kind, body)) in self.datagram.extensions.iter().enumerate() {
            let body_offset = self.compute_extension_offset(index) + EXTENSION_PREFIX_SIZE;
            match (*kind, body.as_slice()) {
                (DESTINATION_OPTIONS, _) => self.check_options(body, body_offset)?,
                (ROUTING, [_, 1..=u8::MAX, ..]) => return Err(IcmpError::erroneous_field(body_offset)),
                (HOP_BY_HOP, _) => return Err(IcmpError::unknown_next_header(self.compute_next_header_offset(index))),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn describe_unknown_protocol(&self) -> IcmpError {
        IcmpError::unknown_next_header(self.compute_next_header_offset(self.datagram.extensions.len()))
    }

    /// The two high bits of an unknown option's type select the reaction (§4.2). `body` is at `offset` in the packet.
    fn check_options(&self, body: &[u8], offset: usize) -> Result<(), IcmpError> {
        let Some((option_offset, option)) = split_options(body).find(|(_, option)| option[0] >> 6 != 0) else {
            return Ok(());
        };
        let is_reported = option[0] >> 6 == 2 || (option[0] >> 6 == 3 && !self.datagram.header.dst.is_multicast());
        Err(if is_reported { IcmpError::unknown_option(offset + option_offset) } else { IcmpError::Discard })
    }

    /// The offset in the packet of the extension header at `index`, or of the payload.
    fn compute_extension_offset(&self, index: usize) -> usize {
        let extensions = self.datagram.extensions[..index].to_vec();
        Datagram { extensions, payload: Payload::default(), ..self.datagram.clone() }.encode_ipv6().len()
    }

    /// The offset of the Next Header field that announces the extension header at `index`, or the payload.
    fn compute_next_header_offset(&self, index: usize) -> usize {
        let has_hop_header = self.datagram.rpi.is_some() || !self.datagram.hop_options.is_empty();
        match index.checked_sub(1) {
            Some(previous) => self.compute_extension_offset(previous),
            None if !self.datagram.route.is_empty() => Datagram {
                route: Vec::new(),
                extensions: Vec::new(),
                payload: Payload::default(),
                ..self.datagram.clone()
            }
            .encode_ipv6()
            .len(),
            None if has_hop_header => HEADER_SIZE,
            None => NEXT_HEADER_OFFSET,
        }
    }
}
