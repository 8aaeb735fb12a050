//! Test cases: their YAML format, the built-in suites and the runner.
//!
//! `load` validates a file and builds a `TestCase`. `run` executes test cases on packets: passively, wherever the
//! capture matches them, or driven by an operator.

mod case;
mod error;
mod load;
mod matrix;
mod plan;
mod probe;
mod protocol;
mod run;
mod suites;

pub use error::{CommandError, RoleError, UnmetRequirement};
pub use load::{MAX_REPEAT, MAX_STEPS, generate_schema, validate_file};
pub use matrix::MatrixEntry;
pub(crate) use matrix::build_matrix;
pub use plan::TestPlan;
pub use probe::{DevicePosition, ProbeSetup};
pub use protocol::*;
pub use run::Runner;
pub use suites::{find_built_in_source, list_built_in_tests};
