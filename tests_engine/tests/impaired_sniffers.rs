//! On the recordings, a sniffer that drops, duplicates, delays or truncates frames never adds a violation.
//!
//! `SLOTWISE_TEST_SEED` selects other random impairments than the default ones.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::LazyLock;

use frame::{Address, CaptureReader, Duration, Event, Frame, Timestamp};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tests_engine::settings::{Declaration, load_waivers, parse_key, parse_psk};
use tests_engine::test_cases::{Runner, TestPlan};
use tests_engine::{Report, Settings, Verdict};
use trace::TraceResult;

/// Most tests impair this many random recordings, and long ones are cut. Both bound the duration of the tests.
const RECORDINGS_PER_TEST: usize = 12;
const MAX_FRAME_COUNT: usize = 800;

/// The id of a rule or test, and the violating node.
type Violations = BTreeSet<(String, Option<Address>)>;

struct Recording {
    name: String,
    frames: Vec<Frame>,
    /// The sender of each frame.
    senders: Vec<Option<Address>>,
    settings: Settings,
    violations: Violations,
}

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../captures");
    let load_stack = |stack: &str| {
        let paths = fs::read_dir(directory.join(stack)).unwrap().map(|entry| entry.unwrap().path());
        paths.collect::<BTreeSet<_>>().iter().map(|path| load_recording(path, stack)).collect::<Vec<_>>()
    };
    ["contiki-ng", "openwsn"].into_iter().flat_map(load_stack).collect()
});

fn load_recording(path: &Path, stack: &str) -> Recording {
    let mut settings = Settings { waivers: load_waivers(Path::new(stack)).unwrap(), ..Settings::default() };
    if stack == "openwsn" {
        settings.declared.push(Declaration::Msf.into());
        settings.dissector.psks.push(parse_psk("deadbeefcafedeadbeefcafedeadbeef").unwrap());
    } else {
        let keys = ["1=365469534348206d696e696d616c3135", "2=deadbeeffacecafedeadbeeffacecafe"];
        settings.dissector.keys = keys.map(|key| parse_key(key).unwrap()).into();
    }
    let events = CaptureReader::new(File::open(path).unwrap()).unwrap();
    let frames = events.filter_map(|event| if let Event::Frame(frame) = event { Some(frame) } else { None });
    let frames: Vec<_> = frames.take(MAX_FRAME_COUNT).collect();
    let TraceResult { report, packets } = evaluate_frames(frames.clone(), &settings);
    Recording {
        name: format!("{stack}/{}", path.file_stem().unwrap().display()),
        frames,
        senders: packets.iter().map(dissector::Packet::sender).collect(),
        settings,
        violations: list_violations(&report),
    }
}

fn evaluate_frames(mut frames: Vec<Frame>, settings: &Settings) -> TraceResult {
    frames.iter_mut().zip(1..).for_each(|(frame, number)| frame.number = number);
    TraceResult::from_frames(frames, settings, Runner::new_passive(&TestPlan::default()).unwrap())
}

fn list_violations(report: &Report) -> Violations {
    let rule_violations = report.rules.iter().flat_map(|rule| {
        let findings = rule.findings.iter().filter(|finding| finding.verdict.is_violation() && !finding.waived);
        findings.map(|finding| (rule.id.clone(), finding.node))
    });
    let failed_tests = report.tests.iter().filter(|test| test.verdict == Verdict::Fail);
    rule_violations.chain(failed_tests.map(|test| (test.id.clone(), None))).collect()
}

/// Each test has its own `stream` of random numbers, and therefore its own recordings.
#[track_caller]
fn assert_no_added_violation(
    stream: u8,
    recording_count: usize,
    impair: impl Fn(&Recording, &mut Generator) -> Vec<Frame>,
) {
    let seed: u64 = std::env::var("SLOTWISE_TEST_SEED").map_or(1, |text| text.parse().unwrap());
    let mut generator = Generator::seed_from_u64(seed << 8 | u64::from(stream));
    let mut failures = Vec::new();
    for recording in RECORDINGS.sample(&mut generator, recording_count) {
        let report = evaluate_frames(impair(recording, &mut generator), &recording.settings).report;
        for (id, node) in list_violations(&report).difference(&recording.violations) {
            let node = node.map_or_else(|| "the network".to_owned(), |node| node.to_string());
            failures.push(format!("{}: {id} by {node}", recording.name));
        }
    }
    assert!(failures.is_empty(), "seed {seed} adds violations:\n{}", failures.join("\n"));
}

