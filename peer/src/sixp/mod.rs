//! The 6top protocol (RFC 8480), with a scheduling function that keeps one transmit cell to the parent.

mod requester;
mod responder;

use std::collections::BTreeMap;

use dissector::Packet;
use dissector::packet::{Cell, SixpCode, SixpType};
use encoder::sixp::{RX, SHARED, SixpMessage, TX};
use frame::{Address, Duration};
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::context::Context;
use crate::tsch::{FrameContent, Outcome, Schedule, Tsch};

const CANDIDATE_COUNT: usize = 5;
const CHANNEL_OFFSET_COUNT: u16 = 16;
/// The 6P timeout in slotframes. It exceeds the longest back-off of all attempts of a response.
const TIMEOUT_SLOTFRAME_COUNT: i64 = 128;
const MAX_NEIGHBOUR_COUNT: usize = 256;

/// The change of the schedule that a successful transaction makes.
#[derive(Clone, Default)]
struct Change {
    command: SixpCode,
    /// From the point of view of this node.
    options: u8,
    /// The cells that ADD or RELOCATE may add. They are locked during the transaction.
    added_cells: Vec<Cell>,
    removed_cells: Vec<Cell>,
}

impl Change {
    /// Limits the change to `cells`, the cell list of the message that completes the transaction.
    fn restrict_to(&mut self, cells: &[Cell]) {
        if self.command == SixpCode::Delete {
            self.removed_cells = cells.to_vec();
        } else {
            self.added_cells = cells.iter().copied().filter(|cell| self.added_cells.contains(cell)).collect();
            self.removed_cells.truncate(self.added_cells.len());
        }
    }

    fn apply_to_schedule(&self, neighbour: Address, schedule: &mut Schedule) {
        schedule.remove_cells(neighbour, |cell| self.removed_cells.contains(cell));
        self.added_cells.iter().for_each(|cell| schedule.add_cell(*cell, self.options, Some(neighbour)));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    SendingRequest,
    AwaitingResponse,
    SendingResponse { needs_confirmation: bool },
    AwaitingConfirmation,
}

impl Phase {
    fn is_requester(self) -> bool {
        matches!(self, Self::SendingRequest | Self::AwaitingResponse)
    }
}

struct Transaction {
    phase: Phase,
    change: Change,
    /// The message whose outcome ends a sending phase.
    message: Vec<u8>,
    /// It is set once the message has left the queue.
    deadline: Option<Duration>,
}

#[derive(Default)]
struct Neighbour {
    seqnum: u8,
    transaction: Option<Transaction>,
    /// The two schedules may differ, or the neighbour is no longer the parent.
    needs_clear: bool,
}

impl Neighbour {
    fn finish_transaction(&mut self) -> Option<Change> {
        self.seqnum = self.seqnum.checked_add(1).unwrap_or(1);
        self.transaction.take().map(|transaction| transaction.change)
    }
}

#[derive(Default)]
pub(crate) struct SixpLayer {
    neighbours: BTreeMap<Address, Neighbour>,
    parent: Option<Address>,
    /// The time at which the scheduling function next checks the schedule.
    next_check_time: Option<Duration>,
    /// The earliest deadline of a transaction.
    next_deadline: Option<Duration>,
}

impl SixpLayer {
    pub fn receive_message(&mut self, sender: Address, packet: &Packet, tsch: &mut Tsch, context: &mut Context) {
        let Some(message) = packet.sixp.as_deref().filter(|sixp| sixp.sub_id == context.profile().sixp_sub_id) else {
            return;
        };
        if self.neighbours.len() >= MAX_NEIGHBOUR_COUNT && !self.neighbours.contains_key(&sender) {
            return;
        }
        match (message.r#type, packet.errors.is_empty()) {
            (SixpType::Request, is_well_formed) => self.answer_request(sender, message, is_well_formed, tsch, context),
            (SixpType::Response, true) => self.process_response(sender, message, tsch, context),
            (SixpType::Confirmation, true) => self.process_confirmation(sender, message, tsch),
            _ => {}
        }
    }

