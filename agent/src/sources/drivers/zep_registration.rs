//! Decides when to register with RIOT's dispatcher.
//!
//! With a topology file, the dispatcher forwards frames to one sniffer only: the sender of the latest HELLO. It does not
//! acknowledge a HELLO, and it ignores an empty datagram. An empty datagram is therefore the liveness probe: it causes a
//! socket error if the port is closed, and it does not replace another sniffer.

use std::time::{Duration, Instant};

/// A dispatcher that restarts within this interval is not detected.
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
/// Until the first frame arrives, the HELLO is repeated at this interval, because it may have been lost.
const HELLO_RETRY_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum DispatcherRequest {
    Hello,
    Probe,
}

/// The registration state of one socket.
#[derive(Clone, Default)]
pub(super) struct Registration {
    /// `None` if the next request must be a HELLO.
    last_hello_time: Option<Instant>,
    last_request_time: Option<Instant>,
    /// Whether the dispatcher has sent a frame.
    pub is_confirmed: bool,
}

impl Registration {
    /// Returns the request that is due at `now`, and records it as sent.
    pub fn take_due_request(&mut self, now: Instant) -> Option<DispatcherRequest> {
        if self.last_request_time.is_some_and(|time| now - time < PROBE_INTERVAL) {
            return None;
        }
        self.last_request_time = Some(now);
        if self.last_hello_time.is_some_and(|time| self.is_confirmed || now - time < HELLO_RETRY_INTERVAL) {
            return Some(DispatcherRequest::Probe);
        }
        self.last_hello_time = Some(now);
        Some(DispatcherRequest::Hello)
    }

    pub fn schedule_hello(&mut self) {
        self.last_hello_time = None;
    }
}

#[cfg(test)]
mod tests {
    use super::DispatcherRequest::{Hello, Probe};
    use super::*;

    #[test]
    fn the_hello_is_repeated_only_until_the_first_frame_or_when_scheduled() {
        let (mut registration, start_time) = (Registration::default(), Instant::now());
        let get_time = |millis| start_time + Duration::from_millis(millis);
        let requests = [0, 49, 50, 9_950, 10_000].map(|millis| registration.take_due_request(get_time(millis)));
        assert_eq!(requests, [Some(Hello), None, Some(Probe), Some(Probe), Some(Hello)]);
        registration.is_confirmed = true;
        assert_eq!(registration.take_due_request(get_time(60_000)), Some(Probe));
        registration.schedule_hello();
        assert_eq!(registration.take_due_request(get_time(60_050)), Some(Hello));
    }
}
