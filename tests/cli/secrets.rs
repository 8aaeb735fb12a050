//! Keys and passwords in files.

use std::fs;

use crate::{get_capture_path, run_slotwise};

const SECURED_CAPTURE: &str = "contiki-ng/control-secured";
const KEYS: [&str; 2] = ["365469534348206d696e696d616c3135", "deadbeeffacecafedeadbeeffacecafe"];

#[test]
fn a_wireshark_key_file_gives_the_same_report_as_key_flags() {
    let (key_file, capture) = (tempfile::NamedTempFile::new().unwrap(), get_capture_path(SECURED_CAPTURE));
    let [first, second] = KEYS;
    fs::write(&key_file, format!("# Keys\n\"{first}\",\"1\",\"No hash\"\n\"{second}\",\"2\",\"No hash\"\n")).unwrap();
    let run_check = |flags: &[&str]| {
        let arguments = ["check", &capture, "--waivers", "contiki-ng", "--format", "json"];
        run_slotwise(arguments.into_iter().chain(flags.iter().copied())).assert_exit_status(0).json()
    };
    let expected = run_check(&["--key", &format!("1={first}"), "--key", &format!("2={second}")]);
    assert_eq!(run_check(&["--wireshark-keys", key_file.path().to_str().unwrap()]), expected);
}

#[test]
fn an_error_about_a_wireshark_key_file_never_contains_a_key() {
    let (key_file, capture) = (tempfile::NamedTempFile::new().unwrap(), get_capture_path(SECURED_CAPTURE));
    let (path, row) = (key_file.path().to_str().unwrap(), format!(r#""{}","1","No hash""#, KEYS[1]));
    fs::write(path, format!("{row}\n{}\n", row.replace("\"1\"", "\"x\""))).unwrap();
    for (flags, expected) in [
        (&["--wireshark-keys", path][..], "line 2: the key index"),
        (&["--wireshark-keys", KEYS[1]], "expected the path of a file"),
        (&["--wireshark-keys", &row], "expected the path of a file"),
        (&["--wireshark-keys", &format!("{},", KEYS[1])], "number 1 does not exist"),
        (&["--wireshark-keys", path, "--write-waivers", path], "would destroy it"),
        (&["--settings", path], path),
    ] {
        let stderr =
            run_slotwise(["check", &capture].into_iter().chain(flags.iter().copied())).assert_exit_status(2).stderr;
        assert!(stderr.contains(expected) && !stderr.contains("deadbeef"), "{stderr}");
    }
}

#[cfg(unix)]
#[test]
fn an_output_file_with_keys_has_mode_0600() {
    use std::os::unix::fs::PermissionsExt;

    let directory = tempfile::tempdir().unwrap();
    let (path, capture) = (directory.path().join("packets.json"), get_capture_path(SECURED_CAPTURE));
    run_slotwise(["dissect", &capture, "--show-keys", "-o", path.to_str().unwrap()]).assert_exit_status(0);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(feature = "live")]
#[test]
fn a_secret_in_a_file_variable_is_not_printed() {
    for variable in ["AMQP_URL_FILE", "SLOTWISE_MANAGEMENT_URL_FILE", "AMQP_CA_FILE"] {
        for (value, expected) in
            [("amqp://user:s3cret@127.0.0.1/a", "is a URL"), ("user:s3cret@127.0.0.1", "cannot read")]
        {
            let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_slotwise"));
            command.env_clear().env(variable, value);
            match variable {
                "AMQP_URL_FILE" => command.args(["session", "status"]),
                "AMQP_CA_FILE" => {
                    command.args(["session", "list"]).env("SLOTWISE_MANAGEMENT_URL", "http://a:b@127.0.0.1:0")
                }
                _ => command.args(["session", "list"]),
            };
            let stderr = crate::ProcessOutput::from_command(&mut command, &[]).assert_exit_status(2).stderr;
            assert!(stderr.contains(variable) && stderr.contains(expected) && !stderr.contains("s3cret"), "{stderr}");
        }
    }
}
