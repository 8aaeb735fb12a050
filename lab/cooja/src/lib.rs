//! Runs an unmodified Contiki-NG Cooja mote behind the node protocol.
//!
//! A mote keeps its state in global variables and shares libc's `rand`, so each one needs its own process. That process
//! runs nothing else, so a mote that corrupts memory can harm only itself.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod busy_wait;
#[cfg(target_arch = "x86_64")]
mod context_switch;
mod library;
mod memory;
mod mote;
mod rollback;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
pub use rollback::is_safe_to_repeat;

/// Runs the mote at `library_path` until standard input ends. `can_roll_back` requires that every function that the
/// mote imports [`is_safe_to_repeat`].
pub fn serve_mote(library_path: &Path, can_roll_back: bool) -> io::Result<()> {
    // A mote that hangs does not notice the end of its input.
    set_pdeathsig(Signal::SIGKILL)?;
    // Whatever the mote writes to standard output belongs in its log.
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdout(io::stderr())?;
    node_protocol::serve_node(io::stdin().lock(), output, |boot| {
        mote::Mote::from_library(library_path, boot).map(|mote| rollback::MoteNode::new(mote, can_roll_back))
    })
}
