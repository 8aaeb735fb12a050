//! Receives ZEP over UDP, on a listening socket or from RIOT's dispatcher.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use frame::link_type::zep::{self, ZepClock, ZepPacket};
use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};

use super::driver::{Driver, POLL_INTERVAL, StopReason};
use super::io::{is_transient_error, resolve_address};
use super::platform;
use super::udp_socket::{bind_socket, open_sockets};
use super::zep_registration::{DispatcherRequest, Registration};
use crate::error::InputError;
use crate::sources::clock::{ClockProperties, apply_arrival_timing, get_host_time};
use crate::sources::event_sender::{EventSender, MAX_BATCH_EVENTS};

/// The limit of UDP. On Windows, receiving a datagram that exceeds the buffer is an error.
const MAX_DATAGRAM_BYTES: usize = 1 << 16;
/// Scheduling on both hosts delays a datagram.
const UNCERTAINTY_US: u32 = 10_000;
const MAX_LATENCY: Duration = Duration::from_millis(500);
const DROP_COUNT_INTERVAL: Duration = Duration::from_millis(500);

struct Endpoint {
    socket: UdpSocket,
    /// `None` for a listening socket.
    registration: Option<Registration>,
    /// The error that the last request to the dispatcher caused.
    last_error: Option<io::Error>,
}

impl Endpoint {
    fn is_confirmed(&self) -> bool {
        self.registration.as_ref().is_some_and(|registration| registration.is_confirmed)
    }

    fn send_due_request(&mut self) -> Result<(), StopReason> {
        let request = self.registration.as_mut().and_then(|registration| registration.take_due_request(Instant::now()));
        let result = match request {
            Some(DispatcherRequest::Hello) => self.socket.send(&zep::encode_sniffer_hello()),
            Some(DispatcherRequest::Probe) => {
                self.last_error = None;
                self.socket.send(&[]).or_else(|error| if is_transient_error(&error) { Ok(0) } else { Err(error) })
            }
            None => return Ok(()),
        };
        result.map(drop).or_else(|error| self.handle_error(error))
    }

    fn handle_error(&mut self, error: io::Error) -> Result<(), StopReason> {
        match &mut self.registration {
            Some(registration) if !registration.is_confirmed => {
                registration.schedule_hello();
                self.last_error = Some(error);
                Ok(())
            }
            _ => Err(StopReason::Disconnected(error.into())),
        }
    }
}

pub(super) struct ZepUdpDriver {
    address: String,
    /// One per resolved address, because `localhost` resolves to both IPv4 and IPv6.
    endpoints: Vec<Endpoint>,
    poll: Poll,
    /// The poll is edge-triggered, so it does not report datagrams that the previous read left in a socket.
    has_unread_datagrams: bool,
    buffer: Vec<u8>,
    clock: ZepClock,
    kernel_drop_count: u64,
    last_drop_count_time: Instant,
}

