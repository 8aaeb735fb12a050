//! The per-frame headers: mesh, broadcast and fragment (RFC 4944 §5, RFC 8931 §5).

use super::PAGE_1;
use crate::Address;
use crate::packet::{Dispatch, Fragment, FragmentRecovery, Lowpan, Mesh};
use crate::protocols::frame_info::LinkEndpoints;
use crate::protocols::reader::{ReadResult, Reader, saturate_to_u16};

const BROADCAST: u8 = 0x50;
/// This value of Hops Left means that a Deep Hops Left byte follows (RFC 4944 §5.2).
const DEEP_HOPS: u8 = 15;

/// Reads the per-frame headers. On success, `reader` is at the packet, or at the payload of a fragment.
pub(in crate::protocols) fn read_headers(reader: &mut Reader<'_>, lowpan: &mut Lowpan) -> ReadResult<()> {
    while read_mesh_or_broadcast(reader, lowpan)? {}
    if let [PAGE_1, 0xc0..=0xc7 | 0xe0..=0xe7, ..] = reader.rest() {
        reader.read_u8("the dispatch")?;
        lowpan.headers.push(Dispatch::Page1);
    }
    let (dispatch, read): (_, fn(&mut Reader<'_>) -> ReadResult<Fragment>) = match reader.peek() {
        Some(0xc0..=0xc7) => (Dispatch::FirstFragment, read_first_fragment),
        Some(0xe0..=0xe7) => (Dispatch::NextFragment, read_next_fragment),
        Some(0xe8..=0xe9) => (Dispatch::RecoverableFragment, read_recoverable_fragment),
        Some(0xea..=0xeb) => (Dispatch::FragmentAck, read_fragment_ack),
        _ => return Ok(()),
    };
    lowpan.headers.push(dispatch);
    let fragment = read(reader)?;
    lowpan.fragment = Some(Fragment { length: saturate_to_u16(reader.rest().len()), ..fragment });
    Ok(())
}

/// The addresses of the mesh header if there is one, otherwise `mac_endpoints`.
pub(in crate::protocols) fn resolve_endpoints(lowpan: &Lowpan, mac_endpoints: LinkEndpoints) -> LinkEndpoints {
    lowpan.mesh.as_ref().map_or(mac_endpoints, |mesh| LinkEndpoints { src: Some(mesh.src), dst: Some(mesh.dst) })
}

/// Reads one mesh or broadcast header. Returns false if the next header has another type.
pub(super) fn read_mesh_or_broadcast(reader: &mut Reader<'_>, lowpan: &mut Lowpan) -> ReadResult<bool> {
    match reader.peek() {
        Some(0x80..=0xbf) => {
            lowpan.headers.push(Dispatch::Mesh);
            lowpan.mesh = Some(read_mesh(reader)?);
        }
        Some(BROADCAST) => {
            lowpan.headers.push(Dispatch::Broadcast);
            let [_, sequence] = reader.read_array("the broadcast header")?;
            lowpan.broadcast_sequence = Some(sequence);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn read_mesh(reader: &mut Reader<'_>) -> ReadResult<Mesh> {
    let first = reader.read_u8("the mesh header")?;
    let hops_left = if first & 15 == DEEP_HOPS { reader.read_u8("Deep Hops Left")? } else { first & 15 };
    let mut read_address = |is_short: bool| {
        let name = "an address of the mesh header";
        if is_short { reader.read_u16(name).map(Address::Short) } else { reader.read_u64(name).map(Address::Extended) }
    };
    Ok(Mesh { hops_left, src: read_address(first & 0x20 != 0)?, dst: read_address(first & 0x10 != 0)? })
}

fn read_first_fragment(reader: &mut Reader<'_>) -> ReadResult<Fragment> {
    let size = reader.read_u16("the fragment header")? & 0x7ff;
    Ok(Fragment { size, tag: reader.read_u16("the fragment header")?, ..Fragment::default() })
}

fn read_next_fragment(reader: &mut Reader<'_>) -> ReadResult<Fragment> {
    let fragment = read_first_fragment(reader)?;
    if reader.peek() == Some(0) {
        return Err(reader.make_error("a subsequent fragment (FRAGN) has offset 0"));
    }
    Ok(Fragment { offset: u16::from(reader.read_u8("the fragment offset")?) * 8, ..fragment })
}

fn read_recoverable_fragment(reader: &mut Reader<'_>) -> ReadResult<Fragment> {
    let name = "the recoverable fragment";
    let [dispatch, tag] = reader.read_array(name)?;
    let (word, size_or_offset) = (reader.read_u16(name)?, reader.read_u16(name)?);
    let sequence = (word >> 10 & 31) as u8;
    *reader = reader.read_section(usize::from(word & 0x3ff), name)?;
    let (size, offset) = if sequence == 0 { (size_or_offset, 0) } else { (0, size_or_offset) };
    let (congestion, ack_request) = (dispatch & 1 != 0, Some(word >> 15 != 0));
    let recovery = Some(FragmentRecovery { congestion, ack_request, sequence: Some(sequence), received: None });
    Ok(Fragment { size, tag: tag.into(), offset, recovery, ..Fragment::default() })
}

fn read_fragment_ack(reader: &mut Reader<'_>) -> ReadResult<Fragment> {
    let name = "the fragment acknowledgement";
    let [dispatch, tag] = reader.read_array(name)?;
    let recovery = FragmentRecovery {
        congestion: dispatch & 1 != 0,
        received: Some(reader.read_u32(name)?),
        ..FragmentRecovery::default()
    };
    *reader = reader.read_section(0, name)?;
    Ok(Fragment { tag: tag.into(), recovery: Some(recovery), ..Fragment::default() })
}
