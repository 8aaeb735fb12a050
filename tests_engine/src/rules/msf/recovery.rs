//! The requests that follow an error or a parent switch (RFC 9033 §5.2, §12).

use dissector::packet::SixpCode;
use frame::Duration;

use crate::findings::{ASSUMPTIONS, Reason, violation};
use crate::model::schedule::transaction::increment_seqnum;
use crate::model::schedule::{Transaction, TransactionStep};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::rules::sixp::PairedChecks;

rules! {
    ADD_BEFORE_CLEAR: Should Direct "msf.add-before-clear" "RFC 9033 §5.2"
        "On a parent switch, a node adds cells with the new parent before it sends CLEAR to the old parent.";
    CLEAR_AFTER_ERROR: Should Absence(Gapless) "msf.clear-after-error" "RFC 9033 §12"
        "ERR_SEQNUM and ERR_CELLLIST are followed by CLEAR." (command: Text, code: Text);
    QUARANTINE: Should Absence(Gapless) "msf.quarantine" "RFC 9033 §12"
        "After ERR, RESET, ERR_VERSION or ERR_SFID, a node sends that neighbour only CLEAR for five minutes."
        (command: Text, code: Text, observed_seconds, expected_seconds);
    RETRY_INTERVAL: Should Absence(Gapless) "msf.wait-before-retry" "RFC 9033 §12"
        "After ERR_BUSY or ERR_LOCKED, a node waits at least 30 s before it repeats the request."
        (command: Text, code: Text, observed_seconds, expected_seconds);
}

pub(super) const QUARANTINE_DURATION: Duration = Duration::from_secs(300);
const MIN_RETRY_INTERVAL: Duration = Duration::from_secs(30);

pub(super) fn check_request(step: &TransactionStep<'_>, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    check_parent_switch(step, view, context);
    let transaction = step.transaction;
    let mut earlier =
        step.pair.transactions.iter().rev().skip(1).take_while(|earlier| earlier.requester == view.sender);
    let Some(previous) = earlier.next() else { return };
    // A quarantine starts with a CLEAR, and continues after it.
    let follows_clear = previous.command() == SixpCode::Clear && !starts_quarantine(previous);
    let failed = earlier.next().filter(|earlier| follows_clear && starts_quarantine(earlier)).unwrap_or(previous);
    let Some(response) = failed.response.as_ref().filter(|_| failed.is_agreed()) else { return };
    let (request, code, response_frame) = (&transaction.request.sixp, response.sixp.code, response.frame);
    let (is_clear, elapsed) = (request.code == SixpCode::Clear, transaction.request.time - response.time);
    let proof = transaction.continuity.map_err(Reason::from);
    let mut checks = PairedChecks { context, attribution: view.attribution(), proof };
    let (rule, min_interval) = match code {
        SixpCode::ErrSeqnum | SixpCode::ErrCelllist if request.seqnum != 0 || is_clear => {
            return checks.check_rule(&CLEAR_AFTER_ERROR, is_clear, || {
                violation!(
                    "6P command is {command}; expected clear (after {code} in frame {response_frame})",
                    command = request.code.name(), code = code.name(); response_frame
                )
            });
        }
        SixpCode::ErrBusy | SixpCode::ErrLocked if request.code == failed.command() => {
            (&RETRY_INTERVAL, MIN_RETRY_INTERVAL)
        }
        _ if starts_quarantine(failed) => (&QUARANTINE, if is_clear { Duration::ZERO } else { QUARANTINE_DURATION }),
        _ => return,
    };
    let may_have_rebooted = request.seqnum == 0
        && !view.link.excludes_restart(transaction.requester, response.time, transaction.request.time);
    let alternative = may_have_rebooted.then_some("the node may have rebooted");
    checks.check_with_alternative(rule, elapsed + ASSUMPTIONS.clock_tolerance >= min_interval, alternative, || {
        violation!(
            "{command} request is sent {observed_seconds} s after {code} in frame {response_frame}; expected at least \
             {expected_seconds} s",
            command = request.code.name(),
            code = code.name(),
            observed_seconds = elapsed.as_secs(),
            expected_seconds = min_interval.as_secs();
            response_frame
        )
    });
}

fn starts_quarantine(transaction: &Transaction) -> bool {
    use SixpCode::{Err, ErrSfid, ErrVersion, Reset};
    matches!(transaction.return_code(), Some(Err | Reset | ErrVersion | ErrSfid))
}

/// SeqNum 0 shows that no ADD to the new parent has succeeded since SeqNum was reset, so this searches for an earlier
/// CLEAR to the old parent.
fn check_parent_switch(step: &TransactionStep<'_>, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let transaction = step.transaction;
    let (request, node) = (&transaction.request, view.sender);
    if (request.sixp.code, request.sixp.seqnum) != (SixpCode::Add, 0) {
        return;
    }
    for (_, pair) in view.network.schedule.neighbour_pairs(node).filter(|(peer, _)| *peer != transaction.responder) {
        let mut newest_first = pair.transactions.iter().rev();
        let Some(last) = newest_first.next().filter(|last| last.requester == node) else { continue };
        // A CLEAR after an error or a timeout repairs the schedule, and is not part of a parent switch.
        let follows_success = newest_first.next().is_some_and(|preceding| {
            preceding.return_code() == Some(SixpCode::Success)
                && increment_seqnum(preceding.request.sixp.seqnum) == last.request.sixp.seqnum
        });
        let may_have_reset_seqnum = step.pair.transactions.iter().any(|other| {
            other.request.frame > last.request.frame
                && (other.command() == SixpCode::Clear || other.request.sixp.seqnum != 0)
        });
        if last.command() != SixpCode::Clear {
            context.record_pass(&ADD_BEFORE_CLEAR, node);
        } else if may_have_reset_seqnum {
            context.skip_check(&ADD_BEFORE_CLEAR, "the ADD may repeat an earlier one, after SeqNum was reset");
        } else if follows_success && view.link.excludes_restart(node, last.request.time, request.time) {
            context.check_direct(&ADD_BEFORE_CLEAR, view.attribution().with_frame(last.request.frame), false, || {
                violation!(
                    "CLEAR to the old parent precedes the ADD to the new parent in frame {add_frame}; expected the ADD \
                     first";
                    add_frame = request.frame
                )
            });
        }
    }
}
