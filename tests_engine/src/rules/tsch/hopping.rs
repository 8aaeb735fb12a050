//! Channel hopping (IEEE 802.15.4-2015 §6.2.6.3). It is evaluated on broadcasts, because their cell is known.

use dissector::packet::DEFAULT_HOPPING_SEQUENCE;

use super::phy::PhyEstimator;
use crate::findings::{Violation, violation};
use crate::model::link::ChannelHop;
use crate::model::{LinkModel, PerNode};
use crate::rules::attribution::{Attribution, FrameRef, Subject};
use crate::rules::channel_evidence::count_evidence_bits;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::text_format::join_with_commas;

// A sniffer that is changing its channel can record the wrong channel for a single frame.
rules! {
    ANNOUNCED: Must Repeated(Twice) "hopping.announced-sequence-used" "RFC 8180 §4.1, §4.5.2"
        "The network uses the hopping sequence that its EBs announce."
        (observed, expected, index, used_sequence: Text, announced_sequence: Text, is_listed: Bool);
    SAME_AS_NETWORK: Must Repeated(Improbable) "hopping.same-as-network" "IEEE 802.15.4-2015 §6.2.6.3, §6.2.10"
        "Each node computes its channel from the ASN, the cell and the hopping sequence that the other nodes use."
        (observed, expected, index, used_sequence: Text);
}

/// The limit on hops that wait for the sequence in use to be known, for each node and for the network.
const MAX_PENDING_HOPS: usize = 32;

const ADJACENT_CHANNEL: &str = "the sniffer may have received the frame on an adjacent channel";
const NO_CONFIRMING_NODE: &str = "no other node was captured at this index of the hopping sequence";

type PendingHops = Vec<(FrameRef, ChannelHop)>;

#[derive(Default)]
struct HoppingNodeState {
    /// Hops that may differ from the sequence of the other nodes.
    pending_hops: PendingHops,
    /// The channels that the node used when they were expected, as bits of `compute_channel_bit`.
    matched_channels: u64,
    /// The expected channels instead of which the node last used another channel.
    missed_channels: u64,
    /// Reception on an adjacent channel does not explain all of `missed_channels`.
    has_distant_mismatch: bool,
}

#[derive(Default)]
pub(super) struct HoppingRules {
    nodes: PerNode<HoppingNodeState>,
    has_observed_hops: bool,
    /// Hops of all nodes that do not match the announced sequence.
    mismatching_hops: PendingHops,
    /// The latest frame showed that the default sequence of the 2.4 GHz band does not apply.
    is_other_phy: bool,
    used_text: SequenceText,
    announced_text: SequenceText,
}

/// Caches the text of a sequence, because some stacks violate `ANNOUNCED` in most broadcasts.
#[derive(Default)]
struct SequenceText(Vec<u16>, String);

impl SequenceText {
    fn format_sequence(&mut self, sequence: &[u16]) -> &String {
        if self.0 != sequence {
            *self = Self(sequence.to_vec(), join_with_commas(sequence));
        }
        &self.1
    }
}

impl HoppingRules {
    pub fn observe_broadcast(&mut self, view: &FrameView<'_>, phy: &PhyEstimator, context: &mut RuleContext<'_>) {
        let hop = match self.select_hop(view, context) {
            Ok(hop) => hop,
            Err(reason) => {
                context.skip_check(&ANNOUNCED, reason);
                return context.skip_check(&SAME_AS_NETWORK, reason);
            }
        };
        let (link, frame_ref) = (view.link, FrameRef::from(view.packet));
        self.is_other_phy = phy.is_oqpsk(view) == Some(false);
        self.check_announced_sequence(link, frame_ref, hop, context);
        let state = self.nodes.entry(hop.node);
        if hop.matches_sequence(link.hopping().sequence()) {
            state.process_matching_hop(link, hop, context);
        } else {
            push_pending_hop(&mut state.pending_hops, frame_ref, hop);
        }
        state.check_contradicted_hops(link, context);
    }

