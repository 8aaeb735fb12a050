//! The content and consistency of EBs.

use dissector::packet::SlotframeLink;
use trace::{A, B, Beacon, C, D, DEFAULT_HOPPING_SEQUENCE, DEFAULT_TEMPLATE, Trace, TraceResult};

use crate::fixtures::link_layer::{add_joined_nodes, assert_skipped, build_network, evaluate_repeated};

fn evaluate_modified_ebs(modify: fn(&mut Beacon)) -> TraceResult {
    evaluate_repeated(3, |trace| _ = trace.eb(B).edit_beacon(modify))
}

#[test]
fn a_conforming_network_passes_the_eb_rules() {
    let result = build_network().evaluate();
    result.assert_pass("eb.has-synchronization-ie").assert_pass("eb.has-timeslot-ie").assert_pass("eb.has-hopping-ie");
    result.assert_pass("eb.has-slotframe-ie").assert_pass("eb.announces-a-cell").assert_pass("eb.announces-one-cell");
    result.assert_pass("eb.cell-within-slotframe").assert_pass("eb.slotframe-handle-0").assert_pass("eb.cell-at-0-0");
    result
        .assert_pass("eb.cell-options")
        .assert_pass("eb.template-default-or-given")
        .assert_pass("eb.hopping-default-or-given");
    result.assert_pass("eb.asn-of-its-slot").assert_pass("eb.repeats-network-parameters");
}

#[test]
fn each_missing_ie_has_its_own_rule() {
    evaluate_modified_ebs(|eb| eb.join_metric = None).assert_violation("eb.has-synchronization-ie", B);
    evaluate_modified_ebs(|eb| eb.timeslot_id = None).assert_violation("eb.has-timeslot-ie", B);
    evaluate_modified_ebs(|eb| eb.hopping_id = None).assert_violation("eb.has-hopping-ie", B);
    evaluate_modified_ebs(|eb| eb.slotframes = None)
        .assert_violation("eb.has-slotframe-ie", B)
        .assert_pass("eb.repeats-network-parameters");
}

#[test]
fn the_schedule_is_one_minimal_cell() {
    evaluate_modified_ebs(|eb| eb.slotframes = Some(Vec::new())).assert_violation("eb.announces-a-cell", B);
    evaluate_modified_ebs(|eb| eb.first_slotframe_mut().unwrap().handle = 1)
        .assert_violation("eb.slotframe-handle-0", B);
    evaluate_modified_ebs(|eb| eb.first_slotframe_mut().unwrap().links[0].channel = 1)
        .assert_violation("eb.cell-at-0-0", B);
    evaluate_modified_ebs(|eb| eb.first_slotframe_mut().unwrap().links[0].options = 0x07)
        .assert_violation("eb.cell-options", B);
    evaluate_modified_ebs(|eb| eb.first_slotframe_mut().unwrap().size = 0)
        .assert_violation("eb.cell-within-slotframe", B);
    evaluate_modified_ebs(|eb| {
        eb.first_slotframe_mut().unwrap().links.insert(0, SlotframeLink { slot: 3, channel: 2, options: 1 })
    })
    .assert_violation("eb.announces-one-cell", B)
    .assert_pass("eb.cell-at-0-0");
}

#[test]
fn a_non_default_template_or_sequence_must_include_its_values() {
    evaluate_modified_ebs(|eb| eb.timeslot_id = Some(1)).assert_violation("eb.template-default-or-given", B);
    evaluate_modified_ebs(|eb| eb.hopping_id = Some(1)).assert_violation("eb.hopping-default-or-given", B);
    evaluate_modified_ebs(|eb| (eb.timeslot_id, eb.template) = (Some(1), Some(DEFAULT_TEMPLATE)))
        .assert_pass("eb.template-default-or-given");
    evaluate_modified_ebs(|eb| {
        (eb.hopping_id, eb.hopping_sequence) = (Some(1), Some(DEFAULT_HOPPING_SEQUENCE.to_vec()))
    })
    .assert_pass("eb.hopping-default-or-given");
}

#[test]
fn a_wrong_asn_is_attributed_to_its_sender() {
    evaluate_modified_ebs(|eb| eb.asn_error = 1).assert_violation("eb.asn-of-its-slot", B);
    evaluate_modified_ebs(|eb| eb.asn_error = -11).assert_violation("eb.asn-of-its-slot", B);
    evaluate_modified_ebs(|eb| eb.asn_error = 1 << 32).assert_violation("eb.asn-of-its-slot", B);
}

#[test]
fn one_wrong_asn_is_inconclusive() {
    evaluate_repeated(1, |trace| _ = trace.eb(B).edit_beacon(|eb| eb.asn_error = 1))
        .assert_inconclusive("eb.asn-of-its-slot");
}

