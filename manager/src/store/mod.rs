//! The SQLite file: the inputs in arrival order, their events, and a key-value table.

mod inputs;
mod read_only;

use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Event, EventKind, secure_fs};

/// The store's file name in the state directory. SQLite names its journal files after it.
pub const STORE_FILE: &str = "session.db";
const FORMAT_VERSION: i32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Slot");
const EVENT_PAGE_SIZE: i64 = 1000;

const SCHEMA: &str = "
    CREATE TABLE named (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;
    CREATE TABLE inputs (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, first_frame INTEGER, last_frame INTEGER, body BLOB NOT NULL
    ) STRICT;
    CREATE INDEX inputs_by_frame ON inputs (last_frame, first_frame) WHERE last_frame IS NOT NULL;
    CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT NOT NULL) STRICT;
";

pub(crate) struct Store {
    connection: Connection,
}

impl Store {
    /// Opens the store for writing, and creates it if it does not exist.
    pub fn open_or_create(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(STORE_FILE);
        // SQLite gives its journal files the mode of this file.
        secure_fs::open_for_append(&path)?;
        let store = Self { connection: Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)? };
        let is_empty = store.is_empty(&path)?;
        // Most rows are batches of tens of kilobytes. The size applies only to a new file.
        store.connection.execute_batch("PRAGMA page_size = 16384")?;
        // A power failure may lose the last commits, each together with its position, so their inputs are read again.
        store.connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        if is_empty {
            let pragmas = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};");
            store.run_transaction(|store| Ok(store.connection.execute_batch(&(pragmas + SCHEMA))?))?;
        }
        Ok(store)
    }

    /// Works while another connection writes to the store, and in a read-only directory.
    pub fn open_read_only(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(STORE_FILE);
        if !path.try_exists().map_err(Error::with_path(&path))? {
            return Err(Error::NoSession(directory.to_owned()));
        }
        let store = Self { connection: read_only::open_connection(&path)? };
        if store.is_empty(&path)? { Err(Error::NoSession(directory.to_owned())) } else { Ok(store) }
    }

    /// Fails if the file is neither empty nor a store in a supported format.
    fn is_empty(&self, path: &Path) -> Result<bool, Error> {
        let header = self.connection.query_row(
            "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_schema)",
            [],
            |row| <(i32, i32, i64)>::try_from(row),
        );
        match header {
            Ok((0, 0, 0)) => Ok(true),
            Ok((APPLICATION_ID, FORMAT_VERSION, _)) => Ok(false),
            Ok((APPLICATION_ID, format, _)) if format > FORMAT_VERSION => {
                Err(Error::NewerFormat { path: path.to_owned(), format, supported_format: FORMAT_VERSION })
            }
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => Err(error.into()),
            _ => Err(Error::NotAStore(path.to_owned())),
        }
    }

    /// The writes of `body` are atomic, and its reads see one snapshot of the store.
    pub fn run_transaction<T>(&self, body: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let transaction = self.connection.unchecked_transaction()?;
        let result = body(self)?;
        transaction.commit()?;
        Ok(result)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        let mut select = self.connection.prepare_cached("SELECT json FROM named WHERE key = ?")?;
        let json: Option<String> = select.query_row([key], |row| row.get(0)).optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub fn set<T: Serialize>(&self, key: &str, value: &T) -> Result<(), Error> {
        let upsert = "INSERT INTO named VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
        self.connection.prepare_cached(upsert)?.execute((key, serde_json::to_string(value)?))?;
        Ok(())
    }

    /// Deletes every input and event.
    pub fn clear(&self) -> Result<(), Error> {
        Ok(self.connection.execute_batch("DELETE FROM inputs; DELETE FROM events")?)
    }

    pub fn add_event(&self, kind: EventKind) -> Result<Event, Error> {
        let mut insert = self.connection.prepare_cached("INSERT INTO events (json) VALUES (?)")?;
        Ok(Event { id: insert.insert([serde_json::to_string(&kind)?])?.cast_unsigned(), kind })
    }

    pub fn read_events_after(&self, id: u64) -> Result<Vec<Event>, Error> {
        let mut select =
            self.connection.prepare_cached("SELECT id, json FROM events WHERE id > ? ORDER BY id LIMIT ?")?;
        let events = select.query_and_then((to_sql_integer(id), EVENT_PAGE_SIZE), |row| {
            let (id, json) = <(i64, String)>::try_from(row)?;
            Ok(Event { id: id.cast_unsigned(), kind: serde_json::from_str(&json)? })
        })?;
        events.collect()
    }
}

/// Saturates, because SQLite's integers are signed.
fn to_sql_integer(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
