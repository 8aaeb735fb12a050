//! Test input, and a reader for the events of a source.

use bus::messages::SnifferState;
use std::collections::VecDeque;
use std::fs::File;
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use agent::{Source, SourceCounters, SourceError, SourceOptions, SourceSet};
pub use broker_kit::{assert_contains, wait_until, write_extcap_program};
use frame::{CaptureReader, Event, Frame, Gap, PcapngWriter, Timestamp};
use tempfile::NamedTempFile;

pub const SLOTWISE: &str = env!("CARGO_BIN_EXE_slotwise");
/// Only a failing test reaches this timeout.
pub const TIMEOUT: Duration = Duration::from_secs(30);
const IN_NAMESPACE_VARIABLE: &str = "SLOTWISE_TEST_IN_NAMESPACE";

/// A capture in which the root grants 6P cells that were not offered.
pub fn get_capture_path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("captures/contiki-ng/fault-sixp-cell-not-offered.pcap")
}

pub fn read_capture(path: &Path) -> Vec<Frame> {
    CaptureReader::new(File::open(path).unwrap()).unwrap().filter_map(as_frame).collect()
}

pub fn read_first_frames(count: usize) -> Vec<Frame> {
    read_capture(&get_capture_path()).into_iter().take(count).collect()
}

pub fn write_capture(frames: &[Frame]) -> NamedTempFile {
    let mut writer = PcapngWriter::new(NamedTempFile::new().unwrap()).unwrap();
    frames.iter().for_each(|frame| writer.write(frame, &[]).unwrap());
    writer.into_inner()
}

pub fn as_frame(event: Event) -> Option<Frame> {
    if let Event::Frame(frame) = event { Some(frame) } else { None }
}

pub fn as_clock(event: Event) -> Option<Timestamp> {
    if let Event::Clock { time } = event { Some(time) } else { None }
}

pub fn get_mac_frames(frames: &[Frame]) -> Vec<&[u8]> {
    frames.iter().map(Frame::mac_frame).collect()
}

pub fn try_open(sources: &[&str], options: &SourceOptions) -> Result<SourceSet, SourceError> {
    let sources: Vec<Source> = sources.iter().map(|text| text.parse().unwrap()).collect();
    SourceSet::open(&sources, options)
}

pub fn get_open_error(source: &str) -> String {
    try_open(&[source], &SourceOptions::default()).err().unwrap().to_string()
}

/// Reads the events of one source.
pub struct SourceReader {
    pub source_set: SourceSet,
    pending_events: VecDeque<Event>,
}

impl SourceReader {
    pub fn open(source: &str) -> Self {
        Self::open_with_options(source, &SourceOptions::default())
    }

    pub fn open_with_options(source: &str, options: &SourceOptions) -> Self {
        Self { source_set: try_open(&[source], options).unwrap(), pending_events: VecDeque::new() }
    }

    /// Skips events until `extract` returns `Some`.
    pub fn wait_for_event<T>(&mut self, extract: impl FnMut(Event) -> Option<T>) -> T {
        let start_time = Instant::now();
        self.take_while(|_| start_time.elapsed() < TIMEOUT).find_map(extract).unwrap()
    }

    pub fn read_frames(&mut self, count: usize) -> Vec<Frame> {
        (0..count).map(|_| self.wait_for_event(as_frame)).collect()
    }

    pub fn wait_for_gap(&mut self) -> Gap {
        self.wait_for_event(|event| if let Event::Gap(gap) = event { Some(gap) } else { None })
    }

    pub fn wait_for_open(&mut self) -> frame::Sniffer {
        self.wait_for_event(|event| if let Event::Open(sniffer) = event { Some(sniffer) } else { None })
    }

    /// Stops the source, and returns the remaining frames.
    pub fn stop(&mut self) -> Vec<Frame> {
        self.source_set.handle().stop();
        self.filter_map(as_frame).collect()
    }

    /// Reads all events, and returns the message of the source's fatal error.
    pub fn wait_for_failure(&mut self) -> String {
        assert_eq!(self.last(), Some(Event::Close));
        self.source_set.handle().failure().unwrap().to_string()
    }

    pub fn state(&self) -> SnifferState {
        self.source_set.handle().health()[0].state
    }

    pub fn counters(&self) -> SourceCounters {
        self.source_set.handle().counters().remove(0)
    }

    pub fn wait_for_diagnostic(&self, expected: &str) {
        wait_until("the diagnostic message", || {
            self.source_set.handle().collect_diagnostics().concat().contains(expected).then_some(())
        });
    }
}

impl Iterator for SourceReader {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        if self.pending_events.is_empty() {
            match self.source_set.recv_timeout(TIMEOUT) {
                Ok(batch) => self.pending_events.extend(batch.into_iter().map(|(_, event)| event)),
                Err(error) => assert_eq!(error, RecvTimeoutError::Disconnected),
            }
        }
        self.pending_events.pop_front()
    }
}

pub fn bind_udp_socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket
}

pub fn find_free_udp_address() -> SocketAddr {
    bind_udp_socket().local_addr().unwrap()
}

/// Limits the send rate, so that the smallest receive buffer does not overflow.
pub fn send_zep(socket: &UdpSocket, destination: SocketAddr, frames: &[Frame]) {
    for burst in frames.chunks(16) {
        for frame in burst {
            socket.send_to(&frame::link_type::zep::encode(frame), destination).unwrap();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout
}

pub fn run_ip(arguments: &str) {
    run_command(Command::new("ip").args(arguments.split(' ')));
}

/// Runs the calling test again in a new network namespace, and calls `body` there.
pub fn run_in_namespace(body: impl FnOnce()) {
    if std::env::var_os(IN_NAMESPACE_VARIABLE).is_some() {
        return body();
    }
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net"]).arg(std::env::current_exe().unwrap()).env(IN_NAMESPACE_VARIABLE, "1");
    assert_contains(&run_command(command.args(["--exact", std::thread::current().name().unwrap()])), "1 passed");
}

/// Creates a veth pair. Returns a socket and a destination address whose datagrams arrive on `veth1`.
pub fn create_veth_pair() -> (UdpSocket, SocketAddr) {
    run_ip("link add veth0 type veth peer name veth1");
    run_ip("address add 192.0.2.1/24 dev veth0");
    run_ip("link set veth0 up");
    run_ip("link set veth1 up");
    run_ip("neighbour add 192.0.2.2 lladdr 02:00:00:00:00:02 dev veth0");
    wait_until("the link", || {
        run_command(Command::new("ip").args(["link", "show", "veth0"])).contains("state UP").then_some(())
    });
    (UdpSocket::bind("192.0.2.1:0").unwrap(), "192.0.2.2:17754".parse().unwrap())
}
