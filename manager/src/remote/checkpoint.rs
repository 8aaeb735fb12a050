//! The manager's own persistent state.

use std::collections::{BTreeSet, VecDeque};

use bus::Error;
use serde::{Deserialize, Serialize};

use super::error::RemoteError;
use super::protocol::AgentSites;
use crate::finterop::suite::SuiteState;
use crate::{RejectionReason, Session, SnifferHealth};

const METADATA_KEY: &str = "bookmark";

/// It is saved after the session's commits, so it may be up to one second behind the session.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// The session's name and id.
    #[serde(rename = "session")]
    pub session_name: String,
    /// An offset in the packets stream up to which everything is committed.
    pub offset: Option<u64>,
    #[serde(rename = "announced")]
    pub last_published_event_id: u64,
    pub agents: Vec<SnifferHealth>,
    #[serde(default)]
    pub agent_sites: AgentSites,
    /// The sites whose participants have sent a request, and therefore receive events.
    #[serde(default)]
    pub followed_sites: BTreeSet<String>,
    pub suite: SuiteState,
    /// The ids and results of the latest commands, newest first. A repeated request gets the same result.
    #[serde(default, rename = "outcomes")]
    pub command_results: VecDeque<(String, Result<(), RejectionReason>)>,
}

impl Checkpoint {
    /// Fails if `session` has data of a session other than `session_name`.
    pub fn load(session: &Session, session_name: &str) -> Result<Self, Error> {
        match session.get_metadata::<Self>(METADATA_KEY)? {
            Some(checkpoint) if checkpoint.session_name == session_name => Ok(checkpoint),
            None if session.frame_count() == 0 => Ok(Self { session_name: session_name.to_owned(), ..Self::default() }),
            _ => Err(RemoteError::SessionMismatch {
                directory: session.directory().to_owned(),
                session_name: session_name.to_owned(),
            }
            .into()),
        }
    }

    pub fn save_to(&self, session: &Session) -> Result<(), Error> {
        Ok(session.put_metadata(METADATA_KEY, self)?)
    }

    pub fn find_command_result(&self, command_id: &str) -> Option<Result<(), RejectionReason>> {
        self.command_results.iter().find(|(id, _)| id == command_id).map(|(_, result)| result.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_released_keys_round_trip() {
        let stored = json!({
            "session": "x.1", "offset": 3, "announced": 2, "agents": [],
            "suite": {"is_started": true, "configured": ["a"], "frames": {"a": [1, null]}},
            "outcomes": [["1", {"Ok": null}], ["2", {"Err": "no prompt is open"}]],
        });
        let saved = json!(serde_json::from_value::<Checkpoint>(stored.clone()).unwrap());
        stored.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&saved[key], value));
    }
}