#[test]
fn the_root_has_no_violation_when_most_captured_ebs_have_a_wrong_asn() {
    let mut trace = Trace::empty();
    for _ in 0..4 {
        (0..10).for_each(|_| _ = trace.eb(B).edit_beacon(|eb| eb.asn_error = 1));
        trace.eb(A);
    }
    let result = trace.evaluate();
    let findings = &result.rule("eb.asn-of-its-slot").findings;
    assert!(!findings.is_empty());
    assert!(findings.iter().all(|finding| finding.node == Some(B) || !finding.verdict.is_violation()), "{findings:?}");
}

#[test]
fn repeating_the_wrong_parameters_of_the_time_source_is_not_a_violation() {
    let result = evaluate_repeated(3, |trace| {
        trace.eb(B).edit_beacon(|eb| eb.first_slotframe_mut().unwrap().size = 22);
        trace.keep_alive(D, B).acked();
        trace.eb(D).edit_beacon(|eb| eb.first_slotframe_mut().unwrap().size = 22);
    });
    result
        .assert_violation("eb.repeats-network-parameters", B)
        .assert_message_contains("eb.repeats-network-parameters", "of 22 slots");
}

#[test]
fn a_deviation_of_all_nodes_is_not_a_parameter_mismatch() {
    let mut trace = Trace::empty();
    trace.beacon.slotframes = Some(Vec::new());
    let mut trace = add_joined_nodes(trace.with_initial_ebs());
    trace.send_ebs(C, 3);
    assert_eq!(
        trace.evaluate().assert_pass("eb.repeats-network-parameters").rule("eb.announces-a-cell").findings.len(),
        3
    );
}

#[test]
fn a_difference_from_a_root_that_no_node_repeats_is_inconclusive() {
    let mut trace = Trace::empty();
    (0..8).for_each(|_| _ = trace.eb(A).edit_beacon(|eb| eb.first_slotframe_mut().unwrap().links[0].options = 0x07));
    trace.keep_alive(B, A).acked();
    trace.send_ebs(B, 4);
    trace.evaluate().assert_inconclusive("eb.repeats-network-parameters");
}

#[test]
fn an_intermittently_wrong_asn_is_a_violation() {
    let result = evaluate_repeated(2, |trace| {
        trace.eb(B).edit_beacon(|eb| eb.asn_error = -1);
        trace.send_ebs(B, 8);
    });
    result.assert_violation("eb.asn-of-its-slot", B);
}

#[test]
fn an_asn_that_fits_the_cell_and_the_channel_is_a_violation_only_between_correct_ebs_of_other_nodes() {
    let evaluate_variant = |root_eb_count| {
        evaluate_repeated(3, |trace| {
            trace.eb(B).edit_beacon(|eb| eb.asn_error = 11 * 16);
            trace.send_ebs(A, root_eb_count);
        })
    };
    evaluate_variant(1).assert_violation("eb.asn-of-its-slot", B);
    evaluate_variant(0).assert_no_violation("eb.asn-of-its-slot");
}

#[test]
fn a_node_may_keep_its_parameters_when_the_root_changes_them() {
    let result = evaluate_repeated(4, |trace| {
        for node in [A, C] {
            trace.eb(node).edit_beacon(|eb| eb.first_slotframe_mut().unwrap().handle = 1);
        }
        trace.eb(B);
    });
    result.assert_pass("eb.repeats-network-parameters");
}

#[test]
fn a_parameter_mismatch_describes_the_eb_that_it_cites() {
    let mut frames = Vec::new();
    let result = evaluate_repeated(1, |trace| {
        trace.eb(B).edit_beacon(|eb| eb.hopping_id = Some(1));
        trace.send_ebs(B, 4);
        frames.extend((0..3).map(|_| trace.eb(B).edit_beacon(|eb| eb.timeslot_id = Some(2)).frame_number()));
    });
    result
        .assert_frames("eb.repeats-network-parameters", &frames)
        .assert_message_contains("eb.repeats-network-parameters", "announces template 2");
}

#[test]
fn a_truncated_eb_is_a_skipped_check_of_the_content_rules() {
    let trace = build_network();
    let mut outputs = trace.dissect();
    for output in &mut outputs {
        if let dissector::Output::Packet(packet) = output {
            packet.radio.truncated = Some(true);
        }
    }
    let result = TraceResult::from_outputs(outputs, &trace.settings, Default::default());
    for rule in ["eb.has-hopping-ie", "eb.cell-options", "eb.template-default-or-given"] {
        assert_skipped(result.assert_not_exercised(rule), rule, "truncated");
    }
}
