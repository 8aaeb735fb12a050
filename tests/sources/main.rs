//! Tests every source type with real sockets, pseudo-terminals, interfaces and programs.
#![cfg(all(feature = "live", target_os = "linux"))]
#![allow(clippy::unwrap_used, clippy::panic)]

mod dongles;
mod files;
mod filters;
mod firmware;
mod interfaces;
mod programs;
mod same_findings;
mod support;
mod wireshark;
mod zep;
