//! Handles requests from the operator, the participants and the organiser.

use bus::messages::{Control, DecodeError, StimulusPerformed};
use bus::topology::ORGANISER_EXCHANGE;
use bus::{Delivery, Error, Name, Principal};
use tests_engine::test_cases::{OperatorCommand, Prompt, PromptKind, ScopedCommand};

use super::ConnectedManager;
use super::engine_config::split_settings;
use super::finterop_adapter::COMMAND_ID_PREFIX;
use super::protocol::{Request, RequestBody, ResponseBody};
use super::requester::Requester;
use super::sites::scope_settings;
use super::submitted::SubmittedCommand;
use crate::finterop::{InboundMessage, OutboundMessage};
use crate::{RejectionReason, StoreReader};

/// Bounds the commands that accumulate while the dissector is down.
const MAX_PENDING_COMMANDS: usize = 100;
/// A forwarded request must stay under the broker's size limit, or each redelivery would close the connection.
const MAX_REQUEST_BYTES: usize = 1 << 20;

impl ConnectedManager<'_> {
    pub(super) async fn handle_request_delivery(&mut self, delivery: &Delivery) -> Result<(), Error> {
        if let Err(error) = self.dispatch_request(delivery).await? {
            self.record_rejected_message(delivery, "in the requests queue", error).await?;
        }
        // The request must be redelivered after a crash until the broker has confirmed the resulting messages.
        self.publisher.wait_for_all_confirms().await?;
        delivery.acknowledge().await
    }

    async fn dispatch_request(&mut self, delivery: &Delivery) -> Result<Result<(), DecodeError>, Error> {
        let error = match (delivery.topic_routing_key(&self.manager.exchange), &delivery.sender) {
            _ if delivery.body().len() > MAX_REQUEST_BYTES => DecodeError::LimitExceeded(MAX_REQUEST_BYTES, "bytes"),
            (Some(routing_key), _) => match InboundMessage::decode(routing_key, delivery.body()) {
                Ok(message) => return self.handle_finterop_message(message, delivery).await.map(Ok),
                Err(error) => error,
            },
            (None, Some(Principal::Agent(agent))) if delivery.has_type::<StimulusPerformed>() => {
                match delivery.decode() {
                    Ok(performed) => return self.handle_stimulus_performed(agent, performed).await.map(Ok),
                    Err(error) => error,
                }
            }
            (None, Some(sender @ (Principal::Operator | Principal::Agent(_)))) => match delivery.decode::<Request>() {
                Ok(Request { id, .. }) if id.len() > Request::MAX_ID_BYTES => {
                    DecodeError::LimitExceeded(Request::MAX_ID_BYTES, "bytes per id")
                }
                Ok(Request { id, body, site }) => {
                    let requester = Requester { request_id: id, agent: sender.agent_name().map(Name::to_string), site };
                    return self.handle_request(requester, body).await.map(Ok);
                }
                Err(error) => error,
            },
            (None, None) if delivery.topic_routing_key(ORGANISER_EXCHANGE).is_some() => {
                match serde_json::from_slice(delivery.body()) {
                    Ok(agent_sites) => {
                        self.checkpoint.agent_sites = agent_sites;
                        self.update_agents();
                        return self.save_checkpoint().map(Ok);
                    }
                    Err(error) => error.into(),
                }
            }
            (None, _) => DecodeError::Unexpected,
        };
        Ok(Err(error))
    }

    async fn handle_request(&mut self, mut requester: Requester, body: RequestBody) -> Result<(), Error> {
        let result = match self.authorize_request(&mut requester, &body) {
            Ok(()) => self.execute_request(&requester, body).await?,
            rejection => rejection,
        };
        match result {
            Ok(()) => Ok(()),
            Err(reason) => self.send_reply(&requester, ResponseBody::Rejected { reason: reason.to_string() }).await,
        }
    }

    async fn execute_request(
        &mut self,
        requester: &Requester,
        body: RequestBody,
    ) -> Result<Result<(), RejectionReason>, Error> {
        let (id, site) = (requester.to_string(), requester.site.as_deref());
        self.checkpoint.followed_sites.extend(requester.agent.as_ref().and(requester.site.clone()));
        match body {
            RequestBody::Status => self.send_status(requester).await?,
            RequestBody::Command(_) if self.checkpoint.find_command_result(&id).is_some() => {
                self.complete_command(id, Ok(())).await?
            }
            RequestBody::Command(command) => {
                return match self.scope_command(command, site) {
                    Ok(command) => self.submit_command(&id, command).await,
                    Err(reason) => Ok(Err(reason)),
                };
            }
            RequestBody::Settings { settings, replace } => {
                let (dissector_config, engine_config) = match scope_settings(*settings, site) {
                    Ok(settings) => split_settings(&settings, None)?,
                    Err(reason) => return Ok(Err(reason)),
                };
                self.send(&Control::Settings { id, replace, dissector_config, engine_config }).await?;
            }
            RequestBody::Finish => self.send(&Control::Finish { id }).await?,
            RequestBody::Report => self.send_report(requester).await?,
            RequestBody::Evidence => self.send_evidence(requester).await?,
        }
        Ok(Ok(()))
    }

    /// A script may confirm a stimulus. It may not answer a verify prompt, because that answer is a verdict.
    async fn handle_stimulus_performed(
        &mut self,
        agent: &Name,
        StimulusPerformed { prompt_id }: StimulusPerformed,
    ) -> Result<(), Error> {
        let prompts = self.checkpoint.agent_sites.0.get(agent.as_str()).map_or_default(|site| self.list_prompts(site));
        if prompts.iter().any(|prompt| prompt.id == prompt_id && prompt.kind == PromptKind::Stimulus) {
            let id = format!("performed-{}-{prompt_id}", self.epoch().unwrap_or_default());
            self.submit_command(&id, OperatorCommand::Answer { prompt: Some(prompt_id), yes: true }.into()).await?.ok();
        }
        Ok(())
    }

    /// Writes `command` to the frames stream, unless it is rejected.
    pub(super) async fn submit_command(
        &mut self,
        id: &str,
        command: ScopedCommand,
    ) -> Result<Result<(), RejectionReason>, Error> {
        if self.pending_commands.len() >= MAX_PENDING_COMMANDS {
            return Ok(Err(RejectionReason::TooManyPendingCommands { count: MAX_PENDING_COMMANDS }));
        }
        let status = self.manager.session.lock().build_site_test_status(command.site.as_deref());
        let command = match SubmittedCommand::new(command, &status, self.pending_commands.is_empty()) {
            Ok(submitted) => serde_json::to_value(submitted)?,
            Err(reason) => return Ok(Err(reason)),
        };
        self.pending_commands.insert(id.to_owned(), None);
        self.send(&Control::Command { id: id.to_owned(), command }).await.map(Ok)
    }

    /// Sends the `result` of a command or a settings change to the requester. A repeated `id` gets its first result.
    pub(super) async fn complete_command(
        &mut self,
        id: String,
        result: Result<(), RejectionReason>,
    ) -> Result<(), Error> {
        let pending = self.pending_commands.remove(&id);
        if self.is_replaying && pending.is_none() {
            return Ok(());
        }
        let result = self.checkpoint.find_command_result(&id).unwrap_or(result);
        self.checkpoint.command_results.truncate(MAX_PENDING_COMMANDS - 1);
        self.checkpoint.command_results.push_front((id.clone(), result.clone()));
        self.save_checkpoint()?;
        match (pending.flatten(), result) {
            (Some(page_reply), result) => drop(page_reply.send(result)),
            (None, Err(reason)) if id.starts_with(COMMAND_ID_PREFIX) => {
                self.send_finterop(OutboundMessage::from_rejection(&reason), None).await?
            }
            (None, Err(reason)) => {
                self.send_reply(&Requester::from_command_id(&id), ResponseBody::Rejected { reason: reason.to_string() })
                    .await?
            }
            (None, Ok(())) => self.send_status(&Requester::from_command_id(&id)).await?,
        }
        self.advance_suite().await
    }

    /// Returns `None` during a replay, because a replayed prompt has already been answered.
    pub(super) fn find_open_prompt(&self, kind: PromptKind) -> Option<Prompt> {
        self.manager.session.lock().test_status().prompt.filter(|prompt| prompt.kind == kind && !self.is_replaying)
    }

    pub(super) fn open_store_reader(&self) -> Result<StoreReader, Error> {
        Ok(StoreReader::open(self.manager.session.lock().directory())?)
    }
}
