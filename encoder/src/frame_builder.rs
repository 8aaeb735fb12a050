//! Adds frames to a trace, and sets their fields.

use dissector::packet::Ie;
use frame::{Address, Duration};

use crate::EncodeError;
use crate::address::A;
use crate::mac::transmission::{Timing, Transmission};
use crate::mac::{ACK, BEACON, Beacon, FrameSecurity, MacFrame, encode_payload_ie};
use crate::trace::TraceBuilder;

/// Enough EBs for the dissector to measure the slot clock.
const INITIAL_EB_COUNT: usize = 8;

impl TraceBuilder {
    /// An unsecured TSCH network in which `A` has sent the initial EBs.
    pub fn tsch() -> Self {
        Self::default().with_initial_ebs()
    }

    /// Adds enough EBs from `A` for the dissector to measure the slot clock.
    pub fn with_initial_ebs(mut self) -> Self {
        self.send_ebs(A, INITIAL_EB_COUNT);
        self
    }

    /// Adds an EB. Its Join Metric is 0 if `sender` is `A`, otherwise 1.
    pub fn eb(&mut self, sender: Address) -> FrameBuilder<'_> {
        let join_metric = self.beacon.join_metric.map(|_| u8::from(sender != A));
        let beacon = Some(Beacon { join_metric, ..self.beacon.clone() });
        let base = self.create_data_frame(sender, Address::BROADCAST);
        let security = self.is_secured.then_some(FrameSecurity::EB);
        self.push(Transmission::new(MacFrame { frame_type: BEACON, beacon, security, ..base }))
    }

    /// Adds `count` EBs in consecutive minimal cells.
    pub fn send_ebs(&mut self, sender: Address, count: usize) {
        for _ in 0..count {
            self.eb(sender);
        }
    }

    /// Adds a data frame in the next minimal cell. It requests an ACK unless `destination` is `Address::BROADCAST`.
    pub fn data(&mut self, sender: Address, destination: Address, payload: impl Into<Vec<u8>>) -> FrameBuilder<'_> {
        let base = self.create_data_frame(sender, destination);
        self.push(Transmission::new(MacFrame { payload: payload.into(), ..base }))
    }

    pub fn broadcast(&mut self, sender: Address, payload: impl Into<Vec<u8>>) -> FrameBuilder<'_> {
        self.data(sender, Address::BROADCAST, payload)
    }

    /// Adds a data frame without payload.
    pub fn keep_alive(&mut self, sender: Address, destination: Address) -> FrameBuilder<'_> {
        self.data(sender, destination, [])
    }

    /// Adds a data frame with only an IETF IE. `content` starts with the subtype.
    pub fn ietf_ie(&mut self, sender: Address, destination: Address, content: impl Into<Vec<u8>>) -> FrameBuilder<'_> {
        self.keep_alive(sender, destination).payload_ie(Ie::IETF_GROUP, &content.into())
    }

    /// Adds `bytes` as a MAC frame without its FCS.
    pub fn raw_frame(&mut self, bytes: impl Into<Vec<u8>>) -> FrameBuilder<'_> {
        let base = self.create_data_frame(A, Address::BROADCAST);
        self.push(Transmission { raw: Some(bytes.into()), ..Transmission::new(base) })
    }

    /// Adds an ACK of the last frame, from the destination of that frame.
    pub fn ack(&mut self) -> FrameBuilder<'_> {
        let Some(frame) = self.transmissions.last() else {
            return self.record_error(EncodeError::NoFrameToAcknowledge);
        };
        let sender = frame.mac.dst.filter(|dst| *dst != Address::BROADCAST).unwrap_or(A);
        let mut ack = MacFrame { frame_type: ACK, seq: frame.mac.seq, ..MacFrame::new(sender, self.frame_version()) };
        if self.is_tsch {
            (ack.dst_pan, ack.dst, ack.src) = (frame.mac.dst_pan, frame.mac.src, Some(sender));
            ack.time_correction_us = Some(-frame.time_offset.as_micros() as i16);
            ack.security = frame.mac.security.map(|_| FrameSecurity::DATA);
        }
        self.push(Transmission { timing: Timing::Ack, ..Transmission::new(ack) })
    }

    /// Retransmits the last frame that is not an ACK, in the next occurrence of its cell.
    pub fn retransmit(&mut self) -> FrameBuilder<'_> {
        self.retransmit_last_match(|_| true)
    }

    /// Retransmits the last frame of `sender` that is not an ACK.
    pub fn retransmit_from(&mut self, sender: Address) -> FrameBuilder<'_> {
        self.retransmit_last_match(|frame| frame.mac.sender == sender)
    }

    /// Advances the time by `seconds`, with one EB from `A` per second as evidence of no sniffer loss.
    pub fn idle_seconds(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.wait_seconds(1);
            self.eb(A);
        }
    }

    fn retransmit_last_match(&mut self, predicate: impl Fn(&Transmission) -> bool) -> FrameBuilder<'_> {
        let frame = self.transmissions.iter().rfind(|frame| frame.mac.frame_type != ACK && predicate(frame));
        let Some(frame) = frame.cloned() else { return self.record_error(EncodeError::NoFrameToRetransmit) };
        let timing = match frame.timing {
            Timing::Asn(asn, channel_offset) => {
                let Some(slot) = asn.checked_rem(self.slotframe_length.into()) else {
                    return self.record_error(EncodeError::InvalidSchedule);
                };
                Timing::Cell(slot as u16, channel_offset)
            }
            timing => timing,
        };
        self.push(Transmission { timing, is_captured: true, has_bad_fcs: false, ..frame })
    }

    fn push(&mut self, transmission: Transmission) -> FrameBuilder<'_> {
        self.transmissions.push(Transmission { delay: std::mem::take(&mut self.pending_delay), ..transmission });
        FrameBuilder { trace: self }
    }

    /// Makes [`Self::frames`] fail, so the changes of the returned builder are never encoded.
    fn record_error(&mut self, error: EncodeError) -> FrameBuilder<'_> {
        self.error.get_or_insert(error);
        FrameBuilder { trace: self }
    }

    /// Creates a data frame with the next sequence number of `sender`.
    fn create_data_frame(&mut self, sender: Address, destination: Address) -> MacFrame {
        let sequence_number = self.sequence_numbers.entry(sender).or_default();
        *sequence_number = sequence_number.wrapping_add(1);
        MacFrame {
            seq: Some(*sequence_number),
            security: self.is_secured.then_some(FrameSecurity::DATA),
            ..MacFrame::with_addresses(sender, destination, self.pan, self.frame_version())
        }
    }

    fn frame_version(&self) -> u8 {
        if self.is_tsch { 2 } else { 1 }
    }
}

