//! The link layer: nodes, ACKs, retransmissions, hopping and sniffer loss.

mod acks;
mod activity;
mod announced_parameters;
mod announcement_votes;
mod duplicates;
mod hopping;
mod identity;
mod ingest;
mod key_usage;
mod majority_value;
mod node_table;
mod observed_frame;
mod outcomes;
mod per_link;
mod retransmissions;
mod summary;

use std::collections::VecDeque;
use std::net::Ipv6Addr;

pub use activity::NodeActivity;
pub use announced_parameters::{AnnouncedParameters, MAX_OQPSK_FRAME_LENGTH};
pub use majority_value::MajorityValue;

pub use retransmissions::MAX_TRANSMISSION_ATTEMPTS;
pub(crate) use retransmissions::compute_content_digest;

use dissector::Address;
use dissector::packet::{Slotframe, Timeslot};
use frame::Timestamp;
pub use hopping::{CHANNELS_2450, ChannelHop, ObservedHopping};
pub use node_table::MAX_NODES;
pub(crate) use node_table::derive_mac_addresses;
pub use observed_frame::{AckedFrame, ObservedFrame};
pub use outcomes::FrameOutcome;
pub use per_link::PerLink;

use crate::capture_quality::{CaptureQuality, CaptureShare, CoverageQuery, CoverageResult};
use crate::findings::{ASSUMPTIONS, CoverageLevel, DamageEvidence};
use crate::node_id::{NodeId, PerNode};

#[derive(Default)]
struct NodeLinkState {
    activity: NodeActivity,
    retransmissions: retransmissions::RetransmissionTracker,
    drift: activity::DriftEstimator,
    latest_broadcast_time: Timestamp,
    acked_first_attempt: Option<acks::AckedFirstAttempt>,
}

#[derive(Default)]
pub struct LinkModel {
    nodes: node_table::NodeTable,
    states: PerNode<NodeLinkState>,
    /// Returned for a node that has no entry in `states`.
    empty_activity: NodeActivity,
    transmitting_node_count: u32,
    secured_node_count: u32,
    node_limit_frame_count: u64,
    /// The latest frames that are not ACKs.
    ack_candidates: VecDeque<AckedFrame>,
    outcomes: outcomes::OutcomeTracker,
    announced: AnnouncedParameters,
    hopping: ObservedHopping,
    capture_quality: CaptureQuality,
    duplicates: duplicates::DuplicateDetector,
    duplicate_count: u64,
    /// The hopping sequence has more than one channel.
    is_hopping: bool,
    key_usage: key_usage::KeyUsage,
    /// `None` in a network's first run.
    key_usage_before_restart: Option<key_usage::KeyUsage>,
    tsch: bool,
    /// The number of frames on 2.4 GHz channels, and on other channels.
    frames_by_band: [u64; 2],
    /// The frames that had neither a verified FCS nor a verified MIC.
    unverified_frame_count: u64,
    slot_length_ns: Option<u32>,
    template: Option<Timeslot>,
    uncertainty_us: Option<u32>,
}

impl LinkModel {
    /// Records that the sniffer reported lost frames at this point of the capture.
    pub(crate) fn record_gap(&mut self) {
        self.capture_quality.record_gap();
    }

    /// The sniffer was disconnected until the next frame.
    pub(crate) fn record_outage(&mut self) {
        self.capture_quality.record_disconnection();
    }

    /// Records that the capture reached `time` without a new frame.
    pub(crate) fn advance_time(&mut self, time: Timestamp) {
        self.capture_quality.advance_time(time);
    }

    /// Records a damaged frame that may belong to this network.
    pub(crate) fn record_damaged_frame(&mut self) {
        self.capture_quality.record_damaged_frame();
    }

    /// A filter removes frames, so no absence can be proved.
    pub(crate) fn mark_filtered(&mut self) {
        self.capture_quality.mark_filtered();
    }

    /// Declares that the sniffer is part of a virtual medium and captures every frame.
    pub(crate) fn assume_lossless(&mut self) {
        self.capture_quality.assume_lossless();
    }

    /// Records that this network is `previous` after a restart.
    pub(crate) fn record_restart_of(&mut self, previous: &Self) {
        let usage = previous.key_usage_before_restart.clone().unwrap_or_default();
        self.key_usage_before_restart.insert(usage).merge(&previous.key_usage);
    }

