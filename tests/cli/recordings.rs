//! The recordings of real stacks: each bug is attributed only to its node, and a healthy network passes.

use std::collections::BTreeSet;

use broker_kit::list_violations;
use serde_json::Value;

use crate::{get_capture_path, run_slotwise};

const CONTIKI_NG: &str =
    "--key 1=365469534348206d696e696d616c3135 --key 2=deadbeeffacecafedeadbeeffacecafe --waivers contiki-ng";
const OPENWSN: &str = "--psk deadbeefcafedeadbeefcafedeadbeef --declare msf --waivers openwsn";

/// The capture, the violating node's number, the rule, and a frame that violates it.
const FAULTS: &[(&str, u8, &str, u64)] = &[
    ("ack-bad-mic", 3, "security.mic-verifies", 194),
    ("ack-no-time-correction", 2, "ack.has-time-correction", 138),
    ("ack-too-early", 3, "ack.delay-fits-template", 249),
    ("eb-asn-off-by-one", 3, "eb.asn-of-its-slot", 152),
    ("eb-before-rank", 4, "rpl.no-eb-before-rank", 184),
    ("eb-no-slotframe-ie", 4, "eb.has-slotframe-ie", 46),
    ("hop-limit-not-decremented", 2, "forward.hop-limit-decremented", 78),
    ("hopping-sequence", 4, "hopping.same-as-network", 168),
    ("icmpv6-checksum", 4, "icmpv6.checksum-valid", 271),
    ("join-metric", 3, "rpl.join-metric-zero-only-at-root", 201),
    ("rank-not-greater", 3, "rpl.rank-above-parent", 244),
    ("sixp-cell-not-offered", 1, "sixp.granted-cell-offered", 174),
    ("sixp-deleted-cell-used", 3, "sixp.deleted-cell-unused", 324),
    ("sixp-response-seqnum", 2, "sixp.answer-seqnum", 188),
    ("sixp-seqnum-not-incremented", 4, "sixp.seqnum-advances", 357),
    ("too-many-retransmissions", 4, "retry.at-most-4-attempts", 428),
    ("tx-outside-cell", 3, "cell.broadcast-in-announced-cell", 219),
    ("udp-checksum", 3, "udp.checksum-valid", 181),
    ("unsecured-data", 3, "security.every-frame-secured", 155),
];

fn check_capture(name: &str, flags: &str) -> Value {
    run_slotwise(["check", &get_capture_path(name), "--format", "json"].into_iter().chain(flags.split(' '))).json()
}

#[test]
fn each_bug_is_attributed_only_to_its_node() {
    for &(name, node, rule, frame) in FAULTS {
        let report = check_capture(&format!("contiki-ng/fault-{name}"), CONTIKI_NG);
        let violating_node = format!("00:12:4b:00:06:15:a0:{node:02}");
        let rule_findings: Vec<_> =
            list_violations(&report).filter(|(id, _)| *id == rule).map(|(_, finding)| finding).collect();
        assert_eq!(
            rule_findings.iter().map(|finding| &finding["node"]).collect::<Vec<_>>(),
            [&violating_node],
            "{name}"
        );
        assert!(rule_findings[0]["frames"].as_array().unwrap().contains(&frame.into()), "{name}: {}", rule_findings[0]);

        // A responder that accepts a repeated SeqNum violates a separate rule.
        let other_violations = list_violations(&report).filter(|(id, finding)| {
            finding["waived"] == false && finding["node"] != violating_node && *id != "sixp.out-of-step-refused"
        });
        assert_eq!(other_violations.map(|(id, _)| id.to_string()).collect::<BTreeSet<_>>(), BTreeSet::new(), "{name}");
    }
}

#[test]
fn healthy_networks_pass_under_their_stacks_waivers() {
    let contiki_ng = "control-plain control-secured control-sixp default-config default-orchestra-storing lossy \
                      minimal-line secured secured-stock-header sixp";
    let openwsn = "line lossy minimal-2node msf-traffic secure-join";
    for (stack, names, flags) in [("contiki-ng", contiki_ng, CONTIKI_NG), ("openwsn", openwsn, OPENWSN)] {
        for name in names.split(' ') {
            let verdict = &check_capture(&format!("{stack}/{name}"), flags)["verdict"];
            assert!(verdict == "pass" || verdict == "warn", "{stack}/{name}: {verdict}");
        }
    }
}

#[test]
fn a_node_that_never_joins_is_explained() {
    let report = check_capture("contiki-ng/default-secured", CONTIKI_NG);
    assert!(report["nodes"][1]["join"]["diagnosis"].as_str().unwrap().contains("ACK"), "{}", report["nodes"]);
}
