//! Reads the pcapng format.

use super::byte_order::ByteOrder;
use super::error::ParseError;
use super::input::InputBuffer;
use super::interface::{CaptureInterface, RecordStatus};
use super::limits::check_record_size;
use super::limits::{MAX_SNAP_LENGTH, MAX_TIMESTAMP};
use super::provenance::Provenance;
use crate::link_type::Record;
use crate::{MICROS_PER_SECOND, Timestamp};

pub(super) const SECTION_BLOCK: u32 = 0x0a0d_0d0a;
pub(super) const INTERFACE_BLOCK: u32 = 1;
const OBSOLETE_PACKET_BLOCK: u32 = 2;
const SIMPLE_PACKET_BLOCK: u32 = 3;
const STATISTICS_BLOCK: u32 = 5;
pub(super) const PACKET_BLOCK: u32 = 6;
pub(super) const BYTE_ORDER_MARK: u32 = 0x1a2b_3c4d;
pub(super) const MAJOR_VERSION: u16 = 1;
/// The block type and the two length fields around the body.
pub(super) const BLOCK_OVERHEAD_BYTES: usize = 12;

pub(super) const OPTION_END: u16 = 0;
pub(super) const OPTION_COMMENT: u16 = 1;
const OPTION_INTERFACE_NAME: u16 = 2;
const OPTION_RESOLUTION: u16 = 9;
const OPTION_FCS_LENGTH: u16 = 13;
const OPTION_TIME_OFFSET: u16 = 14;
const OPTION_PACKET_FLAGS: u16 = 2;
const OPTION_PACKET_DROP_COUNT: u16 = 4;
const OPTION_INTERFACE_DROP_COUNT: u16 = 5;
const OPTION_OS_DROP_COUNT: u16 = 7;

/// The link-layer errors in a packet's flags. Bit 24 is the CRC error.
const LINK_ERROR_MASK: u32 = 0xffff_0000;
/// Bits 5 to 8 of a packet's flags are the FCS length in bytes, or 0 if it is unknown.
const FCS_LENGTH_SHIFT: u32 = 5;
const FCS_LENGTH_MASK: u32 = 0xf;

const INTERFACE_OPTIONS_OFFSET: usize = 8;
const STATISTICS_OPTIONS_OFFSET: usize = 12;
const PACKET_DATA_OFFSET: usize = 20;
/// Relative to the start of a packet block. The offsets above are relative to the block body.
const CAPTURED_LENGTH_OFFSET: usize = 20;
const BINARY_RESOLUTION: u8 = 0x80;
const MAX_INTERFACES: usize = 65_536;
const MAX_NAME_BYTES: usize = 256;

/// The content of one block. `interface_index` counts the interfaces of all sections.
pub(super) enum Block<'b> {
    Interface(Box<CaptureInterface>),
    Packet {
        interface_index: usize,
        record: Record<'b>,
        status: RecordStatus,
    },
    /// `drop_count` is the total since the start of the capture.
    Statistics {
        interface_index: usize,
        drop_count: u64,
    },
    Other,
}

/// The timestamp resolution and offset of an interface.
#[derive(Clone, Copy)]
struct TimestampFormat {
    ticks_per_second: u128,
    offset_seconds: i64,
}

impl TimestampFormat {
    const MICROSECONDS: Self = Self { ticks_per_second: MICROS_PER_SECOND as u128, offset_seconds: 0 };

    #[inline]
    fn to_timestamp(self, ticks: u64) -> Timestamp {
        let micros = match self.ticks_per_second {
            1_000_000 => i128::from(ticks),
            1_000_000_000 => i128::from(ticks / 1000),
            other => (u128::from(ticks) * MICROS_PER_SECOND as u128 / other) as i128,
        };
        let offset = i128::from(self.offset_seconds) * i128::from(MICROS_PER_SECOND);
        Timestamp::from_micros((micros + offset).clamp(0, MAX_TIMESTAMP.as_micros().into()) as i64)
    }
}

pub(super) struct PcapngParser {
    byte_order: ByteOrder,
    section_count: usize,
    /// The number of interfaces in the earlier sections.
    first_interface_index: usize,
    /// One entry per interface of the current section.
    timestamp_formats: Vec<TimestampFormat>,
    /// A simple packet block has no timestamp, and uses that of the previous record.
    last_timestamp: Timestamp,
}

