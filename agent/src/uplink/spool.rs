//! Stores batches in SQLite until some time after the broker has confirmed them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use frame::secure_fs;
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::disk_space::{DiskBudget, PAGE_BYTES};
use super::offsets::{DecodeError, SourceOffsets};

const FORMAT_VERSION: u32 = 1;
/// A stream confirms a message before it syncs to disk. Confirmed batches are therefore retained for this time, and are
/// published again after a reconnection.
const RETENTION_TIME: Duration = Duration::from_secs(60);
const MAX_RETAINED_BYTES: usize = 16 << 20;
/// The memory limit for batches that cannot be written to disk: about one second of 16 saturated channels.
const MAX_BUFFERED_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum SpoolError {
    #[error("another agent is using {0}")]
    InUse(PathBuf),
    #[error("{0} has spool format {1}; this Slotwise version reads format {FORMAT_VERSION}")]
    UnsupportedFormat(PathBuf, u32),
    #[error("{0} has reached --spool-limit, or its disk is full")]
    Full(PathBuf),
    #[error("cannot use {0}: {1}")]
    Storage(PathBuf, Box<dyn std::error::Error + Send + Sync>),
}

impl SpoolError {
    fn from_database(path: &Path, cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::InUse(path.to_owned()),
            Some(ErrorCode::DiskFull) => Self::Full(path.to_owned()),
            _ => Self::Storage(path.to_owned(), cause.into()),
        }
    }
}

/// The state that the agent restores after a restart.
///
/// It is stored as postcard data in the table `ledger`, in the same transaction as each batch. The order and types of
/// its fields must not change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SpoolCheckpoint {
    pub run: u64,
    pub sequence: u64,
    pub total_frame_count: u64,
    pub offsets: SourceOffsets,
}

impl SpoolCheckpoint {
    fn encode(&self) -> Result<Vec<u8>, postcard::SerializerError<Infallible, Infallible>> {
        postcard::to_vec(&(self, self.offsets.list_interface_records()))
    }

    fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let (mut checkpoint, remainder) = postcard::take_from_bytes::<Self>(bytes)?;
        checkpoint.offsets.restore_interface_records(remainder)?;
        Ok(checkpoint)
    }
}

/// An encoded batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SpoolEntry {
    pub sequence: u64,
    /// The number of frames in the run, up to and including this batch.
    pub total_frame_count: u64,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub(super) struct FrameCounters {
    pub spooled: AtomicU64,
    pub confirmed: AtomicU64,
    pub dropped: AtomicU64,
}

pub(super) struct Spool {
    path: PathBuf,
    state: Mutex<SpoolState>,
    pub counters: FrameCounters,
    /// Notified when a batch is added, and when the spool is sealed.
    pub changed: Notify,
    is_sealed: AtomicBool,
    is_publisher_stopped: AtomicBool,
}

struct SpoolState {
    database: Connection,
    disk_budget: DiskBudget,
    /// Unconfirmed batches that could not be written to `database`.
    buffered: VecDeque<SpoolEntry>,
    /// The sequence number, confirmation time and size of each retained batch.
    retained: VecDeque<(u64, Instant, usize)>,
    retained_bytes: usize,
    confirmed_sequence: u64,
}

impl Spool {
    pub fn open(directory: &Path, name: &str, limit_bytes: u64) -> Result<(Self, SpoolCheckpoint), SpoolError> {
        let result = secure_fs::create_directory(directory);
        result.map_err(|cause| SpoolError::Storage(directory.to_owned(), cause.into()))?;
        let path = directory.join(format!("{name}.spool"));
        prepare_private_files(&path).map_err(|cause| SpoolError::Storage(path.clone(), cause.into()))?;
        let to_spool_error = |cause| SpoolError::from_database(&path, cause);
        let database = Connection::open(&path).map_err(to_spool_error)?;
        match read_format_version(&database).map_err(to_spool_error)? {
            0 | FORMAT_VERSION => {}
            other => return Err(SpoolError::UnsupportedFormat(path, other)),
        }
        let mut checkpoint = match initialize_database(&database).map_err(to_spool_error)? {
            Some(bytes) => {
                SpoolCheckpoint::decode(&bytes).map_err(|cause| SpoolError::Storage(path.clone(), cause.into()))?
            }
            None => SpoolCheckpoint { run: rand::random(), ..SpoolCheckpoint::default() },
        };
        // Batches may have been published without being written to disk. Starting from the clock avoids reusing their
        // sequence numbers.
        checkpoint.sequence =
            checkpoint.sequence.max(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64);
        let state = SpoolState {
            database,
            disk_budget: DiskBudget { directory: directory.to_owned(), limit_bytes },
            buffered: VecDeque::new(),
            retained: VecDeque::new(),
            retained_bytes: 0,
            confirmed_sequence: 0,
        };
        let spool = Self {
            path,
            state: Mutex::new(state),
            counters: FrameCounters { spooled: checkpoint.total_frame_count.into(), ..FrameCounters::default() },
            changed: Notify::new(),
            is_sealed: false.into(),
            is_publisher_stopped: false.into(),
        };
        Ok((spool, checkpoint))
    }

