//! Numbers, filters, counts and batches the events of one source.

use std::collections::VecDeque;
use std::mem;
use std::sync::mpsc::{SyncSender, TrySendError};
use std::time::{Duration, Instant};

use frame::{Event, Frame, FrameOrigin, Gap, GapCause, InterfaceIndex, Sniffer, SnifferId, Timestamp};

use super::clock::{ClockProperties, get_host_time};
use super::health::{SourceCounters, SourceSetHandle};
use crate::filter::CaptureFilter;

pub(super) const MAX_BATCH_EVENTS: usize = 256;
/// The interval at which an idle source sends [`Event::Clock`].
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);
/// How long a source with an unknown clock may delay the merge before it sends [`Event::Silent`].
const SILENCE_TIMEOUT: Duration = Duration::from_secs(2);
/// The number of events that are buffered while the queue is full. Further frames are dropped.
const MAX_PENDING_EVENTS: usize = 32_768;

/// Events in order, each with the index of its source.
pub type EventBatch = Vec<(SnifferId, Event)>;

/// Selects the frames that a source delivers.
pub(super) struct FrameFilter {
    pub capture_filter: CaptureFilter,
    /// The configured channel. It is assigned to frames that report no channel.
    pub channel: Option<u16>,
    pub keep_plain_ipv6: bool,
}

impl FrameFilter {
    /// Assigns the default channel to `frame`, and returns whether it matches the capture filter.
    fn process_frame(&mut self, frame: &mut Frame) -> bool {
        if frame.origin == FrameOrigin::Radio {
            frame.channel = frame.channel.or(self.channel);
        }
        self.capture_filter.matches_frame(frame)
    }
}

/// The last known time of one interface.
#[derive(Clone, Copy, Default)]
struct InterfaceClock {
    /// The timestamp of the last frame since the last flush, including filtered frames.
    unflushed_timestamp: Option<Timestamp>,
    /// The timestamp of the last frame, and the time at which it was flushed.
    reference: Option<(Timestamp, Instant)>,
}

impl InterfaceClock {
    /// Returns `None` before the first frame.
    fn extrapolate_time(&self, max_latency: Duration) -> Option<Timestamp> {
        let (timestamp, elapsed) = match (self.unflushed_timestamp, self.reference) {
            (Some(timestamp), _) => (timestamp, Duration::ZERO),
            (None, reference) => reference.map(|(timestamp, flush_time)| (timestamp, flush_time.elapsed()))?,
        };
        Some(timestamp + elapsed.saturating_sub(max_latency).into())
    }
}

/// The sending end of the event queue, for one source.
pub(super) struct EventSender {
    pub counters: SourceCounters,
    id: SnifferId,
    sniffer: Sniffer,
    filter: FrameFilter,
    queue: SyncSender<EventBatch>,
    handle: SourceSetHandle,
    pending_events: VecDeque<Event>,
    /// Frames that were dropped because `pending_events` was full, and that no gap has reported yet.
    overflow_count: u64,
    last_frame_number: u64,
    /// The last frame number before this connection. A restarted program numbers its records from 1 again.
    frame_number_offset: u64,
    /// By interface index. It is never empty.
    clocks: Vec<InterfaceClock>,
    selected_interface: InterfaceIndex,
    last_heartbeat_time: Instant,
    last_send_time: Instant,
    has_reported_silence: bool,
    has_reported_channel_mismatch: bool,
}

impl EventSender {
    pub fn new(
        id: SnifferId,
        sniffer: Sniffer,
        filter: FrameFilter,
        queue: SyncSender<EventBatch>,
        handle: SourceSetHandle,
    ) -> Self {
        Self {
            counters: SourceCounters::default(),
            id,
            sniffer,
            filter,
            queue,
            handle,
            pending_events: VecDeque::new(),
            overflow_count: 0,
            last_frame_number: 0,
            frame_number_offset: 0,
            clocks: vec![InterfaceClock::default()],
            selected_interface: 0,
            last_heartbeat_time: Instant::now(),
            last_send_time: Instant::now(),
            has_reported_silence: false,
            has_reported_channel_mismatch: false,
        }
    }

    pub fn source_name(&self) -> &str {
        &self.sniffer.name
    }

