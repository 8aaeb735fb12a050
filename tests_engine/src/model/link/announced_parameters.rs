//! The parameters that the network's EBs announce.

use dissector::packet::{DEFAULT_HOPPING_SEQUENCE, DEFAULT_TIMESLOT_TEMPLATE, Eb, Slotframe, Timeslot};

use super::{MajorityValue, NodeId, PerNode};

/// The longest frame on the 2.4 GHz O-QPSK PHY, in bytes without the FCS (IEEE 802.15.4-2015 §11.3).
pub const MAX_OQPSK_FRAME_LENGTH: usize = 125;

/// Each node's value of each parameter. An EB without the corresponding IE leaves the value unchanged.
#[derive(Default)]
pub struct AnnouncedParameters {
    pub schedule: MajorityValue<Vec<Slotframe>>,
    /// The template ID, and the template if the IE includes it.
    pub template: MajorityValue<(u8, Option<Timeslot>)>,
    /// The sequence ID, and the channels if the IE includes them.
    pub hopping: MajorityValue<(u8, Option<Vec<u16>>)>,
    /// Each node's latest EB whose integrity was not verified.
    unverified_ebs: PerNode<Eb>,
}

impl AnnouncedParameters {
    /// An unverified `eb` counts only if its parameters equal those of the node's previous unverified EB.
    pub(super) fn observe_eb(&mut self, node: NodeId, eb: &Eb, is_integrity_verified: bool) {
        if !is_integrity_verified && !have_equal_parameters(self.unverified_ebs.entry(node), eb) {
            return self.unverified_ebs.entry(node).clone_from(eb);
        }
        if let Some(slotframes) = &eb.slotframes {
            self.schedule.set_with(node, |current| current[..] == slotframes[..], || slotframes.to_vec());
        }
        if let Some(id) = eb.timeslot_id {
            self.template.set(node, (id, eb.timeslot));
        }
        if let Some(id) = eb.hopping_id {
            let channels = &eb.hopping_sequence;
            self.hopping.set_with(node, |current| current.0 == id && current.1 == *channels, || (id, channels.clone()));
        }
    }

    pub(super) fn apply_merges(&mut self, merges: &[(NodeId, NodeId)]) {
        self.schedule.apply_merges(merges);
        self.template.apply_merges(merges);
        self.hopping.apply_merges(merges);
    }

    pub fn slotframes(&self) -> &[Slotframe] {
        self.schedule.majority().map_or(&[], Vec::as_slice)
    }

    /// The timeslot template; `None` if EBs give only an unknown ID.
    pub fn timeslot(&self) -> Option<Timeslot> {
        let (id, template) = self.template.majority()?;
        template.or((*id == 0).then_some(DEFAULT_TIMESLOT_TEMPLATE))
    }

    /// The hopping sequence; empty if EBs give only an unknown ID.
    pub fn sequence(&self) -> &[u16] {
        match self.hopping.majority() {
            Some((_, Some(channels))) => channels,
            Some((0, None)) => &DEFAULT_HOPPING_SEQUENCE,
            _ => &[],
        }
    }

    /// The channel offset and options of the announced cell at `asn`, if there is exactly one.
    pub fn find_cell(&self, asn: u64) -> Option<(u16, u8)> {
        let mut cells = self.slotframes().iter().flat_map(|slotframe| {
            let slot = asn.checked_rem(u64::from(slotframe.size));
            slotframe.links.iter().filter(move |link| Some(u64::from(link.slot)) == slot)
        });
        cells.next().filter(|_| cells.next().is_none()).map(|link| (link.channel, link.options))
    }
}

fn have_equal_parameters(first: &Eb, second: &Eb) -> bool {
    first.slotframes == second.slotframes
        && (first.timeslot_id, first.timeslot) == (second.timeslot_id, second.timeslot)
        && (first.hopping_id, &first.hopping_sequence) == (second.hopping_id, &second.hopping_sequence)
}
