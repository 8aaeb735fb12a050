use std::collections::HashSet;
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::process::Command;

use frame::link_type::zep;
use frame::{Duration, Event, Frame, GapCause, TimeMark, Timestamp};
use nix::sched::{CloneFlags, unshare};
use tempfile::NamedTempFile;

use crate::support::*;

fn summarize_frames(frames: &[Frame]) -> Vec<(Timestamp, Option<u16>, &[u8])> {
    frames.iter().map(|frame| (frame.time, frame.channel, &frame.data[..])).collect()
}

#[test]
fn a_listener_preserves_sender_timestamps_and_drops_other_datagrams() {
    let (address, socket, sent) = (find_free_udp_address(), bind_udp_socket(), read_first_frames(30));
    let mut reader = SourceReader::open(&format!("zep:{address}"));
    socket.send_to(b"unrelated private data", address).unwrap();
    socket.send_to(&zep::encode_sniffer_hello(), address).unwrap();
    send_zep(&socket, address, &sent);
    assert_eq!(summarize_frames(&reader.read_frames(sent.len())), summarize_frames(&sent));
    assert_eq!(reader.counters().other_packet_count, 2);
    let clock_advance = reader.wait_for_event(as_clock) - sent[29].time;
    assert!((Duration::ZERO..TIMEOUT.into()).contains(&clock_advance));
}

#[test]
fn the_error_for_a_port_in_use_lists_alternatives() {
    let bound_socket = bind_udp_socket();
    assert_contains(&get_open_error(&format!("zep:{}", bound_socket.local_addr().unwrap())), "zep-dispatch:");
}

#[test]
fn every_frame_that_a_stalled_consumer_loses_is_counted_in_a_gap() {
    const SENT_COUNT: u64 = 60_000;
    let (address, socket) = (find_free_udp_address(), bind_udp_socket());
    let mut reader = SourceReader::open(&format!("zep:{address}"));
    let packet = zep::encode(&read_first_frames(1)[0]);
    for _ in 0..SENT_COUNT {
        socket.send_to(&packet, address).unwrap();
    }
    wait_until("every datagram", || {
        (reader.counters().frame_count + reader.counters().dropped_count == SENT_COUNT).then_some(())
    });
    reader.source_set.handle().stop();
    let (mut frame_count, mut lost_count) = (0, 0);
    for event in &mut reader {
        match event {
            Event::Frame(_) => frame_count += 1,
            Event::Gap(gap) => lost_count += gap.frame_count.unwrap(),
            _ => {}
        }
    }
    assert!(
        lost_count > 0 && frame_count + lost_count == SENT_COUNT,
        "{frame_count} frames received, {lost_count} reported as lost"
    );
}

#[test]
fn a_stream_is_resynchronised_counts_its_losses_and_is_reconnected() {
    let (server, sent) = (TcpListener::bind("127.0.0.1:0").unwrap(), read_first_frames(6));
    let mut reader = SourceReader::open(&format!("zep-tcp:{}", server.local_addr().unwrap()));
    let (mut connection, _) = server.accept().unwrap();
    connection.set_nodelay(true).unwrap();
    let stream = [b"EX banner".to_vec(), zep::encode(&sent[0]), zep::encode(&sent[1]), zep::encode(&sent[4])].concat();
    stream.chunks(5).for_each(|chunk| connection.write_all(chunk).unwrap());
    let received = reader.read_frames(2);
    assert_eq!(
        (summarize_frames(&received), received[0].timing.mark),
        (summarize_frames(&sent[..2]), TimeMark::Delimiter)
    );
    assert_eq!(reader.wait_for_gap().frame_count, Some(2));
    drop(connection);
    assert_eq!(reader.wait_for_gap().cause, GapCause::Disconnected);
    server.accept().unwrap().0.write_all(&zep::encode(&sent[5])).unwrap();
    assert_eq!(summarize_frames(&reader.read_frames(1)), summarize_frames(&sent[5..]));
    assert_eq!(reader.counters().noise_byte_count, 9);
}

#[test]
fn a_restarted_dispatcher_receives_a_new_hello_and_its_invalid_timestamps_are_ignored() {
    let (address, sent) = (find_free_udp_address(), read_first_frames(1));
    let mut reader = SourceReader::open(&format!("zep-dispatch:{address}"));
    reader.wait_for_diagnostic("no dispatcher responds");
    for _ in 0..2 {
        let dispatcher = UdpSocket::bind(address).unwrap();
        dispatcher.set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut hello_packet = [0; 64];
        let (size, sniffer_address) = dispatcher.recv_from(&mut hello_packet).unwrap();
        assert_eq!((size, &hello_packet[..4], hello_packet[31]), (32, &b"EX\x02\xff"[..], 0));
        let seconds = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let timestamp = Timestamp::UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_millis(4);
        send_zep(&dispatcher, sniffer_address, &[Frame { time: timestamp, ..sent[0].clone() }]);
        let received = reader.read_frames(1);
        assert_eq!((get_mac_frames(&received), received[0].timing.mark), (get_mac_frames(&sent), TimeMark::Arrival));
        drop(dispatcher);
        assert_eq!(reader.wait_for_gap().cause, GapCause::Disconnected);
    }
}

#[test]
fn a_running_dispatcher_receives_one_hello_and_then_only_empty_datagrams() {
    let dispatcher = bind_udp_socket();
    let mut reader = SourceReader::open(&format!("zep-dispatch:{}", dispatcher.local_addr().unwrap()));
    let mut buffer = [0; 64];
    let (size, sniffer_address) = dispatcher.recv_from(&mut buffer).unwrap();
    assert_eq!(buffer[..size], zep::encode_sniffer_hello());
    send_zep(&dispatcher, sniffer_address, &read_first_frames(1));
    reader.read_frames(1);
    let sizes: Vec<_> = (0..25).map(|_| dispatcher.recv(&mut buffer).unwrap()).collect();
    assert_eq!(sizes, [0; 25]);
}

#[test]
fn a_dual_stack_dispatcher_delivers_each_frame_once() {
    run_in_namespace(|| {
        run_ip("link set lo up");
        let mut hosts_file = NamedTempFile::new().unwrap();
        hosts_file.write_all(b"127.0.0.1 localhost\n::1 localhost\n").unwrap();
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        run_command(Command::new("mount").args(["--make-rprivate", "/"]));
        run_command(Command::new("mount").arg("--bind").arg(hosts_file.path()).arg("/etc/hosts"));
        let (dispatcher, sent) = (UdpSocket::bind("[::]:17754").unwrap(), read_first_frames(5));
        dispatcher.set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut reader = SourceReader::open("zep-dispatch:localhost");
        let clients: HashSet<_> = (0..4).map(|_| dispatcher.recv_from(&mut [0; 64]).unwrap().1).collect();
        assert_eq!(clients.len(), 2);
        for frame in sent.chunks(1) {
            clients.iter().for_each(|client| send_zep(&dispatcher, *client, frame));
        }
        assert_eq!(get_mac_frames(&reader.read_frames(sent.len())), get_mac_frames(&sent));
        assert_eq!(reader.stop(), []);
    });
}
