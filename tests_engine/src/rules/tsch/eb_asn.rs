//! Whether the ASN in a node's EBs agrees with the network (RFC 8180 §4.5.2).

use dissector::packet::{Eb, SecurityStatus};

use crate::findings::violation;
use crate::model::link::ChannelHop;
use crate::model::{NodeId, PerNode};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// A single wrong ASN can be caused by a wrong timestamp.
rules! {
    ASN: Must Repeated(Twice) "eb.asn-of-its-slot" "IEEE 802.15.4-2015 §7.4.4.2; RFC 8180 §4.5.2"
        "The Synchronization IE contains the ASN of the slot in which the EB is sent." (observed, expected);
}

#[derive(Default)]
struct EbAsnNodeState {
    /// The number of the latest EB whose ASN equals that of the slot clock, and of the latest whose ASN differs.
    last_match: Option<u64>,
    last_mismatch: Option<u64>,
    /// A mismatch was an error of this node and not of the slot clock, so later matches do not explain it.
    has_attributed_error: bool,
}

#[derive(Default)]
pub(super) struct EbAsnRules {
    nodes: PerNode<EbAsnNodeState>,
}

impl EbAsnRules {
    pub fn observe_eb(&mut self, view: &FrameView<'_>, eb: &Eb, root: Option<NodeId>, context: &mut RuleContext<'_>) {
        let Some(observed) = eb.asn else { return };
        let Some(expected) = view.packet.asn() else {
            return context.skip_check(&ASN, "the sniffer's timestamps do not give the slot of the EB");
        };
        if observed == expected {
            let state = self.nodes.entry(view.sender);
            state.last_match = Some(view.packet.number);
            if state.has_attributed_error {
                return context.record_weak_pass(&ASN, view.sender);
            }
            return context.record_pass(&ASN, view.sender);
        }
        let describe = || {
            violation!(
                "EB ASN is {observed}; expected {expected} (the network's ASN in the slot of the EB)",
                observed,
                expected
            )
        };
        let is_sender_error = self.is_slot_clock_confirmed(view, observed, expected, root);
        let state = self.nodes.entry(view.sender);
        state.last_mismatch = Some(view.packet.number);
        state.has_attributed_error |= is_sender_error;
        if is_sender_error {
            context.check_repeated(&ASN, view.attribution(), false, describe);
        } else {
            context.defer_violation(&ASN, view.attribution(), describe());
        }
    }

    /// The slot clock is also derived from EBs, so a violation requires independent evidence that `expected` is
    /// correct: the cell, the channel, the MIC, or other nodes' EBs since the sender's previous mismatch.
    fn is_slot_clock_confirmed(
        &self,
        view: &FrameView<'_>,
        observed: u64,
        expected: u64,
        root: Option<NodeId>,
    ) -> bool {
        let is_in_announced_cell = |asn| view.link.announced().find_cell(asn).is_some();
        if is_in_announced_cell(expected) != is_in_announced_cell(observed) {
            return is_in_announced_cell(expected);
        }
        let matches_channel = |asn: u64| {
            view.observed.hop.is_some_and(|hop| {
                let index = asn.saturating_add(hop.index.saturating_sub(expected));
                ChannelHop { index, ..hop }.matches_sequence(view.link.hopping().sequence())
            })
        };
        if matches_channel(expected) && view.observed.security_status() == Some(SecurityStatus::Verified) {
            return true;
        }
        // If no cell is announced, a rotated sequence explains every channel with either ASN.
        if !view.link.slotframes().is_empty() && matches_channel(expected) != matches_channel(observed) {
            return matches_channel(expected);
        }
        let Some(since) = self.nodes.get(view.sender).and_then(|state| state.last_mismatch) else { return false };
        let others = || self.nodes.iter().filter(|(node, state)| *node != view.sender && state.last_match.is_some());
        others().any(|(_, state)| state.last_match > Some(since))
            && (others().nth(1).is_some() || others().any(|(node, _)| Some(node) == root))
    }
}

pub(super) fn finish(node: NodeId, context: &mut RuleContext<'_>) {
    if !context.is_confirmed(&ASN, node) {
        context.report_unconfirmed(&ASN, node, "too few frames were captured to show which node has the wrong ASN");
    }
}
