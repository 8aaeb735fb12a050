//! Timing tolerances that the slot clock and the merger share.

/// The typical timing error of a synchronised node.
pub(super) const SYNC_ERROR_US: f64 = 100.0;
/// Half the default receive window. No node receives a frame with a larger timing error.
pub(super) const GUARD_TIME_US: f64 = 1100.0;
/// No sniffer has a longer delay, so a larger residual is not a measurement of its jitter.
pub(super) const MAX_SNIFFER_DELAY_US: f64 = 20e6;

/// The largest offset from the nominal transmit time of a slot at which a frame is in phase.
pub(crate) fn compute_phase_tolerance_us(slot_length_us: f64) -> f64 {
    GUARD_TIME_US.min(0.3 * slot_length_us)
}
