//! The PANs of a site, and the state of each.

use frame::Timestamp;
use rustc_hash::FxHashMap;

use crate::ingest::DecodedFrame;
use crate::packet::{Address, ChecksumStatus, FrameType, Mac, Packet, SixpType};
use crate::protocols::mac::{self, FrameLayout, ProtocolFamily};
use crate::protocols::sixp::{self, SixpRequest};
use crate::slot_clock::{FrameSample, NetworkRun, SlotClock};

/// The maximum number of PANs that one site tracks. A frame of a further PAN gets no network.
pub const MAX_PANS: usize = 64;
/// A PAN with this many frames is not noise. It is evicted only if all PANs have as many.
const ESTABLISHED_FRAME_COUNT: u64 = 16;
const MAX_NETWORK_RUNS: usize = 8;
const MAX_SIXP_REQUESTS: usize = 16_384;
const MAX_SHORT_ADDRESSES: usize = 4096;
const MAX_SENDER_CANDIDATES: usize = 64;
const ASSOCIATION_SUCCESSFUL: u8 = 0;

/// A frame without a PAN ID is assigned to the latest PAN that had a frame of the same class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum FrameClass {
    #[default]
    Legacy,
    Version2,
    Foreign,
    /// An IPv6 packet without a MAC frame.
    RawIpv6,
}

#[derive(Default)]
pub(super) struct PanState {
    pub(super) id: Option<u16>,
    class: FrameClass,
    pub(super) first_frame_time: Timestamp,
    last_frame_index: u64,
    frame_count: u64,
    pub(super) is_tsch: bool,
    lowpan_frame_count: u64,
    foreign_frame_count: u64,
    foreign_protocol: &'static str,
    pub(super) slot_clock: SlotClock,
    /// Pairs of a [`NetworkRun`] ID and its network number in the output.
    network_numbers: Vec<(u32, u32)>,
    /// The latest 6P request, by source and destination.
    sixp_requests: FxHashMap<(Option<Address>, Option<Address>), SixpRequest>,
    /// By short address.
    extended_addresses: FxHashMap<u16, u64>,
    /// The extended addresses that are tried as the sender of a secured frame without an extended source address.
    pub(super) sender_candidates: Vec<u64>,
    /// The number of consecutive frames whose sender was not in `sender_candidates`.
    pub(super) unidentified_sender_count: u32,
    /// Rises when a frame without a MIC decrypts to valid content, and falls when it does not.
    pub(super) plaintext_confidence: i32,
}

#[derive(Default)]
pub(super) struct PanTable {
    pub(super) entries: Vec<PanState>,
    /// The index of the PAN of the latest frame, by [`FrameClass`].
    latest_by_class: [Option<usize>; 4],
}

/// The destination or source PAN ID, excluding the broadcast PAN ID.
pub(super) fn get_pan_id(mac: &Mac) -> Option<u16> {
    [mac.dst_pan, mac.src_pan].into_iter().flatten().find(|&pan| pan != frame::mac::BROADCAST)
}

impl FrameClass {
    pub(super) fn from_frame(frame: &DecodedFrame) -> Self {
        match (&frame.packet.mac, frame.layout.family) {
            (None, _) => Self::RawIpv6,
            (_, ProtocolFamily::Foreign(_)) => Self::Foreign,
            (Some(mac), _)
                if mac.version == 2 || mac.r#type == FrameType::Multipurpose || frame.reported_asn.is_some() =>
            {
                Self::Version2
            }
            _ => Self::Legacy,
        }
    }
}

impl PanTable {
    pub(super) fn find_by_id(&self, id: u16) -> Option<usize> {
        self.entries.iter().position(|pan| pan.id == Some(id))
    }

    /// Decodes a version 2 header without a known address again, if an older edition yields a known address.
    pub(super) fn correct_header_edition(&self, frame: &mut DecodedFrame) {
        let has_known_address = |packet: &Packet| {
            let addresses = packet.mac.iter().flat_map(|mac| [mac.src, mac.dst]).flatten();
            let mut extended = addresses.filter(|address| address.extended().is_some());
            extended.any(|address| self.entries.iter().any(|pan| pan.slot_clock.contains_node(address)))
        };
        let is_ambiguous =
            frame.packet.mac.as_ref().is_some_and(|mac| mac.version == 2 && mac.header_edition.is_none());
        if is_ambiguous && !has_known_address(&frame.packet) {
            let is_better = |other: &Packet, _: &FrameLayout| other.errors.is_empty() && has_known_address(other);
            frame.layout =
                mac::try_older_editions(&mut frame.packet, is_better).unwrap_or_else(|| frame.layout.clone());
        }
    }

