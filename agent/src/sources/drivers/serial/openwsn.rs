//! OpenWSN's sniffer firmware. It sends HDLC frames, with a second escaping layer for XON and XOFF.

use std::ops::RangeInclusive;

use frame::{Frame, TimeMark, Timestamp, Timing, Trailer};

use super::hdlc::{self, FLAG, XOFF, XON};
use super::protocol::{CHANNELS_2_4_GHZ, SerialMessage, SerialProtocol, split_at_delimiter};

const FLOW_ESCAPE: u8 = 0x12;
const FLOW_MASK: u8 = 0x10;
const SNIFFED_PACKET: u8 = b'P';
/// The message type, the command id and the argument length. Firmware since April 2020 ignores this command.
const SET_CHANNEL: [u8; 3] = [b'C', 1, 1];
/// The size of a maximum-length frame with every byte escaped.
const MAX_MESSAGE_BYTES: usize = 512;
/// A maximum-length frame takes 12 ms on the serial line, and a USB adapter may buffer it for 16 ms more.
const TIMING: Timing = Timing { mark: TimeMark::Arrival, uncertainty_us: 30_000 };

pub struct OpenWsn;

impl SerialProtocol for OpenWsn {
    const DEFAULT_BAUD_RATE: u32 = 115_200;
    const CHANNELS: RangeInclusive<u16> = CHANNELS_2_4_GHZ;
    const NO_RESPONSE_HINT: &str = "check that the mote runs 03oos_sniffer, built with BOARD_OPENSERIAL_SNIFFER and \
                                    for a channel that the network uses";

    fn encode_start_command(channel: Option<u8>) -> Vec<u8> {
        channel.map(|channel| hdlc::encode_frame(&[&SET_CHANNEL[..], &[channel]].concat(), &[])).unwrap_or_default()
    }

    fn decode(&mut self, bytes: &[u8], arrival: Timestamp) -> Option<(SerialMessage, usize)> {
        let (escaped, size) = split_at_delimiter(bytes, FLAG, MAX_MESSAGE_BYTES)?;
        let without_flow_control: Vec<_> = escaped.iter().copied().filter(|byte| ![XON, XOFF].contains(byte)).collect();
        if without_flow_control.is_empty() && size == escaped.len() + 1 {
            return Some((SerialMessage::Other, size));
        }
        let hdlc_frame = hdlc::unescape_bytes(&without_flow_control, FLOW_ESCAPE, FLOW_MASK);
        // Firmware without the flow-control layer sends XON, XOFF and `FLOW_ESCAPE` unescaped.
        let content = hdlc::decode_frame(&hdlc_frame).or_else(|| hdlc::decode_frame(escaped));
        let message = match content.as_deref() {
            Some([SNIFFED_PACKET, _, _, data @ .., channel]) => SerialMessage::Frame(Frame {
                time: arrival,
                timing: TIMING,
                // Depending on the radio, the trailer is the FCS or arbitrary bytes.
                trailer: Trailer::Undeclared,
                channel: Some((*channel).into()),
                data: data.to_vec(),
                ..Frame::default()
            }),
            Some(_) => SerialMessage::Other,
            None => SerialMessage::Noise,
        };
        Some((message, size))
    }
}
