//! Adapts the simulation builds of Contiki-NG and OpenWSN to the node protocol. Each runs in its own process.

mod reference;
mod shared_library;

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

pub use cooja_host::serve_mote;
pub use reference::{REFERENCE_NODE_COMMAND, serve_reference_node};
use shared_library::{LibraryError, read_symbols};

/// The hidden subcommand of `slotwise lab` that calls [`serve_mote`].
pub const COOJA_HOST_COMMAND: &str = "host-cooja";
const OPENWSN_HOST: &str = include_str!("openwsn.py");

#[derive(Default)]
pub struct HostOptions {
    /// The interpreter for OpenWSN's module. The default is `python2` or `python3`, whichever the module is built for.
    pub python: Option<PathBuf>,
    /// The directory that contains the `openvisualizer` package, which becomes the border router of an OpenWSN root.
    pub openvisualizer: Option<PathBuf>,
}

pub(crate) fn build_cooja_command(library: &Path) -> Result<Command, LibraryError> {
    let can_roll_back = read_symbols(library)?.imported.iter().all(|name| cooja_host::is_safe_to_repeat(name));
    let mut command = Command::new(env::current_exe()?);
    command.args(["lab", COOJA_HOST_COMMAND]).arg(path::absolute(library)?).args(can_roll_back.then_some("--rollback"));
    Ok(command)
}

pub(crate) fn build_openwsn_command(module: &Path, options: &HostOptions) -> Result<Command, LibraryError> {
    let symbols = read_symbols(module)?.exported;
    let candidates = [("initoos_openwsn", "oos_openwsn", "python2"), ("PyInit_openmote", "openmote", "python3")];
    let (_, module_name, default_python) = candidates
        .into_iter()
        .find(|(symbol, ..)| symbols.iter().any(|name| name == symbol))
        .ok_or(LibraryError::NotOpenwsn)?;
    let mut command = Command::new(options.python.as_deref().unwrap_or(Path::new(default_python)));
    // `-B` keeps bytecode out of the user's OpenVisualizer.
    command.args(["-B", "-c", OPENWSN_HOST, module_name]).arg(path::absolute(module)?).args(&options.openvisualizer);
    Ok(command)
}
