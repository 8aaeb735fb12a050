//! The messages of the `packets` stream.

use super::SnifferStatus;
use frame::SnifferId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BrokerMessage, DecodeError, JsonMessage};
use crate::Error;
use crate::topology::{PACKETS, Route};

const MAX_UNCOMPRESSED_BYTES: usize = 16 << 20;

/// The parameters that, together with the `frames` stream, determine the dissector's output. They contain no keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Epoch {
    /// The manager uses the epoch with the highest number.
    pub number: u64,
    /// The dissector's version.
    #[serde(rename = "program")]
    pub dissector_version: String,
    /// The offset of the `frames` message that started this epoch. Earlier messages are replayed and evaluated again.
    #[serde(rename = "since")]
    pub start_offset: u64,
    /// The offsets of the active settings messages: first the manager's, then the operators'.
    #[serde(rename = "settings")]
    pub settings_offsets: Vec<u64>,
    /// A `finish` before this offset is ignored, because more frames followed it.
    #[serde(rename = "finish_from")]
    pub min_finish_offset: u64,
    /// The sites at which an agent was late.
    #[serde(rename = "remerged")]
    pub remerged_sites: Vec<Remerge>,
}

/// A site whose frames are merged in timestamp order, like capture files, instead of arrival order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remerge {
    pub sniffers: Vec<SnifferId>,
    /// The sniffer that is read in stream order, so its frames keep their order relative to the operator's commands.
    pub leader: SnifferId,
    /// Whether the leader was also late. Its heartbeats can then be ahead of its frames.
    #[serde(default)]
    pub leader_is_late: bool,
}

/// The dissector's read position in the `frames` stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Position")]
pub struct InputPosition {
    pub offset: u64,
    /// A hash of all messages up to `offset`. It differs on replay if the broker has lost messages.
    pub digest: u32,
}

/// The first line of a `packets` message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    pub epoch: Epoch,
    pub input: InputPosition,
    /// The number of earlier records in this epoch.
    #[serde(rename = "first")]
    pub first_index: u64,
    pub content: RecordContent,
}

impl Envelope {
    /// The number of records in the epoch, up to and including this message.
    pub fn end_index(&self) -> u64 {
        self.first_index.saturating_add(match self.content {
            RecordContent::Outputs { count } => count,
            _ => 1,
        })
    }

    /// Whether the records come from input before the start of the epoch.
    pub fn is_replay(&self) -> bool {
        self.input.offset < self.epoch.start_offset
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "record", rename_all = "snake_case")]
#[schemars(rename = "Content")]
pub enum RecordContent {
    /// The first record of an epoch: the active settings, without keys.
    Begin {
        #[serde(rename = "judging")]
        engine_configs: Vec<Value>,
    },
    /// `count` lines follow. Each line is one record: a packet, a time or a notice.
    Outputs {
        count: u64,
    },
    Command {
        id: String,
        command: Value,
    },
    Note {
        text: String,
    },
    Sniffers {
        sniffers: Vec<SnifferStatus>,
    },
    /// Acknowledges the request `id`: its settings were applied or refused, or it is a duplicate command.
    #[serde(rename = "settled")]
    Acknowledged {
        id: String,
        #[serde(rename = "refusal")]
        error: Option<String>,
    },
    /// All frames before the `finish` request `id` have been output.
    Finish {
        id: String,
    },
}

/// Records of one epoch, encoded as the uncompressed size (`u32`, little-endian), then JSON lines in one LZ4 block.
#[derive(Clone, Debug, PartialEq)]
pub struct Packets {
    pub envelope: Envelope,
    /// The lines after the envelope.
    pub lines: Vec<u8>,
}

impl BrokerMessage for Packets {
    const KIND: &str = "packets";
    const ROUTE: Route = PACKETS;
    const CONTENT_TYPE: &str = "application/x-ndjson+lz4";

    fn encode(&self) -> Result<Vec<u8>, Error> {
        let text = [&serde_json::to_vec(&self.envelope)?, b"\n".as_slice(), &self.lines].concat();
        Ok(lz4_flex::block::compress_prepend_size(&text))
    }

    fn decode(body: &[u8]) -> Result<Self, DecodeError> {
        let (size, block) = lz4_flex::block::uncompressed_size(body).map_err(|_| DecodeError::Malformed)?;
        if size > MAX_UNCOMPRESSED_BYTES {
            return Err(DecodeError::LimitExceeded(MAX_UNCOMPRESSED_BYTES, "bytes"));
        }
        let mut lines = lz4_flex::block::decompress(block, size).map_err(|_| DecodeError::Malformed)?;
        let newline_index = lines.iter().position(|byte| *byte == b'\n').ok_or(DecodeError::Malformed)?;
        let envelope = serde_json::from_slice(lines.drain(..=newline_index).as_slice())?;
        Ok(Self { envelope, lines })
    }
}

/// A marker that the dissector publishes at startup to find the end of the `packets` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Mark")]
pub struct EndMarker {
    pub id: String,
}

impl JsonMessage for EndMarker {
    const KIND: &str = "mark";
    const ROUTE: Route = PACKETS;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_round_trip_and_an_invalid_size_is_rejected() {
        let content = RecordContent::Outputs { count: 2 };
        let envelope = Envelope { epoch: Epoch::default(), input: InputPosition::default(), first_index: 5, content };
        let packets = Packets { envelope, lines: b"1\n2\n".to_vec() };
        let mut body = packets.encode().unwrap();
        assert_eq!(Packets::decode(&body), Ok(packets));
        body[3] = 0xff;
        assert_eq!(Packets::decode(&body), Err(DecodeError::Malformed));
        let too_large = [&(MAX_UNCOMPRESSED_BYTES as u32 + 1).to_le_bytes()[..], &vec![0; 1 << 20]].concat();
        assert!(matches!(Packets::decode(&too_large), Err(DecodeError::LimitExceeded(..))));
    }
}
