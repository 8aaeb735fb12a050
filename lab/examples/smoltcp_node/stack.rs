//! smoltcp's IEEE 802.15.4 and 6LoWPAN, between two frame queues.

use std::collections::VecDeque;
use std::error::Error;
use std::net::Ipv6Addr;

use frame::Address;
use node_protocol::MAX_FRAME_BYTES;
use smoltcp::iface::{Config, Interface, PollResult, SocketHandle, SocketSet};
use smoltcp::phy::{ChecksumCapabilities, Device, DeviceCapabilities, Medium, RxToken, TxToken};
use smoltcp::socket::icmp;
use smoltcp::time::{Duration, Instant};
use smoltcp::wire::{Icmpv6Packet, Icmpv6Repr, Ieee802154Address, Ieee802154Pan, IpCidr};

const PAN_ID: u16 = 0xabcd;
const ECHO_IDENTIFIER: u16 = 1;
const PING_INTERVAL: Duration = Duration::from_millis(250);

/// MAC frames without their FCS.
#[derive(Default)]
pub struct FrameQueues {
    pub received: VecDeque<Vec<u8>>,
    pub outgoing: VecDeque<Vec<u8>>,
}

pub struct ReceivedFrame(Vec<u8>);
pub struct Transmitter<'a>(&'a mut VecDeque<Vec<u8>>);

impl Device for FrameQueues {
    type RxToken<'a> = ReceivedFrame;
    type TxToken<'a> = Transmitter<'a>;

    fn receive(&mut self, _now: Instant) -> Option<(ReceivedFrame, Transmitter<'_>)> {
        Some((ReceivedFrame(self.received.pop_front()?), Transmitter(&mut self.outgoing)))
    }

    fn transmit(&mut self, _now: Instant) -> Option<Transmitter<'_>> {
        Some(Transmitter(&mut self.outgoing))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = (Medium::Ieee802154, MAX_FRAME_BYTES);
        capabilities
    }
}

impl RxToken for ReceivedFrame {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for Transmitter<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, size: usize, fill: F) -> R {
        fill(self.0.push_back_mut(vec![0; size]))
    }
}

struct PingCommand {
    target: Ipv6Addr,
    payload_bytes: usize,
    remaining_count: u16,
    next_send_time: Instant,
}

impl PingCommand {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix("ping ")?.split_whitespace();
        let target = words.next()?.parse().ok()?;
        let (payload_bytes, remaining_count) =
            (words.next().unwrap_or("8").parse().ok()?, words.next().unwrap_or("1").parse().ok()?);
        Some(Self { target, payload_bytes, remaining_count, next_send_time: Instant::ZERO })
    }

    fn send_request(
        &mut self,
        local_address: Ipv6Addr,
        seq_no: u16,
        now: Instant,
        socket: &mut icmp::Socket<'_>,
    ) -> Result<(), icmp::SendError> {
        (self.remaining_count, self.next_send_time) = (self.remaining_count - 1, now + PING_INTERVAL);
        let data: Vec<u8> = (0..=u8::MAX).cycle().take(self.payload_bytes).collect();
        let request = Icmpv6Repr::EchoRequest { ident: ECHO_IDENTIFIER, seq_no, data: &data };
        let mut packet = Icmpv6Packet::new_unchecked(socket.send(request.buffer_len(), self.target.into())?);
        request.emit(&local_address, &self.target, &mut packet, &ChecksumCapabilities::default());
        Ok(())
    }
}

pub struct Stack {
    pub queues: FrameQueues,
    /// The console lines that have not been output yet.
    pub printed_lines: Vec<String>,
    interface: Interface,
    sockets: SocketSet<'static>,
    handle: SocketHandle,
    local_address: Ipv6Addr,
    ping: Option<PingCommand>,
    sequence_number: u16,
}

impl Stack {
    pub fn new(address: Address, seed: u64) -> Result<Self, Box<dyn Error>> {
        let eui = address.extended().ok_or("expected an extended address")?;
        let address = Ieee802154Address::Extended(eui.to_be_bytes());
        let local_address = address.as_link_local_address().ok_or("expected an extended address")?;
        let (mut config, mut queues) = (Config::new(address.into()), FrameQueues::default());
        (config.pan_id, config.random_seed) = (Some(Ieee802154Pan(PAN_ID)), seed ^ eui);
        let mut interface = Interface::new(config, &mut queues, Instant::ZERO);
        interface.update_ip_addrs(|addresses| addresses.extend([IpCidr::new(local_address.into(), 64)]));
        let create_buffer = || icmp::PacketBuffer::new(vec![icmp::PacketMetadata::EMPTY; 8], vec![0; 8192]);
        let mut socket = icmp::Socket::new(create_buffer(), create_buffer());
        socket.bind(icmp::Endpoint::Ident(ECHO_IDENTIFIER))?;
        let mut sockets = SocketSet::new(Vec::new());
        let (handle, printed_lines) = (sockets.add(socket), vec![format!("ready as {local_address}")]);
        Ok(Self { queues, printed_lines, interface, sockets, handle, local_address, ping: None, sequence_number: 0 })
    }

    pub fn execute_command(&mut self, line: &str) {
        self.ping = PingCommand::parse(line);
        if self.ping.is_none() {
            self.printed_lines.push("invalid command; expected `ping ADDRESS [BYTES] [COUNT]`".to_owned());
        }
    }

    /// Processes the received frames and the timers. Returns the time of the next timer.
    pub fn process_events(&mut self, now: Instant) -> Option<Instant> {
        self.ping.take_if(|ping| ping.remaining_count == 0);
        if let Some(ping) = self.ping.as_mut().filter(|ping| ping.next_send_time <= now) {
            self.sequence_number = self.sequence_number.wrapping_add(1);
            let result =
                ping.send_request(self.local_address, self.sequence_number, now, self.sockets.get_mut(self.handle));
            self.printed_lines.extend(result.err().map(|error| format!("cannot send: {error}")));
        }
        while self.interface.poll(now, &mut self.queues, &mut self.sockets) == PollResult::SocketStateChanged {}
        while let Ok((message, source)) = self.sockets.get_mut::<icmp::Socket<'_>>(self.handle).recv() {
            let kind = Icmpv6Packet::new_unchecked(message).msg_type();
            self.printed_lines.push(format!("{kind} of {} bytes from {source}", message.len()));
        }
        let ping_time = self.ping.as_ref().map(|ping| ping.next_send_time);
        self.interface.poll_at(now, &self.sockets).into_iter().chain(ping_time).min()
    }
}
