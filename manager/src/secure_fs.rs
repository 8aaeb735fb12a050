//! The functions of [`frame::secure_fs`] with errors that name the path, and private temporary directories.

use std::fs::{File, OpenOptions};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use frame::secure_fs;

use crate::Error;

/// Does nothing if `path` is an existing directory.
pub fn create_directory(path: &Path) -> Result<(), Error> {
    secure_fs::create_directory(path).map_err(Error::with_path(path))
}

/// The directory is not removed when the process exits.
pub fn create_temp_directory(prefix: &str) -> Result<PathBuf, Error> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::fs::Permissions::from_mode(secure_fs::DIRECTORY_MODE));
    Ok(builder.prefix(prefix).tempdir().map_err(Error::with_path(std::env::temp_dir()))?.keep())
}

/// Opens a separate handle, because Windows cannot truncate through a handle from [`open_for_append`].
pub fn truncate_file(path: &Path, length: u64) -> std::io::Result<()> {
    OpenOptions::new().write(true).open(path)?.set_len(length)
}

/// Creates the file if it does not exist.
pub fn open_for_append(path: &Path) -> Result<File, Error> {
    secure_fs::open_for_append(path).map_err(Error::with_path(path))
}
