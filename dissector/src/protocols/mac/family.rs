//! Identifies the protocol family of a single frame.

use crate::packet::{Address, FrameType, Mac, Packet};

const WISUN_HEADER_IE: u8 = 0x2a;
const WISUN_GROUP: u8 = 0x4;
const ZIGBEE_BEACON_SIZES: [usize; 2] = [11, 15];
const ZIGBEE_NETWORK_HEADER_SIZE: usize = 8;
const GREEN_POWER_VERSION: u8 = 3;
/// A WirelessHART payload has at least a one-byte specifier and a 32-bit MIC.
const HART_MIN_SIZE: usize = 5;

/// The protocol family that one frame indicates for its network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ProtocolFamily {
    #[default]
    Unknown,
    Tsch,
    Lowpan,
    Foreign(&'static str),
}

pub(super) fn classify_frame(packet: &Packet, mac: &Mac, payload: &[u8], has_sixp: bool) -> ProtocolFamily {
    if mac.header_ies.iter().any(|ie| ie.id == WISUN_HEADER_IE) || mac.payload_ies.iter().any(|ie| ie.id == WISUN_GROUP)
    {
        return ProtocolFamily::Foreign("Wi-SUN");
    }
    let has_tsch_ie = packet.eb.as_ref().is_some_and(|eb| eb.asn.is_some() || eb.timeslot_id.is_some());
    let has_asn_nonce = mac.version == 2 && mac.security.as_ref().is_some_and(|security| security.asn_in_nonce);
    if has_tsch_ie || has_sixp || has_asn_nonce || mac.time_correction_us.is_some() {
        return ProtocolFamily::Tsch;
    }
    match (mac.r#type, payload) {
        (FrameType::Beacon, [0, ..]) if mac.version < 2 && ZIGBEE_BEACON_SIZES.contains(&payload.len()) => {
            ProtocolFamily::Foreign("Zigbee")
        }
        (FrameType::Data, &[first_byte, ..]) if mac.version < 2 && is_zigbee(mac, first_byte, payload.len()) => {
            ProtocolFamily::Foreign("Zigbee")
        }
        (FrameType::Data, &[first_byte, ..]) if is_wirelesshart(mac, first_byte, payload.len()) => {
            ProtocolFamily::Foreign("WirelessHART")
        }
        (FrameType::Data, [0x41 | 0x42 | 0x50 | 0x60..=0xc7 | 0xe0..=0xeb | 0xf0 | 0xf1, ..]) => ProtocolFamily::Lowpan,
        _ => ProtocolFamily::Unknown,
    }
}

/// The Zigbee network header starts with a 2-bit frame type and a 4-bit protocol version.
fn is_zigbee(mac: &Mac, first_byte: u8, size: usize) -> bool {
    let (frame_type, version) = (first_byte & 3, first_byte >> 2 & 15);
    if version == GREEN_POWER_VERSION {
        // Two values of `first_byte` are also mesh headers, but those frames have a source address and a PAN ID.
        let is_anonymous = mac.src.is_none() || mac.dst_pan == Some(0xffff);
        return frame_type < 2 && (is_anonymous || (first_byte < 0x80 && mac.dst == Some(Address::BROADCAST)));
    }
    let is_inter_pan = frame_type == 3;
    first_byte < 0x80
        && matches!(version, 1 | 2)
        && frame_type != 2
        && (is_inter_pan || size >= ZIGBEE_NETWORK_HEADER_SIZE)
}

/// WirelessHART has a fixed frame control field, except for the address modes. Its ACKs are data frames.
fn is_wirelesshart(mac: &Mac, specifier: u8, size: usize) -> bool {
    let has_header = mac.version == 0 && mac.pan_id_compression && !mac.ack_request && mac.security.is_none();
    has_header && specifier < 0x40 && matches!(specifier & 7, 0..=3 | 7) && size >= HART_MIN_SIZE
}
