//! Collects the ASN observations that match no track, and starts a new track when they are sufficient evidence.

use frame::Duration;

use super::SlotClock;
use super::consensus::{self, AsnCandidate, CandidateCluster, OutlierObservation};
use super::discontinuity::{DiscontinuityEvidence, DiscontinuityKind};
use super::jitter::SenderJitter;
use super::kalman::ClockKalmanFilter;
use super::sample::{FrameSample, NetworkRun};
use super::tolerance::{GUARD_TIME_US, MAX_SNIFFER_DELAY_US, compute_phase_tolerance_us};
use super::track::{Track, TrackMatch};

const MAX_OUTLIERS: usize = 40;
const MAX_OUTLIERS_PER_SENDER: usize = 12;
const OUTLIER_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_TRACKS: usize = 6;
/// Reached by a root, by two nodes, by a verified MIC, or by one node whose cell and channel both match.
const CONFIDENT_SCORE: i32 = 4;
/// Reached by one node without contradicting evidence.
const MIN_SCORE: i32 = 2;
/// The first track requires the slot length to be known to this relative error.
const MAX_SLOPE_ERROR: f64 = 0.03;
/// ASN observations that differ by at most this many slots belong to the same network.
const MAX_SAME_NETWORK_SLOTS: f64 = 256.0;
/// A track is inactive after this many outliers without a matching frame.
const INACTIVE_TRACK_OUTLIER_COUNT: usize = 6;
/// An ASN that decreases by more than this many slots has restarted.
const RESTART_THRESHOLD_SLOTS: i64 = 16;
/// The largest step of the sniffer's clock, and the longest pause, that is not classified as a restart.
const MAX_STEP_US: f64 = 60e6;
/// A track that has a successor ends this long after its last frame. Its nodes send keep-alives after their last EB.
const REPLACED_TRACK_TIMEOUT: Duration = Duration::from_secs(60);
/// A track ends this long after its last inlier, if any other track exists.
const IDLE_TRACK_TIMEOUT: Duration = Duration::from_secs(900);

impl SlotClock {
    pub(super) fn record_outlier(
        &mut self,
        sample: &FrameSample,
        candidate: AsnCandidate,
        track_match: Option<TrackMatch>,
    ) {
        if let Some(matched) = track_match.filter(|matched| !self.is_sender_error(sample, matched)) {
            self.tracks[matched.track_index].last_outlier_index = sample.index;
        }
        self.outliers.retain(|outlier| outlier.candidate.time.abs_diff(candidate.time) < OUTLIER_LIFETIME);
        let mut same_sender =
            self.outliers.iter().enumerate().filter(|(_, outlier)| outlier.candidate.sender == candidate.sender);
        let evicted_index =
            same_sender.next().filter(|_| same_sender.count() + 1 >= MAX_OUTLIERS_PER_SENDER).map(|(index, _)| index);
        if let Some(index) = evicted_index.or((self.outliers.len() >= MAX_OUTLIERS).then_some(0)) {
            self.outliers.remove(index);
        }
        let asn_track_id = self.nodes.get(&candidate.sender).and_then(|node| node.asn_track_id);
        let sender_track =
            self.tracks.iter().find(|track| Some(track.id) == asn_track_id && track.contains_index(sample.index));
        let track = sender_track.or(track_match.map(|matched| &self.tracks[matched.track_index]));
        let conflict = track.map(|track| (track.id, track.last_inlier));
        let is_asn_decreased = conflict
            .is_some_and(|(_, inlier)| candidate.observation.asn < inlier.observation.asn - RESTART_THRESHOLD_SLOTS);
        if let Some(node) = self.nodes.get_mut(&candidate.sender) {
            node.is_restart_suspected = node.is_root && node.asn_track_id.is_some() && is_asn_decreased;
        }
        self.outliers.push(OutlierObservation { candidate, conflict, is_superseded: false });
        self.evaluate_outliers(false);
    }

