//! Echo replies (RFC 4443 §4.2).

use std::net::Ipv6Addr;

use dissector::packet::{Kind, UNIVERSAL_LOCAL_BIT, interface_id};

use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::has_complete_addresses;
use crate::model::{NodeId, PerNode};
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::history::{BoundedHistories, compute_digest};
use crate::rules::packet_view::PacketView;

rules! {
    ID_AND_SEQUENCE: Must Absence(Gapless) "echo.reply-repeats-numbers" "RFC 4443 §4.2"
        "An echo reply has the identifier and sequence number of its request."
        (identifier, sequence, expected_identifier, expected_sequence);
    DATA: Must Absence(Gapless) "echo.reply-repeats-data" "RFC 4443 §4.2"
        "An echo reply contains the complete, unmodified data of its request." (length, expected_length);
    SOURCE: Must Absence(Gapless) "echo.reply-from-address-asked" "RFC 4443 §4.2"
        "The source of a reply to a unicast echo request is the destination of that request."
        (observed: Ipv6, expected: Ipv6);
    UNICAST_SOURCE: Must Direct "echo.reply-from-unicast" "RFC 4443 §4.2"
        "The source of an echo reply is a unicast address, also if the request was multicast." (observed: Ipv6);
    DESTINATION: Must Absence(Gapless) "echo.reply-to-requester" "RFC 4443 §4.2"
        "The destination of an echo reply is the source of its request." (observed: Ipv6, expected: Ipv6);
    SOLICITED: Must Repeated(Clustered) "echo.reply-not-answered" "RFC 4443 §4.2"
        "A node sends an echo reply in response to an echo request, not in response to another reply."
        (identifier, sequence);
}

/// The responder key for requests to any multicast address.
const MULTICAST_RESPONDER: u64 = 0;
const MAX_REQUEST_COUNT: usize = 32;

/// The interface identifiers of the requester and the responder.
type Endpoints = (u64, u64);

fn build_endpoints(requester: Ipv6Addr, responder: Ipv6Addr) -> Endpoints {
    let responder_key =
        if responder.is_multicast() { MULTICAST_RESPONDER } else { interface_id(responder) | UNIVERSAL_LOCAL_BIT };
    (interface_id(requester), responder_key)
}

#[derive(Default)]
pub(super) struct EchoRules {
    requests: BoundedHistories<Endpoints, EchoRecord, MAX_REQUEST_COUNT>,
    /// The endpoints of the latest request to each node, to find a reply with another interface identifier.
    latest_endpoints: PerNode<Option<Endpoints>>,
}

#[derive(Clone, Copy)]
struct EchoRecord {
    identifier: u16,
    sequence: u16,
    data_digest: u64,
    data_length: usize,
    requester: Ipv6Addr,
    responder: Ipv6Addr,
    /// Whether the addresses have their real prefixes.
    has_complete_addresses: bool,
    has_response: bool,
    /// The latest captured hop, and its sender.
    frame_ref: FrameRef,
    sender: Option<NodeId>,
}

impl EchoRecord {
    fn has_same_numbers(&self, other: &Self) -> bool {
        (self.identifier, self.sequence) == (other.identifier, other.sequence)
    }

    /// Whether `reply` can belong to an earlier request of this series, or to another series.
    fn may_follow_request_of(&self, reply: &Self) -> bool {
        if self.identifier == reply.identifier {
            self.sequence.wrapping_sub(reply.sequence).cast_signed() > 0
        } else {
            self.identifier != reply.identifier.swap_bytes()
                && (self.sequence, self.data_digest) != (reply.sequence, reply.data_digest)
        }
    }

    fn is_recent(&self, view: PacketView<'_>) -> bool {
        view.is_within(ASSUMPTIONS.max_queue_delay, self.frame_ref)
    }
}

impl EchoRules {
    pub(super) fn observe_packet(&mut self, view: PacketView<'_>, context: &mut RuleContext<'_>) {
        let (Some(icmpv6), Some(src), Some(dst)) = (&view.packet.icmpv6, view.src(), view.dst()) else { return };
        let (Some(identifier), Some(sequence), Some(data)) = (icmpv6.identifier, icmpv6.sequence, &icmpv6.data) else {
            return;
        };
        let is_request = view.packet.kind == Kind::EchoRequest;
        let (requester, responder) = if is_request { (src, dst) } else { (dst, src) };
        let endpoints = build_endpoints(requester, responder);
        let echo = EchoRecord {
            identifier,
            sequence,
            data_digest: compute_digest(data),
            data_length: data.len(),
            requester,
            responder,
            has_complete_addresses: has_complete_addresses(view.packet),
            has_response: false,
            frame_ref: view.frame_ref(),
            sender: view.observed.sender,
        };
        if is_request {
            self.record_request(view, endpoints, echo);
        } else {
            self.check_reply(view, endpoints, &echo, context);
        }
    }

