//! Exchanges ZEP frames with the lab, and uses the standard streams as the console.

use std::error::Error;
use std::net::UdpSocket;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

use frame::link_type::zep::{self, ZepClock, ZepPacket};
use frame::{Frame, Timestamp, compute_fcs16};
use smoltcp::time::Instant;

use crate::CHANNEL;
use crate::stack::Stack;

pub fn run_node(lab_address: &str) -> Result<(), Box<dyn Error>> {
    let socket = UdpSocket::bind("[::1]:0")?;
    socket.connect(lab_address)?;
    socket.set_read_timeout(Some(Duration::from_millis(2)))?;
    let mut stack = Stack::new(env::var("LAB_ADDRESS")?.parse()?, env::var("LAB_SEED")?.parse()?)?;
    let (line_sender, lines) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| line_sender.send(line)));
    socket.send(&zep::encode_sniffer_hello())?;
    loop {
        lines.try_iter().for_each(|line| stack.execute_command(&line));
        stack.process_events(Instant::now());
        stack.printed_lines.drain(..).for_each(|line| println!("{line}"));
        for data in stack.queues.outgoing.drain(..) {
            socket.send(&zep::encode(&Frame { channel: Some(CHANNEL), data, ..Frame::default() }))?;
        }
        stack.queues.received.extend(receive_frame(&socket));
    }
}

fn receive_frame(socket: &UdpSocket) -> Option<Vec<u8>> {
    let mut datagram = [0; 256];
    let size = socket.recv(&mut datagram).ok()?;
    let frame = ZepPacket::parse(&datagram[..size])?.to_frame(Timestamp::UNIX_EPOCH, &mut ZepClock::for_capture_file());
    frame.data.ends_with(&compute_fcs16(frame.mac_frame())).then(|| frame.mac_frame().to_vec())
}
