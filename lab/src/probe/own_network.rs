//! Learns the parameters of the network that the device starts as a root. Many devices join no other.

use std::fs::File;
use std::io;
use std::num::NonZeroU16;

use dissector::{DissectorConfig, FrameReceiver};
use frame::{CaptureReader, Event};
use peer::{BuiltInProfile, HoppingSequence, Profile};
use tests_engine::test_cases::DevicePosition;
use tests_engine::yaml::YamlSource;

use super::baseline::BASELINE_DIRECTORY;
use super::network::NetworkPlan;
use super::{ProbeError, Prober};
use crate::runtime::CAPTURE_FILE;

const MAX_INFERRED_SLOTFRAME_LENGTH: u16 = 1000;
/// With fewer EBs, their intervals may have a common divisor by chance.
const MIN_EB_COUNT: usize = 10;
/// The EBs that are observed determine a hopping sequence of up to this many channels.
const MAX_INFERRED_CHANNEL_COUNT: u64 = 4;

struct ObservedEb {
    pan_id: u16,
    asn: u64,
    channel: u16,
    /// The length of the announced slotframe, and the channel offset of its first cell.
    slotframe: Option<(u16, u16)>,
}

impl ObservedEb {
    fn compute_hopping_index(&self) -> u64 {
        self.asn + u64::from(self.slotframe.map_or(0, |(_, channel_offset)| channel_offset))
    }
}

pub(super) struct OwnNetwork(Vec<ObservedEb>);

impl Prober<'_> {
    /// Returns `None` if the device sends no EB.
    pub(super) fn observe_own_network(&self) -> Result<Option<OwnNetwork>, ProbeError> {
        let test = YamlSource::new("the device's EBs", include_str!("../../probes/setup/own-network.yaml"));
        let profile = &Profile::default();
        let plan = NetworkPlan::new(DevicePosition::Root, profile, BASELINE_DIRECTORY);
        let run = self.run_network(&NetworkPlan { has_setup: false, test: Some(&test), ..plan })?;
        let file = File::open(self.output_directory.join(BASELINE_DIRECTORY).join(CAPTURE_FILE))?;
        let mut receiver = FrameReceiver::new(&DissectorConfig::default());
        let ebs = CaptureReader::new(file).map_err(io::Error::other)?.filter_map(|event| {
            let Event::Frame(frame) = event else { return None };
            let packet = receiver.decode_frame(frame.mac_frame(), None, None).packet;
            let (mac, eb) = packet.mac.filter(|mac| mac.src == Some(run.device_address)).zip(packet.eb)?;
            let slotframe = eb.slotframes.iter().flatten().next();
            let slotframe = slotframe.map(|first| (first.size, first.links.first().map_or(0, |link| link.channel)));
            Some(ObservedEb { pan_id: mac.dst_pan.or(mac.src_pan)?, asn: eb.asn?, channel: frame.channel?, slotframe })
        });
        Ok(Some(OwnNetwork(ebs.collect())).filter(|network| !network.0.is_empty()))
    }
}

impl OwnNetwork {
    pub fn has_hopping_sequence(&self, sequence: &HoppingSequence) -> bool {
        self.0.iter().all(|eb| sequence.get_channel(eb.compute_hopping_index()) == eb.channel)
    }

    pub fn adapt_profile(&self, profile: &mut Profile) {
        profile.pan_id = self.0.first().map_or(profile.pan_id, |eb| eb.pan_id);
        profile.slotframe_length = self.find_slotframe_length().unwrap_or(profile.slotframe_length);
        let known_sequences = BuiltInProfile::NAMES.map(|(_, built_in)| built_in.to_profile().hopping_sequence);
        let short_sequences = (1..=MAX_INFERRED_CHANNEL_COUNT).filter_map(|length| self.infer_hopping_sequence(length));
        let mut candidates =
            [profile.hopping_sequence.clone()].into_iter().chain(known_sequences).chain(short_sequences);
        if let Some(sequence) = candidates.find(|sequence| self.has_hopping_sequence(sequence)) {
            profile.hopping_sequence = sequence;
        }
    }

    /// Without an announced slotframe, its length is the largest that puts every EB in the same cell.
    fn find_slotframe_length(&self) -> Option<NonZeroU16> {
        let first = self.0.first()?;
        let has_one_cell =
            |length: &u16| self.0.iter().all(|eb| eb.asn.abs_diff(first.asn).is_multiple_of((*length).into()));
        let infer_length =
            || (1..=MAX_INFERRED_SLOTFRAME_LENGTH).rfind(has_one_cell).filter(|_| self.0.len() >= MIN_EB_COUNT);
        NonZeroU16::new(first.slotframe.map(|(length, _)| length).or_else(infer_length)?)
    }

    /// Returns `None` unless each of the `length` positions has an EB.
    fn infer_hopping_sequence(&self, length: u64) -> Option<HoppingSequence> {
        let find_channel = |index| Some(self.0.iter().find(|eb| eb.compute_hopping_index() % length == index)?.channel);
        (0..length).map(find_channel).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}
