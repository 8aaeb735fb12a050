//! Link-layer security.

mod nonces;
mod unsecured_packets;

use dissector::packet::CoapCode;
use dissector::{Key, LinkKey, Psk};
use trace::cojp::PSK;
use trace::cojp::join_exchange;
use trace::encode_cojp_configuration;
use trace::ip::{dis, link_local_address};
use trace::{A, Address, B, C, D, FrameSecurity, K1, K2, Trace, TraceResult};

use crate::fixtures::link_layer::{
    add_exchanges, add_joined_nodes, assert_skipped, build_network, build_opaque_payload,
};

fn evaluate_secured_network(repeat_count: usize, mut step: impl FnMut(&mut Trace)) -> TraceResult {
    let mut trace = add_joined_nodes(Trace::secured());
    for _ in 0..repeat_count {
        step(&mut trace);
        add_exchanges(&mut trace, C, A, 1);
    }
    trace.evaluate()
}

fn evaluate_modified_protection(repeat_count: usize, modify: fn(&mut FrameSecurity)) -> TraceResult {
    evaluate_secured_network(repeat_count, |trace| _ = trace.data(B, A, build_opaque_payload(9)).secured(modify))
}

#[test]
fn a_conforming_network_passes_the_security_rules() {
    let result = evaluate_secured_network(1, |_| {});
    result
        .assert_pass("security.mic-verifies")
        .assert_pass("security.header-names-nonce")
        .assert_pass("security.asn-in-nonce");
    result
        .assert_pass("security.has-mic")
        .assert_pass("security.eb-not-encrypted")
        .assert_pass("security.key-fits-frame-type");
    result.assert_pass("security.level-same-as-network").assert_pass("security.every-frame-secured");
    build_network().evaluate().assert_not_exercised("security.every-frame-secured");
}

#[test]
fn the_message_names_a_known_nonce_error() {
    let reversed = C.extended().map(|eui| Address::Extended(eui.swap_bytes()));
    let result = evaluate_secured_network(1, |trace| {
        _ = trace.keep_alive(A, C).acked().secured(|protection| protection.nonce_address = reversed)
    });
    result
        .assert_violation("security.mic-verifies", C)
        .assert_message_contains("security.mic-verifies", "reversed byte order");
}

#[test]
fn a_mic_failure_without_a_known_cause_is_a_violation_only_if_repeated() {
    evaluate_modified_protection(1, |protection| protection.key = [7; 16]).assert_inconclusive("security.mic-verifies");
    evaluate_modified_protection(3, |protection| protection.key = [7; 16]).assert_violation("security.mic-verifies", B);
    evaluate_modified_protection(3, |protection| protection.key = K1).assert_violation("security.mic-verifies", B);
}

#[test]
fn a_misconfigured_key_causes_no_violation() {
    let mut trace = add_joined_nodes(Trace::secured());
    trace.settings.dissector.keys[1] = LinkKey { index: Some(2), key: Key([7; 16]) };
    trace.evaluate().assert_no_violation("security.mic-verifies");
}

#[test]
fn swapped_key_indices_cause_no_violation_and_are_inconclusive() {
    let mut trace = add_joined_nodes(Trace::secured());
    assert_eq!(trace.evaluate().report.inconclusive_reasons, [""; 0]);
    trace.settings.dissector.keys =
        [(1, K2), (2, K1)].map(|(index, key)| LinkKey { index: Some(index), key: Key(key) }).into();
    let result = trace.evaluate();
    let reasons = &result.assert_no_violation("security.mic-verifies").report.inconclusive_reasons;
    assert!(matches!(&reasons[..], [reason] if reason.contains("another index")), "{reasons:?}");
}

#[test]
fn an_unconfigured_pairwise_key_causes_no_violation() {
    let evaluate_variant = |ack_key| {
        let mut trace = Trace::secured();
        for _ in 0..4 {
            let use_implicit_key = |key| {
                move |protection: &mut FrameSecurity| {
                    (protection.key_index, protection.key) = (FrameSecurity::IMPLICIT_KEY_INDEX, key)
                }
            };
            trace.keep_alive(B, A).secured(use_implicit_key([7; 16])).acked().secured(use_implicit_key(ack_key));
            trace.keep_alive(C, A).secured(use_implicit_key(K2)).acked().secured(use_implicit_key(K2));
        }
        trace.evaluate()
    };
    evaluate_variant([7; 16]).assert_no_violation("security.mic-verifies");
    evaluate_variant(K2).assert_violation("security.mic-verifies", B);
}

