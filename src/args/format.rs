//! The `--format` flag of the `session` commands.

use std::process::ExitCode;

use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// The output format
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    pub format: OutputFormat,
}

impl FormatArgs {
    /// Prints `value` as JSON, or the result of `format_text`.
    pub fn print_value(
        &self,
        value: &impl serde::Serialize,
        format_text: impl FnOnce() -> String,
    ) -> anyhow::Result<ExitCode> {
        match self.format {
            OutputFormat::Text => output::print_text(&format_text())?,
            OutputFormat::Json => output::print_json(value)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
