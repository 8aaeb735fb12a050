//! Decides what a participant may see and do. A participant is an agent's principal, and has one site.

use bus::messages::BrokerMessage;
use bus::{Error, Name, OutgoingMessage};
use tests_engine::Settings;
use tests_engine::test_cases::{OperatorCommand, Prompt, PromptKind, ScopedCommand};

use super::ConnectedManager;
use super::protocol::RequestBody;
use super::requester::Requester;
use crate::evaluator::SessionEvaluator;
use crate::{RejectionReason, SnifferHealth, SnifferState};

impl ConnectedManager<'_> {
    /// Sets the site of an agent's request. Fails if `requester` may not send `body`.
    pub(super) fn authorize_request(
        &self,
        requester: &mut Requester,
        body: &RequestBody,
    ) -> Result<(), RejectionReason> {
        let (agent_sites, requested_site) = (&self.checkpoint.agent_sites.0, requester.site.take());
        let Some(agent) = &requester.agent else {
            let is_known = |site: &String| {
                agent_sites.values().any(|known| known == site) || self.manager.session.lock().has_site(site)
            };
            requester.site = requested_site.clone().filter(|site| site.parse::<Name>().is_ok() && is_known(site));
            return requested_site
                .filter(|_| requester.site.is_none())
                .map_or(Ok(()), |site| Err(RejectionReason::UnknownSite(site)));
        };
        let site = agent_sites.get(agent).ok_or(RejectionReason::UnknownAgent)?;
        requester.site = Some(site.clone());
        match body {
            _ if requested_site.is_some_and(|requested| requested != *site) => {
                Err(RejectionReason::OtherSite(site.clone()))
            }
            RequestBody::Finish | RequestBody::Settings { replace: true, .. } => Err(RejectionReason::OperatorOnly),
            _ => Ok(()),
        }
    }

    /// An answer from a site is for a prompt that the site may see, even if its test was started without a site.
    pub(super) fn scope_command(
        &self,
        command: OperatorCommand,
        site: Option<&str>,
    ) -> Result<ScopedCommand, RejectionReason> {
        let (OperatorCommand::Answer { prompt, yes }, Some(site)) = (&command, site) else {
            return Ok(ScopedCommand { command, site: site.map(str::to_owned) });
        };
        let open_prompt = self.list_prompts(site).into_iter().find(|open| prompt.is_none_or(|id| id == open.id));
        let open_prompt = open_prompt.ok_or(RejectionReason::NoOpenPrompt)?;
        Ok(OperatorCommand::Answer { prompt: Some(open_prompt.id), yes: *yes }.into())
    }

    /// The open prompts that `site` may see.
    pub(super) fn list_prompts(&self, site: &str) -> Vec<Prompt> {
        let prompts = self.manager.session.lock().test_status().running.into_iter().filter_map(|test| test.prompt);
        prompts.filter(|prompt| self.is_prompt_visible(prompt, site)).collect()
    }

    /// A prompt of an unknown site may be for anybody, but it is not shown if it could name another site's node.
    pub(super) fn is_prompt_visible(&self, prompt: &Prompt, site: &str) -> bool {
        let is_only_site = || self.checkpoint.agent_sites.0.values().all(|known| known == site);
        let is_anonymous = prompt.roles.is_empty() && prompt.kind == PromptKind::Stimulus;
        !self.is_replaying && prompt.site.as_ref().map_or_else(|| is_anonymous || is_only_site(), |name| name == site)
    }

    /// Sends `message` to each agent whose site `is_receiver` accepts.
    pub(super) async fn send_to_sites(
        &mut self,
        message: &impl BrokerMessage,
        is_receiver: impl Fn(&Self, &str) -> bool,
    ) -> Result<(), Error> {
        let agents = self.checkpoint.agent_sites.0.iter().filter(|(_, site)| is_receiver(self, site));
        for agent in agents.map(|(agent, _)| agent.clone()).collect::<Vec<_>>() {
            self.publisher.send(OutgoingMessage::new(message)?.to_agent(&agent)).await?;
        }
        Ok(())
    }

    /// Runs `read` on the evaluation of only `site`. Creating that takes long, so it must not block the heartbeats.
    pub(super) async fn read_site<T: Send + 'static>(
        &self,
        site: &str,
        read: impl FnOnce(&SessionEvaluator) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (session, site) = (self.manager.session.clone(), site.to_owned());
        let task = tokio::task::spawn_blocking(move || session.lock().open_site(&site).map(read));
        Ok(task.await.map_err(Error::from_local)??)
    }

    pub(super) async fn open_followed_sites(&self) -> Result<(), Error> {
        for site in &self.checkpoint.followed_sites {
            self.read_site(site, |_| ()).await?;
        }
        Ok(())
    }

    /// The registered agents that have sent nothing.
    pub(super) fn list_missing_agents(&self) -> impl Iterator<Item = SnifferHealth> {
        let missing = self
            .checkpoint
            .agent_sites
            .0
            .iter()
            .filter(|(name, _)| self.checkpoint.agents.iter().all(|agent| agent.name != **name));
        missing.map(|(name, site)| SnifferHealth {
            name: name.clone(),
            site: site.clone(),
            state: SnifferState::Waiting,
            ..SnifferHealth::default()
        })
    }

    pub(super) fn update_agents(&self) {
        let agents = self.checkpoint.agents.iter().cloned().chain(self.list_missing_agents()).collect();
        self.manager.session.lock().set_agents(agents);
    }
}

/// Settings for one site can contain only keys, PSKs and contexts. The other settings have scopes of their own.
pub(super) fn scope_settings(mut settings: Settings, site: Option<&str>) -> Result<Settings, RejectionReason> {
    let Some(site) = site else { return Ok(settings) };
    let config = std::mem::take(&mut settings.dissector);
    if settings != Settings::default() || config.trailer.is_some() || config.reveal_keys {
        return Err(RejectionReason::SiteSettings);
    }
    Ok(Settings { dissector: config.restrict_to_site(site), ..settings })
}
