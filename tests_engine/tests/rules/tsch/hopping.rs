//! Channel hopping.

use frame::{Duration, Frame};
use trace::{A, Address, B, C, D, DEFAULT_HOPPING_SEQUENCE, Trace, TraceResult};

use crate::fixtures::link_layer::{add_joined_nodes, build_network};

const FOUR_CHANNELS: [u16; 4] = [15, 25, 26, 20];

fn build_trace_with_sequence(sequence: &[u16]) -> Trace {
    let mut trace = Trace::empty();
    trace.hopping_sequence = sequence.to_vec();
    trace
}

/// Evaluates `trace` with channels 15 and 25 swapped in the frames of `node`.
fn evaluate_with_swapped_channels(trace: &Trace, node: Address) -> TraceResult {
    TraceResult::from_frames(swap_channels(trace, node), &trace.settings, Default::default())
}

fn swap_channels(trace: &Trace, node: Address) -> Vec<Frame> {
    let packets = trace.evaluate().packets;
    let swapped = trace.frames().into_iter().zip(packets).map(|(frame, packet)| match frame.channel {
        Some(channel @ (15 | 25)) if packet.sender() == Some(node) => Frame { channel: Some(40 - channel), ..frame },
        _ => frame,
    });
    swapped.collect()
}

#[test]
fn a_conforming_network_passes_the_hopping_rules() {
    let result = build_network().evaluate();
    result.assert_pass("hopping.announced-sequence-used").assert_pass("hopping.same-as-network");
    assert_eq!(result.report.networks[0].hopping_sequence, DEFAULT_HOPPING_SEQUENCE);
}

#[test]
fn only_the_node_with_swapped_channels_has_a_violation() {
    for node in [A, B] {
        let result = evaluate_with_swapped_channels(&build_network(), node);
        result.assert_violation("hopping.same-as-network", node).assert_no_violation("hopping.announced-sequence-used");
    }
}

#[test]
fn the_asn_in_an_eb_shows_a_wrong_channel_without_exact_timestamps() {
    let trace = build_network();
    let mut frames = swap_channels(&trace, B);
    for (index, frame) in (0..).zip(&mut frames) {
        frame.time += Duration::from_millis(index * 37 % 100);
    }
    let result = TraceResult::from_frames(frames, &trace.settings, Default::default());
    assert!(result.packets.iter().any(|packet| packet.eb.is_some() && packet.asn().is_none()));
    result.assert_violation("hopping.same-as-network", B);
}

#[test]
fn an_unannounced_sequence_is_a_network_violation() {
    for sequence in [&FOUR_CHANNELS[..], &[20], &[11, 14, 17, 20, 23]] {
        let result = add_joined_nodes(build_trace_with_sequence(sequence).with_initial_ebs()).evaluate();
        result.assert_network_violation("hopping.announced-sequence-used").assert_pass("hopping.same-as-network");
        assert_eq!(result.report.networks[0].hopping_sequence, sequence);
    }
}

#[test]
fn a_network_violation_does_not_mask_a_node_with_a_different_sequence() {
    let mut trace = add_joined_nodes(build_trace_with_sequence(&FOUR_CHANNELS).with_initial_ebs());
    trace.send_ebs(D, 8);
    evaluate_with_swapped_channels(&trace, D)
        .assert_network_violation("hopping.announced-sequence-used")
        .assert_violation("hopping.same-as-network", D);
}

#[test]
fn two_nodes_that_both_differ_from_the_announcement_cause_no_node_violation() {
    let mut trace = build_trace_with_sequence(&FOUR_CHANNELS).with_initial_ebs();
    trace.send_ebs(A, 16);
    trace.send_ebs(B, 16);
    evaluate_with_swapped_channels(&trace, B).assert_no_violation("hopping.same-as-network");
}

#[test]
fn an_explicitly_announced_sequence_is_the_expected_sequence() {
    let mut trace = build_trace_with_sequence(&FOUR_CHANNELS);
    (trace.beacon.hopping_id, trace.beacon.hopping_sequence) = (Some(1), Some(FOUR_CHANNELS.to_vec()));
    add_joined_nodes(trace.with_initial_ebs()).evaluate().assert_pass("hopping.announced-sequence-used");
}

