//! Networks of reference nodes, in virtual time.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const REFERENCE_NODES: [&str; 2] = ["--node=*=reference", "--strict"];
const KEYS: [&str; 2] = ["--key=1=000102030405060708090a0b0c0d0e0f", "--key=2=101112131415161718191a1b1c1d1e1f"];

/// A line of a root, two routers and a leaf, in which `commands` are entered 15 s apart.
fn create_line(commands: &[(&str, &str)]) -> LabFixture {
    let format_entry = |(index, (node, command)): (usize, &(&str, &str))| {
        format!("{{at: {}s, input: '{command}', to: {node}}}", 300 + 15 * index)
    };
    let timeline: Vec<_> = commands.iter().enumerate().map(format_entry).collect();
    LabFixture::from_yaml(&format!(
        "clock: virtual\nduration: {}s\nfaults: {{timeline: [{}]}}\n{LINE}",
        330 + 15 * commands.len(),
        timeline.join(", ")
    ))
}

fn get_parents(report: &Value) -> Vec<Option<&str>> {
    report["nodes"].as_array().unwrap().iter().map(|node| node["parent"].as_str().map(|text| &text[21..])).collect()
}

#[test]
fn the_example_forms_a_line_without_findings() {
    let report = LabFixture::from_example("tsch-line.yaml").run_for_report(0, &REFERENCE_NODES);
    assert_eq!(get_parents(&report), [None, Some("01"), Some("02"), Some("03")]);
    assert!(report["rules"].as_array().unwrap().iter().all(|rule| rule["findings"] == json!([])));
}

#[test]
fn a_secured_network_executes_every_command_and_conforms() {
    let sixp_commands = ["sixp add", "sixp count", "sixp list", "sixp relocate", "sixp delete", "sixp clear"];
    let commands = [
        ("a", "ping {d} 600"),
        ("d", "ping {b} 300"),
        ("d", "udp {a} 400"),
        ("b", "ping {c.link_local}"),
        ("d", "ping fd00::99"),
        ("c", "dis {b.link_local}"),
        ("a", "refresh-routes"),
        ("b", "global-repair"),
    ];
    let fixture =
        create_line(&[&commands[..], &sixp_commands.map(|command| ("b", command)), &[("a", "global-repair")]].concat());
    let report = fixture.run_for_report(0, &[&REFERENCE_NODES[..], &KEYS].concat());
    assert_contains(&fixture.read_log("a"), "echo reply of 600 bytes from fd00::4");
    assert_contains(&fixture.read_log("a"), "UDP datagram of 408 bytes from fd00::4");
    assert_contains(&fixture.read_log("b"), "echo reply of 16 bytes from fe80::3");
    assert_contains(&fixture.read_log("b"), "cannot execute `global-repair`");
    assert_contains(&fixture.read_log("d"), "echo reply of 300 bytes from fd00::2");
    assert_contains(&fixture.read_log("d"), "ICMPv6 type 1 code 0 from fd00::1");
    let sixp_tests = sixp_commands.map(|command| command.replace(' ', "-"));
    for id in sixp_tests.iter().map(String::as_str).chain(["security-frames", "lorh-downward"]) {
        let test = report["tests"].as_array().unwrap().iter().find(|test| test["id"] == id).unwrap();
        assert_eq!(test["verdict"], "pass", "{id}");
    }
}

#[test]
fn tshark_reads_a_network_without_a_warning() {
    let fixture = create_line(&[("a", "ping {d}"), ("d", "ping {b}"), ("b", "ping {c.link_local} 300")]);
    fixture.run_for_report(0, &REFERENCE_NODES);
    let count_frames = |filter| {
        let options = ["-d", "wpan.panid==0xabcd,6lowpan", "-o", "udp.check_checksum:TRUE", "-Y", filter, "-r"];
        run_command(Command::new("tshark").args(options).arg(fixture.capture_path())).stdout.lines().count()
    };
    assert!(count_frames("icmpv6.type == 129") >= 8);
    assert_eq!(count_frames("_ws.expert.severity >= warning || _ws.malformed"), 0);
}

