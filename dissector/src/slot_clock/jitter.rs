//! Measures the error of the sniffer's timestamps, separately from the timing errors of the nodes.
//!
//! The sniffer's jitter affects the frames of every sender, and a node's error only those of that node. The senders
//! with the lowest variation therefore measure the sniffer.

use crate::packet::Address;

const DELTA_WINDOW_SIZE: usize = 12;
/// With fewer deltas, the variation of a sender may be low by chance.
const MIN_SENDER_DELTA_COUNT: usize = 4;
/// The first track needs this many deltas, unless the startup timeout has expired.
const MIN_RELIABLE_DELTA_COUNT: u64 = 6;
const MIN_MEASURED_DELTA_COUNT: u64 = 2;
/// Below this many deltas, the estimate is recomputed for every frame.
const WARM_UP_DELTA_COUNT: u64 = 64;
const PHASE_WINDOW_SIZE: usize = 32;
/// A delay spike expires this many frames after its last occurrence.
const SPIKE_RETENTION_FRAMES: u64 = 2048;
const MIN_ERROR_BOUND_US: f64 = 10.0;
/// A sniffer counts as batching for this many exchanges after a frame and its ACK had the same timestamp.
const BATCHING_RETENTION_EXCHANGES: u8 = 2;
/// The error of batching is at least the time from a frame to its ACK. A lower measured jitter is caused by aliasing
/// with the batch period.
const MIN_BATCHING_ERROR_US: f64 = 1000.0;

/// A ring buffer of the absolute differences between consecutive timing errors.
#[derive(Clone, Copy, Debug, Default)]
struct DeltaWindow {
    deltas_us: [f32; DELTA_WINDOW_SIZE],
    count: usize,
}

impl DeltaWindow {
    fn push(&mut self, delta_us: f64) {
        self.deltas_us[self.count % DELTA_WINDOW_SIZE] = delta_us.abs() as f32;
        self.count += 1;
    }

    /// `quartile` is 2 for the median and 3 for the upper quartile.
    fn compute_quartile_us(&self, quartile: usize) -> Option<f64> {
        let last_index = self.count.min(DELTA_WINDOW_SIZE).checked_sub(1)?;
        // For so few values, counting is faster than selection, which branches on each comparison.
        let mut larger_counts = [0_u32; DELTA_WINDOW_SIZE];
        for other in self.deltas_us {
            larger_counts.iter_mut().zip(self.deltas_us).for_each(|(count, delta)| *count += u32::from(other > delta));
        }
        let max_larger_count = (last_index * (4 - quartile) / 4) as u32;
        let upper_deltas = larger_counts
            .into_iter()
            .zip(self.deltas_us)
            .map(|(count, delta)| if count <= max_larger_count { delta } else { f32::MAX });
        Some(upper_deltas.fold(f32::MAX, f32::min).into())
    }

    /// A bound on the timing errors. It is wider when the window holds fewer deltas.
    fn compute_error_bound_us(&self, quartile: usize) -> Option<f64> {
        Some(self.compute_quartile_us(quartile)? * (3.0 + 12.0 / self.count.min(DELTA_WINDOW_SIZE) as f64))
    }
}

/// The timing variation of one sender.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SenderJitter {
    /// The offset of its last frame from the nearest slot.
    pub(super) phase_us: Option<f64>,
    /// The offset of its last ASN observation from the slot with that ASN.
    residual_us: Option<f64>,
    phase_deltas: DeltaWindow,
    residual_deltas: DeltaWindow,
}

#[derive(Clone, Copy, Debug)]
struct DelaySpike {
    sender: Address,
    size_us: f64,
    /// The value of [`SnifferJitter::delta_count`] when the spike occurred.
    delta_count: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct SnifferJitter {
    delta_count: u64,
    /// The `delta_count` at which the estimate is recomputed.
    next_update_count: u64,
    /// The deltas of all senders, used until one sender has `MIN_SENDER_DELTA_COUNT`.
    pooled: SenderJitter,
    recent_phases_us: [f32; PHASE_WINDOW_SIZE],
    /// The error bound from phases, which cannot show errors of whole slots.
    phase_jitter_us: f64,
    /// The error bound from ASN observations, which includes errors of whole slots.
    residual_jitter_us: f64,
    /// The maximum of `recent_phases_us`, once that window is full.
    max_phase_us: Option<f64>,
    /// The largest recent spikes of two senders, in descending order of size.
    spikes: [Option<DelaySpike>; 2],
    has_single_sender: bool,
    /// Above zero while frames and their ACKs have the same timestamp.
    batching_countdown: u8,
}

impl SnifferJitter {
    /// `residual_us` is `None` for a frame without an ASN observation.
    pub(super) fn record_sample(
        &mut self,
        sender: &mut SenderJitter,
        phase_us: f64,
        residual_us: Option<f64>,
        slot_length_us: f64,
    ) {
        if let Some(previous_us) = sender.phase_us.replace(phase_us) {
            let delta_us = (phase_us - previous_us).abs();
            sender.phase_deltas.push(delta_us.min(slot_length_us - delta_us));
            self.pooled.phase_deltas.push(delta_us.min(slot_length_us - delta_us));
            self.recent_phases_us[self.delta_count as usize % PHASE_WINDOW_SIZE] = phase_us.abs() as f32;
            self.delta_count += 1;
        }
        if let Some(residual_us) = residual_us
            && let Some(previous_us) = sender.residual_us.replace(residual_us)
        {
            sender.residual_deltas.push(residual_us - previous_us);
            self.pooled.residual_deltas.push(residual_us - previous_us);
        }
    }

