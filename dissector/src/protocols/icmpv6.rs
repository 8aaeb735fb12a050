//! ICMPv6 (RFC 4443).

use super::reader::{ReadResult, Reader};
use super::{nd, rpl};
use crate::packet::{Icmpv6, Kind, Layer, Packet};

const PACKET_TOO_BIG: u8 = 2;
const PARAMETER_PROBLEM: u8 = 4;
const ECHO_REQUEST: u8 = 128;
const ECHO_REPLY: u8 = 129;
const RPL: u8 = 155;

pub(super) fn read_message(bytes: &[u8], packet: &mut Packet) -> ReadResult<()> {
    let mut reader = Reader::new(Layer::Icmpv6, bytes);
    let [r#type, code, high, low] = reader.read_array("the ICMPv6 header")?;
    let checksum_value = u16::from_be_bytes([high, low]);
    let icmpv6 = packet.icmpv6.insert(Box::new(Icmpv6 { r#type, code, checksum_value, ..Icmpv6::default() }));
    packet.kind = Kind::Icmpv6;
    if let Some(kind) = rpl::get_message_kind(code).filter(|_| r#type == RPL) {
        packet.kind = kind;
        return rpl::read_message(kind, reader.rest(), packet.rpl.insert(Box::default()));
    }
    if let Some(kind) = nd::get_message_kind(r#type) {
        packet.kind = kind;
        return nd::read_message(r#type, code, reader.rest(), packet.nd.insert(Box::default()));
    }
    match r#type {
        ECHO_REQUEST | ECHO_REPLY => {
            packet.kind = if r#type == ECHO_REQUEST { Kind::EchoRequest } else { Kind::EchoReply };
            icmpv6.identifier = Some(reader.read_u16("the echo identifier")?);
            icmpv6.sequence = Some(reader.read_u16("the echo sequence number")?);
        }
        1..=PARAMETER_PROBLEM => {
            let word = reader.read_u32("the error message")?;
            icmpv6.mtu = (r#type == PACKET_TOO_BIG).then_some(word);
            icmpv6.pointer = (r#type == PARAMETER_PROBLEM).then_some(word);
        }
        _ => {}
    }
    icmpv6.data = Some(reader.rest().into());
    Ok(())
}
