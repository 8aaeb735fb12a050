//! Extcap programs and pipes.

use std::fs;
use std::path::Path;
use std::process::Command;

use frame::{Event, GapCause};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn an_extcap_program_receives_its_options_and_is_terminated_on_drop() {
    let directory = TempDir::new().unwrap();
    let body = format!(
        "echo \"$$ $3 $6 $7 $8 $9\" > \"$0.call\"; exec > \"$fifo\"; cat {:?}; exec sleep 60",
        get_capture_path()
    );
    let mut reader = SourceReader::open(&(write_extcap_program(directory.path(), &body) + ",channel=15,metadata=tap"));
    assert_eq!(reader.read_frames(400), read_first_frames(400));
    let invocation = fs::read_to_string(directory.path().join("sniffer.call")).unwrap();
    let (process_id, options) = invocation.split_once(' ').unwrap();
    assert_eq!(options, "radio --channel 15 --metadata tap\n");
    drop(reader);
    assert!(!Path::new("/proc").join(process_id).exists());
}

#[test]
fn a_failed_extcap_program_is_restarted_only_if_it_delivered_frames() {
    let directory = TempDir::new().unwrap();
    assert_contains(
        &SourceReader::open(&write_extcap_program(directory.path(), "exit 3")).wait_for_failure(),
        "exit status: 3",
    );
    let mut reader = SourceReader::open(&write_extcap_program(
        directory.path(),
        &format!("cat {:?} > \"$fifo\"; exit 1", get_capture_path()),
    ));
    assert_eq!(reader.wait_for_gap().cause, GapCause::Disconnected);
    assert_eq!(
        reader.read_frames(1)[0].number,
        read_capture(&get_capture_path()).len() as u64 + 1,
        "frame numbers continue after the restart"
    );
}

#[test]
fn a_program_that_is_missing_or_lists_no_interface_is_rejected() {
    assert_contains(&get_open_error("extcap:/no/such/program"), "cannot be run");
    assert_contains(&get_open_error("extcap:true"), "lists no interface");
}

#[test]
fn a_pipe_without_a_writer_reports_silence_and_can_be_stopped() {
    let directory = TempDir::new().unwrap();
    let fifo = directory.path().join("pipe");
    run_command(Command::new("mkfifo").arg(&fifo));
    let mut reader = SourceReader::open(fifo.to_str().unwrap());
    reader.wait_for_event(|event| (event == Event::Silent).then_some(()));
    assert_eq!(reader.stop(), []);
}

#[test]
fn the_error_message_of_whsniff_is_reported() {
    let script = "echo 'ERROR: No working device found.' | \"$0\" watch - --listen 127.0.0.1:0 --state \"$1\"";
    let state_directory = TempDir::new().unwrap();
    let output = Command::new("sh").args(["-c", script, SLOTWISE]).arg(state_directory.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_contains(&String::from_utf8_lossy(&output.stderr), "No working device found");
}