    /// Stores `entry` and the `checkpoint` that follows it. If the spool is full, confirmed batches are deleted first.
    pub fn append_batch(&self, entry: &SpoolEntry, checkpoint: &SpoolCheckpoint) -> Result<(), SpoolError> {
        let checkpoint = checkpoint.encode().map_err(|cause| self.to_storage_error(cause))?;
        let mut state = self.lock_state();
        let stored = state.insert_batch(entry, &checkpoint).or_else(|_| {
            state.prune_batches(|_| true)?;
            state.insert_batch(entry, &checkpoint)
        });
        stored.map_err(|cause| SpoolError::from_database(&self.path, cause))?;
        self.notify_batch_added(entry);
        Ok(())
    }

    /// Buffers `entry` in memory, so that a full disk loses nothing while the broker is available.
    ///
    /// Returns false if the buffer has reached `MAX_BUFFERED_BYTES`.
    pub fn buffer_batch(&self, entry: SpoolEntry) -> bool {
        let mut state = self.lock_state();
        let has_capacity = state.buffered.iter().map(|entry| entry.body.len()).sum::<usize>() < MAX_BUFFERED_BYTES;
        if has_capacity {
            self.notify_batch_added(&entry);
            state.buffered.push_back(entry);
        }
        has_capacity
    }

    /// Returns the first batch whose sequence number is greater than `sequence`.
    pub fn get_batch_after(&self, sequence: u64) -> Result<Option<SpoolEntry>, SpoolError> {
        let state = self.lock_state();
        let stored = state.select_batch_after(sequence).map_err(|cause| self.to_storage_error(cause))?;
        let buffered = state.buffered.iter().find(|entry| entry.sequence > sequence).cloned();
        Ok(stored.into_iter().chain(buffered).min_by_key(|entry| entry.sequence))
    }

    /// Records that the broker has confirmed the batch `sequence`, which has `size` bytes.
    pub fn confirm_batch(&self, sequence: u64, total_frame_count: u64, size: usize) {
        let mut state = self.lock_state();
        if sequence <= state.confirmed_sequence {
            return;
        }
        self.counters.confirmed.store(total_frame_count, Ordering::Relaxed);
        state.confirmed_sequence = sequence;
        state.buffered.retain(|entry| entry.sequence > sequence);
        state.retained.push_back((sequence, Instant::now(), size));
        state.retained_bytes += size;
        // Pruning starts at 110% of the limits, which needs fewer transactions. If it fails, the next append retries.
        let exceeds_limits = |state: &SpoolState, tenths: u32| {
            state.retained_bytes > MAX_RETAINED_BYTES * tenths as usize / 10
                || state.retained.front().is_some_and(|(_, time, _)| time.elapsed() > RETENTION_TIME * tenths / 10)
        };
        if exceeds_limits(&state, 11) {
            state.prune_batches(|state| exceeds_limits(state, 10)).ok();
        }
    }

    /// Returns true if the broker has confirmed every batch, so that waiting would free no space.
    pub fn is_drained(&self) -> bool {
        let state = self.lock_state();
        state.buffered.is_empty() && !matches!(state.select_batch_after(state.confirmed_sequence), Ok(Some(_)))
    }

    /// Records that no more batches will be added.
    pub fn seal(&self) {
        self.is_sealed.store(true, Ordering::SeqCst);
        self.changed.notify_one();
    }

    pub fn is_sealed(&self) -> bool {
        self.is_sealed.load(Ordering::SeqCst)
    }

    /// Records that no more batches will be published.
    pub fn mark_publisher_stopped(&self) {
        self.is_publisher_stopped.store(true, Ordering::SeqCst);
    }

