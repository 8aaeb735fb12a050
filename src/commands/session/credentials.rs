//! The output of `session create` and `session add-agent`: each principal's URL.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use bus::{Name, Principal};
use manager::remote::protocol::AgentSites;
use manager::remote::provision::{Credentials, Provisioner};
use manager::secure_fs;
use serde_json::json;

use crate::args::format::FormatArgs;
use crate::environment;
use crate::output::format_write_error;

#[derive(clap::Args)]
pub struct CredentialArgs {
    /// The broker's address for agents: [amqps://]HOST[:PORT], with commas between cluster nodes
    /// [default: as in AMQP_URL]
    #[arg(long, value_name = "PUBLIC_ADDRESS")]
    host: Option<String>,
    /// Also write each principal's URL to a file in DIR that only you can read
    #[arg(long, value_name = "DIR")]
    credentials: Option<PathBuf>,
    #[command(flatten)]
    output: FormatArgs,
}

impl CredentialArgs {
    /// Calls `create_accounts` only if the addresses are valid, and prints the URLs that `is_printed` selects.
    pub fn issue_urls(
        &self,
        provisioner: &Provisioner,
        session: &Name,
        is_printed: impl Fn(&Principal) -> bool,
        create_accounts: impl FnOnce() -> Result<Credentials, bus::Error>,
    ) -> anyhow::Result<Credentials> {
        let local = environment::load_local_addresses(provisioner)?;
        let public =
            self.host.as_deref().map(|host| local.parse_public_address(host)).transpose().context("invalid --host")?;
        let ca_variable = environment::load_ca_certificate()?.map(|pem| environment::format_ca_variable(&pem));
        let credentials = create_accounts()?;
        if provisioner.get_summary(session)?.finished {
            anstream::eprintln!(
                "session {session} is finished: new frames count only after another `slotwise session finish`. For \
                 an empty session, use another name or delete this one"
            );
        }
        let build_entry = |principal: &Principal| {
            let addresses = public.as_ref().filter(|_| matches!(principal, Principal::Agent(_))).unwrap_or(&local);
            (principal.clone(), credentials.build_url(principal, addresses))
        };
        let urls: BTreeMap<Principal, String> = credentials.principals().map(build_entry).collect();
        if let Some(directory) = &self.credentials {
            write_url_files(directory, &urls)?;
        }
        let mut json = json!({"name": session.as_str(), "agents": {}});
        for (principal, url) in &urls {
            match principal {
                Principal::Agent(name) => json["agents"][name.as_str()] = json!(url),
                service => json[service.to_string()] = json!(url),
            }
        }
        _ = self.output.print_value(&json, || {
            let commands = urls.iter().filter(|(principal, _)| is_printed(principal)).map(|(principal, url)| {
                let ca_variable = ca_variable.as_ref().filter(|_| url.starts_with("amqps:"));
                let assignments =
                    format!("{}AMQP_URL='{url}'", ca_variable.map_or_default(|value| format!("AMQP_CA='{value}' ")));
                format_shell_command(session, principal, &assignments, &credentials.agent_sites)
            });
            commands.collect::<Vec<_>>().join("\n")
        })?;
        Ok(credentials)
    }
}

fn format_shell_command(session: &Name, principal: &Principal, assignment: &str, agent_sites: &AgentSites) -> String {
    match principal {
        Principal::Dissector => format!(
            "# The two services. `slotwise session serve {session} --state {session}-manager` runs both.\n\
             {assignment} slotwise dissector\n"
        ),
        Principal::Manager => format!("{assignment} slotwise manager --state {session}-manager\n"),
        Principal::Operator => format!(
            "# The operator, for `slotwise session status`, `start`, `finish` and similar commands:\n\
             export {assignment}\n"
        ),
        Principal::Agent(name) => {
            let site = agent_sites.0.get(name.as_str()).filter(|site| *site != name.as_str());
            format!(
                "# For {name} only. Replace SOURCE with a sniffer or a capture file:\n\
                 {assignment} slotwise agent --name {name}{} --state {session}-{name} SOURCE\n",
                site.map_or_default(|site| format!(" --site {site}"))
            )
        }
    }
}

fn write_url_files(directory: &Path, urls: &BTreeMap<Principal, String>) -> anyhow::Result<()> {
    secure_fs::create_directory(directory)?;
    for (principal, url) in urls {
        let path = directory.join(format!("{principal}.url").replace(' ', "-"));
        let mut file = secure_fs::open_for_append(&path)?;
        secure_fs::truncate_file(&path, 0)
            .and_then(|()| writeln!(file, "{url}"))
            .with_context(|| format_write_error(&path))?;
    }
    Ok(())
}
