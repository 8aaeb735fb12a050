//! `slotwise session status`.

use std::process::ExitCode;

use super::client::{OperatorClient, SiteArgs};
use crate::args::format::FormatArgs;
use crate::runtime::block_on;
use crate::terminal::session_status::format_session;

#[derive(clap::Args)]
pub struct StatusCommand {
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    site: SiteArgs,
}

impl StatusCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let status = block_on(OperatorClient::from_environment(&self.site)?.fetch_status())?;
        self.output.print_value(&status, || format_session(&status))
    }
}
