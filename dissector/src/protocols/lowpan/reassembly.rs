//! Reassembles fragments (RFC 4944 §5.3, RFC 8931).
//!
//! Whether a sender counts compressed or uncompressed bytes, the compressed packet is the concatenation of its
//! fragments. This module therefore checks only that the subsequent fragments are contiguous up to the datagram size,
//! and how the second fragment's offset matches the first fragment's length.

use frame::{Duration, Timestamp};

use crate::packet::Fragment;
use crate::protocols::frame_info::{FrameInfo, LinkEndpoints};
use crate::protocols::generational_map::GenerationalMap;
use crate::protocols::reader::saturate_to_u16;

/// At least this many datagrams can be in reassembly at once, and at most twice as many.
const BUFFER_CAPACITY: usize = 512;
/// Only recoverable fragments can encode a larger size.
const MAX_DATAGRAM_SIZE: usize = 4096;
const MAX_FRAGMENTS: usize = 256;
/// The maximum reassembly timeout of RFC 4944, measured here from the most recent fragment.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The maximum difference between the MAC sequence numbers of consecutive fragments that were queued together.
const MAX_SEQUENCE_STEP: u8 = 4;
/// A gap of at least this size after the first fragment means that a fragment was not captured.
const MIN_FRAGMENT_SIZE: usize = 48;
/// A fragment that is at least this many bytes shorter than the first fragment is probably the last one.
const LAST_FRAGMENT_MARGIN: usize = 16;

#[derive(Default)]
pub(in crate::protocols) struct Reassembler {
    buffers: GenerationalMap<DatagramKey, ReassemblyBuffer, BUFFER_CAPACITY>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DatagramKey {
    network: Option<u32>,
    /// Separates the copies that a mesh-under forwarder sends from those of the originator.
    mac_endpoints: LinkEndpoints,
    endpoints: LinkEndpoints,
    tag: u16,
    /// `None` for recoverable fragments.
    size: Option<u16>,
}

struct StoredFragment {
    offset: usize,
    bytes: Vec<u8>,
    frame_number: u64,
    seq: Option<u8>,
}

impl StoredFragment {
    fn end(&self) -> usize {
        self.offset + self.bytes.len()
    }
}

/// The header values of the first fragment.
#[derive(Clone, Copy, Default)]
struct FirstFragmentInfo {
    size: usize,
    uncompressed_length: usize,
    has_lorh: bool,
    is_recoverable: bool,
}

/// The fragments of one datagram.
#[derive(Default)]
pub(in crate::protocols) struct ReassemblyBuffer {
    /// Sorted by offset.
    fragments: Vec<StoredFragment>,
    first_info: Option<FirstFragmentInfo>,
    last_update: Timestamp,
    /// Whether fragments of two datagrams were received with this tag.
    is_mixed: bool,
    /// The offset of the fragment that completed the datagram.
    completed_by: Option<usize>,
}

/// How the second fragment's offset matches the first fragment's length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::protocols) enum OffsetMatch {
    /// The offset equals the uncompressed length.
    Exact,
    /// The offset cannot be checked, because no RFC defines the uncompressed size of a 6LoRH.
    Plausible,
    /// The offset equals the compressed length.
    CompressedSize,
    /// The offset minus the compressed length.
    Gap(i16),
    /// The offset is exact, but the last fragment is not full and ends this many bytes before the datagram size.
    ExcessSize(u16),
}

/// Concatenated fragments that may form one packet.
pub(in crate::protocols) struct AssembledPacket {
    pub bytes: Vec<u8>,
    pub frames: Vec<u64>,
    pub offset_match: OffsetMatch,
    /// Whether the fragments form one packet even if its checksum does not verify.
    pub is_unambiguous: bool,
    /// Whether more fragments may follow. Only a valid checksum then shows that the packet is complete.
    pub may_continue: bool,
}

impl Reassembler {
    /// Stores a fragment and returns the buffer of its datagram. The `header` of a first fragment must have its
    /// uncompressed length set.
    pub(in crate::protocols) fn add_fragment(
        &mut self,
        frame: &FrameInfo,
        endpoints: LinkEndpoints,
        header: &Fragment,
        has_lorh: bool,
        bytes: &[u8],
    ) -> &mut ReassemblyBuffer {
        let is_recoverable = header.recovery.is_some();
        let size = (!is_recoverable).then_some(header.size);
        let key =
            DatagramKey { network: frame.network, mac_endpoints: frame.endpoints, endpoints, tag: header.tag, size };
        let buffer = self.buffers.get_or_insert_with(key, ReassemblyBuffer::default);
        if frame.time.abs_diff(buffer.last_update) > TIMEOUT {
            *buffer = ReassemblyBuffer::default();
        }
        buffer.last_update = frame.time;
        let fragment = StoredFragment {
            offset: header.offset.into(),
            bytes: bytes.to_vec(),
            frame_number: frame.number,
            seq: frame.seq,
        };
        if fragment.end() <= MAX_DATAGRAM_SIZE {
            buffer.insert(fragment);
            if let Some(uncompressed_length) = header.uncompressed_length {
                buffer.first_info = Some(FirstFragmentInfo {
                    size: header.size.into(),
                    uncompressed_length: uncompressed_length.into(),
                    has_lorh,
                    is_recoverable,
                });
            }
        }
        buffer
    }
}

