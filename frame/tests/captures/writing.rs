use std::process::Command;

use frame::{Frame, FrameOrigin, PcapngWriter, TimeMark, Timing, Trailer};

use crate::support::*;

fn build_ack(trailer: Trailer) -> Frame {
    Frame { number: 1, time: RECORD_TIME, trailer, data: ACK[..3 + trailer.size()].to_vec(), ..Frame::default() }
}

fn write_capture(frames: &[Frame], comments: &[String]) -> Vec<u8> {
    let mut writer = PcapngWriter::new(Vec::new()).unwrap();
    frames.iter().for_each(|frame| writer.write(frame, comments).unwrap());
    writer.into_inner()
}

#[test]
fn frames_are_unchanged_after_a_round_trip() {
    let timing = Timing { mark: TimeMark::Arrival, uncertainty_us: 20_000 };
    let radio_frame = Frame { channel: Some(26), rssi_dbm: Some(-71), lqi: Some(9), ..build_ack(Trailer::Fcs16) };
    let mut expected = vec![
        Frame { asn: Some(1 << 39), slot_length_us: Some(15_000), ..radio_frame },
        Frame { timing, ..build_ack(Trailer::Undeclared) },
        Frame { origin: FrameOrigin::Ipv6, data: build_udp_packet(7, b"hi"), ..build_ack(Trailer::None) },
        Frame { origin: FrameOrigin::SyntheticHeader, ..build_ack(Trailer::None) },
        Frame { truncated: true, ..build_ack(Trailer::None) },
    ];
    (1..).zip(&mut expected).for_each(|(number, frame)| frame.number = number);
    assert_eq!(read_frames(&write_capture(&expected, &["é".repeat(40_000)])), expected);
}

#[test]
fn tshark_reads_the_asn_the_comments_and_the_fcs_result() {
    let build_ti_frame = |status| Frame { data: vec![2, 0, 0x7e, 0xc4, status], ..build_ack(Trailer::Ti) };
    let frames = [build_ack(Trailer::CheckedByRadio), build_ti_frame(0xea), build_ti_frame(0x6a)];
    let frames = frames.map(|frame| Frame { asn: Some(1007), channel: Some(20), ..frame });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, write_capture(&frames, &["one".into(), "two".into()])).unwrap();
    let fields = ["wpan-tap.asn", "wpan-tap.ch_num", "frame.comment", "wpan.fcs_ok"].map(|field| format!("-e{field}"));
    let table = run_command(Command::new("tshark").arg("-r").arg(file.path()).args(["-T", "fields"]).args(fields));
    let table = String::from_utf8(table).unwrap().replace("True", "1").replace("False", "0");
    assert_eq!(table, "1007\t20\tone,two\t1\n1007\t20\tone,two\t1\n1007\t20\tone,two\t0\n");
}

#[test]
fn the_channel_page_of_a_tap_header_is_written_unchanged() {
    let frame = read_single_frame(283, &decode_hex("00000c00 03000300 2c010900 02007e"));
    assert_eq!((frame.channel, frame.origin.channel_page()), (Some(300), Some(9)));
    let frames = [frame];
    assert_eq!(read_frames(&write_capture(&frames, &[])), frames);
}
