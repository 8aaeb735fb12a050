//! The description and the decoding state of one capture interface.

use super::provenance::Provenance;
use crate::link_type::zep::ZepClock;
use crate::link_type::{DecapsulatedRecord, Decapsulator, LinkType, Record};
use crate::{Frame, FrameOrigin, InterfaceIndex, Trailer, compute_fcs16};

/// What the container states about one record.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordStatus {
    /// A CRC error or another link-layer error.
    pub has_link_error: bool,
    /// In bytes. It overrides the interface's value.
    pub fcs_size: Option<u8>,
    /// The number of packets that were lost between the previous record of the interface and this one.
    pub drop_count: u64,
}

/// One interface of a capture. A pcap file has exactly one.
#[derive(Default)]
pub(super) struct CaptureInterface {
    pub link_type_number: u16,
    /// The index of the interface's section in the file.
    pub section: usize,
    pub index_in_section: usize,
    /// The start of the `if_name` option, or empty.
    pub name: Vec<u8>,
    /// In bytes, if the container states it.
    pub fcs_size: Option<u8>,
    pub provenance: Option<Provenance>,
    /// The index of an earlier interface of the same sniffer.
    pub parent_index: Option<usize>,
    pub sniffer: Option<InterfaceIndex>,
    /// True after the first frame or IPv6 packet from this interface.
    pub has_frames: bool,
    /// True after the first 802.15.4 frame from this interface.
    pub has_radio_frames: bool,
    /// The number of dropped packets that have been reported.
    pub drop_count: u64,
    /// `None` for an unsupported link type.
    pub decapsulator: Option<(LinkType, Decapsulator)>,
}

impl CaptureInterface {
    pub fn new(link_type_number: u16) -> Self {
        let decapsulator = LinkType::from_number(link_type_number)
            .map(|link_type| (link_type, Decapsulator::new(link_type, ZepClock::for_capture_file())));
        Self { link_type_number, decapsulator, ..Self::default() }
    }

    pub fn is_supported(&self) -> bool {
        self.decapsulator.is_some()
    }

    pub fn has_same_description(&self, other: &Self) -> bool {
        (self.link_type_number, self.index_in_section, &self.name)
            == (other.link_type_number, other.index_in_section, &other.name)
    }

    /// Whether a dropped packet may have been a frame. A network interface may carry only unrelated traffic.
    pub fn carries_frames(&self) -> bool {
        use LinkType::{NoFcs, Tap, WithFcs, WithPhyHeader};
        self.has_frames || matches!(self.decapsulator, Some((Tap | WithFcs | NoFcs | WithPhyHeader, _)))
    }

    #[inline]
    pub fn decode_record(&mut self, record: Record<'_>, status: RecordStatus) -> DecapsulatedRecord {
        let Some((link_type, decapsulator)) = &mut self.decapsulator else { return DecapsulatedRecord::OtherTraffic };
        let mut content = match status.fcs_size.or(self.fcs_size) {
            Some(fcs_size) => decode_with_fcs_size(*link_type, decapsulator, record, fcs_size.into()),
            None => decapsulator.decode_record(record),
        };
        if let DecapsulatedRecord::Frame(frame) = &mut content {
            self.has_frames = true;
            self.has_radio_frames |= frame.origin != FrameOrigin::Ipv6;
            if let Some(provenance) = self.provenance {
                provenance.apply_to_frame(frame);
            }
            if status.has_link_error {
                mark_damaged(frame);
            }
        }
        content
    }
}

/// Decodes a record whose packet ends in an FCS of `fcs_size` bytes. A TAP header has its own FCS type.
fn decode_with_fcs_size(
    link_type: LinkType,
    decapsulator: &mut Decapsulator,
    record: Record<'_>,
    fcs_size: usize,
) -> DecapsulatedRecord {
    let captured_fcs_size = fcs_size.saturating_sub(record.missing_byte_count);
    let bytes_without_fcs = &record.bytes[..record.bytes.len().saturating_sub(captured_fcs_size)];
    let missing_byte_count = record.missing_byte_count.saturating_sub(fcs_size);
    let (bytes, trailer) = match (link_type, fcs_size) {
        (LinkType::Ethernet, _) => {
            return decapsulator.decode_record(Record { bytes: bytes_without_fcs, missing_byte_count, ..record });
        }
        (LinkType::WithFcs | LinkType::NoFcs | LinkType::WithPhyHeader, 0 | 2 | 4) => match captured_fcs_size {
            4 => (record.bytes, Trailer::Fcs32),
            // Some sniffers store other data in these two bytes, so the dissector detects their format.
            2 if fcs_size == 2 => (record.bytes, Trailer::Undeclared),
            _ => (bytes_without_fcs, Trailer::None),
        },
        _ => return decapsulator.decode_record(record),
    };
    let mut content = decapsulator.decode_record(Record { bytes, missing_byte_count: 0, ..record });
    if let DecapsulatedRecord::Frame(frame) = &mut content {
        (frame.trailer, frame.truncated) = (trailer, missing_byte_count > 0);
    }
    content
}

/// Gives a MAC frame an invalid FCS, which every later stage and every export treats as damage.
#[cold]
fn mark_damaged(frame: &mut Frame) {
    frame.data.truncate(frame.mac_frame().len());
    frame.data.extend(compute_fcs16(&frame.data).map(|byte| !byte));
    // The trailer of a truncated frame is ignored.
    (frame.trailer, frame.truncated) = (Trailer::Fcs16, false);
}
