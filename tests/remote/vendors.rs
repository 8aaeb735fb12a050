//! An event with two vendors, each of which sees only its own site.

use broker_kit::{Process, ProcessOutput, RemoteSession, capture};
use serde_json::{Value, json};

use crate::{FAULTY_CAPTURE, KEYS, create_session};

const OTHER_CAPTURE: &str = "openwsn/line";
const TEST_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/two-prompts.yaml");
/// Text that occurs in any information about the site `acme`, or about `bolt`.
const ACME_MARKS: [&str; 3] = ["acme", "00:12:4b", "contiki-ng"];
const BOLT_MARKS: [&str; 3] = ["bolt", "14:15:92", "openwsn"];

fn run_as(session: &RemoteSession, agent: &str, arguments: &[&str]) -> ProcessOutput {
    Process::run(session.build_command_as(agent, &["session"]).args(arguments))
}

fn send_capture(session: &RemoteSession, agent: &str, name: &str) {
    session.start_agent(agent, &[&capture::get_path(name)]).wait().assert_exit_code(0);
}

#[track_caller]
fn assert_omits(text: &str, marks: [&str; 3]) {
    marks.iter().for_each(|mark| {
        assert!(!text.contains(mark), "{mark} is in {:?}", text.lines().find(|line| line.contains(mark)))
    });
}

#[test]
fn the_report_of_a_site_equals_a_check_of_its_exported_capture() {
    let session = create_session(&["acme", "bolt", "late"]);
    let _services = session.start_services(&["--waivers", "contiki-ng@acme", "--waivers", "openwsn@bolt"]);
    let agents = [("bolt", OTHER_CAPTURE), ("acme", FAULTY_CAPTURE)]
        .map(|(agent, name)| session.start_agent(agent, &[&capture::get_path(name), "--pace", "300"]));
    agents.into_iter().for_each(|agent| _ = agent.wait().assert_exit_code(0));
    let status = session.wait_for_status("the agents", |status| status["agents"][1]["state"] == "closed");
    assert_eq!((&status["agents"][2]["name"], &status["agents"][2]["state"]), (&json!("late"), &json!("waiting")));
    let finished = session
        .run_operator_command(&["finish", "--site", "acme", "--format", "json"])
        .assert_exit_code(1)
        .parse_json();
    for (site, stack, other_marks) in [("acme", "contiki-ng", BOLT_MARKS), ("bolt", "openwsn", ACME_MARKS)] {
        let read_store = |arguments: &[&str]| {
            session.run_operator_command(&[arguments, &["--state", "manager", "--site", site]].concat())
        };
        read_store(&["export", "-o", "site.pcapng"]).assert_exit_code(0);
        let (report, offline) = (
            read_store(&["report", "--format", "json"]).parse_json(),
            session.run_check(&["site.pcapng", "--waivers", stack]),
        );
        assert_eq!(report["capture"]["frames"], offline["capture"]["frames"]);
        assert!(
            report["verdict"] == offline["verdict"]
                && report["rules"] == offline["rules"]
                && report["tests"] == offline["tests"]
        );
        assert!(
            report == run_as(&session, site, &["report", "--format", "json"]).parse_json()
                && (site != "acme" || report == finished)
        );
        assert_omits(&report.to_string(), other_marks);
        assert_omits(&read_store(&["report", "--format", "html"]).stdout, other_marks);
        assert_omits(&run_as(&session, site, &["report", "--format", "html"]).stdout, other_marks);
    }
    let text = session.run_operator_command(&["finish"]).assert_exit_code(1).stdout;
    assert!(text.contains("at 2 sites") && text.contains("agent late never connected"), "{text}");
    let joined_times =
        text.lines().filter_map(|line| line.split_once(" s ")?.0.rsplit(' ').next()?.parse::<i64>().ok());
    assert!(
        joined_times.clone().count() > 3 && joined_times.into_iter().all(|seconds| (0..3600).contains(&seconds)),
        "{text}"
    );
    session.run_operator_command(&["report", "--state", "manager", "--site", "acne"]).assert_error("no site acne");
}

