//! A read buffer that returns whole records as slices. It never blocks for more bytes than the caller requests.

use std::io::{self, ErrorKind, Read};

use super::error::ParseError;
use super::limits::MAX_BLOCK_BYTES;

const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct InputBuffer<'a> {
    source: Box<dyn Read + Send + 'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    position: u64,
}

impl<'a> InputBuffer<'a> {
    pub fn new(source: impl Read + Send + 'a) -> Self {
        Self { source: Box::new(source), buffer: vec![0; BUFFER_BYTES], start: 0, end: 0, position: 0 }
    }

    /// The number of bytes consumed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The bytes that have been read from the source but not consumed.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Returns all buffered bytes. There are fewer than `min_size` only at the end of the input.
    #[inline]
    pub fn peek(&mut self, min_size: usize) -> io::Result<&[u8]> {
        if self.end - self.start < min_size {
            self.fill_buffer(min_size)?;
        }
        Ok(self.buffered())
    }

    /// Returns the first `N` bytes of the next record without consuming them, or `None` at the end of the input.
    #[inline]
    pub fn peek_header<const N: usize>(&mut self) -> Result<Option<[u8; N]>, ParseError> {
        match self.peek(N)? {
            [] => Ok(None),
            bytes => bytes.first_chunk().copied().map(Some).ok_or(ParseError::UnexpectedEof),
        }
    }

    #[inline]
    pub fn read_bytes(&mut self, size: usize) -> Result<&[u8], ParseError> {
        if size > MAX_BLOCK_BYTES {
            return Err(ParseError::BlockTooLarge(size));
        }
        if self.peek(size)?.len() < size {
            return Err(ParseError::UnexpectedEof);
        }
        self.consume(size);
        Ok(&self.buffer[self.start - size..self.start])
    }

    /// Discards `size` bytes, which must be buffered.
    #[inline]
    pub fn consume(&mut self, size: usize) {
        self.start += size;
        self.position += size as u64;
    }

    #[cold]
    fn fill_buffer(&mut self, min_size: usize) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        self.buffer.resize(self.buffer.len().max(min_size), 0);
        while self.end < min_size {
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Read for InputBuffer<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let size = self.peek(1)?.read(output)?;
        self.consume(size);
        Ok(size)
    }
}
