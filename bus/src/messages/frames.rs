//! The messages of the `frames` stream.

use frame::{Event, SnifferId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BrokerMessage, DecodeError, JsonMessage};
use crate::Error;
use crate::topology::{FRAMES, Route};

/// The events of an agent's sniffers since its previous batch: open, frame, heartbeat, gap and close events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    /// A random id that the agent chooses when it creates its state directory.
    #[serde(rename = "run")]
    pub run_id: u64,
    /// Increases within a run. A batch whose value is not greater than the previous one is a duplicate.
    pub sequence: u64,
    /// The number of frames in the earlier batches of the run. The receiver uses it to count lost frames.
    pub frames_before: u64,
    /// Each event, with the agent's local id for its sniffer.
    pub events: Vec<(SnifferId, Event)>,
}

impl Batch {
    pub const MAX_BYTES: usize = 1 << 20;

    pub fn frame_count(&self) -> u64 {
        self.events.iter().filter(|(_, event)| matches!(event, Event::Frame(_))).count() as u64
    }
}

impl BrokerMessage for Batch {
    const KIND: &str = "batch";
    const ROUTE: Route = FRAMES;
    const CONTENT_TYPE: &str = "application/x-postcard";

    fn encode(&self) -> Result<Vec<u8>, Error> {
        postcard::to_vec(self).map_err(Error::from_local)
    }

    fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        if body.len() > Self::MAX_BYTES {
            return Err(DecodeError::LimitExceeded(Self::MAX_BYTES, "bytes"));
        }
        postcard::from_bytes_exact(body).map_err(|_| DecodeError::Malformed)
    }
}

/// A message from the manager, ordered with the frames. It does not implement `Debug`, because settings contain keys.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "control", rename_all = "snake_case")]
pub enum Control {
    /// One second has passed.
    Tick,
    /// The manager's initial settings. They replace those of its previous start.
    Base {
        /// The dissector's settings, such as keys and contexts. The dissector does not forward them.
        #[serde(rename = "knowledge")]
        dissector_config: Value,
        /// All other settings. The dissector returns them to the manager in the `begin` record.
        #[serde(rename = "judging")]
        engine_config: Value,
    },
    /// An operator's settings, which are added to the manager's.
    Settings {
        id: String,
        /// Whether to discard the settings that operators added earlier.
        replace: bool,
        #[serde(rename = "knowledge")]
        dissector_config: Value,
        #[serde(rename = "judging")]
        engine_config: Value,
    },
    /// An operator's command or answer. It takes effect at this position in the stream.
    Command { id: String, command: Value },
    /// A note for the report.
    Note { text: String },
    /// The manager cannot continue this epoch, and requests a new one.
    #[serde(rename = "redo")]
    RestartEpoch { epoch: u64 },
    /// A request to finish the session.
    Finish { id: String },
}

impl JsonMessage for Control {
    const KIND: &str = "control";
    const ROUTE: Route = FRAMES;
}

/// A frame from F-Interop's serial agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SerialFrame {
    /// The MAC frame without its FCS.
    pub data: Vec<u8>,
    /// Seconds since 1970 on the agent's host, usually an integer.
    pub timestamp: Option<f64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truncated_extended_or_oversized_batch_is_rejected() {
        let frame = frame::Frame { data: vec![1, 2, 3], ..Default::default() };
        let batch = Batch { run_id: 7, sequence: 1, frames_before: 0, events: vec![(0, Event::Frame(frame))] };
        let body = batch.encode().unwrap();
        assert_eq!(Batch::decode(&body), Ok(batch));
        for length in 0..body.len() {
            assert_eq!(Batch::decode(&body[..length]), Err(DecodeError::Malformed));
        }
        assert_eq!(Batch::decode(&[body, vec![0]].concat()), Err(DecodeError::Malformed));
        assert!(matches!(Batch::decode(&vec![0; Batch::MAX_BYTES + 1]), Err(DecodeError::LimitExceeded(..))));
    }
}
