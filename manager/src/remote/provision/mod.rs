//! Creates and deletes sessions through RabbitMQ's management API.
//!
//! A session is a vhost named `NAME.ID`, and a user for each principal. All of its metadata is stored on the broker.

mod account;
mod definitions;

use std::collections::BTreeMap;
use std::str::FromStr;

use bus::management::ManagementClient;
use bus::topology::{FINISHED_EXCHANGE, FRAMES, ORGANISER_EXCHANGE, format_agent_queue};
use bus::{BrokerAddresses, Error, Name, Principal};
pub use definitions::Exchanges;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::account::Account;
use super::error::RemoteError;
use super::protocol::AgentSites;

/// Distinguishes a session's vhost from other vhosts on the broker.
const VHOST_DESCRIPTION: &str = "Slotwise session";

pub struct Provisioner {
    pub management: ManagementClient,
    pub exchanges: Exchanges,
}

/// The passwords of a session's principals.
pub struct Credentials {
    vhost: String,
    passwords: BTreeMap<Principal, String>,
    pub agent_sites: AgentSites,
}

/// `NAME`, or `NAME@SITE` for an agent that shares a site with others.
#[derive(Clone)]
pub struct AgentSpec {
    pub name: Name,
    pub site: Option<Name>,
}

impl AgentSpec {
    fn to_entry(&self) -> (Principal, Option<&Name>) {
        (Principal::Agent(self.name.clone()), self.site.as_ref())
    }
}

impl FromStr for AgentSpec {
    type Err = <Name as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, site) = text.split_once('@').map_or((text, None), |(name, site)| (name, Some(site)));
        Ok(Self { name: name.parse()?, site: site.map(str::parse).transpose()? })
    }
}

impl Credentials {
    pub fn principals(&self) -> impl Iterator<Item = &Principal> {
        self.passwords.keys()
    }

