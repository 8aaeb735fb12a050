//! Learns the deadlines of a mote's busy-waits, which it does not publish.
//!
//! TSCH waits for a frame in a loop that an rtimer starts. The time since the previous rtimer identifies the kind of
//! wait: for a frame, for an ACK, or for the end of a CCA. The first wait of each kind is polled until it times out.
//! Later ones need only one tick, at the learned deadline.

use std::rc::Rc;

use frame::Duration;
use rustc_hash::FxHashMap;

/// The resolution of a learned deadline.
const POLL_INTERVAL: Duration = Duration::from_micros(10);
const MAX_KIND_COUNT: usize = 4096;

#[derive(Clone)]
struct BusyWait {
    start_time: Duration,
    kind: i64,
    /// No event can have ended the wait before its deadline.
    is_undisturbed: bool,
}

#[derive(Clone, Default)]
pub(crate) struct BusyWaitTracker {
    durations: Rc<FxHashMap<i64, Duration>>,
    latest_rtimer_time: Duration,
    current: Option<BusyWait>,
}

impl BusyWaitTracker {
    pub fn record_event(&mut self) {
        self.current.iter_mut().for_each(|wait| wait.is_undisturbed = false);
    }

    /// `is_waiting` is whether the mote asks for another tick and has no rtimer.
    pub fn record_tick(&mut self, now: Duration, has_rtimer_fired: bool, is_waiting: bool) {
        if has_rtimer_fired {
            let kind = (now - std::mem::replace(&mut self.latest_rtimer_time, now)).as_micros();
            self.current = is_waiting.then_some(BusyWait { start_time: now, kind, is_undisturbed: true });
        } else if let Some(wait) = self.current.take_if(|_| !is_waiting)
            && wait.is_undisturbed
            && self.durations.len() < MAX_KIND_COUNT
            && self.durations.get(&wait.kind) != Some(&(now - wait.start_time))
        {
            Rc::make_mut(&mut self.durations).insert(wait.kind, now - wait.start_time);
        }
    }

    /// The time of the next tick, if an rtimer callback is waiting.
    pub fn find_poll_time(&self, now: Duration) -> Option<Duration> {
        let wait = self.current.as_ref()?;
        let deadline = self.durations.get(&wait.kind).map(|duration| wait.start_time + *duration);
        Some(deadline.filter(|deadline| *deadline > now).unwrap_or(now + POLL_INTERVAL))
    }
}
