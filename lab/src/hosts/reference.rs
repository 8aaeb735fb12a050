//! Runs the reference node in its own process: behind the node protocol, or in real time over ZEP.

use std::io::{self, Write};
use std::net::{Ipv6Addr, UdpSocket};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Instant;
use std::{env, thread};

use frame::link_type::zep::{self, ZepClock, ZepPacket};
use frame::{Duration, Frame, Timestamp, compute_fcs16};
use node_protocol::{Action, Boot, Event, Node, Reply, serve_node};
use peer::{NodeConfig, ReferenceNode};

/// The subcommand of `slotwise lab` that calls [`serve_reference_node`].
pub const REFERENCE_NODE_COMMAND: &str = "reference-node";
const MAX_DATAGRAM_BYTES: usize = 256;

/// Runs until standard input ends. The lab sets `LAB_ZEP` only in real time.
pub fn serve_reference_node(config: NodeConfig) -> io::Result<()> {
    let Ok(lab_address) = env::var("LAB_ZEP") else {
        let create_node = |boot| Ok::<_, !>(ReferenceNode::new(boot, config));
        return serve_node(io::stdin().lock(), io::stdout(), create_node);
    };
    config.profile.csma.ok_or_else(|| io::Error::other("TSCH cannot run in real time; expected --profile csma"))?;
    let read_variable = |name| env::var(name).map_err(io::Error::other);
    let address = read_variable("LAB_ADDRESS")?.parse().map_err(io::Error::other)?;
    let seed = read_variable("LAB_SEED")?.parse::<u64>().map_err(io::Error::other)? as u32;
    let socket = UdpSocket::bind((Ipv6Addr::LOCALHOST, 0))?;
    socket.connect(lab_address)?;
    socket.send(&zep::encode_sniffer_hello())?;
    run_in_real_time(ReferenceNode::new(Boot { address, seed, is_root: false }, config), &socket)
}

fn run_in_real_time(mut node: ReferenceNode, socket: &UdpSocket) -> io::Result<()> {
    let (start_time, (sender, events)) = (Instant::now(), mpsc::channel());
    let (frame_sender, receiving_socket) = (sender.clone(), socket.try_clone()?);
    thread::spawn(move || forward_frames(&receiving_socket, &frame_sender));
    thread::spawn(move || {
        let lines = io::stdin().lines().map_while(Result::ok).map(|line| Some(Event::Input(line)));
        lines.chain([None]).try_for_each(|event| sender.send(event))
    });
    let read_clock = || Duration::from_micros(start_time.elapsed().as_micros() as i64);
    let mut reply = Reply::default();
    loop {
        let timeout = (reply.wake_time.unwrap_or_default() - read_clock()).max(Duration::ZERO);
        let event = match events.recv_timeout(timeout.into()) {
            Ok(Some(event)) => event,
            Err(RecvTimeoutError::Timeout) => Event::Wake,
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        reply.time = reply.time.max(read_clock());
        node.handle_event(&event, &mut reply);
        for (_, action) in reply.actions.drain(..) {
            match action {
                Action::Send { channel, frame: data } => {
                    socket.send(&zep::encode(&Frame { channel: Some(channel), data, ..Frame::default() }))?;
                }
                Action::Print(line) => writeln!(io::stdout(), "{line}")?,
                Action::Listen { .. } | Action::Off | Action::Reset => {}
            }
        }
    }
}

/// Returns when `socket` fails, or when the receiver of `sender` is dropped.
fn forward_frames(socket: &UdpSocket, sender: &Sender<Option<Event>>) -> Option<!> {
    let mut datagram = [0; MAX_DATAGRAM_BYTES];
    loop {
        let length = socket.recv(&mut datagram).ok()?;
        let Some(packet) = ZepPacket::parse(&datagram[..length]) else { continue };
        let frame = packet.to_frame(Timestamp::UNIX_EPOCH, &mut ZepClock::for_capture_file());
        let bytes = frame.data.ends_with(&compute_fcs16(frame.mac_frame())).then(|| frame.mac_frame().to_vec());
        sender.send(Some(Event::FrameEnd(bytes))).ok()?;
    }
}
