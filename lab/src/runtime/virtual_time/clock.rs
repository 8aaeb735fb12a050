//! The clock of a simulated node, which starts at its boot and drifts.

use frame::{Duration, Timestamp};

const BILLION: i128 = 1_000_000_000;

#[derive(Clone, Copy)]
pub(super) struct LocalClock {
    boot_time: Timestamp,
    /// The local microseconds in a billion microseconds of the lab.
    rate: i128,
}

impl LocalClock {
    pub fn new(boot_time: Timestamp, drift_ppm: f64) -> Self {
        Self { boot_time, rate: BILLION + (drift_ppm * 1000.0).round() as i128 }
    }

    pub fn to_local_time(self, time: Timestamp) -> Duration {
        Duration::from_micros((i128::from((time - self.boot_time).as_micros()) * self.rate / BILLION) as i64)
    }

    /// The earliest time at which the clock has reached `local_time`.
    pub fn to_lab_time(self, local_time: Duration) -> Timestamp {
        let elapsed = (i128::from(local_time.as_micros()) * BILLION + self.rate - 1) / self.rate;
        self.boot_time + Duration::from_micros(elapsed as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_time_converts_to_the_first_lab_time_that_reaches_it() {
        for drift_ppm in [-10_000.0, -12.345, 0.0, 40.0, 10_000.0] {
            let clock = LocalClock::new(Timestamp::from_micros(5), drift_ppm);
            for local_time in (1..300).chain(1 << 45..(1 << 45) + 300).map(Duration::from_micros) {
                let time = clock.to_lab_time(local_time);
                assert!(clock.to_local_time(time) >= local_time);
                assert!(clock.to_local_time(time - Duration::from_micros(1)) < local_time);
            }
        }
    }
}