    pub fn handle(&self) -> &SourceSetHandle {
        &self.handle
    }

    /// Starts a connection with [`Event::Open`].
    pub fn open(&mut self) {
        (self.has_reported_silence, self.frame_number_offset) = (false, self.last_frame_number);
        self.selected_interface = 0;
        self.pending_events.push_back(Event::Open(self.sniffer.clone()));
        self.set_connected(true);
    }

    /// Sends the pending events, then [`Event::Close`].
    pub fn close(mut self) {
        self.flush();
        self.report_overflow();
        self.pending_events.push_back(Event::Close);
        self.flush();
        self.handle.update_status(self.id.into(), |status| status.is_closed = true);
    }

    pub fn set_connected(&self, is_connected: bool) {
        self.handle.update_status(self.id.into(), |status| status.is_connected = is_connected);
    }

    /// Sets the message that the user sees if no frame arrives.
    pub fn set_diagnostic(&self, diagnostic: String) {
        self.handle.update_status(self.id.into(), |status| status.diagnostic = diagnostic);
    }

    pub fn push_event(&mut self, event: Event) {
        match event {
            Event::Frame(frame) => self.push_frame(frame),
            Event::Gap(gap) => self.push_gap(gap),
            Event::Interface { index } => self.select_interface(index),
            other => self.push_interface_event(self.selected_interface, other),
        }
    }

    /// Assigns the following frames and gaps to the interface `index`, and declares it if it is new.
    pub fn select_interface(&mut self, index: InterfaceIndex) {
        self.selected_interface = index;
        if usize::from(index) >= self.clocks.len() {
            self.clocks.resize(usize::from(index) + 1, InterfaceClock::default());
            self.pending_events.push_back(Event::Interface { index });
        }
    }

    /// With several interfaces, each event names its own, so that a lost batch does not affect later events.
    fn push_interface_event(&mut self, index: InterfaceIndex, event: Event) {
        if self.clocks.len() > 1 {
            self.pending_events.push_back(Event::Interface { index });
        }
        self.pending_events.push_back(event);
    }

    /// Filters and buffers `frame`. If `frame.number` is 0, the frame gets the next number.
    pub fn push_frame(&mut self, mut frame: Frame) {
        if frame.origin == FrameOrigin::Ipv6 && !self.filter.keep_plain_ipv6 {
            self.counters.skipped_ipv6_count += 1;
            return;
        }
        self.clocks[usize::from(self.selected_interface)].unflushed_timestamp = Some(frame.time);
        self.last_frame_number =
            if frame.number == 0 { self.last_frame_number + 1 } else { self.frame_number_offset + frame.number };
        frame.number = self.last_frame_number;
        if !self.filter.process_frame(&mut frame) {
            self.counters.filtered_count += 1;
        } else if self.pending_events.len() >= MAX_PENDING_EVENTS {
            self.overflow_count += 1;
        } else {
            self.report_overflow();
            self.record_channel(frame.channel);
            self.counters.frame_count += 1;
            self.push_interface_event(self.selected_interface, Event::Frame(frame));
        }
    }

    /// Updates the filter with a frame that an earlier run delivered, because its acknowledgement may follow.
    pub fn skip_frame(&mut self, mut frame: Frame) {
        self.filter.process_frame(&mut frame);
    }

    pub fn push_gap(&mut self, gap: Gap) {
        match gap.frame_count {
            Some(frame_count) if self.pending_events.len() >= MAX_PENDING_EVENTS => self.overflow_count += frame_count,
            frame_count => {
                self.counters.dropped_count += frame_count.unwrap_or(0);
                self.push_interface_event(self.selected_interface, Event::Gap(gap));
            }
        }
    }

    pub fn report_dropped_frames(&mut self, frame_count: u64, reason: &str) {
        let detail = format!("{} lost {frame_count} frames: {reason}", self.sniffer.name);
        self.push_gap(Gap { cause: GapCause::Dropped, frame_count: Some(frame_count), detail });
    }

    /// Pushes [`Event::Silent`], at most once per connection.
    pub fn report_silence(&mut self) {
        if !mem::replace(&mut self.has_reported_silence, true) {
            self.pending_events.push_back(Event::Silent);
        }
    }

