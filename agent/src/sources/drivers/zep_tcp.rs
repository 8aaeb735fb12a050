//! Receives a stream of ZEP packets over TCP, as sent by the sniffers of FIT IoT-LAB.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use frame::link_type::zep::{self, ZepClock, ZepPacket};
use frame::{Frame, TimeMark, Timestamp, Timing};
use socket2::{SockRef, TcpKeepalive};

use super::driver::{Driver, POLL_INTERVAL, StopReason};
use super::io::{is_transient_error, resolve_address};
use crate::error::InputError;
use crate::sources::clock::{ClockProperties, apply_arrival_timing, get_host_time};
use crate::sources::event_sender::EventSender;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Without keepalive probes, a broken tunnel is indistinguishable from an idle channel.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
const READ_BYTES: usize = 16_384;
const MAX_LATENCY: Duration = Duration::from_secs(1);
/// IoT-LAB timestamps the start-of-frame delimiter with a 32,768 Hz timer.
const RADIO_TIMING: Timing = Timing { mark: TimeMark::Delimiter, uncertainty_us: 31 };
const ARRIVAL_UNCERTAINTY_US: u32 = 100_000;
/// The offset of the RSSI in the reserved field of the ZEP header.
const RSSI_OFFSET: usize = 2;
/// A larger jump in the sequence numbers means that the sniffer restarted, or that the field is not a counter.
const MAX_SEQUENCE_GAP: u32 = 100_000;

pub(super) struct ZepTcpDriver {
    stream: TcpStream,
    buffer: Vec<u8>,
    clock: ZepClock,
    last_sequence: Option<u32>,
}

impl ZepTcpDriver {
    pub fn connect(address: &str) -> Result<Self, InputError> {
        let mut result = Err(io::Error::other("the host name has no address"));
        for socket_address in resolve_address(address)? {
            result = result.or_else(|_| open_stream(socket_address));
        }
        let stream = result.map_err(InputError::ConnectFailed)?;
        Ok(Self { stream, buffer: Vec::new(), clock: ZepClock::for_live_source(), last_sequence: None })
    }

    /// Delivers the complete packets at the start of `bytes`, and returns the number of bytes consumed.
    fn decode_packets(&mut self, bytes: &[u8], sender: &mut EventSender) -> usize {
        let (arrival, mut rest) = (get_host_time(), bytes);
        loop {
            let (noise_size, packet) = split_next_packet(&mut rest);
            sender.counters.noise_byte_count += noise_size as u64;
            let Some(packet) = packet else { return bytes.len() - rest.len() };
            if let Some(zep) = ZepPacket::parse(packet) {
                self.deliver_packet(&zep, arrival, sender);
            }
        }
    }

    fn deliver_packet(&mut self, zep: &ZepPacket<'_>, arrival: Timestamp, sender: &mut EventSender) {
        let skipped_count =
            self.last_sequence.replace(zep.sequence).map(|last| zep.sequence.wrapping_sub(last).wrapping_sub(1));
        if let Some(lost_count @ 1..=MAX_SEQUENCE_GAP) = skipped_count {
            sender.report_dropped_frames(lost_count.into(), "their sequence numbers are missing from the stream");
        }
        let rssi_dbm = Some(zep.reserved[RSSI_OFFSET].cast_signed().into()).filter(|dbm| *dbm != 0);
        let frame = Frame { timing: RADIO_TIMING, rssi_dbm, ..zep.to_frame(arrival, &mut self.clock) };
        sender.push_frame(apply_arrival_timing(frame, arrival, ARRIVAL_UNCERTAINTY_US));
    }
}

/// Consumes the bytes before the next packet in `rest`, and that packet if it is complete.
///
/// Returns the number of skipped bytes and the packet.
pub(super) fn split_next_packet<'a>(rest: &mut &'a [u8]) -> (usize, Option<&'a [u8]>) {
    let prefix_offset = rest.windows(zep::DATA_PREFIX.len()).position(|window| window == zep::DATA_PREFIX);
    let noise_size = prefix_offset.unwrap_or(rest.len().saturating_sub(zep::DATA_PREFIX.len() - 1));
    *rest = &rest[noise_size..];
    (noise_size, zep::get_packet_size(rest).and_then(|size| rest.split_off(..size)))
}

fn open_stream(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
    stream.set_read_timeout(Some(POLL_INTERVAL))?;
    SockRef::from(&stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_INTERVAL).with_interval(KEEPALIVE_INTERVAL))?;
    Ok(stream)
}

impl Driver for ZepTcpDriver {
    fn read(&mut self, sender: &mut EventSender) -> Result<(), StopReason> {
        let mut chunk = [0; READ_BYTES];
        let size = match self.stream.read(&mut chunk) {
            Ok(0) => return Err(StopReason::Disconnected(InputError::ConnectionClosed)),
            Ok(size) => size,
            Err(error) if is_transient_error(&error) => return Ok(()),
            Err(error) => return Err(StopReason::Disconnected(error.into())),
        };
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.extend(&chunk[..size]);
        let consumed_size = self.decode_packets(&buffer, sender);
        buffer.drain(..consumed_size);
        self.buffer = buffer;
        Ok(())
    }

    fn clock_properties(&self) -> ClockProperties {
        ClockProperties { is_host_clock: false, max_latency: MAX_LATENCY }
    }

    fn diagnostic(&self) -> String {
        "the connection is open; check that the node's sniffer profile has a channel that the network uses".to_owned()
    }

    fn supports_backpressure(&self) -> bool {
        true
    }
}
