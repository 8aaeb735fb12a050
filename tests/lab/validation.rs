use crate::support::*;

#[test]
fn an_invalid_scenario_is_rejected_with_a_location_before_nodes_start() {
    let ping = format_ping_test(1);
    let format_timeline = |events: &str| format!("duration: 5s\nfaults: {{timeline: [{events}]}}");
    let format_fault = |fault: &str| format!("faults: {{frames: [{{{fault}}}]}}");
    for (yaml, location, expected) in [
        ("fualts: {}".to_owned(), "2:1", "unknown key `fualts`"),
        ("version: 2".to_owned(), "2:", "version 2"),
        ("pace: 10".to_owned(), "2:7", "real time"),
        ("tests: [{test: no-such}]".to_owned(), "2:16", "unknown test `no-such`"),
        (ping.replace("pinger: a", "pinger: z"), "2:", "unknown node `z`"),
        (ping.replace("pinger: a", "pingr: a"), "2:", "unknown role `pingr`"),
        (ping.replace("{ping:", "{pong:"), "2:", "unknown stimulus `pong`"),
        (ping.replace("{target.", "{tagret."), "2:", "unknown node `tagret`"),
        ("expect: [{rule: no.such, verdict: fail}]".to_owned(), "2:17", "unknown rule `no.such`"),
        ("expect: [{test: no-such, verdict: fail}]".to_owned(), "2:17", "unknown test `no-such`"),
        ("expect: [{verdict: none}]".to_owned(), "2:20", "must be `pass`"),
        (format_fault("if: kidn == 1, then: drop"), "2:24", "kidn"),
        (format_fault("if: number > 0, then: delay"), "2:42", "`then: delay` requires `by`"),
        (format_fault("if: number > 0, then: drop, probability: 50"), "2:61", "from 0 to 1"),
        (format_timeline("{at: 1s, restore: [a, b]}"), "3:26", "not cut at this time"),
        (format_timeline("{at: 2s, stop: a}, {at: 1s, stop: a}"), "3:26", "already stopped"),
        (format_timeline("{at: 6s, cut: [a, b]}"), "3:26", "expected less than the `duration`"),
    ] {
        let fixture = LabFixture::from_yaml(&[TWO_NODES, &yaml].concat());
        let output = fixture.run(&["--node=*=echo started"]);
        assert_eq!((output.status, fixture.read_log("a").as_str()), (2, ""), "{yaml}");
        assert_contains(&output.stderr, &format!("scenario.yaml:{location}"));
        assert_contains(&output.stderr, expected);
    }
}

#[test]
fn an_invalid_topology_is_rejected() {
    let capture = get_project_path("captures/contiki-ng/sixp.pcap");
    for (network, expected) in [
        ("nodes: {a: {command: ls}}".to_owned(), "unknown key `command`"),
        ("nodes: {../a: }".to_owned(), "letters, digits"),
        ("nodes: {a: {start: {after: b}}, b: {start: {after: a}}}".to_owned(), "forms a cycle"),
        ("nodes: {a: }, links: [{from: a, to: c}]".to_owned(), "unknown node `c`"),
        (format!("nodes: {{a: {{replay: {capture:?}}}}}"), "the senders in the capture include 00:12:4b"),
        ("nodes: {a: {replay: missing.pcap}}".to_owned(), "No such file"),
    ] {
        assert_contains(
            &LabFixture::from_yaml(&format!("topology: {{net: {{{network}}}}}")).run(&["--dry-run"]).stderr,
            expected,
        );
    }
}

#[test]
fn every_program_must_be_bound_by_its_name() {
    let fixture = LabFixture::from_yaml(TWO_NODES);
    assert_contains(&fixture.run(&["--node=a=true"]).stderr, "add --node b=COMMAND");
    assert_contains(&fixture.run(&["--node=c=true"]).stderr, "unknown program node `c`");
}
