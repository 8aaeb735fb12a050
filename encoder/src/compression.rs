//! Header compression: IPHC and NHC (RFC 6282), and 6LoRH (RFC 8138).

use std::net::Ipv6Addr;

use dissector::packet::interface_id;
use frame::Address;

use crate::datagram::{
    DESTINATION_OPTIONS, Datagram, HEADER_SIZE, HOP_BY_HOP, Header, Payload, ROUTING, count_elided_bytes,
};
use crate::ipv6::UpperLayerMessage;
use crate::udp::Udp;

const PAGE_1_DISPATCH: u8 = 0xf1;
const NHC_EXTENSION: u8 = 0xe0;
const NHC_UDP_WITH_INLINE_PORTS: u8 = 0xf0;
const MAX_ROUTE_ENTRIES_PER_LORH: usize = 32;

/// With the default, the result is valid in any frame and in any network.
#[derive(Clone, Copy, Debug, Default)]
pub struct Compression {
    /// Carries the RPI, the source route and the tunnel as 6LoRHs.
    pub uses_lorh: bool,
    /// Compresses the hop limit, the UDP header, the RPL instance and source routes as far as possible.
    pub is_compact: bool,
    /// The /64 prefix of context 0.
    pub context: Option<Ipv6Addr>,
    /// The source and the destination of the MAC frame, against which addresses are elided.
    pub link_addresses: Option<[Address; 2]>,
}

pub struct CompressedDatagram {
    pub bytes: Vec<u8>,
    /// The number of bytes that must be in the first fragment.
    pub header_length: usize,
    /// The uncompressed size, without the headers that 6LoRHs replace.
    pub datagram_size: usize,
}

impl CompressedDatagram {
    /// Appends `payload` to `headers`. With `has_udp_header`, they include the first 8 bytes of `payload`.
    fn new(mut headers: Vec<u8>, payload: &Payload, has_udp_header: bool) -> Self {
        let header_length = headers.len();
        headers.extend(payload.bytes.iter().skip(if has_udp_header { 8 } else { 0 }));
        Self { bytes: headers, header_length, datagram_size: HEADER_SIZE + payload.bytes.len() }
    }
}

/// Returns the NHC form of the extension headers at the start of `payload` (RFC 6282 §4.2), and the rest of it.
fn compress_extensions(payload: &Payload) -> (Vec<u8>, Payload) {
    let find_id = |next_header| {
        [(HOP_BY_HOP, 0), (ROUTING, 1), (DESTINATION_OPTIONS, 3)].into_iter().find(|(kind, _)| *kind == next_header)
    };
    let (mut bytes, mut next_header, mut rest) = (Vec::new(), payload.next_header, payload.bytes.as_slice());
    while let Some((_, id)) = find_id(next_header)
        && let Some((&[following, _, ref body @ ..], after)) =
            rest.get(1).and_then(|units| rest.split_at_checked(8 + 8 * usize::from(*units)))
    {
        let is_next_compressed = following == Udp::PROTOCOL || find_id(following).is_some();
        bytes.push(NHC_EXTENSION | id << 1 | u8::from(is_next_compressed));
        bytes.extend((!is_next_compressed).then_some(following).into_iter().chain([body.len() as u8]));
        bytes.extend(body);
        (next_header, rest) = (following, after);
    }
    (bytes, Payload { next_header, bytes: rest.to_vec() })
}

/// The ECN, the DSCP and the flow label, in the order of IPHC.
fn encode_flow(header: &Header) -> u32 {
    u32::from(header.traffic_class.rotate_right(2)) << 24 | header.flow_label
}

impl Datagram {
    pub fn compress_headers(&self, compression: &Compression) -> CompressedDatagram {
        // A 6LoRH cannot carry other hop-by-hop options.
        if !compression.uses_lorh || !self.hop_options.is_empty() {
            let (header, payload) = self.encode_outer_payload(compression.is_compact);
            return compression.append_iphc(Vec::new(), &header, &payload);
        }
        // In a tunnel, elided addresses would refer to the outer header.
        let link_addresses = compression.link_addresses.filter(|_| self.tunnel.is_none());
        let lorhs = self.encode_lorhs(compression.is_compact);
        Compression { link_addresses, ..*compression }.append_iphc(lorhs, &self.header, &self.encode_inner_payload())
    }