    /// Returns the index of the PAN of an undamaged frame.
    /// A PAN with a frame at or after `oldest_pending_index` is never evicted.
    pub(super) fn assign_pan(
        &mut self,
        frame: &DecodedFrame,
        sample: &FrameSample,
        oldest_pending_index: u64,
    ) -> Option<usize> {
        let (class, id) = (FrameClass::from_frame(frame), frame.packet.mac.as_ref().and_then(get_pan_id));
        let existing_index = match id {
            Some(id) => self
                .find_by_id(id)
                .or_else(|| self.find_by_timing(sample, class))
                .or_else(|| self.assign_missing_id(id, class)),
            None => self.find_by_address(sample).or(self.latest_by_class[class as usize]),
        };
        let index = existing_index.or_else(|| {
            self.insert(
                PanState { id, class, first_frame_time: sample.time, ..PanState::default() },
                oldest_pending_index,
            )
        })?;
        self.latest_by_class[class as usize] = Some(index);
        if class == FrameClass::Foreign && frame.packet.mac.as_ref().is_some_and(|mac| mac.version < 2) && id.is_some()
        {
            self.latest_by_class[FrameClass::Legacy as usize] = Some(index);
        }
        let pan = &mut self.entries[index];
        (pan.last_frame_index, pan.frame_count) = (sample.index, pan.frame_count + 1);
        pan.record_frame(frame);
        Some(index)
    }

    /// A node that sends a wrong PAN ID still belongs to the network that it is synchronised with.
    fn find_by_timing(&self, sample: &FrameSample, class: FrameClass) -> Option<usize> {
        self.entries.iter().position(|pan| class == FrameClass::Version2 && pan.slot_clock.is_synchronized_with(sample))
    }

    fn find_by_address(&self, sample: &FrameSample) -> Option<usize> {
        let find_latest_pan = |address: Address| {
            self.entries
                .iter()
                .enumerate()
                .filter(|(_, pan)| address != Address::BROADCAST && pan.slot_clock.contains_node(address))
                .max_by_key(|(_, pan)| pan.last_frame_index)
                .map(|(index, _)| index)
        };
        find_latest_pan(sample.sender).or_else(|| find_latest_pan(sample.destination))
    }

    /// Assigns `id` to a PAN of `class` whose frames have had no PAN ID so far.
    fn assign_missing_id(&mut self, id: u16, class: FrameClass) -> Option<usize> {
        let class = if class == FrameClass::Foreign { FrameClass::Legacy } else { class };
        let index = self
            .entries
            .iter()
            .position(|pan| pan.id.is_none() && pan.class == class && pan.network_numbers.is_empty())?;
        self.entries[index].id = Some(id);
        Some(index)
    }

    fn insert(&mut self, pan: PanState, oldest_pending_index: u64) -> Option<usize> {
        if self.entries.len() < MAX_PANS {
            self.entries.push(pan);
            return Some(self.entries.len() - 1);
        }
        let evictable =
            self.entries.iter().enumerate().filter(|(_, entry)| entry.last_frame_index < oldest_pending_index);
        let (index, evicted) = evictable.min_by_key(|(_, entry)| (entry.is_established(), entry.last_frame_index))?;
        if evicted.is_established() && !self.entries.iter().all(PanState::is_established) {
            return None;
        }
        self.entries[index] = pan;
        self.latest_by_class = self.latest_by_class.map(|latest| latest.filter(|&latest| latest != index));
        Some(index)
    }
}

impl PanState {
    fn is_established(&self) -> bool {
        self.frame_count >= ESTABLISHED_FRAME_COUNT
    }

