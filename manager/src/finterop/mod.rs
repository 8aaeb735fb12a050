//! The messages of F-Interop's generation 2, with which `ioppytest-cli` and similar clients control a session.

pub(crate) mod capture;
pub(crate) mod inbound;
pub(crate) mod outbound;
mod pcap;
pub(crate) mod suite;

pub use inbound::InboundMessage;
pub use outbound::OutboundMessage;
