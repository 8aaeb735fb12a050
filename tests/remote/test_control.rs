//! Control of a test case by operator commands and by a participant's script.

use std::os::unix::fs::PermissionsExt;

use broker_kit::{Process, RemoteSession, capture};
use bus::OutgoingMessage;
use bus::messages::StimulusPerformed;
use manager::remote::protocol::{Reply, Request, RequestBody, ResponseBody};
use serde_json::Value;
use tests_engine::test_cases::OperatorCommand;

use crate::client::BlockingClient;
use crate::{FAULTY_CAPTURE, HEALTHY_CAPTURE, KEYS, create_session, get_notes};

pub const TEST_ID: &str = "two-prompts";
pub const TEST_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/two-prompts.yaml");

pub fn find_test(status_or_report: &Value) -> &Value {
    status_or_report["tests"].as_array().unwrap().iter().find(|test| test["id"] == TEST_ID).unwrap()
}

/// Binds the roles to the nodes of the capture's first ADD request.
fn bind_roles(session: &RemoteSession, name: &str) -> String {
    let report = session.run_check(&[&capture::get_path(name), "--test", TEST_FILE]);
    let roles = &find_test(&report)["roles"];
    let [node, parent] = ["node", "parent"].map(|role| roles[role].as_str().unwrap());
    session.run_operator_command(&["bind", &format!("node={node}"), &format!("parent={parent}")]).assert_exit_code(0);
    node.to_owned()
}