    pub(super) fn record_exchange(&mut self, is_batched: bool) {
        self.batching_countdown =
            if is_batched { BATCHING_RETENTION_EXCHANGES } else { self.batching_countdown.saturating_sub(1) };
    }

    /// Discards every measurement that depends on a clock filter.
    pub(super) fn reset_measurements(&mut self) {
        *self = Self { batching_countdown: self.batching_countdown, ..Self::default() };
    }

    pub(super) fn needs_update(&self) -> bool {
        self.delta_count >= self.next_update_count
    }

    pub(super) fn update_estimate<'a>(&mut self, senders: impl ExactSizeIterator<Item = &'a SenderJitter> + Clone) {
        let interval = if self.delta_count < WARM_UP_DELTA_COUNT { 1 } else { 16 + 8 * senders.len() as u64 };
        self.next_update_count = self.delta_count + interval;
        self.has_single_sender = senders.len() == 1;
        self.phase_jitter_us =
            estimate_common_jitter_us(senders.clone().map(|sender| &sender.phase_deltas), &self.pooled.phase_deltas, 3);
        self.residual_jitter_us =
            estimate_common_jitter_us(senders.map(|sender| &sender.residual_deltas), &self.pooled.residual_deltas, 2);
        let max_phase_us = self.recent_phases_us.into_iter().fold(0.0, f32::max).into();
        self.max_phase_us = (self.delta_count >= PHASE_WINDOW_SIZE as u64).then_some(max_phase_us);
        let is_recent = |spike: &DelaySpike| self.delta_count - spike.delta_count < SPIKE_RETENTION_FRAMES;
        self.spikes = self.spikes.map(|spike| spike.filter(is_recent));
    }

    /// Records a large timing error of one frame, where the frames before and after it had none.
    pub(super) fn record_spike(&mut self, sender: Address, size_us: f64) {
        let size_or_zero = |spike: Option<DelaySpike>| spike.map_or(0.0, |spike| spike.size_us);
        let sender_index = self.spikes.iter().position(|spike| spike.is_some_and(|spike| spike.sender == sender));
        let entry = &mut self.spikes[sender_index.or(self.spikes.iter().position(Option::is_none)).unwrap_or(1)];
        if size_us.abs() > size_or_zero(*entry) / 2.0 {
            let size_us = size_us.abs().max(size_or_zero(*entry));
            *entry = Some(DelaySpike { sender, size_us, delta_count: self.delta_count });
        }
        self.spikes.sort_by(|left, right| size_or_zero(*right).total_cmp(&size_or_zero(*left)));
    }

    pub(super) fn is_reliable(&self) -> bool {
        self.delta_count >= MIN_RELIABLE_DELTA_COUNT
    }

    pub(super) fn is_measured(&self) -> bool {
        self.delta_count >= MIN_MEASURED_DELTA_COUNT
    }

    /// The error bound of a timestamp, without spikes.
    pub(super) fn typical_error_us(&self) -> f64 {
        self.phase_jitter_us.max(self.residual_jitter_us)
    }

    /// The error bound of a timestamp, with spikes.
    pub(super) fn max_error_us(&self) -> f64 {
        self.typical_error_us().max(1.5 * self.sniffer_spike_us()).max(MIN_ERROR_BOUND_US)
    }

    /// Whether timestamps distinguish adjacent slots: their jitter is low, or all recent phases are small.
    pub(super) fn resolves_slots(&self, slot_length_us: f64) -> bool {
        let is_stable = self.phase_jitter_us <= 0.3 * slot_length_us
            || self.max_phase_us.is_some_and(|phase_us| phase_us <= 0.3 * slot_length_us);
        let is_aliased = self.batching_countdown > 0 && self.phase_jitter_us < MIN_BATCHING_ERROR_US;
        self.is_measured()
            && is_stable
            && !is_aliased
            && self.residual_jitter_us <= 0.7 * slot_length_us
            && self.sniffer_spike_us() <= 0.35 * slot_length_us
    }

    /// A spike is attributed to the sniffer if it affected two senders, or if there is only one sender.
    fn sniffer_spike_us(&self) -> f64 {
        match self.spikes {
            [Some(larger), Some(_)] => larger.size_us,
            [Some(spike), None] if self.has_single_sender => spike.size_us,
            _ => 0.0,
        }
    }
}

/// The lower quartile of the error bounds of `senders`, or the bound of `pooled` if no sender has enough deltas.
fn estimate_common_jitter_us<'a>(
    senders: impl Iterator<Item = &'a DeltaWindow>,
    pooled: &DeltaWindow,
    quartile: usize,
) -> f64 {
    let measurable = senders.filter(|window| window.count >= MIN_SENDER_DELTA_COUNT);
    let mut bounds: Vec<_> = measurable.filter_map(|window| window.compute_error_bound_us(quartile)).collect();
    match bounds.len().checked_sub(1) {
        Some(last_index) => *bounds.select_nth_unstable_by(last_index / 4, f64::total_cmp).1,
        None => pooled.compute_error_bound_us(quartile).unwrap_or(0.0),
    }
}
