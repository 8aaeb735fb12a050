//! An OpenThread radio co-processor (RCP) in promiscuous mode. It uses the Spinel protocol over HDLC.
//!
//! A message is a header with a transaction id (TID), a command, a property and a value. A response has the TID of its
//! request, and either the property's value or an error status.

use std::ops::RangeInclusive;

use frame::{Frame, Timestamp, Trailer};

use super::device_clock::{ARRIVAL_TIMING, DeviceClock};
use super::hdlc;
use super::protocol::{CHANNELS_2_4_GHZ, SerialMessage, SerialProtocol, split_at_delimiter};

const RESERVED_BYTES: [u8; 3] = [hdlc::XON, hdlc::XOFF, 0xf8];
/// More than a maximum-length frame and its metadata with every byte escaped.
const MAX_MESSAGE_BYTES: usize = 1024;

const HEADER_FLAG: u8 = 0x80;
const HEADER_FLAG_MASK: u8 = 0xc0;
const TID_MASK: u8 = 0x0f;
const NOTIFICATION_TID: u8 = 0;
const QUERY_TID: u8 = 1;
const PHY_TID: u8 = 2;
const PROMISCUOUS_TID: u8 = 3;
const CHANNEL_TID: u8 = 4;
const STREAM_TID: u8 = 5;

// Commands, properties and statuses are variable-length integers. Those below 128 have one byte.
const GET_VALUE: u8 = 2;
const SET_VALUE: u8 = 3;
const VALUE_IS: u8 = 6;
const LAST_STATUS: u8 = 0x00;
const PHY_ENABLED: u8 = 0x20;
const PHY_CHANNEL: u8 = 0x21;
const RAW_STREAM_ENABLED: u8 = 0x37;
const PROMISCUOUS_MODE: u8 = 0x38;
const RAW_STREAM: u8 = 0x71;
const RESET_STATUSES: RangeInclusive<u8> = 112..=127;
const FULL_PROMISCUOUS_MODE: u8 = 2;

const BAD_FCS_FLAG: u16 = 0x0004;
const INVALID_RSSI: i8 = 127;
const NO_LQI: u8 = 0;
/// The PSDU length includes the FCS, but some radios overwrite its value.
const FCS_BYTES: usize = 2;

#[derive(Default)]
pub struct Spinel {
    clock: DeviceClock,
    is_promiscuous: bool,
    /// The channel that the RCP reported in response to the current start command.
    reported_channel: Option<u8>,
    /// True after the RCP confirmed every setting. Earlier frames may be stale or filtered by address.
    is_capturing: bool,
}

impl SerialProtocol for Spinel {
    /// The default of OpenThread's own host software. USB CDC ignores the baud rate.
    const DEFAULT_BAUD_RATE: u32 = 460_800;
    /// An RCP does not validate the channel.
    const CHANNELS: RangeInclusive<u16> = CHANNELS_2_4_GHZ;
    const NOISE_MAY_INDICATE_RESTART: bool = true;
    const NO_RESPONSE_HINT: &str = "no RCP has confirmed promiscuous mode; check that the dongle runs OpenThread's \
                                    ot-rcp with Spinel over HDLC, and try 115200 and 1000000 baud";

    /// The first request detects a reset whose notification was lost. The receiver is enabled last.
    fn encode_start_command(channel: Option<u8>) -> Vec<u8> {
        [
            encode_request(QUERY_TID, RAW_STREAM_ENABLED, None),
            encode_request(PHY_TID, PHY_ENABLED, Some(1)),
            encode_request(PROMISCUOUS_TID, PROMISCUOUS_MODE, Some(FULL_PROMISCUOUS_MODE)),
            encode_request(CHANNEL_TID, PHY_CHANNEL, channel),
            encode_request(STREAM_TID, RAW_STREAM_ENABLED, Some(1)),
        ]
        .concat()
    }

    fn encode_stop_command() -> Vec<u8> {
        [(STREAM_TID, RAW_STREAM_ENABLED), (PROMISCUOUS_TID, PROMISCUOUS_MODE), (PHY_TID, PHY_ENABLED)]
            .map(|(tid, property)| encode_request(tid, property, Some(0)))
            .concat()
    }

