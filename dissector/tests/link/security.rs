//! CCM*, and the security status when a MIC does not verify.

use dissector::packet::SecurityStatus::{BadMic, NoAsn, NoKey, NoMic, NoSender, Verified};
use dissector::packet::{Kind, NonceFormat};
use dissector::{Address, DissectorConfig, FrameReceiver, Key, LinkKey, Notice, Psk};
use frame::{Duration, Frame};
use trace::ip::dis;
use trace::{A, C, FrameSecurity, K1, K2, Trace};

use crate::support::*;

fn build_secured_trace(modify_protection: impl FnOnce(&mut FrameSecurity)) -> Trace {
    let mut trace = Trace::secured();
    trace.data(C, A, dis(3)).secured(modify_protection);
    trace
}

#[test]
fn every_security_level_decrypts_with_either_nonce_format() {
    for level in 1..=7 {
        for frame_counter in [None, Some(9)] {
            let asn_in_nonce = frame_counter.is_none();
            let packet = dissect_last_packet(&build_secured_trace(|protection| {
                *protection = FrameSecurity {
                    level,
                    frame_counter,
                    asn_in_nonce,
                    asn_in_nonce_flag: asn_in_nonce,
                    ..*protection
                };
            }));
            assert_eq!(get_security(&packet).status, if level == 4 { NoMic } else { Verified });
            assert!(packet.ipv6.is_some(), "level {level}");
        }
    }
}

/// The secured beacon and command of IEEE 802.15.4-2006 Annex C, which use an implicit key.
#[test]
fn the_test_vectors_of_the_standard_verify() {
    let key = Key(std::array::from_fn(|index| 0xc0 + index as u8));
    let config = DissectorConfig { keys: vec![LinkKey { index: None, key }], ..DissectorConfig::default() };
    let beacon = parse_hex_frame("08d0842143010000000048deac020500000055cf000051525354 223bc1ec841ab553");
    let command = parse_hex_frame("2bdc842143020000000048deacffff010000000048deac060500000001 d84fde529061f9c6f1");
    let packets = extract_packets(dissect_with_config(vec![beacon, command], &config));
    assert!(packets.iter().all(|packet| get_security(packet).status == Verified));
    assert_eq!(get_mac(&packets[1]).command.as_ref().unwrap().capabilities, Some(0xce));
}

#[test]
fn a_key_source_is_decoded_in_both_sizes() {
    for (control, source) in [("75", "01020304"), ("7d", "0102030405060708")] {
        let packet = decode_hex(&format!("49 a8 07 cdab 0100 0200 {control} {source} 09 aa bbbbbbbb"));
        assert_eq!(get_security(&packet).key_source.as_ref().unwrap().to_string(), source);
        assert_eq!((get_security(&packet).key_index, packet.kind, packet.errors.len()), (Some(9), Kind::Encrypted, 0));
    }
}

#[test]
fn an_asn_nonce_verifies_although_the_header_declares_a_frame_counter() {
    let packet = dissect_last_packet(&build_secured_trace(|protection| {
        (protection.asn_in_nonce_flag, protection.frame_counter) = (false, Some(0))
    }));
    assert_eq!((get_security(&packet).status, get_security(&packet).nonce), (Verified, Some(NonceFormat::Asn)));
}

#[test]
fn a_wrong_nonce_format_is_reported_and_the_frame_is_decrypted() {
    let reversed = Address::Extended(C.extended().unwrap().swap_bytes());
    for (address, nonce) in [(reversed, NonceFormat::AddressReversed), (A, NonceFormat::PeerAddress)] {
        let packet = dissect_last_packet(&build_secured_trace(|protection| protection.nonce_address = Some(address)));
        assert_eq!((get_security(&packet).status, get_security(&packet).nonce), (BadMic, Some(nonce)));
        assert!(packet.ipv6.is_some());
    }
}

#[test]
fn a_key_of_another_index_is_found() {
    let packet = dissect_last_packet(&build_secured_trace(|protection| protection.key = K1));
    assert_eq!((get_security(&packet).status, get_security(&packet).has_key_index_mismatch), (Verified, Some(true)));
}