    /// Compresses with the given two bytes of an IPHC header, whether or not its modes preserve the fields.
    /// `port_mode` is the field P of the UDP header, if the NH flag is set.
    pub fn compress_with_modes(&self, [first, second]: [u8; 2], port_mode: u8) -> CompressedDatagram {
        let (header, full_payload) = self.encode_outer_payload(true);
        let has_nh_flag = first & 4 != 0;
        let (extensions, payload) =
            if has_nh_flag { compress_extensions(&full_payload) } else { (Vec::new(), full_payload.clone()) };
        let [class, label_high, label_middle, label_low] = encode_flow(&header).to_be_bytes();
        let udp =
            payload.bytes.split_first_chunk::<8>().filter(|_| has_nh_flag && payload.next_header == Udp::PROTOCOL);
        let mut bytes = vec![first, second];
        bytes.extend((second & 0x80 != 0).then_some(0));
        match first >> 3 & 3 {
            0 => bytes.extend([class, label_high, label_middle, label_low]),
            1 => bytes.extend([class & 0xc0 | label_high, label_middle, label_low]),
            2 => bytes.push(class),
            _ => {}
        }
        bytes.extend((!has_nh_flag).then_some(payload.next_header));
        bytes.extend((first & 3 == 0).then_some(header.hop_limit));
        for (address, mode) in [(header.src.octets(), second >> 4 & 7), (header.dst.octets(), second & 15)] {
            let inline_count = [16, 8, 2, 0, 0, 8, 2, 0, 16, 5, 3, 1].get(usize::from(mode)).unwrap_or(&0);
            bytes.extend(matches!(mode, 9 | 10).then_some(address[1]));
            bytes.extend(&address[16 - inline_count..]);
        }
        bytes.extend(extensions);
        if let Some((&[src_high, src_low, dst_high, dst_low, _, _, checksum_high, checksum_low], _)) = udp {
            bytes.push(NHC_UDP_WITH_INLINE_PORTS | port_mode & 3);
            match port_mode & 3 {
                0 => bytes.extend([src_high, src_low, dst_high, dst_low]),
                1 => bytes.extend([src_high, src_low, dst_low]),
                2 => bytes.extend([src_low, dst_high, dst_low]),
                _ => bytes.push(src_low << 4 | dst_low & 15),
            }
            bytes.extend([checksum_high, checksum_low]);
        }
        let datagram_size = HEADER_SIZE + full_payload.bytes.len();
        CompressedDatagram { datagram_size, ..CompressedDatagram::new(bytes, &payload, udp.is_some()) }
    }

    fn encode_lorhs(&self, is_compact: bool) -> Vec<u8> {
        let mut bytes = vec![PAGE_1_DISPATCH];
        let hops = self.remaining_route();
        let entry_size = (16 - count_elided_bytes(self.outer_header().src, hops, is_compact)).next_power_of_two();
        for entries in hops.chunks(MAX_ROUTE_ENTRIES_PER_LORH) {
            bytes.extend([0x80 | (entries.len() - 1) as u8, entry_size.ilog2() as u8]);
            bytes.extend(entries.iter().flat_map(|hop| hop.octets().into_iter().skip(16 - entry_size)));
        }
        if let Some(rpi) = self.rpi {
            let instance = Some(rpi.instance).filter(|instance| *instance != 0 || !is_compact);
            bytes.extend([0x80 | rpi.flags() << 2 | u8::from(instance.is_none()) << 1, 5]);
            bytes.extend(instance.into_iter().chain(rpi.sender_rank.to_be_bytes()));
        }
        if let Some(outer_header) = self.tunnel {
            bytes.extend([0xa0 | 17, 6, outer_header.hop_limit]);
            bytes.extend(outer_header.src.octets());
        }
        if is_compact && bytes.len() == 1 {
            bytes.clear();
        }
        bytes
    }
}

impl Compression {
    fn append_iphc(&self, mut bytes: Vec<u8>, header: &Header, payload: &Payload) -> CompressedDatagram {
        let (src_mode, src) = self.compress_address(header.src, self.link_addresses.map(|[src, _]| src));
        let (dst_mode, dst) = self.compress_address(header.dst, self.link_addresses.map(|[_, dst]| dst));
        let flow = encode_flow(header);
        let hop_limit_mode = [1, 64, 255].iter().position(|limit| self.is_compact && *limit == header.hop_limit);
        let udp =
            payload.bytes.split_first_chunk::<8>().filter(|_| self.is_compact && payload.next_header == Udp::PROTOCOL);
        bytes.extend([
            0x60 | if flow == 0 { 0x18 } else { 0 }
                | u8::from(udp.is_some()) << 2
                | hop_limit_mode.map_or(0, |index| index as u8 + 1),
            src_mode << 4 | u8::from(header.dst.is_multicast()) << 3 | dst_mode,
        ]);
        bytes.extend((flow != 0).then(|| flow.to_be_bytes()).into_iter().flatten());
        bytes.extend(udp.is_none().then_some(payload.next_header));
        bytes.extend(hop_limit_mode.is_none().then_some(header.hop_limit));
        bytes.extend(src.chain(dst));
        if let Some(([ports @ .., _, _, checksum_high, checksum_low], _)) = udp {
            bytes.extend([NHC_UDP_WITH_INLINE_PORTS].iter().chain(ports).chain([checksum_high, checksum_low]));
        }
        CompressedDatagram::new(bytes, payload, udp.is_some())
    }

    /// Returns the context bit with the address mode, and the inline bytes.
    fn compress_address(&self, address: Ipv6Addr, link_address: Option<Address>) -> (u8, impl Iterator<Item = u8>) {
        let is_derived = link_address.is_some_and(|link| link.interface_identifier() == interface_id(address));
        let (unicast_mode, unicast_count) = if is_derived { (3, 16) } else { (1, 8) };
        let (mode, elided_count) = match address.segments() {
            [0xfe80, 0, 0, 0, ..] => (unicast_mode, unicast_count),
            [0xff02, 0, 0, 0, 0, 0, 0, ..=0xff] => (3, 15),
            segments if self.context.is_some_and(|prefix| prefix.segments()[..4] == segments[..4]) => {
                (4 | unicast_mode, unicast_count)
            }
            _ => (0, 0),
        };
        (mode, address.octets().into_iter().skip(elided_count))
    }
}
