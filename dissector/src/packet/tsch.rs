//! The fields of the slot clock and of Enhanced Beacons.

use super::Bytes;
use super::reflect::{InlineList, record};

record! {
    pub struct Tsch {
        /// The inferred ASN of the slot in which the frame was sent. Absent if it is uncertain.
        asn: Option<u64> = "wpan-tap.asn",
        /// The frame's timestamp minus the nominal transmission time in that slot, in microseconds.
        offset_us: Option<i32>,
        /// In an EB, the measured slot length in nanoseconds.
        slot_length_ns: Option<u32>,
    }

    pub struct Eb {
        /// The ASN in the Synchronization IE.
        asn: Option<u64> = "wpan.tsch.asn",
        /// The Join Metric in the Synchronization IE.
        join_metric: Option<u8> = "wpan.tsch.join_metric",
        /// The template ID in the Timeslot IE.
        timeslot_id: Option<u8> = "wpan.tsch.timeslot.id",
        /// The timeslot template, if the Timeslot IE contains it.
        timeslot: Option<Timeslot>,
        /// The sequence ID in the Channel Hopping IE.
        hopping_id: Option<u8> = "wpan.tsch.hopping_sequence_id",
        /// The hopping sequence, if the Channel Hopping IE contains it.
        hopping_sequence: Option<Vec<u16>>,
        /// The slotframes in the Slotframe and Link IE. Absent if the EB does not have that IE.
        slotframes: Option<InlineList<Slotframe, 1>>,
        /// The Join-Info IE (RFC 9032).
        join_info: Option<JoinInfo>,
    }

    /// A timeslot template, in microseconds.
    #[derive(Copy)]
    pub struct Timeslot {
        /// macTsCcaOffset.
        cca_offset_us: u32 = "wpan.tsch.timeslot.cca_offset",
        /// macTsCca.
        cca_us: u32 = "wpan.tsch.timeslot.cca",
        /// macTsTxOffset.
        tx_offset_us: u32 = "wpan.tsch.timeslot.tx_offset",
        /// macTsRxOffset.
        rx_offset_us: u32 = "wpan.tsch.timeslot.rx_offset",
        /// macTsRxAckDelay.
        rx_ack_delay_us: u32 = "wpan.tsch.timeslot.rx_ack_delay",
        /// macTsTxAckDelay.
        tx_ack_delay_us: u32 = "wpan.tsch.timeslot.tx_ack_delay",
        /// macTsRxWait.
        rx_wait_us: u32 = "wpan.tsch.timeslot.rx_wait",
        /// macTsAckWait.
        ack_wait_us: u32 = "wpan.tsch.timeslot.ack_wait",
        /// macTsRxTx.
        turnaround_us: u32 = "wpan.tsch.timeslot.turnaround",
        /// macTsMaxAck.
        max_ack_us: u32 = "wpan.tsch.timeslot.max_ack",
        /// macTsMaxTx.
        max_tx_us: u32 = "wpan.tsch.timeslot.max_tx",
        /// macTsTimeslotLength.
        length_us: u32 = "wpan.tsch.timeslot.length",
    }

    pub struct Slotframe {
        /// The slotframe handle.
        handle: u8 = "wpan.tsch.slotframe_handle",
        /// The length in slots.
        size: u16 = "wpan.tsch.slotframe_size",
        /// The advertised links.
        links: InlineList<SlotframeLink, 2>,
    }

    #[derive(Copy)]
    pub struct SlotframeLink {
        /// The slot offset.
        slot: u16 = "wpan.tsch.link_timeslot",
        /// The channel offset.
        channel: u16 = "wpan.tsch.channel_offset",
        /// The link options: 1 transmit, 2 receive, 4 shared, 8 timekeeping, 16 priority.
        options: u8 = "wpan.tsch.link_options",
    }

    pub struct JoinInfo {
        /// The R flag: the sender acts as a router for hosts.
        router: bool,
        /// The reserved bits.
        reserved: u8,
        /// The proxy priority; 0x7f means that the sender must not be used as a join proxy.
        proxy_priority: u8,
        /// The rank priority.
        rank_priority: u16,
        /// The PAN priority.
        pan_priority: u8,
        /// The join proxy's interface identifier.
        proxy_iid: Option<Bytes>,
        /// The network ID.
        network_id: Bytes,
    }
}

/// Template 0 on the 2.4 GHz O-QPSK PHY (IEEE 802.15.4-2015 §8.4.2.2.3).
pub const DEFAULT_TIMESLOT_TEMPLATE: Timeslot = Timeslot {
    cca_offset_us: 1800,
    cca_us: 128,
    tx_offset_us: 2120,
    rx_offset_us: 1020,
    rx_ack_delay_us: 800,
    tx_ack_delay_us: 1000,
    rx_wait_us: 2200,
    ack_wait_us: 400,
    turnaround_us: 192,
    max_ack_us: 2400,
    max_tx_us: 4256,
    length_us: 10_000,
};

/// Hopping sequence 0 on the same PHY (IEEE 802.15.4-2015 §6.2.10).
pub const DEFAULT_HOPPING_SEQUENCE: [u16; 16] = [16, 17, 23, 18, 26, 15, 25, 22, 19, 11, 12, 13, 24, 14, 20, 21];
