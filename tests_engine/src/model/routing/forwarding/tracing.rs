//! Follows one packet over its hops, for test cases.

use dissector::Packet;

use super::arrivals::Fingerprint;
use super::{PacketHop, Routing};
use crate::model::{LinkModel, NodeId, ObservedFrame};

fn compute_fingerprint(packet: &Packet) -> Option<Fingerprint> {
    Fingerprint::from_packet(packet, packet.ipv6.as_deref()?)
}

/// Whether two frames carry the same UDP or ICMPv6 message.
pub fn is_same_packet(first: &Packet, second: &Packet) -> bool {
    compute_fingerprint(first)
        .zip(compute_fingerprint(second))
        .is_some_and(|(first, second)| first.has_same_message(&second))
}

impl Routing {
    /// Whether `observed` is an ACK that accepts a frame with `packet`.
    pub fn acknowledges_packet(&self, observed: &ObservedFrame<'_>, packet: &Packet) -> bool {
        observed.find_accepted_frame().and_then(|frame| {
            let hop = self.find_arrival(frame.receiver?, &compute_fingerprint(packet)?, frame.first_attempt_frame)?;
            Some(hop.frame == frame.first_attempt_frame)
        }) == Some(true)
    }

    /// The nodes from the sender of `packet` to the receiver of `observed`, or to the sender if `observed` is an ACK.
    /// `None` if a hop was not captured.
    pub fn trace_packet(&self, observed: &ObservedFrame<'_>, packet: &Packet, link: &LinkModel) -> Option<Vec<NodeId>> {
        let (fingerprint, first_node) = (compute_fingerprint(packet)?, link.find_node(packet.mac.as_ref()?.sender?)?);
        let mut node = observed.acked_frame.map_or(observed.receiver, |frame| frame.receiver)?;
        let (mut path, mut max_frame) = (vec![node], observed.packet.number);
        while node != first_node || max_frame >= packet.number {
            let hop = self.find_arrival(node, &fingerprint, max_frame)?;
            (node, max_frame) = (hop.sender, hop.frame.checked_sub(1)?);
            path.push(node);
        }
        path.reverse();
        Some(path)
    }

    /// The latest hop of the packet to `node`, up to the frame number `max_frame`.
    fn find_arrival(&self, node: NodeId, fingerprint: &Fingerprint, max_frame: u64) -> Option<&PacketHop> {
        self.arrivals.get(node)?.list_hops(fingerprint).rfind(|hop| hop.frame <= max_frame)
    }
}
