//! IEEE 802.15.4 MAC frames.

mod beacon;
mod frame;
mod ie;
mod security;
pub(crate) mod transmission;

pub use beacon::{Beacon, DEFAULT_TEMPLATE};
pub use frame::{ACK, BEACON, DATA, MacFrame};
pub use ie::{encode_header_ie, encode_payload_ie};
pub use security::{FrameSecurity, K1, K2};
