//! The client of an operator or a participant: requests to the manager, and subscriptions to the session's streams.

use std::time::Duration;

use bus::messages::{DecodeError, Packets, generate_id};
use bus::topology::{PACKETS, Route};
use bus::{Broker, Consumer, Delivery, Error, OutgoingMessage, StreamStart};
use dissector::Output;

use super::error::RemoteError;
use super::protocol::{Reply, Request, RequestBody, ResponseBody};
use crate::Event;
use crate::input::parse_outputs;

/// A reply is lost if the manager crashes while it writes the reply, so the request is repeated.
const INITIAL_RETRY_INTERVAL: Duration = Duration::from_secs(3);
const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(60);

/// Waits for the reply without a timeout, even while the broker, the dissector or the manager is unavailable.
pub async fn send_request(broker: &Broker, site: Option<&str>, body: RequestBody) -> Result<ResponseBody, Error> {
    let request = Request { id: generate_id(), body, site: site.map(str::to_owned) };
    broker
        .retry_on_disconnect(async || {
            let mut replies = broker.connect().await?.consume_stream(broker.event_route(), StreamStart::Next).await?;
            let mut publisher = broker.connect().await?.create_publisher().await?;
            let mut retry_interval = INITIAL_RETRY_INTERVAL;
            loop {
                publisher.send_and_confirm(OutgoingMessage::new(&request)?).await?;
                let deadline = tokio::time::Instant::now() + retry_interval;
                while let Ok(delivery) = tokio::time::timeout_at(deadline, replies.next()).await {
                    match delivery?.decode::<Reply>() {
                        Ok(reply) if reply.id == request.id => return Ok(reply.body),
                        Ok(_) | Err(DecodeError::Unexpected) => {}
                        Err(error) => return Err(RemoteError::InvalidReply(error).into()),
                    }
                }
                retry_interval = MAX_RETRY_INTERVAL.min(retry_interval * 2);
            }
        })
        .await
}

/// Reads a stream from the time of subscription, and resumes after a reconnection.
struct StreamSubscription<'a> {
    broker: &'a Broker,
    route: Route,
    start: StreamStart,
    reader: Option<Consumer>,
}

impl<'a> StreamSubscription<'a> {
    async fn open(broker: &'a Broker, route: Route) -> Result<Self, Error> {
        let reader = broker
            .retry_on_disconnect(async || broker.connect().await?.consume_stream(route, StreamStart::Next).await)
            .await?;
        Ok(Self { broker, route, start: StreamStart::Next, reader: Some(reader) })
    }

    async fn next(&mut self) -> Result<Delivery, Error> {
        let broker = self.broker;
        broker
            .retry_on_disconnect(async || {
                let mut reader = match self.reader.take() {
                    Some(reader) => reader,
                    None => broker.connect().await?.consume_stream(self.route, self.start).await?,
                };
                let delivery = reader.next().await?;
                (self.start, self.reader) = (StreamStart::After(delivery.offset), Some(reader));
                Ok(delivery)
            })
            .await
    }
}

/// The session's events from the time of subscription, without duplicates. A participant's events have no number.
pub struct EventSubscription<'a> {
    stream: StreamSubscription<'a>,
    last_id: u64,
}

impl<'a> EventSubscription<'a> {
    pub async fn open(broker: &'a Broker) -> Result<Self, Error> {
        Ok(Self { stream: StreamSubscription::open(broker, broker.event_route()).await?, last_id: 0 })
    }

    pub async fn next(&mut self) -> Result<Event, Error> {
        loop {
            if let Some(event) = self
                .stream
                .next()
                .await?
                .decode::<Event>()
                .ok()
                .filter(|event| event.id == 0 || event.id > self.last_id)
            {
                self.last_id = event.id;
                return Ok(event);
            }
        }
    }
}

/// The dissector's outputs from the time of subscription.
pub struct OutputSubscription<'a>(StreamSubscription<'a>);

impl<'a> OutputSubscription<'a> {
    pub async fn open(broker: &'a Broker) -> Result<Self, Error> {
        StreamSubscription::open(broker, PACKETS).await.map(Self)
    }

    pub async fn next(&mut self) -> Result<Vec<Output>, Error> {
        loop {
            if let Some(packets) =
                self.0.next().await?.decode::<Packets>().ok().filter(|packets| !packets.envelope.is_replay())
            {
                return Ok(parse_outputs(&packets.lines)?);
            }
        }
    }
}
