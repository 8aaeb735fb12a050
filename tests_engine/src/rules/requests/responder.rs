//! The requests that one node has acknowledged, and its obligations to respond.

use std::collections::VecDeque;
use std::net::Ipv6Addr;

use dissector::Address;
use frame::Timestamp;

use super::message::RequestKind;
use crate::findings::{ASSUMPTIONS, FindingValue, Obligation, Rule, Violation, violation};
use crate::model::NodeId;
use crate::rules::attribution::{Attribution, FrameRef};
use crate::rules::context::RuleContext;
use crate::rules::health::requests::REQUEST_ANSWERED;
use crate::rules::trigger::Trigger;

rules! {
    ECHO: Must Obligation(Lossless, Clustered) "echo.request-answered" "RFC 4443 §4.1"
        "A node that acknowledges echo requests to its address replies to them."
        (destination: Ipv6, request_count, request: Text, expected: Text, scope: Text, peer: Address);
    COAP: Must Obligation(Lossless, Clustered) "coap.confirmable-answered" "RFC 7252 §4.2"
        "A CoAP endpoint acknowledges or rejects the confirmable messages that it receives."
        (destination: Ipv6, request_count, request: Text, expected: Text, scope: Text, peer: Address);
    ND: Must Obligation(Lossless, Clustered) "nd.solicitation-answered" "RFC 4861 §7.2.4; RFC 6775 §6.5"
        "A node responds to unicast Neighbor Solicitations for its address, with or without a registration."
        (destination: Ipv6, request_count, request: Text, expected: Text, scope: Text, peer: Address);
}

static ALL_RULES: [&Rule<Obligation>; 4] = [&ECHO, &COAP, &ND, REQUEST_ANSWERED];

const MAX_REQUEST_COUNT: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub kind: RequestKind,
    pub message_id: Option<(u16, u16)>,
    pub source: Ipv6Addr,
    pub destination: Ipv6Addr,
    /// The node that has the address `source`.
    pub peer: Option<Address>,
    pub destination_port: Option<u16>,
    pub is_fragmented: bool,
    pub frame_ref: FrameRef,
}

impl Request {
    pub fn is_routed(&self) -> bool {
        !self.source.is_unicast_link_local() || !self.destination.is_unicast_link_local()
    }

    /// A bug can affect the requests of one scope only.
    fn scope(&self) -> &'static str {
        match (self.is_routed(), self.is_fragmented) {
            (false, false) => "link-local",
            (false, true) => "fragmented link-local",
            (true, false) => "routed",
            (true, true) => "fragmented routed",
        }
    }

    fn describe_violation(&self, request_count: usize) -> Violation {
        violation!(
            "{scope} {request} to {destination} is acknowledged and gets no response; expected {expected}",
            destination = self.destination,
            request = self.kind.name(),
            expected = self.kind.response_name(),
            scope = self.scope(),
            peer = self.peer,
            request_count,
        )
    }
}

#[derive(Default)]
pub(super) struct Responder {
    /// The latest request and its first attempt, until it is acknowledged.
    pub unacked_request: Option<(Request, u64)>,
    /// The source port of the latest CoAP message that the node originated.
    pub coap_port: Option<u16>,
    /// Whether the node has originated a neighbour discovery message.
    pub implements_nd: bool,
    /// The latest acknowledged requests, newest first.
    recent_requests: VecDeque<Request>,
    /// Routed requests whose obligation starts when a packet shows that the node has their destination and a route.
    unroutable_requests: Vec<Request>,
    has_sent_echo_reply: bool,
}

impl Responder {
    pub fn latest_request(&self) -> Option<&Request> {
        self.recent_requests.front()
    }

