//! Fills the corpora of the binary targets from the project's captures, at target startup.
//! The working directory must be `fuzz/`.

use std::error::Error;
use std::fs::{self, File};

use bus::messages::{Batch, BrokerMessage};
use frame::{CaptureReader, Event, Frame};

const FRAMES_PER_SEED: usize = 40;
const CAPTURE_PREFIX_BYTES: usize = 2048;

pub fn seed_corpora() {
    write_corpora().expect("cannot write the seed corpora");
}

fn write_corpora() -> Result<(), Box<dyn Error>> {
    let directories = [fs::read_dir("../captures/contiki-ng")?, fs::read_dir("../captures/openwsn")?];
    for (index, entry) in directories.into_iter().flatten().enumerate() {
        let path = entry?.path();
        let frames = CaptureReader::new(File::open(&path)?)?.filter_map(|event| match event {
            Event::Frame(frame) => Some(frame),
            _ => None,
        });
        let frames: Vec<Frame> = frames.collect();
        for (chunk_index, frames) in frames.chunks(FRAMES_PER_SEED).take(12).enumerate() {
            write_seed("frames", &format!("{index}-{chunk_index}"), &crate::encode_frames(frames))?;
        }
        let events = frames.iter().take(FRAMES_PER_SEED).map(|frame| (0, Event::Frame(frame.clone()))).collect();
        write_seed("messages", &index.to_string(), &Batch { events, ..Batch::default() }.encode()?)?;
        write_seed("captures", &format!("{index}.pcap"), &fs::read(&path)?[..CAPTURE_PREFIX_BYTES])?;
        let mut writer = frame::PcapngWriter::new(Vec::new())?;
        frames.iter().take(10).try_for_each(|frame| writer.write(frame, &[]))?;
        write_seed("captures", &format!("{index}.pcapng"), &writer.into_inner())?;
    }
    Ok(())
}

fn write_seed(target: &str, name: &str, bytes: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(format!("corpus/{target}"))?;
    fs::write(format!("corpus/{target}/{name}"), bytes)
}