#[test]
fn a_network_wide_key_change_causes_no_violation() {
    let mut trace = add_joined_nodes(Trace::secured());
    for node in [B, C].repeat(5) {
        trace
            .keep_alive(node, A)
            .secured(|protection| protection.key = [7; 16])
            .acked()
            .secured(|protection| protection.key = [7; 16]);
    }
    trace.evaluate().assert_no_violation("security.mic-verifies");
}

#[test]
fn a_wrong_asn_in_nonce_bit_is_distinguished_from_a_wrong_nonce() {
    evaluate_modified_protection(1, |protection| {
        (protection.frame_counter, protection.asn_in_nonce_flag) = (Some(0), false)
    })
    .assert_violation("security.header-names-nonce", B)
    .assert_pass("security.asn-in-nonce");
    evaluate_modified_protection(1, |protection| {
        (protection.frame_counter, protection.asn_in_nonce_flag, protection.asn_in_nonce) = (Some(0), false, false)
    })
    .assert_violation("security.asn-in-nonce", B)
    .assert_pass("security.header-names-nonce");
}

#[test]
fn every_secured_frame_has_a_mic_and_ebs_are_not_encrypted() {
    evaluate_modified_protection(1, |protection| protection.level = 4).assert_violation("security.has-mic", B);
    evaluate_secured_network(1, |trace| _ = trace.eb(B).secured(|protection| protection.level = 5))
        .assert_violation("security.eb-not-encrypted", B);
}

#[test]
fn each_key_is_used_only_for_its_frame_types() {
    let result = evaluate_secured_network(3, |trace| {
        add_exchanges(trace, A, C, 1);
        trace
            .data(B, A, build_opaque_payload(9))
            .secured(|protection| (protection.key_index, protection.key) = (1, K1));
    });
    result.assert_violation("security.key-fits-frame-type", B).assert_pass("security.mic-verifies");
    let result = evaluate_secured_network(3, |trace| {
        trace.eb(A);
        trace.eb(B).secured(|protection| (protection.key_index, protection.key) = (2, K2));
    });
    result.assert_violation("security.key-fits-frame-type", B);
}

#[test]
fn a_security_level_that_differs_from_the_majority_is_a_violation() {
    let result = evaluate_secured_network(3, |trace| {
        add_exchanges(trace, A, C, 1);
        trace.data(B, A, build_opaque_payload(9)).secured(|protection| protection.level = 1);
    });
    result.assert_violation("security.level-same-as-network", B);
}

fn evaluate_restart(key: [u8; 16]) -> TraceResult {
    let mut trace = Trace::secured();
    trace.settings.dissector.keys.push(LinkKey { index: None, key: Key(key) });
    trace.eb(A).at_asn(11, 0).secured(|protection| protection.key = key);
    (0..20).for_each(|_| _ = trace.eb(A).secured(|protection| protection.key = key));
    trace.evaluate()
}

#[test]
fn a_restarted_network_needs_new_keys() {
    evaluate_restart(K1).assert_network_violation("security.fresh-keys-after-reset");
    evaluate_restart([7; 16]).assert_pass("security.fresh-keys-after-reset");
}

#[test]
fn unsecured_rpl_messages_and_ebs_are_violations() {
    evaluate_secured_network(1, |trace| _ = trace.broadcast(B, dis(2)).unsecured())
        .assert_violation("security.every-frame-secured", B);
    evaluate_secured_network(1, |trace| _ = trace.eb(D).unsecured())
        .assert_violation("security.every-frame-secured", D);
}

#[test]
fn one_node_with_secured_frames_does_not_make_the_network_secured() {
    let mut trace = build_network();
    (0..3).for_each(|_| _ = trace.eb(D).secured(|_| {}));
    trace.send_ebs(B, 3);
    trace.evaluate().assert_no_violation("security.every-frame-secured");
}

