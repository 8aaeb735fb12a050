//! The programs of a run in real time, which exchange ZEP datagrams with the lab.

use std::io::{self, Write};
use std::net::{Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::rc::Rc;

use frame::link_type::zep::{self, ZepClock, ZepPacket};
use frame::{Frame, TimeMark, Timestamp, Timing, Trailer, compute_fcs16};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, ppoll};

use super::clock::ScaledClock;
use crate::report::{ExecutionError, ProgramFailure};
use crate::runtime::executor::Programs;
use crate::runtime::medium_adapter::DEFAULT_CHANNEL;
use crate::runtime::process::{NodeProcess, build_shell_command};
use crate::runtime::{Run, RunError};
use crate::scenario::{NodeId, NodeSpec, Scenario};

const MAX_DATAGRAM_BYTES: usize = 4096;
/// A program's frame is timestamped when the event loop reads it, which the host's scheduler may delay.
const ARRIVAL_TIMING: Timing = Timing { mark: TimeMark::Arrival, uncertainty_us: 10_000 };

struct Program {
    socket: UdpSocket,
    log_path: PathBuf,
    running: Option<RunningProgram>,
}

struct RunningProgram {
    process: NodeProcess,
    start_time: Timestamp,
    /// The source of its latest datagram.
    peer_address: Option<SocketAddr>,
}

pub(super) struct ZepPrograms<'a> {
    pub clock: ScaledClock,
    scenario: &'a Scenario,
    run: Run<'a>,
    /// Indexed by node. `None` for a replay.
    programs: Vec<Option<Program>>,
    /// The latest delivered frame and its datagram. Consecutive deliveries usually share one frame.
    encoded_frame: Option<(Rc<Frame>, Vec<u8>)>,
}

impl<'a> ZepPrograms<'a> {
    pub fn new(run: Run<'a>) -> io::Result<Self> {
        let scenario = run.scenario;
        let create_program = |spec: &NodeSpec| {
            // The namespace has only the loopback interface. The wildcard covers its IPv4 and IPv6 addresses.
            let socket = UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?;
            socket.set_nonblocking(true)?;
            Ok(Program { socket, log_path: run.create_log(spec)?, running: None })
        };
        let programs =
            scenario.topology.nodes.iter().map(|spec| spec.replay.is_none().then(|| create_program(spec)).transpose());
        let programs = programs.collect::<io::Result<_>>()?;
        Ok(Self { clock: ScaledClock::start(scenario.speed_factor), scenario, run, programs, encoded_frame: None })
    }

