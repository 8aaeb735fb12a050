//! Assigns a slot to a frame. An uncertain ASN is omitted.

use frame::Duration;

use super::SlotClock;
use super::consensus::AsnCandidate;
use super::sample::{AsnObservation, FrameSample, NetworkRun, Placement};
use super::tolerance::{GUARD_TIME_US, MAX_SNIFFER_DELAY_US, SYNC_ERROR_US};
use super::track::{ArrivalState, Track, TrackFit, TrackMatch};
use crate::packet::Address;

/// After this long without a frame, a restart may have been missed. It applies to frames with a large phase.
const SHORT_IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// After this long without a frame, even a frame with a nominal phase needs confirmation.
const LONG_IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// A frame whose phase exceeds this fraction of a slot may belong to the next slot.
const MAX_PHASE_FRACTION: f64 = 0.35;
/// The largest rate at which a time daemon slews a clock. It bounds the relative error of intervals within a slot.
const MAX_SLEW_RATE: f64 = 0.1;
/// The offset of an ACK from the nominal transmit time of its slot, as a fraction of the slot length.
const ACK_OFFSET_RANGE: std::ops::Range<f64> = -0.05..0.85;

enum PlacementResult {
    Assigned(i64),
    /// The timestamp has an error of `delay_us`, which the sniffer may have caused.
    Delayed {
        asn: Option<i64>,
        delay_us: f64,
    },
    /// The frame was sent at this ASN, and its ASN observation is an error of the sender.
    WrongSenderAsn(i64),
    Inconclusive,
    /// Later frames may determine the result.
    Pending,
}

impl SlotClock {
    pub(crate) fn has_track(&self) -> bool {
        !self.tracks.is_empty()
    }

    pub(crate) fn is_startup_expired(&self) -> bool {
        self.is_startup_expired
    }

    /// Lowers the evidence that the first track requires.
    pub(crate) fn expire_startup(&mut self) {
        if !std::mem::replace(&mut self.is_startup_expired, true) && !self.has_track() {
            self.evaluate_outliers(true);
        }
    }

    /// Returns `None` if the frame must stay buffered, which never happens with `is_final`.
    pub(crate) fn assign_slot(
        &mut self,
        sample: &FrameSample,
        arrival: &ArrivalState,
        is_final: bool,
    ) -> Option<Placement> {
        if self.tracks.len() > 1 && self.tracks.iter().any(|track| track.end_index <= sample.index) {
            self.tracks.retain(|track| track.end_index > sample.index);
            self.track_list_version = self.track_list_version.wrapping_add(1);
        }
        if !is_final && self.pending_unicast_index == Some(sample.index) {
            return None;
        }
        let mut evaluation = self.evaluate_sample(sample, arrival, false);
        if let Some((_, PlacementResult::Pending)) = evaluation {
            if !is_final {
                return None;
            }
            self.evaluate_outliers(true);
            evaluation = self.evaluate_sample(sample, arrival, true);
        }
        let verified_asn =
            sample.observation.filter(|observation| observation.is_verified).map(|observation| observation.asn);
        let Some((matched, result)) = evaluation else {
            return Some(Placement {
                run: self.newest_run(),
                asn: verified_asn.map(i64::cast_unsigned),
                ..Placement::default()
            });
        };
        let slot_length_us = self.tracks[matched.track_index].slot_length_us();
        let is_timestamp_valid = match result {
            PlacementResult::Assigned(_) | PlacementResult::WrongSenderAsn(_) => true,
            PlacementResult::Delayed { asn, .. } => asn == Some(matched.fit.nearest_asn),
            PlacementResult::Inconclusive | PlacementResult::Pending => {
                !matched.is_unambiguous && matched.fit.has_nominal_phase() && verified_asn.is_none()
            }
        };
        let slot = match result {
            PlacementResult::Assigned(asn) => Some(asn),
            PlacementResult::Delayed { asn, delay_us } => {
                self.jitter.record_spike(sample.sender, delay_us);
                asn
            }
            PlacementResult::WrongSenderAsn(asn) => {
                self.nodes.entry(sample.sender).and_modify(|node| node.asn_error_us = matched.fit.residual_us);
                Some(asn)
            }
            PlacementResult::Inconclusive | PlacementResult::Pending => verified_asn,
        };
        let (fit, track) = (matched.fit, &mut self.tracks[matched.track_index]);
        let asn = slot.and_then(|slot| u64::try_from(slot).ok());
        let offset_us = asn.and(slot).filter(|_| fit.resolves_slot).map(|slot| {
            track.schedule.record_used_cell(slot, sample);
            fit.phase_us + fit.nearest_asn.saturating_sub(slot) as f64 * track.filter.slope()
        });
        let mut placement = self.build_placement(sample, &matched, asn, offset_us);
        if !is_timestamp_valid {
            let error_us = offset_us.unwrap_or_default().abs().max(MAX_SLEW_RATE * slot_length_us);
            placement.uncertainty_us = placement.uncertainty_us.map(|measured_us| measured_us.max(error_us));
        }
        Some(placement)
    }

