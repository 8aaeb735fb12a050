//! Measures a remote session on a private RabbitMQ node, and prints a table. `scripts/bench broker` runs it.
#![allow(clippy::unwrap_used)]

mod latency;
mod traffic;
mod usage;

use std::time::{Duration, Instant};

use broker_kit::{BrokerNode, Process, RemoteSession, capture};
use bus::messages::Batch;
use bus::{Broker, OutgoingMessage};
use frame::Event;

const CAPTURE: &str = "contiki-ng/control-sixp";
const FRAME_COUNT: usize = 1_000_000;
const UNBATCHED_FRAME_COUNT: usize = 10_000;
const IDLE_TIME: Duration = Duration::from_secs(20);

fn main() {
    let program = std::fs::canonicalize(std::env::args().nth(1).unwrap_or("target/release/slotwise".into())).unwrap();
    let node = BrokerNode::start();
    let create_session = |agents: &[&str]| RemoteSession::create(&program, &node, agents);
    println!("| Measure | Result |\n|---|---|");
    measure_throughput_and_restart(&create_session(&["a"]));
    measure_unbatched_throughput(&create_session(&["a"]));
    for idle_agent_count in [0, 1] {
        latency::measure_latency(&create_session(&latency::AGENTS), idle_agent_count);
    }
    measure_idle_load(&create_session(&["a"]));
}

fn print_row(label: &str, result: impl std::fmt::Display) {
    println!("| {label} | {result} |");
}

fn format_rate(frame_count: usize, start: Instant) -> String {
    format!("{:.0} frames/s", frame_count as f64 / start.elapsed().as_secs_f64())
}

fn measure_throughput_and_restart(session: &RemoteSession) {
    let file = session.get_path("million.pcapng");
    capture::write_file(&file, capture::repeat_frames(CAPTURE, FRAME_COUNT));
    let services = session.start_services(&[]);
    session.wait_for_status("the services", |status| status["epoch"].is_u64());
    let (start, broker_cpu_before) = (Instant::now(), usage::read_cpu_seconds(usage::find_broker_pid(session.node)));
    let (agent_cpu, agent_memory) = usage::measure_until_exit(session.start_agent("a", &[&file]));
    let report = session.finish();
    print_row("A million frames, from the agent's start to the final report", format_rate(FRAME_COUNT, start));
    let [dissector, manager] = services.each_ref().map(Process::id);
    let broker = usage::read_cpu_seconds(usage::find_broker_pid(session.node)) - broker_cpu_before;
    let times = [agent_cpu, broker, usage::read_cpu_seconds(dissector), usage::read_cpu_seconds(manager)]
        .map(|time| format!("{time:.1} s"));
    print_row("Processor time of agent, RabbitMQ, dissector, manager", times.join(", "));
    let peaks =
        [agent_memory, usage::read_peak_memory_mb(dissector).unwrap(), usage::read_peak_memory_mb(manager).unwrap()];
    print_row("Peak memory of agent, dissector, manager", peaks.map(|peak| format!("{peak} MB")).join(", "));
    assert_eq!(report["capture"]["frames"], FRAME_COUNT);
    assert!(report["rules"] == session.run_check(&[&file])["rules"], "the findings differ from those of check");

    drop(services);
    let (start, _services) = (Instant::now(), session.start_services(&[]));
    assert!(session.finish() == report, "the restart changed the report");
    print_row(
        "Restart of dissector and manager on those frames, to the report",
        format!("{:.1} s", start.elapsed().as_secs_f64()),
    );
}

/// Waits for the confirm of each frame before it sends the next, as F-Interop's agent does.
fn measure_unbatched_throughput(session: &RemoteSession) {
    let _services = session.start_services(&[]);
    session.wait_for_status("the services", |status| status["epoch"].is_u64());
    let broker = Broker::new(session.get_url("a").parse().unwrap(), None).unwrap();
    let start = Instant::now();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut publisher = broker.connect().await.unwrap().create_publisher().await.unwrap();
        for (sequence, frame) in (0..).zip(capture::repeat_frames(CAPTURE, UNBATCHED_FRAME_COUNT)) {
            let batch = Batch { run_id: 0, sequence, frames_before: sequence, events: vec![(0, Event::Frame(frame))] };
            publisher.send_and_confirm(OutgoingMessage::new(&batch).unwrap()).await.unwrap();
        }
    });
    assert_eq!(session.finish()["capture"]["frames"], UNBATCHED_FRAME_COUNT);
    print_row("The same path with one confirmed publish a frame", format_rate(UNBATCHED_FRAME_COUNT, start));
}

fn measure_idle_load(session: &RemoteSession) {
    let services = session.start_services(&[]);
    let measure_cpu_share = |extra_pids: &[u32]| {
        let pids = services
            .iter()
            .map(Process::id)
            .chain([usage::find_broker_pid(session.node)])
            .chain(extra_pids.iter().copied());
        let read_total_cpu = || pids.clone().map(usage::read_cpu_seconds).sum::<f64>();
        let before = read_total_cpu();
        std::thread::sleep(IDLE_TIME);
        format!("{:.1}%", 100.0 * (read_total_cpu() - before) / IDLE_TIME.as_secs_f64())
    };
    session.wait_for_status("the services", |status| status["epoch"].is_u64());
    let share_without_agent = measure_cpu_share(&[]);
    let mut agent = session.start_agent("a", &["-"]);
    let mut pipe = capture::CapturePipe::new(agent.take_stdin());
    pipe.send(capture::read_frames(CAPTURE).into_iter().take(100));
    session.wait_for_status("the agent", |status| status["frames"] == 100);
    print_row(
        "Share of a core for RabbitMQ and a quiet session; with an idle agent",
        format!("{share_without_agent}; {}", measure_cpu_share(&[agent.id()])),
    );
}
