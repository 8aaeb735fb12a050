//! The ZigBee Encapsulation Protocol, in which sniffers and simulators send frames over UDP or TCP.

use super::record::Record;
use super::uptime_clock::UptimeClock;
use crate::{Duration, Frame, FrameOrigin, MICROS_PER_SECOND, Timestamp, Trailer, compute_fcs16, read_array};

pub const PORT: u16 = 17754;
/// The size of a version 2 or 3 header.
pub const HEADER_BYTES: usize = 32;
/// The first bytes of every version 2 data packet.
pub const DATA_PREFIX: [u8; 4] = [b'E', b'X', 2, TYPE_DATA];

const V1_HEADER_BYTES: usize = 16;
const VERSION_OFFSET: usize = 2;
const TYPE_DATA: u8 = 1;
const TYPE_HELLO: u8 = 255;
const MODE_TI_TRAILER: u8 = 0;
const MODE_FCS: u8 = 1;
const LENGTH_MASK: u8 = 0x7f;
const TIMESTAMP_OFFSET: usize = 9;
const SEQUENCE_OFFSET: usize = 17;
const RESERVED_OFFSET: usize = 21;
const RESERVED_BYTES: usize = 10;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NTP_SECONDS_TO_1970: i64 = 2_208_988_800;

const OPENVISUALIZER_TIMESTAMP: [u8; 8] = [1; 8];
const OPENVISUALIZER_SEQUENCE: u32 = 0x0202_0202;
/// The frame control and sequence number that OpenVisualizer prepends to packets on the root's serial line.
const SYNTHETIC_HEADER: [u8; 3] = [0x41, 0xcc, 0x66];

/// A ZEP data packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZepPacket<'a> {
    pub channel: u8,
    /// 0 in version 1, which has no sequence number.
    pub sequence: u32,
    /// The content depends on the sender.
    pub reserved: [u8; RESERVED_BYTES],
    version: u8,
    device_id: u16,
    mode: u8,
    lqi: u8,
    raw_timestamp: [u8; 8],
    body: &'a [u8],
    missing_byte_count: usize,
}

/// Returns the header size and the offset of the channel field.
fn get_header_layout(bytes: &[u8]) -> Option<(usize, usize)> {
    match bytes {
        [b'E', b'X', 1, ..] => Some((V1_HEADER_BYTES, 3)),
        [b'E', b'X', 2 | 3, TYPE_DATA, ..] => Some((HEADER_BYTES, 4)),
        _ => None,
    }
}

/// Returns the size of the data packet at the start of `bytes`, or `None` without a complete data header.
pub fn get_packet_size(bytes: &[u8]) -> Option<usize> {
    let (header_size, _) = get_header_layout(bytes)?;
    Some(header_size + usize::from(bytes.get(header_size - 1)? & LENGTH_MASK))
}

