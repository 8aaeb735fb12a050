//! The systemd units, and the notifications that the services send.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use broker_kit::{Process, ROOT};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::create_session;

/// `systemd-analyze security` rates an exposure below 5.0 as "OK". The unit of the threshold is 0.1.
const EXPOSURE_THRESHOLD_FLAG: &str = "--threshold=49";

#[test]
fn the_units_verify_and_are_sandboxed() {
    let get_unit_path = |name: &str| format!("{ROOT}/systemd/slotwise-{name}");
    let services = ["agent@.service", "dissector@.service", "manager@.service"].map(get_unit_path);
    let mut verify = Command::new("systemd-analyze");
    let verified =
        Process::run(verify.args(["verify", "--man=no"]).args(&services).arg(get_unit_path("session@.target")))
            .assert_exit_code(0);
    assert!(!verified.stderr.contains("slotwise"), "{}", verified.stderr);
    for service in services {
        Process::run(Command::new("systemd-analyze").args([
            "security",
            "--offline=yes",
            EXPOSURE_THRESHOLD_FLAG,
            &service,
        ]))
        .assert_exit_code(0);
    }
}

fn read_unit(service: &str) -> String {
    fs::read_to_string(format!("{ROOT}/systemd/slotwise-{service}@.service")).unwrap()
}

/// The specifier `%d` needs systemd 251. `$CREDENTIALS_DIRECTORY` needs 247, and is expanded only in command lines.
#[test]
fn the_units_locate_their_credentials_on_systemd_247() {
    for unit in ["agent", "dissector", "manager"].map(read_unit) {
        assert!(
            unit.contains("\nExecStart=/usr/bin/env AMQP_URL_FILE=${CREDENTIALS_DIRECTORY}/url slotwise "),
            "{unit}"
        );
        assert!(!unit.contains("%d"), "{unit}");
    }
}

#[test]
fn the_agent_unit_allows_usb_serial_ports_and_on_board_uarts() {
    let unit = read_unit("agent");
    let devices: Vec<_> = unit.lines().filter_map(|line| line.strip_prefix("DeviceAllow=char-")).collect();
    assert_eq!(devices, ["ttyACM rw", "ttyUSB rw", "ttyAMA rw", "ttyS rw"]);
}

#[test]
fn start_session_creates_the_session_as_the_caller_and_passes_no_secret_to_sudo() {
    let directory = tempfile::tempdir().unwrap();
    // The mock of `sudo` prints its arguments, and runs nothing.
    let mocks = [
        ("sudo", r#"echo "sudo $*"; [ "$1" != test ]"#),
        ("slotwise", r#"echo "$SLOTWISE_MANAGEMENT_URL" | grep -q s3cret && touch "$5/manager.url""#),
    ];
    for (name, body) in mocks {
        fs::write(directory.path().join(name), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(directory.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let script = r#"mount --bind "$1" /usr/local/bin && exec unshare --map-user=1000 --map-group=1000 "$2" demo"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).arg(directory.path());
    command.arg(format!("{ROOT}/systemd/start-session")).env("PATH", "/usr/local/bin:/usr/bin:/bin");
    command.env("SLOTWISE_MANAGEMENT_URL", "http://user:s3cret@127.0.0.1:0");
    let log = Process::run(&mut command).assert_exit_code(0).stdout;
    assert!(
        log.contains("/manager.url /etc/slotwise/demo\n") && log.contains("/settings.yaml /etc/slotwise/demo\n"),
        "{log}"
    );
    assert!(log.ends_with("sudo systemctl enable --now slotwise-session@demo.target\n"), "{log}");
    assert!(!log.contains("sudo -") && !log.contains("s3cret"), "{log}");
}

#[test]
fn each_service_reads_its_credential_notifies_systemd_and_stops_cleanly() {
    let session = create_session(&["a"]);
    session.run_admin_command("create", &["--credentials", "credentials"]).assert_exit_code(0);
    let services = [
        ("dissector", session.build_command(&["dissector"])),
        ("manager", session.build_command(&["manager", "--state", "manager"])),
        ("agent-a", session.build_command(&["agent", "zep:127.0.0.1:0", "--name", "a", "--state", "a"])),
    ];
    for (name, mut command) in services {
        let path = session.get_path(&format!("{name}.socket"));
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let wait_for_notification = |expected: &str| {
            let mut buffer = [0; 64];
            while socket.recv(&mut buffer).map(|length| buffer[..length].trim_ascii() != expected.as_bytes()).unwrap() {
            }
        };
        command.env_remove("AMQP_URL").env("AMQP_URL_FILE", format!("credentials/{name}.url"));
        command.env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "300000");
        let service = Process::start(&mut command);
        ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(wait_for_notification);
        kill(Pid::from_raw(service.id().cast_signed()), Signal::SIGTERM).unwrap();
        wait_for_notification("STOPPING=1");
        service.wait().assert_exit_code(0);
    }
}
