//! Verifies that the `pcap` crate and the system's libpcap have the same layout of `struct pcap_pkthdr`.
//!
//! The struct starts with a `timeval`. On 32-bit ARM, that has 8 bytes in the `libc` crate, but 16 bytes in a libpcap
//! that is built with 64-bit time, as in Debian 13 and Ubuntu 24.04. The offsets of both lengths then differ.

use std::io::Write;

use pcap::{Capture, PacketHeader};
use tempfile::NamedTempFile;

use crate::error::InputError;

const PROBE_BYTES: u32 = 4;
/// A little-endian pcap file with one record. Its timestamp is 0, so a length that is read from the timestamp is 0.
const PROBE_FILE_WORDS: [&[u32]; 3] = [
    // Magic number, version 2.4, two reserved fields, snapshot length, link type.
    &[0xa1b2_c3d4, 0x0004_0002, 0, 0, PROBE_BYTES, 1],
    // Seconds, microseconds, captured length, original length.
    &[0, 0, PROBE_BYTES, PROBE_BYTES],
    // Packet data.
    &[0],
];

pub(crate) fn ensure_compatible_libpcap() -> Result<(), InputError> {
    // A 64-bit system has only one size of `time_t`.
    if cfg!(target_pointer_width = "64") { Ok(()) } else { validate_probe_header(&read_probe_header()?) }
}

fn read_probe_header() -> Result<PacketHeader, InputError> {
    let bytes: Vec<_> = PROBE_FILE_WORDS.concat().into_iter().flat_map(u32::to_le_bytes).collect();
    let mut file = NamedTempFile::new()?;
    file.write_all(&bytes)?;
    Ok(*Capture::from_file(file.path())?.next_packet()?.header)
}

fn validate_probe_header(header: &PacketHeader) -> Result<(), InputError> {
    if [header.caplen, header.len] == [PROBE_BYTES; 2] { Ok(()) } else { Err(InputError::IncompatibleLibpcap) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_libpcap_of_this_system_is_accepted() {
        validate_probe_header(&read_probe_header().unwrap()).unwrap();
    }

    #[test]
    fn lengths_that_are_read_from_a_64_bit_timestamp_are_rejected() {
        let header = PacketHeader { caplen: 0, len: 0, ..read_probe_header().unwrap() };
        assert!(matches!(validate_probe_header(&header), Err(InputError::IncompatibleLibpcap)));
    }
}
