//! `slotwise session settings`.

use std::process::ExitCode;

use manager::remote::protocol::RequestBody;

use super::client::{OperatorClient, SiteArgs, extract_status};
use crate::args::settings::SettingsArgs;
use crate::output;
use crate::runtime::block_on;
use crate::terminal::session_status::format_session;

#[derive(clap::Args)]
pub struct SettingsCommand {
    /// Remove the settings of earlier `session settings` commands; the manager's own settings are kept
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    site: SiteArgs,
}

impl SettingsCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let client = OperatorClient::from_environment(&self.site)?;
        let request =
            RequestBody::Settings { settings: Box::new(self.settings.load_settings()?), replace: self.replace };
        let status = extract_status(block_on(client.send_request(request))?)?;
        output::print_text(&format_session(&status))?;
        Ok(ExitCode::SUCCESS)
    }
}
