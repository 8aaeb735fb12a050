//! Fragmented datagrams that their sender never completes.

use dissector::packet::Fragment;
use frame::Timestamp;

use crate::findings::{ASSUMPTIONS, violation};
use crate::model::link::{AckedFrame, MAX_TRANSMISSION_ATTEMPTS};
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::FrameRef;
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::rules::trigger::Trigger;

rules! {
    COMPLETED: Health Obligation(Gapless, Clustered) "health.datagram-completed" "network health"
        "A node whose fragments are acknowledged sends every fragment of the datagram."
        (peer: Address, size, sent_size);
}

/// A smaller difference from the datagram size is an error in the sizes, which the `lowpan` rules report.
const MIN_MISSING_SIZE: u16 = 48;

#[derive(Default)]
pub(super) struct DatagramRules {
    /// The latest datagram of each sender.
    datagrams: PerNode<Option<Datagram>>,
    inbound: PerNode<InboundState>,
}

struct Datagram {
    /// The size and the tag.
    key: (u16, u16),
    sent_size: u16,
    has_last_fragment: bool,
    is_complete: bool,
    fragment_count: usize,
    acked_count: usize,
    /// The first attempt of the latest fragment.
    latest_frame: u64,
    is_awaiting_ack: bool,
    /// Whether nothing explains a missing fragment.
    is_completion_expected: bool,
}

/// The fragments that a node may be forwarding one by one (RFC 8930).
#[derive(Default)]
struct InboundState {
    /// The sender and the time of the latest fragment, unless its datagram was delivered.
    open_datagram: Option<(NodeId, Timestamp)>,
    /// The time of the latest fragment of an earlier datagram that was not delivered.
    failure_time: Option<Timestamp>,
}

impl DatagramRules {
    /// Whether each fragment of the latest datagram of `sender` was sent and acknowledged.
    pub fn is_delivered(&self, sender: NodeId) -> bool {
        let datagram = self.datagrams.get(sender).and_then(Option::as_ref);
        datagram.is_some_and(|datagram| datagram.is_complete && datagram.acked_count == datagram.fragment_count)
    }

    pub fn observe_ack(&mut self, view: &FrameView<'_>, frame: &AckedFrame, context: &mut RuleContext<'_>) {
        let Some(sender) = frame.sender else { return };
        let Some(Some(datagram)) = self.datagrams.get_mut(sender) else { return };
        if datagram.latest_frame != frame.first_attempt_frame {
            return;
        }
        datagram.acked_count += usize::from(std::mem::take(&mut datagram.is_awaiting_ack));
        if datagram.is_completion_expected && !datagram.is_complete {
            let frame_ref = FrameRef { frame: frame.first_attempt_frame, time: frame.time };
            let trigger = Trigger::new(sender, frame_ref, ASSUMPTIONS.max_response_delay).with_key(datagram.key);
            context.expect_reaction(&COMPLETED, trigger, || {
                violation!(
                    "fragments to {peer} contain {sent_size} bytes of a datagram of {size} bytes; expected the \
                     remaining fragments",
                    peer = view.link.address(view.sender),
                    sent_size = datagram.sent_size,
                    size = datagram.key.0,
                )
            });
        } else if self.is_delivered(sender) {
            self.inbound.entry(view.sender).open_datagram.take_if(|(node, _)| *node == sender);
        }
    }

    /// Returns whether the frame starts a datagram although the sender's previous one is incomplete.
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) -> bool {
        let (Some(fragment), Some(receiver)) = (view.packet.fragment(), view.observed.receiver) else { return false };
        let (sender, key) = (view.sender, (fragment.size, fragment.tag));
        let is_first = fragment.offset == 0 && view.observed.attempt == 1;
        let follows_incomplete = is_first && self.start_datagram(view, fragment);
        if view.observed.attempt == 1 {
            let inbound = self.inbound.entry(receiver);
            let previous = inbound.open_datagram.replace((sender, view.packet.time));
            if let Some((_, time)) = previous.filter(|(node, _)| is_first || *node != sender) {
                inbound.failure_time = Some(time);
            }
        }
        let Some(datagram) = self.datagrams.entry(sender).as_mut().filter(|datagram| datagram.key == key) else {
            context.cancel_obligation(&COMPLETED, sender, key);
            return false;
        };
        if view.observed.attempt == 1 {
            datagram.add_fragment(fragment, view.packet.number);
        }
        // A sender discards the datagram if the ACK of the last attempt does not reach it.
        datagram.is_completion_expected &=
            view.observed.attempt < MAX_TRANSMISSION_ATTEMPTS && view.packet.radio.truncated.is_none();
        if datagram.is_complete {
            context.record_reaction(&COMPLETED, sender, key);
        } else {
            context.cancel_obligation(&COMPLETED, sender, key);
        }
        follows_incomplete
    }

    /// Returns whether the sender's previous datagram is incomplete.
    fn start_datagram(&mut self, view: &FrameView<'_>, fragment: &Fragment) -> bool {
        let inbound = self.inbound.entry(view.sender);
        let may_forward_fragments = (inbound.open_datagram.map(|(_, time)| time).max(inbound.failure_time))
            .is_some_and(|time| view.packet.time - time <= ASSUMPTIONS.max_queue_delay);
        let datagram = Datagram {
            key: (fragment.size, fragment.tag),
            sent_size: 0,
            has_last_fragment: false,
            is_complete: false,
            fragment_count: 0,
            acked_count: 0,
            latest_frame: view.packet.number,
            is_awaiting_ack: false,
            is_completion_expected: fragment.recovery.is_none()
                && !may_forward_fragments
                && view.network.routing.was_sender_idle(view.link),
        };
        self.datagrams.entry(view.sender).replace(datagram).is_some_and(|previous| !previous.is_complete)
    }
}

impl Datagram {
    fn add_fragment(&mut self, fragment: &Fragment, frame: u64) {
        let length = fragment.uncompressed_length.unwrap_or(fragment.length);
        self.is_completion_expected &= !self.is_awaiting_ack;
        (self.latest_frame, self.is_awaiting_ack) = (frame, true);
        self.fragment_count += 1;
        self.sent_size = self.sent_size.saturating_add(length);
        self.has_last_fragment |= fragment.offset.saturating_add(length) >= fragment.size;
        self.is_complete |= !fragment.frames.is_empty()
            || (self.has_last_fragment && self.sent_size.saturating_add(MIN_MISSING_SIZE) > fragment.size);
    }
}
