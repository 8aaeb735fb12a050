//! Opens the store for reading, also in a directory where SQLite cannot create files.
//!
//! A normal reader needs the write-ahead log (`-wal`) and its index (`-shm`), and creates them if they are missing.
//! Both exist while a writer has the store open, so a store that lacks one of them can be read without locks.

use std::io;
use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};
use url::Url;

use crate::Error;

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY;
const LOCKLESS_VFS: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };

pub(super) fn open_connection(path: &Path) -> Result<Connection, Error> {
    let connection = Connection::open_with_flags(path, FLAGS)?;
    // SQLite opens the WAL at the first read. The caller's first read reports any other error.
    let first_read = connection.pragma_query_value(None, "schema_version", |_| Ok(()));
    let error_code = first_read.err().and_then(|error| error.sqlite_error_code());
    if !matches!(error_code, Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)) {
        return Ok(connection);
    }
    let path = path.canonicalize().map_err(Error::with_path(path))?;
    let has_file = |suffix: &str| {
        let mut file_path = path.clone().into_os_string();
        file_path.push(suffix);
        std::fs::exists(&file_path).map_err(Error::with_path(file_path))
    };
    match (has_file("-wal")?, has_file("-shm")?) {
        (true, true) => Ok(connection),
        (true, false) => open_with_memory_index(&path),
        (false, _) => open_immutable(&path),
    }
}

/// In the exclusive locking mode, SQLite builds the index of the WAL in memory.
fn open_with_memory_index(path: &Path) -> Result<Connection, Error> {
    let connection = Connection::open_with_flags_and_vfs(path, FLAGS, LOCKLESS_VFS)?;
    connection.pragma_update(None, "locking_mode", "exclusive")?;
    Ok(connection)
}

/// An immutable connection ignores the WAL, so it is correct only if there is none. `path` must be absolute.
fn open_immutable(path: &Path) -> Result<Connection, Error> {
    let url = Url::from_file_path(path).map_err(|()| Error::with_path(path)(io::ErrorKind::InvalidFilename.into()))?;
    Ok(Connection::open_with_flags(format!("{url}?immutable=1"), FLAGS | OpenFlags::SQLITE_OPEN_URI)?)
}
