//! The capture files in a local session's state directory: each source's frames, unmodified.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use frame::{Event, PcapngWriter};

use crate::store::STORE_FILE;
use crate::{Error, Session, secure_fs};

const CAPTURE_PREFIX: &str = "capture";
const CAPTURE_SUFFIX: &str = ".pcapng";

/// Returns the paths of the store files and the captures in `directory`.
pub fn list_state_files(directory: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = fs::read_dir(directory)
        .and_then(Iterator::collect::<io::Result<Vec<_>>>)
        .map_err(Error::with_path(directory))?;
    let is_state_file = |name: &str| {
        let infix = name.strip_prefix(CAPTURE_PREFIX).and_then(|rest| rest.strip_suffix(CAPTURE_SUFFIX));
        name.starts_with(STORE_FILE) || infix.is_some_and(|infix| infix.is_empty() || infix.parse::<i16>().is_ok())
    };
    Ok(entries
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_state_file))
        .map(DirEntry::path)
        .collect())
}

/// Moves the files of a previous run into a new subdirectory, and returns its path. Returns `None` if there are none.
pub fn archive_previous_run(directory: &Path) -> Result<Option<PathBuf>, Error> {
    let _lock = Session::lock_directory(directory)?;
    let files = list_state_files(directory)?;
    let mut candidates = (1_u32..).map(|number| directory.join(format!("earlier-{number}")));
    let Some(archive_directory) = candidates.find(|path| !path.exists()).filter(|_| !files.is_empty()) else {
        return Ok(None);
    };
    secure_fs::create_directory(&archive_directory)?;
    for file in files {
        let destination = archive_directory.join(file.file_name().unwrap_or_default());
        fs::rename(&file, destination).map_err(Error::with_path(&file))?;
    }
    Ok(Some(archive_directory))
}

/// One source's capture file. After a failed write, such as on a full disk, it is truncated to the last flush.
pub(super) struct Recording {
    path: PathBuf,
    file: File,
    /// `None` after a failed write.
    writer: Option<PcapngWriter<BufWriter<File>>>,
    flushed_length: u64,
}

impl Recording {
    pub fn create_per_source(directory: &Path, source_count: usize) -> Result<Vec<Self>, Error> {
        let create_recording = |number| {
            let infix = if source_count == 1 { String::new() } else { format!("-{number}") };
            Self::create(directory.join(format!("{CAPTURE_PREFIX}{infix}{CAPTURE_SUFFIX}")))
        };
        (1..=source_count).map(create_recording).collect()
    }

    fn create(path: PathBuf) -> Result<Self, Error> {
        let file = secure_fs::open_for_append(&path)?;
        let writer = file.try_clone().map(BufWriter::new).and_then(PcapngWriter::new);
        let writer = Some(writer.map_err(Error::with_path(&path))?);
        let mut recording = Self { path, file, writer, flushed_length: 0 };
        recording.append_events([])?;
        Ok(recording)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn append_events<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) -> Result<(), Error> {
        let Some(mut writer) = self.writer.take() else { return Ok(()) };
        let write_event = |event: &Event| {
            match event {
                Event::Open(_) => writer.select_sniffer(0),
                Event::Interface { index } => writer.select_sniffer(*index),
                Event::Frame(frame) => writer.write(frame, &[])?,
                _ => {}
            }
            Ok(())
        };
        let result = events.into_iter().try_for_each(write_event).and_then(|()| writer.flush());
        if result.is_ok() {
            self.flushed_length = self.file.metadata().map_err(Error::with_path(&self.path))?.len();
            self.writer = Some(writer);
        } else {
            // Dropping `writer` flushes its buffer, so it must happen before the truncation.
            drop(writer);
            secure_fs::truncate_file(&self.path, self.flushed_length).map_err(Error::with_path(&self.path))?;
        }
        result.map_err(Error::with_path(&self.path))
    }
}