    /// Stores each request once, with the frame of its latest hop.
    fn record_request(&mut self, view: PacketView<'_>, endpoints: Endpoints, echo: EchoRecord) {
        let is_same_request = |stored: &&mut EchoRecord| {
            stored.has_same_numbers(&echo)
                && (stored.data_digest, stored.responder) == (echo.data_digest, echo.responder)
                && (stored.requester.is_unicast_link_local() == echo.requester.is_unicast_link_local())
                && stored.is_recent(view)
        };
        match self.requests.iter_mut(&endpoints).find(is_same_request) {
            Some(stored) => *stored = echo,
            None => self.requests.push(endpoints, echo),
        }
        // An address that belongs to no known node may be an anycast address, whose replies have another source.
        if let Some(node) = view.network.routing.find_address_owner(echo.responder, &view.network.link)
            && !echo.responder.is_multicast()
        {
            *self.latest_endpoints.entry(node) = Some(endpoints);
        }
    }

    fn check_reply(
        &mut self,
        view: PacketView<'_>,
        endpoints: Endpoints,
        reply: &EchoRecord,
        context: &mut RuleContext<'_>,
    ) {
        check_unicast_source(view, reply.responder, context);
        let source = view.find_message_source();
        if let Some(source) = source
            && self.check_reflected_reply(view, source, endpoints, reply, context)
        {
            return;
        }
        if self.has_better_request_elsewhere(view, endpoints, reply) {
            context.skip_check(&DATA, "the reply matches a request between other addresses");
        } else if let Some(request) = self.find_request(endpoints, reply) {
            let Some(source) = source else { return view.skip_unattributed_check(&DATA, context) };
            self.compare_with_request(view, source, endpoints, [&request, reply], context);
        } else if let Some((sender, endpoints, request)) = self.find_request_to_sender(view, endpoints.0, reply) {
            // If the source address is unknown, a router may be forwarding the reply to a request that was missed.
            let coverage =
                CoverageQuery::since(request.frame_ref.time).unless(source.is_some_and(Attribution::is_node));
            if context.require_coverage(&SOURCE, coverage, CoverageLevel::Gapless) {
                self.compare_with_request(view, sender, endpoints, [&request, reply], context);
            }
        } else if let Some(source) = source {
            if let Some(request) = self.find_request_from_other_requester(view, endpoints, reply) {
                check_destination(source, [&request, reply], context);
            }
            self.check_unmatched_reply(view, source, endpoints, reply, context);
        }
    }

    /// Returns whether `reply` has no request, and repeats a reply that its source has just received.
    fn check_reflected_reply(
        &self,
        view: PacketView<'_>,
        source: Attribution,
        endpoints: Endpoints,
        reply: &EchoRecord,
        context: &mut RuleContext<'_>,
    ) -> bool {
        let is_match = |request: &EchoRecord| request.data_digest == reply.data_digest && request.is_recent(view);
        if self.find_request(endpoints, reply).is_some_and(|request| is_match(&request)) {
            context.record_pass(&SOLICITED, source.subject);
            return false;
        }
        let own_request = self.find_request(build_endpoints(reply.responder, reply.requester), reply);
        let Some(request) = own_request.filter(|request| request.has_response && is_match(request)) else {
            return false;
        };
        // Two nodes can send equal requests to each other.
        let coverage = CoverageQuery::since(request.frame_ref.time - ASSUMPTIONS.max_response_delay);
        if context.require_coverage(&SOLICITED, coverage, CoverageLevel::Lossless) {
            context.check_repeated(&SOLICITED, source, false, || {
                violation!(
                    "echo reply ({identifier}, {sequence}) repeats the reply to the node's own request in frame \
                     {request}; expected no response to a reply",
                    identifier = reply.identifier, sequence = reply.sequence; request = request.frame_ref.frame
                )
            });
        }
        true
    }

