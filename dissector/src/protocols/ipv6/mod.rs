//! IPv6 and its extension headers (RFC 8200), compressed or not.

pub(super) mod checksum;
mod extension;

use std::net::Ipv6Addr;

use etherparse::{IpNumber, Ipv6HeaderSlice};
use smallvec::SmallVec;

use super::reader::{ReadResult, Reader, make_format_error, saturate_to_u16};
use crate::packet::{FormatError, HeaderEncoding, Ipv6, Layer, Tunnel};

pub(super) const HEADER_SIZE: usize = 40;
pub(super) const UDP_HEADER_SIZE: usize = 8;

pub(super) const HOP_BY_HOP: u8 = IpNumber::IPV6_HEADER_HOP_BY_HOP.0;
pub(super) const TCP: u8 = IpNumber::TCP.0;
pub(super) const UDP: u8 = IpNumber::UDP.0;
pub(super) const IPV6: u8 = IpNumber::IPV6.0;
pub(super) const ROUTING: u8 = IpNumber::IPV6_ROUTE_HEADER.0;
pub(super) const FRAGMENT: u8 = IpNumber::IPV6_FRAGMENTATION_HEADER.0;
pub(super) const ICMPV6: u8 = IpNumber::IPV6_ICMP.0;
pub(super) const DESTINATION_OPTIONS: u8 = IpNumber::IPV6_DESTINATION_OPTIONS.0;
pub(super) const MOBILITY: u8 = IpNumber::MOBILITY_HEADER.0;

/// A set of 6LoWPAN contexts, with one bit for each ID.
pub(super) type ContextSet = u16;

/// An IPv6 packet, decoded up to its transport protocol.
#[derive(Default)]
pub(super) struct Datagram<'a> {
    /// The addresses are `None` until a header has been read.
    pub ipv6: Box<Ipv6>,
    /// The bytes after the extension headers, and after the UDP header if `udp` is set. `None` if decoding stopped
    /// before them.
    pub payload: Option<&'a [u8]>,
    /// The body of each header in `ipv6.extensions`.
    pub extension_bodies: SmallVec<&'a [u8], 2>,
    /// The UDP header, if it was compressed.
    pub udp: Option<UdpHeader>,
    /// The last address of an unfinished RFC 6554 route, which the checksum covers (RFC 8200 §8.1).
    pub route_end: Option<Ipv6Addr>,
    /// The contexts that any header of the packet uses.
    pub contexts: ContextSet,
    /// The contexts of the innermost source address and of the final destination address.
    pub src_context: ContextSet,
    pub dst_context: ContextSet,
    /// Whether an address is uncertain for a reason other than an unconfirmed context.
    pub has_uncertain_address: bool,
    pub error: Option<FormatError>,
}

#[derive(Clone, Copy)]
pub(super) struct UdpHeader {
    pub src_port: u16,
    pub dst_port: u16,
    /// `None` if elided.
    pub length: Option<u16>,
    pub checksum: Option<u16>,
}

impl<'a> Datagram<'a> {
    /// Reads a packet that was captured as uncompressed IPv6.
    pub(super) fn from_uncompressed(bytes: &'a [u8]) -> Self {
        let mut datagram = Self::default();
        let result = datagram.read_inline(IPV6, bytes);
        datagram.record_error(result);
        datagram
    }

    /// Records the error in `result`, unless there is an earlier error.
    pub(super) fn record_error(&mut self, result: ReadResult<()>) {
        if let Err(error) = result {
            self.error.get_or_insert(error);
        }
    }

    /// The contexts on which the UDP or ICMPv6 checksum depends.
    pub(super) fn checksum_contexts(&self) -> ContextSet {
        self.src_context | self.dst_context
    }

    /// Prepares for a new IPv6 header. A previously read header becomes the outer header of a tunnel.
    pub(super) fn begin_header(&mut self) {
        let Ipv6 { src, dst, hop_limit, .. } = *self.ipv6;
        if src.is_some() && self.ipv6.tunnel.is_none() {
            self.ipv6.tunnel = Some(Box::new(Tunnel { form: HeaderEncoding::Header, src, dst, hop_limit }));
        }
        (self.route_end, self.src_context, self.dst_context) = (None, 0, 0);
    }

    /// Reads uncompressed headers up to the transport protocol. `next` is the type of the first header.
    pub(super) fn read_inline(&mut self, mut next: u8, bytes: &'a [u8]) -> ReadResult<()> {
        let mut reader = Reader::new(Layer::Ipv6, bytes);
        loop {
            self.ipv6.protocol = next;
            if self.is_partial() {
                return Ok(());
            }
            next = match next {
                IPV6 => self.read_header(&mut reader)?,
                HOP_BY_HOP | ROUTING | FRAGMENT | DESTINATION_OPTIONS => {
                    let [next_header, units] = reader.read_array("an extension header")?;
                    let units = if next == FRAGMENT { 0 } else { usize::from(units) };
                    self.read_extension(next, reader.read_section(units * 8 + 6, "an extension header")?);
                    next_header
                }
                _ => {
                    self.set_payload(reader.rest());
                    return Ok(());
                }
            };
        }
    }

    pub(super) fn set_payload(&mut self, bytes: &'a [u8]) {
        if !self.is_partial() {
            self.ipv6.payload_length = saturate_to_u16(bytes.len() + self.udp.map_or(0, |_| UDP_HEADER_SIZE));
            self.payload = Some(bytes);
        }
    }

    fn is_partial(&self) -> bool {
        self.ipv6.fragment.is_some_and(|fragment| fragment.more || fragment.offset > 0)
    }

    /// Also trims `reader` to the payload length, because a link layer may pad the packet.
    fn read_header(&mut self, reader: &mut Reader<'a>) -> ReadResult<u8> {
        let bytes = reader.read_bytes(HEADER_SIZE, "the IPv6 header")?;
        let header = Ipv6HeaderSlice::from_slice(bytes)
            .map_err(|_| make_format_error(Layer::Ipv6, 0, format!("the version is {}; expected 6", bytes[0] >> 4)))?;
        self.begin_header();
        self.ipv6.src = Some(header.source_addr());
        self.ipv6.dst = Some(header.destination_addr());
        self.ipv6.hop_limit = header.hop_limit();
        self.ipv6.traffic_class = header.traffic_class();
        self.ipv6.flow_label = header.flow_label().value();
        self.ipv6.protocol = header.next_header().0;
        *reader = reader.read_section(header.payload_length().into(), "the IPv6 payload")?;
        Ok(header.next_header().0)
    }
}
