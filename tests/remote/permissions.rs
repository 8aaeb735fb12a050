//! Each principal has only the broker permissions that it needs.

use broker_kit::{RemoteSession, capture};
use bus::messages::{Batch, Control};
use bus::topology::{
    AGENTS_EXCHANGE, EVENTS, FINISHED_EXCHANGE, FRAMES, ORGANISER_EXCHANGE, PACKETS, REQUESTS, Route, SERIAL_FRAME_KEY,
    TOPIC_EXCHANGE,
};
use bus::{Error, OutgoingMessage};
use frame::{Event, Sniffer};
use manager::remote::protocol::{Request, RequestBody};
use serde_json::json;

use crate::client::BlockingClient;
use crate::{FAULTY_CAPTURE, NODE, PROGRAM, create_session, get_notes};

#[track_caller]
fn is_allowed<T>(result: Result<T, Error>) -> bool {
    match result {
        Ok(_) => true,
        Err(Error::Refused(_)) => false,
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn each_principal_reads_and_writes_only_its_permitted_resources() {
    let session = create_session(&["a", "b"]);
    let build_serial_key = |agent| format!("fromAgent.{agent}.{SERIAL_FRAME_KEY}");
    let (own_key, other_key) = (build_serial_key("a"), build_serial_key("b"));
    let keys = ["testsuite.testcase.verdict", "testsuite.testcase.step.verify.executed", &own_key, &other_key];
    let expected: [(&str, &[&str]); 4] = [
        ("a", &["agent.a", "to.frames", "to.requests", &own_key]),
        ("dissector", &["frames", "packets", "to.packets"]),
        ("manager", &["packets", "to.frames", "to.events", "to.agents", keys[0], keys[1], FINISHED_EXCHANGE]),
        ("operator", &["packets", "events", "to.requests", keys[1], &own_key, &other_key]),
    ];
    for (principal, expected) in expected {
        let client = BlockingClient::connect_as(&session, principal);
        let streams = [
            FRAMES,
            PACKETS,
            EVENTS,
            Route { queue: "agent.a", exchange: AGENTS_EXCHANGE },
            Route { queue: "agent.b", exchange: ORGANISER_EXCHANGE },
        ];
        let reads =
            streams.into_iter().filter(|route| is_allowed(client.consume_from_start(*route))).map(|route| route.queue);
        let exchanges = streams.into_iter().chain([REQUESTS]).map(|route| route.exchange).chain([""]);
        let writes = exchanges.filter(|exchange| is_allowed(client.publish_json(exchange, FRAMES.queue, &json!({}))));
        let topics = keys.into_iter().filter(|key| is_allowed(client.publish_json(TOPIC_EXCHANGE, key, &json!({}))));
        let declares =
            [FINISHED_EXCHANGE, "other"].into_iter().filter(|name| is_allowed(client.declare_exchange(name)));
        assert_eq!(reads.chain(writes).chain(topics).chain(declares).collect::<Vec<_>>(), expected, "{principal}");
    }
}

#[test]
fn an_agent_cannot_reach_another_session() {
    let session = create_session(&["a"]);
    let other = RemoteSession::create(PROGRAM, &NODE, &["a"]);
    let cross_session_url = session.get_url("a").replace(session.vhost(), other.vhost());
    assert!(!is_allowed(BlockingClient::connect(&cross_session_url)));
    let permissions =
        crate::client::create_management_client(&session).list::<serde_json::Value>(&["permissions"]).unwrap();
    let session_grants =
        permissions.iter().filter(|grant| grant["user"].as_str().unwrap().starts_with(session.vhost()));
    assert_eq!(session_grants.map(|grant| grant["vhost"].as_str().unwrap()).collect::<Vec<_>>(), [session.vhost(); 4]);
}

#[test]
fn an_agent_cannot_impersonate_another_agent_the_manager_or_the_operator() {
    let session = create_session(&["a", "b"]);
    let _services = session.start_services(&[]);
    let client = BlockingClient::connect_as(&session, "a");
    let open_event = Event::Open(Sniffer { name: "b".into(), ..Sniffer::default() });
    let batch = Batch { sequence: u64::MAX, events: vec![(0, open_event)], ..Batch::default() };
    client.send(OutgoingMessage::new(&batch).unwrap()).unwrap();
    client.send(OutgoingMessage::new(&Control::Finish { id: "x".into() }).unwrap()).unwrap();
    client
        .send(OutgoingMessage::new(&Request { id: "y".into(), body: RequestBody::Finish, site: None }).unwrap())
        .unwrap();
    session.start_agent("b", &[&capture::get_path(FAULTY_CAPTURE)]).wait().assert_exit_code(0);

    let status = session.wait_for_status("b's frames", |status| status["agents"][1]["frames"] == 473);
    assert_eq!((&status["agents"][0]["name"], &status["finished"]), (&json!("a"), &json!(false)));
    let notes = get_notes(&session.finish());
    assert_eq!(notes.matches("a message from agent a was rejected").count(), 1, "{notes}");
    let mut consumer = client.consume_from_start(Route { queue: "agent.a", ..EVENTS }).unwrap();
    let mut deliveries = std::iter::repeat_with(|| client.receive_delivery(&mut consumer));
    let reply = deliveries.find(|delivery| delivery.has_type::<manager::remote::protocol::Reply>()).unwrap();
    assert!(String::from_utf8_lossy(reply.body()).contains("only the operator"));
}
