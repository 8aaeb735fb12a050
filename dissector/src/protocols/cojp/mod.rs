//! The Constrained Join Protocol (RFC 9031).

mod cbor;
mod tracker;

pub(super) use cbor::extract_link_keys;
pub(super) use tracker::JoinTracker;