impl<'a> ZepPacket<'a> {
    /// Returns `None` for an acknowledgement, a HELLO packet, or data that is not ZEP.
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let (header_size, channel_offset) = get_header_layout(datagram)?;
        let (header, rest) = datagram.split_at_checked(header_size)?;
        let [channel, device_high, device_low, mode, lqi] = read_array(header, channel_offset)?;
        // For a PHY with longer frames, senders also use the top bit of the length, or let the length wrap.
        let length_field = *header.last()?;
        let length =
            if rest.len() as u8 == length_field { rest.len() } else { usize::from(length_field & LENGTH_MASK) };
        let body = rest.get(..length).unwrap_or(rest);
        (length > 0).then(|| Self {
            channel,
            sequence: read_array(header, SEQUENCE_OFFSET).map_or(0, u32::from_be_bytes),
            reserved: read_array(header, RESERVED_OFFSET).unwrap_or_default(),
            version: header[VERSION_OFFSET],
            device_id: u16::from_be_bytes([device_high, device_low]),
            mode,
            lqi,
            raw_timestamp: read_array(header, TIMESTAMP_OFFSET).unwrap_or_default(),
            body,
            missing_byte_count: length - body.len(),
        })
    }

    /// The sender's timestamp, unless it is absent or a placeholder.
    fn timestamp(&self) -> Option<Timestamp> {
        let raw_timestamp = u64::from_be_bytes(self.raw_timestamp);
        let (seconds, fraction) = ((raw_timestamp >> 32) as i64, (raw_timestamp & 0xffff_ffff) as i64);
        if self.version == 3 {
            // Seconds and nanoseconds, since the sniffer's power-on or since 1970.
            let is_valid = raw_timestamp != 0 && fraction < NANOS_PER_SECOND;
            return is_valid.then(|| Timestamp::from_micros(seconds * MICROS_PER_SECOND + fraction / 1000));
        }
        if seconds == 0 || self.raw_timestamp == [self.raw_timestamp[0]; 8] {
            return None;
        }
        // NTP's seconds wrap in 2036.
        let unix_seconds = (seconds - NTP_SECONDS_TO_1970).rem_euclid(1 << 32);
        let micros = (fraction * MICROS_PER_SECOND + (1 << 31)) >> 32;
        Some(Timestamp::from_micros(unix_seconds * MICROS_PER_SECOND + micros))
    }

    /// Returns the frame, with the sender's timestamp if `clock` accepts it, and otherwise with `arrival`.
    pub fn to_frame(&self, arrival: Timestamp, clock: &mut ZepClock) -> Frame {
        let is_from_openvisualizer =
            self.raw_timestamp == OPENVISUALIZER_TIMESTAMP && self.sequence == OPENVISUALIZER_SEQUENCE;
        let trailer = match self.mode {
            // OpenVisualizer recomputes the FCS, so a corrupted frame has a valid FCS.
            _ if is_from_openvisualizer => Trailer::Padding,
            MODE_TI_TRAILER => Trailer::Ti,
            _ => Trailer::Undeclared,
        };
        let [band, channel_page, ..] = if self.version == 3 { self.reserved } else { [0; RESERVED_BYTES] };
        // Without a band, channel 0 is a placeholder.
        let channel = (self.channel != 0 || band != 0).then_some(self.channel.into());
        let has_synthetic_header = channel.is_none() && self.body.starts_with(&SYNTHETIC_HEADER);
        let timestamp = clock.select_timestamp(self, arrival).unwrap_or(arrival);
        Frame {
            origin: if has_synthetic_header {
                FrameOrigin::SyntheticHeader
            } else {
                FrameOrigin::from_channel_page(channel_page)
            },
            channel,
            lqi: (!is_from_openvisualizer).then_some(self.lqi),
            ..Record { timestamp, bytes: self.body, missing_byte_count: self.missing_byte_count }.to_frame(trailer)
        }
    }
}

/// Selects between the sender's timestamps and the arrival times, for one stream of packets.
#[derive(Clone, Debug)]
pub struct ZepClock {
    /// The number of stalls or backward steps after which timestamps that differ from the host's clock are rejected.
    remaining_discontinuities: u8,
    has_valid_fractions: bool,
    /// The last timestamp, and the time at which that value first arrived.
    last_sample: Option<(Timestamp, Timestamp)>,
    /// Converts the version 3 timestamps in a capture file. `None` for a live source.
    uptime_clock: Option<UptimeClock>,
    /// The sender of the first version 3 packet.
    first_device_id: Option<u16>,
    /// True after version 3 packets from a second device, which has a separate clock.
    has_multiple_devices: bool,
}

impl ZepClock {
    /// A timestamp this close to the arrival time is from a synchronised clock.
    const TOLERANCE: Duration = Duration::from_secs(2);
    /// RIOT truncates the fraction to 32 bits before dividing, so it never exceeds this value. Other senders write 0.
    const MAX_INVALID_FRACTION: Duration = Duration::from_micros(4_320);
    /// A sender may reboot. More discontinuities indicate a constant timestamp, or senders with separate clocks.
    const MAX_DISCONTINUITIES: u8 = 3;

    /// For a capture file. A version 2 timestamp must be within `TOLERANCE` of its record's timestamp.
    pub fn for_capture_file() -> Self {
        Self {
            remaining_discontinuities: 0,
            has_valid_fractions: false,
            last_sample: None,
            uptime_clock: Some(UptimeClock::default()),
            first_device_id: None,
            has_multiple_devices: false,
        }
    }