    pub fn finish(&mut self, link: &LinkModel, context: &mut RuleContext<'_>) {
        // If only one node broadcasts, its mismatches are attributed to the network, provided that no other node
        // transmits or that most of its hops mismatch.
        let votes = &link.hopping().announcement_votes;
        if votes.has_only_one_mismatching_voter()
            && (link.transmitting_node_count() == 1 || votes.has_mostly_mismatching_node())
        {
            self.record_network_violations(link, context);
        }
        for (node, state) in self.nodes.iter_mut() {
            state.check_contradicted_hops(link, context);
            if context.is_confirmed(&SAME_AS_NETWORK, node) {
                continue;
            }
            for (frame_ref, hop) in state.pending_hops.drain(..) {
                if link.hopping().count_confirming_nodes(&hop) == 0 {
                    context.skip_check(&SAME_AS_NETWORK, NO_CONFIRMING_NODE);
                } else {
                    state.has_distant_mismatch |= !hop.is_adjacent_to_sequence(link.hopping().sequence());
                    let attribution = Attribution::new(node, frame_ref);
                    context.defer_violation(&SAME_AS_NETWORK, attribution, describe_mismatch(&hop, link));
                }
            }
            if state.has_distant_mismatch {
                let reason = "too few frames were captured to show which node is wrong";
                context.report_unconfirmed(&SAME_AS_NETWORK, node, reason);
            }
        }
    }

    /// Returns an error with the reason if the channel of the broadcast cannot be evaluated.
    fn select_hop(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) -> Result<ChannelHop, &'static str> {
        view.packet.radio.channel.ok_or("the capture does not record channels")?;
        let eb_asn = view.packet.eb.as_ref().and_then(|eb| eb.asn);
        view.packet.asn().or(eb_asn).ok_or("the ASN of the frame is unknown")?;
        let hop = view.observed.hop.ok_or("the frame is not in a cell that EBs announce")?;
        // While a new sequence propagates, each node correctly uses the last sequence that it received.
        if !view.link.announced().hopping.is_unanimous() {
            if self.has_observed_hops {
                self.nodes.iter().for_each(|(node, _)| context.discard_violations(&SAME_AS_NETWORK, node));
                *self = Self::default();
            }
            return Err("the nodes announce different hopping sequences");
        }
        self.has_observed_hops = true;
        if view.link.may_have_wrong_asn(view.packet, hop) {
            return Err("the ASN in the EB differs from that of the slot clock");
        }
        Ok(hop)
    }

    fn check_announced_sequence(
        &mut self,
        link: &LinkModel,
        frame_ref: FrameRef,
        hop: ChannelHop,
        context: &mut RuleContext<'_>,
    ) {
        let announced = link.announced().sequence();
        if announced.is_empty() || self.is_default_of_other_phy(link) {
            return context.skip_check(&ANNOUNCED, "the channels of the announced sequence are unknown");
        }
        if link.may_be_adjacent_reception(hop) {
            return context.skip_check(&ANNOUNCED, ADJACENT_CHANNEL);
        }
        if hop.matches_sequence(announced) {
            return context.record_weak_pass(&ANNOUNCED, hop.node);
        }
        push_pending_hop(&mut self.mismatching_hops, frame_ref, hop);
        // A minority of mismatching nodes is reported individually.
        if link.hopping().announcement_votes.has_mismatching_majority() {
            self.record_network_violations(link, context);
        }
    }

    fn is_default_of_other_phy(&self, link: &LinkModel) -> bool {
        self.is_other_phy && link.announced().sequence() == DEFAULT_HOPPING_SEQUENCE
    }

    fn record_network_violations(&mut self, link: &LinkModel, context: &mut RuleContext<'_>) {
        let (announced, used) = (link.announced().sequence(), link.hopping().sequence());
        // If no cell is announced, the channel offset of the EBs is unknown. A non-zero offset rotates the sequence.
        let may_be_channel_offset = link.slotframes().is_empty() && (used.is_empty() || is_rotation(used, announced));
        if may_be_channel_offset || self.is_default_of_other_phy(link) || used == announced {
            return;
        }
        // The message names `used`, so wait until it is known or `mismatching_hops` is full.
        if used.is_empty() && self.mismatching_hops.len() < MAX_PENDING_HOPS {
            return;
        }
        let is_listed = link.announced().hopping.majority().is_some_and(|(_, channels)| channels.is_some());
        let (used_text, announced_text) =
            (self.used_text.format_sequence(used), self.announced_text.format_sequence(announced));
        for (frame_ref, hop) in self.mismatching_hops.drain(..) {
            let (observed, expected, index) = (hop.channel, hop.expected_channel(announced), hop.index);
            context.check_repeated(&ANNOUNCED, Attribution::new(Subject::Network, frame_ref), false, || match used {
                [] => violation!(
                    "channel is {observed} at ASN + channel offset = {index}; expected {expected} (by the announced \
                     hopping sequence {announced_sequence})",
                    observed,
                    expected,
                    announced_sequence = announced_text.clone(),
                    is_listed,
                    index
                ),
                _ => violation!(
                    "hopping sequence is {used_sequence}; expected {announced_sequence} (as EBs announce)",
                    used_sequence = used_text.clone(),
                    announced_sequence = announced_text.clone(),
                    is_listed
                ),
            });
        }
    }
}

