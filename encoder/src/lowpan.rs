//! 6LoWPAN payloads, and the fragment and mesh headers (RFC 4944).

use crate::address::node_eui64;
use crate::compression::{CompressedDatagram, Compression};
use crate::ipv6::{Encoding, Ipv6Packet, UpperLayerMessage};

const UNCOMPRESSED_DISPATCH: u8 = 0x41;
const FIRST_FRAGMENT_HEADER_SIZE: usize = 4;
const SUBSEQUENT_FRAGMENT_HEADER_SIZE: usize = 5;

impl<M: UpperLayerMessage> Ipv6Packet<M> {
    /// Encodes the packet as a 6LoWPAN payload.
    pub fn encode(&self) -> Vec<u8> {
        if self.encoding == Encoding::Uncompressed {
            return [vec![UNCOMPRESSED_DISPATCH], self.encode_ipv6()].concat();
        }
        self.to_datagram()
            .compress_headers(&Compression { uses_lorh: self.encoding == Encoding::Lorh, ..Compression::default() })
            .bytes
    }
}

impl CompressedDatagram {
    /// Returns payloads of at most `max_length` bytes: the whole packet, or its fragments with `tag`. The result is
    /// `None` if the compressed headers do not fit in one fragment.
    pub fn fit_to_frames(self, max_length: usize, tag: u16) -> Option<Vec<Vec<u8>>> {
        let Self { bytes, header_length, datagram_size } = self;
        if bytes.len() <= max_length {
            return Some(vec![bytes]);
        }
        let max_first_length = max_length.checked_sub(FIRST_FRAGMENT_HEADER_SIZE)?;
        let first_size = datagram_size.checked_sub(bytes.len() - max_first_length)? / 8 * 8;
        let first_length =
            (bytes.len() + first_size).checked_sub(datagram_size).filter(|length| *length >= header_length)?;
        let size = max_length.checked_sub(SUBSEQUENT_FRAGMENT_HEADER_SIZE).filter(|size| *size >= 8)? / 8 * 8;
        Some(build_fragments(bytes.split_at(first_length), datagram_size, tag, size))
    }
}

impl<M: UpperLayerMessage> From<Ipv6Packet<M>> for Vec<u8> {
    fn from(packet: Ipv6Packet<M>) -> Self {
        packet.encode()
    }
}

impl<M: UpperLayerMessage> From<&Ipv6Packet<M>> for Vec<u8> {
    fn from(packet: &Ipv6Packet<M>) -> Self {
        packet.encode()
    }
}

/// Elides the prefixes of the two global addresses in `iphc_payload`, and refers to context `id` for them.
pub fn compress_with_context(id: u8, iphc_payload: impl Into<Vec<u8>>) -> Vec<u8> {
    let bytes = iphc_payload.into();
    let (inline, rest) = bytes[2..].split_at(2);
    [&[bytes[0], 0xd5, id << 4 | id], inline, &rest[8..16], &rest[24..]].concat()
}

pub fn first_fragment(datagram_size: usize, tag: u16, bytes: &[u8]) -> Vec<u8> {
    [&(0xc000 | datagram_size as u16).to_be_bytes(), &tag.to_be_bytes(), bytes].concat()
}

/// `offset` is in bytes.
pub fn subsequent_fragment(datagram_size: usize, tag: u16, offset: usize, bytes: &[u8]) -> Vec<u8> {
    [&(0xe000 | datagram_size as u16).to_be_bytes()[..], &tag.to_be_bytes(), &[(offset / 8) as u8], bytes].concat()
}

/// Splits a 6LoWPAN `payload` into fragments. `datagram_size` and `fragment_size` count uncompressed bytes.
pub fn split_into_fragments(payload: &[u8], datagram_size: usize, tag: u16, fragment_size: usize) -> Vec<Vec<u8>> {
    build_fragments(payload.split_at(payload.len() + fragment_size - datagram_size), datagram_size, tag, fragment_size)
}

/// Puts `first` in the first fragment, and `rest` in subsequent fragments of `size` bytes.
fn build_fragments((first, rest): (&[u8], &[u8]), datagram_size: usize, tag: u16, size: usize) -> Vec<Vec<u8>> {
    let offsets = (datagram_size - rest.len()..).step_by(size);
    let subsequent =
        rest.chunks(size).zip(offsets).map(|(bytes, offset)| subsequent_fragment(datagram_size, tag, offset, bytes));
    [first_fragment(datagram_size, tag, first)].into_iter().chain(subsequent).collect()
}

/// A mesh header with the extended addresses of the nodes `src` and `dst`.
pub fn mesh_header(src: u8, dst: u8, hops_left: u8) -> Vec<u8> {
    [&[0x80 | hops_left][..], &node_eui64(src).to_be_bytes(), &node_eui64(dst).to_be_bytes()].concat()
}
