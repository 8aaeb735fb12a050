//! The command `send`, which sends an IPv6 packet with chosen fields, compression and fragments.

use std::net::Ipv6Addr;

use encoder::compression::CompressedDatagram;
use encoder::datagram::{Datagram, HEADER_SIZE, Header, Payload, Rpi};
use encoder::icmpv6::{echo_request, icmpv6};
use encoder::ipv6::{Ipv6Packet, UpperLayerMessage};
use encoder::rpl::{Dao, INITIAL_SEQUENCE};
use encoder::udp::udp;
use frame::Address;

use super::fields::{parse_bytes, parse_numbered_bytes};
use super::{CustomFrame, Fields, MAX_FIELD_BYTES};
use crate::ReferenceNode;
use crate::console::{CommandError, DEFAULT_PAYLOAD_BYTES};
use crate::ipv6::neighbour_discovery::{ND_HOP_LIMIT, NEIGHBOR_SOLICITATION, SOURCE_ADDRESS_OPTION};
use crate::tsch::compute_max_payload_length;

const UNCOMPRESSED_DISPATCH: u8 = 0x41;
/// It differs from the first sequence numbers of the command `ping`.
const DEFAULT_SEQUENCE: u16 = 1000;
const MAX_FLOW_LABEL: u32 = 0xf_ffff;
const MAX_ROUTE_LENGTH: usize = 16;

impl ReferenceNode {
    pub(crate) fn send_custom_packet(&mut self, destination: &str, mut fields: Fields<'_>) -> Result<(), CommandError> {
        let dst = self.parse_ipv6_address(destination).ok_or(CommandError::Syntax)?;
        let src = fields.take_with("src", |word| self.parse_ipv6_address(word))?;
        let src = src.or(self.select_source_address(dst)).ok_or(CommandError::InvalidState)?;
        let mut datagram = match fields.take_with("solicit", |word| self.parse_ipv6_address(word))? {
            Some(target) => {
                let mut body = self.encode_neighbour_message(0, target, SOURCE_ADDRESS_OPTION);
                body.extend(fields.take_bytes("nd_options")?.unwrap_or_default());
                let code = fields.take_value("code")?.unwrap_or(0);
                icmpv6(src, dst, NEIGHBOR_SOLICITATION, code, &body).hop_limit(ND_HOP_LIMIT).to_datagram()
            }
            None if let Some(target) = fields.take_with("dao", |word| self.parse_ipv6_address(word))? => {
                Ipv6Packet::new(src, dst, self.build_custom_dao(target, &mut fields)?).to_datagram()
            }
            None => build_datagram(src, dst, &mut fields)?,
        };
        set_header_fields(&mut datagram, &mut fields)?;
        self.add_rpl_headers(&mut datagram, &mut fields)?;
        let first_hop = datagram.route.first().copied().unwrap_or(dst);
        let neighbour =
            if dst.is_multicast() { Address::BROADCAST } else { self.context.profile().resolve_node(first_hop) };
        let next_hop = fields.take_value("via")?.unwrap_or(neighbour);
        let template = CustomFrame::parse(&mut fields)?;
        let payloads = self.build_payloads(&datagram, next_hop, &mut fields)?;
        fields.finish()?;
        let frames = payloads.into_iter().map(|payload| {
            let mut frame = template.clone();
            frame.payload = payload;
            frame
        });
        self.queue_custom_frames(next_hop, frames.collect())
    }

    fn build_custom_dao(&self, target: Ipv6Addr, fields: &mut Fields<'_>) -> Result<Dao, CommandError> {
        let parent = fields.take_with("parent", |word| self.parse_ipv6_address(word))?;
        let sequence = fields.take_value("sequence")?.unwrap_or(INITIAL_SEQUENCE);
        let mut dao = self.rpl.build_dao(target, parent, sequence, &self.context).ok_or(CommandError::InvalidState)?;
        fields.update_value("dao_instance", &mut dao.instance)?;
        fields.update_value("dao_ack", &mut dao.ack_request)?;
        dao.dodag_id = fields.take_with("dodag_id", |word| self.parse_ipv6_address(word))?.or(dao.dodag_id);
        dao.options = fields.take_bytes("dao_options")?.unwrap_or_default();
        dao.transit.iter_mut().try_for_each(|transit| fields.update_value("lifetime", &mut transit.path_lifetime))?;
        Ok(dao)
    }

    fn add_rpl_headers(&self, datagram: &mut Datagram, fields: &mut Fields<'_>) -> Result<(), CommandError> {
        let destination = datagram.header.dst;
        let is_routed = !(destination.is_multicast() || destination.is_unicast_link_local());
        let direction = fields.take_choice("rpi", &[("up", Some(false)), ("down", Some(true)), ("none", None)])?;
        if let Some((down, rpi)) =
            direction.unwrap_or(is_routed.then_some(self.context.is_root)).zip(self.rpl.create_rpi(&self.context))
        {
            let sender_rank = fields.take_value("sender_rank")?.unwrap_or(rpi.sender_rank);
            let rank_error = fields.take_value("rank_error")?.unwrap_or(false);
            let instance = fields.take_value("instance")?.unwrap_or(rpi.instance);
            datagram.rpi = Some(Rpi { down, sender_rank, rank_error, instance, ..rpi });
        }
        datagram.route = fields.take_list("route", |word| self.parse_ipv6_address(word))?.unwrap_or_default();
        (datagram.route.len() <= MAX_ROUTE_LENGTH).ok_or(CommandError::TooLong)
    }

