//! Compatibility with clients of F-Interop's generation 2 API.

use broker_kit::{Process, RemoteSession, capture};
use bus::topology::{PACKET_EXCHANGE, SERIAL_FRAME_KEY, TOPIC_EXCHANGE};
use bus::{Consumer, OutgoingMessage, Principal};
use frame::Timestamp;
use serde_json::{Value, json};

use crate::client::{BlockingClient, parse_json_body};
use crate::messages::Schemas;
use crate::test_control::{TEST_FILE, TEST_ID};
use crate::{FAULTY_CAPTURE, create_session};

/// An F-Interop user interface on a topic exchange. It validates its own and the manager's messages against the schemas.
struct UserInterface {
    consumer: Consumer,
    client: BlockingClient,
    exchange: &'static str,
    schemas: Schemas,
    received_keys: Vec<String>,
}

impl UserInterface {
    fn open(session: &RemoteSession, exchange: &'static str) -> Self {
        let client = BlockingClient::connect_as(session, "operator");
        Self {
            consumer: client.subscribe_to_exchange(session, exchange),
            client,
            exchange,
            schemas: Schemas::load(),
            received_keys: Vec::new(),
        }
    }

    fn send(&self, key: &str, body: Value) {
        self.schemas.assert_valid("f_interop_in", json!({"key": key, "body": body}));
        let outgoing = OutgoingMessage::for_topic(self.exchange, key, body.to_string().into_bytes());
        self.client.send(outgoing.with_correlation_id(Some(key))).unwrap();
    }

    #[track_caller]
    fn wait_for_message(&mut self, expected: &str) -> Value {
        loop {
            let delivery = self.client.receive_and_acknowledge(&mut self.consumer);
            let (key, body) = (delivery.topic_routing_key(self.exchange).unwrap(), parse_json_body(&delivery));
            if delivery.sender == Some(Principal::Manager) {
                self.schemas.assert_valid("f_interop_out", json!({"key": key, "body": body}));
                assert_eq!(body["_api_version"], "1.2.14");
                self.received_keys.push(key.to_owned());
            }
            if key == expected {
                if let Some(stem) = key.strip_suffix(".reply") {
                    assert_eq!(delivery.correlation_id(), Some(format!("{stem}.request").as_str()));
                }
                return body;
            }
        }
    }
}

#[test]
fn a_user_interface_runs_a_suite_to_its_report_on_a_custom_exchange() {
    const EXCHANGE: &str = "plugtest.bus";
    let session = create_session(&["a"]);
    Process::run(session.build_command(&["session", "create", &session.name]).env("AMQP_EXCHANGE", EXCHANGE))
        .assert_exit_code(0);
    let mut ui = UserInterface::open(&session, EXCHANGE);
    let mut manager = session.build_command_as("manager", &["manager", "--state", "manager", "--test", TEST_FILE]);
    let _services = (session.start_dissector(), Process::start(manager.env("AMQP_EXCHANGE", EXCHANGE)));
    ui.wait_for_message("testingtool.ready");
    session.wait_for_status("the tests", |status| status["epoch"].is_u64());

    let tests = json!({"testsuite.testcases": [format!("http://doc.test/tests/{TEST_ID}")]});
    ui.send("session.configuration", json!({"session_id": "7", "configuration": tests}));
    assert_eq!(ui.wait_for_message("testingtool.configured")["tc_list"][0]["testcase_id"], TEST_ID);
    ui.send("testsuite.start", json!({"description": "go"}));
    assert_eq!(ui.wait_for_message("testsuite.testcase.ready")["testcase_id"], TEST_ID);
    ui.send("testsuite.testcase.start", json!({"testcase_id": null}));
    assert_eq!(ui.wait_for_message("testsuite.testcase.step.stimuli.execute")["node"], "node");
    ui.send("testsuite.testcase.step.verify.executed", json!({"verify_response": true}));
    assert_eq!(ui.wait_for_message("log.warning.slotwise")["message"], "no step is waiting for that answer");
    ui.send("testsuite.status.request", json!({}));
    assert_eq!(ui.wait_for_message("testsuite.status.reply")["testcase_state"], "executing");
    ui.send("testsuite.testcase.step.stimuli.executed", json!({"node": "both"}));

    session.start_agent("a", &[&capture::get_path(FAULTY_CAPTURE)]).wait().assert_exit_code(0);
    assert_eq!(ui.wait_for_message("testsuite.testcase.step.verify.execute")["response_type"], "bool");
    session.wait_for_status("the frames", |status| status["frames"] == 473);
    ui.send("testsuite.testcase.step.verify.executed", json!({"node": "both", "verify_response": true}));
    let verdict = ui.wait_for_message("testsuite.testcase.verdict");
    assert_eq!((&verdict["verdict"], &verdict["partial_verdicts"][1][1]), (&json!("pass"), &json!("pass")));
    assert_eq!(ui.wait_for_message("testsuite.report")["tc_results"], json!([remove_api_version(verdict)]));
    assert!(
        ui.received_keys.iter().filter(|key| *key == "log.warning.slotwise").count() > 1,
        "no finding was published"
    );

    ui.send("sniffing.getcapture.request", json!({"capture_id": TEST_ID}));
    assert_eq!(count_capture_frames(&ui.wait_for_message("sniffing.getcapture.reply"), &session), 473);
    ui.send("testingtool.terminate", json!({}));
    session.wait_for_status("the end", |status| status["finished"] == true);
}