    /// Marks the outliers of the sender of `inlier` as superseded, and ends the tracks that have timed out.
    pub(super) fn handle_inlier(&mut self, track_index: usize, inlier: &AsnCandidate) {
        let same_sender = self.outliers.iter_mut().filter(|outlier| outlier.candidate.sender == inlier.sender);
        same_sender.for_each(|outlier| outlier.is_superseded = true);
        if self.tracks.len() == 1 {
            return;
        }
        let id = Some(self.tracks[track_index].id);
        if inlier.observation.is_from_root && self.tracks.iter().any(|track| track.predecessor_id == id) {
            // A root does not resume a run after a restart, so the two tracks are concurrent networks.
            let successors = self.tracks.iter_mut().filter(|track| track.predecessor_id == id);
            successors.for_each(|track| track.predecessor_id = None);
            self.tracks[track_index].run = self.create_run(None);
        }
        for index in 0..self.tracks.len() {
            let has_successor = self.tracks.iter().any(|track| track.predecessor_id == Some(self.tracks[index].id));
            let track = &mut self.tracks[index];
            let is_replaced = has_successor && inlier.time - track.filter.last_update_time() > REPLACED_TRACK_TIMEOUT;
            if is_replaced || inlier.time - track.last_inlier.time > IDLE_TRACK_TIMEOUT {
                track.end_index = track.end_index.min(inlier.index);
            }
        }
    }

    /// Starts a track if the outliers are sufficient evidence. `is_final` means that no more can be awaited.
    pub(super) fn evaluate_outliers(&mut self, is_final: bool) {
        let candidates: Vec<_> = self.outliers.iter().map(|outlier| outlier.candidate).collect();
        let Some(newest) = self.tracks.last() else { return self.try_start_first_track(&candidates) };
        let seeds = &candidates[candidates.len().saturating_sub(1)..];
        let known_timing_us = (newest.slot_length_us(), self.jitter.typical_error_us());
        let clusters = consensus::build_clusters(&candidates, seeds, Some(known_timing_us));
        let Some(cluster) = clusters.into_iter().max_by_key(CandidateCluster::rank) else { return };
        let first_index = cluster.candidates[0].index;
        let Some(first) = self.outliers.iter().find(|outlier| outlier.candidate.index == first_index) else { return };
        let conflict = first.conflict.and_then(|(id, last_inlier)| Some((self.find_open_track(id)?, last_inlier)));
        let (old_index, last_inlier) = conflict.unwrap_or((self.tracks.len() - 1, newest.last_inlier));
        let evidence = self.collect_evidence(&cluster, &self.tracks[old_index], &last_inlier);
        if let Some(kind) = evidence.classify_discontinuity(is_final) {
            self.apply_discontinuity(old_index, &cluster, &last_inlier, &kind);
        }
    }

    fn find_open_track(&self, id: u32) -> Option<usize> {
        self.tracks.iter().position(|track| track.id == id && track.end_index == u64::MAX)
    }

    fn try_start_first_track(&mut self, candidates: &[AsnCandidate]) {
        let clusters = consensus::build_clusters(candidates, candidates, None);
        let Some(best) = clusters.iter().max_by_key(|cluster| cluster.rank()) else { return };
        let mut disjoint_clusters = clusters
            .iter()
            .filter(|cluster| !cluster.candidates.iter().any(|candidate| best.contains_sender(candidate.sender)));
        let is_tied =
            disjoint_clusters.any(|other| other.score >= best.score && !consensus::has_quorum(&other.candidates));
        let (min_score, min_count) = if self.is_startup_expired { (MIN_SCORE, 2) } else { (CONFIDENT_SCORE, 3) };
        if is_tied || best.score < min_score || best.candidates.len() < min_count {
            return;
        }
        let mut filter = best.fit_filter(best.scatter_us / 3.0, None);
        self.recompute_jitter(&filter);
        if !self.jitter.is_reliable() && !self.is_startup_expired {
            return;
        }
        if !self.jitter.resolves_slots(filter.slope()) {
            filter = best.fit_filter(self.jitter.typical_error_us().max(filter.slope()) / 3.0, None);
        }
        if filter.relative_slope_error() > MAX_SLOPE_ERROR && !self.is_startup_expired {
            return;
        }
        // Earlier, higher ASNs of the same senders belong to a previous run that was too short to measure.
        let first = best.candidates[0];
        let start_index = candidates
            .iter()
            .filter(|candidate| best.contains_sender(candidate.sender) && candidate.index < first.index)
            .filter(|candidate| candidate.observation.asn > first.observation.asn)
            .map(|candidate| candidate.index)
            .max();
        let track = self.create_track(best, filter, NetworkRun::default(), start_index.unwrap_or(0));
        self.insert_track(track, best);
        self.untracked_samples = Default::default();
    }

