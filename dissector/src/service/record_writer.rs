//! Numbers an epoch's records, batches them into messages, and skips those that are already published.

use std::hash::{Hash, Hasher};

use bus::messages::{Envelope, Epoch, InputPosition, Packets, RecordContent};
use bus::{Error, OutgoingMessage, Publisher};
use rustc_hash::FxHasher;

use crate::Output;
use crate::field::Field;

/// The JSON size at which a message is published. Larger messages do not reduce the broker's load further.
const FLUSH_THRESHOLD_BYTES: usize = 512 << 10;

/// An additional destination for packets, for tools that read one JSON packet per message.
pub struct PacketMirror {
    pub exchange: String,
    pub routing_key: String,
}

pub(super) struct RecordWriter<'a> {
    publisher: &'a mut Publisher,
    mirror: Option<&'a PacketMirror>,
    pub epoch: Epoch,
    input: InputPosition,
    /// The input position of the last record that a previous dissector process published.
    checkpoint: Option<InputPosition>,
    /// The number of records produced in this epoch, including those skipped during replay.
    record_count: u64,
    /// The number of records in the `packets` stream.
    published_count: u64,
    lines: Vec<u8>,
}

impl<'a> RecordWriter<'a> {
    pub fn new(
        publisher: &'a mut Publisher,
        mirror: Option<&'a PacketMirror>,
        epoch: Epoch,
        last_envelope: Option<&Envelope>,
    ) -> Self {
        let (checkpoint, published_count) =
            (last_envelope.map(|last_envelope| last_envelope.input), last_envelope.map_or(0, Envelope::end_index));
        Self {
            publisher,
            mirror,
            epoch,
            input: InputPosition::default(),
            checkpoint,
            record_count: 0,
            published_count,
            lines: Vec::new(),
        }
    }

    /// Advances the input position to the `frames` message at `offset`.
    ///
    /// Returns `false` if the position at the checkpoint differs from the one that was published before the restart.
    pub fn advance_input(&mut self, offset: u64, body: &[u8]) -> bool {
        let mut hasher = FxHasher::default();
        (self.input.digest, body).hash(&mut hasher);
        self.input = InputPosition { offset, digest: hasher.finish() as u32 };
        // The `Begin` record is written before any input is read, so it has the default position.
        let reached_checkpoint = self.checkpoint.take_if(|checkpoint| checkpoint.offset <= offset);
        reached_checkpoint.is_none_or(|checkpoint| checkpoint == self.input || checkpoint == InputPosition::default())
    }

    pub async fn write_outputs(&mut self, outputs: &mut Vec<Output>) -> Result<(), Error> {
        for output in outputs.drain(..) {
            self.record_count += 1;
            if self.record_count <= self.published_count {
                continue;
            }
            output.write_json_line(&mut self.lines)?;
            if let (Output::Packet(packet), Some(mirror)) = (&output, self.mirror) {
                let mut json = Vec::new();
                packet.write_json(&mut json);
                self.publisher.send(OutgoingMessage::for_topic(&mirror.exchange, &mirror.routing_key, json)).await?;
            }
            if self.lines.len() >= FLUSH_THRESHOLD_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }

    pub async fn write_record(&mut self, content: RecordContent) -> Result<(), Error> {
        self.flush().await?;
        self.record_count += 1;
        if self.record_count > self.published_count {
            self.publish_message(content).await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Error> {
        if self.record_count > self.published_count {
            self.publish_message(RecordContent::Outputs { count: self.record_count - self.published_count }).await?;
        }
        Ok(())
    }

    /// Processes publisher confirms until one fails, and returns that error.
    pub async fn wait_for_publish_error(&mut self) -> Error {
        loop {
            if let Err(error) = self.publisher.wait_for_next_confirm().await {
                return error;
            }
        }
    }

    async fn publish_message(&mut self, content: RecordContent) -> Result<(), Error> {
        let envelope =
            Envelope { epoch: self.epoch.clone(), input: self.input, first_index: self.published_count, content };
        let mut packets = Packets { envelope, lines: std::mem::take(&mut self.lines) };
        let outgoing = OutgoingMessage::new(&packets)?;
        packets.lines.clear();
        (self.lines, self.published_count) = (packets.lines, self.record_count);
        self.publisher.send(outgoing).await
    }
}
