//! The fields of IPv6 and of the RPL data plane.

use std::net::Ipv6Addr;

use super::reflect::{InlineList, named_enum, record};

record! {
    pub struct Ipv6 {
        /// The source address.
        src: Option<Ipv6Addr> = "ipv6.src",
        /// The destination address field: the next hop with an RFC 6554 header, the final destination with an
        /// SRH-6LoRH.
        dst: Option<Ipv6Addr> = "ipv6.dst",
        /// The hop limit.
        hop_limit: u8 = "ipv6.hlim",
        /// The traffic class.
        traffic_class: u8 = "ipv6.tclass",
        /// The flow label.
        flow_label: u32 = "ipv6.flow",
        /// The protocol after all extension headers.
        protocol: u8 = "ipv6.nxt",
        /// The number of bytes after the extension headers.
        payload_length: u16,
        /// The extension header types, in transmission order, including those of a tunnel.
        extensions: InlineList<u8, 16>,
        /// The types of the hop-by-hop and destination options, without padding.
        options: InlineList<u8, 16>,
        /// The Fragment header. The data after it is decoded only if the fragment is the complete packet.
        fragment: Option<IpFragment>,
        /// The RPL Packet Information that applies to this hop, from a hop-by-hop option or a 6LoRH.
        rpi: Option<Rpi>,
        /// The source route that applies to this hop, from an RFC 6554 header or from 6LoRHs.
        route: Option<Box<SourceRoute>>,
        /// The outer header of an IP-in-IP tunnel.
        tunnel: Option<Box<Tunnel>>,
    }

    #[derive(Copy)]
    pub struct IpFragment {
        /// The offset, in units of 8 bytes.
        offset: u16 = "ipv6.fraghdr.offset",
        /// The M flag.
        more: bool = "ipv6.fraghdr.more",
        /// The identification.
        id: u32 = "ipv6.fraghdr.ident",
    }

    pub struct Rpi {
        /// The encoding of the RPL Packet Information.
        form: HeaderEncoding,
        /// The type of the hop-by-hop option: 0x63 or 0x23.
        option_type: Option<u8> = "ipv6.opt.type",
        /// The O flag: the packet travels away from the root.
        down: bool = "ipv6.opt.rpl.flag.o" | "6lowpan.6loRH.bitO",
        /// The R flag.
        rank_error: bool = "ipv6.opt.rpl.flag.r" | "6lowpan.6loRH.bitR",
        /// The F flag.
        forwarding_error: bool = "ipv6.opt.rpl.flag.f" | "6lowpan.6loRH.bitF",
        /// The RPL instance.
        instance: u8 = "ipv6.opt.rpl.instance_id" | "6lowpan.rpl.instance",
        /// SenderRank. If a 6LoRH has only one byte of it, that is the high byte.
        sender_rank: u16 = "ipv6.opt.rpl.sender_rank" | "6lowpan.sender.rank",
    }

    pub struct SourceRoute {
        /// The encoding of the source route.
        form: HeaderEncoding,
        /// Segments Left of an RFC 6554 header.
        segments_left: Option<u8> = "ipv6.routing.segleft",
        /// CmprI of an RFC 6554 header.
        cmpr_i: Option<u8> = "ipv6.routing.rpl.cmprI",
        /// CmprE of an RFC 6554 header.
        cmpr_e: Option<u8> = "ipv6.routing.rpl.cmprE",
        /// Pad of an RFC 6554 header.
        pad: Option<u8> = "ipv6.routing.rpl.pad",
        /// The decompressed addresses.
        hops: Vec<Ipv6Addr> = "ipv6.routing.rpl.full_address",
    }

    pub struct Tunnel {
        /// The encoding of the outer header.
        form: HeaderEncoding,
        /// The address of the encapsulator. Absent if a 6LoRH elides it; the encapsulator is then the root.
        src: Option<Ipv6Addr>,
        /// The address of the tunnel endpoint. Absent with a 6LoRH, where it is implicit.
        dst: Option<Ipv6Addr>,
        /// The outer hop limit.
        hop_limit: u8 = "6lowpan.rhhop.limit",
    }
}

named_enum! {
    pub enum HeaderEncoding {
        /// An IPv6 header, inline or compressed with NHC.
        Header = "header",
        /// A 6LoRH (RFC 8138).
        Lorh = "6lorh",
    }
}

impl Ipv6 {
    /// The final destination: the last hop of an unfinished RFC 6554 route outside a tunnel, or else `dst`.
    pub fn final_dst(&self) -> Option<Ipv6Addr> {
        match &self.route {
            Some(route) if self.tunnel.is_none() && route.segments_left > Some(0) => route.hops.last().copied(),
            _ => self.dst,
        }
    }
}
