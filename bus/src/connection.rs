//! Connections to the broker, with retry and failover between the nodes of a cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use lapin::options::{ExchangeDeclareOptions, ExchangeDeleteOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::FieldTable;
use lapin::uri::AMQPUri;
use lapin::{ConnectionProperties, ExchangeKind};

use crate::address::format_host_and_port;
use crate::error::{InvalidError, RefusedError, UnavailableError};
use crate::topology::{AGENTS_EXCHANGE, EVENTS, Route, format_agent_queue};
use crate::{BrokerAddresses, Error, Principal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that fails without a TCP close is detected within two heartbeat intervals.
const HEARTBEAT_SECONDS: u16 = 10;
const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The connection settings of one principal in one session.
#[derive(Clone)]
pub struct Broker {
    addresses: BrokerAddresses,
    principal: Principal,
    event_route: Route,
    ca_pem: Option<String>,
    failover: Arc<FailoverState>,
}

#[derive(Default)]
struct FailoverState {
    /// The index of the node to try first, modulo the node count.
    node_index: AtomicUsize,
    is_unavailable: AtomicBool,
}

/// An open AMQP connection.
///
/// During a resource alarm the broker blocks each connection that publishes, so consumers use a separate connection.
#[derive(Clone)]
pub struct Connection {
    pub(crate) inner: Arc<lapin::Connection>,
    pub(crate) user: String,
    pub(crate) vhost: String,
}

impl Broker {
    /// `ca_pem` contains CA certificates that are trusted in addition to the system's.
    pub fn new(addresses: BrokerAddresses, ca_pem: Option<String>) -> Result<Self, Error> {
        let principal =
            Principal::from_user_name(addresses.user(), addresses.vhost()).ok_or(InvalidError::NoSessionUser)?;
        let event_route = match &principal {
            // A process has one principal, so this leaks one name.
            Principal::Agent(name) => Route { queue: format_agent_queue(name).leak(), exchange: AGENTS_EXCHANGE },
            _ => EVENTS,
        };
        Ok(Self { addresses, principal, event_route, ca_pem, failover: Arc::default() })
    }

    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// The stream from which this principal reads the manager's messages.
    pub fn event_route(&self) -> Route {
        self.event_route
    }

    /// The session's vhost: its name and a random id. A session that is deleted and created again gets a new id.
    pub fn session(&self) -> &str {
        self.addresses.vhost()
    }

    /// Runs `operation`, and runs it again each time it returns [`Error::Unavailable`].
    pub async fn retry_on_disconnect<T>(
        &self,
        mut operation: impl AsyncFnMut() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut last_warning_time = Instant::now();
        loop {
            match operation().await {
                Err(Error::Unavailable(cause)) => {
                    // A node can accept connections and still fail, for example if it has no replica of a stream.
                    self.failover.node_index.fetch_add(1, Ordering::Relaxed);
                    if !self.failover.is_unavailable.swap(true, Ordering::Relaxed)
                        || last_warning_time.elapsed() > WARNING_INTERVAL
                    {
                        last_warning_time = Instant::now();
                        tracing::warn!("waiting for the broker at {}: {cause}", self.addresses);
                    }
                }
                result => return result,
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Tries each node once, and returns the first connection that opens.
    pub async fn connect(&self) -> Result<Connection, Error> {
        let nodes = self.addresses.nodes().enumerate();
        let (node_count, mut last_error) = (nodes.clone().count(), UnavailableError::ConnectTimeout);
        let first_index = self.failover.node_index.load(Ordering::Relaxed) % node_count;
        for (index, node) in nodes.cycle().skip(first_index).take(node_count) {
            let address = format_host_and_port(node);
            match self.connect_to_node(node.clone()).await {
                Ok(connection) => {
                    self.failover.node_index.store(index, Ordering::Relaxed);
                    if self.failover.is_unavailable.swap(false, Ordering::Relaxed) {
                        tracing::info!("connected to the broker at {address}");
                    }
                    let (user, vhost) = (self.addresses.user().to_owned(), self.session().to_owned());
                    return Ok(Connection { inner: Arc::new(connection), user, vhost });
                }
                Err(Error::Unavailable(cause)) => last_error = cause,
                Err(Error::Refused(cause)) => {
                    let user = self.addresses.user().to_owned();
                    return Err(RefusedError::Credentials { address, user, cause: cause.into() }.into());
                }
                Err(cause) => return Err(InvalidError::UnusableNode { address, cause: cause.into() }.into()),
            }
        }
        Err(UnavailableError::Unreachable(last_error.into()).into())
    }

    async fn connect_to_node(&self, mut node: AMQPUri) -> Result<lapin::Connection, Error> {
        node.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        let properties =
            ConnectionProperties::default().with_connection_name(format!("slotwise {}", self.principal).into());
        let tls = OwnedTLSConfig { identity: None, cert_chain: self.ca_pem.clone() };
        let connect_future =
            lapin::Connection::connect_uri_with_config(node, properties, tls, lapin::runtime::default_runtime()?);
        let result = tokio::time::timeout(CONNECT_TIMEOUT, connect_future).await;
        Ok(result.map_err(|_| UnavailableError::ConnectTimeout)??)
    }
}

impl Connection {
    /// Declares the exclusive queue `name`, which exists until this connection closes. Returns `false` if another
    /// connection has it.
    pub async fn try_lock(&self, name: &str) -> Result<bool, Error> {
        let (channel, options) =
            (self.inner.create_channel().await?, QueueDeclareOptions { exclusive: true, ..Default::default() });
        match channel.queue_declare(name.into(), options, FieldTable::default()).await.map_err(Error::from) {
            Err(Error::Unavailable(UnavailableError::Protocol(cause)))
                if *cause.kind() == AMQPErrorKind::Soft(AMQPSoftError::RESOURCELOCKED) =>
            {
                Ok(false)
            }
            result => result.map(|_| true),
        }
    }

    /// Declares the exchange `name` if `is_set`, and deletes it otherwise. Its existence represents a boolean flag.
    pub async fn set_flag(&self, name: &str, is_set: bool) -> Result<(), Error> {
        let channel = self.inner.create_channel().await?;
        if is_set {
            let options = ExchangeDeclareOptions { durable: true, internal: true, ..Default::default() };
            channel.exchange_declare(name.into(), ExchangeKind::Fanout, options, FieldTable::default()).await?;
        } else {
            channel.exchange_delete(name.into(), ExchangeDeleteOptions::default()).await?;
        }
        Ok(())
    }
}
