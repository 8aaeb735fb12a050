//! The process of a program node, with its log.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::Run;
use crate::scenario::NodeSpec;

/// Output beyond this size is discarded.
pub(super) const MAX_LOG_BYTES: u64 = 64 << 20;
/// Bounds the wait for the logger thread. A child that left the process group can keep the pipe open indefinitely.
const LOG_FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

/// Dropping the value kills the process group.
pub(super) struct NodeProcess {
    pub child: Child,
    ready_flag: Arc<AtomicBool>,
    logger_thread: JoinHandle<io::Result<()>>,
}

/// Returns the command that runs `script` in a shell, with the environment variables of `node`.
pub(super) fn build_shell_command(script: &str, node: &NodeSpec, run: Run<'_>) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env("LAB_NODE", &node.name).env("LAB_ADDRESS", node.address.to_string());
    command.env("LAB_SEED", run.seed.to_string()).env("LAB_STATE", run.output_directory);
    command
}

impl NodeProcess {
    /// Runs `command` with a pipe as its standard input. Its standard error goes to the log. With `logs_stdout`, its
    /// standard output does too, and otherwise it is a pipe.
    pub fn spawn(
        mut command: Command,
        logs_stdout: bool,
        ready_text: Option<&str>,
        log_path: &Path,
    ) -> io::Result<Self> {
        let log_file = frame::secure_fs::open_for_append(log_path)?;
        let (pipe_reader, pipe_writer) = io::pipe()?;
        let stdout = if logs_stdout { pipe_writer.try_clone()?.into() } else { Stdio::piped() };
        let child = command.stdin(Stdio::piped()).stdout(stdout).stderr(pipe_writer).process_group(0).spawn()?;
        let ready_flag = Arc::new(AtomicBool::new(ready_text.is_none()));
        let (ready_text, logger_ready_flag) = (ready_text.unwrap_or_default().to_owned(), ready_flag.clone());
        let logger_thread =
            thread::spawn(move || copy_output_to_log(pipe_reader, log_file, ready_text.as_bytes(), &logger_ready_flag));
        Ok(Self { child, ready_flag, logger_thread })
    }

    pub fn group_id(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Always `true` without a `ready_text`.
    pub fn has_printed_ready_text(&self) -> bool {
        self.ready_flag.load(Ordering::Relaxed)
    }
}

impl Drop for NodeProcess {
    fn drop(&mut self) {
        // Both calls fail only if the process has already exited.
        let _ = killpg(self.group_id(), Signal::SIGKILL);
        let _ = self.child.wait();
        let kill_time = Instant::now();
        while !self.logger_thread.is_finished() && kill_time.elapsed() < LOG_FLUSH_TIMEOUT {
            thread::sleep(Duration::from_micros(100));
        }
    }
}

/// Searches the byte stream for `ready_text`, not complete lines, because a prompt does not end with a newline.
fn copy_output_to_log(
    mut pipe_reader: PipeReader,
    mut log_file: File,
    ready_text: &[u8],
    ready_flag: &AtomicBool,
) -> io::Result<()> {
    let (mut chunk, mut search_buffer, mut remaining_bytes) = ([0; 4096], Vec::<u8>::new(), MAX_LOG_BYTES);
    loop {
        let length = pipe_reader.read(&mut chunk)?;
        if length == 0 {
            return Ok(());
        }
        // After a write error, the output is still read, because a full pipe would block the program.
        if remaining_bytes > 0 {
            remaining_bytes =
                log_file.write_all(&chunk[..length]).map_or(0, |()| remaining_bytes.saturating_sub(length as u64));
        }
        if !ready_flag.load(Ordering::Relaxed) {
            search_buffer.extend(&chunk[..length]);
            ready_flag
                .store(search_buffer.windows(ready_text.len()).any(|window| window == ready_text), Ordering::Relaxed);
            search_buffer.drain(..search_buffer.len().saturating_sub(ready_text.len()));
        }
    }
}
