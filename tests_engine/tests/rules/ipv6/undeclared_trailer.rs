//! Captures without ACKs and without a valid FCS, whose trailer only the content of the frames shows.

use dissector::packet::{ChecksumStatus, SecurityStatus};
use frame::{Frame, Trailer};
use tests_engine::Verdict;
use tests_engine::test_cases::Runner;
use trace::ip::{echo_request, icmpv6, link_local_address, udp};
use trace::lowpan::{compress_with_context, first_fragment, subsequent_fragment};
use trace::{A, B, Trace, TraceResult};

/// No trailer, constant padding, other padding, and a TI trailer.
const TRAILERS: [&[u8]; 5] = [&[], &[0, 0], &[0xff, 0xff], &[0x12, 0x34], &[0xc4, 0xe8]];

fn replace_trailers(trace: &Trace, trailer: &[u8]) -> impl Iterator<Item = Frame> {
    let replace_trailer = move |frame: Frame| Frame {
        data: [frame.mac_frame(), trailer].concat(),
        trailer: Trailer::Undeclared,
        ..frame
    };
    trace.frames().into_iter().map(replace_trailer)
}

fn evaluate_with_trailer(trace: &Trace, trailer: &[u8]) -> TraceResult {
    TraceResult::from_frames(replace_trailers(trace, trailer).collect(), &trace.settings, Runner::default())
}

fn add_frames(trace: &mut Trace, frame_count: u16, build_payload: impl Fn(u16) -> Vec<u8>) {
    for index in 0..frame_count {
        trace.data(B, A, build_payload(index));
    }
}

fn encode_link_local_udp(payload: &[u8]) -> Vec<u8> {
    udp(link_local_address(2), link_local_address(1), payload).encode()
}

#[track_caller]
fn assert_trailers_detected(trace: &Trace, trailers: &[&[u8]]) {
    for trailer in trailers {
        let result = evaluate_with_trailer(trace, trailer);
        let frames = trace.frames();
        let actual: Vec<_> = result.packets.iter().map(|packet| (&packet.raw[..], packet.radio.truncated)).collect();
        let expected: Vec<_> = frames.iter().map(|frame| (frame.mac_frame(), None)).collect();
        assert_eq!(actual, expected, "trailer {trailer:?}");
        assert_eq!(result.report.capture.damaged, 0, "trailer {trailer:?}");
    }
}

#[test]
fn checksums_decide_the_trailer() {
    for (frame_count, payload_end) in [(4, *b"ta"), (30, *b"ta"), (4, [0, 0]), (30, [0xc4, 0xe8])] {
        let mut trace = Trace::csma();
        add_frames(&mut trace, frame_count, |index| {
            let body = [[0, 1], index.to_be_bytes(), payload_end].concat();
            icmpv6(link_local_address(2), link_local_address(1), 128, 0, &body).encode()
        });
        assert_trailers_detected(&trace, &TRAILERS);
        evaluate_with_trailer(&trace, &[]).assert_pass("icmpv6.checksum-valid").assert_only_violations(&[]);
    }
}

#[test]
fn the_ipv6_payload_length_decides_the_trailer() {
    let mut trace = Trace::csma();
    add_frames(&mut trace, 4, |_| udp(2, 1, b"data").uncompressed().encode());
    assert_trailers_detected(&trace, &TRAILERS);
}

#[test]
fn the_udp_length_decides_the_trailer() {
    let mut trace = Trace::csma();
    add_frames(&mut trace, 30, |_| compress_with_context(4, udp(2, 1, b"data").bad_checksum()));
    assert_trailers_detected(&trace, &TRAILERS);
}

#[test]
fn fragment_sizes_decide_the_trailer() {
    let mut trace = Trace::csma();
    add_frames(&mut trace, 30, |tag| match tag % 3 {
        0 => first_fragment(200, tag, &encode_link_local_udp(&[7; 16])),
        1 => subsequent_fragment(200, tag, 64, &[7; 32]),
        _ => subsequent_fragment(202, tag, 192, &[7; 10]),
    });
    assert_trailers_detected(&trace, &TRAILERS);
}

#[test]
fn ie_lengths_decide_the_trailer() {
    let mut trace = Trace::empty();
    (0..4).for_each(|_| _ = trace.eb(A));
    assert_trailers_detected(&trace, &[&[], &[0, 0], &[0xc4, 0xe8]]);
}

#[test]
fn mics_decide_the_trailer() {
    let mut trace = Trace::secured();
    let eb_count = trace.frames().len();
    add_frames(&mut trace, 4, |_| b"\x00data".to_vec());
    let reference_packets = trace.evaluate().packets;
    for trailer in TRAILERS {
        // The sniffer reports the ASN, and captures no EB.
        let frames = replace_trailers(&trace, trailer).zip(&reference_packets).skip(eb_count);
        let frames = frames.map(|(frame, packet)| Frame { asn: packet.asn(), ..frame });
        let result = TraceResult::from_frames(frames.collect(), &trace.settings, Runner::default());
        let statuses: Vec<_> =
            result.packets.iter().map(|packet| Some(packet.mac.as_ref()?.security.as_ref()?.status)).collect();
        assert_eq!(statuses, [Some(SecurityStatus::Verified); 4], "trailer {trailer:?}");
    }
}

#[test]
fn a_wrong_checksum_is_still_a_violation() {
    let mut trace = Trace::csma();
    add_frames(&mut trace, 2, |_| encode_link_local_udp(b"data"));
    add_frames(&mut trace, 6, |index| echo_request(2, 1, index).to_neighbor(1).bad_checksum().encode());
    for trailer in TRAILERS {
        evaluate_with_trailer(&trace, trailer).assert_violation("icmpv6.checksum-valid", B);
    }
}

#[test]
fn an_undecided_trailer_causes_no_violation_until_later_frames_decide_it() {
    let mut trace = Trace::csma();
    add_frames(&mut trace, 30, |_| compress_with_context(4, icmpv6(2, 1, 128, 0, b"echodata\0\0").bad_checksum()));
    for trailer in TRAILERS {
        let result = evaluate_with_trailer(&trace, trailer);
        assert_eq!((result.report.verdict, result.report.capture.truncated), (Verdict::Inconclusive, 30));
        assert!(result.report.capture.notes.iter().any(|note| note.contains("payload or a trailer")));
    }
    add_frames(&mut trace, 30, |_| encode_link_local_udp(b"data"));
    for trailer in TRAILERS {
        let result = evaluate_with_trailer(&trace, trailer);
        result.assert_only_violations(&[]);
        assert!(result.packets[48..].iter().all(|packet| packet.checksum() == ChecksumStatus::Ok), "{trailer:?}");
    }
}
