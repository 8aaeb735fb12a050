//! Bursts: after a frame with Frame Pending, both nodes use the next slot on the same channel, unless a cell is
//! scheduled in that slot (IEEE 802.15.4-2015 §7.2.1.3).
//!
//! A cell that is not announced can explain any frame in the next slot. A frame therefore counts only if it has no ACK
//! and is retransmitted.

use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::math::gcd;
use crate::model::NodeId;
use crate::model::link::{AckedFrame, PerLink};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    POSITION: Must Repeated(Persistent) "burst.next-slot-same-channel" "IEEE 802.15.4-2015 §7.2.1.3"
        "A node continues a burst in the next slot, on the same channel."
        (observed, expected, slot_count, neighbour: Address);
    ANNOUNCED: Must Repeated(Persistent) "burst.announced-by-frame-pending" "IEEE 802.15.4-2015 §7.2.1.3"
        "A node uses the next slot without a cell only after a frame with Frame Pending." (neighbour: Address);
    RECEIVER_LISTENS: Should Repeated(Improbable) "burst.receiver-listens" "IEEE 802.15.4-2015 §7.2.1.3"
        "A node that acknowledges a frame with Frame Pending listens in the next slot, on the same channel."
        (channel, neighbour: Address);
    SENDER_CONTINUES: Should Repeated(Improbable) "burst.sender-continues" "IEEE 802.15.4-2015 §7.2.1.3"
        "A node that makes its receiver listen in the next slot with Frame Pending transmits in that slot."
        (slot_count, neighbour: Address);
}

#[derive(Clone, Copy)]
struct Transmission {
    frame_ref: FrameRef,
    first_attempt_frame: u64,
    asn: u64,
    channel: u16,
    has_pending_bit: bool,
    is_acked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ContinuationKind {
    Conforming,
    WrongPosition,
    Unannounced,
}

/// A new frame that directly follows the acknowledged frame `previous`.
#[derive(Clone, Copy)]
struct Continuation {
    kind: ContinuationKind,
    previous: Transmission,
}

#[derive(Default)]
struct BurstLinkState {
    latest: Option<Transmission>,
    /// Set while `latest` is a continuation without an ACK.
    continuation: Option<Continuation>,
    /// The receiver has acknowledged a conforming continuation.
    has_working_burst: bool,
    /// The receiver has acknowledged another continuation, so the link has cells in neighbouring slots.
    has_adjacent_cells: bool,
}

/// The number of frames over which [`SlotUsage`] is measured.
const USAGE_WINDOW: u32 = 32;

/// Finds out whether the network uses only one slot of its slotframe outside bursts.
#[derive(Default)]
struct SlotUsage {
    latest_asn: u64,
    /// The greatest common divisor of the differences between the ASNs in the current window.
    divisor: u64,
    frame_count: u32,
    /// Whether a whole window, and every frame since then, had a divisor above 1.
    had_single_slot: bool,
    /// The slot after the latest frame with Frame Pending.
    burst_asn: Option<u64>,
}

impl SlotUsage {
    fn record_frame(&mut self, view: &FrameView<'_>) {
        let Some(asn) = view.packet.asn() else { return };
        if self.burst_asn != Some(asn) {
            let distance = asn.abs_diff(std::mem::replace(&mut self.latest_asn, asn));
            self.divisor = if self.frame_count == 0 { 0 } else { gcd(distance, self.divisor) };
            self.frame_count = (self.frame_count + 1) % USAGE_WINDOW;
            self.had_single_slot = self.divisor != 1 && (self.had_single_slot || self.frame_count == 0);
        }
        if view.mac.pending {
            self.burst_asn = Some(asn + 1);
        }
    }
}

#[derive(Default)]
pub(super) struct BurstRules {
    links: PerLink<BurstLinkState>,
    slot_usage: SlotUsage,
}

impl BurstRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        self.slot_usage.record_frame(view);
        let Some(receiver) = view.observed.receiver.filter(|_| view.mac.ack_request) else { return };
        let Some(state) = self.links.entry(view.sender, receiver) else { return };
        let current = view.packet.asn().zip(view.packet.radio.channel).map(|(asn, channel)| Transmission {
            frame_ref: view.packet.into(),
            first_attempt_frame: view.observed.first_attempt_frame,
            asn,
            channel,
            has_pending_bit: view.mac.pending,
            is_acked: false,
        });
        let continuation = state.continuation.take();
        let Some(previous) = std::mem::replace(&mut state.latest, current) else { return };
        if previous.first_attempt_frame == view.observed.first_attempt_frame {
            if let Some(continuation) = continuation {
                state.record_failure(view, receiver, continuation, previous, context);
            }
        } else if let Some(current) = current
            && let Some(kind) = classify_continuation(previous, current)
            && view.link.announced().find_cell(current.asn).is_none()
        {
            state.continuation = Some(Continuation { kind, previous });
            if kind == ContinuationKind::Conforming {
                context.record_pass(&POSITION, view.sender);
                context.record_pass(&ANNOUNCED, view.sender);
                context.record_pass(&SENDER_CONTINUES, view.sender);
            }
        } else if let Some(current) = current.filter(|_| previous.has_pending_bit && previous.is_acked) {
            check_unused_slot(view, receiver, [previous, current], &self.slot_usage, context);
        }
    }

    pub fn observe_ack(&mut self, view: &FrameView<'_>, frame: &AckedFrame, context: &mut RuleContext<'_>) {
        let Some(sender) = frame.sender else { return };
        let Some(state) = self.links.entry(sender, view.sender) else { return };
        let Some(latest) = state.latest.as_mut().filter(|latest| latest.frame_ref.frame == frame.number) else {
            return;
        };
        latest.is_acked = view.mac.nack != Some(true);
        let Some(continuation) = state.continuation.take() else { return };
        if continuation.kind == ContinuationKind::Conforming {
            state.has_working_burst = true;
            context.record_pass(&RECEIVER_LISTENS, view.sender);
        } else {
            state.has_adjacent_cells = true;
            context.discard_violations(&POSITION, sender);
            context.discard_violations(&ANNOUNCED, sender);
        }
    }
}

