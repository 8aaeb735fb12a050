//! The events that a sniffer sends to the dissector, from a file, a device or the broker.

use crate::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::phy::Frame;

/// Identifies a sniffer among the inputs of one dissector. The caller assigns ids from 0.
pub type SnifferId = u16;

/// Identifies one of the sniffers in a pcapng capture, from 0.
pub type InterfaceIndex = u8;

/// An event of one sniffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The sniffer starts. This precedes its other events, and is repeated after each reconnection.
    Open(Sniffer),
    Frame(Frame),
    /// The current time on the sniffer's clock. All earlier frames have been delivered.
    Clock {
        #[serde(rename = "time_us")]
        time: Timestamp,
    },
    Gap(Gap),
    /// The sniffer has timed out, so the merge no longer waits for it.
    Silent,
    /// The sniffer has delivered all the frames that it captured.
    Close,
    /// The live sniffer replays a file, so its input is incomplete until [`Event::Close`]. This follows `Open`.
    Replay,
    /// The source has several interfaces, each with its own clock and trailer. The following frames, gaps and clock
    /// events belong to interface `index`. The first such event declares the interface. `Open` selects interface 0.
    Interface {
        index: InterfaceIndex,
    },
    /// The selected interface has delivered all its frames.
    CloseInterface,
}

/// A source of frames with one clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sniffer {
    pub name: String,
    /// Sniffers of one site capture the same radio medium and are merged. Each site is evaluated separately.
    pub site: String,
    /// True if frames are delivered in real time. They are then in time order, and need low latency.
    pub live: bool,
    /// The capture filter, as the user wrote it. A frame that it removed may still have been transmitted.
    pub filter: Option<String>,
}

/// A known loss of frames at one sniffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub cause: GapCause,
    /// The number of lost frames, if it is known.
    #[serde(rename = "frames")]
    pub frame_count: Option<u64>,
    /// A description for the user, such as the byte offset at which a file ends.
    pub detail: String,
}

impl Gap {
    /// Returns true if the frames were lost after capture, and false if the sniffer did not capture them.
    pub fn is_input_loss(&self) -> bool {
        !matches!(self.cause, GapCause::Disconnected | GapCause::Dropped) && self.frame_count != Some(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    /// The rest of a file was not read. `frames` is 0 if the file only ends inside its last record.
    #[serde(rename = "cut_off")]
    TruncatedInput,
    /// The device or the connection was unavailable.
    #[serde(rename = "unplugged")]
    Disconnected,
    /// The kernel, the device or the serial line dropped the frames.
    Dropped,
    /// The agent's spool or disk was full.
    SpoolFull,
    /// The frames were sent to the broker, but did not arrive or could not be decoded.
    LostInTransit,
}
