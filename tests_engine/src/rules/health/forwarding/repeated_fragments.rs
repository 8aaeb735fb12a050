//! Nodes that send an acknowledged fragment again in a new frame.

use crate::findings::violation;
use crate::model::link::AckedFrame;
use crate::model::routing::PacketOrigin;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

// A node that misses an ACK may send the fragment in a new frame, but it does not do so in every datagram.
rules! {
    SENT_ONCE: Health Repeated(Consecutive) "health.fragment-sent-once" "network health"
        "A node does not keep sending fragments again that its neighbour has acknowledged." (peer: Address, offset);
}

/// The latest datagram of each sender.
#[derive(Default)]
pub(super) struct RepeatedFragmentRules(PerNode<Option<DatagramRecord>>);

struct DatagramRecord {
    /// The receiver, the size and the tag.
    key: (NodeId, u16, u16),
    latest: SentFragment,
    /// The latest fragment that repeats an acknowledged one.
    repetition: Option<SentFragment>,
    /// A router may forward the repetitions of another node (RFC 8930).
    is_originated: bool,
}

#[derive(Clone, Copy)]
struct SentFragment {
    offset: u16,
    seq: Option<u8>,
    frame_ref: FrameRef,
    is_first_attempt_acked: bool,
}

impl RepeatedFragmentRules {
    pub fn observe_ack(&mut self, frame: &AckedFrame) {
        if let Some(Some(DatagramRecord { latest, .. })) = frame.sender.and_then(|sender| self.0.get_mut(sender))
            && latest.frame_ref.frame == frame.first_attempt_frame
        {
            latest.is_first_attempt_acked = frame.number == frame.first_attempt_frame;
        }
    }

    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let fragment = view.packet.fragment().filter(|fragment| fragment.recovery.is_none());
        let (Some(fragment), Some(receiver)) = (fragment, view.observed.receiver) else { return };
        let (key, record) = ((receiver, fragment.size, fragment.tag), self.0.entry(view.sender));
        if view.observed.attempt > 1 {
            return record.iter_mut().for_each(|datagram| datagram.latest.is_first_attempt_acked = false);
        }
        if let Some(datagram) = record.take_if(|datagram| datagram.key != key).filter(|datagram| datagram.is_originated)
        {
            datagram.check_repetition(view, context);
        }
        let (offset, seq, frame_ref) = (fragment.offset, view.mac.seq, view.packet.into());
        let current = SentFragment { offset, seq, frame_ref, is_first_attempt_acked: false };
        let datagram =
            record.get_or_insert(DatagramRecord { key, latest: current, repetition: None, is_originated: false });
        let previous = std::mem::replace(&mut datagram.latest, current);
        if previous.is_first_attempt_acked && previous.offset == offset && previous.seq != seq {
            datagram.repetition = Some(current);
        }
        datagram.is_originated |= view.network.routing.origin() == PacketOrigin::Originated;
    }
}

impl DatagramRecord {
    /// `view` is the first frame of the sender's next datagram.
    fn check_repetition(&self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let Some(repetition) = self.repetition else { return context.record_pass(&SENT_ONCE, view.sender) };
        context.check_repeated(&SENT_ONCE, Attribution::new(view.sender, repetition.frame_ref), false, || {
            violation!(
                "fragment at offset {offset} is sent again in a new frame after {peer} acknowledged it; expected each \
                 fragment once",
                offset = repetition.offset,
                peer = view.link.address(self.key.0),
            )
        });
    }
}
