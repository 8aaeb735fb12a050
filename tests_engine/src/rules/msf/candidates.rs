//! The candidate cells of ADD and RELOCATE (RFC 9033 §4.6, §8).

use dissector::packet::{Cell, SixpCode};
use frame::Duration;

use crate::capture_quality::{CoverageProof, CoverageQuery};
use crate::findings::{ASSUMPTIONS, CoverageLevel, Reason, Violation, violation};
use crate::model::schedule::autonomous::compute_autonomous_cells;
use crate::model::schedule::transaction::{TX, format_cells};
use crate::model::schedule::{Transaction, TransactionStep, find_slotframe_length};
use crate::rules::context::RuleContext;
use crate::rules::frame_view::FrameView;
use crate::rules::sixp::PairedChecks;

rules! {
    FIRST_ADD: Must Absence(Gapless) "msf.first-add" "RFC 9033 §4.6"
        "The first ADD after a node's boot offers at least five cells." (observed, expected);
    FIRST_CELL: Must Absence(Gapless) "msf.first-add-one-tx-cell" "RFC 9033 §4.6"
        "The first ADD after a node's boot requests one cell, which is TX only." (num_cells, cell_options);
    CANDIDATE_COUNT: Should Direct "msf.five-candidates" "RFC 9033 §8" "ADD and RELOCATE offer at least five cells."
        (observed, expected);
    DISTINCT: Must Direct "msf.candidate-slots-distinct" "RFC 9033 §8" "Candidate cells have different slot offsets."
        (candidates: Text, candidate_count, distinct_slot_count);
    NOT_ZERO: Must Direct "msf.candidate-not-slot-zero" "RFC 9033 §8" "No candidate cell has slot offset 0."
        (candidates: Text);
    SLOT_FREE: Must Absence(Gapless) "msf.candidate-slot-free" "RFC 9033 §8"
        "No candidate cell has a slot offset at which the node has a negotiated cell or its autonomous cell."
        (candidates: Text, slot, cell_kind: Text, cell_age_us);
    IN_RANGE: Should Direct "msf.candidate-in-range" "RFC 9033 §8"
        "Candidate cells are within the slotframe length and the range of channel offsets."
        (slot, channel, slotframe_length, channel_count);
    VARIED: Should Absence(Gapless) "msf.candidates-vary" "RFC 9033 §8"
        "Candidate cells are selected again for each request." (candidates: Text);
}

const MIN_CANDIDATE_COUNT: usize = 5;
const CHANNEL_OFFSET_COUNT: u16 = 16;

pub(super) fn check_candidates(step: &TransactionStep<'_>, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (transaction, attribution) = (step.transaction, view.attribution());
    let cells = transaction.candidate_cells();
    if !matches!(transaction.command(), SixpCode::Add | SixpCode::Relocate) || cells.is_empty() {
        return;
    }
    check_candidate_count(transaction, view, context);
    let is_new_slot = |(index, cell): &(usize, &Cell)| cells[..*index].iter().all(|earlier| earlier.slot != cell.slot);
    let distinct_slot_count = cells.iter().enumerate().filter(is_new_slot).count();
    context.check_direct(&DISTINCT, attribution, distinct_slot_count == cells.len(), || {
        violation!(
            "candidate cells are {candidates}; expected a different slot offset for each cell",
            candidates = format_cells(cells),
            candidate_count = cells.len(),
            distinct_slot_count,
        )
    });
    context.check_direct(&NOT_ZERO, attribution, cells.iter().all(|cell| cell.slot != 0), || {
        violation!(
            "candidate cells are {candidates}; expected none at slot offset 0 (the minimal cell)",
            candidates = format_cells(cells),
        )
    });
    check_range(cells, view, context);
    check_free_slots(transaction, view, context);
    check_variation(step, view, context);
}

