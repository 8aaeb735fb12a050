//! `slotwise lab`.

#[cfg(target_os = "linux")]
mod run;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use lab::Scenario;
#[cfg(target_os = "linux")]
pub(super) use run::render_page;
use tests_engine::yaml::YamlSource;

use crate::args::devices::DeviceArgs;
use crate::args::report::{ReportArgs, ReportFormat};
use crate::args::settings::SettingsArgs;
use crate::args::test_cases::parse_assignment;
use crate::output;

const MAX_SEED_COUNT: u64 = 10_000;
const NODE_HELP: &str = "\
In a scenario with `clock: virtual`, each node runs a DEVICE:
  reference       Slotwise's own 6TiSCH node
  cooja:LIBRARY   a Contiki-NG mote, built for the target cooja
  openwsn:MODULE  OpenWSN's Python module
  sim:COMMAND     a program that speaks the node protocol

In real time, a shell runs each COMMAND, with these variables:
  LAB_ZEP      the UDP destination for ZEP, as [::1]:PORT
  LAB_PORT     only the port, which is also open on 127.0.0.1
  LAB_ADDRESS  the node's 802.15.4 address
  LAB_NODE     the node's name
  LAB_SEED     the run's seed
  LAB_STATE    the directory of the capture and the logs";

#[derive(clap::Subcommand)]
pub enum LabCommand {
    /// Run a scenario, and compare its verdicts with the expected verdicts
    #[command(after_help = NODE_HELP)]
    Run(Box<RunCommand>),
    /// Run the reference node as a program: as sim:COMMAND in virtual time, or with --profile csma in real time
    #[cfg(target_os = "linux")]
    #[command(name = lab::REFERENCE_NODE_COMMAND)]
    ReferenceNode {
        /// standard, contiki-ng, openwsn, csma or a file
        #[arg(long, value_name = "NAME|FILE", default_value = "standard")]
        profile: String,
        /// Send no EB, and forward nothing
        #[arg(long)]
        leaf: bool,
        #[command(flatten)]
        settings: Box<SettingsArgs>,
    },
    /// Run a Cooja mote behind the node protocol
    #[cfg(target_os = "linux")]
    #[command(name = lab::COOJA_HOST_COMMAND, hide = true)]
    HostCooja {
        library: PathBuf,
        /// The mote has no state outside its library, so it can run ahead and return to an earlier time
        #[arg(long)]
        rollback: bool,
    },
}

#[derive(clap::Args)]
pub struct RunCommand {
    /// A scenario file
    scenario: PathBuf,
    /// The program or the device of a node; the name * selects all other nodes
    #[arg(long = "node", value_name = "NAME=COMMAND|DEVICE", value_parser = parse_assignment)]
    nodes: Vec<(String, String)>,
    /// The seed of every random choice; in virtual time, FIRST..LAST runs each seed [default: the scenario's seed]
    #[arg(long = "seed", value_name = "N", value_parser = parse_seeds)]
    seeds: Option<Seeds>,
    #[command(flatten)]
    devices: DeviceArgs,
    /// Print the resolved plan without running it
    #[arg(long)]
    dry_run: bool,
    /// The directory for the capture and the nodes' logs [default: a new temporary directory]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone)]
enum Seeds {
    One(u64),
    Range(RangeInclusive<u64>),
}

fn parse_seeds(text: &str) -> anyhow::Result<Seeds> {
    let Some((first, last)) = text.split_once("..") else { return Ok(Seeds::One(text.parse()?)) };
    let (first, last): (u64, u64) = (first.parse()?, last.parse()?);
    ensure!(
        first <= last && last - first < MAX_SEED_COUNT,
        "expected a range of 1 to {MAX_SEED_COUNT} seeds, such as 1..20"
    );
    Ok(Seeds::Range(first..=last))
}

impl LabCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(run) if run.dry_run => run.print_plan(),
            #[cfg(not(target_os = "linux"))]
            Self::Run(_) => bail!("the lab requires Linux; --dry-run works on every system"),
            #[cfg(target_os = "linux")]
            Self::Run(run) => run.run_scenario(),
            #[cfg(target_os = "linux")]
            Self::ReferenceNode { profile, leaf, settings } => {
                let keys = lab::LinkKeys::select(&settings.load_settings_or(Default::default())?.dissector.keys);
                let config = lab::NodeConfig { profile: lab::load_profile(&profile)?, is_leaf: leaf, keys };
                Ok(lab::serve_reference_node(config).map(|()| ExitCode::SUCCESS)?)
            }
            #[cfg(target_os = "linux")]
            Self::HostCooja { library, rollback } => {
                Ok(lab::serve_mote(&library, rollback).map(|()| ExitCode::SUCCESS)?)
            }
        }
    }
}

impl RunCommand {
    /// With a range of seeds, the scenario gets the first.
    fn load_scenario(&self) -> anyhow::Result<Scenario> {
        let base_directory = self.scenario.parent().unwrap_or(&self.scenario);
        let mut scenario = Scenario::parse(&YamlSource::read(&self.scenario)?, base_directory, &self.nodes)?;
        let profile_path = self.devices.profile.as_ref().map(PathBuf::from);
        let inputs = scenario
            .referenced_files
            .iter()
            .chain([&self.scenario])
            .chain(&profile_path)
            .chain(self.settings.input_files());
        output::ensure_output_is_not_input(inputs, self.report.output.as_deref())?;
        scenario.seed = match &self.seeds {
            Some(Seeds::Range(_)) if !scenario.has_virtual_clock() => {
                bail!("a range of seeds requires `clock: virtual`")
            }
            Some(Seeds::Range(seeds)) => *seeds.start(),
            Some(Seeds::One(seed)) => *seed,
            None => scenario.seed,
        };
        scenario.settings = self.settings.load_settings_or(scenario.settings)?;
        scenario.profile = self.devices.load_profile()?.unwrap_or(scenario.profile);
        for (name, command) in &self.nodes {
            scenario.validate_command(name, command).map_err(|error| anyhow::anyhow!("--node: {error}"))?;
        }
        Ok(scenario)
    }

    fn print_plan(&self) -> anyhow::Result<ExitCode> {
        let scenario = self.load_scenario()?;
        self.report.write_text(&match self.report.format {
            ReportFormat::Text => scenario.format_plan()?,
            ReportFormat::Json => {
                output::format_json(&std::collections::BTreeMap::from_iter(scenario.describe_plan()))?
            }
            ReportFormat::Junit | ReportFormat::Html => {
                bail!("--dry-run supports only --format text and --format json")
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