    /// Replaces the jitter estimate with one from `untracked_samples`, measured against `filter`.
    fn recompute_jitter(&mut self, filter: &ClockKalmanFilter) {
        self.jitter.reset_measurements();
        self.nodes.values_mut().for_each(|node| node.jitter = SenderJitter::default());
        for sample in &self.untracked_samples {
            let Some(node) = self.nodes.get_mut(&sample.sender) else { continue };
            let phase_us = filter.compute_residual_us(filter.find_nearest_tick(sample.time), sample.time);
            let residual_us =
                sample.observation.map(|observation| filter.compute_residual_us(observation.asn, sample.time));
            if residual_us.is_none_or(|residual_us| residual_us.abs() <= MAX_SNIFFER_DELAY_US) {
                self.jitter.record_sample(&mut node.jitter, phase_us, residual_us, filter.slope());
            }
        }
        self.jitter.update_estimate(self.nodes.values().map(|node| &node.jitter));
    }

    /// `last_inlier` is the last inlier of `old_track` before the first candidate of `cluster`.
    fn collect_evidence(
        &self,
        cluster: &CandidateCluster,
        old_track: &Track,
        last_inlier: &AsnCandidate,
    ) -> DiscontinuityEvidence {
        let (candidates, filter) = (&cluster.candidates, &old_track.filter);
        let (first, slot_length_us) = (candidates[0], old_track.slot_length_us());
        let shift_us = filter.compute_residual_us(first.observation.asn, first.time).abs();
        let phase_us = filter.compute_residual_us(filter.find_nearest_tick(first.time), first.time);
        let resolves_slots = self.jitter.resolves_slots(slot_length_us);
        let is_in_phase = !resolves_slots || phase_us.abs() <= compute_phase_tolerance_us(slot_length_us);
        // After a step of nearly whole slots, frames are still in phase with the old track.
        let is_phase_ambiguous = is_in_phase
            || old_track.suspected_step_index.is_some()
            || phase_us.abs() <= 1.5 * compute_phase_tolerance_us(slot_length_us);
        let last_match_index = if is_phase_ambiguous {
            old_track.last_inlier.index
        } else {
            old_track.last_in_phase_index.max(old_track.last_inlier.index)
        };
        let count_since_match = candidates.iter().filter(|candidate| candidate.index > last_match_index).count();
        // If the track that the cluster conflicted with has ended, `last_inlier` is later than `first`.
        let asn_delta =
            if last_inlier.index < first.index { first.observation.asn - last_inlier.observation.asn } else { 0 };
        let senders = || candidates.iter().filter_map(|candidate| self.nodes.get(&candidate.sender));
        let mut superseded = self.outliers.iter().filter(|outlier| outlier.is_superseded);
        DiscontinuityEvidence {
            observation_count: candidates.len(),
            has_quorum: consensus::has_quorum(candidates),
            old_track_has_quorum: consensus::has_quorum(&old_track.inliers),
            has_higher_score: cluster.score >= CONFIDENT_SCORE
                && cluster.score > consensus::compute_score(&old_track.inliers),
            resolves_slots,
            is_in_phase,
            is_asn_near: shift_us <= MAX_SAME_NETWORK_SLOTS * slot_length_us,
            is_small_jump: shift_us.min(asn_delta as f64 * slot_length_us) <= MAX_STEP_US,
            is_asn_decreased: asn_delta < -RESTART_THRESHOLD_SLOTS,
            is_old_track_active: count_since_match < candidates.len().min(INACTIVE_TRACK_OUTLIER_COUNT),
            has_former_inlier: senders().any(|node| node.timeline_id == Some(old_track.timeline_id)),
            is_self_contained: candidates.iter().all(|candidate| candidate.observation.matches_cell != Some(false))
                && candidates.iter().filter(|candidate| old_track.suggests_other_network(candidate)).count() > 1,
            has_in_phase_sender: senders().any(|node| node.phase_track_id == Some(old_track.id)),
            is_superseded: superseded
                .any(|outlier| candidates.iter().any(|candidate| candidate.index == outlier.candidate.index)),
        }
    }

