//! Reads capture files and live sources.
//!
//! A [`SourceSet`] starts one thread for all files (`replay`) and one per live source (`supervisor`, which calls a
//! driver). Each source writes to its own `EventSender`, which numbers, filters and batches the events.

mod clock;
mod drivers;
mod event_sender;
mod file_reader;
mod health;
mod replay;
mod set;
mod spec;
mod supervisor;

#[cfg(feature = "fuzzing")]
pub use drivers::fuzzing::decode_stream;
pub use event_sender::EventBatch;
pub use health::{SourceCounters, SourceSetHandle};
pub use set::SourceSet;
pub use spec::{ParseSourceError, Source};
