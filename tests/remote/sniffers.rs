//! The path of frames from a sniffer to the broker, and from the broker to Wireshark.

use std::fs;
use std::path::Path;
use std::process::Command;

use broker_kit::{Process, capture, wait_until, write_extcap_program};
use frame::{CaptureReader, Event, Frame, FrameOrigin};

use crate::{HEALTHY_CAPTURE, create_session, get_notes};

#[test]
fn plain_ipv6_reaches_the_broker_only_with_its_flag() {
    let session = create_session(&["private", "open"]);
    let _services = session.start_services(&[]);
    let header = [&[0x60, 0, 0, 0, 0, 0, 59, 64][..], &[0x20; 32]].concat();
    let file = session.get_path("tun.pcapng");
    capture::write_file(&file, [Frame { origin: FrameOrigin::Ipv6, data: header, ..Frame::default() }]);
    for (agent, flags, frames) in [("private", &[][..], 0), ("open", &["--plain-ipv6"], 1)] {
        let stderr = session.start_agent(agent, &[&[file.as_str()], flags].concat()).wait().assert_exit_code(0).stderr;
        assert!(stderr.contains(&format!("{frames} confirmed")), "{stderr}");
    }
    assert_eq!(session.finish()["capture"]["frames"], 1);
}

#[test]
fn a_fully_filtered_file_is_sent_after_the_filter_is_corrected() {
    let (session, file) = (create_session(&["a"]), capture::get_path(HEALTHY_CAPTURE));
    let _services = session.start_services(&[]);
    let run_agent = |flags: &[&str]| {
        session.start_agent("a", &[&[file.as_str()], flags].concat()).wait().assert_exit_code(0).stderr
    };
    assert!(run_agent(&["--bpf", "len > 1000"]).contains("were filtered out"));
    run_agent(&[]);
    assert!(run_agent(&[]).contains("an earlier run has read all"));
    crate::assert_same_report_except_notes(&session.finish(), &session.run_check(&[&file]));
}

#[test]
fn a_sniffer_restart_is_not_reported_as_an_agent_restart() {
    const AGENT_DOWN_NOTE: &str = "the agent was not running";
    let session = create_session(&["a"]);
    let _services = session.start_services(&[]);
    let body = format!("cat {:?} > \"$fifo\"; exit 1", capture::get_path(HEALTHY_CAPTURE));
    let source = write_extcap_program(Path::new(&session.get_path("")), &body);
    let get_frame_count = |status: &serde_json::Value| status["agents"][0]["frames"].as_u64().unwrap_or(0);
    let two_runs_frame_count = 2 * capture::read_frames(HEALTHY_CAPTURE).len() as u64;
    for is_restarted in [false, true] {
        let initial_frame_count = get_frame_count(&session.fetch_status());
        let agent = session.start_agent("a", &[&source]);
        session.wait_for_status("the sniffer's restart", |status| {
            get_frame_count(status) >= initial_frame_count + two_runs_frame_count
        });
        drop(agent);
        assert_eq!(get_notes(&session.finish()).contains(AGENT_DOWN_NOTE), is_restarted);
    }
}

#[test]
fn the_extcap_program_streams_a_session_with_the_asn_of_each_frame() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&[]);
    let (url_file, trace) = (session.get_path("operator.url"), session.get_path("trace.pcapng"));
    fs::write(&url_file, session.get_url("operator")).unwrap();
    let arguments = ["--capture", "--extcap-interface", "slotwise-session", "--fifo", &trace, "--url-file", &url_file];
    let _extcap =
        Process::start(session.build_command(&arguments).args(["--extcap-capture-filter", "link[0] & 7 = 2"]));
    let mut agent = session.start_agent("a", &["-"]);
    let (mut pipe, mut frames) =
        (capture::CapturePipe::new(agent.take_stdin()), capture::repeat_frames(HEALTHY_CAPTURE, usize::MAX));
    // The program outputs only frames that arrive after it subscribes, so frames are sent until one appears.
    let first = wait_until("a frame in the trace", || {
        pipe.send(frames.by_ref().take(10));
        let mut events = CaptureReader::new(fs::File::open(&trace).ok()?).ok()?;
        events.find_map(|event| if let Event::Frame(frame) = event { Some(frame) } else { None })
    });
    assert!(first.data[0] & 7 == 2 && first.asn.is_some(), "{first:?}");
}

#[test]
fn each_interface_of_a_file_is_a_sniffer() {
    let session = create_session(&["a"]);
    let _services = session.start_services(&[]);
    let (file, frames) = (session.get_path("two.pcapng"), capture::read_frames(HEALTHY_CAPTURE));
    let read_section = |shift_millis| {
        let shift = frame::Duration::from_millis(shift_millis);
        capture::write_file(&file, frames.iter().map(|frame| Frame { time: frame.time + shift, ..frame.clone() }));
        fs::read(&file).unwrap()
    };
    fs::write(&file, [0, 3].map(read_section).concat()).unwrap();
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    let report = session.finish();
    assert_eq!(report["capture"]["frames"], frames.len());
    crate::assert_same_report_except_notes(&report, &session.run_check(&[&file]));
}

/// Runs an agent on the first `prefix_count` records of a file with two sniffers, then on the whole file.
/// Returns the session's report, and the report of `check`.
fn send_growing_file(merge_options: &[&str], prefix_count: usize) -> (serde_json::Value, serde_json::Value) {
    let session = create_session(&["a"]);
    let _services = session.start_services(&[]);
    let original = capture::get_path(HEALTHY_CAPTURE);
    let [shifted, merged, file] = ["shifted", "merged", "growing.pcapng"].map(|name| session.get_path(name));
    let run_program = |program, arguments: &[&str]| {
        assert!(Command::new(program).args(arguments).status().unwrap().success());
    };
    run_program("editcap", &["-t", "0.003", &original, &shifted]);
    run_program("mergecap", &[merge_options, &["-I", "none", "-w", &merged, &original, &shifted]].concat());
    let record_count = 2 * capture::read_frames(HEALTHY_CAPTURE).len();
    let mut stderr = String::new();
    for last_record in [prefix_count, record_count] {
        run_program("editcap", &["-r", &merged, &file, &format!("1-{last_record}")]);
        stderr = session.start_agent("a", &[&file]).wait().assert_exit_code(0).stderr;
    }
    assert!(stderr.contains(&format!(" {record_count} confirmed")), "{stderr}");
    (session.finish(), session.run_check(&[&file]))
}

#[test]
fn a_file_with_two_interfaces_resumes_after_it_grows() {
    let (report, expected) = send_growing_file(&[], 200);
    assert!(!get_notes(&report).contains("too late"), "{}", report["capture"]);
    assert_eq!(report["capture"]["frames"], expected["capture"]["frames"]);
    assert_eq!(report["verdict"], expected["verdict"]);
}

#[test]
fn appended_frames_that_precede_the_merged_frames_are_reported_as_late() {
    let frame_count = capture::read_frames(HEALTHY_CAPTURE).len();
    let (report, _) = send_growing_file(&["-a"], frame_count + 100);
    assert!(get_notes(&report).contains("arrived too late"), "{}", report["capture"]);
    assert_ne!(report["verdict"], "pass");
}
