//! MSF's autonomous cells (RFC 9033 §3).

use dissector::Packet;
use dissector::packet::{Cell, Kind, SixpCode, SixpType};

const CHANNEL_OFFSETS: u32 = 16;

/// A node's autonomous receive cell with the parameters of Appendix A. The RFC does not specify the byte order of
/// `eui`, so there is one cell for each order.
pub fn compute_autonomous_cells(eui: u64, slotframe_length: u16) -> [Cell; 2] {
    let slot_count = u32::from(slotframe_length).saturating_sub(1).max(1);
    [eui.to_be_bytes(), eui.to_le_bytes()].map(|bytes| Cell {
        slot: 1 + compute_sax_hash(bytes, slot_count),
        channel: compute_sax_hash(bytes, CHANNEL_OFFSETS),
    })
}

fn compute_sax_hash(bytes: [u8; 8], range: u32) -> u16 {
    let hash = bytes.into_iter().fold(0, |hash: u32, byte| (hash ^ (hash + (hash >> 1) + u32::from(byte))) % range);
    u16::try_from(hash).unwrap_or(0)
}

/// Whether the frame itself shows that its sender has no negotiated cell to its receiver.
pub fn precedes_negotiation(packet: &Packet) -> bool {
    match (packet.kind, &packet.sixp) {
        (Kind::JoinRequest | Kind::JoinResponse, _) => {
            packet.ipv6.as_ref().and_then(|ipv6| ipv6.src).is_some_and(|src| src.is_unicast_link_local())
        }
        (_, Some(sixp)) => (sixp.r#type, sixp.code, sixp.seqnum) == (SixpType::Request, SixpCode::Add, 0),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sax_hash_matches_precomputed_values() {
        // Seven zero bytes leave the hash at 0, so it depends only on the last byte.
        assert_eq!(compute_autonomous_cells(0xf5, 101)[0], Cell { slot: 1 + 245 % 100, channel: 245 % 16 });
        // After 0x09 the hash is 9; then 9 ^ (9 + 4 + 1) = 7.
        assert_eq!(compute_autonomous_cells(0x0901, 101)[0], Cell { slot: 8, channel: 7 });
    }
}
