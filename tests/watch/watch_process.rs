//! A `slotwise watch` process that a test interacts with.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use tempfile::TempDir;

pub const SLOTWISE: &str = env!("CARGO_BIN_EXE_slotwise");
/// In this capture, node `a0:01` grants a cell that was not offered.
pub const CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/captures/contiki-ng/fault-sixp-cell-not-offered.pcap");
pub const TEST_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/watch/asks-for-a-cell.yaml");
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct WatchProcess {
    pub child: Child,
    pub directory: TempDir,
    stderr_lines: Receiver<String>,
}

impl WatchProcess {
    /// The process runs in `directory`, and writes `state/` and `report.json` there.
    pub fn spawn(arguments: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut command = Command::new(SLOTWISE);
        command.args(["watch", "--state", "state", "--format", "json", "-o", "report.json"]).args(arguments);
        let mut child = command.current_dir(&directory).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, stderr_lines)) = (BufReader::new(child.stderr.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, directory, stderr_lines }
    }

    /// Waits for a line on standard error that contains `text`.
    pub fn wait_for_line(&self, text: &str) -> String {
        let mut skipped_lines = Vec::new();
        let deadline = std::time::Instant::now() + WAIT_TIMEOUT;
        while let Ok(line) =
            self.stderr_lines.recv_timeout(deadline.saturating_duration_since(std::time::Instant::now()))
        {
            if line.contains(text) {
                return line;
            }
            skipped_lines.push(line);
        }
        panic!("standard error has no line with {text:?}: {skipped_lines:#?}");
    }

    /// Waits for the process to exit, and returns the exit status and the report.
    pub fn wait_for_report(&mut self) -> (i32, serde_json::Value) {
        self.wait_for_line("the capture is in");
        let status = self.child.wait().unwrap().code().unwrap();
        (status, serde_json::from_slice(&std::fs::read(self.directory.path().join("report.json")).unwrap()).unwrap())
    }
}

impl Drop for WatchProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
