//! The options that apply to all sources.

use frame::Address;

/// The options of a [`SourceSet`](crate::SourceSet).
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    pub site: String,
    /// A BPF expression, applied to the MAC frame without link-layer header or trailer.
    pub bpf: Option<String>,
    pub pans: Vec<u16>,
    pub nodes: Vec<Address>,
    /// The channel of each source that has no `channel=` option.
    pub channel: Option<u16>,
    /// Replays files at this multiple of their recorded speed. `None` reads them without delay.
    pub speed_factor: Option<f64>,
    /// Also delivers IPv6 packets that contain no 802.15.4 frame.
    pub plain_ipv6: bool,
    /// By source index and interface index, the number of the last record that an earlier run delivered. It applies
    /// only to files.
    pub resume_after: Vec<Vec<u64>>,
    /// A later run resumes each file, so a stop before the end of a file is not reported as a gap.
    pub is_resumable: bool,
}
