//! Each built-in test passes on one trace and does not pass on another.

use dissector::packet::CoapCode;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;

use dissector::Psk;
use frame::{CaptureReader, Event, Frame};
use tests_engine::settings::{Declaration, load_waivers, parse_key, parse_psk};
use tests_engine::test_cases::{Runner, TestPlan, TestReport, find_built_in_source, list_built_in_tests};
use tests_engine::{Settings, Verdict};
use trace::cojp::join_exchange;
use trace::ip::{dao, dio, echo_reply, echo_request, link_local_address};
use trace::sixp::{self, add, response, success_response};
use trace::{A, B, C, Trace, TraceResult};

use crate::build_lossless_trace;

const CRATE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

/// Each capture, with the ids of the tests that pass on it.
const CAPTURED_TESTS: &[(&str, &str)] = &[
    (
        "contiki-ng/minimal-line",
        "format-eb sync-first sync-keep-alive minimal-ack minimal-learned-schedule minimal-hopping rpl-dio-rank \
         rpl-dao rpl-dao-ack rpl-forwarding lowpan-echo lowpan-fragments lowpan-udp",
    ),
    ("contiki-ng/control-secured", "security-frames"),
    ("contiki-ng/sixp", "sixp-add sixp-count sixp-list sixp-delete sixp-relocate sixp-clear"),
    ("openwsn/line", "lorh-upward lorh-downward lorh-tunnel msf-first-cell"),
    ("openwsn/secure-join", "join-direct join-proxy"),
    ("openwsn/msf-traffic", "msf-load"),
];

/// Adds an exchange to a trace. The exchange conforms if the flag is true.
type Script = fn(&mut Trace, bool);

