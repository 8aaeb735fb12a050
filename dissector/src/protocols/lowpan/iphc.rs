//! IPv6 header compression (RFC 6282 §3).

use std::net::Ipv6Addr;

use super::{Decompressor, LINK_LOCAL, NextHeader};
use crate::Address;
use crate::packet::{Dispatch, Iphc, interface_id};
use crate::protocols::ipv6::{self, ContextSet};
use crate::protocols::reader::{ReadResult, coalesce_address};

impl Decompressor<'_, '_> {
    /// Reads an IPHC header and the compressed headers that follow it.
    pub(super) fn read_iphc_chain(&mut self) -> ReadResult<NextHeader> {
        loop {
            if let Some(protocol) = self.read_iphc()? {
                return Ok(NextHeader::Inline(protocol));
            }
            if let Some(next) = self.read_nhc_chain()? {
                return Ok(next);
            }
        }
    }

    /// Returns the type of the next header, or `None` if that header is compressed.
    fn read_iphc(&mut self) -> ReadResult<Option<u8>> {
        let iphc = self.read_encoding()?;
        self.lowpan.iphc = Some(iphc.clone());
        let (traffic_class, flow_label) = self.read_class_and_label(iphc.tf)?;
        let next = if iphc.nh { None } else { Some(self.reader.read_u8("the inline next header")?) };
        let hop_limit = match iphc.hlim {
            0 => self.reader.read_u8("the inline hop limit")?,
            1 => 1,
            2 => 64,
            _ => 255,
        };
        let src = match (iphc.src_context, iphc.sam) {
            (Some(_), 0) => Ipv6Addr::UNSPECIFIED,
            (context, mode) => self.read_unicast(context, mode, self.src_iid, "the source address")?,
        };
        let dst = match iphc.multicast {
            true => self.read_multicast(iphc.dst_context, iphc.dam)?,
            false => self.read_unicast(iphc.dst_context, iphc.dam, self.dst_iid, "the destination address")?,
        };

        let datagram = &mut self.datagram;
        datagram.begin_header();
        datagram.src_context = to_context_set(iphc.src_context.filter(|_| iphc.sam != 0));
        datagram.dst_context = to_context_set(iphc.dst_context);
        datagram.contexts |= datagram.checksum_contexts();
        let ipv6 = &mut *datagram.ipv6;
        (ipv6.src, ipv6.dst, ipv6.hop_limit) = (Some(src), Some(dst), hop_limit);
        (ipv6.traffic_class, ipv6.flow_label) = (traffic_class, flow_label);
        (self.src_iid, self.dst_iid) = (Some(interface_id(src)), Some(interface_id(dst)));
        self.uncompressed_size += ipv6::HEADER_SIZE;
        self.decompress_routes(src);
        Ok(next)
    }

    fn read_encoding(&mut self) -> ReadResult<Iphc> {
        let start = self.reader;
        let [first, second] = self.reader.read_array("the IPHC header")?;
        if first >> 5 != 0b011 {
            return Err(start.make_error(format!(
                "an encapsulated header starts with {first:#04x}, which is not an IPHC dispatch"
            )));
        }
        self.lowpan.headers.push(Dispatch::Iphc);
        let ids = if second & 0x80 != 0 { self.reader.read_u8("the context identifiers")? } else { 0 };
        let iphc = Iphc {
            tf: first >> 3 & 3,
            nh: first & 4 != 0,
            hlim: first & 3,
            src_context: (second & 0x40 != 0).then_some(ids >> 4),
            sam: second >> 4 & 3,
            multicast: second & 8 != 0,
            dst_context: (second & 4 != 0).then_some(ids & 15),
            dam: second & 3,
        };
        if iphc.dst_context.is_some() && iphc.multicast == (iphc.dam != 0) {
            let mode = format!("M={} DAC=1 DAM={:02b}", u8::from(iphc.multicast), iphc.dam);
            self.lowpan.iphc = Some(iphc);
            return Err(start.make_error(format!("the destination mode {mode} is reserved")));
        }
        Ok(iphc)
    }

    /// IPHC puts ECN before DSCP; IPv6 has the opposite order.
    fn read_class_and_label(&mut self, mode: u8) -> ReadResult<(u8, u32)> {
        let name = "the inline traffic class and flow label";
        let label = |high: u8, middle: u8, low: u8| u32::from_be_bytes([0, high & 15, middle, low]);
        Ok(match mode {
            0 => self
                .reader
                .read_array(name)
                .map(|[class, high, middle, low]| (class.rotate_left(2), label(high, middle, low)))?,
            1 => self.reader.read_array(name).map(|[high, middle, low]| (high >> 6, label(high, middle, low)))?,
            2 => (self.reader.read_u8(name)?.rotate_left(2), 0),
            _ => (0, 0),
        })
    }

    fn read_unicast(
        &mut self,
        context: Option<u8>,
        mode: u8,
        outer_iid: Option<u64>,
        name: &str,
    ) -> ReadResult<Ipv6Addr> {
        let iid = match mode {
            0 => return self.reader.read_address(name),
            1 => self.reader.read_u64(name)?,
            2 => Address::Short(self.reader.read_u16(name)?).interface_identifier(),
            _ => self.resolve_elided_iid(outer_iid, name)?,
        };
        Ok(match context {
            Some(id) => self.table.get(id).build_address(iid),
            None => (LINK_LOCAL | u128::from(iid)).into(),
        })
    }

    pub(super) fn resolve_elided_iid(&mut self, outer_iid: Option<u64>, name: &str) -> ReadResult<u64> {
        match outer_iid {
            Some(iid) => Ok(iid),
            None if self.datagram.ipv6.tunnel.is_some() => {
                self.datagram.has_uncertain_address = true;
                Ok(0)
            }
            None => Err(self
                .reader
                .make_error(format!("{name} is elided, but the MAC header has no address to derive it from"))),
        }
    }

    fn read_multicast(&mut self, context: Option<u8>, mode: u8) -> ReadResult<Ipv6Addr> {
        let name = "the multicast destination";
        let scoped = |scope: u8| Ipv6Addr::from(u128::from(u16::from_be_bytes([0xff, scope])) << 112);
        if let Some(id) = context {
            // The unicast-prefix-based format of RFC 3306: ffXX:XXLL:PPPP:PPPP:PPPP:PPPP:XXXX:XXXX.
            let [scope, reserved, group @ ..] = self.reader.read_array::<6>(name)?;
            let prefix = self.table.get(id);
            let head = u32::from_be_bytes([0xff, scope, reserved, prefix.length.min(64)]);
            return Ok(coalesce_address((u128::from(head) << 96 | prefix.bits >> 64 << 32).into(), &group));
        }
        match mode {
            0 => self.reader.read_address(name),
            1 => self.reader.read_array::<6>(name).map(|[scope, group @ ..]| coalesce_address(scoped(scope), &group)),
            2 => self.reader.read_array::<4>(name).map(|[scope, group @ ..]| coalesce_address(scoped(scope), &group)),
            _ => self.reader.read_array::<1>(name).map(|group| coalesce_address(scoped(2), &group)),
        }
    }
}

fn to_context_set(context: Option<u8>) -> ContextSet {
    context.map_or(0, |id| 1 << id)
}
