//! Encodes IEEE 802.15.4 frames and the 6TiSCH protocols that they carry.
//!
//! Each protocol module builds messages that conform by default, with setters for any deviation. [`TraceBuilder`]
//! schedules frames on a slot clock and returns them as a sniffer would capture them.
//!
//! ```text
//! let mut trace = TraceBuilder::tsch();       // the root, A, has sent 8 EBs
//! trace.data(B, A, udp(2, 1, b"hi")).acked(); // in the next minimal cell
//! trace.keep_alive(B, A).cell(3, 5);          // in the next occurrence of cell (3, 5), without an ACK
//! let frames = trace.frames()?;
//! ```

pub mod address;
pub mod coap;
pub mod cojp;
pub mod compression;
pub mod datagram;
mod error;
mod frame_builder;
pub mod icmpv6;
pub mod ipv6;
pub mod lowpan;
pub mod mac;
pub mod nd;
pub mod rpl;
pub mod sixp;
mod trace;
pub mod udp;

pub use error::EncodeError;
pub use frame_builder::FrameBuilder;
pub use trace::{DEFAULT_SLOTFRAME_LENGTH, PAN, TraceBuilder};