/// The tests that no capture exercises, each with the expected verdict for its nonconforming exchange.
const SCRIPTED_TESTS: &[(&str, Verdict, Script)] = &[
    ("sync-recovery", Verdict::Inconclusive, |trace, is_conforming| {
        trace.eb(A).at_asn(11, 0);
        trace.send_ebs(A, 20);
        if is_conforming {
            trace.keep_alive(B, A).acked();
        }
    }),
    ("minimal-retry-limit", Verdict::Warn, |trace, is_conforming| {
        trace.keep_alive(B, A);
        for _ in 0..if is_conforming { 3 } else { 4 } {
            trace.wait_seconds(1);
            trace.retransmit();
        }
        trace.idle_seconds(20);
    }),
    ("security-wrong-eb-key", Verdict::Fail, |trace, is_conforming| {
        *trace = Trace::secured();
        if !is_conforming {
            trace.keep_alive(B, A).acked();
        }
        trace.send_ebs(A, 16);
        trace.idle_seconds(130);
    }),
    ("security-wrong-data-key", Verdict::Fail, |trace, is_conforming| {
        *trace = Trace::secured();
        trace.keep_alive(C, A).acked();
        trace.keep_alive(B, A).secured(|protection| protection.key = [9; 16]);
        if !is_conforming {
            trace.ack();
        }
        trace.send_ebs(A, 16);
        trace.idle_seconds(40);
    }),
    ("join-wrong-psk", Verdict::Fail, |trace, is_conforming| {
        *trace = Trace::tsch();
        trace.send_ebs(A, 16);
        let wrong_psk_join = trace::cojp::JoinExchange { psk: vec![9; 16], ..join_exchange(2) };
        add_join_exchange(trace, &wrong_psk_join, !is_conforming);
        trace.idle_seconds(70);
    }),
    ("join-rejoin", Verdict::Fail, |trace, is_conforming| {
        add_join_exchange(trace, &join_exchange(2), true);
        trace.idle_seconds(60);
        let rejoin = trace::cojp::JoinExchange { partial_iv: vec![u8::from(is_conforming)], ..join_exchange(2) };
        let rejoin = trace::cojp::JoinExchange {
            content: rejoin.content.payload(&trace::decode_hex("a2 01 00 05 42 abcd")),
            ..rejoin
        };
        let request = trace::coap::Coap { message_id: 77, ..rejoin.request().unwrap() };
        trace.data(B, A, request.to_datagram(link_local_address(2), link_local_address(1))).acked();
        let reply = rejoin.response(&request, CoapCode::CHANGED, &trace::encode_cojp_configuration(&[])).unwrap();
        trace.data(A, B, reply.to_datagram(link_local_address(1), link_local_address(2))).acked();
    }),
    ("sixp-bad-version", Verdict::Fail, |trace, is_conforming| {
        let code = if is_conforming { sixp::ERR_VERSION } else { sixp::ERR };
        trace.sixp_transaction(B, A, add(0, &[(3, 5)]).flags(1), response(code, 0, &[]));
    }),
    ("sixp-bad-sfid", Verdict::Fail, |trace, is_conforming| {
        trace.sixp_transaction(
            B,
            A,
            add(0, &[(3, 5)]).sfid(9),
            response(sixp::ERR_SFID, 0, &[]).sfid(if is_conforming { 9 } else { 0 }),
        );
    }),
    ("sixp-bad-cell-list", Verdict::Fail, |trace, is_conforming| {
        trace.sixp_transaction(B, A, sixp::clear(0), success_response(0, &[]));
        let reply = if is_conforming { response(sixp::ERR_CELLLIST, 0, &[]) } else { success_response(0, &[(3, 5)]) };
        trace.sixp_transaction(B, A, sixp::delete(0, &[(3, 5)]), reply);
    }),
    ("sixp-reboot", Verdict::Inconclusive, |trace, is_conforming| {
        trace.sixp_transaction(B, A, add(0, &[(3, 5)]), success_response(0, &[(3, 5)]));
        trace.idle_seconds(60);
        let reply = if is_conforming { response(sixp::ERR_SEQNUM, 0, &[]) } else { success_response(0, &[(4, 6)]) };
        trace.sixp_transaction(B, A, add(0, &[(4, 6)]), reply);
    }),
    ("sixp-timeout", Verdict::Inconclusive, |trace, is_conforming| {
        trace.ietf_ie(B, A, add(0, &[(3, 5)])).acked();
        if !is_conforming {
            trace.ietf_ie(A, B, success_response(0, &[(3, 5)])).acked();
        }
        trace.idle_seconds(120);
        trace.ietf_ie(B, A, add(1, &[(4, 6)])).acked();
    }),
    ("sixp-concurrency", Verdict::Fail, |trace, is_conforming| {
        trace.ietf_ie(B, A, add(0, &[(3, 5), (4, 6)])).acked();
        trace.ietf_ie(C, A, add(0, &[(3, 5), (4, 6)])).acked();
        trace.ietf_ie(A, B, success_response(0, &[(3, 5)])).acked();
        trace.ietf_ie(A, C, success_response(0, &[if is_conforming { (4, 6) } else { (3, 5) }])).acked();
    }),
    ("msf-parent-switch", Verdict::Warn, |trace, is_conforming| {
        trace.settings.declared.push(Declaration::Msf.into());
        let add_cell_from = |trace: &mut Trace, parent, first_slot: u16| {
            let offered: Vec<_> = (first_slot..first_slot + 5).map(|slot| (slot, 1)).collect();
            trace.sixp_transaction(C, parent, add(0, &offered), success_response(0, &offered[..1]));
        };
        trace.broadcast(A, dio(1, 256));
        trace.broadcast(B, dio(2, 512));
        trace.data(C, B, dao(3, 2)).acked();
        add_cell_from(trace, B, 1);
        trace.idle_seconds(60);
        trace.data(C, A, dao(3, 1).sequence(9)).acked();
        if is_conforming {
            add_cell_from(trace, A, 6);
        }
        trace.sixp_transaction(C, B, sixp::clear(1), success_response(1, &[]));
        if !is_conforming {
            add_cell_from(trace, A, 6);
        }
    }),
    ("lowpan-multicast", Verdict::Fail, |trace, is_conforming| {
        trace.broadcast(A, echo_request(link_local_address(1), "ff02::1".parse::<std::net::Ipv6Addr>().unwrap(), 1));
        let reply = echo_reply(link_local_address(2), link_local_address(1), 1);
        trace.data(B, A, if is_conforming { reply } else { reply.bad_checksum() }).acked();
    }),
    ("nd-router", Verdict::Fail, |trace, is_conforming| {
        add_registration(trace, true);
        trace.broadcast(B, trace::nd::router_solicitation(2, &[trace::nd::link_address_option(2)]));
        let prefix = trace::nd::prefix_information_option(64, if is_conforming { 0x40 } else { 0xc0 });
        trace.data(A, B, trace::nd::router_advertisement(1, 2, &[trace::nd::link_address_option(1), prefix])).acked();
    }),
    ("nd-registration", Verdict::Fail, add_registration),
];

