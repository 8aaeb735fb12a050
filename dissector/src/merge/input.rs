//! The queue and clock state of one sniffer in a merge.

use std::collections::VecDeque;

use frame::{Duration, Timestamp};

use super::InputId;
use super::align::ClockMapping;
use super::duplicate_ebs::DuplicateEbDetector;
use super::signature::FrameSignature;
use crate::Notice;
use crate::ingest::{DecodedFrame, StreamState};

/// Alignment and the search for copies read at most this many queued frames of a sniffer.
pub(super) const MAX_LOOKAHEAD_FRAMES: usize = 4096;
/// The window of the first alignment attempt. Each failed attempt doubles it.
pub(super) const INITIAL_ALIGNMENT_WINDOW: Duration = Duration::from_secs(2);
/// The minimum timestamp error of a sniffer that could not be aligned.
const UNALIGNED_ERROR_US: f64 = 1e6;

#[derive(Clone, Copy, Debug)]
pub(super) enum Alignment {
    Pending,
    /// The local clock is the site clock.
    Reference,
    Mapped(ClockMapping),
    /// No mapping was found, so the local timestamps are used unchanged.
    Failed,
}

/// Consecutive frames that another sniffer captured `delay` earlier.
#[derive(Clone, Copy, Debug)]
pub(super) struct DelayedDuplicateRun {
    pub(super) delay: Duration,
    pub(super) last_content_hash: u64,
    pub(super) length: u8,
}

pub(super) struct MergeInput {
    pub(super) id: InputId,
    pub(super) name: String,
    pub(super) state: StreamState,
    pub(super) alignment: Alignment,
    /// The index in the order of alignment. Of two copies of a frame, the one with the lower rank sets the time.
    pub(super) rank: usize,
    pub(super) frames: VecDeque<DecodedFrame>,
    /// Each notice with the value of `enqueued_count` when it arrived.
    pub(super) notices: VecDeque<(u64, Notice)>,
    /// The total number of frames that were added to `frames`.
    pub(super) enqueued_count: u64,
    /// The local time of the first frame or clock event.
    first_event_time: Option<Timestamp>,
    /// The local time up to which the sniffer has delivered every frame.
    pub(super) watermark: Option<Timestamp>,
    /// The local time of the latest clock event. A source that stalls may still deliver earlier frames.
    pub(super) last_clock_time: Timestamp,
    /// The window of the next alignment attempt, for an input that is aligned after merging has started.
    pub(super) alignment_window: Duration,
    /// The merge advanced without this input, so its next frames may precede the emitted ones.
    pub(super) is_lagging: bool,
    pub(super) is_late: bool,
    /// The number of late frames that were dropped and not yet reported.
    pub(super) dropped_count: u64,
    pub(super) duplicate_run: Option<DelayedDuplicateRun>,
    pub(super) duplicate_ebs: DuplicateEbDetector,
}

impl MergeInput {
    pub(super) fn new(id: InputId, name: String, is_lagging: bool) -> Self {
        Self {
            id,
            name,
            state: StreamState::Open,
            alignment: Alignment::Pending,
            rank: usize::MAX,
            frames: VecDeque::new(),
            notices: VecDeque::new(),
            enqueued_count: 0,
            first_event_time: None,
            watermark: None,
            last_clock_time: Timestamp::MIN,
            alignment_window: INITIAL_ALIGNMENT_WINDOW,
            is_lagging,
            is_late: false,
            dropped_count: 0,
            duplicate_run: None,
            duplicate_ebs: DuplicateEbDetector::default(),
        }
    }

    pub(super) fn is_pending(&self) -> bool {
        matches!(self.alignment, Alignment::Pending)
    }

    pub(super) fn set_watermark(&mut self, local_time: Timestamp) {
        self.first_event_time.get_or_insert(local_time);
        self.watermark = Some(local_time);
    }

