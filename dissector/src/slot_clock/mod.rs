//! Infers the ASN of each frame of one PAN from its timestamp.
//!
//! [`SlotClock::observe_frame`] receives each frame on arrival, and [`SlotClock::assign_slot`] receives it again in
//! output order. In between, the frame may be buffered until later frames show whether a timing anomaly is an error of
//! the sender, an error of the sniffer or a restart.

mod consensus;
mod discontinuity;
mod disturbance;
mod jitter;
mod kalman;
mod outliers;
mod placement;
mod sample;
mod schedule;
mod tolerance;
mod track;

use std::collections::VecDeque;

use consensus::OutlierObservation;
pub(crate) use consensus::{AsnCandidate, compute_median, estimate_slot_length_us};
use disturbance::ClockDisturbance;
use frame::{Duration, Timestamp};
use jitter::{SenderJitter, SnifferJitter};
pub(crate) use kalman::ClockKalmanFilter;
use rustc_hash::FxHashMap;
pub(crate) use sample::{AsnEstimate, AsnObservation, FrameSample, NetworkRun, Placement};
use schedule::KnownSchedule;
use smallvec::SmallVec;
pub(crate) use tolerance::compute_phase_tolerance_us;
use tolerance::{MAX_SNIFFER_DELAY_US, SYNC_ERROR_US};
pub(crate) use track::ArrivalState;
use track::{Track, TrackMatch};

use crate::packet::{Address, Eb, Packet};

const MAX_NODES: usize = 4096;
const MAX_UNTRACKED_SAMPLES: usize = 128;
/// This many unicasts are buffered for the first ACK, which shows whether the sniffer delivers in batches.
const MAX_INITIAL_UNICASTS: u8 = 4;
/// A timestamp that precedes the previous one by more than this suggests a backward step.
const MAX_TIME_REVERSAL: Duration = Duration::from_millis(100);
/// An ASN search tries these until a slot length is measured.
const COMMON_SLOT_LENGTHS_US: [f64; 5] = [10_000.0, 15_000.0, 20_000.0, 25_000.0, 35_000.0];
/// The largest radius, in slots, of an ASN estimate that is extrapolated from an outlier.
const MAX_EXTRAPOLATION_RADIUS: i64 = 64;

#[derive(Clone, Debug, Default)]
struct NodeTiming {
    /// The track that its frames were last in phase with.
    phase_track_id: Option<u32>,
    /// The track that its ASN observations last matched.
    asn_track_id: Option<u32>,
    /// The timeline of the track `asn_track_id`.
    timeline_id: Option<u32>,
    is_root: bool,
    /// The index of its latest ASN observation that matched a track.
    last_inlier_index: u64,
    /// It is a root, and a later ASN observation is lower than its track predicts.
    is_restart_suspected: bool,
    jitter: SenderJitter,
    /// The residual of its last ASN observation that was classified as an error of this node.
    asn_error_us: Option<f64>,
    ack_delay_us: Option<f64>,
    last_frame: Option<LastFrame>,
}

impl NodeTiming {
    fn record_inlier(&mut self, track: &Track, index: u64) {
        (self.phase_track_id, self.asn_track_id) = (Some(track.id), Some(track.id));
        self.timeline_id = Some(track.timeline_id);
        (self.last_inlier_index, self.is_restart_suspected) = (index, false);
    }
}

/// The latest frame of a node, kept to detect a duplicate delivery.
#[derive(Clone, Copy, Debug)]
struct LastFrame {
    time: Timestamp,
    observed_asn: Option<i64>,
    previous_phase_us: Option<f64>,
}

