//! The live page and its JSON API.

mod api;
mod auth;
mod download;
mod error;
mod events;
mod metrics;
mod state;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::sync::mpsc;

use self::error::ApiError;
use self::state::AppState;
pub use self::state::CommandRequest;
use crate::{Error, SharedSession};

const MAX_COMMAND_BYTES: usize = 16 * 1024;
const LAST_PORT_KEY: &str = "page port";

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    state: AppState,
}

impl Server {
    /// If `address` is `None`, listens on loopback, on the session's last port if that is free.
    ///
    /// The token is stored in the state directory, so that an open page still works after a restart.
    pub fn bind(
        address: Option<SocketAddr>,
        session: SharedSession,
        commands: mpsc::Sender<CommandRequest>,
    ) -> Result<Self, Error> {
        let guard = session.lock();
        let last_port = guard.get_metadata(LAST_PORT_KEY)?.unwrap_or(0);
        let requested_address = address.unwrap_or((Ipv4Addr::LOCALHOST, last_port).into());
        let to_listen_error = |cause| Error::Listen { address: requested_address, cause };
        let listener = match TcpListener::bind(requested_address) {
            Err(_) if address.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)),
            result => result,
        };
        let listener = listener.map_err(to_listen_error)?;
        let address = listener.local_addr().map_err(to_listen_error)?;
        guard.put_metadata(LAST_PORT_KEY, &address.port())?;
        let directory = guard.directory().to_owned();
        drop(guard);
        let token = auth::load_or_create_token(&directory)?.into();
        Ok(Self { listener, address, state: AppState { session, directory: directory.into(), token, commands } })
    }

    /// The page's URL, including the token.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}/?token={}", self.state.token)
    }

    /// Serves until the future is dropped.
    pub async fn run(self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        axum::serve(tokio::net::TcpListener::from_std(self.listener)?, build_router(self.state)).await
    }
}

fn build_router(state: AppState) -> Router {
    Router::new()
        .route("/", get(async || Html(page::render_live_page())))
        .route("/api/session", get(api::get_session))
        .route("/api/view", get(api::get_view))
        .route("/api/packets", get(api::list_packets))
        .route("/api/packets/{number}", get(api::get_packet))
        .route("/api/commands", post(api::post_command))
        .route("/api/events", get(events::stream_events))
        .route("/api/report", get(download::get_report))
        .route("/api/capture", get(download::get_capture))
        .route("/health", get(metrics::get_health))
        .route("/metrics", get(metrics::get_metrics))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "unknown path"))
        .layer(DefaultBodyLimit::max(MAX_COMMAND_BYTES))
        .layer(middleware::from_fn_with_state(state.clone(), auth::authorize_request))
        .with_state(state)
}
