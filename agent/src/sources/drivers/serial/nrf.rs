//! Nordic's nRF Sniffer for 802.15.4, which prints frames in a Zephyr shell.

use std::ops::RangeInclusive;

use frame::{Frame, Timestamp, Trailer};

use super::device_clock::DeviceClock;
use super::protocol::{CHANNELS_2_4_GHZ, SerialMessage, SerialProtocol, split_at_delimiter};

const FRAME_LABEL: &str = "received:";
const MAX_LINE_BYTES: usize = 1024;
/// The radio overwrites the FCS with its LQI.
const TRAILER_BYTES: usize = 2;
const ESCAPE: char = '\x1b';
const COMMANDS: [&str; 4] = ["sleep", "shell echo off", "channel", "receive"];

#[derive(Default)]
pub struct Nrf {
    clock: DeviceClock,
    /// True after the channel was read back. A later line with only a number is the end of a corrupted line.
    has_channel: bool,
}

impl SerialProtocol for Nrf {
    /// USB CDC ignores the baud rate, except that some boot loaders treat 1200 as a reset request.
    const DEFAULT_BAUD_RATE: u32 = 115_200;
    const CHANNELS: RangeInclusive<u16> = CHANNELS_2_4_GHZ;
    const NO_RESPONSE_HINT: &str = "no shell has responded; check that the dongle runs the nRF Sniffer for \
                                    802.15.4, whose USB id is 1915:154b or 1915:154a";

    /// The command that sets the channel has no reply, even on failure, so the channel is read back.
    fn encode_start_command(channel: Option<u8>) -> Vec<u8> {
        let [sleep, echo_off, channel_command, receive] = COMMANDS;
        let set_channel = channel.map(|channel| format!("{channel_command} {channel}\r\n")).unwrap_or_default();
        format!("\r\n{sleep}\r\n{echo_off}\r\n{set_channel}{channel_command}\r\n{receive}\r\n").into_bytes()
    }

    fn encode_stop_command() -> Vec<u8> {
        b"\r\nsleep\r\n".to_vec()
    }

    fn decode(&mut self, bytes: &[u8], arrival: Timestamp) -> Option<(SerialMessage, usize)> {
        let (line, size) = split_at_delimiter(bytes, b'\n', MAX_LINE_BYTES)?;
        let text = strip_escape_sequences(&String::from_utf8_lossy(line));
        // A line that lost its newline is joined to the next, so only the last label is used.
        if let Some((_, fields)) = text.rsplit_once(FRAME_LABEL) {
            return Some((self.parse_frame(fields, arrival).map_or(SerialMessage::Noise, SerialMessage::Frame), size));
        }
        let after_prompt = text.rsplit('$').next().unwrap_or_default().trim();
        let message = match after_prompt.parse() {
            Ok(channel) if !self.has_channel && CHANNELS_2_4_GHZ.contains(&channel) => {
                self.has_channel = true;
                SerialMessage::Channel(channel)
            }
            _ if size > line.len() + 1 => SerialMessage::Noise,
            _ if after_prompt.is_empty() || COMMANDS.iter().any(|echo| after_prompt.starts_with(echo)) => {
                SerialMessage::Other
            }
            _ => SerialMessage::Noise,
        };
        Some((message, size))
    }
}

impl Nrf {
    /// Parses `fields`, such as ` 02007e412f power: -60 lqi: 200 time: 123456789`.
    fn parse_frame(&mut self, fields: &str, arrival: Timestamp) -> Option<Frame> {
        let tokens: Vec<_> = fields.split_whitespace().collect();
        let [hex, "power:", power, "lqi:", lqi, "time:", counter, ..] = tokens[..] else { return None };
        let mut data = const_hex::decode(hex).ok()?;
        data.truncate(data.len().checked_sub(TRAILER_BYTES)?);
        let (rssi_dbm, lqi) = (Some(power.parse().ok()?), Some(lqi.parse().ok()?));
        let (timestamp, timing) = self.clock.convert_counter(counter.parse().ok()?, arrival);
        Some(Frame {
            time: timestamp,
            timing,
            trailer: Trailer::CheckedByRadio,
            rssi_dbm,
            lqi,
            data,
            ..Frame::default()
        })
    }
}

/// Removes the ANSI escape sequences with which the shell colours and erases its prompt.
fn strip_escape_sequences(line: &str) -> String {
    let mut segments = line.split(ESCAPE);
    let first = segments.next().unwrap_or_default();
    let texts = segments.filter_map(|segment| Some(segment.split_once(|c: char| c.is_ascii_alphabetic())?.1));
    [first].into_iter().chain(texts).collect()
}
