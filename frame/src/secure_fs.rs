//! Creates directories and files that only their owner can read, because they contain frames or secrets.
//!
//! On systems other than Unix, they inherit the permissions of the parent directory.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

#[cfg(unix)]
pub const DIRECTORY_MODE: u32 = 0o700;
#[cfg(unix)]
const FILE_MODE: u32 = 0o600;

/// Does nothing if `path` is an existing directory.
pub fn create_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(DIRECTORY_MODE);
    builder.recursive(true).create(path)
}

/// Creates the file, or truncates it if it exists.
pub fn create_file(path: &Path) -> io::Result<File> {
    build_open_options().write(true).truncate(true).open(path)
}

/// Creates the file if it does not exist.
pub fn open_for_append(path: &Path) -> io::Result<File> {
    // Windows cannot lock a handle that has only append access.
    build_open_options().read(true).append(true).open(path)
}

/// Makes the existing file at `path` accessible only to its owner.
pub fn restrict_permissions(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let permissions = std::fs::Permissions::from_mode(FILE_MODE);
    #[cfg(not(unix))]
    let permissions = path.metadata()?.permissions();
    std::fs::set_permissions(path, permissions)
}

fn build_open_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(FILE_MODE);
    options.create(true);
    options
}
