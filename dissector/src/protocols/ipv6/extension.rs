//! IPv6 extension headers: the RPL option (RFC 6553), source routes (RFC 6554) and fragments.

use std::net::Ipv6Addr;

use super::{DESTINATION_OPTIONS, Datagram, FRAGMENT, HOP_BY_HOP, ROUTING};
use crate::packet::{HeaderEncoding, IpFragment, Layer, Rpi, SourceRoute};
use crate::protocols::reader::{ReadResult, Reader, coalesce_address};

const PAD1: u8 = 0;
const PADN: u8 = 1;
/// RFC 6553 §6 and RFC 9008 §4.2.
const RPL_OPTIONS: [u8; 2] = [0x63, 0x23];
const RPL_SOURCE_ROUTE: u8 = 3;

impl<'a> Datagram<'a> {
    /// `body` starts after the first two bytes of the header. An error in it does not affect later headers.
    pub(in crate::protocols) fn read_extension(&mut self, kind: u8, mut body: Reader<'a>) {
        body.replace_layer(Layer::Ipv6);
        self.ipv6.extensions.push(kind);
        self.extension_bodies.push(body.rest());
        let result = match kind {
            HOP_BY_HOP | DESTINATION_OPTIONS => self.read_options(kind, body),
            ROUTING => self.read_routing(body).inspect_err(|_| self.has_uncertain_address = true),
            FRAGMENT => self.read_fragment(body),
            _ => Ok(()),
        };
        self.record_error(result);
    }

    /// Ignores the RPI of an inner packet, which the routers along a tunnel do not process (RFC 9008 §6).
    pub(in crate::protocols) fn record_rpi(&mut self, rpi: Rpi) {
        if self.ipv6.tunnel.is_none() {
            self.ipv6.rpi.get_or_insert(rpi);
        }
    }

    fn read_fragment(&mut self, mut body: Reader<'_>) -> ReadResult<()> {
        let (offset_and_flags, id) = (body.read_u16("the Fragment header")?, body.read_u32("the Fragment header")?);
        self.ipv6.fragment = Some(IpFragment { offset: offset_and_flags >> 3, more: offset_and_flags & 1 != 0, id });
        Ok(())
    }

    fn read_options(&mut self, header: u8, mut options: Reader<'_>) -> ReadResult<()> {
        while !options.is_empty() {
            let option = options.read_u8("an option")?;
            if option == PAD1 {
                continue;
            }
            let size = options.read_u8("an option length")?;
            let value = options.read_section(size.into(), "an option")?;
            if option != PADN {
                self.ipv6.options.push(option);
            }
            if header == HOP_BY_HOP && RPL_OPTIONS.contains(&option) {
                self.record_rpi(read_rpl_option(option, value)?);
            }
        }
        Ok(())
    }

    fn read_routing(&mut self, mut body: Reader<'_>) -> ReadResult<()> {
        let [kind, segments_left] = body.read_array("the Routing header")?;
        if kind != RPL_SOURCE_ROUTE {
            self.has_uncertain_address |= segments_left > 0;
            return Ok(());
        }
        let route = read_source_route(body, segments_left, self.ipv6.dst.unwrap_or(Ipv6Addr::UNSPECIFIED))?;
        if segments_left > 0 {
            self.route_end = route.hops.last().copied();
            if route.cmpr_e == Some(0) {
                self.dst_context = 0;
            }
        }
        self.ipv6.route.get_or_insert(Box::new(route));
        Ok(())
    }
}

fn read_rpl_option(option: u8, mut value: Reader<'_>) -> ReadResult<Rpi> {
    let [flags, instance, high, low] = value.read_array("the RPL option")?;
    Ok(Rpi {
        form: HeaderEncoding::Header,
        option_type: Some(option),
        down: flags & 0x80 != 0,
        rank_error: flags & 0x40 != 0,
        forwarding_error: flags & 0x20 != 0,
        instance,
        sender_rank: u16::from_be_bytes([high, low]),
    })
}

fn read_source_route(mut body: Reader<'_>, segments_left: u8, dst: Ipv6Addr) -> ReadResult<SourceRoute> {
    let start = body;
    let [compression, pad, _, _] = body.read_array("the source route")?;
    let (cmpr_i, cmpr_e, pad) = (compression >> 4, compression & 15, pad >> 4);
    let (inner_size, last_size) = (usize::from(16 - cmpr_i), usize::from(16 - cmpr_e));
    let available_size = body.rest().len();
    let tails = match available_size.checked_sub(usize::from(pad)).map(|bytes| &body.rest()[..bytes]) {
        // A route to a neighbour may have no addresses.
        Some(tails)
            if tails.is_empty() || tails.len().checked_sub(last_size).is_some_and(|bytes| bytes % inner_size == 0) =>
        {
            tails
        }
        _ => {
            let layout = format!("CmprI {cmpr_i}, CmprE {cmpr_e} and Pad {pad}");
            return Err(start.make_error(format!(
                "the source route has {available_size} address bytes, which does not match {layout}"
            )));
        }
    };
    let (inner, end) = tails.split_at(tails.len().saturating_sub(last_size));
    let hops: Vec<_> =
        inner.chunks(inner_size).chain(end.chunks(last_size)).map(|tail| coalesce_address(dst, tail)).collect();
    if usize::from(segments_left) > hops.len() {
        return Err(
            start.make_error(format!("Segments Left is {segments_left}, but the route has {} hops", hops.len()))
        );
    }
    Ok(SourceRoute {
        form: HeaderEncoding::Header,
        segments_left: Some(segments_left),
        cmpr_i: Some(cmpr_i),
        cmpr_e: Some(cmpr_e),
        pad: Some(pad),
        hops,
    })
}
