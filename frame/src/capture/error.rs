//! Errors from reading a capture, and detection of other file formats.

use std::io;

use super::limits::{MAX_BLOCK_BYTES, MAX_RECORD_BYTES};

/// The maximum number of characters of a text file that an error quotes.
const MAX_QUOTED_CHARS: usize = 80;

/// The file is not a readable capture. The caller adds the file name.
#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is empty; no capture was written to it")]
    Empty,
    #[error("it is {format}, not a pcap or pcapng capture; {remedy}")]
    OtherFormat { format: &'static str, remedy: &'static str },
    #[error("it is an error message from a sniffer program, not a capture: {}", crate::escape::Quoted(.0))]
    SnifferMessage(String),
    #[error(
        "it is not a pcap or pcapng capture; if Wireshark opens it, convert it with `editcap -F pcapng FILE out.pcapng`"
    )]
    NotACapture,
    #[error("its header is invalid: {0}")]
    InvalidHeader(ParseError),
    #[error("its link type is {0}{description}", description = describe_link_type(*.0))]
    UnsupportedLinkType(u16),
}

/// Invalid data or an I/O error that stops the reading of a capture.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("the file ends unexpectedly")]
    UnexpectedEof,
    #[error("a record has a length of {0} bytes; the limit is {MAX_RECORD_BYTES}")]
    RecordTooLarge(usize),
    #[error("a block has a length of {0} bytes; the limit is {MAX_BLOCK_BYTES}")]
    BlockTooLarge(usize),
    #[error("a record's length is damaged, so the start of the next record is unknown")]
    InvalidRecordLength,
    #[error("a block is shorter than its contents")]
    ShortBlock,
    #[error("the two length fields of a block differ")]
    BlockLengthMismatch,
    #[error("a section has no byte-order mark")]
    MissingByteOrderMark,
    #[error("a section has pcapng version {0}; only version 1 is supported")]
    UnsupportedVersion(u16),
    #[error("a record refers to interface {0}, which has no description block")]
    UnknownInterface(usize),
    #[error("there are more than {0} interfaces")]
    TooManyInterfaces(usize),
    #[error("a record contains only zeros, which is typical after a crash")]
    ZeroFilledRecord,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ParseError {
    /// Returns true if the input ended inside a record. A truncated gzip stream reports this as an I/O error.
    pub(super) fn is_end_of_input(&self) -> bool {
        match self {
            Self::Io(error) => error.kind() == io::ErrorKind::UnexpectedEof,
            other => matches!(other, Self::UnexpectedEof),
        }
    }
}

impl From<ParseError> for CaptureError {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::Io(error) => Self::Io(error),
            other => Self::InvalidHeader(other),
        }
    }
}

/// Returns the name of an unsupported link type and a remedy.
fn describe_link_type(number: u16) -> String {
    let name = match number {
        191 => "802.15.4 with Linux's padded addresses",
        298 => "Silicon Labs debug channel",
        _ => {
            return format!(
                "{}, which carries neither IEEE 802.15.4 frames nor IPv6; if the link type is wrong, change it with \
                 `editcap -T wpan FILE out.pcapng`",
                get_link_type_label(number)
            );
        }
    };
    format!(
        " ({name}), an encapsulation of IEEE 802.15.4 frames that Slotwise does not decode; capture again with a \
         sniffer that writes link type 195, 230 or 283"
    )
}

fn get_link_type_label(number: u16) -> &'static str {
    match number {
        105 | 119 | 127 | 163 | 192 => " (Wi-Fi)",
        147..=162 => " (private use)",
        187 | 201 | 251 | 254 | 256 | 272 => " (Bluetooth)",
        189 | 220 | 249 | 288 => " (USB)",
        227 => " (CAN)",
        270 => " (LoRa)",
        _ => "",
    }
}

const EDITCAP_REMEDY: &str = "convert it with `editcap -F pcapng FILE out.pcapng`";

/// The magic bytes, description and remedy for each known format that is not a capture.
const SIGNATURES: [(&[u8], &str, &str); 11] = [
    (b"#Format=", "a Daintree SNA file", EDITCAP_REMEDY),
    (b"PK\x03\x04", "a zip archive", "extract it with `unzip FILE`"),
    (b"\x28\xb5\x2f\xfd", "compressed twice", "decompress it once, then with `zstd -dc FILE > out.pcap`"),
    (b"\xfd7zXZ", "compressed with xz", "decompress it with `xz -dc FILE > out.pcap`"),
    (b"BZh", "compressed with bzip2", "decompress it with `bzip2 -dc FILE > out.pcap`"),
    (b"\x04\x22\x4d\x18", "compressed twice", "decompress it once, then with `lz4 -dc FILE > out.pcap`"),
    (b"\x1f\x8b", "compressed twice", "decompress it once, then with `gzip -dc FILE > out.pcap`"),
    (b"7z\xbc\xaf", "a 7-Zip archive", "extract it with `7z x FILE`"),
    (b"SQLite format 3", "a database, such as Ubiqua's .cubx", "export it as pcap from the program that wrote it"),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the capture with `git lfs pull`"),
    (b"\xff\xfe", "UTF-16 text, as PowerShell's `>` writes", "capture again, and let the sniffer write the file"),
];

const TAR_MAGIC_OFFSET: usize = 257;

/// Returns the error for a file that is neither pcap nor pcapng, from its first bytes.
pub(super) fn identify_format(prefix: &[u8]) -> CaptureError {
    let other_format = |format, remedy| CaptureError::OtherFormat { format, remedy };
    if let Some((_, format, remedy)) = SIGNATURES.iter().find(|(magic, ..)| prefix.starts_with(magic)) {
        return other_format(format, remedy);
    }
    let first_line = String::from_utf8_lossy(prefix.split(|byte| *byte == b'\n').next().unwrap_or_default());
    let is_text =
        !first_line.contains(|c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && !c.is_whitespace());
    match prefix {
        [] => CaptureError::Empty,
        _ if crate::read_array(prefix, TAR_MAGIC_OFFSET) == Some(*b"ustar") => {
            other_format("a tar archive", "extract it with `tar xf FILE`")
        }
        // A PSD record starts with a flags byte and the record number, from 1.
        [0..=0x1f, 1, 0, 0, 0, ..] => other_format(
            "a TI SmartRF Packet Sniffer file (.psd)",
            "Wireshark cannot convert it, so capture again with `whsniff -c CHANNEL -k > out.pcap`",
        ),
        _ if !is_text => CaptureError::NotACapture,
        _ if first_line.starts_with("ERROR") => {
            CaptureError::SnifferMessage(first_line.chars().take(MAX_QUOTED_CHARS).collect())
        }
        [b'0'..=b'9', ..] if first_line.matches('\t').count() >= 3 => other_format(
            "the text of Cooja's radio log",
            "choose the analyzer \"6LoWPAN Analyzer with PCAP\" in Cooja, which writes radiolog-*.pcap",
        ),
        _ => other_format("text", "if it is a hex dump of frames, convert it with `text2pcap -l 195 FILE out.pcapng`"),
    }
}
