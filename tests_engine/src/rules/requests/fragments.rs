//! Decides whether a node has received every fragment of a packet.

use dissector::packet::Fragment;
use frame::Timestamp;

use crate::findings::ASSUMPTIONS;
use crate::model::{NodeId, ObservedFrame};
use crate::rules::ipv6::MIN_MTU;

/// The latest fragmented packet to one node.
#[derive(Default)]
pub(super) struct FragmentDelivery {
    /// The sender and the datagram tag, if the first fragment was captured and no other packet was interleaved.
    key: Option<(NodeId, u16)>,
    start_time: Timestamp,
    acked_count: usize,
    unacked_frame: Option<u64>,
}

impl FragmentDelivery {
    pub fn record_fragment(&mut self, observed: &ObservedFrame<'_>, sender: NodeId, fragment: &Fragment) {
        let key = Some((sender, fragment.tag));
        if fragment.offset == 0 {
            *self = Self { key, start_time: observed.packet.time, ..Self::default() };
        } else if self.key != key {
            self.key = None;
        }
        self.unacked_frame = Some(observed.first_attempt_frame);
    }

    pub fn record_ack(&mut self, first_attempt_frame: u64) {
        self.acked_count += usize::from(self.unacked_frame.take_if(|frame| *frame == first_attempt_frame).is_some());
    }

    /// Whether the node must reassemble the packet when it acknowledges `last_fragment`, which is sent at `time`.
    pub fn is_complete(&self, last_fragment: &Fragment, time: Timestamp) -> bool {
        self.key.is_some()
            && self.acked_count + 1 == last_fragment.frames.len()
            && time - self.start_time <= ASSUMPTIONS.typical_queue_delay
            && usize::from(last_fragment.size) <= MIN_MTU
            && last_fragment.recovery.is_none()
            && last_fragment.uses_compressed_sizes.is_none()
            && last_fragment.offset_gap.is_none()
            && last_fragment.excess_size.is_none()
    }
}
