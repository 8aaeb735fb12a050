//! Streams that span several segment files, and streams that a retention policy has truncated.

use broker_kit::{Process, RemoteSession, assert_contains, capture, wait_until};
use bus::messages::{Control, EndMarker};
use bus::topology::{EVENTS, FRAMES, PACKETS, Route};
use bus::{Error, OutgoingMessage, StreamStart};
use manager::remote::protocol::{Reply, ResponseBody};
use serde_json::json;

use crate::client::{BlockingClient, create_management_client};
use crate::{FAULTY_CAPTURE, assert_same_report, create_session};

pub const SEGMENT_BYTES: usize = 4000;
const STREAMS: [Route; 3] = [FRAMES, PACKETS, EVENTS];

/// Declares the streams again with small segments, because a stream keeps the segment size that it was created with.
/// A retention limit of two segments applies to `truncated_stream`.
pub fn recreate_streams(session: &RemoteSession, truncated_stream: Option<Route>) {
    let (api, vhost) = (create_management_client(session), session.vhost());
    for route in STREAMS {
        let mut arguments = json!({"x-queue-type": "stream", "x-stream-max-segment-size-bytes": SEGMENT_BYTES});
        let mut definition = json!({"stream-max-segment-size-bytes": SEGMENT_BYTES});
        if truncated_stream == Some(route) {
            arguments["x-max-length-bytes"] = json!(2 * SEGMENT_BYTES);
            definition["max-length-bytes"] = json!(2 * SEGMENT_BYTES);
        }
        let policy = json!({"pattern": format!("^{}$", route.queue), "apply-to": "queues", "definition": definition});
        api.delete(&["queues", vhost, route.queue]).unwrap();
        api.put(&["policies", vhost, route.queue], &policy).unwrap();
        let queue = json!({"vhost": vhost, "name": route.queue, "durable": true, "auto_delete": false,
                           "arguments": arguments});
        let binding = json!({"vhost": vhost, "source": route.exchange, "routing_key": "", "destination": route.queue,
                             "destination_type": "queue", "arguments": {}});
        api.import_definitions(&json!({"queues": [queue], "bindings": [binding]})).unwrap();
    }
}

