//! Builds the node's MAC frames, and filters received ones (RFC 8180 §4.5, §4.6).

use dissector::packet::{FrameType, Ie, Layer, SecurityStatus};
use dissector::{FrameReceiver, Packet, ReceivedFrame};
use encoder::mac::{ACK, BEACON, Beacon, FrameSecurity, MacFrame, encode_payload_ie};
use frame::mac::{Addressing, BROADCAST};
use frame::{Address, Duration};
use node_protocol::MAX_FRAME_BYTES;

use super::network::Network;
use super::queue::FrameContent;
use crate::context::Context;
use crate::stimulus::AckMode;

const FRAME_VERSION_2006: u8 = 1;
const FRAME_VERSION_2015: u8 = 2;
/// Security levels from this value on encrypt the payload.
const ENCRYPTED_LEVEL: u8 = 4;
/// The frame control field, the sequence number, one PAN ID and an extended source address.
const FIXED_HEADER_LENGTH: usize = 13;
/// The auxiliary security header and a MIC-32.
const SECURITY_OVERHEAD: usize = 6;

pub(crate) fn compute_max_payload_length(receiver: Address, context: &Context) -> usize {
    let destination_length = if receiver.extended().is_some() { 8 } else { 2 };
    MAX_FRAME_BYTES - FIXED_HEADER_LENGTH - destination_length - context.config.keys.map_or(0, |_| SECURITY_OVERHEAD)
}

fn select_security(is_eb: bool, context: &Context) -> Option<FrameSecurity> {
    let keys = context.config.keys?;
    let ((key_index, key), defaults) =
        if is_eb { (keys.eb, FrameSecurity::EB) } else { (keys.data, FrameSecurity::DATA) };
    Some(FrameSecurity { key_index, key: key.0, ..defaults })
}

/// Whether `packet` has a well-formed MAC layer, and the security that the node requires for its frame type.
pub(super) fn is_acceptable(packet: &Packet, context: &Context) -> bool {
    let Some(mac) = &packet.mac else { return false };
    let is_secure = match (&mac.security, select_security(mac.r#type == FrameType::Beacon, context)) {
        (Some(observed), Some(expected)) => {
            observed.status == SecurityStatus::Verified
                && observed.key_index == Some(expected.key_index)
                && (observed.level >= ENCRYPTED_LEVEL || expected.level < ENCRYPTED_LEVEL)
        }
        (observed, expected) => observed.is_none() && expected.is_none(),
    };
    is_secure && !packet.errors.iter().any(|error| matches!(error.layer, Layer::Mac | Layer::Ie))
}

impl Network {
    /// Returns `None` unless `bytes` is an acceptable frame for this node and its PAN.
    pub(super) fn decode_own_frame(
        &self,
        bytes: &[u8],
        default_sender: Option<Address>,
        receiver: &mut FrameReceiver,
        context: &Context,
    ) -> Option<ReceivedFrame> {
        Addressing::parse(bytes)?
            .dst
            .is_none_or(|dst| dst == context.address || dst == Address::BROADCAST)
            .then_some(())?;
        let frame = receiver.decode_frame(bytes, Some(self.clock.asn), default_sender);
        let pan_id = frame.packet.mac.as_ref().and_then(|mac| mac.dst_pan.or(mac.src_pan));
        let is_own_pan = pan_id.is_none_or(|pan_id| pan_id == self.pan_id || pan_id == BROADCAST);
        (is_own_pan && is_acceptable(&frame.packet, context)).then_some(frame)
    }

    fn build_frame(&self, receiver: Address, seq: Option<u8>, context: &Context) -> MacFrame {
        let security = select_security(false, context);
        let frame =
            MacFrame { seq, ..MacFrame::with_addresses(context.address, receiver, self.pan_id, FRAME_VERSION_2015) };
        match context.profile().csma {
            // Some simulated radios send no ACKs.
            true => MacFrame { version: FRAME_VERSION_2006, ack_request: false, ..frame },
            false => MacFrame { security, ..frame },
        }
    }

    pub(super) fn build_eb(&self, join_metric: Option<u8>, seq: u8, context: &Context) -> MacFrame {
        MacFrame {
            frame_type: BEACON,
            beacon: Some(Beacon { join_metric, ..self.beacon.clone() }),
            security: select_security(true, context),
            payload_ies: context.behaviour.eb_ies.clone(),
            ..self.build_frame(Address::BROADCAST, Some(seq), context)
        }
    }

    pub(super) fn build_data_frame(
        &self,
        receiver: Address,
        seq: Option<u8>,
        content: FrameContent,
        context: &Context,
    ) -> MacFrame {
        let frame = self.build_frame(receiver, seq, context);
        match content {
            FrameContent::Custom(custom) => custom.apply_to(frame),
            FrameContent::KeepAlive => frame,
            FrameContent::Sixp(message) => {
                MacFrame { payload_ies: encode_payload_ie(Ie::IETF_GROUP, &message), ..frame }
            }
            FrameContent::Lowpan(payload) | FrameContent::Dio(payload) => MacFrame { payload, ..frame },
        }
    }

    pub(super) fn build_ack(
        &self,
        receiver: Address,
        seq: Option<u8>,
        correction: Duration,
        context: &Context,
    ) -> MacFrame {
        let mode = context.behaviour.ack_mode;
        let seq = seq.map(|seq| mode.select_sequence(seq));
        let receiver = if mode == AckMode::WrongTarget { Address::Extended(u64::MAX - 1) } else { receiver };
        MacFrame {
            frame_type: ACK,
            header_ies: context.behaviour.ack_ies.clone(),
            is_nack: mode == AckMode::Nack,
            ack_request: false,
            time_correction_us: Some(
                (correction.as_micros() as i16).saturating_add(context.behaviour.ack_correction_error_us),
            ),
            ..self.build_frame(receiver, seq, context)
        }
    }
}
