use std::fs;
use std::process::{Command, Stdio};

use broker_kit::wait_until;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

/// Counts the processes whose command line contains `marker`.
fn count_processes(marker: &str) -> usize {
    let lines = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(marker)).count()
}

#[test]
fn an_unprivileged_user_gets_a_network_namespace_with_only_loopback() {
    let fixture = LabFixture::from_yaml(&["duration: 100ms\n", TWO_NODES].concat());
    let node = format!("--node=*=readlink /proc/self/ns/net; id -u; ip -brief link show up; {HELLO_COMMAND}");
    let mut unprivileged = Command::new("unshare");
    unprivileged.args(["--map-user=1000", "--map-group=1000", SLOTWISE]).args(fixture.arguments()).arg(node);
    let output = run_command(&mut unprivileged);
    let log = fixture.read_log("a");
    let [namespace, user, interface] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}{}", output.stderr) };
    assert_ne!(namespace, fs::read_link("/proc/self/ns/net").unwrap().to_str().unwrap());
    assert!(user == "1000" && interface.starts_with("lo "), "{log}");
}

#[test]
fn all_processes_exit_after_sigint_or_sigkill() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let fixture = LabFixture::from_yaml(TWO_NODES);
        let marker = format!("{}/daemon", fixture.directory.path().display());
        let node = format!(
            "--node=*=setsid sh -c 'trap \"\" TERM HUP; echo up; sleep 60; :' {marker} & {HELLO_COMMAND}; wait"
        );
        let child = Command::new(SLOTWISE).args(fixture.arguments()).arg(node).stdout(Stdio::piped()).spawn().unwrap();
        wait_until("the nodes to start", || {
            (fixture.read_log("a").contains("up") && fixture.read_log("b").contains("up")).then_some(())
        });
        assert!(count_processes(&marker) > 2);
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        wait_until("the processes to exit", || (count_processes(&marker) == 0).then_some(()));
        if signal == Signal::SIGINT {
            assert_eq!(output.status.code(), Some(3));
            assert_contains(&String::from_utf8_lossy(&output.stdout), "interrupted");
        }
    }
}
