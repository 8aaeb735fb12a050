//! The IEEE 802.15.4 TAP header (link type 283, version 1.2).

use super::record::Record;
use super::tap_clock::TapClock;
use crate::{Frame, FrameOrigin, Timestamp, Trailer, compute_airtime, compute_fcs16, read_array};

const FCS_TYPE: u16 = 0;
const RSS: u16 = 1;
const BIT_RATE: u16 = 2;
const CHANNEL: u16 = 3;
const FRAME_START: u16 = 5;
const FRAME_END: u16 = 6;
const ASN: u16 = 7;
const SLOT_START: u16 = 8;
const SLOT_LENGTH: u16 = 9;
const LQI: u16 = 10;

const FCS_NONE: u8 = 0;
const FCS_16: u8 = 1;
const FCS_32: u8 = 2;
const TI_CRC_VALID: u8 = 0x80;
const FIXED_HEADER_BYTES: usize = 4;
const CHANNEL_PAGE_OFFSET: usize = 2;
/// The bit rate that [`compute_airtime`] assumes.
const OQPSK_BIT_RATE: u32 = 250_000;

/// The timing TLVs of one header. The timestamps count from the sniffer's power-on.
#[derive(Default)]
struct TimingFields {
    frame_start: Option<Timestamp>,
    frame_end: Option<Timestamp>,
    slot_start: Option<Timestamp>,
    bit_rate: Option<u32>,
}

impl TimingFields {
    /// Returns the start of `frame`, from its start-of-frame or end-of-frame timestamp.
    #[inline]
    fn compute_frame_start(&self, frame: &Frame) -> Option<Timestamp> {
        let derive_from_frame_end = || {
            let frame_end = self.frame_end?;
            let is_oqpsk =
                frame.origin == FrameOrigin::Radio && self.bit_rate.is_none_or(|rate| rate == OQPSK_BIT_RATE);
            let airtime = compute_airtime(frame.mac_frame().len(), frame.channel)?;
            (is_oqpsk && !frame.truncated).then(|| frame_end - airtime)
        };
        self.frame_start.or_else(derive_from_frame_end)
    }
}

/// Parses a TAP header and the frame after it. Writers use different TLV lengths, so only the start of each value is
/// read.
#[inline]
pub(super) fn parse(record: Record<'_>, clock: &mut TapClock) -> Option<Frame> {
    let [0, _, length @ ..] = read_array::<FIXED_HEADER_BYTES>(record.bytes, 0)? else { return None };
    let length = usize::from(u16::from_le_bytes(length));
    let mut tlvs = record.bytes.get(FIXED_HEADER_BYTES..length)?;
    let (mut trailer, mut origin, mut timing_fields) = (Trailer::None, FrameOrigin::Radio, TimingFields::default());
    let (mut channel, mut rssi_dbm, mut lqi, mut asn, mut slot_length_us) = (None, None, None, None, None);
    while let Some((&[type_low, type_high, size_low, size_high], rest)) = tlvs.split_first_chunk() {
        let size = usize::from(u16::from_le_bytes([size_low, size_high]));
        let value = rest.get(..size)?;
        match u16::from_le_bytes([type_low, type_high]) {
            FCS_TYPE => trailer = parse_fcs_type(*value.first()?)?,
            RSS => rssi_dbm = read_array(value, 0).map(f32::from_le_bytes).and_then(round_dbm),
            BIT_RATE => timing_fields.bit_rate = read_array(value, 0).map(u32::from_le_bytes),
            CHANNEL => {
                channel = read_array(value, 0).map(u16::from_le_bytes);
                origin = FrameOrigin::from_channel_page(value.get(CHANNEL_PAGE_OFFSET).copied().unwrap_or(0));
            }
            FRAME_START => timing_fields.frame_start = parse_uptime(value),
            FRAME_END => timing_fields.frame_end = parse_uptime(value),
            SLOT_START => timing_fields.slot_start = parse_uptime(value),
            ASN => asn = read_array(value, 0).map(u64::from_le_bytes),
            SLOT_LENGTH => slot_length_us = read_array(value, 0).map(u32::from_le_bytes),
            LQI => lqi = value.first().copied(),
            _ => {}
        }
        tlvs = rest.get(size.next_multiple_of(4)..).unwrap_or_default();
    }
    let mut frame =
        Frame { origin, channel, rssi_dbm, lqi, asn, slot_length_us, ..record.strip_header(length)?.to_frame(trailer) };
    let frame_start = timing_fields.compute_frame_start(&frame);
    clock.set_frame_time(&mut frame, frame_start, timing_fields.slot_start);
    Some(frame)
}

/// Parses a timestamp in nanoseconds. A value of 0 is a placeholder.
fn parse_uptime(value: &[u8]) -> Option<Timestamp> {
    let nanos = read_array(value, 0).map(u64::from_le_bytes).filter(|nanos| *nanos != 0)?;
    Some(Timestamp::from_micros((nanos / 1000) as i64))
}

fn parse_fcs_type(fcs_type: u8) -> Option<Trailer> {
    match fcs_type {
        FCS_NONE => Some(Trailer::None),
        FCS_16 => Some(Trailer::Fcs16),
        FCS_32 => Some(Trailer::Fcs32),
        _ => None,
    }
}

fn round_dbm(dbm: f32) -> Option<i16> {
    dbm.is_finite().then(|| dbm.round() as i16)
}

/// Appends a TAP header and `frame` to `output`.
///
/// TAP has no field for the radio's FCS result, so that result is encoded as a valid or an inverted FCS.
pub fn encode_frame(frame: &Frame, output: &mut Vec<u8>) {
    let (fcs_type, body, radio_fcs_result) = match frame.trailer {
        Trailer::None | Trailer::Padding => (FCS_NONE, frame.mac_frame(), None),
        Trailer::Fcs16 | Trailer::Undeclared => (FCS_16, &frame.data[..], None),
        Trailer::Fcs32 => (FCS_32, &frame.data[..], None),
        Trailer::CheckedByRadio => (FCS_16, frame.mac_frame(), Some(true)),
        Trailer::Ti => {
            (FCS_16, frame.mac_frame(), Some(frame.data.last().is_some_and(|status| status & TI_CRC_VALID != 0)))
        }
    };
    let start = output.len();
    output.extend([0; FIXED_HEADER_BYTES]);
    append_tlv(output, FCS_TYPE, Some([fcs_type]));
    append_tlv(output, RSS, frame.rssi_dbm.map(|dbm| f32::from(dbm).to_le_bytes()));
    let channel_page = frame.origin.channel_page().unwrap_or(0);
    append_tlv(output, CHANNEL, frame.channel.map(u16::to_le_bytes).map(|[low, high]| [low, high, channel_page]));
    append_tlv(output, ASN, frame.asn.map(u64::to_le_bytes));
    append_tlv(output, SLOT_LENGTH, frame.slot_length_us.map(u32::to_le_bytes));
    append_tlv(output, LQI, frame.lqi.map(|lqi| [lqi]));
    let length = (output.len() - start) as u16;
    output[start + 2..start + FIXED_HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    output.extend_from_slice(body);
    if let Some(is_valid) = radio_fcs_result {
        output.extend(compute_fcs16(body).map(|byte| if is_valid { byte } else { !byte }));
    }
}

fn append_tlv<const N: usize>(output: &mut Vec<u8>, tlv_type: u16, value: Option<[u8; N]>) {
    let Some(value) = value else { return };
    output.extend(tlv_type.to_le_bytes());
    output.extend((N as u16).to_le_bytes());
    output.extend(value);
    output.resize(output.len() + N.next_multiple_of(4) - N, 0);
}
