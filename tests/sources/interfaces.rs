use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::UdpSocket;
use std::process::{Command, Stdio};

use agent::SourceOptions;
use frame::{FrameOrigin, GapCause, TimeMark};
use tempfile::TempDir;

use crate::support::*;

const PRIVATE_PAYLOAD: &[u8] = b"not for the broker";

/// Sends one IPv4 datagram and one IPv6 datagram over the veth pair.
fn send_other_traffic(socket: &UdpSocket) {
    run_ip("address add 2001:db8::1/64 dev veth0 nodad");
    run_ip("neighbour add 2001:db8::2 lladdr 02:00:00:00:00:02 dev veth0");
    socket.send_to(PRIVATE_PAYLOAD, "192.0.2.2:17754").unwrap();
    UdpSocket::bind("[::]:0").unwrap().send_to(PRIVATE_PAYLOAD, "[2001:db8::2]:5683").unwrap();
}

#[test]
fn a_general_purpose_interface_delivers_only_802154_frames() {
    run_in_namespace(|| {
        let ((socket, destination), sent) = (create_veth_pair(), read_first_frames(30));
        let mut reader = SourceReader::open("iface:veth1");
        send_other_traffic(&socket);
        reader.wait_for_diagnostic("--plain-ipv6");
        send_zep(&socket, destination, &sent);
        assert_eq!(get_mac_frames(&reader.read_frames(sent.len())), get_mac_frames(&sent));
        assert_eq!(reader.stop(), []);
    });
}

#[test]
fn plain_ipv6_is_delivered_if_enabled() {
    run_in_namespace(|| {
        let (socket, _) = create_veth_pair();
        let mut reader = SourceReader::open_with_options(
            "iface:veth1",
            &SourceOptions { plain_ipv6: true, ..SourceOptions::default() },
        );
        send_other_traffic(&socket);
        let packet =
            reader.wait_for_event(|event| as_frame(event).filter(|frame| frame.data.ends_with(PRIVATE_PAYLOAD)));
        assert_eq!((packet.origin, packet.data[0] >> 4), (FrameOrigin::Ipv6, 6));
    });
}

#[test]
fn zep_on_loopback_is_captured_once() {
    run_in_namespace(|| {
        run_ip("link set lo up");
        for source in ["iface:lo", "iface:any"] {
            let (mut reader, receiver, sent) = (SourceReader::open(source), bind_udp_socket(), read_first_frames(5));
            send_zep(&bind_udp_socket(), receiver.local_addr().unwrap(), &sent);
            assert_eq!(get_mac_frames(&reader.read_frames(sent.len())), get_mac_frames(&sent));
            assert_eq!(reader.stop(), []);
        }
    });
}

