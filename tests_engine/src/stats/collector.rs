//! Collects the statistics of all networks of a capture, including the runs that ended with a restart.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use dissector::{Notice, Output};

use super::follow::describe_missing_path;
use super::network::NetworkCollector;
use super::{FORMAT_VERSION, FollowError, PacketPath, Statistics};
use crate::Settings;
use crate::model::{MAX_NETWORKS, Network, ObservedFrame};
use crate::report::CaptureLog;

/// The maximum number of rows that are kept for the runs that have ended. The oldest run is removed first.
const MAX_ENDED_ROWS: usize = 65_536;

#[derive(Default)]
pub(crate) struct StatisticsCollector {
    networks: BTreeMap<u32, NetworkCollector>,
    /// The site and the rows of each network that is no longer in `networks`.
    ended_runs: VecDeque<(u16, Statistics)>,
    removed_run_count: u64,
    /// The sites at which a sniffer reported a gap or a filter.
    lossy_sites: BTreeSet<u16>,
    followed_frame: Option<u64>,
    /// Set when `followed_frame` is read.
    missing_path_reason: Option<String>,
    /// The path of `followed_frame`, if its network has ended.
    ended_path: Option<PacketPath>,
}

impl StatisticsCollector {
    pub fn new(followed_frame: Option<u64>) -> Self {
        Self { followed_frame, ..Self::default() }
    }

    pub fn record_output(&mut self, output: &Output) {
        match output {
            Output::Packet(packet) if Some(packet.number) == self.followed_frame => {
                self.missing_path_reason = Some(describe_missing_path(packet));
            }
            Output::Notice(notice) => self.lossy_sites.extend(match &**notice {
                Notice::Gap { site, .. } | Notice::Late { site, .. } => Some(*site),
                Notice::Sniffer { site, sniffer } => sniffer.filter.as_ref().map(|_| *site),
                _ => None,
            }),
            _ => {}
        }
    }

    pub fn add_network(&mut self, id: u32, restart_count: u32) {
        self.networks.insert(id, NetworkCollector::new(id, restart_count, self.followed_frame));
    }

    pub fn observe_frame(&mut self, id: u32, observed: &ObservedFrame<'_>, network: &Network) {
        if let Some(collector) = self.networks.get_mut(&id) {
            collector.observe_frame(observed, network);
        }
    }

    pub fn end_network(&mut self, id: u32, network: &Network) {
        let Some(collector) = self.networks.remove(&id) else { return };
        let has_reported_loss = self.lossy_sites.contains(&network.site);
        self.ended_path = self.ended_path.take().or_else(|| collector.build_path(network, has_reported_loss));
        self.ended_runs.push_back((network.site, collector.build_statistics(network, has_reported_loss)));
        let mut row_count: usize = self.ended_runs.iter().map(|(_, run)| run.row_count()).sum();
        while let Some((_, oldest)) = self.ended_runs.pop_front_if(|_| row_count > MAX_ENDED_ROWS) {
            row_count -= oldest.row_count();
            self.removed_run_count += 1;
        }
    }

    /// `models` has the id and the model of each network that has not ended.
    pub fn build_statistics<'a>(
        &self,
        models: impl Iterator<Item = (u32, &'a Network)>,
        capture: &CaptureLog,
        settings: &Settings,
    ) -> Statistics {
        let current_runs = models.filter_map(|(id, network)| {
            Some((
                network.site,
                self.networks.get(&id)?.build_statistics(network, self.lossy_sites.contains(&network.site)),
            ))
        });
        let mut runs: Vec<_> = self.ended_runs.iter().cloned().chain(current_runs).collect();
        runs.sort_by_key(|(_, run)| run.networks.first().map(|network| network.network));
        let mut statistics = Statistics {
            format: FORMAT_VERSION,
            frames: capture.frame_count(),
            warnings: self.list_warnings(capture),
            ..Statistics::default()
        };
        for (site, mut run) in runs {
            run.networks.iter_mut().for_each(|network| network.site = capture.site_name(site));
            run.nodes.iter_mut().for_each(|node| node.name = settings.names.get(&node.address).cloned());
            statistics.warnings.append(&mut run.warnings);
            statistics.networks.append(&mut run.networks);
            statistics.links.append(&mut run.links);
            statistics.flows.append(&mut run.flows);
            statistics.nodes.append(&mut run.nodes);
            statistics.channels.append(&mut run.channels);
        }
        statistics
    }

    fn list_warnings(&self, capture: &CaptureLog) -> Vec<String> {
        let mut warnings: Vec<_> = capture.find_evidence_gaps().into_iter().map(|gap| gap.message).collect();
        let untracked_count = capture.count_untracked_frames();
        if untracked_count > 0 {
            warnings.push(format!(
                "{untracked_count} frames are omitted, because their network is unknown or exceeds the limit of \
                 {MAX_NETWORKS} networks"
            ));
        }
        if self.removed_run_count > 0 {
            warnings.push(format!(
                "the runs before restarts reached the limit of {MAX_ENDED_ROWS} rows: the oldest {} runs are omitted",
                self.removed_run_count
            ));
        }
        warnings
    }

    /// Returns the path of the followed frame, which is `frame`. `models` is as for [`Self::build_statistics`].
    pub fn build_path<'a>(
        &self,
        frame: u64,
        mut models: impl Iterator<Item = (u32, &'a Network)>,
        capture: &CaptureLog,
    ) -> Result<PacketPath, FollowError> {
        let Some(reason) = self.missing_path_reason.clone() else {
            return Err(FollowError::NoSuchFrame { frame, frame_count: capture.frame_count() });
        };
        let build_path = |(id, network): (u32, &Network)| {
            self.networks.get(&id)?.build_path(network, self.lossy_sites.contains(&network.site))
        };
        self.ended_path.clone().or_else(|| models.find_map(build_path)).ok_or(FollowError::NoPacket { frame, reason })
    }
}