    /// Whether the request between `endpoints` has other data than `reply`, and the latest request to the node that
    /// sends the reply has the same.
    fn has_better_request_elsewhere(&self, view: PacketView<'_>, endpoints: Endpoints, reply: &EchoRecord) -> bool {
        let has_same_data = |request: &EchoRecord| request.data_digest == reply.data_digest;
        let nodes = view.source_node().into_iter().chain(view.observed.sender);
        let mut other_requests =
            nodes.filter_map(|node| self.find_request((*self.latest_endpoints.get(node)?)?, reply));
        self.find_request(endpoints, reply).is_some_and(|request| !has_same_data(&request))
            && other_requests.any(|request| has_same_data(&request) && request.is_recent(view))
    }

    /// Finds an outstanding request to the reply's source that differs from `reply` only in the requester.
    fn find_request_from_other_requester(
        &self,
        view: PacketView<'_>,
        (requester_key, responder_key): Endpoints,
        reply: &EchoRecord,
    ) -> Option<EchoRecord> {
        // Some stacks do not invert the U/L bit, so an elided address can differ in it.
        let endpoints = (*self.latest_endpoints.get(view.source_node()?)?)
            .filter(|latest| latest.1 == responder_key && latest.0 ^ requester_key != UNIVERSAL_LOCAL_BIT)?;
        let is_outstanding = |request: &EchoRecord| {
            !request.has_response && request.data_digest == reply.data_digest && request.is_recent(view)
        };
        self.find_request(endpoints, reply).filter(is_outstanding)
    }

    /// The unicast and multicast requests that a reply between `endpoints` can belong to.
    fn list_requests(&self, endpoints: Endpoints) -> impl Iterator<Item = &EchoRecord> {
        self.requests.iter(&endpoints).chain(self.requests.iter(&(endpoints.0, MULTICAST_RESPONDER)))
    }

    /// Of the requests with the numbers of `reply`, the one that it matches best.
    fn find_request(&self, endpoints: Endpoints, reply: &EchoRecord) -> Option<EchoRecord> {
        let match_score = |request: &&EchoRecord| {
            let allows_source = request.responder == reply.responder || request.responder.is_multicast();
            let has_same_data = request.data_digest == reply.data_digest;
            (has_same_data, allows_source, request.requester == reply.requester, request.frame_ref.frame)
        };
        self.list_requests(endpoints).filter(|request| request.has_same_numbers(reply)).max_by_key(match_score).copied()
    }

    /// Finds an outstanding request to the frame's sender that differs from `reply` only in the interface identifier.
    fn find_request_to_sender(
        &self,
        view: PacketView<'_>,
        requester_key: u64,
        reply: &EchoRecord,
    ) -> Option<(Attribution, Endpoints, EchoRecord)> {
        let sender = view.observed.sender.filter(|sender| {
            view.network.routing.previous_hop().is_none() && view.source_node().is_none_or(|source| source == *sender)
        })?;
        let endpoints = (requester_key, (*self.latest_endpoints.get(sender)?)?.1);
        let request = self.find_request(endpoints, reply)?;
        let is_outstanding = !request.has_response && request.data_digest == reply.data_digest;
        is_outstanding.then(|| (view.attribute_to(sender), endpoints, request))
    }