    /// Assigns a slot to an ACK by its timestamp alone, in the network of `sample.sender`.
    pub(crate) fn assign_ack_slot(&self, sample: &FrameSample) -> Placement {
        let sender_track_id = self.nodes.get(&sample.sender).and_then(|node| node.phase_track_id);
        let active_tracks = || self.tracks.iter().enumerate().filter(|(_, track)| track.contains_index(sample.index));
        let sender_track = active_tracks().find(|(_, track)| {
            Some(track.id) == sender_track_id
                && active_tracks().all(|(_, other)| other.predecessor_id != sender_track_id)
        });
        let Some((track_index, track)) = sender_track.or(active_tracks().next_back()) else {
            return Placement { run: self.newest_run(), ..Placement::default() };
        };
        let (fit, slot_length_us) = (track.fit_sample(sample, &self.jitter), track.slot_length_us());
        let is_in_previous_slot = fit.phase_us < ACK_OFFSET_RANGE.start * slot_length_us;
        let slot = fit.nearest_asn.saturating_sub(is_in_previous_slot.into());
        let offset_fraction = fit.phase_us / slot_length_us + f64::from(is_in_previous_slot);
        let is_track_current = sample.time - track.filter.last_update_time() <= SHORT_IDLE_TIMEOUT
            || track.schedule.is_known_cell(slot, sample.channel) == Some(true);
        let is_precise = fit.resolves_slot
            && self.jitter.max_error_us().max(sample.error_us) < 0.2 * slot_length_us
            && is_track_current;
        let is_unambiguous = !track.has_unresolved_outlier()
            && track.suspected_step_index.is_none()
            && !track.is_near_step(sample)
            && !track.may_precede_step(sample)
            && !track.schedule.is_new_cell(slot, sample.channel)
            && (sender_track.is_some() || active_tracks().count() == 1)
            && ACK_OFFSET_RANGE.contains(&offset_fraction);
        let asn = u64::try_from(slot).ok().filter(|_| is_precise && is_unambiguous);
        let matched = TrackMatch { track_index, fit, is_unambiguous: true };
        self.build_placement(sample, &matched, asn, asn.map(|_| offset_fraction * slot_length_us))
    }

    /// `delay_us` runs from the end of a frame to its ACK. It is constant for a node, so a large increase is a spike.
    pub(crate) fn record_ack_delay(&mut self, sender: Address, delay_us: f64) {
        let previous_us = self.nodes.get_mut(&sender).and_then(|node| node.ack_delay_us.replace(delay_us));
        let increase_us = previous_us.map(|previous_us| delay_us - previous_us);
        if let Some(increase_us) = increase_us.filter(|&increase_us| increase_us > GUARD_TIME_US) {
            self.jitter.record_spike(sender, increase_us);
        }
    }

    pub(crate) fn newest_run(&self) -> NetworkRun {
        self.tracks.last().map_or(NetworkRun::default(), |track| track.run)
    }

    fn build_placement(
        &self,
        sample: &FrameSample,
        matched: &TrackMatch,
        asn: Option<u64>,
        offset_us: Option<f64>,
    ) -> Placement {
        let (track, fit) = (&self.tracks[matched.track_index], &matched.fit);
        let error_us = if fit.resolves_slot {
            self.jitter.max_error_us().max(sample.error_us) + (fit.track_error_us - 5.0 * SYNC_ERROR_US).max(0.0)
        } else {
            fit.tolerance_us
        };
        let uncertainty_us = self.jitter.is_measured().then_some(error_us.max(self.disturbance.get_error_us(sample)));
        Placement { run: track.run, asn, offset_us, uncertainty_us, slot_length_us: Some(track.slot_length_us()) }
    }

