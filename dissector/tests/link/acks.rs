//! The frame that an ACK acknowledges, and the sender of the ACK.

use dissector::Address::Short;
use frame::Frame;
use trace::{A, B, C, D, Trace};

use crate::support::*;

#[test]
fn an_ack_without_a_source_is_attributed_to_the_destination_of_its_frame() {
    let mut trace = Trace::tsch();
    let frame_number = trace.keep_alive(B, A).frame_number();
    trace.ack().src(None);
    let ack = dissect_last_packet(&trace);
    assert_eq!((get_mac(&ack).acked_frame, ack.sender()), (Some(frame_number), Some(A)));
}

#[test]
fn an_ack_with_a_wrong_sequence_number_channel_or_delay_is_still_paired() {
    let mut trace = Trace::tsch();
    trace.keep_alive(B, A).acked().seq(200);
    trace.keep_alive(B, A).acked().channel(1);
    trace.keep_alive(B, A).acked().time_offset_us(8000);
    for ack in dissect_trace(&trace).iter().filter(|packet| get_mac(packet).nack.is_some()) {
        assert_eq!(get_mac(ack).acked_frame, Some(ack.number - 1));
    }
}

#[test]
fn the_ack_of_an_uncaptured_retransmission_is_unpaired_but_has_an_asn() {
    let mut trace = Trace::tsch();
    trace.keep_alive(B, A).acked().not_captured();
    trace.retransmit().not_captured().acked().src(None);
    let ack = dissect_last_packet(&trace);
    assert_eq!(
        (get_mac(&ack).acked_frame, ack.sender(), ack.asn()),
        (None, None, *compute_expected_asns(&trace).last().unwrap())
    );
}

/// Two exchanges in one slot, with equal sequence numbers and ACKs without addresses.
fn build_concurrent_exchanges() -> Vec<Frame> {
    let build_exchange = |source, destination, offset| {
        let mut trace = Trace::tsch();
        trace.keep_alive(source, destination).cell(3, offset).seq(5).acked().src(None).dst(None).pan_ids(None, None);
        trace.frames()
    };
    combine_captures([build_exchange(B, A, 1), build_exchange(D, C, 2).split_off(8)])
}

#[test]
fn exchanges_in_one_slot_are_paired_only_if_channels_distinguish_them() {
    let collect_senders = |frames| dissect_frames(frames)[10..].iter().map(|ack| ack.sender()).collect::<Vec<_>>();
    assert_eq!(collect_senders(build_concurrent_exchanges()), [Some(A), Some(C)]);
    assert_eq!(
        collect_senders(
            build_concurrent_exchanges().into_iter().map(|frame| Frame { channel: None, ..frame }).collect()
        ),
        [None, None]
    );
}

#[test]
fn an_ack_resolves_a_short_address() {
    let mut trace = Trace::tsch();
    trace.keep_alive(B, Short(1)).acked().src(A);
    trace.keep_alive(A, B).src(Short(1));
    assert_eq!(dissect_last_packet(&trace).sender(), Some(A));
}

#[test]
fn an_association_response_resolves_a_short_address() {
    let response = parse_hex_frame("63 cc 07 cdab 0200000000000002 0100000000000002 02 3412 00");
    let packets = dissect_frames(combine_captures([vec![response, parse_hex_frame("41 88 08 cdab 0000 3412 7a333b")]]));
    assert_eq!(packets[1].sender(), Some(B));
}
