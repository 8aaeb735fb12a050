//! The command `frame`, and the MAC fields of the command `send`.

use dissector::packet::Ie;
use encoder::mac::{MacFrame, encode_payload_ie};
use frame::Address;

use super::{Fields, SecurityFault};
use crate::ReferenceNode;
use crate::console::CommandError;
use crate::tsch::FrameContent;

/// The differences of a frame from an empty data frame.
#[derive(Clone, Default)]
pub(crate) struct CustomFrame {
    pub payload: Vec<u8>,
    header_ies: Vec<u8>,
    payload_ies: Vec<u8>,
    /// Replaces the source address, also in the nonce.
    sender: Option<Address>,
    pan_id: Option<u16>,
    src_pan_id: Option<u16>,
    seq: Option<u8>,
    requests_ack: Option<bool>,
    pub security_fault: SecurityFault,
}

impl CustomFrame {
    pub(super) fn parse(fields: &mut Fields<'_>) -> Result<Self, CommandError> {
        let parse_pan_id = |value| u16::from_str_radix(value, 16).ok();
        Ok(Self {
            payload: Vec::new(),
            header_ies: fields.take_bytes("header_ies")?.unwrap_or_default(),
            payload_ies: fields.take_bytes("payload_ies")?.unwrap_or_default(),
            sender: fields.take_value("mac_src")?,
            pan_id: fields.take_with("pan_id", parse_pan_id)?,
            src_pan_id: fields.take_with("src_pan_id", parse_pan_id)?,
            seq: fields.take_value("seq")?,
            requests_ack: fields.take_value("ack_request")?,
            security_fault: fields.take_choice("security", &SecurityFault::NAMES)?.unwrap_or_default(),
        })
    }

    pub fn apply_to(self, frame: MacFrame) -> MacFrame {
        MacFrame {
            src: self.sender.or(frame.src),
            sender: self.sender.unwrap_or(frame.sender),
            payload: self.payload,
            header_ies: self.header_ies,
            payload_ies: self.payload_ies,
            dst_pan: self.pan_id.or(frame.dst_pan),
            src_pan: self.src_pan_id,
            seq: self.seq.or(frame.seq),
            ack_request: self.requests_ack.unwrap_or(frame.ack_request),
            ..frame
        }
    }
}

impl ReferenceNode {
    pub(crate) fn send_custom_frame(&mut self, receiver: Address, mut fields: Fields<'_>) -> Result<(), CommandError> {
        let (mut frame, profile) = (CustomFrame::parse(&mut fields)?, self.context.profile());
        frame.payload = fields.take_bytes("payload")?.unwrap_or_default();
        if let Some(code) = fields.take_value("sixp")? {
            let header = [
                fields.take_value("sub_id")?.unwrap_or(profile.sixp_sub_id),
                fields.take_value("version_and_type")?.unwrap_or(0),
                code,
                fields.take_value("sfid")?.unwrap_or(profile.sfid),
                fields.take_value("seqnum")?.unwrap_or(0),
            ];
            let message = [&header[..], &fields.take_bytes("body")?.unwrap_or_default()].concat();
            frame.payload_ies.extend(encode_payload_ie(Ie::IETF_GROUP, &message));
        }
        fields.finish()?;
        self.queue_custom_frames(receiver, vec![frame])
    }

    pub(super) fn queue_custom_frames(
        &mut self,
        receiver: Address,
        frames: Vec<CustomFrame>,
    ) -> Result<(), CommandError> {
        frames.iter().all(|frame| self.tsch.can_send(receiver, frame, &self.context)).ok_or(CommandError::TooLong)?;
        let contents = frames.into_iter().map(|frame| FrameContent::Custom(Box::new(frame)));
        self.tsch.queue.push_frames(receiver, contents).ok_or(CommandError::InvalidState)
    }
}
