//! A sniffer that does not receive one channel loses complete exchanges. The only evidence is the absence of frames on
//! that channel.

use dissector::{Notice, Output};
use frame::{Frame, Gap, GapCause};
use trace::sixp::{count, count_response};
use trace::{A, B, DEFAULT_HOPPING_SEQUENCE, E, Trace, TraceResult};

use crate::fixtures::scheduling::{build_lossless_network, build_network_with_cells};

const RULE: &str = "sixp.seqnum-steps-by-one";
const LOST_CHANNEL: u16 = 21;

/// After `eb_count` EBs, `B` uses SeqNum 1, 2 and 3. The second transaction is on `LOST_CHANNEL`.
fn build_three_transactions(slotframe_length: u16, eb_count: usize) -> Trace {
    let mut trace = Trace::with_slotframe(slotframe_length);
    for _ in 0..24 {
        trace.keep_alive(E, A).acked();
    }
    trace.send_ebs(A, eb_count);
    for (seqnum, channel) in [(1, DEFAULT_HOPPING_SEQUENCE[0]), (2, LOST_CHANNEL), (3, DEFAULT_HOPPING_SEQUENCE[0])] {
        trace.ietf_ie(B, A, count(seqnum)).channel(channel).acked();
        trace.ietf_ie(A, B, count_response(seqnum, 0)).channel(channel).acked();
    }
    trace
}

/// Evaluates `trace` without the frames on `LOST_CHANNEL` that follow `last_captured_frame`.
fn evaluate_with_channel_loss(last_captured_frame: u64, trace: &Trace, records_channels: bool) -> TraceResult {
    let captured = trace
        .frames()
        .into_iter()
        .filter(|frame| frame.number <= last_captured_frame || frame.channel != Some(LOST_CHANNEL));
    let recorded = captured.map(|frame| Frame { channel: frame.channel.filter(|_| records_channels), ..frame });
    TraceResult::from_frames(recorded.collect(), &trace.settings, Default::default())
}

#[test]
fn a_violation_requires_captured_frames_on_every_channel() {
    for records_channels in [true, false] {
        let trace = build_three_transactions(11, 100);
        evaluate_with_channel_loss(u64::MAX, &trace, records_channels).assert_pass(RULE);
        evaluate_with_channel_loss(0, &trace, records_channels).assert_no_violation(RULE);
    }
}

#[test]
fn a_shared_cell_on_a_single_channel_does_not_prove_coverage_of_other_channels() {
    evaluate_with_channel_loss(0, &build_three_transactions(16, 200), true).assert_no_violation(RULE);
}

#[test]
fn a_sniffer_radio_failure_is_detected() {
    for records_channels in [true, false] {
        evaluate_with_channel_loss(300, &build_three_transactions(11, 1000), records_channels)
            .assert_no_violation(RULE);
    }
}

#[test]
fn dropped_or_late_frames_may_contain_a_transaction() {
    let mut trace = build_network_with_cells();
    let last_frame_before_gap = trace.last_frame_number();
    // Without a sequence number, only the notice shows that frames are missing.
    trace.ietf_ie(B, A, count(2)).seq(None).acked();
    trace.ietf_ie(A, B, count_response(2, 2)).acked();
    trace.evaluate().assert_violation(RULE, B);
    let gap = Gap { cause: GapCause::Dropped, frame_count: Some(4), detail: String::new() };
    let sniffer = String::new;
    for notice in
        [Notice::Gap { site: 0, sniffer: sniffer(), gap }, Notice::Late { site: 0, sniffer: sniffer(), frame_count: 4 }]
    {
        let mut outputs = trace.dissect();
        let index = outputs
            .iter()
            .position(|output| matches!(output, Output::Packet(packet) if packet.number > last_frame_before_gap));
        outputs.insert(index.unwrap(), Output::Notice(Box::new(notice)));
        TraceResult::from_outputs(outputs, &trace.settings, Default::default()).assert_no_violation(RULE);
    }
}

#[test]
fn an_uncaptured_sequence_number_may_belong_to_a_transaction() {
    let evaluate = |sequence_numbers: &[u8]| {
        let mut trace = build_network_with_cells();
        sequence_numbers.iter().for_each(|seq| _ = trace.keep_alive(B, A).seq(*seq).acked());
        trace.ietf_ie(B, A, count(2)).seq(sequence_numbers.iter().max().map(|highest| highest + 1)).acked();
        trace.evaluate()
    };
    evaluate(&[100, 101, 102]).assert_violation(RULE, B);
    evaluate(&[100, 102]).assert_no_violation(RULE);
    // Frame 101 was only delayed in a queue.
    evaluate(&[100, 102, 101]).assert_violation(RULE, B);
}

#[test]
fn a_node_that_always_skips_sequence_numbers_is_still_evaluated() {
    let mut trace = build_lossless_network();
    (0..4).for_each(|index| _ = trace.keep_alive(B, A).seq(2 * index).acked());
    trace.idle_seconds(11);
    for (seq, seqnum) in [(8, 1), (10, 3)] {
        trace.ietf_ie(B, A, count(seqnum)).seq(seq).acked();
        trace.ietf_ie(A, B, count_response(seqnum, 0)).acked();
    }
    trace.evaluate().assert_violation(RULE, B);
}

#[test]
fn consecutive_sequence_numbers_exclude_a_missed_transaction_despite_loss() {
    let mut trace = build_network_with_cells();
    trace.keep_alive(E, A).not_captured().acked();
    trace.sixp_transaction(B, A, count(2), count_response(2, 2));
    trace.evaluate().assert_violation(RULE, B);
}

#[test]
fn a_response_after_a_missed_exchange_is_not_paired_with_the_earlier_request() {
    let mut trace = build_network_with_cells();
    trace.ietf_ie(B, A, count(1)).acked();
    trace.ietf_ie(A, B, count_response(1, 2)).not_captured().acked().not_captured();
    trace.idle_seconds(3);
    trace.ietf_ie(B, A, count(2)).not_captured().acked().not_captured();
    trace.ietf_ie(A, B, count_response(2, 2)).acked();
    trace.evaluate().assert_no_violation("sixp.answer-seqnum");
}
