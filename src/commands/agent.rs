//! `slotwise agent`.

use std::path::PathBuf;
use std::process::ExitCode;

use agent::SourceSetHandle;
use agent::uplink::{ExitReason, StimulusScript, Uplink, UplinkProgress};
use anyhow::{Context, bail};
use bus::{Name, Principal};
use indicatif::HumanCount;

use crate::args::source::SourceArgs;
use crate::environment;
use crate::runtime::block_on;
use crate::terminal::console::Console;

/// The time from the start until source diagnostics are printed.
const DIAGNOSTICS_DELAY_SECONDS: u64 = 10;

#[derive(clap::Args)]
pub struct AgentCommand {
    /// The agent's name in the session
    #[arg(long)]
    name: Name,
    /// The directory for the spool of unconfirmed frames, and for the read position in a file
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Merge frames with the other agents of this site [default: a separate site]
    #[arg(long, value_name = "NAME")]
    site: Option<Name>,
    /// The maximum size of the spool, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    spool_limit: u32,
    /// Run this program for each stimulus of --role; it reads the step as JSON, and exits 0 when done
    #[arg(long, value_name = "PROGRAM", requires = "roles")]
    stimulus_script: Option<PathBuf>,
    /// A test role of this participant; may be repeated
    #[arg(long = "role", value_name = "ROLE", requires = "stimulus_script")]
    roles: Vec<String>,
    #[command(flatten)]
    sources: SourceArgs,
}

impl AgentCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut console = Console::open()?;
        let broker = environment::load_broker(&Principal::Agent(self.name.clone()))?;
        let resolve_path =
            |path: PathBuf| path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
        let script = self
            .stimulus_script
            .map(resolve_path)
            .transpose()?
            .map(|program| StimulusScript { program, roles: self.roles });
        let uplink = Uplink {
            broker,
            state_directory: self.state,
            spool_limit_bytes: u64::from(self.spool_limit) << 20,
            stimulus_script: script,
        };
        let options =
            agent::SourceOptions { site: self.site.unwrap_or(self.name).to_string(), ..self.sources.options() };

        let (mut last_progress, mut elapsed_seconds) = (UplinkProgress::default(), 0);
        let mut pending_diagnostics = Vec::new();
        // Called once per second.
        let on_progress = |progress: UplinkProgress, sources: &SourceSetHandle| {
            (last_progress, elapsed_seconds) = (progress, elapsed_seconds + 1);
            console.set_status(|| format_progress(progress));
            if elapsed_seconds == DIAGNOSTICS_DELAY_SECONDS {
                sources.collect_diagnostics().iter().for_each(|diagnostic| console.print_line(diagnostic));
            }
            let is_filtered = sources.counters().iter().any(|source| source.filtered_count > 0);
            pending_diagnostics = if elapsed_seconds < DIAGNOSTICS_DELAY_SECONDS && is_filtered {
                sources.collect_diagnostics()
            } else {
                Vec::new()
            };
        };
        let exit_reason = block_on(async {
            Ok(uplink.run(&self.sources.sources, options, bus::systemd::listen_for_stop_signal()?, on_progress).await?)
        });
        console.clear_status();
        pending_diagnostics.iter().for_each(|diagnostic| console.print_line(diagnostic));
        if exit_reason? == ExitReason::Interrupted {
            bail!(
                "stopped with {}: run the agent again with the same --state to send the remaining frames",
                format_progress(last_progress)
            );
        }
        console.print_line(format_progress(last_progress));
        Ok(ExitCode::SUCCESS)
    }
}

fn format_progress(progress: UplinkProgress) -> String {
    let loss = match progress.dropped_count {
        0 => String::new(),
        count => format!(", {} dropped because the spool or disk was full", HumanCount(count)),
    };
    format!(
        "{} frames captured, {} confirmed{loss}",
        HumanCount(progress.captured_count),
        HumanCount(progress.confirmed_count)
    )
}
