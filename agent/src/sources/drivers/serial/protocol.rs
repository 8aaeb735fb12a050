//! The interface that each sniffer firmware's serial protocol implements.

use std::ops::RangeInclusive;

use frame::{Frame, Timestamp};

/// The maximum size of one read from the port.
pub const READ_BYTES: usize = 4096;
pub const CHANNELS_2_4_GHZ: RangeInclusive<u16> = 11..=26;

/// A message from the firmware.
#[derive(Debug, PartialEq, Eq)]
pub enum SerialMessage {
    Frame(Frame),
    /// The current channel of the radio.
    Channel(u16),
    /// The firmware rejected the start command.
    Rejection,
    /// The firmware was reset while it was capturing.
    Reset,
    /// A valid message that the driver ignores.
    Other,
    /// Bytes that belong to no message.
    Noise,
}

pub trait SerialProtocol: Send + 'static {
    const DEFAULT_BAUD_RATE: u32;
    /// The channels that can be requested.
    const CHANNELS: RangeInclusive<u16>;
    /// What the user should check if the firmware does not respond.
    const NO_RESPONSE_HINT: &str;
    /// The board can restart on its default channel while the port stays open. Noise may be the only sign of that.
    const NOISE_MAY_INDICATE_RESTART: bool = false;

    /// Returns the command that starts capturing on `channel`, or on the current channel for `None`.
    fn encode_start_command(channel: Option<u8>) -> Vec<u8>;

    fn encode_stop_command() -> Vec<u8> {
        Vec::new()
    }

    /// Returns the message at the start of `bytes` and its size, which is never 0, or `None` if it is incomplete.
    fn decode(&mut self, bytes: &[u8], arrival: Timestamp) -> Option<(SerialMessage, usize)>;
}

/// Returns the bytes before the first `delimiter`, and their size including the delimiter.
///
/// If more than `2 * max_size` bytes have no delimiter, this returns an empty message whose size covers all but the
/// last `max_size` bytes. That bounds the caller's buffer.
pub fn split_at_delimiter(bytes: &[u8], delimiter: u8, max_size: usize) -> Option<(&[u8], usize)> {
    match bytes.iter().position(|byte| *byte == delimiter) {
        Some(end) => Some((&bytes[..end], end + 1)),
        None => (bytes.len() > 2 * max_size).then(|| (&[][..], bytes.len() - max_size)),
    }
}
