//! A big-endian reader over the bytes of one layer, and the construction of format errors.
//!
//! Each `name` parameter describes the item being read, for the error message.

use std::net::Ipv6Addr;

use crate::packet::{FormatError, Layer, prefix_mask};

pub(super) type ReadResult<T> = Result<T, FormatError>;

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    rest: &'a [u8],
    offset: usize,
    layer: Layer,
}

impl<'a> Reader<'a> {
    pub(super) fn new(layer: Layer, bytes: &'a [u8]) -> Self {
        Self { rest: bytes, offset: 0, layer }
    }

    /// Sets the layer of subsequent errors, and returns the previous layer.
    pub(super) fn replace_layer(&mut self, layer: Layer) -> Layer {
        std::mem::replace(&mut self.layer, layer)
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    #[inline]
    pub(super) fn read_bytes(&mut self, count: usize, name: &str) -> ReadResult<&'a [u8]> {
        let (bytes, rest) = self.rest.split_at_checked(count).ok_or_else(|| self.make_truncation_error(count, name))?;
        self.rest = rest;
        self.offset += count;
        Ok(bytes)
    }

    /// Reads `count` bytes as a separate reader, whose offsets continue from this reader's offset.
    #[inline]
    pub(super) fn read_section(&mut self, count: usize, name: &str) -> ReadResult<Self> {
        let start = *self;
        Ok(Self { rest: self.read_bytes(count, name)?, ..start })
    }

    #[inline]
    pub(super) fn read_array<const N: usize>(&mut self, name: &str) -> ReadResult<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.read_bytes(N, name)?);
        Ok(array)
    }

    #[inline]
    pub(super) fn read_u8(&mut self, name: &str) -> ReadResult<u8> {
        self.read_array(name).map(u8::from_be_bytes)
    }

    #[inline]
    pub(super) fn read_u16(&mut self, name: &str) -> ReadResult<u16> {
        self.read_array(name).map(u16::from_be_bytes)
    }

    #[inline]
    pub(super) fn read_u32(&mut self, name: &str) -> ReadResult<u32> {
        self.read_array(name).map(u32::from_be_bytes)
    }

    #[inline]
    pub(super) fn read_u64(&mut self, name: &str) -> ReadResult<u64> {
        self.read_array(name).map(u64::from_be_bytes)
    }

    #[inline]
    pub(super) fn read_address(&mut self, name: &str) -> ReadResult<Ipv6Addr> {
        self.read_array::<16>(name).map(Ipv6Addr::from)
    }

    /// Reads a prefix of `length` bits, which occupies `length / 8` bytes, rounded up.
    pub(super) fn read_prefix(&mut self, length: u8, name: &str) -> ReadResult<Ipv6Addr> {
        let mut octets = [0; 16];
        let Some(start) = octets.get_mut(..usize::from(length).div_ceil(8)) else {
            return Err(self.make_error(format!("{name} has a length of {length} bits; expected at most 128")));
        };
        start.copy_from_slice(self.read_bytes(start.len(), name)?);
        Ok(Ipv6Addr::from(u128::from_be_bytes(octets) & prefix_mask(length)))
    }

    /// Fails if any byte is unread.
    pub(super) fn expect_end(&self, name: &str) -> ReadResult<()> {
        match self.rest.len() {
            0 => Ok(()),
            extra_size => Err(self.make_error(describe_extra_bytes(name, extra_size))),
        }
    }

    /// Creates an error at the offset of the next byte.
    #[cold]
    pub(super) fn make_error(&self, message: impl Into<String>) -> FormatError {
        make_format_error(self.layer, self.offset, message)
    }

    #[cold]
    fn make_truncation_error(&self, count: usize, name: &str) -> FormatError {
        self.make_error(describe_truncation(name, count, self.rest.len()))
    }
}

#[cold]
pub(super) fn make_format_error(layer: Layer, offset: usize, message: impl Into<String>) -> FormatError {
    FormatError { layer, offset: saturate_to_u16(offset), message: message.into() }
}

#[cold]
pub(super) fn describe_truncation(name: &str, required_size: usize, available_size: usize) -> String {
    let unit = if required_size == 1 { "byte" } else { "bytes" };
    let verb = if available_size == 1 { "remains" } else { "remain" };
    format!("{name} needs {required_size} {unit}, but {available_size} {verb}")
}

#[cold]
pub(super) fn describe_extra_bytes(name: &str, extra_size: usize) -> String {
    let unit = if extra_size == 1 { "byte" } else { "bytes" };
    format!("{name} has {extra_size} extra {unit}")
}

/// Converts a size or an offset to the type that packet fields use.
pub(super) fn saturate_to_u16(value: usize) -> u16 {
    u16::try_from(value).unwrap_or(u16::MAX)
}

/// Returns `reference` with its last bytes replaced by `tail` (RFC 6554 §3, RFC 8138 §4.3.1).
pub(super) fn coalesce_address(reference: Ipv6Addr, tail: &[u8]) -> Ipv6Addr {
    let mut octets = reference.octets();
    for (octet, byte) in octets.iter_mut().rev().zip(tail.iter().rev()) {
        *octet = *byte;
    }
    octets.into()
}
