//! A blocking broker client, for messages and operations that the `slotwise` program never produces.

use std::time::Duration;

use broker_kit::RemoteSession;
use bus::management::ManagementClient;
use bus::topology::Route;
use bus::{Broker, Connection, Consumer, Delivery, Error, OutgoingMessage, StreamStart};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

const RECEIVE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct BlockingClient {
    connection: Connection,
    runtime: Runtime,
}

impl BlockingClient {
    pub fn connect(url: &str) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let connection = runtime.block_on(Broker::new(url.parse()?, None)?.connect())?;
        Ok(Self { connection, runtime })
    }

    pub fn connect_as(session: &RemoteSession, principal: &str) -> Self {
        Self::connect(session.get_url(principal)).unwrap()
    }

    pub fn send(&self, outgoing: OutgoingMessage) -> Result<(), Error> {
        self.runtime.block_on(async { self.connection.create_publisher().await?.send_and_confirm(outgoing).await })
    }

    pub fn publish_json(&self, exchange: &str, routing_key: &str, body: &Value) -> Result<(), Error> {
        self.send(OutgoingMessage::for_topic(exchange, routing_key, body.to_string().into_bytes()))
    }

    pub fn consume_from_start(&self, route: Route) -> Result<Consumer, Error> {
        self.consume_from(route, StreamStart::At(0))
    }

    pub fn consume_from(&self, route: Route, start: StreamStart) -> Result<Consumer, Error> {
        self.runtime.block_on(self.connection.consume_stream(route, start))
    }

    pub fn verify_retained(&self, route: Route, offset: u64) -> Result<(), Error> {
        self.runtime.block_on(self.connection.verify_retained(route, offset))
    }

    pub fn declare_exchange(&self, name: &str) -> Result<(), Error> {
        self.runtime.block_on(self.connection.set_flag(name, true))
    }

    /// Binds a new queue to all routing keys of the topic exchange `exchange`, and consumes it.
    pub fn subscribe_to_exchange(&self, session: &RemoteSession, exchange: &str) -> Consumer {
        let (vhost, queue) = (session.vhost(), "operator.tap");
        let definitions = json!({
            "queues": [{"vhost": vhost, "name": queue, "durable": true, "auto_delete": false, "arguments": {}}],
            "bindings": [{"vhost": vhost, "source": exchange, "routing_key": "#",
                          "destination": queue, "destination_type": "queue", "arguments": {}}],
        });
        create_management_client(session).import_definitions(&definitions).unwrap();
        self.runtime.block_on(self.connection.consume_queue(Route { queue, exchange: "" })).unwrap()
    }

    #[track_caller]
    pub fn receive_delivery(&self, consumer: &mut Consumer) -> Delivery {
        self.try_receive_delivery(consumer).unwrap()
    }

    #[track_caller]
    pub fn try_receive_delivery(&self, consumer: &mut Consumer) -> Result<Delivery, Error> {
        self.runtime.block_on(async { tokio::time::timeout(RECEIVE_TIMEOUT, consumer.next()).await }).unwrap()
    }

    /// Receives the next message of a consumer from [`Self::subscribe_to_exchange`].
    #[track_caller]
    pub fn receive_and_acknowledge(&self, consumer: &mut Consumer) -> Delivery {
        let delivery = self.receive_delivery(consumer);
        self.runtime.block_on(delivery.acknowledge()).unwrap();
        delivery
    }
}

pub fn create_management_client(session: &RemoteSession) -> ManagementClient {
    ManagementClient::new(&session.node.variables["SLOTWISE_MANAGEMENT_URL"], None).unwrap()
}

pub fn parse_json_body(delivery: &Delivery) -> Value {
    serde_json::from_slice(delivery.body()).unwrap()
}
