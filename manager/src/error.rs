//! Errors of a session's store, state directory and HTTP listener.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use rusqlite::ErrorCode;
use tests_engine::yaml::Diagnostic;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("{0} is in use by another slotwise process: stop that process, or use another --state directory")]
    InUse(PathBuf),
    #[error("{0} contains no session: use the --state directory of `slotwise manager` or `slotwise watch`")]
    NoSession(PathBuf),
    #[error("the session has no site {0}: `slotwise session status` lists the site of each agent")]
    UnknownSite(String),
    #[error("{0} is not a Slotwise session store")]
    NotAStore(PathBuf),
    #[error("{path} has store format {format}, but this version reads format {supported_format}: upgrade Slotwise")]
    NewerFormat { path: PathBuf, format: i32, supported_format: i32 },
    #[error("cannot write the session store: the disk is full")]
    DiskFull,
    #[error("the session store failed: {0}")]
    Database(rusqlite::Error),
    #[error("the session store is corrupt: {0}")]
    Corrupt(Box<dyn std::error::Error + Send + Sync>),
    #[error("the session store is corrupt: unknown input kind {0:?}")]
    UnknownInputKind(String),
    #[error("cannot load the session's tests: {0}")]
    InvalidTests(Diagnostic),
    #[error("cannot serve the page on {address}: {cause}; set another address with --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot write the capture: {0}")]
    Export(io::Error),
}

impl Error {
    /// Returns a function for `map_err` that adds `path` to an I/O error.
    pub(crate) fn with_path(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            Some(ErrorCode::DatabaseCorrupt) => Self::Corrupt(error.into()),
            _ => Self::Database(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Corrupt(error.into())
    }
}

impl From<Error> for bus::Error {
    fn from(cause: Error) -> Self {
        Self::from_local(cause)
    }
}
