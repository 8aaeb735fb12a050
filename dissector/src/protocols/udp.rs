//! UDP (RFC 768).

use etherparse::UdpHeaderSlice;

use super::coap;
use super::ipv6::{UDP_HEADER_SIZE, UdpHeader};
use super::reader::{ReadResult, describe_truncation, make_format_error, saturate_to_u16};
use crate::packet::{Kind, Layer, Packet, Udp};

const LENGTH_OFFSET: usize = 4;

/// Returns the payload if it is a CoAP message. `bytes` starts with the UDP header, unless `compressed` is that header.
pub(super) fn read_datagram<'a>(
    compressed: Option<UdpHeader>,
    bytes: &'a [u8],
    packet: &mut Packet,
) -> ReadResult<Option<&'a [u8]>> {
    let (header, payload) = compressed.map_or_else(|| split_header(bytes), |header| Ok((header, bytes)))?;
    let UdpHeader { src_port, dst_port, checksum: checksum_value, .. } = header;
    let actual_length = saturate_to_u16(UDP_HEADER_SIZE + payload.len());
    let declared_length = header.length.unwrap_or(actual_length);
    let is_coap = declared_length == actual_length && (src_port == coap::PORT || dst_port == coap::PORT);
    let raw_payload = (!is_coap).then(|| payload.into());
    packet.udp = Some(Box::new(Udp {
        src_port,
        dst_port,
        length: declared_length,
        checksum_value,
        payload: raw_payload,
        ..Udp::default()
    }));
    packet.kind = Kind::Udp;
    if declared_length != actual_length {
        return Err(make_format_error(
            Layer::Udp,
            LENGTH_OFFSET,
            format!("the Length field is {declared_length}, but the datagram has {actual_length} bytes"),
        ));
    }
    Ok(is_coap.then_some(payload))
}

fn split_header(bytes: &[u8]) -> ReadResult<(UdpHeader, &[u8])> {
    let make_truncation_error =
        |_| make_format_error(Layer::Udp, 0, describe_truncation("the UDP header", UDP_HEADER_SIZE, bytes.len()));
    let slice = UdpHeaderSlice::from_slice(bytes).map_err(make_truncation_error)?;
    let (src_port, dst_port) = (slice.source_port(), slice.destination_port());
    let header = UdpHeader { src_port, dst_port, length: Some(slice.length()), checksum: Some(slice.checksum()) };
    Ok((header, &bytes[UDP_HEADER_SIZE..]))
}
