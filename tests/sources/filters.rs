use std::process::Command;

use agent::SourceOptions;
use frame::{Address, Frame};

use crate::support::*;

fn build_bpf_options(filter: &str) -> SourceOptions {
    SourceOptions { bpf: Some(filter.to_owned()), ..SourceOptions::default() }
}

fn read_filtered_frames(options: &SourceOptions) -> Vec<Frame> {
    SourceReader::open_with_options(get_capture_path().to_str().unwrap(), options).filter_map(as_frame).collect()
}

fn get_frame_numbers(frames: &[Frame]) -> Vec<u64> {
    frames.iter().map(|frame| frame.number).collect()
}

fn run_tshark_filter(display_filter: &str) -> Vec<u64> {
    let fields = ["-Y", display_filter, "-T", "fields", "-e", "frame.number"];
    run_command(Command::new("tshark").arg("-r").arg(get_capture_path()).args(fields))
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

#[test]
fn bpf_is_applied_to_the_mac_frame_for_every_encapsulation() {
    let options = build_bpf_options("link[0] & 7 = 1 and len > 40");
    let expected = run_tshark_filter("wpan.frame_type == 1 && wpan-tap.data_length > 42");
    assert!(!expected.is_empty());
    assert_eq!(get_frame_numbers(&read_filtered_frames(&options)), expected);
    let address = find_free_udp_address();
    let mut reader = SourceReader::open_with_options(&format!("zep:{address}"), &options);
    assert_eq!(reader.wait_for_open().filter, options.bpf);
    send_zep(&bind_udp_socket(), address, &read_capture(&get_capture_path()));
    assert_eq!(get_frame_numbers(&reader.read_frames(expected.len())), expected);
}

#[test]
fn the_filter_wpan_matches_every_frame() {
    let mut reader =
        SourceReader::open_with_options(get_capture_path().to_str().unwrap(), &build_bpf_options(" wpan "));
    assert_eq!(reader.wait_for_open().filter, None);
    assert_eq!(reader.filter_map(as_frame).count(), read_capture(&get_capture_path()).len());
}

#[test]
fn the_error_for_an_invalid_filter_states_the_cause() {
    for (filter, expected) in [
        ("wpan.frame_type == 1", "Wireshark display filter"),
        ("!(ipv6.dst == ff02::1a)", "Wireshark display filter"),
        ("udp.port == 5683", "Wireshark display filter"),
        ("udp port 5683", "the MAC frame only"),
        ("link[5:8] = 1", "data size"),
    ] {
        assert_contains(&try_open(&["-"], &build_bpf_options(filter)).err().unwrap().to_string(), expected);
    }
}

#[test]
fn a_node_filter_keeps_matching_frames_and_their_acknowledgements() {
    let build_data = |sequence, destination, source| vec![0x61, 0x88, sequence, 0xcd, 0xab, destination, 0, source, 0];
    let build_ack = |sequence| vec![0x02, 0, sequence];
    let sent = [
        build_data(1, 7, 8),
        build_ack(1),
        build_data(2, 9, 8),
        build_ack(2),
        build_data(3, 9, 7),
        build_data(4, 8, 9),
        build_ack(4),
        build_ack(3),
    ];
    let file = write_capture(&sent.map(|data| Frame { data, ..Frame::default() }));
    let options = SourceOptions { nodes: vec![Address::Short(7)], ..SourceOptions::default() };
    let frames: Vec<_> =
        SourceReader::open_with_options(file.path().to_str().unwrap(), &options).filter_map(as_frame).collect();
    assert_eq!(get_frame_numbers(&frames), [1, 2, 5, 8]);
}

#[test]
fn a_pan_filter_keeps_a_whole_network_and_an_empty_result_has_a_diagnostic() {
    assert_eq!(
        read_filtered_frames(&SourceOptions { pans: vec![0xcafe], ..SourceOptions::default() }),
        read_capture(&get_capture_path())
    );
    let mut reader = SourceReader::open_with_options(
        get_capture_path().to_str().unwrap(),
        &SourceOptions { pans: vec![0xbeef], ..SourceOptions::default() },
    );
    assert_eq!(reader.wait_for_open().filter.unwrap(), "--pan 0xbeef");
    assert_eq!(reader.by_ref().filter_map(as_frame).count(), 0);
    reader.wait_for_diagnostic("filtered out");
}

#[test]
fn the_channel_option_filters_a_multi_channel_capture() {
    let expected = run_tshark_filter("wpan-tap.ch_num == 20");
    assert!(!expected.is_empty());
    assert_eq!(
        get_frame_numbers(&read_filtered_frames(&SourceOptions { channel: Some(20), ..SourceOptions::default() })),
        expected
    );
}
