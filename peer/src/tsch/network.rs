//! The parameters and the slot clock of the network that the node has joined.

use dissector::Packet;
use dissector::packet::{DEFAULT_TIMESLOT_TEMPLATE, Slotframe, Timeslot};
use encoder::mac::Beacon;
use frame::{Address, Duration};

use super::schedule::Schedule;
use super::to_duration;
use crate::context::Context;
use crate::profile::{HoppingSequence, TimeslotTemplate};

/// The ID with which a root announces its own timeslot template or hopping sequence.
const CUSTOM_ID: u8 = 1;
const ASN_MODULUS: u64 = 1 << 40;

pub(crate) struct SlotClock {
    /// The current slot, or the next one while the node sleeps.
    pub asn: u64,
    /// It applies from the next slot on.
    pub pending_shift: Duration,
    start_ns: i64,
    slot_length_ns: i64,
}

impl SlotClock {
    pub fn start(&self) -> Duration {
        Duration::from_micros(self.start_ns / 1000)
    }

    pub fn advance_to(&mut self, asn: u64) {
        self.start_ns += (asn - self.asn).cast_signed() * self.slot_length_ns;
        self.start_ns += std::mem::take(&mut self.pending_shift).as_micros() * 1000;
        self.asn = asn;
    }
}

pub(crate) struct Network {
    pub pan_id: u16,
    pub template: Timeslot,
    hopping_sequence: HoppingSequence,
    /// The parameters that the node's own EBs repeat.
    pub beacon: Beacon,
    pub schedule: Schedule,
    pub clock: SlotClock,
    /// `None` at the root.
    pub time_source: Option<Address>,
    /// The time of the latest frame or ACK of the time source.
    pub synchronisation_time: Duration,
}

impl Network {
    /// Starts a network as its root.
    pub fn create(context: &Context) -> Self {
        let profile = context.profile();
        let (length, [slot, channel]) = (profile.slotframe_length.get(), profile.shared_cell);
        let mut beacon = Beacon::minimal(length);
        for link in beacon.first_slotframe_mut().into_iter().flat_map(|slotframe| &mut slotframe.links) {
            (link.slot, link.channel) = (slot % length, channel);
        }
        if let Some(TimeslotTemplate(values)) = profile.timeslot_template {
            (beacon.timeslot_id, beacon.template) = (Some(CUSTOM_ID), Some(values.map(|value| value as u16)));
        }
        if profile.announce_hopping_sequence {
            (beacon.hopping_id, beacon.hopping_sequence) =
                (Some(CUSTOM_ID), Some(profile.hopping_sequence.to_channels()));
        }
        let template = profile.timeslot_template.map_or(DEFAULT_TIMESLOT_TEMPLATE, build_template);
        let mut network = Self::new(profile.pan_id, beacon, template, context);
        network.clock.asn = profile.initial_asn % ASN_MODULUS;
        network
    }

    /// Returns `None` if the EB in `packet`, which started at `frame_start`, has parameters that the node cannot use.
    pub fn join(packet: &Packet, frame_start: Duration, context: &Context) -> Option<Self> {
        let (mac, eb) = packet.mac.as_ref().zip(packet.eb.as_deref())?;
        let is_known = |id: Option<u8>, is_given: bool| is_given || id.unwrap_or(0) == 0;
        let template = eb.timeslot.unwrap_or(DEFAULT_TIMESLOT_TEMPLATE);
        let values = list_template_values(template);
        let is_usable = is_known(eb.timeslot_id, eb.timeslot.is_some())
            && is_known(eb.hopping_id, eb.hopping_sequence.is_some())
            && TimeslotTemplate::try_from(values).is_ok();
        let has_cell = |slotframe: &&Slotframe| slotframe.links.iter().any(|link| link.slot < slotframe.size);
        let minimal = Beacon::minimal(context.profile().slotframe_length.get());
        let beacon = Beacon {
            timeslot_id: eb.timeslot_id.or(minimal.timeslot_id),
            template: eb.timeslot.map(|_| values.map(|value| value as u16)),
            hopping_id: eb.hopping_id.or(minimal.hopping_id),
            hopping_sequence: eb.hopping_sequence.clone(),
            slotframes: eb
                .slotframes
                .iter()
                .flatten()
                .find(has_cell)
                .map(|first| vec![first.clone()])
                .or(minimal.slotframes),
            ..minimal
        };
        let mut network = Self::new(mac.dst_pan.or(mac.src_pan).filter(|_| is_usable)?, beacon, template, context);
        if let Some(channels) = &eb.hopping_sequence {
            network.hopping_sequence = channels.clone().try_into().ok()?;
        }
        network.time_source = Some(mac.src?);
        network.clock.asn = eb.asn?;
        network.clock.start_ns = (frame_start - to_duration(template.tx_offset_us)).as_micros() * 1000;
        Some(network)
    }

    fn new(pan_id: u16, beacon: Beacon, template: Timeslot, context: &Context) -> Self {
        let profile = context.profile();
        let slot_length_ns =
            i64::from(template.length_us) * (1_000_000 + i64::from(profile.slot_length_error_ppm)) / 1000;
        Self {
            pan_id,
            template,
            hopping_sequence: profile.hopping_sequence.clone(),
            schedule: Schedule::new(beacon.slotframes.iter().flatten().next(), context),
            beacon,
            clock: SlotClock { asn: 0, pending_shift: Duration::ZERO, start_ns: 0, slot_length_ns },
            time_source: None,
            synchronisation_time: context.now,
        }
    }

    pub fn compute_channel(&self, channel_offset: u16) -> u16 {
        self.hopping_sequence.get_channel(self.clock.asn + u64::from(channel_offset))
    }

    pub fn slotframe_duration(&self) -> Duration {
        to_duration(self.template.length_us) * i64::from(self.schedule.length)
    }

    /// Delays the slots by `correction` if `neighbour` is the time source.
    pub fn synchronise(&mut self, neighbour: Address, correction: Duration, context: &Context) {
        if self.time_source == Some(neighbour) {
            self.clock.start_ns += correction.as_micros() * 1000;
            self.synchronisation_time = context.now;
        }
    }
}

fn build_template(TimeslotTemplate(values): TimeslotTemplate) -> Timeslot {
    let [cca_offset_us, cca_us, tx_offset_us, rx_offset_us, rx_ack_delay_us, tx_ack_delay_us, rest @ ..] = values;
    let [rx_wait_us, ack_wait_us, turnaround_us, max_ack_us, max_tx_us, length_us] = rest;
    Timeslot {
        cca_offset_us,
        cca_us,
        tx_offset_us,
        rx_offset_us,
        rx_ack_delay_us,
        tx_ack_delay_us,
        rx_wait_us,
        ack_wait_us,
        turnaround_us,
        max_ack_us,
        max_tx_us,
        length_us,
    }
}

/// The values in the order of the Timeslot IE.
fn list_template_values(template: Timeslot) -> [u32; 12] {
    [
        template.cca_offset_us,
        template.cca_us,
        template.tx_offset_us,
        template.rx_offset_us,
        template.rx_ack_delay_us,
        template.tx_ack_delay_us,
        template.rx_wait_us,
        template.ack_wait_us,
        template.turnaround_us,
        template.max_ack_us,
        template.max_tx_us,
        template.length_us,
    ]
}
