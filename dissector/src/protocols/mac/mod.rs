//! Decodes one MAC frame, independently of all other frames.
//!
//! [`decode_frame`] decodes the unencrypted part. [`FrameLayout::read_body`] decodes the rest after decryption.

mod eb;
mod family;
mod header;
mod ie;
mod legacy;

use std::ops::Range;

pub(crate) use family::ProtocolFamily;

use super::cursor::Cursor;
use crate::packet::{
    Address, ChecksumStatus, FormatError, FrameType, HeaderEdition, Kind, Layer, Mac, Packet, Security,
};

const PAN_ID_SIZE: u16 = 2;

/// The byte ranges of the parts of a frame.
#[derive(Clone, Debug, Default)]
pub(crate) struct FrameLayout {
    /// From the end of the header IEs to the MIC.
    body: Range<usize>,
    has_payload_ies: bool,
    needs_decryption: bool,
    /// The private payload, which security levels 4 to 7 encrypt. The MIC follows it. `None` if the frame is not
    /// secured or its header is malformed.
    pub(crate) private_payload: Option<Range<usize>>,
    /// A 6P message, starting at its sub-ID.
    pub(crate) sixp: Option<Range<usize>>,
    /// The payload of a data frame, for the next layer.
    pub(crate) payload: Range<usize>,
    pub(crate) family: ProtocolFamily,
}

/// Decodes the unencrypted part of `packet.raw`.
pub(crate) fn decode_frame(packet: &mut Packet) -> FrameLayout {
    let layout = decode_with_edition(packet, None);
    let is_2015 = packet.mac.as_ref().is_some_and(|mac| mac.version == 2);
    let Some(first_error_offset) = packet.errors.first().map(|error| error.offset).filter(|_| is_2015) else {
        return layout;
    };
    // An older edition is accepted only if decoding gets further, and finds TSCH IEs and no unknown header IE.
    let is_better = |candidate: &Packet, layout: &FrameLayout| {
        let has_only_known_ies = candidate.mac.iter().flat_map(|mac| &mac.header_ies).all(|ie| ie.content.is_none());
        layout.family == ProtocolFamily::Tsch
            && has_only_known_ies
            && candidate.errors.iter().all(|error| error.offset > first_error_offset + PAN_ID_SIZE)
    };
    try_older_editions(packet, is_better).unwrap_or(layout)
}

/// Decodes a version 2 header with the PAN ID rules of each older edition. The first result that satisfies
/// `is_better` replaces `packet`.
pub(crate) fn try_older_editions(
    packet: &mut Packet,
    is_better: impl Fn(&Packet, &FrameLayout) -> bool,
) -> Option<FrameLayout> {
    if packet.radio.fcs == ChecksumStatus::Bad || packet.radio.truncated.is_some() {
        return None;
    }
    let get_pan_id_presence =
        |packet: &Packet| packet.mac.as_ref().map(|mac| (mac.dst_pan.is_some(), mac.src_pan.is_some()));
    let mut candidates = HeaderEdition::ALL.iter().map(|&edition| {
        let (number, time, raw, radio) = (packet.number, packet.time, packet.raw.clone(), packet.radio.clone());
        let mut candidate = Packet { number, time, raw, radio, ..Packet::default() };
        let layout = decode_with_edition(&mut candidate, Some(edition));
        (candidate, layout)
    });
    let (candidate, layout) = candidates.find(|(candidate, layout)| {
        get_pan_id_presence(candidate) != get_pan_id_presence(packet) && is_better(candidate, layout)
    })?;
    *packet = candidate;
    Some(layout)
}

fn decode_with_edition(packet: &mut Packet, edition: Option<HeaderEdition>) -> FrameLayout {
    let raw = std::mem::take(&mut packet.raw);
    let mac = packet.mac.insert(Mac { header_edition: edition, ..Mac::default() });
    let mut layout = FrameLayout::default();
    let result = layout.read_header(&raw, packet.radio.truncated.is_some(), mac, &mut packet.errors);
    packet.kind = get_header_kind(mac);
    let is_encrypted = mac.security.as_ref().is_some_and(|security| security.is_encrypted() || security.level == 0);
    match result {
        Ok(true) if !is_encrypted || layout.body.is_empty() => layout.read_body(packet, &raw),
        Ok(true) => layout.read_unencrypted_fields(packet, &raw),
        Ok(false) => {}
        Err(error) => packet.errors.push(error),
    }
    packet.raw = raw;
    layout
}

fn get_header_kind(mac: &Mac) -> Kind {
    match mac.r#type {
        FrameType::Beacon if mac.version == 2 => Kind::Eb,
        FrameType::Beacon => Kind::Beacon,
        FrameType::Data | FrameType::Multipurpose => Kind::Data,
        FrameType::Ack => Kind::Ack,
        FrameType::Command => Kind::Command,
        FrameType::Reserved | FrameType::Fragment | FrameType::Extended => Kind::Unknown,
    }
}

impl FrameLayout {
    /// The layout of a record of `size` bytes that has no MAC header.
    pub(crate) fn from_payload_size(size: usize) -> Self {
        Self { payload: 0..size, ..Self::default() }
    }