    fn decode(&mut self, bytes: &[u8], arrival: Timestamp) -> Option<(SerialMessage, usize)> {
        let (escaped, size) = split_at_delimiter(bytes, hdlc::FLAG, MAX_MESSAGE_BYTES)?;
        let is_opening_flag = size == 1;
        let message = match hdlc::decode_frame(escaped).as_deref() {
            Some([header, body @ ..]) if header & HEADER_FLAG_MASK == HEADER_FLAG => match body {
                [VALUE_IS, property, value @ ..] => self.handle_property(header & TID_MASK, *property, value, arrival),
                _ => SerialMessage::Other,
            },
            _ if is_opening_flag => SerialMessage::Other,
            _ => SerialMessage::Noise,
        };
        Some((message, size))
    }
}

impl Spinel {
    fn handle_property(&mut self, tid: u8, property: u8, value: &[u8], arrival: Timestamp) -> SerialMessage {
        match (tid, property, value) {
            (_, RAW_STREAM, _) if self.is_capturing => {
                return self.parse_frame(value, arrival).unwrap_or(SerialMessage::Noise);
            }
            (NOTIFICATION_TID, LAST_STATUS, [status, ..]) if RESET_STATUSES.contains(status) => {
                return self.handle_reset();
            }
            (QUERY_TID, RAW_STREAM_ENABLED, [0]) => return self.handle_reset(),
            (PROMISCUOUS_TID, ..) => self.is_promiscuous = property == PROMISCUOUS_MODE && matches!(value, [1..=2]),
            (CHANNEL_TID, PHY_CHANNEL, &[channel]) => self.reported_channel = Some(channel),
            // If the request that enables the PHY was lost, the error is not caused by the channel.
            (CHANNEL_TID, LAST_STATUS, _) if self.is_promiscuous => return SerialMessage::Rejection,
            (STREAM_TID, RAW_STREAM_ENABLED, [1]) if self.is_promiscuous => {
                if let Some(channel) = self.reported_channel.take() {
                    self.is_capturing = true;
                    return SerialMessage::Channel(channel.into());
                }
            }
            _ => {}
        }
        SerialMessage::Other
    }

    fn handle_reset(&mut self) -> SerialMessage {
        if std::mem::take(self).is_capturing { SerialMessage::Reset } else { SerialMessage::Other }
    }

    /// Parses a `RAW_STREAM` value: the PSDU, the RSSI, the noise floor, flags, PHY data and the receive error.
    ///
    /// Returns `None` if `value` ends before the PHY data.
    fn parse_frame(&mut self, value: &[u8], arrival: Timestamp) -> Option<SerialMessage> {
        let (psdu, metadata) = split_length_prefixed(value)?;
        let (&[rssi, _noise_floor, flags @ ..], metadata) = metadata.split_first_chunk::<4>()?;
        let (phy_data, metadata) = split_length_prefixed(metadata).unwrap_or_default();
        let has_error = u16::from_le_bytes(flags) & BAD_FCS_FLAG != 0
            || matches!(split_length_prefixed(metadata), Some(([1..=u8::MAX, ..], _)));
        let Some((mac_frame, _)) = psdu.split_last_chunk::<FCS_BYTES>().filter(|_| !has_error) else {
            return Some(SerialMessage::Other);
        };
        let (&[channel, lqi], counter) = phy_data.split_first_chunk().unwrap_or((&[0, NO_LQI], &[]));
        // A radio without timestamps reports 0. Old firmware has a shorter field in another format.
        let (time, timing) = match counter.first_chunk().copied().map(i64::from_le_bytes) {
            None | Some(0) => (arrival, ARRIVAL_TIMING),
            Some(counter) => self.clock.convert_counter(counter, arrival),
        };
        Some(SerialMessage::Frame(Frame {
            time,
            timing,
            trailer: Trailer::CheckedByRadio,
            channel: Some(channel.into()).filter(|channel| Self::CHANNELS.contains(channel)),
            rssi_dbm: Some(rssi.cast_signed()).filter(|rssi| *rssi != INVALID_RSSI).map(i16::from),
            lqi: Some(lqi).filter(|lqi| *lqi != NO_LQI),
            data: mac_frame.to_vec(),
            ..Frame::default()
        }))
    }
}

/// Returns the request that sets `property` to `value`, or that reads it if `value` is `None`.
fn encode_request(tid: u8, property: u8, value: Option<u8>) -> Vec<u8> {
    let command = if value.is_some() { SET_VALUE } else { GET_VALUE };
    hdlc::encode_frame(&[&[HEADER_FLAG | tid, command, property], value.as_slice()].concat(), &RESERVED_BYTES)
}

/// Splits `bytes` into a field with a 16-bit length prefix and the bytes after that field.
fn split_length_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_le_bytes(*length).into())
}
