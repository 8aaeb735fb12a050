//! `slotwise watch`, and the commands that read its state directory.
#![cfg(all(feature = "live", unix))]
#![allow(clippy::panic, clippy::unwrap_used)]

mod watch_process;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use watch_process::{CAPTURE, SLOTWISE, TEST_FILE, WatchProcess};

fn run_slotwise(directory: &Path, arguments: &[&str]) -> Output {
    Command::new(SLOTWISE).args(arguments).current_dir(directory).output().unwrap()
}

fn run_for_report(directory: &Path, arguments: &[&str]) -> Value {
    serde_json::from_slice(&run_slotwise(directory, &[arguments, &["--format", "json"]].concat()).stdout).unwrap()
}

fn send_sigint(watch: &WatchProcess) {
    kill(Pid::from_raw(watch.child.id().cast_signed()), Signal::SIGINT).unwrap();
}

#[test]
fn the_report_the_store_and_the_capture_match_the_result_of_check() {
    let mut watch = WatchProcess::spawn(&[CAPTURE]);
    let (status, live) = watch.wait_for_report();
    let directory = watch.directory.path();
    let offline = run_for_report(directory, &["check", CAPTURE]);
    assert_eq!(status, 1);
    assert_eq!(
        (&live["rules"], &live["tests"], &live["nodes"]),
        (&offline["rules"], &offline["tests"], &offline["nodes"])
    );
    assert_eq!(run_for_report(directory, &["session", "report", "--state", "state"]), live);
    assert_eq!(run_for_report(directory, &["check", "state/capture.pcapng"])["rules"], offline["rules"]);
    assert!(
        !run_slotwise(directory, &["session", "export", "--state", "state", "-o", "state/capture.pcapng"])
            .status
            .success()
    );
    assert!(
        run_slotwise(directory, &["session", "export", "--state", "state", "-o", "export.pcapng"]).status.success()
    );
    assert_eq!(run_for_report(directory, &["check", "export.pcapng"])["capture"]["kinds"], offline["capture"]["kinds"]);
}

#[test]
fn a_finding_is_printed_immediately_and_ctrl_c_writes_the_report() {
    let mut watch = WatchProcess::spawn(&["-"]);
    watch.child.stdin.as_ref().unwrap().write_all(&std::fs::read(CAPTURE).unwrap()).unwrap();
    watch.wait_for_line("00:12:4b:00:06:15:a0:01 violates sixp.granted-cell-offered");
    watch.wait_for_line("frame 174");
    let second = run_slotwise(watch.directory.path(), &["watch", CAPTURE, "--state", "state"]);
    assert!(String::from_utf8_lossy(&second.stderr).contains("in use"));
    send_sigint(&watch);
    let (status, report) = watch.wait_for_report();
    assert_eq!((status, report["verdict"].as_str()), (1, Some("fail")));
}

#[test]
fn prompts_are_answered_on_standard_input() {
    let fifo_directory = tempfile::tempdir().unwrap();
    let pipe = fifo_directory.path().join("frames");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut frames = std::fs::File::options().read(true).write(true).open(&pipe).unwrap();
    let mut watch = WatchProcess::spawn(&[pipe.to_str().unwrap(), "--test", TEST_FILE]);
    let mut stdin = watch.child.stdin.take().unwrap();
    watch.wait_for_line("ask for a cell");
    writeln!(stdin).unwrap();
    watch.wait_for_line("step 1");
    frames.write_all(&std::fs::read(CAPTURE).unwrap()).unwrap();
    for answer in ["perhaps", "N\r"] {
        watch.wait_for_line("> Did the green light come on?");
        writeln!(stdin, "{answer}").unwrap();
    }
    assert!(watch.wait_for_line("test asks-for-a-cell").starts_with("FAIL"));
    drop(frames);
    let (_, report) = watch.wait_for_report();
    let test = report["tests"].as_array().unwrap().iter().find(|test| test["id"] == "asks-for-a-cell").unwrap();
    let verdicts: Vec<_> = test["steps"].as_array().unwrap().iter().map(|step| &step["verdict"]).collect();
    assert_eq!(verdicts[1..], ["pass", "pass", "fail"]);
}

