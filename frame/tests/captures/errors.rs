use std::process::Command;

use frame::{CaptureReader, Event, Frame, PcapngWriter};

use crate::support::*;

fn get_open_error(bytes: &[u8]) -> String {
    CaptureReader::new(bytes).err().unwrap().to_string()
}

#[test]
fn the_error_for_another_format_names_the_format_and_a_remedy() {
    for (bytes, expected) in [
        (&b""[..], "empty"),
        (b"#Format=4\r\n# SNA v3.0.0.7", "editcap -F pcapng"),
        (b"PK\x03\x04", "unzip"),
        (b"\x28\xb5\x2f\xfd", "compressed data ends unexpectedly"),
        (b"\xfd7zXZ", "xz -dc"),
        (b"\x03\x01\0\0\0\x55", "SmartRF"),
        (b"1204\t1\t2,3\t35: 0x41D8\n", "Cooja"),
        (b"ERROR: No working device found.\n", "No working device"),
        (b"0000 02 00 7e\n", "text2pcap"),
        (b"\x89PNG\r\n", "not a pcap or pcapng capture"),
        (&build_pcap_header(195)[..10], "ends unexpectedly"),
    ] {
        assert!(get_open_error(bytes).contains(expected), "{}", get_open_error(bytes));
    }
}

#[test]
fn the_error_for_an_unsupported_link_type_has_its_number() {
    assert!(get_open_error(&build_pcap(127, &[&ACK])).contains("link type is 127 (Wi-Fi)"));
    let pcapng =
        "0a0d0d0a 0000001c 1a2b3c4d 00010000 ffffffffffffffff 0000001c 00000001 00000014 03e70000 00000000 00000014";
    assert!(get_open_error(&decode_hex(pcapng)).contains("link type is 999"));
}

#[test]
fn a_newer_pcapng_version_is_rejected() {
    assert!(
        get_open_error(&decode_hex("0a0d0d0a 0000001c 1a2b3c4d 00020000 ffffffffffffffff 0000001c"))
            .contains("version 2")
    );
}

#[test]
fn the_error_for_an_undecoded_encapsulation_does_not_suggest_another_link_type() {
    let error = get_open_error(&build_pcap(298, &[&ACK]));
    assert!(error.contains("298 (Silicon Labs debug channel)") && !error.contains("editcap"), "{error}");
}

#[test]
fn ti_packet_sniffer_records_yield_one_gap_with_a_working_command() {
    let (payload, mut record) =
        ([&decode_hex("003c0000 0300 02 03 92090000 1400 c4 80")[..], &ACK].concat(), Vec::new());
    etherparse::PacketBuilder::ipv4([1; 4], [1; 4], 128).udp(17760, 17760).write(&mut record, &payload).unwrap();
    let capture = build_pcap(228, &[&record, &record]);
    let [Event::Gap(gap)] = &read_events(&capture)[..] else { panic!("expected one gap") };
    assert!(gap.detail.contains("TI SmartRF Packet Sniffer 2"), "{}", gap.detail);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, capture).unwrap();
    let options = gap.detail.split_once("`editcap ").unwrap().1.split_once(" FILE").unwrap().0;
    let frames = read_frames(&run_command(Command::new("editcap").args(options.split(' ')).arg(file.path()).arg("-")));
    assert_eq!((frames.len(), &frames[0].data[..], frames[0].truncated), (2, &ACK[..], false));
}

#[test]
fn a_record_longer_than_the_maximum_snap_length_ends_the_capture() {
    let build_pcapng = |size: usize| {
        let mut writer = PcapngWriter::new(Vec::new()).unwrap();
        let tap_header_size = 12;
        writer
            .write(&Frame { data: vec![1; size - tap_header_size], ..Frame::default() }, &["a".repeat(60_000)])
            .unwrap();
        writer.into_inner()
    };
    let build_captures = |size| [build_pcap(195, &[&vec![1; size]]), build_pcapng(size)];
    assert_eq!(build_captures(262_144).map(|capture| read_frames(&capture).len()), [1, 1]);
    for capture in build_captures(262_145) {
        let [Event::Gap(gap)] = &read_events(&capture)[..] else { panic!("expected one gap") };
        assert!(gap.is_input_loss() && gap.detail.contains("262145 bytes; the limit is 262144"), "{}", gap.detail);
    }
}
