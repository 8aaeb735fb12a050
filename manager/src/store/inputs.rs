//! The table of inputs. A batch is one row of LZ4-compressed JSON, indexed by the frame numbers that it spans.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::mpsc::sync_channel;
use std::thread;

use dissector::{Output, Packet};
use rusqlite::{Params, Row};

use super::{Store, to_sql_integer};
use crate::input::parse_outputs;
use crate::{Error, Input};

/// LZ4 cannot exceed this ratio, so a row that declares a larger uncompressed size is corrupt.
const MAX_COMPRESSION_RATIO: usize = 256;

impl Store {
    pub fn add_input(&self, input: &Input) -> Result<(), Error> {
        let (kind, body) = match input {
            Input::Batch { json, .. } => ("batch", lz4_flex::block::compress_prepend_size(json)),
            Input::Command(command) => ("command", serde_json::to_vec(command)?),
            Input::Note(note) => ("note", serde_json::to_vec(note)?),
            Input::Finish => ("finish", Vec::new()),
        };
        let frame_numbers = || input.packets().map(|packet| to_sql_integer(packet.number));
        let insert = "INSERT INTO inputs (kind, first_frame, last_frame, body) VALUES (?, ?, ?, ?)";
        self.connection.prepare_cached(insert)?.execute((kind, frame_numbers().min(), frame_numbers().max(), body))?;
        Ok(())
    }

    /// Calls `visit` with every input in order. It runs on a second thread, in parallel with the parsing.
    pub fn replay_inputs(&self, mut visit: impl FnMut(Input) -> Result<(), Error> + Send) -> Result<(), Error> {
        let mut select = self.connection.prepare("SELECT kind, body FROM inputs ORDER BY id")?;
        let mut inputs = select.query_and_then([], read_input)?;
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel::<Result<Input, Error>>(1);
            let consumer = scope.spawn(move || receiver.into_iter().try_for_each(|input| visit(input?)));
            // Sending fails only if `consumer` has ended with an error, which `join` returns.
            inputs.try_for_each(move |input| sender.send(input).ok());
            consumer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Returns the packets of the batch that contains `frame_number`, or an empty list.
    pub fn read_batch_containing(&self, frame_number: u64) -> Result<Vec<Packet>, Error> {
        let mut batch = Vec::new();
        self.scan_batches(&(frame_number..=frame_number), |packets| {
            if packets.iter().all(|packet| packet.number != frame_number) {
                return ControlFlow::Continue(());
            }
            batch = packets;
            ControlFlow::Break(())
        })?;
        Ok(batch)
    }

    /// Calls `visit` with the packets of each batch that overlaps `frame_numbers`, oldest first.
    pub fn scan_batches(
        &self,
        frame_numbers: &RangeInclusive<u64>,
        visit: impl FnMut(Vec<Packet>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let bounds = [*frame_numbers.start(), *frame_numbers.end()].map(to_sql_integer);
        self.query_batches("last_frame >= ? AND first_frame <= ? ORDER BY last_frame", bounds, visit)
    }

    /// Calls `visit` with the packets of each batch that ends above `after` and starts below `before`, newest first.
    pub fn scan_batches_backward(
        &self,
        after: u64,
        before: u64,
        visit: impl FnMut(Vec<Packet>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.query_batches(
            "last_frame > ? AND first_frame < ? ORDER BY last_frame DESC",
            [after, before].map(to_sql_integer),
            visit,
        )
    }

    fn query_batches(
        &self,
        condition: &'static str,
        parameters: impl Params,
        mut visit: impl FnMut(Vec<Packet>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut select = self.connection.prepare_cached(&format!("SELECT body FROM inputs WHERE {condition}"))?;
        let mut rows = select.query(parameters)?;
        while let Some(row) = rows.next()? {
            let outputs = parse_outputs(&decompress_body(&row.get::<_, Vec<u8>>(0)?)?)?;
            let packets = outputs.into_iter().filter_map(Output::into_packet);
            if visit(packets.collect()).is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn read_input(row: &Row<'_>) -> Result<Input, Error> {
    let (kind, body) = <(String, Vec<u8>)>::try_from(row)?;
    Ok(match kind.as_str() {
        "batch" => Input::from_json(decompress_body(&body)?)?,
        "command" => Input::Command(serde_json::from_slice(&body)?),
        "note" => Input::Note(serde_json::from_slice(&body)?),
        "finish" => Input::Finish,
        _ => return Err(Error::UnknownInputKind(kind)),
    })
}

fn decompress_body(body: &[u8]) -> Result<Vec<u8>, Error> {
    let to_store_error = |error: lz4_flex::block::DecompressError| Error::Corrupt(error.into());
    let (size, compressed) = lz4_flex::block::uncompressed_size(body).map_err(to_store_error)?;
    lz4_flex::block::decompress(compressed, size.min(body.len() * MAX_COMPRESSION_RATIO)).map_err(to_store_error)
}
