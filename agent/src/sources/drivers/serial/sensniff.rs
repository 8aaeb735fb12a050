//! Sensniff, the sniffer example of Contiki-NG. Its protocol has no checksum, no escaping and no timestamps.

use std::ops::RangeInclusive;

use frame::{Frame, TimeMark, Timestamp, Timing, Trailer};

use super::protocol::{SerialMessage, SerialProtocol};

const MAGIC: [u8; 4] = [0xc1, 0x1f, 0xfe, 0x72];
const LEGACY_MAGIC: [u8; 4] = *b"Snif";
const VERSION: u8 = 2;
const FRAME: u8 = 0x00;
const CHANNEL: u8 = 0x01;
const NOT_SUPPORTED: u8 = 0x7f;
const GET_CHANNEL: u8 = 0x81;
const SET_CHANNEL: u8 = 0x84;
const HEADER_BYTES: usize = 8;
const LEGACY_HEADER_BYTES: usize = 5;
/// The firmware's one-byte frame length, plus the trailer.
const MAX_DATA_BYTES: usize = 257;
const LQI_MASK: u8 = 0x7f;
/// A maximum-length frame takes 3 ms on the serial line, and a USB adapter may buffer it for 16 ms more.
const TIMING: Timing = Timing { mark: TimeMark::Arrival, uncertainty_us: 20_000 };

pub struct Sensniff;

impl SerialProtocol for Sensniff {
    const DEFAULT_BAUD_RATE: u32 = 460_800;
    /// Sub-GHz radios have other channel numbers, so the firmware validates the channel.
    const CHANNELS: RangeInclusive<u16> = 0..=255;
    const NOISE_MAY_INDICATE_RESTART: bool = true;
    const NO_RESPONSE_HINT: &str =
        "no Sensniff firmware has responded; check that the dongle runs Contiki-NG's examples/sensniff";

    fn encode_start_command(channel: Option<u8>) -> Vec<u8> {
        match channel {
            Some(channel) => [&MAGIC[..], &[VERSION, SET_CHANNEL, 0, 1, channel]].concat(),
            None => [&MAGIC[..], &[VERSION, GET_CHANNEL]].concat(),
        }
    }

    fn decode(&mut self, bytes: &[u8], arrival: Timestamp) -> Option<(SerialMessage, usize)> {
        let matches_magic_prefix = |offset: &usize| {
            [MAGIC, LEGACY_MAGIC]
                .iter()
                .any(|magic| magic.iter().zip(&bytes[*offset..]).all(|(expected, actual)| expected == actual))
        };
        let noise_size = (0..bytes.len()).find(matches_magic_prefix).unwrap_or(bytes.len());
        if noise_size > 0 {
            return Some((SerialMessage::Noise, noise_size));
        }
        let (command, header_size, length) = match *bytes.get(MAGIC.len()..)? {
            // A boot message that starts with "Sniffer" or "Sniffing" would otherwise parse as a legacy frame of 102
            // bytes.
            [b'f', b'e', b'r', ..] | [b'f', b'i', b'n', ..] => return Some((SerialMessage::Noise, 1)),
            [VERSION, command, high, low, ..] => (command, HEADER_BYTES, usize::from(u16::from_be_bytes([high, low]))),
            [] | [VERSION, ..] => return None,
            [length, ..] => (FRAME, LEGACY_HEADER_BYTES, usize::from(length)),
        };
        if length > MAX_DATA_BYTES {
            return Some((SerialMessage::Noise, 1));
        }
        // If a message lost bytes, its declared length overlaps the next message.
        let size = header_size + length;
        if let Some(next_offset) = (1..size.min(bytes.len())).find(|offset| bytes[*offset..].starts_with(&MAGIC)) {
            return Some((SerialMessage::Noise, next_offset));
        }
        let message = match (command, bytes.get(header_size..size)?) {
            (FRAME, data @ &[_, _, .., rssi, status]) => SerialMessage::Frame(Frame {
                time: arrival,
                timing: TIMING,
                trailer: Trailer::Ti,
                rssi_dbm: Some(rssi.cast_signed().into()),
                lqi: Some(status & LQI_MASK),
                data: data.to_vec(),
                ..Frame::default()
            }),
            (FRAME, _) => SerialMessage::Noise,
            (CHANNEL, &[channel]) => SerialMessage::Channel(channel.into()),
            (NOT_SUPPORTED, []) => SerialMessage::Rejection,
            _ => SerialMessage::Other,
        };
        Some((message, size))
    }
}