    fn evaluate_sample(
        &self,
        sample: &FrameSample,
        arrival: &ArrivalState,
        is_final: bool,
    ) -> Option<(TrackMatch, PlacementResult)> {
        let is_stale = arrival.idle_time > LONG_IDLE_TIMEOUT;
        // Jitter that was measured while the frame was buffered also applies to that frame.
        let has_lost_resolution = |matched: &TrackMatch| {
            matched.fit.resolves_slot && !self.jitter.resolves_slots(self.tracks[matched.track_index].slot_length_us())
        };
        let matched = arrival
            .track_match
            .filter(|matched| {
                arrival.track_list_version == self.track_list_version && !is_stale && !has_lost_resolution(matched)
            })
            .or_else(|| self.match_track(sample, self.find_sender_track_id(sample, arrival)))?;
        let (track, fit) = (&self.tracks[matched.track_index], &matched.fit);
        let result = match sample.observation {
            _ if !matched.is_unambiguous || (track.may_precede_step(sample) && !fit.is_inlier()) => {
                PlacementResult::Inconclusive
            }
            _ if !is_final && self.may_follow_restart(sample, track, fit) => PlacementResult::Pending,
            Some(observation)
                if fit.is_inlier() && (fit.resolves_slot || is_asn_reliable(track, &observation, sample)) =>
            {
                PlacementResult::Assigned(observation.asn)
            }
            Some(observation)
                if !fit.is_inlier() && !is_final && self.may_start_network(sample, observation, track) =>
            {
                PlacementResult::Pending
            }
            Some(observation) if !fit.is_inlier() => {
                self.evaluate_outlier_frame(sample, &observation, arrival, &matched)
            }
            _ if track.is_near_step(sample)
                && (!fit.has_nominal_phase() || track.schedule.is_new_cell(fit.nearest_asn, sample.channel)) =>
            {
                PlacementResult::Inconclusive
            }
            _ if fit.resolves_slot && fit.is_in_phase() => {
                evaluate_in_phase_frame(sample, arrival, track, fit, is_final)
            }
            _ if fit.resolves_slot => evaluate_out_of_phase_frame(sample, arrival, track, fit, is_final),
            _ if is_stale && track.last_inlier.index < sample.index => PlacementResult::Pending,
            _ => find_unique_broadcast_slot(sample, track, fit)
                .map_or(PlacementResult::Inconclusive, PlacementResult::Assigned),
        };
        Some((matched, result))
    }

    /// The track of the sender of `sample`. A neighbour network that was detected later also applies to `sample`.
    fn find_sender_track_id(&self, sample: &FrameSample, arrival: &ArrivalState) -> Option<u32> {
        let asn_track_id = self.nodes.get(&sample.sender).and_then(|node| node.asn_track_id);
        let is_retroactive = self.tracks.iter().any(|track| Some(track.id) == asn_track_id && track.start_index == 0);
        if is_retroactive { asn_track_id.max(arrival.sender_track_id) } else { arrival.sender_track_id }
    }

    /// Whether the sender is a root that may have restarted. The frames of other nodes do not confirm its slots.
    fn may_follow_restart(&self, sample: &FrameSample, track: &Track, fit: &TrackFit) -> bool {
        let is_in_new_cell = || {
            sample.destination == Address::BROADCAST
                && fit.resolves_slot
                && track.schedule.is_new_cell(fit.nearest_asn, sample.channel)
        };
        self.nodes.get(&sample.sender).is_some_and(|node| {
            node.is_root && node.last_inlier_index < sample.index && (node.is_restart_suspected || is_in_new_cell())
        })
    }

    /// Whether `sample`, an outlier of `track`, may be the first ASN observation of another network.
    fn may_start_network(&self, sample: &FrameSample, observation: AsnObservation, track: &Track) -> bool {
        let candidate = AsnCandidate { index: sample.index, time: sample.time, sender: sample.sender, observation };
        self.nodes.get(&sample.sender).is_some_and(|node| node.asn_track_id.is_none())
            && track.suggests_other_network(&candidate)
    }

    /// Whether the ASN observation of `sample` is known to be wrong without later frames: it repeats the previous
    /// error of its sender, or it contradicts its own cell.
    pub(super) fn is_sender_error(
        &self,
        sample: &FrameSample,
        TrackMatch { track_index, fit, .. }: &TrackMatch,
    ) -> bool {
        let (Some(observation), Some(residual_us)) = (sample.observation, fit.residual_us) else { return false };
        let previous_error_us = self.nodes.get(&sample.sender).and_then(|node| node.asn_error_us);
        let is_inconsistent =
            !observation.is_verified && (observation.matches_cell == Some(false) || !observation.matches_channel);
        let schedule = &self.tracks[*track_index].schedule;
        let only_track_matches_cell = schedule.is_announced_cell(fit.nearest_asn, sample.channel)
            && !schedule.is_announced_cell(observation.asn, sample.channel);
        previous_error_us.is_some_and(|previous_us| (residual_us - previous_us).abs() <= fit.tolerance_us)
            || (fit.resolves_slot && fit.is_in_phase() && is_inconsistent && only_track_matches_cell)
    }

