//! Compares every field that declares a Wireshark name with the value that the installed tshark decodes.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::process::Command;

use dissector::field::{self, Type, Value};
use dissector::packet::HeaderEncoding;
use dissector::{Address, Packet};
use frame::PcapngWriter;

/// These captures cover every kind of frame in `captures/`. Each entry has the path, the keys and context 0.
const CAPTURES: [(&str, &[&str], &str); 8] = [
    ("contiki-ng/default-orchestra-storing.pcap", &[], "fd00::/64"),
    ("contiki-ng/fault-icmpv6-checksum.pcap", &[], "fd00::/64"),
    ("contiki-ng/fault-udp-checksum.pcap", &[], "fd00::/64"),
    ("contiki-ng/minimal-line.pcap", &[], "fd00::/64"),
    (
        "contiki-ng/secured.pcap",
        &["1=365469534348206d696e696d616c3135", "2=deadbeeffacecafedeadbeeffacecafe"],
        "fd00::/64",
    ),
    ("contiki-ng/sixp.pcap", &[], "fd00::/64"),
    ("openwsn/line.pcap", &[], "bbbb::/64"),
    ("openwsn/secure-join.pcap", &["1=070772c358174803fdd6c4b64e872ce3"], "bbbb::/64"),
];

/// Fields that have the same meaning in Wireshark, but a different format.
const DIFFERENT_FORMAT_PATHS: [&str; 6] =
    ["time_us", "ipv6.protocol", "ipv6.rpi.sender_rank", "icmpv6.data", "coap.payload", "oscore.inner"];
/// Wireshark names that can have a value when the Slotwise field is absent or empty.
const TSHARK_ONLY_NAMES: [&str; 4] =
    ["coap.opt.uri_path_recon", "udp.checksum_calculated", "udp.payload", "coap.opt.object_security_kid"];
const SEPARATOR: char = '\u{1f}';

struct ComparedField {
    path: String,
    field: field::Path,
    names: &'static [&'static str],
    field_type: Type,
}

/// The values that tshark reports for one frame, by field name.
type Row<'a> = BTreeMap<&'a str, Vec<String>>;

#[derive(Default)]
struct Comparison {
    /// The number of matching values, by field.
    match_counts: BTreeMap<String, usize>,
    /// The first mismatch, by field.
    mismatches: BTreeMap<String, String>,
    /// Wireshark's number for each enum value, by field path and value name.
    numbers: BTreeMap<(String, String), String>,
}

