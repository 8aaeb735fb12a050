//! Writes frames as pcapng.

use std::io::{self, Write};

use super::pcapng::{
    BLOCK_OVERHEAD_BYTES, BYTE_ORDER_MARK, INTERFACE_BLOCK, MAJOR_VERSION, OPTION_COMMENT, OPTION_END, PACKET_BLOCK,
    SECTION_BLOCK,
};
use super::provenance::Provenance;
use crate::link_type::{LinkType, tap};
use crate::{Frame, FrameOrigin, InterfaceIndex};

const UNKNOWN_SECTION_LENGTH: i64 = -1;
const NO_SNAP_LENGTH: u32 = 0;

/// Writes MAC frames with a TAP header, and IPv6 packets on a separate interface.
///
/// Each block is one `write_all` call, so `W` should be buffered. [`CaptureReader`](crate::CaptureReader) restores each
/// frame's timing and origin.
pub struct PcapngWriter<W> {
    output: W,
    /// The link type number and provenance of each interface block written so far.
    interfaces: Vec<(u16, Provenance)>,
    sniffer: InterfaceIndex,
    block: Vec<u8>,
    record: Vec<u8>,
}

impl<W: Write> PcapngWriter<W> {
    /// Writes the section header and the first interface block. A reader of a pipe blocks until it has both.
    pub fn new(output: W) -> io::Result<Self> {
        let mut writer = Self { output, interfaces: Vec::new(), sniffer: 0, block: Vec::new(), record: Vec::new() };
        writer.begin_block(SECTION_BLOCK);
        writer.block.extend(BYTE_ORDER_MARK.to_le_bytes());
        writer.block.extend([MAJOR_VERSION, 0].map(u16::to_le_bytes).as_flattened());
        writer.block.extend(UNKNOWN_SECTION_LENGTH.to_le_bytes());
        writer.end_block(&[])?;
        writer.find_or_add_interface(LinkType::TAP_NUMBER, Provenance::default())?;
        Ok(writer)
    }

    /// Assigns the following frames to `sniffer`. A reader gives each sniffer its own clock and trailer.
    pub fn select_sniffer(&mut self, sniffer: InterfaceIndex) {
        self.sniffer = sniffer;
    }

    /// Writes `frame`. Wireshark shows `comments` as packet comments.
    pub fn write(&mut self, frame: &Frame, comments: &[String]) -> io::Result<()> {
        self.record.clear();
        let link_type_number = if frame.origin == FrameOrigin::Ipv6 {
            self.record.extend(&frame.data);
            LinkType::IPV6_NUMBER
        } else {
            tap::encode_frame(frame, &mut self.record);
            LinkType::TAP_NUMBER
        };
        let mut provenance = Provenance::from_frame(frame);
        provenance.sniffer = self.sniffer;
        let interface_index = self.find_or_add_interface(link_type_number, provenance)?;
        let (micros, captured_length) = (frame.time.as_micros().max(0) as u64, self.record.len() as u32);
        // `Frame` does not store the original length. Any excess over the largest trailer marks the record as
        // truncated.
        let original_length =
            if frame.truncated { captured_length + size_of::<u32>() as u32 + 1 } else { captured_length };
        self.begin_block(PACKET_BLOCK);
        let words = [interface_index as u32, (micros >> 32) as u32, micros as u32, captured_length, original_length];
        self.block.extend(words.map(u32::to_le_bytes).as_flattened());
        self.block.extend(&self.record);
        self.end_block(comments)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    pub fn into_inner(self) -> W {
        self.output
    }

    /// Returns the index of the matching interface, and writes its block if it is new.
    fn find_or_add_interface(&mut self, link_type_number: u16, provenance: Provenance) -> io::Result<usize> {
        if let Some(index) = self.interfaces.iter().position(|interface| *interface == (link_type_number, provenance)) {
            return Ok(index);
        }
        self.begin_block(INTERFACE_BLOCK);
        self.block.extend([link_type_number.into(), NO_SNAP_LENGTH].map(u32::to_le_bytes).as_flattened());
        self.end_block((provenance != Provenance::default()).then(|| provenance.to_string()).as_slice())?;
        self.interfaces.push((link_type_number, provenance));
        Ok(self.interfaces.len() - 1)
    }

    fn begin_block(&mut self, block_type: u32) {
        self.block.clear();
        self.block.extend([block_type, 0].map(u32::to_le_bytes).as_flattened());
    }

    fn end_block(&mut self, comments: &[String]) -> io::Result<()> {
        self.append_padding();
        for comment in comments {
            self.append_option(OPTION_COMMENT, &comment[..comment.floor_char_boundary(u16::MAX.into())]);
        }
        if !comments.is_empty() {
            self.append_option(OPTION_END, "");
        }
        let length = ((self.block.len() - 8 + BLOCK_OVERHEAD_BYTES) as u32).to_le_bytes();
        self.block[4..8].copy_from_slice(&length);
        self.block.extend(length);
        self.output.write_all(&self.block)
    }

    fn append_option(&mut self, code: u16, text: &str) {
        self.block.extend([code, text.len() as u16].map(u16::to_le_bytes).as_flattened());
        self.block.extend(text.as_bytes());
        self.append_padding();
    }

    fn append_padding(&mut self) {
        self.block.resize(self.block.len().next_multiple_of(4), 0);
    }
}
