//! An agent whose state directory is on a small or full disk.

use std::fs::{self, File};
use std::process::Command;

use broker_kit::{Process, RemoteSession, assert_contains, capture, wait_until};

use crate::{FAULTY_CAPTURE, PROGRAM, create_session};

/// Starts the agent `name` on a tmpfs of `disk_bytes` that already has a file `filler` of `filler_bytes`.
fn start_agent(session: &RemoteSession, name: &str, source: &str, disk_bytes: u32, filler_bytes: u32) -> Process {
    let script = format!(
        "mkdir {name} && mount -t tmpfs -o size={disk_bytes} tmpfs {name} && \
         head -c {filler_bytes} /dev/zero >{name}/filler && exec \"$@\""
    );
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh", PROGRAM]);
    command.args(["agent", "--name", name, "--state", name, source]);
    Process::start(command.env("AMQP_URL", session.get_url(name)).current_dir(session.get_path("")))
}

#[test]
fn a_file_that_is_larger_than_the_disk_is_delivered_completely() {
    const FRAME_COUNT: usize = 100_000;
    const DISK_BYTES: u32 = 4 << 20;
    let session = create_session(&["a"]);
    let path = session.get_path("long.pcapng");
    capture::write_file(&path, capture::repeat_frames(FAULTY_CAPTURE, FRAME_COUNT));
    assert!(fs::metadata(&path).unwrap().len() > 2 * u64::from(DISK_BYTES));
    let stderr = start_agent(&session, "a", &path, DISK_BYTES, 0).wait().assert_exit_code(0).stderr;
    assert_contains(&stderr, "100,000 frames captured, 100,000 confirmed");
}

#[test]
fn an_agent_waits_until_another_program_frees_disk_space() {
    let session = create_session(&["a"]);
    let mut agent = start_agent(&session, "a", &capture::get_path(FAULTY_CAPTURE), 1 << 20, 900 << 10);
    wait_until("the warning", || (agent.log().contains("waiting for free space") || !agent.is_running()).then_some(()));
    assert!(agent.is_running(), "{}", agent.log());
    File::create(format!("/proc/{}/cwd/a/filler", agent.id())).unwrap();
    agent.wait().assert_exit_code(0);
    let _services = session.start_services(&[]);
    assert_eq!(session.finish()["capture"]["frames"], capture::read_frames(FAULTY_CAPTURE).len());
}
