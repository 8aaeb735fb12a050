//! A spool and streams that version 0.2.0 wrote.

use std::fs;
use std::path::Path;

use broker_kit::{RemoteSession, capture, copy_released, get_released_path};
use bus::OutgoingMessage;
use bus::messages::{Batch, Control, EndMarker, Packets};
use bus::topology::{FRAMES, PACKETS};

use crate::client::BlockingClient;
use crate::segments::{SEGMENT_BYTES, publish_padding, recreate_streams};
use crate::{FAULTY_CAPTURE, HEALTHY_CAPTURE, assert_same_report_except_notes, create_session};

/// Publishes the recorded messages of `stream` in order, each as its original sender.
fn publish_released_stream(session: &RemoteSession, stream: &str) {
    let directory = fs::read_dir(get_released_path(&format!("streams/{stream}"))).unwrap();
    let mut paths: Vec<_> = directory.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        let body = fs::read(&path).unwrap();
        let (principal, outgoing) = match path.extension().unwrap().to_str().unwrap() {
            "batch" => ("a", OutgoingMessage::from_encoded::<Batch>(body)),
            "control" => ("manager", OutgoingMessage::from_encoded::<Control>(body)),
            "mark" => ("dissector", OutgoingMessage::from_encoded::<EndMarker>(body)),
            _ => ("dissector", OutgoingMessage::from_encoded::<Packets>(body)),
        };
        BlockingClient::connect_as(session, principal).send(outgoing).unwrap();
    }
}

#[test]
fn a_session_whose_streams_have_passed_a_segment_boundary_finishes() {
    let session = create_session(&["a"]);
    recreate_streams(&session, None);
    for route in [FRAMES, PACKETS] {
        publish_released_stream(&session, route.queue);
        (0..2).for_each(|_| publish_padding(&session, route, SEGMENT_BYTES));
    }
    let file = session.get_path("start.pcapng");
    capture::write_file(&file, capture::read_frames(FAULTY_CAPTURE).into_iter().take(200));
    let _services = session.start_services(&["--waivers", "contiki-ng"]);
    let report = session.finish();
    assert_same_report_except_notes(
        &report,
        &session.run_check(&[&file, "--waivers", "contiki-ng", "--context", "0=fd00::/64"]),
    );
    assert!(!report["capture"]["notes"].to_string().contains("rejected"));
}

#[test]
fn the_unsent_frames_of_a_spool_are_delivered() {
    let session = create_session(&["a"]);
    let state = session.get_path("a");
    copy_released("agent-state", Path::new(&state));
    for extension in ["spool", "spool-wal"] {
        let get_path = |vhost| format!("{state}/{vhost}.agent.a.{extension}");
        fs::rename(get_path("x"), get_path(session.vhost())).unwrap();
    }
    let _services = session.start_services(&[]);
    let mut agent = session.start_agent("a", &["-"]);
    capture::CapturePipe::new(agent.take_stdin()).send([]);
    agent.wait().assert_exit_code(0);
    let (report, expected) = (session.finish(), session.run_check(&[&capture::get_path(HEALTHY_CAPTURE)]));
    assert_eq!(report["capture"]["frames"], 481);
    assert_eq!((&report["capture"]["kinds"], &report["rules"]), (&expected["capture"]["kinds"], &expected["rules"]));
}
