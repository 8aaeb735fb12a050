//! RPL control messages and their options (RFC 6550 §6, RFC 6551).

use super::reader::{ReadResult, Reader};
use crate::packet::{DodagConfig, Kind, Layer, Metric, PrefixInfo, RouteInfo, Rpl, RplTarget, SolicitedInfo, Transit};

const PAD1: u8 = 0;
const PADN: u8 = 1;
const METRIC_CONTAINER: u8 = 2;
const ROUTE_INFORMATION: u8 = 3;
const DODAG_CONFIGURATION: u8 = 4;
const TARGET: u8 = 5;
const TRANSIT_INFORMATION: u8 = 6;
const SOLICITED_INFORMATION: u8 = 7;
const PREFIX_INFORMATION: u8 = 8;
const TARGET_DESCRIPTOR: u8 = 9;

/// The packet kind for the ICMPv6 `code` of a RPL message. The secure variants are not decoded.
pub(super) fn get_message_kind(code: u8) -> Option<Kind> {
    [Kind::Dis, Kind::Dio, Kind::Dao, Kind::DaoAck].get(usize::from(code)).copied()
}

pub(super) fn read_message(kind: Kind, body: &[u8], rpl: &mut Rpl) -> ReadResult<()> {
    let reader = &mut Reader::new(Layer::Rpl, body);
    match kind {
        Kind::Dis => read_dis(reader, rpl)?,
        Kind::Dio => read_dio(reader, rpl)?,
        Kind::Dao => read_dao(reader, rpl)?,
        _ => read_dao_ack(reader, rpl)?,
    }
    while !reader.is_empty() {
        let option = reader.read_u8("an option")?;
        rpl.options.push(option);
        if option != PAD1 {
            let size = reader.read_u8("an option length")?;
            read_option(option, &mut reader.read_section(size.into(), "an option")?, rpl)?;
        }
    }
    Ok(())
}

fn record_if_nonzero(rpl: &mut Rpl, bits: impl Into<u32>, name: &str) {
    if bits.into() != 0 {
        rpl.nonzero_reserved_fields.push(name.to_owned());
    }
}

fn read_dis(reader: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let [flags, reserved] = reader.read_array("the DIS")?;
    record_if_nonzero(rpl, flags, "DIS flags");
    record_if_nonzero(rpl, reserved, "DIS reserved field");
    Ok(())
}

fn read_dio(reader: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let [instance, version, high, low, mode, dtsn, flags, reserved] = reader.read_array("the DIO")?;
    (rpl.instance, rpl.version, rpl.dtsn) = (Some(instance), Some(version), Some(dtsn));
    rpl.rank = Some(u16::from_be_bytes([high, low]));
    (rpl.grounded, rpl.mop, rpl.preference) = (Some(mode & 0x80 != 0), Some(mode >> 3 & 7), Some(mode & 7));
    record_if_nonzero(rpl, mode & 0x40, "DIO bit after G");
    record_if_nonzero(rpl, flags, "DIO flags");
    record_if_nonzero(rpl, reserved, "DIO reserved field");
    rpl.dodag_id = Some(reader.read_address("the DODAGID")?);
    Ok(())
}

fn read_dao(reader: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let [instance, flags, reserved, sequence] = reader.read_array("the DAO")?;
    (rpl.instance, rpl.ack_request, rpl.sequence) = (Some(instance), Some(flags & 0x80 != 0), Some(sequence));
    record_if_nonzero(rpl, flags & 0x3f, "DAO flags");
    record_if_nonzero(rpl, reserved, "DAO reserved field");
    rpl.dodag_id = (flags & 0x40 != 0).then(|| reader.read_address("the DODAGID")).transpose()?;
    Ok(())
}

fn read_dao_ack(reader: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let [instance, flags, sequence, status] = reader.read_array("the DAO-ACK")?;
    (rpl.instance, rpl.sequence, rpl.status) = (Some(instance), Some(sequence), Some(status));
    record_if_nonzero(rpl, flags & 0x7f, "DAO-ACK reserved field");
    rpl.dodag_id = (flags & 0x80 != 0).then(|| reader.read_address("the DODAGID")).transpose()?;
    Ok(())
}

fn read_option(option: u8, value: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    match option {
        PADN => record_if_nonzero(rpl, value.rest().iter().any(|byte| *byte != 0), "PadN data"),
        METRIC_CONTAINER => read_metrics(value, rpl)?,
        ROUTE_INFORMATION => {
            let (route, reserved) = read_route_information(value)?;
            rpl.routes.push(route);
            record_if_nonzero(rpl, reserved, "Route Information reserved bits");
        }
        DODAG_CONFIGURATION => read_configuration(value, rpl)?,
        TARGET => {
            let [flags, length] = value.read_array("the Target option")?;
            rpl.targets.push(RplTarget { prefix: Some(value.read_prefix(length, "the target")?), length, flags });
        }
        TRANSIT_INFORMATION => read_transit(value, rpl)?,
        SOLICITED_INFORMATION => read_solicited(value, rpl)?,
        PREFIX_INFORMATION => {
            let (prefix, reserved) = read_prefix_information(value)?;
            rpl.prefixes.push(prefix);
            record_if_nonzero(rpl, reserved, "Prefix Information reserved fields");
        }
        TARGET_DESCRIPTOR => {
            rpl.descriptors.push(value.read_u32("the Target Descriptor option")?);
            value.expect_end("the Target Descriptor option")?;
        }
        _ => {}
    }
    Ok(())
}

