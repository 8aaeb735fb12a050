use crate::support::*;

const CORRUPT_REPLY_FAULT: &str =
    "faults: {frames: [{if: kind == \"echo_reply\", then: corrupt, byte: -13, fcs: good}]}\n";

#[test]
fn a_missing_verdict_fails_its_expectation() {
    let fixture = LabFixture::from_yaml(
        &[TWO_NODES, &format_ping_test(1), "expect: [{rule: sixp.granted-cell-offered, verdict: pass}]"].concat(),
    );
    let output = fixture.run(&[&get_smoltcp_flag()]);
    assert_eq!(output.status, 1);
    assert_contains(&output.stdout, "no verdict, but pass was expected");
}

#[test]
fn an_unexpected_failure_fails_the_run() {
    let fixture = LabFixture::from_yaml(
        &[TWO_NODES, CORRUPT_REPLY_FAULT, &format_ping_test(1), "expect: [{test: lab-ping, verdict: fail}]"].concat(),
    );
    let unexpected_failure = &fixture.run_for_report(1, &[&get_smoltcp_flag()])["lab"]["expectations"][1];
    assert_eq!(
        (&unexpected_failure["subject"], &unexpected_failure["met"]),
        (&"rule icmpv6.checksum-valid on b".into(), &false.into())
    );
}

#[test]
fn an_expected_failure_passes_in_junit_and_is_shown_in_html() {
    let fixture = LabFixture::from_example("corrupted-checksum.yaml");
    let junit = fixture.run(&[&get_smoltcp_flag(), "--format", "junit"]).stdout;
    assert!(junit.contains("test lab-ping") && !junit.contains("<failure"), "{junit}");
    assert_contains(&fixture.run(&[&get_smoltcp_flag(), "--format", "html"]).stdout, "fail, as expected");
}

#[test]
fn a_fault_that_is_never_applied_makes_the_run_inconclusive() {
    let fault = "faults: {frames: [{if: kind == \"dio\", then: drop}]}\n";
    let report = LabFixture::from_yaml(&[TWO_NODES, fault, &format_ping_test(1)].concat())
        .run_for_report(3, &[&get_smoltcp_flag()]);
    assert_contains(&report["lab"]["troubles"], "never applied");
}

#[test]
fn a_missing_reply_is_inconclusive_if_sniffer_loss_is_possible() {
    let fault = "duration: 4s\nfaults: {frames: [{if: kind == \"echo_reply\", then: drop}]}\n";
    assert_eq!(
        LabFixture::from_yaml(&[TWO_NODES, fault, &format_ping_test(1)].concat())
            .run_for_report(3, &[&get_smoltcp_flag()])["tests"][0]["verdict"],
        "inconclusive"
    );
}

#[test]
fn an_incomplete_test_makes_the_run_inconclusive_despite_a_met_expectation() {
    let fault = "duration: 4s\nfaults: {frames: [{if: kind == \"echo_reply\", then: drop}]}\n";
    let expect = "expect: [{rule: icmpv6.checksum-valid, verdict: pass}]";
    let report = LabFixture::from_yaml(&[TWO_NODES, fault, &format_ping_test(1), expect].concat())
        .run_for_report(3, &[&get_smoltcp_flag()]);
    assert_contains(&report["lab"]["troubles"], "lab-ping is inconclusive");
    LabFixture::from_yaml(&[TWO_NODES, fault, &format_ping_test(1), &expect.replace("pass", "fail")].concat())
        .run_for_report(1, &[&get_smoltcp_flag()]);
}

#[test]
fn a_missing_node_makes_the_run_inconclusive_despite_a_met_expectation() {
    let fixture =
        LabFixture::from_yaml(&[TWO_NODES, &format_ping_test(1), "expect: [{test: lab-ping, verdict: pass}]"].concat());
    let report = fixture.run_for_report(3, &[&get_smoltcp_flag(), "--expect-node", "0x0bad"]);
    assert_contains(&report["lab"]["troubles"], "0x0bad");
}

#[test]
fn an_earlier_capture_in_the_state_directory_is_preserved() {
    let fixture = LabFixture::from_yaml(&[TWO_NODES, &format_ping_test(1)].concat());
    std::fs::write(fixture.directory.path().join("capture.pcapng"), "the only copy").unwrap();
    fixture.run_for_report(0, &[&get_smoltcp_flag()]);
    assert_eq!(std::fs::read(fixture.directory.path().join("earlier-1/capture.pcapng")).unwrap(), b"the only copy");
    let capture = fixture.directory.path().join("capture.pcapng");
    assert_contains(&fixture.run(&[&get_smoltcp_flag(), "-o", capture.to_str().unwrap()]).stderr, "would destroy");
    assert_contains(&fixture.run(&[&get_smoltcp_flag(), "-o", fixture.arguments()[2]]).stderr, "would destroy");
}
