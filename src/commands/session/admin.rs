//! The `session` commands that need the broker administrator's credentials.

use std::process::ExitCode;

use anyhow::bail;
use bus::Name;
use manager::remote::provision::{AgentSpec, Provisioner, SessionSummary};

use super::credentials::CredentialArgs;
use crate::args::format::FormatArgs;
use crate::environment;
use crate::terminal::console::Console;

#[derive(clap::Subcommand)]
pub enum AdminCommand {
    /// Create a session, or print the URLs of an existing session
    Create {
        name: Name,
        /// The name of a participant's agent, with the site that it shares with others; may be repeated
        #[arg(long = "agent", value_name = "NAME[@SITE]")]
        agents: Vec<AgentSpec>,
        #[command(flatten)]
        credential_args: CredentialArgs,
    },
    /// List the broker's sessions
    List(FormatArgs),
    /// Delete a session's frames, packets and users from the broker
    Delete {
        name: Name,
        /// Delete the session even if it is not finished
        #[arg(long)]
        force: bool,
    },
    /// Add an agent to a session
    AddAgent {
        session: Name,
        #[arg(value_name = "AGENT[@SITE]")]
        agent: AgentSpec,
        /// Permit the agent to declare queues, which F-Interop's serial agent needs
        #[arg(long)]
        f_interop: bool,
        #[command(flatten)]
        credential_args: CredentialArgs,
    },
    /// Revoke an agent's access to a session; the frames that it has sent are kept
    Revoke { session: Name, agent: Name },
}

impl AdminCommand {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Console::open()?;
        let provisioner = &environment::load_provisioner()?;
        match self {
            Self::Create { name, agents, credential_args } => {
                credential_args.issue_urls(
                    provisioner,
                    &name,
                    |_| true,
                    || provisioner.create_session(&name, &agents),
                )?;
                Ok(ExitCode::SUCCESS)
            }
            Self::AddAgent { session, agent, f_interop, credential_args } => {
                credential_args.issue_urls(
                    provisioner,
                    &session,
                    |_| true,
                    || provisioner.add_agent(&session, &agent, f_interop),
                )?;
                Ok(ExitCode::SUCCESS)
            }
            Self::List(format) => {
                let sessions = provisioner.list_sessions()?;
                format.print_value(&sessions, || sessions.iter().map(format_summary).collect())
            }
            Self::Delete { name, force } => delete_session(provisioner, &name, force),
            Self::Revoke { session, agent } => {
                provisioner.revoke_agent(&session, &agent)?;
                anstream::eprintln!("revoked the access of agent {agent} to session {session}");
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

fn format_summary(session: &SessionSummary) -> String {
    let state = if session.finished { "finished" } else { "open" };
    format!("{:20}  {state:8}  {}\n", session.name, format_agents(session))
}

fn format_agents(session: &SessionSummary) -> String {
    match session.agents.as_slice() {
        [] => "no agents".to_owned(),
        [agent] => format!("agent {agent}"),
        agents => format!("agents {}", agents.join(", ")),
    }
}

fn delete_session(provisioner: &Provisioner, name: &Name, force: bool) -> anyhow::Result<ExitCode> {
    let session = provisioner.get_summary(name)?;
    let message_count = provisioner.count_stored_messages(&session)?;
    let size = message_count.map(|count| format!(" (about {count} messages)")).unwrap_or_default();
    let contents =
        format!("every frame on the broker{size} and the URLs of its services and {}", format_agents(&session));
    if !session.finished && !force {
        bail!(
            "session {name} is not finished. Deleting it would lose {contents}, including frames that are not yet \
             evaluated. Run `slotwise session finish` first, or add --force"
        );
    }
    provisioner.delete_session(&session)?;
    anstream::eprintln!("deleted session {name}, with {contents}; the manager's state directory is kept");
    Ok(ExitCode::SUCCESS)
}