/// `current` is the next frame on the link after `previous`, which has Frame Pending and an ACK.
#[cold]
fn check_unused_slot(
    view: &FrameView<'_>,
    receiver: NodeId,
    [previous, current]: [Transmission; 2],
    slot_usage: &SlotUsage,
    context: &mut RuleContext<'_>,
) {
    if !slot_usage.had_single_slot
        || has_negotiated_cells(view, receiver)
        || view.link.announced().find_cell(previous.asn + 1).is_some()
    {
        return context.skip_check(&SENDER_CONTINUES, "a cell may be scheduled in the next slot");
    }
    let query = view.build_message_query(previous.frame_ref.time);
    if !context.require_coverage(&SENDER_CONTINUES, query, CoverageLevel::LowLoss) {
        return;
    }
    let attribution = Attribution::new(view.sender, previous.frame_ref);
    context.record_occurrence(&SENDER_CONTINUES, attribution, ASSUMPTIONS.missed_burst_evidence_bits, &|| {
        violation!(
            "Frame Pending is 1, but the next frame to {neighbour} (frame {frame}) is at ASN + {slot_count}; expected \
             it at ASN + 1, or Frame Pending 0",
            neighbour = view.link.address(receiver), slot_count = current.asn.abs_diff(previous.asn);
            frame = current.frame_ref.frame
        )
    });
}

fn has_negotiated_cells(view: &FrameView<'_>, receiver: NodeId) -> bool {
    [view.sender, receiver].into_iter().any(|node| view.network.schedule.negotiated_cells(node).next().is_some())
}

fn classify_continuation(previous: Transmission, current: Transmission) -> Option<ContinuationKind> {
    let slot_count = current.asn.checked_sub(previous.asn).filter(|_| previous.is_acked)?;
    match (previous.has_pending_bit, slot_count, previous.channel == current.channel) {
        (true, 1, true) => Some(ContinuationKind::Conforming),
        (true, 1, false) | (true, 2, true) => Some(ContinuationKind::WrongPosition),
        (false, 1, true) => Some(ContinuationKind::Unannounced),
        _ => None,
    }
}

impl BurstLinkState {
    /// Records that `failed`, the frame of `continuation`, had no ACK and is retransmitted in `view`.
    #[cold]
    fn record_failure(
        &self,
        view: &FrameView<'_>,
        receiver: NodeId,
        continuation: Continuation,
        failed: Transmission,
        context: &mut RuleContext<'_>,
    ) {
        let Continuation { kind, previous } = continuation;
        let rule = match kind {
            ContinuationKind::Conforming => &RECEIVER_LISTENS,
            ContinuationKind::WrongPosition => &POSITION,
            ContinuationKind::Unannounced => &ANNOUNCED,
        };
        if self.has_adjacent_cells || has_negotiated_cells(view, receiver) {
            return context.skip_check(rule, "one of the nodes may have a cell in the slot of the frame");
        }
        let (node, peer) =
            if kind == ContinuationKind::Conforming { (receiver, view.sender) } else { (view.sender, receiver) };
        let (neighbour, previous_frame) = (view.link.address(peer), previous.frame_ref.frame);
        let evidence_bits = if self.has_working_burst { 1 } else { ASSUMPTIONS.missed_burst_evidence_bits };
        context.record_occurrence(rule, Attribution::new(node, failed.frame_ref), evidence_bits, &|| match kind {
            ContinuationKind::Conforming => violation!(
                "the node acknowledges a frame of {neighbour} with Frame Pending (frame {previous_frame}), but not \
                 the frame in the next slot; expected it to keep listening on channel {channel}",
                neighbour, channel = previous.channel; previous_frame
            ),
            ContinuationKind::WrongPosition => violation!(
                "the burst continues on channel {observed} at ASN + {slot_count}, where {neighbour} does not \
                 acknowledge it; expected channel {expected} at ASN + 1 (Frame Pending in frame {previous_frame})",
                observed = failed.channel, expected = previous.channel, slot_count = failed.asn - previous.asn,
                neighbour; previous_frame
            ),
            ContinuationKind::Unannounced => violation!(
                "Frame Pending is 0 in frame {previous_frame}, but the node sends in the next slot, where {neighbour} \
                 does not acknowledge; expected Frame Pending 1",
                neighbour; previous_frame
            ),
        });
    }
}
