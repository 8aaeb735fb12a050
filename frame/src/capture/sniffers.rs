//! Assigns the interfaces of a capture to sniffers.

use super::error::ParseError;
use super::interface::CaptureInterface;
use crate::link_type::LinkType;
use crate::{Duration, InterfaceIndex, Timestamp};

/// The longest interval between two sections in which one sniffer continues, as in the files of a ring buffer.
const MAX_SECTION_INTERVAL: Duration = Duration::from_secs(60);

/// Each interface with a supported link type is a sniffer, with two exceptions:
///
/// - `PcapngWriter` uses several interfaces for one sniffer.
/// - An interface continues the equal interface of an earlier section if its timestamps do.
#[derive(Default)]
pub(super) struct SnifferTable {
    sniffers: Vec<SnifferEntry>,
    /// The index of the latest interface that may be the first of a `PcapngWriter`.
    writer_start: Option<usize>,
    /// The first interface of each sniffer number that this writer has used.
    writer_interfaces: Vec<(InterfaceIndex, usize)>,
}

struct SnifferEntry {
    /// The index of the latest interface that started or continued this sniffer.
    interface_index: usize,
    last_timestamp: Option<Timestamp>,
}

impl SnifferTable {
    pub fn sniffer_count(&self) -> usize {
        self.sniffers.len()
    }

    /// Appends `interface` to `interfaces`. After the first section, its sniffer is assigned at its first record.
    pub fn add_interface(
        &mut self,
        interfaces: &mut Vec<CaptureInterface>,
        mut interface: CaptureInterface,
    ) -> Result<(), ParseError> {
        let index = interfaces.len();
        let has_writer = self.writer_start.is_some_and(|start| interfaces[start].section == interface.section);
        let is_unnamed = |link_type_number| interface.link_type_number == link_type_number && interface.name.is_empty();
        let writer_sniffer = interface.provenance.map(|provenance| provenance.sniffer);
        match writer_sniffer.or(is_unnamed(LinkType::IPV6_NUMBER).then_some(0)).filter(|_| has_writer) {
            Some(number) => match self.writer_interfaces.iter().find(|(other, _)| *other == number) {
                Some(&(_, first_index)) => interface.parent_index = Some(first_index),
                None => self.writer_interfaces.push((number, index)),
            },
            None if is_unnamed(LinkType::TAP_NUMBER) || writer_sniffer.is_some() => {
                self.writer_start = Some(index);
                self.writer_interfaces = vec![(writer_sniffer.unwrap_or(0), index)];
            }
            None => {}
        }
        if interface.section == 0 && interface.parent_index.is_none() && interface.is_supported() {
            interface.sniffer = Some(self.add_sniffer(index)?);
        }
        interfaces.push(interface);
        Ok(())
    }

    /// Returns the sniffer of a record at `timestamp`, or `None` if the interface has an unsupported link type.
    #[inline]
    pub fn assign_record(
        &mut self,
        interfaces: &mut [CaptureInterface],
        index: usize,
        timestamp: Timestamp,
    ) -> Result<Option<InterfaceIndex>, ParseError> {
        if interfaces[index].sniffer.is_none() && interfaces[index].is_supported() {
            self.assign_interface(interfaces, index, timestamp)?;
        }
        let Some(sniffer) = interfaces[index].sniffer else { return Ok(None) };
        self.sniffers[usize::from(sniffer)].last_timestamp = Some(timestamp);
        Ok(Some(sniffer))
    }

    #[cold]
    fn assign_interface(
        &mut self,
        interfaces: &mut [CaptureInterface],
        index: usize,
        timestamp: Timestamp,
    ) -> Result<(), ParseError> {
        let first_index = interfaces[index].parent_index.unwrap_or(index);
        let first = &interfaces[first_index];
        let is_continued = |entry: &SnifferEntry| {
            let earlier = &interfaces[entry.interface_index];
            let is_recent = |last: Timestamp| last <= timestamp && timestamp - last <= MAX_SECTION_INTERVAL;
            earlier.section < first.section
                && earlier.has_same_description(first)
                && entry.last_timestamp.is_none_or(is_recent)
        };
        let continued = (0..=InterfaceIndex::MAX).zip(&mut self.sniffers).find(|(_, entry)| is_continued(entry));
        let sniffer = match (first.sniffer, continued) {
            (Some(sniffer), _) => sniffer,
            (None, Some((sniffer, entry))) => {
                entry.interface_index = first_index;
                sniffer
            }
            (None, None) => self.add_sniffer(first_index)?,
        };
        (interfaces[first_index].sniffer, interfaces[index].sniffer) = (Some(sniffer), Some(sniffer));
        Ok(())
    }

    fn add_sniffer(&mut self, interface_index: usize) -> Result<InterfaceIndex, ParseError> {
        let count = self.sniffers.len();
        let sniffer = InterfaceIndex::try_from(count).map_err(|_| ParseError::TooManyInterfaces(count))?;
        self.sniffers.push(SnifferEntry { interface_index, last_timestamp: None });
        Ok(sniffer)
    }
}
