//! Captures, filters, spools and publishes raw frames.
//!
//! A [`SourceSet`] reads any number of [`Source`]s and returns their events in batches. The [`uplink`] sends those
//! events to the broker.

#[cfg_attr(unix, path = "bpf_libpcap.rs")]
#[cfg_attr(not(unix), path = "bpf_unsupported.rs")]
mod bpf;
mod error;
mod filter;
#[cfg(unix)]
mod libpcap_abi;
mod options;
mod process;
mod sources;
pub mod uplink;

pub use error::{InputError, SourceError};
pub use filter::CaptureFilter;
pub use options::SourceOptions;
#[cfg(feature = "fuzzing")]
pub use sources::decode_stream;
pub use sources::{EventBatch, ParseSourceError, Source, SourceCounters, SourceSet, SourceSetHandle};