#[derive(Default)]
pub(crate) struct SlotClock {
    /// In order of creation.
    tracks: Vec<Track>,
    last_track_id: u32,
    last_run_id: u32,
    /// Incremented when a track is added or removed.
    track_list_version: u32,
    nodes: FxHashMap<Address, NodeTiming>,
    jitter: SnifferJitter,
    disturbance: ClockDisturbance,
    /// In capture order.
    outliers: Vec<OutlierObservation>,
    /// The schedule from EBs that match no track. A new track starts with it.
    next_schedule: KnownSchedule,
    /// Frames without a track, kept to measure the sniffer's jitter once a track exists.
    untracked_samples: VecDeque<FrameSample>,
    announced_slot_length_us: Option<f64>,
    /// The number of unicasts before the first ACK.
    initial_unicast_count: u8,
    /// The index of the latest frame, if it is one of the initial unicasts.
    pending_unicast_index: Option<u64>,
    /// If set, the first track is accepted on the observations of a single sender.
    is_startup_expired: bool,
}

impl SlotClock {
    /// Processes a frame other than an ACK, on arrival.
    pub(crate) fn observe_frame(&mut self, sample: &mut FrameSample, eb: Option<&Eb>) -> ArrivalState {
        if self.nodes.len() >= MAX_NODES && !self.nodes.contains_key(&sample.sender) {
            self.nodes.clear();
        }
        let is_initial_unicast =
            self.initial_unicast_count < MAX_INITIAL_UNICASTS && sample.destination != Address::BROADCAST;
        self.initial_unicast_count += u8::from(is_initial_unicast);
        self.pending_unicast_index = is_initial_unicast.then_some(sample.index);
        let node = self.nodes.entry(sample.sender).or_default();
        if let Some(observation) = &mut sample.observation {
            node.is_root = if eb.is_some() { observation.is_from_root } else { node.is_root };
            observation.is_from_root = node.is_root;
        }
        let observed_asn = sample.observation.map(|observation| observation.asn);
        let duplicate_of = node.last_frame.filter(|last| {
            last.time.abs_diff(sample.time) < Packet::MIN_FRAME_INTERVAL && last.observed_asn == observed_asn
        });
        let sender_track_id = node.phase_track_id;
        let previous_phase_us = duplicate_of.map_or(node.jitter.phase_us, |original| original.previous_phase_us);
        node.last_frame = Some(LastFrame { time: sample.time, observed_asn, previous_phase_us });
        let track_match = self.match_track(sample, sender_track_id);
        let idle_time = track_match
            .map_or(Duration::ZERO, |matched| sample.time - self.tracks[matched.track_index].filter.last_update_time());
        let track_list_version = self.track_list_version;
        let arrival = ArrivalState { sender_track_id, previous_phase_us, idle_time, track_match, track_list_version };
        // A duplicate has a phase delta of zero, which would lower the jitter estimate.
        if duplicate_of.is_some() {
            return arrival;
        }
        match track_match {
            Some(matched) => {
                if sample.time_reversal.max(-idle_time) > MAX_TIME_REVERSAL {
                    self.tracks[matched.track_index].record_probable_step(sample.index);
                }
                self.update_track(sample, matched);
            }
            None => {
                self.untracked_samples.drain(..self.untracked_samples.len().saturating_sub(MAX_UNTRACKED_SAMPLES - 1));
                self.untracked_samples.push_back(*sample);
            }
        }
        match (sample.observation, track_match) {
            (Some(observation), _) => self.process_observation(sample, observation, eb, track_match),
            (None, None) if self.outliers.len() > 1 && self.untracked_samples.len() < MAX_UNTRACKED_SAMPLES => {
                self.evaluate_outliers(false);
            }
            (None, _) => {}
        }
        arrival
    }

    /// Processes an ACK on arrival. `interval` is the time between its timestamp and that of the acknowledged frame.
    pub(crate) fn observe_exchange(&mut self, interval: Duration) {
        (self.initial_unicast_count, self.pending_unicast_index) = (MAX_INITIAL_UNICASTS, None);
        self.jitter.record_exchange(interval < Packet::MIN_FRAME_INTERVAL);
    }

