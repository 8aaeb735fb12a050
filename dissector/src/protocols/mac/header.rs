//! The MAC header up to its IEs (IEEE 802.15.4-2015 §7.2, §7.3.5, §9.4).

use frame::mac::get_pan_id_presence;

use crate::packet::{Address, FormatError, FrameType, HeaderEdition, Mac, Security};
use crate::protocols::cursor::{Cursor, get_bit, get_bits};

const VERSION_2015: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum AddressMode {
    Absent = 0,
    Short = 2,
    Extended = 3,
}

/// The fields that are present according to the frame control field.
pub(super) struct FrameControl {
    pub(super) is_secured: bool,
    pub(super) has_ies: bool,
    has_seq: bool,
    dst: AddressMode,
    src: AddressMode,
    has_dst_pan: bool,
    has_src_pan: bool,
}

/// Reads the header into `mac`. Returns `None` for a frame type whose layout is not supported.
pub(super) fn read_header(
    cursor: &mut Cursor,
    mac: &mut Mac,
    errors: &mut Vec<FormatError>,
) -> Result<Option<FrameControl>, FormatError> {
    let start = *cursor;
    let first = cursor.read_u8("the frame control field")?;
    mac.r#type = FrameType::ALL[usize::from(first & 7)];
    let frame_control = match mac.r#type {
        FrameType::Reserved => return Err(start.make_error("frame type 4 is reserved")),
        FrameType::Fragment | FrameType::Extended => return Ok(None),
        FrameType::Multipurpose => {
            let second = if get_bit(first, 3) { cursor.read_u8("the frame control field")? } else { 0 };
            parse_multipurpose_control(u16::from_le_bytes([first, second]), &start, mac, errors)?
        }
        _ => parse_general_control(
            u16::from_le_bytes([first, cursor.read_u8("the frame control field")?]),
            &start,
            mac,
            errors,
        )?,
    };
    if frame_control.has_seq {
        mac.seq = Some(cursor.read_u8("the sequence number")?);
    }
    if frame_control.has_dst_pan {
        mac.dst_pan = Some(cursor.read_u16("the destination PAN ID")?);
    }
    mac.dst = read_address(cursor, frame_control.dst, "the destination address")?;
    if frame_control.has_src_pan {
        mac.src_pan = Some(cursor.read_u16("the source PAN ID")?);
    }
    mac.src = read_address(cursor, frame_control.src, "the source address")?;
    if frame_control.is_secured {
        let is_2015 = mac.version == VERSION_2015 || mac.r#type == FrameType::Multipurpose;
        let has_header = is_2015 || mac.version == 1;
        let security = mac.security.insert(Security::default());
        if has_header {
            read_auxiliary_header(cursor, is_2015, security, errors)?;
        }
    }
    Ok(Some(frame_control))
}

fn parse_general_control(
    control: u16,
    start: &Cursor,
    mac: &mut Mac,
    errors: &mut Vec<FormatError>,
) -> Result<FrameControl, FormatError> {
    mac.pending = get_bit(control, 4);
    mac.ack_request = get_bit(control, 5);
    mac.pan_id_compression = get_bit(control, 6);
    mac.version = get_bits(control, 12, 2);
    if mac.version > VERSION_2015 {
        return Err(start.make_error("frame version 3 is reserved"));
    }
    if get_bit(control, 7) {
        errors.push(start.make_error("reserved bit 7 of the frame control field is set"));
    }
    let (dst, src) =
        (parse_address_mode(get_bits(control, 10, 2), start)?, parse_address_mode(get_bits(control, 14, 2), start)?);
    let is_2015 = mac.version == VERSION_2015;
    if !is_2015 && get_bits(control, 8, 2) != 0 {
        errors.push(start.make_error("sequence number suppression and IEs need frame version 2"));
    }
    if !is_2015 && mac.pan_id_compression && (dst == AddressMode::Absent || src == AddressMode::Absent) {
        errors.push(start.make_error("PAN ID compression needs both addresses in frame versions 0 and 1"));
    }
    let (has_dst_pan, has_src_pan) = find_present_pan_ids(dst, src, mac);
    let has_ies = is_2015 && get_bit(control, 9);
    Ok(FrameControl {
        is_secured: get_bit(control, 3),
        has_ies,
        has_seq: !get_bit(control, 8),
        dst,
        src,
        has_dst_pan,
        has_src_pan,
    })
}

