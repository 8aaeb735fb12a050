//! A virtual radio medium with scripted faults, in real time or in virtual time.
//!
//! - `scenario` loads and validates a [`Scenario`].
//! - `medium` decides which frame reaches which node. It is deterministic, does no I/O, and takes time as an input.
//! - `hosts` adapts the simulation builds of real stacks to the node protocol.
//! - `probe` runs probes against one device.
//! - `report` compares the verdicts of a run with the scenario's expectations.
//! - `runtime` connects the medium to processes and to a clock.

// The runtime needs Linux. Other systems only load and describe scenarios.
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod medium;
#[cfg(target_os = "linux")]
mod probe;
#[cfg(target_os = "linux")]
mod report;
#[cfg(target_os = "linux")]
mod runtime;
mod scenario;

#[cfg(target_os = "linux")]
pub use self::{
    hosts::{COOJA_HOST_COMMAND, HostOptions, REFERENCE_NODE_COMMAND, serve_mote, serve_reference_node},
    probe::{Probe, ProbeError, ProbeReport, Prober, list_built_in_probes, parse_zep_command},
    report::{RunReport, SeedsReport},
    runtime::{CAPTURE_FILE, Isolation, Run, RunError, isolate_process, run_seeds},
};
pub use peer::{LinkKeys, NodeConfig, Profile};
pub use scenario::{
    CommandError, Scenario, declares_virtual_clock, generate_profile_schema, generate_schema, is_profile, is_scenario,
    load_profile, parse_profile,
};
