//! The manager of a remote session. It commits the packets stream to a [`Session`](crate::Session), and handles
//! operators' requests.
//!
//! A command is not applied when it arrives. It is written to the frames stream, and applied when the dissector returns
//! it in the packets stream. It therefore has the same position among the frames in every evaluation.

mod checkpoint;
pub mod client;
mod engine_config;
mod error;
mod finterop_adapter;
mod packets;
pub mod protocol;
pub mod provision;
mod publish;
mod replies;
mod requester;
mod requests;
mod sites;
mod submitted;

use std::collections::BTreeMap;
use std::time::Duration;

use bus::messages::{BrokerMessage, Control, DecodeError, generate_id};
use bus::topology::{FINISHED_EXCHANGE, MANAGER_LOCK, PACKETS, REQUESTS};
use bus::{Broker, Connection, Delivery, Error, OutgoingMessage, Publisher, StreamStart};
use tests_engine::Settings;
use tests_engine::test_cases::TestPlan;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior};

use self::checkpoint::Checkpoint;
use self::engine_config::split_settings;
use self::error::RemoteError;
use crate::finterop::OutboundMessage;
use crate::http::CommandRequest;
use crate::{RejectionReason, SharedSession};

const TICK_INTERVAL: Duration = Duration::from_secs(1);
const STARTUP_LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const RECONNECT_LOCK_TIMEOUT: Duration = Duration::from_secs(90);
/// The number of rejected messages per broker connection that get a note in the report.
const MAX_REJECTED_MESSAGE_NOTES: u64 = 20;

pub struct Manager {
    pub broker: Broker,
    pub session: SharedSession,
    pub settings: Settings,
    pub plan: TestPlan,
    /// The topic exchange of F-Interop's messages.
    pub exchange: String,
    pub page_requests: mpsc::Receiver<CommandRequest>,
}

/// The manager's state for one broker connection.
struct ConnectedManager<'a> {
    manager: &'a mut Manager,
    connection: Connection,
    publisher: Publisher,
    checkpoint: Checkpoint,
    saved_checkpoint: Checkpoint,
    /// Submitted commands that the dissector has not returned, by id. A command from the page has a reply channel.
    pending_commands: BTreeMap<String, Option<oneshot::Sender<Result<(), RejectionReason>>>>,
    /// The epoch that cannot be committed. The dissector has been asked to start a new one.
    abandoned_epoch: Option<u64>,
    /// The current records repeat input that an earlier epoch has processed.
    is_replaying: bool,
    rejected_message_count: u64,
    consecutive_restart_count: u32,
}

impl Manager {
    /// Serves the session until the broker denies access or the store fails.
    pub async fn run(mut self) -> Result<!, Error> {
        let broker = self.broker.clone();
        let mut has_held_lock = false;
        broker.retry_on_disconnect(async || self.serve_connection(&mut has_held_lock).await).await
    }

    /// The broker keeps the lock of a failed connection until its heartbeat times out.
    async fn acquire_lock(&self, connection: &Connection, timeout: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        while !connection.try_lock(MANAGER_LOCK).await? {
            if Instant::now() > deadline {
                return Err(RemoteError::SecondManager(self.broker.session().to_owned()).into());
            }
            tokio::time::sleep(TICK_INTERVAL / 4).await;
        }
        Ok(())
    }