impl ReassemblyBuffer {
    fn insert(&mut self, fragment: StoredFragment) {
        let same_offset = self.fragments.iter().find(|stored| stored.offset == fragment.offset);
        let is_duplicate = same_offset.is_some_and(|stored| stored.bytes == fragment.bytes);
        let is_retransmission = is_duplicate && same_offset.is_some_and(|stored| stored.seq == fragment.seq);
        let is_after_completion =
            self.completed_by.is_some_and(|offset| !(is_retransmission && offset == fragment.offset));
        let is_other_datagram = fragment.offset == 0 && same_offset.is_some() && !is_duplicate;
        if is_after_completion || is_other_datagram || self.fragments.len() >= MAX_FRAGMENTS {
            let is_mixed = self.is_mixed || (same_offset.is_some() && !is_duplicate);
            *self = Self { last_update: self.last_update, is_mixed, ..Self::default() };
        }
        let previous_count = self.fragments.len();
        let overlaps = |stored: &StoredFragment| {
            stored.offset > 0 && fragment.offset > 0 && stored.offset < fragment.end() && fragment.offset < stored.end()
        };
        self.fragments.retain(|stored| stored.offset != fragment.offset && !overlaps(stored));
        self.is_mixed |= self.fragments.len() < previous_count && !is_duplicate;
        self.fragments.insert(self.fragments.partition_point(|stored| stored.offset < fragment.offset), fragment);
    }

    /// Returns `None` if a fragment is known to be missing.
    pub(in crate::protocols) fn assemble(&self) -> Option<AssembledPacket> {
        let (first_info, (first, later)) = (self.first_info?, self.fragments.split_first()?);
        let end = later.last().map_or(first_info.size, StoredFragment::end);
        if !later.windows(2).all(|pair| pair[0].end() == pair[1].offset) {
            return None;
        }
        let offset_match =
            match first_info.match_offset(first.bytes.len(), later.first().map(|second| second.offset))? {
                offset_match if end >= first_info.size => offset_match,
                OffsetMatch::Exact if later.last()?.bytes.len() + LAST_FRAGMENT_MARGIN <= first.bytes.len() => {
                    OffsetMatch::ExcessSize(saturate_to_u16(first_info.size - end))
                }
                _ => return None,
            };
        let is_queued_together = self.fragments.windows(2).all(|pair| match (pair[0].seq, pair[1].seq) {
            (Some(earlier), Some(later)) => later.wrapping_sub(earlier) <= MAX_SEQUENCE_STEP,
            _ => true,
        });
        // With a sender that counts compressed bytes, a first fragment can cover the datagram size by coincidence.
        let may_continue = later.is_empty()
            && !first_info.is_recoverable
            && first.bytes.len() < first_info.size
            && first.bytes.len().is_multiple_of(8);
        Some(AssembledPacket {
            bytes: self.fragments.iter().map(|fragment| &fragment.bytes[..]).collect::<Vec<_>>().concat(),
            frames: self.fragments.iter().map(|fragment| fragment.frame_number).collect(),
            offset_match,
            may_continue,
            is_unambiguous: offset_match == OffsetMatch::Exact
                && end == first_info.size
                && is_queued_together
                && !may_continue
                && !self.is_mixed,
        })
    }

    /// Records that the fragment at `offset` completed the packet, so that its retransmissions complete it too.
    pub(in crate::protocols) fn mark_complete(&mut self, offset: u16) {
        self.completed_by = Some(offset.into());
    }
}

impl FirstFragmentInfo {
    fn match_offset(self, compressed_length: usize, second_offset: Option<usize>) -> Option<OffsetMatch> {
        let offset = second_offset.unwrap_or(self.size);
        if self.is_recoverable {
            return (offset == compressed_length).then_some(OffsetMatch::Exact);
        }
        match second_offset {
            _ if offset == self.uncompressed_length => Some(OffsetMatch::Exact),
            _ if offset == compressed_length => Some(OffsetMatch::CompressedSize),
            None => None,
            Some(_) if self.has_lorh && offset > self.uncompressed_length => Some(OffsetMatch::Plausible),
            Some(_) if offset >= self.uncompressed_length + MIN_FRAGMENT_SIZE => None,
            Some(_) => Some(OffsetMatch::Gap(i16::try_from(offset).ok()? - i16::try_from(compressed_length).ok()?)),
        }
    }
}
