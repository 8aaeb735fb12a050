//! Measures the time from a frame's arrival at its agent until the manager has evaluated and stored it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant, UNIX_EPOCH};

use broker_kit::capture::CapturePipe;
use broker_kit::{Process, RemoteSession};
use frame::Timestamp;
use serde_json::Value;

use crate::{print_row, traffic};

/// Four agents that capture four channels each, and an optional agent that is idle after half of the warm-up.
pub const AGENTS: [&str; 5] = ["a", "b", "c", "d", "idle"];
const BUSY_AGENT_COUNT: usize = 4;
/// Clock alignment and slot length estimation converge during the warm-up, which is not measured.
const WARM_UP_SLOTS: u64 = 1000;
const MEASURED_SLOTS: u64 = 2000;
/// Traffic continues until the last measured frame has been evaluated.
const TRAILING_SLOTS: u64 = 200;
/// The interval for polling the manager's frame count. Each measured latency is too high by up to this value.
const POLL_INTERVAL: Duration = Duration::from_millis(3);

pub fn measure_latency(session: &RemoteSession, idle_agent_count: usize) {
    let services = session.start_services(&[]);
    let mut agents: Vec<_> = AGENTS[..BUSY_AGENT_COUNT + idle_agent_count]
        .iter()
        .map(|name| session.start_agent(name, &["-", "--site", "hall"]))
        .collect();
    session.wait_for_status("the agents", |status| status["agents"].as_array().unwrap().len() == agents.len());
    let has_ended = AtomicBool::new(false);
    let (sent, evaluated) = std::thread::scope(|scope| {
        let sampler = scope.spawn(|| sample_frame_counts(&services[1], &has_ended));
        let sent = transmit_frames(&mut agents);
        has_ended.store(true, Ordering::Relaxed);
        (sent, sampler.join().unwrap())
    });
    let (last_sent, last_evaluated) = (sent[sent.len() - 1].0, evaluated[evaluated.len() - 1].0);
    if last_evaluated < last_sent {
        eprintln!(
            "only {last_evaluated} of {last_sent} frames were evaluated in time: {}",
            session.fetch_status()["agents"]
        );
        eprintln!("{}", session.finish()["capture"]);
    }
    let get_latency_ms = |(number, send_time): &(u64, Instant)| {
        let sample = evaluated.get(evaluated.partition_point(|(count, _)| count < number));
        sample.map_or(f64::INFINITY, |(_, sample_time)| {
            sample_time.saturating_duration_since(*send_time).as_secs_f64() * 1000.0
        })
    };
    let mut latencies: Vec<f64> = sent.iter().map(get_latency_ms).collect();
    latencies.sort_by(f64::total_cmp);
    let [median, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
    let label = match idle_agent_count {
        0 => "Capture to stored verdict, at 3,200 frames/s from four agents of a site",
        _ => "The same with an idle agent at the site",
    };
    print_row(label, format!("median {median:.0} ms, 99th percentile {p99:.0} ms"));
}

/// Writes each slot's frames to `agents` at the end of the slot. Returns the number and time of each measured frame.
fn transmit_frames(agents: &mut [Process]) -> Vec<(u64, Instant)> {
    let mut pipes: Vec<_> = agents.iter_mut().map(|agent| CapturePipe::new(agent.take_stdin())).collect();
    let start = Instant::now();
    let start_timestamp = Timestamp::UNIX_EPOCH + frame::Duration::from(UNIX_EPOCH.elapsed().unwrap());
    let (mut sent, mut count) = (Vec::new(), 0);
    for asn in 0..WARM_UP_SLOTS + MEASURED_SLOTS + TRAILING_SLOTS {
        let frames = traffic::build_slot_frames(asn, start_timestamp + traffic::SLOT_DURATION * asn as i64);
        let slot_end = start + Duration::from(traffic::SLOT_DURATION * (asn as i64 + 1));
        sleep(slot_end.saturating_duration_since(Instant::now()));
        if (WARM_UP_SLOTS..WARM_UP_SLOTS + MEASURED_SLOTS).contains(&asn) {
            sent.extend((1..=frames.len() as u64).map(|index| (count + index, Instant::now())));
        }
        count += frames.len() as u64;
        for (index, pipe) in pipes.iter_mut().enumerate() {
            let is_captured = |channel: u16| match index {
                BUSY_AGENT_COUNT => asn < WARM_UP_SLOTS / 2,
                _ => usize::from(channel) % BUSY_AGENT_COUNT == index,
            };
            pipe.send(frames.iter().filter(|frame| frame.channel.is_some_and(is_captured)).cloned());
        }
    }
    sent
}

/// Samples the manager's frame count until `has_ended` is set.
fn sample_frame_counts(manager: &Process, has_ended: &AtomicBool) -> Vec<(u64, Instant)> {
    let url = manager.log().lines().find_map(|line| line.strip_prefix("page: ")).unwrap().replace("/?", "/health?");
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let mut counts = Vec::new();
    while !has_ended.load(Ordering::Relaxed) {
        let health: Value = client.get(&url).call().unwrap().body_mut().read_json().unwrap();
        counts.push((health["frames"].as_u64().unwrap(), Instant::now()));
        sleep(POLL_INTERVAL);
    }
    counts
}
