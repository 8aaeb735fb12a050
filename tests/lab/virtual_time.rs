//! Scenarios with a virtual clock, and nodes that speak the node protocol.

use serde_json::json;

use crate::support::*;

fn get_simulator_flag() -> String {
    get_smoltcp_flag().replace("*=", "*=sim:")
}

fn create_virtual_fixture(yaml: &str) -> LabFixture {
    LabFixture::from_yaml(&["clock: virtual\n", yaml].concat())
}

#[test]
fn the_real_time_examples_meet_their_expectations() {
    for name in ["healthy-ping.yaml", "dropped-fragment.yaml", "corrupted-checksum.yaml", "link-cut.yaml"] {
        let scenario = std::fs::read_to_string(get_project_path("lab/scenarios").join(name)).unwrap();
        let cases = get_project_path("lab/scenarios/cases/");
        let fixture = create_virtual_fixture(&scenario.replace("cases/", cases.to_str().unwrap()));
        let report = fixture.run_for_report(0, &[&get_simulator_flag()]);
        assert_eq!(report["lab"]["expectations"][0]["met"], true, "{name}");
    }
}

#[test]
fn the_seed_determines_the_capture() {
    let captures = ["--seed=1", "--seed=1", "--seed=2"].map(|seed_flag| {
        let fixture =
            create_virtual_fixture(&["duration: 3min\n", &LINE.replace("[b, c]", "[b, c], delivery: 0.5")].concat());
        fixture.run(&["--node=*=reference", seed_flag]);
        std::fs::read(fixture.capture_path()).unwrap()
    });
    assert!(captures[0] == captures[1] && captures[0] != captures[2]);
}

#[test]
fn a_range_of_seeds_names_those_that_fail() {
    let fault = "faults: {frames: [{if: kind == \"echo_request\", to: b, probability: 0.5, then: drop}]}\n";
    let fixture = create_virtual_fixture(&[TWO_NODES, fault, &format_ping_test(1)].concat());
    let report = fixture.run_for_report(1, &[&get_simulator_flag(), "--seed=1..8"]);
    let mut failed_seeds = Vec::new();
    for seed in 1..=8 {
        let has_reply = fixture.read_log(&format!("seed-{seed}/a")).contains("echo reply");
        assert_eq!(report["seeds"][seed - 1]["verdict"], if has_reply { "pass" } else { "fail" });
        failed_seeds.extend((!has_reply).then(|| seed.to_string()));
    }
    let expected = format!("{} of 8 seeds passed; these did not: {}", 8 - failed_seeds.len(), failed_seeds.join(", "));
    assert_contains(&fixture.run(&[&get_simulator_flag(), "--seed=1..8"]).stdout, &expected);
}

#[test]
fn a_fault_reads_secured_frames() {
    let fixture = create_virtual_fixture(
        "duration: 3min\ntopology: {net: {nodes: {a: {root: true}, b: }}}\n\
         faults: {frames: [{if: kind == \"dao\", to: a, then: drop}]}",
    );
    let output = fixture.run(&["--node=*=reference", "--key=000102030405060708090a0b0c0d0e0f", "--format=json"]);
    let report: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(report["lab"]["faults"][0]["applied"].as_u64().unwrap() >= 4);
    assert_contains(&fixture.read_log("b"), "parent is");
    assert!(!fixture.read_log("a").contains("route to"));
}

#[test]
fn a_clock_drift_beyond_the_guard_time_loses_the_synchronisation() {
    for (drift_ppm, is_lost) in [(40, false), (2000, true)] {
        let nodes = format!("topology: {{net: {{nodes: {{a: {{root: true}}, b: {{drift_ppm: {drift_ppm}}}}}}}}}");
        let fixture = create_virtual_fixture(&["duration: 5min\n", &nodes].concat());
        fixture.run(&["--node=*=reference"]);
        assert_eq!(fixture.read_log("b").contains("lost synchronisation"), is_lost);
    }
}

#[test]
fn a_node_that_fails_is_named_with_its_log_and_its_last_frame() {
    let prologue = "read boot; echo ready 1; read wake; echo listen 0 26; echo sleep 0; \
                    read event time; echo sleep $time; read event time frame; echo last words >&2";
    for (command, expected) in [
        ("exit 9", "crashed (exit status: 9)"),
        ("exit 0", "exited"),
        ("sleep 60", "hung (no reply within 5 s of real time)"),
        ("echo slep 1", "broke the node protocol with the line `slep 1`"),
        ("echo sleep 1", "a time is before that of the event"),
        ("echo sleep $((time + 1))", "clock advances while its receiver is on"),
        ("echo sleep $time $time", "the wake-up time is not in the future"),
        ("yes off $time", "more than 65536 actions"),
    ] {
        let fixture = create_virtual_fixture(&[TWO_NODES, &format_ping_test(1)].concat());
        let report =
            fixture.run_for_report(3, &[&get_simulator_flag(), &format!("--node=b=sim:{prologue}; {command}")]);
        for text in ["node b", expected, "last words", "(neighbor_solicitation from 02:00:00:00:00:00:00:01 at"] {
            assert_contains(&report["lab"]["troubles"], text);
        }
        assert_eq!(report["tests"][0]["verdict"], "inconclusive");
    }
}

#[test]
fn a_node_reboots_with_a_new_seed_and_a_new_clock() {
    let script = "read boot version address seed role; echo ready 1; read event time; echo print 0 $time $role $seed; \
                  echo reset 1000000; echo sleep 1000000; read event";
    let fixture = create_virtual_fixture("duration: 2500ms\ntopology: {net: {nodes: {a: {root: true, drift_ppm: 0}}}}");
    let report = fixture.run_for_report(3, &[&format!("--node=a=sim:{script}")]);
    assert_eq!(report["lab"]["troubles"], json!([]));
    let log = fixture.read_log("a");
    let (times, mut seeds): (Vec<_>, Vec<_>) = log.lines().filter_map(|line| line.split_once(" 0 root ")).unzip();
    seeds.dedup();
    assert_eq!((times, seeds.len()), (vec!["0.000000", "1.000000", "2.000000"], 3));
}

#[test]
fn a_device_must_match_the_clock() {
    let output = create_virtual_fixture(TWO_NODES).run(&["--node=*=./node"]);
    assert_contains(&output.stderr, "`sim:COMMAND`");
    assert_contains(&LabFixture::from_yaml(TWO_NODES).run(&["--node=*=reference"]).stderr, "clock: virtual");
}
