//! Converts a sniffer's timestamps, which count from its power-on, to the time base of its records.

use crate::{Duration, Timestamp};

/// A larger difference between a converted timestamp and the record's timestamp is a discontinuity.
const MAX_LATENCY: Duration = Duration::from_secs(5);
/// The two clocks may also drift apart by the elapsed time divided by this value.
const DRIFT_DIVISOR: i64 = 1000;
/// A sniffer with several radios may deliver frames out of order, or with equal timestamps, within this interval.
const MAX_REORDERING: Duration = Duration::from_millis(100);
/// A sniffer may reboot. More discontinuities indicate invalid timestamps, or sniffers with separate clocks.
const MAX_DISCONTINUITIES: u8 = 3;
/// The offset is a multiple of this value, so that the resolution of a coarse clock remains detectable.
const OFFSET_STEP_US: i64 = 1000;

#[derive(Clone, Copy, Debug)]
struct ClockMapping {
    offset: Duration,
    first_record_time: Timestamp,
    last_uptime: Timestamp,
    /// The timestamp of the first record with `last_uptime`.
    last_record_time: Timestamp,
}

impl ClockMapping {
    fn new(uptime: Timestamp, record_time: Timestamp) -> Self {
        // Some sniffers count from 1970.
        let is_synchronised = uptime.abs_diff(record_time) <= MAX_LATENCY;
        let offset_us = if is_synchronised { 0 } else { (record_time - uptime).as_micros() };
        let offset = Duration::from_micros(offset_us / OFFSET_STEP_US * OFFSET_STEP_US);
        Self { offset, first_record_time: record_time, last_uptime: uptime, last_record_time: record_time }
    }

    fn is_continuous(&self, uptime: Timestamp, record_time: Timestamp) -> bool {
        let elapsed = record_time.abs_diff(self.first_record_time);
        let has_constant_record_time = elapsed == Duration::default();
        let has_diverged = !has_constant_record_time
            && (uptime + self.offset).abs_diff(record_time) > MAX_LATENCY + elapsed / DRIFT_DIVISOR;
        let has_restarted = self.last_uptime - uptime > MAX_REORDERING && record_time >= self.last_record_time;
        let has_stalled = uptime == self.last_uptime && record_time - self.last_record_time > MAX_REORDERING;
        !(has_diverged || has_restarted || has_stalled)
    }
}

/// The clock of one sniffer. It adds a constant offset, so the intervals between frames are exact.
#[derive(Clone, Debug, Default)]
pub(super) struct UptimeClock {
    mapping: Option<ClockMapping>,
    discontinuity_count: u8,
}

impl UptimeClock {
    /// Returns `uptime` in the time base of `record_time`, or `None` if the sniffer's clock is unreliable.
    pub fn convert_uptime(&mut self, uptime: Timestamp, record_time: Timestamp) -> Option<Timestamp> {
        if self.mapping.take_if(|mapping| !mapping.is_continuous(uptime, record_time)).is_some() {
            self.discontinuity_count += 1;
        }
        if self.discontinuity_count > MAX_DISCONTINUITIES {
            return None;
        }
        let mapping = self.mapping.get_or_insert_with(|| ClockMapping::new(uptime, record_time));
        if uptime != mapping.last_uptime {
            (mapping.last_uptime, mapping.last_record_time) = (uptime, record_time);
        }
        Some(uptime + mapping.offset)
    }

    /// Estimates the converted time of a record without an uptime. Returns `None` if the clock is not in use.
    #[inline]
    pub fn estimate_time(&self, record_time: Timestamp) -> Option<Timestamp> {
        self.mapping.map(|mapping| mapping.last_uptime + mapping.offset + (record_time - mapping.last_record_time))
    }
}
