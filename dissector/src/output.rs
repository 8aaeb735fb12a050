//! The outputs of the dissector, in capture order.

use frame::Timestamp;
use std::fmt;

use frame::escape::Quoted;
use frame::{Duration, Gap, Sniffer, Trailer};
use serde::{Deserialize, Serialize};

use crate::field::Field;
use crate::{LowpanContext, Packet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    Packet(Box<Packet>),
    /// Capture time at `site` has reached this value, and every earlier packet has been emitted.
    Time {
        site: u16,
        #[serde(rename = "time_us")]
        time: Timestamp,
    },
    Notice(Box<Notice>),
}

impl Output {
    pub fn into_packet(self) -> Option<Packet> {
        if let Self::Packet(packet) = self { Some(*packet) } else { None }
    }

    /// A buffer capacity that holds the JSON of a typical packet.
    pub const TYPICAL_JSON_LINE_BYTES: usize = 1024;

    /// Appends the JSON and a line feed to `lines`. A packet uses a faster writer, whose output equals serde's.
    pub fn write_json_line(&self, lines: &mut Vec<u8>) -> serde_json::Result<()> {
        if let Self::Packet(packet) = self {
            lines.extend_from_slice(br#"{"packet":"#);
            packet.write_json(lines);
            lines.push(b'}');
        } else {
            serde_json::to_writer(&mut *lines, self)?;
        }
        lines.push(b'\n');
        Ok(())
    }
}

/// A reported or inferred event that is not a packet. It never contains a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// A sniffer started. Sites are numbered from 0 in order of appearance.
    Sniffer { site: u16, sniffer: Sniffer },
    /// Frames are missing between the packet before this notice and the one after.
    Gap { site: u16, sniffer: String, gap: Gap },
    /// The undeclared trailer of `sniffer` was detected as `trailer`.
    Trailer { sniffer: String, trailer: Trailer },
    /// Packets with this `network` follow. `restart_of` is the network that restarted as this one.
    Network { network: u32, site: u16, pan: Option<u16>, restart_of: Option<u32> },
    /// A context was learned. `source` describes its origin, and the frame with `frame_number` completes that
    /// description. `configured` is the user's context, if that differs.
    Context {
        network: u32,
        context: LowpanContext,
        source: String,
        #[serde(default, rename = "frame")]
        frame_number: Option<u64>,
        configured: Option<LowpanContext>,
    },
    /// A link-layer key was learned from the Join Response in the frame with this number.
    KeyLearned {
        #[serde(rename = "frame")]
        frame_number: u64,
        index: Option<u8>,
    },
    /// The clock of `sniffer` was aligned with the site clock. About `shift` is added to its timestamps.
    Aligned {
        site: u16,
        sniffer: String,
        #[serde(rename = "shift_us")]
        shift: Duration,
    },
    /// A sniffer shares neither a frame nor a slot clock with the others, so its timestamps are used unchanged.
    Unaligned { site: u16, sniffer: String },
    /// Frames arrived after later frames were emitted, and were dropped. Dissecting all events again includes them.
    Late {
        site: u16,
        sniffer: String,
        #[serde(rename = "frames")]
        frame_count: u64,
    },
    /// A message of a session's frames stream was rejected, and the frames in it are lost.
    Rejected { detail: String },
    /// `sniffer` delivers EBs twice, so it combines several sniffers whose frames and clocks cannot be separated.
    MixedSniffers { sniffer: String },
    /// The timestamps at `site` have an error of about `uncertainty_us`, which hides timing errors within a slot.
    ImpreciseTimestamps { site: u16, uncertainty_us: u32 },
}

/// One line for users. Names are quoted and escaped, because they are untrusted input.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sniffer { sniffer, .. } => {
                write!(f, "sniffer {} started", Quoted(&sniffer.name))?;
                sniffer.filter.iter().try_for_each(|filter| write!(f, " with the filter {}", Quoted(filter)))
            }
            Self::Gap { sniffer, gap: Gap { frame_count: Some(0), detail, .. }, .. } => {
                write!(f, "in {}, {}", Quoted(sniffer), detail.replace(char::is_control, " "))
            }
            Self::Gap { sniffer, gap, .. } => {
                let count = gap.frame_count.map_or(String::new(), |count| format!("{count} "));
                write!(
                    f,
                    "{count}frames of {} are missing: {}",
                    Quoted(sniffer),
                    gap.detail.replace(char::is_control, " ")
                )
            }
            Self::Trailer { sniffer, trailer } => {
                write!(f, "the frames of {} {}", Quoted(sniffer), describe_trailer(*trailer))
            }
            Self::Network { network, pan, restart_of, .. } => {
                write!(f, "network {network} ")?;
                match pan {
                    Some(pan) => write!(f, "is PAN {pan:#06x}")?,
                    None => f.write_str("has no PAN ID")?,
                }
                restart_of.iter().try_for_each(|previous| write!(f, ", a restart of network {previous}"))
            }
            Self::Context { network, context, source, frame_number, configured } => {
                let LowpanContext { id, prefix, length } = context;
                write!(f, "context {id} of network {network} is {prefix}/{length}, learned from {source}")?;
                frame_number.iter().try_for_each(|frame| write!(f, " frame {frame}"))?;
                configured.iter().try_for_each(|configured| {
                    write!(f, ", but {}/{} is configured", configured.prefix, configured.length)
                })
            }
            Self::KeyLearned { frame_number: frame, index: Some(index) } => {
                write!(f, "link-layer key {index} was learned in frame {frame}")
            }
            Self::KeyLearned { frame_number: frame, index: None } => {
                write!(f, "a link-layer key was learned in frame {frame}")
            }
            Self::Aligned { sniffer, shift, .. } => {
                write!(
                    f,
                    "the timestamps of {} are shifted by {:+.6} s to match the other sniffers",
                    Quoted(sniffer),
                    shift.as_secs_f64()
                )
            }
            Self::Unaligned { sniffer, .. } => {
                write!(
                    f,
                    "{} shares no frame and no slot clock with other sniffers, so its timestamps are unchanged",
                    Quoted(sniffer)
                )
            }
            Self::Late { sniffer, frame_count: frames, .. } => {
                write!(f, "{frames} frames of {} arrived too late to be merged, and were dropped", Quoted(sniffer))
            }
            Self::Rejected { detail } => f.write_str(detail),
            Self::ImpreciseTimestamps { uncertainty_us, .. } => write!(
                f,
                "timestamps have an uncertainty of {uncertainty_us} µs, so ACK delays, guard times and time corrections \
                 are not checked for errors below {} µs; use a sniffer that timestamps the start of each frame",
                2 * u64::from(*uncertainty_us)
            ),
            Self::MixedSniffers { sniffer } => {
                write!(
                    f,
                    "{} contains EBs twice, so it probably has several sniffers on one interface",
                    Quoted(sniffer)
                )
            }
        }
    }
}

fn describe_trailer(trailer: Trailer) -> &'static str {
    match trailer {
        Trailer::Fcs16 => "end in a 16-bit FCS",
        Trailer::Fcs32 => "end in a 32-bit FCS",
        Trailer::Ti => "end in a TI radio's RSSI and status, not in an FCS",
        Trailer::Padding => "end in two bytes that are not an FCS, so damaged frames cannot be detected",
        Trailer::Undeclared => {
            "end in two bytes that may be payload or a trailer, so they count as truncated (set --trailer)"
        }
        Trailer::None => "have no FCS, so damaged frames cannot be detected",
        Trailer::CheckedByRadio => "have no FCS, but the radio checked it",
    }
}
