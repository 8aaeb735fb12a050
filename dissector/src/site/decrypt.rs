//! Verifies the MIC of a pending frame, decrypts the frame, and sets its security status.

use smallvec::SmallVec;

use super::pan::PanState;
use super::pending_frame::PendingFrame;
use crate::packet::{Address, Kind, NonceFormat, Packet, SecurityStatus};
use crate::protocols::mac::ProtocolFamily;
use crate::security::{Keyring, MicMatch, SecuredFrame};
use crate::slot_clock::AsnEstimate;

/// The company ID of IEEE 802.15 and a zero byte, which precede the PAN ID and a short address in a TSCH nonce.
const SHORT_NONCE_PREFIX: u64 = 0xba55_ec00 << 32;
/// After this many consecutive failures, sender identification is attempted for only one frame in this many.
const IDENTIFICATION_BACKOFF_FRAMES: u32 = 32;
/// About half of all random plaintexts resemble 6LoWPAN, so an invalid plaintext must outweigh a valid one.
const INVALID_PLAINTEXT_PENALTY: i32 = 4;
const MIN_PLAINTEXT_CONFIDENCE: i32 = 1;
const PLAINTEXT_CONFIDENCE_LIMIT: i32 = 16;

impl PendingFrame {
    /// Searches for the ASN, key and nonce format with which the MIC verifies. `expected_asn` is tried first.
    pub(super) fn verify_and_decrypt(&mut self, keyring: &mut Keyring, pan: &mut PanState, expected_asn: Option<u64>) {
        let Some(mut secured) = self.to_secured_frame(pan).filter(|secured| secured.header.mic_size() > 0) else {
            return;
        };
        let announced_asn = self.frame.packet.eb.as_ref().and_then(|eb| eb.asn);
        let exact_asns = [expected_asn, self.frame.reported_asn, announced_asn].into_iter().flatten();
        let mut estimates: SmallVec<AsnEstimate, 8> =
            exact_asns.map(|asn| AsnEstimate { asn: asn.cast_signed(), radius: 0 }).collect();
        let is_ack = self.frame.packet.kind == Kind::Ack;
        let mut mic_match =
            estimates.first().and_then(|first| keyring.verify_frame(&secured, Some(first.asn.cast_unsigned())));
        if mic_match.is_none() {
            estimates.extend(pan.slot_clock.estimate_asns(&self.sample));
            mic_match = secured
                .sender
                .or(secured.short_sender)
                .and_then(|_| keyring.search_mic_match(&secured, &estimates, is_ack, pan.slot_clock.generation()));
        }
        let has_verified_key = keyring.has_verified_key_for(secured.header);
        let sender_eui = self.frame.packet.sender().and_then(Address::extended);
        let mut identified_sender = None;
        if mic_match.is_none() && sender_eui.is_none() && keyring.has_key_for(secured.header) {
            mic_match = identify_sender(&mut secured, keyring, pan, &estimates);
            identified_sender = mic_match.as_ref().and(secured.sender).map(Address::Extended);
        }
        match (identified_sender, sender_eui, &mut self.frame.packet.mac) {
            (Some(_), _, Some(mac)) => {
                pan.record_address_pair(mac.src, identified_sender);
                mac.sender = identified_sender;
            }
            (_, Some(eui), _) if mic_match.is_some() => pan.add_sender_candidate(eui),
            _ => {}
        }
        self.sample.has_mic_failure = has_verified_key && mic_match.is_none();
        if let Some(mic_match) = mic_match {
            self.apply_mic_match(mic_match);
        }
    }

    /// Decrypts a frame of security level 4, which has no MIC, while such frames keep decrypting to valid content.
    pub(super) fn decrypt_without_mic(&mut self, keyring: &mut Keyring, pan: &mut PanState, asn: Option<u64>) {
        let secured = self
            .to_secured_frame(pan)
            .filter(|secured| secured.header.level == 4 && self.frame.layout.needs_decryption());
        let Some(mic_match) = secured.and_then(|secured| keyring.verify_frame(&secured, asn)) else { return };
        let (mut packet, mut layout) = (Packet::clone(&self.frame.packet), self.frame.layout.clone());
        layout.read_body(&mut packet, &mic_match.plaintext);
        let is_valid =
            packet.errors.is_empty() && (layout.family != ProtocolFamily::Unknown || packet.kind == Kind::Command);
        pan.plaintext_confidence = (pan.plaintext_confidence + if is_valid { 1 } else { -INVALID_PLAINTEXT_PENALTY })
            .clamp(-PLAINTEXT_CONFIDENCE_LIMIT, PLAINTEXT_CONFIDENCE_LIMIT);
        if is_valid && pan.plaintext_confidence >= MIN_PLAINTEXT_CONFIDENCE {
            self.apply_mic_match(MicMatch { asn: None, ..mic_match });
        }
    }

