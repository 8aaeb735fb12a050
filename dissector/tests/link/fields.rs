//! Paths, selections and summaries, which derive from the field declarations.

use dissector::field::{Path, Selection, Value, list_fields};
use serde_json::json;
use trace::{A, B, Trace};

use crate::support::*;

#[test]
fn every_listed_field_is_described_and_can_be_looked_up() {
    let entries = list_fields();
    assert!(entries.iter().any(|entry| entry.path == "eb.slotframes[].links[].slot"));
    for entry in entries {
        assert!(entry.path.parse::<Path>().is_ok() && !entry.declaration.description().is_empty(), "{}", entry.path);
    }
}

#[test]
fn the_error_for_a_wireshark_name_suggests_the_equivalent_path() {
    let error = "wpan.seq_no".parse::<Path>().unwrap_err();
    assert_eq!(error.to_string(), "\"wpan.seq_no\" is not a field; use mac.seq");
}

#[test]
fn a_path_traverses_lists_and_selects_json() {
    let (packet, path) = (dissect_last_packet(&Trace::tsch()), "eb.slotframes.size".parse::<Path>().unwrap());
    let mut sizes = Vec::new();
    path.visit_values(&packet, |value| sizes.extend(if let Value::Number(size) = value { Some(size) } else { None }));
    assert_eq!(sizes, [11]);
    let selection = Selection::new(&[path, "kind".parse().unwrap()]);
    assert_eq!(json!(selection.select_fields(&packet)), json!({"kind": "eb", "eb": {"slotframes": [{"size": 11}]}}));
}

#[test]
fn a_packet_is_displayed_as_one_line() {
    let mut trace = Trace::tsch();
    trace.ietf_ie(B, A, parse_hex_frame("01 00010003 0000 01 01 0500 0200").data);
    assert_eq!(dissect_last_packet(&trace).to_string(), format!("9 {B} > {A} 6P add request, SeqNum 3 (5, 2)"));
}
