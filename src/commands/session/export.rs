//! `slotwise session export`. It works whether or not the session's manager is running.

use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use manager::StoreReader;
use manager::watch::list_state_files;

use super::client::SiteArgs;
use crate::output;

#[derive(clap::Args)]
pub struct ExportCommand {
    /// The state directory of `slotwise manager` or `slotwise watch`
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// The pcapng file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    site: SiteArgs,
}

impl ExportCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let output_file = Some(self.output.as_path()).filter(|path| *path != Path::new("-"));
        let reader = StoreReader::open(&self.state)?.restrict_to_site(self.site.name());
        output::ensure_output_is_not_input(&list_state_files(&self.state)?, output_file)?;
        match reader.export_pcapng(BufWriter::new(output::create_writer(output_file)?)) {
            Err(manager::Error::Export(error)) => output::ignore_broken_pipe(Err(error))?,
            result => result?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
