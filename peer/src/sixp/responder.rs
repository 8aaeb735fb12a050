//! Two-step and three-step transactions that a neighbour starts (RFC 8480 §3.3, §3.4).

use dissector::packet::{Cell, Sixp, SixpCode};
use encoder::sixp::{self, RX, SHARED, SixpMessage, TX};
use frame::Address;

use super::{Change, Phase, SixpLayer, mirror_options, to_pairs};
use crate::context::Context;
use crate::tsch::{Schedule, Tsch};

/// This many cells fit in a secured response.
const MAX_CELL_COUNT: usize = 22;

impl SixpLayer {
    pub(super) fn answer_request(
        &mut self,
        sender: Address,
        request: &Sixp,
        is_well_formed: bool,
        tsch: &mut Tsch,
        context: &mut Context,
    ) {
        let Some(network) = tsch.network.as_mut().filter(|_| !context.behaviour.ignores_sixp_requests) else { return };
        let neighbour = self.neighbours.entry(sender).or_default();
        let reject = |code| sixp::response(code, request.seqnum, &[]);
        // These responses belong to no transaction, and leave the SeqNum unchanged.
        let stateless_response = if request.sfid != context.profile().sfid && request.version == 0 {
            Some(reject(sixp::ERR_SFID))
        } else if request.code == SixpCode::Clear && request.version == 0 && is_well_formed {
            network.schedule.remove_cells(sender, |_| true);
            *neighbour = Default::default();
            Some(sixp::success_response(request.seqnum, &[]))
        } else if let Some(transaction) = &neighbour.transaction {
            // RESET is for a second request in the same direction (§3.4.3).
            Some(reject(if transaction.phase.is_requester() { sixp::ERR_BUSY } else { sixp::RESET }))
        } else if request.seqnum != neighbour.seqnum && request.version == 0 {
            Some(sixp::response(sixp::ERR_SEQNUM, if request.seqnum == 0 { 0 } else { neighbour.seqnum }, &[]))
        } else {
            None
        };
        let is_stateless = stateless_response.is_some();
        let result = match stateless_response {
            Some(response) => Err(response),
            None if request.version != 0 => Err(reject(sixp::ERR_VERSION)),
            None if let Some(code) = context.behaviour.sixp_return_code => Err(reject(code)),
            None if !is_well_formed => Err(reject(sixp::ERR)),
            None => self.execute_request(sender, request, &network.schedule, context).map_err(reject),
        };
        let needs_confirmation = result.is_ok() && is_three_step(request);
        let (response, change) = result.unwrap_or_else(|response| (response, Change::default()));
        let state = (Phase::SendingResponse { needs_confirmation }, change);
        let transaction = Self::send_message(sender, response.sfid(request.sfid), state, tsch, context);
        if is_stateless {
            self.schedule_check(context);
        } else {
            self.neighbours.entry(sender).or_default().transaction = transaction;
        }
    }

    /// Returns the response and the change of the schedule, or an error code.
    fn execute_request(
        &self,
        sender: Address,
        request: &Sixp,
        schedule: &Schedule,
        context: &mut Context,
    ) -> Result<(SixpMessage, Change), u8> {
        let options = mirror_options(request.cell_options.unwrap_or(0));
        let is_selected = |cell_options: u8| match options {
            0 => true,
            SHARED => cell_options & SHARED != 0,
            _ => cell_options == options,
        };
        let scheduled = schedule.list_negotiated_cells(sender).filter(|scheduled| is_selected(scheduled.options));
        let held_cells: Vec<_> = scheduled.map(|scheduled| scheduled.cell).collect();
        let (seqnum, mut change) = (request.seqnum, Change { command: request.code, options, ..Change::default() });
        let cell_count = usize::from(request.num_cells.unwrap_or(0));
        let candidates = if request.code == SixpCode::Relocate { &request.candidates } else { &request.cells };
        let response = match request.code {
            SixpCode::Count => sixp::count_response(seqnum, u8::try_from(held_cells.len()).unwrap_or(u8::MAX)),
            SixpCode::List => list_cells(request, &held_cells),
            SixpCode::Add | SixpCode::Delete | SixpCode::Relocate if options & (TX | RX) != 0 => {
                let has_unknown_cell =
                    request.code != SixpCode::Add && request.cells.iter().any(|cell| !held_cells.contains(cell));
                if has_unknown_cell || (1..cell_count).contains(&candidates.len()) {
                    return Err(sixp::ERR_CELLLIST);
                }
                let cell_count = cell_count.min(MAX_CELL_COUNT);
                let cells = if request.code == SixpCode::Delete {
                    let cells = if candidates.is_empty() { &held_cells } else { candidates };
                    change.removed_cells = cells.iter().copied().take(cell_count).collect();
                    &change.removed_cells
                } else {
                    change.removed_cells =
                        if request.code == SixpCode::Add { Vec::new() } else { request.cells.clone() };
                    change.added_cells = match is_three_step(request) {
                        true => self.sample_candidates(cell_count, schedule, context),
                        false => self.select_cells(candidates, cell_count, schedule),
                    };
                    change.removed_cells.truncate(change.added_cells.len());
                    &change.added_cells
                };
                sixp::success_response(seqnum, &to_pairs(cells))
            }
            _ => return Err(sixp::ERR),
        };
        Ok((response, change))
    }

    /// Selects up to `count` of `candidates`, in distinct available slots.
    fn select_cells(&self, candidates: &[Cell], count: usize, schedule: &Schedule) -> Vec<Cell> {
        let mut cells: Vec<Cell> = Vec::new();
        for candidate in candidates.iter().filter(|cell| self.is_slot_available(cell.slot, schedule)) {
            if cells.len() < count && cells.iter().all(|cell| cell.slot != candidate.slot) {
                cells.push(*candidate);
            }
        }
        cells
    }

    pub(super) fn process_confirmation(&mut self, sender: Address, confirmation: &Sixp, tsch: &mut Tsch) {
        let (Some(neighbour), Some(network)) = (self.neighbours.get_mut(&sender), &mut tsch.network) else { return };
        let is_expected = neighbour.transaction.as_ref().is_some_and(|transaction| {
            matches!(
                transaction.phase,
                Phase::AwaitingConfirmation | Phase::SendingResponse { needs_confirmation: true }
            )
        });
        if is_expected
            && confirmation.seqnum == neighbour.seqnum
            && let Some(mut change) = neighbour.finish_transaction()
            && confirmation.code == SixpCode::Success
        {
            change.restrict_to(&confirmation.cells);
            change.apply_to_schedule(sender, &mut network.schedule);
        }
    }
}

/// Whether the requester leaves it to the responder to propose new cells.
fn is_three_step(request: &Sixp) -> bool {
    match request.code {
        SixpCode::Add => request.cells.is_empty(),
        SixpCode::Relocate => request.candidates.is_empty(),
        _ => false,
    }
}

fn list_cells(request: &Sixp, held_cells: &[Cell]) -> SixpMessage {
    let remaining = held_cells.get(usize::from(request.offset.unwrap_or(0))..).unwrap_or_default();
    let count = remaining.len().min(request.max_num_cells.unwrap_or(0).into()).min(MAX_CELL_COUNT);
    let code = if count == remaining.len() { sixp::EOL } else { sixp::SUCCESS };
    sixp::response(code, request.seqnum, &to_pairs(&remaining[..count]))
}
