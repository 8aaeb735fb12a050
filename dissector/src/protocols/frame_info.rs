//! The information that the MAC layer provides to the payload decoders.

use frame::Timestamp;

use crate::packet::{Address, Kind, Packet};

/// The link-layer source and destination, from which elided IPv6 addresses are derived.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct LinkEndpoints {
    pub src: Option<Address>,
    pub dst: Option<Address>,
}

/// The MAC-layer metadata of a payload.
pub(crate) struct FrameInfo {
    pub number: u64,
    pub time: Timestamp,
    pub network: Option<u32>,
    pub endpoints: LinkEndpoints,
    pub seq: Option<u8>,
    pub is_truncated: bool,
}

impl FrameInfo {
    /// Returns `None` if `payload` is empty, or if `packet` is damaged or belongs to another protocol.
    pub(crate) fn from_packet(packet: &Packet, payload: &[u8]) -> Option<Self> {
        let mac = packet.mac.as_ref();
        (!payload.is_empty() && !matches!(packet.kind, Kind::Foreign | Kind::Damaged)).then(|| Self {
            number: packet.number,
            time: packet.time,
            network: packet.network,
            endpoints: mac.map(|mac| LinkEndpoints { src: mac.src, dst: mac.dst }).unwrap_or_default(),
            seq: mac.and_then(|mac| mac.seq),
            is_truncated: packet.radio.truncated == Some(true),
        })
    }
}
