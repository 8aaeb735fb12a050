//! Shared code of the fuzz targets: a mutation-tolerant encoding of frames, and the evaluation pipeline.

mod seed;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use dissector::{Dissector, DissectorConfig, Output};
use frame::{CaptureReader, Duration, Event, Frame, Sniffer, SnifferId, Timestamp, Trailer};
pub use seed::seed_corpora;
use tests_engine::report::TextReport;
use tests_engine::settings::{Declaration, parse_key, parse_psk};
use tests_engine::test_cases::{Runner, TestPlan};
use tests_engine::{Evaluator, Settings};

/// Frames are delimited by a marker, not by a length field, so that a mutation can resize a frame.
const FRAME_MARKER: &[u8] = b"\xfaSLOT";
const SECOND_SNIFFER_FLAG: u8 = 0x80;
const NO_CHANNEL_FLAG: u8 = 0x40;

/// Contains the keys of the project's captures, so that their secured frames are decrypted.
static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let keys =
        ["1=365469534348206d696e696d616c3135", "2=deadbeeffacecafedeadbeeffacecafe"].map(|key| parse_key(key).unwrap());
    let psk = parse_psk("deadbeefcafedeadbeefcafedeadbeef").unwrap();
    let dissector = DissectorConfig { keys: keys.into(), psks: vec![psk], ..DissectorConfig::default() };
    Settings { dissector, declared: vec![Declaration::Msf.into()], ..Settings::default() }
});

/// Packets from a capture with every 6P command, for targets whose input contains no frames.
pub static SAMPLE_OUTPUTS: LazyLock<Vec<Output>> = LazyLock::new(|| {
    let reader = CaptureReader::new(&include_bytes!("../../captures/contiki-ng/sixp.pcap")[..]).unwrap();
    dissect_events(reader.skip(180).take(80).map(|event| (0, event)))
});

/// Each record has [`FRAME_MARKER`], the microseconds since the previous frame, a flags and channel byte, and the MAC
/// frame.
pub fn encode_frames(frames: &[Frame]) -> Vec<u8> {
    let mut previous_time = frames.first().map(|frame| frame.time).unwrap_or_default();
    let encode_record = |frame: &Frame| {
        let time = frame.time;
        let interval_us = (time - std::mem::replace(&mut previous_time, time)).as_micros() as i32;
        [
            FRAME_MARKER,
            &interval_us.to_le_bytes(),
            &[frame.channel.map_or(NO_CHANNEL_FLAG, |channel| channel as u8)],
            frame.mac_frame(),
        ]
        .concat()
    };
    frames.iter().flat_map(encode_record).collect()
}

pub fn decode_frames(bytes: &[u8]) -> Vec<(SnifferId, Event)> {
    let starts: Vec<usize> =
        (0..bytes.len()).filter(|index| bytes[*index..].starts_with(FRAME_MARKER)).chain([bytes.len()]).collect();
    let records =
        starts.windows(2).filter_map(|pair| bytes[pair[0] + FRAME_MARKER.len()..pair[1]].split_first_chunk::<5>());
    let mut time = Timestamp::from_micros(1_700_000_000_000_000);
    let decode_record = |((&[a, b, c, d, flags], data), number): ((&[u8; 5], &[u8]), u64)| {
        time += Duration::from_micros(i32::from_le_bytes([a, b, c, d]).into());
        let channel = (flags & NO_CHANNEL_FLAG == 0).then_some(u16::from(flags & 0x3f));
        let frame =
            Frame { number, time, channel, trailer: Trailer::CheckedByRadio, data: data.to_vec(), ..Frame::default() };
        (SnifferId::from(flags & SECOND_SNIFFER_FLAG != 0), Event::Frame(frame))
    };
    records.zip(1..).map(decode_record).collect()
}

pub fn dissect_events(events: impl IntoIterator<Item = (SnifferId, Event)>) -> Vec<Output> {
    let events: Vec<_> = events.into_iter().collect();
    let sniffers = 0..=events.iter().map(|(sniffer, _)| *sniffer).max().unwrap_or(0);
    let open_events = sniffers.map(|id| (id, Event::Open(Sniffer { name: id.to_string(), ..Sniffer::default() })));
    Dissector::dissect_all(&SETTINGS.dissector, open_events.chain(events))
}

/// Loading the built-in tests costs far more than evaluating a short input, so they run on only 1 input in 32. A hash
/// selects those inputs, because the fuzzer would learn any criterion that is stable under mutation.
pub fn evaluate_outputs(input: &[u8], outputs: &[Output]) {
    let with_tests = BuildHasherDefault::<DefaultHasher>::default().hash_one(input).is_multiple_of(32);
    evaluate_with_runner(
        outputs,
        if with_tests { Runner::new_passive(&TestPlan::default()).unwrap() } else { Runner::default() },
    );
}

/// Runs the rules and the runner's tests, and formats the report.
pub fn evaluate_with_runner(outputs: &[Output], runner: Runner) {
    let report = Evaluator::new(&SETTINGS, runner).evaluate_capture(|visit| outputs.iter().for_each(visit));
    TextReport { report: &report, verbose: true }.to_string();
}
