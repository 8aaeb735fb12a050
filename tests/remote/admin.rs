//! Session administration: creation, credentials, broker addresses and deletion.

use std::net::TcpListener;

use broker_kit::{Process, capture};
use serde_json::Value;

use crate::{FAULTY_CAPTURE, assert_same_report, create_session};

fn extract_password(url: &str) -> &str {
    url.split([':', '@']).nth(2).unwrap()
}

#[test]
fn creating_again_prints_the_same_commands_and_one_of_them_can_be_pasted() {
    let session = create_session(&["a", "b"]);
    assert_eq!(
        session.run_admin_command("create", &["--format", "json"]).assert_exit_code(0).parse_json(),
        session.urls
    );
    let public =
        session.run_admin_command("create", &["--host", "amqps://broker.test", "--format", "json"]).parse_json();
    assert!(public["agents"]["a"].as_str().unwrap().contains("@broker.test:5671/"));
    assert_eq!(public["manager"], session.urls["manager"]);

    let printed = session.run_admin_command("create", &[]).assert_exit_code(0).stdout;
    let line = printed.lines().find(|line| line.contains("--name b")).unwrap();
    let pasted = line
        .replace(" slotwise ", &format!(" {} ", crate::PROGRAM))
        .replace("SOURCE", &capture::get_path(FAULTY_CAPTURE));
    Process::run(std::process::Command::new("sh").args(["-c", &pasted]).current_dir(session.get_path("")))
        .assert_exit_code(0);
    let _services =
        Process::start(&mut session.build_command(&["session", "serve", &session.name, "--state", "manager"]));
    let report = session.finish();
    crate::assert_same_report_except_notes(&report, &session.run_check(&[&capture::get_path(FAULTY_CAPTURE)]));
    assert!(crate::get_notes(&report).contains("agent a never connected"));
}

#[test]
fn delete_requires_a_finished_session_and_a_recreated_session_has_a_new_id() {
    let session = create_session(&["a"]);
    let find_listed_session = || {
        let sessions = Process::run(&mut session.build_command(&["session", "list", "--format", "json"])).parse_json();
        sessions.as_array().unwrap().iter().find(|entry| entry["name"] == *session.name).cloned().unwrap_or(Value::Null)
    };
    let [dissector, manager] = session.start_services(&[]);
    session.run_admin_command("delete", &[]).assert_error("would lose every frame").assert_error("agent a");
    assert_eq!(find_listed_session()["finished"], false);
    session.finish();
    assert_eq!(find_listed_session()["finished"], true);
    session.run_admin_command("delete", &[]).assert_exit_code(0);
    assert_eq!(find_listed_session(), Value::Null);
    dissector.wait().assert_error("the session was deleted");
    manager.wait().assert_error("the session was deleted");
    session.run_admin_command("delete", &[]).assert_error("there is no session");

    let recreated = session.run_admin_command("create", &["--format", "json"]).parse_json();
    let mut manager = session.build_command_as("manager", &["manager", "--state", "manager"]);
    Process::run(manager.env("AMQP_URL", recreated["manager"].as_str().unwrap()))
        .assert_error("contains another session");
}

#[test]
fn an_agent_is_added_and_revoked_while_the_session_runs() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&[]);
    let added = session.run_admin_command("add-agent", &["late", "--format", "json"]).assert_exit_code(0).parse_json();
    let mut command = session.build_command(&["agent", "-", "--name", "late", "--state", "late"]);
    let mut agent = Process::start(command.env("AMQP_URL", added["agents"]["late"].as_str().unwrap()));
    let mut pipe = capture::CapturePipe::new(agent.take_stdin());
    pipe.send(capture::read_frames(FAULTY_CAPTURE));
    session.wait_for_status("the new agent's frames", |status| status["agents"][0]["frames"] == 473);

    session.run_admin_command("revoke", &["late"]).assert_exit_code(0);
    agent.wait().assert_error("revoked");
    session.run_admin_command("revoke", &["late"]).assert_error("has no agent late");
    let report = session.finish();
    assert_eq!(report["capture"]["frames"], 473);
    assert!(crate::get_notes(&report).contains("agent late sent no close event"), "{}", crate::get_notes(&report));
}

#[test]
fn wrong_credentials_are_reported_without_the_password() {
    let (session, file) = (create_session(&["a", "b"]), capture::get_path(FAULTY_CAPTURE));
    let commands = [
        ("a", session.build_agent_command("a", &[&file])),
        ("dissector", session.build_command(&["dissector"])),
        ("manager", session.build_command(&["manager", "--state", "manager"])),
        ("operator", session.build_command(&["session", "finish"])),
    ];
    for (principal, mut command) in commands {
        let url = session.get_url(principal).replace(extract_password(session.get_url(principal)), "hunter2");
        let output = Process::run(command.env("AMQP_URL", url)).assert_error("the password is wrong");
        assert!(!output.stderr.contains("hunter2"));
        let output =
            Process::run(command.env("AMQP_URL", session.get_url("b"))).assert_error("is the URL of the agent b");
        assert!(!output.stderr.contains(extract_password(session.get_url("b"))));
    }
    let url = &session.node.variables["SLOTWISE_MANAGEMENT_URL"];
    let mut list = session.build_command(&["session", "list"]);
    let output = Process::run(list.env("SLOTWISE_MANAGEMENT_URL", url.replace(extract_password(url), "hunter2")));
    assert!(!output.assert_error("the password is wrong").stderr.contains("hunter2"));
}

#[test]
fn amqps_needs_the_private_ca_and_works_with_it() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    let address = &session.node.variables["SLOTWISE_TLS_ADDRESS"];
    let urls = session.run_admin_command("create", &["--host", address, "--format", "json"]).parse_json();
    let mut agent = session.build_agent_command("a", &[&file]);
    agent.env("AMQP_URL", urls["agents"]["a"].as_str().unwrap());
    Process::run(agent.env_remove("AMQP_CA_FILE")).assert_error("AMQP_CA_FILE");
    Process::run(agent.env("AMQP_CA_FILE", session.node.directory.join("slotwise/ca.pem"))).assert_exit_code(0);
    let _services = session.start_services(&[]);
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
}

#[test]
fn a_client_fails_over_to_the_next_broker_address() {
    let session = create_session(&["a"]);
    let closing_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = session.get_url("a").replace('@', &format!("@{},", closing_listener.local_addr().unwrap()));
    let agent =
        Process::start(session.build_agent_command("a", &[&capture::get_path(FAULTY_CAPTURE)]).env("AMQP_URL", url));
    drop(closing_listener.accept().unwrap());
    agent.wait().assert_exit_code(0);
}