#[test]
fn several_tests_run_in_order_and_one_that_cannot_run_is_skipped() {
    let tests = ["--test", TEST_FILE, "--test", "msf-load", "--test", "sixp-count"];
    let mut watch = WatchProcess::spawn(&[&["zep:127.0.0.1:0"], &tests[..]].concat());
    watch.wait_for_line("ask for a cell");
    writeln!(watch.child.stdin.as_ref().unwrap(), "s").unwrap();
    watch.wait_for_line("use --declare msf");
    watch.wait_for_line("test sixp-count starts");
    send_sigint(&watch);
    assert_eq!(watch.wait_for_report().0, 3);
}

#[test]
fn a_source_without_frames_prints_a_diagnostic_and_does_not_pass() {
    let mut watch = WatchProcess::spawn(&["zep:127.0.0.1:0"]);
    watch.wait_for_line("no frames from zep:");
    send_sigint(&watch);
    assert_eq!(watch.wait_for_report().0, 3);
}

#[test]
fn a_password_reaches_neither_an_error_nor_an_extcap_program() {
    let directory = tempfile::tempdir().unwrap();
    let stderr =
        run_slotwise(directory.path(), &["watch", "extcap:sshdump,remote-password=hunter2,channel=abc"]).stderr;
    let stderr = String::from_utf8_lossy(&stderr);
    assert!(stderr.contains("extcap:sshdump") && stderr.contains("channel") && !stderr.contains("hunter2"), "{stderr}");

    let program = directory.path().join("extcap");
    std::fs::write(&program, "#!/bin/sh\necho \"I see [$AMQP_URL]\" >&2\n").unwrap();
    std::fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let mut watch = Command::new(SLOTWISE);
    let output = watch.args(["watch", &format!("extcap:{}", program.display())]).env("AMQP_URL", "hunter2").output();
    assert!(String::from_utf8_lossy(&output.unwrap().stderr).contains("I see []"));
}

#[test]
fn a_second_run_archives_the_first() {
    let mut watch = WatchProcess::spawn(&[CAPTURE]);
    let (_, first) = watch.wait_for_report();
    let directory = watch.directory.path();
    assert!(
        !run_slotwise(directory, &["watch", CAPTURE, "--state", "state", "-o", "state/capture.pcapng"])
            .status
            .success()
    );
    let second = run_for_report(directory, &["watch", "state/capture.pcapng", "--state", "state"]);
    assert_eq!(second["rules"], first["rules"]);
    assert_eq!(run_for_report(directory, &["session", "report", "--state", "state/earlier-1"]), first);
}

/// A file size limit simulates the full disk, because mounting a small file system needs root.
#[test]
fn a_full_disk_ends_the_run_with_the_report_and_an_intact_capture() {
    let directory = tempfile::tempdir().unwrap();
    let long_capture = CAPTURE.replace("contiki-ng/fault-sixp-cell-not-offered", "openwsn/msf-traffic");
    let script = r#"ulimit -f 800 && exec "$0" watch "$1" --state state --format json"#;
    let output =
        Command::new("sh").args(["-c", script, SLOTWISE, &long_capture]).current_dir(&directory).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{stderr}");
    assert!(stderr.contains("the run ended early"), "{stderr}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(run_for_report(directory.path(), &["session", "report", "--state", "state"]), report);
    let recorded = &run_for_report(directory.path(), &["check", "state/capture.pcapng"])["capture"];
    assert!(recorded["frames"].as_u64() >= report["capture"]["frames"].as_u64().max(Some(1)));
    assert!(!recorded["notes"].to_string().contains("cut"), "{recorded}");
}

#[test]
fn an_interrupted_file_and_an_unfinished_store_do_not_pass() {
    let mut watch = WatchProcess::spawn(&[CAPTURE, "--pace", "0.1", "--waivers", "contiki-ng"]);
    watch.wait_for_line("Ctrl-C ends the run");
    let unfinished = run_for_report(watch.directory.path(), &["session", "report", "--state", "state"]);
    assert!(unfinished["obstacles"].to_string().contains("not finished"), "{}", unfinished["obstacles"]);
    send_sigint(&watch);
    let (status, report) = watch.wait_for_report();
    assert_eq!((status, report["evidence_gaps"][0]["condition"].as_str()), (3, Some("input_lost")));
}