fn parse_multipurpose_control(
    control: u16,
    start: &Cursor,
    mac: &mut Mac,
    errors: &mut Vec<FormatError>,
) -> Result<FrameControl, FormatError> {
    mac.pending = get_bit(control, 11);
    mac.version = get_bits(control, 12, 2);
    mac.ack_request = get_bit(control, 14);
    if mac.version != 0 {
        errors.push(start.make_error(format!("multipurpose frame version {} is reserved", mac.version)));
    }
    Ok(FrameControl {
        is_secured: get_bit(control, 9),
        has_ies: get_bit(control, 15),
        has_seq: !get_bit(control, 10),
        dst: parse_address_mode(get_bits(control, 4, 2), start)?,
        src: parse_address_mode(get_bits(control, 6, 2), start)?,
        has_dst_pan: get_bit(control, 8),
        has_src_pan: false,
    })
}

/// Whether the destination and source PAN IDs are present, according to Table 7-2 or to an older edition.
fn find_present_pan_ids(dst: AddressMode, src: AddressMode, mac: &Mac) -> (bool, bool) {
    let version = match mac.header_edition {
        Some(HeaderEdition::Amendment2012) if dst != AddressMode::Absent => return (!mac.pan_id_compression, false),
        Some(HeaderEdition::Edition2006) => 1,
        _ => mac.version,
    };
    get_pan_id_presence(version, dst as u8, src as u8, mac.pan_id_compression)
}

fn parse_address_mode(number: u8, start: &Cursor) -> Result<AddressMode, FormatError> {
    match number {
        0 => Ok(AddressMode::Absent),
        2 => Ok(AddressMode::Short),
        3 => Ok(AddressMode::Extended),
        _ => Err(start.make_error("addressing mode 1 is reserved")),
    }
}

#[inline]
fn read_address(cursor: &mut Cursor, mode: AddressMode, name: &str) -> Result<Option<Address>, FormatError> {
    Ok(match mode {
        AddressMode::Absent => None,
        AddressMode::Short => Some(Address::Short(cursor.read_u16(name)?)),
        AddressMode::Extended => Some(Address::Extended(cursor.read_uint::<8>(name)?)),
    })
}

fn read_auxiliary_header(
    cursor: &mut Cursor,
    is_2015: bool,
    security: &mut Security,
    errors: &mut Vec<FormatError>,
) -> Result<(), FormatError> {
    let start = *cursor;
    let control = cursor.read_u8("the security control field")?;
    security.level = get_bits(control, 0, 3);
    security.key_id_mode = get_bits(control, 3, 2);
    security.asn_in_nonce = get_bit(control, 6);
    if security.level == 0 {
        errors.push(start.make_error("security is enabled, but the security level is 0"));
    }
    if get_bit(control, 7) || (!is_2015 && get_bits(control, 5, 2) != 0) {
        errors.push(start.make_error("a reserved bit of the security control field is set"));
    }
    if !get_bit(control, 5) {
        security.frame_counter = Some(cursor.read_uint::<4>("the frame counter")? as u32);
    }
    if security.key_id_mode > 1 {
        security.key_source =
            Some(cursor.read_bytes(if security.key_id_mode == 2 { 4 } else { 8 }, "the key source")?.into());
    }
    if security.key_id_mode > 0 {
        security.key_index = Some(cursor.read_u8("the key index")?);
    }
    Ok(())
}
