//! The transmissions of one network, and the time and channel of each.

use std::collections::BTreeMap;

use dissector::packet::DEFAULT_HOPPING_SEQUENCE;
use frame::{Address, Duration, Frame, Timestamp, Trailer, compute_fcs16};

use crate::EncodeError;
use crate::mac::Beacon;
use crate::mac::transmission::{Timing, Transmission};

pub const PAN: u16 = 0xabcd;
/// The default slotframe length, in slots.
pub const DEFAULT_SLOTFRAME_LENGTH: u16 = 11;

const START_TIME: Timestamp = Timestamp::from_micros(1_700_000_000_000_000);
const TX_OFFSET: Duration = Duration::from_micros(2120);
const BYTE_DURATION: Duration = Duration::from_micros(32);
/// The idle time before a frame whose ASN is lower than that of the previous frame.
const RESTART_DELAY: Duration = Duration::from_secs(5);

/// Builds the trace of one network. `pan`, `beacon` and `secure` apply to the frames that are added afterwards; the
/// other public fields apply to the whole trace.
#[derive(Clone, Debug)]
pub struct TraceBuilder {
    pub pan: u16,
    /// The content of EBs.
    pub beacon: Beacon,
    /// Whether frames are secured with `K1` and `K2`.
    pub is_secured: bool,
    /// The actual slotframe length, which may differ from the one in `beacon`.
    pub slotframe_length: u16,
    pub hopping_sequence: Vec<u16>,
    pub slot_length: Duration,
    pub ack_delay: Duration,
    pub first_asn: u64,
    /// The trailer that the sniffer appends to each frame: `Fcs16` or `None`.
    pub trailer: Trailer,
    pub(crate) is_tsch: bool,
    pub(crate) transmissions: Vec<Transmission>,
    /// The last sequence number of each sender.
    pub(crate) sequence_numbers: BTreeMap<Address, u8>,
    /// The idle time before the next frame.
    pub(crate) pending_delay: Duration,
    /// The first error of a builder method. [`Self::frames`] returns it.
    pub(crate) error: Option<EncodeError>,
}

/// The slot, channel and end time of the previous frame.
struct Cursor {
    asn: u64,
    slot_start: Timestamp,
    channel: u16,
    frame_end: Timestamp,
}

/// An empty trace of an unsecured TSCH network with the parameters of RFC 8180.
impl Default for TraceBuilder {
    fn default() -> Self {
        Self {
            pan: PAN,
            beacon: Beacon::minimal(DEFAULT_SLOTFRAME_LENGTH),
            is_secured: false,
            slotframe_length: DEFAULT_SLOTFRAME_LENGTH,
            hopping_sequence: DEFAULT_HOPPING_SEQUENCE.to_vec(),
            slot_length: Duration::from_millis(10),
            ack_delay: Duration::from_millis(1),
            first_asn: 1000,
            trailer: Trailer::Fcs16,
            is_tsch: true,
            transmissions: Vec::new(),
            sequence_numbers: BTreeMap::new(),
            pending_delay: Duration::ZERO,
            error: None,
        }
    }
}

impl TraceBuilder {
    /// An empty trace of a network without TSCH: version 1 frames and immediate ACKs on one channel.
    pub fn csma() -> Self {
        Self { is_tsch: false, hopping_sequence: vec![26], ack_delay: Duration::from_micros(352), ..Self::default() }
    }

    /// Adds idle time before the next frame.
    pub fn wait_seconds(&mut self, seconds: u32) {
        self.pending_delay += Duration::from_secs(seconds.into());
    }

    /// The frame number of the last captured frame.
    pub fn last_frame_number(&self) -> u64 {
        self.transmissions.iter().filter(|transmission| transmission.is_captured).count() as u64
    }

