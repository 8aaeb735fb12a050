//! Decoding of single frames: headers, IEs, 6P, beacons and commands.

use dissector::Address::{Extended, Short};
use dissector::packet::{Cell, CommandName, FrameType, HeaderEdition, Kind, Layer, Sixp, SixpCode};
use dissector::{Address, Packet};
use frame::Frame;
use trace::{A, B, DEFAULT_TEMPLATE, Trace};

use crate::support::*;

/// A version 2 data frame with IEs, up to its first IE.
const WITH_IES: &str = "41 aa 07 cdab 0100 0200";

fn get_first_error(packet: &Packet) -> (Layer, u16, &str) {
    let error = &packet.errors[0];
    (error.layer, error.offset, &error.message)
}

#[test]
fn every_row_of_the_pan_id_table_is_decoded_with_and_without_a_sequence_number() {
    let [none, short, long] = [0, 2, 3];
    let rows = [
        (none, none, [(false, false), (true, false)]),
        (short, none, [(true, false), (false, false)]),
        (long, none, [(true, false), (false, false)]),
        (none, short, [(false, true), (false, false)]),
        (none, long, [(false, true), (false, false)]),
        (long, long, [(true, false), (false, false)]),
        (short, short, [(true, true), (true, false)]),
        (short, long, [(true, true), (true, false)]),
        (long, short, [(true, true), (true, false)]),
    ];
    let address_size = |mode: u8| [0, 0, 2, 8][usize::from(mode)];
    let build_address = |mode, byte: u8| match mode {
        2 => Some(Short(u16::from_le_bytes([byte; 2]))),
        3 => Some(Extended(u64::from_le_bytes([byte; 8]))),
        _ => None::<Address>,
    };
    for (dst, src, by_compression) in rows {
        for (compressed, suppressed) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let (has_dst_pan, has_src_pan) = by_compression[usize::from(compressed)];
            let mut data = vec![1 | compressed << 6, suppressed | dst << 2 | 2 << 4 | src << 6];
            let parts = [(9, 1 - usize::from(suppressed)), (1, 2 * usize::from(has_dst_pan)), (2, address_size(dst))];
            let remaining_parts = [(3, 2 * usize::from(has_src_pan)), (4, address_size(src)), (0, 3)];
            data.extend(parts.into_iter().chain(remaining_parts).flat_map(|(byte, count)| vec![byte; count]));
            let packet = decode_hex(&const_hex::encode(data));
            let mac = get_mac(&packet);
            assert_eq!((mac.dst_pan, mac.src_pan), (has_dst_pan.then_some(0x0101), has_src_pan.then_some(0x0303)));
            assert_eq!((mac.dst, mac.src), (build_address(dst, 2), build_address(src, 4)));
            assert_eq!((mac.seq, mac.payload_length), ((suppressed == 0).then_some(9), Some(3)));
            assert_eq!(packet.errors, []);
        }
    }
}

