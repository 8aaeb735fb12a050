//! Matching a packet from hop to hop, despite loops, repeated messages and missed frames.

use trace::ip::{Rpi, icmpv6, udp};
use trace::{A, B, C, D, Trace, TraceResult, node_address};

use crate::fixtures::routing::{build_line_topology, join_node, send_upward_packet};

const DECREMENTED: &str = "forward.hop-limit-decremented";
const BY_ONE: &str = "forward.hop-limit-falls-by-one";

#[test]
fn a_source_that_received_its_packet_back_can_retransmit_the_original() {
    let mut trace = build_line_topology();
    let packet = udp(3, 1, b"loop").rpi(Rpi::up(0)).lorh();
    trace.data(C, B, &packet).acked();
    trace.data(B, C, packet.clone().forwarded().rpi(Rpi::up(2))).acked();
    trace.data(C, B, &packet).acked();
    trace.evaluate().assert_pass(DECREMENTED);
}

#[test]
fn a_router_that_received_two_copies_can_forward_either() {
    let mut trace = build_line_topology();
    let build_copy = |hop_limit| udp(4, 1, b"loop").rpi(Rpi::up(3)).hop_limit(hop_limit).lorh();
    trace.data(C, B, build_copy(63)).acked();
    trace.data(B, C, build_copy(62)).acked();
    trace.data(C, B, build_copy(61)).acked();
    for hop_limit in [62, 62, 60, 62, 62] {
        trace.data(B, C, build_copy(hop_limit)).acked();
    }
    trace.evaluate().assert_pass(DECREMENTED).assert_pass(BY_ONE);
}

#[test]
fn messages_with_equal_checksums_are_different_packets() {
    let mut trace = build_line_topology();
    let build_error = |quote: [u8; 4]| icmpv6(3, 1, 1, 0, &[[0; 4], quote].concat()).rpi(Rpi::up(0)).lorh();
    trace.data(C, B, build_error([0, 1, 0, 2]).flow_label(7)).acked();
    trace.data(C, B, build_error([0, 2, 0, 1]).flow_label(9)).not_captured().acked();
    trace.data(B, A, build_error([0, 2, 0, 1]).flow_label(9).forwarded().rpi(Rpi::up(2))).acked();
    trace.evaluate().assert_not_exercised("forward.flow-label-kept");
}

#[test]
fn a_packet_that_returned_to_its_source_in_a_missed_frame_is_not_originated() {
    let mut trace = build_line_topology();
    trace.data(C, B, udp(3, 1, b"loop").rpi(Rpi::up(0))).acked();
    trace.data(C, B, udp(3, 1, b"loop").rpi(Rpi { rank_error: true, ..Rpi::up(3) }).hop_limit(62)).acked();
    trace.evaluate().assert_pass("rpi.sender-rank-zero-at-source").assert_pass("rpi.no-error-at-source");
}

#[test]
fn the_initial_hop_limit_of_the_source_replaces_a_missed_previous_hop() {
    let evaluate_forwarding = |hop_limit, sender_rank| {
        let mut trace = build_line_topology();
        send_upward_packet(&mut trace, 3, 2);
        for payload in 0..3 {
            trace.data(B, A, udp(3, 1, &[payload]).rpi(Rpi::up(sender_rank)).hop_limit(hop_limit)).acked();
        }
        trace.evaluate()
    };
    evaluate_forwarding(64, 0).assert_violation(DECREMENTED, B).assert_violation("rpi.sender-rank-updated", B);
    let result = evaluate_forwarding(63, 2);
    result.assert_not_exercised(DECREMENTED).assert_not_exercised("rpi.sender-rank-updated");
    assert_eq!(result.rule(DECREMENTED).skipped[0].count, 3);
}

