//! The bytes of an IPv6 packet that a router needs in addition to its decoded fields.

use super::ipv6::{Datagram, UDP_HEADER_SIZE};

#[derive(Debug, Default)]
pub struct PacketBytes {
    /// The type of each extension header, and its bytes after the length field.
    pub extensions: Vec<(u8, Vec<u8>)>,
    /// The bytes after the extension headers, with an uncompressed UDP header. `None` if decoding stopped before them.
    pub payload: Option<Vec<u8>>,
}

impl PacketBytes {
    pub(super) fn from_datagram(datagram: &Datagram<'_>) -> Self {
        let restore_payload = |payload: &[u8]| {
            let length = (UDP_HEADER_SIZE + payload.len()) as u16;
            let header =
                datagram.udp.iter().flat_map(|udp| [udp.src_port, udp.dst_port, length, udp.checksum.unwrap_or(0)]);
            header.flat_map(u16::to_be_bytes).chain(payload.iter().copied()).collect()
        };
        let bodies = datagram.extension_bodies.iter().map(|body| body.to_vec());
        Self {
            extensions: datagram.ipv6.extensions.iter().copied().zip(bodies).collect(),
            payload: datagram.payload.map(restore_payload),
        }
    }
}