    /// The nodes that transmit or are addressed.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter()
    }

    /// The node's extended address, or its short one where no other is known.
    pub fn address(&self, node: NodeId) -> Address {
        self.nodes.address(node)
    }

    /// The node with this extended or short address.
    pub fn find_node(&self, address: Address) -> Option<NodeId> {
        self.nodes.find(address)
    }

    /// The node whose MAC address gives this IPv6 address's interface identifier, U/L bit inverted or not.
    pub fn find_node_by_ip(&self, address: Ipv6Addr) -> Option<NodeId> {
        self.nodes.find_by_ip(address)
    }

    /// The number of frames that were not evaluated because the network has [`MAX_NODES`] other nodes.
    pub fn node_limit_frame_count(&self) -> u64 {
        self.node_limit_frame_count
    }

    /// The number of frames that repeat a transmission which the sniffer had already delivered.
    pub fn duplicate_count(&self) -> u64 {
        self.duplicate_count
    }

    pub fn estimate_capture_share(&self) -> CaptureShare {
        self.capture_quality.estimate_capture_share()
    }

    pub fn activity(&self, node: NodeId) -> &NodeActivity {
        self.states.get(node).map_or(&self.empty_activity, |state| &state.activity)
    }

    /// If the current packet begins a unicast frame, the previous frame from its sender to its receiver.
    pub fn completed_frame(&self) -> Option<&FrameOutcome> {
        self.outcomes.completed_frame.as_ref()
    }

    /// The latest unicast frame of each link, in the order of the capture. More attempts can follow.
    pub fn list_open_frames(&self) -> Vec<FrameOutcome> {
        self.outcomes.list_open_frames()
    }

    /// The time of the node's first frame.
    pub fn first_frame_time(&self, node: NodeId) -> Option<Timestamp> {
        self.activity(node).first_frame_time
    }

    /// The receiver of the node's latest keep-alive.
    pub fn time_source(&self, node: NodeId) -> Option<NodeId> {
        self.activity(node).time_source
    }

    /// The node's clock drift relative to its time source; positive if the node's clock is fast.
    pub fn drift_ppm(&self, node: NodeId) -> Option<f64> {
        self.states.get(node)?.drift.ppm()
    }

    /// The number of nodes with at least one captured frame.
    pub fn transmitting_node_count(&self) -> u32 {
        self.transmitting_node_count
    }

    /// The number of nodes that are confirmed to send secured frames.
    pub fn secured_node_count(&self) -> u32 {
        self.secured_node_count
    }

    /// Whether the network is known to run TSCH. 6TiSCH rules apply only then.
    pub fn is_tsch(&self) -> bool {
        self.tsch
    }

    /// Whether the default template and hopping sequence are those of 2.4 GHz. Other bands have channels 11 to 26 too.
    pub fn may_use_2450_mhz_band(&self) -> bool {
        let [inside_count, outside_count] = self.frames_by_band;
        // A few frames with a wrong channel number do not indicate another band.
        8 * outside_count <= inside_count
    }

    pub fn announced(&self) -> &AnnouncedParameters {
        &self.announced
    }

    /// The schedule that most nodes' EBs announce; empty if there is none.
    pub fn slotframes(&self) -> &[Slotframe] {
        self.announced.slotframes()
    }

    /// The announced timeslot template, if the measured slot length matches it.
    pub fn template(&self) -> Option<&Timeslot> {
        self.template.as_ref()
    }

    fn find_confirmed_template(&self) -> Option<Timeslot> {
        let measured_ns = u64::from(self.slot_length_ns?);
        self.announced.timeslot().filter(|template| {
            let announced_ns = u64::from(template.length_us) * 1000;
            measured_ns.abs_diff(announced_ns) * 100 <= announced_ns * ASSUMPTIONS.slot_length_tolerance_percent
        })
    }

    pub fn hopping(&self) -> &ObservedHopping {
        &self.hopping
    }

    /// How many channels the network hops over, once that is known.
    pub fn hopping_length(&self) -> Option<u16> {
        u16::try_from(self.hopping.sequence().len()).ok().filter(|length| *length > 0)
    }

    /// Whether this run of the network follows an earlier one.
    pub fn has_restarted(&self) -> bool {
        self.key_usage_before_restart.is_some()
    }

    /// The highest ASN that was used in a nonce with `key_number` before the network restarted.
    pub fn highest_asn_before_restart(&self, key_number: u8) -> Option<u64> {
        self.key_usage_before_restart.as_ref()?.highest_asn(key_number)
    }

    /// Proves that the frames which `query` selects were captured and decoded.
    pub fn prove_coverage(&self, query: &CoverageQuery, level: CoverageLevel) -> CoverageResult {
        self.capture_quality.prove_coverage(query, level)
    }

    /// See [`CaptureQuality::is_channel_missing`].
    pub fn is_channel_missing(&self) -> bool {
        self.capture_quality.is_channel_missing()
    }

    /// See [`CaptureQuality::find_unconfirmed_sender`].
    pub(crate) fn find_unconfirmed_sender(&self, query: &CoverageQuery) -> Option<NodeId> {
        self.capture_quality.find_unconfirmed_sender(query)
    }

    /// See [`CaptureQuality::has_consecutive_numbers_since`].
    pub(crate) fn has_consecutive_numbers_since(&self, node: NodeId, time: Timestamp) -> bool {
        self.capture_quality.has_consecutive_numbers_since(node, time)
    }

    /// Whether the sequence number of `node` jumped after `time`, as it does when the node restarts.
    pub fn has_node_restarted_since(&self, node: NodeId, time: Timestamp) -> bool {
        self.capture_quality.find_restart_time(node) > Some(time)
    }

    /// Whether `node` was silent after `time`, and then continued with an unrelated sequence number.
    pub fn shows_reboot_since(&self, node: NodeId, time: Timestamp) -> bool {
        self.capture_quality.find_reboot_time(node) > Some(time)
    }

    /// Whether `node` cannot have restarted and rejoined between `since` and `now`.
    pub fn excludes_restart(&self, node: NodeId, since: Timestamp, now: Timestamp) -> bool {
        now.abs_diff(since) <= ASSUMPTIONS.min_restart_time && !self.shows_reboot_since(node, since)
    }

    /// Postpones the end of an interval that began at `start_time`. A silence of the whole network may be a step of
    /// the sniffer's clock, so the interval restarts after it.
    pub fn postpone_after_silence(&self, start_time: Timestamp, end_time: Timestamp) -> Timestamp {
        let restart_time = self.capture_quality.silence_end_time().map_or(start_time, |time| time.max(start_time));
        end_time + (restart_time - start_time)
    }

    pub fn damage_evidence(&self) -> DamageEvidence {
        let (unconfirmed_address_count, unverified_frame_count) =
            (self.nodes.unconfirmed_address_count, self.unverified_frame_count);
        DamageEvidence { unconfirmed_address_count, unverified_frame_count }
    }

    fn slotframe_length(&self) -> Option<u16> {
        self.slotframes().first().map(|slotframe| slotframe.size).filter(|size| *size > 0)
    }
}