    /// Encodes the captured frames. Fails if an earlier call of a builder method was invalid.
    pub fn frames(&self) -> Result<Vec<Frame>, EncodeError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        if self.slot_length <= Duration::ZERO || self.slotframe_length == 0 || self.hopping_sequence.is_empty() {
            return Err(EncodeError::InvalidSchedule);
        }
        let mut cursor = Cursor { asn: self.first_asn, slot_start: START_TIME, channel: 0, frame_end: START_TIME };
        let mut frames = Vec::new();
        for transmission in &self.transmissions {
            let time = self.advance_cursor(&mut cursor, transmission) + transmission.time_offset;
            let mut data = transmission.encode(cursor.asn)?;
            let [low, high] = compute_fcs16(&data);
            // The 3 additional bytes are the PHY length byte and the FCS.
            cursor.frame_end = time + BYTE_DURATION * (data.len() as i64 + 3);
            cursor.channel = transmission.channel.unwrap_or(cursor.channel);
            let fcs = [low, high ^ u8::from(transmission.has_bad_fcs)];
            data.extend(fcs.get(..self.trailer.size()).ok_or(EncodeError::UnsupportedTrailer(self.trailer))?);
            if transmission.is_captured {
                frames.push(Frame {
                    number: frames.len() as u64 + 1,
                    time,
                    channel: Some(cursor.channel),
                    trailer: self.trailer,
                    data,
                    ..Frame::default()
                });
            }
        }
        Ok(frames)
    }

    /// Moves `cursor` to the slot and channel of `transmission`, and returns its nominal transmission time.
    fn advance_cursor(&self, cursor: &mut Cursor, transmission: &Transmission) -> Timestamp {
        let (asn, channel_offset) = match transmission.timing {
            Timing::Ack => return cursor.frame_end + self.ack_delay,
            Timing::Asn(asn, channel_offset) => (asn, channel_offset),
            Timing::Cell(slot, channel_offset) => {
                let min_asn = cursor.asn + 1 + (transmission.delay.as_micros() / self.slot_length.as_micros()) as u64;
                let length = u64::from(self.slotframe_length);
                (min_asn + (u64::from(slot) + length - min_asn % length) % length, channel_offset)
            }
        };
        let slot_length = self.slot_length;
        cursor.slot_start += asn.checked_sub(cursor.asn).map_or(RESTART_DELAY, |count| slot_length * count as i64);
        cursor.asn = asn;
        cursor.channel =
            self.hopping_sequence[((asn + u64::from(channel_offset)) % self.hopping_sequence.len() as u64) as usize];
        cursor.slot_start + TX_OFFSET
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::{A, B};

    fn find_error(build: impl FnOnce(&mut TraceBuilder)) -> Option<EncodeError> {
        let mut trace = TraceBuilder::default();
        build(&mut trace);
        trace.frames().err()
    }

    #[test]
    fn frames_returns_the_first_error_of_the_builder() {
        assert_eq!(find_error(|trace| _ = trace.ack().seq(1).acked()), Some(EncodeError::NoFrameToAcknowledge));
        assert_eq!(find_error(|trace| _ = trace.retransmit().acked()), Some(EncodeError::NoFrameToRetransmit));
        assert_eq!(find_error(|trace| _ = trace.keep_alive(B, A).join_metric(1)), Some(EncodeError::NotABeacon));
        assert_eq!(find_error(|trace| _ = trace.eb(A).join_metric(1)), None);
    }

    #[test]
    fn invalid_trace_parameters_are_errors() {
        assert_eq!(find_error(|trace| trace.slotframe_length = 0), Some(EncodeError::InvalidSchedule));
        assert_eq!(find_error(|trace| trace.slot_length = Duration::ZERO), Some(EncodeError::InvalidSchedule));
        assert_eq!(find_error(|trace| trace.hopping_sequence.clear()), Some(EncodeError::InvalidSchedule));
        let error = TraceBuilder { trailer: Trailer::Fcs32, ..TraceBuilder::tsch() }.frames().err();
        assert_eq!(error, Some(EncodeError::UnsupportedTrailer(Trailer::Fcs32)));
    }

    #[test]
    fn a_secured_payload_of_64_kib_is_an_error() {
        let error = find_error(|trace| _ = trace.data(B, A, vec![0; 65_536]).secured(|_| {}));
        assert_eq!(error, Some(EncodeError::PlaintextTooLong { length: 65_536 }));
    }
}
