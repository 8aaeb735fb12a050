//! A little-endian reader for MAC frames and 6P messages.
//!
//! Each `name` parameter describes the item being read, for the error message.

use super::reader::{describe_extra_bytes, describe_truncation, make_format_error};
use crate::packet::{FormatError, Layer};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    offset: usize,
    layer: Layer,
}

impl<'a> Cursor<'a> {
    /// `offset` is the offset that errors report for the first byte of `bytes`.
    pub(super) fn new(bytes: &'a [u8], offset: usize, layer: Layer) -> Self {
        Self { rest: bytes, offset, layer }
    }

    pub(super) fn offset(&self) -> usize {
        self.offset
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[cold]
    pub(super) fn make_error(&self, message: impl Into<String>) -> FormatError {
        make_format_error(self.layer, self.offset, message)
    }

    #[cold]
    fn make_truncation_error(&self, size: usize, name: &str) -> FormatError {
        self.make_error(describe_truncation(name, size, self.rest.len()))
    }

    #[inline]
    pub(super) fn read_bytes(&mut self, size: usize, name: &str) -> Result<&'a [u8], FormatError> {
        let (bytes, rest) = self.rest.split_at_checked(size).ok_or_else(|| self.make_truncation_error(size, name))?;
        self.rest = rest;
        self.offset += size;
        Ok(bytes)
    }

    /// Reads `size` bytes as a separate cursor, whose offsets continue from this cursor's offset.
    #[inline]
    pub(super) fn read_section(&mut self, size: usize, name: &str) -> Result<Self, FormatError> {
        let offset = self.offset;
        Ok(Self { rest: self.read_bytes(size, name)?, offset, layer: self.layer })
    }

    pub(super) fn read_rest(&mut self) -> Self {
        let section = *self;
        self.offset += std::mem::take(&mut self.rest).len();
        section
    }

    /// Reads an unsigned integer of `SIZE` bytes, at most 8.
    #[inline]
    pub(super) fn read_uint<const SIZE: usize>(&mut self, name: &str) -> Result<u64, FormatError> {
        let mut bytes = [0; 8];
        bytes[..SIZE].copy_from_slice(self.read_bytes(SIZE, name)?);
        Ok(u64::from_le_bytes(bytes))
    }

    #[inline]
    pub(super) fn read_u8(&mut self, name: &str) -> Result<u8, FormatError> {
        self.read_uint::<1>(name).map(|number| number as u8)
    }

    #[inline]
    pub(super) fn read_u16(&mut self, name: &str) -> Result<u16, FormatError> {
        self.read_uint::<2>(name).map(|number| number as u16)
    }

    pub(super) fn expect_end(&self, name: &str) -> Result<(), FormatError> {
        if self.is_empty() { Ok(()) } else { Err(self.make_error(describe_extra_bytes(name, self.rest.len()))) }
    }
}

pub(super) fn get_bit(field: impl Into<u64>, index: u8) -> bool {
    field.into() >> index & 1 == 1
}

/// Extracts `count` bits of `field`, at most 8. `first` is the index of the lowest.
pub(super) fn get_bits(field: impl Into<u64>, first: u8, count: u8) -> u8 {
    (field.into() >> first & ((1 << count) - 1)) as u8
}
