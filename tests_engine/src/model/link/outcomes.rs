//! The attempts and the ACKs of each unicast frame, which are complete when the next frame on its link begins.

use std::hash::BuildHasher;

use dissector::packet::{Kind, Mac};
use frame::Timestamp;
use rustc_hash::FxBuildHasher;

use super::{AckedFrame, NodeId, ObservedFrame, PerLink};
use crate::findings::ASSUMPTIONS;

/// The length of the Frame Control and Sequence Number fields.
const SEQUENCE_NUMBER_END: usize = 3;

/// A frame with the AR bit and a sequence number. Only captured attempts and ACKs are counted.
#[derive(Clone, Copy, Debug)]
pub struct FrameOutcome {
    pub sender: NodeId,
    pub receiver: NodeId,
    pub kind: Kind,
    /// The length of the MAC frame without its FCS.
    pub length: usize,
    pub first_attempt_frame: u64,
    /// The time and the channel of the latest attempt.
    pub time: Timestamp,
    pub channel: Option<u16>,
    pub attempt_count: u32,
    /// Bit n is set if attempt n + 1 has an ACK or a NACK. The highest bit stands for all later attempts.
    ack_mask: u32,
    /// The next frame on the link follows promptly, and differs only in its sequence number. If the frames are
    /// secured, only their lengths are compared.
    pub is_repeated_as_new_frame: bool,
    payload_digest: u64,
}

impl FrameOutcome {
    pub fn ack_count(&self) -> u32 {
        self.ack_mask.count_ones()
    }

    /// Whether `attempt`, counted from 1, has an ACK or a NACK.
    pub fn is_attempt_acked(&self, attempt: u32) -> bool {
        self.ack_mask & compute_attempt_bit(attempt) != 0
    }

    /// Whether the first attempt was acknowledged and not retransmitted.
    pub fn is_first_ack_accepted(&self) -> bool {
        self.attempt_count == 1 && self.is_attempt_acked(1)
    }
}

fn compute_attempt_bit(attempt: u32) -> u32 {
    1 << (attempt.clamp(1, u32::BITS) - 1)
}

#[derive(Default)]
pub(super) struct OutcomeTracker {
    open_frames: PerLink<Option<FrameOutcome>>,
    /// The frame that the current packet follows on its link.
    pub completed_frame: Option<FrameOutcome>,
}

impl OutcomeTracker {
    pub fn record_transmission(&mut self, observed: &ObservedFrame<'_>, mac: &Mac) {
        let (Some(sender), Some(receiver), packet) = (observed.sender, observed.receiver, observed.packet) else {
            return;
        };
        if !mac.ack_request || mac.seq.is_none() {
            return;
        }
        let Some(open) = self.open_frames.entry(sender, receiver) else { return };
        if let Some(frame) = open.as_mut().filter(|frame| frame.first_attempt_frame == observed.first_attempt_frame) {
            (frame.attempt_count, frame.time, frame.channel) = (observed.attempt, packet.time, packet.radio.channel);
            return;
        }
        let payload_digest = match mac.security {
            Some(_) => packet.raw.len() as u64,
            None => FxBuildHasher.hash_one(packet.raw.get(SEQUENCE_NUMBER_END..).unwrap_or_default()),
        };
        let previous = open.replace(FrameOutcome {
            sender,
            receiver,
            kind: packet.kind,
            length: packet.raw.len(),
            first_attempt_frame: observed.first_attempt_frame,
            time: packet.time,
            channel: packet.radio.channel,
            attempt_count: observed.attempt,
            ack_mask: 0,
            is_repeated_as_new_frame: false,
            payload_digest,
        });
        // Consecutive fragments have equal lengths.
        let is_comparable = mac.security.is_none() || !matches!(packet.kind, Kind::Fragment | Kind::Encrypted);
        self.completed_frame = previous.map(|previous| FrameOutcome {
            is_repeated_as_new_frame: is_comparable
                && (previous.kind, previous.payload_digest) == (packet.kind, payload_digest)
                && packet.time.abs_diff(previous.time) <= ASSUMPTIONS.typical_queue_delay,
            ..previous
        });
    }

    pub fn list_open_frames(&self) -> Vec<FrameOutcome> {
        let mut frames: Vec<_> = self.open_frames.values().flatten().copied().collect();
        frames.sort_unstable_by_key(|frame| (frame.first_attempt_frame, frame.sender, frame.receiver));
        frames
    }

    pub fn record_ack(&mut self, acked: &AckedFrame) {
        let open =
            acked.sender.zip(acked.receiver).and_then(|(sender, receiver)| self.open_frames.entry(sender, receiver));
        if let Some(Some(frame)) = open
            && frame.first_attempt_frame == acked.first_attempt_frame
        {
            frame.ack_mask |= compute_attempt_bit(frame.attempt_count);
        }
    }
}
