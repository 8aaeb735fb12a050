//! Keeps the spool's database within its size limit and within the free disk space.
//!
//! SQLite writes a page to the write-ahead log (WAL) first, and copies it to the database in a checkpoint. If the WAL
//! fills the disk, no checkpoint can complete, and no batch can be deleted. When free space is low, the WAL is
//! therefore emptied before each transaction, and the database leaves space for the WAL of one transaction.

use std::path::PathBuf;

use rusqlite::Connection;

pub(super) const PAGE_BYTES: u64 = 4096;
/// With more free space, the WAL of any transaction and the checkpoint after it both fit.
const LOW_SPACE_BYTES: u64 = 64 << 20;
/// The space for the WAL of one transaction, which inserts one batch or deletes `LOW_SPACE_DELETE_COUNT` batches.
const RESERVED_BYTES: u64 = 256 << 10;
const LOW_SPACE_DELETE_COUNT: u32 = 32;

pub(super) struct DiskBudget {
    pub directory: PathBuf,
    pub limit_bytes: u64,
}

impl DiskBudget {
    /// Sets the maximum size of `database` for a transaction that inserts one batch.
    pub fn prepare_insert(&self, database: &Connection) -> rusqlite::Result<()> {
        let mut max_bytes = self.limit_bytes;
        if self.truncate_wal_if_space_is_low(database)? {
            let page_count: u32 = database.pragma_query_value(None, "page_count", |row| row.get(0))?;
            let growth_bytes = self.get_available_bytes().saturating_sub(RESERVED_BYTES);
            max_bytes = max_bytes.min((u64::from(page_count) * PAGE_BYTES).saturating_add(growth_bytes));
        }
        let max_page_count = (max_bytes / PAGE_BYTES).clamp(1, u64::from(u32::MAX - 1));
        database.pragma_update(None, "max_page_count", max_page_count.cast_signed())
    }

    /// Returns the maximum number of batches that the next transaction may delete.
    pub fn prepare_delete(&self, database: &Connection) -> rusqlite::Result<u32> {
        Ok(if self.truncate_wal_if_space_is_low(database)? { LOW_SPACE_DELETE_COUNT } else { u32::MAX })
    }

    /// Returns true if the free space was below `LOW_SPACE_BYTES`.
    fn truncate_wal_if_space_is_low(&self, database: &Connection) -> rusqlite::Result<bool> {
        let is_low = self.get_available_bytes() < LOW_SPACE_BYTES;
        if is_low {
            database.pragma_update(None, "wal_checkpoint", "truncate")?;
        }
        Ok(is_low)
    }

    /// A file system that does not report its free space is treated as unlimited.
    fn get_available_bytes(&self) -> u64 {
        fs4::available_space(&self.directory).unwrap_or(u64::MAX)
    }
}