    async fn serve_connection(&mut self, has_held_lock: &mut bool) -> Result<!, Error> {
        let checkpoint = Checkpoint::load(&self.session.lock(), self.broker.session())?;
        let (input, output) = (self.broker.connect().await?, self.broker.connect().await?);
        self.acquire_lock(&input, if *has_held_lock { RECONNECT_LOCK_TIMEOUT } else { STARTUP_LOCK_TIMEOUT }).await?;
        *has_held_lock = true;
        let mut publisher = output.create_publisher().await?;
        let (dissector_config, engine_config) = split_settings(&self.settings, Some(&self.plan))?;
        publisher.send_and_confirm(OutgoingMessage::new(&Control::Base { dissector_config, engine_config })?).await?;
        // A read past the end of the stream never returns, and a broker that lost power may have lost the end.
        let start_offset = match checkpoint.offset {
            Some(offset) => input.consume_stream(PACKETS, StreamStart::Last).await?.next().await?.offset.min(offset),
            None => 0,
        };
        // Record numbers reveal discarded messages, and the dissector can produce those again.
        let (mut packets, mut requests) = (
            input.consume_stream(PACKETS, StreamStart::From(start_offset)).await?,
            input.consume_queue(REQUESTS).await?,
        );
        let mut connected = ConnectedManager::new(self, output, publisher, checkpoint);
        connected.resume_session().await?;
        bus::systemd::notify_ready();
        let mut ticks = tokio::time::interval(TICK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                delivery = packets.next() => connected.handle_packets_delivery(&delivery?).await?,
                delivery = requests.next() => connected.handle_request_delivery(&delivery?).await?,
                Some(request) = connected.manager.page_requests.recv() => connected.handle_page_request(request).await?,
                confirmation = connected.publisher.wait_for_next_confirm() => confirmation?,
                _ = ticks.tick() => connected.handle_tick().await?,
            }
            // A backlog of packets must not starve the HTTP server and the connection's heartbeats.
            tokio::task::yield_now().await;
        }
    }
}

impl<'a> ConnectedManager<'a> {
    fn new(manager: &'a mut Manager, connection: Connection, publisher: Publisher, checkpoint: Checkpoint) -> Self {
        Self {
            manager,
            connection,
            publisher,
            checkpoint,
            saved_checkpoint: Checkpoint::default(),
            pending_commands: BTreeMap::new(),
            abandoned_epoch: None,
            is_replaying: false,
            rejected_message_count: 0,
            consecutive_restart_count: 0,
        }
    }

    /// Restores the agents and the finished flag, and publishes the events that the last connection did not publish.
    async fn resume_session(&mut self) -> Result<(), Error> {
        self.save_checkpoint()?;
        self.update_agents();
        self.open_followed_sites().await?;
        let is_finished = self.manager.session.lock().is_finished();
        self.connection.set_flag(FINISHED_EXCHANGE, is_finished).await?;
        self.send_finterop(OutboundMessage::Ready { description: "Slotwise is ready".to_owned() }, None).await?;
        loop {
            let events = self.manager.session.lock().read_events_after(self.checkpoint.last_published_event_id)?;
            if events.is_empty() {
                return self.advance_suite().await;
            }
            self.publish_events(events).await?;
        }
    }

    async fn handle_tick(&mut self) -> Result<(), Error> {
        self.send(&Control::Tick).await?;
        self.publish_open_stimuli().await?;
        self.save_checkpoint()
    }

    fn save_checkpoint(&mut self) -> Result<(), Error> {
        if self.saved_checkpoint != self.checkpoint {
            self.checkpoint.save_to(&self.manager.session.lock())?;
            self.saved_checkpoint = self.checkpoint.clone();
        }
        Ok(())
    }

    async fn send(&mut self, message: &impl BrokerMessage) -> Result<(), Error> {
        self.publisher.send(OutgoingMessage::new(message)?).await
    }

    /// `location` names the queue or the stream offset of `delivery` in the note.
    async fn record_rejected_message(
        &mut self,
        delivery: &Delivery,
        location: &str,
        error: DecodeError,
    ) -> Result<(), Error> {
        self.rejected_message_count += 1;
        if self.rejected_message_count <= MAX_REJECTED_MESSAGE_NOTES {
            let text = format!("{location}, {}", delivery.describe_rejection(&error));
            tracing::warn!("{text}");
            self.send(&Control::Note { text }).await?;
        }
        Ok(())
    }

    async fn handle_page_request(&mut self, CommandRequest { command, reply }: CommandRequest) -> Result<(), Error> {
        let id = generate_id();
        match self.submit_command(&id, command).await? {
            Ok(()) => drop(self.pending_commands.insert(id, Some(reply))),
            rejection => drop(reply.send(rejection)),
        }
        Ok(())
    }
}
