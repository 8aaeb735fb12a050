//! Two-step transactions that this node starts, and its scheduling function.

use dissector::packet::{Sixp, SixpCode};
use encoder::sixp::{self, TX};
use frame::{Address, Duration};

use super::{Change, Phase, SixpLayer, to_pairs};
use crate::context::Context;
use crate::tsch::Tsch;

/// The scheduling function waits for up to this long before a request.
const REQUEST_DELAY: Duration = Duration::from_secs(4);
/// The same after a request that was refused, or got no cell.
const RETRY_DELAY: Duration = Duration::from_secs(120);
const MAX_LISTED_CELL_COUNT: u8 = 16;

impl SixpLayer {
    pub fn set_parent(&mut self, parent: Option<Address>, context: &mut Context) {
        let former_parent = std::mem::replace(&mut self.parent, parent);
        if let Some(neighbour) = former_parent.and_then(|address| self.neighbours.get_mut(&address)) {
            neighbour.needs_clear = true;
        }
        self.schedule_check(context);
    }

    pub(super) fn schedule_check(&mut self, context: &mut Context) {
        self.next_check_time = Some(context.sample_deadline(REQUEST_DELAY));
    }

    pub(super) fn run_scheduling_function(&mut self, tsch: &mut Tsch, context: &mut Context) {
        let inconsistent = self.neighbours.iter().filter(|(_, neighbour)| neighbour.needs_clear);
        for address in inconsistent.map(|(address, _)| *address).collect::<Vec<_>>() {
            self.send_request(address, SixpCode::Clear, tsch, context);
        }
        let needs_cell = |parent: &Address| {
            tsch.network.as_ref().is_some_and(|network| !network.schedule.has_transmit_cell(*parent))
        };
        // 6P messages must be secured (RFC 8480 §3.5).
        let is_enabled = context.profile().request_cell && context.config.keys.is_some();
        if let Some(parent) = self.parent.filter(|parent| is_enabled && needs_cell(parent)) {
            self.send_request(parent, SixpCode::Add, tsch, context);
            self.next_check_time = Some(context.sample_deadline(RETRY_DELAY));
        }
    }

    /// Starts a transaction for one transmit cell. Returns `None` if another one is open, or if there is no such cell.
    pub fn send_request(
        &mut self,
        receiver: Address,
        command: SixpCode,
        tsch: &mut Tsch,
        context: &mut Context,
    ) -> Option<()> {
        let schedule = &mut tsch.network.as_mut()?.schedule;
        let neighbour = self.neighbours.entry(receiver).or_default();
        let seqnum = neighbour.transaction.is_none().then_some(neighbour.seqnum)?;
        let mut change = Change { command, options: TX, ..Change::default() };
        if matches!(command, SixpCode::Add | SixpCode::Relocate) {
            change.added_cells =
                Some(self.sample_candidates(1, schedule, context)).filter(|cells| !cells.is_empty())?;
        }
        if matches!(command, SixpCode::Delete | SixpCode::Relocate) {
            change.removed_cells = vec![schedule.list_negotiated_cells(receiver).find(|cell| cell.options == TX)?.cell];
        }
        let (added, removed) = (&to_pairs(&change.added_cells), &to_pairs(&change.removed_cells));
        let neighbour = self.neighbours.get_mut(&receiver)?;
        let message = match command {
            SixpCode::Add => sixp::add(seqnum, added),
            SixpCode::Delete => sixp::delete(seqnum, removed),
            SixpCode::Relocate => sixp::relocate(seqnum, removed, added),
            SixpCode::Count => sixp::count(seqnum),
            SixpCode::List => sixp::list(seqnum, 0, MAX_LISTED_CELL_COUNT),
            SixpCode::Clear => {
                // The response may come in a cell in which this node receives.
                let transmit_cells = schedule.list_negotiated_cells(receiver).filter(|cell| cell.can_transmit());
                let transmit_cells: Vec<_> = transmit_cells.map(|scheduled| scheduled.cell).collect();
                schedule.remove_cells(receiver, |cell| transmit_cells.contains(cell));
                (neighbour.seqnum, neighbour.needs_clear) = (0, false);
                sixp::clear(seqnum)
            }
            _ => return None,
        };
        let message = message.sfid(context.profile().sfid);
        neighbour.transaction =
            Some(Self::send_message(receiver, message, (Phase::SendingRequest, change), tsch, context)?);
        Some(())
    }

    pub(super) fn process_response(
        &mut self,
        sender: Address,
        response: &Sixp,
        tsch: &mut Tsch,
        context: &mut Context,
    ) {
        let (Some(neighbour), Some(network)) = (self.neighbours.get_mut(&sender), &mut tsch.network) else { return };
        let Some(transaction) = neighbour.transaction.as_ref().filter(|transaction| transaction.phase.is_requester())
        else {
            return;
        };
        let command = transaction.change.command;
        // ERR_SEQNUM carries the responder's own SeqNum (RFC 8480 §3.4.6.2).
        if command != SixpCode::Clear && response.code != SixpCode::ErrSeqnum && response.seqnum != neighbour.seqnum {
            return;
        }
        context.print_line(format!("6P {command} with {sender}: {}, {:?}", response.code, to_pairs(&response.cells)));
        if command == SixpCode::Clear || response.code == SixpCode::Reset {
            neighbour.transaction = None;
            network.schedule.remove_cells(sender, |_| command == SixpCode::Clear);
        } else if let Some(mut change) = neighbour.finish_transaction()
            && response.code == SixpCode::Success
            && matches!(command, SixpCode::Add | SixpCode::Delete | SixpCode::Relocate)
        {
            change.restrict_to(&response.cells);
            change.apply_to_schedule(sender, &mut network.schedule);
        }
        neighbour.needs_clear |= matches!(response.code, SixpCode::ErrSeqnum | SixpCode::ErrCelllist);
        if neighbour.needs_clear || command != SixpCode::Add {
            self.schedule_check(context);
        }
    }
}