/// §8 applies to every request, and §4.6 only until a node gets its first cell.
fn check_candidate_count(transaction: &Transaction, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (request, attribution, schedule) = (&transaction.request.sixp, view.attribution(), &view.network.schedule);
    let (observed, expected) = (transaction.candidate_cells().len(), MIN_CANDIDATE_COUNT);
    let describe =
        || violation!("candidate cell count is {observed}; expected at least {expected}", observed, expected);
    if (request.code, request.seqnum) == (SixpCode::Add, 0) && !schedule.was_granted_cell(view.sender) {
        let mut checks = PairedChecks { context, attribution, proof: prove_boot(view) };
        checks.check_rule(&FIRST_CELL, (request.num_cells, request.cell_options) == (Some(1), Some(TX)), || {
            violation!(
                "first ADD has NumCells {num_cells} and CellOptions {cell_options:#04x}; expected 1 and 0x01 (TX)",
                num_cells = request.num_cells,
                cell_options = request.cell_options,
            )
        });
        checks.check_rule(&FIRST_ADD, observed >= expected, describe);
    }
    context.check_direct(&CANDIDATE_COUNT, attribution, observed >= expected, describe);
}

/// Proves that the sender had no negotiated cell before this request: it neither requested nor used one.
fn prove_boot(view: &FrameView<'_>) -> Result<CoverageProof, Reason> {
    let schedule = &view.network.schedule;
    let has_used_unknown_cell = schedule.iter_unscheduled_usages().any(|(node, usage)| {
        node == view.sender && usage.is_acked && usage.frame_count >= ASSUMPTIONS.coincidence_count.into()
    });
    let has_earlier_session = schedule
        .neighbour_pairs(view.sender)
        .flat_map(|(_, pair)| &pair.transactions)
        .any(|earlier| earlier.requester == view.sender && earlier.command() != SixpCode::Add);
    if has_used_unknown_cell || has_earlier_session {
        return Err("the sender may have had a negotiated cell before".into());
    }
    let first_frame_time = view.link.first_frame_time(view.sender).unwrap_or(view.packet.time);
    let query = CoverageQuery::since(first_frame_time.min(view.packet.time - ASSUMPTIONS.min_restart_time));
    view.link.prove_coverage(&query.sent_by(view.sender), CoverageLevel::Gapless).map_err(Reason::from)
}

fn check_range(cells: &[Cell], view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let Some(slotframe_length) = find_slotframe_length(view.link) else {
        return context.skip_check(&IN_RANGE, "no EB announces a cell");
    };
    let channel_count = view.link.hopping_length().unwrap_or(0).max(CHANNEL_OFFSET_COUNT);
    // The range of the clause, [0..numFrequencies], includes its upper bound.
    let outside = cells.iter().find(|cell| cell.slot >= slotframe_length || cell.channel > channel_count);
    context.check_direct(&IN_RANGE, view.attribution(), outside.is_none(), || {
        violation!(
            "candidate cell is ({slot}, {channel}); expected a cell within {slotframe_length} slots and \
             {channel_count} channel offsets",
            slot = outside.map(|cell| cell.slot),
            channel = outside.map(|cell| cell.channel),
            slotframe_length,
            channel_count,
        )
    });
}

