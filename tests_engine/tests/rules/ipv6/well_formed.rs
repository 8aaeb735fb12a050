//! Decoding errors above the MAC layer.

use dissector::Address;
use dissector::packet::CoapCode;
use std::net::Ipv6Addr;

use trace::coap::{OSCORE, coap};
use trace::ip::{ALL_RPL_NODES, Rpi, echo_request, icmpv6, udp};
use trace::nd::{link_address_option, router_solicitation};
use trace::{A, B, C, decode_hex};

use crate::fixtures::payloads::{build_line_topology, evaluate_payload_from_b};

#[test]
fn well_formed_packets_pass() {
    let request = coap(CoapCode::POST, 1).option(OSCORE, &[9, 1]).payload(b"cipher");
    let result = evaluate_payload_from_b(request.to_datagram(2, 1));
    for layer in ["lowpan", "ipv6", "udp", "coap", "oscore"] {
        result.assert_pass(&format!("{layer}.well-formed"));
    }
    result.assert_pass("ipv6.addresses-valid");
    evaluate_payload_from_b(router_solicitation(2, &[link_address_option(2)]))
        .assert_pass("icmpv6.well-formed")
        .assert_pass("nd.well-formed");
}

#[test]
fn a_decoding_error_violates_the_rule_of_its_layer() {
    let mut truncated = udp(2, 1, b"hi").uncompressed().encode();
    truncated.pop();
    for (layer, payload) in [
        ("lowpan", decode_hex("7b 34 3b")),
        ("ipv6", truncated),
        ("icmpv6", icmpv6(2, 1, 128, 0, &[1]).encode()),
        ("nd", router_solicitation(2, &[decode_hex("0100")]).encode()),
        ("udp", [udp(2, 1, b"hi").encode(), vec![0]].concat()),
        ("coap", udp(2, 1, &decode_hex("40 01 0001 ff")).ports(5683, 5683).encode()),
        ("oscore", coap(CoapCode::POST, 1).option(OSCORE, &[0x80]).payload(b"cipher").to_datagram(2, 1).encode()),
    ] {
        let rule = format!("{layer}.well-formed");
        evaluate_payload_from_b(payload)
            .assert_violation(&rule, B)
            .assert_message_contains(&rule, &format!("of the {layer} layer"));
    }
}

#[test]
fn a_forwarded_error_is_not_attributed_to_the_router() {
    let malformed = udp(3, 1, &decode_hex("40 01 0001 ff")).ports(5683, 5683);
    evaluate_payload_from_b(malformed.forwarded()).assert_violation("coap.well-formed", C);

    let encode_with_overlong_option = |packet: trace::ip::Ipv6Packet<_>| {
        let mut bytes = packet.encode();
        bytes[39] = 9;
        bytes
    };
    let ping = echo_request(3, 1, 1).rpi(Rpi::up(0));
    evaluate_payload_from_b(encode_with_overlong_option(ping.clone().forwarded()))
        .assert_inconclusive("ipv6.well-formed");
    let mut trace = build_line_topology();
    trace.data(C, B, encode_with_overlong_option(ping.clone())).acked();
    trace.data(B, A, encode_with_overlong_option(ping.forwarded())).acked();
    trace.evaluate().assert_violation("ipv6.well-formed", C);
}

#[test]
fn the_unspecified_destination_address_is_a_violation() {
    evaluate_payload_from_b(udp(2, Ipv6Addr::UNSPECIFIED, b"hi")).assert_violation("ipv6.addresses-valid", B);
    evaluate_payload_from_b(udp(2, ALL_RPL_NODES, b"hi")).assert_pass("ipv6.addresses-valid");
}

#[test]
fn an_error_behind_a_mesh_header_is_attributed_to_the_mesh_originator() {
    // The mesh header has the extended addresses of `C` and `A`.
    let addresses = [3, 1].map(|node| trace::ip::node_eui64(node).to_be_bytes());
    evaluate_payload_from_b([&[0x84], addresses.as_flattened(), &decode_hex("7b 34 3b")].concat())
        .assert_violation("lowpan.well-formed", C);
}

#[test]
fn assigned_oscore_flags_are_not_malformed() {
    let evaluate_option = |option: &[u8]| {
        evaluate_payload_from_b(coap(CoapCode::POST, 1).option(OSCORE, option).payload(b"cipher").to_datagram(2, 1))
    };
    evaluate_option(&[0x29, 1]).assert_pass("oscore.well-formed").assert_pass("oscore.request-identified");
    evaluate_option(&[0x89, 0, 1]).assert_pass("oscore.well-formed").assert_not_exercised("oscore.request-identified");
    evaluate_option(&[0x49, 1]).assert_violation("oscore.well-formed", B);
}

#[test]
fn a_source_without_an_interface_identifier_names_no_other_node() {
    let owner = trace::ip::link_local_address(1);
    let group = Ipv6Addr::from_bits(ALL_RPL_NODES.to_bits() >> 64 << 64 | owner.to_bits() << 64 >> 64);
    let result = evaluate_payload_from_b(echo_request(group, owner, 1));
    let findings = &result.rule("ipv6.addresses-valid").findings;
    assert!(findings.iter().all(|finding| finding.node != Some(Address::Extended(trace::ip::node_eui64(1)))));
}