/// Each capture with an injected fault, and a test that must fail on it.
const FAULT_CAPTURES: &[(&str, &str)] = &[
    ("ack-bad-mic", "security-frames"),
    ("ack-no-time-correction", "minimal-ack"),
    ("hop-limit-not-decremented", "rpl-forwarding"),
    ("hopping-sequence", "minimal-hopping"),
    ("icmpv6-checksum", "lowpan-echo"),
    ("rank-not-greater", "rpl-dio-rank"),
    ("sixp-cell-not-offered", "sixp-add"),
    ("sixp-deleted-cell-used", "sixp-delete"),
    ("sixp-response-seqnum", "sixp-add"),
    ("udp-checksum", "lowpan-udp"),
];

fn add_join_exchange(trace: &mut Trace, join: &trace::cojp::JoinExchange, is_answered: bool) {
    trace.settings.dissector.psks = vec![Psk(trace::cojp::PSK.to_vec())];
    trace.broadcast(A, dio(1, 256));
    trace.data(B, A, join.request().unwrap().to_datagram(link_local_address(2), link_local_address(1))).acked();
    if is_answered {
        let reply =
            join.response(&join.request().unwrap(), CoapCode::CHANGED, &trace::encode_cojp_configuration(&[])).unwrap();
        trace.data(A, B, reply.to_datagram(link_local_address(1), link_local_address(2))).acked();
    }
}

fn add_registration(trace: &mut Trace, is_conforming: bool) {
    let options = [
        trace::nd::link_address_option(2),
        trace::nd::registration_option(2, 0, trace::nd::HAS_TID | trace::nd::HOST_ONLY),
    ];
    trace.data(B, A, trace::nd::neighbor_solicitation(2, 1, 2, &options)).acked();
    let returned_option = trace::nd::registration_option(if is_conforming { 2 } else { 3 }, 0, trace::nd::HAS_TID);
    trace.data(A, B, trace::nd::neighbor_advertisement(1, 2, 2, &[returned_option])).acked();
}

/// Loads the frames of a capture, and the settings for its stack.
fn load_capture(name: &str) -> (Vec<Frame>, Settings) {
    let reader = CaptureReader::new(File::open(format!("{CRATE_DIRECTORY}/../captures/{name}.pcap")).unwrap()).unwrap();
    let frames = reader.filter_map(|event| if let Event::Frame(frame) = event { Some(frame) } else { None });
    let (stack, _) = name.split_once('/').unwrap();
    let mut settings = Settings { waivers: load_waivers(Path::new(stack)).unwrap(), ..Settings::default() };
    if stack == "openwsn" {
        settings.declared.push(Declaration::Msf.into());
        settings.dissector.psks.push(parse_psk("deadbeefcafedeadbeefcafedeadbeef").unwrap());
    } else {
        let keys = ["1=365469534348206d696e696d616c3135", "2=deadbeeffacecafedeadbeeffacecafe"];
        settings.dissector.keys = keys.map(|key| parse_key(key).unwrap()).into();
    }
    (frames.collect(), settings)
}

/// If `ids` is empty, every built-in test runs.
fn evaluate_tests(ids: &[&str], frames: &[Frame], settings: &Settings) -> BTreeMap<String, TestReport> {
    let mut plan = TestPlan::default();
    ids.iter().for_each(|id| plan.add_built_in(id));
    let tests = TraceResult::from_frames(frames.to_vec(), settings, Runner::new_passive(&plan).unwrap()).report.tests;
    tests.into_iter().map(|test| (test.id.clone(), test)).collect()
}

#[test]
fn each_suite_file_is_embedded_under_its_id_and_has_a_trace() {
    let listed: BTreeSet<_> = list_built_in_tests().unwrap().into_iter().map(|test| test.id).collect();
    let files = fs::read_dir(format!("{CRATE_DIRECTORY}/suites"))
        .unwrap()
        .flat_map(|family| fs::read_dir(family.unwrap().path()).unwrap());
    let file_stem = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let ids = files
        .map(|file| file.unwrap().path())
        .map(|path| format!("{}-{}", file_stem(path.parent().unwrap()), file_stem(&path)));
    assert_eq!(listed, ids.collect());
    let covered = CAPTURED_TESTS
        .iter()
        .flat_map(|(_, ids)| ids.split_whitespace())
        .chain(SCRIPTED_TESTS.iter().map(|(id, ..)| *id));
    assert_eq!(listed, covered.map(str::to_owned).collect());
}

