//! The lab's side of the node protocol, on the pipes of a process.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command};
use std::time::Duration;

use node_protocol::{Boot, Event, MAX_LINE_BYTES, ParseError, Reply, parse_greeting, write_event};

use super::watchdog::Watchdog;
use crate::report::ProgramFailure;
use crate::runtime::process::NodeProcess;

/// The real time in which a node must answer an event.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ACTION_COUNT: usize = 65_536;
/// The number of bytes of an invalid line that its error quotes.
const MAX_QUOTED_BYTES: usize = 80;

pub(super) struct Connection<'a> {
    pub can_roll_back: bool,
    process: NodeProcess,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
    watchdog: &'a Watchdog,
}

impl<'a> Connection<'a> {
    pub fn spawn(command: Command, log_path: &Path, watchdog: &'a Watchdog) -> io::Result<Self> {
        let mut process = NodeProcess::spawn(command, false, None, log_path)?;
        let (input, output) =
            process.child.stdin.take().zip(process.child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            can_roll_back: false,
            process,
            input: BufWriter::new(input),
            output: BufReader::new(output),
            line: Vec::new(),
            watchdog,
        })
    }

    pub fn boot_node(&mut self, boot: Boot, timeout: Duration) -> Result<(), ProgramFailure> {
        self.guard_exchange(timeout, |connection| {
            // If the process has exited, the read reports it.
            let _ = writeln!(connection.input, "{boot}").and_then(|()| connection.input.flush());
            connection.read_line(parse_greeting).map(|can_roll_back| connection.can_roll_back = can_roll_back)
        })
    }

    /// Sends `event` at `reply.time`, and completes `reply`.
    pub fn exchange_event(&mut self, event: &Event, reply: &mut Reply) -> Result<(), ProgramFailure> {
        self.guard_exchange(REPLY_TIMEOUT, |connection| {
            let _ = write_event(&mut connection.input, reply.time, event).and_then(|()| connection.input.flush());
            while !connection.read_line(|line| reply.parse_line(line))? {
                if reply.actions.len() > MAX_ACTION_COUNT {
                    return Err(ProgramFailure::InvalidReply("it has more than 65536 actions"));
                }
            }
            Ok(())
        })
    }

    fn guard_exchange(
        &mut self,
        timeout: Duration,
        exchange: impl FnOnce(&mut Self) -> Result<(), ProgramFailure>,
    ) -> Result<(), ProgramFailure> {
        let (watchdog, group_id) = (self.watchdog, self.process.group_id());
        watchdog.guard(group_id, timeout, || exchange(self)).unwrap_or(Err(ProgramFailure::Hung { timeout }))
    }

    fn read_line<T>(&mut self, parse: impl FnOnce(&str) -> Result<T, ParseError>) -> Result<T, ProgramFailure> {
        self.line.clear();
        let length = (&mut self.output).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line).unwrap_or(0);
        if length < MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
            return Err(match self.process.child.wait() {
                Ok(status) if !status.success() => ProgramFailure::Crashed(status),
                _ => ProgramFailure::Exited,
            });
        }
        let line = String::from_utf8_lossy(&self.line);
        let result = if line.ends_with('\n') { parse(&line) } else { Err(ParseError::Expected("a shorter line")) };
        result.map_err(|error| ProgramFailure::InvalidLine {
            line: line[..line.floor_char_boundary(MAX_QUOTED_BYTES)].trim_end().to_owned(),
            error,
        })
    }
}
