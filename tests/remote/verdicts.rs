//! The same frames give the same report through the broker as offline.

use broker_kit::{Process, capture};
use bus::messages::{Packets, RecordContent};
use bus::topology::PACKETS;

use crate::client::BlockingClient;
use crate::{
    FAULTY_CAPTURE, HEALTHY_CAPTURE, KEYS, assert_same_report, assert_same_report_except_notes, create_session,
};

#[test]
fn finish_returns_the_offline_report_even_if_requested_before_the_services_start() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    assert!(
        session
            .start_agent("a", &[&file])
            .wait()
            .assert_exit_code(0)
            .stderr
            .contains("473 frames captured, 473 confirmed")
    );
    let finish_process =
        Process::start(&mut session.build_command_as("operator", &["session", "finish", "--format", "json"]));
    let _services = session.start_services(&[]);
    let report = finish_process.wait().assert_exit_code(1).parse_json();
    assert_same_report(&report, &session.run_check(&[&file]));
    let rule = report["rules"].as_array().unwrap().iter().find(|rule| rule["id"] == "sixp.granted-cell-offered");
    let finding = &rule.unwrap()["findings"][0];
    assert!(finding["node"].as_str().unwrap().ends_with("a0:01") && finding["frames"][0] == 174, "{finding}");

    assert_same_report(
        &session
            .run_operator_command(&["report", "--state", "manager", "--format", "json"])
            .assert_exit_code(1)
            .parse_json(),
        &report,
    );
    let page = session.run_operator_command(&["finish", "--format", "html"]).assert_exit_code(1).stdout;
    // The source is a file in `check`, and an agent in a session.
    std::fs::create_dir(session.get_path("captures")).unwrap();
    std::fs::copy(&file, session.get_path("captures/a")).unwrap();
    assert!(page == Process::run(&mut session.build_command(&["check", "captures/a", "--format", "html"])).stdout);
}

#[test]
fn a_rerun_agent_sends_only_new_frames_and_a_second_finish_includes_them() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&["--waivers", "contiki-ng"]);
    let (file, frames) = (session.get_path("growing.pcapng"), capture::read_frames(HEALTHY_CAPTURE));
    for frame_count in [200, 200, frames.len()] {
        capture::write_file(&file, frames[..frame_count].iter().cloned());
        session.start_agent("a", &[&file]).wait().assert_exit_code(0);
        assert_same_report_except_notes(&session.finish(), &session.run_check(&[&file, "--waivers", "contiki-ng"]));
    }
}

#[test]
fn a_session_with_no_frames_does_not_pass() {
    let session = create_session(&[]);
    let _services = session.start_services(&[]);
    session.run_operator_command(&["finish"]).assert_exit_code(3);
}

#[test]
fn a_late_key_decrypts_the_whole_session_and_never_leaves_the_dissector() {
    let (session, file) = (create_session(&["a"]), capture::get_path("contiki-ng/secured"));
    let [first, second] = [format!("1={}", KEYS[0]), format!("2={}", KEYS[1])];
    let flags = ["--key", &first, "--waivers", "contiki-ng"];
    let [dissector, manager] = session.start_services(&flags);
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    let status = session.wait_for_status("the frames", |status| status["frames"] == 855);
    assert!(status["obstacles"].to_string().contains("key index 2"), "{status}");

    session.run_operator_command(&["settings", "--key", &second, "--show-keys"]).assert_exit_code(0);
    let mut all_output = manager.log();
    drop(manager);
    let manager = session.start_manager(&flags);
    let report = session.finish();
    assert_same_report(&report, &session.run_check(&[&[&file, "--key", &second], &flags[..]].concat()));
    assert_eq!(report["capture"]["unread"], 0);

    all_output += &format!("{report}{}{}", dissector.log(), manager.log());
    for file in std::fs::read_dir(session.get_path("manager")).unwrap() {
        all_output += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    let client = BlockingClient::connect_as(&session, "operator");
    let mut stream = client.consume_from_start(PACKETS).unwrap();
    loop {
        let Ok(Packets { envelope, lines }) = client.receive_delivery(&mut stream).decode() else { continue };
        all_output += &(serde_json::to_string(&envelope).unwrap() + str::from_utf8(&lines).unwrap());
        if matches!(envelope.content, RecordContent::Finish { .. }) {
            break;
        }
    }
    for encoded_key in [KEYS[0], KEYS[1], "54,84,105,83", "222,173,190,239"] {
        assert!(!all_output.contains(encoded_key), "{encoded_key} has leaked");
    }

    session.run_operator_command(&["settings", "--replace"]).assert_exit_code(0);
    assert_same_report(&session.finish(), &session.run_check(&[&[&*file], &flags[..]].concat()));
}
