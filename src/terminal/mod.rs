//! The terminal interface of the live commands.

pub mod console;
pub mod prompts;
pub mod session_status;
pub mod watch_listener;
