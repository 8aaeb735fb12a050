//! Reads a session's store, whether or not its manager is running.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use dissector::{Output, Packet};
use tests_engine::PcapngExporter;
use tests_engine::{Report, Statistics};

use crate::evaluator::{EpochConfig, SessionEvaluator};
use crate::site_filter::SiteFilter;
use crate::site_view::SiteView;
use crate::store::Store;
use crate::{Error, Input};

/// Bounds the response time of a search whose predicate matches nothing.
const MAX_FRAMES_PER_SEARCH: usize = 20_000;

pub struct StoreReader {
    store: Store,
    site: Option<String>,
}

/// The newest packets that match a search.
#[derive(Debug, Default)]
pub struct SearchResult {
    /// Oldest first.
    pub packets: Vec<Packet>,
    /// The highest frame number that was searched.
    pub newest: Option<u64>,
    /// Set if the search stopped early: frames below this number were not searched.
    pub resume_before: Option<u64>,
}

impl StoreReader {
    pub fn open(directory: &Path) -> Result<Self, Error> {
        Ok(Self { store: Store::open_read_only(directory)?, site: None })
    }

    /// With a `site`, the results, the evidence and the export have nothing of any other site.
    #[must_use]
    pub fn restrict_to_site(self, site: Option<&str>) -> Self {
        Self { site: site.map(str::to_owned), ..self }
    }

    /// Evaluates the stored inputs. The report of an unfinished session is marked as such, and cannot pass.
    pub fn build_report(&self) -> Result<Report, Error> {
        Ok(self.build_results()?.0)
    }

    /// Like [`Self::build_report`], and also returns the statistics.
    pub fn build_results(&self) -> Result<(Report, Statistics), Error> {
        let session = SessionEvaluator::from_store(&self.store)?;
        let Some(site) = &self.site else { return Ok(session.into_results()) };
        let view = SiteView::from_store(&self.store, &session, site)?;
        if view.filter.has_site() { Ok(view.evaluator.into_results()) } else { Err(Error::UnknownSite(site.clone())) }
    }

    /// Reads the packets that the page shows with `report`.
    pub fn read_evidence(&self, report: &Report) -> Result<Vec<Packet>, Error> {
        let frame_numbers = page::collect_evidence_frames(report);
        if self.site.is_none() {
            return self.read_packets(&frame_numbers);
        }
        let mut packets = Vec::new();
        self.for_each_output(|output| {
            packets.extend(output.into_packet().filter(|packet| frame_numbers.contains(&packet.number)));
            Ok(())
        })?;
        Ok(packets)
    }

    /// Writes the session as pcapng, with ASNs and with a comment on each frame that violates a rule.
    pub fn export_pcapng(&self, writer: impl Write + Send) -> Result<(), Error> {
        let config: EpochConfig = self.store.get(EpochConfig::STORE_KEY)?.unwrap_or_default();
        let mut export = PcapngExporter::new(&config.settings, |_| true, writer).map_err(Error::Export)?;
        self.for_each_output(|output| export.push(output).map_err(Error::Export))?;
        export.finish().map_err(Error::Export)
    }

    fn for_each_output(&self, mut visit: impl FnMut(Output) -> Result<(), Error> + Send) -> Result<(), Error> {
        let mut filter = self.site.as_deref().map(SiteFilter::new);
        self.store.replay_inputs(|input| {
            let Input::Batch { outputs, .. } = input else { return Ok(()) };
            let outputs = if let Some(filter) = &mut filter { filter.filter_outputs(&outputs) } else { outputs };
            outputs.into_iter().try_for_each(&mut visit)
        })?;
        filter
            .filter(|filter| !filter.has_site())
            .map_or(Ok(()), |filter| Err(Error::UnknownSite(filter.name().to_owned())))
    }

    /// Calls `visit` with each packet in `frame_numbers`, in order, until it returns `Break`.
    pub(crate) fn for_each_packet(
        &self,
        frame_numbers: &RangeInclusive<u64>,
        mut visit: impl FnMut(Packet) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.store.scan_batches(frame_numbers, |packets| {
            packets.into_iter().filter(|packet| frame_numbers.contains(&packet.number)).try_for_each(&mut visit)
        })
    }

    /// Reads the packets with `frame_numbers`. Numbers that are not in the store are skipped.
    pub fn read_packets(&self, frame_numbers: &BTreeSet<u64>) -> Result<Vec<Packet>, Error> {
        let mut remaining = frame_numbers.clone();
        let mut packets = Vec::new();
        while let Some(number) = remaining.pop_first() {
            let batch = self.store.read_batch_containing(number)?;
            packets
                .extend(batch.into_iter().filter(|packet| packet.number == number || remaining.remove(&packet.number)));
        }
        packets.sort_by_key(|packet| packet.number);
        Ok(packets)
    }

    /// Returns the newest `limit` packets that satisfy `predicate` and have a number above `after` and below `before`.
    pub fn search_packets(
        &self,
        after: u64,
        before: u64,
        limit: usize,
        predicate: impl Fn(&Packet) -> bool,
    ) -> Result<SearchResult, Error> {
        let (mut result, mut searched_count) = (SearchResult::default(), 0);
        self.store.scan_batches_backward(after, before, |packets| {
            for packet in packets.into_iter().rev().filter(|packet| after < packet.number && packet.number < before) {
                let number = packet.number;
                result.newest = result.newest.max(Some(number));
                searched_count += 1;
                if predicate(&packet) {
                    result.packets.push(packet);
                }
                if result.packets.len() >= limit || searched_count == MAX_FRAMES_PER_SEARCH {
                    result.resume_before = Some(number);
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        })?;
        result.packets.reverse();
        Ok(result)
    }
}