    /// The clauses of a protocol do not apply to a node that may not implement it.
    fn select_rule(&self, kind: RequestKind, port: Option<u16>) -> &'static Rule<Obligation> {
        match kind {
            RequestKind::Echo => &ECHO,
            RequestKind::CoapRequest | RequestKind::CoapResponse if self.coap_port == port => &COAP,
            RequestKind::Solicitation if self.implements_nd => &ND,
            _ => REQUEST_ANSWERED,
        }
    }

    pub fn record_request(&mut self, node: NodeId, request: Request, context: &mut RuleContext<'_>) {
        self.recent_requests.truncate(MAX_REQUEST_COUNT - 1);
        self.recent_requests.push_front(request);
        if !request.is_routed() {
            self.expect_response(node, &request, context);
        } else if self.unroutable_requests.len() < MAX_REQUEST_COUNT {
            self.unroutable_requests.push(request);
        }
    }

    /// Starts the obligations of the requests for which `has_route` holds.
    pub fn record_route(&mut self, node: NodeId, has_route: impl Fn(&Request) -> bool, context: &mut RuleContext<'_>) {
        while let Some(index) = self.unroutable_requests.iter().position(&has_route) {
            let request = self.unroutable_requests.remove(index);
            self.expect_response(node, &request, context);
        }
    }

    /// The requests of one scope share a key, so each violation is a whole timeout without a response. For a node
    /// that has never sent an echo reply, each echo request counts.
    fn expect_response(&self, node: NodeId, request: &Request, context: &mut RuleContext<'_>) {
        let rule = self.select_rule(request.kind, request.destination_port);
        let frame = (request.kind == RequestKind::Echo && !self.has_sent_echo_reply).then_some(request.frame_ref.frame);
        let trigger = Trigger::new(node, request.frame_ref, ASSUMPTIONS.max_queue_delay);
        let request_count = context.count_unanswered_requests(rule, node) + 1;
        context.expect_reaction(rule, trigger.with_key((request.kind, request.scope(), frame)), || {
            request.describe_violation(request_count)
        });
    }

    pub fn find_request(&self, kind: RequestKind, message_id: Option<(u16, u16)>) -> Option<&Request> {
        let has_id = |request: &&Request| (request.kind, request.message_id) == (kind, message_id);
        message_id.and_then(|_| self.recent_requests.iter().find(has_id))
    }

    /// A response whose request is unknown counts for every scope.
    pub fn record_response(
        &mut self,
        node: NodeId,
        kind: RequestKind,
        message_id: Option<(u16, u16)>,
        context: &mut RuleContext<'_>,
    ) {
        let is_first_echo_reply = kind == RequestKind::Echo && !std::mem::replace(&mut self.has_sent_echo_reply, true);
        let scope = self.find_request(kind, message_id).filter(|_| !is_first_echo_reply).map(Request::scope);
        let is_ambiguous = self
            .recent_requests
            .iter()
            .any(|request| (request.kind, request.message_id) == (kind, message_id) && Some(request.scope()) != scope);
        let scope = scope.filter(|_| !is_ambiguous);
        self.unroutable_requests
            .retain(|request| request.kind != kind || scope.is_some_and(|scope| scope != request.scope()));
        let values = [("request", FindingValue::from(kind.name())), ("scope", scope.into())];
        let class = if scope.is_some() { &values[..] } else { &values[..1] };
        // The rule of an earlier request depends on what the node had sent by then.
        for rule in ALL_RULES {
            context.discard_requests(rule, node, class);
        }
        if kind == RequestKind::Echo || self.recent_requests.iter().any(|request| request.kind == kind) {
            context.record_response(self.select_rule(kind, self.coap_port), node, class);
        }
    }

    /// Discards all unanswered requests, after a frame that may explain them.
    pub fn discard_requests(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        self.unroutable_requests.clear();
        for rule in ALL_RULES {
            context.discard_requests(rule, node, &[]);
        }
    }

    /// Skips the requests since `time`, when the node's queue may have been full.
    pub fn record_congestion(&mut self, node: NodeId, time: Timestamp, context: &mut RuleContext<'_>) {
        self.unroutable_requests.retain(|request| request.frame_ref.time < time);
        for rule in ALL_RULES {
            context.skip_congested_requests(rule, node, time);
        }
    }

    /// A node that has no route cannot respond to the routed requests.
    pub fn record_route_loss(&mut self, node: NodeId, context: &mut RuleContext<'_>) {
        if self.recent_requests.iter().any(Request::is_routed) {
            self.discard_requests(node, context);
        }
    }

    /// Evaluates the last requests of a node that has never sent an echo reply.
    pub fn finish(&self, node: NodeId, context: &mut RuleContext<'_>) {
        if self.has_sent_echo_reply {
            return;
        }
        context.shorten_timeouts(&ECHO, node);
        let requests = self.unroutable_requests.iter().filter(|request| request.kind == RequestKind::Echo);
        let request_count = requests.clone().count();
        if request_count >= ASSUMPTIONS.persistent_count as usize && context.count_unanswered_requests(&ECHO, node) == 0
        {
            for request in requests {
                let attribution = Attribution::new(node, request.frame_ref);
                context.defer_violation(&ECHO, attribution, request.describe_violation(request_count));
            }
            context.report_unconfirmed(&ECHO, node, "no packet shows that the node has this address and a route");
        }
    }
}
