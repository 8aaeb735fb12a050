//! Reads the classic pcap format.

use super::byte_order::ByteOrder;
use super::error::ParseError;
use super::input::InputBuffer;
use super::interface::CaptureInterface;
use super::limits::{MAX_RECORD_BYTES, MAX_SNAP_LENGTH};
use crate::link_type::Record;
use crate::{MICROS_PER_SECOND, Timestamp};

const MAGIC_MICROS: u32 = 0xa1b2_c3d4;
const MAGIC_NANOS: u32 = 0xa1b2_3c4d;
const FILE_HEADER_BYTES: usize = 24;
const LINK_TYPE_OFFSET: usize = 20;
/// If this bit of the link type field is set, its top four bits are the FCS length in 16-bit words.
const FCS_LENGTH_PRESENT: u32 = 1 << 26;
const FCS_LENGTH_SHIFT: u32 = 28;
const RECORD_HEADER_BYTES: usize = 16;
/// A larger difference from the previous timestamp suggests that the bytes are not a record header.
const MAX_TIME_STEP_SECONDS: u32 = 86_400;

struct RecordHeader {
    seconds: u32,
    fraction: u32,
    captured_length: usize,
    original_length: usize,
}

impl RecordHeader {
    fn has_plausible_lengths(&self) -> bool {
        (1..=self.original_length).contains(&self.captured_length) && self.original_length <= MAX_SNAP_LENGTH
    }
}

pub(super) struct PcapParser {
    byte_order: ByteOrder,
    has_nanoseconds: bool,
    previous_seconds: Option<u32>,
}

impl PcapParser {
    /// Returns `None` if `prefix` is not the start of a pcap file.
    pub fn from_magic(prefix: &[u8]) -> Option<Self> {
        [ByteOrder::Little, ByteOrder::Big].into_iter().find_map(|byte_order| {
            match byte_order.read_u32(prefix, 0).ok()? {
                MAGIC_MICROS => Some(Self { byte_order, has_nanoseconds: false, previous_seconds: None }),
                MAGIC_NANOS => Some(Self { byte_order, has_nanoseconds: true, previous_seconds: None }),
                _ => None,
            }
        })
    }

    pub fn read_header(&self, input: &mut InputBuffer<'_>) -> Result<CaptureInterface, ParseError> {
        let field = self.byte_order.read_u32(input.read_bytes(FILE_HEADER_BYTES)?, LINK_TYPE_OFFSET)?;
        let fcs_size = (field & FCS_LENGTH_PRESENT != 0).then_some(2 * (field >> FCS_LENGTH_SHIFT) as u8);
        Ok(CaptureInterface { fcs_size, ..CaptureInterface::new(field as u16) })
    }

    /// Accepts a fraction of more than one second, and a record longer than the snap length. Some writers produce them.
    #[inline]
    pub fn read_record<'i>(&mut self, input: &'i mut InputBuffer<'_>) -> Result<Option<Record<'i>>, ParseError> {
        let Some(header) = input.peek_header::<RECORD_HEADER_BYTES>()? else { return Ok(None) };
        if header == [0; RECORD_HEADER_BYTES] {
            return Err(ParseError::ZeroFilledRecord);
        }
        let header = self.parse_record_header(&header)?;
        let RecordHeader { seconds, fraction, captured_length, original_length } = header;
        if !self.is_plausible_time(seconds) && !header.has_plausible_lengths() && captured_length < MAX_RECORD_BYTES {
            return Err(ParseError::InvalidRecordLength);
        }
        super::limits::check_record_size(captured_length)?;
        let record = input.read_bytes(captured_length.saturating_add(RECORD_HEADER_BYTES))?;
        if captured_length > original_length && self.ends_with_later_record(record) {
            return Err(ParseError::InvalidRecordLength);
        }
        self.previous_seconds = Some(seconds);
        let micros = if self.has_nanoseconds { fraction / 1000 } else { fraction };
        Ok(Some(Record {
            timestamp: Timestamp::from_micros(i64::from(seconds) * MICROS_PER_SECOND + i64::from(micros)),
            bytes: &record[RECORD_HEADER_BYTES..],
            missing_byte_count: original_length.saturating_sub(captured_length),
        }))
    }

    /// Whether `remainder`, the unread end of the file, is the start of one record rather than a damaged length.
    pub fn is_record_prefix(&self, remainder: &[u8]) -> bool {
        self.byte_order.read_u32(remainder, 0).ok().is_none_or(|seconds| self.is_plausible_time(seconds))
            && self.parse_record_header(remainder).ok().is_none_or(|header| header.has_plausible_lengths())
            && !self.ends_with_later_record(remainder)
    }

    #[inline]
    fn is_plausible_time(&self, seconds: u32) -> bool {
        self.previous_seconds.is_none_or(|previous| previous.abs_diff(seconds) <= MAX_TIME_STEP_SECONDS)
    }

    /// Whether `record` contains the header of another record that ends exactly where `record` does.
    #[cold]
    fn ends_with_later_record(&self, record: &[u8]) -> bool {
        (RECORD_HEADER_BYTES..record.len()).any(|start| {
            self.parse_record_header(&record[start..]).is_ok_and(|later| {
                self.is_plausible_time(later.seconds)
                    && later.has_plausible_lengths()
                    && start + RECORD_HEADER_BYTES + later.captured_length == record.len()
            })
        })
    }

    #[inline]
    fn parse_record_header(&self, bytes: &[u8]) -> Result<RecordHeader, ParseError> {
        let read_word = |index: usize| self.byte_order.read_u32(bytes, 4 * index);
        let (captured_length, original_length) = (read_word(2)? as usize, read_word(3)? as usize);
        Ok(RecordHeader { seconds: read_word(0)?, fraction: read_word(1)?, captured_length, original_length })
    }
}