fn read_metrics(value: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    while !value.is_empty() {
        let [r#type, high, low, size] = value.read_array("a metric object")?;
        let body = value.read_bytes(size.into(), "a metric object")?;
        rpl.metrics.push(Metric { r#type, flags: u16::from_be_bytes([high, low]), value: body.into() });
    }
    Ok(())
}

/// Also returns whether a reserved bit is set. Neighbour discovery uses the same layout (RFC 4191 §2.3).
pub(super) fn read_route_information(value: &mut Reader<'_>) -> ReadResult<(RouteInfo, bool)> {
    let name = "the Route Information option";
    let [length, flags] = value.read_array(name)?;
    let lifetime = value.read_u32(name)?;
    let prefix = Some(value.read_prefix(length, "the route prefix")?);
    Ok((RouteInfo { prefix, length, preference: flags >> 3 & 3, lifetime }, flags & 0xe7 != 0))
}

/// Also returns whether a reserved bit is set. Neighbour discovery uses the same layout (RFC 4861 §4.6.2).
pub(super) fn read_prefix_information(value: &mut Reader<'_>) -> ReadResult<(PrefixInfo, bool)> {
    let name = "the Prefix Information option";
    let start = *value;
    let [length, flags] = value.read_array(name)?;
    if length > 128 {
        return Err(start.make_error(format!("the prefix has a length of {length} bits; expected at most 128")));
    }
    let (valid_lifetime, preferred_lifetime, reserved) =
        (value.read_u32(name)?, value.read_u32(name)?, value.read_u32(name)?);
    let info = PrefixInfo {
        prefix: Some(value.read_address(name)?),
        length,
        on_link: flags & 0x80 != 0,
        autonomous: flags & 0x40 != 0,
        router_address: flags & 0x20 != 0,
        valid_lifetime,
        preferred_lifetime,
    };
    value.expect_end(name)?;
    Ok((info, flags & 0x1f != 0 || reserved != 0))
}

fn read_configuration(value: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let name = "the DODAG Configuration option";
    let [flags, interval_doublings, interval_min, redundancy] = value.read_array(name)?;
    let (max_rank_increase, min_hop_rank_increase, ocp) =
        (value.read_u16(name)?, value.read_u16(name)?, value.read_u16(name)?);
    let [reserved, default_lifetime] = value.read_array(name)?;
    rpl.config = Some(DodagConfig {
        flags: flags >> 4,
        authentication: flags & 8 != 0,
        path_control_size: flags & 7,
        interval_doublings,
        interval_min,
        redundancy,
        max_rank_increase,
        min_hop_rank_increase,
        ocp,
        default_lifetime,
        lifetime_unit: value.read_u16(name)?,
    });
    // RFC 9008, 9035 and 9010 assign all the flags but the first.
    record_if_nonzero(rpl, flags & 0x80, Rpl::CONFIG_FLAGS);
    record_if_nonzero(rpl, reserved, Rpl::CONFIG_RESERVED_FIELD);
    value.expect_end(name)
}

fn read_transit(value: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let name = "the Transit Information option";
    let [flags, path_control, path_sequence, path_lifetime] = value.read_array(name)?;
    let parent = (!value.is_empty()).then(|| value.read_address("the parent address")).transpose()?;
    rpl.transits.push(Transit { external: flags & 0x80 != 0, path_control, path_sequence, path_lifetime, parent });
    // RFC 9009 assigns the flag after E.
    record_if_nonzero(rpl, flags & 0x3f, "Transit Information flags");
    value.expect_end(name)
}

fn read_solicited(value: &mut Reader<'_>, rpl: &mut Rpl) -> ReadResult<()> {
    let name = "the Solicited Information option";
    let [instance, flags] = value.read_array(name)?;
    let (dodag_id, version) = (value.read_address(name)?, value.read_u8(name)?);
    rpl.solicited = Some(Box::new(SolicitedInfo {
        instance: (flags & 0x40 != 0).then_some(instance),
        dodag_id: (flags & 0x20 != 0).then_some(dodag_id),
        version: (flags & 0x80 != 0).then_some(version),
    }));
    record_if_nonzero(rpl, flags & 0x1f, "Solicited Information flags");
    value.expect_end(name)
}
