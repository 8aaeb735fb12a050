//! `slotwise lab`, in real time and in virtual time.
#![cfg(all(feature = "live", target_os = "linux"))]
#![allow(clippy::unwrap_used, clippy::panic)]

mod examples;
mod hosts;
mod isolation;
mod nodes;
mod probe_failures;
mod probes;
mod reference_node;
mod support;
mod validation;
mod verdicts;
mod virtual_time;