    pub fn is_publisher_stopped(&self) -> bool {
        self.is_publisher_stopped.load(Ordering::SeqCst)
    }

    fn notify_batch_added(&self, entry: &SpoolEntry) {
        self.counters.spooled.store(entry.total_frame_count, Ordering::Relaxed);
        self.changed.notify_one();
    }

    fn lock_state(&self) -> MutexGuard<'_, SpoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn to_storage_error(&self, cause: impl std::error::Error + Send + Sync + 'static) -> SpoolError {
        SpoolError::Storage(self.path.clone(), cause.into())
    }
}

/// Creates the database file at `path` if it does not exist. SQLite creates the WAL file with the mode of this file.
fn prepare_private_files(path: &Path) -> io::Result<()> {
    if !path.try_exists()? {
        return secure_fs::open_for_append(path).map(drop);
    }
    // Earlier versions created both files with mode 0644. Errors are ignored, because the WAL file may not exist, and
    // a file system such as FAT has no modes.
    for file_path in [path, &path.with_extension("spool-wal")] {
        secure_fs::restrict_permissions(file_path).ok();
    }
    Ok(())
}

/// This also takes the exclusive lock that excludes a second agent.
fn read_format_version(database: &Connection) -> rusqlite::Result<u32> {
    database.busy_timeout(Duration::from_secs(1))?;
    database.pragma_update(None, "locking_mode", "exclusive")?;
    database.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Creates the tables if needed, and returns the encoded checkpoint if there is one.
fn initialize_database(database: &Connection) -> rusqlite::Result<Option<Vec<u8>>> {
    database.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES};
         PRAGMA journal_mode = wal;
         PRAGMA synchronous = normal;
         CREATE TABLE IF NOT EXISTS batches (sequence INTEGER PRIMARY KEY, frames INTEGER NOT NULL, body BLOB NOT NULL);
         CREATE TABLE IF NOT EXISTS ledger (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
         PRAGMA user_version = {FORMAT_VERSION};"
    ))?;
    database.query_row("SELECT body FROM ledger", [], |row| row.get(0)).optional()
}

impl SpoolState {
    fn insert_batch(&mut self, entry: &SpoolEntry, checkpoint: &[u8]) -> rusqlite::Result<()> {
        self.disk_budget.prepare_insert(&self.database)?;
        let transaction = self.database.transaction()?;
        let row = params![entry.sequence.cast_signed(), entry.total_frame_count.cast_signed(), entry.body];
        transaction.prepare_cached("INSERT INTO batches VALUES (?, ?, ?)")?.execute(row)?;
        transaction.prepare_cached("REPLACE INTO ledger VALUES (0, ?)")?.execute([checkpoint])?;
        transaction.commit()
    }

