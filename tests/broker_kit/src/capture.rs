//! Test input that is derived from the files in `captures/`.

use std::fs::File;
use std::io::{BufWriter, Write};

use frame::{CaptureReader, Duration, Event, Frame, PcapngWriter};

use crate::ROOT;

/// The time between two repetitions of a capture.
const REPETITION_GAP: Duration = Duration::from_secs(10);

pub fn get_path(name: &str) -> String {
    format!("{ROOT}/captures/{name}.pcap")
}

pub fn read_frames(name: &str) -> Vec<Frame> {
    let events = CaptureReader::new(File::open(get_path(name)).unwrap()).unwrap();
    events.filter_map(|event| if let Event::Frame(frame) = event { Some(frame) } else { None }).collect()
}

/// Returns `frame_count` frames by repeating the capture `name`, which looks like a network that restarts periodically.
pub fn repeat_frames(name: &str, frame_count: usize) -> impl Iterator<Item = Frame> {
    let original = read_frames(name);
    let length = original.len();
    let (first, last) = (&original[0], &original[length - 1]);
    let period = last.time - first.time + REPETITION_GAP;
    let shift_timestamp = move |(index, frame): (usize, Frame)| {
        let timestamp = frame.time + period * (index / length) as i64;
        Frame { time: timestamp, ..frame }
    };
    original.into_iter().cycle().take(frame_count).enumerate().map(shift_timestamp)
}

pub fn write_file(path: &str, frames: impl IntoIterator<Item = Frame>) {
    CapturePipe::new(File::create(path).unwrap()).send(frames);
}

/// A pcapng stream that is written incrementally, for example to an agent's standard input.
pub struct CapturePipe<W: Write>(PcapngWriter<BufWriter<W>>);

impl<W: Write> CapturePipe<W> {
    pub fn new(output: W) -> Self {
        Self(PcapngWriter::new(BufWriter::new(output)).unwrap())
    }

    pub fn send(&mut self, frames: impl IntoIterator<Item = Frame>) {
        frames.into_iter().for_each(|frame| self.0.write(&frame, &[]).unwrap());
        self.0.flush().unwrap();
    }
}