#[test]
fn a_test_capture_is_complete_when_a_filter_leaves_gaps_in_the_frame_numbers() {
    let session = create_session(&["a"]);
    let mut ui = UserInterface::open(&session, TOPIC_EXCHANGE);
    let _services = session.start_services(&["--test", TEST_FILE]);
    session.run_operator_command(&["start", TEST_ID]).assert_exit_code(0);
    session
        .start_agent("a", &[&capture::get_path(FAULTY_CAPTURE), "--bpf", "link[0] & 7 != 2"])
        .wait()
        .assert_exit_code(0);
    session.run_operator_command(&["abort"]).assert_exit_code(0);
    ui.send("sniffing.getcapture.request", json!({"capture_id": TEST_ID}));
    let frames = count_capture_frames(&ui.wait_for_message("sniffing.getcapture.reply"), &session);
    assert!(frames == session.finish()["capture"]["frames"] && frames != 473, "{frames}");
}

/// Returns the number of frames in the capture of `reply`.
fn count_capture_frames(reply: &Value, session: &RemoteSession) -> Value {
    std::fs::write(session.get_path("base64"), reply["value"].as_str().unwrap()).unwrap();
    let mut decode = std::process::Command::new("sh");
    Process::run(decode.args(["-c", "base64 -d base64 > test.pcap"]).current_dir(session.get_path("")))
        .assert_exit_code(0);
    session.run_check(&["test.pcap"])["capture"]["frames"].take()
}

fn remove_api_version(mut body: Value) -> Value {
    body.as_object_mut().unwrap().remove("_api_version");
    body
}

/// Returns each violation as the string `"{rule} {node}"`.
fn list_violations(report: &Value) -> Vec<String> {
    broker_kit::list_violations(report).map(|(rule, finding)| format!("{rule} {}", finding["node"])).collect()
}

#[test]
fn serial_frames_are_evaluated_without_timing_rules() {
    let (session, schemas) = (create_session(&["mote"]), Schemas::load());
    let _services = session.start_services(&[]);
    let client = BlockingClient::connect_as(&session, "mote");
    for frame in capture::read_frames(FAULTY_CAPTURE) {
        let unix_seconds = (frame.time - Timestamp::UNIX_EPOCH).as_secs();
        let body = json!({"data": frame.mac_frame(), "interface_name": "serial", "timestamp": unix_seconds});
        schemas.assert_valid("serial_frame", &body);
        client.publish_json(TOPIC_EXCHANGE, &format!("fromAgent.mote.{SERIAL_FRAME_KEY}"), &body).unwrap();
    }
    let report = session.finish();
    assert_eq!(report["capture"]["frames"], 473);
    let (remote, offline) =
        (list_violations(&report), list_violations(&session.run_check(&[&capture::get_path(FAULTY_CAPTURE)])));
    assert!(remote.iter().any(|violation| violation.contains("sixp.granted-cell-offered")), "{remote:?}");
    assert!(remote.iter().all(|violation| offline.contains(violation)), "{remote:?} against {offline:?}");
}

#[test]
fn the_dissector_publishes_one_json_packet_per_message_with_the_configured_routing_key() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    let client = BlockingClient::connect_as(&session, "operator");
    let mut consumer = client.subscribe_to_exchange(&session, PACKET_EXCHANGE);
    let mut dissector = session.build_command_as("dissector", &["dissector"]);
    let _services =
        (Process::start(dissector.env("SLOTWISE_PACKET_ROUTING_KEY", "lab.frames")), session.start_manager(&[]));
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    let offline = Process::run(&mut session.build_command(&["dissect", &file])).assert_exit_code(0).stdout;
    assert_eq!(offline.lines().count(), 473);
    for line in offline.lines() {
        let delivery = client.receive_and_acknowledge(&mut consumer);
        assert_eq!(
            (delivery.topic_routing_key(PACKET_EXCHANGE), str::from_utf8(delivery.body())),
            (Some("lab.frames"), Ok(line))
        );
    }
}
