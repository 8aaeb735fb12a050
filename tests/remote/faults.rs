//! No frame is lost or duplicated after a crash or a connection failure.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use broker_kit::{Process, RemoteSession, assert_contains, capture, wait_until};
use bus::OutgoingMessage;
use bus::messages::{Batch, Packets};
use bus::topology::{FRAMES, PACKETS, REQUESTS, TOPIC_EXCHANGE};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::client::{BlockingClient, create_management_client};
use crate::{
    FAULTY_CAPTURE, assert_same_report, assert_same_report_except_notes, create_exclusive_session, create_session,
    get_notes,
};

const SEED: u64 = 6;
const KILL_COUNT: usize = 24;

#[test]
fn the_report_equals_the_offline_report_after_random_kills_of_all_processes_and_the_broker() {
    let session = create_exclusive_session(&["a"]);
    let file = session.get_path("long.pcapng");
    capture::write_file(&file, capture::repeat_frames(FAULTY_CAPTURE, 16 * 473));
    // At this speed the replay lasts longer than the kill loop, so each kill happens while frames are in transit.
    let start_process = |index| match index {
        0 => session.start_agent("a", &[&file, "--pace", "350"]),
        1 => session.start_dissector(),
        _ => session.start_manager(&[]),
    };
    let mut processes = [0, 1, 2].map(|index| Some(start_process(index)));
    let epoch = session.wait_for_status("frames", |status| status["frames"].as_u64() > Some(0))["epoch"].take();
    let mut rng = StdRng::seed_from_u64(SEED);
    for kill_index in 0..KILL_COUNT {
        std::thread::sleep(Duration::from_millis(rng.random_range(20..500)));
        if kill_index == KILL_COUNT / 2 {
            session.node.kill();
            processes[0] = None;
            session.node.restart();
            processes[0] = Some(start_process(0));
        }
        let index = rng.random_range(0..processes.len());
        let mut process = processes[index].take().unwrap();
        assert!(process.is_running() || index == 0, "{}", process.log());
        drop(process);
        processes[index] = Some(start_process(index));
    }
    processes[0] = None;
    session.start_agent("a", &[&file, "--pace", "5000"]).wait().assert_exit_code(0);
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
    assert_eq!(session.fetch_status()["epoch"], epoch, "a restart began a new epoch");
}

