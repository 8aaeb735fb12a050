//! The `session` commands that map directly to commands of the test runner.

use std::process::ExitCode;

use tests_engine::settings::NodeSelector;
use tests_engine::test_cases::OperatorCommand;

use super::client::{OperatorClient, SiteArgs};
use crate::args::test_cases::{parse_assignment, parse_role};

#[derive(clap::Subcommand)]
pub enum ControlCommand {
    /// Select the default test of `start` and `skip`
    Select {
        test: String,
        #[command(flatten)]
        site: SiteArgs,
    },
    /// Give roles to nodes, by address, end of address or name, for every test that starts later
    Bind {
        #[arg(value_name = "ROLE=NODE", required = true, value_parser = parse_role)]
        roles: Vec<(String, NodeSelector)>,
        #[command(flatten)]
        site: SiteArgs,
    },
    /// Let the first matching node take these roles again
    Unbind {
        #[arg(value_name = "ROLE", required = true)]
        roles: Vec<String>,
        #[command(flatten)]
        site: SiteArgs,
    },
    /// Set parameters, for every test that starts later
    Set {
        #[arg(value_name = "NAME=VALUE", required = true, value_parser = parse_assignment)]
        parameters: Vec<(String, String)>,
        #[command(flatten)]
        site: SiteArgs,
    },
    /// Start a test [default: the selected test]
    Start {
        test: Option<String>,
        /// Bind this role first
        #[arg(long = "role", value_name = "ROLE=NODE", value_parser = parse_role)]
        roles: Vec<(String, NodeSelector)>,
        #[command(flatten)]
        site: SiteArgs,
    },
    /// Skip a test [default: the selected test]
    Skip {
        test: Option<String>,
        #[command(flatten)]
        site: SiteArgs,
    },
    /// Restart the running or aborted test from its first step
    Restart(SiteArgs),
    /// Stop the running test
    Abort(SiteArgs),
}

impl ControlCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let to_bindings =
            |roles: Vec<_>| roles.into_iter().map(|(role, address)| OperatorCommand::Bind { role, address });
        let (site, commands) = match self {
            Self::Select { test, site } => (site, vec![OperatorCommand::Select { test }]),
            Self::Bind { roles, site } => (site, to_bindings(roles).collect()),
            Self::Unbind { roles, site } => {
                (site, roles.into_iter().map(|role| OperatorCommand::Unbind { role }).collect())
            }
            Self::Set { parameters, site } => (
                site,
                parameters.into_iter().map(|(parameter, value)| OperatorCommand::Set { parameter, value }).collect(),
            ),
            Self::Start { test, roles, site } => {
                (site, to_bindings(roles).chain([OperatorCommand::Start { test }]).collect())
            }
            Self::Skip { test, site } => (site, vec![OperatorCommand::Skip { test }]),
            Self::Restart(site) => (site, vec![OperatorCommand::Restart]),
            Self::Abort(site) => (site, vec![OperatorCommand::Abort]),
        };
        OperatorClient::from_environment(&site)?.run_commands(commands)
    }
}