#[test]
fn a_router_that_starts_a_tunnel_decrements_the_inner_hop_limit() {
    let evaluate_tunnels = |inner_hop_limit| {
        let mut trace = build_line_topology();
        join_node(&mut trace, 4, 3, 1024);
        let build_packet = |hop_limit| udp(4, 1, b"hop").hop_limit(hop_limit).rpi(Rpi::up(2));
        trace.data(D, C, build_packet(64).tunnel(4, 3)).acked();
        trace.data(C, B, build_packet(inner_hop_limit).tunnel(3, 2)).acked();
        trace.evaluate()
    };
    evaluate_tunnels(63).assert_pass(DECREMENTED).assert_not_exercised("forward.tunnel-hop-limit-decremented");
    evaluate_tunnels(64).assert_violation(DECREMENTED, C);
}

#[test]
fn a_root_is_not_responsible_for_the_rpi_that_it_forwards() {
    let mut trace = build_line_topology();
    let packet = udp(2, 9, b"peer").rpi(Rpi { option_type: 0x23, ..Rpi::up(0) });
    trace.data(B, A, &packet).acked();
    trace.data(A, node_address(9), packet.forwarded().rpi(Rpi { option_type: 0x23, ..Rpi::down(1) })).acked();
    trace.evaluate().assert_violation("rpi.option-type", B).assert_violation("rpl.headers-as-6lorh", B);
}

#[test]
fn a_router_can_retransmit_the_upward_packet_after_the_root_returned_it() {
    let mut trace = build_line_topology();
    for payload in 0..4 {
        let upward = udp(3, 4, &[payload]).rpi(Rpi::up(2)).hop_limit(63);
        trace.data(B, A, &upward).acked();
        trace.data(A, B, upward.clone().forwarded().without_rpi().source_route(&[2_u8])).acked();
        trace.data(B, A, &upward).acked();
    }
    trace.evaluate().assert_no_violation(DECREMENTED);
}

/// Evaluates the line topology and `add_packets` as captured on every channel except `lost_channel`.
fn evaluate_without_channel(lost_channel: Option<u16>, add_packets: impl Fn(&mut Trace)) -> TraceResult {
    let mut trace = build_line_topology();
    trace.send_ebs(A, 300);
    for _ in 0..8 {
        add_packets(&mut trace);
    }
    let captured = trace.frames().into_iter().filter(|frame| frame.channel != lost_channel);
    TraceResult::from_frames(captured.collect(), &trace.settings, Default::default())
}

#[test]
fn a_loop_on_a_missing_channel_can_explain_three_decrements() {
    let add_packets = |trace: &mut Trace| {
        let packet = udp(3, 1, &trace.frames().len().to_be_bytes()).rpi(Rpi::up(0));
        trace.data(C, B, &packet).acked();
        trace.data(B, A, packet.rpi(Rpi::up(2)).hop_limit(61)).acked();
    };
    evaluate_without_channel(None, add_packets).assert_violation(BY_ONE, B);
    evaluate_without_channel(Some(20), add_packets).assert_no_violation(BY_ONE);
}

#[test]
fn a_loop_on_a_missing_channel_can_explain_an_error_flag_at_the_source() {
    let add_packets = |trace: &mut Trace| {
        let packet = udp(3, 1, &trace.frames().len().to_be_bytes());
        trace.data(C, B, packet.rpi(Rpi { rank_error: true, ..Rpi::up(0) })).acked();
    };
    evaluate_without_channel(None, add_packets).assert_violation("rpi.no-error-at-source", C);
    evaluate_without_channel(Some(20), add_packets).assert_no_violation("rpi.no-error-at-source");
}

#[test]
fn a_loop_before_the_capture_can_explain_an_error_flag_at_the_source() {
    let add_packets = |trace: &mut Trace| {
        let packet = udp(3, 1, &trace.frames().len().to_be_bytes());
        trace.data(C, B, packet.rpi(Rpi { rank_error: true, ..Rpi::up(0) }).hop_limit(62)).acked();
    };
    evaluate_without_channel(None, add_packets).assert_no_violation("rpi.no-error-at-source");
}
