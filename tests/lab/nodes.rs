use crate::support::*;

#[test]
fn a_node_that_crashes_or_sends_nothing_is_reported_and_fails_no_test() {
    for (command, expected) in
        [("echo oops; exit 9", "node b crashed (exit status: 9)"), ("sleep 60", "node b sent no datagram")]
    {
        let fixture = LabFixture::from_yaml(&["ready_within: 2s\n", TWO_NODES, &format_ping_test(1)].concat());
        let report = fixture.run_for_report(3, &[&get_smoltcp_flag(), &format!("--node=b={command}")]);
        assert_contains(&report["lab"]["troubles"], expected);
        assert_eq!(report["tests"][0]["verdict"], "inconclusive");
        assert_eq!(fixture.read_log("b"), if command.starts_with("echo") { "oops\n" } else { "" });
    }
}

#[test]
fn a_node_that_uses_another_address_is_reported() {
    let wrong_address_flag = get_smoltcp_flag().replace("*=", "a=LAB_ADDRESS=02:00:00:00:00:00:00:77 ");
    let report = LabFixture::from_yaml(&["duration: 2s\n", TWO_NODES, &format_ping_test(1)].concat())
        .run_for_report(3, &[&get_smoltcp_flag(), &wrong_address_flag]);
    assert_contains(&report["lab"]["troubles"], "node a sends from 02:00:00:00:00:00:00:77");
}

#[test]
fn a_node_starts_only_when_the_frame_that_it_waits_for_is_sent() {
    let format_start = |kind| format!("{{start: {{after: b, sent: kind == \"{kind}\"}}}}");
    let nodes = format!(
        "topology: {{net: {{nodes: {{a: , b: , c: {}, d: {}}}}}}}\n",
        format_start("echo_reply"),
        format_start("dio")
    );
    let fixture = LabFixture::from_yaml(&(nodes + &format_ping_test(4)));
    let report = fixture.run_for_report(3, &[&get_smoltcp_flag()]);
    assert_contains(&fixture.read_log("c"), "ready");
    assert_eq!(fixture.read_log("d"), "");
    assert_contains(&report["lab"]["troubles"], "node d never started");
}

#[test]
fn the_timeline_stops_and_restarts_a_node() {
    let timeline = "duration: 3s\nfaults: {timeline: [{at: 100ms, stop: a}, {at: 200ms, restart: a}]}\n";
    let fixture = LabFixture::from_yaml(&[TWO_NODES, timeline].concat());
    let report = fixture.run_for_report(3, &[&get_smoltcp_flag()]);
    assert_eq!(report["lab"]["troubles"], serde_json::json!([]));
    assert_eq!(
        (fixture.read_log("a").matches("ready").count(), fixture.read_log("b").matches("ready").count()),
        (2, 1)
    );
}