#[test]
fn a_pledge_and_its_proxy_pass_when_the_join_messages_are_not_captured() {
    let result = evaluate_secured_network(4, |trace| {
        trace.keep_alive(B, A).unsecured().acked();
        trace.data(A, B, build_opaque_payload(9)).unsecured().acked();
        trace.idle_seconds(25);
        add_exchanges(trace, B, A, 1);
    });
    result.assert_pass("security.every-frame-secured");
}

#[test]
fn unsecured_keep_alives_and_acks_of_a_joined_node_are_violations_by_that_node_only() {
    let result = evaluate_secured_network(3, |trace| {
        trace.keep_alive(B, A).unsecured().acked();
        trace.eb(B);
    });
    result.assert_violation("security.every-frame-secured", B);
    let result = evaluate_secured_network(3, |trace| {
        trace.keep_alive(A, B).acked().unsecured();
        trace.eb(B);
    });
    result.assert_violation("security.every-frame-secured", B);
}

#[test]
fn without_an_fcs_one_frame_with_a_verified_mic_is_sufficient_for_a_violation() {
    let mut trace = add_joined_nodes(Trace::secured());
    trace.trailer = frame::Trailer::None;
    trace.keep_alive(B, A).unsecured();
    trace.keep_alive(C, A).ack_request(false);
    trace.evaluate().assert_violation("mac.unicast-requests-ack", C);
}

/// `D` joins through `A`, which secures the Join Response at `level`, or sends it unsecured if `level` is `None`.
fn evaluate_join(level: Option<u8>) -> TraceResult {
    let mut trace = add_joined_nodes(Trace::secured());
    trace.settings.dissector.psks.push(Psk(PSK.to_vec()));
    let request = join_exchange(4).request().unwrap();
    let response = join_exchange(4).response(&request, CoapCode::CHANGED, &encode_cojp_configuration(&[])).unwrap();
    trace.data(D, A, request.to_datagram(link_local_address(4), link_local_address(1))).unsecured().acked();
    let sent = trace.data(A, D, response.to_datagram(link_local_address(1), link_local_address(4)));
    let sent = match level {
        Some(level) => sent.secured(|protection| protection.level = level),
        None => sent.unsecured(),
    };
    sent.acked().unsecured();
    add_exchanges(&mut trace, D, A, 2);
    trace.evaluate()
}

#[test]
fn a_pledge_joins_unsecured_but_its_proxy_authenticates_the_response() {
    let result = evaluate_join(Some(1));
    result.assert_pass("security.join-response-authenticated").assert_pass("security.every-frame-secured");
    result.assert_pass("security.level-same-as-network");
    evaluate_join(None)
        .assert_violation("security.join-response-authenticated", A)
        .assert_pass("security.every-frame-secured");
}

#[test]
fn without_an_fcs_only_consecutive_mic_failures_are_a_violation() {
    let evaluate_variant = |valid_frame_count| {
        let mut trace = add_joined_nodes(Trace::secured());
        trace.trailer = frame::Trailer::None;
        for _ in 0..10 {
            trace.data(B, A, build_opaque_payload(9)).secured(|protection| protection.key = [7; 16]);
            add_exchanges(&mut trace, B, A, valid_frame_count);
            add_exchanges(&mut trace, C, A, 1);
        }
        trace.evaluate()
    };
    evaluate_variant(1).assert_pass("security.mic-verifies");
    evaluate_variant(0).assert_violation("security.mic-verifies", B);
}

#[test]
fn a_flipped_security_bit_does_not_make_a_network_secured() {
    let mut trace = build_network();
    trace.trailer = frame::Trailer::None;
    trace.keep_alive(B, A).secured(|_| {});
    trace.send_ebs(B, 5);
    trace.evaluate().assert_not_exercised("security.every-frame-secured");
}

