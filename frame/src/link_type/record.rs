//! A captured packet before decapsulation.

use crate::{Frame, Timestamp, Trailer};

/// One packet from a capture file or from libpcap.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub timestamp: Timestamp,
    pub bytes: &'a [u8],
    /// The number of bytes at the end of the packet that were not captured.
    pub missing_byte_count: usize,
}

impl Record<'_> {
    pub(super) fn strip_header(self, header_size: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes.get(header_size..)?, ..self })
    }

    /// Interprets `bytes` as a MAC frame that ends with `trailer`.
    ///
    /// Some writers count the FCS in the original length but do not capture it. Such a frame is not truncated.
    #[inline]
    pub(super) fn to_frame(self, trailer: Trailer) -> Frame {
        let truncated = self.missing_byte_count > trailer.size();
        let (data, trailer) = if self.missing_byte_count == 0 {
            (self.bytes, trailer)
        } else {
            let captured_trailer_size = trailer.size().saturating_sub(self.missing_byte_count);
            (&self.bytes[..self.bytes.len().saturating_sub(captured_trailer_size)], Trailer::None)
        };
        Frame { time: self.timestamp, trailer, truncated, data: data.to_vec(), ..Frame::default() }
    }
}
