//! The interface that every live source implements.

use std::time::Duration;

use crate::error::InputError;
use crate::sources::clock::ClockProperties;
use crate::sources::event_sender::EventSender;

/// The maximum time for which [`Driver::read`] waits for input.
pub(in crate::sources) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The reason that a driver cannot read more input.
pub(in crate::sources) enum StopReason {
    EndOfInput,
    /// The device or the connection is unavailable. Reconnecting may succeed.
    Disconnected(InputError),
    /// Reconnecting would fail in the same way.
    Fatal(InputError),
}

/// An open connection to a live source.
pub(in crate::sources) trait Driver: Send {
    /// Waits up to [`POLL_INTERVAL`] for input, and pushes the received events to `sender`.
    fn read(&mut self, sender: &mut EventSender) -> Result<(), StopReason>;

    fn clock_properties(&self) -> ClockProperties;

    /// What the driver has verified, and what the user should check if no frame arrives.
    fn diagnostic(&self) -> String;

    /// Returns true if delaying a read neither loses frames nor changes their timestamps.
    fn supports_backpressure(&self) -> bool {
        false
    }
}
