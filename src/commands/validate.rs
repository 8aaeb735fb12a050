//! `slotwise validate`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tests_engine::report::TerminalEscaped;
use tests_engine::test_cases;
use tests_engine::yaml::{Diagnostic, YamlSource};

use crate::output;

#[derive(clap::Args)]
pub struct ValidateCommand {
    /// Test cases, settings, waivers or lab scenarios
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

impl ValidateCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut exit_code = ExitCode::SUCCESS;
        for path in &self.files {
            match validate_file(path) {
                Ok(kind) => {
                    output::print_text(&format!("{}: a valid {kind}\n", TerminalEscaped(&path.to_string_lossy())))?;
                }
                Err(diagnostic) => {
                    output::print_error(&diagnostic.into());
                    exit_code = output::ERROR_EXIT_STATUS.into();
                }
            }
        }
        Ok(exit_code)
    }
}

/// Returns the name of the file's kind.
fn validate_file(path: &Path) -> Result<&'static str, Diagnostic> {
    let source = YamlSource::read(path)?;
    #[cfg(feature = "live")]
    if lab::is_scenario(&source) {
        return lab::Scenario::parse(&source, path.parent().unwrap_or(path), &[]).map(|_| "lab scenario");
    } else if lab::is_profile(&source) {
        return lab::parse_profile(&source).map(|_| "profile");
    }
    test_cases::validate_file(&source)
}
