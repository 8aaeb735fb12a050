//! A local session, whose frames come from this host's sniffers without a broker.

mod event_loop;
mod ingest;
mod listener;
mod recording;
mod sequenced_session;

pub use event_loop::WatchLoop;
pub use ingest::CaptureIngest;
pub use listener::WatchListener;
pub use recording::{archive_previous_run, list_state_files};
pub use sequenced_session::SequencedSession;
