use std::time::Instant;

use agent::SourceOptions;
use frame::{Event, Frame, Timestamp};
use tempfile::NamedTempFile;

use crate::support::*;

/// Writes a capture with one frame at each of `times`, in microseconds since 1970.
fn write_capture_with_times(times: &[i64]) -> NamedTempFile {
    let frame = &read_first_frames(1)[0];
    let timestamps = times.iter().copied().map(Timestamp::from_micros);
    write_capture(&timestamps.map(|timestamp| Frame { time: timestamp, ..frame.clone() }).collect::<Vec<_>>())
}

fn get_path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

#[test]
fn a_file_is_opened_delivered_and_closed() {
    let events: Vec<_> = SourceReader::open(get_capture_path().to_str().unwrap()).collect();
    let [Event::Open(sniffer), frames @ .., Event::Close] = &events[..] else { panic!("{events:?}") };
    assert!(!sniffer.live && sniffer.filter.is_none());
    assert_eq!(frames, read_capture(&get_capture_path()).into_iter().map(Event::Frame).collect::<Vec<_>>());
}

#[test]
fn a_resumed_file_skips_delivered_records_without_delay() {
    let file = write_capture_with_times(&[0, 3_600_000_000, 3_600_000_001]);
    let options = SourceOptions { resume_after: vec![vec![1]], speed_factor: Some(1.0), ..SourceOptions::default() };
    let numbers: Vec<_> = SourceReader::open_with_options(get_path(&file), &options)
        .filter_map(as_frame)
        .map(|frame| frame.number)
        .collect();
    assert_eq!(numbers, [2, 3]);
}

#[test]
fn a_timed_replay_is_delayed_and_reports_the_files_clock() {
    let (file, start_time) = (write_capture_with_times(&[5_000_000, 15_000_000]), Instant::now());
    let events: Vec<_> = SourceReader::open_with_options(
        get_path(&file),
        &SourceOptions { speed_factor: Some(10.0), ..SourceOptions::default() },
    )
    .collect();
    assert!(start_time.elapsed().as_secs() >= 1);
    let clocks: Vec<_> = events.into_iter().filter_map(as_clock).collect();
    let expected_range = Timestamp::from_micros(5_000_000)..=Timestamp::from_micros(15_000_000);
    assert!(!clocks.is_empty() && clocks.iter().all(|clock| expected_range.contains(clock)), "{clocks:?}");
}

#[test]
fn files_with_unrelated_clocks_are_interleaved() {
    let files = [0, 1_700_000_000_000_000].map(|start_micros| {
        write_capture_with_times(&(0..2_000).map(|index| start_micros + index).collect::<Vec<_>>())
    });
    let source_set = try_open(&files.each_ref().map(get_path), &SourceOptions::default()).unwrap();
    let mut count_difference = 0_i32;
    for (sniffer, _) in std::iter::from_fn(|| source_set.recv_timeout(TIMEOUT).ok()).flatten() {
        count_difference += if sniffer == 0 { 1 } else { -1 };
        assert!(count_difference.abs() < 600, "the event counts of the two files differ by 600 or more");
    }
    assert_eq!(count_difference, 0);
}

#[test]
fn invalid_sources_and_options_are_rejected() {
    let file = write_capture_with_times(&[0]);
    let get_error_message = |sources: &[&str], speed_factor| {
        try_open(sources, &SourceOptions { speed_factor, ..SourceOptions::default() }).err().unwrap().to_string()
    };
    assert_contains(&get_error_message(&["missing.pcap"], None), "cannot read missing.pcap: No such file");
    assert_contains(&get_error_message(&[env!("CARGO_MANIFEST_PATH")], None), "not a pcap");
    assert_contains(&get_error_message(&[get_path(&file), get_path(&file)], None), "given twice");
    assert_contains(&get_error_message(&[get_path(&file)], Some(0.0)), "expected a positive number");
    assert_contains(&get_error_message(&["-"], Some(1.0)), "applies to capture files");
}

#[test]
fn consecutive_interfaces_are_replayed_and_resumed_in_time_order() {
    let [first, second] = [[10, 30], [20, 40]].map(|times| std::fs::read(write_capture_with_times(&times)).unwrap());
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, [first, second].concat()).unwrap();
    for (resume_after, expected) in [([0, 0], &[1, 3, 2, 4][..]), ([1, 3], &[2, 4]), ([2, 3], &[4]), ([2, 0], &[3, 4])]
    {
        let options = SourceOptions { resume_after: vec![resume_after.to_vec()], ..SourceOptions::default() };
        let frames = SourceReader::open_with_options(get_path(&file), &options).filter_map(as_frame);
        assert_eq!(frames.map(|frame| frame.number).collect::<Vec<_>>(), expected);
    }
}
