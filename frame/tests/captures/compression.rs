use std::fs;
use std::process::Command;

use frame::{CaptureReader, Event};

use crate::support::*;

const SKIPPABLE_FRAME: &[u8] = b"\x53\x2a\x4d\x18\x03\0\0\0abc";

fn compress_bytes(command_line: &str, bytes: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut arguments = command_line.split(' ');
    run_command(Command::new(arguments.next().unwrap()).args(arguments).arg("-c").stdin(file.reopen().unwrap()))
}

/// A capture of 480 kB, which is several blocks in each format.
fn build_capture() -> Vec<u8> {
    let records = (0..20_000).flat_map(|index| build_pcap_record(index, &u64::from(index).pow(3).to_le_bytes(), 0));
    build_pcap_header(230).into_iter().chain(records).collect()
}

#[test]
fn concatenated_and_skippable_frames_are_read() {
    let capture = build_capture();
    let (expected, (first, second)) = (read_frames(&capture), capture.split_at(100_001));
    for command_line in ["lz4", "lz4 -B4 -BD -BX", "zstd", "zstd --no-check", "zstd --long=27"] {
        let [whole, first, empty, second] =
            [&capture[..], first, &[], second].map(|bytes| compress_bytes(command_line, bytes));
        assert!(read_frames(&whole) == expected, "{command_line}");
        let concatenated = [SKIPPABLE_FRAME, &first, &empty, SKIPPABLE_FRAME, &second, SKIPPABLE_FRAME].concat();
        assert!(read_frames(&concatenated) == expected, "{command_line}");
    }
}

#[test]
fn a_truncated_stream_yields_its_complete_blocks_and_reports_input_loss() {
    let capture = build_capture();
    let expected = read_events(&capture);
    for command_line in ["lz4 -B4", "zstd"] {
        let compressed = compress_bytes(command_line, &capture);
        for length in [compressed.len() * 2 / 3, compressed.len() - 20, compressed.len() - 1] {
            let events = read_events(&compressed[..length]);
            let [frames @ .., Event::Gap(gap)] = &events[..] else { panic!("{command_line}: expected a gap") };
            assert!(frames.len() > 10_000 && expected.starts_with(frames), "{command_line}: {}", frames.len());
            assert!(gap.is_input_loss() && gap.detail.contains("compressed data ends"), "{}", gap.detail);
        }
    }
}

#[test]
fn a_wrong_checksum_or_trailing_data_is_input_loss() {
    for command_line in ["lz4", "zstd"] {
        let mut compressed = compress_bytes(command_line, &build_pcap(195, &[&ACK]));
        let with_trailing_data = [&compressed[..], b"trailing data"].concat();
        *compressed.last_mut().unwrap() ^= 1;
        for (capture, cause) in [(compressed, "checksum"), (with_trailing_data, "neither")] {
            let [Event::Frame(_), Event::Gap(gap)] = &read_events(&capture)[..] else { panic!("{command_line}") };
            assert!(gap.is_input_loss() && gap.detail.to_lowercase().contains(cause), "{}", gap.detail);
        }
    }
}

#[test]
fn a_corrupted_stream_is_never_read_as_a_different_complete_capture() {
    let capture = &build_capture()[..24 * 21];
    let expected = read_events(capture);
    for command_line in ["lz4 -B4", "zstd"] {
        let compressed = compress_bytes(command_line, capture);
        for bit in 0..compressed.len() * 8 {
            let mut corrupted = compressed.clone();
            corrupted[bit / 8] ^= 1 << (bit % 8);
            let Ok(reader) = CaptureReader::new(&corrupted[..]) else { continue };
            let events: Vec<_> = reader.collect();
            assert!(events == expected || matches!(events.last(), Some(Event::Gap(_))), "{command_line}: bit {bit}");
        }
    }
}

#[test]
fn a_zstd_window_above_the_limit_is_rejected() {
    let compressed = compress_bytes("zstd --long=28", &build_pcap(195, &[&ACK]));
    let error = CaptureReader::new(&compressed[..]).err().unwrap().to_string();
    assert!(error.contains("268435456") && error.contains("134217728"), "{error}");
}
