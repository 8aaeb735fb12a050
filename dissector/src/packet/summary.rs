//! One-line descriptions of a packet, for lists.

use std::fmt;

use super::{Kind, Packet, SecurityStatus};

/// Displays a packet without its number, time and addresses: `6P add request, SeqNum 3`.
pub struct PacketSummary<'a>(&'a Packet);

impl Packet {
    pub fn summary(&self) -> PacketSummary<'_> {
        PacketSummary(self)
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.number)?;
        self.sender().iter().try_for_each(|sender| write!(f, "{sender} "))?;
        self.mac.iter().flat_map(|mac| mac.dst).try_for_each(|dst| write!(f, "> {dst} "))?;
        self.summary().fmt(f)
    }
}

impl fmt::Display for PacketSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let packet = self.0;
        match (&packet.sixp, packet.mac.as_ref().and_then(|mac| mac.command.as_ref())) {
            (Some(sixp), _) => {
                write!(f, "6P {} {}, SeqNum {}", sixp.code, sixp.r#type, sixp.seqnum)?;
                sixp.cells.iter().try_for_each(|cell| write!(f, " {cell}"))?;
            }
            (_, Some(command)) if packet.kind == Kind::Command => write!(f, "command {}", command.name)?,
            _ => write!(f, "{}", packet.kind)?,
        }
        if packet.kind == Kind::Damaged {
            return Ok(());
        }
        if let Some(mac) = &packet.mac {
            write_detail(f, "protocol", mac.foreign_protocol.as_ref())?;
            write_detail(f, "acknowledges frame", mac.acked_frame)?;
            let status = mac.security.as_ref().map(|security| security.status);
            write_detail(f, "security", status.filter(|&status| status != SecurityStatus::Verified))?;
        }
        if let Some(eb) = &packet.eb {
            write_detail(f, "ASN", eb.asn)?;
            write_detail(f, "Join Metric", eb.join_metric)?;
        }
        write_detail(f, "rank", packet.rpl.as_ref().and_then(|rpl| rpl.rank))?;
        write_detail(f, "to", packet.ipv6.as_ref().and_then(|ipv6| ipv6.dst))?;
        write_detail(f, "code", packet.coap.as_ref().map(|coap| coap.code))?;
        write_detail(f, "malformed:", packet.errors.first().map(|error| &error.message))
    }
}

fn write_detail(f: &mut fmt::Formatter<'_>, label: &str, value: Option<impl fmt::Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| write!(f, ", {label} {value}"))
}
