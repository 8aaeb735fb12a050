//! Kills a node's process that does not reply in time, so that a blocking read needs no timeout.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The process group that is being waited for, and the time that it has left. Counting polls instead of reading a
/// clock excludes the time for which the lab itself is suspended.
type Countdown = Option<(Pid, Duration)>;

pub(super) struct Watchdog {
    countdown: Arc<Mutex<Countdown>>,
    /// Dropping it ends the thread.
    _stop_sender: Sender<()>,
}

fn lock(countdown: &Mutex<Countdown>) -> MutexGuard<'_, Countdown> {
    countdown.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watchdog {
    pub fn start() -> Self {
        let (countdown, (stop_sender, stop_receiver)) = (Arc::<Mutex<Countdown>>::default(), mpsc::channel());
        let shared_countdown = countdown.clone();
        thread::spawn(move || {
            while stop_receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let mut countdown = lock(&shared_countdown);
                let Some((group_id, remaining)) = *countdown else { continue };
                *countdown = remaining.checked_sub(POLL_INTERVAL).map(|remaining| (group_id, remaining));
                if countdown.is_none() {
                    // This fails only if the process has already exited.
                    let _ = killpg(group_id, Signal::SIGKILL);
                }
            }
        });
        Self { countdown, _stop_sender: stop_sender }
    }

    /// Runs `operation`. If it takes longer than `timeout`, kills the process group and returns `None`.
    pub fn guard<T>(&self, group_id: Pid, timeout: Duration, operation: impl FnOnce() -> T) -> Option<T> {
        *lock(&self.countdown) = Some((group_id, timeout));
        let result = operation();
        lock(&self.countdown).take().map(|_| result)
    }
}
