//! A private RabbitMQ node, a session's processes, and helpers for the tests that run the program.
#![allow(clippy::unwrap_used, clippy::panic)]

pub mod capture;
mod node;
mod process;
mod session;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

pub use node::BrokerNode;
pub use process::{Process, ProcessOutput};
use serde_json::Value;
pub use session::RemoteSession;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Much longer than any operation takes on a loaded machine, so only a hang reaches it.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Calls `poll` until it returns `Some`. Panics with `description` after [`WAIT_TIMEOUT`].
#[track_caller]
pub fn wait_until<T>(description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "timed out waiting for {description}");
        std::thread::sleep(MIN_POLL_INTERVAL.max(start.elapsed() / 20));
    }
}

#[track_caller]
pub fn assert_contains(text: &(impl ToString + ?Sized), expected: &str) {
    assert!(text.to_string().contains(expected), "{:?} does not contain {expected:?}", text.to_string());
}

/// Returns `(rule id, finding)` for each finding of a JSON report that is not inconclusive.
pub fn list_violations(report: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    let rules = report["rules"].as_array().unwrap().iter();
    let findings =
        rules.flat_map(|rule| rule["findings"].as_array().unwrap().iter().map(|finding| (&rule["id"], finding)));
    findings.filter(|(_, finding)| finding["verdict"] != "inconclusive")
}

/// The path of a file or directory that version 0.2.0 wrote.
pub fn get_released_path(name: &str) -> String {
    format!("{ROOT}/tests/released/0.2.0/{name}")
}

/// Copies the contents of a released directory into `destination`, because opening a database modifies it.
pub fn copy_released(name: &str, destination: &Path) {
    fs::create_dir_all(destination).unwrap();
    Process::run(Command::new("cp").arg("-r").arg(get_released_path(name) + "/.").arg(destination)).assert_exit_code(0);
}

/// Writes an extcap program with one interface to `directory`, and returns it as a source argument.
///
/// A capture runs the shell code `body`, with the output path in `$fifo`.
pub fn write_extcap_program(directory: &Path, body: &str) -> String {
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = --extcap-interfaces ] && exec echo 'interface {{value=radio}}{{display=A radio}}'\n\
         fifo=$5\n{body}\n"
    );
    // A child process writes the file, because exec fails with ETXTBSY while a fork of this process has it open.
    let path = directory.join("sniffer");
    Process::run(Command::new("sh").args(["-c", "printf %s \"$0\" > \"$1\"", &script]).arg(&path)).assert_exit_code(0);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    format!("extcap:{}", path.display())
}
