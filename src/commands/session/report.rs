//! `slotwise session report`. It works whether or not the session's manager is running.

use std::path::PathBuf;
use std::process::ExitCode;

use manager::StoreReader;
use manager::remote::protocol::RequestBody;
use manager::watch::list_state_files;

use super::client::{OperatorClient, SiteArgs};
use crate::args::report::ReportArgs;
use crate::output;

#[derive(clap::Args)]
pub struct ReportCommand {
    /// The state directory of `slotwise manager` or `slotwise watch` [default: ask the running manager]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    site: SiteArgs,
}

impl ReportCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Some(state) = &self.state else {
            return OperatorClient::from_environment(&self.site)?.write_report(RequestBody::Report, &self.report);
        };
        let reader = StoreReader::open(state)?.restrict_to_site(self.site.name());
        output::ensure_output_is_not_input(&list_state_files(state)?, self.report.output.as_deref())?;
        let (report, statistics) = reader.build_results()?;
        self.report
            .write_report(&report, || Ok(page::PageData { evidence: reader.read_evidence(&report)?, statistics }))
    }
}
