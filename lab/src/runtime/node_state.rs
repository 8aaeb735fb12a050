//! The state of a node that does not depend on the clock: whether it has started, and its position in a replay.

use frame::{Frame, Timestamp};

use crate::scenario::NodeSpec;

pub(super) struct NodeState<'a> {
    pub spec: &'a NodeSpec,
    /// The start condition has not been met.
    pub is_pending: bool,
    /// Stays set when the node is stopped or restarted.
    pub has_been_ready: bool,
    pub sent_frame_count: u64,
    /// The first extended source address in the program's frames.
    pub observed_eui: Option<u64>,
    /// While a replay runs: its start time, and the index of its next frame.
    pub replay_position: Option<(Timestamp, usize)>,
}

impl<'a> NodeState<'a> {
    pub fn new(spec: &'a NodeSpec) -> Self {
        Self {
            spec,
            is_pending: true,
            has_been_ready: false,
            sent_frame_count: 0,
            observed_eui: None,
            replay_position: None,
        }
    }

    /// Returns the next frame of the replay, with its scheduled time.
    pub fn peek_replay_frame(&self) -> Option<(Timestamp, &'a Frame)> {
        let (start_time, next_index) = self.replay_position?;
        let (offset, frame) = self.spec.replay.as_ref()?.get(next_index)?;
        Some((start_time + offset, frame))
    }

    /// Advances the replay. The frame carries its scheduled time, so that host latency does not change the timing.
    pub fn take_replay_frame(&mut self) -> Option<Frame> {
        let (scheduled_time, frame) = self.peek_replay_frame()?;
        self.replay_position.as_mut()?.1 += 1;
        Some(Frame { time: scheduled_time, ..frame.clone() })
    }
}
