//! Tests capture files and link types, with input that is built in the tests or by Wireshark's tools.
#![allow(clippy::unwrap_used, clippy::panic)]

mod addressing;
mod compression;
mod containers;
mod errors;
mod interfaces;
mod link_types;
mod sniffer_clocks;
mod support;
mod writing;
