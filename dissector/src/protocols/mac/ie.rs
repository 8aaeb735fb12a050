//! The lists of header IEs and payload IEs (IEEE 802.15.4-2015 §7.4, RFC 8137).

use std::ops::Range;

use super::eb;
use crate::packet::{Bytes, Eb, FormatError, Ie, InlineList, Mac};
use crate::protocols::cursor::{Cursor, get_bit, get_bits};

const SIXP_SUB_ID: u8 = 1;
const SIXP_DRAFT_SUB_ID: u8 = 201;
const JOIN_INFO_SUB_ID: u8 = 2;
const LONG_LENGTH_MASK: u16 = 0x7ff;

/// Reads the header IEs. Returns whether payload IEs follow.
pub(super) fn read_header_ies(
    cursor: &mut Cursor,
    mac: &mut Mac,
    errors: &mut Vec<FormatError>,
) -> Result<bool, FormatError> {
    if cursor.is_empty() {
        return Err(cursor.make_error("the IE Present bit is set, but there is no IE"));
    }
    while !cursor.is_empty() {
        let start = *cursor;
        let descriptor = cursor.read_u16("a header IE descriptor")?;
        if get_bit(descriptor, 15) {
            errors.push(start.make_error(format!(
                "descriptor {descriptor:#06x} is not a header IE descriptor: \
                 the Header Termination IE before it is missing"
            )));
            *cursor = start;
            return Ok(true);
        }
        let (id, length) = (get_bits(descriptor, 7, 8), descriptor & 0x7f);
        let mut ie = Ie { id, length, ..Ie::default() };
        let content = cursor.read_section(length.into(), "a header IE")?;
        match id {
            Ie::TERMINATION_1 | Ie::TERMINATION_2 => {
                errors.extend(content.expect_end("the Header Termination IE").err());
                mac.header_ies.push(ie);
                return Ok(id == Ie::TERMINATION_1);
            }
            Ie::TIME_CORRECTION => errors.extend(read_time_correction(content, mac).err()),
            _ => ie.content = copy_content(content),
        }
        mac.header_ies.push(ie);
    }
    Ok(false)
}

fn copy_content(content: Cursor) -> Option<Box<Bytes>> {
    Some(Box::new(content.rest().into()))
}

fn read_time_correction(mut content: Cursor, mac: &mut Mac) -> Result<(), FormatError> {
    let start = content;
    let value = content.read_u16("the Time Correction IE")?;
    mac.time_correction_us = Some((value << 4).cast_signed() >> 4);
    mac.nack = Some(get_bit(value, 15));
    if get_bits(value, 12, 3) != 0 {
        return Err(start.make_error(format!("reserved bits of the Time Correction IE are set: {value:#06x}")));
    }
    content.expect_end("the Time Correction IE")
}

/// Reads payload IEs into the borrowed fields of a packet.
pub(super) struct PayloadIeReader<'a> {
    pub(super) list: &'a mut InlineList<Ie, 4>,
    pub(super) eb: &'a mut Option<Box<Eb>>,
    /// The byte range of a 6P message in the frame, starting at its sub-ID.
    pub(super) sixp: &'a mut Option<Range<usize>>,
    pub(super) errors: &'a mut Vec<FormatError>,
}

impl PayloadIeReader<'_> {
    /// On success, `cursor` is at the start of the payload.
    pub(super) fn read_ies(&mut self, cursor: &mut Cursor) -> Result<(), FormatError> {
        while !cursor.is_empty() {
            let start = *cursor;
            let descriptor = cursor.read_u16("a payload IE descriptor")?;
            if !get_bit(descriptor, 15) {
                return Err(start.make_error(format!(
                    "descriptor {descriptor:#06x} is not a payload IE descriptor: a header IE is out of order, \
                     or the Payload Termination IE is missing"
                )));
            }
            let (id, length) = (get_bits(descriptor, 11, 4), descriptor & LONG_LENGTH_MASK);
            let ie = Ie { id, length, ..Ie::default() };
            let content = self.read_content(cursor, length, "a payload IE");
            let result = match id {
                Ie::TERMINATION_GROUP => {
                    self.list.push(ie);
                    return content.expect_end("the Payload Termination IE");
                }
                Ie::MLME_GROUP if length > 0 => self.read_mlme_ie(content),
                Ie::IETF_GROUP => self.read_ietf_ie(content, ie),
                _ => {
                    self.list.push(Ie { content: copy_content(content), ..ie });
                    Ok(())
                }
            };
            self.errors.extend(result.err());
        }
        Ok(())
    }

    /// If `length` exceeds the remaining bytes, records an error and returns the remaining bytes.
    fn read_content<'a>(&mut self, cursor: &mut Cursor<'a>, length: u16, name: &str) -> Cursor<'a> {
        cursor.read_section(length.into(), name).unwrap_or_else(|error| {
            self.errors.push(error);
            cursor.read_rest()
        })
    }

    fn read_mlme_ie(&mut self, mut nested: Cursor) -> Result<(), FormatError> {
        while !nested.is_empty() {
            let descriptor = nested.read_u16("a nested IE descriptor")?;
            let is_long = get_bit(descriptor, 15);
            let (sub_id, length) = if is_long {
                (get_bits(descriptor, 11, 4), descriptor & LONG_LENGTH_MASK)
            } else {
                (get_bits(descriptor, 8, 7), descriptor & 0xff)
            };
            let content = nested.read_section(length.into(), "a nested IE")?;
            let mut ie = Ie { id: Ie::MLME_GROUP, sub_id: Some(sub_id), length, content: None };
            match eb::find_ie_reader(is_long, sub_id) {
                Some(read) => self.errors.extend(read(content, self.eb.get_or_insert_default()).err()),
                None => ie.content = copy_content(content),
            }
            self.list.push(ie);
        }
        Ok(())
    }

    fn read_ietf_ie(&mut self, mut content: Cursor, mut ie: Ie) -> Result<(), FormatError> {
        let range = content.offset()..content.offset() + content.rest().len();
        let sub_id = content.read_u8("the sub-ID of the IETF IE")?;
        ie.sub_id = Some(sub_id);
        match sub_id {
            SIXP_SUB_ID | SIXP_DRAFT_SUB_ID if self.sixp.is_none() => *self.sixp = Some(range),
            JOIN_INFO_SUB_ID => {
                self.errors.extend(eb::read_join_info(content.rest(), self.eb.get_or_insert_default()).err())
            }
            _ => ie.content = copy_content(content),
        }
        self.list.push(ie);
        Ok(())
    }
}
