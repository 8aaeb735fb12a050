//! The reference node passes every built-in probe, and a device with a fault at the probe's last step fails it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use frame::{CaptureReader, Event};
use serde_json::Value;
use tempfile::TempDir;

use crate::probes::{DATA_KEY, KEY, run_probes};
use crate::support::*;

/// The time at which a run in virtual time starts, in microseconds since 1970.
const START_TIME_US: i64 = 1_767_225_600_000_000;
const SLOT_DURATION_US: i64 = 10_000;
const ROOT: &str = "02:00:00:00:00:00:00:01";
/// After the root, the nodes get their addresses in the order of their names.
const SECOND_NODE: &str = "02:00:00:00:00:00:00:02";
const THIRD_NODE: &str = "02:00:00:00:00:00:00:03";

/// Returns the mode and the command of `faulty_node` that contradict `step` of the probe `id`.
fn select_fault(id: &str, step: &Value) -> String {
    let send = |mode, message| format!("{mode} send link:{ROOT} {message}");
    let respond_with = |code: u8, body| {
        format!("normal set sixp=off; frame {SECOND_NODE} sixp={code} version_and_type=16 seqnum=1 {body}")
    };
    let advertisement = "icmp=8800.00000000.fe800000000000000000000000000001";
    let send_dao =
        |parent| format!("normal send {ROOT} src={SECOND_NODE} via={parent} dao={SECOND_NODE} parent={parent}");
    match id {
        "tsch-ack-delay" | "tsch-ack-delay-of-template" | "tsch-transmit-offset" => return "late".to_owned(),
        "tsch-early-ack" | "tsch-late-ack" | "tsch-ack-with-unknown-ie" => return "deaf-to-acks".to_owned(),
        "tsch-retry-limit" => return "repeat".to_owned(),
        "tsch-backoff-resets" => return "single".to_owned(),
        "tsch-eb-repeats-schedule" | "iphc-forward-uncompressed" => return "flip".to_owned(),
        "tsch-learns-long-slotframe" => return "root".to_owned(),
        "security-wrong-data-key" => return "ack".to_owned(),
        "sixp-clear-without-state" => return respond_with(6, ""),
        "sixp-unconfirmed-add-has-no-effect" => return respond_with(0, "body=0900"),
        "rpl-trickle-interval-grows"
        | "rpl-trickle-doubles"
        | "rpl-trickle-second-half"
        | "rpl-trickle-suppression"
        | "rpl-unicast-dis-keeps-trickle" => return "normal dio".to_owned(),
        "rpl-version-5-before-240" => return "normal set dio_patch=1:05; dio".to_owned(),
        "rpl-version-in-circular-region" => return "normal set dio_patch=1:03; dio".to_owned(),
        "rpl-prefix-repeated" => return "normal set dio_patch=42:30".to_owned(),
        "rpl-no-address-without-flag" => return send_dao(ROOT),
        "rpl-dao-ack-ends-repetition" => return "normal dao".to_owned(),
        "rpl-own-packet-information" => return format!("deaf send {ROOT} icmp=8100.00010005 rpi=down"),
        "rpl-root-no-dao-ack-unless-asked" => return format!("normal send link:{SECOND_NODE} icmp=9b03.00006500"),
        "icmpv6-echo-to-root" => return format!("deaf send link:{SECOND_NODE} icmp=8100.00010005"),
        "icmpv6-no-time-exceeded-for-error" => return send("normal", "icmp=0300.00000000"),
        _ => {}
    }
    // A device that is silent at a control only lacks a feature, so it must send a wrong reply.
    match (step["text"].as_str().unwrap(), step["step"] == "control") {
        ("no ACK", _) => "ack".to_owned(),
        ("no frame", _) => "root".to_owned(),
        ("no EB" | "no EB and no keep-alive", _) => "stale-eb".to_owned(),
        (text, _) if text.starts_with("no forwarded") => send("normal", "sequence=1000"),
        (text, _) if text.contains("no echo reply") => send("normal", "icmp=8100.00010005"),
        (text, _) if text.starts_with("no DIO") => "normal set rank=30000 dio_patch=1:f0; dio".to_owned(),
        ("no error" | "no Parameter Problem", _) => send("normal", "icmp=0400.00000000"),
        ("no Port Unreachable", _) => send("normal", "icmp=0104.00000000"),
        ("no Neighbor Advertisement", _) => send("normal", advertisement),
        ("no response" | "no SUCCESS" | "ERR_SEQNUM", _) => respond_with(0, ""),
        ("no unicast DIO", _) => format!("normal dio link:{ROOT}"),
        ("a Neighbor Advertisement", true) => send("deaf", advertisement),
        ("an echo reply", true) => send("deaf", "icmp=8100.00010005.ffff"),
        ("Port Unreachable from the global address", true) => send("deaf", "icmp=0104.00000000"),
        ("no DAO that names left", _) => send_dao(THIRD_NODE),
        _ => "mute".to_owned(),
    }
}

