//! The Trickle timer of DIOs (RFC 6206).

use dissector::packet::DodagConfig;
use frame::Duration;

use crate::context::Context;

/// Intervals are limited to 2 to the power of this many milliseconds, which is about 50 days.
const MAX_EXPONENT: u8 = 32;

#[derive(Default)]
pub(super) struct Trickle {
    doubling_count: u8,
    /// `None` while the timer is stopped.
    interval_end: Option<Duration>,
    transmit_time: Option<Duration>,
    pub consistent_count: u32,
}

impl Trickle {
    /// Starts the timer, or handles an inconsistency.
    pub fn reset(&mut self, config: &DodagConfig, context: &mut Context) {
        if self.interval_end.is_none() || self.doubling_count > 0 {
            self.start_interval(0, config, context);
        }
    }

    /// Returns whether a DIO is due.
    pub fn process_timers(&mut self, config: &DodagConfig, context: &mut Context) -> bool {
        let is_suppressed = config.redundancy > 0 && self.consistent_count >= config.redundancy.into();
        let is_due = context.take_expired(&mut self.transmit_time) && !is_suppressed;
        if context.take_expired(&mut self.interval_end) {
            self.start_interval(self.doubling_count.saturating_add(1).min(config.interval_doublings), config, context);
        }
        is_due
    }

    fn start_interval(&mut self, doubling_count: u8, config: &DodagConfig, context: &mut Context) {
        let interval = Duration::from_millis(1 << config.interval_min.saturating_add(doubling_count).min(MAX_EXPONENT));
        let (interval_end, transmit_time) = (Some(context.now + interval), Some(context.sample_deadline(interval)));
        *self = Self { doubling_count, interval_end, transmit_time, consistent_count: 0 };
    }
}
