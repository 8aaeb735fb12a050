//! Several agents: frames are merged within a site, and sites are evaluated separately.

use broker_kit::{RemoteSession, capture};
use bus::OutgoingMessage;
use bus::messages::Batch;
use frame::{Duration, Event, Frame, Sniffer};
use serde_json::Value;

use crate::client::BlockingClient;
use crate::{FAULTY_CAPTURE, HEALTHY_CAPTURE, assert_same_report_except_notes, create_session, get_notes};

const REEVALUATION_NOTE: &str = "evaluated again";

/// Returns two thirds of the frames, with a clock offset. Both depend on `sniffer`, which is 0 or 1.
fn build_sniffer_frames(sniffer: u64) -> Vec<Frame> {
    let clock_offset = Duration::from_millis(7300) * sniffer as i64;
    let captured = capture::read_frames(FAULTY_CAPTURE).into_iter().filter(|frame| frame.number % 3 != sniffer);
    let shift_timestamp = |frame: Frame| {
        let timestamp = frame.time + clock_offset;
        Frame { time: timestamp, ..frame }
    };
    captured.map(shift_timestamp).collect()
}

fn check_merged_offline(session: &RemoteSession) -> Value {
    capture::write_file(&session.get_path("a.pcapng"), build_sniffer_frames(0));
    capture::write_file(&session.get_path("b.pcapng"), build_sniffer_frames(1));
    let report = session.run_check(&["--merge", "a.pcapng", "b.pcapng"]);
    assert_eq!(report["capture"]["frames"], 473);
    report
}

/// Runs agent `a` until its frames are evaluated, so any agent that joins the site afterwards is late.
fn evaluate_first_agent(session: &RemoteSession) {
    session.start_agent("a", &["a.pcapng", "--site", "hall"]).wait().assert_exit_code(0);
    session.wait_for_status("a's frames", |status| status["frames"].as_u64() > Some(0));
}

#[test]
fn two_agents_of_a_site_with_a_clock_offset_are_merged_live() {
    let session = create_session(&["a", "b"]);
    let _services = session.start_services(&[]);
    let mut agents = Vec::new();
    for (index, name) in ["a", "b"].into_iter().enumerate() {
        agents.push(session.start_agent(name, &["-", "--site", "hall"]));
        session.wait_for_status("the open event", |status| status["agents"][index].is_object());
    }
    let mut pipes: Vec<_> = agents.iter_mut().map(|agent| capture::CapturePipe::new(agent.take_stdin())).collect();
    pipes.iter_mut().zip(0..).for_each(|(pipe, sniffer)| pipe.send(build_sniffer_frames(sniffer)));
    drop(pipes);
    agents.into_iter().for_each(|agent| drop(agent.wait().assert_exit_code(0)));
    assert_same_report_except_notes(&session.finish(), &check_merged_offline(&session));
}

#[test]
fn a_late_agent_causes_its_site_to_be_evaluated_again() {
    let session = create_session(&["a", "b"]);
    let _services = session.start_services(&[]);
    let offline = check_merged_offline(&session);
    evaluate_first_agent(&session);
    session.start_agent("b", &["b.pcapng", "--site", "hall"]).wait().assert_exit_code(0);
    let report = session.finish();
    assert!(get_notes(&report).contains(REEVALUATION_NOTE), "{}", get_notes(&report));
    assert_same_report_except_notes(&report, &offline);
    assert_eq!(session.finish(), report);
}

#[test]
fn heartbeats_ahead_of_a_late_agents_frames_cause_no_frame_loss() {
    let session = create_session(&["a", "b"]);
    let _services = session.start_services(&[]);
    let offline = check_merged_offline(&session);
    evaluate_first_agent(&session);
    let mut agent = session.start_agent("b", &["-", "--site", "hall"]);
    let (mut pipe, mut frames) = (capture::CapturePipe::new(agent.take_stdin()), build_sniffer_frames(1).into_iter());
    pipe.send(frames.by_ref().take(150));
    session.wait_for_status("a pause", |status| status["agents"][1]["last_frame_age_ms"].as_u64() >= Some(4000));
    pipe.send(frames);
    drop(pipe);
    agent.wait().assert_exit_code(0);
    assert_same_report_except_notes(&session.finish(), &offline);
}