    /// Whether a part of the frame is still encrypted.
    pub(crate) fn needs_decryption(&self) -> bool {
        self.needs_decryption
    }

    /// Returns whether the frame type has a body that can be decoded.
    fn read_header(
        &mut self,
        frame: &[u8],
        is_truncated: bool,
        mac: &mut Mac,
        errors: &mut Vec<FormatError>,
    ) -> Result<bool, FormatError> {
        let mut cursor = Cursor::new(frame, 0, Layer::Mac);
        let Some(frame_control) = header::read_header(&mut cursor, mac, errors)? else { return Ok(false) };
        let mic_size = mac.security.as_ref().filter(|_| !is_truncated).map_or(0, Security::mic_size);
        let mut past_mic = cursor;
        let end = cursor.offset() + past_mic.read_bytes(mic_size, "the MIC").map(|_| past_mic.rest().len())?;
        let mut cursor = Cursor::new(&frame[cursor.offset()..end], cursor.offset(), Layer::Ie);
        if frame_control.has_ies {
            // If the IEs are malformed, the MIC can still be verified over the whole frame.
            self.private_payload = frame_control.is_secured.then_some(end..end);
            self.has_payload_ies = ie::read_header_ies(&mut cursor, mac, errors)?;
        }
        self.body = cursor.offset()..end;
        self.private_payload = frame_control.is_secured.then(|| self.body.clone());
        Ok(true)
    }

    /// Before version 2, beacon fields and the command identifier are not encrypted (IEEE 802.15.4-2015 §9.3.4).
    fn read_unencrypted_fields(&mut self, packet: &mut Packet, frame: &[u8]) {
        let Some(mac) = &mut packet.mac else { return };
        let mut cursor = Cursor::new(&frame[self.body.clone()], self.body.start, Layer::Mac);
        match packet.kind {
            Kind::Data => packet.kind = Kind::Encrypted,
            Kind::Beacon => {
                packet.errors.extend(legacy::read_beacon(&mut cursor, mac.beacon.insert(Box::default())).err())
            }
            Kind::Command if mac.version == 1 => {
                mac.command = cursor.read_u8("the command identifier").ok().map(legacy::create_command);
            }
            _ => {}
        }
        self.private_payload = Some(cursor.offset()..self.body.end);
        self.needs_decryption = true;
        self.family =
            packet.mac.as_ref().map_or(ProtocolFamily::Unknown, |mac| family::classify_frame(packet, mac, &[], false));
    }

    /// Decodes the bytes after the header IEs. `frame` is the whole frame in plaintext.
    pub(crate) fn read_body(&mut self, packet: &mut Packet, frame: &[u8]) {
        self.needs_decryption = false;
        let payload = self.read_fields(packet, frame).unwrap_or_else(|error| {
            packet.errors.push(error);
            0..0
        });
        let Some(mac) = &mut packet.mac else { return };
        mac.payload_length = u16::try_from(payload.len()).ok().filter(|&length| length > 0);
        packet.kind = get_header_kind(mac);
        match packet.kind {
            Kind::Eb => _ = packet.eb.get_or_insert_default(),
            Kind::Data if self.sixp.is_some() => packet.kind = Kind::Sixp,
            Kind::Data if self.body.is_empty() && is_keep_alive(mac) && packet.radio.truncated.is_none() => {
                packet.kind = Kind::KeepAlive;
            }
            _ => {}
        }
        if matches!(mac.r#type, FrameType::Data | FrameType::Multipurpose) {
            self.payload = payload.clone();
        }
        if let Some(mac) = &packet.mac {
            self.family = family::classify_frame(packet, mac, &frame[payload], self.sixp.is_some());
        }
    }

    /// Returns the byte range of the payload.
    fn read_fields(&mut self, packet: &mut Packet, frame: &[u8]) -> Result<Range<usize>, FormatError> {
        let Some(mac) = &mut packet.mac else { return Ok(0..0) };
        let mut cursor = Cursor::new(&frame[self.body.clone()], self.body.start, Layer::Ie);
        if self.has_payload_ies {
            let (list, eb, sixp, errors) = (&mut mac.payload_ies, &mut packet.eb, &mut self.sixp, &mut packet.errors);
            ie::PayloadIeReader { list, eb, sixp, errors }.read_ies(&mut cursor)?;
        }
        let mut cursor = Cursor::new(cursor.rest(), cursor.offset(), Layer::Mac);
        match mac.r#type {
            FrameType::Beacon if mac.version < 2 => {
                legacy::read_beacon(&mut cursor, mac.beacon.insert(Box::default()))?
            }
            FrameType::Command => legacy::read_command(&mut cursor, &mut mac.command)?,
            FrameType::Ack if mac.version < 2 => cursor.expect_end("the ACK")?,
            _ => {}
        }
        Ok(cursor.offset()..self.body.end)
    }
}

fn is_keep_alive(mac: &Mac) -> bool {
    mac.r#type == FrameType::Data && mac.dst.is_some_and(|dst| dst != Address::BROADCAST)
}
