//! The link-layer behaviour of each node that the diagnosis compares with that of its peer.

use std::collections::VecDeque;

use dissector::packet::{Kind, Mac, SecurityStatus, Sixp, SixpCode, SixpType};
use frame::{Duration, Timestamp};

use crate::findings::ASSUMPTIONS;
use crate::math::gcd;
use crate::model::routing::EventCount;
use crate::model::schedule::{CellKind, CellPosition};
use crate::model::{NodeId, ObservedFrame, PerNode, Schedule};

/// The maximum length of each list in a [`NodeProfile`].
const MAX_SAMPLE_COUNT: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct UnackedTransmission {
    pub frame: u64,
    pub receiver: NodeId,
    pub channel: Option<u16>,
    /// `None` in a cell that EBs announce, and if the cell is unknown.
    pub cell: Option<CellPosition>,
}

/// The greatest common divisor of the ASN differences between frames.
#[derive(Clone, Copy, Default)]
pub(super) struct SlotPeriod {
    frames: EventCount,
    latest_asn: u64,
    slot_count: u64,
}

impl SlotPeriod {
    fn record_asn(&mut self, asn: u64, frame: u64) {
        if self.frames.any() && self.slot_count != 1 {
            self.slot_count = gcd(asn.abs_diff(self.latest_asn), self.slot_count);
        }
        self.latest_asn = asn;
        self.frames.record_frame(frame);
    }

    /// The period and the number of the first frame, if enough frames show a period above 1.
    pub fn find_period(self) -> Option<(u64, u64)> {
        (u64::from(self.frames.count) >= ASSUMPTIONS.min_sample_count && self.slot_count > 1)
            .then_some((self.slot_count, self.frames.frame))
    }
}

#[derive(Clone, Copy)]
pub(super) struct SixpHeader {
    pub frame: u64,
    pub sub_id: u8,
    pub sfid: u8,
    pub code: SixpCode,
}

#[derive(Default)]
pub struct NodeProfile {
    /// The time of the node's first frame for which an ACK was captured.
    pub first_acked_time: Option<Timestamp>,
    /// The sender and the time of the latest ACK to the node.
    pub latest_exchange: Option<(NodeId, Timestamp)>,
    /// The transmissions since the latest ACK from the same receiver in the same cell.
    pub(super) unacked_transmissions: VecDeque<UnackedTransmission>,
    /// For frames outside the guard time of the network's slots: the time since the node's previous frame, and the
    /// frame number.
    pub(super) off_slot_intervals: VecDeque<(Duration, u64)>,
    latest_transmission_time: Timestamp,
    /// The periods of all frames other than ACKs, of all broadcasts, and of the broadcasts other than EBs.
    pub(super) transmission_period: SlotPeriod,
    pub(super) broadcast_period: SlotPeriod,
    pub(super) data_broadcast_period: SlotPeriod,
    pub(super) ebs: EventCount,

    pub(super) acks_with_source: EventCount,
    pub(super) acks_without_source: EventCount,
    /// The first attempt of the node's latest acknowledged frame.
    latest_acked_frame: Option<u64>,
    /// Retransmissions of a frame that was acknowledged.
    pub(super) ignored_acks: EventCount,

    /// The key index of the node's latest secured frame other than an EB or an ACK, and the MIC results of such frames.
    pub(super) key_index: Option<u8>,
    pub(super) verified_frames: EventCount,
    pub(super) bad_mic_frames: EventCount,

    /// The node's latest 6P message, and the latest response to it.
    pub(super) sent_sixp: Option<SixpHeader>,
    pub(super) received_sixp_response: Option<SixpHeader>,
    /// The node's 6P requests since the latest response.
    pub(super) unanswered_sixp_requests: EventCount,
    pub(super) received_seqnum_errors: EventCount,
}

#[derive(Default)]
pub struct Profiles {
    nodes: PerNode<NodeProfile>,
    /// Returned for a node that has no entry in `nodes`.
    empty_profile: NodeProfile,
    pub has_acks: bool,
    /// The latest node that sent a frame with a verified MIC, other than an EB or an ACK.
    verified_node: Option<NodeId>,
}

fn push_sample<T>(samples: &mut VecDeque<T>, sample: T) {
    if samples.len() == MAX_SAMPLE_COUNT {
        samples.pop_front();
    }
    samples.push_back(sample);
}

impl Profiles {
    pub fn get(&self, node: NodeId) -> &NodeProfile {
        self.nodes.get(node).unwrap_or(&self.empty_profile)
    }

    /// A node whose frames verify with the key index with which no frame of `node` does.
    pub fn find_key_conflict(&self, node: NodeId) -> Option<NodeId> {
        let profile = self.get(node);
        let has_only_bad_mics = profile.bad_mic_frames.any() && !profile.has_verified_frame();
        self.verified_node.filter(|other| has_only_bad_mics && self.get(*other).key_index == profile.key_index)
    }

