//! `slotwise probe`.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub const KEY: &str = "000102030405060708090a0b0c0d0e0f";
pub const DATA_KEY: &str = "101112131415161718191a1b1c1d1e1f";

pub fn run_probes(directory: &TempDir, arguments: &[&str]) -> CommandOutput {
    run_command(Command::new(SLOTWISE).current_dir(directory).args(["probe", "--state=state"]).args(arguments))
}

/// Runs a probe with `steps` against the reference node.
fn run_own_probe(setup: &str, steps: &str, flags: &[&str]) -> CommandOutput {
    let directory = TempDir::new().unwrap();
    let text = format!("id: own\nreferences: RFC 4443 §4.1\nprobe: {{{setup}}}\nsteps: [{steps}]");
    std::fs::write(directory.path().join("own.yaml"), text).unwrap();
    run_probes(&directory, &[&["reference", "--profile=standard", "--test", "own.yaml"], flags].concat())
}

#[test]
fn a_failure_shows_the_stimulus_the_reactions_the_clause_and_a_command_without_keys() {
    let steps = "{perform: 'send {device} checksum=wrong'}, \
                 {expect: kind == echo_reply, description: an echo reply, within: 20 * slotframe, required: true}";
    let output = run_own_probe("", steps, &["--key", KEY, "--seed=7"]);
    assert_eq!(output.status, 1);
    for text in [
        "FAIL  own  RFC 4443 §4.1",
        "stimulus: send 02:00:00:00:00:00:00:02 checksum=wrong",
        "expected: an echo reply",
        "no matching packet was captured within 2s 200ms",
        "--key KEY '--seed=7' --test own.yaml",
    ] {
        assert_contains(&output.stdout, text);
    }
    assert!(!output.stdout.contains(KEY));
}

#[test]
fn a_reaction_to_an_invalid_stimulus_fails_a_probe_that_expects_silence() {
    let format_steps = |fields| {
        format!("{{perform: 'send {{device}} {fields}'}}, {{never: kind == echo_reply, from: device, for: 5s}}")
    };
    assert_eq!(run_own_probe("", &format_steps("checksum=wrong"), &[]).status, 0);
    assert_eq!(run_own_probe("", &format_steps(""), &[]).status, 1);
    let output = run_own_probe("", &format_steps("cheksum=wrong"), &[]);
    assert_eq!(output.status, 3);
    assert_contains(&output.stdout, "the key `cheksum` is unknown");
}

#[test]
fn a_missing_feature_is_not_applicable() {
    let steps = "{perform: 'send {device} protocol=59'}, {name: control, expect: kind == echo_reply, within: 5s}";
    let output = run_own_probe("feature: TCP", steps, &["--verbose"]);
    assert_eq!(output.status, 3);
    assert_contains(&output.stdout, "the device does not support TCP");
    assert_contains(&output.stdout, "no probe applies");
    assert_contains(&run_own_probe("needs_keys: true", steps, &["--verbose"]).stdout, "it needs link keys");
}

#[test]
fn a_device_that_does_not_join_is_inconclusive_with_its_progress() {
    let device = get_smoltcp_flag().replace("--node=*=", "sim:");
    let output = run_probes(&TempDir::new().unwrap(), &[&device, "--profile=standard"]);
    assert_eq!(output.status, 3);
    assert_contains(&output.stdout, "this did not happen: the device synchronises and sends a frame");
}

#[test]
fn the_report_has_every_format() {
    let directory = TempDir::new().unwrap();
    for (format, expected) in [("junit", "<testcase name=\"iphc-tf-1"), ("html", "iphc-tf-1")] {
        let output =
            run_probes(&directory, &["reference", "--profile=standard", "--test=iphc-tf-*", "--format", format]);
        assert_eq!(output.status, 0);
        assert_contains(&output.stdout, expected);
    }
}

#[test]
fn an_invalid_selection_or_device_is_rejected() {
    let directory = TempDir::new().unwrap();
    assert_contains(&run_probes(&directory, &["reference", "--test=no-such"]).stderr, "no probe matches `no-such`");
    assert_contains(&run_probes(&directory, &["node.cooja"]).stderr, "`cooja:LIBRARY`");
    assert_contains(&run_own_probe("device: branch", "{wait: 1s}", &[]).stderr, "own.yaml:3:");
}

/// Returns the exit status and the JSON report.
fn run_for_report(directory: &TempDir, arguments: &[&str]) -> (i32, Value) {
    let output = run_probes(directory, &[arguments, &["--format=json"]].concat());
    (output.status, serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr)))
}

fn get_verdict<'a>(report: &'a Value, id: &str) -> &'a str {
    let mut tests = report["tests"].as_array().unwrap().iter();
    tests.find(|test| test["id"] == id).unwrap()["verdict"].as_str().unwrap()
}

#[test]
fn a_device_without_tsch_runs_the_probes_that_need_no_slots() {
    let device = format!("sim:exec '{}'", get_example_path("smoltcp_node").display());
    let (_, report) = run_for_report(&TempDir::new().unwrap(), &[&device, "--profile=csma"]);
    let tests = report["tests"].as_array().unwrap();
    assert!(tests.iter().filter(|test| test["verdict"] == "pass").count() >= 60);
    assert_eq!(get_verdict(&report, "nd-solicitation"), "pass");
    assert_eq!(get_verdict(&report, "rpl-global-repair"), "none");
}

