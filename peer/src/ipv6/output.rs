//! Routes, compresses and fragments outgoing packets.

use encoder::compression::{CompressedDatagram, Compression};
use encoder::datagram::Datagram;
use encoder::icmpv6::ICMPV6;
use frame::Address;

use crate::ReferenceNode;
use crate::tsch::{FrameContent, compute_max_payload_length};

/// The type and the code of a DIO.
const DIO_HEADER: [u8; 2] = [155, 1];
/// The datagram size of a fragment has 11 bits.
const MAX_DATAGRAM_SIZE: usize = 2047;

impl ReferenceNode {
    /// Sends a packet that this node originates.
    pub(crate) fn send_packet(&mut self, mut datagram: Datagram) {
        match self.route_packet(&mut datagram) {
            Some(next_hop) => self.transmit_packet(&datagram, next_hop, self.context.profile().lorh),
            None => self.context.print_line(format!("no route to {}", datagram.header.dst)),
        }
    }

    /// Adds the RPL headers to a packet that this node originates. Returns the next hop.
    pub(super) fn route_packet(&self, datagram: &mut Datagram) -> Option<Address> {
        let (destination, profile) = (datagram.header.dst, self.context.profile());
        if destination.is_multicast() {
            Some(Address::BROADCAST)
        } else if destination.is_unicast_link_local() {
            Some(profile.resolve_node(destination))
        } else {
            datagram.rpi = self.rpl.create_rpi(&self.context);
            self.rpl.parent().or_else(|| {
                datagram.route = self.rpl.find_source_route(destination, self.context.now)?;
                Some(profile.resolve_node(datagram.route.first().copied().unwrap_or(destination)))
            })
        }
    }

    pub(crate) fn compress_packet(
        &self,
        datagram: &Datagram,
        next_hop: Address,
        uses_lorh: bool,
    ) -> CompressedDatagram {
        let profile = self.context.profile();
        datagram.compress_headers(&Compression {
            uses_lorh,
            is_compact: true,
            context: profile.context.then_some(profile.prefix),
            link_addresses: Some([self.context.address, next_hop]),
        })
    }

    /// Returns the payloads of the frames, each of at most `max_length` bytes. The default `tag` is the next one.
    pub(crate) fn fragment_packet(
        &mut self,
        mut compressed: CompressedDatagram,
        mut max_length: usize,
        tag: Option<u16>,
    ) -> Option<Vec<Vec<u8>>> {
        let profile = self.context.profile();
        if profile.compressed_fragment_sizes {
            compressed.datagram_size = compressed.bytes.len();
        }
        if compressed.bytes.len() > max_length {
            max_length = max_length.min(profile.max_fragment_bytes.into());
            self.fragment_tag = self.fragment_tag.wrapping_add(1);
        }
        (compressed.datagram_size <= MAX_DATAGRAM_SIZE).then_some(())?;
        compressed.fit_to_frames(max_length, tag.unwrap_or(self.fragment_tag))
    }

    pub(super) fn transmit_packet(&mut self, datagram: &Datagram, next_hop: Address, uses_lorh: bool) {
        let compressed = self.compress_packet(datagram, next_hop, uses_lorh);
        let payloads = self.fragment_packet(compressed, compute_max_payload_length(next_hop, &self.context), None);
        let is_dio = datagram.payload.next_header == ICMPV6 && datagram.payload.bytes.starts_with(&DIO_HEADER);
        let to_content = if is_dio && next_hop == Address::BROADCAST {
            self.tsch.queue.remove_dio();
            FrameContent::Dio
        } else {
            FrameContent::Lowpan
        };
        let problem = match payloads {
            Some(payloads) if self.tsch.queue.push_frames(next_hop, payloads.iter().cloned().map(to_content)) => return,
            Some(_) => "the queue is full",
            None => "it cannot be fragmented",
        };
        self.context.print_line(format!("dropped a packet to {}: {problem}", datagram.header.dst));
    }
}
