//! Decides from their content whether frames without a valid FCS end in payload or in a two-byte trailer.
//!
//! The frames are dissected twice: with their last two bytes (whole), and without them (stripped).

use std::cmp::Ordering;

use frame::{Event, Frame, Trailer};

use crate::packet::{ChecksumStatus, Fragment, Kind, Packet};
use crate::{Dissector, DissectorConfig, Output};

/// Every fragment except the last has a multiple of this many bytes (RFC 4944 §5.3).
const FRAGMENT_ALIGNMENT: u16 = 8;

/// How strongly the content of a frame confirms its length, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LengthEvidence {
    Malformed,
    WellFormed,
    AlignedFragment,
    /// The frame ends where an IE length or a datagram size specifies.
    ExactLength,
    /// A checksum or a MIC verifies.
    Verified,
}

impl LengthEvidence {
    fn from_packet(packet: &Packet) -> Self {
        let Some(mac) = &packet.mac else { return Self::Malformed };
        let is_mic_verified = mac.security.as_ref().is_some_and(|security| security.nonce.is_some());
        // Two zero bytes are a well-formed header IE, so an unknown IE is not evidence.
        let last_ie = mac.payload_ies.last().or(mac.header_ies.last());
        let ends_in_known_ie = last_ie.is_some_and(|ie| ie.content.is_none())
            && mac.payload_length.is_none()
            && packet.kind != Kind::Encrypted;
        if is_mic_verified || packet.checksum() == ChecksumStatus::Ok {
            Self::Verified
        } else if !packet.errors.is_empty() {
            Self::Malformed
        } else if let Some(fragment) = packet.lowpan.as_ref().and_then(|lowpan| lowpan.fragment.as_ref()) {
            Self::from_fragment(fragment)
        } else if ends_in_known_ie {
            Self::ExactLength
        } else {
            Self::WellFormed
        }
    }

    fn from_fragment(fragment: &Fragment) -> Self {
        let end = fragment.offset.saturating_add(fragment.uncompressed_length.unwrap_or(fragment.length));
        match end.cmp(&fragment.size) {
            _ if fragment.recovery.is_some() => Self::WellFormed,
            Ordering::Equal => Self::ExactLength,
            Ordering::Less if end.is_multiple_of(FRAGMENT_ALIGNMENT) => Self::AlignedFragment,
            Ordering::Less => Self::WellFormed,
            Ordering::Greater => Self::Malformed,
        }
    }
}

/// The numbers of frames that are evidence for and against a trailer.
#[derive(Clone, Copy, Default)]
pub(super) struct Votes {
    pub(super) stripped_count: usize,
    whole_count: usize,
}

impl Votes {
    /// Returns `None` if neither result has a supermajority.
    fn has_trailer(self) -> Option<bool> {
        let total = self.stripped_count + self.whole_count;
        (total > 0 && is_supermajority(self.stripped_count.max(self.whole_count), total))
            .then_some(self.stripped_count > self.whole_count)
    }
}

/// The comparison of the two dissections of a sample of frames.
#[derive(Default)]
pub(super) struct TrailerEvidence {
    /// From checksums and MICs.
    pub(super) integrity_votes: Votes,
    length_votes: Votes,
    pub(super) foreign_count: usize,
}

impl TrailerEvidence {
    pub(super) fn collect(frames: &[Frame], config: &DissectorConfig) -> Self {
        let mut evidence = Self::default();
        let [whole_packets, stripped_packets] =
            [Trailer::None, Trailer::Padding].map(|trailer| dissect_with_trailer(frames, trailer, config));
        for (whole, stripped) in whole_packets.iter().zip(&stripped_packets) {
            evidence.record_frame(whole, stripped);
        }
        evidence
    }

    /// Returns `None` if the content does not decide. Integrity checks take precedence, because a node may send wrong
    /// lengths.
    pub(super) fn has_trailer(&self) -> Option<bool> {
        self.integrity_votes.has_trailer().or(self.length_votes.has_trailer())
    }

    fn record_frame(&mut self, whole: &Packet, stripped: &Packet) {
        self.foreign_count += usize::from(stripped.kind == Kind::Foreign);
        let [whole_evidence, stripped_evidence] = [whole, stripped].map(LengthEvidence::from_packet);
        let is_verified = whole_evidence.max(stripped_evidence) == LengthEvidence::Verified;
        let votes = if is_verified { &mut self.integrity_votes } else { &mut self.length_votes };
        match whole_evidence.cmp(&stripped_evidence) {
            Ordering::Greater => votes.whole_count += 1,
            Ordering::Less => votes.stripped_count += 1,
            Ordering::Equal => votes.stripped_count += usize::from(ends_before_trailer(whole, stripped)),
        }
    }
}

/// Whether the Payload Length of an uncompressed IPv6 header excludes the last two bytes of the frame.
fn ends_before_trailer(whole: &Packet, stripped: &Packet) -> bool {
    let get_length = |packet: &Packet| packet.ipv6.as_ref().map(|ipv6| ipv6.payload_length);
    stripped.errors.is_empty()
        && get_length(stripped).is_some_and(|length| length > 0 && get_length(whole) == Some(length))
}

/// Returns one packet for each of `frames`. Their order does not depend on `trailer`.
fn dissect_with_trailer(frames: &[Frame], trailer: Trailer, config: &DissectorConfig) -> Vec<Packet> {
    let events = frames.iter().map(|frame| (0, Event::Frame(Frame { trailer, ..frame.clone() })));
    let mut packets: Vec<_> =
        Dissector::dissect_all(config, events).into_iter().filter_map(Output::into_packet).collect();
    packets.sort_by_key(|packet| packet.number);
    packets
}

pub(super) fn is_supermajority(count: usize, total: usize) -> bool {
    4 * count >= 3 * total
}
