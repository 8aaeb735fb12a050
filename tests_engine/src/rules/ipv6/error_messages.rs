//! ICMPv6 error messages (RFC 4443 §2.4).

use std::net::Ipv6Addr;

use dissector::packet::Icmpv6;

use super::{ICMPV6_PROTOCOL, error_fields};
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, violation};
use crate::model::routing::{PacketOrigin, has_complete_addresses};
use crate::rules::attribution::Attribution;
use crate::rules::context::RuleContext;
use crate::rules::packet_view::PacketView;

rules! {
    QUOTE: Must Direct "icmpv6.error-quotes-packet" "RFC 4443 §2.4 (c)"
        "An error message contains the whole invoking packet if that fits in 1280 bytes."
        (observed, expected, first_byte);
    ALLOWED: Must Direct "icmpv6.error-allowed" "RFC 4443 §2.4 (e)"
        "No error message is sent for an error message, a Redirect, a multicast packet or a packet without a unicast \
         source." (error_type, invoking_packet: Text);
    DESTINATION: Must Direct "icmpv6.error-sent-to-source" "RFC 4443 §3"
        "An error message is sent to the source of the packet that it quotes." (observed: Ipv6, expected: Ipv6);
    RECEIVED: Must Repeated(Clustered) "icmpv6.error-quotes-received-packet" "RFC 4443 §2.4 (c), §3"
        "An error message quotes the packet that caused it, and not an earlier one." (observed, expected);
    EXPIRED: Must Repeated(Clustered) "icmpv6.time-exceeded-only-if-expired" "RFC 4443 §3.3"
        "A router reports an exceeded hop limit only for a packet whose hop limit is 0 or 1." (observed);
}

pub(super) const IPV6_VERSION: u8 = 6;
pub(in crate::rules) const IPV6_HEADER_LENGTH: usize = 40;
const PAYLOAD_LENGTH_OFFSET: u32 = 4;
const HOP_LIMIT_OFFSET: usize = 7;
pub(super) const SRC_OFFSET: usize = 8;
pub(super) const DST_OFFSET: usize = 24;
/// Every node reassembles a packet of this size (RFC 8200 §5).
pub(in crate::rules) const MIN_MTU: usize = 1280;
/// The Hop-by-Hop Options, Routing and Destination Options headers.
const VARIABLE_LENGTH_HEADERS: [u8; 3] = [0, 43, 60];
pub(in crate::rules) const PACKET_TOO_BIG: u8 = 2;
pub(super) const TIME_EXCEEDED: u8 = 3;
pub(super) const HOP_LIMIT_EXCEEDED: u8 = 0;
pub(super) const REASSEMBLY_TIME_EXCEEDED: u8 = 1;
const UDP_PROTOCOL: u8 = 17;
pub(super) const PARAMETER_PROBLEM: u8 = 4;
const UNRECOGNIZED_OPTION: u8 = 2;
const FIRST_INFORMATIONAL_TYPE: u8 = 128;
const REDIRECT: u8 = 137;