impl PcapngParser {
    /// Returns `None` if `prefix` is not the start of a pcapng file.
    pub fn from_magic(prefix: &[u8]) -> Option<Self> {
        let parser = Self {
            byte_order: ByteOrder::Little,
            section_count: 0,
            first_interface_index: 0,
            timestamp_formats: Vec::new(),
            last_timestamp: Timestamp::UNIX_EPOCH,
        };
        prefix.starts_with(&SECTION_BLOCK.to_le_bytes()).then_some(parser)
    }

    /// Returns `None` at the end of the input.
    #[inline]
    pub fn parse_next_block<'i>(&mut self, input: &'i mut InputBuffer<'_>) -> Result<Option<Block<'i>>, ParseError> {
        let Some((block_type, body)) = self.read_block(input)? else { return Ok(None) };
        let block = match block_type {
            PACKET_BLOCK => self.parse_packet_block(self.byte_order.read_u32(body, 0)? as usize, 0, body)?,
            OBSOLETE_PACKET_BLOCK => {
                let drop_count = Some(self.byte_order.read_u16(body, 2)?).filter(|count| *count != u16::MAX);
                self.parse_packet_block(self.byte_order.read_u16(body, 0)?.into(), drop_count.unwrap_or(0), body)?
            }
            SIMPLE_PACKET_BLOCK => self.parse_simple_packet_block(body)?,
            INTERFACE_BLOCK => Block::Interface(Box::new(self.parse_interface_block(body)?)),
            // Invalid statistics do not prevent reading the records after them.
            STATISTICS_BLOCK => self.parse_statistics_block(body).unwrap_or(Block::Other),
            SECTION_BLOCK => {
                self.parse_section_block(body)?;
                Block::Other
            }
            _ => Block::Other,
        };
        Ok(Some(block))
    }

    /// Skips the buffered run of packet blocks from one interface, except its last block, if `can_skip` accepts the
    /// interface's index. The skipped blocks are not validated.
    pub fn skip_packet_run(&self, input: &mut InputBuffer<'_>, can_skip: impl Fn(usize) -> bool) {
        let buffered = input.buffered();
        let read_header = |offset: usize| {
            let header = buffered.get(offset..)?;
            let [block_type, length, interface] = [0, 4, 8].map(|field| self.byte_order.read_u32(header, field).ok());
            let length = length.map(|length| length as usize).filter(|length| *length >= BLOCK_OVERHEAD_BYTES)?;
            (block_type? == PACKET_BLOCK).then_some((length, interface? as usize))
        };
        let Some((mut length, interface)) = read_header(0) else { return };
        if !can_skip(self.first_interface_index.saturating_add(interface)) {
            return;
        }
        let mut offset: usize = 0;
        while let Some((next_length, next_interface)) = read_header(offset.saturating_add(length))
            && next_interface == interface
        {
            (offset, length) = (offset + length, next_length);
        }
        input.consume(offset);
    }

