//! Sniffer formats that are recognised but not decoded.

use crate::{Gap, GapCause};

/// An encapsulation of 802.15.4 frames in an otherwise supported link type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedFormat {
    /// TI SmartRF Packet Sniffer 2. Its files have IPv4, UDP and radio headers of 20, 8 and 16 bytes.
    #[error(
        "the records of TI SmartRF Packet Sniffer 2 (UDP port 17760) are not decoded; remove their headers with \
         `editcap -L -C 44 -T wpan FILE out.pcapng`, or with `-C 58` if they were captured on Ethernet"
    )]
    TiPacketSniffer,
}

impl UnsupportedFormat {
    /// Returns the gap that represents all records of this format.
    pub fn to_gap(self) -> Gap {
        Gap { cause: GapCause::Dropped, frame_count: None, detail: self.to_string() }
    }
}