    fn select_batch_after(&self, sequence: u64) -> rusqlite::Result<Option<SpoolEntry>> {
        let mut query =
            self.database.prepare_cached("SELECT * FROM batches WHERE sequence > ? ORDER BY sequence LIMIT 1")?;
        let read_u64 = |row: &rusqlite::Row<'_>, column| row.get(column).map(i64::cast_unsigned);
        let read_entry = |row: &rusqlite::Row<'_>| {
            Ok(SpoolEntry { sequence: read_u64(row, 0)?, total_frame_count: read_u64(row, 1)?, body: row.get(2)? })
        };
        query.query_row([sequence.cast_signed()], read_entry).optional()
    }

    /// Deletes the oldest confirmed batches while `should_prune` returns true.
    fn prune_batches(&mut self, should_prune: impl Fn(&Self) -> bool) -> rusqlite::Result<()> {
        while should_prune(self)
            && let Some((_, _, size)) = self.retained.pop_front()
        {
            self.retained_bytes -= size;
        }
        let first_retained = self.retained.front().map_or(self.confirmed_sequence + 1, |(sequence, ..)| *sequence);
        let mut delete = self.database.prepare_cached(
            "DELETE FROM batches WHERE sequence IN \
             (SELECT sequence FROM batches WHERE sequence < ? ORDER BY sequence LIMIT ?)",
        )?;
        loop {
            let max_count = self.disk_budget.prepare_delete(&self.database)?;
            if delete.execute((first_retained.cast_signed(), max_count))? < max_count as usize {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT_BYTES: u64 = 100_000;

    fn build_entry(sequence: u64) -> SpoolEntry {
        SpoolEntry { sequence, total_frame_count: sequence, body: vec![7; 10_000] }
    }

    #[test]
    fn batches_and_the_checkpoint_persist_and_a_second_agent_is_rejected() {
        let directory = tempfile::tempdir().unwrap();
        let (spool, checkpoint) = Spool::open(directory.path(), "a", LIMIT_BYTES).unwrap();
        spool.append_batch(&build_entry(1), &SpoolCheckpoint { total_frame_count: 5, ..checkpoint.clone() }).unwrap();
        assert!(matches!(Spool::open(directory.path(), "a", LIMIT_BYTES), Err(SpoolError::InUse(_))));
        drop(spool);
        let (spool, restored) = Spool::open(directory.path(), "a", LIMIT_BYTES).unwrap();
        assert_eq!((restored.run, restored.total_frame_count), (checkpoint.run, 5));
        assert_eq!(spool.get_batch_after(0).unwrap(), Some(build_entry(1)));
    }

    #[test]
    fn a_full_spool_deletes_only_confirmed_batches() {
        let directory = tempfile::tempdir().unwrap();
        let (spool, checkpoint) = Spool::open(directory.path(), "a", LIMIT_BYTES).unwrap();
        let rejected_sequence =
            (1..20).find(|sequence| spool.append_batch(&build_entry(*sequence), &checkpoint).is_err()).unwrap();
        assert_eq!(spool.get_batch_after(0).unwrap(), Some(build_entry(1)));
        (1..=2).for_each(|sequence| spool.confirm_batch(sequence, sequence, 10_000));
        assert_eq!(spool.get_batch_after(0).unwrap(), Some(build_entry(1)));
        spool.append_batch(&build_entry(rejected_sequence), &checkpoint).unwrap();
        assert_eq!(spool.get_batch_after(0).unwrap(), Some(build_entry(3)));
    }

    #[cfg(unix)]
    #[test]
    fn new_and_existing_spool_files_have_mode_0600() {
        use std::fs;
        use std::os::unix::fs::PermissionsExt;

        const FILE_NAMES: [&str; 2] = ["s.a.spool", "s.a.spool-wal"];
        let get_modes = |directory: &Path| {
            FILE_NAMES.map(|name| directory.join(name).metadata().unwrap().permissions().mode() & 0o777)
        };
        let (directory, copy_directory) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (spool, checkpoint) = Spool::open(directory.path(), "s.a", LIMIT_BYTES).unwrap();
        spool.append_batch(&build_entry(1), &checkpoint).unwrap();
        assert_eq!(get_modes(directory.path()), [0o600; 2]);

        for name in FILE_NAMES {
            fs::copy(directory.path().join(name), copy_directory.path().join(name)).unwrap();
            fs::set_permissions(copy_directory.path().join(name), fs::Permissions::from_mode(0o644)).unwrap();
        }
        let (copy, _) = Spool::open(copy_directory.path(), "s.a", LIMIT_BYTES).unwrap();
        assert_eq!(get_modes(copy_directory.path()), [0o600; 2]);
        assert_eq!(copy.get_batch_after(0).unwrap(), Some(build_entry(1)));
    }

    #[test]
    fn a_checkpoint_without_interface_records_resumes_every_interface_after_its_last_record() {
        // Run 1, sequence 2, 3 frames, and one started, incomplete file of 4 bytes with digest 5 and last record 9.
        let mut checkpoint = SpoolCheckpoint::decode(&[1, 2, 3, 1, 0, 4, 5, 1, 9, 0]).unwrap();
        assert_eq!(checkpoint.offsets.get(0).last_interface_records, [9; 256]);
        checkpoint.offsets.get_mut(0).set_last_record(1, 12);
        let restored = SpoolCheckpoint::decode(&checkpoint.encode().unwrap()).unwrap();
        assert_eq!(restored.offsets.get(0).last_interface_records[..3], [9, 12, 9]);
    }

    #[test]
    fn a_newer_format_is_rejected() {
        let directory = tempfile::tempdir().unwrap();
        Connection::open(directory.path().join("a.spool")).unwrap().pragma_update(None, "user_version", 2).unwrap();
        assert!(matches!(Spool::open(directory.path(), "a", LIMIT_BYTES), Err(SpoolError::UnsupportedFormat(_, 2))));
    }
}
