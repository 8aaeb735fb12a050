use std::fs;
use std::io::{self, Read, Write};
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use frame::{CaptureReader, Duration, Event, Gap, GapCause, Timestamp};
use proptest::prelude::*;

use crate::support::*;

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn convert_capture(format: &str) -> Vec<u8> {
    run_command(Command::new("editcap").args(["-F", format]).arg(get_capture_path("contiki-ng/sixp.pcap")).arg("-"))
}

/// A big-endian section with an enhanced and a simple packet block. Its interface has a resolution of 1/1024 s and an
/// offset of 100 s.
fn build_big_endian_pcapng() -> Vec<u8> {
    [
        "0a0d0d0a 0000001c 1a2b3c4d 00010000 ffffffffffffffff 0000001c",
        "00000001 0000002c 00c30000 00000000 00090001 8a000000 000e0008 0000000000000064 00000000 0000002c",
        "00000bad 00000010 01020304 00000010",
        "00000006 00000028 00000000 00000000 00000200 00000005 00000005 02007e41 2f000000 00000028",
        "00000003 00000018 00000005 02007e41 2f000000 00000018",
    ]
    .map(decode_hex)
    .concat()
}

/// Returns the number of events before the final gap, and the gap's detail.
fn read_truncated_capture(capture: &[u8]) -> (usize, String) {
    let mut events = read_events(capture);
    let Some(Event::Gap(Gap { cause: GapCause::TruncatedInput, detail, .. })) = events.pop() else { panic!("no gap") };
    (events.len(), detail)
}

#[test]
fn every_file_format_yields_the_same_frames() {
    let original = fs::read(get_capture_path("contiki-ng/sixp.pcap")).unwrap();
    let expected = read_frames(&original);
    assert!(expected.len() > 100 && expected.iter().all(|frame| frame.channel.is_some()));
    let (first, second) = original.split_at(1001);
    for capture in [
        convert_capture("nsecpcap"),
        convert_capture("pcapng"),
        compress_gzip(&convert_capture("pcapng")),
        [compress_gzip(first), compress_gzip(second)].concat(),
    ] {
        assert_eq!(read_frames(&capture), expected);
    }
}

#[test]
fn a_big_endian_pcap_is_read() {
    let capture = decode_hex(
        "a1b2c3d4 00020004 00000000 00000000 0000ffff 000000c3 00000002 00000007 00000005 00000005 02007e412f",
    );
    let [frame] = read_frames(&capture).try_into().unwrap();
    assert_eq!((frame.time, &frame.data[..]), (Timestamp::from_micros(2_000_007), &ACK[..]));
}

#[test]
fn each_section_of_a_pcapng_has_its_own_byte_order_and_interfaces() {
    let first = convert_capture("pcapng");
    let events = read_events(&[first.clone(), build_big_endian_pcapng()].concat());
    let [Event::Interface { index: 1 }, Event::Frame(enhanced), Event::Frame(simple)] =
        &events[read_frames(&first).len()..]
    else {
        panic!("{:?}", events.last())
    };
    let added = [enhanced, simple].map(|frame| (frame.time, &frame.data[..]));
    assert_eq!(added, [(Timestamp::from_micros(100_500_000), &ACK[..]); 2]);
}

#[test]
fn a_fraction_above_one_second_carries_into_the_seconds() {
    let capture = [build_pcap_header(195), build_pcap_record(2_500_000, &ACK, 0)].concat();
    assert_eq!(read_frames(&capture)[0].time, RECORD_TIME + Duration::from_millis(2500));
}

#[test]
fn a_truncated_file_yields_its_complete_records_and_the_end_offset() {
    let capture = build_pcap(195, &[&ACK, &ACK]);
    let (event_count, detail) = read_truncated_capture(&capture[..capture.len() - 1]);
    assert_eq!(event_count, 1);
    assert!(detail.contains("after record 1, at byte 45"), "{detail}");
    for complete in [convert_capture("pcapng"), compress_gzip(&convert_capture("pcap"))] {
        assert!(read_truncated_capture(&complete[..complete.len() - 100]).0 > 100);
    }
}

fn has_input_loss(capture: &[u8]) -> bool {
    read_events(capture).iter().any(|event| matches!(event, Event::Gap(gap) if gap.is_input_loss()))
}

#[test]
fn truncation_inside_the_last_record_is_not_input_loss() {
    for complete in [convert_capture("pcap"), convert_capture("pcapng"), compress_gzip(&convert_capture("pcap"))] {
        for length in 2000..2400 {
            assert!(!has_input_loss(&complete[..length]), "{length} of {} bytes", complete.len());
        }
    }
}

#[test]
fn records_skipped_by_a_corrupted_length_are_reported_as_input_loss() {
    for (format, header_size, length_offset, overhead) in [("pcap", 24, 8, 16), ("pcapng", 0, 4, 0)] {
        let complete = convert_capture(format);
        let get_next_start = |start: &usize| {
            let length = u32::from_le_bytes(*complete[start + length_offset..].first_chunk().unwrap()) as usize;
            Some(start + overhead + length).filter(|next| *next < complete.len())
        };
        let starts: Vec<_> = std::iter::successors(Some(header_size), get_next_start).collect();
        let end = starts[40];
        let record_count = read_events(&complete[..end]).len();
        for (start, bit) in starts[2..40].iter().flat_map(|start| (0..32).map(move |bit| (start, bit))) {
            let mut damaged = complete[..end].to_vec();
            damaged[start + length_offset + bit / 8] ^= 1 << (bit % 8);
            let frame_count = read_events(&damaged).iter().filter(|event| matches!(event, Event::Frame(_))).count();
            let is_complete = frame_count >= record_count;
            assert!(is_complete || has_input_loss(&damaged), "{format}: bit {bit} of the record at byte {start}");
        }
    }
}

#[test]
fn an_oversized_or_zero_filled_record_is_a_parse_error() {
    for (tail, cause) in [([0xff; 16], "limit"), ([0; 16], "zeros")] {
        let (event_count, detail) = read_truncated_capture(&[&build_pcap(195, &[&ACK])[..], &tail].concat());
        assert!(event_count == 1 && detail.contains(cause), "{detail}");
    }
}

#[test]
fn a_frame_is_returned_without_reading_past_it() {
    struct BlockingReader;
    impl Read for BlockingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("a pipe would block here")
        }
    }
    for capture in [build_pcap(195, &[&ACK, &ACK]), build_big_endian_pcapng()] {
        assert_eq!(CaptureReader::new(capture.chain(BlockingReader)).unwrap().take(2).count(), 2);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn corrupted_input_causes_no_panic(
        link_type in prop::sample::select(vec![0, 1, 12, 113, 195, 215, 230, 276, 283]),
        record in prop::collection::vec(any::<u8>(), 0..80),
        mutations in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
    ) {
        let zep = build_udp_packet(17754, &[b"EX\x02\x01", &record[..]].concat());
        let tap = [&decode_hex("00000c00"), &record[..]].concat();
        for mut capture in [build_pcap(link_type, &[&record, &zep, &tap]), build_big_endian_pcapng()] {
            for (index, byte) in &mutations {
                *index.get_mut(&mut capture) = *byte;
            }
            if let Ok(reader) = CaptureReader::new(&capture[..]) {
                prop_assert!(reader.count() <= capture.len());
            }
        }
    }
}
