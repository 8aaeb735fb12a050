//! Connects the stages: normalisation for each sniffer, then merging, link layer and upper layers for each site.

use std::collections::BTreeMap;

use frame::{Event, InterfaceIndex, Sniffer, SnifferId};

use crate::ingest::{FrameNormalizer, NormalizedEvent};
use crate::merge::{InputId, MergeOutput, Merger};
use crate::site::SiteProcessor;
use crate::{DissectorConfig, Notice, Output};

/// An input of [`Dissector::handle_input`].
#[derive(Debug)]
pub enum Input {
    Event(SnifferId, Event),
    /// No further sniffer will open, so no frame history is kept to align one.
    CloseRegistration,
    /// Emits the frames that are buffered for a slot clock, a key, a context or a live sniffer's copy from another
    /// channel, with the information that is available now. More events may follow.
    Flush,
    /// Closes every sniffer, and emits every buffered frame.
    Finish,
}

impl From<(SnifferId, Event)> for Input {
    #[inline]
    fn from((sniffer, event): (SnifferId, Event)) -> Self {
        Self::Event(sniffer, event)
    }
}

/// Converts the events of any number of sniffers into packets.
pub struct Dissector {
    config: DissectorConfig,
    sources: BTreeMap<SnifferId, SourcePipeline>,
    sites: Vec<SitePipeline>,
    counters: GlobalCounters,
    /// The output of one normaliser that has not yet been forwarded to its merger.
    normalized_events: Vec<NormalizedEvent>,
}

/// The sniffers behind one [`SnifferId`]. Only a pcapng capture has more than one.
struct SourcePipeline {
    site: u16,
    is_live: bool,
    /// By interface index. It is never empty.
    sniffers: Vec<SnifferPipeline>,
    selected_interface: InterfaceIndex,
}

struct SnifferPipeline {
    name: String,
    normalizer: FrameNormalizer,
}

struct SitePipeline {
    name: String,
    merger: Merger,
    processor: SiteProcessor,
}

/// Numbers frames and networks across all sites.
#[derive(Default)]
struct GlobalCounters {
    last_frame_number: u64,
    network_count: u32,
    /// With several sources, one sequence replaces their record numbers.
    renumbers_frames: bool,
}

impl Dissector {
    pub fn new(config: &DissectorConfig) -> Self {
        let (sources, sites, counters, normalized_events) = Default::default();
        Self { config: config.clone(), sources, sites, counters, normalized_events }
    }

    /// Dissects a complete capture that fits in memory.
    pub fn dissect_all(config: &DissectorConfig, events: impl IntoIterator<Item = (SnifferId, Event)>) -> Vec<Output> {
        Self::dissect_batches(config, [events]).flatten().collect()
    }

    /// Dissects a complete capture lazily. Yields the outputs of each batch, and then those of [`Input::Finish`].
    pub fn dissect_batches(
        config: &DissectorConfig,
        batches: impl IntoIterator<Item = impl IntoIterator<Item = (SnifferId, Event)>>,
    ) -> impl Iterator<Item = Vec<Output>> {
        let mut dissector = Self::new(config);
        batches.into_iter().map(Some).chain([None]).map(move |batch| {
            let mut outputs = Vec::new();
            match batch {
                Some(events) => dissector.handle_input(events, &mut outputs),
                None => dissector.handle_input([Input::Finish], &mut outputs),
            }
            outputs
        })
    }

    /// The only way to advance the dissector. Appends the outputs that are ready to `outputs`.
    ///
    /// The outputs do not depend on how `inputs` are divided between calls. A larger batch is faster: each stage
    /// processes consecutive events of one sniffer while its code is in the instruction cache.
    pub fn handle_input(&mut self, inputs: impl IntoIterator<Item = impl Into<Input>>, outputs: &mut Vec<Output>) {
        let mut current_id = None;
        for input in inputs {
            let input = input.into();
            let input_id = if let Input::Event(id, _) = input { Some(id) } else { None };
            let is_new_source = current_id != input_id;
            if is_new_source && let Some(previous_id) = std::mem::replace(&mut current_id, input_id) {
                self.forward_events(previous_id, outputs);
            }
            match input {
                Input::Event(id, event) => {
                    if is_new_source && !self.sources.contains_key(&id) {
                        let sniffer =
                            if let Event::Open(sniffer) = &event { sniffer.clone() } else { Sniffer::default() };
                        self.add_source(id, sniffer);
                    }
                    self.dispatch_event(id, event, outputs);
                }
                Input::CloseRegistration => self.sites.iter_mut().for_each(|site| site.merger.close_registration()),
                Input::Flush => self.flush(outputs),
                Input::Finish => self.finish(outputs),
            }
        }
        if let Some(id) = current_id {
            self.forward_events(id, outputs);
        }
    }

