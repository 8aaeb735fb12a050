//! Slotwise's broker messages. The AMQP `type` property contains the kind and the version, as in `batch.v1`.
//!
//! The encoding is a released format: JSON keys, tag values and the order of postcard fields must not change.

mod frames;
mod health;
mod packets;
mod stimuli;

pub use frames::{Batch, Control, SerialFrame};
pub use health::{SnifferHealth, SnifferState, SnifferStatus};
pub use packets::{EndMarker, Envelope, Epoch, InputPosition, Packets, RecordContent, Remerge};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use stimuli::{Stimulus, StimulusPerformed};

use crate::Error;
use crate::topology::Route;

/// The version of every message.
pub const VERSION: u32 = 1;
pub(crate) const JSON_CONTENT_TYPE: &str = "application/json";

pub trait BrokerMessage: Sized {
    const KIND: &str;
    const ROUTE: Route;
    const CONTENT_TYPE: &str;

    fn encode(&self) -> Result<Vec<u8>, Error>;
    fn decode(body: &[u8]) -> Result<Self, DecodeError>;
}

/// A message whose body is its JSON serialisation.
pub trait JsonMessage: Serialize + DeserializeOwned {
    const KIND: &str;
    const ROUTE: Route;
}

impl<T: JsonMessage> BrokerMessage for T {
    const KIND: &str = <T as JsonMessage>::KIND;
    const ROUTE: Route = <T as JsonMessage>::ROUTE;
    const CONTENT_TYPE: &str = JSON_CONTENT_TYPE;

    fn encode(&self) -> Result<Vec<u8>, Error> {
        Ok(serde_json::to_vec(self)?)
    }

    fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        Ok(serde_json::from_slice(body)?)
    }
}

/// The reason for rejecting a message. It never includes the body, which can contain a key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("this message type is not allowed from this sender on this queue")]
    Unexpected,
    #[error("its version is {0}; expected {VERSION}")]
    UnsupportedVersion(u32),
    #[error("its body is malformed")]
    Malformed,
    /// The limit and its unit.
    #[error("it exceeds the limit of {0} {1}")]
    LimitExceeded(usize, &'static str),
}

impl From<serde_json::Error> for DecodeError {
    fn from(_: serde_json::Error) -> Self {
        Self::Malformed
    }
}

pub(crate) fn format_message_type<M: BrokerMessage>() -> String {
    format!("{}.v{VERSION}", M::KIND)
}

/// Generates a random request id. A retransmitted request keeps its id.
pub fn generate_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[track_caller]
    fn assert_round_trip<T: Serialize + DeserializeOwned>(expected: Value) {
        assert_eq!(serde_json::to_value(T::deserialize(&expected).unwrap()).unwrap(), expected);
    }

    #[test]
    fn control_and_stimulus_messages_keep_their_released_keys_and_tags() {
        for control in [
            json!({"control": "tick"}),
            json!({"control": "base", "knowledge": 1, "judging": 2}),
            json!({"control": "settings", "id": "a", "replace": true, "knowledge": 1, "judging": 2}),
            json!({"control": "command", "id": "a", "command": 1}),
            json!({"control": "note", "text": "a"}),
            json!({"control": "redo", "epoch": 1}),
            json!({"control": "finish", "id": "a"}),
        ] {
            assert_round_trip::<Control>(control);
        }
        assert_round_trip::<Stimulus>(json!({"prompt": 1, "actor": "node", "step": 2}));
        assert_round_trip::<StimulusPerformed>(json!({"prompt": 1}));
    }

    #[test]
    fn envelopes_keep_their_released_keys_and_tags() {
        let site = json!({"sniffers": [0, 1], "leader": 1, "leader_is_late": true});
        let epoch =
            json!({"number": 1, "program": "0.2.0", "since": 2, "settings": [3], "finish_from": 4, "remerged": [site]});
        let sniffer = json!({"name": "a", "site": "b", "state": "live", "frames": 1, "dropped": 2, "channel": 11,
                             "idle_seconds": 3, "last_gap": "c"});
        for content in [
            json!({"record": "begin", "judging": [1]}),
            json!({"record": "outputs", "count": 1}),
            json!({"record": "command", "id": "a", "command": 1}),
            json!({"record": "note", "text": "a"}),
            json!({"record": "sniffers", "sniffers": [sniffer]}),
            json!({"record": "settled", "id": "a", "refusal": "b"}),
            json!({"record": "finish", "id": "a"}),
        ] {
            let input = json!({"offset": 1, "digest": 2});
            assert_round_trip::<Envelope>(json!({"epoch": epoch, "input": input, "first": 3, "content": content}));
        }
    }
}
