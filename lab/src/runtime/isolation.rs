//! Isolates a run in its own network and PID namespaces.

use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::{env, fs, io};

use nix::errno::Errno;
use nix::net::if_::{InterfaceFlags, if_nametoindex};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, send, socket};
use nix::unistd::{Pid, getegid, geteuid};

use super::error::RunError;

/// Set in the environment of the child process, which runs in the namespaces.
const INSIDE_VARIABLE: &str = "SLOTWISE_LAB_INSIDE";
const RTM_SETLINK: u16 = 19;
const NLM_F_REQUEST: u16 = 1;
const SET_LINK_BYTES: u32 = 32;
/// Shell convention: a process that a signal terminates has this status plus the signal number.
const SIGNAL_STATUS_BASE: i32 = 128;

/// Whether the current process is inside the namespaces.
pub enum Isolation {
    Inside,
    /// The child process has completed the run, with this exit status.
    Outside(u8),
}

/// Re-executes the current program, with the same arguments, as PID 1 of new namespaces.
///
/// When that process exits for any reason, the kernel kills all other processes in the namespaces and removes the
/// network. Call this function before any thread is started.
pub fn isolate_process() -> Result<Isolation, RunError> {
    if env::var_os(INSIDE_VARIABLE).is_some() && std::process::id() == 1 {
        set_pdeathsig(Signal::SIGKILL).map_err(io::Error::from)?;
        return Ok(Isolation::Inside);
    }
    enter_namespaces().and_then(|()| enable_loopback()).map_err(RunError::Namespace)?;
    let mut command = Command::new(env::current_exe()?);
    // In its own process group, the child receives Ctrl-C only once: when the parent forwards it.
    let child = command.args(env::args_os().skip(1)).env(INSIDE_VARIABLE, "1").process_group(0).spawn()?;
    Ok(Isolation::Outside(forward_signals_until_exit(child)? as u8))
}

fn enter_namespaces() -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    let namespaces = CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID;
    match unshare(namespaces) {
        Err(Errno::EPERM) => unshare(namespaces | CloneFlags::CLONE_NEWUSER)?,
        result => return Ok(result?),
    }
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
}

/// Sends the netlink request of `ip link set lo up`. Executing `ip` would drop the required capability.
fn enable_loopback() -> io::Result<()> {
    let up_flag = InterfaceFlags::IFF_UP.bits() as u32;
    let header = [&SET_LINK_BYTES.to_ne_bytes()[..], &RTM_SETLINK.to_ne_bytes(), &NLM_F_REQUEST.to_ne_bytes(), &[0; 8]];
    let link_info = [0, if_nametoindex("lo")?, up_flag, up_flag].map(u32::to_ne_bytes);
    let netlink_socket =
        socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?;
    send(netlink_socket.as_raw_fd(), &[header.concat(), link_info.concat()].concat(), MsgFlags::empty())?;
    Ok(())
}

fn forward_signals_until_exit(mut child: Child) -> io::Result<i32> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGCHLD]);
    signals.thread_block()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.code().unwrap_or(SIGNAL_STATUS_BASE + status.signal().unwrap_or(0)));
        }
        match signals.wait()? {
            Signal::SIGCHLD => {}
            signal => kill(Pid::from_raw(child.id().cast_signed()), signal)?,
        }
    }
}
