//! The start and the end of a session's services.

use std::process::Command;

use broker_kit::{Process, capture};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{HEALTHY_CAPTURE, PROGRAM, create_session};

#[test]
fn a_second_manager_is_refused_and_changes_no_setting() {
    let session = create_session(&[]);
    let _services = session.start_services(&[]);
    let epoch = session.wait_for_status("an epoch", |status| status["epoch"].is_u64())["epoch"].take();
    let mut second = session.build_command_as("manager", &["manager", "--state", "second", "--strict"]);
    Process::run(&mut second).assert_error("already has a manager");
    assert_eq!(session.fetch_status()["epoch"], epoch);
}

#[test]
fn the_printed_commands_work_over_tls_and_serve_ends_on_delete() {
    let session = create_session(&[]);
    let host = &session.node.variables["SLOTWISE_TLS_ADDRESS"];
    let arguments = ["session", "serve", &session.name, "--state", "manager", "--agent", "acme", "--host", host];
    let serve = Process::start(&mut session.build_command(&arguments));
    serve.wait_for_log("page: ");
    let printed = session.run_admin_command("create", &["--host", host]).stdout;
    let line = printed.lines().find(|line| line.contains("slotwise agent")).unwrap();
    let script = line
        .replace("slotwise agent", &format!("{PROGRAM} agent"))
        .replace("SOURCE", &capture::get_path(HEALTHY_CAPTURE));
    Process::run(Command::new("/bin/sh").env_clear().current_dir(session.get_path("")).args(["-c", &script]))
        .assert_exit_code(0);
    assert_eq!(session.finish()["capture"]["sources"][0], "acme");
    assert!(session.run_admin_command("create", &[]).assert_exit_code(0).stderr.contains("is finished"));
    session.run_admin_command("delete", &[]).assert_exit_code(0);
    let output = serve.wait().assert_exit_code(0);
    assert!(output.stdout.contains(line) && output.stderr.contains("was deleted"), "{}", output.stderr);
}

#[test]
fn the_demo_reports_two_sites_and_removes_its_broker() {
    let directory = tempfile::tempdir().unwrap();
    let build_command = || {
        let mut command = Command::new(PROGRAM);
        command.args(["demo", "--pace", "1000"]).env("TMPDIR", directory.path());
        command
    };
    Process::run(build_command().env("RABBITMQ_BIN", "/missing")).assert_error("apt install rabbitmq-server");
    let demo = Process::start(&mut build_command());
    demo.wait_for_log("until Ctrl-C");
    let broker_directory = std::fs::read_dir(directory.path()).unwrap().next().unwrap().unwrap().path().join("broker");
    let port: u16 = std::fs::read_to_string(broker_directory.join("base.port")).unwrap().trim().parse().unwrap();
    kill(Pid::from_raw(demo.id().cast_signed()), Signal::SIGINT).unwrap();
    let output = demo.wait().assert_exit_code(0);
    assert!(
        output.stdout.contains("at 2 sites") && output.stdout.contains("sixp.granted-cell-offered"),
        "{}",
        output.stdout
    );
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 0);
    broker_kit::wait_until("the broker to stop", || std::net::TcpStream::connect(("127.0.0.1", port)).err());
}
