//! Limits on the values in a capture file.

use super::error::ParseError;
use crate::Timestamp;

/// The maximum captured length of a record, as in Wireshark. Later stages buffer hundreds of records.
pub const MAX_RECORD_BYTES: usize = MAX_SNAP_LENGTH;

/// The maximum size of a pcapng block, which may contain comments, names or keys. Only one block is buffered.
pub(super) const MAX_BLOCK_BYTES: usize = 1 << 24;

/// The default limit of the `zstd` program and of Wireshark.
pub(super) const MAX_ZSTD_WINDOW_BYTES: u64 = 1 << 27;

/// libpcap's maximum snap length for network link types.
pub(super) const MAX_SNAP_LENGTH: usize = 1 << 18;

/// The end of the year 9999. Later timestamps are clamped to it, so that sums of timestamps cannot overflow.
pub(super) const MAX_TIMESTAMP: Timestamp = Timestamp::from_micros(253_402_300_799_999_999);

#[inline]
pub(super) fn check_record_size(captured_length: usize) -> Result<(), ParseError> {
    if captured_length > MAX_RECORD_BYTES { Err(ParseError::RecordTooLarge(captured_length)) } else { Ok(()) }
}
