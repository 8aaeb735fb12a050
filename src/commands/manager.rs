//! `slotwise manager`.

use std::path::PathBuf;
use std::process::ExitCode;

use bus::{Broker, Principal};
use manager::remote::Manager;
use manager::{Session, SharedSession};
use tests_engine::test_cases::Runner;

use crate::args::page::PageArgs;
use crate::args::settings::SettingsArgs;
use crate::args::test_cases::TestArgs;
use crate::environment;
use crate::runtime::run_until_stopped;
use crate::terminal::console::Console;

#[derive(clap::Args)]
pub struct ManagerCommand {
    /// The directory for the session's packets, steps and verdicts
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    #[command(flatten)]
    page: PageArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    tests: TestArgs,
}

impl ManagerCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Console::open()?;
        run_until_stopped(self.run_service(environment::load_broker(&Principal::Manager)?))
    }

    pub async fn run_service(self, broker: Broker) -> anyhow::Result<!> {
        let settings = self.settings.load_settings()?;
        let mut plan = self.tests.load_plan(&settings)?;
        plan.includes_built_in_tests = true;
        // An invalid test must stop the manager before `plan` is published, because the stream keeps it permanently.
        Runner::new_driven(&plan)?;
        let session = SharedSession::new(Session::open(&self.state, &settings)?);
        let (server, page_requests) = self.page.bind_server(session.clone())?;
        tokio::spawn(server.run());
        let exchange = environment::load_finterop_exchange()?;
        Manager { broker, session, settings, plan, exchange, page_requests }.run().await?
    }
}
