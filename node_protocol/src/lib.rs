//! The protocol between a simulated node and the lab in virtual time. `docs/node-protocol.md` specifies it.
//!
//! The lab sends one [`Event`], and the node answers with one [`Reply`]. Every time is a [`Duration`] since the boot of
//! the node, on the node's own clock.

mod server;
mod text;

use frame::{Address, Duration, compute_airtime};
pub use server::serve_node;
pub use text::{MAX_LINE_BYTES, ParseError, parse_greeting, write_event};

pub const VERSION: u32 = 1;
/// While its receiver is off, a node may advance its clock by this much beyond the time of an event.
pub const MAX_RUN_AHEAD: Duration = Duration::from_secs(1);
/// The length of the longest MAC frame, without its FCS.
pub const MAX_FRAME_BYTES: usize = 125;
pub const CHANNELS: std::ops::RangeInclusive<u16> = 11..=26;

/// The parameters with which a node starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boot {
    pub address: Address,
    /// Differs between nodes, and between the boots of one node.
    pub seed: u32,
    pub is_root: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The node has just booted, or its `wake_time` has come.
    Wake,
    /// The receiver has detected the end of an SFD. The channel is busy until [`Self::FrameEnd`].
    FrameStart,
    /// The MAC frame without its FCS, or `None` if it is damaged. The channel is clear again.
    FrameEnd(Option<Vec<u8>>),
    /// The channel carries a signal that the node does not receive as a frame.
    Busy,
    Clear,
    /// A line for the node's serial console.
    Input(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Turns the receiver on, on a channel that is clear until an event says otherwise.
    Listen {
        channel: u16,
    },
    Off,
    /// Turns the receiver off, and transmits `frame`, which has no FCS. The time is that of the end of the SFD.
    Send {
        channel: u16,
        frame: Vec<u8>,
    },
    /// A line from the node's serial console.
    Print(String),
    /// The firmware reboots itself.
    Reset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// In time order, from the time of the event to `time`.
    pub actions: Vec<(Duration, Action)>,
    /// The node's clock at the end of the reply.
    pub time: Duration,
    /// It must be later than `time`. With `None`, the node only waits for other events.
    pub wake_time: Option<Duration>,
}

impl Reply {
    /// Adds `action` at the current `time`.
    pub fn push_action(&mut self, action: Action) {
        self.actions.push((self.time, action));
    }
}

/// A simulated node.
pub trait Node {
    /// Whether the node also advances its clock while it listens. An event before the end of its previous reply then
    /// cancels the later actions of that reply, and the node must return to the time of the event.
    fn can_roll_back(&self) -> bool {
        false
    }

    /// `reply` has no actions, and its `time` is that of `event`.
    fn handle_event(&mut self, event: &Event, reply: &mut Reply);
}

/// The time from the end of the SFD to the end of a frame of `length` bytes without its FCS.
pub fn compute_frame_duration(length: usize) -> Duration {
    compute_airtime(length.min(MAX_FRAME_BYTES), None).unwrap_or_default()
}
