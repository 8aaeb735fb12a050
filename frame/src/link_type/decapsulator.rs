//! Extracts the frame from a record, according to the link type.

use super::record::Record;
use super::tap_clock::TapClock;
use super::unsupported::UnsupportedFormat;
use super::zep::ZepClock;
use super::{network, tap};
use crate::{Frame, Trailer};

/// Preamble, start-of-frame delimiter and length.
const PHY_HEADER_BYTES: usize = 6;

/// The link types that can carry an 802.15.4 frame or an IPv6 packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkType {
    Ethernet,
    /// The loopback interface of macOS and the BSDs.
    Loopback,
    RawIp,
    Cooked,
    CookedV2,
    WithFcs,
    WithPhyHeader,
    NoFcs,
    Tap,
}

impl LinkType {
    pub(crate) const IPV6_NUMBER: u16 = 229;
    pub const NO_FCS_NUMBER: u16 = 230;
    pub const TAP_NUMBER: u16 = 283;

    /// Converts a link type number from a capture file or from libpcap. Returns `None` if it is not supported.
    pub fn from_number(number: u16) -> Option<Self> {
        Some(match number {
            1 => Self::Ethernet,
            0 | 108 => Self::Loopback,
            // 12 and 14 are libpcap's internal values for raw IP, which some writers store in files.
            12 | 14 | 101 | 228 | Self::IPV6_NUMBER => Self::RawIp,
            113 => Self::Cooked,
            276 => Self::CookedV2,
            195 => Self::WithFcs,
            215 => Self::WithPhyHeader,
            Self::NO_FCS_NUMBER => Self::NoFcs,
            Self::TAP_NUMBER => Self::Tap,
            _ => return None,
        })
    }
}

/// The result of decoding a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecapsulatedRecord {
    /// An 802.15.4 frame, or an IPv6 packet that contains none. `Frame::number` is not set.
    Frame(Frame),
    OtherTraffic,
    /// The first record of a format that is not decoded. Later ones are `OtherTraffic`.
    Unsupported(UnsupportedFormat),
    /// The link type always carries a frame, but the link-layer header is invalid.
    Malformed,
}

/// Removes the link-layer headers from the records of one interface.
#[derive(Clone, Debug)]
pub struct Decapsulator {
    link_type: LinkType,
    zep_clock: ZepClock,
    tap_clock: TapClock,
    has_unsupported_records: bool,
}

impl Decapsulator {
    pub fn new(link_type: LinkType, zep_clock: ZepClock) -> Self {
        Self { link_type, zep_clock, tap_clock: TapClock::default(), has_unsupported_records: false }
    }

    #[inline]
    pub fn decode_record(&mut self, record: Record<'_>) -> DecapsulatedRecord {
        let or_malformed =
            |frame: Option<Frame>| frame.map_or(DecapsulatedRecord::Malformed, DecapsulatedRecord::Frame);
        let mut or_other = |content: Option<DecapsulatedRecord>| match content {
            Some(DecapsulatedRecord::Unsupported(_)) if std::mem::replace(&mut self.has_unsupported_records, true) => {
                DecapsulatedRecord::OtherTraffic
            }
            content => content.unwrap_or(DecapsulatedRecord::OtherTraffic),
        };
        let clock = &mut self.zep_clock;
        match self.link_type {
            LinkType::Tap => or_malformed(tap::parse(record, &mut self.tap_clock)),
            LinkType::WithFcs => DecapsulatedRecord::Frame(record.to_frame(Trailer::Undeclared)),
            LinkType::NoFcs => DecapsulatedRecord::Frame(record.to_frame(Trailer::None)),
            LinkType::WithPhyHeader => {
                or_malformed(record.strip_header(PHY_HEADER_BYTES).map(|payload| payload.to_frame(Trailer::Undeclared)))
            }
            LinkType::Ethernet => or_other(network::decode_ethernet(record, clock)),
            LinkType::Loopback => or_other(network::decode_loopback(record, clock)),
            LinkType::RawIp => or_other(network::decode_ip(record, clock)),
            LinkType::Cooked => or_other(network::decode_cooked(record, &network::COOKED_V1, clock)),
            LinkType::CookedV2 => or_other(network::decode_cooked(record, &network::COOKED_V2, clock)),
        }
    }
}