#[test]
fn a_missing_key_asn_or_sender_sets_the_status_and_is_not_a_decode_error() {
    let mut no_asn = Trace::empty().with_keys();
    no_asn.data(C, A, dis(3));
    let mut no_sender = Trace::secured();
    no_sender.data(C, A, dis(3)).src(None);
    let mut only_first_key = build_secured_trace(|_| {});
    only_first_key.settings.dissector.keys = vec![LinkKey { index: None, key: Key(K1) }];
    let cases = [
        (build_secured_trace(|protection| (protection.key, protection.key_index) = ([7; 16], 3)), NoKey),
        (only_first_key, NoKey),
        (build_secured_trace(|protection| protection.key = [7; 16]), BadMic),
        (no_asn, NoAsn),
        (no_sender, NoSender),
    ];
    for (trace, status) in cases {
        let packet = dissect_last_packet(&trace);
        assert_eq!((get_security(&packet).status, packet.kind, packet.errors.len()), (status, Kind::Encrypted, 0));
    }
}

#[test]
fn keys_without_an_index_are_tried_on_every_frame() {
    let mut trace = with_traffic(Trace::secured(), 2);
    trace.settings.dissector.keys = [K2, K1].map(|key| LinkKey { index: None, key: Key(key) }).to_vec();
    assert!(dissect_trace(&trace).iter().all(|packet| get_security(packet).status == Verified));
}

#[test]
fn the_mic_resolves_a_short_address() {
    let mut trace = with_traffic(Trace::secured(), 1);
    trace.data(C, A, dis(3)).src(Address::Short(3));
    let packet = dissect_last_packet(&trace);
    assert_eq!((get_security(&packet).status, packet.sender()), (Verified, Some(C)));
}

#[test]
fn frames_with_seconds_of_jitter_decrypt_with_the_correct_asn() {
    let frames = read_capture("contiki-ng/control-secured.pcap")[..160].to_vec();
    let expected_asns = collect_asns(&extract_packets(dissect_with_config(frames.clone(), &build_contiki_config())));
    let packets = extract_packets(dissect_with_config(
        add_jitter(frames, Duration::from_millis(1500), 1),
        &build_contiki_config(),
    ));
    assert!(packets.iter().all(|packet| get_security(packet).status == Verified));
    assert_eq!(collect_asns(&packets), expected_asns);
}

#[test]
fn a_delay_spike_of_whole_slots_is_not_a_bad_mic() {
    let trace = with_traffic(Trace::secured(), 6);
    let mut frames = trace.frames();
    [23, 24, 34].into_iter().for_each(|index| shift_frame(&mut frames[index], Duration::from_millis(30)));
    let packets = extract_packets(dissect_with_config(frames, &trace.settings.dissector));
    assert!(packets.iter().all(|packet| get_security(packet).status == Verified));
    assert_eq!(collect_asns(&packets), compute_expected_asns(&trace));
}

#[test]
fn link_keys_are_learned_from_a_join() {
    let psk = Psk(const_hex::decode("deadbeefcafedeadbeefcafedeadbeef").unwrap());
    let outputs = dissect_with_config(
        read_capture("openwsn/secure-join.pcap"),
        &DissectorConfig { psks: vec![psk], ..DissectorConfig::default() },
    );
    assert_eq!(
        extract_notices(&outputs).iter().filter(|notice| matches!(notice, Notice::KeyLearned { .. })).count(),
        1
    );
    assert!(extract_packets(outputs).iter().all(|packet| packet.kind != Kind::Encrypted));
}

#[test]
fn a_truncated_mic_is_not_a_bad_mic() {
    let trace = build_secured_trace(|_| {});
    let mut frames = trace.frames();
    let last_frame = frames.pop().unwrap();
    frames.push(Frame { truncated: true, data: last_frame.data[..26].to_vec(), ..last_frame });
    assert_eq!(
        get_security(extract_packets(dissect_with_config(frames, &trace.settings.dissector)).last().unwrap()).status,
        NoMic
    );
}

#[test]
fn a_receiver_uses_the_asn_nonce_although_the_header_does_not_declare_it() {
    let config = build_contiki_config();
    let packets = extract_packets(dissect_with_config(read_capture("contiki-ng/secured-stock-header.pcap"), &config));
    let dio = packets.iter().find(|packet| packet.kind == Kind::Dio && packet.asn().is_some()).unwrap();
    assert!(!get_security(dio).asn_in_nonce);
    let mut receiver = FrameReceiver::new(&config);
    let mut get_status = |asn| get_security(&receiver.decode_frame(&dio.raw, asn, None).packet).status;
    assert_eq!(get_status(dio.asn()), Verified);
    assert_eq!(get_status(dio.asn().map(|asn| asn + 1)), BadMic);
}
