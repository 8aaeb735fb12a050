//! `slotwise probe`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use lab::{Probe, ProbeReport, Prober};
use manager::secure_fs;
use tests_engine::Settings;
use tests_engine::yaml::YamlSource;

use crate::args::devices::DeviceArgs;
use crate::args::report::{ReportArgs, ReportFormat};
use crate::args::settings::SettingsArgs;
use crate::output;
use crate::runtime::{STOP_REQUESTED, set_stop_flag_on_signal};

#[derive(clap::Args)]
pub struct ProbeCommand {
    /// cooja:LIBRARY, openwsn:MODULE, sim:COMMAND, reference, or zep:COMMAND for a device in real time
    #[arg(required_unless_present = "list")]
    device: Option<String>,
    /// A probe file, or the id of a built-in probe, in which a final * matches any suffix [default: all built-in probes]
    #[arg(long = "test", value_name = "ID|FILE")]
    tests: Vec<String>,
    /// Print the selected probes without running them; with --verbose, print their source
    #[arg(long)]
    list: bool,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The directory for each probe's capture and logs [default: a new temporary directory]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl ProbeCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.device.as_deref().and_then(lab::parse_zep_command).is_some()
            && let lab::Isolation::Outside(status) = lab::isolate_process()?
        {
            return Ok(status.into());
        }
        let inputs: Vec<_> = self.tests.iter().chain(&self.devices.profile).map(PathBuf::from).collect();
        output::ensure_output_is_not_input(
            inputs.iter().chain(self.settings.input_files()),
            self.report.output.as_deref(),
        )?;
        let probes = self.select_probes()?;
        let Some(device) = self.device.as_ref().filter(|_| !self.list) else {
            let format_probe = |probe: &Probe| match self.report.verbose {
                true => format!("---\n{}", probe.source.text()),
                false => format!("{}  {}\n", probe.id, frame::escape::TerminalEscaped(&probe.title)),
            };
            return self
                .report
                .write_text(&probes.iter().map(format_probe).collect::<String>())
                .map(|()| ExitCode::SUCCESS);
        };
        let settings = &self.settings.load_settings_or(Settings::default())?;
        let output_directory =
            &self.state.clone().map_or_else(|| secure_fs::create_temp_directory("slotwise-probe-"), Ok)?;
        let _runtime = set_stop_flag_on_signal()?;
        let (hosts, profile) = (&self.devices.to_host_options(), self.devices.load_profile()?);
        let prober =
            Prober { device, hosts, settings, profile, seed: self.seed, output_directory, stop_flag: &STOP_REQUESTED };
        self.write_report(&prober.run_probes(&probes)?, settings)
    }

    fn select_probes(&self) -> anyhow::Result<Vec<Probe>> {
        let is_file = |name: &&String| name.contains(['/', '.']);
        let matches = |pattern: &str, probe: &Probe| {
            pattern.strip_suffix('*').map_or(probe.id == pattern, |prefix| probe.id.starts_with(prefix))
        };
        let mut probes = lab::list_built_in_probes()?;
        for pattern in self.tests.iter().filter(|name| !is_file(name)) {
            ensure!(
                probes.iter().any(|probe| matches(pattern, probe)),
                "no probe matches `{pattern}`; see `slotwise probe --list`"
            );
        }
        probes.retain(|probe| self.tests.is_empty() || self.tests.iter().any(|pattern| matches(pattern, probe)));
        for path in self.tests.iter().filter(is_file) {
            let probe = Probe::parse(YamlSource::read(Path::new(path))?)?;
            ensure!(probes.iter().all(|other| other.id != probe.id), "two probes have the id `{}`", probe.id);
            probes.push(probe);
        }
        Ok(probes)
    }

    fn write_report(&self, probes: &ProbeReport, settings: &Settings) -> anyhow::Result<ExitCode> {
        let mut report = probes.to_report();
        self.report.write_text(&match self.report.format {
            ReportFormat::Text => probes.display_text(&format_repeat_command(), self.report.verbose).to_string(),
            ReportFormat::Json => output::format_json(&report)?,
            ReportFormat::Junit => report.to_junit()?,
            ReportFormat::Html => {
                // The page has only the baseline capture, and a step's frames are in that of its probe.
                report.tests.iter_mut().flat_map(|test| &mut test.steps).for_each(|step| step.frames.clear());
                super::lab::render_page(&report, probes.baseline_capture_path(), settings)?
            }
        })?;
        Ok(probes.verdict().exit_status().into())
    }
}

/// The command line without the selection of probes and the output paths. Keys are replaced by a placeholder.
fn format_repeat_command() -> String {
    let (mut arguments, mut words) = (env::args_os().map(|word| word.to_string_lossy().into_owned()), Vec::new());
    while let Some(argument) = arguments.next() {
        let flag = argument.split('=').next().unwrap_or_default();
        let is_secret = ["--key", "--psk"].contains(&flag);
        if is_secret || ["--test", "--state", "--output", "-o"].contains(&flag) {
            (flag == argument).then(|| arguments.next());
            words.extend(is_secret.then(|| format!("{flag} KEY")));
        } else {
            words.extend(shlex::try_quote(&argument).map(String::from));
        }
    }
    words.join(" ")
}