    /// The ASN ranges in which to verify the MIC of `sample`.
    pub(crate) fn estimate_asns(&self, sample: &FrameSample) -> SmallVec<AsnEstimate, 4> {
        let tracks = self.tracks.iter().rev().filter(|track| track.contains_index(sample.index));
        let mut estimates: SmallVec<_, _> =
            tracks.map(|track| track.estimate_asn(&track.fit_sample(sample, &self.jitter))).collect();
        estimates.extend(self.tracks.last().and_then(|track| track.estimate_asn_across_step(sample)));
        let is_uncertain = self.tracks.last().is_none_or(Track::has_unresolved_outlier);
        let Some(last_outlier) = self.outliers.last().filter(|_| is_uncertain).map(|outlier| outlier.candidate) else {
            return estimates;
        };
        let known_length_us = self.tracks.last().map(Track::slot_length_us).or(self.announced_slot_length_us);
        let common_lengths_us = COMMON_SLOT_LENGTHS_US.into_iter().filter(|_| self.tracks.is_empty());
        estimates.extend(known_length_us.into_iter().chain(common_lengths_us).map(|slot_length_us| {
            let elapsed_slots = ((sample.time - last_outlier.time).as_micros_f64() / slot_length_us) as i64;
            let radius = (elapsed_slots.saturating_abs() / 500 + 8).min(MAX_EXTRAPOLATION_RADIUS);
            AsnEstimate { asn: last_outlier.observation.asn.saturating_add(elapsed_slots), radius }
        }));
        estimates
    }

    /// Whether `sample` matches a track too closely to be a coincidence.
    pub(crate) fn is_synchronized_with(&self, sample: &FrameSample) -> bool {
        self.match_track(sample, None).is_some_and(|TrackMatch { fit, .. }| match sample.observation {
            Some(observation) => fit.is_inlier() && !observation.is_from_root,
            None => {
                let is_known = |address| address != Address::BROADCAST && self.nodes.contains_key(&address);
                let has_small_phase = fit.resolves_slot && fit.phase_us.abs() <= 3.0 * SYNC_ERROR_US;
                has_small_phase && (is_known(sample.sender) || is_known(sample.destination))
            }
        })
    }

    pub(crate) fn contains_node(&self, address: Address) -> bool {
        self.nodes.contains_key(&address)
    }

    /// Changes with each new track, after which a failed ASN search may succeed.
    pub(crate) fn generation(&self) -> u32 {
        self.last_track_id
    }

    fn match_track(&self, sample: &FrameSample, sender_track_id: Option<u32>) -> Option<TrackMatch> {
        let build_match = |(track_index, track): (usize, &Track)| TrackMatch {
            track_index,
            fit: track.fit_sample(sample, &self.jitter),
            is_unambiguous: true,
        };
        let mut active = self.tracks.iter().enumerate().rev().filter(|(_, track)| track.contains_index(sample.index));
        let newest = build_match(active.next()?);
        if active.clone().next().is_none() {
            return Some(newest);
        }
        let matches: SmallVec<TrackMatch, 4> = std::iter::once(newest).chain(active.map(build_match)).collect();
        Some(self.select_best_match(&matches, sample, sender_track_id))
    }

    /// `matches` starts with the newest track.
    fn select_best_match(
        &self,
        matches: &[TrackMatch],
        sample: &FrameSample,
        sender_track_id: Option<u32>,
    ) -> TrackMatch {
        if let Some(inlier) = matches.iter().find(|matched| matched.fit.is_inlier()) {
            return *inlier;
        }
        let get_track = |matched: &TrackMatch| &self.tracks[matched.track_index];
        let mut in_phase: SmallVec<TrackMatch, 4> =
            matches.iter().filter(|matched| matched.fit.is_in_phase()).copied().collect();
        if in_phase.iter().any(|matched| matched.fit.resolves_slot) {
            in_phase.retain(|matched| matched.fit.resolves_slot);
        }
        let options = if in_phase.is_empty() { matches } else { &in_phase };
        let find_by_id = |id: Option<u32>| {
            let is_replaced = options.iter().any(|matched| get_track(matched).predecessor_id == id);
            options.iter().find(|matched| Some(get_track(matched).id) == id && !is_replaced)
        };
        let mut cell_matches = options.iter().filter(|matched| {
            get_track(matched).schedule.is_known_cell(matched.fit.nearest_asn, sample.channel) == Some(true)
        });
        let unique_cell_match =
            cell_matches.next().filter(|matched| matched.fit.resolves_slot && cell_matches.next().is_none());
        let destination_track_id = self.nodes.get(&sample.destination).and_then(|node| node.phase_track_id);
        // Without their root, the nodes of an old track drift apart, and may be in phase with another track by chance.
        let is_coincidence = |matched: &TrackMatch| {
            let is_own_track = |other: &TrackMatch| Some(get_track(other).id) == sender_track_id;
            !is_own_track(matched)
                && matches.iter().any(is_own_track)
                && get_track(matched).schedule.is_new_cell(matched.fit.nearest_asn, sample.channel)
        };
        match (options, find_by_id(sender_track_id).or(unique_cell_match)) {
            ([unique], _) if is_coincidence(unique) => TrackMatch { is_unambiguous: false, ..*unique },
            ([unique], _) | (_, Some(unique)) => *unique,
            _ => TrackMatch { is_unambiguous: false, ..*find_by_id(destination_track_id).unwrap_or(&options[0]) },
        }
    }

