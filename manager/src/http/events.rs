//! Server-sent events: the session's stored events, and its status after each change.

use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use tokio::sync::watch;

use super::api::SessionSnapshot;
use super::error::ApiError;
use super::state::AppState;
use crate::{Event, EventKind, Session};

/// Limits how often a subscriber is woken, independent of the frame rate.
const MIN_UPDATE_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
pub(super) struct EventQuery {
    #[serde(default)]
    after: u64,
}

struct Subscriber {
    state: AppState,
    changes: watch::Receiver<u64>,
    last_id: u64,
    /// Every stored event has been sent.
    is_up_to_date: bool,
}

pub(super) async fn stream_events(
    State(state): State<AppState>,
    headers: HeaderMap,
    query: Result<Query<EventQuery>, QueryRejection>,
) -> Result<Sse<impl Stream<Item = Result<sse::Event, axum::Error>>>, ApiError> {
    let resume_id = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let last_id = resume_id.unwrap_or(query?.after);
    let changes = state.read_session(Session::subscribe_to_changes).await?;
    let subscriber = Subscriber { state, changes, last_id, is_up_to_date: false };
    let batches = stream::unfold(subscriber, async |mut subscriber| Some((subscriber.next_batch().await?, subscriber)));
    Ok(Sse::new(batches.flat_map(stream::iter)).keep_alive(KeepAlive::default()))
}

impl Subscriber {
    async fn next_batch(&mut self) -> Option<Vec<Result<sse::Event, axum::Error>>> {
        if self.is_up_to_date {
            tokio::time::sleep(MIN_UPDATE_INTERVAL).await;
            self.changes.changed().await.ok()?;
        }
        self.changes.mark_unchanged();
        let last_id = self.last_id;
        let read =
            move |session: &Session| (session.read_events_after(last_id), SessionSnapshot::from_session(session));
        let (events, snapshot) = self.state.read_session(read).await.ok()?;
        let events = events.ok()?;
        self.is_up_to_date = events.is_empty();
        Some(match events.last() {
            Some(last) => {
                self.last_id = last.id;
                events.iter().map(to_sse_event).collect()
            }
            None => vec![sse::Event::default().event("session").json_data(snapshot)],
        })
    }
}

fn to_sse_event(event: &Event) -> Result<sse::Event, axum::Error> {
    let name = match event.kind {
        EventKind::Epoch => "epoch",
        EventKind::Finding(_) => "finding",
        EventKind::Test(_) => "test",
        EventKind::Finished { .. } => "finished",
    };
    sse::Event::default().event(name).id(event.id.to_string()).json_data(event)
}
