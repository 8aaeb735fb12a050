//! Tests that `watch` reports the findings of `check` when one capture is replayed through each source type.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use frame::Frame;
use frame::link_type::zep;
use serde_json::Value;
use tempfile::TempDir;

use crate::firmware::{self, FakePort};
use crate::support::*;

/// The rule id and the node of each violation.
type Violations = BTreeSet<(String, String)>;
type FrameSender<'a> = &'a mut dyn FnMut(&[Frame]);

fn list_violations(report: &[u8]) -> Violations {
    let report: Value = serde_json::from_slice(report).unwrap();
    assert_eq!(report["capture"]["frames"], read_capture(&get_capture_path()).len());
    let to_key = |(rule, finding): (&Value, &Value)| (rule.as_str().unwrap().to_owned(), finding["node"].to_string());
    broker_kit::list_violations(&report).map(to_key).collect()
}

fn run_check() -> Violations {
    let output = Command::new(SLOTWISE).args(["check", "--format", "json"]).arg(get_capture_path()).output().unwrap();
    let violations = list_violations(&output.stdout);
    assert!(violations.iter().any(|(rule, _)| rule == "sixp.granted-cell-offered"), "{violations:?}");
    violations
}

/// Runs `watch` with the capture on its standard input. If `send_frames` is set, calls it and then sends SIGINT.
fn run_watch(source: &str, send_frames: Option<FrameSender<'_>>) -> Violations {
    let state_directory = TempDir::new().unwrap();
    let mut command = Command::new(SLOTWISE);
    command
        .args(["watch", source, "--format", "json", "--listen", "127.0.0.1:0", "--state"])
        .arg(state_directory.path());
    command.stdin(File::open(get_capture_path()).unwrap()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut watch = command.spawn().unwrap();
    let mut stderr_lines = BufReader::new(watch.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(stderr_lines.any(|line| line.contains("page: ")));
    std::thread::spawn(move || stderr_lines.count());
    if let Some(send_frames) = send_frames {
        send_frames(&read_capture(&get_capture_path()));
        run_command(Command::new("sh").args(["-c", "kill -INT $0", &watch.id().to_string()]));
    }
    list_violations(&watch.wait_with_output().unwrap().stdout)
}

fn run_watch_with_dongle(kind: &str, encode: impl Fn(&Frame) -> Vec<u8>) -> Violations {
    let port = FakePort::new();
    let mut dongle = port.connect_dongle();
    run_watch(
        &port.format_source(kind, ""),
        Some(&mut |frames| frames.iter().for_each(|frame| dongle.send(&encode(frame)))),
    )
}

/// For a source that has no channel information, or only arrival timestamps, which are meaningless in a fast replay.
fn assert_large_subset_of_check(violations: &Violations) {
    let expected = run_check();
    assert!(violations.is_subset(&expected), "only live: {:?}", violations - &expected);
    assert!(violations.len() * 2 > expected.len(), "only offline: {:?}", &expected - violations);
}

#[test]
fn a_file_standard_input_and_an_extcap_program_match_check() {
    let directory = TempDir::new().unwrap();
    let extcap = write_extcap_program(directory.path(), &format!("cat {:?} > \"$fifo\"", get_capture_path()));
    for source in [get_capture_path().to_str().unwrap(), "-", &extcap] {
        assert_eq!(run_watch(source, None), run_check(), "{source}");
    }
}

#[test]
fn a_zep_listener_matches_check() {
    let address = find_free_udp_address();
    assert_eq!(
        run_watch(&format!("zep:{address}"), Some(&mut |frames| send_zep(&bind_udp_socket(), address, frames))),
        run_check()
    );
}

#[test]
fn a_zep_stream_matches_check() {
    let (server, mut connection) = (TcpListener::bind("127.0.0.1:0").unwrap(), None);
    let mut send_frames = |frames: &[Frame]| {
        let stream: Vec<_> = frames.iter().flat_map(zep::encode).collect();
        connection.insert(server.accept().unwrap().0).write_all(&stream).unwrap();
    };
    assert_eq!(run_watch(&format!("zep-tcp:{}", server.local_addr().unwrap()), Some(&mut send_frames)), run_check());
}

#[test]
fn a_zep_dispatcher_matches_check() {
    let dispatcher = bind_udp_socket();
    let mut send_frames =
        |frames: &[Frame]| send_zep(&dispatcher, dispatcher.recv_from(&mut [0; 64]).unwrap().1, frames);
    assert_eq!(
        run_watch(&format!("zep-dispatch:{}", dispatcher.local_addr().unwrap()), Some(&mut send_frames)),
        run_check()
    );
}

#[test]
fn an_interface_matches_check() {
    run_in_namespace(|| {
        run_ip("link set lo up");
        let (socket, destination) = create_veth_pair();
        assert_eq!(run_watch("iface:veth1", Some(&mut |frames| send_zep(&socket, destination, frames))), run_check());
    });
}

#[test]
fn an_nrf_dongle_yields_a_subset_of_check() {
    let start_timestamp = read_first_frames(1)[0].time;
    let violations = run_watch_with_dongle("nrf", |frame| firmware::encode_nrf(frame, start_timestamp));
    assert_large_subset_of_check(&violations);
    assert!(violations.iter().any(|(rule, _)| rule == "sixp.granted-cell-offered"), "{violations:?}");
}

#[test]
fn a_spinel_dongle_matches_check() {
    let port = FakePort::new();
    let mut dongle = port.connect_dongle();
    let mut send_frames = |frames: &[Frame]| {
        let boot_timestamp = frames[0].time - frame::Duration::from_secs(1);
        dongle.send(&firmware::encode_spinel_responses(20));
        frames.iter().for_each(|frame| dongle.send(&firmware::encode_spinel(frame, boot_timestamp)));
    };
    assert_eq!(run_watch(&port.format_source("spinel", ""), Some(&mut send_frames)), run_check());
}

#[test]
fn a_sensniff_dongle_yields_a_subset_of_check() {
    assert_large_subset_of_check(&run_watch_with_dongle("sensniff", firmware::encode_sensniff));
}

#[test]
fn an_openwsn_mote_yields_a_subset_of_check() {
    assert_large_subset_of_check(&run_watch_with_dongle("openwsn", firmware::encode_openwsn));
}
