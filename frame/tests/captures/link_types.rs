use std::fs;

use frame::link_type::zep::{self, ZepClock, ZepPacket};
use frame::{CaptureReader, Duration, Event, Frame, FrameOrigin, GapCause, PlainIpv6Policy, Timestamp, Trailer};

use crate::support::*;

fn encapsulate_ack(header: &str) -> Vec<u8> {
    [&decode_hex(header)[..], &ACK].concat()
}

fn encode_zep_ack(timestamp: Timestamp) -> Vec<u8> {
    zep::encode(&Frame { time: timestamp, channel: Some(20), data: ACK[..3].to_vec(), ..Frame::default() })
}

#[test]
fn each_link_type_yields_the_frame() {
    let zep = build_udp_packet(zep::PORT, &encode_zep_ack(Timestamp::UNIX_EPOCH));
    for (link_type, record) in [
        (195, encapsulate_ack("")),
        (215, encapsulate_ack("00000000 a7 05")),
        (1, encapsulate_ack("000000000001 000000000002 809a")),
        (1, encapsulate_ack("000000000001 000000000002 8100 0005 809a")),
        (113, encapsulate_ack("0003 0325 0000 0000000000000000 00f6")),
        (276, encapsulate_ack("00f6 0000 00000002 0325 03 00 0000000000000000")),
        (1, [&decode_hex("000000000001 000000000002 86dd")[..], &zep].concat()),
        (0, [&decode_hex("1e000000")[..], &zep].concat()),
        (12, zep),
        (101, build_udp_packet(zep::PORT, &encapsulate_ack("4558 01 14 0001 01 ff 00000000000000 05"))),
        (101, build_udp_packet(4000, &encode_zep_ack(Timestamp::UNIX_EPOCH))),
    ] {
        let frame = read_single_frame(link_type, &record);
        assert_eq!(
            (&frame.data[..], frame.trailer, frame.origin),
            (&ACK[..], Trailer::Undeclared, FrameOrigin::Radio),
            "{link_type}"
        );
    }
}

#[test]
fn tap_values_may_be_longer_than_specified_and_in_any_order() {
    let fields = "03000400 14000000 0a000400 c8000000 63000100 01000000 01000400 000070c2 00000400 01000000";
    let frame = read_single_frame(283, &encapsulate_ack(&format!("00002c00 {fields}")));
    assert_eq!((frame.channel, frame.lqi, frame.rssi_dbm), (Some(20), Some(200), Some(-60)));
    assert_eq!((frame.trailer, frame.mac_frame()), (Trailer::Fcs16, &ACK[..3]));
}

#[test]
fn a_malformed_tap_header_drops_one_record() {
    let events = read_events(&build_pcap(283, &[&encapsulate_ack("0000ff00"), &encapsulate_ack("00000400")]));
    let [Event::Gap(gap), Event::Frame(frame)] = &events[..] else { panic!("{events:?}") };
    assert_eq!((gap.cause, frame.number, frame.trailer), (GapCause::Dropped, 2, Trailer::None));
}

#[test]
fn a_frame_that_lacks_only_its_fcs_is_not_truncated() {
    for (captured_length, truncated) in [(4, false), (3, false), (2, true)] {
        let capture =
            [build_pcap_header(195), build_pcap_record(0, &ACK[..captured_length], 5 - captured_length as u32)]
                .concat();
        let frame = &read_frames(&capture)[0];
        assert_eq!((frame.mac_frame(), frame.truncated), (&ACK[..captured_length.min(3)], truncated));
    }
}

#[test]
fn zep_hello_and_acknowledgement_packets_are_skipped() {
    let records = [
        build_udp_packet(zep::PORT, &zep::encode_sniffer_hello()),
        build_udp_packet(zep::PORT, b"EX\x02\x02\0\0\0\x01"),
    ];
    assert_eq!(read_frames(&build_pcap(101, &[&records[0], &records[1]])), []);
}

#[test]
fn zep_mode_0_has_a_ti_trailer() {
    let mut packet = encode_zep_ack(Timestamp::UNIX_EPOCH);
    (packet[2], packet[7]) = (3, 0);
    assert_eq!(read_single_frame(101, &build_udp_packet(zep::PORT, &packet)).trailer, Trailer::Ti);
}

#[test]
fn a_zep_timestamp_in_a_file_needs_a_valid_fraction_and_must_be_near_the_record_time() {
    for (offset_micros, is_accepted) in [(-400_123, true), (3_000, false), (60_500_000, false)] {
        let timestamp = RECORD_TIME + Duration::from_micros(offset_micros);
        let frame = read_single_frame(101, &build_udp_packet(zep::PORT, &encode_zep_ack(timestamp)));
        assert_eq!(frame.time, if is_accepted { timestamp } else { RECORD_TIME });
    }
}

#[test]
fn a_live_zep_clock_may_be_unsynchronised_but_must_advance() {
    let is_last_accepted = |get_micros: fn(i64) -> i64| {
        let get_timestamp = |index| Timestamp::from_micros(get_micros(index));
        let mut clock = ZepClock::for_live_source();
        let decode_time = |index| {
            let (packet, arrival) = (encode_zep_ack(get_timestamp(index)), RECORD_TIME + Duration::from_secs(index));
            ZepPacket::parse(&packet).unwrap().to_frame(arrival, &mut clock).time
        };
        let times: Vec<_> = (0..10).map(decode_time).collect();
        times[9] == get_timestamp(9)
    };
    assert!(is_last_accepted(|index| 5_000_000 + index * 999_999));
    assert!(is_last_accepted(|index| 4_000_000_000_000_000 + index), "after the NTP seconds wrap");
    assert!(!is_last_accepted(|_| 5_000_000));
    assert!(!is_last_accepted(|index| index % 2 * 60_000_000 + index));
}

#[test]
fn openvisualizer_headers_are_synthetic_and_its_ipv6_duplicates_are_skipped() {
    let capture = fs::read(get_capture_path("openwsn/line-openvisualizer-tun-hardware-mode.pcap")).unwrap();
    let frames = read_frames(&capture);
    assert!(
        frames.iter().all(|frame| (frame.origin, frame.trailer) == (FrameOrigin::SyntheticHeader, Trailer::Padding))
    );
    assert!(
        frames
            .iter()
            .all(|frame| frame.channel.is_none() && frame.time.abs_diff(RECORD_TIME) < Duration::from_secs(3600))
    );
    assert_eq!(frames[4].number, 6, "record 5 is plain IPv6");
}

#[test]
fn plain_ipv6_is_kept_unless_radio_frames_follow() {
    let (plain, zep) =
        (build_udp_packet(5683, b"EX"), build_udp_packet(zep::PORT, &encode_zep_ack(Timestamp::UNIX_EPOCH)));
    let padded = [&decode_hex("000000000001 000000000002 86dd")[..], &plain, &[0; 4]].concat();
    let ipv6_frame = read_single_frame(1, &padded);
    assert_eq!((ipv6_frame.origin, &ipv6_frame.data), (FrameOrigin::Ipv6, &plain));
    let mixed_capture = build_pcap(101, &[&plain, &zep]);
    let count_events = |policy| CaptureReader::new(&mixed_capture[..]).unwrap().with_plain_ipv6(policy).count();
    assert_eq!([PlainIpv6Policy::KeepIfNoRadioFrames, PlainIpv6Policy::Keep].map(count_events), [1, 2]);
}
