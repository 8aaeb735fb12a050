//! A 6P request gets a response, and the response of a three-step transaction a confirmation (RFC 8480 §3.1).

use dissector::packet::{Layer, Sixp, SixpCode, SixpType};
use frame::Timestamp;

use super::message::has_assigned_sub_id;
use crate::capture_quality::CoverageQuery;
use crate::findings::{ASSUMPTIONS, CoverageLevel, FindingValue, violation};
use crate::model::schedule::{Transaction, TransactionStage};
use crate::model::{LinkModel, NodeId};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::rules::trigger::Trigger;

rules! {
    RESPONSE_TYPE: Must Repeated(Twice) "sixp.response-has-response-type" "RFC 8480 §3.1, §3.2.2"
        "The reply to a 6P request has the type RESPONSE, not CONFIRMATION." (command: Text);
    ANSWERED: Must Obligation(Lossless, Clustered) "sixp.request-answered" "RFC 8480 §3.3, §3.4"
        "A node that acknowledges 6P requests sends responses to them."
        (request_count, elapsed_us, command: Text, peer: Address);
    CONFIRMED: Must Obligation(Lossless, Clustered) "sixp.response-confirmed" "RFC 8480 §3.1.2"
        "In a three-step transaction, a requester that acknowledges the response sends a confirmation."
        (command: Text, peer: Address);
}

/// Observes the first attempt of each frame, because a malformed response is also a response.
pub(in crate::rules) fn observe_frame(view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let packet = view.packet;
    if packet.sixp.is_none() && !packet.errors.iter().any(|error| error.layer == Layer::Sixp) {
        return;
    }
    if let Some(message) = packet.sixp.as_deref().filter(|message| message.r#type == SixpType::Confirmation) {
        check_confirmation_type(message, view, context);
    }
    let Some(step) = view.network.schedule.current_step() else {
        for rule in [&ANSWERED, &CONFIRMED] {
            context.discard_requests(rule, view.sender, &[]);
        }
        return;
    };
    let transaction = step.transaction;
    let class = [("command", FindingValue::from(transaction.command().name()))];
    match step.stage {
        TransactionStage::Request => expect_response(transaction, view, context),
        TransactionStage::Response => {
            context.record_response(&ANSWERED, view.sender, &class);
            context.record_weak_pass(&RESPONSE_TYPE, view.sender);
            expect_confirmation(transaction, view, context);
        }
        TransactionStage::SecondResponse => context.discard_requests(&ANSWERED, view.sender, &[]),
        TransactionStage::Confirmation => context.record_response(&CONFIRMED, view.sender, &class),
    }
}

/// Reports a confirmation that has the SeqNum of a request to its sender, and not that of a request of its sender.
fn check_confirmation_type(message: &Sixp, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let Some(pair) = view.observed.receiver.and_then(|peer| view.network.schedule.pair(view.sender, peer)) else {
        return;
    };
    let has_seqnum = |transaction: &&Transaction| transaction.request.sixp.seqnum == message.seqnum;
    let unanswered = pair.transactions.back().filter(has_seqnum).filter(|newest| {
        newest.responder == view.sender
            && newest.response.is_none()
            && view.packet.time - newest.request.sent_time <= ASSUMPTIONS.max_response_delay
    });
    let has_own_request = pair.transactions.iter().filter(has_seqnum).any(|other| other.requester == view.sender);
    let Some(transaction) = unanswered.filter(|_| !has_own_request) else { return };
    let query = CoverageQuery::since(view.packet.time - ASSUMPTIONS.max_queue_delay).sent_by(view.sender);
    if context.require_coverage(&RESPONSE_TYPE, query, CoverageLevel::Gapless) {
        context.check_repeated(&RESPONSE_TYPE, view.attribution(), false, || {
            violation!(
                "6P type is confirmation; expected response (the {command} request in frame {request} has this SeqNum)",
                command = transaction.command().name(); request = transaction.request.frame
            )
        });
    }
}

fn expect_response(transaction: &Transaction, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (request, responder, timeout) = (&transaction.request, transaction.responder, ASSUMPTIONS.max_queue_delay);
    let Some(trigger) = Trigger::from_request(view.observed, timeout) else { return };
    if transaction.may_be_duplicate {
        return context.skip_check(&ANSWERED, "the request repeats a SeqNum, so it may be ignored as a duplicate");
    }
    if !request.is_well_formed || (view.link.activity(responder).has_keys && view.mac.security.is_none()) {
        return context.skip_check(&ANSWERED, "the request is malformed or unsecured, so the node may drop it");
    }
    let mut transactions = view.network.schedule.neighbour_pairs(responder).flat_map(|(_, pair)| &pair.transactions);
    let accepts_sub_id = has_assigned_sub_id(&request.sixp)
        || transactions.any(|other| other.requester == responder || other.response.is_some());
    let alternative = (!accepts_sub_id).then_some("the responder need not accept the sub-ID of the requests");
    let request_count = context.count_unanswered_requests(&ANSWERED, responder) + 1;
    context.expect_reaction(&ANSWERED, Trigger { alternative, ..trigger.with_key(request.frame) }, || {
        violation!(
            "6P {command} request from {peer} is acknowledged and gets no response; expected a response",
            command = transaction.command().name(),
            peer = view.link.address(view.sender),
            request_count,
            elapsed_us = timeout.as_micros(),
        )
    });
}

fn expect_confirmation(transaction: &Transaction, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let Some(response) = transaction.response.as_ref().filter(|_| transaction.final_message().is_none()) else {
        return;
    };
    // The requester ignores a response after its timeout, and can abandon a transaction that offers no cell.
    let is_binding = transaction.command() != SixpCode::Delete
        && transaction.pairing.is_ok()
        && transaction.has_default_format
        && response.is_well_formed
        && !response.sixp.cells.is_empty()
        && response.sixp.seqnum == transaction.request.sixp.seqnum
        && response.time - transaction.request.sent_time < ASSUMPTIONS.typical_queue_delay;
    let Some(trigger) = Trigger::from_request(view.observed, ASSUMPTIONS.max_queue_delay).filter(|_| is_binding) else {
        return context.skip_check(&CONFIRMED, "the requester may have ended the transaction before the response");
    };
    context.expect_reaction(&CONFIRMED, trigger.with_key(response.frame), || {
        violation!(
            "6P response from {peer} to a three-step {command} is acknowledged and gets no confirmation; expected one \
             (request in frame {request})",
            command = transaction.command().name(), peer = view.link.address(view.sender);
            request = transaction.request.frame
        )
    });
}

/// Skips the messages that `node` received since `time`, when its queue may have been full.
pub(in crate::rules) fn record_congestion(node: NodeId, time: Timestamp, context: &mut RuleContext<'_>) {
    for rule in [&ANSWERED, &CONFIRMED] {
        context.skip_congested_requests(rule, node, time);
    }
}

/// A long queue does not explain the last missing responses of a node that has already missed a full timeout.
pub(super) fn finish(link: &LinkModel, context: &mut RuleContext<'_>) {
    for node in link.nodes() {
        if context.find_series(&ANSWERED, node).is_some() {
            context.shorten_timeouts(&ANSWERED, node);
        }
    }
}
