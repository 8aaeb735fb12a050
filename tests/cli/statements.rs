//! The results for each device, and the waiver set that each one gets.

use serde_json::{Value, json};

use crate::{FAULTY_CAPTURE, ProcessOutput, get_capture_path, run_slotwise};

const RULE: &str = "sixp.granted-cell-offered";

fn check_capture(name: &str, flags: &[&str]) -> ProcessOutput {
    run_slotwise(["check", &get_capture_path(name)].into_iter().chain(flags.iter().copied()))
}

fn check_as_json(name: &str, flags: &[&str]) -> Value {
    check_capture(name, &[flags, &["--format", "json"]].concat()).json()
}

fn list_node_values(report: &Value, pointer: &str) -> Value {
    report["nodes"].as_array().unwrap().iter().map(|node| node.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn each_node_has_the_result_of_every_rule_that_it_exercised() {
    let report = check_as_json(FAULTY_CAPTURE, &["--waivers", "contiki-ng"]);
    assert_eq!(list_node_values(&report, &format!("/rules/{RULE}")), json!(["fail", "pass", null, null]));
    assert_eq!(report["nodes"][0]["rules"]["rpl.headers-as-6lorh"], "waived");
    let totals = report["nodes"][0]["rule_totals"].as_object().unwrap();
    assert_eq!(
        totals.values().filter_map(Value::as_u64).sum::<u64>(),
        report["rules"].as_array().unwrap().len() as u64
    );
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert!(report["capture"]["sources"][0].as_str().unwrap().ends_with("fault-sixp-cell-not-offered.pcap"));
}

#[test]
fn a_statement_has_the_verdict_of_its_node_only() {
    let print_statement =
        |node, format| check_capture(FAULTY_CAPTURE, &["--waivers", "contiki-ng", "--node", node, "--format", format]);
    for format in ["text", "html"] {
        let failing = print_statement("a0:01", format).assert_exit_status(1).stdout();
        assert!(
            ["Violated (1)", RULE, "Not exercised (", "contiki-ng", "Slotwise 0."]
                .iter()
                .all(|text| failing.contains(text)),
            "{failing}"
        );
        assert!(!print_statement("a0:03", format).assert_exit_status(0).stdout().contains("Violated"));
    }
    assert_eq!(
        list_node_values(&print_statement("a0:03", "json").json(), "/address"),
        json!(["00:12:4b:00:06:15:a0:03"])
    );
    print_statement("00:12:4b:00:06:15:ff:ff", "text").assert_exit_status(3);
    print_statement("no-such-name", "text").assert_exit_status(2);
}

#[test]
fn a_node_gets_only_the_waiver_set_of_its_own_stack() {
    let list_waived = |report: &Value| -> Vec<Value> {
        let findings = report["rules"].as_array().unwrap().iter().flat_map(|rule| rule["findings"].as_array().unwrap());
        findings.map(|finding| finding["waived"].clone()).collect()
    };
    for name in [
        "contiki-ng/default-secured",
        "contiki-ng/fault-sixp-response-seqnum",
        "openwsn/line-openvisualizer-tun-hardware-mode",
    ] {
        let (stack, _) = name.split_once('/').unwrap();
        let own_report = check_as_json(name, &["--waivers", stack]);
        for [first, second] in [["openwsn", "contiki-ng"], ["contiki-ng", "openwsn"]] {
            let report = check_as_json(name, &["--waivers", first, "--waivers", second]);
            assert_eq!(list_waived(&report), list_waived(&own_report), "{name}");
            let sets = list_node_values(&report, "/waiver_set");
            assert!(sets.as_array().unwrap().iter().all(|set| set == stack || set.is_null()), "{name}: {sets}");
        }
    }
}

#[test]
fn a_scope_limits_a_waiver_set_and_a_declaration() {
    let node = "00:12:4b:00:06:15:a0:02";
    let report = check_as_json(FAULTY_CAPTURE, &["--waivers", "contiki-ng", "--waivers", &format!("openwsn@{node}")]);
    assert_eq!(list_node_values(&report, "/waiver_set"), json!(["contiki-ng", "openwsn", "contiki-ng", "contiki-ng"]));
    let report = check_as_json(FAULTY_CAPTURE, &["--declare", &format!("msf@{node}")]);
    assert_eq!(list_node_values(&report, "/rules/msf.sfid"), json!([null, "fail", null, null]));
    let report = check_as_json(FAULTY_CAPTURE, &["--waivers", "contiki-ng@other", "--declare", "msf@other"]);
    assert_eq!(list_node_values(&report, "/waiver_set"), list_node_values(&report, "/rules/msf.sfid"));
    assert!(report["capture"]["notes"].to_string().contains("limited to the site `other`"));
}
