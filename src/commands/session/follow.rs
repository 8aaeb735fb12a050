//! `slotwise session follow`.

use std::process::ExitCode;

use manager::EventKind;
use manager::remote::client::EventSubscription;
use tests_engine::test_cases::TestEvent;

use super::client::{OperatorClient, SiteArgs};
use crate::args::format::{FormatArgs, OutputFormat};
use crate::output;
use crate::runtime::block_on;
use crate::terminal::session_status::{format_prompt, format_session};

#[derive(clap::Args)]
pub struct FollowCommand {
    #[command(flatten)]
    output: FormatArgs,
}

impl FollowCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        block_on(print_events(OperatorClient::from_environment(&SiteArgs { site: None })?, self.output.format))
    }
}

async fn print_events(mut client: OperatorClient, format: OutputFormat) -> anyhow::Result<ExitCode> {
    let mut events = EventSubscription::open(&client.broker).await?;
    let status = client.fetch_status().await?;
    anstream::eprint!("{}", format_session(&status));
    if status.finished {
        return Ok(status.verdict.exit_status().into());
    }
    loop {
        let event = events.next().await?;
        match (format, &event.kind) {
            (OutputFormat::Json, _) => {
                output::print_text(&format!("{}\n", frame::escape::escape_json(&serde_json::to_string(&event)?)))?;
            }
            (OutputFormat::Text, EventKind::Test(TestEvent::Prompt(prompt))) => {
                output::print_text(&format_prompt(prompt))?;
            }
            (OutputFormat::Text, EventKind::Epoch) => {
                client.console.print_line("the evaluation restarts from the first frame");
            }
            (OutputFormat::Text, kind) => client.console.print_event(kind),
        }
        if let EventKind::Finished { verdict } = event.kind {
            // The verdict of a site can include runs whose site was unknown when they started.
            let verdict = if status.site.is_some() { client.fetch_status().await?.verdict } else { verdict };
            return Ok(verdict.exit_status().into());
        }
    }
}