    fn evaluate_outlier_frame(
        &self,
        sample: &FrameSample,
        observation: &AsnObservation,
        arrival: &ArrivalState,
        matched: &TrackMatch,
    ) -> PlacementResult {
        let (track, fit) = (&self.tracks[matched.track_index], &matched.fit);
        let residual_us = fit.residual_us.unwrap_or_default();
        let is_sender_error = self.is_sender_error(sample, matched);
        let is_track_confirmed = track.last_inlier.index > sample.index
            || (fit.resolves_slot && !fit.is_in_phase() && track.last_in_phase_index > sample.index);
        if !is_sender_error && !is_track_confirmed {
            return PlacementResult::Pending;
        }
        if track.is_near_step(sample) && !is_sender_error {
            return PlacementResult::Inconclusive;
        }
        if !fit.resolves_slot {
            let is_delayed = is_asn_reliable(track, observation, sample)
                && residual_us > 0.0
                && residual_us < 8.0 * fit.tolerance_us;
            return if is_delayed {
                PlacementResult::Delayed {
                    asn: observation.is_verified.then_some(observation.asn),
                    delay_us: residual_us,
                }
            } else {
                PlacementResult::Inconclusive
            };
        }
        let has_typical_phase = fit.has_nominal_phase() || repeats_previous_phase(arrival, fit);
        let is_known_cell = |asn| track.schedule.is_known_cell(asn, sample.channel);
        // Without known cells, a sniffer delay of whole slots is more probable than a MIC with an earlier ASN.
        let is_observation_supported = match is_known_cell(fit.nearest_asn) {
            Some(is_known) => !is_known && is_known_cell(observation.asn) == Some(true),
            None => observation.is_verified && residual_us > 0.0,
        };
        if fit.nearest_asn == observation.asn && has_typical_phase {
            PlacementResult::Assigned(observation.asn)
        } else if fit.nearest_asn == observation.asn {
            PlacementResult::Delayed { asn: Some(observation.asn), delay_us: residual_us }
        } else if fit.is_in_phase() && (is_sender_error || (has_typical_phase && !is_observation_supported)) {
            PlacementResult::WrongSenderAsn(fit.nearest_asn)
        } else if (observation.is_verified || observation.matches_schedule())
            && residual_us.abs() < MAX_SNIFFER_DELAY_US
            && (is_observation_supported || !has_typical_phase)
        {
            PlacementResult::Delayed { asn: Some(observation.asn), delay_us: residual_us }
        } else {
            PlacementResult::Inconclusive
        }
    }
}

/// Whether `observation.asn` can be used although the timestamp confirms it only approximately.
fn is_asn_reliable(track: &Track, observation: &AsnObservation, sample: &FrameSample) -> bool {
    let matches_channel = track.schedule.is_broadcast_channel(observation.asn, sample.channel);
    observation.is_verified
        || (observation.matches_cell.or(matches_channel).unwrap_or(observation.is_from_root)
            && matches_channel != Some(false))
}

/// The ASN of the only nearby announced cell with the channel of `sample`. A unicast is excluded, because it may use
/// a negotiated cell.
fn find_unique_broadcast_slot(sample: &FrameSample, track: &Track, fit: &TrackFit) -> Option<i64> {
    const MAX_RADIUS: i64 = 16;
    let estimate = track.estimate_asn(fit);
    if sample.destination != Address::BROADCAST || estimate.radius > MAX_RADIUS || track.has_unresolved_outlier() {
        return None;
    }
    let is_matching_cell = |&asn: &i64| {
        track.schedule.is_broadcast_channel(asn, sample.channel) == Some(true)
            && track.schedule.is_announced_cell(asn, None)
    };
    let mut matching_asns = estimate.slots().map(u64::cast_signed).filter(is_matching_cell);
    let is_within_tolerance = |asn: &i64| track.filter.compute_residual_us(*asn, sample.time).abs() <= fit.tolerance_us;
    matching_asns.next().filter(|asn| is_within_tolerance(asn) && matching_asns.next().is_none())
}

/// Whether the frame has the same phase as the previous frame of its sender.
fn repeats_previous_phase(arrival: &ArrivalState, fit: &TrackFit) -> bool {
    arrival.previous_phase_us.is_some_and(|previous_us| (fit.phase_us - previous_us).abs() <= fit.typical_error_us)
}

