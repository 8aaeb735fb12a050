//! A session keeps every run of a test.

use broker_kit::{Process, RemoteSession, capture};
use serde_json::{Value, json};

use crate::{FAULTY_CAPTURE, HEALTHY_CAPTURE, create_session};

const QUESTION_TEST: &str = "{id: question, roles: [node, parent], steps: [{verify: 'Is {node} on?'}]}";

fn run_commands(session: &RemoteSession, commands: &[&str]) {
    for command in commands {
        session.run_operator_command(&command.split(' ').collect::<Vec<_>>()).assert_exit_code(0);
    }
}

fn send_capture(session: &RemoteSession, agent: &str, name: &str) {
    session.start_agent(agent, &[&capture::get_path(name)]).wait().assert_exit_code(0);
    let is_closed = |entry: &Value| entry["name"] == agent && entry["state"] == "closed";
    session.wait_for_status("the frames", |status| status["agents"].as_array().unwrap().iter().any(is_closed));
}

/// Starts the services with a copy of `sixp-add` whose timeouts outlast the recordings.
fn start_add_test_services(session: &RemoteSession) -> impl Sized {
    let source = Process::run(&mut session.build_command(&["list", "tests", "--source", "sixp-add"])).stdout;
    std::fs::write(session.get_path("add.yaml"), source.replace("sixp-add", "add").replace("1min", "10min")).unwrap();
    session.start_services(&["--test", "add.yaml", "--waivers", "contiki-ng"])
}

fn find_test<'a>(report: &'a Value, id: &str) -> &'a Value {
    report["tests"].as_array().unwrap().iter().find(|test| test["id"] == id).unwrap()
}

#[test]
fn no_later_run_erases_a_failure() {
    let session = create_session(&["a"]);
    std::fs::write(session.get_path("question.yaml"), QUESTION_TEST).unwrap();
    let _services = session.start_services(&["--test", "question.yaml", "--waivers", "contiki-ng"]);
    send_capture(&session, "a", HEALTHY_CAPTURE);
    run_commands(&session, &["bind node=a0:02 parent=a0:01", "start question", "answer no"]);
    run_commands(&session, &["start question", "abort", "bind node=a0:01"]);
    session.run_operator_command(&["start", "question"]).assert_error("must be two nodes");
    run_commands(&session, &["start question --role node=a0:03", "answer yes", "unbind node parent"]);
    assert_eq!(session.fetch_status()["roles"], json!({}));
    run_commands(&session, &["skip sixp-add", "start rpl-dao", "abort"]);
    let report = session.run_operator_command(&["finish", "--format", "json"]).assert_exit_code(1).parse_json();
    let test = find_test(&report, "question");
    let runs: Value =
        test["runs"].as_array().unwrap().iter().map(|run| json!([run["state"], run["verdict"]])).collect();
    assert_eq!(runs, json!([["finished", "fail"], ["aborted", "inconclusive"], ["finished", "pass"]]));
    assert_eq!([&test["verdict"], &test["roles"]["node"]], ["fail", "00:12:4b:00:06:15:a0:02"]);
    let matrix: Value = report["matrix"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| json!([entry["verdict"], entry["run_count"]]))
        .collect();
    assert_eq!(matrix, json!([["fail", 2], ["pass", 1]]));
    let verdicts = ["sixp-add", "rpl-dao", "format-eb"].map(|id| &find_test(&report, id)["verdict"]);
    assert_eq!(verdicts, ["none", "inconclusive", "pass"]);
    assert!(session.run_operator_command(&["finish"]).stdout.contains("question  fail  pass"));
}

#[test]
fn a_run_is_not_failed_by_the_same_addresses_at_another_site() {
    let session = create_session(&["good", "bad"]);
    let _services = start_add_test_services(&session);
    run_commands(&session, &["start add --site good", "answer done"]);
    send_capture(&session, "bad", FAULTY_CAPTURE);
    send_capture(&session, "good", HEALTHY_CAPTURE);
    let report = session.finish();
    let test = find_test(&report, "add");
    assert_eq!([&test["runs"][0]["site"], &test["runs"][0]["verdict"]], ["good", "pass"]);
    assert_eq!([&test["site"], &test["verdict"]], ["bad", "fail"]);
}

#[test]
fn a_run_without_a_site_is_in_the_report_of_the_site_that_it_matched() {
    let session = create_session(&["a", "b"]);
    let _services = start_add_test_services(&session);
    run_commands(&session, &["status --site a", "start add", "answer done"]);
    send_capture(&session, "a", HEALTHY_CAPTURE);
    send_capture(&session, "b", HEALTHY_CAPTURE);
    let find_run = |site| {
        let report = session.run_operator_command(&["finish", "--site", site, "--format", "json"]).parse_json();
        find_test(&report, "add")["runs"][0]["verdict"].clone()
    };
    assert_eq!([find_run("a"), find_run("b")], [json!("pass"), Value::Null]);
}
