//! `slotwise check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use page::PageData;
use slotwise::{Statistics, check_captures, check_captures_with_statistics, read_cited_packets};
use tests_engine::settings::format_waiver_file;

use crate::args::captures::CaptureArgs;
use crate::args::report::{ReportArgs, ReportFormat};
use crate::args::settings::SettingsArgs;
use crate::args::test_cases::TestArgs;
use crate::output::{self, ensure_output_is_not_input};

#[derive(clap::Args)]
pub struct CheckCommand {
    #[command(flatten)]
    captures: CaptureArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    tests: TestArgs,
    /// Print the conformance statement of this node: its address, the end of its address or its name
    #[arg(long = "node", value_name = "NODE", conflicts_with = "write_waivers")]
    nodes: Vec<String>,
    /// Also write a waiver file for the current findings, so that later runs fail only on new findings
    #[arg(long, value_name = "FILE")]
    write_waivers: Option<PathBuf>,
}

impl CheckCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let test_files = self.tests.list_input_files()?;
        let inputs = || self.captures.paths.iter().chain(&test_files);
        ensure_output_is_not_input(inputs().chain(self.settings.input_files()), self.report.output.as_deref())?;
        // `--write-waivers` may overwrite a `--waivers` file, because the new file keeps its reasons.
        ensure_output_is_not_input(inputs().chain(self.settings.settings_files()), self.write_waivers.as_deref())?;
        let mut settings = self.settings.load_settings()?;
        settings.reported_nodes.extend(self.nodes.iter().map(|node| node.as_str().into()));
        let mut captures = self.captures.open(true)?;
        let (report, statistics) = if self.report.format == ReportFormat::Html && self.nodes.is_empty() {
            captures = captures.into_seekable()?;
            check_captures_with_statistics(&captures, &settings, &self.tests.load_plan(&settings)?)?
        } else {
            (check_captures(&captures, &settings, &self.tests.load_plan(&settings)?)?, Statistics::default())
        };
        if let Some(path) = &self.write_waivers {
            std::fs::write(path, format_waiver_file(&report.rules, &report.nodes, &settings)?)
                .with_context(|| output::format_write_error(path))?;
        }
        if !self.nodes.is_empty() {
            return self.report.write_statements(&report);
        }
        self.report.write_report(&report, || {
            Ok(PageData { evidence: read_cited_packets(&captures, &settings, &report)?, statistics })
        })
    }
}
