//! Collects the evidence of loss, and attributes it to the node whose frame is missing.
//!
//! | Observation | What is missing |
//! |---|---|
//! | An ACK without its frame | A frame of the ACK's destination |
//! | A frame that is neither acknowledged nor retransmitted | An ACK of the frame's destination |
//! | A skipped sequence number | Possibly a frame of that node; stacks also number frames that they never send |
//! | A damaged frame, a reported gap, a silence, a channel without frames | Frames of any node |

use std::collections::VecDeque;

use frame::Timestamp;

use super::capture_share::TrafficCounts;
use super::channels::{ChannelEvidence, ChannelSet, HoppingParameters};
use super::loss_rate::LossRate;
use super::sequence::{SequenceCounters, SequenceStep, SequenceTotals};
use super::silence::SilenceDetector;
use crate::findings::ASSUMPTIONS;
use crate::node_id::{NodeId, PerNode};

/// Frames that were dropped or not captured rarely explain a step of the sequence number of this size.
const MIN_REBOOT_STEP: u8 = 9;

/// An older suspected loss is final.
const MAX_SUSPECTED_LOSSES: usize = 32;

/// The evidence about one node, or its sum over all nodes. Each time is that of the latest such event.
#[derive(Clone, Copy, Default)]
pub(super) struct LossHistory {
    pub missed_frame_time: Option<Timestamp>,
    pub undecoded_frame_time: Option<Timestamp>,
    pub skip_time: Option<Timestamp>,
    /// A skip of several sequence numbers at once.
    pub long_skip_time: Option<Timestamp>,
    /// Each exchange is a sample of both its nodes.
    pub miss_rate: LossRate,
    /// Like `miss_rate`, without the missing ACKs that a retransmission on a missing channel explains.
    pub unpaired_ack_rate: LossRate,
    pub skip_rate: LossRate,
}

impl LossHistory {
    fn record_pairing(&mut self, is_frame_missing: bool) {
        self.miss_rate.record_sample(is_frame_missing);
        self.unpaired_ack_rate.record_sample(is_frame_missing);
    }

    pub fn add_suspected_loss(&mut self, loss: &SuspectedLoss) {
        let time = Some(loss.time);
        match loss.kind {
            SuspectedLossKind::Ack { .. } => self.missed_frame_time = self.missed_frame_time.max(time),
            SuspectedLossKind::Numbers { missing_mask, .. } => {
                self.skip_time = self.skip_time.max(time);
                if missing_mask.count_ones() >= ASSUMPTIONS.repeat_count {
                    self.long_skip_time = self.long_skip_time.max(time);
                }
            }
        }
    }
}

/// A loss that a later frame can still explain.
pub(super) struct SuspectedLoss {
    pub node: Option<NodeId>,
    pub time: Timestamp,
    kind: SuspectedLossKind,
}

#[derive(PartialEq, Eq)]
enum SuspectedLossKind {
    /// The ACK of this frame is missing, unless the frame is retransmitted.
    Ack { first_attempt_frame: u64 },
    /// Bit n is set if `next_seq - n` was not captured. Such a frame may still be in a transmit queue.
    Numbers { next_seq: u8, missing_mask: u64 },
}

#[derive(Default)]
pub(super) struct NodeEvidence {
    pub history: LossHistory,
    pub silence: SilenceDetector,
    pub counters: SequenceCounters,
    /// The time of the frame from which all steps are consecutive or recorded as skips.
    pub numbering_start_time: Option<Timestamp>,
    /// The time of the latest frame whose sequence number is unrelated to the previous one.
    restart_time: Option<Timestamp>,
    /// The time of the latest frame whose sequence number jumped after a silence of the node.
    reboot_time: Option<Timestamp>,
    /// The index and the time of the latest frame with a new sequence number.
    pub latest_numbered_frame: Option<(u64, Timestamp)>,
    /// The index and the time of the latest frame to the node that requests an ACK, unless the node was captured since.
    pub unanswered_frame: Option<(u64, Timestamp)>,
}

