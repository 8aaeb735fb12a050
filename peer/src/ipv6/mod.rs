//! IPv6 over 6LoWPAN: delivery, forwarding and the transmission of packets (RFC 8200, RFC 9008).

mod errors;
mod inbound;
pub(crate) mod neighbour_discovery;
mod output;

use std::net::Ipv6Addr;

use dissector::Packet;
use dissector::packet::{ChecksumStatus, Kind};
use encoder::datagram::{Datagram, Header, Rpi};
use encoder::icmpv6::{Echo, ICMPV6};
use encoder::ipv6::{Ipv6Packet, UpperLayerMessage};
use encoder::rpl::ALL_RPL_NODES;
use encoder::udp::Udp;
use errors::IcmpError;
use frame::Address;
pub(crate) use inbound::InboundPacket;

use crate::ReferenceNode;

const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);
const ALL_ROUTERS: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 2);
const NO_NEXT_HEADER: u8 = 59;

impl ReferenceNode {
    fn is_own_address(&self, address: Ipv6Addr) -> bool {
        self.select_source_address(address) == Some(address)
    }

    /// The node's own address with the scope of `destination`.
    pub(crate) fn select_source_address(&self, destination: Ipv6Addr) -> Option<Ipv6Addr> {
        match destination.is_multicast() || destination.is_unicast_link_local() {
            true => Some(self.context.profile().build_link_local_address(self.context.address)),
            false => self.rpl.build_global_address(self.context.address, &self.context),
        }
    }

    pub(crate) fn receive_packet(&mut self, mut inbound: InboundPacket, packet: &Packet) {
        let result = self.process_packet(&mut inbound, packet);
        result.unwrap_or_else(|error| self.send_error(error, &inbound));
    }

    fn process_packet(&mut self, inbound: &mut InboundPacket, packet: &Packet) -> Result<(), IcmpError> {
        inbound.check_hop_options()?;
        let datagram = &mut inbound.datagram;
        let destination = datagram.outer_header().dst;
        if datagram.header.src.is_multicast() {
            return Ok(());
        }
        let is_next_router = datagram.remaining_route().first().map(|hop| self.is_own_address(*hop));
        let is_destination = self.is_own_address(destination) && (is_next_router.is_none() || inbound.uses_lorh);
        if is_destination {
            if datagram.tunnel.take().is_some() {
                (datagram.rpi, datagram.route, datagram.visited_hop_count) = (None, Vec::new(), 0);
            }
        } else if is_next_router == Some(false) {
            return Ok(());
        }
        let destination = datagram.outer_header().dst;
        let is_member = [ALL_NODES, ALL_RPL_NODES].contains(&destination)
            || destination == neighbour_discovery::compute_solicited_node_group(self.context.address)
            || (destination == ALL_ROUTERS && self.rpl.is_router(&self.context));
        if is_member || (is_destination && self.is_own_address(destination)) {
            inbound.check_extensions()?;
            self.deliver_packet(inbound, packet)
        } else {
            self.forward_packet(inbound)
        }
    }

