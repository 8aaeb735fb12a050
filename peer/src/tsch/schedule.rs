//! The cells of the node's slotframe.

use dissector::packet::{Cell, Slotframe};
use encoder::sixp::{RX, SHARED, TX};
use frame::Address;

use crate::context::Context;

const AUTONOMOUS_CHANNEL_OFFSET_COUNT: u16 = 16;

#[derive(Clone, Copy)]
pub(crate) struct ScheduledCell {
    pub cell: Cell,
    /// The bits `TX`, `RX` and `SHARED`.
    pub options: u8,
    /// The neighbour with which 6P negotiated the cell.
    pub neighbour: Option<Address>,
}

impl ScheduledCell {
    pub fn can_transmit(&self) -> bool {
        self.options & TX != 0
    }

    pub fn can_receive(&self) -> bool {
        self.options & RX != 0
    }

    pub fn is_shared(&self) -> bool {
        self.options & SHARED != 0
    }
}

pub(crate) struct Schedule {
    /// In slots. It is at least 1.
    pub length: u16,
    /// Sorted by slot offset.
    cells: Vec<ScheduledCell>,
}

impl Schedule {
    pub(super) fn new(slotframe: Option<&Slotframe>, context: &Context) -> Self {
        let length = slotframe.map_or(1, |slotframe| slotframe.size.max(1));
        let mut schedule = Self { length, cells: Vec::new() };
        for link in slotframe.iter().flat_map(|slotframe| &slotframe.links).filter(|link| link.slot < length) {
            schedule.add_cell(Cell { slot: link.slot, channel: link.channel }, link.options, None);
        }
        let id = context.address.interface_identifier() as u16;
        if let Some(slot) = id.checked_rem(length - 1).filter(|_| context.profile().autonomous_cell) {
            schedule.add_cell(Cell { slot: 1 + slot, channel: id % AUTONOMOUS_CHANNEL_OFFSET_COUNT }, RX, None);
        }
        schedule
    }

    pub fn add_cell(&mut self, cell: Cell, options: u8, neighbour: Option<Address>) {
        let index = self.cells.partition_point(|scheduled| scheduled.cell <= cell);
        self.cells.insert(index, ScheduledCell { cell, options, neighbour });
    }

    /// Removes the cells with `neighbour` that `is_selected` accepts.
    pub fn remove_cells(&mut self, neighbour: Address, is_selected: impl Fn(&Cell) -> bool) {
        self.cells.retain(|scheduled| scheduled.neighbour != Some(neighbour) || !is_selected(&scheduled.cell));
    }

    pub fn list_negotiated_cells(&self, neighbour: Address) -> impl Iterator<Item = &ScheduledCell> {
        self.cells.iter().filter(move |scheduled| scheduled.neighbour == Some(neighbour))
    }

    pub fn has_transmit_cell(&self, neighbour: Address) -> bool {
        self.list_negotiated_cells(neighbour).any(ScheduledCell::can_transmit)
    }

    pub fn is_slot_free(&self, slot: u16) -> bool {
        slot < self.length && self.cells.iter().all(|scheduled| scheduled.cell.slot != slot)
    }

    pub(super) fn find_cells(&self, asn: u64) -> impl Iterator<Item = &ScheduledCell> + Clone {
        let slot = self.to_slot_offset(asn);
        self.cells.iter().filter(move |scheduled| scheduled.cell.slot == slot)
    }

    /// The first slot after `asn` that has a cell.
    pub(super) fn find_next_active_asn(&self, asn: u64) -> u64 {
        let slot = self.to_slot_offset(asn);
        let mut slots = self.cells.iter().map(|scheduled| u64::from(scheduled.cell.slot));
        let wrapped_slot = slots.clone().next().unwrap_or(0) + u64::from(self.length);
        asn - u64::from(slot) + slots.find(|candidate| *candidate > slot.into()).unwrap_or(wrapped_slot)
    }

    fn to_slot_offset(&self, asn: u64) -> u16 {
        (asn % u64::from(self.length)) as u16
    }
}