    /// Starts a track from `cluster`, and ends the track at `old_index` if `kind` requires it.
    fn apply_discontinuity(
        &mut self,
        old_index: usize,
        cluster: &CandidateCluster,
        last_inlier: &AsnCandidate,
        kind: &DiscontinuityKind,
    ) {
        let old_track = &self.tracks[old_index];
        let (old_id, old_run, old_slot_length_us) = (old_track.id, old_track.run, old_track.slot_length_us());
        let is_slope_measured = cluster.slot_length_us.to_bits() == old_slot_length_us.to_bits();
        let filter = cluster
            .fit_filter(cluster.scatter_us / 3.0, is_slope_measured.then(|| old_track.filter.relative_slope_error()));
        let (run, start_index) = match kind {
            DiscontinuityKind::Correction => (old_run, 0),
            DiscontinuityKind::Step => (old_run, last_inlier.index),
            DiscontinuityKind::Restart => {
                let node = self.nodes.get(&cluster.candidates[0].sender).filter(|node| node.is_restart_suspected);
                let start_index = node.map_or(last_inlier.index, |root| root.last_inlier_index);
                (self.create_run(Some(old_run.id)), start_index)
            }
            DiscontinuityKind::NeighbourNetwork => (self.create_run(None), 0),
        };
        let mut track = self.create_track(cluster, filter, run, start_index);
        let (first, old_track) = (cluster.candidates[0], &mut self.tracks[old_index]);
        match kind {
            DiscontinuityKind::Correction => old_track.end_index = 0,
            DiscontinuityKind::Step => {
                old_track.end_index = first.index;
                (track.timeline_id, track.step_observation) = (old_track.timeline_id, Some(first));
                track.schedule = old_track.schedule.clone();
                // Earlier outliers were captured while the clock was changing, so they are no evidence against `track`.
                self.outliers.retain(|outlier| outlier.candidate.index >= first.index);
                self.disturbance.record_error(last_inlier.index + 1, track.last_inlier.time, GUARD_TIME_US);
                track.predecessor_id = Some(old_id);
            }
            DiscontinuityKind::Restart => {
                track.predecessor_id = Some(old_id);
                if first.time - old_track.last_inlier.time > REPLACED_TRACK_TIMEOUT {
                    old_track.end_index = first.index;
                }
            }
            DiscontinuityKind::NeighbourNetwork => {}
        }
        old_track.last_outlier_index = 0;
        if (filter.slope() / old_slot_length_us - 1.0).abs() > 0.005 {
            self.recompute_jitter(&filter);
        }
        self.insert_track(track, cluster);
    }

    fn create_run(&mut self, restart_of: Option<u32>) -> NetworkRun {
        self.last_run_id = self.last_run_id.wrapping_add(1);
        NetworkRun { id: self.last_run_id, restart_of }
    }

    fn create_track(
        &mut self,
        cluster: &CandidateCluster,
        filter: ClockKalmanFilter,
        run: NetworkRun,
        start_index: u64,
    ) -> Track {
        self.last_track_id = self.last_track_id.wrapping_add(1);
        let last_inlier = cluster.candidates[cluster.candidates.len() - 1];
        let residuals_us = cluster
            .candidates
            .iter()
            .map(|candidate| filter.compute_residual_us(candidate.observation.asn, candidate.time).abs());
        Track {
            id: self.last_track_id,
            timeline_id: self.last_track_id,
            run,
            filter,
            schedule: self.next_schedule.clone(),
            predecessor_id: None,
            start_index,
            end_index: u64::MAX,
            step_observation: None,
            suspected_step_index: None,
            is_step_probable: false,
            new_cell_count: 0,
            last_inlier,
            last_in_phase_index: last_inlier.index,
            last_confirmed_index: last_inlier.index,
            last_outlier_index: 0,
            inliers: Vec::new(),
            peak_residual_us: residuals_us.fold(0.0, f64::max),
        }
    }

    /// Adds `track`, and converts the candidates of `cluster` from outliers to its inliers.
    fn insert_track(&mut self, mut track: Track, cluster: &CandidateCluster) {
        for candidate in &cluster.candidates {
            track.record_inlier(*candidate);
            if let Some(node) = self.nodes.get_mut(&candidate.sender) {
                node.record_inlier(&track, candidate.index);
                node.asn_error_us = None;
            }
        }
        self.outliers
            .retain(|outlier| cluster.candidates.iter().all(|candidate| candidate.index != outlier.candidate.index));
        if self.tracks.len() == MAX_TRACKS {
            let oldest_index = self.tracks.iter().map(|track| track.last_inlier.index).min();
            self.tracks.retain(|track| Some(track.last_inlier.index) != oldest_index);
        }
        self.tracks.push(track);
        self.track_list_version = self.track_list_version.wrapping_add(1);
    }
}