    /// Compresses and fragments `datagram`.
    fn build_payloads(
        &mut self,
        datagram: &Datagram,
        next_hop: Address,
        fields: &mut Fields<'_>,
    ) -> Result<Vec<Vec<u8>>, CommandError> {
        let modes = fields.take_with("iphc", |value| parse_bytes(value)?.try_into().ok())?;
        let mut compressed = match (fields.take_value("uncompressed")?, modes) {
            (Some(true), _) => {
                let packet = datagram.encode_ipv6();
                let (header_length, datagram_size) = (1 + HEADER_SIZE, packet.len());
                CompressedDatagram {
                    bytes: [&[UNCOMPRESSED_DISPATCH], &packet[..]].concat(),
                    header_length,
                    datagram_size,
                }
            }
            (_, Some(modes)) => datagram.compress_with_modes(modes, fields.take_value("port_mode")?.unwrap_or(0)),
            _ => self.compress_packet(
                datagram,
                next_hop,
                fields.take_value("lorh")?.unwrap_or(self.context.profile().lorh),
            ),
        };
        fields.take_with("patch", |value| {
            let (offset, bytes) = parse_numbered_bytes(value)?;
            compressed
                .bytes
                .get_mut(usize::from(offset)..)?
                .get_mut(..bytes.len())
                .map(|target| target.copy_from_slice(&bytes))
        })?;
        let max_length = fields.take_value::<u8>("frame_bytes")?;
        let max_length = max_length.map_or(compute_max_payload_length(next_hop, &self.context), usize::from);
        let tag = fields.take_value("tag")?;
        let payloads = self.fragment_packet(compressed, max_length, tag).ok_or(CommandError::TooLong)?;
        let selected = fields.take_list("fragments", |index| payloads.get(index.parse::<usize>().ok()?).cloned())?;
        Ok(selected.unwrap_or(payloads))
    }
}

fn build_datagram(src: Ipv6Addr, dst: Ipv6Addr, fields: &mut Fields<'_>) -> Result<Datagram, CommandError> {
    let length = fields.take_with("bytes", |value| value.parse().ok().filter(|length| *length <= MAX_FIELD_BYTES))?;
    let data: Vec<u8> = (0..=u8::MAX).cycle().take(length.unwrap_or(DEFAULT_PAYLOAD_BYTES)).collect();
    let message = fields.take_with("icmp", |value| parse_bytes(value).filter(|bytes| bytes.len() >= 2))?;
    if let Some([r#type, code, body @ ..]) = message.as_deref() {
        encode_with_checksum(icmpv6(src, dst, *r#type, *code, body), fields)
    } else if let Some(port) = fields.take_value("udp")? {
        let source_port = fields.take_value("src_port")?.unwrap_or(port);
        encode_with_checksum(udp(src, dst, &data).ports(source_port, port), fields)
    } else if let Some(next_header) = fields.take_value("protocol")? {
        Ok(Datagram::new(Header::new(src, dst), Payload { next_header, bytes: data }))
    } else {
        let sequence = fields.take_value("sequence")?.unwrap_or(DEFAULT_SEQUENCE);
        encode_with_checksum(echo_request(src, dst, sequence).data(&data), fields)
    }
}

fn set_header_fields(datagram: &mut Datagram, fields: &mut Fields<'_>) -> Result<(), CommandError> {
    let header = &mut datagram.header;
    header.hop_limit = fields.take_value("hop_limit")?.unwrap_or(header.hop_limit);
    header.traffic_class = fields.take_value("traffic_class")?.unwrap_or(0);
    let flow_label =
        fields.take_with("flow_label", |value| value.parse().ok().filter(|label| *label <= MAX_FLOW_LABEL))?;
    header.flow_label = flow_label.unwrap_or(0);
    datagram.hop_options = fields.take_bytes("hop_options")?.unwrap_or_default();
    datagram.extensions = fields.take_list("extensions", parse_numbered_bytes)?.unwrap_or_default();
    Ok(())
}

fn encode_with_checksum<M: UpperLayerMessage>(
    packet: Ipv6Packet<M>,
    fields: &mut Fields<'_>,
) -> Result<Datagram, CommandError> {
    let packet = match fields.take_choice("checksum", &[("zero", true), ("wrong", false)])? {
        Some(true) => packet.checksum(0),
        Some(false) => packet.bad_checksum(),
        None => packet,
    };
    Ok(packet.to_datagram())
}
