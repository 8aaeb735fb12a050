//! State, errors and value conversions that all parts of the scenario loader share.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use frame::Duration;
use tests_engine::expression::PacketFilter;
use tests_engine::yaml::{self, Diagnostic, Located, YamlError, YamlSource};

use super::schema::LocatedString;

/// Every duration in a scenario is clamped to one year, so that sums of durations do not saturate.
const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Debug, thiserror::Error)]
pub(super) enum ScenarioError {
    /// The span refers to the scenario file.
    #[error(transparent)]
    InScenario(#[from] YamlError),
    /// An error in an expression or in another file, already rendered with its location.
    #[error(transparent)]
    Rendered(#[from] Diagnostic),
}

/// A compiled expression over a frame, with its source text.
#[derive(Clone)]
pub(crate) struct FrameCondition {
    pub text: String,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the runtime reads it"))]
    pub filter: PacketFilter,
}

/// The scenario file that is being loaded.
pub(super) struct LoadContext<'a> {
    source: &'a YamlSource,
    base_directory: &'a Path,
    /// The values of `--node`: a node name or `*`, and a command.
    commands: &'a [(String, String)],
    /// Test cases that the scenario refers to by the name of their source.
    pub test_sources: &'a [&'a YamlSource],
    referenced_files: RefCell<Vec<PathBuf>>,
}

impl<'a> LoadContext<'a> {
    pub fn new(source: &'a YamlSource, base_directory: &'a Path, commands: &'a [(String, String)]) -> Self {
        Self { source, base_directory, commands, test_sources: &[], referenced_files: RefCell::default() }
    }

    /// The last command for `node_name`, or else the first for `*`.
    pub fn find_command(&self, node_name: &str) -> Option<&'a str> {
        let own_command = self.commands.iter().rfind(|(name, _)| name == node_name);
        own_command.or_else(|| self.commands.iter().find(|(name, _)| name == "*")).map(|(_, command)| command.as_str())
    }

    /// Also records the result for [`Self::take_referenced_files`].
    pub fn resolve_path(&self, relative_path: &LocatedString) -> PathBuf {
        let path = self.base_directory.join(&relative_path.value);
        self.referenced_files.borrow_mut().push(path.clone());
        path
    }

    pub fn read_source(&self, relative_path: &LocatedString) -> Result<YamlSource, YamlError> {
        YamlSource::read(&self.resolve_path(relative_path)).map_err(|error| relative_path.to_error(error.to_string()))
    }

    pub fn parse_condition(&self, text: &LocatedString) -> Result<FrameCondition, ScenarioError> {
        let filter = PacketFilter::parse(text).map_err(|problem| self.source.build_nested_diagnostic(text, problem))?;
        Ok(FrameCondition { text: text.value.clone(), filter })
    }

    pub fn take_referenced_files(&self) -> Vec<PathBuf> {
        self.referenced_files.take()
    }
}

pub(super) fn clamp_duration(duration: yaml::YamlDuration) -> Duration {
    Duration::from_micros(duration.as_micros()).min(MAX_DURATION)
}

/// Returns 1 if `probability` is `None`.
pub(super) fn resolve_probability(probability: Option<&Located<f64>>) -> Result<f64, YamlError> {
    match probability {
        Some(invalid) if !(0.0..=1.0).contains(&invalid.value) => {
            Err(invalid.to_error(format!("the probability is {}; expected a value from 0 to 1", invalid.value)))
        }
        _ => Ok(probability.map_or(1.0, |probability| probability.value)),
    }
}
