//! Extracts one site from the dissector's output, as if the session had no other.

use std::collections::{BTreeMap, VecDeque};

use dissector::{Notice, Output, Packet};

/// A packet refers only to frames among this many earlier frames of its site.
const MAX_REFERENCE_DISTANCE: usize = 1 << 16;

/// Numbers the site's frames from 1, so that they equal the record numbers of its exported capture.
pub(crate) struct SiteFilter {
    name: String,
    site: Option<u16>,
    has_other_sites: bool,
    sniffer_names: Vec<String>,
    /// The site's number for each of its networks, by the session's number.
    networks: BTreeMap<u32, u32>,
    /// The session's numbers of the site's latest frames.
    frame_numbers: VecDeque<u64>,
    frame_count: u64,
    /// Notices about a frame whose packet has not arrived, each with the session's number of that frame.
    early_notices: Vec<(u64, Notice)>,
}

impl SiteFilter {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            site: None,
            has_other_sites: false,
            sniffer_names: Vec::new(),
            networks: BTreeMap::new(),
            frame_numbers: VecDeque::new(),
            frame_count: 0,
            early_notices: Vec::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn has_site(&self) -> bool {
        self.site.is_some()
    }

    pub fn filter_outputs(&mut self, outputs: &[Output]) -> Vec<Output> {
        let mut filtered = Vec::new();
        for output in outputs {
            match output {
                Output::Packet(packet) if self.is_own_packet(packet) => {
                    filtered.push(Output::Packet(self.convert_packet(packet.clone())));
                    let notices: Vec<_> =
                        self.early_notices.extract_if(.., |(frame, _)| *frame == packet.number).collect();
                    filtered.extend(notices.into_iter().filter_map(|(_, notice)| self.convert_notice(notice)));
                }
                &Output::Time { site, time } if Some(site) == self.site => {
                    filtered.push(Output::Time { site: 0, time })
                }
                Output::Notice(notice) => filtered.extend(self.convert_notice(Notice::clone(notice))),
                _ => {}
            }
        }
        filtered
    }

    fn is_own_packet(&self, packet: &Packet) -> bool {
        match (packet.network, packet.radio.site) {
            (Some(network), _) => self.networks.contains_key(&network),
            (None, Some(site)) => Some(site) == self.site,
            (None, None) => self.has_site() && !self.has_other_sites,
        }
    }

    fn convert_packet(&mut self, mut packet: Box<Packet>) -> Box<Packet> {
        if self.frame_numbers.len() == MAX_REFERENCE_DISTANCE {
            self.frame_numbers.pop_front();
        }
        self.frame_numbers.push_back(packet.number);
        self.frame_count += 1;
        (packet.number, packet.radio.site) = (self.frame_count, None);
        packet.network = packet.network.and_then(|network| self.networks.get(&network).copied());
        let acked_frame = packet.mac.as_mut().map(|mac| &mut mac.acked_frame);
        for reference in acked_frame.into_iter().chain(packet.cojp.as_mut().map(|cojp| &mut cojp.request)) {
            *reference = reference.and_then(|frame| self.convert_frame_number(frame));
        }
        if let Some(fragment) = packet.lowpan.as_mut().and_then(|lowpan| lowpan.fragment.as_mut()) {
            fragment.frames = fragment.frames.iter().filter_map(|frame| self.convert_frame_number(*frame)).collect();
        }
        packet
    }

    fn convert_frame_number(&self, frame: u64) -> Option<u64> {
        let distance = self.frame_numbers.iter().rev().position(|known| *known == frame)?;
        Some(self.frame_count - distance as u64)
    }

    /// Returns `None` for a notice of another site, and for one that must wait for its frame.
    fn convert_notice(&mut self, mut notice: Notice) -> Option<Output> {
        if let Notice::Sniffer { site, sniffer } = &notice {
            if sniffer.site == self.name {
                self.site = Some(*site);
                self.sniffer_names.push(sniffer.name.clone());
            } else {
                self.has_other_sites = true;
            }
        }
        if let Notice::KeyLearned { frame_number, .. } | Notice::Context { frame_number: Some(frame_number), .. } =
            &mut notice
        {
            let Some(own_number) = self.convert_frame_number(*frame_number) else {
                let frame = *frame_number;
                self.early_notices.push((frame, notice));
                return None;
            };
            *frame_number = own_number;
        }
        match &mut notice {
            Notice::Network { network, site, restart_of, .. } => {
                (Some(std::mem::take(site)) == self.site).then_some(())?;
                let own_number = self.networks.len() as u32;
                self.networks.insert(std::mem::replace(network, own_number), own_number);
                *restart_of = restart_of.and_then(|previous| self.networks.get(&previous).copied());
            }
            Notice::Sniffer { site, .. }
            | Notice::Gap { site, .. }
            | Notice::Aligned { site, .. }
            | Notice::Unaligned { site, .. }
            | Notice::Late { site, .. }
            | Notice::ImpreciseTimestamps { site, .. } => (Some(std::mem::take(site)) == self.site).then_some(())?,
            Notice::Context { network, .. } => *network = *self.networks.get(network)?,
            Notice::Trailer { sniffer, .. } | Notice::MixedSniffers { sniffer } => {
                // The name of a further interface continues its agent's name after a space.
                let agent = sniffer.split(' ').next();
                self.sniffer_names.iter().find(|name| name.split(' ').next() == agent)?;
            }
            // The frames may have been of any site, but the detail names an agent.
            Notice::Rejected { detail } if self.has_other_sites => {
                "a message with frames was rejected".clone_into(detail)
            }
            Notice::Rejected { .. } | Notice::KeyLearned { .. } => {}
        }
        Some(Output::Notice(Box::new(notice)))
    }
}
