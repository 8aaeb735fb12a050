//! The host's clock, and its relation to the clock of a live source.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use frame::{Frame, TimeMark, Timestamp, Timing};

/// The parameters for estimating a live source's current time between frames.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClockProperties {
    /// The source uses the host's clock, so its time is known before its first frame.
    pub is_host_clock: bool,
    /// The maximum delay between the timestamp of a frame and its arrival.
    pub max_latency: Duration,
}

pub(super) fn get_host_time() -> Timestamp {
    Timestamp::UNIX_EPOCH + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().into()
}

/// Sets `frame.timing` to arrival timing if the frame's timestamp is `arrival`, which means that it has no better one.
pub(super) fn apply_arrival_timing(frame: Frame, arrival: Timestamp, uncertainty_us: u32) -> Frame {
    if frame.time == arrival {
        Frame { timing: Timing { mark: TimeMark::Arrival, uncertainty_us }, ..frame }
    } else {
        frame
    }
}
