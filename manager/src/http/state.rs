//! The state that all HTTP handlers share.

use std::path::PathBuf;
use std::sync::Arc;

use tests_engine::test_cases::ScopedCommand;
use tokio::sync::{mpsc, oneshot};

use super::error::ApiError;
use crate::{RejectionReason, Session, SharedSession, StoreReader};

/// An operator's command from the page. The session's writer applies it, in order with its other inputs.
#[derive(Debug)]
pub struct CommandRequest {
    pub command: ScopedCommand,
    pub reply: oneshot::Sender<Result<(), RejectionReason>>,
}

#[derive(Clone)]
pub(super) struct AppState {
    pub session: SharedSession,
    pub directory: Arc<PathBuf>,
    pub token: Arc<str>,
    pub commands: mpsc::Sender<CommandRequest>,
}

impl AppState {
    /// Runs `read` on a blocking thread, because the session's writer may hold the lock.
    pub async fn read_session<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Session) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let session = self.session.clone();
        run_blocking(move || Ok(read(&session.lock()))).await
    }

    /// Runs `read` on a separate database connection, so that a long search does not block the session's writer.
    pub async fn read_store<T: Send + 'static>(
        &self,
        read: impl FnOnce(&StoreReader) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let directory = Arc::clone(&self.directory);
        run_blocking(move || read(&StoreReader::open(&directory)?)).await
    }
}

pub(super) async fn run_blocking<T: Send + 'static>(
    task: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(task).await.map_err(ApiError::from_internal)?
}
