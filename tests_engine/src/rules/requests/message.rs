//! The requests that require a response, and the messages that count as one.

use dissector::Packet;
use dissector::packet::{CoapType, CojpMessage, Kind, OscoreStatus};

use crate::rules::nd::ON_LINK_HOP_LIMIT;
use crate::rules::packet_view::PacketView;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RequestKind {
    Echo,
    CoapRequest,
    /// A separate response or a notification that is confirmable.
    CoapResponse,
    Solicitation,
    /// A solicitation whose target is the registered address (RFC 8505 §5.5).
    Registration,
    /// The registrar responds to it, and a proxy forwards it.
    JoinRequest,
    /// A proxy forwards it to the pledge.
    JoinResponse,
}

impl RequestKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Echo => "echo request",
            Self::CoapRequest => "confirmable CoAP request",
            Self::CoapResponse => "confirmable CoAP response",
            Self::Solicitation => "Neighbor Solicitation",
            Self::Registration => "address registration",
            Self::JoinRequest => "Join Request",
            Self::JoinResponse => "Join Response",
        }
    }

    pub fn response_name(self) -> &'static str {
        match self {
            Self::Echo => "an echo reply",
            Self::CoapRequest | Self::CoapResponse => "a CoAP Acknowledgement or Reset",
            Self::Solicitation | Self::Registration => "a Neighbor Advertisement",
            Self::JoinRequest => "a Join Response, or the forwarded request",
            Self::JoinResponse => "the response to be forwarded to the pledge",
        }
    }
}

/// The kind of request that the packet is, if its destination must respond.
pub(super) fn classify_request(view: PacketView<'_>) -> Option<RequestKind> {
    let packet = view.packet;
    if packet.kind == Kind::EchoRequest {
        return Some(RequestKind::Echo);
    }
    if let Some(cojp) = &packet.cojp {
        // A stateless proxy sends no ACK, and a registrar drops a request that it cannot verify (RFC 9031 §7.3.2).
        let is_protected = packet.oscore.as_ref().is_some_and(|oscore| oscore.status != OscoreStatus::WrongKey);
        return match cojp.message {
            CojpMessage::JoinRequest if is_protected => Some(RequestKind::JoinRequest),
            CojpMessage::JoinResponse if !view.is_link_local() => Some(RequestKind::JoinResponse),
            _ => None,
        };
    }
    if let Some(coap) = &packet.coap {
        // A server may drop an OSCORE request that it cannot verify, and a proxy may wait for its server.
        let is_plain = packet.oscore.is_none() && coap.proxy_scheme.is_none();
        let kind = if coap.code.class() == 0 { RequestKind::CoapRequest } else { RequestKind::CoapResponse };
        return (coap.r#type == CoapType::Confirmable && is_plain).then_some(kind);
    }
    let nd = packet.nd.as_ref().filter(|_| packet.kind == Kind::NeighborSolicitation)?;
    if (view.ipv6()?.hop_limit, packet.icmpv6.as_ref()?.code) != (ON_LINK_HOP_LIMIT, 0) {
        None
    } else if nd.target == view.dst() {
        Some(RequestKind::Solicitation)
    } else {
        (nd.registration.is_some() && nd.src_link_address.is_some()).then_some(RequestKind::Registration)
    }
}

/// The kinds of request to which the packet can be the response.
pub(super) fn classify_response(view: PacketView<'_>) -> &'static [RequestKind] {
    match (view.packet.kind, &view.packet.coap) {
        (Kind::EchoReply, _) => &[RequestKind::Echo],
        (Kind::NeighborAdvertisement, _) => &[RequestKind::Solicitation, RequestKind::Registration],
        (_, Some(coap)) if view.packet.cojp.is_some() && coap.is_request() && !view.is_link_local() => {
            &[RequestKind::JoinRequest]
        }
        (_, Some(coap)) if view.packet.cojp.is_some() && !coap.is_request() => {
            &[RequestKind::JoinRequest, RequestKind::JoinResponse]
        }
        (_, Some(coap)) if matches!(coap.r#type, CoapType::Acknowledgement | CoapType::Reset) => {
            &[RequestKind::CoapRequest, RequestKind::CoapResponse]
        }
        _ => &[],
    }
}

/// The fields that a response repeats from its request.
pub(super) fn find_message_id(packet: &Packet) -> Option<(u16, u16)> {
    match &packet.coap {
        Some(coap) => packet.cojp.is_none().then_some((0, coap.message_id)),
        None => packet.icmpv6.as_ref().and_then(|icmpv6| icmpv6.identifier.zip(icmpv6.sequence)),
    }
}
