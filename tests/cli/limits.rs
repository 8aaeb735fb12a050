//! Input at and above each documented limit, with limits on memory and CPU time.

use std::fs::{self, File};
use std::io::BufWriter;
use std::process::Command;

use frame::PcapngWriter;
use tempfile::NamedTempFile;
use trace::{A, Address, Trace, node_address};

use crate::{FAULTY_CAPTURE, ProcessOutput, get_capture_path};

fn run_with_limits(arguments: &[&str]) -> ProcessOutput {
    let mut command = Command::new("prlimit");
    ProcessOutput::from_command(
        command.args(["--data=200000000", "--cpu=60", env!("CARGO_BIN_EXE_slotwise")]).args(arguments),
        &[],
    )
}

fn check_trace(trace: &Trace) -> ProcessOutput {
    let file = NamedTempFile::new().unwrap();
    let mut writer = PcapngWriter::new(BufWriter::new(File::create(&file).unwrap())).unwrap();
    trace.frames().iter().for_each(|frame| writer.write(frame, &[]).unwrap());
    writer.flush().unwrap();
    run_with_limits(&["check", file.path().to_str().unwrap()])
}

fn run_on_content(command: &str, content: impl AsRef<[u8]>) -> ProcessOutput {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    run_with_limits(&[command, file.path().to_str().unwrap()])
}

#[test]
fn a_record_length_of_gigabytes_ends_the_capture() {
    let mut bytes = fs::read(get_capture_path(FAULTY_CAPTURE)).unwrap();
    bytes.extend([[0; 4], [0; 4], [0xf0; 4], [0xf0; 4]].as_flattened());
    assert!(run_on_content("check", bytes).assert_exit_status(1).stdout().contains("cut off after record 473"));
}

#[test]
fn too_many_nodes_never_pass() {
    let mut trace = Trace::tsch();
    for number in 2..4200 {
        trace.keep_alive(node_address(number), A).acked();
    }
    assert!(check_trace(&trace).assert_exit_status(3).stdout().contains("the limit is 4096 nodes"));
}

#[test]
fn incomplete_reassemblies_are_evicted() {
    let mut trace = Trace::tsch();
    for tag in 0..5000_u16 {
        let [high, low] = tag.to_be_bytes();
        trace.data(node_address(2 + tag % 50), A, [&[0xe7, 0xff, high, low, 200][..], &[0; 64]].concat());
    }
    assert!(check_trace(&trace).stdout().contains("5008 frames"));
}

#[test]
fn random_addresses_and_pans_stay_within_the_resource_limits() {
    let mut trace = Trace::tsch();
    for index in 1..=20_000_u64 {
        let hash = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        trace.data(Address::Extended(hash), A, hash.to_be_bytes().repeat(8)).pan_ids((hash >> 32) as u16, None);
    }
    assert!(check_trace(&trace).stdout().contains("20008 frames"));
}

#[test]
fn deeply_nested_or_oversized_text_is_rejected() {
    let nest_brackets = |open: &str, close: &str| open.repeat(200) + &close.repeat(200);
    assert!(
        run_on_content("validate", format!("id: deep\nsteps: {}", nest_brackets("[", "]")))
            .assert_exit_status(2)
            .stderr
            .contains("32")
    );
    assert!(run_on_content("validate", "# padding\n".repeat(200_000)).assert_exit_status(2).stderr.contains("1 MiB"));
    assert!(
        run_with_limits(&["dissect", &get_capture_path(FAULTY_CAPTURE), "--filter", &nest_brackets("(", ")")])
            .assert_exit_status(2)
            .stderr
            .contains("48")
    );
}
