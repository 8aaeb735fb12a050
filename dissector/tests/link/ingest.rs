//! Trailer detection, record order, and the export of packets as frames.

use dissector::packet::{ChecksumStatus, Kind};
use dissector::{DissectorConfig, Notice, export_frame};
use frame::{Event, Frame, Trailer, compute_fcs16};
use trace::{A, B, C, Trace};

use crate::support::*;

/// The frames of `trace`, each with the undeclared trailer that `trailer` returns.
fn replace_trailers(trace: &Trace, trailer: impl Fn(&Frame) -> Vec<u8>) -> Vec<Frame> {
    let replace_trailer = |frame: Frame| Frame {
        data: [frame.mac_frame(), &trailer(&frame)].concat(),
        trailer: Trailer::Undeclared,
        ..frame
    };
    trace.frames().into_iter().map(replace_trailer).collect()
}

#[test]
fn an_undeclared_trailer_is_detected_once() {
    type TrailerBuilder = fn(&Frame) -> Vec<u8>;
    let kinds: [(Trailer, ChecksumStatus, TrailerBuilder); 5] = [
        (Trailer::Fcs16, ChecksumStatus::Ok, |frame| compute_fcs16(frame.mac_frame()).to_vec()),
        (Trailer::Fcs32, ChecksumStatus::Ok, |frame| {
            crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(frame.mac_frame()).to_le_bytes().to_vec()
        }),
        (Trailer::Ti, ChecksumStatus::Ok, |frame| vec![0xc0 + frame.number as u8 % 9, 0xe8]),
        (Trailer::Padding, ChecksumStatus::Unknown, |_| vec![0xff, 0xff]),
        (Trailer::None, ChecksumStatus::Unknown, |_| Vec::new()),
    ];
    let trace = with_traffic(Trace::tsch(), 4);
    for (kind, check, build_trailer) in kinds {
        let outputs = dissect_with_config(replace_trailers(&trace, build_trailer), &DissectorConfig::default());
        let extract_trailer = |notice| if let &Notice::Trailer { trailer, .. } = notice { Some(trailer) } else { None };
        assert_eq!(extract_notices(&outputs).into_iter().filter_map(extract_trailer).collect::<Vec<_>>(), [kind]);
        for (packet, frame) in extract_packets(outputs).iter().zip(trace.frames()) {
            assert_eq!((&packet.raw[..], packet.radio.fcs), (frame.mac_frame(), check), "{kind:?}");
        }
    }
}

#[test]
fn a_trailer_estimate_from_a_single_frame_is_reevaluated() {
    let mut trace = Trace::empty();
    trace.eb(A);
    trace.wait_seconds(40);
    let trace = with_traffic(trace, 4);
    let checks: Vec<_> =
        dissect_frames(replace_trailers(&trace, |_| vec![0xc4, 0xe8])).iter().map(|packet| packet.radio.fcs).collect();
    assert_eq!(checks, [vec![ChecksumStatus::Bad; 7], vec![ChecksumStatus::Ok; checks.len() - 7]].concat());
}

#[test]
fn trailer_detection_can_be_overridden() {
    let frames = replace_trailers(&Trace::tsch(), |frame| compute_fcs16(frame.mac_frame()).to_vec());
    let packets = extract_packets(dissect_with_config(
        frames,
        &DissectorConfig { trailer: Some(Trailer::Padding), ..DissectorConfig::default() },
    ));
    assert!(packets.iter().all(|packet| packet.radio.fcs == ChecksumStatus::Unknown));
}

#[test]
fn frames_without_an_fcs_are_distinguished_from_damaged_frames() {
    let mut trace = Trace::csma();
    for source in [A, B, C, B, C, B, C] {
        trace.broadcast(source, [0x7a, 0x33, 0x3b, 0, 0]);
    }
    let build_trailer = |frame: &Frame| match frame.number {
        1 => compute_fcs16(frame.mac_frame()).to_vec(),
        2 | 4 | 6 => Vec::new(),
        _ => compute_fcs16(frame.mac_frame()).map(|byte| byte ^ 1).to_vec(),
    };
    let checks: Vec<_> =
        dissect_frames(replace_trailers(&trace, build_trailer)).iter().map(|packet| packet.radio.fcs).collect();
    assert_eq!(
        checks[3..],
        [ChecksumStatus::Unknown, ChecksumStatus::Bad, ChecksumStatus::Unknown, ChecksumStatus::Bad]
    );
}

#[test]
fn file_records_are_sorted_and_keep_their_numbers() {
    let trace = with_traffic(Trace::tsch(), 3);
    let mut frames = trace.frames();
    frames.swap(9, 10);
    frames.swap(14, 17);
    assert_eq!(dissect_frames(frames), dissect_trace(&trace));
}

#[test]
fn a_reopened_sniffer_does_not_repeat_frame_numbers() {
    let captured = (0, Event::Frame(parse_hex_frame("41 88 07 cdab 0100 0200 7a333b")));
    let packets = extract_packets(dissect_events(
        [build_open_event(0, true), captured.clone(), build_open_event(0, true), captured],
        &DissectorConfig::default(),
    ));
    assert_eq!(packets.iter().map(|packet| packet.number).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn an_exported_frame_has_the_asn_and_preserves_an_invalid_or_absent_fcs() {
    let mut trace = with_traffic(Trace::tsch(), 1);
    trace.eb(A).bad_fcs();
    let (packets, original_frames) = (dissect_trace(&trace), trace.frames());
    let exported: Vec<_> = packets.iter().map(export_frame).collect();
    assert_eq!((&exported[9].data, exported[9].asn), (&original_frames[9].data, compute_expected_asns(&trace)[9]));
    assert_eq!(dissect_frames(exported).last().unwrap().kind, Kind::Damaged);
    assert_eq!(export_frame(&decode_hex("02 00 07")).data, [2, 0, 7]);
}

#[test]
fn an_exported_frame_preserves_the_channel_page() {
    let origin = frame::FrameOrigin::from_channel_page(9);
    let packets =
        dissect_frames(vec![frame::Frame { origin, channel: Some(20), data: vec![2, 0, 7], ..Default::default() }]);
    assert_eq!((packets[0].radio.channel_page, export_frame(&packets[0]).origin), (Some(9), origin));
}
