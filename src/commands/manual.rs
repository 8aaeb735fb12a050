//! `slotwise manual`, which writes the manual pages for a package.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use crate::output;

#[derive(clap::Args)]
pub struct ManualCommand {
    /// The output directory
    directory: PathBuf,
}

impl ManualCommand {
    pub fn run(self, cli: clap::Command) -> anyhow::Result<ExitCode> {
        clap_mangen::generate_to(cli, &self.directory).with_context(|| output::format_write_error(&self.directory))?;
        Ok(ExitCode::SUCCESS)
    }
}
