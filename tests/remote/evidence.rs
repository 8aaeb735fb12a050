//! A session that has lost input does not pass.

use broker_kit::{Process, RemoteSession, assert_contains, capture};
use bus::OutgoingMessage;
use bus::messages::Batch;
use frame::{Event, Sniffer};
use serde_json::Value;

use crate::client::BlockingClient;
use crate::{HEALTHY_CAPTURE, create_session};

const WAIVERS: [&str; 2] = ["--waivers", "contiki-ng"];

#[track_caller]
fn assert_input_lost(session: &RemoteSession, expected_text: &str) {
    let report = session.run_operator_command(&["finish", "--format", "json"]).assert_exit_code(3).parse_json();
    assert_eq!(report["evidence_gaps"][0]["condition"], "input_lost");
    assert_contains(&report["obstacles"][0], expected_text);
    let stored = session
        .run_operator_command(&["report", "--state", "manager", "--format", "json"])
        .assert_exit_code(3)
        .parse_json();
    assert_eq!(stored["obstacles"], report["obstacles"]);
}

fn wait_for_frames(session: &RemoteSession, frame_count: u64) -> Value {
    session.wait_for_status("frames", |status| status["agents"][0]["frames"].as_u64() >= Some(frame_count))
}

/// Starts agent `a` on a pipe that stays open after the healthy capture.
fn start_live_agent(session: &RemoteSession) -> (Process, impl Sized + use<>) {
    let mut agent = session.start_agent("a", &["-"]);
    let mut pipe = capture::CapturePipe::new(agent.take_stdin());
    pipe.send(capture::read_frames(HEALTHY_CAPTURE));
    wait_for_frames(session, 481);
    (agent, pipe)
}

#[test]
fn a_partly_delivered_file_is_inconclusive_until_its_agent_resumes() {
    let (session, file) = (create_session(&["a"]), capture::get_path(HEALTHY_CAPTURE));
    let _services = session.start_services(&WAIVERS);
    let agent = session.start_agent("a", &[&file, "--pace", "2"]);
    wait_for_frames(&session, 1);
    assert_input_lost(&session, "has not delivered all of its file");
    drop(agent);
    assert_input_lost(&session, "has not delivered all of its file");
    session.start_agent("a", &[&file, "--pace", "5000"]).wait().assert_exit_code(0);
    session.run_operator_command(&["finish"]).assert_exit_code(0);
}

#[test]
fn a_live_agent_that_was_killed_just_before_the_finish_is_unreachable() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&WAIVERS);
    drop(start_live_agent(&session).0);
    assert_input_lost(&session, "agent a sent no close event, and is unreachable");
}

#[test]
fn live_agents_that_are_still_running_lose_no_input_even_if_one_captures_nothing() {
    let session = create_session(&["a", "idle"]);
    let _services = session.start_services(&WAIVERS);
    let _running = start_live_agent(&session);
    let mut idle = session.start_agent("idle", &["-"]);
    let mut pipe = capture::CapturePipe::new(idle.take_stdin());
    pipe.send([]);
    session.wait_for_status("the silence timeout", |status| {
        status["agents"][1]["state"] == "silent" && status["agents"][0]["last_frame_age_ms"].as_u64() >= Some(9000)
    });
    session.run_operator_command(&["finish"]).assert_exit_code(0);
}

#[test]
fn a_sniffer_over_the_limit_is_lost_input_and_the_rest_of_its_batch_is_kept() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&WAIVERS);
    let frames = capture::read_frames(HEALTHY_CAPTURE);
    let open_events = (0..65).map(|id| (id, Event::Open(Sniffer::default())));
    let close_events = (1..65).map(|id| (id, Event::Close));
    let first_sniffer_events = frames.iter().map(|frame| (0, Event::Frame(frame.clone()))).chain([(0, Event::Close)]);
    let batch = Batch {
        run_id: 1,
        sequence: 1,
        frames_before: 0,
        events: open_events.chain(close_events).chain(first_sniffer_events).collect(),
    };
    BlockingClient::connect_as(&session, "a").send(OutgoingMessage::new(&batch).unwrap()).unwrap();
    assert_input_lost(&session, "exceeds the limit of 64 sniffers");
    assert_eq!(session.finish()["capture"]["frames"], frames.len());
}

#[test]
fn operators_can_expect_a_node_and_set_the_minimum_coverage() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&WAIVERS);
    let file = session.get_path("one-channel.pcapng");
    capture::write_file(
        &file,
        capture::read_frames(HEALTHY_CAPTURE).into_iter().filter(|frame| frame.channel == Some(20)),
    );
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    let has_gap = |condition| session.finish()["evidence_gaps"].to_string().contains(condition);
    assert!(has_gap("low_coverage"));
    session
        .run_operator_command(&["settings", "--min-coverage", "0", "--expect-node", "00:12:4b:00:06:15:a0:09"])
        .assert_exit_code(0);
    assert!(!has_gap("low_coverage") && has_gap("missing_node"));
}
