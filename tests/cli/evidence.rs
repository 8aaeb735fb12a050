//! The conditions under which a capture without violations still does not pass.

use std::fs;

use broker_kit::assert_contains;
use broker_kit::capture::{CapturePipe, read_frames};
use frame::{Frame, FrameOrigin};
use serde_json::Value;

use crate::{ProcessOutput, get_capture_path, run_slotwise};

const HEALTHY_CAPTURE: &str = "contiki-ng/control-sixp";
const ROOT_NODE: &str = "00:12:4b:00:06:15:a0:01";
const ABSENT_NODE: &str = "00:12:4b:00:06:15:a0:09";

fn encode_capture(frames: impl IntoIterator<Item = Frame>) -> Vec<u8> {
    let mut bytes = Vec::new();
    CapturePipe::new(&mut bytes).send(frames);
    bytes
}

fn check_bytes(bytes: &[u8], flags: &[&str]) -> ProcessOutput {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    run_slotwise(["check", file.path().to_str().unwrap(), "--waivers", "contiki-ng"].iter().chain(flags).copied())
}

fn check_frames(frames: impl IntoIterator<Item = Frame>, flags: &[&str]) -> ProcessOutput {
    check_bytes(&encode_capture(frames), &[&["--format", "json"], flags].concat())
}

fn keep_channel(channel: u16) -> impl Iterator<Item = Frame> {
    read_frames(HEALTHY_CAPTURE).into_iter().filter(move |frame| frame.channel == Some(channel))
}

/// Returns the report.
#[track_caller]
fn assert_inconclusive(output: ProcessOutput, condition: &str, expected_text: &str) -> Value {
    let report = output.assert_exit_status(3).json();
    let gap = report["evidence_gaps"].as_array().unwrap().iter().find(|gap| gap["condition"] == condition);
    assert!(gap.is_some(), "{}", report["evidence_gaps"]);
    assert_contains(&gap.unwrap()["message"], expected_text);
    report
}

#[test]
fn a_complete_capture_passes_with_full_coverage_and_its_totals_exclude_waived_findings() {
    let text = check_bytes(&encode_capture(read_frames(HEALTHY_CAPTURE)), &[]).assert_exit_status(0).stdout();
    assert_contains(text.lines().next().unwrap(), "481 frames from 4 nodes in 3m 55s, coverage 100%");
    let totals = text.split_once("Totals").unwrap().1;
    assert!(!totals.contains("fail") && totals.contains("waived: "), "{totals}");
}

#[test]
fn one_node_is_too_few() {
    let report = assert_inconclusive(
        check_frames(read_frames(HEALTHY_CAPTURE).into_iter().take(1), &[]),
        "too_few_nodes",
        "1 transmitted",
    );
    assert_eq!(report["capture"]["coverage"], Value::Null);
}

#[test]
fn the_sources_of_bare_ipv6_count_as_nodes() {
    let build_packet = |prefix: u8, node: u8| {
        let source = [&[prefix, 0x80][..], &[0; 13], &[node]].concat();
        let data = [&[0x60, 0, 0, 0, 0, 0, 59, 64][..], &source, &[0x20; 16]].concat();
        Frame { origin: FrameOrigin::Ipv6, data, ..Frame::default() }
    };
    assert_inconclusive(
        check_frames([build_packet(0xfe, 1), build_packet(0xfd, 1)], &[]),
        "too_few_nodes",
        "1 transmitted",
    );
    let report =
        check_frames([build_packet(0xfe, 1), build_packet(0xfe, 2)], &["--expect-node", "0200000000000002"]).json();
    assert!(!report["evidence_gaps"].to_string().contains("node"), "{}", report["evidence_gaps"]);
}

#[test]
fn one_channel_passes_only_with_a_lower_minimum_coverage() {
    for channel in 11..=26 {
        let report = assert_inconclusive(check_frames(keep_channel(channel), &[]), "low_coverage", "hopping channels");
        assert!(report["capture"]["coverage"].as_f64().unwrap() < 0.1, "channel {channel}");
    }
    let unlabelled = keep_channel(20).map(|frame| Frame { channel: None, ..frame });
    assert_inconclusive(check_frames(unlabelled, &[]), "low_coverage", "hopping channels");
    check_frames(keep_channel(20), &["--min-coverage", "0.05"]).assert_exit_status(0);
}

#[test]
fn a_radio_that_scans_the_channels_has_low_coverage() {
    let is_on_channel = |frame: &Frame| frame.channel == Some(11 + (frame.time.as_micros() / 3_000_000 % 16) as u16);
    let scanned = read_frames("contiki-ng/sixp").into_iter().filter(is_on_channel);
    assert_inconclusive(check_frames(scanned, &[]), "low_coverage", "the sniffer missed about");
}

#[test]
fn a_requested_test_replaces_the_minimum_coverage() {
    let test = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    fs::write(&test, "id: any-eb\nroles: [node]\nsteps: [{expect: kind == \"eb\", from: node}]\n").unwrap();
    check_frames(keep_channel(20), &["--test", test.path().to_str().unwrap()]).assert_exit_status(0);
    assert_inconclusive(
        check_frames(read_frames(HEALTHY_CAPTURE).into_iter().take(1), &["--test", "sixp-add"]),
        "incomplete_test",
        "sixp-add",
    );
}