#[test]
fn a_device_in_real_time_is_probed_over_zep() {
    let device = format!("zep:exec '{}'", get_example_path("smoltcp_node").display());
    let selection = ["--test=iphc-hlim-*", "--test=icmpv6-wrong-checksum", "--test=tsch-other-pan"];
    let (status, report) = run_for_report(&TempDir::new().unwrap(), &[&[device.as_str()], &selection[..]].concat());
    assert_eq!(status, 0, "{}", report["tests"]);
    let verdicts = ["iphc-hlim-0", "icmpv6-wrong-checksum", "tsch-other-pan"].map(|id| get_verdict(&report, id));
    assert_eq!(verdicts, ["pass", "pass", "none"]);
}

#[test]
fn the_report_names_the_keys_of_the_profile_that_the_device_needs() {
    let directory = TempDir::new().unwrap();
    let profile = "base: contiki-ng\nudp_period_s: 0\nslotframe_length: 11";
    std::fs::write(directory.path().join("device.yaml"), profile).unwrap();
    let device = format!("sim:exec '{SLOTWISE}' lab reference-node --profile device.yaml");
    let output = run_probes(&directory, &[&device, "--test=iphc-hlim-0"]);
    assert_contains(&output.stdout, "the profile contiki-ng, the PAN ID 0xabcd and 11 slots");
    assert_contains(
        &output.stdout,
        "the device needs `hopping_sequence: [15,25,26,20]`; without it, this did not happen",
    );
    assert_contains(
        &output.stdout,
        "needs `sixp_sub_id: 201`; without it, this did not happen: the device answers a 6P",
    );
    assert!(!output.stdout.contains("needs `objective_function"));
}

#[test]
fn without_keys_an_unsecured_6p_response_does_not_fail_a_probe() {
    let output = run_probes(
        &TempDir::new().unwrap(),
        &["reference", "--profile=standard", "--test=sixp-list*", "--test=sixp-add"],
    );
    assert_eq!(output.status, 0, "{}", output.stdout);
}

#[test]
fn a_waiver_accepts_the_failure_of_a_probe() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("waivers.yaml");
    std::fs::write(&path, "waivers: [{rule: probe.own, reason: planned for 2.0}]").unwrap();
    let flags = ["--verbose", "--waivers", path.to_str().unwrap()];
    let output = run_own_probe("", "{expect: kind == udp, within: 1s, required: true}", &flags);
    assert_eq!(output.status, 0);
    assert_contains(&output.stdout, "waived: planned for 2.0");
    let output = run_own_probe("", "{expect: kind == eb}", &flags);
    assert_contains(&output.stdout, "Waivers that matched no finding");
}

#[test]
fn a_crash_fails_one_probe_and_the_others_run() {
    let device = format!("sim:case $LAB_STATE in *hlim-1) exit 7;; esac; exec '{SLOTWISE}' lab reference-node");
    let (status, report) =
        run_for_report(&TempDir::new().unwrap(), &[&device, "--profile=standard", "--test=iphc-hlim-*"]);
    assert_eq!(status, 1);
    assert_eq!(
        ["iphc-hlim-0", "iphc-hlim-1", "iphc-hlim-3"].map(|id| get_verdict(&report, id)),
        ["pass", "fail", "pass"]
    );
}

#[test]
fn the_statement_includes_the_rules_that_only_a_probe_exercises() {
    let get_result = |probe| {
        let (_, report) =
            run_for_report(&TempDir::new().unwrap(), &["reference", "--profile=standard", "--test", probe]);
        report["nodes"][0]["rules"]["forward.hop-limit-decremented"].clone()
    };
    assert_eq!(get_result("iphc-hlim-0"), Value::Null);
    assert_eq!(get_result("rpl-forward-upward"), "pass");
}

#[test]
fn a_device_that_does_not_join_with_the_profile_keys_of_a_probe_fails_it() {
    let device = format!("sim:exec '{SLOTWISE}' lab reference-node");
    let directory = TempDir::new().unwrap();
    let text = "id: own\nprobe: {profile: {hopping_sequence: [11, 12, 13]}}\nsteps: [{expect: kind == eb}]";
    std::fs::write(directory.path().join("own.yaml"), text).unwrap();
    let output = run_probes(&directory, &[&device, "--profile=standard", "--test=own.yaml"]);
    assert_eq!(output.status, 1);
    assert_contains(&output.stdout, "the network did not form");
    assert_contains(&run_own_probe("profile: {slots: 3}", "{wait: 1s}", &[]).stderr, "unknown field `slots`");
}

#[test]
fn a_device_with_its_own_hopping_sequence_is_probed_without_a_profile() {
    for sequence in ["[20]", "[26,11,15]"] {
        let directory = TempDir::new().unwrap();
        let profile = format!("hopping_sequence: {sequence}\nudp_period_s: 0\npan_id: 7");
        std::fs::write(directory.path().join("device.yaml"), profile).unwrap();
        let device = format!("sim:exec '{SLOTWISE}' lab reference-node --profile device.yaml");
        let output = run_probes(&directory, &[&device, "--test=iphc-hlim-0"]);
        assert_contains(&output.stdout, "1 run, 1 pass");
        assert_contains(&output.stdout, &format!("the device needs `hopping_sequence: {sequence}`"));
    }
}
