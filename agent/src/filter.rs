//! Filters frames by BPF expression, PAN, node and channel.
//!
//! Filters see the MAC frame without link-layer header or trailer, so they do not depend on the source type.

use std::collections::VecDeque;

use frame::mac::{Addressing, BROADCAST};
use frame::{Address, Duration, Frame, FrameOrigin, Timestamp};

use crate::bpf::{BpfProgram, compile_bpf};
use crate::error::SourceError;
use crate::options::SourceOptions;

/// The expression that F-Interop agents use to match every 802.15.4 frame.
const MATCH_ALL: &str = "wpan";
/// At most one frame per channel awaits its acknowledgement.
const MAX_RECENT_FRAMES: usize = 16;
/// The maximum time between a frame and its acknowledgement, with arrival timestamps from a slow serial line.
const MAX_ACK_DELAY: Duration = Duration::from_millis(100);

/// The filters of [`SourceOptions`], for the frames of one source.
pub struct CaptureFilter {
    bpf_program: Option<BpfProgram>,
    pans: Vec<u16>,
    nodes: Vec<Address>,
    channel: Option<u16>,
    /// The timestamp and header of the most recent frames that matched the address filters, newest first.
    recent_frames: VecDeque<(Timestamp, Addressing)>,
    /// One entry per active filter.
    arguments: Vec<String>,
}

impl CaptureFilter {
    /// If `channel` is set, frames on any other channel are dropped.
    pub fn new(options: &SourceOptions, channel: Option<u16>) -> Result<Self, SourceError> {
        let bpf = options.bpf.as_deref().map(str::trim).filter(|expression| !["", MATCH_ALL].contains(expression));
        let arguments = (bpf.map(str::to_owned).into_iter())
            .chain(options.pans.iter().map(|pan| format!("--pan {pan:#06x}")))
            .chain(options.nodes.iter().map(|node| format!("--node {node}")))
            .chain(channel.map(|channel| format!("--channel {channel}")));
        Ok(Self {
            bpf_program: bpf.map(compile_bpf).transpose()?,
            pans: options.pans.clone(),
            nodes: options.nodes.clone(),
            channel,
            recent_frames: VecDeque::new(),
            arguments: arguments.collect(),
        })
    }

    /// The filters in command-line syntax, for the report. `None` if there is no filter.
    pub fn description(&self) -> Option<String> {
        (!self.arguments.is_empty()).then(|| self.arguments.join(" "))
    }

    pub fn matches_frame(&mut self, frame: &Frame) -> bool {
        // An IPv6 packet has no MAC frame to test.
        if self.arguments.is_empty() || frame.origin == FrameOrigin::Ipv6 {
            return true;
        }
        self.channel.is_none_or(|channel| frame.channel == Some(channel))
            && self.matches_addresses(frame)
            && self.bpf_program.as_ref().is_none_or(|bpf_program| bpf_program.filter(frame.mac_frame()))
    }

    fn matches_addresses(&mut self, frame: &Frame) -> bool {
        if self.pans.is_empty() && self.nodes.is_empty() {
            return true;
        }
        let Some(header) = Addressing::parse(frame.mac_frame()) else { return false };
        let timestamp = frame.time;
        let is_match = self.matches_pan(&header) && self.matches_node(&header);
        if header.is_ack {
            return is_match
                || self.recent_frames.iter().any(|earlier_frame| is_ack_for((timestamp, header), *earlier_frame));
        }
        if is_match {
            self.recent_frames.truncate(MAX_RECENT_FRAMES - 1);
            self.recent_frames.push_front((timestamp, header));
        }
        is_match
    }

    /// A frame without a PAN ID matches every PAN. An acknowledgement without one matches only through its frame.
    fn matches_pan(&self, header: &Addressing) -> bool {
        let mut pan_ids =
            [header.dst_pan, header.src_pan].into_iter().flatten().filter(|pan| *pan != BROADCAST).peekable();
        self.pans.is_empty()
            || pan_ids.peek().is_none() && !header.is_ack
            || pan_ids.any(|pan| self.pans.contains(&pan))
    }

    fn matches_node(&self, header: &Addressing) -> bool {
        self.nodes.is_empty() || [header.src, header.dst].iter().flatten().any(|node| self.nodes.contains(node))
    }
}

fn is_ack_for((ack_time, ack): (Timestamp, Addressing), (frame_time, earlier_frame): (Timestamp, Addressing)) -> bool {
    ack_time.abs_diff(frame_time) <= MAX_ACK_DELAY
        && ack.sequence == earlier_frame.sequence
        && ack.dst.is_none_or(|dst| Some(dst) == earlier_frame.src)
}