fn run_program(program: &str, arguments: &[impl AsRef<OsStr>]) -> String {
    let output = Command::new(program).args(arguments).output().expect("tshark must be installed");
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn list_wireshark_names() -> BTreeSet<String> {
    run_program("tshark", &["-G", "fields"])
        .lines()
        .filter_map(|line| line.split('\t').nth(2))
        .map(str::to_owned)
        .collect()
}

fn is_leaf_field(entry: &field::FieldEntry) -> bool {
    !matches!(entry.declaration.field_type.item(), Type::Record(_))
}

fn list_compared_fields() -> Vec<ComparedField> {
    let is_comparable = |entry: &field::FieldEntry| {
        is_leaf_field(entry)
            && !entry.declaration.wireshark.is_empty()
            && !DIFFERENT_FORMAT_PATHS.iter().any(|path| entry.path.starts_with(path))
    };
    let compared = |field::FieldEntry { path, declaration }| ComparedField {
        field: path.parse().unwrap(),
        path,
        names: declaration.wireshark,
        field_type: declaration.field_type.item(),
    };
    field::list_fields().into_iter().filter(is_comparable).map(compared).collect()
}

/// Returns the packets, and the path of an exported capture with each frame's ASN, which tshark needs for decryption.
fn dissect_and_export(capture: &str, keys: &[&str], output_directory: &Path) -> (Vec<Packet>, PathBuf) {
    let (capture, export) =
        (format!("{}/captures/{capture}", env!("CARGO_MANIFEST_DIR")), output_directory.join("export.pcapng"));
    let mut arguments = vec!["dissect", &capture];
    arguments.extend(keys.iter().flat_map(|key| ["--key", key]));
    let json = run_program(env!("CARGO_BIN_EXE_slotwise"), &arguments);
    let packets: Vec<Packet> = json.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut writer = PcapngWriter::new(File::create(&export).unwrap()).unwrap();
    for packet in &packets {
        writer.write(&dissector::export_frame(packet), &[]).unwrap();
    }
    writer.flush().unwrap();
    (packets, export)
}

fn read_tshark_rows<'a>(
    capture: &Path,
    pan: u16,
    keys: &[&str],
    context: &str,
    names: &BTreeSet<&'a str>,
) -> Vec<Row<'a>> {
    let mut arguments = vec![
        format!("-r{}", capture.display()),
        format!("-dwpan.panid=={pan},6lowpan"),
        format!("-o6lowpan.context0:{context}"),
        "-oudp.check_checksum:TRUE".to_owned(),
        "-Tfields".to_owned(),
        format!("-Eaggregator={SEPARATOR}"),
    ];
    let keys = keys.iter().filter_map(|key| key.split_once('='));
    arguments.extend(keys.map(|(index, key)| format!(r#"-ouat:ieee802154_keys:"{key}","{index}","No hash""#)));
    arguments.extend(names.iter().map(|name| format!("-e{name}")));
    let row = |line: &str| {
        let cells = names.iter().zip(line.split('\t')).filter(|(_, cell)| !cell.is_empty());
        cells.map(|(name, cell)| (*name, cell.split(SEPARATOR).map(str::to_owned).collect())).collect()
    };
    run_program("tshark", &arguments).lines().map(row).collect()
}

fn collect_texts(value: Value<'_>, texts: &mut Vec<String>) {
    match value {
        Value::Bool(flag) => texts.push(u8::from(flag).to_string()),
        Value::Number(number) => texts.push(number.to_string()),
        Value::Text(text) => texts.push(text.to_owned()),
        Value::Address(address) => texts.push(address.to_string()),
        Value::Ipv6(address) => texts.push(address.to_string()),
        Value::Bytes(bytes) if !bytes.is_empty() => texts.push(dissector::packet::Bytes::from(bytes).to_string()),
        Value::List(list) => (0..list.count()).for_each(|index| collect_texts(list.item(index), texts)),
        _ => {}
    }
}

/// Converts a tshark value to the Slotwise format.
fn normalize_tshark_value(text: &str, field_type: Type) -> String {
    let number = || text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok());
    let normalized = match field_type {
        Type::Bool => Some(u8::from(!matches!(text, "0" | "False")).to_string()),
        Type::Number => number().map(|number| number.to_string()),
        Type::Address => text.parse::<Address>().ok().map(|address| address.to_string()),
        Type::Ipv6 => text.parse::<Ipv6Addr>().ok().map(|address| address.to_string()),
        Type::Bytes => Some(text.replace(':', "")),
        _ => None,
    };
    normalized.unwrap_or_else(|| text.to_owned())
}

/// Wireshark cannot decompress an IP-in-IP 6LoRH, or reassemble fragments whose sizes count compressed bytes.
fn is_unsupported_by_wireshark(packet: &Packet, capture: &str) -> bool {
    let has_lorh_tunnel = packet
        .ipv6
        .as_ref()
        .and_then(|ipv6| ipv6.tunnel.as_ref())
        .is_some_and(|tunnel| tunnel.form == HeaderEncoding::Lorh);
    has_lorh_tunnel
        || (capture.starts_with("openwsn") && packet.lowpan.as_ref().is_some_and(|lowpan| lowpan.fragment.is_some()))
}

impl Comparison {
    /// Each of `actual_values` must be among tshark's values, which also include those of outer headers.
    fn compare_field(&mut self, compared: &ComparedField, actual_values: &[String], row: &Row<'_>, location: &str) {
        let cells = compared.names.iter().filter_map(|name| row.get(name)).flatten();
        let tshark_values: Vec<_> = cells.map(|text| normalize_tshark_value(text, compared.field_type)).collect();
        let Some(last) = tshark_values.last() else { return };
        for value in actual_values {
            let expected = match compared.field_type {
                Type::Name(_) => self.numbers.entry((compared.path.clone(), value.clone())).or_insert(last.clone()),
                _ => value,
            };
            if tshark_values.contains(expected) {
                *self.match_counts.entry(compared.path.clone()).or_default() += 1;
            } else {
                self.mismatches
                    .entry(compared.path.clone())
                    .or_insert(format!("{location}: {value}, but tshark has {tshark_values:?}"));
            }
        }
    }

    fn compare_frame(&mut self, fields: &[ComparedField], packet: &Packet, row: &Row<'_>, location: &str) {
        let mut unmatched_names: BTreeSet<_> = row.keys().copied().collect();
        for compared in fields {
            let mut values = Vec::new();
            compared.field.visit_values(packet, |value| collect_texts(value, &mut values));
            self.compare_field(compared, &values, row, location);
            unmatched_names.retain(|name| values.is_empty() || !compared.names.contains(name));
        }
        for name in unmatched_names.into_iter().filter(|name| !TSHARK_ONLY_NAMES.contains(name)) {
            self.mismatches
                .entry(name.to_owned())
                .or_insert(format!("{location}: absent, but tshark has {:?}", row[name]));
        }
    }
}

#[test]
fn every_declared_name_exists_in_wireshark() {
    let known = list_wireshark_names();
    let declared = field::list_fields().into_iter().filter(is_leaf_field).flat_map(|entry| entry.declaration.wireshark);
    assert_eq!(declared.filter(|name| !known.contains(**name)).collect::<Vec<_>>(), [] as [&&str; 0]);
}

#[test]
fn every_field_has_the_value_that_tshark_decodes() {
    let (fields, output_directory, mut comparison) =
        (list_compared_fields(), tempfile::tempdir().unwrap(), Comparison::default());
    let names = fields.iter().flat_map(|field| field.names).copied().collect();
    for (capture, keys, context) in CAPTURES {
        let (packets, export) = dissect_and_export(capture, keys, output_directory.path());
        let pan = packets.iter().find_map(|packet| packet.mac.as_ref()?.dst_pan).unwrap();
        let rows = read_tshark_rows(&export, pan, keys, context, &names);
        assert_eq!(rows.len(), packets.len(), "{capture}");
        for (packet, row) in
            packets.iter().zip(&rows).filter(|(packet, _)| !is_unsupported_by_wireshark(packet, capture))
        {
            comparison.compare_frame(&fields, packet, row, &format!("{capture} frame {}", packet.number));
        }
    }
    assert!(comparison.mismatches.is_empty(), "{:#?}", comparison.mismatches);
    assert!(comparison.match_counts.len() > 120, "only {} fields were compared", comparison.match_counts.len());
}