#[test]
fn a_node_selects_another_parent_after_a_link_is_cut() {
    let fixture = LabFixture::from_yaml(
        "clock: virtual\nduration: 12min\n\
         topology: {net: {nodes: {a: {root: true}, b: , c: {start: {at: 200s}}, d: }, links: [\
         {between: [a, b], delivery: 0.9}, {between: [a, c]}, {between: [b, d]}, {between: [c, d]}]}}\n\
         faults: {timeline: [{at: 360s, cut: [b, d]}]}",
    );
    assert_eq!(get_parents(&fixture.run_for_report(0, &REFERENCE_NODES))[3], Some("03"));
    assert_contains(&fixture.read_log("d"), "parent is 02:00:00:00:00:00:00:02");
}

#[test]
fn no_node_is_blamed_while_the_old_network_outlives_its_root() {
    // The new slots are almost in phase with the old ones, and each hop keeps the old ASN for another minute.
    let timeline = "clock: virtual\nduration: 11min\nfaults: {timeline: [{at: 300s, restart: a}]}\n";
    let output =
        LabFixture::from_yaml(&[timeline, LINE].concat()).run(&[&REFERENCE_NODES[..], &["--seed=1..6"]].concat());
    assert_contains(&output.stdout, "6 of 6 seeds passed");
}

#[test]
fn an_old_node_that_drifts_into_phase_with_a_restarted_root_is_not_blamed() {
    // A grid of 3 by 3 nodes. Without its root, the old network splits into groups whose slots drift apart.
    let horizontal = (0..6).map(|index| (index, index + 3));
    let vertical = (0..9).filter(|index| index % 3 < 2).map(|index| (index, index + 1));
    let links: Vec<_> = horizontal.chain(vertical).map(|(a, b)| format!("{{between: [n{a}, n{b}]}}")).collect();
    let fixture = LabFixture::from_yaml(&format!(
        "clock: virtual\nduration: 24min\nseed: 24\n\
         topology: {{net: {{nodes: {{n0: , n1: , n2: , n3: , n4: {{root: true}}, n5: , n6: , n7: , n8: }}, \
         links: [{}]}}}}\n\
         faults: {{timeline: [{{at: 400s, cut: [n4, n1]}}, {{at: 700s, restart: n3}}, \
         {{at: 1000s, restore: [n4, n1]}}, {{at: 1200s, restart: n4}}]}}",
        links.join(", ")
    ));
    fixture.run_for_report(0, &REFERENCE_NODES);
}

#[test]
fn a_profile_file_overrides_its_base() {
    let fixture = create_line(&[("a", "ping {d}")]);
    let path = fixture.directory.path().join("profile.yaml");
    std::fs::write(&path, "base: contiki-ng\nprefix: '2001:db8::'\n").unwrap();
    let flags = ["--node=*=reference", "--waivers=contiki-ng", "--profile", path.to_str().unwrap()];
    fixture.run(&flags);
    assert_contains(&fixture.read_log("a"), "echo reply of 16 bytes from 2001:db8::4");
    std::fs::write(&path, "base: openwsn\nhopping_sequence: [10]\n").unwrap();
    assert_contains(&fixture.run(&flags).stderr, "profile.yaml:2:");
}

#[test]
fn nodes_with_the_openwsn_profile_reach_each_other() {
    let fixture = create_line(&[("a", "ping {b} 200")]);
    fixture.run(&["--node=*=reference", "--profile=openwsn"]);
    assert_contains(&fixture.read_log("a"), "echo reply of 200 bytes from bbbb::200:0:0:2");
}

#[test]
fn the_node_gives_the_same_capture_in_its_own_process() {
    let read_capture = |device: &str| {
        let lab =
            LabFixture::from_yaml(&format!("clock: virtual\nduration: 3min\n{}", LINE.replace("{leaf: true}", "")));
        assert_eq!(lab.run(&["--node", &format!("*={device}")]).status, 0);
        std::fs::read(lab.capture_path()).unwrap()
    };
    assert!(read_capture("reference") == read_capture(&format!("sim:exec '{SLOTWISE}' lab reference-node")));
}