#[test]
fn a_monitor_interface_delivers_only_its_own_frames() {
    run_in_namespace(|| {
        let ((socket, destination), sent) = (create_veth_pair(), read_first_frames(10));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sources/monitor.py");
        let mut monitor =
            Command::new("python3").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(monitor.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        run_ip("link set mon0 up");
        let mut reader = SourceReader::open("iface:mon0");
        send_zep(&socket, destination, &sent[5..]);
        let mut monitor_input = monitor.stdin.take().unwrap();
        sent[..5]
            .iter()
            .for_each(|frame| monitor_input.write_all(&[&[frame.data.len() as u8], &frame.data[..]].concat()).unwrap());
        let received = reader.read_frames(5);
        assert_eq!(
            (get_mac_frames(&received), received[0].timing.mark),
            (get_mac_frames(&sent[..5]), TimeMark::Arrival)
        );
        drop(monitor_input);
        monitor.wait().unwrap();
        assert_eq!(reader.wait_for_gap().cause, GapCause::Disconnected);
    });
}

#[test]
fn a_removed_interface_is_reopened_when_it_reappears() {
    run_in_namespace(|| {
        create_veth_pair();
        let mut reader = SourceReader::open("iface:veth1");
        run_ip("link delete veth0");
        assert_eq!(reader.wait_for_gap().cause, GapCause::Disconnected);
        let (socket, destination) = create_veth_pair();
        reader.wait_for_open();
        send_zep(&socket, destination, &read_first_frames(1));
        assert_eq!(get_mac_frames(&reader.read_frames(1)), get_mac_frames(&read_first_frames(1)));
    });
}

#[test]
fn errors_for_a_missing_or_down_or_forbidden_interface_include_a_remedy() {
    run_in_namespace(|| {
        run_ip("link add veth0 type veth peer name veth1");
        assert_contains(&get_open_error("iface:wpan9"), "no such interface; this host has");
        assert_contains(&get_open_error("iface:veth1"), "ip link set veth1 up");
        // A child user namespace has no capabilities in this network namespace.
        let unprivileged = Command::new("unshare").args(["--user", SLOTWISE, "watch", "iface:veth1"]).output().unwrap();
        assert_eq!(unprivileged.status.code(), Some(2));
        assert_contains(&String::from_utf8_lossy(&unprivileged.stderr), "setcap cap_net_raw");
    });
}

/// Returns a `watch --channel 20` command for which `veth1` is a monitor of PHY 3, and whose `iwpan` uses `nl802154.c`.
fn create_channel_command(directory: &TempDir) -> Command {
    let (sysfs_path, library_path) = (directory.path().join("net"), directory.path().join("nl802154.so"));
    fs::create_dir_all(sysfs_path.join("veth1/device")).unwrap();
    fs::write(sysfs_path.join("veth1/type"), "805\n").unwrap();
    fs::write(sysfs_path.join("veth1/device/index"), "3\n").unwrap();
    let source_path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sources/nl802154.c");
    run_command(Command::new("gcc").args(["-shared", "-fPIC", source_path, "-o"]).arg(&library_path));
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", r#"mount --bind "$0" /sys/class/net && exec "$@""#]).arg(sysfs_path);
    command.args([SLOTWISE, "watch", "iface:veth1", "--channel", "20"]);
    command.env("LD_PRELOAD", library_path).env("TMPDIR", directory.path());
    command
}

#[test]
fn iwpan_sets_the_channel_of_the_phy_of_the_interface() {
    const SET_CHANNEL_COMMAND: u8 = 9;
    const PHY_ATTRIBUTE: u8 = 1;
    const PAGE_ATTRIBUTE: u8 = 7;
    const CHANNEL_ATTRIBUTE: u8 = 8;
    run_in_namespace(|| {
        create_veth_pair();
        let directory = TempDir::new().unwrap();
        let request_path = directory.path().join("request");
        run_ip("link set lo up");
        let mut command = create_channel_command(&directory);
        let mut watch = command.env("NL802154_REQUEST_PATH", &request_path).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(watch.stderr.take().unwrap()).lines().map(Result::unwrap);
        let status_line = lines.find(|line| line.contains("state: ") || line.contains("error: "));
        watch.kill().unwrap();
        watch.wait().unwrap();
        assert_contains(&status_line.unwrap(), "state: ");
        let expected_words = [
            [SET_CHANNEL_COMMAND, 0, 0, 0],
            [8, 0, PHY_ATTRIBUTE, 0],
            [3, 0, 0, 0],
            [5, 0, PAGE_ATTRIBUTE, 0],
            [0, 0, 0, 0],
            [5, 0, CHANNEL_ATTRIBUTE, 0],
            [20, 0, 0, 0],
        ];
        assert_eq!(fs::read(request_path).unwrap(), expected_words.concat());
    });
}

#[test]
fn the_error_for_a_rejected_channel_includes_the_reason_from_iwpan() {
    run_in_namespace(|| {
        create_veth_pair();
        let directory = TempDir::new().unwrap();
        let output = create_channel_command(&directory).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        let expected = "cannot set channel 20: command failed: Operation not permitted";
        assert_contains(&String::from_utf8_lossy(&output.stderr), expected);
    });
}