    /// For a live source. The sender's clock may be unsynchronised, but it must advance.
    pub fn for_live_source() -> Self {
        Self { remaining_discontinuities: Self::MAX_DISCONTINUITIES, uptime_clock: None, ..Self::for_capture_file() }
    }

    /// Returns the timestamp of `packet` if it is more reliable than `arrival`.
    fn select_timestamp(&mut self, packet: &ZepPacket<'_>, arrival: Timestamp) -> Option<Timestamp> {
        let timestamp = packet.timestamp()?;
        if packet.version == 3 {
            self.has_multiple_devices |= *self.first_device_id.get_or_insert(packet.device_id) != packet.device_id;
            if self.has_multiple_devices {
                return None;
            }
            if let Some(uptime_clock) = &mut self.uptime_clock {
                return uptime_clock.convert_uptime(timestamp, arrival);
            }
        }
        self.validate_timestamp(timestamp, arrival)
    }

    fn validate_timestamp(&mut self, timestamp: Timestamp, arrival: Timestamp) -> Option<Timestamp> {
        let fraction = Duration::from_micros(timestamp.as_micros() % MICROS_PER_SECOND);
        self.has_valid_fractions |= fraction > Self::MAX_INVALID_FRACTION;
        let (last_timestamp, first_arrival) = self.last_sample.unwrap_or((timestamp, arrival));
        let first_arrival = if timestamp == last_timestamp { first_arrival } else { arrival };
        self.last_sample = Some((timestamp, first_arrival));
        if last_timestamp - timestamp > Self::TOLERANCE || arrival - first_arrival > Self::TOLERANCE {
            self.remaining_discontinuities = self.remaining_discontinuities.saturating_sub(1);
        }
        let is_synchronised = timestamp.abs_diff(arrival) <= Self::TOLERANCE;
        let is_reliable = if is_synchronised { self.has_valid_fractions } else { self.remaining_discontinuities > 0 };
        is_reliable.then_some(timestamp)
    }
}

/// Encodes `frame` as a version 2 packet. The sequence number is the low 32 bits of `frame.number`.
///
/// The FCS is computed if `frame` has no two-byte trailer.
pub fn encode(frame: &Frame) -> Vec<u8> {
    let micros = frame.time.as_micros();
    let seconds = micros.div_euclid(MICROS_PER_SECOND) + NTP_SECONDS_TO_1970;
    let fraction = (micros.rem_euclid(MICROS_PER_SECOND) << 32) / MICROS_PER_SECOND;
    let mode = if frame.trailer == Trailer::Ti { MODE_TI_TRAILER } else { MODE_FCS };
    let mac_frame = frame.mac_frame();
    let trailer = read_array(&frame.data, mac_frame.len())
        .filter(|_| matches!(frame.trailer, Trailer::Fcs16 | Trailer::Undeclared | Trailer::Ti))
        .unwrap_or_else(|| compute_fcs16(mac_frame));
    let mut packet = Vec::with_capacity(HEADER_BYTES + mac_frame.len() + trailer.len());
    packet.extend(DATA_PREFIX);
    packet.extend([frame.channel.unwrap_or(0) as u8, 0, 1, mode, frame.lqi.unwrap_or(u8::MAX)]);
    packet.extend([seconds as u32, fraction as u32, frame.number as u32].map(u32::to_be_bytes).as_flattened());
    packet.extend([0; RESERVED_BYTES]);
    packet.push((mac_frame.len() + trailer.len()) as u8);
    packet.extend(mac_frame);
    packet.extend(trailer);
    packet
}

/// Returns the HELLO packet that registers a sniffer with RIOT's dispatcher, which then forwards every frame.
pub fn encode_sniffer_hello() -> [u8; HEADER_BYTES] {
    let mut packet = [0; HEADER_BYTES];
    packet[..4].copy_from_slice(&[b'E', b'X', 2, TYPE_HELLO]);
    packet[RESERVED_OFFSET..RESERVED_OFFSET + 5].copy_from_slice(b"HELLO");
    packet
}
