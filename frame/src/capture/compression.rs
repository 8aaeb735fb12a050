//! Decompresses gzip, LZ4 and zstd streams.

use std::io::{self, ErrorKind, Read};

use flate2::read::MultiGzDecoder;
use ruzstd::decoding::BlockDecodingStrategy;
use ruzstd::decoding::errors::FrameDecoderError;

use super::input::InputBuffer;
use super::limits::MAX_ZSTD_WINDOW_BYTES;

const MAGIC_BYTES: usize = 4;
/// The header of an empty last block, and a placeholder for the content checksum.
const ZSTD_FRAME_TERMINATOR: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

#[derive(Clone, Copy, PartialEq, Eq)]
enum FrameFormat {
    Gzip,
    Lz4,
    Zstd,
    /// Metadata. LZ4 and zstd define it identically.
    Skippable,
}

impl FrameFormat {
    fn from_magic(prefix: &[u8]) -> Option<Self> {
        match prefix {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some(Self::Lz4),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Skippable),
            _ => None,
        }
    }
}

/// The cause of an I/O error in an LZ4 or zstd stream.
///
/// Its kind is never `UnexpectedEof`: an incomplete block cannot be decoded, so any number of records may be lost.
#[derive(Debug, thiserror::Error)]
enum DecompressionError {
    #[error("the compressed data ends unexpectedly, and its last block cannot be decompressed")]
    Truncated,
    #[error("the data after a compressed frame is neither an LZ4 nor a zstd frame")]
    UnknownFrame,
    #[error("LZ4 decompression failed: {0}")]
    Lz4(io::Error),
    #[error("zstd decompression failed: {0}")]
    Zstd(FrameDecoderError),
    #[error("zstd decompression failed: the content checksum is wrong")]
    ZstdChecksum,
}

impl From<DecompressionError> for io::Error {
    fn from(error: DecompressionError) -> Self {
        Self::new(ErrorKind::InvalidData, error)
    }
}

/// Returns a buffer with the decompressed content of `input`, or `input` itself if it is not compressed.
pub(super) fn decompress_input(mut input: InputBuffer<'_>) -> io::Result<InputBuffer<'_>> {
    Ok(match FrameFormat::from_magic(input.peek(MAGIC_BYTES)?) {
        None => input,
        Some(FrameFormat::Gzip) => InputBuffer::new(MultiGzDecoder::new(input)),
        Some(_) => InputBuffer::new(MultiFrameDecoder::new(input)),
    })
}

/// Decodes a sequence of LZ4, zstd and skippable frames. Each library decodes only one frame at a time.
struct MultiFrameDecoder<'a> {
    /// Owns the compressed input, which `zstd` borrows.
    lz4: lz4_flex::frame::FrameDecoder<InputBuffer<'a>>,
    zstd: ruzstd::decoding::FrameDecoder,
    /// `None` between frames.
    current_format: Option<FrameFormat>,
    /// The error to return after the output that `zstd` decoded before it.
    deferred_error: Option<DecompressionError>,
}

impl<'a> MultiFrameDecoder<'a> {
    fn new(input: InputBuffer<'a>) -> Self {
        let mut zstd = ruzstd::decoding::FrameDecoder::new();
        zstd.set_max_window_size(MAX_ZSTD_WINDOW_BYTES);
        Self { lz4: lz4_flex::frame::FrameDecoder::new(input), zstd, current_format: None, deferred_error: None }
    }

    /// Starts the next frame. Returns `None` at the end of the input.
    fn begin_frame(&mut self) -> io::Result<Option<FrameFormat>> {
        let input = self.lz4.get_mut();
        let prefix = input.peek(MAGIC_BYTES)?;
        if prefix.is_empty() {
            return Ok(None);
        }
        let format = FrameFormat::from_magic(prefix).ok_or(DecompressionError::UnknownFrame)?;
        if format == FrameFormat::Zstd {
            self.zstd.reset(input).map_err(convert_zstd_error)?;
        }
        Ok(Some(format))
    }

    fn read_zstd_frame(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.zstd.can_collect() == 0 && !self.zstd.is_finished() {
            if let Err(error) = self.zstd.decode_blocks(self.lz4.get_mut(), BlockDecodingStrategy::UptoBlocks(1)) {
                self.deferred_error = Some(convert_zstd_error(error));
                // The decoder retains one window of output until the frame ends.
                self.zstd
                    .decode_blocks(&ZSTD_FRAME_TERMINATOR[..], BlockDecodingStrategy::All)
                    .map_err(convert_zstd_error)?;
            }
        }
        let size = self.zstd.read(output)?;
        if size > 0 {
            return Ok(size);
        }
        match (self.deferred_error.take(), self.zstd.get_checksum_from_data()) {
            (Some(error), _) => Err(error.into()),
            (_, stored @ Some(_)) if stored != self.zstd.get_calculated_checksum() => {
                Err(DecompressionError::ZstdChecksum.into())
            }
            _ => Ok(0),
        }
    }

    fn skip_frame(&mut self) -> io::Result<()> {
        let (input, mut header) = (self.lz4.get_mut(), [0; 8]);
        input.read_exact(&mut header)?;
        let [_, _, _, _, size @ ..] = header;
        let size = u64::from(u32::from_le_bytes(size));
        if io::copy(&mut input.take(size), &mut io::sink())? < size {
            return Err(DecompressionError::Truncated.into());
        }
        Ok(())
    }
}

impl Read for MultiFrameDecoder<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !output.is_empty() {
            if self.current_format.is_none() {
                self.current_format = self.begin_frame()?;
            }
            let size = match self.current_format {
                None => break,
                Some(FrameFormat::Lz4) => self.lz4.read(output).map_err(|error| match error.kind() {
                    ErrorKind::UnexpectedEof => DecompressionError::Truncated,
                    _ => DecompressionError::Lz4(error),
                })?,
                Some(FrameFormat::Zstd) => self.read_zstd_frame(output)?,
                Some(FrameFormat::Skippable) => self.skip_frame().map(|()| 0)?,
                Some(FrameFormat::Gzip) => return Err(DecompressionError::UnknownFrame.into()),
            };
            if size > 0 {
                return Ok(size);
            }
            self.current_format = None;
        }
        Ok(0)
    }
}

fn convert_zstd_error(error: FrameDecoderError) -> DecompressionError {
    let is_truncated = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| error.kind() == ErrorKind::UnexpectedEof);
    if is_truncated { DecompressionError::Truncated } else { DecompressionError::Zstd(error) }
}