impl Recording {
    fn retain_frames(&self, mut is_captured: impl FnMut(&Frame, Option<Address>) -> bool) -> Vec<Frame> {
        let captured = self.frames.iter().zip(&self.senders).filter(|(frame, sender)| is_captured(frame, **sender));
        captured.map(|(frame, _)| frame.clone()).collect()
    }
}

#[test]
fn dropping_random_frames_adds_no_violation() {
    assert_no_added_violation(0, RECORDINGS_PER_TEST, |recording, generator| {
        let loss = *[0.01, 0.05, 0.2, 0.6].choose(generator).unwrap();
        recording.retain_frames(|_, _| !generator.random_bool(loss))
    });
}

#[test]
fn dropping_channels_adds_no_violation() {
    assert_no_added_violation(1, RECORDINGS_PER_TEST, |recording, generator| {
        let channel_count = *[1, 4, 32].choose(generator).unwrap();
        let dropped: Vec<_> = recording.frames.sample(generator, channel_count).map(|frame| frame.channel).collect();
        recording.retain_frames(|frame, _| !dropped.contains(&frame.channel))
    });
}

#[test]
fn dropping_frames_of_one_sender_adds_no_violation() {
    assert_no_added_violation(2, RECORDINGS_PER_TEST, |recording, generator| {
        let weak_sender = *recording.senders.choose(generator).unwrap();
        let loss = *[0.3, 0.8, 1.0].choose(generator).unwrap();
        recording.retain_frames(|_, sender| sender != weak_sender || !generator.random_bool(loss))
    });
}

#[test]
fn dropping_intervals_adds_no_violation() {
    assert_no_added_violation(3, RECORDINGS_PER_TEST, |recording, generator| {
        let (outage_count, duration_ms) = *[(10, 200), (3, 2_000), (1, 30_000)].choose(generator).unwrap();
        let outages: Vec<_> = recording
            .frames
            .sample(generator, outage_count)
            .map(|frame| frame.time..frame.time + Duration::from_millis(duration_ms))
            .collect();
        recording.retain_frames(|frame, _| !outages.iter().any(|outage| outage.contains(&frame.time)))
    });
}

#[test]
fn duplicating_frames_adds_no_violation() {
    assert_no_added_violation(4, RECORDINGS_PER_TEST, |recording, generator| {
        let delays_us = if generator.random() { 0..200 } else { 5_000..50_000 };
        let delay = Duration::from_micros(generator.random_range(delays_us));
        let mut frames = recording.frames.clone();
        let copies = recording.retain_frames(|_, _| generator.random_bool(0.05));
        frames.extend(copies.into_iter().map(|frame| Frame { time: frame.time + delay, ..frame }));
        frames.sort_by_key(|frame| frame.time);
        frames
    });
}

#[test]
fn delaying_frames_adds_no_violation() {
    assert_no_added_violation(5, RECORDINGS_PER_TEST, |recording, generator| {
        let max_latency_us = *[200, 2_000, 16_000, 100_000].choose(generator).unwrap();
        let (mut frames, mut delivery_time) = (recording.frames.clone(), Timestamp::MIN);
        for frame in &mut frames {
            let latency = Duration::from_micros(generator.random_range(0..max_latency_us));
            delivery_time = delivery_time.max(frame.time + latency);
            frame.time = delivery_time;
        }
        frames
    });
}

#[test]
fn truncating_frames_adds_no_violation() {
    assert_no_added_violation(6, RECORDINGS.len(), |recording, generator| {
        // A length for each frame exercises more field boundaries than one snap length.
        let snap_length = generator.random_range(16..=100);
        let lengths = if generator.random_bool(0.7) { 16..=100 } else { snap_length..=snap_length };
        let mut frames = recording.frames.clone();
        for frame in &mut frames {
            let length = generator.random_range(lengths.clone());
            frame.truncated = frame.data.len() > length;
            frame.data.truncate(length);
        }
        frames
    });
}
