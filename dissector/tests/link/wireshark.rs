//! Compares the MAC fields with those of the installed tshark, using the Wireshark names in the field declarations.

use std::process::Command;

use dissector::Address;
use dissector::field::{Path, Value, list_fields};

use crate::support::*;

/// Whether Wireshark represents the values of the field at `path` in the same way.
fn is_comparable(path: &str) -> bool {
    const SCALARS: [&str; 8] =
        ["version", "seq", "ack_request", "pending", "pan_id_compression", "dst_pan", "src_pan", "time_correction_us"];
    let is_header = path.strip_prefix("mac.").is_some_and(|name| SCALARS.contains(&name));
    let is_security = ["level", "key_id_mode", "key_index"].iter().any(|name| path == format!("mac.security.{name}"));
    let is_sixp = ["sfid", "seqnum", "metadata", "cell_options"].iter().any(|name| path == format!("sixp.{name}"));
    is_header
        || is_security
        || is_sixp
        || path.starts_with("eb.")
        || ["mac.src", "mac.dst", "radio.channel"].contains(&path)
}

fn parse_number(text: &str) -> i64 {
    match (text, text.strip_prefix("0x")) {
        ("True" | "False", _) => (text == "True").into(),
        (_, Some(hex)) => i64::from_str_radix(hex, 16).unwrap(),
        _ if text.contains(':') => text.parse::<Address>().unwrap().extended().unwrap().cast_signed(),
        _ => text.parse().unwrap(),
    }
}

fn convert_to_number(value: Value) -> i64 {
    match value {
        Value::Number(number) => number,
        Value::Bool(flag) => flag.into(),
        Value::Address(Address::Short(short)) => short.into(),
        Value::Address(Address::Extended(eui)) => eui.cast_signed(),
        _ => panic!("only numbers are compared"),
    }
}

#[test]
fn field_values_equal_those_of_tshark() {
    let mut fields = list_fields();
    fields.retain(|entry| is_comparable(&entry.path) && !entry.declaration.wireshark.is_empty());
    let mut compared_count = 0;
    for name in ["contiki-ng/sixp.pcap", "contiki-ng/control-secured.pcap", "openwsn/line.pcap"] {
        let columns = fields.iter().flat_map(|entry| entry.declaration.wireshark).flat_map(|column| ["-e", column]);
        let tshark = Command::new("tshark")
            .args(["-n", "-T", "fields", "-r"])
            .arg(get_capture_path(name))
            .args(columns)
            .output();
        let table = String::from_utf8(tshark.unwrap().stdout).unwrap();
        for (packet, row) in
            extract_packets(dissect_with_config(read_capture(name), &build_contiki_config())).iter().zip(table.lines())
        {
            let mut cells = row.split('\t');
            for entry in &fields {
                let field_cells = cells.by_ref().take(entry.declaration.wireshark.len());
                let expected: Vec<_> =
                    field_cells.flat_map(|cell| cell.split_terminator(',')).map(parse_number).collect();
                let mut actual = Vec::new();
                entry.path.parse::<Path>().unwrap().visit_values(packet, |value| actual.push(convert_to_number(value)));
                // Without the ASN, tshark stops at the body of a secured frame.
                if !expected.is_empty() || get_mac(packet).security.is_none() {
                    assert_eq!(actual, expected, "{} in frame {} of {name}", entry.path, packet.number);
                    compared_count += expected.len();
                }
            }
        }
    }
    assert!(compared_count > 15_000, "{compared_count}");
}
