//! The interface between the watch loop and its user interface.

use std::fmt::Display;

use bus::messages::SnifferHealth;
use tests_engine::Report;
use tests_engine::test_cases::{OperatorCommand, Prompt};

use crate::EventKind;

/// Shows the progress of a [`WatchLoop`](super::WatchLoop), and supplies the operator's commands.
pub trait WatchListener {
    fn show_event(&mut self, event: &EventKind);

    /// Called periodically, except while an interactive listener has an open prompt.
    fn show_status(&mut self, sources: &[SnifferHealth], report: &Report);

    /// Shows a rejected command or a missing key. `message` may contain untrusted text.
    fn show_warning(&mut self, message: &str);

    /// Shows why a source may be delivering no frames.
    fn show_source_diagnostic(&mut self, diagnostic: impl Display);

    /// [`WatchListener::poll_command`] is called only if this is `true`.
    fn is_interactive(&self) -> bool;

    /// Returns the operator's next command, if there is one. It must not block.
    fn poll_command(&mut self, open_prompt: Option<&Prompt>) -> Option<OperatorCommand>;
}