    #[inline]
    fn read_block<'i>(&mut self, input: &'i mut InputBuffer<'_>) -> Result<Option<(u32, &'i [u8])>, ParseError> {
        let Some(header) = input.peek_header::<BLOCK_OVERHEAD_BYTES>()? else { return Ok(None) };
        let block_type = self.byte_order.read_u32(&header, 0)?;
        if block_type == SECTION_BLOCK {
            let matches_mark =
                |byte_order: &ByteOrder| byte_order.read_u32(&header, 8).is_ok_and(|mark| mark == BYTE_ORDER_MARK);
            self.byte_order = [ByteOrder::Little, ByteOrder::Big]
                .into_iter()
                .find(matches_mark)
                .ok_or(ParseError::MissingByteOrderMark)?;
        }
        let length = self.byte_order.read_u32(&header, 4)? as usize;
        if length < BLOCK_OVERHEAD_BYTES {
            return Err(ParseError::ShortBlock);
        }
        let block = input.read_bytes(length)?;
        if self.byte_order.read_u32(block, length - 4)? as usize != length {
            return Err(ParseError::BlockLengthMismatch);
        }
        Ok(Some((block_type, &block[8..length - 4])))
    }

    /// Whether `remainder`, the unread end of the file, is the start of one block rather than a damaged length.
    ///
    /// A block ends with its own length, so the real end of the first block is a word that equals its offset plus 4.
    pub fn is_block_prefix(&self, remainder: &[u8]) -> bool {
        let read_length =
            |offset: usize| self.byte_order.read_u32(remainder, offset).ok().map(|length| length as usize);
        let Some(length) = read_length(4) else { return true };
        let body_length = match self.byte_order.read_u32(remainder, 0) {
            Ok(PACKET_BLOCK | OBSOLETE_PACKET_BLOCK) => read_length(CAPTURED_LENGTH_OFFSET)
                .map_or(usize::MAX, |captured_length| captured_length.saturating_add(PACKET_DATA_OFFSET)),
            _ => 0,
        };
        let min_length = body_length.saturating_add(BLOCK_OVERHEAD_BYTES);
        let has_trailer = (min_length..=remainder.len()).any(|end| end % 4 == 0 && read_length(end - 4) == Some(end));
        length % 4 == 0 && length <= 2 * MAX_SNAP_LENGTH && !has_trailer
    }

    fn parse_section_block(&mut self, body: &[u8]) -> Result<(), ParseError> {
        self.section_count += 1;
        self.first_interface_index += self.timestamp_formats.len();
        self.timestamp_formats.clear();
        match self.byte_order.read_u16(body, 4)? {
            MAJOR_VERSION => Ok(()),
            other => Err(ParseError::UnsupportedVersion(other)),
        }
    }

    /// Yields the code and the value of each option from `offset`. An error is the last item.
    fn parse_options<'b>(
        &self,
        body: &'b [u8],
        offset: usize,
    ) -> impl Iterator<Item = Result<(u16, &'b [u8]), ParseError>> + use<'b> {
        let (byte_order, mut remainder) = (self.byte_order, body.get(offset..).unwrap_or_default());
        let parse_option = move |bytes: &'b [u8]| {
            let (code, size) = (byte_order.read_u16(bytes, 0)?, usize::from(byte_order.read_u16(bytes, 2)?));
            Ok((code, bytes.get(4..4 + size).ok_or(ParseError::ShortBlock)?))
        };
        std::iter::from_fn(move || {
            let bytes = Some(std::mem::take(&mut remainder)).filter(|bytes| !bytes.is_empty())?;
            let option: Result<(u16, &[u8]), ParseError> = parse_option(bytes);
            match option {
                Ok((OPTION_END, _)) => return None,
                Ok((_, value)) => remainder = bytes.get(4 + value.len().next_multiple_of(4)..).unwrap_or_default(),
                Err(_) => {}
            }
            Some(option)
        })
    }

    /// Returns 0 for a value that is too short, and for all ones, which writers use for an unknown count.
    fn parse_counter(&self, value: &[u8]) -> u64 {
        let count = self.byte_order.read_le_bytes(value, 0).map(u64::from_le_bytes);
        count.ok().filter(|count| *count != u64::MAX).unwrap_or(0)
    }

    #[inline]
    fn find_timestamp_format(&self, index_in_section: usize) -> Result<TimestampFormat, ParseError> {
        self.timestamp_formats.get(index_in_section).copied().ok_or(ParseError::UnknownInterface(index_in_section))
    }

    fn parse_interface_block(&mut self, body: &[u8]) -> Result<CaptureInterface, ParseError> {
        let index_in_section = self.timestamp_formats.len();
        if self.first_interface_index + index_in_section == MAX_INTERFACES {
            return Err(ParseError::TooManyInterfaces(MAX_INTERFACES));
        }
        let mut timestamp_format = TimestampFormat::MICROSECONDS;
        let mut interface = CaptureInterface::new(self.byte_order.read_u16(body, 0)?);
        (interface.section, interface.index_in_section) = (self.section_count.saturating_sub(1), index_in_section);
        for option in self.parse_options(body, INTERFACE_OPTIONS_OFFSET) {
            match option? {
                (OPTION_COMMENT, value) => interface.provenance = interface.provenance.or(Provenance::parse(value)),
                (OPTION_INTERFACE_NAME, value) => interface.name = value[..value.len().min(MAX_NAME_BYTES)].to_vec(),
                (OPTION_RESOLUTION, &[exponent]) => {
                    let base: u128 = if exponent & BINARY_RESOLUTION == 0 { 10 } else { 2 };
                    timestamp_format.ticks_per_second = base.saturating_pow((exponent & !BINARY_RESOLUTION).into());
                }
                // The specification defines the length in bits, but its example is in bytes. Writers use both.
                (OPTION_FCS_LENGTH, &[length]) => {
                    interface.fcs_size = Some(if length < 8 { length } else { length / 8 })
                }
                (OPTION_TIME_OFFSET, value) => {
                    timestamp_format.offset_seconds = i64::from_le_bytes(self.byte_order.read_le_bytes(value, 0)?)
                }
                _ => {}
            }
        }
        self.timestamp_formats.push(timestamp_format);
        Ok(interface)
    }

    fn parse_statistics_block(&self, body: &[u8]) -> Result<Block<'static>, ParseError> {
        let index_in_section = self.byte_order.read_u32(body, 0)? as usize;
        self.find_timestamp_format(index_in_section)?;
        let drop_count = (self.parse_options(body, STATISTICS_OPTIONS_OFFSET).flatten())
            .filter(|(code, _)| matches!(*code, OPTION_INTERFACE_DROP_COUNT | OPTION_OS_DROP_COUNT))
            .fold(0, |sum: u64, (_, value)| sum.saturating_add(self.parse_counter(value)));
        Ok(Block::Statistics { interface_index: self.first_interface_index + index_in_section, drop_count })
    }

    #[inline]
    fn parse_packet_block<'b>(
        &mut self,
        index_in_section: usize,
        drop_count: u16,
        body: &'b [u8],
    ) -> Result<Block<'b>, ParseError> {
        let timestamp_format = self.find_timestamp_format(index_in_section)?;
        let read_word = |index: usize| self.byte_order.read_u32(body, 4 * index);
        let ticks = u64::from(read_word(1)?) << 32 | u64::from(read_word(2)?);
        let (captured_length, original_length) = (read_word(3)? as usize, read_word(4)? as usize);
        let data = body.get(PACKET_DATA_OFFSET..).ok_or(ParseError::ShortBlock)?;
        let bytes = data.get(..captured_length).ok_or(ParseError::ShortBlock)?;
        check_record_size(bytes.len())?;
        let mut status = RecordStatus { drop_count: drop_count.into(), ..RecordStatus::default() };
        for (code, value) in self.parse_options(data, captured_length.next_multiple_of(4)).flatten() {
            match code {
                OPTION_PACKET_FLAGS if let Ok(flags) = self.byte_order.read_u32(value, 0) => {
                    status.has_link_error = flags & LINK_ERROR_MASK != 0;
                    status.fcs_size =
                        Some((flags >> FCS_LENGTH_SHIFT & FCS_LENGTH_MASK) as u8).filter(|size| *size > 0);
                }
                OPTION_PACKET_DROP_COUNT => status.drop_count = self.parse_counter(value),
                _ => {}
            }
        }
        self.last_timestamp = timestamp_format.to_timestamp(ticks);
        let missing_byte_count = original_length.saturating_sub(captured_length);
        let record = Record { timestamp: self.last_timestamp, bytes, missing_byte_count };
        Ok(Block::Packet { interface_index: self.first_interface_index + index_in_section, record, status })
    }

    fn parse_simple_packet_block<'b>(&self, body: &'b [u8]) -> Result<Block<'b>, ParseError> {
        self.find_timestamp_format(0)?;
        let original_length = self.byte_order.read_u32(body, 0)? as usize;
        let padded_data = &body[4..];
        let bytes = padded_data.get(..original_length).unwrap_or(padded_data);
        check_record_size(bytes.len())?;
        let record =
            Record { timestamp: self.last_timestamp, bytes, missing_byte_count: original_length - bytes.len() };
        Ok(Block::Packet { interface_index: self.first_interface_index, record, status: RecordStatus::default() })
    }
}
