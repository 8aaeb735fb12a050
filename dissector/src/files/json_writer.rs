//! Writes packets as JSON lines.

use std::io::{self, Write};

use frame::escape::escape_json;

use super::workers::map_in_order;
use super::{OutputBatches, Warnings};
use crate::field::{Field, Selection};
use crate::{Output, Packet};

/// Writes the packets that satisfy `predicate`. If `selection` is `None`, all fields are written.
pub fn write_json(
    batches: OutputBatches,
    predicate: impl Fn(&Packet) -> bool + Sync,
    selection: Option<&Selection>,
    mut writer: impl Write + Send,
    warnings: &mut Warnings,
) -> io::Result<()> {
    let serialize_batch = |batch: Vec<Output>| -> io::Result<(Vec<u8>, Warnings)> {
        let mut lines = Vec::with_capacity(batch.len() * Output::TYPICAL_JSON_LINE_BYTES);
        let mut batch_warnings = Warnings::default();
        for output in batch {
            batch_warnings.record_output(&output);
            if let Output::Packet(packet) = output
                && predicate(&packet)
            {
                match selection {
                    Some(selection) => {
                        let json = serde_json::to_string(&selection.select_fields(&packet))?;
                        lines.extend_from_slice(escape_json(&json).as_bytes());
                    }
                    None => packet.write_json(&mut lines),
                }
                lines.push(b'\n');
            }
        }
        Ok((lines, batch_warnings))
    };
    map_in_order(batches, serialize_batch, |result| {
        let (lines, batch_warnings) = result?;
        warnings.merge(batch_warnings);
        writer.write_all(&lines)
    })?;
    writer.flush()
}
