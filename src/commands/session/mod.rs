//! `slotwise session`.

mod admin;
mod answer;
mod client;
mod control;
mod credentials;
mod export;
mod finish;
mod follow;
mod report;
mod serve;
mod settings;
mod status;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum SessionCommand {
    #[command(flatten)]
    Admin(admin::AdminCommand),
    /// Run a session's dissector and manager in the foreground; create the session if it does not exist
    Serve(Box<serve::ServeCommand>),
    /// Show the agents, the current verdict and the open prompt
    Status(status::StatusCommand),
    /// Add settings, such as a missing key, and evaluate the session again from its first frame
    Settings(Box<settings::SettingsCommand>),
    #[command(flatten)]
    Control(control::ControlCommand),
    /// Answer the open prompt
    Answer(answer::AnswerCommand),
    /// Print findings, prompts and verdicts as they occur, until the session finishes
    Follow(follow::FollowCommand),
    /// Wait until all published frames are evaluated, and print the report
    Finish(finish::FinishCommand),
    /// Print the report of a stored or running session
    Report(report::ReportCommand),
    /// Write a stored session's frames as pcapng
    Export(export::ExportCommand),
}

impl SessionCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Admin(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Settings(command) => command.run(),
            Self::Control(command) => command.run(),
            Self::Answer(command) => command.run(),
            Self::Follow(command) => command.run(),
            Self::Finish(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Export(command) => command.run(),
        }
    }
}
