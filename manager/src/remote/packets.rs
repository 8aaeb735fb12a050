//! Commits each record of the packets stream once, in order.
//!
//! The session's position is the number of committed records of its epoch. Stream offsets only select where to resume.

use std::cmp::Ordering;

use bus::messages::{Control, DecodeError, EndMarker, Envelope, Packets, RecordContent, SnifferStatus};
use bus::topology::FINISHED_EXCHANGE;
use bus::{Delivery, Error, Principal};
use serde_json::Value;

use super::ConnectedManager;
use super::engine_config::merge_layers;
use super::error::RemoteError;
use super::requester::Requester;
use super::submitted::SubmittedCommand;
use crate::{Event, EventKind, Input, RejectionReason};

/// After this many consecutive epoch restarts, the manager exits with an error.
const MAX_EPOCH_RESTARTS: u32 = 3;

/// The relation of a message to the committed records.
#[derive(Debug, PartialEq, Eq)]
enum Continuity {
    AlreadyCommitted,
    NewEpoch,
    /// The message continues the epoch. The value is the number of its leading records that are already committed.
    Continues(u64),
    /// Records are missing before the message, or the stream's content has changed.
    Gap,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum RestartCause {
    #[error("records are missing")]
    MissingRecords,
    #[error("its packets cannot be decoded ({0})")]
    MalformedPackets(serde_json::Error),
    #[error("its settings cannot be decoded ({0})")]
    MalformedSettings(serde_json::Error),
}

/// `is_reread` is `true` if a message at the same stream offset has been committed before.
fn check_continuity(envelope: &Envelope, epoch: Option<u64>, committed_count: u64, is_reread: bool) -> Continuity {
    match Some(envelope.epoch.number).cmp(&epoch) {
        Ordering::Less => Continuity::AlreadyCommitted,
        Ordering::Greater if matches!(envelope.content, RecordContent::Begin { .. }) => Continuity::NewEpoch,
        Ordering::Equal if envelope.end_index() <= committed_count => Continuity::AlreadyCommitted,
        Ordering::Equal if envelope.first_index <= committed_count && !is_reread => {
            Continuity::Continues(committed_count - envelope.first_index)
        }
        _ => Continuity::Gap,
    }
}

impl ConnectedManager<'_> {
    pub(super) fn epoch(&self) -> Option<u64> {
        self.manager.session.lock().epoch()?.parse().ok()
    }

    pub(super) async fn handle_packets_delivery(&mut self, delivery: &Delivery) -> Result<(), Error> {
        let is_reread = Some(delivery.offset) <= self.checkpoint.offset;
        let decoded = match delivery.sender {
            Some(Principal::Dissector) if delivery.has_type::<EndMarker>() => return Ok(()),
            Some(Principal::Dissector) => delivery.decode::<Packets>(),
            _ => Err(DecodeError::Unexpected),
        };
        match decoded {
            Ok(packets) => self.process_packets(packets, delivery.offset, is_reread).await?,
            Err(_) if is_reread => {}
            Err(error) => {
                let location = format!("at offset {} of the packets stream", delivery.offset);
                self.record_rejected_message(delivery, &location, error).await?;
            }
        }
        if self.abandoned_epoch.is_none() {
            self.checkpoint.offset = self.checkpoint.offset.max(Some(delivery.offset));
        }
        Ok(())
    }

    async fn process_packets(&mut self, packets: Packets, offset: u64, is_reread: bool) -> Result<(), Error> {
        let Packets { envelope, mut lines } = packets;
        let (epoch, end_position) = (envelope.epoch.number, envelope.end_index());
        let committed_count = self.manager.session.lock().position().unwrap_or(0);
        match check_continuity(&envelope, self.epoch(), committed_count, is_reread) {
            _ if Some(epoch) <= self.abandoned_epoch => return Ok(()),
            Continuity::AlreadyCommitted => {
                // The manager may have stopped after the commit, but before it saved the checkpoint.
                if let RecordContent::Sniffers { sniffers } = envelope.content {
                    self.record_sniffers(sniffers);
                }
                return Ok(());
            }
            Continuity::Gap => return self.request_epoch_restart(epoch, RestartCause::MissingRecords).await,
            Continuity::NewEpoch => self.checkpoint.offset = Some(offset),
            Continuity::Continues(overlap_count) => {
                let committed_lines = lines.split_inclusive(|byte| *byte == b'\n').take(overlap_count as usize);
                lines.drain(..committed_lines.map(<[u8]>::len).sum::<usize>());
            }
        }
        self.is_replaying = envelope.is_replay();
        match envelope.content {
            RecordContent::Begin { engine_configs: layers } => self.begin_epoch(epoch, layers).await,
            RecordContent::Outputs { .. } => match Input::from_json(lines) {
                Ok(batch) => self.commit(Some(batch), end_position).await.map(drop),
                Err(cause) => self.request_epoch_restart(epoch, RestartCause::MalformedPackets(cause)).await,
            },
            RecordContent::Command { id, command } => {
                let build_status = |site: Option<&str>| self.manager.session.lock().build_site_test_status(site);
                let inputs = serde_json::from_value::<SubmittedCommand>(command)
                    .map_err(|_| RejectionReason::MalformedCommand)
                    .and_then(|submitted| {
                        let status = build_status(submitted.site());
                        submitted.into_inputs(&status, self.is_replaying)
                    });
                let result = match inputs {
                    Ok(inputs) => self.commit(inputs, end_position).await?,
                    Err(reason) => self.commit(None, end_position).await?.and(Err(reason)),
                };
                self.complete_command(id, result).await
            }
            RecordContent::Note { text } => self.commit(Some(Input::Note(text)), end_position).await.map(drop),
            RecordContent::Sniffers { sniffers } => {
                self.record_sniffers(sniffers);
                self.commit(None, end_position).await.map(drop)
            }
            RecordContent::Acknowledged { id, error } => {
                self.commit(None, end_position).await?.ok();
                self.complete_command(id, error.map(RejectionReason::Forwarded).map_or(Ok(()), Err)).await
            }
            RecordContent::Finish { id } => self.finish_session(id, end_position).await,
        }
    }

