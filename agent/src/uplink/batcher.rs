//! Groups the sources' events into batches, writes them to the spool, and handles a full spool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use bus::Error;
use bus::messages::{Batch, BrokerMessage};
use frame::{Event, Gap, GapCause, InterfaceIndex, Sniffer, SnifferId};

use super::spool::{Spool, SpoolCheckpoint, SpoolEntry, SpoolError};
use crate::sources::{SourceSet, SourceSetHandle};

/// The first frame after a pause is sent immediately. Under load, there is one batch per interval, because the broker's
/// cost is per message.
const BATCH_INTERVAL: Duration = Duration::from_millis(10);
const MAX_BATCH_BYTES: usize = 96 << 10;
/// The approximate encoded size of an event, excluding the frame data.
const EVENT_OVERHEAD_BYTES: usize = 32;
const STORE_RETRY_INTERVAL: Duration = Duration::from_millis(20);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Batcher {
    spool: Arc<Spool>,
    checkpoint: SpoolCheckpoint,
    /// By source index, the id of the source in the agent's batches.
    sniffer_ids: Vec<SnifferId>,
    handle: SourceSetHandle,
    events: Vec<(SnifferId, Event)>,
    estimated_size: usize,
    /// The number of frames that each sniffer has lost since the last batch was stored.
    dropped_counts: BTreeMap<SnifferId, u64>,
    opened_ids: BTreeSet<SnifferId>,
    /// The index of the last [`Event::Interface`] of each sniffer.
    selected_interfaces: BTreeMap<SnifferId, InterfaceIndex>,
    /// The open events of filtered files that have not delivered a frame yet.
    deferred_open_events: BTreeMap<SnifferId, Event>,
    /// The sniffers whose last event was [`Event::Silent`]. They send no heartbeat.
    silent_ids: BTreeSet<SnifferId>,
    is_interrupted: bool,
}

impl Batcher {
    pub fn new(
        spool: Arc<Spool>,
        checkpoint: SpoolCheckpoint,
        sniffer_ids: Vec<SnifferId>,
        handle: SourceSetHandle,
    ) -> Self {
        Self {
            spool,
            checkpoint,
            sniffer_ids,
            handle,
            events: Vec::new(),
            estimated_size: 0,
            dropped_counts: BTreeMap::new(),
            opened_ids: BTreeSet::new(),
            selected_interfaces: BTreeMap::new(),
            deferred_open_events: BTreeMap::new(),
            silent_ids: BTreeSet::new(),
            is_interrupted: false,
        }
    }

    /// Returns true if every source was spooled to its end.
    pub fn run(mut self, source_set: &SourceSet) -> Result<bool, Error> {
        let result = self.process_sources(source_set);
        self.spool.seal();
        result.map(|()| !self.is_interrupted)
    }

