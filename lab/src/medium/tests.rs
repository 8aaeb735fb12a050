use std::path::Path;

use frame::{Trailer, compute_fcs16};
use tests_engine::yaml::YamlSource;

use super::*;

const LINE_LINKS: &str = "links: [{between: [a, b]}, {between: [b, c]}]";
const START: Timestamp = Timestamp::UNIX_EPOCH;
const A: NodeId = 0;
const B: NodeId = 1;
const C: NodeId = 2;

fn parse_scenario(network: &str, other_keys: &str) -> Scenario {
    let text = format!("topology: {{net: {{nodes: {{a: , b: , c: }}, {network}}}}}\n{other_keys}");
    Scenario::parse(&YamlSource::new("scenario", &text), Path::new(""), &[]).unwrap_or_else(|error| panic!("{error}"))
}

/// `tag` identifies the frame: it is the first byte, and the `number` of the packet.
fn send_frame(medium: &mut Medium<'_>, sender: NodeId, tag: u8, time: Timestamp) {
    let data = [&[tag, 0][..], &compute_fcs16(&[tag, 0])].concat();
    let frame =
        Frame { time, channel: Some(11 + u16::from(tag % 2)), trailer: Trailer::Fcs16, data, ..Frame::default() };
    medium.transmit_frame(sender, &frame, Some(&Packet { number: tag.into(), ..Packet::default() }), time);
}

fn collect_arrivals(medium: &mut Medium<'_>, until: Timestamp) -> Vec<(String, Frame)> {
    let mut arrivals = Vec::new();
    medium.process_queue(until, until, &mut arrivals);
    let resolve_name = |arrival| match arrival {
        FrameArrival::Node(node, frame) => (medium.scenario.topology.node_name(node).to_owned(), Frame::clone(&frame)),
        FrameArrival::Sniffer(id, frame) => (medium.scenario.topology.sniffers[usize::from(id)].name.clone(), frame),
    };
    arrivals.into_iter().map(resolve_name).collect()
}

