//! Runs a Wireshark extcap program and reads its capture.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, killpg};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use tempfile::TempDir;

use super::driver::{Driver, POLL_INTERVAL, StopReason};
use super::pipe::PipeDriver;
use crate::error::InputError;
use crate::process::create_command_without_secrets;
use crate::sources::clock::ClockProperties;
use crate::sources::event_sender::EventSender;

const FIFO_NAME: &str = "capture";
/// The time that the program has to switch off its radio and exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct ExtcapDriver {
    child: Child,
    pipe: PipeDriver,
    interface: String,
    directory: TempDir,
}

impl ExtcapDriver {
    /// Each option `KEY=VALUE` is passed as `--KEY VALUE`.
    pub fn start(
        program: &str,
        interface: Option<&str>,
        options: &[(String, Option<String>)],
        channel: Option<u16>,
    ) -> Result<Self, InputError> {
        let interface =
            interface.map_or_else(|| find_single_interface(program), |interface| Ok(interface.to_owned()))?;
        let directory = TempDir::with_prefix("slotwise-")?;
        let fifo_path = directory.path().join(FIFO_NAME);
        mkfifo(&fifo_path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let mut command = create_command_without_secrets(program);
        command.args(["--capture", "--extcap-interface", &interface, "--fifo"]).arg(&fifo_path);
        command.args(channel.iter().flat_map(|channel| ["--channel".to_owned(), channel.to_string()]));
        for (key, value) in options {
            command.arg(format!("--{key}")).args(value);
        }
        // A separate process group keeps the terminal's Ctrl-C from reaching the program before the agent handles it.
        let child = command.stdin(Stdio::null()).stdout(std::io::stderr()).process_group(0).spawn();
        let child = child.map_err(InputError::ExtcapSpawnFailed)?;
        Ok(Self { child, pipe: PipeDriver::from_path(&fifo_path)?, interface, directory })
    }

    fn fifo_path(&self) -> PathBuf {
        self.directory.path().join(FIFO_NAME)
    }

    /// Unblocks the reader thread if the program never opened the FIFO.
    fn unblock_reader(&self) {
        // This fails if no reader is waiting, which is harmless.
        let _ = OpenOptions::new().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(self.fifo_path());
    }

    fn wait_for_exit(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let start_time = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start_time.elapsed() < timeout => thread::sleep(POLL_INTERVAL),
                result => return result.ok().flatten(),
            }
        }
    }

    fn terminate_with_signal(&mut self, signal: Signal) -> Option<ExitStatus> {
        self.wait_for_exit(Duration::ZERO).or_else(|| {
            killpg(Pid::from_raw(self.child.id().cast_signed()), signal).ok()?;
            self.wait_for_exit(EXIT_TIMEOUT)
        })
    }
}

impl Driver for ExtcapDriver {
    fn read(&mut self, sender: &mut EventSender) -> Result<(), StopReason> {
        if self.wait_for_exit(Duration::ZERO).is_some() {
            self.unblock_reader();
        }
        let Err(stop_reason) = self.pipe.read(sender) else { return Ok(()) };
        let Some(status) = self.wait_for_exit(EXIT_TIMEOUT).filter(|status| !status.success()) else {
            return Err(stop_reason);
        };
        // If the program has delivered frames, its dongle was probably disconnected.
        if sender.counters.frame_count + sender.counters.filtered_count > 0 {
            return Err(StopReason::Disconnected(InputError::ExtcapExited(status)));
        }
        Err(StopReason::Fatal(InputError::ExtcapStartFailed(status)))
    }

    fn clock_properties(&self) -> ClockProperties {
        self.pipe.clock_properties()
    }

    fn diagnostic(&self) -> String {
        format!("the program is running on its interface {}; check its channel and its other options", self.interface)
    }

    fn supports_backpressure(&self) -> bool {
        true
    }
}

impl Drop for ExtcapDriver {
    fn drop(&mut self) {
        self.terminate_with_signal(Signal::SIGTERM).or_else(|| self.terminate_with_signal(Signal::SIGKILL));
        self.unblock_reader();
    }
}

fn find_single_interface(program: &str) -> Result<String, InputError> {
    let mut command = create_command_without_secrets(program);
    let output =
        command.arg("--extcap-interfaces").stderr(Stdio::inherit()).output().map_err(InputError::ExtcapSpawnFailed)?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let interfaces: Vec<_> = (listing.lines().filter(|line| line.starts_with("interface")))
        .filter_map(|line| Some(line.split_once("{value=")?.1.split_once('}')?.0))
        .collect();
    match interfaces[..] {
        [interface] => Ok(interface.to_owned()),
        [] => Err(InputError::NoExtcapInterface),
        _ => Err(InputError::AmbiguousExtcapInterface(interfaces.into_iter().map(str::to_owned).collect())),
    }
}
