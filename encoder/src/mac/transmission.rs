//! A frame of a trace, with its timing.

use frame::Duration;

use super::frame::MacFrame;
use crate::EncodeError;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Timing {
    /// In the next occurrence of this slot offset and channel offset.
    Cell(u16, u16),
    /// At this ASN and channel offset.
    Asn(u64, u16),
    /// After the previous frame, as its ACK.
    Ack,
}

#[derive(Clone, Debug)]
pub(crate) struct Transmission {
    pub mac: MacFrame,
    /// Modifies the encoded bytes, before the FCS is computed.
    pub patch: Option<fn(&mut Vec<u8>)>,
    /// Replaces the encoding of `mac`.
    pub raw: Option<Vec<u8>>,
    pub timing: Timing,
    /// The minimum idle time before the frame.
    pub delay: Duration,
    /// The deviation from the nominal transmission time.
    pub time_offset: Duration,
    /// Overrides the hopping sequence.
    pub channel: Option<u16>,
    pub is_captured: bool,
    pub has_bad_fcs: bool,
}

impl Transmission {
    /// A transmission in the next minimal cell.
    pub fn new(mac: MacFrame) -> Self {
        Self {
            mac,
            patch: None,
            raw: None,
            timing: Timing::Cell(0, 0),
            delay: Duration::ZERO,
            time_offset: Duration::ZERO,
            channel: None,
            is_captured: true,
            has_bad_fcs: false,
        }
    }

    /// Encodes the frame without its FCS.
    pub fn encode(&self, asn: u64) -> Result<Vec<u8>, EncodeError> {
        let mut bytes = self.raw.clone().map_or_else(|| self.mac.encode(asn), Ok)?;
        if let Some(patch) = self.patch {
            patch(&mut bytes);
        }
        Ok(bytes)
    }
}
