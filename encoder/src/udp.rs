//! UDP datagrams (RFC 768).

use crate::address::ToIpv6Address;
use crate::ipv6::{Ipv6Packet, UpperLayerMessage};

#[derive(Clone, Debug)]
pub struct Udp {
    pub src_port: u16,
    pub dst_port: u16,
    pub payload: Vec<u8>,
}

/// A datagram from port 8765 to port 5678.
pub fn udp(src: impl ToIpv6Address, dst: impl ToIpv6Address, payload: &[u8]) -> Ipv6Packet<Udp> {
    Ipv6Packet::new(src, dst, Udp { src_port: 8765, dst_port: 5678, payload: payload.to_vec() })
}

impl Ipv6Packet<Udp> {
    pub fn ports(self, src: u16, dst: u16) -> Self {
        self.edit_message(|udp| (udp.src_port, udp.dst_port) = (src, dst))
    }
}

impl UpperLayerMessage for Udp {
    const PROTOCOL: u8 = 17;
    const CHECKSUM_OFFSET: usize = 6;

    fn encode(&self) -> Vec<u8> {
        let header = [self.src_port, self.dst_port, 8 + self.payload.len() as u16, 0].map(u16::to_be_bytes);
        [header.as_flattened(), &self.payload].concat()
    }
}