    /// Records the protocol of `frame`, and the short address that an Association Response assigns.
    pub(super) fn record_frame(&mut self, frame: &DecodedFrame) {
        if let Some(mac) = &frame.packet.mac
            && let Some(command) = mac.command.as_ref().filter(|command| command.status == Some(ASSOCIATION_SUCCESSFUL))
        {
            self.record_address_pair(mac.dst, command.short_address);
        }
        let is_reliable = frame.packet.errors.is_empty() || frame.packet.radio.fcs == ChecksumStatus::Ok;
        match frame.layout.family {
            ProtocolFamily::Foreign(name) => {
                (self.foreign_frame_count, self.foreign_protocol) = (self.foreign_frame_count + 1, name)
            }
            ProtocolFamily::Tsch => self.is_tsch |= is_reliable,
            ProtocolFamily::Lowpan | ProtocolFamily::Unknown => {
                self.lowpan_frame_count += u64::from(frame.layout.family == ProtocolFamily::Lowpan);
                self.is_tsch |= frame.reported_asn.is_some();
            }
        }
    }

    pub(super) fn is_protocol_unknown(&self) -> bool {
        !self.is_tsch && self.lowpan_frame_count == 0 && self.foreign_frame_count == 0
    }

    /// The foreign protocol of a frame of `family` in this PAN. The majority of frames overrides a single payload.
    pub(super) fn detect_foreign_protocol(&self, family: ProtocolFamily) -> Option<&'static str> {
        match family {
            ProtocolFamily::Foreign(name) if self.is_tsch || self.foreign_frame_count >= self.lowpan_frame_count => {
                Some(name)
            }
            _ => (!self.is_tsch && self.foreign_frame_count > self.lowpan_frame_count).then_some(self.foreign_protocol),
        }
    }

    pub(super) fn find_network_number(&self, run_id: u32) -> Option<u32> {
        self.network_numbers.iter().rev().find(|(id, _)| *id == run_id).map(|(_, network)| *network)
    }

    pub(super) fn register_network(&mut self, run: NetworkRun, network: u32) {
        self.network_numbers.drain(..self.network_numbers.len().saturating_sub(MAX_NETWORK_RUNS - 1));
        self.network_numbers.push((run.id, network));
        if run.restart_of.is_some() {
            self.sixp_requests.clear();
            self.extended_addresses.clear();
        }
    }

    /// Maps a short address to its extended address, if that is known. Any other `address` is returned unchanged.
    pub(super) fn resolve_address(&self, address: Address) -> Address {
        match address {
            Address::Short(short) => self.extended_addresses.get(&short).map_or(address, |&eui| Address::Extended(eui)),
            Address::Extended(_) => address,
        }
    }

    /// Records that two addresses belong to one node, if one is short and the other is extended.
    pub(super) fn record_address_pair(&mut self, left: Option<Address>, right: Option<Address>) {
        const FIRST_RESERVED_ADDRESS: u16 = 0xfffe;
        if let (Some(Address::Short(short)), Some(Address::Extended(eui)))
        | (Some(Address::Extended(eui)), Some(Address::Short(short))) = (left, right)
            && short < FIRST_RESERVED_ADDRESS
            && (self.extended_addresses.len() < MAX_SHORT_ADDRESSES || self.extended_addresses.contains_key(&short))
        {
            self.extended_addresses.insert(short, eui);
            self.add_sender_candidate(eui);
        }
    }

    pub(super) fn add_sender_candidate(&mut self, eui: u64) {
        if self.sender_candidates.len() < MAX_SENDER_CANDIDATES && !self.sender_candidates.contains(&eui) {
            self.sender_candidates.push(eui);
        }
    }

    /// Decodes the 6P message in `content`. The format of a response depends on the preceding request.
    pub(super) fn decode_sixp(&mut self, packet: &mut Packet, content: &[u8]) {
        let Some(mac) = &packet.mac else { return };
        let (src, dst) = (mac.src.map(|src| self.resolve_address(src)), mac.dst.map(|dst| self.resolve_address(dst)));
        let request_key = |r#type| if r#type == SixpType::Response { (dst, src) } else { (src, dst) };
        packet.sixp = sixp::read_message(
            content,
            |r#type| self.sixp_requests.get(&request_key(r#type)).copied(),
            &mut packet.errors,
        );
        if let Some(sixp) = packet.sixp.as_ref().filter(|sixp| sixp.r#type == SixpType::Request) {
            if self.sixp_requests.len() >= MAX_SIXP_REQUESTS {
                self.sixp_requests.clear();
            }
            self.sixp_requests.insert((src, dst), SixpRequest { command: sixp.code, seqnum: sixp.seqnum });
        }
    }
}
