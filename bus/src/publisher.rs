//! Ordered publishing with a sliding window of publisher confirms.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::FutureExt;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::{BasicProperties, Channel, Confirmation, PublisherConfirm};
use tokio::time::{Instant, timeout_at};

use crate::error::UnavailableError;
use crate::messages::{self, BrokerMessage};
use crate::topology::AGENTS_EXCHANGE;
use crate::{Connection, Error};

/// The maximum number of unconfirmed messages.
const WINDOW_SIZE: usize = 64;
/// The broker is unavailable if it confirms nothing for this long while no resource alarm is active.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(30);
const ALARM_POLL_INTERVAL: Duration = Duration::from_secs(1);
const PERSISTENT_DELIVERY_MODE: u8 = 2;

/// An encoded message with its destination and properties.
pub struct OutgoingMessage {
    exchange: String,
    routing_key: String,
    properties: BasicProperties,
    /// Whether an unroutable message is an error. Without this flag the broker confirms and discards it.
    mandatory: bool,
    body: Vec<u8>,
}

impl OutgoingMessage {
    pub fn new<M: BrokerMessage>(message: &M) -> Result<Self, Error> {
        Ok(Self::from_encoded::<M>(message.encode()?))
    }

    /// Wraps `body`, an already encoded message of type `M`.
    pub fn from_encoded<M: BrokerMessage>(body: Vec<u8>) -> Self {
        let properties = BasicProperties::default()
            .with_type(messages::format_message_type::<M>().into())
            .with_content_type(M::CONTENT_TYPE.into())
            .with_delivery_mode(PERSISTENT_DELIVERY_MODE);
        Self { exchange: M::ROUTE.exchange.to_owned(), routing_key: String::new(), properties, mandatory: true, body }
    }

    /// Builds a JSON message for a topic exchange, with the properties that F-Interop's clients expect.
    ///
    /// It is not an error if no queue is bound to `routing_key`.
    pub fn for_topic(exchange: &str, routing_key: &str, json: Vec<u8>) -> Self {
        let unix_seconds = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let properties = BasicProperties::default()
            .with_content_type(messages::JSON_CONTENT_TYPE.into())
            .with_message_id(messages::generate_id().into())
            .with_timestamp(unix_seconds);
        Self {
            exchange: exchange.to_owned(),
            routing_key: routing_key.to_owned(),
            properties,
            mandatory: false,
            body: json,
        }
    }

    /// Sends the message to the stream of `agent` instead. That stream is missing if the agent was revoked.
    #[must_use]
    pub fn to_agent(self, agent: &str) -> Self {
        Self { exchange: AGENTS_EXCHANGE.to_owned(), routing_key: agent.to_owned(), mandatory: false, ..self }
    }

    /// Sets the `correlation_id` property, which links a reply to its request, if `id` is `Some`.
    pub fn with_correlation_id(mut self, id: Option<&str>) -> Self {
        if let Some(id) = id {
            self.properties = self.properties.with_correlation_id(id.into());
        }
        self
    }
}

/// Publishes in order, as the connection's user.
pub struct Publisher {
    channel: Channel,
    pending_confirms: VecDeque<PublisherConfirm>,
    confirm_timer: ConfirmTimer,
}

impl Connection {
    pub async fn create_publisher(&self) -> Result<Publisher, Error> {
        let channel = self.inner.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        let confirm_timer = ConfirmTimer { connection: self.clone(), start_time: Instant::now(), is_blocked: false };
        Ok(Publisher { channel, pending_confirms: VecDeque::new(), confirm_timer })
    }
}

impl Publisher {
    /// Publishes `outgoing`. Waits for a confirm only if the window is full.
    pub async fn send(&mut self, outgoing: OutgoingMessage) -> Result<(), Error> {
        while let Some(result) = self.wait_for_next_confirm().now_or_never() {
            result?;
        }
        if self.pending_confirms.len() >= WINDOW_SIZE {
            self.wait_for_next_confirm().await?;
        }
        if self.pending_confirms.is_empty() {
            self.confirm_timer.start_time = Instant::now();
        }
        let OutgoingMessage { exchange, routing_key, properties, mandatory, body } = outgoing;
        let properties = properties.with_user_id(self.confirm_timer.connection.user.as_str().into());
        let options = BasicPublishOptions { mandatory, immediate: false };
        let publish_future =
            self.channel.basic_publish(exchange.into(), routing_key.into(), options, &body, properties);
        self.pending_confirms.push_back(self.confirm_timer.wait(publish_future).await?);
        Ok(())
    }

    /// Publishes `outgoing`, and waits until the broker has confirmed it and all earlier messages.
    pub async fn send_and_confirm(&mut self, outgoing: OutgoingMessage) -> Result<(), Error> {
        self.send(outgoing).await?;
        self.wait_for_all_confirms().await
    }

    pub async fn wait_for_all_confirms(&mut self) -> Result<(), Error> {
        while !self.pending_confirms.is_empty() {
            self.wait_for_next_confirm().await?;
        }
        Ok(())
    }

    /// The number of published messages that the broker has not confirmed yet.
    pub fn unconfirmed_count(&self) -> usize {
        self.pending_confirms.len()
    }

    /// Waits for the confirm of the oldest unconfirmed message. Never completes if there is none. Cancel-safe.
    pub async fn wait_for_next_confirm(&mut self) -> Result<(), Error> {
        let Some(oldest) = self.pending_confirms.front_mut() else { return std::future::pending().await };
        let confirmation = self.confirm_timer.wait(oldest).await?;
        self.pending_confirms.pop_front();
        self.confirm_timer.start_time = Instant::now();
        match confirmation {
            Confirmation::Ack(None) => Ok(()),
            Confirmation::Ack(Some(_)) => Err(UnavailableError::Unroutable.into()),
            _ => Err(UnavailableError::NotStored.into()),
        }
    }
}

/// Applies [`CONFIRM_TIMEOUT`], and suspends it while a resource alarm blocks the connection.
struct ConfirmTimer {
    connection: Connection,
    start_time: Instant,
    is_blocked: bool,
}

impl ConfirmTimer {
    async fn wait<T>(&mut self, response: impl Future<Output = lapin::Result<T>>) -> Result<T, Error> {
        let mut response = std::pin::pin!(response);
        loop {
            if let Ok(result) = timeout_at(Instant::now() + ALARM_POLL_INTERVAL, &mut response).await {
                return Ok(result?);
            }
            let is_blocked = self.connection.inner.status().blocked();
            if is_blocked && !self.is_blocked {
                tracing::warn!("the broker is low on memory or disk space, and has blocked publishing");
            }
            self.is_blocked = is_blocked;
            if is_blocked {
                self.start_time = Instant::now();
            } else if self.start_time.elapsed() > CONFIRM_TIMEOUT {
                return Err(UnavailableError::ConfirmTimeout.into());
            }
        }
    }
}
