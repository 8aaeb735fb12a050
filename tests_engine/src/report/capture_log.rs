//! Counts every frame, and records why frames were not evaluated.

use dissector::SecurityStatistics;
use std::collections::BTreeSet;

use dissector::packet::Kind;
use dissector::{Notice, Packet};
use frame::{Gap, GapCause};

use super::coverage::FrameCounts;
use super::input_loss::InputLosses;
use super::{CaptureReport, Condition, EvidenceGap, SiteReport};
use crate::resolution::SiteNames;

const MAX_NOTES: usize = 100;

#[derive(Default)]
pub(crate) struct CaptureLog {
    frame_count: u64,
    /// Indexed by site, and without names.
    site_totals: Vec<SiteReport>,
    sources: BTreeSet<String>,
    kinds: [u64; Kind::ALL.len()],
    security: SecurityStatistics,
    foreign_protocols: BTreeSet<String>,
    pub(super) counts: FrameCounts,
    input_losses: InputLosses,
    /// Frames of PANs that the dissector does not track.
    pub(super) unassigned_frame_count: u64,
    pub(super) network_limit_frame_count: u64,
    pub(crate) site_names: SiteNames,
    filtered_sites: BTreeSet<u16>,
    notes: Vec<String>,
    omitted_note_count: u64,
}

impl CaptureLog {
    pub(crate) fn record_packet(&mut self, packet: &Packet, site: u16) {
        if usize::from(site) >= self.site_totals.len() {
            self.site_totals.resize_with(usize::from(site) + 1, SiteReport::default);
        }
        let totals = &mut self.site_totals[usize::from(site)];
        if totals.frames == 0 {
            (totals.start_time, totals.end_time) = (packet.time, packet.time);
        }
        totals.frames += 1;
        totals.end_time = totals.end_time.max(packet.time);
        self.frame_count += 1;
        self.kinds[packet.kind as usize] += 1;
        self.security.record_packet(packet);
        self.counts.record_packet(packet);
        self.unassigned_frame_count +=
            u64::from(packet.network.is_none() && !matches!(packet.kind, Kind::Damaged | Kind::Foreign));
        if let Some(protocol) = packet.mac.as_ref().and_then(|mac| mac.foreign_protocol.as_ref())
            && !self.foreign_protocols.contains(protocol.as_str())
        {
            self.foreign_protocols.insert(protocol.to_string());
        }
    }

    pub(crate) fn record_network_limit_frame(&mut self) {
        self.network_limit_frame_count += 1;
    }

    pub(crate) fn record_notice(&mut self, notice: &Notice) {
        self.input_losses.record(notice);
        if let Notice::Gap { gap: Gap { cause: GapCause::Dropped, frame_count: Some(count), .. }, .. } = notice {
            self.counts.dropped = self.counts.dropped.saturating_add(*count);
        }
        match notice {
            Notice::Sniffer { site, sniffer } => {
                self.site_names.0.insert(*site, sniffer.site.clone());
                self.sources.insert(sniffer.name.clone());
                if let Some(filter) = &sniffer.filter {
                    self.filtered_sites.insert(*site);
                    self.add_note(format!("only frames that match the filter `{filter}` were kept"));
                }
            }
            Notice::Network { .. } | Notice::Rejected { .. } => {}
            other => self.add_note(other.to_string()),
        }
    }

    pub(crate) fn add_note(&mut self, note: String) {
        if self.notes.len() == MAX_NOTES {
            self.omitted_note_count += 1;
        } else if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Whether one input has the frames of several sniffers, so that their order and timing are unknown.
    pub(crate) fn has_mixed_sniffers(&self) -> bool {
        self.input_losses.has_mixed_sniffers()
    }

    pub(crate) fn frame_count(&self) -> u64 {
        self.frame_count
    }

    /// The number of intact frames that reached no network model.
    pub(crate) fn count_untracked_frames(&self) -> u64 {
        self.unassigned_frame_count + self.network_limit_frame_count
    }

    pub(crate) fn is_filtered(&self, site: u16) -> bool {
        self.filtered_sites.contains(&site)
    }

    /// The name of `site`, if the capture has several sites.
    pub(crate) fn site_name(&self, site: u16) -> Option<String> {
        self.site_names.find_distinct_name(site)
    }

    pub(super) fn build_report(&self) -> CaptureReport {
        let kinds = Kind::ALL.iter().zip(self.kinds).filter(|(_, count)| *count > 0);
        let mut notes = self.notes.clone();
        if self.omitted_note_count > 0 {
            notes.push(format!("{} more notes are not listed", self.omitted_note_count));
        }
        let active_sites = || self.site_totals.iter().filter(|totals| totals.frames > 0);
        let build_site = |site: &u16| {
            let totals = self.site_totals.get(usize::from(*site)).cloned().unwrap_or_default();
            Some(SiteReport { name: self.site_name(*site)?, ..totals })
        };
        CaptureReport {
            sources: self.sources.iter().cloned().collect(),
            sites: self.site_names.0.keys().filter_map(build_site).collect(),
            frames: self.frame_count,
            start_time: active_sites().map(|totals| totals.start_time).min().unwrap_or_default(),
            end_time: active_sites().map(|totals| totals.end_time).max().unwrap_or_default(),
            damaged: self.kinds[Kind::Damaged as usize],
            foreign: self.kinds[Kind::Foreign as usize],
            unverified_frame_count: self.security.unverified_count(),
            truncated: self.counts.truncated,
            dropped: self.counts.dropped,
            kinds: kinds.map(|(kind, count)| (kind.name().to_owned(), count)).collect(),
            notes,
            ..CaptureReport::default()
        }
    }

    /// The evidence gaps that do not depend on the model or the rules.
    pub(crate) fn find_evidence_gaps(&self) -> Vec<EvidenceGap> {
        let lost = self.input_losses.describe().map(EvidenceGap::input_lost);
        let security = self
            .security
            .list_inconclusive_reasons()
            .into_iter()
            .map(|reason| EvidenceGap::new(Condition::NotDecrypted, reason));
        let foreign = self.describe_missing_traffic().map(|reason| EvidenceGap::new(Condition::NoTraffic, reason));
        lost.chain(security).chain(foreign).collect()
    }

    fn describe_missing_traffic(&self) -> Option<String> {
        // Any IEEE 802.15.4 protocol sends these kinds, so they alone do not show 6TiSCH or 6LoWPAN.
        use Kind::{Ack, Beacon, Command, Damaged, Data, Encrypted, Foreign, KeepAlive, Unknown};
        let generic_kinds = [Unknown, Damaged, Beacon, Ack, Command, KeepAlive, Data, Encrypted, Foreign];
        if generic_kinds.iter().map(|kind| self.kinds[*kind as usize]).sum::<u64>() < self.frame_count {
            return None;
        }
        Some(if self.frame_count == 0 {
            "the capture contains no IEEE 802.15.4 frame and no IPv6 packet".to_owned()
        } else if self.kinds[Damaged as usize] == self.frame_count {
            "every frame has a wrong FCS; if the sniffer replaces the FCS with other data, set --trailer".to_owned()
        } else if self.foreign_protocols.is_empty() {
            "no frame could be decoded as 6TiSCH or 6LoWPAN".to_owned()
        } else {
            let protocols: Vec<&str> = self.foreign_protocols.iter().map(String::as_str).collect();
            format!("the capture contains only foreign traffic ({}), no 6TiSCH or 6LoWPAN", protocols.join(", "))
        })
    }
}