/// A TCP proxy to the broker that can simulate a network outage.
struct Proxy {
    address: String,
    /// The open sockets, or `None` during an outage.
    sockets: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Proxy {
    fn start_for(session: &RemoteSession) -> Self {
        let broker = session.node.variables["AMQP_URL"].replace("amqp://", "");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { address: listener.local_addr().unwrap().to_string(), sockets: Arc::new(Mutex::new(Some(vec![]))) };
        let sockets = Arc::clone(&proxy.sockets);
        std::thread::spawn(move || {
            for downstream in listener.incoming().map_while(Result::ok) {
                let mut sockets = sockets.lock().unwrap();
                let (Some(sockets), Ok(upstream)) = (sockets.as_mut(), TcpStream::connect(&broker)) else { continue };
                for (source, destination) in [(&downstream, &upstream), (&upstream, &downstream)] {
                    let (mut source, mut destination) = (source.try_clone().unwrap(), destination.try_clone().unwrap());
                    std::thread::spawn(move || {
                        (io::copy(&mut source, &mut destination), destination.shutdown(Shutdown::Both))
                    });
                }
                sockets.extend([downstream, upstream]);
            }
        });
        proxy
    }

    fn start_process(&self, session: &RemoteSession, principal: &str, mut command: std::process::Command) -> Process {
        let (credentials, rest) = session.get_url(principal).split_once('@').unwrap();
        Process::start(
            command.env("AMQP_URL", format!("{credentials}@{}/{}", self.address, rest.split_once('/').unwrap().1)),
        )
    }

    fn disconnect(&self) {
        self.sockets
            .lock()
            .unwrap()
            .take()
            .into_iter()
            .flatten()
            .for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    fn restore(&self) {
        *self.sockets.lock().unwrap() = Some(Vec::new());
    }
}

#[test]
fn connection_failures_lose_no_frames() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    let proxy = Proxy::start_for(&session);
    let _dissector = proxy.start_process(&session, "dissector", session.build_command(&["dissector"]));
    let _manager = proxy.start_process(&session, "manager", session.build_command(&["manager", "--state", "manager"]));
    let mut agent = proxy.start_process(&session, "a", session.build_agent_command("a", &["-"]));
    let mut pipe = capture::CapturePipe::new(agent.take_stdin());
    for (round, frames) in capture::read_frames(FAULTY_CAPTURE).chunks(160).enumerate() {
        pipe.send(frames[..80].iter().cloned());
        session.wait_for_status("frames", |status| status["agents"][0]["frames"] == round * 160 + 80);
        proxy.disconnect();
        pipe.send(frames[80..].iter().cloned());
        agent.wait_for_log("waiting for the broker");
        proxy.restore();
    }
    drop(pipe);
    agent.wait().assert_exit_code(0);
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
}

#[test]
fn a_full_spool_drops_and_counts_live_frames_but_blocks_a_file_source() {
    const FRAME_COUNT: u64 = 20_000;
    let session = create_session(&["live", "file"]);
    let (proxy, file) = (Proxy::start_for(&session), session.get_path("long.pcapng"));
    capture::write_file(&file, capture::repeat_frames(FAULTY_CAPTURE, FRAME_COUNT as usize));
    proxy.disconnect();
    let start_agent = |name, source| {
        proxy.start_process(&session, name, session.build_agent_command(name, &[source, "--spool-limit", "1"]))
    };
    let (mut live, from_file) = (start_agent("live", "-"), start_agent("file", &file));
    capture::CapturePipe::new(live.take_stdin()).send(capture::repeat_frames(FAULTY_CAPTURE, FRAME_COUNT as usize));
    live.wait_for_log("dropping frames");
    proxy.restore();
    assert!(live.wait().assert_exit_code(0).stderr.contains("dropped because the spool or disk was full"));
    from_file.wait().assert_exit_code(0);
    for entry in std::fs::read_dir(session.get_path("live")).unwrap().map(Result::unwrap) {
        let limit = if entry.path().extension().is_some_and(|kind| kind == "spool") { 1 << 20 } else { 5 << 20 };
        assert!(entry.metadata().unwrap().len() <= limit);
    }

    let _services = session.start_services(&[]);
    let (report, status) = (session.finish(), session.fetch_status());
    let get_counts = |name: &str| {
        let agent = status["agents"].as_array().unwrap().iter().find(|agent| agent["name"] == name).unwrap();
        (agent["frames"].as_u64().unwrap(), agent["dropped"].as_u64().unwrap())
    };
    let (delivered, dropped) = get_counts("live");
    assert_eq!((get_counts("file"), delivered + dropped), ((FRAME_COUNT, 0), FRAME_COUNT));
    assert_eq!(report["capture"]["frames"], FRAME_COUNT + delivered);
    assert!(dropped > 0 && get_notes(&report).contains("spool or disk was full"), "{}", get_notes(&report));
    assert_contains(&report["obstacles"][0], "--spool-limit");
}

#[test]
fn a_broker_alarm_delays_frames_but_loses_none() {
    let (session, file) = (create_exclusive_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    let _services = session.start_services(&[]);
    session.node.run_rabbitmqctl(&["set_vm_memory_high_watermark", "0.000001"]);
    let mut agent = session.start_agent("a", &[&file]);
    let has_ended = wait_until("the alarm", || {
        let has_ended = !agent.is_running();
        (has_ended || agent.log().contains("low on memory")).then_some(has_ended)
    });
    session.node.run_rabbitmqctl(&["set_vm_memory_high_watermark", "0.4"]);
    assert!(!has_ended, "the alarm did not stop the agent");
    agent.wait().assert_exit_code(0);
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
}

#[test]
fn malformed_messages_are_rejected_and_reported() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    let (agent, operator) =
        (BlockingClient::connect_as(&session, "a"), BlockingClient::connect_as(&session, "operator"));
    agent.send(OutgoingMessage::from_encoded::<Batch>(vec![0xff; 40])).unwrap();
    agent.send(OutgoingMessage::from_encoded::<Batch>(vec![0; 2 << 20])).unwrap();
    agent.publish_json(FRAMES.exchange, "", &json!("no type")).unwrap();
    agent.publish_json(TOPIC_EXCHANGE, "fromAgent.a.802154.serial.packet.raw", &json!({"data": [256]})).unwrap();
    BlockingClient::connect_as(&session, "dissector")
        .send(OutgoingMessage::from_encoded::<Packets>(vec![9, 0, 0, 0, 0xff]))
        .unwrap();
    operator.publish_json(REQUESTS.exchange, "", &json!([])).unwrap();
    operator.send(OutgoingMessage::for_topic(TOPIC_EXCHANGE, "testsuite.start", vec![0xc3])).unwrap();

    let _services = session.start_services(&[]);
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    session.wait_for_status("the frames", |status| status["frames"] == 473);
    let mut report = session.finish();
    assert_eq!(get_notes(&report).matches("was rejected").count(), 7, "{}", get_notes(&report));
    assert_contains(&report["obstacles"][0], "the first of 3 such losses");
    for key in ["obstacles", "evidence_gaps"] {
        assert_eq!(report.as_object_mut().unwrap().remove(key).unwrap().as_array().unwrap().len(), 1);
    }
    assert_same_report_except_notes(&report, &session.run_check(&[&file]));
}

#[test]
fn streams_that_the_broker_lost_are_restored_from_the_agents_spool() {
    let (session, file) = (create_session(&["a"]), capture::get_path(FAULTY_CAPTURE));
    let services = session.start_services(&[]);
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    session.wait_for_status("the frames", |status| status["agents"][0]["state"] == "closed");
    drop(services);
    for route in [FRAMES, PACKETS] {
        create_management_client(&session).delete(&["queues", session.vhost(), route.queue]).unwrap();
    }
    session.run_admin_command("create", &[]).assert_exit_code(0);
    session.start_agent("a", &[&file]).wait().assert_exit_code(0);
    let _services = session.start_services(&[]);
    assert_same_report(&session.finish(), &session.run_check(&[&file]));
}