    /// The sniffer whose next event is needed first. Reading files in this order keeps memory use constant.
    pub fn next_required_sniffer(&self) -> Option<SnifferId> {
        self.next_required_input().map(|(source, _)| source)
    }

    pub(crate) fn next_required_input(&self) -> Option<InputId> {
        self.sites.iter().find_map(|site| site.merger.next_required_sniffer())
    }

    /// The sniffer whose next event is needed first, among those at the same site as `sniffer`.
    pub fn next_required_sniffer_at_same_site(&self, sniffer: SnifferId) -> Option<SnifferId> {
        self.find_merger(sniffer)?.next_required_sniffer().map(|(source, _)| source)
    }

    /// Whether merging advanced without `sniffer`, so that the result differs from that of merging files.
    pub fn is_late(&self, sniffer: SnifferId) -> bool {
        self.find_merger(sniffer).is_some_and(|merger| merger.is_late(sniffer))
    }

    fn finish(&mut self, outputs: &mut Vec<Output>) {
        for id in self.sources.keys().copied().collect::<Vec<_>>() {
            self.dispatch_event(id, Event::Close, outputs);
            self.forward_events(id, outputs);
        }
        self.flush(outputs);
    }

    fn flush(&mut self, outputs: &mut Vec<Output>) {
        for id in self.sources.keys().copied().collect::<Vec<_>>() {
            self.for_each_normalizer(id, outputs, FrameNormalizer::release_live_frames);
        }
        for site in &mut self.sites {
            site.processor.flush(&mut self.counters.network_count, outputs);
        }
    }

    /// Passes `event` to the normalisers of the source `id` that it applies to.
    #[inline]
    fn dispatch_event(&mut self, id: SnifferId, event: Event, outputs: &mut Vec<Output>) {
        let Some(source) = self.sources.get(&id) else { return };
        let (sniffer_count, is_live) = (source.sniffers.len(), source.is_live);
        match event {
            Event::Interface { index } => {
                self.select_interface(id, index, outputs);
                // This reopens a closed interface, so that the merge waits for it when a file is resumed.
                self.normalize_event(id, event);
            }
            Event::CloseInterface => self.normalize_event(id, Event::Close),
            Event::Open(_) if sniffer_count > 1 => {
                // A live source may restart its record numbers, and no single normaliser receives all of them.
                self.counters.renumbers_frames |= is_live;
                self.select_interface(id, 0, outputs);
                self.normalize_event(id, event);
            }
            Event::Silent | Event::Close if sniffer_count > 1 => {
                self.for_each_normalizer(id, outputs, |normalizer, events| {
                    normalizer.process_event(event.clone(), events)
                });
            }
            _ => self.normalize_event(id, event),
        }
    }

    #[inline]
    fn normalize_event(&mut self, id: SnifferId, event: Event) {
        if let Some(source) = self.sources.get_mut(&id) {
            let sniffer = &mut source.sniffers[usize::from(source.selected_interface)];
            sniffer.normalizer.process_event(event, &mut self.normalized_events);
        }
    }

    /// Applies `operation` to each normaliser of the source `id`, and forwards its events.
    fn for_each_normalizer(
        &mut self,
        id: SnifferId,
        outputs: &mut Vec<Output>,
        operation: impl Fn(&mut FrameNormalizer, &mut Vec<NormalizedEvent>),
    ) {
        let Some(source) = self.sources.get(&id) else { return };
        let (sniffer_count, selected_interface) = (source.sniffers.len(), source.selected_interface);
        for index in (0..=InterfaceIndex::MAX).take(sniffer_count) {
            self.select_interface(id, index, outputs);
            if let Some(source) = self.sources.get_mut(&id) {
                operation(&mut source.sniffers[usize::from(index)].normalizer, &mut self.normalized_events);
            }
        }
        self.select_interface(id, selected_interface, outputs);
    }