    /// `watermark` in site time.
    pub(super) fn site_watermark(&self) -> Option<Timestamp> {
        self.watermark.map(|local_time| self.map_to_site_time(local_time))
    }

    pub(super) fn map_to_site_time(&self, local_time: Timestamp) -> Timestamp {
        match &self.alignment {
            Alignment::Mapped(mapping) => mapping.map_to_site_time(local_time),
            _ => local_time,
        }
    }

    pub(super) fn map_to_local_time(&self, site_time: Timestamp) -> Timestamp {
        match &self.alignment {
            Alignment::Mapped(mapping) => mapping.map_to_local_time(site_time),
            _ => site_time,
        }
    }

    pub(super) fn shift_site_time(&mut self, offset: Duration) {
        if let Alignment::Mapped(mapping) = &mut self.alignment {
            mapping.shift_site_time(offset);
        }
    }

    /// The error that the conversion of `local_time` to site time adds.
    pub(super) fn estimate_alignment_error_us(&self, local_time: Timestamp) -> f64 {
        match &self.alignment {
            Alignment::Mapped(mapping) => mapping.predict_error_us(local_time) + 3.0 * mapping.scatter_us,
            Alignment::Failed => UNALIGNED_ERROR_US,
            Alignment::Pending | Alignment::Reference => 0.0,
        }
    }

    /// The largest recent error of a timestamp after conversion to site time.
    pub(super) fn peak_error_us(&self) -> f64 {
        if let Alignment::Mapped(mapping) = &self.alignment { mapping.peak_error_us } else { 0.0 }
    }

    /// The site time of the first queued frame.
    pub(super) fn head_time(&self) -> Option<Timestamp> {
        self.frames.front().map(|frame| self.map_to_site_time(frame.start_time()))
    }

    pub(super) fn may_deliver_before(&self, site_time: Timestamp) -> bool {
        self.state == StreamState::Open
            && !self.is_pending()
            && self.frames.len() < MAX_LOOKAHEAD_FRAMES
            && self.site_watermark().is_none_or(|watermark| watermark <= site_time)
    }

    /// Whether every frame within `window` of the first queued frame has arrived.
    /// With an empty queue, `idle_timeout` must have elapsed since the first event.
    pub(super) fn is_window_complete(&self, window: Duration, idle_timeout: Duration) -> bool {
        let end_time = match self.frames.front() {
            Some(first) => Some(first.start_time() + window),
            None => self.first_event_time.map(|time| time + idle_timeout),
        };
        self.state != StreamState::Open
            || self.frames.len() >= MAX_LOOKAHEAD_FRAMES
            || (end_time.is_some() && self.watermark > end_time)
    }

    /// The signatures of the frames within `window` of the first queued frame, in local time.
    pub(super) fn collect_signatures(&self, window: Duration) -> Vec<FrameSignature> {
        let end_time = self.frames.front().map_or(Timestamp::UNIX_EPOCH, |first| first.start_time() + window);
        let frames = self.frames.iter().take(MAX_LOOKAHEAD_FRAMES).take_while(|frame| frame.start_time() <= end_time);
        frames.filter_map(FrameSignature::from_frame).collect()
    }

    /// Converts `signatures` to site time. The result is empty if this input is not aligned.
    pub(super) fn map_signatures(&self, signatures: &[FrameSignature]) -> Vec<FrameSignature> {
        match &self.alignment {
            Alignment::Mapped(mapping) => signatures.iter().map(|signature| mapping.map_signature(signature)).collect(),
            Alignment::Reference => signatures.to_vec(),
            Alignment::Pending | Alignment::Failed => Vec::new(),
        }
    }

    /// Removes the next notice, if every frame before it has been dequeued.
    pub(super) fn pop_ready_notice(&mut self) -> Option<Notice> {
        let dequeued_count = self.enqueued_count - self.frames.len() as u64;
        self.notices.pop_front_if(|(preceding_count, _)| *preceding_count <= dequeued_count).map(|(_, notice)| notice)
    }
}
