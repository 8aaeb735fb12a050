//! The transmit queue with its retransmissions and back-off, and the rejection of duplicates.

use std::collections::{BTreeMap, VecDeque};

use frame::{Address, Duration};
use rand::RngExt;

use super::schedule::{Schedule, ScheduledCell};
use crate::context::Context;
use crate::stimulus::CustomFrame;

const CAPACITY: usize = 48;
/// RFC 8180 §4.3.
const MAX_ATTEMPT_COUNT: u8 = 4;
/// After this many failures in a negotiated cell, a frame can also use a shared cell.
const MAX_DEDICATED_ATTEMPT_COUNT: u8 = 2;
const MIN_BACKOFF_EXPONENT: u32 = 1;
const MAX_BACKOFF_EXPONENT: u32 = 5;
/// A sequence number that is older than this may belong to a new frame of a node that has restarted.
const DUPLICATE_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_SENDER_COUNT: usize = 512;

#[derive(Clone)]
pub(crate) enum FrameContent {
    KeepAlive,
    /// The content of an IETF IE.
    Sixp(Vec<u8>),
    Lowpan(Vec<u8>),
    /// A multicast DIO, which replaces a queued one.
    Dio(Vec<u8>),
    Custom(Box<CustomFrame>),
}

#[derive(Clone)]
pub(super) struct QueuedFrame {
    pub receiver: Address,
    pub content: FrameContent,
    /// It is assigned at the first attempt.
    pub seq: Option<u8>,
    attempt_count: u8,
}

/// The result of a unicast frame that has left the queue.
pub(crate) struct Outcome {
    pub receiver: Address,
    pub content: FrameContent,
    pub attempt_count: u8,
    pub is_acked: bool,
}

pub(crate) struct Queue {
    frames: VecDeque<QueuedFrame>,
    latest_seq: u8,
    backoff_exponent: u32,
    /// The number of shared cells that unicast frames still skip.
    backoff_count: u32,
    /// The sequence number and the time of each neighbour's latest unicast frame.
    receptions: BTreeMap<Address, (u8, Duration)>,
}

impl Queue {
    pub(super) fn new(latest_seq: u8) -> Self {
        let (frames, receptions) = Default::default();
        Self { frames, latest_seq, backoff_exponent: MIN_BACKOFF_EXPONENT, backoff_count: 0, receptions }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.latest_seq);
    }

    /// Queues all of `contents`, or none and returns false. A 6P message is always queued.
    pub fn push_frames(&mut self, receiver: Address, contents: impl IntoIterator<Item = FrameContent>) -> bool {
        let initial_count = self.frames.len();
        self.frames.extend(contents.into_iter().map(|content| QueuedFrame {
            receiver,
            content,
            seq: None,
            attempt_count: 0,
        }));
        let is_sixp = self.frames.back().is_some_and(|frame| matches!(frame.content, FrameContent::Sixp(_)));
        let has_space = self.frames.len() <= if is_sixp { 2 * CAPACITY } else { CAPACITY };
        self.frames.truncate(if has_space { usize::MAX } else { initial_count });
        has_space
    }

    pub fn remove_dio(&mut self) {
        self.frames.retain(|frame| !matches!(frame.content, FrameContent::Dio(_)));
    }

    /// Removes the packets for `receiver` that have had no attempt.
    pub fn remove_packets(&mut self, receiver: Address) {
        self.frames.retain(|frame| {
            frame.receiver != receiver || frame.seq.is_some() || matches!(frame.content, FrameContent::Sixp(_))
        });
    }

    pub(super) fn has_frame_for(&self, receiver: Address) -> bool {
        self.frames.iter().any(|frame| frame.receiver == receiver)
    }

    /// Returns the frame to send in `cell`. The frames for one receiver keep their order. A broadcast leaves the queue.
    pub(super) fn select_frame(&mut self, cell: &ScheduledCell, schedule: &Schedule) -> Option<QueuedFrame> {
        let is_backing_off = cell.is_shared() && self.backoff_count > 0;
        self.backoff_count -= u32::from(is_backing_off);
        let can_use_cell = |frame: &QueuedFrame| match (frame.receiver, &frame.content, cell.neighbour) {
            (Address::BROADCAST, _, neighbour) => neighbour.is_none(),
            _ if is_backing_off => false,
            // 6P must also work if the two schedules differ.
            (_, FrameContent::Sixp(_), neighbour) => neighbour.is_none(),
            (receiver, _, Some(neighbour)) => receiver == neighbour,
            (receiver, _, None) => {
                frame.attempt_count >= MAX_DEDICATED_ATTEMPT_COUNT || !schedule.has_transmit_cell(receiver)
            }
        };
        let index = self.frames.iter().enumerate().position(|(index, frame)| {
            can_use_cell(frame) && self.frames.range(..index).all(|earlier| earlier.receiver != frame.receiver)
        })?;
        let frame = &mut self.frames[index];
        if frame.seq.is_none() {
            self.latest_seq = self.latest_seq.wrapping_add(1);
            frame.seq = Some(self.latest_seq);
        }
        if frame.receiver == Address::BROADCAST { self.frames.remove(index) } else { Some(frame.clone()) }
    }

    /// Removes the oldest frame, and gives it a sequence number.
    pub(super) fn take_first_frame(&mut self) -> Option<QueuedFrame> {
        let frame = self.frames.pop_front()?;
        self.latest_seq = self.latest_seq.wrapping_add(1);
        Some(QueuedFrame { seq: Some(self.latest_seq), ..frame })
    }

    /// Removes the first unicast frame for `receiver`, which was sent without requesting an ACK.
    pub(super) fn record_unacknowledged_frame(&mut self, receiver: Address) {
        let index = self.frames.iter().position(|frame| frame.receiver == receiver && frame.seq.is_some());
        index.into_iter().for_each(|index| _ = self.frames.remove(index));
    }

    /// Records an attempt of the first frame for `receiver` (IEEE 802.15.4-2015 §6.2.5.3).
    pub(super) fn record_attempt(
        &mut self,
        receiver: Address,
        is_acked: bool,
        is_shared: bool,
        context: &mut Context,
    ) -> Option<Outcome> {
        if is_shared && is_acked {
            self.backoff_exponent = MIN_BACKOFF_EXPONENT;
        } else if is_shared && !context.behaviour.skips_backoff {
            self.backoff_exponent = MAX_BACKOFF_EXPONENT.min(self.backoff_exponent + 1);
            self.backoff_count = context.rng.random_range(0..1 << self.backoff_exponent);
        }
        let index = self.frames.iter().position(|frame| frame.receiver == receiver)?;
        self.frames[index].attempt_count += 1;
        (is_acked || self.frames[index].attempt_count == MAX_ATTEMPT_COUNT).then_some(())?;
        let QueuedFrame { content, attempt_count, .. } = self.frames.remove(index)?;
        if self.frames.is_empty() {
            (self.backoff_exponent, self.backoff_count) = (MIN_BACKOFF_EXPONENT, 0);
        }
        Some(Outcome { receiver, content, attempt_count, is_acked })
    }

    /// Returns whether the frame with `seq` is a retransmission of the previous one from `sender`.
    pub(super) fn record_reception(&mut self, sender: Address, seq: Option<u8>, now: Duration) -> bool {
        if self.receptions.len() > MAX_SENDER_COUNT {
            self.receptions.clear();
        }
        let previous = seq.and_then(|seq| self.receptions.insert(sender, (seq, now)));
        previous.is_some_and(|(previous_seq, time)| Some(previous_seq) == seq && now - time < DUPLICATE_TIMEOUT)
    }
}