#[test]
fn damaged_and_truncated_frames_lower_the_coverage() {
    let damage = |mut frame: Frame| {
        *frame.data.last_mut().unwrap() ^= u8::from(frame.number > 20);
        frame
    };
    assert_inconclusive(
        check_frames(read_frames(HEALTHY_CAPTURE).into_iter().map(damage), &[]),
        "low_coverage",
        "461 of 481 frames",
    );
    let truncate = |mut frame: Frame| {
        frame.truncated = frame.data.len() > 40;
        frame.data.truncate(40);
        frame
    };
    let truncated: Vec<_> = read_frames(HEALTHY_CAPTURE).into_iter().map(truncate).collect();
    let expected_count = truncated.iter().filter(|frame| frame.truncated).count();
    let report = assert_inconclusive(check_frames(truncated, &[]), "low_coverage", "snap length");
    assert_eq!(report["capture"]["truncated"], expected_count);
}

#[test]
fn duplicates_are_counted_and_do_not_lower_the_coverage() {
    let report = check_frames(read_frames(HEALTHY_CAPTURE).into_iter().flat_map(|frame| [frame.clone(), frame]), &[])
        .assert_exit_status(0)
        .json();
    assert_eq!((&report["capture"]["duplicates"], &report["capture"]["coverage"]), (&481.into(), &1.0.into()));
}

#[test]
fn a_damaged_record_length_is_lost_input_but_a_truncated_last_record_is_not() {
    let mut bytes = fs::read(get_capture_path(HEALTHY_CAPTURE)).unwrap();
    check_bytes(&bytes[..bytes.len() - 5], &[]).assert_exit_status(0);
    // The file header, then the third byte of the first record's captured length.
    bytes[24 + 10] ^= 1;
    assert_inconclusive(check_bytes(&bytes, &["--format", "json"]), "input_lost", "length is damaged");
}

#[test]
fn an_expected_node_must_transmit() {
    check_frames(read_frames(HEALTHY_CAPTURE), &["--expect-node", ROOT_NODE]).assert_exit_status(0);
    let flags = ["--expect-node", ROOT_NODE, "--expect-node", ABSENT_NODE];
    assert_inconclusive(check_frames(read_frames(HEALTHY_CAPTURE), &flags), "missing_node", ABSENT_NODE);
}

#[test]
fn the_settings_file_has_both_thresholds_and_flags_override_it() {
    let settings = tempfile::NamedTempFile::new().unwrap();
    let flags = ["--settings", settings.path().to_str().unwrap()];
    for ratio in ["0", "0.05", "5%", "0,05"] {
        fs::write(&settings, format!("min_coverage: {ratio}\n")).unwrap();
        check_frames(keep_channel(20), &flags).assert_exit_status(0);
    }
    check_frames(keep_channel(20), &[&flags[..], &["--min-coverage", "0.9"]].concat()).assert_exit_status(3);
    fs::write(&settings, format!("expect_nodes: [{ABSENT_NODE}]\n")).unwrap();
    assert_inconclusive(check_frames(read_frames(HEALTHY_CAPTURE), &flags), "missing_node", ABSENT_NODE);
    for ratio in ["50", "-1", "NaN", "half"] {
        fs::write(&settings, format!("min_coverage: {ratio}\n")).unwrap();
        assert_contains(&check_frames([], &flags).assert_exit_status(2).stderr, "from 0 to 1");
        assert_contains(
            &check_frames([], &[&format!("--min-coverage={ratio}")]).assert_exit_status(2).stderr,
            "from 0 to 1",
        );
    }
}

#[test]
fn a_wrong_psk_is_named_first_and_its_inconclusive_must_finding_follows() {
    let path = get_capture_path("openwsn/secure-join");
    let flags = ["--waivers", "openwsn", "--psk", "00112233445566778899aabbccddeeff", "--format", "json"];
    let report = run_slotwise(["check", &path].into_iter().chain(flags)).json();
    assert_contains(&report["obstacles"][0], "the given PSK decrypts none");
    let gaps = report["evidence_gaps"].as_array().unwrap();
    assert!(gaps.iter().any(|gap| gap["condition"] == "inconclusive_rule" && gap["id"] == "cojp.tag-verifies"));
}

#[test]
fn every_format_starts_with_the_coverage_and_the_condition() {
    let bytes = encode_capture(keep_channel(20));
    for (format, line_count) in [("text", 2), ("json", 16), ("junit", 10)] {
        let output = check_bytes(&bytes, &["--format", format]).assert_exit_status(3).stdout();
        let first_lines = output.lines().take(line_count).collect::<Vec<_>>().join("\n");
        assert!(
            first_lines.contains("coverage is too low: 6%") && first_lines.contains("--min-coverage"),
            "{first_lines}"
        );
        assert!(first_lines.contains("coverage 6%") || first_lines.contains("\"coverage\": 0.06"), "{first_lines}");
    }
}

#[test]
fn duplicates_do_not_hide_a_wrong_ack_delay() {
    let frames = read_frames("contiki-ng/fault-ack-too-early").into_iter().flat_map(|frame| [frame.clone(), frame]);
    check_frames(frames, &[]).assert_exit_status(1);
}