/// All evidence of loss in one network.
#[derive(Default)]
pub(crate) struct CaptureQuality {
    pub(super) is_filtered: bool,
    /// The sniffer is part of a virtual medium, and captures every frame.
    pub(super) is_lossless_by_construction: bool,
    pub(super) start_time: Option<Timestamp>,
    /// The number of frames other than ACKs so far.
    pub(super) frame_index: u64,
    /// The end of the latest gap that the sniffer reported, or that a silence and a sequence number show together.
    pub(super) outage_end_time: Option<Timestamp>,
    /// A reported gap, or a silence, lasts until the next frame.
    pub(super) is_in_outage: bool,
    pub(super) is_silent: bool,
    pub(super) silence: SilenceDetector,
    /// The latest missed or unusable frame whose sender is unknown.
    pub(super) unattributed_loss_time: Option<Timestamp>,
    pub(super) has_unnumbered_frames: bool,
    /// `None` unless the network is known to run TSCH.
    pub(super) channels: Option<ChannelEvidence>,
    /// The channels of the frames before the network is known to run TSCH.
    pub(super) initial_channels: ChannelSet,
    pub(super) all_nodes: LossHistory,
    pub(super) nodes: PerNode<NodeEvidence>,
    /// The nodes that were addressed and have no captured frame.
    pub(super) unreceived_nodes: Vec<NodeId>,
    /// The latest ACK to an address that has no captured frame.
    pub(super) unreceived_sender_time: Option<Timestamp>,
    pub(super) suspected_losses: VecDeque<SuspectedLoss>,
    pub(super) sequence_totals: SequenceTotals,
    pub(super) traffic: TrafficCounts,
}

impl CaptureQuality {
    pub fn mark_filtered(&mut self) {
        self.is_filtered = true;
    }

    pub fn assume_lossless(&mut self) {
        self.is_lossless_by_construction = true;
    }

    /// Records that the sniffer reported lost frames before the next one.
    pub fn record_gap(&mut self) {
        self.is_in_outage = true;
    }

    /// Records that the sniffer was disconnected until the next frame.
    pub fn record_disconnection(&mut self) {
        self.traffic.record_disconnection();
    }

    /// Detects a silence without a new frame: a stalled live source still sends clock events.
    pub fn advance_time(&mut self, time: Timestamp) {
        self.is_silent |= self.silence.is_silent_at(time);
    }

    /// Records the time of a frame of any kind. It precedes the other calls for that frame.
    pub fn begin_frame(&mut self, time: Timestamp) {
        self.start_time.get_or_insert(time);
        self.advance_time(time);
        self.silence.record_frame(time, std::mem::take(&mut self.is_silent));
        if std::mem::take(&mut self.is_in_outage) {
            self.outage_end_time = self.outage_end_time.max(Some(time));
        }
    }

    pub fn record_damaged_frame(&mut self) {
        self.record_missed_frame(None);
    }

    /// Records that the current frame may differ from what `sender` transmitted, or that its sender is unknown.
    pub fn record_unreliable_frame(&mut self, sender: Option<NodeId>) {
        let time = Some(self.now());
        self.update_histories(sender, |history| history.missed_frame_time = history.missed_frame_time.max(time));
        if sender.is_none() {
            self.unattributed_loss_time = self.unattributed_loss_time.max(time);
        }
    }

    /// Records that the current frame is truncated or was not decrypted.
    pub fn record_undecoded_frame(&mut self, sender: Option<NodeId>) {
        let time = Some(self.now());
        self.update_histories(sender, |history| history.undecoded_frame_time = history.undecoded_frame_time.max(time));
        if sender.is_none() {
            self.record_unreliable_frame(None);
        }
    }

    /// Records a frame other than an ACK. `receiver` is the node that must acknowledge it.
    pub fn record_transmission(&mut self, sender: Option<NodeId>, receiver: Option<NodeId>, is_broadcast: bool) {
        let time = self.now();
        self.frame_index += 1;
        self.traffic.record_frame(time);
        self.record_reception(sender);
        if is_broadcast {
            self.silence.record_broadcast(time);
            if let Some(sender) = sender {
                self.nodes.entry(sender).silence.record_broadcast(time);
            }
        }
        let Some(receiver) = receiver else { return };
        let node = self.nodes.entry(receiver);
        if node.unanswered_frame.replace((self.frame_index, time)).is_none() && node.silence.latest_time.is_none() {
            self.unreceived_nodes.push(receiver);
        }
    }