fn run_for_tests(directory: &TempDir, device: &str, flags: &[&str]) -> Vec<Value> {
    let common_flags = [device, "--profile=standard", "--format=json"];
    let output = run_probes(directory, &[&common_flags, flags].concat());
    let mut report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    serde_json::from_value(report["tests"].take()).unwrap()
}

/// The time of the last frame that one of `earlier_steps` matched, or else of the echo reply in the setup.
fn find_fault_time(earlier_steps: &[Value], directory: &Path) -> i64 {
    let frames = earlier_steps.iter().flat_map(|step| step["frames"].as_array().unwrap());
    let Some(number) = frames.filter_map(Value::as_u64).max() else {
        let log = fs::read_to_string(directory.join("peer.log")).unwrap();
        let seconds = log.lines().find_map(|line| line.split_once(" echo reply")).map_or("0", |(seconds, _)| seconds);
        return seconds.replace('.', "").parse().unwrap();
    };
    let mut capture = CaptureReader::new(File::open(directory.join("capture.pcapng")).unwrap()).unwrap();
    let time = capture.find_map(|event| match event {
        Event::Frame(frame) if frame.number == number => Some(frame.time),
        _ => None,
    });
    time.unwrap().as_micros() - START_TIME_US
}

/// Writes the fault for the last step of `test` that evaluates the device. `directory` has the run that passed.
fn write_fault(test: &Value, directory: &Path) {
    let (id, steps) = (test["id"].as_str().unwrap(), test["steps"].as_array().unwrap());
    let is_about_device =
        |step: &Value| step["verdict"] != "none" && (step["from"].is_null() || step["from"] == test["roles"]["device"]);
    // A built-in test has other roles. Its fault starts before its first step.
    let index = steps.iter().rposition(is_about_device).filter(|_| !test["roles"]["device"].is_null()).unwrap_or(0);
    let fault = select_fault(id, &steps[index]);
    let index = if ["late", "single", "deaf-to-acks"].contains(&fault.as_str()) { 0 } else { index };
    let line = match steps.iter().any(|step| step["text"] == "reboot") {
        true => format!("2 0 {fault}"),
        false => format!("1 {} {fault}", find_fault_time(&steps[..index], directory) + SLOT_DURATION_US),
    };
    fs::write(directory.join("fault"), line).unwrap();
    fs::remove_file(directory.join("boots")).unwrap();
}

/// Runs the probes that `flags` select without a fault and with one. Returns the number that pass.
fn assert_probes_detect_faults(keys: &[&str], flags: &[&str]) -> usize {
    let flags: Vec<_> = keys.iter().flat_map(|key| ["--key", key]).chain(flags.iter().copied()).collect();
    let directory = TempDir::new().unwrap();
    let device = format!("sim:exec '{}' {}", get_example_path("faulty_node").display(), keys.join(" "));
    let mut tests = run_for_tests(&directory, &device, &flags);
    tests.retain(|test| {
        !["it applies only with --declare msf", "it needs link keys; give them with --key"]
            .contains(&test["message"].as_str().unwrap_or_default())
    });
    for test in &tests {
        assert_eq!(test["verdict"], "pass", "{test}");
        write_fault(test, &directory.path().join(format!("state/probe-{}", test["id"].as_str().unwrap())));
    }
    let is_undetected = |test: &&Value| {
        // A built-in test is inconclusive if a frame is missing.
        let is_built_in_test = test["roles"]["device"].is_null();
        let is_detected = |step: &Value| {
            step["verdict"] == "fail" || step["verdict"] == "warn" || (is_built_in_test && test["verdict"] != "pass")
        };
        tests.iter().any(|passed| passed["id"] == test["id"])
            && !test["steps"].as_array().unwrap().iter().any(is_detected)
    };
    let results = run_for_tests(&directory, &device, &flags);
    let undetected = results
        .iter()
        .filter(is_undetected)
        .map(|test| format!("{} {} {}", test["id"], test["verdict"], test["message"]));
    assert_eq!(undetected.collect::<Vec<_>>().join("\n"), "");
    tests.len()
}

#[test]
fn the_reference_node_passes_every_probe_and_a_faulty_device_fails_it() {
    let probe_count = run_command(Command::new(SLOTWISE).args(["probe", "--list"])).stdout.lines().count();
    let secured_count =
        assert_probes_detect_faults(&[KEY, DATA_KEY], &["--test=security-*", "--test=tsch-longest-frame"]);
    let msf_count = assert_probes_detect_faults(&[KEY, DATA_KEY], &["--test=msf-*", "--declare=msf"]);
    assert_eq!(assert_probes_detect_faults(&[], &[]) + secured_count + msf_count, probe_count);
}
