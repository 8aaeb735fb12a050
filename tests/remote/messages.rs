//! Every broker message conforms to the published schemas.

use std::collections::BTreeSet;

use broker_kit::{ROOT, capture};
use bus::messages::{Batch, Control, EndMarker, Envelope, Packets, SerialFrame, Stimulus, StimulusPerformed};
use bus::topology::{EVENTS, FRAMES, PACKETS, Route};
use manager::Event;
use manager::finterop::{InboundMessage, OutboundMessage};
use manager::remote::protocol::{Reply, Request, RequestBody};
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::client::{BlockingClient, parse_json_body};
use crate::test_control::{TEST_FILE, TEST_ID};
use crate::{FAULTY_CAPTURE, create_session};

const SCHEMA_PATH: &str = "docs/messages.schema.json";

/// Each property is the schema of one message of a remote session. See messages.md.
#[derive(JsonSchema)]
#[schemars(title = "Slotwise messages")]
#[expect(dead_code, reason = "only its schema is used")]
struct Messages {
    batch: Option<Batch>,
    control: Option<Control>,
    packets: Option<Envelope>,
    mark: Option<EndMarker>,
    request: Option<Request>,
    performed: Option<StimulusPerformed>,
    reply: Option<Reply>,
    event: Option<Event>,
    stimulus: Option<Stimulus>,
    serial_frame: Option<SerialFrame>,
    f_interop_in: Option<InboundMessage>,
    f_interop_out: Option<OutboundMessage>,
}

pub struct Schemas(jsonschema::Validator);

impl Schemas {
    pub fn load() -> Self {
        Self(jsonschema::validator_for(&serde_json::from_str(&read_repository_file(SCHEMA_PATH)).unwrap()).unwrap())
    }

    #[track_caller]
    pub fn assert_valid(&self, kind: &str, message: impl serde::Serialize) {
        let wrapped = json!({kind: message});
        assert!(self.0.is_valid(&wrapped), "{:.2000}", wrapped.to_string());
    }
}

fn read_repository_file(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

#[test]
fn the_published_schemas_and_their_page_are_up_to_date() {
    let schemas = schemars::schema_for!(Messages);
    let text = serde_json::to_string_pretty(&schemas).unwrap() + "\n";
    if std::env::var_os("SLOTWISE_UPDATE").is_some() {
        std::fs::write(format!("{ROOT}/{SCHEMA_PATH}"), &text).unwrap();
    }
    assert!(read_repository_file(SCHEMA_PATH) == text, "{SCHEMA_PATH} is stale: run this test with SLOTWISE_UPDATE=1");

    let (page, schemas) = (read_repository_file("docs/messages.md"), schemas.to_value());
    let keys = ["Asked", "Told"].iter().flat_map(|name| schemas["$defs"][name]["oneOf"].as_array().unwrap());
    let keys = keys.map(|message| message["properties"]["key"]["const"].as_str().unwrap());
    for name in keys.chain(schemas["properties"].as_object().unwrap().keys().map(String::as_str)) {
        assert!(page.contains(&format!("`{name}`")), "docs/messages.md does not mention {name}");
    }
}

#[test]
fn all_messages_of_a_session_conform_to_the_schemas() {
    let (session, schemas) = (create_session(&["a"]), Schemas::load());
    assert!(!schemas.0.is_valid(&json!({"control": {"control": "finish"}})));
    let _services = session.start_services(&["--test", TEST_FILE]);
    session.run_operator_command(&["start", TEST_ID]).assert_exit_code(0);
    session.start_agent("a", &[&capture::get_path(FAULTY_CAPTURE)]).wait().assert_exit_code(0);
    session.run_operator_command(&["settings", "--strict"]).assert_exit_code(0);
    session.finish();
    schemas.assert_valid("request", Request { id: "1".into(), body: RequestBody::Status, site: None });

    let mut seen_kinds = BTreeSet::new();
    let streams = [
        ("dissector", FRAMES, r#""control":"finish""#),
        ("operator", PACKETS, r#""record":"finish""#),
        ("operator", EVENTS, r#""report":"#),
        ("a", Route { queue: "agent.a", ..EVENTS }, r#""step":{"#),
    ];
    for (principal, route, last_message_text) in streams {
        let client = BlockingClient::connect_as(&session, principal);
        let mut stream = client.consume_from_start(route).unwrap();
        loop {
            let (kind, message) = decode_as_json(&client.receive_delivery(&mut stream));
            schemas.assert_valid(kind, &message);
            seen_kinds.insert(kind);
            if message.to_string().contains(last_message_text) {
                break;
            }
        }
    }
    assert_eq!(seen_kinds, BTreeSet::from(["batch", "control", "event", "mark", "packets", "reply", "stimulus"]));
}

fn decode_as_json(delivery: &bus::Delivery) -> (&'static str, Value) {
    if let Ok(batch) = delivery.decode::<Batch>() {
        return ("batch", json!(batch));
    }
    if let Ok(packets) = delivery.decode::<Packets>() {
        return ("packets", json!(packets.envelope));
    }
    let kinds = [
        ("control", delivery.has_type::<Control>()),
        ("mark", delivery.has_type::<EndMarker>()),
        ("reply", delivery.has_type::<Reply>()),
        ("event", delivery.has_type::<Event>()),
        ("stimulus", delivery.has_type::<Stimulus>()),
    ];
    (kinds.iter().find(|(_, is_match)| *is_match).unwrap().0, parse_json_body(delivery))
}
