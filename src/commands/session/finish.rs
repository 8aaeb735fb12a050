//! `slotwise session finish`.

use std::process::ExitCode;

use bus::Principal;
use manager::remote::protocol::RequestBody;

use super::client::{OperatorClient, SiteArgs};
use crate::args::report::ReportArgs;
use crate::environment;

#[derive(clap::Args)]
pub struct FinishCommand {
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    site: SiteArgs,
}

impl FinishCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let broker = environment::load_broker(&Principal::Operator)?;
        OperatorClient::new(broker, &self.site)?.write_report(RequestBody::Finish, &self.report)
    }
}
