//! Updates the link model from each packet.

use dissector::Packet;
use dissector::packet::{DEFAULT_HOPPING_SEQUENCE, FrameType, Kind, Mac, NonceFormat, SecurityStatus};

use super::node_table::NodeRejection;
use super::retransmissions::FrameClassification;
use super::{CHANNELS_2450, ChannelHop, LinkModel, NodeId, ObservedFrame};
use crate::capture_quality::{ChannelSet, HoppingParameters};

impl LinkModel {
    /// Returns `None` if `packet` must not cause a finding.
    pub(in crate::model) fn observe_packet<'a>(&mut self, packet: &'a Packet) -> Option<ObservedFrame<'a>> {
        self.outcomes.completed_frame = None;
        if packet.radio.is_duplicate == Some(true) {
            self.duplicate_count += 1;
            return None;
        }
        self.capture_quality.begin_frame(packet.time);
        match packet.kind {
            Kind::Damaged => self.capture_quality.record_damaged_frame(),
            Kind::Foreign => {}
            _ => return self.process_packet(packet),
        }
        None
    }

    fn process_packet<'a>(&mut self, packet: &'a Packet) -> Option<ObservedFrame<'a>> {
        let mut observed = ObservedFrame::new(packet);
        let Some(mac) = &packet.mac else { return Some(observed) };
        let (is_captured_header, is_verified) =
            (observed.captured_header().is_some(), observed.is_integrity_verified());
        self.unverified_frame_count += u64::from(!is_verified);
        if is_captured_header && self.duplicates.observe_frame(packet, mac, self.is_hopping) {
            self.duplicate_count += 1;
            return None;
        }
        if let Err(rejection) = self.identify_nodes(&mut observed, mac) {
            self.node_limit_frame_count += u64::from(matches!(rejection, NodeRejection::TableFull));
            self.capture_quality.record_unreliable_frame(None);
            return None;
        }
        if is_captured_header {
            if mac.r#type == FrameType::Ack {
                self.process_ack(&observed, mac);
            } else if self.process_transmission(&mut observed, mac).is_none() {
                self.duplicate_count += 1;
                return None;
            }
            self.process_slot(&mut observed, mac);
            if mac.r#type != FrameType::Ack {
                self.record_channel(&observed);
                self.record_announcement_vote(&observed, mac);
            }
        } else {
            self.capture_quality.record_reception(observed.sender);
        }
        if packet.kind == Kind::Encrypted || packet.radio.truncated == Some(true) {
            self.capture_quality.record_undecoded_frame(observed.sender);
        } else if !is_verified && !packet.errors.is_empty() {
            self.capture_quality.record_unreliable_frame(observed.sender);
        }
        if let Some(sender) = observed.sender {
            self.update_activity(sender, &observed, mac);
        }
        Some(observed)
    }

    /// Returns `None` if the frame duplicates a transmission that the sniffer already delivered.
    fn process_transmission(&mut self, observed: &mut ObservedFrame<'_>, mac: &Mac) -> Option<()> {
        let (packet, receiver, quality) = (observed.packet, observed.receiver, &mut self.capture_quality);
        let record_abandoned = |first_attempt_frame| quality.record_abandoned_frame(receiver, first_attempt_frame);
        let classification = observed
            .sender
            .map(|sender| self.states.entry(sender).retransmissions.classify_frame(packet, mac, record_abandoned));
        if let Some(FrameClassification::Duplicate { number, time }) = classification {
            self.duplicates.mark_latest_as_duplicate(number, time);
            return None;
        }
        let acking_node = receiver.filter(|node| mac.ack_request && !self.nodes.is_misaddressed(*node));
        self.capture_quality.record_transmission(observed.sender, acking_node, receiver.is_none());
        if let Some(sender) = observed.sender {
            if let Some(FrameClassification::Retransmission { record, was_abandoned }) = classification {
                (observed.attempt, observed.first_attempt_frame) = (record.count, record.first_frame);
                if was_abandoned {
                    self.capture_quality.record_resumed_frame(receiver, record.first_frame);
                }
            } else {
                self.capture_quality.record_sequence_number(sender, mac.seq, mac.r#type == FrameType::Beacon);
            }
            self.outcomes.record_transmission(observed, mac);
            self.record_synchronisation(sender, observed);
            self.record_ack_acceptance(sender, observed, mac);
            if let Some(eb) = packet.eb.as_deref().filter(|_| packet.errors.is_empty()) {
                self.announced.observe_eb(sender, eb, observed.is_integrity_verified());
            }
        }
        self.push_ack_candidate(observed.build_acked_frame(mac));
        Some(())
    }

    /// Any frame from a node's time source synchronises the node. The receiver of its keep-alives is its time source.
    fn record_synchronisation(&mut self, sender: NodeId, observed: &ObservedFrame<'_>) {
        let (state, time) = (self.states.entry(sender), observed.packet.time);
        let Some(receiver) = observed.receiver else {
            state.latest_broadcast_time = time;
            return;
        };
        state.activity.peer = Some(receiver);
        if observed.packet.kind == Kind::KeepAlive && state.activity.time_source != Some(receiver) {
            (state.activity.time_source, state.drift) = (Some(receiver), Default::default());
        }
        let receiver_state = self.states.entry(receiver);
        receiver_state.activity.uses_frame_version_2 |=
            observed.packet.mac.as_ref().is_some_and(|mac| mac.version == 2);
        if receiver_state.activity.time_source == Some(sender) {
            receiver_state.drift.synchronised_time = time;
        }
    }

    fn process_slot(&mut self, observed: &mut ObservedFrame<'_>, mac: &Mac) {
        let packet = observed.packet;
        self.tsch |= packet.tsch.is_some() || packet.eb.as_ref().is_some_and(|eb| eb.asn.is_some());
        if packet.asn().is_none() {
            self.process_unslotted_eb(observed);
        }
        let Some(tsch) = &packet.tsch else { return };
        if tsch.slot_length_ns.is_some() {
            self.slot_length_ns = tsch.slot_length_ns;
            self.template = self.find_confirmed_template();
        }
        self.uncertainty_us = packet.radio.time_uncertainty_us.or(self.uncertainty_us);
        let Some(asn) = tsch.asn else { return };
        if let Some(key) = mac
            .security
            .as_ref()
            .filter(|security| matches!(security.nonce, Some(NonceFormat::Asn | NonceFormat::ShortAddress)))
            .and_then(|security| security.key_number)
        {
            self.key_usage.record_asn(key, asn);
        }
        let Some(channel) = packet.radio.channel else { return };
        if let Some(node) = observed.sender.filter(|_| observed.receiver.is_none() && mac.r#type != FrameType::Ack) {
            let hop = |offset| ChannelHop { node, index: asn.saturating_add(u64::from(offset)), channel };
            observed.hop = self.find_broadcast_offset(asn, packet.kind).map(hop);
        }
        if let Some(hop) = observed.hop {
            self.process_hop(hop);
        } else if let Some((node, (offset, _))) = observed.sender.zip(self.announced.find_cell(asn)) {
            // A unicast frame or an ACK may be in a cell of another slotframe, so it can only confirm the sequence.
            self.hopping.record_confirmation(ChannelHop { node, index: asn.saturating_add(offset.into()), channel });
        }
        observed.channel_offset = self.hopping.find_channel_offset(asn, channel);
    }

    /// Records the channel of a frame other than an ACK.
    fn record_channel(&mut self, observed: &ObservedFrame<'_>) {
        let (packet, is_broadcast) = (observed.packet, observed.receiver.is_none());
        if !self.tsch {
            return packet
                .radio
                .channel
                .into_iter()
                .for_each(|channel| self.capture_quality.record_initial_channel(channel));
        }
        if let Some(channel) = packet.radio.channel {
            self.frames_by_band[usize::from(!CHANNELS_2450.contains(&channel))] += 1;
        }
        if is_broadcast {
            self.update_hopping_parameters();
        }
        let asn = packet.asn().or_else(|| packet.eb.as_ref()?.asn);
        let hop_index =
            asn.and_then(|asn| Some(asn.saturating_add(self.find_broadcast_offset(asn, packet.kind)?.into())));
        self.capture_quality.record_hop(packet.radio.channel, hop_index, is_broadcast, self.announced.sequence());
    }

    fn update_hopping_parameters(&mut self) {
        let (observed, announced) = (self.hopping.channels(), ChannelSet::from_channels(self.announced.sequence()));
        let is_observed = observed != ChannelSet::default();
        self.is_hopping = if is_observed { observed } else { announced }.count_channels() > 1;
        // Any sequence in the 2.4 GHz band is a subset of the default sequence.
        let is_band_limit = !is_observed && self.may_use_2450_mhz_band();
        self.capture_quality.set_hopping_parameters(HoppingParameters {
            in_use: if is_band_limit { ChannelSet::from_channels(&DEFAULT_HOPPING_SEQUENCE) } else { observed },
            announced,
            announced_length: self.announced.sequence().len() as u64,
            slotframe_length: self.slotframe_length(),
        });
    }

    /// If no cell is announced, EBs still use a constant channel offset, which is taken as 0.
    fn find_broadcast_offset(&self, asn: u64, kind: Kind) -> Option<u16> {
        if self.slotframes().is_empty() {
            return (kind == Kind::Eb).then_some(0);
        }
        self.announced.find_cell(asn).map(|(offset, _)| offset)
    }

    /// Without the slot clock, an EB's own ASN gives its hop. A wrong ASN is rarely that of an announced cell.
    fn process_unslotted_eb(&mut self, observed: &mut ObservedFrame<'_>) -> Option<()> {
        let packet = observed.packet;
        let asn = packet.eb.as_ref()?.asn?;
        let index = asn.saturating_add(self.announced.find_cell(asn)?.0.into());
        let hop = ChannelHop { node: observed.sender?, index, channel: packet.radio.channel? };
        observed.hop = Some(hop);
        self.process_hop(hop);
        Some(())
    }

    fn process_hop(&mut self, hop: ChannelHop) {
        let slotframe_length = self.slotframe_length();
        self.hopping.observe_hop(hop, self.announced.sequence(), slotframe_length);
        let activity = &mut self.states.entry(hop.node).activity;
        if hop.matches_sequence(self.hopping.sequence()) {
            activity.matching_hop_count += 1;
        } else if self.hopping.count_confirming_nodes(&hop) > 0 {
            activity.mismatching_hop_count += 1;
        }
    }

    fn update_activity(&mut self, sender: NodeId, observed: &ObservedFrame<'_>, mac: &Mac) {
        self.nodes.mark_transmitter(sender);
        let min_secured_count =
            if observed.is_integrity_verified() { 1 } else { self.damage_evidence().compute_sufficient_count(0) + 1 };
        let (activity, status) = (&mut self.states.entry(sender).activity, observed.security_status());
        activity.first_frame_time.get_or_insert(observed.packet.time);
        activity.last_frame_time = observed.packet.time;
        activity.frame_count += 1;
        activity.eb_count += u64::from(observed.packet.kind == Kind::Eb);
        activity.ack_count += u64::from(mac.r#type == FrameType::Ack);
        activity.uses_frame_version_2 |= mac.version == 2;
        if mac.ack_request && observed.captured_header().is_some() {
            activity.unicast_count += 1;
            activity.retransmission_count += u64::from(observed.attempt > 1);
        }

        self.transmitting_node_count += u32::from(activity.frame_count == 1);
        activity.secured_count += u64::from(status.is_some());
        if status.is_some() && activity.secured_count >= min_secured_count && !activity.has_keys {
            activity.has_keys = true;
            self.secured_node_count += 1;
        }
        activity.verified_count += u64::from(status == Some(SecurityStatus::Verified));
        activity.bad_mic_count += u64::from(status == Some(SecurityStatus::BadMic));
    }
}
