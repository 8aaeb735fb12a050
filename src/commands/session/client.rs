//! The requests of the operator's `session` commands, with timeouts and progress messages.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use bus::{Broker, Name};
use manager::remote::client;
use manager::remote::protocol::{RequestBody, ResponseBody, SessionStatus};
use tests_engine::report::TerminalEscaped;
use tests_engine::test_cases::OperatorCommand;

use crate::args::report::ReportArgs;
use crate::runtime::block_on;
use crate::terminal::console::Console;
use crate::terminal::session_status::format_tests;
use crate::{environment, output};

/// Applies to status requests and commands.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The time without a reply after which a waiting message is printed.
const WAIT_MESSAGE_DELAY: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct SiteArgs {
    /// Apply to this site only, and show nothing of the others. An agent's URL always applies to its own site
    #[arg(long, value_name = "NAME")]
    pub site: Option<Name>,
}

impl SiteArgs {
    pub fn name(&self) -> Option<&str> {
        self.site.as_ref().map(Name::as_str)
    }
}

pub struct OperatorClient {
    pub broker: Broker,
    pub site: Option<String>,
    pub console: Console,
}

impl OperatorClient {
    pub fn from_environment(site: &SiteArgs) -> anyhow::Result<Self> {
        Self::new(environment::load_client_broker()?, site)
    }

    pub fn new(broker: Broker, site: &SiteArgs) -> anyhow::Result<Self> {
        Ok(Self { broker, site: site.name().map(str::to_owned), console: Console::open()? })
    }

    /// Sends `commands` in order, and prints the status of the tests after the last one.
    pub fn run_commands(&self, commands: Vec<OperatorCommand>) -> anyhow::Result<ExitCode> {
        let mut status_text = String::new();
        for command in commands {
            status_text = format_tests(&block_on(self.send_request_with_timeout(RequestBody::Command(command)))?.tests);
        }
        output::print_text(&status_text).map(|()| ExitCode::SUCCESS)
    }

    pub async fn fetch_status(&self) -> anyhow::Result<SessionStatus> {
        self.send_request_with_timeout(RequestBody::Status).await
    }

    /// Sends `request`, which returns a report, and writes that report.
    pub fn write_report(&self, request: RequestBody, report_args: &ReportArgs) -> anyhow::Result<ExitCode> {
        let fetch_page_data = || match block_on(self.send_request(RequestBody::Evidence))? {
            ResponseBody::Evidence { packets, statistics } => {
                Ok(page::PageData { evidence: packets, statistics: *statistics })
            }
            other => Err(to_response_error(other)),
        };
        match block_on(self.send_request(request))? {
            ResponseBody::Report { report } => report_args.write_report(&report, fetch_page_data),
            other => Err(to_response_error(other)),
        }
    }

    /// Waits for the response without a timeout.
    pub async fn send_request(&self, request: RequestBody) -> anyhow::Result<ResponseBody> {
        let mut response = std::pin::pin!(client::send_request(&self.broker, self.site.as_deref(), request));
        if let Ok(response) = tokio::time::timeout(WAIT_MESSAGE_DELAY, &mut response).await {
            return Ok(response?);
        }
        anstream::eprintln!("waiting for the session's dissector and manager");
        Ok(response.await?)
    }

    async fn send_request_with_timeout(&self, request: RequestBody) -> anyhow::Result<SessionStatus> {
        let hint = match request {
            RequestBody::Command(_) => {
                "check that the manager and the dissector are running. The command may still take effect later"
            }
            _ => "check that the manager is running",
        };
        let response = tokio::time::timeout(REQUEST_TIMEOUT, self.send_request(request)).await;
        extract_status(response.map_err(|_| anyhow!("no reply within {} s: {hint}", REQUEST_TIMEOUT.as_secs()))??)
    }
}

pub fn extract_status(response: ResponseBody) -> anyhow::Result<SessionStatus> {
    match response {
        ResponseBody::Status(status) => Ok(*status),
        other => Err(to_response_error(other)),
    }
}

/// Converts a rejection, or a `response` of an unexpected type, to an error.
fn to_response_error(response: ResponseBody) -> anyhow::Error {
    match response {
        ResponseBody::Rejected { reason } => anyhow!("{}", TerminalEscaped(&reason)),
        _ => anyhow!("the manager's reply does not match the request"),
    }
}
