//! Evaluates packets: the network model, rules, test cases and reports.
//!
//! [`Evaluator`] is deterministic: its state depends only on its inputs, which are the dissector's output, the time and
//! an operator's answers.
//!
//! Each module imports only those before it: `findings`, `capture_quality`, `model`, `rules`, `settings`, `resolution`,
//! `test_cases`, `report`, `stats`, `evaluator`, `export`.

pub mod capture_quality;
mod evaluator;
mod export;
pub mod expression;
pub mod findings;
mod math;
pub mod model;
mod node_id;
pub mod report;
mod resolution;
pub mod rules;
mod sequencer;
pub mod settings;
pub mod stats;
pub mod test_cases;
pub mod text_format;
mod verdict;
pub mod yaml;

pub use evaluator::{Evaluator, Events, Input};
pub use export::PcapngExporter;
pub use report::Report;
pub use resolution::ResolvedEvent;
pub use sequencer::TestSequencer;
pub use settings::Settings;
pub use stats::Statistics;
pub use verdict::Verdict;
