//! Runs a session: its store, test steps and prompts, HTTP page and provisioning.
//!
//! [`Session`] does not depend on a broker. [`watch`] supplies its inputs from sniffers on this host, and [`remote`]
//! supplies them from RabbitMQ.

mod error;
mod evaluator;
mod event;
pub mod finterop;
pub mod http;
mod input;
mod rejection;
pub mod remote;
pub mod secure_fs;
mod session;
mod site_filter;
mod site_view;
mod store;
mod store_reader;
pub mod watch;

pub use bus::messages::{SnifferHealth, SnifferState};
pub use error::Error;
pub use event::{Event, EventKind, FindingNotification};
pub use input::Input;
pub use rejection::RejectionReason;
pub use session::{CommitOutcome, Session, SharedSession};
pub use store::STORE_FILE;
pub use store_reader::{SearchResult, StoreReader};