    fn process_sources(&mut self, source_set: &SourceSet) -> Result<(), Error> {
        let (mut next_store_time, mut last_keepalive_time) = (Instant::now(), Instant::now());
        while !self.is_interrupted || !self.spool.is_publisher_stopped() {
            let timeout = if self.events.is_empty() {
                KEEPALIVE_INTERVAL
            } else {
                next_store_time.saturating_duration_since(Instant::now())
            };
            match source_set.recv_timeout(timeout) {
                Ok(events) => {
                    events.into_iter().try_for_each(|(source_index, event)| self.process_event(source_index, event))?
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.store_batch(true),
            }
            // The dissector distinguishes a silent sniffer from an unreachable agent by these repetitions.
            if last_keepalive_time.elapsed() >= KEEPALIVE_INTERVAL {
                last_keepalive_time = Instant::now();
                self.events.extend(self.silent_ids.iter().map(|id| (*id, Event::Silent)));
            }
            if Instant::now() >= next_store_time && !self.events.is_empty() {
                self.store_batch(false)?;
                next_store_time = Instant::now() + BATCH_INTERVAL;
            }
        }
        Ok(())
    }

    fn process_event(&mut self, source_index: SnifferId, event: Event) -> Result<(), Error> {
        let id = self.sniffer_ids[usize::from(source_index)];
        // A filtered file is announced only after a frame matches, because the filter may be wrong.
        match event {
            Event::Open(Sniffer { filter: Some(_), .. }) if self.checkpoint.offsets.get(id).is_file() => {
                self.deferred_open_events.insert(id, event);
                return Ok(());
            }
            Event::Clock { .. } | Event::Silent if self.deferred_open_events.contains_key(&id) => return Ok(()),
            Event::Close
                if self.deferred_open_events.contains_key(&id) && self.checkpoint.offsets.get(id).last_record == 0 =>
            {
                self.is_interrupted |= self.handle.is_stopped();
                return Ok(());
            }
            _ => {}
        }
        if let Some(open_event) = self.deferred_open_events.remove(&id) {
            self.append_event(id, open_event)?;
        }
        self.append_event(id, event)
    }

    fn append_event(&mut self, id: SnifferId, event: Event) -> Result<(), Error> {
        let offset = self.checkpoint.offsets.get_mut(id);
        let mut extra_event = None;
        match &event {
            _ if offset.is_complete => return Ok(()),
            Event::Frame(frame) => {
                self.estimated_size += frame.data.len();
                if offset.is_file() {
                    offset.set_last_record(self.selected_interfaces.get(&id).copied().unwrap_or(0), frame.number);
                }
            }
            Event::Interface { index } => {
                self.selected_interfaces.insert(id, *index);
            }
            Event::Open(Sniffer { live: true, .. }) if offset.is_file() => extra_event = Some((id, Event::Replay)),
            // A source that reconnects within this run has already reported its gap.
            Event::Open(_) if !self.opened_ids.insert(id) => {}
            Event::Open(_) if std::mem::replace(&mut offset.has_started, true) && !offset.is_file() => {
                let detail = "the agent was not running".to_owned();
                extra_event = Some((id, Event::Gap(Gap { cause: GapCause::Disconnected, frame_count: None, detail })));
            }
            // The next run resumes the file, so the close event is not sent.
            Event::Close if offset.is_file() && self.handle.is_stopped() => {
                self.is_interrupted = true;
                return Ok(());
            }
            // If no frame of a file matched the filters, a later run may read it again with other filters.
            Event::Close => offset.is_complete = offset.is_file() && offset.last_record > 0,
            _ => {}
        }
        if matches!(event, Event::Silent) {
            self.silent_ids.insert(id);
        } else {
            self.silent_ids.remove(&id);
        }
        self.events.extend([(id, event)].into_iter().chain(extra_event));
        self.estimated_size += EVENT_OVERHEAD_BYTES;
        if self.estimated_size >= MAX_BATCH_BYTES { self.store_batch(false) } else { Ok(()) }
    }

    /// Stores `events` as one batch. If the spool is full, a file blocks and a live source drops frames.
    fn store_batch(&mut self, is_last_batch: bool) -> Result<(), Error> {
        let has_file = self.events.iter().any(|(id, _)| self.checkpoint.offsets.get(*id).is_file());
        let mut has_warned = false;
        while !(self.events.is_empty() && self.dropped_counts.is_empty()) {
            let Err(cause) = self.try_store_batch(has_file)? else { break };
            if !has_file && !is_last_batch {
                self.drop_frames(&cause);
                break;
            } else if self.spool.is_publisher_stopped() {
                self.is_interrupted = true;
                break;
            } else if self.spool.is_drained() {
                // The retry deletes the batches that were confirmed after the first attempt.
                match self.try_store_batch(has_file)? {
                    Err(SpoolError::Full(path)) if !has_warned => {
                        tracing::warn!("waiting for free space on the disk of {}", path.display());
                        has_warned = true;
                    }
                    Err(SpoolError::Full(_)) => {}
                    result => return result.map_err(Error::from_local),
                }
            }
            std::thread::sleep(STORE_RETRY_INTERVAL);
        }
        Ok(())
    }

    /// The inner error means that the batch was not stored, and that a retry may succeed.
    fn try_store_batch(&mut self, has_file: bool) -> Result<Result<(), SpoolError>, Error> {
        let mut checkpoint = self.checkpoint.clone();
        let gaps = self.create_gap_events();
        let gap_index = self.events.iter().take_while(|(_, event)| matches!(event, Event::Open(_))).count();
        let gap_range = gap_index..gap_index + gaps.len();
        self.events.splice(gap_index..gap_index, gaps);
        let events = std::mem::take(&mut self.events);
        let mut batch = Batch {
            run_id: checkpoint.run,
            sequence: checkpoint.sequence + 1,
            frames_before: checkpoint.total_frame_count,
            events,
        };
        (checkpoint.sequence, checkpoint.total_frame_count) =
            (batch.sequence, checkpoint.total_frame_count + batch.frame_count());
        let entry = SpoolEntry {
            sequence: checkpoint.sequence,
            total_frame_count: checkpoint.total_frame_count,
            body: batch.encode()?,
        };
        // A batch from a file must be on disk before it is published. Otherwise a restart would send its frames again.
        let store_result = self.spool.append_batch(&entry, &checkpoint).or_else(|cause| {
            match !has_file && self.spool.buffer_batch(entry) {
                true => Ok(()),
                false => Err(cause),
            }
        });
        if store_result.is_ok() {
            batch.events.clear();
            self.dropped_counts.clear();
            (self.checkpoint, self.estimated_size) = (checkpoint, 0);
        } else {
            batch.events.drain(gap_range);
        }
        self.events = batch.events;
        Ok(store_result)
    }

    fn create_gap_events(&self) -> Vec<(SnifferId, Event)> {
        let detail = || "the agent's spool or disk was full".to_owned();
        let create_gap =
            |count| Event::Gap(Gap { cause: GapCause::SpoolFull, frame_count: Some(count), detail: detail() });
        self.dropped_counts.iter().map(|(id, count)| (*id, create_gap(*count))).collect()
    }

    /// Removes all pending events except open, replay and close events, and counts the lost frames.
    fn drop_frames(&mut self, cause: &SpoolError) {
        let is_first_drop = self.dropped_counts.is_empty();
        self.events.retain(|(id, event)| {
            let lost_count = match event {
                Event::Open(_) | Event::Replay | Event::Close => return true,
                Event::Clock { .. } | Event::Silent | Event::Interface { .. } | Event::CloseInterface => return false,
                Event::Gap(gap) => gap.frame_count.unwrap_or(0),
                Event::Frame(_) => {
                    self.spool.counters.dropped.fetch_add(1, Ordering::Relaxed);
                    1
                }
            };
            *self.dropped_counts.entry(*id).or_default() += lost_count;
            false
        });
        self.estimated_size = 0;
        if is_first_drop && !self.dropped_counts.is_empty() {
            tracing::warn!("dropping frames until the broker confirms earlier batches: {cause}");
        }
    }
}
