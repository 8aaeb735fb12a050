//! Bursts with the Frame Pending bit.

use trace::{A, B, Trace, TraceResult};

use crate::fixtures::link_layer::build_network;

const POSITION: &str = "burst.next-slot-same-channel";
const ANNOUNCED: &str = "burst.announced-by-frame-pending";
const RECEIVER_LISTENS: &str = "burst.receiver-listens";
const SENDER_CONTINUES: &str = "burst.sender-continues";

#[derive(Clone, Copy)]
struct Burst {
    has_pending_bit: bool,
    slot_count: u64,
    channel: u16,
    is_acked: bool,
}

const FIRST_CHANNEL: u16 = 15;
const CONFORMING: Burst = Burst { has_pending_bit: true, slot_count: 1, channel: FIRST_CHANNEL, is_acked: true };
const FAILING: Burst = Burst { is_acked: false, ..CONFORMING };

/// `B` sends 14 pairs of frames to `A`. `select_burst` describes the pair with each index.
fn evaluate_bursts(select_burst: impl Fn(u8) -> Burst) -> TraceResult {
    let mut trace = build_network();
    let slotframe_length = u64::from(trace.slotframe_length);
    let first_asn = (trace.first_asn / slotframe_length + 100) * slotframe_length + 2;
    for index in 0..14 {
        let (burst, asn) = (select_burst(index), first_asn + 4 * slotframe_length * u64::from(index));
        let mut first = trace.data(B, A, [0, index]).at_asn(asn, 0).channel(FIRST_CHANNEL);
        if burst.has_pending_bit {
            first = first.patch_bytes(|bytes| bytes[0] |= 0x10);
        }
        first.acked().channel(FIRST_CHANNEL);
        let second = trace.data(B, A, [1, index]).at_asn(asn + burst.slot_count, 0).channel(burst.channel);
        if burst.is_acked {
            second.acked().channel(burst.channel);
        } else {
            trace.retransmit().cell(0, 0).acked();
        }
        trace.eb(A);
    }
    trace.evaluate()
}

#[test]
fn a_burst_in_the_next_slot_on_the_same_channel_passes() {
    evaluate_bursts(|_| CONFORMING).assert_pass(POSITION).assert_pass(ANNOUNCED).assert_pass(RECEIVER_LISTENS);
}

#[test]
fn a_burst_on_another_channel_or_in_a_later_slot_is_a_violation() {
    for burst in [Burst { channel: 20, ..FAILING }, Burst { slot_count: 2, ..FAILING }] {
        evaluate_bursts(|_| burst).assert_violation(POSITION, B).assert_no_violation(RECEIVER_LISTENS);
    }
}

#[test]
fn a_burst_without_frame_pending_is_a_violation() {
    let result = evaluate_bursts(|_| Burst { has_pending_bit: false, ..FAILING });
    result.assert_violation(ANNOUNCED, B).assert_no_violation(RECEIVER_LISTENS);
}

#[test]
fn a_receiver_that_acknowledges_no_burst_is_reported() {
    evaluate_bursts(|_| FAILING).assert_violation(RECEIVER_LISTENS, A).assert_pass(POSITION);
}

#[test]
fn frame_loss_in_bursts_causes_no_violation() {
    evaluate_bursts(|index| Burst { is_acked: index == 2, ..CONFORMING }).assert_no_violation(RECEIVER_LISTENS);
}

#[test]
fn a_cell_in_the_next_slot_may_have_another_channel() {
    evaluate_bursts(|index| Burst { channel: 20, is_acked: index == 0, ..CONFORMING }).assert_no_violation(POSITION);
}

/// `B` sends 14 pairs of frames to `A` in the minimal cell. The first of each pair has Frame Pending.
fn evaluate_unused_slots(add_other_frames: fn(&mut Trace)) -> TraceResult {
    let mut trace = build_network();
    for index in 0..14 {
        add_other_frames(&mut trace);
        trace.data(B, A, [0, index]).patch_bytes(|bytes| bytes[0] |= 0x10).acked();
        trace.data(B, A, [1, index]).acked();
    }
    trace.evaluate()
}

#[test]
fn a_sender_that_never_uses_the_slot_after_frame_pending_is_reported() {
    evaluate_unused_slots(|_| {}).assert_violation(SENDER_CONTINUES, B);
    evaluate_bursts(|_| CONFORMING).assert_pass(SENDER_CONTINUES);
}

#[test]
fn the_slot_after_frame_pending_may_be_scheduled_if_the_network_uses_other_cells() {
    evaluate_unused_slots(|trace| _ = trace.keep_alive(A, B).cell(1, 0).acked()).assert_no_violation(SENDER_CONTINUES);
}