#[test]
fn an_unannounced_channel_offset_is_not_a_different_sequence() {
    let mut trace = Trace::empty();
    trace.beacon.slotframes = Some(Vec::new());
    for node in [A, B, A, B] {
        (0..20).for_each(|_| _ = trace.eb(node).cell(0, 1));
    }
    trace
        .evaluate()
        .assert_no_violation("hopping.announced-sequence-used")
        .assert_no_violation("hopping.same-as-network");
}

#[test]
fn a_single_channel_capture_does_not_imply_a_single_channel_network() {
    let mut trace = add_joined_nodes(build_trace_with_sequence(&FOUR_CHANNELS).with_initial_ebs());
    trace.send_ebs(B, 40);
    let captured = trace.frames().into_iter().filter(|frame| frame.channel == Some(20)).collect();
    let result = TraceResult::from_frames(captured, &trace.settings, Default::default());
    assert_eq!(result.assert_no_violation("hopping.same-as-network").report.networks[0].hopping_sequence, [0; 0]);
}

#[test]
fn a_sequence_change_by_the_root_propagates_without_violations() {
    let mut trace = build_network();
    for node in [A, B, C] {
        for _ in 0..24 {
            trace
                .eb(node)
                .edit_beacon(|eb| (eb.hopping_id, eb.hopping_sequence) = (Some(1), Some(vec![20])))
                .channel(20);
        }
    }
    let result = trace.evaluate();
    result.assert_pass("hopping.announced-sequence-used").assert_pass("hopping.same-as-network");
    assert_eq!(result.report.networks[0].hopping_sequence, [20]);
}

#[test]
fn another_band_with_overlapping_channel_numbers_has_different_defaults() {
    let mut trace = build_trace_with_sequence(&[3, 12, 20, 7, 15, 25, 30, 1]);
    trace.slot_length = frame::Duration::from_millis(40);
    add_joined_nodes(trace.with_initial_ebs())
        .evaluate()
        .assert_no_violation("hopping.announced-sequence-used")
        .assert_no_violation("slot.announced-length-used");
}

#[test]
fn nodes_captured_on_different_halves_of_a_sequence_cause_no_violation() {
    let mut trace = build_trace_with_sequence(&FOUR_CHANNELS);
    for _ in 0..4 {
        for sender in [Some(B), Some(C), Some(A), None, Some(C), Some(B), None, Some(A)] {
            let sent = trace.eb(sender.unwrap_or(D));
            if sender.is_none() {
                sent.not_captured();
            }
        }
    }
    trace.evaluate().assert_no_violation("hopping.same-as-network");
}

#[test]
fn frames_received_only_on_an_adjacent_channel_cause_no_violation() {
    let mut trace = build_network();
    (0..40).for_each(|_| [A, B, C].into_iter().for_each(|node| _ = trace.eb(node)));
    let frames = trace.frames().into_iter().map(|frame| match frame.channel {
        Some(channel @ ..26) if frame.number % 7 == 0 => Frame { channel: Some(channel + 1), ..frame },
        _ => frame,
    });
    TraceResult::from_frames(frames.collect(), &trace.settings, Default::default())
        .assert_pass("hopping.same-as-network")
        .assert_pass("hopping.announced-sequence-used");
}

#[test]
fn a_node_whose_channel_is_always_one_too_high_has_a_violation() {
    let mut trace = build_network();
    trace.send_ebs(D, 16);
    let frames = trace.frames().into_iter().zip(trace.evaluate().packets).map(|(frame, packet)| Frame {
        channel: frame.channel.map(|channel| channel + u16::from(packet.sender() == Some(D))),
        ..frame
    });
    TraceResult::from_frames(frames.collect(), &trace.settings, Default::default())
        .assert_violation("hopping.same-as-network", D);
}

#[test]
fn unicast_frames_and_acks_in_the_announced_cell_confirm_the_sequence() {
    let mut trace = Trace::empty();
    trace.send_ebs(A, 4);
    (0..20).for_each(|_| _ = trace.keep_alive(C, A).acked());
    trace.send_ebs(B, 16);
    evaluate_with_swapped_channels(&trace, B).assert_violation("hopping.same-as-network", B);
}

#[test]
fn an_announcement_from_a_merged_address_does_not_disable_the_hopping_rules() {
    let short = Address::Short(0x0042);
    let mut trace = build_network();
    trace.eb(B).src(short).edit_beacon(|eb| eb.hopping_id = Some(1));
    trace.broadcast(B, trace::ip::dio(2, 512)).src(short);
    trace.send_ebs(D, 32);
    evaluate_with_swapped_channels(&trace, D).assert_violation("hopping.same-as-network", D);
}
