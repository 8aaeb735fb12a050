//! A node responds to the echo, CoAP, join and neighbour discovery requests that it acknowledges.

mod backlog;
mod fragments;
mod message;
mod responder;

use std::net::Ipv6Addr;

use dissector::packet::{ChecksumStatus, Kind, interface_id};
use frame::Timestamp;

use self::backlog::Backlog;
use self::fragments::FragmentDelivery;
use self::message::{RequestKind, classify_request, classify_response, find_message_id};
use self::responder::{Request, Responder};
use super::attribution::Attribution;
use super::context::RuleContext;
use super::history::BoundedHistories;
use super::ipv6::{IPV6_HEADER_LENGTH, is_error_message};
use super::packet_view::PacketView;
use super::{RuleList, sixp};
use crate::findings::ASSUMPTIONS;
use crate::model::routing::INFINITE_RANK;
use crate::model::{NodeId, PerNode};

pub(super) static RULE_LISTS: &[RuleList] = &[responder::RULES];

#[derive(Default)]
struct NodeState {
    responder: Responder,
    backlog: Backlog,
    fragments: FragmentDelivery,
    /// The source of the latest routed packet that the node originated.
    routed_source: Option<Ipv6Addr>,
    /// The size in bytes above which a packet is not the response to the latest request.
    max_response_size: usize,
    /// The size and the tag of the node's latest datagram, while it is incomplete and may be a response.
    undecoded_datagram: Option<(u16, u16)>,
    /// The node has solicited a DODAG or advertised infinite rank, and has shown no parent since.
    is_detached: bool,
}

#[derive(Default)]
pub(super) struct Monitors {
    nodes: PerNode<NodeState>,
    /// The time at which a node without a default route last sent a packet to an interface identifier.
    route_times: BoundedHistories<(NodeId, u64), Timestamp, 1>,
}

impl Monitors {
    /// Observes every frame, because a response counts even if its checksum or its format is wrong.
    pub fn observe_frame(&mut self, view: PacketView<'_>, context: &mut RuleContext<'_>) {
        let Some(sender) = view.observed.sender else { return };
        if view.observed.is_ack() {
            return self.record_ack(view, context);
        }
        if view.observed.receiver.is_some() {
            let state = self.nodes.entry(sender);
            if let Some(time) = state.backlog.record_transmission(view.observed) {
                state.responder.record_congestion(sender, time, context);
                sixp::completion::record_congestion(sender, time, context);
            }
        }
        let datagram = view.packet.fragment().map(|fragment| (fragment.size, fragment.tag));
        if let Some(state) = self.nodes.get_mut(sender)
            && state.undecoded_datagram.take_if(|key| Some(*key) != datagram).is_some()
        {
            state.responder.discard_requests(sender, context);
        }
        if view.observed.attempt > 1 || view.packet.lowpan.is_none() {
            return;
        }
        self.record_sent_packet(view, sender, context);
        self.record_response(view, sender, context);
        let Some(receiver) = view.observed.receiver else { return };
        if let Some(fragment) = view.packet.fragment() {
            self.nodes.entry(receiver).fragments.record_fragment(view.observed, sender, fragment);
        }
        if let Some(request) = classify_request(view).and_then(|kind| self.build_request(view, kind, receiver)) {
            let state = self.nodes.entry(receiver);
            state.responder.unacked_request = Some((request, view.observed.first_attempt_frame));
            // A tunnel and routing headers at most double the size of an echo reply.
            let echo_request = view.ipv6().filter(|_| request.kind == RequestKind::Echo);
            state.max_response_size =
                echo_request.map_or(usize::MAX, |ipv6| 2 * (IPV6_HEADER_LENGTH + usize::from(ipv6.payload_length)));
        }
    }

    pub fn finish(&mut self, context: &mut RuleContext<'_>) {
        for (node, state) in self.nodes.iter_mut() {
            if state.undecoded_datagram.take().is_some() {
                state.responder.discard_requests(node, context);
            }
            state.responder.finish(node, context);
        }
    }

    fn record_ack(&mut self, view: PacketView<'_>, context: &mut RuleContext<'_>) {
        let Some((node, frame)) = view.find_delivery() else { return };
        let Some(state) = self.nodes.get_mut(node) else { return };
        state.fragments.record_ack(frame);
        if let Some((mut request, _)) = state.responder.unacked_request.take_if(|(_, number)| *number == frame) {
            request.frame_ref.time = view.packet.time;
            state.responder.record_request(node, request, context);
        }
    }

