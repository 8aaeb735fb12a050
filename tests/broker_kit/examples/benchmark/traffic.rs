//! A TSCH network that fills all 16 channels of every slot: 32 nodes, in pairs that exchange a frame and its ACK.

use frame::{Duration, Frame, Timestamp, Trailer};

pub const SLOT_DURATION: Duration = Duration::from_millis(10);
const HOPPING_SEQUENCE: [u16; 16] = [16, 17, 23, 18, 26, 15, 25, 22, 19, 11, 12, 13, 24, 14, 20, 21];
const SLOTFRAME_LENGTH: u8 = 11;
const PAN_ID: [u8; 2] = [0xcd, 0xab];
const TX_OFFSET: Duration = Duration::from_micros(2120);
const ACK_DELAY: Duration = Duration::from_micros(1000);
const BYTE_DURATION: Duration = Duration::from_micros(32);
const FCS_BYTES: i64 = 2;

/// Builds the frames of slot `asn`, in time order. In the minimal cell, the root's EB replaces the exchange of pair 0.
pub fn build_slot_frames(asn: u64, slot_start: Timestamp) -> Vec<Frame> {
    let mut frames = Vec::new();
    for pair in 0..HOPPING_SEQUENCE.len() as u8 {
        let channel = Some(HOPPING_SEQUENCE[(asn as usize + usize::from(pair)) % HOPPING_SEQUENCE.len()]);
        let build_frame = |timestamp: Timestamp, data| Frame {
            time: timestamp,
            channel,
            trailer: Trailer::CheckedByRadio,
            data,
            ..Frame::default()
        };
        let (tx_start, sender, receiver) = (slot_start + TX_OFFSET, 2 * pair + 2, 2 * pair + 1);
        if pair == 0 && asn.is_multiple_of(SLOTFRAME_LENGTH.into()) {
            frames.push(build_frame(tx_start, build_beacon(asn)));
            continue;
        }
        let data = build_datagram(asn as u8, sender, receiver);
        let tx_end = tx_start + BYTE_DURATION * (1 + data.len() as i64 + FCS_BYTES);
        frames.extend([build_frame(tx_start, data), build_frame(tx_end + ACK_DELAY, build_ack(asn as u8, sender))]);
    }
    frames.sort_by_key(|frame| frame.time);
    frames
}

fn build_address(node: u8) -> [u8; 8] {
    [node, 0, 0, 0, 0, 0, 0, 2]
}

fn build_beacon(asn: u64) -> Vec<u8> {
    let synchronisation = [&[0x06, 0x1a], &asn.to_le_bytes()[..5], &[0]].concat();
    let (timeslot, hopping) = ([0x01, 0x1c, 0], [0x01, 0xc8, 0]);
    let slotframe = [0x0a, 0x1b, 1, 0, SLOTFRAME_LENGTH, 0, 1, 0, 0, 0, 0, 0x0f];
    let header = [&[0x40, 0xeb], &PAN_ID[..], &[0xff, 0xff], &build_address(1), &[0x00, 0x3f, 26, 0x88]].concat();
    [&header[..], &synchronisation, &timeslot, &hopping, &slotframe].concat()
}

/// Builds a link-local UDP datagram with an elided checksum.
fn build_datagram(sequence_number: u8, sender: u8, receiver: u8) -> Vec<u8> {
    let compressed = [0x7e, 0x33, 0xf7, 0x11];
    [
        &[0x21, 0xec, sequence_number],
        &PAN_ID[..],
        &build_address(receiver),
        &build_address(sender),
        &compressed,
        &[sequence_number; 40],
    ]
    .concat()
}

fn build_ack(sequence_number: u8, receiver: u8) -> Vec<u8> {
    [&[0x02, 0x2e, sequence_number], &PAN_ID[..], &build_address(receiver), &[0x02, 0x0f, 0, 0]].concat()
}