    fn deliver_packet(&mut self, inbound: &InboundPacket, packet: &Packet) -> Result<(), IcmpError> {
        let Header { src, dst, .. } = inbound.datagram.header;
        match inbound.datagram.payload.next_header {
            ICMPV6 | Udp::PROTOCOL if packet.checksum() == ChecksumStatus::Ok => {}
            ICMPV6 | Udp::PROTOCOL | NO_NEXT_HEADER => return Ok(()),
            _ => return Err(inbound.describe_unknown_protocol()),
        }
        if let Some(udp) = &packet.udp {
            (udp.dst_port == self.context.profile().udp_port).ok_or(IcmpError::PORT_UNREACHABLE)?;
            self.context.print_line(format!("UDP datagram of {} bytes from {src}", udp.length));
        }
        let Some(icmpv6) = packet.icmpv6.as_deref().filter(|_| packet.errors.is_empty()) else { return Ok(()) };
        let data = icmpv6.data.as_ref().map_or_default(|data| data.to_vec());
        match (&packet.rpl, packet.kind, icmpv6.identifier.zip(icmpv6.sequence)) {
            (Some(message), kind, _) => {
                self.rpl.receive_message(inbound.sender, kind, [src, dst], message, &mut self.context)
            }
            (_, Kind::EchoRequest, Some((identifier, sequence))) => {
                let source = if dst.is_multicast() { self.select_source_address(src) } else { Some(dst) };
                let reply = |source| Ipv6Packet::new(source, src, Echo { reply: true, identifier, sequence, data });
                source.map(reply).into_iter().for_each(|reply| self.send_packet(reply.to_datagram()));
            }
            (_, Kind::NeighborSolicitation, _) => _ = self.answer_solicitation(inbound, packet),
            (_, Kind::EchoReply, _) => {
                self.context.print_line(format!("echo reply of {} bytes from {src}", data.len()))
            }
            _ => self.context.print_line(format!("ICMPv6 type {} code {} from {src}", icmpv6.r#type, icmpv6.code)),
        }
        Ok(())
    }

    fn forward_packet(&mut self, inbound: &InboundPacket) -> Result<(), IcmpError> {
        let mut datagram = inbound.datagram.clone();
        let Header { src, dst, hop_limit, .. } = *datagram.outer_header();
        let is_routable = |address: Ipv6Addr| {
            !(address.is_multicast()
                || address.is_unicast_link_local()
                || address.is_unspecified()
                || address.is_loopback())
        };
        if !(is_routable(src) && is_routable(dst) && inbound.is_unicast && self.rpl.is_router(&self.context)) {
            return Ok(());
        }
        datagram.outer_header_mut().hop_limit =
            hop_limit.checked_sub(1).filter(|limit| *limit > 0).ok_or(IcmpError::TIME_EXCEEDED)?;
        let has_route = !datagram.remaining_route().is_empty();
        if let Some(rpi) = datagram.rpi {
            let Some(rpi) = self.rpl.update_rpi(rpi, inbound.sender, has_route, &mut self.context) else {
                return Ok(());
            };
            datagram.rpi = Some(rpi);
        }
        let next_hop = if has_route {
            datagram.visited_hop_count += 1;
            let next_hop = datagram.remaining_route().first().copied().unwrap_or(dst);
            (is_routable(next_hop) && !self.is_own_address(next_hop))
                .then(|| self.context.profile().resolve_node(next_hop))
        } else if datagram.rpi.is_some_and(|rpi| rpi.down) {
            None
        } else if self.context.is_root {
            Some(self.forward_downward(&mut datagram).ok_or(IcmpError::NO_ROUTE)?)
        } else {
            self.rpl.parent()
        };
        // The last router of a source route removes the last SRH-6LoRH, so the format stays that of the root.
        let uses_lorh = if has_route { inbound.uses_lorh } else { self.context.profile().lorh };
        next_hop.into_iter().for_each(|next_hop| self.transmit_packet(&datagram, next_hop, uses_lorh));
        Ok(())
    }

    /// Adds a source route to another node's packet. Returns the next hop.
    fn forward_downward(&mut self, datagram: &mut Datagram) -> Option<Address> {
        let (destination, profile) = (datagram.header.dst, self.context.profile());
        datagram.route =
            self.rpl.find_source_route(destination, self.context.now).filter(|_| datagram.tunnel.is_none())?;
        let next_hop = profile.resolve_node(datagram.route.first().copied().unwrap_or(destination));
        if profile.tunnel {
            (datagram.tunnel, datagram.rpi) =
                (Some(Header::new(self.rpl.root_address()?, destination)), self.rpl.create_rpi(&self.context));
            // An IP-in-IP 6LoRH has no destination, so the route ends with it (RFC 8138 §7).
            datagram.route.extend(profile.lorh.then_some(destination));
        } else {
            datagram.rpi = datagram.rpi.map(|rpi| Rpi { down: true, ..rpi });
        }
        Some(next_hop)
    }
}
