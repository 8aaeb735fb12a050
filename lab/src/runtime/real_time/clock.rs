//! Lab time: the host's time, scaled by the scenario's speed factor.

use std::time::{Instant, UNIX_EPOCH};

use frame::{Duration, Timestamp};

pub(super) struct ScaledClock {
    start_time: Timestamp,
    start_instant: Instant,
    speed_factor: f64,
}

impl ScaledClock {
    pub fn start(speed_factor: f64) -> Self {
        let start_time = Timestamp::UNIX_EPOCH + Duration::from(UNIX_EPOCH.elapsed().unwrap_or_default());
        Self { start_time, start_instant: Instant::now(), speed_factor }
    }

    pub fn now(&self) -> Timestamp {
        self.start_time + self.to_lab_duration(self.start_instant.elapsed())
    }

    pub fn to_lab_duration(&self, real_duration: std::time::Duration) -> Duration {
        Duration::from_micros_f64(Duration::from(real_duration).as_micros_f64() * self.speed_factor)
    }

    /// Rounds up, so that a sleep does not end before `lab_time`. Returns zero if `lab_time` is in the past.
    pub fn real_duration_until(&self, lab_time: Timestamp) -> std::time::Duration {
        Duration::from_micros_f64(((lab_time - self.now()).as_micros_f64() / self.speed_factor).ceil()).into()
    }
}
