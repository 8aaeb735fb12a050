//! Test support: builds a trace with the `encoder` crate, evaluates it, and asserts on the report.
//!
//! ```text
//! let mut trace = Trace::tsch();
//! trace.keep_alive(B, A).acked().time_correction(None);
//! trace.evaluate().assert_violation("ack.time-correction-present", A);
//! ```

mod fixtures;
mod result;
mod trace;

pub use dissector::packet::DEFAULT_HOPPING_SEQUENCE;
pub use encoder::address::{A, B, C, D, E, global_address, link_local_address, node_address, node_eui64};
pub use encoder::mac::{Beacon, DEFAULT_TEMPLATE, FrameSecurity, K1, K2};
pub use encoder::{DEFAULT_SLOTFRAME_LENGTH, PAN, coap, cojp, icmpv6, ipv6, lowpan, nd, rpl, sixp, udp};
pub use fixtures::{decode_hex, encode_cojp_configuration};
pub use frame::Address;
pub use result::TraceResult;
pub use trace::Trace;

/// The builders of IPv6 packets and their addresses, for one import.
pub mod ip {
    pub use dissector::packet::DEFAULT_HOPPING_SEQUENCE;
    pub use encoder::address::{global_address, link_local_address, node_eui64};
    pub use encoder::icmpv6::*;
    pub use encoder::ipv6::*;
    pub use encoder::rpl::*;
    pub use encoder::udp::*;
}
