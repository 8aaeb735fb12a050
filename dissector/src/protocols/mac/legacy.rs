//! Beacons of frame version 0 and 1, and MAC commands (IEEE 802.15.4-2015 §7.3.1, §7.5).

use crate::packet::{Address, CommandName, FormatError, Gts, LegacyBeacon, MacCommand};
use crate::protocols::cursor::{Cursor, get_bit, get_bits};

/// On success, `cursor` is at the start of the beacon payload.
pub(super) fn read_beacon(cursor: &mut Cursor, beacon: &mut LegacyBeacon) -> Result<(), FormatError> {
    let superframe = cursor.read_u16("the superframe specification")?;
    beacon.beacon_order = get_bits(superframe, 0, 4);
    beacon.superframe_order = get_bits(superframe, 4, 4);
    beacon.final_cap_slot = get_bits(superframe, 8, 4);
    beacon.battery_extension = get_bit(superframe, 12);
    beacon.pan_coordinator = get_bit(superframe, 14);
    beacon.association_permit = get_bit(superframe, 15);

    let gts = cursor.read_u8("the GTS specification")?;
    beacon.gts_permit = get_bit(gts, 7);
    let gts_count = get_bits(gts, 0, 3);
    let directions = if gts_count > 0 { cursor.read_u8("the GTS directions")? } else { 0 };
    for index in 0..gts_count {
        let address = Some(Address::Short(cursor.read_u16("a GTS descriptor")?));
        let slots = cursor.read_u8("a GTS descriptor")?;
        let (start, length) = (Some(get_bits(slots, 0, 4)), get_bits(slots, 4, 4));
        beacon.gts.push(Gts { address, start, length, receive: get_bit(directions, index), allocate: None });
    }

    let pending = cursor.read_u8("the pending address specification")?;
    for _ in 0..get_bits(pending, 0, 3) {
        beacon.pending.push(Address::Short(cursor.read_u16("a pending address")?));
    }
    for _ in 0..get_bits(pending, 4, 3) {
        beacon.pending.push(Address::Extended(cursor.read_uint::<8>("a pending address")?));
    }
    Ok(())
}

pub(super) fn create_command(id: u8) -> Box<MacCommand> {
    let name = CommandName::ALL.get(usize::from(id)).copied().unwrap_or_default();
    Box::new(MacCommand { id, name, ..MacCommand::default() })
}

pub(super) fn read_command(cursor: &mut Cursor, target: &mut Option<Box<MacCommand>>) -> Result<(), FormatError> {
    let command = target.insert(create_command(cursor.read_u8("the command identifier")?));
    match command.name {
        CommandName::AssociationRequest => command.capabilities = Some(cursor.read_u8("the capability information")?),
        CommandName::AssociationResponse => {
            command.short_address = Some(Address::Short(cursor.read_u16("the short address")?));
            command.status = Some(cursor.read_u8("the association status")?);
        }
        CommandName::Disassociation => command.reason = Some(cursor.read_u8("the disassociation reason")?),
        CommandName::Realignment => {
            command.pan = Some(cursor.read_u16("the PAN ID")?);
            command.coordinator = Some(Address::Short(cursor.read_u16("the coordinator short address")?));
            command.channel = Some(cursor.read_u8("the channel")?);
            command.short_address = Some(Address::Short(cursor.read_u16("the short address")?));
            if !cursor.is_empty() {
                command.channel_page = Some(cursor.read_u8("the channel page")?);
            }
        }
        CommandName::GtsRequest => {
            let characteristics = cursor.read_u8("the GTS characteristics")?;
            let (length, receive, allocate) =
                (get_bits(characteristics, 0, 4), get_bit(characteristics, 4), Some(get_bit(characteristics, 5)));
            command.gts = Some(Gts { length, receive, allocate, ..Gts::default() });
        }
        CommandName::Other => command.content = Some(cursor.read_rest().rest().into()),
        CommandName::DataRequest | CommandName::PanIdConflict | CommandName::Orphan | CommandName::BeaconRequest => {}
    }
    cursor.expect_end("the command")
}