impl HoppingNodeState {
    /// A wrong sequence gives the same wrong channel each time, so a match refutes earlier mismatches on its channel.
    fn process_matching_hop(&mut self, link: &LinkModel, hop: ChannelHop, context: &mut RuleContext<'_>) {
        let channel_bit = compute_channel_bit(hop.channel);
        self.matched_channels |= channel_bit;
        self.missed_channels &= !channel_bit;
        if link.hopping().count_confirming_nodes(&hop) == 0 {
            context.skip_check(&SAME_AS_NETWORK, NO_CONFIRMING_NODE);
        } else if self.missed_channels == 0 {
            self.has_distant_mismatch = false;
            context.record_pass(&SAME_AS_NETWORK, hop.node);
        } else {
            context.record_weak_pass(&SAME_AS_NETWORK, hop.node);
        }
    }

    /// Evaluates the pending hops that other nodes now contradict.
    fn check_contradicted_hops(&mut self, link: &LinkModel, context: &mut RuleContext<'_>) {
        let used = link.hopping().sequence();
        if self.pending_hops.is_empty() || used.is_empty() {
            return;
        }
        self.pending_hops.retain(|(_, hop)| !hop.matches_sequence(used));
        for (frame_ref, hop) in self.pending_hops.extract_if(.., |(_, hop)| is_contradicted(hop, link)) {
            let (expected, is_adjacent) =
                (hop.expected_channel(used).unwrap_or_default(), hop.is_adjacent_to_sequence(used));
            if is_adjacent && self.matched_channels & compute_channel_bit(expected) != 0 {
                context.skip_check(&SAME_AS_NETWORK, ADJACENT_CHANNEL);
                continue;
            }
            self.missed_channels |= compute_channel_bit(expected);
            self.has_distant_mismatch |= !is_adjacent;
            let (attribution, evidence_bits) =
                (Attribution::new(hop.node, frame_ref), count_evidence_bits(hop.channel, expected));
            context.record_occurrence(&SAME_AS_NETWORK, attribution, evidence_bits, &|| describe_mismatch(&hop, link));
        }
    }
}

/// One confirming node is sufficient if it agrees with the announced sequence. Otherwise two are required.
fn is_contradicted(hop: &ChannelHop, link: &LinkModel) -> bool {
    let (hopping, announced) = (link.hopping(), link.announced().sequence());
    let min_confirming_count =
        if hop.expected_channel(announced) == hop.expected_channel(hopping.sequence()) { 1 } else { 2 };
    // If no cell is announced, a node without any matching hop can be using a different channel offset.
    let shares_offset = !link.slotframes().is_empty() || link.activity(hop.node).matching_hop_count > 0;
    let matches_announcement = !link.slotframes().is_empty() && hop.matches_sequence(announced);
    shares_offset && !matches_announcement && hopping.count_confirming_nodes(hop) >= min_confirming_count
}

fn describe_mismatch(hop: &ChannelHop, link: &LinkModel) -> Violation {
    let used = link.hopping().sequence();
    violation!(
        "channel is {observed} at ASN + channel offset = {index}; expected {expected} (by the other nodes' hopping \
         sequence {used_sequence})",
        observed = hop.channel,
        expected = hop.expected_channel(used),
        index = hop.index,
        used_sequence = join_with_commas(used)
    )
}

fn compute_channel_bit(channel: u16) -> u64 {
    1 << (u32::from(channel) % u64::BITS)
}

fn push_pending_hop(pending_hops: &mut PendingHops, frame_ref: FrameRef, hop: ChannelHop) {
    if pending_hops.len() == MAX_PENDING_HOPS {
        pending_hops.pop();
    }
    pending_hops.push((frame_ref, hop));
}

fn is_rotation(first: &[u16], second: &[u16]) -> bool {
    let matches_at_shift = |shift| first.iter().eq(second.iter().cycle().skip(shift).take(second.len()));
    (0..second.len()).any(matches_at_shift)
}
