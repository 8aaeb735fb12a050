//! Reads a sniffer on a serial port, and sets its channel.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use frame::Frame;
use serialport::{ErrorKind, SerialPort};

use super::protocol::{READ_BYTES, SerialMessage, SerialProtocol};
use crate::error::InputError;
use crate::sources::clock::{ClockProperties, get_host_time};
use crate::sources::drivers::driver::{Driver, POLL_INTERVAL, StopReason};
use crate::sources::drivers::io::is_transient_error;
use crate::sources::drivers::platform;
use crate::sources::event_sender::EventSender;

/// The start command is repeated, because a dongle that is still booting ignores it.
const START_RETRY_INTERVAL: Duration = Duration::from_secs(1);
const MAX_LATENCY: Duration = Duration::from_millis(250);

pub(super) struct SerialDriver<P: SerialProtocol> {
    protocol: P,
    port: Box<dyn SerialPort>,
    baud_rate: u32,
    /// Received bytes that are not decoded yet.
    buffer: Vec<u8>,
    requested_channel: Option<u8>,
    confirmed_channel: Option<u16>,
    has_responded: bool,
    /// The firmware may have restarted, so the start command is repeated until it confirms the channel again.
    needs_confirmation: bool,
    last_start_time: Option<Instant>,
}

impl<P: SerialProtocol> SerialDriver<P> {
    pub fn open(protocol: P, path: &str, baud_rate: Option<u32>, channel: Option<u16>) -> Result<Self, InputError> {
        if let Some(channel) = channel.filter(|channel| !P::CHANNELS.contains(channel)) {
            return Err(InputError::ChannelOutOfRange { channel, supported: P::CHANNELS });
        }
        let baud_rate = baud_rate.unwrap_or(P::DEFAULT_BAUD_RATE);
        Ok(Self {
            protocol,
            port: open_port(path, baud_rate)?,
            baud_rate,
            buffer: Vec::new(),
            requested_channel: channel.and_then(|channel| channel.try_into().ok()),
            confirmed_channel: None,
            has_responded: false,
            needs_confirmation: false,
            last_start_time: None,
        })
    }

    fn send_start_command_if_needed(&mut self) -> Result<(), StopReason> {
        let is_running = self.has_responded && !self.needs_confirmation;
        if is_running || self.last_start_time.is_some_and(|time| time.elapsed() < START_RETRY_INTERVAL) {
            return Ok(());
        }
        self.last_start_time = Some(Instant::now());
        match self.port.write_all(&P::encode_start_command(self.requested_channel)) {
            Err(error) if !is_transient_error(&error) => Err(StopReason::Disconnected(error.into())),
            _ => Ok(()),
        }
    }

    /// `size` is the number of bytes that `message` had on the serial line.
    fn handle_message(
        &mut self,
        message: SerialMessage,
        size: usize,
        sender: &mut EventSender,
    ) -> Result<(), StopReason> {
        match (message, self.requested_channel.map(u16::from)) {
            (SerialMessage::Frame(frame), _) => {
                self.has_responded = true;
                sender.push_frame(Frame { channel: frame.channel.or(self.confirmed_channel), ..frame });
            }
            (SerialMessage::Channel(actual), Some(requested)) if actual != requested => {
                return Err(StopReason::Fatal(InputError::ChannelMismatch { requested, actual }));
            }
            (SerialMessage::Channel(channel), _) => {
                (self.has_responded, self.needs_confirmation, self.confirmed_channel) = (true, false, Some(channel));
                sender.counters.channel = Some(channel);
                sender.set_diagnostic(self.diagnostic());
            }
            (SerialMessage::Rejection, Some(requested)) => {
                return Err(StopReason::Fatal(InputError::ChannelRejected(requested)));
            }
            // Frames were missed and the clock of the dongle restarted, as after a disconnection.
            (SerialMessage::Reset, _) => return Err(StopReason::Disconnected(InputError::FirmwareReset)),
            (SerialMessage::Rejection | SerialMessage::Other, _) => {}
            (SerialMessage::Noise, _) => {
                sender.counters.noise_byte_count += size as u64;
                self.needs_confirmation |= P::NOISE_MAY_INDICATE_RESTART && self.confirmed_channel.is_some();
            }
        }
        Ok(())
    }
}

impl<P: SerialProtocol> Driver for SerialDriver<P> {
    fn read(&mut self, sender: &mut EventSender) -> Result<(), StopReason> {
        self.send_start_command_if_needed()?;
        let mut chunk = [0; READ_BYTES];
        match self.port.read(&mut chunk) {
            Ok(0) => return Err(StopReason::Disconnected(InputError::PortClosed)),
            Ok(size) => self.buffer.extend(&chunk[..size]),
            Err(error) if is_transient_error(&error) => return Ok(()),
            Err(error) => return Err(StopReason::Disconnected(error.into())),
        }
        let (arrival, mut consumed_size) = (get_host_time(), 0);
        while let Some((message, size)) = self.protocol.decode(&self.buffer[consumed_size..], arrival) {
            consumed_size += size;
            self.handle_message(message, size, sender)?;
        }
        self.buffer.drain(..consumed_size);
        Ok(())
    }

    fn clock_properties(&self) -> ClockProperties {
        ClockProperties { is_host_clock: true, max_latency: MAX_LATENCY }
    }

    fn diagnostic(&self) -> String {
        match self.confirmed_channel {
            Some(channel) => format!(
                "the firmware responds and listens on channel {channel}; check that the network is in range and uses \
                 this channel (Contiki-NG uses only 15, 20, 25 and 26)"
            ),
            None => {
                format!(
                    "the port is open at {} baud (change it with `,baud=N`); {}",
                    self.baud_rate,
                    P::NO_RESPONSE_HINT
                )
            }
        }
    }
}

impl<P: SerialProtocol> Drop for SerialDriver<P> {
    fn drop(&mut self) {
        // This fails if the dongle is disconnected.
        let _ = self.port.write_all(&P::encode_stop_command());
    }
}

/// Opens the port with DTR and RTS asserted. Unix does that by default, but Windows does not, and USB firmware or a
/// UART with flow control sends nothing without them.
fn open_port(path: &str, baud_rate: u32) -> Result<Box<dyn SerialPort>, InputError> {
    let builder = serialport::new(path, baud_rate).timeout(POLL_INTERVAL).dtr_on_open(true);
    let mut port = builder.open().map_err(|error| classify_open_error(path, error))?;
    // This fails on a port without modem control lines, such as a pseudo-terminal.
    let _ = port.write_request_to_send(true);
    Ok(port)
}

fn classify_open_error(path: &str, error: serialport::Error) -> InputError {
    match error.kind() {
        ErrorKind::Io(io::ErrorKind::PermissionDenied) => {
            InputError::PortPermissionDenied { remedy: platform::SERIAL_REMEDY }
        }
        ErrorKind::Io(io::ErrorKind::NotFound) => InputError::PortNotFound,
        // On Windows, a missing port and a busy port have the same error kind.
        ErrorKind::NoDevice if cfg!(windows) && is_com_port_missing(path) => InputError::PortNotFound,
        ErrorKind::NoDevice => InputError::PortBusy(path.to_owned()),
        _ => InputError::PortOpenFailed(error),
    }
}

fn is_com_port_missing(path: &str) -> bool {
    let name = path.trim_start_matches(r"\\.\");
    serialport::available_ports().is_ok_and(|ports| !ports.iter().any(|port| port.port_name.eq_ignore_ascii_case(name)))
}