/// Evaluates an in-phase frame without an ASN observation. The track may still be wrong by whole slots.
fn evaluate_in_phase_frame(
    sample: &FrameSample,
    arrival: &ArrivalState,
    track: &Track,
    fit: &TrackFit,
    is_final: bool,
) -> PlacementResult {
    let is_expected_cell = track.schedule.is_expected_cell(fit.nearest_asn, sample);
    let is_known_cell = is_expected_cell
        .filter(|&is_expected| is_expected)
        .or_else(|| track.schedule.is_known_cell(fit.nearest_asn, sample.channel));
    let is_stale = arrival.idle_time > if fit.has_nominal_phase() { LONG_IDLE_TIMEOUT } else { SHORT_IDLE_TIMEOUT };
    let follows_outlier = track.has_unresolved_outlier() && track.last_outlier_index < sample.index;
    let is_step_suspected = track.suspected_step_index.is_some_and(|index| index <= sample.index);
    let is_new_cell = is_expected_cell
        .map_or_else(|| track.schedule.is_new_cell(fit.nearest_asn, sample.channel), |is_expected| !is_expected);
    let is_unexpected = follows_outlier || is_step_suspected || is_new_cell || (is_stale && is_known_cell.is_none());
    let is_unscheduled_broadcast = is_known_cell == Some(false) && sample.destination == Address::BROADCAST;
    let confirmed_index = if sample.has_mic_failure { track.last_inlier.index } else { track.last_confirmed_index };
    if (is_unexpected || sample.has_mic_failure) && confirmed_index < sample.index {
        if !is_final {
            return PlacementResult::Pending;
        }
        let is_contradicted = (is_step_suspected && track.is_step_probable && (is_new_cell || is_known_cell.is_none()))
            || (sample.has_mic_failure && (is_step_suspected || is_new_cell));
        if track.has_unresolved_outlier()
            || is_contradicted
            || is_unscheduled_broadcast
            || (is_stale && !fit.has_nominal_phase())
        {
            return PlacementResult::Inconclusive;
        }
    }
    if is_unscheduled_broadcast && track.schedule.is_delayed_broadcast(fit.nearest_asn, sample.channel) {
        return PlacementResult::Delayed { asn: None, delay_us: track.slot_length_us() };
    }
    // An atypical phase in an unknown cell more probably indicates a delayed timestamp of an earlier slot.
    let is_atypical = is_known_cell == Some(false) && !fit.has_nominal_phase() && !repeats_previous_phase(arrival, fit);
    if is_atypical && arrival.previous_phase_us.is_some() {
        PlacementResult::Inconclusive
    } else {
        PlacementResult::Assigned(fit.nearest_asn)
    }
}

/// Evaluates an out-of-phase frame without an ASN observation. The sender, the sniffer or the track is wrong.
fn evaluate_out_of_phase_frame(
    sample: &FrameSample,
    arrival: &ArrivalState,
    track: &Track,
    fit: &TrackFit,
    is_final: bool,
) -> PlacementResult {
    let repeats_phase = repeats_previous_phase(arrival, fit);
    let is_sender_track = arrival.sender_track_id == Some(track.id);
    if track.last_in_phase_index < sample.index {
        if !is_final {
            return PlacementResult::Pending;
        }
        if track.has_unresolved_outlier() || repeats_phase || arrival.idle_time > SHORT_IDLE_TIMEOUT {
            return PlacementResult::Inconclusive;
        }
    }
    // A sniffer delay is never negative, so a frame with a negative phase may belong to the previous slot.
    let is_near =
        fit.phase_us.abs() <= MAX_PHASE_FRACTION * track.slot_length_us() && (fit.phase_us > 0.0 || repeats_phase);
    let is_slot_certain = match track.schedule.is_known_cell(fit.nearest_asn, sample.channel) {
        Some(true) => true,
        Some(false) => is_near && is_sender_track && repeats_phase,
        None => is_near && is_sender_track,
    };
    match (is_slot_certain, is_sender_track && !repeats_phase) {
        (true, true) => PlacementResult::Delayed { asn: Some(fit.nearest_asn), delay_us: fit.phase_us },
        (true, false) => PlacementResult::Assigned(fit.nearest_asn),
        (false, true) => PlacementResult::Delayed { asn: None, delay_us: track.slot_length_us() },
        (false, false) => PlacementResult::Inconclusive,
    }
}