    /// Blocks until a socket is readable, or until `deadline`. Returns the readable nodes.
    pub fn poll_sockets(&self, deadline: Timestamp) -> io::Result<Vec<NodeId>> {
        let sockets =
            self.programs.iter().enumerate().filter_map(|(id, program)| Some((id, &program.as_ref()?.socket)));
        let (ids, mut poll_fds): (Vec<_>, Vec<_>) =
            sockets.map(|(id, socket)| (id, PollFd::new(socket.as_fd(), PollFlags::POLLIN))).unzip();
        match ppoll(&mut poll_fds, Some(self.clock.real_duration_until(deadline).into()), None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(ids.into_iter().zip(poll_fds).filter(|(_, poll_fd)| poll_fd.any() == Some(true)).map(|(id, _)| id).collect())
    }

    /// Reads one datagram from the program. A datagram without a frame, such as a ZEP hello, only sets `peer_address`.
    pub fn receive_frame(&mut self, node: NodeId, now: Timestamp) -> Option<Frame> {
        let (program, mut datagram) = (self.programs[node].as_mut()?, [0; MAX_DATAGRAM_BYTES]);
        let (length, source_address) = program.socket.recv_from(&mut datagram).ok()?;
        program.running.as_mut()?.peer_address = Some(source_address);
        let mut frame = ZepPacket::parse(&datagram[..length])?.to_frame(now, &mut ZepClock::for_capture_file());
        if frame.trailer != Trailer::Undeclared {
            frame.data = [frame.mac_frame(), &compute_fcs16(frame.mac_frame())].concat();
        }
        Some(Frame { time: now, timing: ARRIVAL_TIMING, trailer: Trailer::Fcs16, ..frame })
    }
}

impl Programs for ZepPrograms<'_> {
    const MIN_BATCH_SIZE: usize = 0;

    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn start_node(&mut self, node: NodeId, time: Timestamp) -> Result<(), RunError> {
        self.stop_node(node);
        let (Some(program), spec) = (&mut self.programs[node], &self.scenario.topology.nodes[node]) else {
            return Ok(());
        };
        // Discard the datagrams of the previous process, which would set a stale `peer_address`.
        while program.socket.recv(&mut [0]).is_ok() {}
        let port = program.socket.local_addr()?.port();
        let mut command = build_shell_command(spec.command.as_deref().unwrap_or_default(), spec, self.run);
        command.env("LAB_ZEP", format!("[::1]:{port}")).env("LAB_PORT", port.to_string());
        let process = NodeProcess::spawn(command, true, spec.ready_text.as_deref(), &program.log_path)?;
        if let Some(stdin) = &process.child.stdin {
            // A program that does not read its standard input must not block the event loop.
            fcntl(stdin, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map_err(io::Error::from)?;
        }
        program.running = Some(RunningProgram { process, start_time: time, peer_address: None });
        Ok(())
    }

    fn stop_node(&mut self, node: NodeId) {
        self.programs[node].iter_mut().for_each(|program| program.running = None);
    }

    fn is_ready(&self, node: NodeId) -> bool {
        let running = self.programs[node].as_ref().and_then(|program| program.running.as_ref());
        running.is_some_and(|running| running.peer_address.is_some() && running.process.has_printed_ready_text())
    }

    /// A ready program may exit with status 0.
    fn check_health(&mut self, node: NodeId) -> Result<(), ExecutionError> {
        let (is_ready, spec) = (self.is_ready(node), &self.scenario.topology.nodes[node]);
        let Some(Program { running: Some(running), log_path, .. }) = &mut self.programs[node] else { return Ok(()) };
        let has_timed_out = !is_ready && self.clock.now() - running.start_time > self.scenario.ready_timeout;
        let failure = match (running.process.child.try_wait().ok().flatten(), running.peer_address) {
            (Some(status), _) if !status.success() => ProgramFailure::Crashed(status),
            (_, None) if has_timed_out => ProgramFailure::NoDatagram,
            _ if has_timed_out => {
                ProgramFailure::NoReadyText { ready_text: spec.ready_text.clone().unwrap_or_default() }
            }
            _ => return Ok(()),
        };
        Err(ExecutionError::ProgramFailed { node: spec.name.clone(), failure, log_path: log_path.clone() })
    }

    fn write_line(&mut self, node: NodeId, line: &str) -> io::Result<()> {
        let stdin =
            self.programs[node].as_mut().and_then(|program| program.running.as_mut()?.process.child.stdin.as_mut());
        stdin.ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{}\n", line.trim_end_matches('\n')).as_bytes())
    }

    fn deliver_frame(&mut self, node: NodeId, frame: &Rc<Frame>) {
        let Some(program) = &self.programs[node] else { return };
        let Some(address) = program.running.as_ref().and_then(|running| running.peer_address) else { return };
        self.encoded_frame.take_if(|(encoded, _)| !Rc::ptr_eq(encoded, frame));
        let encode = || zep::encode(&Frame { channel: frame.channel.or(Some(DEFAULT_CHANNEL)), ..Frame::clone(frame) });
        let (_, datagram) = self.encoded_frame.get_or_insert_with(|| (frame.clone(), encode()));
        // A failed send is frame loss, as with a radio that is not receiving.
        let _ = program.socket.send_to(datagram, address);
    }
}
