//! A PHY payload with its reception metadata.

use crate::{Duration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The airtime of one byte at 2.4 GHz.
const BYTE_AIRTIME: Duration = Duration::from_micros(32);
/// The largest frame at 2.4 GHz, in bytes.
const MAX_FRAME_SIZE: usize = 127;
/// The length byte and the FCS.
const PHY_OVERHEAD_BYTES: i64 = 3;

/// One captured frame, decapsulated but not dissected.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    /// The record number in its source, from 1. The numbers of filtered and non-802.15.4 records are skipped.
    pub number: u64,
    /// Microseconds since 1970, on the sniffer's clock.
    #[serde(rename = "time_us")]
    pub time: Timestamp,
    pub timing: Timing,
    pub origin: FrameOrigin,
    pub trailer: Trailer,
    /// True if the capture contains only the start of the frame.
    pub truncated: bool,
    pub channel: Option<u16>,
    pub rssi_dbm: Option<i16>,
    pub lqi: Option<u8>,
    /// The absolute slot number, if the sniffer reports it.
    pub asn: Option<u64>,
    pub slot_length_us: Option<u32>,
    /// The MAC frame with its trailer, or an IPv6 packet.
    pub data: Vec<u8>,
}

impl Frame {
    /// Returns `data` without the trailer. An undeclared trailer is assumed to be present.
    pub fn mac_frame(&self) -> &[u8] {
        &self.data[..self.data.len().saturating_sub(self.trailer.size())]
    }
}

/// The timestamp properties that a source declares. The dissector also measures them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub mark: TimeMark,
    /// The known timestamp error of the source, or 0 if it declares none.
    pub uncertainty_us: u32,
}

/// The instant that a timestamp marks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeMark {
    /// Not specified, as in a capture file.
    #[default]
    #[serde(rename = "unstated")]
    Unspecified,
    /// The end of the start-of-frame delimiter, on the radio's clock.
    Delimiter,
    /// The time at which the host received the frame, after the end of the transmission.
    Arrival,
}

/// The kind of data in a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[serde(rename = "Origin")]
pub enum FrameOrigin {
    /// A MAC frame that a radio captured.
    #[default]
    #[serde(rename = "air")]
    Radio,
    /// A real 6LoWPAN payload with a MAC header that software generated.
    #[serde(rename = "invented_header")]
    SyntheticHeader,
    /// An IPv6 packet with no MAC frame.
    Ipv6,
    /// A MAC frame that a radio captured on a channel page other than 0.
    #[serde(rename = "air_on_page")]
    RadioOnPage(u8),
}

impl FrameOrigin {
    /// The origin of a frame that a radio captured on `channel_page`.
    pub fn from_channel_page(channel_page: u8) -> Self {
        if channel_page == 0 { Self::Radio } else { Self::RadioOnPage(channel_page) }
    }

    /// The channel page, if the sniffer reports one other than 0.
    pub fn channel_page(self) -> Option<u8> {
        if let Self::RadioOnPage(channel_page) = self { Some(channel_page) } else { None }
    }
}

/// The bytes that follow the MAC frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trailer {
    /// No trailer. The FCS status is unknown.
    #[default]
    None,
    /// No trailer. The radio delivers only frames with a valid FCS.
    CheckedByRadio,
    /// The 16-bit FCS as received.
    Fcs16,
    /// The 32-bit FCS as received.
    Fcs32,
    /// The format of TI radios: RSSI, then a CRC-valid bit and a correlation value.
    Ti,
    /// Two bytes without information: padding, or an FCS that the host computed.
    #[serde(rename = "filler")]
    Padding,
    /// Two bytes of unknown format. Link type 195 specifies an FCS, but writers also store a TI trailer or padding.
    Undeclared,
}

impl Trailer {
    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::None | Self::CheckedByRadio => 0,
            Self::Fcs16 | Self::Ti | Self::Padding | Self::Undeclared => 2,
            Self::Fcs32 => 4,
        }
    }
}

/// Computes the 16-bit FCS of `mac_frame`, in transmission order.
pub fn compute_fcs16(mac_frame: &[u8]) -> [u8; 2] {
    static KERMIT: crc::Crc<u16, crc::Table<16>> = crc::Crc::<u16, crc::Table<16>>::new(&crc::CRC_16_KERMIT);
    KERMIT.checksum(mac_frame).to_le_bytes()
}

/// The time from the start-of-frame delimiter to the end of a frame of `size` bytes.
/// Returns `None` if `size` or `channel` excludes the 2.4 GHz PHY.
#[inline]
pub fn compute_airtime(size: usize, channel: Option<u16>) -> Option<Duration> {
    let is_at_2_4_ghz = size <= MAX_FRAME_SIZE && channel.is_none_or(|channel| (11..=26).contains(&channel));
    is_at_2_4_ghz.then(|| BYTE_AIRTIME * (size as i64 + PHY_OVERHEAD_BYTES))
}