/// Whether `icmpv6` is one of the four error messages of RFC 4443.
pub(in crate::rules) fn is_error_message(icmpv6: &Icmpv6) -> bool {
    (1..=PARAMETER_PROBLEM).contains(&icmpv6.r#type)
}

/// Whether a compressed packet can start with `byte`: IPv6, HC1, IPHC, a 6LoRH or a page switch.
fn is_lowpan_dispatch(byte: u8) -> bool {
    matches!(byte, 0x41 | 0x42 | 0x60..=0xbf | 0xf0..=0xff)
}

pub(in crate::rules) fn check_error_message(view: PacketView<'_>, icmpv6: &Icmpv6, context: &mut RuleContext<'_>) {
    let (Some(quote), Some(ipv6)) = (icmpv6.data.as_deref().filter(|_| is_error_message(icmpv6)), view.ipv6()) else {
        return;
    };
    let originator = error_fields::check_fields(view, icmpv6, quote, context);
    let Some(source) = originator.or_else(|| view.find_message_source()) else {
        return view.skip_unattributed_check(&QUOTE, context);
    };
    if let Some(&first_byte) = quote.first().filter(|first| *first >> 4 != IPV6_VERSION) {
        if is_lowpan_dispatch(first_byte) {
            return context.skip_check(&QUOTE, "the invoking packet is not quoted as uncompressed IPv6");
        }
        return context.check_direct(&QUOTE, source, false, || {
            violation!("quoted packet starts with {first_byte:#04x}; expected its IPv6 header", first_byte)
        });
    }
    let (observed, expected) = (quote.len(), read_packet_length(quote));
    let message_length = IPV6_HEADER_LENGTH + usize::from(ipv6.payload_length);
    let missing_length = expected.saturating_sub(observed);
    if missing_length == 0 || message_length >= MIN_MTU {
        context.record_pass(&QUOTE, source.subject);
    } else if message_length + missing_length > MIN_MTU {
        context.skip_check(&QUOTE, "the invoking packet does not fit, and the sender may reserve bytes for headers");
    } else if icmpv6.pointer != Some(PAYLOAD_LENGTH_OFFSET) {
        context.check_direct(&QUOTE, source, false, || {
            violation!(
                "error message quotes {observed} bytes of the invoking packet; expected {expected}",
                observed,
                expected
            )
        });
    }
    check_invoking_packet(source, icmpv6, quote, context);
    let Some(quoted_src) = read_address(quote, SRC_OFFSET).filter(|_| has_complete_addresses(view.packet)) else {
        return;
    };
    // `ALLOWED` reports an error for a packet without a unicast source.
    if !quoted_src.is_unspecified() && !quoted_src.is_multicast() {
        context.check_direct(&DESTINATION, source, view.dst() == Some(quoted_src), || {
            violation!(
                "error message is sent to {observed}; expected {expected}, the source of the quoted packet",
                observed = view.dst(),
                expected = quoted_src
            )
        });
    }
    // A root also receives packets from its backbone, and reports a hop limit that is too low for a source route.
    let routing = &view.network.routing;
    if routing.origin() == PacketOrigin::Originated
        && view.observed.sender.is_some_and(|node| routing.is_below_root(node))
    {
        if let (TIME_EXCEEDED, HOP_LIMIT_EXCEEDED, Some(&observed)) =
            (icmpv6.r#type, icmpv6.code, quote.get(HOP_LIMIT_OFFSET))
        {
            check_quoted_hop_limit(view, source, quoted_src, observed, context);
        }
        if (icmpv6.r#type, icmpv6.code) != (TIME_EXCEEDED, REASSEMBLY_TIME_EXCEEDED) {
            check_quote_was_received(view, source, quoted_src, quote, context);
        }
    }
}

/// The quote may contain the inner packet of a tunnel, so the received packets must also have a higher hop limit.
fn check_quoted_hop_limit(
    view: PacketView<'_>,
    source: Attribution,
    quoted_src: Ipv6Addr,
    observed: u8,
    context: &mut RuleContext<'_>,
) {
    let routing = &view.network.routing;
    let arrivals = view.observed.sender.and_then(|node| routing.list_arrivals(node, quoted_src, view.packet.time));
    let lowest_hop_limit = arrivals.and_then(|arrivals| arrivals.map(|arrival| arrival.hop.outer_hop_limit()).min());
    if observed <= 1 || lowest_hop_limit.is_some_and(|hop_limit| hop_limit > 1) {
        context.check_repeated(&EXPIRED, source, observed <= 1, || {
            violation!("Time Exceeded quotes a packet with hop limit {observed}; expected 0 or 1", observed)
        });
    }
}

/// Identifies the quoted packet by its checksum, because a node may remove or change headers before it quotes them.
fn check_quote_was_received(
    view: PacketView<'_>,
    source: Attribution,
    quoted_src: Ipv6Addr,
    quote: &[u8],
    context: &mut RuleContext<'_>,
) {
    let (Some(node), Some(observed)) = (view.observed.sender, find_quoted_checksum(quote)) else { return };
    let list_arrivals = || view.network.routing.list_arrivals(node, quoted_src, view.packet.time).into_iter().flatten();
    if list_arrivals().any(|arrival| arrival.checksum() == Some(observed)) {
        context.record_pass(&RECEIVED, source.subject);
        return context.discard_violations(&RECEIVED, source.subject);
    }
    let is_multicast = read_address(quote, DST_OFFSET).is_none_or(|dst| dst.is_multicast());
    let latest = list_arrivals()
        .last()
        .map(|arrival| (&arrival.hop, arrival.checksum()))
        .filter(|(hop, _)| view.packet.time - hop.time <= ASSUMPTIONS.max_response_delay);
    let Some((arrival, Some(expected))) = latest.filter(|_| !is_multicast) else {
        return context.skip_check(&RECEIVED, "the frame of the invoking packet was not captured or not identified");
    };
    let coverage = CoverageQuery::since(view.packet.time - ASSUMPTIONS.max_response_delay).sent_by(arrival.sender);
    if context.require_coverage(&RECEIVED, coverage, CoverageLevel::Lossless) {
        context.check_repeated(&RECEIVED, source, false, || {
            violation!(
                "error message quotes a packet with checksum {observed:#06x}, which the node did not recently receive; \
                 expected the invoking packet, such as that with checksum {expected:#06x} in frame {arrival}",
                observed, expected; arrival = arrival.frame
            )
        });
    }
}

/// The length that the IPv6 header in `quote` declares, including that header.
pub(super) fn read_packet_length(quote: &[u8]) -> usize {
    let payload_length = if let [_, _, _, _, high, low, ..] = *quote { u16::from_be_bytes([high, low]) } else { 0 };
    IPV6_HEADER_LENGTH + usize::from(payload_length)
}

pub(super) fn read_address(quote: &[u8], offset: usize) -> Option<Ipv6Addr> {
    Some(Ipv6Addr::from(*quote.get(offset..)?.first_chunk::<16>()?))
}

/// The protocol and the message of the packet in `quote`, which can follow extension headers such as the RPL option.
fn find_quoted_message(quote: &[u8]) -> Option<(u8, &[u8])> {
    let (mut next_header, mut rest) = (*quote.get(6)?, quote.get(IPV6_HEADER_LENGTH..)?);
    while VARIABLE_LENGTH_HEADERS.contains(&next_header) {
        let &[following_header, units] = rest.first_chunk()?;
        (next_header, rest) = (following_header, rest.get((usize::from(units) + 1) * 8..)?);
    }
    Some((next_header, rest))
}

pub(super) fn find_quoted_checksum(quote: &[u8]) -> Option<u16> {
    match find_quoted_message(quote)? {
        (ICMPV6_PROTOCOL, &[_, _, high, low, ..]) | (UDP_PROTOCOL, &[_, _, _, _, _, _, high, low, ..]) => {
            Some(u16::from_be_bytes([high, low]))
        }
        _ => None,
    }
}

fn check_invoking_packet(source: Attribution, icmpv6: &Icmpv6, quote: &[u8], context: &mut RuleContext<'_>) {
    let (Some(src), Some(dst)) = (read_address(quote, SRC_OFFSET), read_address(quote, DST_OFFSET)) else { return };
    let is_allowed_for_multicast =
        matches!((icmpv6.r#type, icmpv6.code), (PACKET_TOO_BIG, _) | (PARAMETER_PROBLEM, UNRECOGNIZED_OPTION));
    let invoking_packet = match find_quoted_message(quote) {
        Some((ICMPV6_PROTOCOL, [0..FIRST_INFORMATIONAL_TYPE, ..])) => Some("an error message"),
        Some((ICMPV6_PROTOCOL, [REDIRECT, ..])) => Some("a Redirect"),
        _ if dst.is_multicast() && !is_allowed_for_multicast => Some("a multicast packet"),
        _ => (src.is_unspecified() || src.is_multicast()).then_some("a packet without a unicast source"),
    };
    context.check_direct(&ALLOWED, source, invoking_packet.is_none(), || {
        violation!(
            "ICMPv6 error of type {error_type} was sent for {invoking_packet}; expected no error message",
            error_type = icmpv6.r#type,
            invoking_packet
        )
    });
}