#[test]
fn multipurpose_frames_have_a_short_and_a_long_control_field() {
    let short = decode_hex("a5 07 0100 0200 00");
    assert_eq!(
        (get_mac(&short).r#type, get_mac(&short).seq, get_mac(&short).src),
        (FrameType::Multipurpose, Some(7), Some(Short(2)))
    );
    let long = decode_hex("ad 45 cdab 0100 0200 00");
    assert_eq!((get_mac(&long).seq, get_mac(&long).dst_pan, get_mac(&long).ack_request), (None, Some(0xabcd), true));
}

#[test]
fn a_decode_error_reports_its_layer_offset_and_cause() {
    let cases = [
        ("04 00 07".to_owned(), Layer::Mac, 0, "frame type 4"),
        ("01 30 07".to_owned(), Layer::Mac, 0, "frame version 3"),
        ("01 24 07".to_owned(), Layer::Mac, 0, "addressing mode 1"),
        ("81 20 07".to_owned(), Layer::Mac, 0, "reserved bit 7"),
        ("41 8a 07 cdab 0100 0200 00".to_owned(), Layer::Mac, 0, "need frame version 2"),
        ("41 a8 07 cdab 0100 02".to_owned(), Layer::Mac, 7, "source address needs 2 bytes, but 1"),
        ("49 a8 07 cdab 0100 0200 6d 01 aabb".to_owned(), Layer::Mac, 11, "the MIC needs 4"),
        ("02 00 07 ff".to_owned(), Layer::Mac, 3, "1 extra byte"),
        (WITH_IES.to_owned(), Layer::Ie, 9, "there is no IE"),
        (format!("{WITH_IES} 020f 0010"), Layer::Ie, 11, "reserved bits"),
        (format!("{WITH_IES} 030f 00"), Layer::Ie, 11, "needs 3 bytes"),
        (format!("{WITH_IES} 01a8 07"), Layer::Ie, 9, "Header Termination IE before it is missing"),
        (format!("{WITH_IES} 003f 020f 0000"), Layer::Ie, 11, "out of order"),
        (format!("{WITH_IES} 003f 03a8 01 0001"), Layer::Sixp, 0, "6P header needs 4"),
        (format!("{WITH_IES} 003f 0ba8 01 00010000 0000 01 01 0500"), Layer::Sixp, 8, "a cell needs 4"),
    ];
    for (hex, layer, offset, expected_text) in cases {
        let packet = decode_hex(&hex);
        let (actual_layer, actual_offset, message) = get_first_error(&packet);
        assert_eq!((actual_layer, actual_offset), (layer, offset), "{message}");
        assert!(message.contains(expected_text), "{message}");
    }
}

#[test]
fn a_malformed_frame_keeps_the_fields_before_the_error() {
    let packet = decode_hex("40 ea 07 cdab ffff 0807060504030201 003f 2088 061a e803000000 02 011c");
    assert_eq!((packet.kind, packet.eb.as_ref().unwrap().asn), (Kind::Eb, Some(1000)));
    assert_eq!(get_first_error(&packet).1, 19);
}

#[test]
fn a_truncated_record_is_not_malformed() {
    let packet =
        dissect_frames(vec![Frame { truncated: true, ..parse_hex_frame(&format!("{WITH_IES} 020f 00")) }]).remove(0);
    assert_eq!((packet.errors.len(), packet.radio.truncated, get_mac(&packet).seq), (0, Some(true), Some(7)));
}

#[test]
fn a_time_correction_is_signed_and_has_a_nack_bit() {
    let packet = decode_hex("02 22 07 020f e18f");
    assert_eq!((get_mac(&packet).time_correction_us, get_mac(&packet).nack), (Some(-31), Some(true)));
}

#[test]
fn an_eb_may_contain_a_full_timeslot_template_and_hopping_sequence() {
    let mut trace = Trace::empty();
    trace
        .eb(A)
        .edit_beacon(|eb| (eb.template, eb.hopping_sequence) = (Some(DEFAULT_TEMPLATE), Some(vec![15, 20, 300])));
    let packet = dissect_last_packet(&trace);
    let eb = packet.eb.as_ref().unwrap();
    assert_eq!(eb.timeslot.map(|slot| (slot.tx_offset_us, slot.length_us)), Some((2120, 10_000)));
    assert_eq!(eb.hopping_sequence, Some(vec![15, 20, 300]));
    assert_eq!(get_mac(&packet).payload_ies.len(), 4);
    assert_eq!(packet.errors, []);
}

#[test]
fn join_info_bit_fields_are_decoded() {
    let mut trace = Trace::empty();
    trace.eb(A).payload_ie(5, &const_hex::decode("02c2a12305 0102030405060708 beef".replace(' ', "")).unwrap());
    let info = dissect_last_packet(&trace).eb.unwrap().join_info.unwrap();
    assert_eq!((info.router, info.proxy_priority, info.rank_priority, info.pan_priority), (true, 0x15 << 1, 0x123, 5));
    assert_eq!((info.proxy_iid.unwrap().len(), info.network_id.to_string()), (8, "beef".to_owned()));
}

#[test]
fn a_header_of_an_older_edition_reports_that_edition() {
    let eb = decode_hex("00 ea 07 cdab ffff 0807060504030201 003f 0888 061a e803000000 00");
    assert_eq!(
        (get_mac(&eb).header_edition, get_mac(&eb).src),
        (Some(HeaderEdition::Amendment2012), Some(Extended(0x0102_0304_0506_0708)))
    );

    let mut trace = Trace::tsch();
    trace.data(B, A, *b"\x00ok").patch_bytes(|bytes| bytes[0] |= 0x40);
    let data = dissect_last_packet(&trace);
    assert_eq!((get_mac(&data).header_edition, get_mac(&data).src), (Some(HeaderEdition::Edition2006), Some(B)));
}

#[test]
fn legacy_beacons_and_commands_are_decoded() {
    let packet = decode_hex("00 80 07 cdab 0100 53cf 81 01 3412 2a 01 7856 aa");
    let beacon = get_mac(&packet).beacon.as_ref().unwrap();
    assert_eq!((beacon.beacon_order, beacon.superframe_order, beacon.association_permit), (3, 5, true));
    assert_eq!((beacon.gts[0].start, beacon.gts[0].length, beacon.gts[0].receive), (Some(10), 2, true));
    assert_eq!((&beacon.pending[..], get_mac(&packet).payload_length), (&[Short(0x5678)][..], Some(1)));

    let packet = decode_hex("63 cc 07 cdab 0200000000000000 0100000000000000 02 3412 00");
    let command = get_mac(&packet).command.as_ref().unwrap();
    assert_eq!((command.name, command.short_address), (CommandName::AssociationResponse, Some(Short(0x1234))));
}

/// The last of these 6P messages, which alternate between `B` and `A`.
fn decode_last_sixp(messages: &[&str]) -> Sixp {
    let mut trace = Trace::tsch();
    for (hex, (source, destination)) in messages.iter().zip([(B, A), (A, B)].into_iter().cycle()) {
        trace.ietf_ie(source, destination, parse_hex_frame(hex).data);
    }
    let packet = dissect_last_packet(&trace);
    assert_eq!((packet.kind, packet.errors.len()), (Kind::Sixp, 0));
    *packet.sixp.unwrap()
}

#[test]
fn sixp_requests_are_decoded_with_both_sub_ids() {
    let relocate = decode_last_sixp(&["c9 00030009 0000 01 01 0100 0200 0300 0400 0500 0600"]);
    assert_eq!((relocate.sub_id, relocate.code, relocate.seqnum), (201, SixpCode::Relocate, 9));
    assert_eq!((&relocate.cells[..], relocate.candidates.len()), (&[Cell { slot: 1, channel: 2 }][..], 2));
    let list = decode_last_sixp(&["01 00050009 0000 01 00 0200 0300"]);
    assert_eq!((list.offset, list.max_num_cells), (Some(2), Some(3)));
}

#[test]
fn a_sixp_response_is_decoded_by_its_request_or_else_by_its_length() {
    let (signal, count, four_bytes) = ("01 00060009 0000", "01 00040009 0000 01", "01 10000009 0100 0200");
    assert_eq!(decode_last_sixp(&[signal, four_bytes]).payload.unwrap().len(), 4);
    assert_eq!(decode_last_sixp(&[count, "01 10000009 0700"]).num_cells, Some(7));
    assert_eq!(decode_last_sixp(&[four_bytes]).cells.len(), 1);
    let after_another = decode_last_sixp(&["01 00060008 0000", four_bytes]);
    assert_eq!((after_another.command, after_another.cells.len()), (Some(SixpCode::Signal), 1));
}