fn check_free_slots(transaction: &Transaction, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (cells, attribution, schedule) = (transaction.candidate_cells(), view.attribution(), &view.network.schedule);
    let is_offered = |slot: u16| cells.iter().any(|cell| cell.slot == slot);
    let describe = |slot: u16, cell_kind: &'static str, age: Option<Duration>| -> Violation {
        violation!(
            "candidate cells are {candidates}; expected none at slot offset {slot}, where the node has {cell_kind}",
            candidates = format_cells(cells),
            slot,
            cell_kind,
            cell_age_us = age.map(|age| age.as_micros()),
        )
    };
    let now = view.packet.time;
    if let Some(slot) = find_autonomous_slot(view).filter(|slot| is_offered(*slot)) {
        // The autonomous cell is always scheduled (§3), so no missed frame explains this.
        let query = CoverageQuery::since(now).unless(true);
        return context
            .check_absence(&SLOT_FREE, attribution, false, query, || describe(slot, "its autonomous cell", None));
    }
    // A reboot or a cleanup removes cells without a message, so only those in recent use count.
    let other_pairs = schedule.neighbour_pairs(view.sender).filter(|(peer, _)| *peer != transaction.responder);
    let conflict = other_pairs
        .filter(|(_, pair)| pair.transactions.back().is_some_and(Transaction::is_agreed))
        .flat_map(|(_, pair)| &pair.cells)
        .find(|allocated| {
            is_offered(allocated.cell.slot) && view.link.excludes_restart(view.sender, allocated.confirmed_time, now)
        });
    if let Some(allocated) = conflict {
        let query = view.build_message_query(allocated.confirmed_time);
        let proof = view.link.prove_coverage(&query, CoverageLevel::Gapless).map_err(Reason::from);
        return PairedChecks { context, attribution, proof }.check_rule(&SLOT_FREE, false, || {
            describe(allocated.cell.slot, "a cell with another neighbour", Some(now - allocated.granted_time))
        });
    }
    match &transaction.cells_before {
        Ok(allocated) => {
            let slot = allocated.iter().map(|(cell, _)| cell.slot).find(|slot| is_offered(*slot));
            let proof = transaction.continuity.map_err(Reason::from);
            PairedChecks { context, attribution, proof }.check_rule(&SLOT_FREE, slot.is_none(), || {
                describe(slot.unwrap_or(0), "a cell with this neighbour", None)
            });
        }
        Err(reason) => context.skip_check(&SLOT_FREE, *reason),
    }
}

/// The slot offset of the sender's autonomous receive cell, if more than one frame in an unknown cell shows it.
fn find_autonomous_slot(view: &FrameView<'_>) -> Option<u16> {
    let (schedule, link) = (&view.network.schedule, view.link);
    if let Some((position, frame_count)) = schedule.find_autonomous_cell(view.sender) {
        let is_confirmed =
            frame_count >= ASSUMPTIONS.repeat_count.into() || position.is_autonomous_cell_of(view.sender, link);
        return is_confirmed.then_some(position.slot);
    }
    // The cell of this frame shows which byte order the sender's hash has.
    let compute_cells =
        |node| Some(compute_autonomous_cells(link.address(node).extended()?, find_slotframe_length(link)?));
    let (position, _) = schedule.current_cell().filter(|(position, _)| position.channel.is_some())?;
    let cell_pairs = compute_cells(view.observed.receiver?)?.into_iter().zip(compute_cells(view.sender)?);
    let mut matching = cell_pairs.filter(|(receiver_cell, _)| position.matches_cell(*receiver_cell, link));
    matching.next().filter(|_| matching.next().is_none()).map(|(_, own_cell)| own_cell.slot)
}

fn check_variation(step: &TransactionStep<'_>, view: &FrameView<'_>, context: &mut RuleContext<'_>) {
    let (transaction, cells) = (step.transaction, step.transaction.candidate_cells());
    let is_completed = |previous: &&Transaction| {
        previous.requester == view.sender && previous.is_agreed() && previous.return_code() == Some(SixpCode::Success)
    };
    if let Some(previous) = step.previous.filter(is_completed)
        && transaction.request.sixp.seqnum != 0
        && cells.len() >= MIN_CANDIDATE_COUNT
    {
        let (attribution, proof) = (view.attribution(), transaction.continuity.map_err(Reason::from));
        PairedChecks { context, attribution, proof }.check_rule(&VARIED, cells != previous.candidate_cells(), || {
            violation!(
                "candidate cells are {candidates}, the same as in frame {previous_frame}; expected newly selected \
                 cells",
                candidates = format_cells(cells); previous_frame = previous.request.frame
            )
        });
    }
}
