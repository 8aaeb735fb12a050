use frame::Address;
use frame::mac::Addressing;

use crate::support::*;

#[test]
fn field_offsets_depend_on_the_frame_version_and_flags() {
    let node = Some(Address::Extended(0x0012_4b00_0000_0001));
    let beacon = Addressing::parse(&decode_hex("40eb cdab ffff 01000000004b1200")).unwrap();
    let broadcast = Addressing { dst_pan: Some(0xabcd), dst: Some(Address::Short(0xffff)), ..Addressing::default() };
    assert_eq!(beacon, Addressing { src: node, ..broadcast });
    let between_pans = Addressing::parse(&decode_hex("0198 07 cdab ffff feca 0200")).unwrap();
    let src = Some(Address::Short(2));
    assert_eq!(between_pans, Addressing { sequence: Some(7), src_pan: Some(0xcafe), src, ..broadcast });
    let without_pan = Addressing::parse(&decode_hex("61ec 07 01000000004b1200 01000000004b1200")).unwrap();
    assert_eq!(without_pan, Addressing { sequence: Some(7), dst: node, src: node, ..Addressing::default() });
}

#[test]
fn a_truncated_or_reserved_header_is_rejected() {
    for header in ["40eb cdab ffff 0100", "0104 07 cdab ffff", "0500 07"] {
        assert_eq!(Addressing::parse(&decode_hex(header)), None);
    }
}
