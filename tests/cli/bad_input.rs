use std::fs;

use crate::{FAULTY_CAPTURE, get_capture_path, run_slotwise};

#[test]
fn a_missing_empty_or_invalid_file_is_named_with_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("empty.pcap"), "").unwrap();
    fs::write(directory.path().join("notes.pcap"), "these are not frames, only text, of more than 24 bytes").unwrap();
    for (name, cause) in
        [("absent.pcap", "No such file"), ("empty.pcap", "is empty"), ("notes.pcap", "pcap"), ("", "directory")]
    {
        let path = directory.path().join(name);
        for command in ["check", "dissect"] {
            let output = run_slotwise([command, path.to_str().unwrap()]).assert_exit_status(2);
            assert!(
                output.stderr.contains(path.to_str().unwrap()) && output.stderr.contains(cause),
                "{}",
                output.stderr
            );
            assert_eq!(output.stdout(), "");
        }
    }
}

#[test]
fn a_truncated_file_is_evaluated_up_to_the_truncation_with_a_note() {
    let bytes = fs::read(get_capture_path(FAULTY_CAPTURE)).unwrap();
    let truncated = tempfile::NamedTempFile::new().unwrap();
    fs::write(&truncated, &bytes[..bytes.len() - 7]).unwrap();
    let path = truncated.path().to_str().unwrap();
    let report = run_slotwise(["check", path, "--format", "json"]).assert_exit_status(1).json();
    assert_eq!(report["capture"]["frames"], 472);
    assert!(report["capture"]["notes"].to_string().contains("cut off after record 472"), "{}", report["capture"]);
    assert!(run_slotwise(["dissect", path]).assert_exit_status(0).stderr.contains("cut off after record 472"));
}

#[test]
fn a_capture_with_no_frames_never_passes() {
    let header_only = &fs::read(get_capture_path(FAULTY_CAPTURE)).unwrap()[..24];
    assert!(
        crate::run_with_stdin(["check", "-"], header_only)
            .assert_exit_status(3)
            .stdout()
            .contains("no IEEE 802.15.4 frame")
    );
}

#[test]
fn secured_frames_without_their_key_never_pass() {
    let secured = get_capture_path("contiki-ng/control-secured");
    let keyless = run_slotwise(["check", &secured, "--waivers", "contiki-ng"]).assert_exit_status(3);
    assert!(keyless.stdout().contains("--key 2=HEX"), "{}", keyless.stdout());
    let wrong_key = "5a".repeat(16);
    let wrong = run_slotwise(["check", &secured, "--waivers", "contiki-ng", "--key", &wrong_key]).assert_exit_status(3);
    assert!(wrong.stdout().contains("check --key") && !wrong.stdout().contains(&wrong_key), "{}", wrong.stdout());
    assert!(run_slotwise(["dissect", &secured]).assert_exit_status(0).stderr.contains("--key 2=HEX"));
}

#[test]
fn several_captures_need_merge() {
    assert!(
        run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), &get_capture_path(FAULTY_CAPTURE)])
            .assert_exit_status(2)
            .stderr
            .contains("--merge")
    );
}

#[test]
fn the_output_never_replaces_the_capture() {
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::copy(get_capture_path(FAULTY_CAPTURE), &copy).unwrap();
    let path = copy.path().to_str().unwrap();
    for command in ["check", "dissect"] {
        run_slotwise([command, path, "-o", path]).assert_exit_status(2);
    }
    assert_eq!(fs::read(path).unwrap(), fs::read(get_capture_path(FAULTY_CAPTURE)).unwrap());
}

#[test]
fn the_output_never_replaces_the_settings_or_a_test() {
    let (file, capture) = (tempfile::NamedTempFile::new().unwrap(), get_capture_path(FAULTY_CAPTURE));
    fs::write(&file, "strict: true").unwrap();
    let path = file.path().to_str().unwrap();
    for (input, output) in
        [("--settings", "-o"), ("--settings", "--write-waivers"), ("--test", "-o"), ("--waivers", "-o")]
    {
        assert!(
            run_slotwise(["check", &capture, input, path, output, path])
                .assert_exit_status(2)
                .stderr
                .contains("would destroy")
        );
    }
    run_slotwise(["dissect", &capture, "--settings", path, "-o", path]).assert_exit_status(2);
    assert_eq!(fs::read(path).unwrap(), b"strict: true");
}

#[test]
fn a_second_key_without_its_flag_is_named_but_not_quoted() {
    let key = "5a".repeat(16);
    let stderr = run_slotwise(["check", &get_capture_path(FAULTY_CAPTURE), "--key", &key, &format!("2={key}")])
        .assert_exit_status(2)
        .stderr;
    assert!(stderr.contains("its own --key") && !stderr.contains(&key), "{stderr}");
}

#[test]
fn a_mistyped_field_or_filter_suggests_the_right_one() {
    let path = get_capture_path(FAULTY_CAPTURE);
    assert!(
        run_slotwise(["dissect", &path, "--fields", "wpan.seq_no"]).assert_exit_status(2).stderr.contains("mac.seq")
    );
    assert!(
        run_slotwise(["dissect", &path, "--filter", "rpl.rnak > 1"]).assert_exit_status(2).stderr.contains("rpl.rank")
    );
}
