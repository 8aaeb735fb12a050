//! The 6LoWPAN adaptation layer (RFC 4944, 6282, 8025, 8138, 8931).

pub(super) mod context;
pub(super) mod framing;
mod hc1;
mod iphc;
mod lorh;
pub(super) mod network;
mod nhc;
pub(super) mod reassembly;

use std::slice::Chunks;

use smallvec::SmallVec;

use self::context::ContextTable;
use super::frame_info::LinkEndpoints;
use super::ipv6::{self, Datagram};
use super::reader::{ReadResult, Reader};
use crate::Address;
use crate::packet::{Dispatch, Lowpan};

const ESCAPE: u8 = 0x40;
const UNCOMPRESSED: u8 = 0x41;
const HC1: u8 = 0x42;
/// Depth-First Forwarding (RFC 6971).
const DFF: u8 = 0x43;
const PAGE_0: u8 = 0xf0;
const PAGE_1: u8 = 0xf1;
/// Page 14 is ICN LoWPAN (RFC 9139), and page 15 is for experiments (RFC 8025).
const PAGE_14: u8 = 0xfe;

const LINK_LOCAL: u128 = frame::LINK_LOCAL_PREFIX.to_bits();

/// The entries of SRH-6LoRHs whose compression reference has not been read yet.
type PendingRoutes<'a> = SmallVec<Chunks<'a, u8>, 2>;

/// Whether the dispatch byte `first` indicates another protocol: NALP, ESC, or a page above 1.
pub(super) fn is_other_protocol(first: u8) -> bool {
    first <= ESCAPE || first > PAGE_1
}

/// Decompresses a complete packet. `reader` is at its page dispatch or its IPv6 header.
pub(super) fn decompress<'a>(
    reader: Reader<'a>,
    endpoints: LinkEndpoints,
    table: &ContextTable,
    lowpan: &mut Lowpan,
) -> Datagram<'a> {
    let mut decompressor = Decompressor::new(reader, endpoints, table, lowpan);
    let result = decompressor.read_compressed_headers();
    let Decompressor { mut datagram, reader, .. } = decompressor;
    let result = result.and_then(|next| match next {
        NextHeader::Inline(protocol) => datagram.read_inline(protocol, reader.rest()),
        NextHeader::UdpPayload => {
            datagram.ipv6.protocol = ipv6::UDP;
            datagram.set_payload(reader.rest());
            Ok(())
        }
        NextHeader::Undecoded => Ok(()),
    });
    datagram.record_error(result);
    datagram
}

/// Reads the compressed headers of a first fragment, and returns the fragment's uncompressed length. That is
/// `None` if a header is not decoded.
pub(super) fn measure_first_fragment(
    reader: Reader<'_>,
    endpoints: LinkEndpoints,
    table: &ContextTable,
    lowpan: &mut Lowpan,
) -> ReadResult<Option<usize>> {
    let mut decompressor = Decompressor::new(reader, endpoints, table, lowpan);
    let is_decoded = !matches!(decompressor.read_compressed_headers()?, NextHeader::Undecoded);
    Ok(is_decoded.then(|| decompressor.uncompressed_size + decompressor.reader.rest().len()))
}

/// The data that follows the compressed headers.
enum NextHeader {
    Inline(u8),
    UdpPayload,
    /// A header that IANA has assigned, and that this module does not decode.
    Undecoded,
}

/// The state of one pass over compressed headers.
struct Decompressor<'a, 'b> {
    reader: Reader<'a>,
    table: &'b ContextTable,
    lowpan: &'b mut Lowpan,
    datagram: Datagram<'a>,
    /// The interface identifiers from the enclosing header, for elided addresses.
    src_iid: Option<u64>,
    dst_iid: Option<u64>,
    endpoints: LinkEndpoints,
    routes: PendingRoutes<'a>,
    /// The uncompressed size of the headers read so far, without 6LoRHs.
    uncompressed_size: usize,
}

impl<'a, 'b> Decompressor<'a, 'b> {
    fn new(reader: Reader<'a>, endpoints: LinkEndpoints, table: &'b ContextTable, lowpan: &'b mut Lowpan) -> Self {
        let (src_iid, dst_iid) =
            (endpoints.src.map(Address::interface_identifier), endpoints.dst.map(Address::interface_identifier));
        let (datagram, routes) = Default::default();
        Self { reader, table, lowpan, datagram, src_iid, dst_iid, endpoints, routes, uncompressed_size: 0 }
    }

    fn read_compressed_headers(&mut self) -> ReadResult<NextHeader> {
        let mut in_page_1 = false;
        loop {
            match self.reader.peek().ok_or_else(|| self.reader.make_error("the packet ends before its IPv6 header"))? {
                0x60..=0x7f => return self.read_iphc_chain(),
                first @ 0x80..=0x9f if in_page_1 && self.reader.rest().get(1) == Some(&lorh::PROJECTED_RPI) => {
                    self.lowpan.headers.push(Dispatch::ProjectedRpi);
                    return Ok(self.record_undecoded_header(first));
                }
                0x80..=0xbf if in_page_1 => self.read_lorh()?,
                first @ (ESCAPE | DFF) if !in_page_1 => return Ok(self.record_undecoded_header(first)),
                first @ PAGE_14.. => return Ok(self.record_undecoded_header(first)),
                PAGE_0 => in_page_1 = self.read_dispatch(Dispatch::Page0).map(|()| false)?,
                PAGE_1 => in_page_1 = self.read_dispatch(Dispatch::Page1).map(|()| true)?,
                UNCOMPRESSED => {
                    return self.read_dispatch(Dispatch::Uncompressed).map(|()| NextHeader::Inline(ipv6::IPV6));
                }
                HC1 => return self.read_dispatch(Dispatch::Hc1).and_then(|()| self.read_hc1()),
                other => self.read_misplaced_header(other)?,
            }
        }
    }

    fn record_undecoded_header(&mut self, first: u8) -> NextHeader {
        self.lowpan.undecoded_header = Some(first);
        NextHeader::Undecoded
    }

    fn read_dispatch(&mut self, dispatch: Dispatch) -> ReadResult<()> {
        self.lowpan.headers.push(dispatch);
        self.reader.read_u8("the dispatch").map(drop)
    }

    /// A mesh or broadcast header is out of order here, but the packet can still be decoded.
    fn read_misplaced_header(&mut self, dispatch: u8) -> ReadResult<()> {
        if !framing::read_mesh_or_broadcast(&mut self.reader, self.lowpan)? {
            return Err(self.reader.make_error(format!("dispatch {dispatch:#04x} is not valid at this position")));
        }
        self.endpoints = framing::resolve_endpoints(self.lowpan, self.endpoints);
        (self.src_iid, self.dst_iid) = (
            self.endpoints.src.map(Address::interface_identifier),
            self.endpoints.dst.map(Address::interface_identifier),
        );
        Ok(())
    }
}