/// Publishes a message of about `size` bytes that does not change the report.
pub fn publish_padding(session: &RemoteSession, route: Route, size: usize) {
    let id = "0".repeat(size);
    let (principal, outgoing) = match route {
        FRAMES => {
            ("manager", OutgoingMessage::from_encoded::<Control>(format!(r#"{{"control":"tick","_":"{id}"}}"#).into()))
        }
        PACKETS => ("dissector", OutgoingMessage::new(&EndMarker { id }).unwrap()),
        _ => (
            "manager",
            OutgoingMessage::new(&Reply { id, body: ResponseBody::Rejected { reason: String::new() } }).unwrap(),
        ),
    };
    BlockingClient::connect_as(session, principal).send(outgoing).unwrap();
}

fn connect_consumer(session: &RemoteSession, route: Route) -> BlockingClient {
    BlockingClient::connect_as(session, if route == FRAMES { "dissector" } else { "operator" })
}

/// Publishes until retention has discarded the message at `offset`, which must already be published.
fn discard_offset(session: &RemoteSession, route: Route, offset: u64) {
    let client = connect_consumer(session, route);
    wait_until("retention", || {
        publish_padding(session, route, SEGMENT_BYTES);
        client.verify_retained(route, offset).err().filter(|error| matches!(error, Error::Invalid(_)))
    });
}

#[test]
fn a_consumer_resumes_after_every_message_of_a_stream_whose_offsets_have_gaps() {
    const MESSAGE_COUNT: usize = 8;
    let session = create_session(&[]);
    recreate_streams(&session, None);
    for route in STREAMS {
        (0..MESSAGE_COUNT).for_each(|_| publish_padding(&session, route, SEGMENT_BYTES / 2));
        let client = connect_consumer(&session, route);
        let mut consumer = client.consume_from_start(route).unwrap();
        let offsets: Vec<u64> = (0..MESSAGE_COUNT).map(|_| client.receive_delivery(&mut consumer).offset).collect();
        assert!(offsets[MESSAGE_COUNT - 1] >= MESSAGE_COUNT as u64, "no gap in {}: {offsets:?}", route.queue);
        for [previous_offset, expected_offset] in offsets.array_windows() {
            let mut resumed = client.consume_from(route, StreamStart::After(*previous_offset)).unwrap();
            assert_eq!(client.receive_delivery(&mut resumed).offset, *expected_offset);
        }
    }
}

#[test]
fn restarts_before_and_after_segment_boundaries_give_the_offline_report() {
    let session = create_session(&["a"]);
    recreate_streams(&session, None);
    let (file, frames) = (session.get_path("growing.pcapng"), capture::read_frames(FAULTY_CAPTURE));
    let mut epoch = None;
    for (round, frame_count) in [80, 160, 240, 320, 400, frames.len()].into_iter().enumerate() {
        let services = session.start_services(&[]);
        capture::write_file(&file, frames[..frame_count].iter().cloned());
        session.start_agent("a", &[&file]).wait().assert_exit_code(0);
        let status = session.wait_for_status("the frames", |status| status["agents"][0]["frames"] == frame_count);
        assert_eq!(*epoch.get_or_insert(status["epoch"].clone()), status["epoch"], "a restart began a new epoch");
        drop(services);
        // Even rounds restart at the end of a full segment, and odd rounds at the start of the next one.
        for route in STREAMS {
            publish_padding(&session, route, SEGMENT_BYTES);
            if round % 2 == 1 {
                publish_padding(&session, route, 1);
            }
        }
    }
    let _services = session.start_services(&[]);
    let follower = Process::start(&mut session.build_command_as("operator", &["session", "follow"]));
    follower.wait_for_log("is open");
    (0..3).for_each(|_| publish_padding(&session, EVENTS, SEGMENT_BYTES));
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
    follower.wait().assert_exit_code(1);
}

#[test]
fn a_consumer_fails_if_retention_discarded_the_next_message() {
    let session = create_session(&[]);
    recreate_streams(&session, Some(EVENTS));
    let client = connect_consumer(&session, EVENTS);
    publish_padding(&session, EVENTS, SEGMENT_BYTES);
    let mut consumer = client.consume_from(EVENTS, StreamStart::Next).unwrap();
    publish_padding(&session, EVENTS, SEGMENT_BYTES);
    discard_offset(&session, EVENTS, client.receive_delivery(&mut consumer).offset);
    for start in [StreamStart::At(0), StreamStart::After(0)] {
        let error = client.try_receive_delivery(&mut client.consume_from(EVENTS, start).unwrap()).err().unwrap();
        assert_contains(&error, "the events stream is truncated");
    }
}

#[test]
fn a_truncated_frames_stream_stops_the_dissector_and_leaves_the_store_intact() {
    let session = create_session(&["a"]);
    recreate_streams(&session, Some(FRAMES));
    let [dissector, _manager] = session.start_services(&[]);
    let epoch = session.wait_for_status("an epoch", |status| status["epoch"].is_u64())["epoch"].take();
    drop(dissector);
    discard_offset(&session, FRAMES, 0);
    session.start_dissector().wait().assert_error("the frames stream is truncated");
    assert_eq!(session.fetch_status()["epoch"], epoch);
}

#[test]
fn a_truncated_packets_stream_is_produced_again_from_the_frames() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    recreate_streams(&session, Some(PACKETS));
    let [_dissector, manager] = session.start_services(&[]);
    let epoch = session.wait_for_status("an epoch", |status| status["epoch"].is_u64())["epoch"].take();
    drop(manager);
    let client = connect_consumer(&session, PACKETS);
    let mut consumer = client.consume_from(PACKETS, StreamStart::Next).unwrap();
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    discard_offset(&session, PACKETS, client.receive_delivery(&mut consumer).offset);
    let _manager = session.start_manager(&[]);
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
    assert_ne!(session.fetch_status()["epoch"], epoch);
}
