//! The example scenarios in `lab/scenarios`. Each contains its own expectations.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn run_passing_example(name: &str) -> (LabFixture, Value) {
    let fixture = LabFixture::from_example(name);
    let report = fixture.run_for_report(0, &[&get_smoltcp_flag()]);
    assert!(!report["lab"]["expectations"].as_array().unwrap().is_empty());
    (fixture, report)
}

#[test]
fn a_ping_without_faults_passes_and_writes_the_capture_and_logs() {
    let (fixture, report) = run_passing_example("healthy-ping.yaml");
    assert_contains(&fixture.read_log("a"), "echo reply of 308 bytes from fe80::2");
    let capture = fixture.capture_path();
    for path in [&capture, &fixture.directory.path().join("a.log")] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let dissected = run_command(Command::new(SLOTWISE).arg("dissect").arg(capture));
    assert_eq!(report["capture"]["frames"], dissected.stdout.lines().count());
}

#[test]
fn a_dropped_fragment_prevents_the_echo_reply() {
    let (fixture, report) = run_passing_example("dropped-fragment.yaml");
    assert_eq!(report["lab"]["faults"][0]["applied"], 1);
    assert!(!fixture.read_log("a").contains("reply"));
}

#[test]
fn a_corrupted_checksum_is_detected() {
    assert_eq!(run_passing_example("corrupted-checksum.yaml").1["lab"]["capture_verdict"], "fail");
}

#[test]
fn a_link_cut_is_reported_with_its_requested_and_actual_time() {
    let times = &run_passing_example("link-cut.yaml").1["lab"]["faults"][0]["times"][0];
    assert_eq!(times["requested_us"], 1_000_000);
    assert!(times["actual_us"].as_i64().unwrap() >= 1_000_000);
}

#[test]
fn two_partial_sniffers_give_the_findings_of_the_whole_capture() {
    let list_violations = |report: &Value| -> Vec<Value> {
        broker_kit::list_violations(report)
            .map(|(rule, finding)| json!([rule, finding["node"], finding["count"]]))
            .collect()
    };
    let capture = get_project_path("captures/contiki-ng/fault-sixp-cell-not-offered.pcap");
    let checked = run_command(Command::new(SLOTWISE).args(["check", "--format", "json"]).arg(capture));
    let (whole, merged) = (serde_json::from_str(&checked.stdout).unwrap(), run_passing_example("two-sniffers.yaml").1);
    assert_eq!(list_violations(&merged), list_violations(&whole));
    assert_eq!(merged["capture"]["frames"], whole["capture"]["frames"]);
}

#[test]
fn every_scenario_is_valid_and_has_a_plan_without_programs() {
    let files = get_project_path("lab/scenarios").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let scenarios: Vec<_> = files.filter(|path| path.is_file()).collect();
    let validated = run_command(Command::new(SLOTWISE).arg("validate").args(&scenarios));
    assert_eq!(validated.stdout.matches("a valid lab scenario").count(), scenarios.len(), "{}", validated.stderr);
    let plan = LabFixture::from_example("link-cut.yaml").run(&["--dry-run", "--seed", "7"]).stdout;
    for line in ["seed 7", "needs --node a=COMMAND", "at 1s: cut the link", "sends `ping fe80::2 8 10` to a"] {
        assert_contains(&plan, line);
    }
}