    /// Records an ACK of a captured frame.
    pub fn record_exchange(&mut self, ack_sender: Option<NodeId>, frame_sender: Option<NodeId>) {
        self.traffic.record_ack(self.now(), true);
        self.record_reception(ack_sender);
        for node in [ack_sender, frame_sender] {
            self.update_histories(node, |history| history.record_pairing(false));
        }
    }

    /// Records an ACK of a frame that was not captured. `is_to_unknown_address` if its destination is not a node.
    pub fn record_unpaired_ack(
        &mut self,
        ack_sender: Option<NodeId>,
        frame_sender: Option<NodeId>,
        is_to_unknown_address: bool,
    ) {
        let time = self.now();
        self.traffic.record_ack(time, false);
        self.record_reception(ack_sender);
        if is_to_unknown_address {
            self.unreceived_sender_time = Some(time);
            self.all_nodes.record_pairing(true);
        } else {
            self.record_missed_frame(frame_sender);
        }
    }

    /// Records that a frame to `receiver` was neither acknowledged nor retransmitted before the next one.
    pub fn record_abandoned_frame(&mut self, receiver: Option<NodeId>, first_attempt_frame: u64) {
        self.traffic.missed_ack_count += 1;
        self.update_histories(receiver, |history| history.miss_rate.record_sample(true));
        self.push_suspected_loss(receiver, SuspectedLossKind::Ack { first_attempt_frame });
    }

    /// Records the retransmission of a frame that was counted as abandoned.
    pub fn record_resumed_frame(&mut self, receiver: Option<NodeId>, first_attempt_frame: u64) {
        self.traffic.missed_ack_count = self.traffic.missed_ack_count.saturating_sub(1);
        self.update_histories(receiver, |history| history.miss_rate.revoke_loss());
        self.suspected_losses.retain(|loss| loss.kind != SuspectedLossKind::Ack { first_attempt_frame });
    }

    /// Records the sequence number of a frame that is not a retransmission.
    pub fn record_sequence_number(&mut self, sender: NodeId, seq: Option<u8>, is_beacon: bool) {
        let Some(seq) = seq else {
            self.has_unnumbered_frames = true;
            return;
        };
        let time = self.now();
        if self.nodes.entry(sender).counters.is_delayed(seq, is_beacon) && self.fill_gap(sender, seq) {
            return;
        }
        let node = self.nodes.entry(sender);
        let step = node.counters.record_number(seq, is_beacon);
        let previous_time = node.latest_numbered_frame.replace((self.frame_index, time)).map(|(_, time)| time);
        if !matches!(step, SequenceStep::Consecutive | SequenceStep::Skip(_)) {
            node.numbering_start_time = Some(time);
        }
        if step == SequenceStep::Restart {
            node.restart_time = Some(time);
        }
        let has_jumped = matches!(step, SequenceStep::Restart | SequenceStep::Skip(MIN_REBOOT_STEP..));
        if has_jumped && previous_time.is_some_and(|previous| time - previous > ASSUMPTIONS.min_reboot_silence) {
            node.reboot_time = Some(time);
        }
        self.sequence_totals.record_step(step);
        if step == SequenceStep::First {
            return;
        }
        let is_skip = matches!(step, SequenceStep::Skip(_) | SequenceStep::Restart);
        self.update_histories(Some(sender), |history| history.skip_rate.record_sample(is_skip));
        if is_skip && previous_time < self.silence.end_time {
            self.outage_end_time = self.outage_end_time.max(self.silence.end_time);
        }
        if let SequenceStep::Skip(size) = step {
            let kind = SuspectedLossKind::Numbers { next_seq: seq, missing_mask: (1 << size) - 2 };
            self.push_suspected_loss(Some(sender), kind);
        }
    }

    /// Declares that the network runs TSCH with `parameters`.
    pub fn set_hopping_parameters(&mut self, parameters: HoppingParameters) {
        self.channels.get_or_insert_default().set_parameters(parameters);
    }

    /// Records the channel of a frame in a network that is not known to run TSCH.
    pub fn record_initial_channel(&mut self, channel: u16) {
        self.initial_channels.insert(channel);
    }

    /// Records a TSCH frame other than an ACK. `hop_index` is its ASN plus the channel offset of its announced cell.
    pub fn record_hop(&mut self, channel: Option<u16>, hop_index: Option<u64>, is_broadcast: bool, announced: &[u16]) {
        let time = self.now();
        self.channels.get_or_insert_default().record_hop(time, channel, hop_index, is_broadcast, announced);
    }