#[test]
fn an_operator_runs_a_test_to_its_verdict_across_restarts_and_new_settings() {
    let session = create_session(&["a"]);
    let services = session.start_services(&["--test", TEST_FILE]);
    let follower =
        Process::start(&mut session.build_command_as("operator", &["session", "follow", "--format", "json"]));
    follower.wait_for_log("session ");
    session.run_operator_command(&["select", "two-prmpts"]).assert_error(TEST_ID);
    session.run_operator_command(&["answer", "yes"]).assert_error("no prompt is open");
    session.run_operator_command(&["select", TEST_ID]).assert_exit_code(0);
    let node = bind_roles(&session, FAULTY_CAPTURE);
    assert!(session.run_operator_command(&["skip"]).assert_exit_code(0).stdout.contains("two-prompts: skipped"));
    session.run_operator_command(&["start", TEST_ID]).assert_exit_code(0);
    assert!(session.run_operator_command(&["abort"]).assert_exit_code(0).stdout.contains("two-prompts: aborted"));
    let prompt = session.run_operator_command(&["restart"]).assert_exit_code(0).stdout;
    assert!(prompt.contains(&format!("for node: Make {node} ask")), "{prompt}");

    drop(services);
    let _services = session.start_services(&["--test", TEST_FILE]);
    session.run_operator_command(&["answer", "done", "--prompt", "99"]).assert_error("not open");
    session.run_operator_command(&["answer", "done"]).assert_exit_code(0);
    session.start_agent("a", &[&capture::get_path(FAULTY_CAPTURE)]).wait().assert_exit_code(0);
    session.wait_for_status("the verify prompt", |status| status["prompt"]["actor"] == "parent");
    session.run_operator_command(&["answer", "done"]).assert_error("needs yes or no");
    session.run_operator_command(&["answer", "yes"]).assert_exit_code(0);
    session.run_operator_command(&["settings", "--waivers", "contiki-ng"]).assert_exit_code(0);
    let report = session.finish();
    assert_eq!(find_test(&report)["verdict"], "pass", "{}", find_test(&report));
    session.run_operator_command(&["start", TEST_ID]).assert_error("finished");

    let events = follower.wait().assert_exit_code(1).stdout;
    let count_lines = |text: &str| events.lines().filter(|line| line.contains(text)).count();
    assert!(count_lines("sixp.granted-cell-offered") > 0);
    assert_eq!((count_lines(r#""event":"prompt""#), count_lines(r#""event":"finished""#)), (3, 2), "{events}");
}

#[test]
fn replay_with_a_late_key_does_not_apply_an_answer_to_a_different_prompt() {
    let session = create_session(&["a"]);
    let write_test = |id: &str, steps: &str| {
        std::fs::write(session.get_path(id), format!("{{id: {id}, title: T, steps: [{steps}]}}")).unwrap();
        session.get_path(id)
    };
    let first = write_test("first", r#"{stimulus: Go.}, {expect: 'kind == "dio"', within: 60s}, {verify: "Lit?"}"#);
    let second = write_test("second", r#"{stimulus: Go.}, {verify: "Warm?"}"#);
    let _services = session.start_services(&["--test", &first, "--test", &second]);
    session.run_operator_command(&["start", "first"]).assert_exit_code(0);
    session.run_operator_command(&["answer", "done"]).assert_exit_code(0);
    session.start_agent("a", &[&capture::get_path("contiki-ng/secured")]).wait().assert_exit_code(0);
    session.wait_for_status("the step timeout", |status| status["tests"][0]["verdict"] == "inconclusive");
    for command in [&["start"][..], &["answer", "done"], &["answer", "no"]] {
        session.run_operator_command(command).assert_exit_code(0);
    }
    session.run_operator_command(&["settings", "--key", KEYS[0], "--key", KEYS[1]]).assert_exit_code(0);
    let report = session.finish();
    let [first, second] = [0, 1].map(|test| &report["tests"][test]);
    assert!(!first.to_string().contains("answered") && second["verdict"] == "fail", "{first} {second}");
    assert!(get_notes(&report).contains("test first had not ended"), "{}", get_notes(&report));
}

#[test]
fn a_duplicate_command_is_applied_once_and_gets_a_reply_each_time() {
    let session = create_session(&["a"]);
    let services = session.start_services(&["--test", TEST_FILE]);
    let client = BlockingClient::connect_as(&session, "operator");
    let mut replies = client.consume_from_start(bus::topology::EVENTS).unwrap();
    let mut is_accepted = |id: &str, command: &OperatorCommand| {
        client
            .send(
                OutgoingMessage::new(&Request {
                    id: id.to_owned(),
                    site: None,
                    body: RequestBody::Command(command.clone()),
                })
                .unwrap(),
            )
            .unwrap();
        let mut received = std::iter::repeat_with(|| client.receive_delivery(&mut replies))
            .filter_map(|delivery| delivery.decode::<Reply>().ok());
        matches!(received.find(|reply| reply.id == id).unwrap().body, ResponseBody::Status(_))
    };
    let (start, done) = (OperatorCommand::Start { test: None }, OperatorCommand::Answer { prompt: None, yes: true });
    session.wait_for_status("the tests", |status| status["epoch"].is_u64());
    for (id, command, expected) in [("first", &start, true), ("second", &start, false), ("third", &done, true)] {
        assert_eq!([is_accepted(id, command), is_accepted(id, command)], [expected; 2], "{id}");
    }
    drop(services);
    let _services = session.start_services(&["--test", TEST_FILE]);
    assert_eq!([is_accepted("first", &start), is_accepted("third", &done)], [true; 2], "after a restart");
}

#[test]
fn a_stimulus_script_performs_only_the_stimulus_of_its_role() {
    let session = create_session(&["a@lab", "b@lab"]);
    let _services = session.start_services(&["--test", TEST_FILE]);
    let script = session.get_path("perform");
    std::fs::write(&script, "#!/bin/sh\necho \"$#$AMQP_URL\" >> calls; cat > step.json\n").unwrap();
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o700)).unwrap();
    let node = bind_roles(&session, HEALTHY_CAPTURE);
    session.run_operator_command(&["start", TEST_ID]).assert_exit_code(0);

    let _other = session.start_agent("b", &["-", "--role", "parent", "--stimulus-script", &script]);
    let mut agent = session.start_agent("a", &["-", "--role", "node", "--stimulus-script", &script]);
    session.wait_for_status("the script's answer", |status| status["prompt"].is_null());
    let step: Value = serde_json::from_slice(&std::fs::read(session.get_path("step.json")).unwrap()).unwrap();
    assert_eq!((step["test"].as_str(), step["roles"]["node"].as_str()), (Some(TEST_ID), Some(node.as_str())));

    capture::CapturePipe::new(agent.take_stdin()).send(capture::read_frames(HEALTHY_CAPTURE));
    agent.wait().assert_exit_code(0);
    let verify_status = session.wait_for_status("the verify prompt", |status| status["prompt"]["kind"] == "verify");
    let answer = StimulusPerformed { prompt_id: verify_status["prompt"]["id"].as_u64().unwrap() };
    BlockingClient::connect_as(&session, "b").send(OutgoingMessage::new(&answer).unwrap()).unwrap();
    session.run_operator_command(&["answer", "no"]).assert_exit_code(0);
    assert_eq!(find_test(&session.finish())["verdict"], "fail");
    assert_eq!(std::fs::read_to_string(session.get_path("calls")).unwrap(), "0\n");
    assert!(!std::fs::exists(session.get_path("injected")).unwrap());
}
