//! A Kalman filter on the phase and rate of a clock.

use frame::{Duration, Timestamp};

/// The process noise of a crystal's rate, as variance in ppm² per second.
const RATE_PROCESS_NOISE: f64 = 0.1;
/// The process noise of the phase, as variance in µs² per second.
const PHASE_PROCESS_NOISE: f64 = 25.0;
/// Error bounds are this many standard deviations.
const SIGMA_COUNT: f64 = 3.0;

/// Estimates time as a linear function of a tick count. A tick is a slot, or a microsecond of another clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockKalmanFilter {
    /// `tick` and `time` are the latest measurement.
    tick: i64,
    time: Timestamp,
    /// The estimate at `tick` minus `time`. Keeping it separate preserves the precision of `f64`.
    correction_us: f64,
    /// Microseconds per tick.
    slope: f64,
    time_variance: f64,
    covariance: f64,
    slope_variance: f64,
}

impl ClockKalmanFilter {
    /// `error_us` is the error of `time`, and `relative_slope_error` is a fraction of `slope`.
    pub(crate) fn new(tick: i64, time: Timestamp, error_us: f64, slope: f64, relative_slope_error: f64) -> Self {
        let (time_variance, slope_variance) = (error_us.powi(2), (slope * relative_slope_error).powi(2));
        Self { tick, time, correction_us: 0.0, slope, time_variance, covariance: 0.0, slope_variance }
    }

    pub(crate) fn slope(&self) -> f64 {
        self.slope
    }

    /// The error bound of the slope, as a fraction of the slope.
    pub(crate) fn relative_slope_error(&self) -> f64 {
        SIGMA_COUNT * self.slope_variance.max(0.0).sqrt() / self.slope
    }

    pub(crate) fn last_update_time(&self) -> Timestamp {
        self.time
    }

    pub(crate) fn predict_time(&self, tick: i64) -> Timestamp {
        self.time + Duration::from_micros(round_to_nearest(self.predict_elapsed_us(tick)))
    }

    /// `time` minus the prediction for `tick`.
    pub(crate) fn compute_residual_us(&self, tick: i64, time: Timestamp) -> f64 {
        (time - self.time).as_micros_f64() - self.predict_elapsed_us(tick)
    }

    pub(crate) fn find_nearest_tick(&self, time: Timestamp) -> i64 {
        self.tick.saturating_add(round_to_nearest(self.compute_residual_us(self.tick, time) / self.slope))
    }

    /// The error bound of the prediction for `tick`.
    pub(crate) fn predict_error_us(&self, tick: i64) -> f64 {
        SIGMA_COUNT * self.predict_variances(tick).0.max(0.0).sqrt()
    }

    pub(crate) fn shift_time(&mut self, offset: Duration) {
        self.time += offset;
    }

    /// Adds a measurement with a standard deviation of `error_us`.
    pub(crate) fn update(&mut self, tick: i64, time: Timestamp, error_us: f64) {
        let (time_variance, covariance, slope_variance) = self.predict_variances(tick);
        let residual = self.compute_residual_us(tick, time);
        let weight = (time_variance + error_us.powi(2)).recip();
        let (time_gain, slope_gain) = (time_variance * weight, covariance * weight);
        *self = Self {
            tick,
            time,
            correction_us: (time_gain - 1.0) * residual,
            slope: (self.slope + slope_gain * residual).max(self.slope / 2.0),
            time_variance: time_variance * (1.0 - time_gain),
            covariance: covariance * (1.0 - time_gain),
            slope_variance: slope_variance - slope_gain * covariance,
        };
    }

    /// The prediction for `tick` minus `self.time`.
    fn predict_elapsed_us(&self, tick: i64) -> f64 {
        self.correction_us + self.slope * tick.saturating_sub(self.tick) as f64
    }

    /// Returns the time variance, the covariance and the slope variance at `tick`.
    fn predict_variances(&self, tick: i64) -> (f64, f64, f64) {
        let ticks = tick.saturating_sub(self.tick) as f64;
        let seconds = ticks.abs() * self.slope * 1e-6;
        let rate_noise = RATE_PROCESS_NOISE * seconds * (self.slope * 1e-6).powi(2);
        let added_variance = ticks * (2.0 * self.covariance + ticks * (self.slope_variance + rate_noise / 3.0));
        (
            self.time_variance + added_variance + PHASE_PROCESS_NOISE * seconds,
            self.covariance + ticks * (self.slope_variance + rate_noise / 2.0),
            self.slope_variance + rate_noise,
        )
    }
}

/// `f64::round` is a library call on common targets, and this runs several times per frame.
fn round_to_nearest(value: f64) -> i64 {
    (value + 0.5_f64.copysign(value)) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slope_converges_and_the_error_bound_grows_with_extrapolation() {
        let slot_time = |slot: i64| Timestamp::from_micros(1_700_000_000_000_000 + slot * 10_009_766 / 1000);
        let mut filter = ClockKalmanFilter::new(1 << 39, slot_time(0), 100.0, 10_000.0, 0.01);
        for slot in (101..5000).step_by(101) {
            filter.update((1 << 39) + slot, slot_time(slot), 100.0);
        }
        assert!((filter.slope() - 10_009.766).abs() < 0.01);
        assert_eq!(filter.find_nearest_tick(slot_time(60_000)), (1 << 39) + 60_000);
        assert!(filter.predict_error_us((1 << 39) + 5000) < 200.0);
        assert!(filter.predict_error_us((1 << 39) + 360_000) > 10_000.0);
    }
}