/// Sniffer loss cannot add rule violations. It can change which exchange is captured first, and so fail an assertion.
#[test]
fn an_unrequested_test_fails_only_through_rules() {
    for test in list_built_in_tests().unwrap() {
        let source = find_built_in_source(&test.id).unwrap();
        let contains = |text: &str| source.text().contains(text);
        let can_fail_directly = ["assert:", "should:", "never:", "required: true", "fail"].into_iter().any(contains);
        assert!(!can_fail_directly || contains("on_request: true"), "{}", test.id);
        assert!(!test.setup.is_empty() && !test.references.is_empty() && contains("stimulus:"), "{}", test.id);
    }
}

#[test]
fn captured_exchanges_pass_and_are_inconclusive_when_truncated() {
    for (name, ids) in CAPTURED_TESTS {
        let (frames, settings) = load_capture(name);
        let reports = evaluate_tests(&[], &frames, &settings);
        for id in ids.split_whitespace() {
            assert_eq!(reports[id].verdict, Verdict::Pass, "{name}: {:#?}", reports[id]);
            let first_number = reports[id].steps.iter().flat_map(|step| &step.frames).min().unwrap();
            let truncated = &frames[..usize::try_from(*first_number).unwrap() - 1];
            assert_eq!(evaluate_tests(&[id], truncated, &settings)[id].verdict, Verdict::Inconclusive, "{name}: {id}");
        }
    }
}

#[test]
fn scripted_exchanges_pass_only_when_they_conform() {
    for (id, nonconforming_verdict, script) in SCRIPTED_TESTS {
        for (is_conforming, verdict) in [(true, Verdict::Pass), (false, *nonconforming_verdict)] {
            let mut trace = build_lossless_trace();
            script(&mut trace, is_conforming);
            let report = &evaluate_tests(&[id], &trace.frames(), &trace.settings)[*id];
            assert_eq!(report.verdict, verdict, "{report:#?}");
        }
    }
}

#[test]
fn injected_faults_fail_their_tests() {
    for (fault, id) in FAULT_CAPTURES {
        let (frames, settings) = load_capture(&format!("contiki-ng/fault-{fault}"));
        let report = &evaluate_tests(&[], &frames, &settings)[*id];
        assert_eq!(report.verdict, Verdict::Fail, "{fault}: {report:#?}");
    }
}

#[test]
fn a_fault_of_another_node_does_not_fail_the_test_of_the_root() {
    let (frames, settings) = load_capture("contiki-ng/fault-eb-asn-off-by-one");
    assert_eq!(evaluate_tests(&[], &frames, &settings)["format-eb"].verdict, Verdict::Pass);
}

#[test]
fn one_packet_that_resembles_a_step_does_not_make_its_sender_fail_the_test() {
    let mut trace = build_lossless_trace();
    trace.eb(B).join_metric(0).patch_bytes(|frame| _ = frame.pop());
    trace.eb(B).join_metric(0);
    assert_eq!(evaluate_tests(&[], &trace.frames(), &trace.settings)["format-eb"].verdict, Verdict::Pass);
}

#[test]
fn parameters_narrow_which_packets_count() {
    let mut trace = Trace::csma();
    trace.data(B, A, echo_request(2, 1, 1).hop_limit(1).uncompressed()).acked();
    trace.data(A, B, echo_reply(1, 2, 1).uncompressed()).acked();
    let run_with_parameter = |name: &str, value: &str| {
        let mut plan = TestPlan::default();
        plan.add_built_in("lowpan-echo");
        plan.parameters.insert(name.to_owned(), value.to_owned());
        crate::run_plan(&plan, &trace).verdict
    };
    for (name, matching, mismatching) in
        [("header", "ipv6", "iphc"), ("hop_limit", "1", "64"), ("short_src", "false", "true")]
    {
        assert_eq!(
            (run_with_parameter(name, matching), run_with_parameter(name, mismatching)),
            (Verdict::Pass, Verdict::Inconclusive),
            "{name}"
        );
    }
}