    fn apply_mic_match(&mut self, mic_match: MicMatch) {
        if self.frame.layout.needs_decryption() {
            self.frame.layout.read_body(&mut self.frame.packet, &mic_match.plaintext);
        }
        self.mic_match = Some(mic_match);
    }

    /// `asn` is the slot in which the frame was actually sent.
    pub(super) fn set_security_status(&mut self, keyring: &Keyring, is_tsch: bool, asn: Option<u64>) {
        let packet = &mut *self.frame.packet;
        let announced_asn = packet.eb.as_ref().and_then(|eb| eb.asn);
        let Some(mac) = &mut packet.mac else { return };
        let Some(security) = &mut mac.security else { return };
        let has_mic =
            security.mic_size() > 0 && packet.radio.truncated.is_none() && self.frame.layout.private_payload.is_some();
        let needs_asn = is_tsch || security.frame_counter.is_none() || security.asn_in_nonce;
        security.status = match &self.mic_match {
            Some(mic_match) if has_mic => {
                let is_other_slot =
                    asn.is_some() && mic_match.asn.is_some() && mic_match.asn != asn && mic_match.asn != announced_asn;
                let nonce = if is_other_slot && mic_match.nonce == NonceFormat::Asn {
                    NonceFormat::OtherAsn
                } else {
                    mic_match.nonce
                };
                (security.nonce, security.key_number) = (Some(nonce), Some(mic_match.key_number));
                security.has_key_index_mismatch = mic_match.is_other_key.then_some(true);
                match nonce {
                    NonceFormat::Asn | NonceFormat::ShortAddress | NonceFormat::FrameCounter => {
                        SecurityStatus::Verified
                    }
                    _ => SecurityStatus::BadMic,
                }
            }
            _ if !keyring.has_key_for(security) || security.level == 0 => SecurityStatus::NoKey,
            _ if !has_mic => SecurityStatus::NoMic,
            _ if mac.sender.and_then(Address::extended).is_none() => SecurityStatus::NoSender,
            _ if needs_asn && asn.or(announced_asn).is_none() => SecurityStatus::NoAsn,
            _ => SecurityStatus::BadMic,
        };
    }

    fn to_secured_frame<'a>(&'a self, pan: &PanState) -> Option<SecuredFrame<'a>> {
        let packet = &self.frame.packet;
        let mac = packet.mac.as_ref().filter(|_| packet.radio.truncated.is_none())?;
        let expand_short_address = |address: Address| match address {
            Address::Extended(_) => None,
            Address::Short(short) => {
                pan.id.map(|pan_id| SHORT_NONCE_PREFIX | u64::from(pan_id) << 16 | u64::from(short))
            }
        };
        Some(SecuredFrame {
            bytes: &packet.raw,
            private_range: self.frame.layout.private_payload.clone()?,
            header: mac.security.as_ref()?,
            sender: mac.sender.and_then(Address::extended),
            short_sender: mac.src.or(self.ack_sender).and_then(expand_short_address),
            destination: mac.dst.and_then(Address::extended),
        })
    }
}

/// Finds the sender of a frame without an extended source address, by verifying its MIC with each known address.
fn identify_sender(
    secured: &mut SecuredFrame,
    keyring: &mut Keyring,
    pan: &mut PanState,
    estimates: &[AsnEstimate],
) -> Option<MicMatch> {
    let attempt_count = pan.unidentified_sender_count.wrapping_add(1);
    pan.unidentified_sender_count = attempt_count;
    if attempt_count > IDENTIFICATION_BACKOFF_FRAMES && !attempt_count.is_multiple_of(IDENTIFICATION_BACKOFF_FRAMES) {
        return None;
    }
    let asn = estimates.first().and_then(|estimate| estimate.slots().next());
    let mic_match = pan.sender_candidates.iter().find_map(|&eui| {
        secured.sender = Some(eui);
        keyring.verify_frame(secured, asn)
    })?;
    pan.unidentified_sender_count = 0;
    Some(mic_match)
}
