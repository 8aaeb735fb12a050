//! Files and stores that version 0.2.0 wrote still open, and the names in them still exist.
#![cfg(feature = "live")]
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use broker_kit::{
    Process, ProcessOutput, ROOT, assert_contains, capture, copy_released, get_released_path, list_violations,
};
use serde_json::Value;

fn run_slotwise(arguments: &[&str]) -> ProcessOutput {
    Process::run(Command::new(env!("CARGO_BIN_EXE_slotwise")).args(arguments))
}

fn check_capture(name: &str, flags: &[&str]) -> ProcessOutput {
    run_slotwise(&[&["check", &capture::get_path(name), "--format", "json"], flags].concat())
}

fn list_unwaived_rules(report: &Value) -> BTreeSet<&str> {
    list_violations(report)
        .filter(|(_, finding)| finding["waived"] == false)
        .map(|(id, _)| id.as_str().unwrap())
        .collect()
}

/// A store keeps the waiver reasons of the version that wrote it, and the built-in reasons have since been reworded.
fn list_findings_without_waiver_reasons(report: &Value) -> Vec<(&Value, Value)> {
    let mut findings: Vec<_> = list_violations(report).map(|(id, finding)| (id, finding.clone())).collect();
    findings.iter_mut().for_each(|(_, finding)| drop(finding["waiver_reason"].take()));
    findings
}

#[test]
fn every_rule_id_test_id_and_field_path_still_exists() {
    for catalog in ["rules", "tests", "fields"] {
        let listing = run_slotwise(&["list", catalog, "--format", "json"]).assert_exit_code(0).parse_json();
        let ids: BTreeSet<_> = listing.as_array().unwrap().iter().map(|entry| entry["id"].as_str().unwrap()).collect();
        let released = fs::read_to_string(get_released_path(&format!("{catalog}.txt"))).unwrap();
        let missing: Vec<_> = released.lines().filter(|id| !ids.contains(id)).collect();
        assert!(released.lines().count() > 40 && missing.is_empty(), "missing {catalog}: {missing:?}");
    }
}

#[test]
fn the_store_contains_the_report_and_the_frames_of_its_capture() {
    let directory = tempfile::tempdir().unwrap();
    copy_released("watch-state", directory.path());
    let (state, settings) = (directory.path().to_str().unwrap(), get_released_path("settings.yaml"));
    let expected =
        check_capture("contiki-ng/fault-ack-bad-mic", &["--settings", &settings]).assert_exit_code(1).parse_json();
    let stored =
        run_slotwise(&["session", "report", "--state", state, "--format", "json"]).assert_exit_code(1).parse_json();
    assert_eq!(stored["capture"]["frames"], 504);
    assert_contains(&stored["rules"], "DIOs carry the bare prefix");
    assert_eq!(stored["nodes"][0]["name"], "border router");
    assert_eq!(list_unwaived_rules(&stored), BTreeSet::from(["security.mic-verifies"]));

    let export = format!("{state}/export.pcapng");
    run_slotwise(&["session", "export", "--state", state, "-o", &export]).assert_exit_code(0);
    let check_file = |path| {
        run_slotwise(&["check", path, "--settings", &settings, "--format", "json"]).assert_exit_code(1).parse_json()
    };
    for report in [stored, check_file(&export), check_file(&format!("{state}/capture.pcapng"))] {
        assert_eq!(report["capture"]["kinds"], expected["capture"]["kinds"]);
        assert_eq!(list_findings_without_waiver_reasons(&report), list_findings_without_waiver_reasons(&expected));
    }
}

#[test]
fn the_settings_supply_their_keys_and_waivers() {
    let flags = ["--settings", &get_released_path("settings.yaml")];
    assert_eq!(check_capture("contiki-ng/secured", &flags).assert_exit_code(0).parse_json()["capture"]["unread"], 0);
    let report = check_capture("contiki-ng/fault-sixp-cell-not-offered", &flags).parse_json();
    let (_, finding) = list_violations(&report).find(|(id, _)| *id == "sixp.granted-cell-offered").unwrap();
    assert_eq!(finding["waiver_reason"], "fixed in the next release");
}

#[test]
fn the_waiver_file_waives_its_findings() {
    let name = "contiki-ng/control-sixp";
    assert!(list_unwaived_rules(&check_capture(name, &[]).assert_exit_code(1).parse_json()).contains("sixp.sub-id"));
    let report =
        check_capture(name, &["--waivers", &get_released_path("waivers.yaml")]).assert_exit_code(0).parse_json();
    assert_eq!(list_unwaived_rules(&report), BTreeSet::new());
}

#[test]
fn the_test_cases_reach_their_verdicts() {
    for (file, name, expected_verdict) in [
        ("test-1.yaml", "contiki-ng/control-sixp", "pass"),
        ("test-1.yaml", "contiki-ng/fault-sixp-cell-not-offered", "fail"),
        ("test-2.yaml", "contiki-ng/control-sixp", "pass"),
    ] {
        let report = check_capture(name, &["--test", &get_released_path(file)]).parse_json();
        assert_eq!(report["tests"][0]["verdict"], expected_verdict, "{file} on {name}");
    }
}

#[test]
fn the_scenarios_load_and_the_replay_meets_its_expectations() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("lab/scenarios");
    copy_released("scenarios", &directory);
    std::os::unix::fs::symlink(Path::new(ROOT).join("captures"), root.path().join("captures")).unwrap();
    let get_path = |name: &str| format!("{}/{name}.yaml", directory.display());
    for name in ["corrupted-checksum", "dropped-fragment", "healthy-ping", "link-cut", "riot-ping", "two-sniffers"] {
        run_slotwise(&["validate", &get_path(name)]).assert_exit_code(0);
        run_slotwise(&["lab", "run", &get_path(name), "--dry-run"]).assert_exit_code(0);
    }
    let state = root.path().join("state");
    run_slotwise(&["lab", "run", &get_path("two-sniffers"), "--state", state.to_str().unwrap()]).assert_exit_code(0);
}
