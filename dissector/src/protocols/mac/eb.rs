//! The IEs of an Enhanced Beacon (IEEE 802.15.4-2015 §7.4.4, RFC 9032).

use crate::packet::{Eb, FormatError, InlineList, JoinInfo, Layer, Slotframe, SlotframeLink, Timeslot};
use crate::protocols::cursor::{Cursor, get_bit, get_bits};

/// The size of a timeslot template in which macTsMaxTx and macTsTimeslotLength have three bytes each.
const WIDE_TEMPLATE_SIZE: usize = 26;
const MAX_NETWORK_ID_SIZE: usize = 16;
/// The channel pages for which the Channel Hopping IE contains an extended bitmap.
const SUN_PAGES: [u8; 2] = [9, 10];

type IeReader = fn(Cursor, &mut Eb) -> Result<(), FormatError>;

/// The function that reads a nested MLME IE, or `None` if it is not a TSCH IE.
pub(super) fn find_ie_reader(is_long: bool, sub_id: u8) -> Option<IeReader> {
    match (is_long, sub_id) {
        (false, 0x1a) => Some(read_synchronization),
        (false, 0x1b) => Some(read_slotframes),
        (false, 0x1c) => Some(read_timeslot),
        (true, 0x9) => Some(read_channel_hopping),
        _ => None,
    }
}

fn read_synchronization(mut content: Cursor, eb: &mut Eb) -> Result<(), FormatError> {
    eb.asn = Some(content.read_uint::<5>("the ASN in the Synchronization IE")?);
    eb.join_metric = Some(content.read_u8("the Join Metric")?);
    content.expect_end("the Synchronization IE")
}

fn read_slotframes(mut content: Cursor, eb: &mut Eb) -> Result<(), FormatError> {
    let slotframes = eb.slotframes.get_or_insert_default();
    for _ in 0..content.read_u8("the number of slotframes")? {
        let (handle, size) = (content.read_u8("a slotframe handle")?, content.read_u16("a slotframe size")?);
        let mut slotframe = Slotframe { handle, size, links: InlineList::new() };
        let result = read_links(&mut content, &mut slotframe.links);
        slotframes.push(slotframe);
        result?;
    }
    content.expect_end("the Slotframe and Link IE")
}

fn read_links(content: &mut Cursor, links: &mut InlineList<SlotframeLink, 2>) -> Result<(), FormatError> {
    for _ in 0..content.read_u8("the number of links")? {
        links.push(SlotframeLink {
            slot: content.read_u16("the timeslot of a link")?,
            channel: content.read_u16("the channel offset of a link")?,
            options: content.read_u8("the options of a link")?,
        });
    }
    Ok(())
}

fn read_timeslot(mut content: Cursor, eb: &mut Eb) -> Result<(), FormatError> {
    const NAME: &str = "a value of the timeslot template";
    eb.timeslot_id = Some(content.read_u8("the timeslot template ID")?);
    if content.is_empty() {
        return Ok(());
    }
    let is_wide = content.rest().len() == WIDE_TEMPLATE_SIZE;
    let mut read_value = |may_be_wide: bool| {
        if may_be_wide && is_wide { content.read_uint::<3>(NAME) } else { content.read_uint::<2>(NAME) }
            .map(|micros| micros as u32)
    };
    eb.timeslot = Some(Timeslot {
        cca_offset_us: read_value(false)?,
        cca_us: read_value(false)?,
        tx_offset_us: read_value(false)?,
        rx_offset_us: read_value(false)?,
        rx_ack_delay_us: read_value(false)?,
        tx_ack_delay_us: read_value(false)?,
        rx_wait_us: read_value(false)?,
        ack_wait_us: read_value(false)?,
        turnaround_us: read_value(false)?,
        max_ack_us: read_value(false)?,
        max_tx_us: read_value(true)?,
        length_us: read_value(true)?,
    });
    content.expect_end("the Timeslot IE")
}

fn read_channel_hopping(mut content: Cursor, eb: &mut Eb) -> Result<(), FormatError> {
    eb.hopping_id = Some(content.read_u8("the hopping sequence ID")?);
    if content.is_empty() {
        return Ok(());
    }
    let page = content.read_u8("the channel page")?;
    let channel_count = content.read_u16("the number of channels")?;
    content.read_bytes(4, "the PHY configuration")?;
    if SUN_PAGES.contains(&page) {
        content.read_bytes(usize::from(channel_count).div_ceil(8), "the extended bitmap")?;
    }
    let length = usize::from(content.read_u16("the hopping sequence length")?);
    // Contiki-NG uses one byte per channel; other stacks use two. The last two bytes are the Current Hop field.
    let width = if content.rest().len() == length + 2 { 1 } else { 2 };
    let list = content.read_bytes(length * width, "the hopping sequence")?;
    let channel = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &byte| high << 8 | u16::from(byte));
    eb.hopping_sequence = Some(list.chunks(width).map(channel).collect());
    content.read_u16("the current hop")?;
    content.expect_end("the Channel Hopping IE")
}

pub(super) fn read_join_info(content: &[u8], eb: &mut Eb) -> Result<(), FormatError> {
    let mut content = Cursor::new(content, 0, Layer::JoinInfo);
    let fixed_fields = (content.read_uint::<4>("the Join-Info IE")? as u32).swap_bytes();
    let info = eb.join_info.insert(JoinInfo {
        router: get_bit(fixed_fields, 31),
        reserved: get_bits(fixed_fields, 27, 3),
        proxy_priority: get_bits(fixed_fields, 20, 7),
        rank_priority: (fixed_fields >> 8 & 0xfff) as u16,
        pan_priority: get_bits(fixed_fields, 0, 8),
        ..JoinInfo::default()
    });
    if get_bit(fixed_fields, 30) {
        info.proxy_iid = Some(content.read_bytes(8, "the interface identifier of the join proxy")?.into());
    }
    info.network_id = content.rest().into();
    if info.network_id.len() > MAX_NETWORK_ID_SIZE {
        return Err(
            content.make_error(format!("the network ID has {} bytes; expected at most 16", info.network_id.len()))
        );
    }
    Ok(())
}
