//! IPv6 packets (RFC 8200) with an encoded payload, the RPL option (RFC 6553) and source routes (RFC 6554).

use std::net::Ipv6Addr;

use crate::address::ToIpv6Address;

pub const HEADER_SIZE: usize = 40;
pub const HOP_BY_HOP: u8 = 0;
pub const DESTINATION_OPTIONS: u8 = 60;
pub const ROUTING: u8 = 43;
const IPV6: u8 = 41;
const INITIAL_HOP_LIMIT: u8 = 64;

/// The RPL Packet Information (RFC 6550 §11.2).
#[derive(Clone, Copy, Debug)]
pub struct Rpi {
    pub down: bool,
    pub rank_error: bool,
    pub forwarding_error: bool,
    pub instance: u8,
    pub sender_rank: u16,
    /// The type of the hop-by-hop option.
    pub option_type: u8,
}

impl Rpi {
    pub fn up(sender_rank: u16) -> Self {
        Self { down: false, rank_error: false, forwarding_error: false, instance: 0, sender_rank, option_type: 0x63 }
    }

    pub fn down(sender_rank: u16) -> Self {
        Self { down: true, ..Self::up(sender_rank) }
    }

    /// The flags O, R and F, in the three low bits.
    pub(crate) fn flags(self) -> u8 {
        u8::from(self.down) << 2 | u8::from(self.rank_error) << 1 | u8::from(self.forwarding_error)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub src: Ipv6Addr,
    pub dst: Ipv6Addr,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub flow_label: u32,
}

impl Header {
    pub fn new(src: impl ToIpv6Address, dst: impl ToIpv6Address) -> Self {
        Self {
            src: src.to_ipv6_address(),
            dst: dst.to_ipv6_address(),
            hop_limit: INITIAL_HOP_LIMIT,
            traffic_class: 0,
            flow_label: 0,
        }
    }
}

/// The bytes after a header, and the Next Header value that identifies them.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    pub next_header: u8,
    pub bytes: Vec<u8>,
}

impl Payload {
    /// Prepends an extension header of type `kind`. `body` follows its length field, and is padded with zeros.
    fn prepend_extension(self, kind: u8, body: &[u8]) -> Self {
        let size = (2 + body.len()).next_multiple_of(8);
        let mut bytes = [&[self.next_header, (size / 8 - 1) as u8], body].concat();
        bytes.resize(size, 0);
        bytes.extend(self.bytes);
        Self { next_header: kind, bytes }
    }
}

#[derive(Clone, Debug)]
pub struct Datagram {
    pub header: Header,
    /// The outer header of a tunnel. It carries `rpi`, `hop_options` and `route`.
    pub tunnel: Option<Header>,
    pub rpi: Option<Rpi>,
    /// The encoded hop-by-hop options other than `rpi`.
    pub hop_options: Vec<u8>,
    /// The routers between the source and the destination.
    pub route: Vec<Ipv6Addr>,
    /// The number of routers in `route` that have forwarded the packet.
    pub visited_hop_count: usize,
    /// Further extension headers: the type, and the bytes after the length field.
    pub extensions: Vec<(u8, Vec<u8>)>,
    pub payload: Payload,
}

impl Datagram {
    pub fn new(header: Header, payload: Payload) -> Self {
        let (hop_options, route, extensions) = Default::default();
        Self { header, tunnel: None, rpi: None, hop_options, route, visited_hop_count: 0, extensions, payload }
    }

    pub fn outer_header(&self) -> &Header {
        self.tunnel.as_ref().unwrap_or(&self.header)
    }

    pub fn outer_header_mut(&mut self) -> &mut Header {
        self.tunnel.as_mut().unwrap_or(&mut self.header)
    }

    /// The routers in `route` that have not forwarded the packet.
    pub fn remaining_route(&self) -> &[Ipv6Addr] {
        self.route.get(self.visited_hop_count..).unwrap_or_default()
    }

    /// Encodes the IPv6 packet, without 6LoWPAN.
    pub fn encode_ipv6(&self) -> Vec<u8> {
        let (outer_header, payload) = self.encode_outer_payload(false);
        encode_packet(&outer_header, payload)
    }

    /// Returns the payload of the inner header, without `rpi`, `hop_options` and `route`.
    pub(crate) fn encode_inner_payload(&self) -> Payload {
        let prepend = |payload: Payload, (kind, body): &(u8, Vec<u8>)| payload.prepend_extension(*kind, body);
        self.extensions.iter().rfold(self.payload.clone(), prepend)
    }

    /// Returns the outermost header and its payload, which includes the extension headers.
    pub(crate) fn encode_outer_payload(&self, is_compact: bool) -> (Header, Payload) {
        let (mut header, mut payload) = (*self.outer_header(), self.encode_inner_payload());
        if self.tunnel.is_some() {
            payload = Payload { next_header: IPV6, bytes: encode_packet(&self.header, payload) };
        }
        if !self.route.is_empty() {
            let mut hops = [&self.route[..], &[header.dst]].concat();
            header.dst = hops.remove(self.visited_hop_count.min(self.route.len()));
            let elided_count = count_elided_bytes(header.dst, &hops, is_compact);
            let pad = (hops.len() * elided_count) % 8;
            let fields = [3, self.remaining_route().len() as u8, (elided_count * 0x11) as u8, (pad << 4) as u8, 0, 0];
            let tails = hops.iter().flat_map(|hop| hop.octets().into_iter().skip(elided_count));
            payload = payload.prepend_extension(ROUTING, &fields.into_iter().chain(tails).collect::<Vec<_>>());
        }
        let rpl_option = self.rpi.iter().flat_map(|rpi| {
            let [high, low] = rpi.sender_rank.to_be_bytes();
            [rpi.option_type, 4, rpi.flags() << 5, rpi.instance, high, low]
        });
        let options: Vec<_> = rpl_option.chain(self.hop_options.iter().copied()).collect();
        (header, if options.is_empty() { payload } else { payload.prepend_extension(HOP_BY_HOP, &options) })
    }
}

/// The number of leading bytes that all of `hops` share with `reference`: up to 15 if `is_compact`, otherwise 8 or 0.
pub(crate) fn count_elided_bytes(reference: Ipv6Addr, hops: &[Ipv6Addr], is_compact: bool) -> usize {
    let differences = hops.iter().fold(1, |bits, hop| bits | (hop.to_bits() ^ reference.to_bits()));
    let byte_count = differences.leading_zeros() as usize / 8;
    if is_compact { byte_count } else { byte_count / 8 * 8 }
}

fn encode_packet(header: &Header, payload: Payload) -> Vec<u8> {
    let first_word = 6 << 28 | u32::from(header.traffic_class) << 20 | header.flow_label;
    let length = payload.bytes.len() as u16;
    [
        &first_word.to_be_bytes()[..],
        &length.to_be_bytes(),
        &[payload.next_header, header.hop_limit],
        &header.src.octets(),
        &header.dst.octets(),
        &payload.bytes,
    ]
    .concat()
}
