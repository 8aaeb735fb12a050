//! Converts a dongle's counter, in microseconds since boot, to timestamps.

use frame::{Duration, TimeMark, Timestamp, Timing};

/// Older firmware has a 32-bit counter, which wraps every 71.6 minutes.
const COUNTER_MODULUS: i64 = 1 << 32;
/// A counter is invalid if its advance since the last frame differs from that of the host's clock by more than this.
const MAX_CLOCK_DIFFERENCE: Duration = Duration::from_secs(600);
/// Firmware timestamps either the end of the delimiter or the start of the MAC header, one byte later.
const RADIO_TIMING: Timing = Timing { mark: TimeMark::Delimiter, uncertainty_us: 32 };
pub(super) const ARRIVAL_TIMING: Timing = Timing { mark: TimeMark::Arrival, uncertainty_us: 20_000 };

/// The times of one frame.
#[derive(Clone, Copy, Debug)]
struct ClockSample {
    /// The dongle's raw counter value.
    counter: i64,
    /// The arrival time on the host's clock.
    arrival: Timestamp,
    /// The timestamp that was assigned to the frame.
    timestamp: Timestamp,
}

impl ClockSample {
    /// Returns the sample for a later frame, or `None` if `counter` is inconsistent with this sample.
    fn advance_to(self, counter: i64, arrival: Timestamp) -> Option<Self> {
        let host_interval = (arrival - self.arrival).max(Duration::ZERO);
        let tick_count = counter.checked_sub(self.counter)?;
        // The counter can wrap several times between two frames, so the host's clock gives the number of wraps.
        let missing_tick_count = host_interval.as_micros().checked_sub(tick_count)?;
        let wrap_count = missing_tick_count.checked_add(COUNTER_MODULUS / 2)?.div_euclid(COUNTER_MODULUS);
        let can_wrap = counter.unsigned_abs().max(self.counter.unsigned_abs()) < COUNTER_MODULUS.cast_unsigned();
        let interval =
            Duration::from_micros(if can_wrap { tick_count + wrap_count * COUNTER_MODULUS } else { tick_count });
        let valid_range =
            Duration::ZERO.max(host_interval - MAX_CLOCK_DIFFERENCE)..=host_interval + MAX_CLOCK_DIFFERENCE;
        valid_range.contains(&interval).then(|| Self { counter, arrival, timestamp: self.timestamp + interval })
    }
}

/// Assigns the arrival time to the first frame, and uses the dongle's intervals for later frames.
#[derive(Debug, Default)]
pub(super) struct DeviceClock {
    last_valid_sample: Option<ClockSample>,
    /// The last frame, if its counter was inconsistent: either corrupted, or the first after a reboot.
    outlier: Option<ClockSample>,
}

impl DeviceClock {
    pub fn convert_counter(&mut self, counter: i64, arrival: Timestamp) -> (Timestamp, Timing) {
        let Some(last_sample) = self.last_valid_sample else {
            self.last_valid_sample = Some(ClockSample { counter, arrival, timestamp: arrival });
            return (arrival, RADIO_TIMING);
        };
        let outlier = self.outlier.take();
        let advance = |earlier: ClockSample| earlier.advance_to(counter, arrival);
        if let Some(sample) = advance(last_sample).or_else(|| advance(outlier?)) {
            self.last_valid_sample = Some(sample);
            return (sample.timestamp, RADIO_TIMING);
        }
        let timestamp = last_sample.timestamp + (arrival - last_sample.arrival).max(Duration::ZERO);
        self.outlier = Some(ClockSample { counter, arrival, timestamp });
        (timestamp, ARRIVAL_TIMING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::from_micros(1_700_000_000_000_000);

    /// Maps each `(counter, arrival)` to its timestamp and whether the counter was valid. Times are in µs from `START`.
    fn convert_counters(samples: &[(i64, i64)]) -> Vec<(i64, bool)> {
        let mut clock = DeviceClock::default();
        let convert_sample = |&(counter, arrival_micros)| {
            let (timestamp, timing) = clock.convert_counter(counter, START + Duration::from_micros(arrival_micros));
            ((timestamp - START).as_micros(), timing == RADIO_TIMING)
        };
        samples.iter().map(convert_sample).collect()
    }

    #[test]
    fn signed_and_unsigned_counters_are_unwrapped() {
        assert_eq!(convert_counters(&[(COUNTER_MODULUS - 10, 0), (5, 900)]), [(0, true), (15, true)]);
        assert_eq!(
            convert_counters(&[(COUNTER_MODULUS / 2 - 10, 0), (5 - COUNTER_MODULUS / 2, 900)]),
            [(0, true), (15, true)]
        );
    }

    #[test]
    fn the_counter_may_wrap_several_times_between_frames() {
        assert_eq!(
            convert_counters(&[(100, 0), (150, 3 * COUNTER_MODULUS + 70_000)]),
            [(0, true), (3 * COUNTER_MODULUS + 50, true)]
        );
    }

    #[test]
    fn one_corrupted_counter_does_not_affect_other_frames() {
        for corrupted_counter in [0, 77, i64::MAX, i64::MIN] {
            let actual = convert_counters(&[(9_000_000_000, 0), (corrupted_counter, 1_100), (9_000_002_000, 2_100)]);
            assert_eq!(actual, [(0, true), (1_100, false), (2_000, true)]);
        }
    }

    #[test]
    fn timestamps_continue_after_a_reboot() {
        let actual = convert_counters(&[(60_000_000, 0), (10, 5_000_000), (1_010, 5_001_300)]);
        assert_eq!(actual, [(0, true), (5_000_000, false), (5_001_000, true)]);
    }
}