    /// `principal` must be one of [`Credentials::principals`].
    pub fn build_url(&self, principal: &Principal, addresses: &BrokerAddresses) -> String {
        addresses.build_url(
            &principal.user_name(&self.vhost),
            self.passwords.get(principal).map_or("", String::as_str),
            &self.vhost,
        )
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct SessionSummary {
    pub name: String,
    pub vhost: String,
    pub finished: bool,
    pub agents: Vec<String>,
}

#[derive(Deserialize)]
struct Vhost {
    name: String,
    description: Option<String>,
}

impl Provisioner {
    /// Creates the missing parts of a session. Returns the credentials of all its principals, existing and new.
    pub fn create_session(&self, name: &Name, agents: &[AgentSpec]) -> Result<Credentials, Error> {
        let vhost = match self.find_vhost(name)? {
            Some(vhost) => vhost,
            None => {
                let vhost = format!("{name}.{:08x}", rand::random::<u32>());
                self.management.put(&["vhosts", &vhost], &json!({"description": VHOST_DESCRIPTION}))?;
                vhost
            }
        };
        let services = [Principal::Dissector, Principal::Manager, Principal::Operator];
        let existing =
            services.into_iter().chain(self.list_accounts(&vhost)?.into_keys()).map(|principal| (principal, None));
        self.create_accounts(vhost, existing.chain(agents.iter().map(AgentSpec::to_entry)).collect(), false)
    }

    /// `is_f_interop` also permits the agent to declare the queues that F-Interop's own agent needs.
    pub fn add_agent(&self, session: &Name, agent: &AgentSpec, is_f_interop: bool) -> Result<Credentials, Error> {
        self.create_accounts(self.require_vhost(session)?, [agent.to_entry()].into(), is_f_interop)
    }

    /// The broker closes the agent's connections. The frames that it has sent are kept.
    pub fn revoke_agent(&self, session: &Name, agent: &Name) -> Result<(), Error> {
        let vhost = self.require_vhost(session)?;
        let mut accounts = self.list_accounts(&vhost)?;
        let account = accounts.remove(&Principal::Agent(agent.clone()));
        let account =
            account.ok_or_else(|| RemoteError::UnknownAgent { session: session.clone(), agent: agent.clone() })?;
        self.management.delete(&["users", &account.name])?;
        self.management.delete(&["queues", &vhost, &format_agent_queue(agent)])?;
        self.management.import_definitions(&definitions::build_topology(&vhost, &self.exchanges, &[]))?;
        self.publish_agent_sites(&vhost, &accounts).map(drop)
    }

    /// Whether the session of `credentials` is deleted, or is being deleted.
    pub fn is_deleted(&self, credentials: &Credentials) -> Result<bool, Error> {
        Ok(!self.list_accounts(&credentials.vhost)?.contains_key(&Principal::Dissector))
    }

    pub fn list_sessions(&self) -> Result<Vec<SessionSummary>, Error> {
        self.list_session_vhosts()?.into_iter().map(|(name, vhost)| self.build_summary(name, vhost)).collect()
    }

    pub fn get_summary(&self, session: &Name) -> Result<SessionSummary, Error> {
        self.build_summary(session.to_string(), self.require_vhost(session)?)
    }

    /// Returns the broker's latest message count of the frames stream, or `None` if that is 0 or unknown.
    pub fn count_stored_messages(&self, session: &SessionSummary) -> Result<Option<u64>, Error> {
        let stream = self.management.get::<Value>(&["queues", &session.vhost, FRAMES.queue])?;
        Ok(stream.and_then(|stream| stream["messages"].as_u64()).filter(|count| *count > 0))
    }

    /// Users are deleted first, so that an interrupted deletion leaves a session that can be deleted again.
    pub fn delete_session(&self, session: &SessionSummary) -> Result<(), Error> {
        for account in self.list_accounts(&session.vhost)?.values() {
            self.management.delete(&["users", &account.name])?;
        }
        self.management.delete(&["vhosts", &session.vhost])
    }

    /// Each of `principals` has its new site, or `None` to keep the current one.
    fn create_accounts(
        &self,
        vhost: String,
        principals: BTreeMap<Principal, Option<&Name>>,
        is_f_interop: bool,
    ) -> Result<Credentials, Error> {
        let agents: Vec<_> = principals.keys().filter_map(Principal::agent_name).collect();
        self.management.import_definitions(&definitions::build_topology(&vhost, &self.exchanges, &agents))?;
        let mut accounts = self.list_accounts(&vhost)?;
        let (mut users, mut permissions, mut topic_permissions, mut passwords) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
        for (principal, site) in principals {
            let existing = accounts.get(&principal);
            let (mut account, password) =
                Account::from_secret(principal.user_name(&vhost), existing, is_f_interop, self.management.password());
            if let Some(site) = site.map(Name::as_str).or_else(|| existing?.site()) {
                account.set_site(site);
            }
            if existing.is_some_and(|existing| existing.password_hash != account.password_hash) {
                tracing::warn!("the administrator's password has changed, so the {principal} has a new URL");
            }
            let (resource_permissions, key_permissions) =
                definitions::build_permissions(&vhost, &principal, account.is_f_interop(), &self.exchanges);
            users.push(account.clone());
            accounts.insert(principal.clone(), account);
            permissions.push(resource_permissions);
            topic_permissions.extend(key_permissions);
            passwords.insert(principal, password);
        }
        // Topic permissions only restrict, so they must exist before the permissions that they restrict.
        self.management.import_definitions(&json!({"users": users, "topic_permissions": topic_permissions}))?;
        self.management.import_definitions(&json!({"permissions": permissions}))?;
        Ok(Credentials { agent_sites: self.publish_agent_sites(&vhost, &accounts)?, vhost, passwords })
    }

    fn publish_agent_sites(&self, vhost: &str, accounts: &BTreeMap<Principal, Account>) -> Result<AgentSites, Error> {
        let agents =
            accounts.iter().filter_map(|(principal, account)| Some((principal.agent_name()?.as_str(), account)));
        let agent_sites = AgentSites(
            agents.map(|(name, account)| (name.to_owned(), account.site().unwrap_or(name).to_owned())).collect(),
        );
        self.management.publish_message(vhost, ORGANISER_EXCHANGE, &json!(agent_sites))?;
        Ok(agent_sites)
    }

    fn build_summary(&self, name: String, vhost: String) -> Result<SessionSummary, Error> {
        let finished = self.management.get::<Value>(&["exchanges", &vhost, FINISHED_EXCHANGE])?.is_some();
        let agents =
            self.list_accounts(&vhost)?.into_keys().filter_map(|principal| principal.agent_name().map(Name::to_string));
        Ok(SessionSummary { name, finished, agents: agents.collect(), vhost })
    }

    fn list_accounts(&self, vhost: &str) -> Result<BTreeMap<Principal, Account>, Error> {
        let users = self.management.list::<Account>(&["users"])?;
        Ok(users
            .into_iter()
            .filter_map(|account| Some((Principal::from_user_name(&account.name, vhost)?, account)))
            .collect())
    }

    /// Returns the vhost of each session, by session name.
    fn list_session_vhosts(&self) -> Result<BTreeMap<String, String>, Error> {
        let vhosts = self.management.list::<Vhost>(&["vhosts"])?.into_iter();
        let session_vhosts = vhosts.filter(|vhost| vhost.description.as_deref() == Some(VHOST_DESCRIPTION));
        Ok(session_vhosts.filter_map(|vhost| Some((vhost.name.split_once('.')?.0.to_owned(), vhost.name))).collect())
    }

    fn find_vhost(&self, session: &Name) -> Result<Option<String>, Error> {
        Ok(self.list_session_vhosts()?.remove(session.as_str()))
    }

    fn require_vhost(&self, session: &Name) -> Result<String, Error> {
        self.find_vhost(session)?.ok_or_else(|| RemoteError::UnknownSession(session.clone()).into())
    }
}