    pub(in crate::model) fn observe_frame(&mut self, observed: &ObservedFrame<'_>, schedule: &Schedule) {
        let Some(mac) = observed.captured_header() else { return };
        if observed.is_ack() {
            return self.record_ack(observed, mac);
        }
        let Some(sender) = observed.sender else { return };
        let (packet, profile) = (observed.packet, self.nodes.entry(sender));
        profile.record_timing(observed);
        if let Some(receiver) = observed.receiver.filter(|_| mac.ack_request) {
            let cell = schedule.current_cell().filter(|(_, kind)| !matches!(kind, CellKind::Announced));
            let (frame, channel, cell) = (packet.number, packet.radio.channel, cell.map(|(position, _)| position));
            push_sample(&mut profile.unacked_transmissions, UnackedTransmission { frame, receiver, channel, cell });
            if profile.latest_acked_frame.take() == Some(observed.first_attempt_frame) {
                profile.ignored_acks.record_frame(frame);
            }
        }
        if packet.kind == Kind::Eb {
            profile.ebs.record_frame(packet.number);
        } else if let Some(security) = &mac.security {
            profile.key_index = security.key_index;
            if security.status == SecurityStatus::Verified {
                profile.verified_frames.record_frame(packet.number);
                self.verified_node = Some(sender);
            } else if security.status == SecurityStatus::BadMic {
                profile.bad_mic_frames.record_frame(packet.number);
            }
        }
        if let Some((sixp, receiver)) = packet.sixp.as_deref().zip(observed.receiver).filter(|_| observed.attempt == 1)
        {
            self.record_sixp_message(sixp, packet.number, sender, receiver);
        }
    }

    fn record_ack(&mut self, observed: &ObservedFrame<'_>, mac: &Mac) {
        self.has_acks = true;
        // An ACK of an older frame version has no addresses.
        if let Some(profile) = observed.sender.filter(|_| mac.version == 2).map(|sender| self.nodes.entry(sender)) {
            let acks = if mac.src.is_some() { &mut profile.acks_with_source } else { &mut profile.acks_without_source };
            acks.record_frame(observed.packet.number);
        }
        let Some(profile) = observed.receiver.map(|receiver| self.nodes.entry(receiver)) else { return };
        if mac.nack != Some(true) {
            profile
                .first_acked_time
                .get_or_insert(observed.acked_frame.map_or(observed.packet.time, |frame| frame.time));
            profile.latest_exchange = observed.sender.map(|sender| (sender, observed.packet.time));
            profile.latest_acked_frame = observed.acked_frame.map(|frame| frame.first_attempt_frame);
        }
        let unacked = &mut profile.unacked_transmissions;
        let is_acked =
            |latest: &UnackedTransmission| observed.acked_frame.is_some_and(|frame| frame.number == latest.frame);
        if let Some(acked) = unacked.back().copied().filter(is_acked) {
            unacked.retain(|other| (other.receiver, other.cell) != (acked.receiver, acked.cell));
        }
    }

    fn record_sixp_message(&mut self, sixp: &Sixp, frame: u64, sender: NodeId, receiver: NodeId) {
        let header = Some(SixpHeader { frame, sub_id: sixp.sub_id, sfid: sixp.sfid, code: sixp.code });
        self.nodes.entry(sender).sent_sixp = header;
        if sixp.r#type == SixpType::Request {
            self.nodes.entry(sender).unanswered_sixp_requests.record_frame(frame);
        } else if sixp.r#type == SixpType::Response {
            let requester = self.nodes.entry(receiver);
            (requester.received_sixp_response, requester.unanswered_sixp_requests) = (header, EventCount::default());
            if sixp.code == SixpCode::ErrSeqnum {
                requester.received_seqnum_errors.record_frame(frame);
            }
        }
    }
}

impl NodeProfile {
    /// Whether a frame of the node, other than an EB or an ACK, has a verified MIC.
    pub fn has_verified_frame(&self) -> bool {
        self.verified_frames.any()
    }

    /// The slotframe length of a node that sends its broadcasts and all other frames in one cell.
    pub fn find_single_cell_period(&self) -> Option<u64> {
        let (period, _) = self.transmission_period.find_period()?;
        self.data_broadcast_period.find_period().filter(|(other, _)| *other == period).map(|_| period)
    }

    fn record_timing(&mut self, observed: &ObservedFrame<'_>) {
        let packet = observed.packet;
        let interval = packet.time - std::mem::replace(&mut self.latest_transmission_time, packet.time);
        let offset = packet.tsch.as_ref().and_then(|tsch| tsch.offset_us).map(|us| Duration::from_micros(us.into()));
        if offset.is_none_or(|offset| offset.abs() > ASSUMPTIONS.max_usable_uncertainty)
            && (ASSUMPTIONS.min_drift_interval..=ASSUMPTIONS.max_drift_interval).contains(&interval)
        {
            push_sample(&mut self.off_slot_intervals, (interval, packet.number));
        }
        let Some(asn) = packet.asn() else { return };
        self.transmission_period.record_asn(asn, packet.number);
        if observed.receiver.is_none() {
            self.broadcast_period.record_asn(asn, packet.number);
            if packet.kind != Kind::Eb {
                self.data_broadcast_period.record_asn(asn, packet.number);
            }
        }
    }
}