    fn compare_with_request(
        &mut self,
        view: PacketView<'_>,
        source: Attribution,
        endpoints: Endpoints,
        [request, reply]: [&EchoRecord; 2],
        context: &mut RuleContext<'_>,
    ) {
        if !request.is_recent(view) {
            return context.skip_check(&DATA, "the request of the reply was not captured");
        }
        context.record_pass(&ID_AND_SEQUENCE, source.subject);
        let matching_count = self.list_requests(endpoints).filter(|other| other.has_same_numbers(reply)).count();
        let reuses_numbers = matching_count > 1 || request.has_response;
        // A requester that increments its sequence number has not sent an uncaptured request with the same number.
        let increments_sequence = !reuses_numbers && self.list_requests(endpoints).nth(1).is_some();
        let coverage =
            CoverageQuery::since(request.frame_ref.time).sent_by_known(request.sender).unless(increments_sequence);
        let is_checkable = |rule, is_satisfied: bool, context: &mut RuleContext<'_>| {
            is_satisfied || !reuses_numbers || context.require_coverage(rule, coverage, CoverageLevel::Gapless)
        };
        let has_same_data = request.data_digest == reply.data_digest;
        if is_checkable(&DATA, has_same_data, context) {
            context.check_absence(&DATA, source, has_same_data, coverage, || {
                violation!(
                    "echo reply data ({length} bytes) differs from the request; expected the {expected_length} bytes \
                     of frame {request}",
                    length = reply.data_length, expected_length = request.data_length; request = request.frame_ref.frame
                )
            });
        }
        check_destination(source, [request, reply], context);
        let (observed, expected) = (reply.responder, request.responder);
        let has_known_prefixes = request.has_complete_addresses && reply.has_complete_addresses;
        if expected.is_multicast() {
            return;
        }
        if !has_known_prefixes && interface_id(observed) == interface_id(expected) {
            context.skip_check(&SOURCE, "the compression context of an address is unknown");
        } else if is_checkable(&SOURCE, observed == expected, context) {
            context.check_absence(&SOURCE, source, observed == expected, coverage, || {
                violation!(
                    "echo reply source is {observed}; expected {expected} (destination of the request in frame \
                     {request})",
                    observed, expected; request = request.frame_ref.frame
                )
            });
        }
        self.requests
            .iter_mut(&endpoints)
            .filter(|stored| stored.frame_ref.frame == request.frame_ref.frame)
            .for_each(|stored| stored.has_response = true);
    }

    /// A reply without a captured request is a violation only if a request is outstanding and none can be missing.
    fn check_unmatched_reply(
        &self,
        view: PacketView<'_>,
        source: Attribution,
        endpoints: Endpoints,
        reply: &EchoRecord,
        context: &mut RuleContext<'_>,
    ) {
        let latest = self.list_requests(endpoints).max_by_key(|request| request.frame_ref.frame);
        let may_be_evicted = [endpoints, (endpoints.0, MULTICAST_RESPONDER)]
            .iter()
            .any(|key| self.requests.iter(key).nth(MAX_REQUEST_COUNT - 1).is_some_and(|oldest| oldest.is_recent(view)));
        let Some(request) =
            latest.filter(|request| !request.has_response && request.is_recent(view) && !may_be_evicted)
        else {
            return context.skip_check(&ID_AND_SEQUENCE, "the request of the reply was not captured");
        };
        let since = if request.may_follow_request_of(reply) {
            view.packet.time - ASSUMPTIONS.max_queue_delay
        } else {
            request.frame_ref.time
        };
        let coverage = CoverageQuery::since(since).sent_by_known(request.sender);
        if context.require_coverage(&ID_AND_SEQUENCE, coverage, CoverageLevel::Gapless) {
            context.check_absence(&ID_AND_SEQUENCE, source, false, coverage, || {
                violation!(
                    "echo reply identifier and sequence number are ({identifier}, {sequence}); expected \
                     ({expected_identifier}, {expected_sequence}) (request in frame {request})",
                    identifier = reply.identifier, sequence = reply.sequence,
                    expected_identifier = request.identifier, expected_sequence = request.sequence;
                    request = request.frame_ref.frame
                )
            });
        }
    }
}

/// No node has such a source address, so only a packet that no router forwards identifies its originator.
fn check_unicast_source(view: PacketView<'_>, observed: Ipv6Addr, context: &mut RuleContext<'_>) {
    let Some(sender) = view.sender().filter(|_| view.network.routing.previous_hop().is_none()) else { return };
    let is_unicast = !observed.is_multicast() && !observed.is_unspecified();
    let is_on_link = view.dst().is_some_and(|dst| dst.is_unicast_link_local())
        && view.packet.lowpan.as_ref().is_some_and(|lowpan| lowpan.mesh.is_none());
    let coverage =
        CoverageQuery::since(view.packet.time - ASSUMPTIONS.max_queue_delay).unless(is_unicast || is_on_link);
    if context.require_coverage(&UNICAST_SOURCE, coverage, CoverageLevel::Gapless) {
        context.check_direct(&UNICAST_SOURCE, sender, is_unicast, || {
            violation!("echo reply source is {observed}; expected a unicast address of the node", observed)
        });
    }
}

/// A reply to another address can belong to an equal request that was not captured.
fn check_destination(source: Attribution, [request, reply]: [&EchoRecord; 2], context: &mut RuleContext<'_>) {
    let (observed, expected) = (reply.requester, request.requester);
    if observed == expected {
        return context.record_pass(&DESTINATION, source.subject);
    }
    if !request.has_complete_addresses || !reply.has_complete_addresses {
        return context.skip_check(&DESTINATION, "the compression context of an address is unknown");
    }
    let coverage = CoverageQuery::since(request.frame_ref.time - ASSUMPTIONS.max_queue_delay);
    if context.require_coverage(&DESTINATION, coverage, CoverageLevel::Gapless) {
        context.check_absence(&DESTINATION, source, false, coverage, || {
            violation!(
                "echo reply destination is {observed}; expected {expected} (source of the request in frame {request})",
                observed, expected; request = request.frame_ref.frame
            )
        });
    }
}