/// Sets the fields of the last frame of a trace.
pub struct FrameBuilder<'a> {
    trace: &'a mut TraceBuilder,
}

impl FrameBuilder<'_> {
    fn modify(self, change: impl FnOnce(&mut Transmission)) -> Self {
        if let Some(frame) = self.trace.transmissions.last_mut() {
            change(frame);
        }
        self
    }

    /// Adds the ACK of the frame, and returns the builder of that ACK.
    pub fn acked(self) -> Self {
        self.trace.ack()
    }

    /// The frame number in the capture.
    pub fn frame_number(&self) -> u64 {
        self.trace.last_frame_number()
    }

    /// Transmits in the next occurrence of the cell (`slot`, `channel_offset`).
    pub fn cell(self, slot: u16, channel_offset: u16) -> Self {
        self.modify(|frame| frame.timing = Timing::Cell(slot, channel_offset))
    }

    /// Transmits at `asn`. Subsequent frames continue from `asn`, so a lower value restarts the network.
    pub fn at_asn(self, asn: u64, channel_offset: u16) -> Self {
        self.modify(|frame| frame.timing = Timing::Asn(asn, channel_offset))
    }

    /// Transmits on `channel`, regardless of the hopping sequence.
    pub fn channel(self, channel: u16) -> Self {
        self.modify(|frame| frame.channel = Some(channel))
    }

    /// Transmits `microseconds` after the nominal time, or before it if negative.
    pub fn time_offset_us(self, microseconds: i64) -> Self {
        self.modify(|frame| frame.time_offset = Duration::from_micros(microseconds))
    }

    /// Omits the frame from the capture.
    pub fn not_captured(self) -> Self {
        self.modify(|frame| frame.is_captured = false)
    }

    /// Captures the frame with an invalid FCS.
    pub fn bad_fcs(self) -> Self {
        self.modify(|frame| frame.has_bad_fcs = true)
    }

    pub fn version(self, version: u8) -> Self {
        self.modify(|frame| frame.mac.version = version)
    }

    pub fn frame_type(self, frame_type: u8) -> Self {
        self.modify(|frame| frame.mac.frame_type = frame_type)
    }

    pub fn seq(self, seq: impl Into<Option<u8>>) -> Self {
        self.modify(|frame| frame.mac.seq = seq.into())
    }

    pub fn ack_request(self, requested: bool) -> Self {
        self.modify(|frame| frame.mac.ack_request = requested)
    }

    /// Sets the destination and source PAN IDs. `None` omits the field.
    pub fn pan_ids(self, dst: impl Into<Option<u16>>, src: impl Into<Option<u16>>) -> Self {
        self.modify(|frame| (frame.mac.dst_pan, frame.mac.src_pan) = (dst.into(), src.into()))
    }

    /// Sets the source address in the header. The nonce still contains the actual sender.
    pub fn src(self, address: impl Into<Option<Address>>) -> Self {
        self.modify(|frame| frame.mac.src = address.into())
    }

    pub fn dst(self, address: impl Into<Option<Address>>) -> Self {
        self.modify(|frame| frame.mac.dst = address.into())
    }

    /// Sets the Time Correction IE. `None` omits it.
    pub fn time_correction(self, microseconds: impl Into<Option<i16>>) -> Self {
        self.modify(|frame| frame.mac.time_correction_us = microseconds.into())
    }

    pub fn nack(self) -> Self {
        self.modify(|frame| frame.mac.is_nack = true)
    }

    /// Appends a complete header IE, such as [`crate::mac::encode_header_ie`] returns.
    pub fn header_ie(self, ie: &[u8]) -> Self {
        self.modify(|frame| frame.mac.header_ies.extend(ie))
    }

    /// Appends a payload IE. For `group` 5 (IETF), `content` starts with the subtype.
    pub fn payload_ie(self, group: u8, content: &[u8]) -> Self {
        self.modify(|frame| frame.mac.payload_ies.extend(encode_payload_ie(group, content)))
    }

    /// Applies `change` to the content of the EB.
    pub fn edit_beacon(self, change: impl FnOnce(&mut Beacon)) -> Self {
        let Some(beacon) = self.trace.transmissions.last_mut().and_then(|frame| frame.mac.beacon.as_mut()) else {
            return self.trace.record_error(EncodeError::NotABeacon);
        };
        change(beacon);
        self
    }

    pub fn join_metric(self, metric: u8) -> Self {
        self.edit_beacon(|beacon| beacon.join_metric = Some(metric))
    }

    pub fn unsecured(self) -> Self {
        self.modify(|frame| frame.mac.security = None)
    }

    /// Secures the frame, and applies `change` to its parameters. They default to those of its frame type.
    pub fn secured(self, change: impl FnOnce(&mut FrameSecurity)) -> Self {
        self.modify(|frame| {
            let default_security = if frame.mac.frame_type == BEACON { FrameSecurity::EB } else { FrameSecurity::DATA };
            change(frame.mac.security.get_or_insert(default_security));
        })
    }

    /// Applies `change` to the encoded bytes. The FCS is computed afterwards.
    pub fn patch_bytes(self, change: fn(&mut Vec<u8>)) -> Self {
        self.modify(|frame| frame.patch = Some(change))
    }
}
