//! The decoders, with one module for each protocol.
//!
//! `mac` and `sixp` decode a frame's header and IEs. `stage` receives the payloads, and `decoder` passes each one
//! through `lowpan`, `ipv6` and the protocols above them. `cursor` (little-endian) and `reader` (big-endian) read the
//! bytes and create the format errors.

mod coap;
mod cojp;
mod cursor;
mod decoder;
mod frame_info;
pub(crate) mod generational_map;
mod icmpv6;
mod ipv6;
mod lowpan;
pub(crate) mod mac;
mod nd;
mod oscore;
mod packet_bytes;
mod reader;
mod rpl;
pub(crate) mod sixp;
mod stage;
mod udp;

pub(crate) use decoder::Decoder;
pub(crate) use frame_info::{FrameInfo, LinkEndpoints};
pub use packet_bytes::PacketBytes;
pub(crate) use stage::PayloadStage;
