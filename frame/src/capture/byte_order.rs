//! Reads integers in the byte order of a file's headers.

use super::error::ParseError;
use crate::read_array;

#[derive(Clone, Copy, Debug)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Returns the `N` bytes at `offset`, converted to little-endian order.
    #[inline]
    pub fn read_le_bytes<const N: usize>(self, bytes: &[u8], offset: usize) -> Result<[u8; N], ParseError> {
        let mut field = read_array(bytes, offset).ok_or(ParseError::ShortBlock)?;
        if matches!(self, Self::Big) {
            field.reverse();
        }
        Ok(field)
    }

    #[inline]
    pub fn read_u16(self, bytes: &[u8], offset: usize) -> Result<u16, ParseError> {
        self.read_le_bytes(bytes, offset).map(u16::from_le_bytes)
    }

    #[inline]
    pub fn read_u32(self, bytes: &[u8], offset: usize) -> Result<u32, ParseError> {
        self.read_le_bytes(bytes, offset).map(u32::from_le_bytes)
    }
}