    /// Returns `None` unless `node` is the destination, must accept the packet, and can reach its source.
    fn build_request(&self, view: PacketView<'_>, kind: RequestKind, node: NodeId) -> Option<Request> {
        let (packet, link, routing) = (view.packet, &view.network.link, &view.network.routing);
        let (source, destination, state) = (view.src()?, view.dst()?, self.nodes.get(node));
        let fragment = view.packet.fragment();
        let is_acceptable = routing.find_address_owner(destination, link) == Some(node)
            && !(source.is_multicast() || source.is_unspecified() || destination.is_multicast())
            && packet.checksum() == ChecksumStatus::Ok
            && packet.errors.is_empty()
            && (view.observed.security_status().is_some() || !link.activity(node).has_keys)
            && fragment.is_none_or(|last| state.is_some_and(|state| state.fragments.is_complete(last, packet.time)));
        let request = Request {
            kind,
            message_id: find_message_id(packet),
            source,
            destination,
            peer: view.source_node().map(|peer| link.address(peer)),
            destination_port: packet.udp.as_ref().map(|udp| udp.dst_port),
            is_fragmented: fragment.is_some(),
            frame_ref: view.frame_ref(),
        };
        let has_route = || {
            if routing.is_below_root(node) {
                state.is_none_or(|state| !state.is_detached)
            } else {
                let route_time = self.route_times.iter(&(node, interface_id(source))).next();
                route_time.is_some_and(|time| packet.time - *time <= ASSUMPTIONS.max_node_silence)
            }
        };
        (is_acceptable && (!request.is_routed() || has_route())).then_some(request)
    }

    /// Records what a packet shows about its sender's protocols, addresses and routes.
    fn record_sent_packet(&mut self, view: PacketView<'_>, sender: NodeId, context: &mut RuleContext<'_>) {
        let (packet, routing) = (view.packet, &view.network.routing);
        let state = self.nodes.entry(sender);
        let rank = (packet.kind == Kind::Dio).then(|| routing.rank(sender)).flatten();
        if rank == Some(INFINITE_RANK) || (packet.kind == Kind::Dis && view.observed.receiver.is_none()) {
            state.is_detached = true;
            return state.responder.record_route_loss(sender, context);
        }
        let mut shows_parent = rank.is_some() || routing.is_upward();
        let is_originated = view.find_originator().is_some_and(Attribution::is_node);
        if is_originated {
            let coap_port = packet.coap.as_ref().and(packet.udp.as_ref()).map(|udp| udp.src_port);
            state.responder.coap_port = coap_port.or(state.responder.coap_port);
            state.responder.implements_nd |= packet.nd.is_some();
        }
        let routed_destination = view.dst().filter(|dst| !dst.is_multicast() && !view.is_link_local());
        if is_originated && routed_destination.is_some() {
            (state.routed_source, shows_parent) = (view.src(), true);
        }
        state.is_detached &= !shows_parent;
        // A root has no default route, so it can reach one node and not another.
        let has_default_route = routing.is_below_root(sender);
        if let Some(destination) = routed_destination.filter(|_| !has_default_route) {
            self.route_times.push((sender, interface_id(destination)), packet.time);
        }
        let routed_source = state.routed_source;
        let has_route = |request: &Request| {
            routed_source == Some(request.destination)
                && if has_default_route { shows_parent } else { routed_destination == Some(request.source) }
        };
        state.responder.record_route(sender, has_route, context);
    }

    fn record_response(&mut self, view: PacketView<'_>, sender: NodeId, context: &mut RuleContext<'_>) {
        let state = self.nodes.entry(sender);
        let fragment = view.packet.fragment().filter(|_| view.ipv6().is_none());
        if view.ipv6().is_some() {
            state.undecoded_datagram = None;
        }
        if state.responder.latest_request().is_some() && may_explain_missing_response(view, state) {
            // The last fragment shows whether the datagram is a response.
            match fragment {
                Some(fragment) => state.undecoded_datagram = Some((fragment.size, fragment.tag)),
                None => state.responder.discard_requests(sender, context),
            }
            return;
        }
        for &kind in classify_response(view) {
            let (message_id, source) = (find_message_id(view.packet), view.source_node());
            if let Some(source) = source {
                self.nodes.entry(source).responder.record_response(source, kind, message_id, context);
            }
            // The response may have a wrong source address.
            let responder = &mut self.nodes.entry(sender).responder;
            if source != Some(sender)
                && view.network.routing.previous_hop().is_none()
                && (source.is_none() || responder.find_request(kind, message_id).is_some())
            {
                responder.record_response(sender, kind, message_id, context);
            }
        }
    }
}

/// Whether a packet from the node may be an undecoded response, or shows that it rejects or forwards the requests.
fn may_explain_missing_response(view: PacketView<'_>, state: &NodeState) -> bool {
    let packet = view.packet;
    if view.dst().is_some_and(|dst| state.responder.latest_request().is_some_and(|request| request.destination == dst))
    {
        return true;
    }
    match (&packet.icmpv6, &packet.udp) {
        (Some(icmpv6), _) => is_error_message(icmpv6) && view.source_node() == view.observed.sender,
        (None, Some(_)) => !packet.errors.is_empty(),
        (None, None) => view.packet.fragment().is_none_or(|part| usize::from(part.size) <= state.max_response_size),
    }
}
