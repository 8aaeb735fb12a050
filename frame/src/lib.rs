//! Raw frames, and the capture files and link-layer encapsulations that carry them.

mod address;
mod capture;
pub mod escape;
mod event;
pub mod link_type;
pub mod mac;
mod phy;
pub mod secure_fs;
mod serde_text;
mod time;

pub use address::{Address, LINK_LOCAL_PREFIX, ParseAddressError, UNIVERSAL_LOCAL_BIT};
pub use capture::{
    CaptureBytes, CaptureError, CaptureFile, CaptureReader, MAX_RECORD_BYTES, ParseError, PcapngWriter, PlainIpv6Policy,
};
pub use event::{Event, Gap, GapCause, InterfaceIndex, Sniffer, SnifferId};
pub use phy::{Frame, FrameOrigin, TimeMark, Timing, Trailer, compute_airtime, compute_fcs16};
pub use serde_text::deserialize_from_str;
pub use time::{Duration, Timestamp};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// Returns the `N` bytes at `offset`, or `None` if `bytes` is too short.
fn read_array<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
