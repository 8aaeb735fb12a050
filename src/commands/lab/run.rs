//! `slotwise lab run`, without `--dry-run`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use frame::escape::TerminalEscaped;
use lab::{Run, RunReport, Scenario};
use manager::secure_fs;
use slotwise::{CaptureSet, compute_statistics, read_cited_packets};
use tests_engine::yaml::YamlSource;
use tests_engine::{Report, Settings};

use super::{RunCommand, Seeds};
use crate::args::report::ReportFormat;
use crate::output;
use crate::runtime::{STOP_REQUESTED, set_stop_flag_on_signal};

impl RunCommand {
    pub(super) fn run_scenario(&self) -> anyhow::Result<ExitCode> {
        // Virtual time needs no namespaces. A pipe can be read only once, so it is left to the isolated process.
        let is_virtual = self.scenario.is_file() && lab::declares_virtual_clock(&YamlSource::read(&self.scenario)?);
        if !is_virtual && let lab::Isolation::Outside(status) = lab::isolate_process()? {
            return Ok(status.into());
        }
        let scenario = self.load_scenario()?;
        if let unbound @ [first, ..] = scenario.unbound_node_names().as_slice() {
            let syntax = scenario.describe_command_syntax();
            bail!(
                "no program is given for {}; add --node {first}={syntax}, or --node '*={syntax}'",
                unbound.join(", ")
            );
        }
        let directory = self.state.clone().map_or_else(|| secure_fs::create_temp_directory("slotwise-lab-"), Ok)?;
        let _runtime = set_stop_flag_on_signal()?;
        match &self.seeds {
            Some(Seeds::Range(seeds)) => self.run_seed_range(&scenario, seeds.clone(), &directory),
            _ => self.write_run_report(&scenario, &self.run_once(&scenario, scenario.seed, &directory)?, &directory),
        }
    }

    fn run_once(&self, scenario: &Scenario, seed: u64, directory: &Path) -> anyhow::Result<RunReport> {
        if let Some(archive_directory) = manager::watch::archive_previous_run(directory)? {
            anstream::eprintln!(
                "the previous capture was moved to {}",
                TerminalEscaped(&archive_directory.to_string_lossy())
            );
        }
        let hosts = &self.devices.to_host_options();
        let report =
            Run { scenario, seed, hosts, output_directory: directory, stop_flag: &STOP_REQUESTED }.execute()?;
        output::ensure_output_is_not_input([&directory.join(lab::CAPTURE_FILE)], self.report.output.as_deref())?;
        Ok(report)
    }

    fn write_run_report(&self, scenario: &Scenario, run: &RunReport, directory: &Path) -> anyhow::Result<ExitCode> {
        self.report.write_text(&match self.report.format {
            ReportFormat::Text => run.display_text(self.report.verbose).to_string(),
            ReportFormat::Json => output::format_json(run)?,
            ReportFormat::Junit => run.to_ci_report().to_junit()?,
            ReportFormat::Html => render_page(&run.to_report(), directory.join(lab::CAPTURE_FILE), &scenario.settings)?,
        })?;
        Ok(run.verdict().exit_status().into())
    }

    fn run_seed_range(
        &self,
        scenario: &Scenario,
        seeds: RangeInclusive<u64>,
        directory: &Path,
    ) -> anyhow::Result<ExitCode> {
        ensure!(self.report.format != ReportFormat::Html, "--format html requires a single seed");
        let report = lab::run_seeds(seeds, &STOP_REQUESTED, |seed| {
            self.run_once(scenario, seed, &directory.join(format!("seed-{seed}")))
        })?;
        self.report.write_text(&match self.report.format {
            ReportFormat::Json => output::format_json(&report)?,
            ReportFormat::Junit => report.to_ci_report().to_junit()?,
            _ => report.to_string(),
        })?;
        Ok(report.verdict.exit_status().into())
    }
}

pub fn render_page(report: &Report, capture_path: PathBuf, settings: &Settings) -> anyhow::Result<String> {
    let captures = CaptureSet::open(&[capture_path])?;
    let evidence = read_cited_packets(&captures, settings, report)?;
    let statistics = compute_statistics(&captures, settings)?;
    Ok(page::render_standalone_page(report, page::PageData { evidence, statistics }))
}
