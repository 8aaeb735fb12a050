//! Builds IPv6 packets around a message, and computes its checksum.
//!
//! No address is elided against the MAC header or a context, so a packet is valid in any frame.
//!
//! ```text
//! dio(2, 512)                                      node 2 advertises rank 512
//! dao(3, 2).rpi(Rpi::up(0)).lorh()                 node 3 reports its parent 2 to the root
//! udp(3, 1, b"hi").hop_limit(63).bad_checksum()    a datagram on its second hop
//! ```

use crate::address::{ToIpv6Address, link_local_address};
pub use crate::datagram::Rpi;
use crate::datagram::{Datagram, Header, Payload};

/// A message that follows the IPv6 headers.
pub trait UpperLayerMessage {
    /// The Next Header value.
    const PROTOCOL: u8;
    /// The offset of the checksum field, in bytes.
    const CHECKSUM_OFFSET: usize;
    /// Encodes the message with a checksum of zero.
    fn encode(&self) -> Vec<u8>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Iphc,
    Lorh,
    Uncompressed,
}

#[derive(Clone, Copy, Debug)]
enum Checksum {
    Valid,
    Invalid,
    Fixed(u16),
}

/// An IPv6 packet. It converts into a 6LoWPAN payload, by default with IPHC and inline extension headers.
#[derive(Clone, Debug)]
pub struct Ipv6Packet<M> {
    /// Its payload is empty.
    headers: Datagram,
    pub(crate) encoding: Encoding,
    checksum: Checksum,
    message: M,
}

impl<M: UpperLayerMessage> Ipv6Packet<M> {
    pub fn new(src: impl ToIpv6Address, dst: impl ToIpv6Address, message: M) -> Self {
        Self {
            headers: Datagram::new(Header::new(src, dst), Payload::default()),
            encoding: Encoding::Iphc,
            checksum: Checksum::Valid,
            message,
        }
    }

    pub fn src(self, src: impl ToIpv6Address) -> Self {
        self.modify(|ip| ip.headers.header.src = src.to_ipv6_address())
    }

    pub fn dst(self, dst: impl ToIpv6Address) -> Self {
        self.modify(|ip| ip.headers.header.dst = dst.to_ipv6_address())
    }

    /// Sets the destination to the link-local address of node `neighbor`.
    pub fn to_neighbor(self, neighbor: u8) -> Self {
        self.dst(link_local_address(neighbor))
    }

    /// Sets the hop limit of the outermost header.
    pub fn hop_limit(self, hop_limit: u8) -> Self {
        self.modify(|ip| ip.headers.outer_header_mut().hop_limit = hop_limit)
    }

    pub fn traffic_class(self, traffic_class: u8) -> Self {
        self.modify(|ip| ip.headers.header.traffic_class = traffic_class)
    }

    pub fn flow_label(self, flow_label: u32) -> Self {
        self.modify(|ip| ip.headers.header.flow_label = flow_label)
    }

    pub fn rpi(self, rpi: Rpi) -> Self {
        self.modify(|ip| ip.headers.rpi = Some(rpi))
    }

    pub fn without_rpi(self) -> Self {
        self.modify(|ip| ip.headers.rpi = None)
    }

    /// Adds a source route through `routers`.
    pub fn source_route(self, routers: &[impl ToIpv6Address]) -> Self {
        self.modify(|ip| ip.headers.route = routers.iter().map(|router| router.to_ipv6_address()).collect())
    }

    /// Encapsulates the packet in an outer header, which then carries the RPI and the source route.
    pub fn tunnel(self, src: impl ToIpv6Address, dst: impl ToIpv6Address) -> Self {
        self.modify(|ip| ip.headers.tunnel = Some(Header::new(src, dst)))
    }

    /// Decrements the hop limit and advances the source route by one hop, as a conforming router does.
    pub fn forwarded(self) -> Self {
        self.modify(|ip| {
            ip.headers.outer_header_mut().hop_limit -= 1;
            ip.headers.visited_hop_count = ip.headers.route.len().min(ip.headers.visited_hop_count + 1);
        })
    }

    /// Carries the RPI, the source route and the tunnel as 6LoRHs (RFC 8138).
    pub fn lorh(self) -> Self {
        self.modify(|ip| ip.encoding = Encoding::Lorh)
    }

    /// Encodes the packet uncompressed, after the dispatch byte 0x41.
    pub fn uncompressed(self) -> Self {
        self.modify(|ip| ip.encoding = Encoding::Uncompressed)
    }

    pub fn bad_checksum(self) -> Self {
        self.modify(|ip| ip.checksum = Checksum::Invalid)
    }

    pub fn checksum(self, checksum: u16) -> Self {
        self.modify(|ip| ip.checksum = Checksum::Fixed(checksum))
    }

    /// Changes the fields of the message.
    pub fn edit_message(self, change: impl FnOnce(&mut M)) -> Self {
        self.modify(|ip| change(&mut ip.message))
    }

    fn modify(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Encodes the IPv6 packet, without 6LoWPAN.
    pub fn encode_ipv6(&self) -> Vec<u8> {
        self.to_datagram().encode_ipv6()
    }

    /// Encodes the message with its checksum.
    pub fn to_datagram(&self) -> Datagram {
        let mut bytes = self.message.encode();
        let valid_checksum = compute_checksum(&self.headers.header, M::PROTOCOL, &bytes);
        let checksum = match self.checksum {
            Checksum::Valid => valid_checksum,
            Checksum::Invalid => valid_checksum ^ 0x0180,
            Checksum::Fixed(value) => value,
        };
        bytes[M::CHECKSUM_OFFSET..][..2].copy_from_slice(&checksum.to_be_bytes());
        Datagram { payload: Payload { next_header: M::PROTOCOL, bytes }, ..self.headers.clone() }
    }
}

fn compute_checksum(header: &Header, protocol: u8, message: &[u8]) -> u16 {
    let covered = [&header.src.octets()[..], &header.dst.octets(), message, &[0]].concat();
    let words = covered.as_chunks().0.iter().map(|word| u32::from(u16::from_be_bytes(*word)));
    let sum = words.sum::<u32>() + u32::from(protocol) + message.len() as u32;
    !((sum % 0xffff) as u16)
}