#[test]
fn gradual_replacement_of_a_single_key_causes_no_violation() {
    let use_old_key = |protection: &mut FrameSecurity| (protection.key_index, protection.key) = (1, K1);
    let use_new_key = |protection: &mut FrameSecurity| (protection.key_index, protection.key) = (2, K2);
    let mut trace = Trace::secured();
    trace.eb(B);
    trace.eb(C);
    for (from, to) in [(B, A), (C, B), (D, C), (trace::E, C)] {
        trace.keep_alive(from, to).secured(use_old_key).acked().secured(use_old_key);
    }
    trace.eb(A).secured(use_new_key);
    trace.eb(B).secured(use_new_key);
    for _ in 0..3 {
        trace.keep_alive(D, C).secured(use_old_key).acked().secured(use_old_key);
        trace.keep_alive(B, A).secured(use_new_key).acked().secured(use_new_key);
    }
    trace.evaluate().assert_no_violation("security.key-fits-frame-type");
}

#[test]
fn unsecured_keep_alives_are_a_violation_at_any_interval_if_the_node_did_not_join_again() {
    let evaluate_variant = |missed_frame_count| {
        evaluate_secured_network(4, |trace| {
            trace.keep_alive(B, A).unsecured().acked();
            (0..missed_frame_count)
                .for_each(|_| _ = trace.data(B, A, build_opaque_payload(9)).unsecured().not_captured());
            trace.idle_seconds(25);
            add_exchanges(trace, B, A, 1);
        })
    };
    evaluate_variant(0).assert_violation("security.every-frame-secured", B);
    evaluate_variant(1).assert_pass("security.every-frame-secured");
}

#[test]
fn a_mic_violation_describes_the_frame_that_it_cites() {
    let reversed = C.extended().map(|eui| Address::Extended(eui.swap_bytes()));
    let mut frames = Vec::new();
    let result = evaluate_secured_network(1, |trace| {
        trace.keep_alive(C, A).secured(|protection| protection.key = [7; 16]);
        frames.push(trace.keep_alive(C, A).secured(|protection| protection.nonce_address = reversed).frame_number());
    });
    result
        .assert_frames("security.mic-verifies", &frames)
        .assert_message_contains("security.mic-verifies", "reversed byte order");
}

#[test]
fn correct_data_frames_do_not_hide_a_wrong_level_in_ebs() {
    let result = evaluate_secured_network(3, |trace| {
        trace.eb(B).secured(|protection| protection.level = 3);
        add_exchanges(trace, B, A, 6);
    });
    result.assert_violation("security.level-same-as-network", B);
}

#[test]
fn one_mic_failure_between_verified_frames_is_a_skipped_check() {
    let result = evaluate_secured_network(1, |trace| {
        trace.keep_alive(B, A).secured(|protection| protection.key = [7; 16]);
        add_exchanges(trace, B, A, 1);
    });
    assert_skipped(result.assert_pass("security.mic-verifies"), "security.mic-verifies", "no later frame");
}

#[test]
fn a_node_that_keeps_the_slots_of_an_earlier_network_causes_no_violation() {
    let evaluate = |slot, offset_us| {
        evaluate_secured_network(12, |trace| {
            let frame = trace.keep_alive(D, A).cell(slot, 0).time_offset_us(offset_us);
            frame.secured(|protection| protection.key = [7; 16]);
            trace.keep_alive(B, A).acked();
        })
    };
    evaluate(0, 0).assert_violation("security.mic-verifies", D);
    evaluate(0, 1500).assert_no_violation("security.mic-verifies");
    evaluate(3, 0).assert_no_violation("security.mic-verifies");
}

#[test]
fn an_undeclared_asn_nonce_verifies_directly_after_many_failures() {
    let mut trace = add_joined_nodes(Trace::secured());
    for key in [[7; 16]; 9].into_iter().chain([K2]) {
        trace.keep_alive(D, A).secured(|protection| {
            (protection.key, protection.asn_in_nonce_flag, protection.frame_counter) = (key, false, Some(0));
        });
    }
    let packet = trace.dissect().into_iter().filter_map(dissector::Output::into_packet).next_back().unwrap();
    assert_eq!(packet.mac.unwrap().security.unwrap().status, dissector::packet::SecurityStatus::Verified);
}
