//! Functions that build and read captures.

use std::path::{Path, PathBuf};
use std::process::Command;

use frame::{CaptureReader, Event, Frame, Timestamp};

/// An immediate acknowledgement and its FCS.
pub const ACK: [u8; 5] = [0x02, 0x00, 0x7e, 0x41, 0x2f];
pub const RECORD_SECONDS: u32 = 1_700_000_000;
pub const RECORD_TIME: Timestamp = Timestamp::from_micros(RECORD_SECONDS as i64 * 1_000_000);

pub fn get_capture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../captures").join(name)
}

pub fn decode_hex(text: &str) -> Vec<u8> {
    const_hex::decode(text.replace(' ', "")).unwrap()
}

fn encode_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn build_pcap_header(link_type: u32) -> Vec<u8> {
    encode_words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, link_type])
}

pub fn build_pcap_record(micros: u32, bytes: &[u8], missing_byte_count: u32) -> Vec<u8> {
    [&encode_words(&[RECORD_SECONDS, micros, bytes.len() as u32, bytes.len() as u32 + missing_byte_count]), bytes]
        .concat()
}

pub fn build_pcap(link_type: u32, records: &[&[u8]]) -> Vec<u8> {
    let records = records.iter().flat_map(|bytes| build_pcap_record(0, bytes, 0));
    build_pcap_header(link_type).into_iter().chain(records).collect()
}

pub fn build_udp_packet(port: u16, payload: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    etherparse::PacketBuilder::ipv6([1; 16], [2; 16], 64).udp(9, port).write(&mut packet, payload).unwrap();
    packet
}

pub fn read_events(capture: &[u8]) -> Vec<Event> {
    CaptureReader::new(capture).unwrap().collect()
}

pub fn read_frames(capture: &[u8]) -> Vec<Frame> {
    let expect_frame = |event| if let Event::Frame(frame) = event { frame } else { panic!("{event:?}") };
    read_events(capture).into_iter().map(expect_frame).collect()
}

pub fn read_single_frame(link_type: u32, record: &[u8]) -> Frame {
    let [frame] = read_frames(&build_pcap(link_type, &[record])).try_into().unwrap();
    frame
}

/// Runs `command`, asserts that it succeeds, and returns its standard output.
pub fn run_command(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
