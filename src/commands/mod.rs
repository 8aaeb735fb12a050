//! The subcommands. Each module declares one command's arguments and calls the library crates.

#[cfg(feature = "live")]
mod agent;
mod check;
mod completions;
#[cfg(all(feature = "live", unix))]
mod demo;
mod dissect;
#[cfg(feature = "live")]
mod dissector;
#[cfg(feature = "live")]
mod extcap;
#[cfg(feature = "live")]
mod lab;
mod list;
#[cfg(feature = "live")]
mod manager;
mod manual;
#[cfg(all(feature = "live", target_os = "linux"))]
mod probe;
mod schema;
#[cfg(feature = "live")]
mod session;
mod stats;
mod validate;
#[cfg(feature = "live")]
mod watch;

use std::process::ExitCode;

use anyhow::bail;
use clap::{CommandFactory, Parser};
use frame::escape::requires_escape;

#[cfg(feature = "live")]
use crate::environment::{PRINCIPAL_HELP, SESSION_HELP};

/// Reports which node of a 6TiSCH or IEEE 802.15.4 network violated which clause in which frame
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 pass or warn, 1 fail, 2 error, 3 inconclusive.")]
enum Cli {
    /// Check a capture against every rule and built-in test
    Check(check::CheckCommand),
    /// Print a capture's packets as JSON, or export them for Wireshark
    Dissect(dissect::DissectCommand),
    /// Print the statistics of a capture's links, flows, nodes and channels, or follow one packet
    Stats(stats::StatsCommand),
    /// Check the frames of live sniffers as they arrive, without a broker
    #[cfg(feature = "live")]
    Watch(Box<watch::WatchCommand>),
    /// Send a sniffer's frames to a remote session
    #[cfg(feature = "live")]
    #[command(after_help = PRINCIPAL_HELP)]
    Agent(Box<agent::AgentCommand>),
    /// Decode a remote session's frames into packets
    #[cfg(feature = "live")]
    #[command(after_help = PRINCIPAL_HELP)]
    Dissector(dissector::DissectorCommand),
    /// Evaluate and store a remote session's packets, and run its tests
    #[cfg(feature = "live")]
    #[command(after_help = PRINCIPAL_HELP)]
    Manager(Box<manager::ManagerCommand>),
    /// Create, control, finish and delete remote sessions
    #[cfg(feature = "live")]
    #[command(subcommand, after_help = SESSION_HELP)]
    Session(Box<session::SessionCommand>),
    /// Run a remote session with two agents on this machine, with a private RabbitMQ
    #[cfg(all(feature = "live", unix))]
    Demo(demo::DemoCommand),
    /// Run programs on a virtual radio medium with scripted faults
    #[cfg(feature = "live")]
    #[command(subcommand)]
    Lab(lab::LabCommand),
    /// Provoke a simulated device, and check its reactions
    #[cfg(all(feature = "live", target_os = "linux"))]
    Probe(Box<probe::ProbeCommand>),
    /// List the rules, the built-in tests or the packet fields
    List(list::ListCommand),
    /// Check files for errors without running them
    Validate(validate::ValidateCommand),
    /// Print the JSON Schema of a format
    Schema(schema::SchemaCommand),
    /// Print the completion script for a shell
    Completions(completions::CompletionsCommand),
    /// Write the manual pages
    #[command(hide = true)]
    Manual(manual::ManualCommand),
}

/// Exits on a usage error, unless an argument has a control character: clap would print that argument unescaped.
fn parse_arguments() -> anyhow::Result<Cli> {
    let has_control_character =
        || std::env::args_os().skip(1).any(|argument| argument.to_string_lossy().contains(requires_escape));
    match Cli::try_parse() {
        Ok(cli) => Ok(cli),
        Err(error) if error.use_stderr() && has_control_character() => {
            let text = error.to_string();
            let message = ["\n\n  tip:", "\n\nUsage:", "\n\nFor more information"]
                .iter()
                .fold(text.as_str(), |text, section| text.split_once(section).map_or(text, |(before, _)| before));
            bail!("{}", message.trim_start_matches("error: ").trim_end())
        }
        Err(error) => error.exit(),
    }
}

/// Parses the process's arguments, and runs the command that they select.
pub fn run() -> anyhow::Result<ExitCode> {
    #[cfg(feature = "live")]
    if let Some(command) = extcap::ExtcapCommand::from_process_arguments() {
        return command.run();
    }
    match parse_arguments()? {
        Cli::Check(command) => command.run(),
        Cli::Dissect(command) => command.run(),
        Cli::Stats(command) => command.run(),
        #[cfg(feature = "live")]
        Cli::Watch(command) => command.run(),
        #[cfg(feature = "live")]
        Cli::Agent(command) => command.run(),
        #[cfg(feature = "live")]
        Cli::Dissector(command) => command.run(),
        #[cfg(feature = "live")]
        Cli::Manager(command) => command.run(),
        #[cfg(feature = "live")]
        Cli::Session(command) => command.run(),
        #[cfg(feature = "live")]
        Cli::Lab(command) => command.run(),
        #[cfg(all(feature = "live", target_os = "linux"))]
        Cli::Probe(command) => command.run(),
        #[cfg(all(feature = "live", unix))]
        Cli::Demo(command) => command.run(),
        Cli::List(command) => command.run(),
        Cli::Validate(command) => command.run(),
        Cli::Schema(command) => command.run(),
        Cli::Completions(command) => command.run(Cli::command()),
        Cli::Manual(command) => command.run(Cli::command()),
    }
}