    /// Pushes an [`Event::Clock`] for each of `clocks`, at most once per [`HEARTBEAT_INTERVAL`].
    ///
    /// A single interface sends it only while it is idle. With several, the frames of one do not advance the others.
    pub fn push_clocks_if_due(&mut self, clocks: impl IntoIterator<Item = (InterfaceIndex, Timestamp)>) {
        let is_due = match self.clocks.len() {
            1 => self.pending_events.is_empty() && self.last_send_time.elapsed() >= HEARTBEAT_INTERVAL,
            _ => !self.has_full_batch() && self.last_heartbeat_time.elapsed() >= HEARTBEAT_INTERVAL,
        };
        if is_due {
            self.last_heartbeat_time = Instant::now();
            clocks.into_iter().for_each(|(index, time)| self.push_interface_event(index, Event::Clock { time }));
        }
    }

    /// Calls [`Self::push_clocks_if_due`] with the times of a live source, extrapolated from its last frames.
    pub fn push_heartbeat(&mut self, clock: ClockProperties) {
        let extrapolate = |interface: &InterfaceClock| interface.extrapolate_time(clock.max_latency);
        // An interface without a frame uses this time, so that the merge stops waiting for it after a timeout.
        let default_time = match self.clocks.iter().find_map(extrapolate) {
            Some(timestamp) => timestamp,
            None if clock.is_host_clock => get_host_time() - frame::Duration::from(clock.max_latency),
            None if self.last_send_time.elapsed() < SILENCE_TIMEOUT => return,
            None => return self.report_silence(),
        };
        let times: Vec<_> =
            self.clocks.iter().map(|interface| extrapolate(interface).unwrap_or(default_time)).collect();
        self.push_clocks_if_due((0..=InterfaceIndex::MAX).zip(times));
    }

    pub fn has_full_batch(&self) -> bool {
        self.pending_events.len() >= MAX_BATCH_EVENTS
    }

    /// Sends all pending events. Blocks while the queue is full.
    pub fn flush(&mut self) {
        self.publish_status();
        while let Some(batch) = self.take_batch() {
            // This fails only after the `SourceSet` is dropped, which also stops this source.
            let _ = self.queue.send(batch);
        }
    }

    /// Sends pending events until the queue is full. This is for sources that have no flow control.
    pub fn try_flush(&mut self) {
        self.publish_status();
        while let Some(batch) = self.take_batch() {
            if let Err(TrySendError::Full(batch)) = self.queue.try_send(batch) {
                batch.into_iter().rev().for_each(|(_, event)| self.pending_events.push_front(event));
                return;
            }
        }
        self.report_overflow();
    }

    fn take_batch(&mut self) -> Option<EventBatch> {
        let event_count = self.pending_events.len().min(MAX_BATCH_EVENTS);
        (event_count > 0).then(|| {
            self.last_send_time = Instant::now();
            self.pending_events.drain(..event_count).map(|event| (self.id, event)).collect()
        })
    }

    fn publish_status(&mut self) {
        let now = Instant::now();
        let dropped_count = self.counters.dropped_count + self.overflow_count;
        let counters = SourceCounters { dropped_count, ..self.counters };
        for clock in &mut self.clocks {
            clock.reference = clock.unflushed_timestamp.take().map(|timestamp| (timestamp, now)).or(clock.reference);
        }
        self.handle.update_status(self.id.into(), |status| {
            if counters.frame_count > status.counters.frame_count {
                status.last_frame_time = Some(now);
            }
            status.counters = counters;
        });
    }

    fn report_overflow(&mut self) {
        if self.overflow_count > 0 {
            let frame_count = mem::take(&mut self.overflow_count);
            self.report_dropped_frames(frame_count, "they arrived faster than they could be processed");
        }
    }

    fn record_channel(&mut self, channel: Option<u16>) {
        self.counters.channel = channel.or(self.counters.channel);
        if let (Some(actual), Some(expected)) = (channel, self.filter.channel)
            && actual != expected
            && !mem::replace(&mut self.has_reported_channel_mismatch, true)
        {
            let name = &self.sniffer.name;
            tracing::warn!(
                "{name} captures channel {actual}; expected channel {expected}; set the channel in its firmware or \
                 program"
            );
        }
    }
}
