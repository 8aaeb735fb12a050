//! The errors that prevent a run from producing a report.

use std::io;

use tests_engine::yaml::Diagnostic;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(
        "cannot create the network namespace for the run: {0}; allow unprivileged user namespaces (on Ubuntu, `sudo \
         sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker, `--security-opt seccomp=unconfined`), or \
         run as root"
    )]
    Namespace(io::Error),
    #[error(transparent)]
    InvalidTests(#[from] Diagnostic),
    #[error("node {node} cannot run `{device}`: {reason}")]
    UnusableDevice { node: String, device: String, reason: String },
    #[error("the run failed: {0}")]
    Io(#[from] io::Error),
}
