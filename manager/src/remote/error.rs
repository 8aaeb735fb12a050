//! Errors of a remote session that no retry resolves.

use std::path::PathBuf;

use bus::Name;
use bus::messages::DecodeError;

use super::packets::RestartCause;

#[derive(Debug, thiserror::Error)]
pub(super) enum RemoteError {
    #[error("there is no session {0}: see `slotwise session list`")]
    UnknownSession(Name),
    #[error("session {session} has no agent {agent}")]
    UnknownAgent { session: Name, agent: Name },
    #[error(
        "{directory} contains another session, not {session_name}: use a separate state directory for each session"
    )]
    SessionMismatch { directory: PathBuf, session_name: String },
    #[error("session {0} already has a manager. If that manager's host has just failed, try again in half a minute")]
    SecondManager(String),
    #[error("cannot decode the manager's reply: {0}")]
    InvalidReply(DecodeError),
    #[error(
        "cannot process the dissector's output, because {0}: run exactly one dissector, with the same version as the \
         manager, and apply no retention policy to the session's vhost"
    )]
    TooManyEpochRestarts(RestartCause),
}

impl From<RemoteError> for bus::Error {
    fn from(cause: RemoteError) -> Self {
        Self::from_local(cause)
    }
}