impl ZepUdpDriver {
    pub fn open_listener(address: &str) -> Result<Self, InputError> {
        let sockets = open_sockets(resolve_address(address)?, bind_socket).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => InputError::AddressInUse(address.to_owned()),
            ErrorKind::AddrNotAvailable => InputError::AddressNotLocal,
            _ => error.into(),
        })?;
        Self::new(address, sockets, None)
    }

    /// Succeeds even if the dispatcher is not running yet, because a refused HELLO is repeated.
    pub fn connect_to_dispatcher(address: &str) -> Result<Self, InputError> {
        let connect_socket = |remote_address: SocketAddr| {
            let local_address =
                if remote_address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
            let socket = bind_socket(SocketAddr::new(local_address, 0))?;
            socket.connect(remote_address)?;
            Ok(socket)
        };
        Self::new(address, open_sockets(resolve_address(address)?, connect_socket)?, Some(Registration::default()))
    }

    fn new(address: &str, sockets: Vec<UdpSocket>, registration: Option<Registration>) -> Result<Self, InputError> {
        let (poll, mut endpoints) = (Poll::new()?, Vec::new());
        for (index, mut socket) in sockets.into_iter().enumerate() {
            poll.registry().register(&mut socket, Token(index), Interest::READABLE)?;
            endpoints.push(Endpoint { socket, registration: registration.clone(), last_error: None });
        }
        Ok(Self {
            address: address.to_owned(),
            endpoints,
            poll,
            has_unread_datagrams: false,
            buffer: vec![0; MAX_DATAGRAM_BYTES],
            clock: ZepClock::for_live_source(),
            kernel_drop_count: 0,
            last_drop_count_time: Instant::now(),
        })
    }

    /// Waits up to [`POLL_INTERVAL`] until a socket is readable or has an error.
    fn wait_for_input(&mut self) -> Result<(), StopReason> {
        if std::mem::take(&mut self.has_unread_datagrams) {
            return Ok(());
        }
        match self.poll.poll(&mut Events::with_capacity(self.endpoints.len().max(1)), Some(POLL_INTERVAL)) {
            Err(error) if !is_transient_error(&error) => Err(StopReason::Disconnected(error.into())),
            _ => Ok(()),
        }
    }

    fn read_endpoint(&mut self, index: usize, sender: &mut EventSender) -> Result<(), StopReason> {
        let endpoint = &mut self.endpoints[index];
        for _ in 0..MAX_BATCH_EVENTS {
            let size = match endpoint.socket.recv(&mut self.buffer) {
                Ok(size) => size,
                Err(error) if is_transient_error(&error) => return Ok(()),
                Err(error) => {
                    endpoint.handle_error(error)?;
                    continue;
                }
            };
            let Some(zep) = ZepPacket::parse(&self.buffer[..size]) else {
                sender.counters.other_packet_count += 1;
                continue;
            };
            let arrival = get_host_time();
            let frame = zep.to_frame(arrival, &mut self.clock);
            sender.push_frame(apply_arrival_timing(frame, arrival, UNCERTAINTY_US));
            if let Some(registration) = &mut endpoint.registration {
                registration.is_confirmed = true;
            }
        }
        self.has_unread_datagrams = true;
        Ok(())
    }

    /// A dual-stack dispatcher treats each socket as a separate client, and would send every frame to each of them.
    fn close_unconfirmed_endpoints(&mut self) {
        self.endpoints.retain(Endpoint::is_confirmed);
        // The latest HELLO may have come from a socket that is now closed.
        let registrations = self.endpoints.iter_mut().filter_map(|endpoint| endpoint.registration.as_mut());
        registrations.for_each(Registration::schedule_hello);
    }

    fn report_kernel_drops(&mut self, sender: &mut EventSender) {
        self.last_drop_count_time = Instant::now();
        let drop_count: u64 =
            self.endpoints.iter().filter_map(|endpoint| platform::read_udp_drop_count(&endpoint.socket)).sum();
        if drop_count > self.kernel_drop_count {
            sender.report_dropped_frames(drop_count - self.kernel_drop_count, "the socket's buffer was full");
            self.kernel_drop_count = drop_count;
        }
    }
}

impl Driver for ZepUdpDriver {
    fn read(&mut self, sender: &mut EventSender) -> Result<(), StopReason> {
        if self.last_drop_count_time.elapsed() >= DROP_COUNT_INTERVAL {
            self.report_kernel_drops(sender);
            sender.set_diagnostic(self.diagnostic());
        }
        self.endpoints.iter_mut().try_for_each(Endpoint::send_due_request)?;
        self.wait_for_input()?;
        for index in 0..self.endpoints.len() {
            self.read_endpoint(index, sender)?;
            if self.endpoints.len() > 1 && self.endpoints[index].is_confirmed() {
                self.close_unconfirmed_endpoints();
                break;
            }
        }
        Ok(())
    }

    fn clock_properties(&self) -> ClockProperties {
        ClockProperties { is_host_clock: false, max_latency: MAX_LATENCY }
    }

    fn diagnostic(&self) -> String {
        let address = &self.address;
        // An endpoint without an error has priority, because the dispatcher may listen on one address only.
        match self.endpoints.iter().min_by_key(|endpoint| endpoint.last_error.is_some()) {
            Some(Endpoint { last_error: Some(error), .. }) => {
                format!("no dispatcher responds ({error}); start it with `zep_dispatch :: 17754`")
            }
            Some(Endpoint { registration: Some(_), .. }) => format!(
                "a HELLO packet was sent to the dispatcher; check that the nodes were started with `-z {address}`, and \
                 that no other sniffer has registered since"
            ),
            _ => format!(
                "listening on UDP {address}; check that the sniffer sends to this address and that no firewall blocks \
                 it; a sniffer on another host cannot reach a loopback address"
            ),
        }
    }
}
