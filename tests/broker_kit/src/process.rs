//! A child process that is killed when it is dropped.

use std::process::{Child, ChildStdin, Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::wait_until;

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct ProcessOutput {
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn run(command: &mut Command) -> ProcessOutput {
        Self::start(command).wait()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// The standard error output so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text).then_some(()));
    }

    #[track_caller]
    pub fn wait(mut self) -> ProcessOutput {
        let exit_code = wait_until("process exit", || self.child.try_wait().unwrap()).code();
        ProcessOutput { exit_code, stdout: std::fs::read_to_string(&self.stdout).unwrap(), stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        if std::thread::panicking() {
            eprintln!("stderr of process {}:\n{}", self.id(), self.log());
        }
    }
}

impl ProcessOutput {
    #[track_caller]
    pub fn assert_exit_code(self, expected_code: i32) -> Self {
        assert_eq!(self.exit_code, Some(expected_code), "{}{}", self.stderr, self.stdout);
        self
    }

    /// Asserts that the exit code is 2 and that standard error contains `text`.
    #[track_caller]
    pub fn assert_error(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in: {}", self.stderr);
        self.assert_exit_code(2)
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("stdout is not JSON: {}{}", self.stdout, self.stderr))
    }
}
