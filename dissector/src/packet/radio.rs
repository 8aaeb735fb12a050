//! The reception metadata of a frame.

use super::ChecksumStatus;
use super::reflect::record;

record! {
    pub struct Radio {
        /// The channel. Absent if the frame was received on several channels and the true one is unknown.
        channel: Option<u16> = "wpan-tap.ch_num",
        /// The result of the FCS check, computed from the frame or reported by the radio.
        fcs: ChecksumStatus = "wpan.fcs_ok",
        /// Received signal strength in dBm.
        rssi_dbm: Option<i16> = "wpan-tap.rss",
        /// Link quality indication.
        lqi: Option<u8> = "wpan-tap.lqi",
        /// The maximum error of `time_us`, as reported by the source or measured against the slot clock.
        /// Absent if it is unknown; timing is then not evaluated.
        time_uncertainty_us: Option<u32>,
        /// True if software generated the MAC header, so the header was never transmitted.
        is_synthetic: Option<bool> as "invented",
        /// True if the capture contains only the start of the frame.
        truncated: Option<bool>,
        /// In a session with several sites, the number of the site, from 0 in order of appearance.
        site: Option<u16>,
        /// The channel page, if the sniffer reports one other than 0.
        channel_page: Option<u8>,
        /// True if an earlier record contains the same transmission. No rule evaluates a duplicate.
        is_duplicate: Option<bool> as "duplicate",
    }
}
