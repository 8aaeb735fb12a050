//! The frame formats of IEEE 802.15.4, with or without TSCH.

use dissector::Address;
use dissector::packet::{DEFAULT_TIMESLOT_TEMPLATE, FrameType, Layer, Mac};

use crate::findings::violation;
use crate::model::link::{CHANNELS_2450, MAX_OQPSK_FRAME_LENGTH};
use crate::model::{ObservedFrame, PerNode};
use crate::rules::attribution::{Attribution, Subject};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;

rules! {
    HEADER: Must Direct "mac.header-well-formed" "IEEE 802.15.4-2015 §7.2, §9.4"
        "The MAC header and the security header contain no reserved value and have consistent lengths."
        (cause: Text, offset);
    IES: Must Direct "mac.ies-well-formed" "IEEE 802.15.4-2015 §7.4"
        "IEs have the correct lengths, order and termination IEs." (cause: Text, offset);
    PAN_FIELDS: Must Direct "mac.pan-id-compression" "IEEE 802.15.4-2015 §7.2.1.5"
        "A version 2 header has the PAN ID fields that Table 7-2 specifies for its PAN ID Compression bit."
        (edition: Text);
    PAN: Must Direct "mac.pan-id-of-network" "IEEE 802.15.4-2015 §6.7.2"
        "The destination PAN ID is the PAN ID of the sender's network or the broadcast PAN ID." (observed, expected);
    BROADCAST: Must Direct "mac.broadcast-requests-no-ack" "IEEE 802.15.4-2015 §6.7.4"
        "Beacons, ACKs and broadcast frames do not request an ACK." (frame_type: Text);
    LENGTH: Must Direct "mac.frame-fits-phy" "IEEE 802.15.4-2015 §11.3"
        "On the 2.4 GHz O-QPSK PHY a frame has at most 127 bytes." (observed, expected);
}

const BROADCAST_PAN_ID: u16 = 0xffff;
const FCS_LENGTH: usize = 2;

/// Returns whether the other rules can rely on the header fields of `mac`.
pub(super) fn check_decoding(observed: &ObservedFrame<'_>, mac: &Mac, context: &mut RuleContext<'_>) -> bool {
    let packet = observed.packet;
    if matches!(mac.r#type, FrameType::Fragment | FrameType::Extended) {
        context.skip_check(&HEADER, "fragment frames and extended frames are not decoded");
        return false;
    }
    let subject = observed.sender.map_or(Subject::Network, Subject::Node);
    let Some(error) = packet.errors.iter().find(|error| matches!(error.layer, Layer::Mac | Layer::Ie)) else {
        context.record_pass(&HEADER, subject);
        if !mac.header_ies.is_empty() {
            context.record_pass(&IES, subject);
        }
        return true;
    };
    let rule = if error.layer == Layer::Mac { &HEADER } else { &IES };
    if packet.radio.truncated.is_some() {
        context.skip_check(rule, "the capture truncated the frame");
    } else {
        let attribution = Attribution::new(subject, packet)
            .with_alternative(observed.sender.is_none(), "the sender of the frame is unknown");
        context.check_direct(rule, attribution, false, || {
            violation!(
                "frame is malformed at byte {offset}: {cause}",
                cause = error.message.clone(),
                offset = error.offset
            )
        });
    }
    error.layer == Layer::Ie
}

#[derive(Default)]
pub(super) struct FormatRules {
    /// Whether each node has sent a captured frame to the network's PAN ID.
    uses_network_pan: PerNode<bool>,
    /// The number of nodes for which `uses_network_pan` is true.
    pan_member_count: u32,
}

impl FormatRules {
    pub fn observe_frame(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let mac = view.mac;
        if mac.version == 2 {
            context.check_direct(&PAN_FIELDS, view.attribution(), mac.header_edition.is_none(), || {
                violation!(
                    "PAN ID fields follow IEEE {edition}; expected the fields of IEEE 802.15.4-2015 Table 7-2",
                    edition = mac.header_edition.map(|edition| edition.name())
                )
            });
        }
        self.check_destination_pan(view, context);
        if matches!(mac.r#type, FrameType::Beacon | FrameType::Ack) || mac.dst == Some(Address::BROADCAST) {
            context.check_direct(&BROADCAST, view.attribution(), !mac.ack_request, || {
                violation!(
                    "AR bit is 1 in a frame of type {frame_type}; expected 0 (beacons, ACKs and broadcasts are not \
                     acknowledged)",
                    frame_type = mac.r#type.name()
                )
            });
        }
        check_frame_length(view, context);
    }

    /// The network's PAN ID comes from the first captured frame, which can itself be wrong. A violation therefore
    /// requires two nodes that use that PAN ID.
    fn check_destination_pan(&mut self, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
        let network_pan = view.network.pan.filter(|network_pan| *network_pan != BROADCAST_PAN_ID);
        let Some((observed, expected)) = view.mac.dst_pan.zip(network_pan) else { return };
        let is_member = self.uses_network_pan.entry(view.sender);
        let is_satisfied = observed == expected || observed == BROADCAST_PAN_ID || view.mac.src_pan == Some(expected);
        self.pan_member_count += u32::from(observed == expected && !std::mem::replace(is_member, true));
        if !is_satisfied && self.pan_member_count < 2 {
            return context.skip_check(&PAN, "fewer than two nodes confirm the network's PAN ID");
        }
        context.check_direct(&PAN, view.attribution(), is_satisfied, || {
            violation!(
                "destination PAN ID is {observed:#06x}; expected {expected:#06x} (the network's PAN ID)",
                observed,
                expected
            )
        });
    }
}

/// Other PHYs use the same channel numbers, but none of them uses the default timeslot template.
fn check_frame_length(view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (length, radio) = (view.packet.raw.len(), &view.packet.radio);
    let is_satisfied = length <= MAX_OQPSK_FRAME_LENGTH;
    let is_oqpsk = || {
        radio.channel.is_some_and(|channel| CHANNELS_2450.contains(&channel))
            && radio.channel_page.is_none()
            && view.link.may_use_2450_mhz_band()
            && view.link.template() == Some(&DEFAULT_TIMESLOT_TEMPLATE)
    };
    if !is_satisfied && !is_oqpsk() {
        return context.skip_check(&LENGTH, "the network may use a PHY with longer frames");
    }
    context.check_direct(&LENGTH, view.attribution(), is_satisfied, || {
        violation!(
            "frame length with FCS is {observed} bytes; expected at most {expected}",
            observed = length + FCS_LENGTH,
            expected = MAX_OQPSK_FRAME_LENGTH + FCS_LENGTH
        )
    });
}