    /// Records that the frames of `merged` were those of `node`. The sequence numbers that each appeared to skip
    /// remain suspected, which only makes a proof harder.
    pub fn merge_nodes(&mut self, node: NodeId, merged: NodeId) {
        let other = std::mem::take(self.nodes.entry(merged)).history;
        let history = &mut self.nodes.entry(node).history;
        history.missed_frame_time = history.missed_frame_time.max(other.missed_frame_time);
        history.undecoded_frame_time = history.undecoded_frame_time.max(other.undecoded_frame_time);
        history.skip_time = history.skip_time.max(other.skip_time);
        history.long_skip_time = history.long_skip_time.max(other.long_skip_time);
        self.unreceived_nodes.retain(|unreceived| *unreceived != merged);
        for loss in self.suspected_losses.iter_mut().filter(|loss| loss.node == Some(merged)) {
            loss.node = Some(node);
        }
    }

    pub fn find_restart_time(&self, node: NodeId) -> Option<Timestamp> {
        self.nodes.get(node)?.restart_time
    }

    pub fn find_reboot_time(&self, node: NodeId) -> Option<Timestamp> {
        self.nodes.get(node)?.reboot_time
    }

    pub fn silence_end_time(&self) -> Option<Timestamp> {
        self.silence.end_time
    }

    pub(super) fn now(&self) -> Timestamp {
        self.silence.latest_time.unwrap_or_default()
    }

    /// Whether `node` is silent while the rest of the network is not.
    pub(super) fn is_node_silent(&self, node: &NodeEvidence) -> bool {
        node.silence.is_node_silent_at(self.now()) && self.silence.end_time <= node.silence.latest_time
    }

    /// Records that the sniffer received a frame of `sender`.
    pub fn record_reception(&mut self, sender: Option<NodeId>) {
        let (Some(sender), time) = (sender, self.now()) else { return };
        // If every frame has a sequence number, the next number shows whether the silence hid a frame.
        let ends_silence =
            self.has_unnumbered_frames && self.nodes.get(sender).is_some_and(|node| self.is_node_silent(node));
        let node = self.nodes.entry(sender);
        if node.unanswered_frame.take().is_some() && node.silence.latest_time.is_none() {
            self.unreceived_nodes.retain(|unreceived| *unreceived != sender);
        }
        node.silence.record_frame(time, ends_silence);
    }

    fn record_missed_frame(&mut self, sender: Option<NodeId>) {
        self.record_unreliable_frame(sender);
        self.update_histories(sender, |history| history.record_pairing(true));
    }

    /// Returns whether `seq` was missing.
    fn fill_gap(&mut self, sender: NodeId, seq: u8) -> bool {
        let filled_gap = self.suspected_losses.iter_mut().enumerate().rev().find_map(|(index, loss)| {
            let SuspectedLossKind::Numbers { next_seq, missing_mask } = &mut loss.kind else { return None };
            let bit = 1_u64.unbounded_shl(next_seq.wrapping_sub(seq).into()) & *missing_mask;
            (loss.node == Some(sender) && bit != 0).then(|| {
                *missing_mask &= !bit;
                (index, *missing_mask == 0)
            })
        });
        let Some((index, closes_gap)) = filled_gap else { return false };
        self.sequence_totals.record_delayed_frame(closes_gap);
        if closes_gap {
            self.suspected_losses.remove(index);
            self.update_histories(Some(sender), |history| history.skip_rate.revoke_loss());
        }
        true
    }

    fn push_suspected_loss(&mut self, node: Option<NodeId>, kind: SuspectedLossKind) {
        let is_full = self.suspected_losses.len() == MAX_SUSPECTED_LOSSES;
        if let Some(oldest) = self.suspected_losses.pop_front_if(|_| is_full) {
            self.update_histories(oldest.node, |history| history.add_suspected_loss(&oldest));
        }
        self.suspected_losses.push_back(SuspectedLoss { node, time: self.now(), kind });
    }

    fn update_histories(&mut self, node: Option<NodeId>, update: impl Fn(&mut LossHistory)) {
        update(&mut self.all_nodes);
        if let Some(node) = node {
            update(&mut self.nodes.entry(node).history);
        }
    }
}
