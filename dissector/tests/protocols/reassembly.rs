//! Fragment reassembly with reordering, different size conventions and sniffer loss.

use dissector::packet::{Kind, Layer};
use trace::decode_hex;
use trace::ip::{Ipv6Packet, Udp, udp};
use trace::lowpan::first_fragment;
use trace::lowpan::split_into_fragments;
use trace::lowpan::subsequent_fragment;
use trace::{A, B, Trace};

use super::{
    assert_fields, assert_malformed, create_network, decode_last_packet, decode_packets, decode_payload, get_field_text,
};

fn build_datagram(start: u8) -> Ipv6Packet<Udp> {
    udp(2, 1, &(start..start + 150).collect::<Vec<_>>())
}

fn split_datagram(datagram: &Ipv6Packet<Udp>) -> Vec<Vec<u8>> {
    split_into_fragments(&datagram.encode(), datagram.encode_ipv6().len(), 7, 72)
}

fn build_trace(payloads: &[&Vec<u8>]) -> Trace {
    let mut trace = create_network();
    for payload in payloads {
        trace.data(B, A, payload.to_vec());
    }
    trace
}

#[test]
fn the_frame_that_completes_a_packet_has_all_its_fields() {
    let [a, b, c] = &split_datagram(&build_datagram(0))[..] else { panic!() };
    let packets = decode_packets(&build_trace(&[a, b, c]));
    assert_fields(&packets[1], r#"kind=fragment ipv6=null lowpan.fragment.covers=72 lowpan.headers=["frag1","iphc"]"#);
    assert_fields(&packets[3], "kind=udp udp.length=158 udp.checksum=ok lowpan.fragment.frames=[2,3,4]");
    assert_fields(&packets[3], "lowpan.fragment.counts_compressed=null lowpan.fragment.gap=null");
}

#[test]
fn reordered_and_duplicate_fragments_are_reassembled() {
    let [a, b, c] = &split_datagram(&build_datagram(0))[..] else { panic!() };
    for order in [&[c, b, a][..], &[b, a, c], &[a, a, c, c, b], &[a, c, b]] {
        let kinds: Vec<_> = decode_packets(&build_trace(order)).iter().skip(1).map(|packet| packet.kind).collect();
        assert_eq!(kinds, [vec![Kind::Fragment; order.len() - 1], vec![Kind::Udp]].concat());
    }
}

#[test]
fn a_retransmission_of_the_last_fragment_completes_the_packet_again() {
    let mut trace = build_trace(&split_datagram(&build_datagram(0)).iter().collect::<Vec<_>>());
    trace.retransmit();
    assert_fields(&decode_last_packet(&trace), "kind=udp udp.checksum=ok");
}

#[test]
fn a_fragment_that_is_not_captured_leaves_the_packet_incomplete() {
    let [a, b, c] = &split_datagram(&build_datagram(0))[..] else { panic!() };
    for captured in [[a, b], [a, c], [b, c]] {
        assert_fields(&decode_last_packet(&build_trace(&captured)), "kind=fragment errors=null");
    }
    let mut trace = build_trace(&[a, b]);
    trace.wait_seconds(61);
    trace.data(B, A, c.clone());
    assert_fields(&decode_last_packet(&trace), "kind=fragment");
}

#[test]
fn two_datagrams_with_the_same_tag_are_not_mixed() {
    let (first, second) = (split_datagram(&build_datagram(0)), split_datagram(&build_datagram(50)));
    let mut trace = build_trace(&[&first[0]]);
    for _ in 0..5 {
        trace.keep_alive(B, A).not_captured();
    }
    trace.data(B, A, second[1].clone());
    trace.data(B, A, second[2].clone());
    assert_fields(&decode_last_packet(&trace), "kind=fragment udp=null");
    assert_fields(
        &decode_last_packet(&build_trace(&[&first[0], &second[0], &first[1], &first[2]])),
        "kind=fragment udp=null",
    );
    assert_fields(
        &decode_last_packet(&build_trace(&[&first[0], &first[1], &second[0], &second[1], &second[2]])),
        "udp.checksum=ok",
    );
}

#[test]
fn consecutive_fragments_are_reassembled_despite_a_wrong_checksum() {
    assert_fields(
        &decode_last_packet(&build_trace(
            &split_datagram(&build_datagram(0).bad_checksum()).iter().collect::<Vec<_>>(),
        )),
        "udp.checksum=bad",
    );
}

#[test]
fn sizes_that_count_compressed_bytes_are_accepted_and_flagged() {
    let bytes = build_datagram(0).encode();
    let payloads = split_into_fragments(&bytes, bytes.len(), 7, 80);
    assert_fields(
        &decode_last_packet(&build_trace(&payloads.iter().collect::<Vec<_>>())),
        "udp.checksum=ok lowpan.fragment.counts_compressed=true",
    );
}

#[test]
fn a_first_fragment_that_covers_a_compressed_size_does_not_complete_the_packet() {
    let empty = udp(2, 1, &[]);
    // The compressed packet is as long as its first 80 bytes are without compression.
    let size = 80 + empty.encode_ipv6().len() - empty.encode().len();
    let bytes = udp(2, 1, &vec![7; size - empty.encode().len()]).encode();
    let (first, second) = (first_fragment(size, 7, &bytes[..80]), subsequent_fragment(size, 7, 80, &bytes[80..]));
    let packets = decode_packets(&build_trace(&[&first, &second]));
    assert_fields(&packets[1], "kind=fragment");
    assert_fields(&packets[2], "udp.checksum=ok");
}

#[test]
fn an_offset_gap_from_a_removed_route_entry_is_accepted() {
    let (before, after) =
        (build_datagram(0).source_route(&[3_u8]).lorh(), build_datagram(0).source_route(&[3_u8]).lorh().forwarded());
    let mut payloads = split_into_fragments(&before.encode(), before.encode().len(), 7, 80);
    payloads[0] = first_fragment(before.encode().len(), 7, &after.encode()[..70]);
    assert_fields(
        &decode_last_packet(&build_trace(&payloads.iter().collect::<Vec<_>>())),
        "udp.checksum=ok lowpan.fragment.gap=10",
    );
}

#[test]
fn recoverable_fragments_are_reassembled() {
    let bytes = build_datagram(0).encode();
    let first = [decode_hex("e8 09 0064"), (bytes.len() as u16).to_be_bytes().to_vec(), bytes[..100].to_vec()].concat();
    let second =
        [decode_hex("e9 09 84"), vec![(bytes.len() - 100) as u8], decode_hex("0064"), bytes[100..].to_vec()].concat();
    let packet = decode_last_packet(&build_trace(&[&first, &second]));
    assert_fields(
        &packet,
        "udp.checksum=ok lowpan.fragment.recovery.sequence=1 lowpan.fragment.recovery.ack_request=true",
    );
    assert_eq!(
        get_field_text(&decode_payload(decode_hex("ea 09 c0000000")), "lowpan.fragment.recovery.received"),
        (3_u32 << 30).to_string()
    );
}

#[test]
fn malformed_fragment_headers_are_errors() {
    assert_malformed(
        &decode_payload(first_fragment(200, 1, &build_datagram(0).encode()[..16])),
        Layer::Lowpan,
        8,
        "source address",
    );
    assert_malformed(&decode_payload(subsequent_fragment(200, 1, 0, &[0; 8])), Layer::Lowpan, 4, "offset 0");
}
