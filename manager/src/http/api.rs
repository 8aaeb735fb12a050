//! The JSON endpoints: session status, packets and commands.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use page::{PacketView, View};
use serde::{Deserialize, Serialize};
use tests_engine::expression::PacketFilter;
use tests_engine::test_cases::{RunnerStatus, ScopedCommand};
use tokio::sync::oneshot;

use super::error::ApiError;
use super::state::{AppState, CommandRequest, run_blocking};
use crate::{Session, SnifferHealth, StoreReader};

const DEFAULT_PACKET_LIMIT: usize = 100;
const MAX_PACKET_LIMIT: usize = 1000;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// The body of `/api/session`.
#[derive(Serialize)]
pub(super) struct SessionSnapshot {
    epoch: Option<String>,
    frames: u64,
    finished: bool,
    agents: Vec<SnifferHealth>,
    status: RunnerStatus,
}

impl SessionSnapshot {
    pub fn from_session(session: &Session) -> Self {
        Self {
            epoch: session.epoch().map(str::to_owned),
            frames: session.frame_count(),
            finished: session.is_finished(),
            agents: session.agents().to_vec(),
            status: session.test_status(),
        }
    }
}

pub(super) async fn get_session(State(state): State<AppState>) -> Result<Json<SessionSnapshot>, ApiError> {
    state.read_session(SessionSnapshot::from_session).await.map(Json)
}

pub(super) async fn get_view(State(state): State<AppState>) -> Result<Response, ApiError> {
    let (mut report, statistics) = state.read_session(Session::build_results).await?;
    page::remove_unused_data(&mut report);
    run_blocking(move || Ok(Json(View::new(&report, &statistics)).into_response())).await
}

#[derive(Deserialize)]
pub(super) struct PacketQuery {
    #[serde(default)]
    filter: String,
    #[serde(default)]
    after: u64,
    before: Option<u64>,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct PacketPage<'a> {
    packets: Vec<PacketView<'a>>,
    newest: Option<u64>,
    resume_before: Option<u64>,
}

pub(super) async fn list_packets(
    State(state): State<AppState>,
    query: Result<Query<PacketQuery>, QueryRejection>,
) -> Result<Response, ApiError> {
    let Query(PacketQuery { filter, after, before, limit }) = query?;
    let limit = limit.unwrap_or(DEFAULT_PACKET_LIMIT);
    if !(1..=MAX_PACKET_LIMIT).contains(&limit) {
        let message = format!("limit is {limit}; expected 1 to {MAX_PACKET_LIMIT}");
        return Err(ApiError::new(StatusCode::BAD_REQUEST, message));
    }
    let search = move |reader: &StoreReader| {
        let filter = Some(filter.trim()).filter(|text| !text.is_empty()).map(PacketFilter::parse).transpose();
        let filter = filter.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?;
        let predicate = |packet: &_| filter.as_ref().is_none_or(|filter| filter.matches(packet));
        let result = reader.search_packets(after, before.unwrap_or(u64::MAX), limit, predicate)?;
        let packets = result.packets.iter().map(PacketView::from).collect();
        Ok(Json(PacketPage { packets, newest: result.newest, resume_before: result.resume_before }).into_response())
    };
    state.read_store(search).await
}

pub(super) async fn get_packet(
    State(state): State<AppState>,
    number: Result<Path<u64>, PathRejection>,
) -> Result<Response, ApiError> {
    let Path(number) = number?;
    state
        .read_store(move |reader| match reader.read_packets(&[number].into())?.first() {
            Some(packet) => Ok(Json(PacketView::from(packet)).into_response()),
            None => Err(ApiError::new(StatusCode::NOT_FOUND, format!("the session has no frame {number}"))),
        })
        .await
}

pub(super) async fn post_command(
    State(state): State<AppState>,
    command: Result<Json<ScopedCommand>, JsonRejection>,
) -> Result<Json<SessionSnapshot>, ApiError> {
    let Json(command) = command?;
    let (reply, reply_receiver) = oneshot::channel();
    let round_trip = async {
        state.commands.send(CommandRequest { command, reply }).await.ok()?;
        reply_receiver.await.ok()
    };
    match tokio::time::timeout(COMMAND_TIMEOUT, round_trip).await {
        Ok(Some(Ok(()))) => get_session(State(state)).await,
        Ok(Some(Err(reason))) => Err(ApiError::new(StatusCode::CONFLICT, reason)),
        Ok(None) | Err(_) => {
            let message = "the session did not confirm the command; it may still take effect";
            Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message))
        }
    }
}