    pub fn record_outcome(&mut self, outcome: &Outcome, tsch: &mut Tsch, context: &mut Context) -> Option<()> {
        let FrameContent::Sixp(message) = &outcome.content else { return None };
        let (neighbour, network) = (self.neighbours.get_mut(&outcome.receiver)?, tsch.network.as_mut()?);
        let transaction = neighbour.transaction.as_mut().filter(|transaction| transaction.message == *message)?;
        transaction.phase = match transaction.phase {
            // The request may have arrived although its ACK was lost.
            Phase::SendingRequest => Phase::AwaitingResponse,
            Phase::SendingResponse { needs_confirmation: true } if outcome.is_acked => Phase::AwaitingConfirmation,
            Phase::SendingResponse { .. } if outcome.is_acked => {
                neighbour.finish_transaction()?.apply_to_schedule(outcome.receiver, &mut network.schedule);
                return None;
            }
            Phase::SendingResponse { .. } => return neighbour.transaction.take().map(drop),
            Phase::AwaitingResponse | Phase::AwaitingConfirmation => return None,
        };
        let deadline = context.now + network.slotframe_duration() * TIMEOUT_SLOTFRAME_COUNT;
        transaction.deadline = Some(deadline);
        self.next_deadline.get_or_insert(deadline);
        Some(())
    }

    pub fn has_open_transaction(&self, neighbour: Address) -> bool {
        self.neighbours.get(&neighbour).is_some_and(|neighbour| neighbour.transaction.is_some())
    }

    pub fn process_timers(&mut self, tsch: &mut Tsch, context: &mut Context) {
        if context.take_expired(&mut self.next_deadline) {
            self.expire_transactions(tsch, context);
        }
        if context.take_expired(&mut self.next_check_time) {
            self.run_scheduling_function(tsch, context);
        }
    }

    fn expire_transactions(&mut self, tsch: &mut Tsch, context: &mut Context) {
        let mut has_expired = false;
        for (address, neighbour) in &mut self.neighbours {
            let Some(transaction) = &mut neighbour.transaction else { continue };
            if context.take_expired(&mut transaction.deadline) {
                neighbour.needs_clear |= transaction.phase == Phase::AwaitingResponse && Some(*address) == self.parent;
                if transaction.change.command == SixpCode::Clear {
                    neighbour.transaction = None;
                    tsch.network.iter_mut().for_each(|network| network.schedule.remove_cells(*address, |_| true));
                } else {
                    neighbour.finish_transaction();
                }
                context.print_line(format!("6P transaction with {address} timed out"));
                has_expired = true;
            }
        }
        self.next_deadline =
            self.neighbours.values().filter_map(|neighbour| neighbour.transaction.as_ref()?.deadline).min();
        if has_expired {
            self.schedule_check(context);
        }
    }

    /// Queues `message` for `receiver`. Returns the transaction in `phase` that it belongs to.
    fn send_message(
        receiver: Address,
        message: SixpMessage,
        (phase, change): (Phase, Change),
        tsch: &mut Tsch,
        context: &Context,
    ) -> Option<Transaction> {
        let message: Vec<u8> = message.sub_id(context.profile().sixp_sub_id).into();
        let is_queued = tsch.queue.push_frames(receiver, [FrameContent::Sixp(message.clone())]);
        is_queued.then_some(Transaction { phase, change, message, deadline: None })
    }

    fn is_slot_available(&self, slot: u16, schedule: &Schedule) -> bool {
        let transactions = self.neighbours.values().filter_map(|neighbour| neighbour.transaction.as_ref());
        schedule.is_slot_free(slot)
            && transactions.flat_map(|open| &open.change.added_cells).all(|cell| cell.slot != slot)
    }

    /// Returns random cells in available slots: `required_count`, and some alternatives.
    fn sample_candidates(&self, required_count: usize, schedule: &Schedule, context: &mut Context) -> Vec<Cell> {
        let slots = (1..schedule.length).filter(|slot| self.is_slot_available(*slot, schedule));
        let slots = slots.sample(&mut context.rng, required_count.max(CANDIDATE_COUNT));
        slots
            .into_iter()
            .map(|slot| Cell { slot, channel: context.rng.random_range(0..CHANNEL_OFFSET_COUNT) })
            .collect()
    }
}

/// The options of a cell at its other end.
fn mirror_options(options: u8) -> u8 {
    options & SHARED | if options & TX != 0 { RX } else { 0 } | if options & RX != 0 { TX } else { 0 }
}

fn to_pairs(cells: &[Cell]) -> Vec<(u16, u16)> {
    cells.iter().map(|cell| (cell.slot, cell.channel)).collect()
}
