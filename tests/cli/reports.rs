use std::fs;

use serde_json::{Value, json};

use crate::{FAULTY_CAPTURE, get_capture_path, run_slotwise, run_with_stdin};

pub fn assert_matches_schema(schema: &str, values: impl IntoIterator<Item = Value>) {
    let validator = jsonschema::validator_for(&run_slotwise(["schema", schema]).assert_exit_status(0).json()).unwrap();
    for value in values {
        assert_eq!(validator.validate(&value).map_err(|error| error.to_string()), Ok(()));
    }
}

#[test]
fn the_text_report_starts_with_the_violation() {
    let output =
        run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--waivers", "contiki-ng"]).assert_exit_status(1);
    assert_eq!(output.stderr, "");
    insta::assert_snapshot!(output.stdout().lines().take(6).collect::<Vec<_>>().join("\n"));
}

#[test]
fn the_json_report_matches_its_schema_and_is_the_same_from_a_pipe() {
    let from_file =
        run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--format", "json"]).assert_exit_status(1);
    let from_pipe =
        run_with_stdin(["check", "-", "--format", "json"], &fs::read(get_capture_path(FAULTY_CAPTURE)).unwrap())
            .assert_exit_status(1);
    assert_eq!(from_file.stdout().replace("fault-sixp-cell-not-offered.pcap", "standard input"), from_pipe.stdout());
    assert_matches_schema("report", [from_file.json()]);
}

#[test]
fn packets_match_their_schema() {
    assert_matches_schema(
        "packet",
        run_slotwise(["dissect", &get_capture_path("openwsn/line")]).assert_exit_status(0).json_lines(),
    );
}

#[test]
fn junit_fails_only_what_is_not_waived() {
    let junit =
        run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--format", "junit", "--waivers", "contiki-ng"])
            .assert_exit_status(1)
            .stdout();
    let find_test_case =
        |name: &str| junit.split("<testcase ").find(|element| element.contains(&format!("name=\"{name}\""))).unwrap();
    assert!(find_test_case("sixp.granted-cell-offered").contains("<failure"));
    assert!(find_test_case("sixp.sub-id").contains("<skipped"));
    assert!(!find_test_case("sixp.answer-seqnum").contains("message="));
}

#[test]
fn written_waivers_cover_the_current_findings_and_no_new_one() {
    let waivers = tempfile::NamedTempFile::new().unwrap();
    let (path, control) = (waivers.path().to_str().unwrap(), get_capture_path("contiki-ng/control-sixp"));
    run_slotwise(["check", &control, "--write-waivers", path]).assert_exit_status(1);
    run_slotwise(["check", &control, "--waivers", path]).assert_exit_status(0);
    run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--waivers", path]).assert_exit_status(1);
}

#[test]
fn control_characters_in_a_name_are_escaped() {
    let settings = tempfile::NamedTempFile::new().unwrap();
    fs::write(&settings, "names:\n  00:12:4b:00:06:15:a0:01: \"root\\e[2J\\nPASS\"\n").unwrap();
    let text =
        run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--settings", settings.path().to_str().unwrap()])
            .assert_exit_status(1)
            .stdout();
    assert!(text.contains(r"(root\u{1b}[2J\nPASS)"), "{text}");
}

#[test]
fn dissect_filters_packets_and_selects_fields() {
    let arguments = [
        "dissect",
        &get_capture_path(FAULTY_CAPTURE),
        "--filter",
        "number == 174",
        "--fields",
        "number,sixp.cells[].slot,sixp.code",
    ];
    let expected = json!({"number": 174, "sixp": {"code": "success", "cells": [{"slot": 1}]}});
    assert_eq!(run_slotwise(arguments).assert_exit_status(0).json_lines(), [expected]);
}

#[test]
fn wireshark_finds_a_findings_frames_by_its_filter_and_by_its_comments() {
    let export = tempfile::NamedTempFile::new().unwrap();
    run_slotwise([
        "dissect",
        &get_capture_path(FAULTY_CAPTURE),
        "--format",
        "pcapng",
        "-o",
        export.path().to_str().unwrap(),
    ])
    .assert_exit_status(0);
    let report =
        run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--format", "json"]).assert_exit_status(1).json();
    let rule =
        report["rules"].as_array().unwrap().iter().find(|rule| rule["id"] == "sixp.granted-cell-offered").unwrap();
    let by_number = rule["findings"][0]["wireshark_filter"].as_str().unwrap();
    for filter in [by_number, "frame.comment contains \"sixp.granted-cell-offered\""] {
        let mut tshark = std::process::Command::new("tshark");
        let output = tshark
            .arg("-nr")
            .arg(export.path())
            .args(["-Y", filter, "-T", "fields", "-e", "frame.number"])
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "174\n192\n262\n311\n");
    }
}
