//! `slotwise session serve`: the dissector and the manager in one process.

use std::process::ExitCode;

use bus::{Broker, Name, Principal};
use manager::remote::provision::AgentSpec;
use tokio::sync::oneshot;

use super::credentials::CredentialArgs;
use crate::commands::dissector::DissectorCommand;
use crate::commands::manager::ManagerCommand;
use crate::environment;
use crate::runtime::{block_on, run_until_stopped};
use crate::terminal::console::Console;

#[derive(clap::Args)]
pub struct ServeCommand {
    /// The session's name
    name: Name,
    /// Create this agent, and print the commands for the participants and the operator; may be repeated
    #[arg(long = "agent", value_name = "NAME[@SITE]")]
    agents: Vec<AgentSpec>,
    #[command(flatten)]
    credential_args: CredentialArgs,
    #[command(flatten)]
    dissector: DissectorCommand,
    #[command(flatten)]
    manager: ManagerCommand,
}

impl ServeCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Console::open()?;
        let provisioner = environment::load_provisioner()?;
        let addresses = environment::load_local_addresses(&provisioner)?;
        let is_printed = |principal: &Principal| {
            !self.agents.is_empty() && matches!(principal, Principal::Operator | Principal::Agent(_))
        };
        let create_session = || provisioner.create_session(&self.name, &self.agents);
        let credentials = self.credential_args.issue_urls(&provisioner, &self.name, is_printed, create_session)?;
        let build_broker = |principal| {
            let url = credentials.build_url(&principal, &addresses);
            anyhow::Ok(Broker::new(url.parse()?, environment::load_ca_certificate()?)?)
        };
        let (dissector_broker, manager_broker) =
            (build_broker(Principal::Dissector)?, build_broker(Principal::Manager)?);
        let (sender, dissector_result) = oneshot::channel();
        std::thread::spawn(move || sender.send(block_on(self.dissector.run_service(dissector_broker))));
        let result = run_until_stopped(async {
            tokio::select! {
                result = self.manager.run_service(manager_broker) => result,
                result = dissector_result => result?,
            }
        });
        if result.is_err() && provisioner.is_deleted(&credentials).unwrap_or(false) {
            anstream::eprintln!("session {} was deleted", self.name);
            return Ok(ExitCode::SUCCESS);
        }
        result
    }
}
