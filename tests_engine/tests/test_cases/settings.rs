//! Settings files, keys and waivers.

use std::path::Path;

use tests_engine::settings::{
    self, BUILT_IN_WAIVER_SETS, Declaration, format_waiver_file, load_waivers, parse_context, parse_enum_value,
    parse_key,
};
use tests_engine::yaml::YamlSource;
use tests_engine::{Settings, Verdict, test_cases};
use trace::sixp::{add, success_response};
use trace::{A, B};

const ALL_SETTINGS: &str = "version: 1
keys:
  - 1=000102030405060708090a0b0c0d0e0f
  - 00000000000000000000000000000012
psks: [0011223344556677]
contexts: [0=fd00::/64]
declare: [msf]
trailer: ti
strict: true
names:
  0200000000000001: root
waivers:
  - rule: sixp.sub-id
    node: 02-00-00-00-00-00-00-02
    reason: still on the draft's number
";

fn load_settings(text: &str) -> Settings {
    Settings::load(&YamlSource::new("settings.yaml", text)).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn every_setting_is_read_and_digits_keep_their_leading_zeros() {
    let settings = load_settings(ALL_SETTINGS);
    let config = &settings.dissector;
    assert_eq!(config.keys.iter().map(|key| key.index).collect::<Vec<_>>(), [Some(1), None]);
    assert_eq!(config.keys[1].key.0, 0x12_u128.to_be_bytes());
    assert_eq!(config.psks[0].0, [0, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77]);
    assert_eq!(config.contexts, [parse_context("0 = FD00:0::1").unwrap()]);
    assert_eq!((config.trailer, settings.strict), (Some(frame::Trailer::Ti), true));
    assert_eq!(settings.declared, [Declaration::Msf.into()]);
    assert_eq!(settings.names[&A], "root");
    let waiver = &settings.waivers[0];
    assert_eq!((waiver.rule.as_str(), waiver.node), ("sixp.sub-id", Some(B)));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(load_settings(&format!("\u{feff}{}", ALL_SETTINGS.replace('\n', "\r\n"))), load_settings(ALL_SETTINGS));
}

#[test]
fn an_empty_file_or_section_sets_nothing() {
    for text in ["", "# none yet\n", "keys:\nwaivers:\ndeclare:\nnames:\n"] {
        assert_eq!(load_settings(text), Settings::default());
    }
}

#[test]
fn every_common_key_format_parses_to_the_same_key() {
    let formats = [
        "1=0x000102030405060708090A0B0C0D0E0F",
        "0x01 = 00:01:02:03:04:05:06:07:08:09:0a:0b:0c:0d:0e:0f",
        "1=00-01-02-03-04-05-06-07-08-09-0A-0B-0C-0D-0E-0F",
        "1=00010203 04050607 08090a0b 0c0d0e0f\n",
        "1={0x0, 0x1, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0xa, 0x0b, 0x0c, 0x0d, 0x0e, 0x0f}",
    ];
    for text in formats {
        assert_eq!(parse_key(text).unwrap(), load_settings(ALL_SETTINGS).dissector.keys[0], "{text}");
    }
}

#[test]
fn enum_values_ignore_case_and_an_error_lists_the_valid_values() {
    assert_eq!(parse_enum_value("MSF"), Ok(Declaration::Msf));
    assert_eq!(parse_enum_value::<Declaration>("mfs").unwrap_err().to_string(), "choose from `msf`");
}

#[test]
fn no_diagnostic_shows_a_key() {
    let texts = [
        "keys: [1=5ec2e75ec2e75ec2e75ec2e75ec2e7]",
        "keys:\n  - 1: 5ec2e75ec2e75ec2e75ec2e75ec2e7aa",
        "keys:\n  - '5ec2e75ec2e75ec2e75ec2e75ec2e7aa\ndeclare: msf",
        "keys: [5ec2e75ec2e75ec2e75ec2e75ec2e7aa,\n\t]]",
        "psk: 5ec2e7 and a phrase",
        "psks:\n- 5ec2e7 and a phrase",
        "5ec2e75ec2e75ec2e75ec2e75ec2e7aa: 1",
        "5ec2e75ec2e75ec2e75ec2e75ec2e7aa",
        "declare: [5ec2e75ec2e75ec2e75ec2e75ec2e7aa]",
        "contexts: [1=5ec2e75ec2e75ecXe75ec2e75ec2e7aa]",
        "{strict: maybe, keys: [5ec2e75ec2e75ec2e75ec2e75ec2e7aa]}",
    ];
    for text in texts {
        let source = YamlSource::new("settings.yaml", text);
        let test_case_error = test_cases::Runner::new_passive(&crate::build_plan(text)).err().unwrap();
        for diagnostic in [Settings::load(&source).unwrap_err(), test_case_error] {
            assert!(!diagnostic.to_string().contains("5ec2"), "{diagnostic}");
        }
    }
}

#[test]
fn built_in_waiver_sets_name_only_existing_rules() {
    for set in BUILT_IN_WAIVER_SETS {
        let waivers = load_waivers(Path::new(set)).unwrap_or_else(|error| panic!("{error}"));
        assert!(!waivers.is_empty());
        assert_eq!(load_settings(&format!("waiver_sets: {set}")).waivers, waivers);
    }
}

#[test]
fn a_generated_waiver_file_waives_only_existing_findings() {
    let mut trace = crate::build_lossless_trace();
    trace.sixp_transaction(B, A, add(0, &[(3, 5)]), success_response(0, &[(9, 9)]));
    assert_eq!(trace.evaluate().report.verdict, Verdict::Fail);
    trace.settings = load_settings(
        &format_waiver_file(&trace.evaluate().report.rules, &trace.evaluate().report.nodes, &trace.settings).unwrap(),
    );
    assert_eq!(trace.evaluate().report.verdict, Verdict::Pass);
    trace.sixp_transaction(A, B, add(1, &[(4, 5)]), success_response(1, &[(8, 8)]));
    assert_eq!(trace.evaluate().report.verdict, Verdict::Fail);
}

#[test]
fn the_published_schemas_accept_valid_files_and_reject_unknown_keys() {
    let quoted = ALL_SETTINGS.replace("00000000000000000000000000000012", "'00'").replace("0011223344556677", "'00'");
    for (schema, text) in
        [(settings::generate_schema(), quoted.as_str()), (test_cases::generate_schema(), crate::ADD_TEST)]
    {
        let validator = jsonschema::validator_for(schema.as_value()).unwrap();
        let parse_json = |text: &str| YamlSource::new("file.yaml", text).parse::<serde_json::Value>().unwrap();
        validator.validate(&parse_json(text)).unwrap();
        assert!(!validator.is_valid(&parse_json(&format!("{text}\ncolour: red"))));
    }
}