    /// Updates the jitter estimate and the matched track with the timestamp of `sample`.
    fn update_track(&mut self, sample: &FrameSample, TrackMatch { track_index, fit, is_unambiguous }: TrackMatch) {
        let track = &mut self.tracks[track_index];
        let Some(node) = self.nodes.get_mut(&sample.sender) else { return };
        let is_unusable = match fit.residual_us {
            Some(residual_us) => residual_us.abs() > MAX_SNIFFER_DELAY_US,
            None => sample.error_us.max(fit.track_error_us) > track.slot_length_us(),
        };
        if !is_unambiguous || is_unusable || node.is_restart_suspected {
            return;
        }
        if fit.resolves_slot {
            self.disturbance.record_phase(sample, &fit, node.jitter.phase_us);
        }
        self.jitter.record_sample(&mut node.jitter, fit.phase_us, fit.residual_us, track.slot_length_us());
        if fit.resolves_slot && fit.is_in_phase() {
            track.update_from_phase(sample, &fit, &self.jitter, node.is_root);
            if sample.observation.is_none() {
                node.phase_track_id = Some(track.id);
                if !sample.is_reordered {
                    track.record_cell_evidence(sample, fit.nearest_asn);
                }
            }
        }
        if self.jitter.needs_update() {
            self.jitter.update_estimate(self.nodes.values().map(|node| &node.jitter));
        }
    }

    /// Records `observation` as an inlier of the matched track, or as an outlier.
    fn process_observation(
        &mut self,
        sample: &FrameSample,
        observation: AsnObservation,
        eb: Option<&Eb>,
        track_match: Option<TrackMatch>,
    ) {
        let candidate = AsnCandidate { index: sample.index, time: sample.time, sender: sample.sender, observation };
        let Some(TrackMatch { track_index, fit, .. }) = track_match.filter(|matched| matched.fit.is_inlier()) else {
            if let Some(eb) = eb {
                self.next_schedule.record_eb(eb, &observation, sample.channel);
                self.announced_slot_length_us =
                    eb.timeslot.map(|template| template.length_us.into()).filter(|&length_us| length_us > 0.0);
            }
            if !track_match.is_some_and(|matched| self.tracks[matched.track_index].may_precede_step(sample)) {
                self.record_outlier(sample, candidate, track_match);
            }
            return;
        };
        let track = &mut self.tracks[track_index];
        if !fit.resolves_slot && observation.matches_cell == Some(false) && !observation.is_verified {
            return;
        }
        if !fit.resolves_slot {
            track.update_from_asn(&candidate, &fit);
        }
        eb.into_iter().for_each(|eb| track.schedule.record_eb(eb, &observation, sample.channel));
        if let Some(node) = self.nodes.get_mut(&sample.sender) {
            node.record_inlier(track, sample.index);
        }
        // A reordered frame does not confirm the track for the later records that precede it.
        if !sample.is_reordered {
            track.record_inlier(candidate);
            self.handle_inlier(track_index, &candidate);
        }
    }
}