/// Lists the receiver and tag of each arrival, as in `net1 b1`.
fn describe_arrivals(medium: &mut Medium<'_>, until: Timestamp) -> String {
    collect_arrivals(medium, until)
        .iter()
        .map(|(name, frame)| format!("{name}{}", frame.data[0]))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Returns the arrivals when `b` sends the tags 1 to 3 at intervals of 1 ms.
fn run_with_faults(faults: &str) -> String {
    let scenario = parse_scenario(LINE_LINKS, &format!("faults: {{frames: [{faults}]}}"));
    let mut medium = Medium::new(&scenario, scenario.seed);
    (1..=3).for_each(|tag| send_frame(&mut medium, B, tag, Timestamp::from_micros(i64::from(tag) * 1000)));
    describe_arrivals(&mut medium, Timestamp::MAX)
}

#[test]
fn a_frame_is_delivered_on_each_link_after_its_delay() {
    let scenario = parse_scenario("links: [{from: a, to: b, delay: 5ms}, {between: [a, c]}]", "");
    let mut medium = Medium::new(&scenario, scenario.seed);
    send_frame(&mut medium, A, 1, START);
    send_frame(&mut medium, B, 2, START);
    assert_eq!(describe_arrivals(&mut medium, Timestamp::from_micros(4_999)), "net1 c1 net2");
    assert_eq!(describe_arrivals(&mut medium, Timestamp::from_micros(5_000)), "b1");
}

#[test]
fn a_sniffer_captures_only_its_nodes_and_channels() {
    let scenario = parse_scenario("links: [], sniffers: {near: {hears: a}, tuned: {channels: [11]}}", "");
    let mut medium = Medium::new(&scenario, scenario.seed);
    [(A, 1), (A, 2), (B, 3), (B, 4)].into_iter().for_each(|(sender, tag)| send_frame(&mut medium, sender, tag, START));
    assert_eq!(describe_arrivals(&mut medium, START), "near1 near2 tuned2 tuned4");
}

#[test]
fn a_fault_affects_only_the_selected_frames_and_receivers() {
    assert_eq!(run_with_faults("{if: number > 1, nth: 1, then: drop}"), "net1 a1 c1 net3 a3 c3");
    assert_eq!(run_with_faults("{if: number > 1, to: a, then: drop}"), "net1 a1 c1 net2 c2 net3 c3");
    assert_eq!(run_with_faults("{if: number > 0, from: a, then: drop}"), run_with_faults(""));
    assert_eq!(run_with_faults("{if: number == 1, to: c, then: delay, by: 5ms}"), "net1 a1 net2 a2 c2 net3 a3 c3 c1");
    assert_eq!(run_with_faults("{if: number == 3, to: c, then: duplicate}"), "net1 a1 c1 net2 a2 c2 net3 a3 c3 c3");
    assert_eq!(run_with_faults("{if: number != 2, then: reorder}"), "net2 a2 c2 net1 a1 c1 net3 a3 c3");
}

#[test]
fn corruption_keeps_or_recomputes_the_fcs() {
    let faults = "[{if: number == 1, then: corrupt}, {if: number == 2, then: corrupt, byte: 0, mask: 0x10, fcs: good}]";
    let scenario = parse_scenario("links: []", &format!("faults: {{frames: {faults}}}"));
    let mut medium = Medium::new(&scenario, scenario.seed);
    (1..=2).for_each(|tag| send_frame(&mut medium, A, tag, START));
    let captured = collect_arrivals(&mut medium, START);
    let check_fcs =
        |(_, frame): &(_, Frame)| (frame.mac_frame().to_vec(), frame.data.ends_with(&compute_fcs16(frame.mac_frame())));
    assert_eq!(captured.iter().map(check_fcs).collect::<Vec<_>>(), [(vec![1, 0xff], false), (vec![0x12, 0], true)]);
}

#[test]
fn a_fault_is_logged_with_its_requested_and_actual_time() {
    let scenario = parse_scenario(LINE_LINKS, "faults: {frames: [{if: number > 0, nth: 2, then: delay, by: 5ms}]}");
    let mut medium = Medium::new(&scenario, scenario.seed);
    (1..=3).for_each(|tag| send_frame(&mut medium, A, tag, Timestamp::from_micros(100)));
    describe_arrivals(&mut medium, Timestamp::from_micros(5_300));
    let log = medium.into_fault_logs().remove(0);
    let activation =
        FaultActivation { requested_time: Timestamp::from_micros(5_100), actual_time: Timestamp::from_micros(5_300) };
    assert_eq!((log.matched_count, log.applied_count, log.activations), (3, 1, vec![activation]));
}

#[test]
fn cuts_and_partitions_affect_nodes_but_not_sniffers() {
    let scenario = parse_scenario(LINE_LINKS, "");
    let mut medium = Medium::new(&scenario, scenario.seed);
    let actions = [
        TimelineAction::Cut([A, B]),
        TimelineAction::Partition(vec![C]),
        TimelineAction::Restore([A, B]),
        TimelineAction::Heal { network: 0 },
    ];
    let apply_and_send = |action| {
        medium.apply_action(&action);
        send_frame(&mut medium, B, 1, START);
        describe_arrivals(&mut medium, START)
    };
    assert_eq!(actions.map(apply_and_send), ["net1 c1", "net1", "net1 a1", "net1 a1 c1"]);
}

#[test]
fn delivery_depends_on_the_seed_and_not_on_other_traffic() {
    let receive_frames = |seed: u64, has_other_traffic: bool| {
        let faults = "faults: {frames: [{if: number >= 0, probability: 0.5, then: drop}]}";
        let scenario = parse_scenario("links: [{from: a, to: b, delivery: 0.5}]", &format!("seed: {seed}\n{faults}"));
        let mut medium = Medium::new(&scenario, scenario.seed);
        for tag in 0..=u8::MAX {
            send_frame(&mut medium, A, tag, START);
            has_other_traffic.then(|| send_frame(&mut medium, C, tag, START));
        }
        collect_arrivals(&mut medium, START).into_iter().filter(|(name, _)| name == "b").collect::<Vec<_>>()
    };
    assert!((40..90).contains(&receive_frames(1, false).len()), "expected about 25% of the frames");
    assert_eq!(receive_frames(1, false), receive_frames(1, true));
    assert_ne!(receive_frames(1, false), receive_frames(2, false));
}
