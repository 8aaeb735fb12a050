//! Learning 6LoWPAN contexts, and the output while they are unknown.

use dissector::{LowpanContext, Notice, Output};
use trace::ip::{dao, dio, global_address, udp};
use trace::lowpan::compress_with_context;
use trace::nd::context_option;
use trace::nd::router_advertisement;
use trace::{A, B, Trace};

use super::{assert_fields, create_network, decode_last_packet, decode_packets};

fn build_udp(id: u8) -> Vec<u8> {
    compress_with_context(id, udp(2, 1, b"data"))
}

fn build_udp_with_bad_checksum() -> Vec<u8> {
    compress_with_context(0, udp(2, 1, b"data").bad_checksum())
}

/// Returns the learned context, its source and the configured context of each notice.
fn list_context_notices(trace: &Trace) -> Vec<(LowpanContext, String, Option<LowpanContext>)> {
    let context = |output| match output {
        Output::Notice(notice) => match *notice {
            Notice::Context { context, source, frame_number, configured, .. } => {
                Some((context, format!("{source} frame {}", frame_number.unwrap()), configured))
            }
            _ => None,
        },
        _ => None,
    };
    trace.dissect().into_iter().filter_map(context).collect()
}

fn build_context(id: u8) -> LowpanContext {
    LowpanContext { id, prefix: global_address(0), length: 64 }
}

#[test]
fn a_packet_is_deferred_until_a_dio_provides_its_context() {
    let mut trace = create_network();
    trace.data(B, A, build_udp(0));
    trace.wait_seconds(50);
    trace.broadcast(A, dio(1, 256));
    let packets = decode_packets(&trace);
    assert_eq!(packets.iter().map(|packet| packet.number).collect::<Vec<_>>(), [1, 2, 3]);
    assert_fields(&packets[1], "ipv6.src=fd00::2 udp.checksum=ok lowpan.unknown_context=null");
    assert_eq!(
        list_context_notices(&trace),
        [(build_context(0), "a prefix in a DIO, confirmed by the checksum of frame 2".to_owned(), None)]
    );
}

#[test]
fn a_deferred_packet_is_emitted_after_the_timeout() {
    let mut trace = create_network();
    trace.data(B, A, build_udp(0));
    trace.wait_seconds(61);
    trace.keep_alive(B, A);
    trace.broadcast(A, dio(1, 256));
    assert_fields(&decode_packets(&trace)[1], "ipv6.src=::2 udp.checksum=unknown lowpan.unknown_context=0 errors=null");
}

#[test]
fn a_dao_provides_its_own_prefix_for_any_context_id() {
    let mut trace = create_network();
    trace.data(B, A, compress_with_context(9, dao(2, 1)));
    assert_fields(&decode_last_packet(&trace), "ipv6.dst=fd00::1 icmpv6.checksum=ok");
    assert_eq!(list_context_notices(&trace)[0].0, build_context(9));
}

#[test]
fn a_checksum_is_bad_only_under_a_confirmed_context() {
    let mut trace = create_network();
    trace.broadcast(A, dio(1, 256));
    trace.data(B, A, build_udp_with_bad_checksum());
    assert_fields(&decode_last_packet(&trace), "ipv6.src=fd00::2 udp.checksum=unknown lowpan.unknown_context=0");
    assert_eq!(list_context_notices(&trace), []);

    trace.data(B, A, build_udp(0));
    assert_fields(&decode_packets(&trace)[2], "udp.checksum=bad lowpan.unknown_context=null");
}

#[test]
fn a_context_option_needs_no_confirmation() {
    let mut trace = create_network();
    trace.data(A, B, router_advertisement(1, 2, &[context_option(0, true)]));
    trace.data(B, A, build_udp_with_bad_checksum());
    assert_fields(&decode_last_packet(&trace), "ipv6.src=fd00::2 udp.checksum=bad");
    assert_eq!(list_context_notices(&trace)[0].1, "the context option in frame 2");
}

#[test]
fn a_wrongly_configured_context_causes_no_bad_checksum_and_is_replaced() {
    let wrong = LowpanContext { prefix: "2001:db8::".parse().unwrap(), ..build_context(0) };
    let mut trace = create_network();
    trace.settings.dissector.contexts = vec![wrong];
    trace.data(B, A, build_udp(0));
    assert_fields(&decode_last_packet(&trace), "ipv6.src=2001:db8::2 udp.checksum=unknown");

    trace.broadcast(A, dio(1, 256));
    assert_fields(&decode_packets(&trace)[1], "ipv6.src=fd00::2 udp.checksum=ok");
    assert_eq!(list_context_notices(&trace)[0].2, Some(wrong));
}

#[test]
fn a_configured_context_that_matches_a_dio_is_confirmed() {
    let mut trace = create_network();
    trace.settings.dissector.contexts = vec![build_context(0)];
    trace.broadcast(A, dio(1, 256));
    trace.data(B, A, build_udp_with_bad_checksum());
    assert_fields(&decode_last_packet(&trace), "udp.checksum=bad");
    assert_eq!(list_context_notices(&trace), []);
}

#[test]
fn an_advertised_prefix_confirms_a_configured_context_with_any_id() {
    let mut trace = create_network();
    trace.settings.dissector.contexts = vec![build_context(3)];
    trace.broadcast(A, dio(1, 256));
    trace.data(B, A, compress_with_context(3, udp(2, 1, b"data").bad_checksum()));
    assert_fields(&decode_last_packet(&trace), "udp.checksum=bad lowpan.estimated_checksum=null");
}

#[test]
fn a_context_is_updated_when_the_network_is_renumbered() {
    let [root, node] = ["2001:db8::1", "2001:db8::2"].map(|text| text.parse::<std::net::Ipv6Addr>().unwrap());
    let mut trace = create_network();
    trace.data(B, A, compress_with_context(0, dao(2, 1)));
    trace.data(
        B,
        A,
        compress_with_context(0, dao(2, 1).src(node).dst(root).edit_transit(|transit| transit.parent = Some(root))),
    );
    assert_fields(&decode_last_packet(&trace), "ipv6.src=2001:db8::2 icmpv6.checksum=ok");
}

#[test]
fn a_later_network_tries_the_contexts_of_earlier_networks() {
    let mut trace = create_network();
    trace.data(B, A, compress_with_context(0, dao(2, 1)));
    trace.pan = 0x1234;
    for _ in 0..3 {
        trace.data(B, A, build_udp(0));
    }
    assert_fields(&decode_last_packet(&trace), "network=1 ipv6.src=fd00::2 udp.checksum=ok");
}