    /// Selects the interface `index` of the source `id`, and adds every missing sniffer up to it.
    fn select_interface(&mut self, id: SnifferId, index: InterfaceIndex, outputs: &mut Vec<Output>) {
        self.forward_events(id, outputs);
        let Some(source) = self.sources.get_mut(&id) else { return };
        source.selected_interface = index;
        for new_index in (0..=index).skip(source.sniffers.len()) {
            let name = format!("{} (sniffer {})", source.sniffers[0].name, usize::from(new_index) + 1);
            self.sites[usize::from(source.site)].merger.add_input((id, new_index), name.clone());
            let normalizer = FrameNormalizer::new(source.is_live, &self.config);
            source.sniffers.push(SnifferPipeline { name, normalizer });
        }
    }

    /// Runs `normalized_events`, which belong to the selected interface of `source_id`, through the stages of its site.
    fn forward_events(&mut self, source_id: SnifferId, outputs: &mut Vec<Output>) {
        let Some(source) = self.sources.get(&source_id) else { return };
        let (id, site) = ((source_id, source.selected_interface), source.site);
        let name = &source.sniffers[usize::from(source.selected_interface)].name;
        let distinct_site = (self.sites.len() > 1).then_some(site);
        let SitePipeline { merger, processor, .. } = &mut self.sites[usize::from(site)];
        let emit = &mut |merged| forward_merge_output(merged, distinct_site, &mut self.counters, processor);
        for event in self.normalized_events.drain(..) {
            match event {
                NormalizedEvent::Frame(frame) => merger.push_frame(id, frame, emit),
                NormalizedEvent::Clock(time) => merger.advance_clock(id, time, emit),
                NormalizedEvent::State(state) => merger.set_state(id, state, emit),
                NormalizedEvent::Open(sniffer) => merger.push_notice(id, Notice::Sniffer { site, sniffer }, emit),
                NormalizedEvent::Gap(gap) => {
                    merger.push_notice(id, Notice::Gap { site, sniffer: name.clone(), gap }, emit)
                }
                NormalizedEvent::Trailer(trailer) => {
                    merger.push_notice(id, Notice::Trailer { sniffer: name.clone(), trailer }, emit);
                }
            }
        }
        processor.emit_outputs(outputs);
    }

    fn find_merger(&self, sniffer: SnifferId) -> Option<&Merger> {
        Some(&self.sites[usize::from(self.sources.get(&sniffer)?.site)].merger)
    }

    fn add_source(&mut self, id: SnifferId, sniffer: Sniffer) {
        let index = self.sites.iter().position(|site| site.name == sniffer.site).unwrap_or(self.sites.len());
        // The cast is lossless: there are no more sites than sniffers, and `SnifferId` has 16 bits.
        let site = index as u16;
        if index == self.sites.len() {
            let processor = SiteProcessor::new(site, &self.config.select_site(&sniffer.site));
            self.sites.push(SitePipeline { name: sniffer.site, merger: Merger::new(site), processor });
        }
        self.sites[index].merger.add_input((id, 0), sniffer.name.clone());
        let normalizer = FrameNormalizer::new(sniffer.live, &self.config);
        let sniffers = vec![SnifferPipeline { name: sniffer.name, normalizer }];
        self.sources.insert(id, SourcePipeline { site, is_live: sniffer.live, sniffers, selected_interface: 0 });
        self.counters.renumbers_frames = self.sources.len() > 1;
    }
}

fn forward_merge_output(
    merged: MergeOutput,
    site: Option<u16>,
    counters: &mut GlobalCounters,
    processor: &mut SiteProcessor,
) {
    match merged {
        MergeOutput::Frame(mut frame) => {
            frame.packet.radio.site = site;
            if counters.renumbers_frames {
                frame.packet.number = counters.last_frame_number.saturating_add(1);
            }
            counters.last_frame_number = counters.last_frame_number.max(frame.packet.number);
            processor.push_frame(frame, &mut counters.network_count);
        }
        MergeOutput::Notice(notice) => processor.push_notice(notice, &mut counters.network_count),
        MergeOutput::Time(time) => processor.advance_clock(time, &mut counters.network_count),
    }
}
