//! Decodes raw frames into packets: merging, slot clock, security and every protocol layer.
//!
//! [`Dissector`] is a deterministic state machine. Time is an input, and it accesses no file, socket or system clock.
//! The modules [`files`] and `service` run it on capture files and on a broker's streams.

mod config;
mod export;
pub mod field;
pub mod files;
mod ingest;
mod merge;
mod output;
pub mod packet;
mod pipeline;
mod protocols;
mod receiver;
mod security;
#[cfg(feature = "service")]
pub mod service;
mod site;
mod slot_clock;

pub use config::{DissectorConfig, Key, LinkKey, LowpanContext, Psk};
pub use export::{export_frame, export_frames};
pub use output::{Notice, Output};
pub use packet::{Address, Packet};
pub use pipeline::{Dissector, Input};
pub use protocols::PacketBytes;
pub use receiver::{FrameReceiver, ReceivedFrame};
pub use security::SecurityStatistics;
pub use site::MAX_PANS;
