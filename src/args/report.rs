//! The flags that select the format and the destination of a report.

use std::path::PathBuf;
use std::process::ExitCode;

use page::PageData;
use tests_engine::Report;
use tests_engine::report::{TextReport, TextStatements};

use crate::output;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Junit,
    /// One file that opens offline
    Html,
}

#[derive(clap::Args)]
pub struct ReportArgs {
    /// The report format
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    pub format: ReportFormat,
    /// Write the report to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Show the details of waived and inconclusive findings, and every test that was exercised
    #[arg(short, long)]
    pub verbose: bool,
}

impl ReportArgs {
    /// Returns the exit status of the report's verdict.
    ///
    /// `read_page_data` is called only for HTML.
    pub fn write_report(
        &self,
        report: &Report,
        read_page_data: impl FnOnce() -> anyhow::Result<PageData>,
    ) -> anyhow::Result<ExitCode> {
        self.write_text(&match self.format {
            ReportFormat::Text => TextReport { report, verbose: self.verbose }.to_string(),
            ReportFormat::Json => output::format_json(report)?,
            ReportFormat::Junit => report.to_junit()?,
            ReportFormat::Html => page::render_standalone_page(report, read_page_data()?),
        })?;
        Ok(report.verdict.exit_status().into())
    }

    /// Like [`Self::write_report`], but text and HTML show the conformance statement of each node.
    pub fn write_statements(&self, report: &Report) -> anyhow::Result<ExitCode> {
        self.write_text(&match self.format {
            ReportFormat::Text => TextStatements(report).to_string(),
            ReportFormat::Html => page::render_statements(report),
            ReportFormat::Json | ReportFormat::Junit => return self.write_report(report, || Ok(PageData::default())),
        })?;
        Ok(report.verdict.exit_status().into())
    }

    /// Writes `text` to the `--output` file without colour codes, or else to standard output.
    pub fn write_text(&self, text: &str) -> anyhow::Result<()> {
        output::write_text(self.output.as_deref(), text)
    }
}
