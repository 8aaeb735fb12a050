//! The addressing fields of a MAC header, for capture filters and simulated radios.

use crate::{Address, read_array};

/// The broadcast short address and PAN ID.
pub const BROADCAST: u16 = 0xffff;

const MODE_NONE: u8 = 0;
const MODE_SHORT: u8 = 2;
const MODE_EXTENDED: u8 = 3;
const VERSION_2015: u8 = 2;
const TYPE_ACK: u8 = 2;
const TYPE_COMMAND: u8 = 3;

/// The source and destination of a beacon, data, acknowledgement or command frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Addressing {
    pub is_ack: bool,
    pub sequence: Option<u8>,
    pub dst_pan: Option<u16>,
    pub dst: Option<Address>,
    pub src_pan: Option<u16>,
    pub src: Option<Address>,
}

/// Returns whether a header has the destination PAN ID and the source PAN ID (IEEE 802.15.4-2015 §7.2.1.5, table 7-2).
///
/// All parameters are values from the frame control field.
pub fn get_pan_id_presence(version: u8, dst_mode: u8, src_mode: u8, pan_id_compression: bool) -> (bool, bool) {
    let (has_dst, has_src) = (dst_mode != MODE_NONE, src_mode != MODE_NONE);
    if version < VERSION_2015 {
        return (has_dst, has_src && !(pan_id_compression && has_dst));
    }
    match (has_dst, has_src) {
        (false, false) => (pan_id_compression, false),
        (true, false) => (!pan_id_compression, false),
        (false, true) => (false, !pan_id_compression),
        (true, true) if dst_mode == MODE_EXTENDED && src_mode == MODE_EXTENDED => (!pan_id_compression, false),
        (true, true) => (true, !pan_id_compression),
    }
}

impl Addressing {
    /// Returns `None` for any other frame type, a reserved addressing mode or a truncated header.
    pub fn parse(mac_frame: &[u8]) -> Option<Self> {
        let [low, high] = read_array(mac_frame, 0)?;
        let (frame_type, pan_id_compression) = (low & 7, low & 0x40 != 0);
        let (dst_mode, version, src_mode) = (high >> 2 & 3, high >> 4 & 3, high >> 6);
        if frame_type > TYPE_COMMAND {
            return None;
        }
        let is_sequence_suppressed = version >= VERSION_2015 && high & 1 != 0;
        let (has_dst_pan, has_src_pan) = get_pan_id_presence(version, dst_mode, src_mode, pan_id_compression);
        let mut reader = FieldReader(mac_frame.get(2..)?);
        Some(Self {
            is_ack: frame_type == TYPE_ACK,
            sequence: reader.read_if(!is_sequence_suppressed)?.map(u8::from_le_bytes),
            dst_pan: reader.read_if(has_dst_pan)?.map(u16::from_le_bytes),
            dst: reader.read_address(dst_mode)?,
            src_pan: reader.read_if(has_src_pan)?.map(u16::from_le_bytes),
            src: reader.read_address(src_mode)?,
        })
    }
}

/// Reads header fields in order. Each method returns `None` for a malformed header, and `Some(None)` for an omitted
/// field.
struct FieldReader<'a>(&'a [u8]);

impl FieldReader<'_> {
    fn read_if<const N: usize>(&mut self, is_present: bool) -> Option<Option<[u8; N]>> {
        if !is_present {
            return Some(None);
        }
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(Some(*field))
    }

    fn read_address(&mut self, mode: u8) -> Option<Option<Address>> {
        match mode {
            MODE_NONE => Some(None),
            MODE_SHORT => Some(self.read_if(true)?.map(u16::from_le_bytes).map(Address::Short)),
            MODE_EXTENDED => Some(self.read_if(true)?.map(u64::from_le_bytes).map(Address::Extended)),
            _ => None,
        }
    }
}
