//! Decodes the records of general-purpose interfaces: Ethernet, loopback, tun and Linux cooked capture.

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};

use super::decapsulator::DecapsulatedRecord;
use super::record::Record;
use super::unsupported::UnsupportedFormat;
use super::zep::{self, ZepClock, ZepPacket};
use crate::{Frame, FrameOrigin, Trailer, read_array};

const ETHER_TYPE_802154: u16 = 0x809a;
const LINUX_PROTOCOL_802154: u16 = 0x00f6;
const ARPHRD_802154_NODE: u16 = 804;
const ARPHRD_802154_MONITOR: u16 = 805;
const ARPHRD_LOOPBACK: u16 = 772;
const LINUX_OUTGOING: u8 = 4;
const ETHERNET_ADDRESS_BYTES: usize = 12;
const VLAN_TAG_BYTES: usize = 4;
const LOOPBACK_HEADER_BYTES: usize = 4;
const IPV6_HEADER_BYTES: usize = 40;
const TI_SNIFFER_PORT: u16 = 17760;

/// The field offsets and size of a Linux cooked capture header.
pub(super) struct CookedLayout {
    direction_offset: usize,
    hardware_type_offset: usize,
    protocol_offset: usize,
    size: usize,
}

pub(super) const COOKED_V1: CookedLayout =
    CookedLayout { direction_offset: 1, hardware_type_offset: 2, protocol_offset: 14, size: 16 };
pub(super) const COOKED_V2: CookedLayout =
    CookedLayout { direction_offset: 10, hardware_type_offset: 8, protocol_offset: 0, size: 20 };

fn read_be_u16(record: Record<'_>, offset: usize) -> Option<u16> {
    read_array(record.bytes, offset).map(u16::from_be_bytes)
}

pub(super) fn decode_ethernet(record: Record<'_>, clock: &mut ZepClock) -> Option<DecapsulatedRecord> {
    let mut record = record.strip_header(ETHERNET_ADDRESS_BYTES)?;
    while matches!(EtherType(read_be_u16(record, 0)?), EtherType::VLAN_TAGGED_FRAME | EtherType::PROVIDER_BRIDGING) {
        record = record.strip_header(VLAN_TAG_BYTES)?;
    }
    decode_ethernet_payload(read_be_u16(record, 0)?, record.strip_header(size_of::<u16>())?, clock)
}

pub(super) fn decode_loopback(record: Record<'_>, clock: &mut ZepClock) -> Option<DecapsulatedRecord> {
    decode_ip(record.strip_header(LOOPBACK_HEADER_BYTES)?, clock)
}

pub(super) fn decode_cooked(
    record: Record<'_>,
    layout: &CookedLayout,
    clock: &mut ZepClock,
) -> Option<DecapsulatedRecord> {
    let payload = record.strip_header(layout.size)?;
    match (read_be_u16(record, layout.hardware_type_offset)?, read_be_u16(record, layout.protocol_offset)?) {
        (ARPHRD_802154_NODE, _) => Some(DecapsulatedRecord::Frame(payload.to_frame(Trailer::None))),
        (ARPHRD_802154_MONITOR, _) | (_, LINUX_PROTOCOL_802154) => {
            Some(DecapsulatedRecord::Frame(payload.to_frame(Trailer::Undeclared)))
        }
        // A loopback interface captures each packet twice, as outgoing and as incoming.
        (ARPHRD_LOOPBACK, _) if record.bytes.get(layout.direction_offset) == Some(&LINUX_OUTGOING) => None,
        (_, protocol) => decode_ethernet_payload(protocol, payload, clock),
    }
}

fn decode_ethernet_payload(ether_type: u16, payload: Record<'_>, clock: &mut ZepClock) -> Option<DecapsulatedRecord> {
    match EtherType(ether_type) {
        EtherType(ETHER_TYPE_802154) => Some(DecapsulatedRecord::Frame(payload.to_frame(Trailer::Undeclared))),
        EtherType::IPV4 | EtherType::IPV6 => decode_ip(payload, clock),
        _ => None,
    }
}

/// Returns the frame in a ZEP datagram, or else the packet itself if it is IPv6.
pub(super) fn decode_ip(record: Record<'_>, clock: &mut ZepClock) -> Option<DecapsulatedRecord> {
    let packet = LaxSlicedPacket::from_ip(record.bytes).ok()?;
    if let Some(TransportSlice::Udp(udp)) = &packet.transport {
        let is_zep_port = [udp.source_port(), udp.destination_port()].contains(&zep::PORT);
        // On other ports, only an exact length match distinguishes ZEP from other data that starts with "EX".
        if is_zep_port || zep::get_packet_size(udp.payload()) == Some(udp.payload().len()) {
            match ZepPacket::parse(udp.payload()) {
                Some(zep) => return Some(DecapsulatedRecord::Frame(zep.to_frame(record.timestamp, clock))),
                None if is_zep_port => return None,
                None => {}
            }
        }
        if udp.destination_port() == TI_SNIFFER_PORT && matches!(packet.net, Some(LaxNetSlice::Ipv4(_))) {
            return Some(DecapsulatedRecord::Unsupported(UnsupportedFormat::TiPacketSniffer));
        }
    }
    let Some(LaxNetSlice::Ipv6(ipv6)) = &packet.net else { return None };
    // Ethernet pads short packets.
    let length = IPV6_HEADER_BYTES + usize::from(ipv6.header().payload_length());
    let bytes = record.bytes.get(..length).unwrap_or(record.bytes);
    let missing_byte_count = record.missing_byte_count.min(length - bytes.len());
    let frame = Record { bytes, missing_byte_count, ..record }.to_frame(Trailer::None);
    Some(DecapsulatedRecord::Frame(Frame { origin: FrameOrigin::Ipv6, ..frame }))
}