#[test]
fn participants_run_tests_at_the_same_time_and_see_nothing_of_each_other() {
    let session = create_session(&["acme", "bolt"]);
    let _services = session.start_services(&["--test", TEST_FILE]);
    let mut follower = session.build_command_as("bolt", &["session", "follow"]);
    let follower = Process::start(&mut follower);
    follower.wait_for_log("site bolt");
    send_capture(&session, "acme", FAULTY_CAPTURE);
    send_capture(&session, "bolt", OTHER_CAPTURE);
    session.wait_for_status("the frames", |status| {
        status["agents"].as_array().unwrap().iter().all(|agent| agent["state"] == "closed")
    });
    run_as(&session, "bolt", &["bind", "node=a0:02"]).assert_error("no captured node");
    run_as(&session, "acme", &["start", "sixp-add", "--role", "node=a0:02"]).assert_exit_code(0);
    run_as(&session, "bolt", &["start", "rpl-dao"]).assert_exit_code(0);
    let running = session.fetch_status()["running"].take();
    assert_eq!([&running[0]["site"], &running[0]["test"], &running[1]["site"]], ["acme", "sixp-add", "bolt"]);
    session.run_operator_command(&["answer", "done"]).assert_error("--site");
    let acme_prompt = running[0]["prompt"]["id"].to_string();
    run_as(&session, "bolt", &["answer", "yes", "--prompt", &acme_prompt]).assert_error("no prompt is open");
    run_as(&session, "bolt", &["status", "--site", "acme"]).assert_error("this URL is for the site bolt");
    run_as(&session, "bolt", &["finish"]).assert_error("needs the URL of the operator");
    run_as(&session, "bolt", &["settings", "--waivers", "contiki-ng"]).assert_error("only keys");
    assert_omits(&run_as(&session, "bolt", &["status", "--format", "json"]).assert_exit_code(0).stdout, ACME_MARKS);
    run_as(&session, "bolt", &["answer", "done"]).assert_exit_code(0);
    let running = session.fetch_status()["running"].take();
    assert!(running[0]["prompt"].is_object() && running[1]["prompt"].is_null(), "{running}");
    session.finish();
    let output = follower.wait();
    let text = output.stdout + &output.stderr;
    assert!(text.contains("14:15:92") && text.contains("answer done"), "{text}");
    assert_omits(&text, ACME_MARKS);
    let list_run_tests = |site| -> Vec<Value> {
        let report = run_as(&session, site, &["report", "--format", "json"]).parse_json();
        report["tests"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|test| test["runs"].is_array())
            .map(|test| test["id"].clone())
            .collect()
    };
    assert_eq!((list_run_tests("acme"), list_run_tests("bolt")), (vec![json!("sixp-add")], vec![json!("rpl-dao")]));
}

#[test]
fn the_keys_of_a_participant_apply_only_to_its_site() {
    let session = create_session(&["acme", "bolt"]);
    let _services = session.start_services(&[]);
    ["acme", "bolt"].into_iter().for_each(|agent| send_capture(&session, agent, "contiki-ng/control-secured"));
    run_as(&session, "acme", &["settings", "--key", KEYS[0], "--key", KEYS[1]]).assert_exit_code(0);
    session.finish();
    let count_unverified =
        |site| run_as(&session, site, &["report", "--format", "json"]).parse_json()["capture"]["unread"].as_u64();
    assert!(count_unverified("acme") == Some(0) && count_unverified("bolt") > Some(100));
}

#[test]
fn an_agent_that_sends_to_another_site_cannot_read_it() {
    let session = create_session(&["acme", "bolt"]);
    let _services = session.start_services(&[]);
    send_capture(&session, "acme", FAULTY_CAPTURE);
    session.start_agent("bolt", &[&capture::get_path(OTHER_CAPTURE), "--site", "acme"]).wait().assert_exit_code(0);
    session.finish();
    let read_report = || run_as(&session, "bolt", &["report", "--format", "json"]).stdout;
    assert_omits(&read_report(), ACME_MARKS);
    let command = session.run_admin_command("add-agent", &["bolt@acme"]).assert_exit_code(0).stdout;
    assert!(command.contains("--name bolt --site acme") && read_report().contains("00:12:4b"), "{command}");
}