#[test]
fn a_silent_agent_does_not_block_its_site_and_is_named_in_the_report() {
    let session = create_session(&["a", "b"]);
    let _services = session.start_services(&[]);
    let frames = capture::read_frames(FAULTY_CAPTURE);
    let [mut a, mut b] = ["a", "b"].map(|name| session.start_agent(name, &["-", "--site", "hall"]));
    let mut pipes = [&mut a, &mut b].map(|agent| capture::CapturePipe::new(agent.take_stdin()));
    pipes.iter_mut().for_each(|pipe| pipe.send(frames[..100].iter().cloned()));
    let has_all_frames = |status: &Value| status["agents"][0]["frames"] == 100 && status["agents"][1]["frames"] == 100;
    session.wait_for_status("both agents", has_all_frames);
    drop(b);
    pipes[0].send(frames[100..].iter().cloned());
    // If one agent started well after the other, the live count is not exact until the site is merged again.
    let has_continued =
        |status: &Value| status["frames"].as_u64() > Some(300) && status["agents"].to_string().contains("silent");
    assert_eq!(session.wait_for_status("a's frames", has_continued)["verdict"], "fail");
    let report = session.finish();
    assert!(get_notes(&report).contains("agent b sent no close event"), "{}", get_notes(&report));
    assert_eq!(report["capture"]["frames"], 473);
}

#[test]
fn leader_heartbeats_ahead_of_its_frames_cause_no_frame_loss_in_a_remerge() {
    let session = create_session(&["a", "b"]);
    let _services = session.start_services(&[]);
    let frames = capture::read_frames(FAULTY_CAPTURE);
    let build_open_event =
        || [Event::Open(Sniffer { site: "hall".into(), live: true, ..Sniffer::default() })].into_iter();
    let build_frame_events = |range: std::ops::Range<usize>| frames[range].iter().cloned().map(Event::Frame);
    let publish_batch = |agent, sequence, frames_before, events: Vec<Event>| {
        let events = events.into_iter().map(|event| (0, event)).collect();
        let batch = Batch { run_id: 1, sequence, frames_before, events };
        BlockingClient::connect_as(&session, agent).send(OutgoingMessage::new(&batch).unwrap()).unwrap();
    };
    publish_batch("a", 1, 0, build_open_event().collect());
    publish_batch("b", 1, 0, build_open_event().chain(build_frame_events(0..100)).collect());
    // While b delays the site's time, a's heartbeats advance past its own frame 101.
    let heartbeats = [1, 2].map(|micros| {
        let timestamp = frames[100].time + Duration::from_micros(micros);
        Event::Clock { time: timestamp }
    });
    publish_batch(
        "a",
        2,
        0,
        build_frame_events(0..100)
            .chain(heartbeats)
            .chain(build_frame_events(100..473))
            .chain([Event::Close])
            .collect(),
    );
    let report = session.finish();
    assert!(get_notes(&report).contains(REEVALUATION_NOTE), "{}", get_notes(&report));
    assert_eq!(report["capture"]["frames"], 473);
}

#[test]
fn sites_with_the_same_addresses_are_evaluated_separately() {
    let session = create_session(&["north", "south"]);
    let _services = session.start_services(&[]);
    let agents = [("north", FAULTY_CAPTURE), ("south", HEALTHY_CAPTURE)]
        .map(|(name, file)| session.start_agent(name, &[&capture::get_path(file)]));
    agents.into_iter().for_each(|agent| drop(agent.wait().assert_exit_code(0)));
    let report = session.finish();
    assert_eq!(report["capture"]["frames"], 473 + 481);
    assert!(!get_notes(&report).contains(REEVALUATION_NOTE));
    for (site, file) in [("north", FAULTY_CAPTURE), ("south", HEALTHY_CAPTURE)] {
        let offline = session.run_check(&[&capture::get_path(file)]);
        for (rule, offline) in report["rules"].as_array().unwrap().iter().zip(offline["rules"].as_array().unwrap()) {
            let list_counts = |rule: &Value, site: Value| {
                let findings = rule["findings"].as_array().unwrap().iter().filter(|finding| finding["site"] == site);
                findings.map(|finding| format!("{} {}", finding["node"], finding["count"])).collect::<Vec<_>>()
            };
            assert_eq!(list_counts(rule, site.into()), list_counts(offline, Value::Null), "{} at {site}", rule["id"]);
        }
    }
}
