//! The signals that ask the process to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

/// Handlers for SIGINT and SIGTERM, or for Ctrl-C and Ctrl-Break on Windows.
pub struct StopSignals {
    #[cfg(unix)]
    handlers: (Signal, Signal),
    #[cfg(windows)]
    handlers: (CtrlC, CtrlBreak),
}

impl StopSignals {
    /// Must be called within a Tokio runtime.
    pub fn install_handlers() -> io::Result<Self> {
        #[cfg(unix)]
        let handlers = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let handlers = (ctrl_c()?, ctrl_break()?);
        Ok(Self { handlers })
    }

    pub async fn wait_for_signal(&mut self) {
        let (interrupt, terminate) = &mut self.handlers;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