    fn record_sniffers(&mut self, sniffers: Vec<SnifferStatus>) {
        self.checkpoint.agents = sniffers.into_iter().map(Into::into).collect();
        self.update_agents();
    }

    async fn begin_epoch(&mut self, epoch: u64, config_layers: Vec<Value>) -> Result<(), Error> {
        let (settings, plan) = match merge_layers(config_layers) {
            Ok(merged) => merged,
            Err(cause) => return self.request_epoch_restart(epoch, RestartCause::MalformedSettings(cause)).await,
        };
        tracing::info!("epoch {epoch}: evaluating the session from its first frame");
        self.abandoned_epoch = None;
        self.checkpoint.suite.clear_frame_ranges();
        // In this order, a crash at any point leaves a store that begins the epoch again.
        self.save_checkpoint()?;
        self.manager.session.lock().commit(Vec::new(), 1)?;
        let event = self.manager.session.lock().begin_epoch(&epoch.to_string(), &settings, plan)?;
        self.open_followed_sites().await?;
        self.send_to_sites(&Event { id: 0, kind: EventKind::Epoch }, |_, _| true).await?;
        self.connection.set_flag(FINISHED_EXCHANGE, false).await?;
        self.publish_events(vec![event]).await
    }

    /// The inner error is the reason for the last input that the session rejected.
    async fn commit(
        &mut self,
        inputs: impl IntoIterator<Item = Input>,
        position: u64,
    ) -> Result<Result<(), RejectionReason>, Error> {
        let mut outcome = self.manager.session.lock().commit(inputs.into_iter().collect(), position)?;
        if !self.is_replaying {
            self.consecutive_restart_count = 0;
        }
        self.publish_site_events(outcome.site_events).await?;
        if !outcome.events.is_empty() {
            self.publish_events(outcome.events).await?;
            self.advance_suite().await?;
        }
        Ok(outcome.rejections.pop().map_or(Ok(()), Err))
    }

    async fn finish_session(&mut self, request_id: String, position: u64) -> Result<(), Error> {
        let is_finished = self.manager.session.lock().is_finished();
        let notes =
            self.list_missing_agents().map(|agent| Input::Note(format!("agent {} never connected", agent.name)));
        let inputs: Vec<_> = notes.chain([Input::Finish]).filter(|_| !is_finished).collect();
        self.commit(inputs, position).await?.ok();
        self.connection.set_flag(FINISHED_EXCHANGE, true).await?;
        self.send_report(&Requester::from_command_id(&request_id)).await
    }

    async fn request_epoch_restart(&mut self, epoch: u64, cause: RestartCause) -> Result<(), Error> {
        self.consecutive_restart_count += 1;
        if self.consecutive_restart_count > MAX_EPOCH_RESTARTS {
            return Err(RemoteError::TooManyEpochRestarts(cause).into());
        }
        tracing::warn!("requesting a new epoch from the dissector, because {cause}");
        self.abandoned_epoch = Some(epoch);
        self.send(&Control::RestartEpoch { epoch }).await
    }
}

#[cfg(test)]
mod tests {
    use bus::messages::{Epoch, InputPosition};

    use super::*;

    fn build_envelope(number: u64, first: u64, content: RecordContent) -> Envelope {
        Envelope {
            epoch: Epoch { number, ..Epoch::default() },
            input: InputPosition::default(),
            first_index: first,
            content,
        }
    }

    #[test]
    fn each_record_is_committed_once_and_none_is_skipped() {
        let build_ten_records = |epoch, first| build_envelope(epoch, first, RecordContent::Outputs { count: 10 });
        let check_at_position_20 = |envelope: &Envelope| check_continuity(envelope, Some(5), 20, false);
        assert_eq!(check_at_position_20(&build_ten_records(5, 10)), Continuity::AlreadyCommitted);
        assert_eq!(check_at_position_20(&build_ten_records(5, 14)), Continuity::Continues(6));
        assert_eq!(check_at_position_20(&build_ten_records(5, 20)), Continuity::Continues(0));
        assert_eq!(check_at_position_20(&build_ten_records(5, 21)), Continuity::Gap);
        assert_eq!(check_at_position_20(&build_ten_records(4, 20)), Continuity::AlreadyCommitted);
        assert_eq!(check_at_position_20(&build_ten_records(6, 20)), Continuity::Gap);
        let epoch_start = build_envelope(6, 0, RecordContent::Begin { engine_configs: Vec::new() });
        assert_eq!(check_at_position_20(&epoch_start), Continuity::NewEpoch);
        assert_eq!(check_continuity(&build_ten_records(5, 20), Some(5), 20, true), Continuity::Gap);
    }
}
