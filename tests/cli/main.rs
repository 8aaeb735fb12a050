//! End-to-end tests of the offline commands.
#![allow(clippy::unwrap_used)]

mod bad_input;
mod catalog;
mod escaping;
mod evidence;
mod interfaces;
mod limits;
#[cfg(all(feature = "live", target_os = "linux"))]
mod read_only_state;
mod recordings;
mod reports;
mod secrets;
mod statements;
mod stats;
mod test_cases;
mod timestamps;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FAULTY_CAPTURE: &str = "contiki-ng/fault-sixp-cell-not-offered";

struct ProcessOutput {
    status: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

fn get_capture_path(name: &str) -> String {
    format!("{ROOT}/captures/{name}.pcap")
}

fn run_slotwise<'a>(arguments: impl IntoIterator<Item = &'a str>) -> ProcessOutput {
    run_with_stdin(arguments, &[])
}

fn run_with_stdin<'a>(arguments: impl IntoIterator<Item = &'a str>, input: &[u8]) -> ProcessOutput {
    ProcessOutput::from_command(Command::new(env!("CARGO_BIN_EXE_slotwise")).args(arguments), input)
}

impl ProcessOutput {
    fn from_command(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // The process may exit before it has read all of `input`.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        Self { status: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    #[track_caller]
    fn assert_exit_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stderr, self.stdout());
        self
    }

    fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout).unwrap()
    }

    fn json_lines(&self) -> Vec<Value> {
        self.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
