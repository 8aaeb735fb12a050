//! The sources that have been read with this state directory, and the read position in each file.
//!
//! These types are stored as postcard data, so the order and types of their fields and variants must not change.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crc::{CRC_64_XZ, Crc, Table};
use frame::{InterfaceIndex, SnifferId};
use serde::{Deserialize, Serialize};

use crate::error::SourceError;
use crate::sources::Source;

const CHUNK_BYTES: u64 = 1 << 20;
static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_XZ);

pub(super) type DecodeError = postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>;

/// The index of a source in this list is its `SnifferId` in the agent's batches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SourceOffsets(Vec<SourceOffset>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SourceOffset {
    identity: SourceIdentity,
    /// True after the first open event of the source.
    pub has_started: bool,
    /// The number of the last record of a file that has been spooled.
    pub last_record: u64,
    /// True if the whole file has been spooled.
    pub is_complete: bool,
    /// By interface index, the number of the last spooled record. Interfaces are read in time order, so `last_record`
    /// does not determine these numbers. They are stored after the checkpoint, which keeps its layout.
    #[serde(skip)]
    pub last_interface_records: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum SourceIdentity {
    /// A file is identified by its content, because it may be moved, and its path may be reused for another capture.
    File {
        length: u64,
        digest: u64,
    },
    Live {
        source: String,
    },
}

impl SourceOffset {
    pub fn is_file(&self) -> bool {
        matches!(self.identity, SourceIdentity::File { .. })
    }

    pub fn set_last_record(&mut self, interface: InterfaceIndex, record_number: u64) {
        let (records, index) = (&mut self.last_interface_records, usize::from(interface));
        records.resize(records.len().max(index + 1), 0);
        (records[index], self.last_record) = (record_number, record_number);
    }
}

impl SourceOffsets {
    /// Returns the id of each of `sources`. A file that has grown keeps its id, and resumes at its previous end.
    pub fn assign_ids(&mut self, sources: &[Source]) -> Result<Vec<SnifferId>, SourceError> {
        let mut ids = Vec::new();
        for source in sources {
            let id =
                self.find_or_add_source(source, &ids).map_err(|cause| SourceError::from_input(source.name(), cause))?;
            ids.push(id);
        }
        Ok(ids)
    }

    fn find_or_add_source(&mut self, source: &Source, assigned_ids: &[SnifferId]) -> io::Result<SnifferId> {
        let identity = match source.file_path() {
            Some(path) => compute_file_identity(path, u64::MAX)?,
            None => SourceIdentity::Live { source: source.to_string() },
        };
        for (id, offset) in (0..).zip(&mut self.0).filter(|(id, _)| !assigned_ids.contains(id)) {
            if offset.identity == identity {
                return Ok(id);
            }
            if let (Some(path), SourceIdentity::File { length, .. }) = (source.file_path(), &offset.identity)
                && compute_file_identity(path, *length)? == offset.identity
            {
                (offset.identity, offset.is_complete) = (identity, false);
                return Ok(id);
            }
        }
        let last_interface_records = Vec::new();
        self.0.push(SourceOffset {
            identity,
            has_started: false,
            last_record: 0,
            is_complete: false,
            last_interface_records,
        });
        SnifferId::try_from(self.0.len() - 1).map_err(io::Error::other)
    }

    /// Returns [`SourceOffset::last_interface_records`] of each source.
    pub fn list_interface_records(&self) -> Vec<&[u64]> {
        self.0.iter().map(|offset| offset.last_interface_records.as_slice()).collect()
    }

    /// Decodes the result of [`Self::list_interface_records`]. `bytes` is empty in the spool of an earlier version,
    /// which read all interfaces in record order.
    pub fn restore_interface_records(&mut self, bytes: &[u8]) -> Result<(), DecodeError> {
        const MAX_INTERFACE_COUNT: usize = InterfaceIndex::MAX as usize + 1;
        let records_by_source: Vec<Vec<u64>> = match bytes {
            [] => self.0.iter().map(|offset| vec![offset.last_record; MAX_INTERFACE_COUNT]).collect(),
            _ => postcard::from_bytes(bytes)?,
        };
        for (offset, records) in self.0.iter_mut().zip(records_by_source) {
            offset.last_interface_records = records;
        }
        Ok(())
    }

    pub fn get(&self, id: SnifferId) -> &SourceOffset {
        &self.0[usize::from(id)]
    }

    pub fn get_mut(&mut self, id: SnifferId) -> &mut SourceOffset {
        &mut self.0[usize::from(id)]
    }
}

/// Computes the identity of the first `limit` bytes of the file at `path`.
fn compute_file_identity(path: &Path, limit: u64) -> io::Result<SourceIdentity> {
    let mut file = File::open(path)?.take(limit);
    let (mut hasher, mut chunk, mut length) = (CRC.digest(), Vec::new(), 0);
    while file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        hasher.update(&chunk);
        length += chunk.len() as u64;
        chunk.clear();
    }
    Ok(SourceIdentity::File { length, digest: hasher.finalize() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_id_after_it_moves_or_grows() {
        let directory = tempfile::tempdir().unwrap();
        let mut offsets = SourceOffsets::default();
        let mut assign_id = |name: &str, content: &str| {
            let path = directory.path().join(name);
            std::fs::write(&path, content).unwrap();
            offsets.assign_ids(&[path.to_str().unwrap().parse().unwrap()]).unwrap()[0]
        };
        assert_eq!(assign_id("a.pcap", "first"), 0);
        assert_eq!(assign_id("b.pcap", "first"), 0);
        assert_eq!(assign_id("a.pcap", "other"), 1);
        assert_eq!(assign_id("a.pcap", "first, and more"), 0);
    }
}
