//! Diagnostics for invalid files.

use tests_engine::test_cases::{Runner, TestPlan, validate_file};
use tests_engine::yaml::{MAX_DEPTH, MAX_SIZE, YamlSource};

use crate::{ADD_TEST, build_case, build_plan};

fn render_diagnostic(text: &str) -> String {
    match validate_file(&YamlSource::new("test.yaml", text)) {
        Ok(kind) => panic!("expected an error, but this is a valid {kind}:\n{text}"),
        Err(diagnostic) => diagnostic.to_string(),
    }
}

fn render_diagnostics(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().map(|text| render_diagnostic(&text)).collect::<Vec<_>>().join("\n\n")
}

#[test]
fn bad_expressions() {
    let expressions = [
        "rpl.rnak > 256",
        "rank > 256",
        "wpan.seq_no == 1",
        "icmpv6.rpl.dio.rank == 256",
        "wpan.tsch.slotframe_size == 101",
        "wpan.6top_type == 0",
        "wpan-tap.ch_num == 20",
        "6lowpan.iphc.tf == 3",
        "wpan.src46 == node",
        "eb.slotframes.size == 101",
        "rpl.rank == \"512\"",
        "mac.type == \"dtaa\"",
        "mac.type == 1",
        "mac.ack_request == 1",
        "mac.src == 00:12:4b:00",
        "ipv6.src == node",
        "mac.src == nod",
        "requets.sixp.seqnum == 1",
        "rpl.rank > 5s",
        "sixp.cell_options & 1",
        "kind > \"eb\"",
        "mac.seq = 1",
        "mac.seq eq 1",
        "1 < mac.seq < 5",
        "(mac.seq == 1",
        "kind == \"eb",
        "parnet(node) == parent",
        "rank() == 1",
        "all(sixp.cells, slot > 0)",
        "any(cell in sixp.cells, cell.slto > 0)",
        "!has(rpl)",
    ];
    insta::assert_snapshot!(render_diagnostics(expressions.map(|text| build_case(&format!("\n  - expect: {text}\n")))));
}

#[test]
fn bad_steps() {
    let edits = [
        ("within: 30s", "whithin: 30s"),
        ("within: 30s", "within: 30"),
        ("within: 30s", "for: 30s"),
        ("within: 30s", "required: true"),
        ("within: 30s", "repeat: 0"),
        ("within: 30s", "then: finish"),
        ("within: 30s", "never: kind == \"dis\""),
        ("within: 30s", "to: node"),
        ("within: 30s", "schema: {properties: {sixp: {required: [seqnom]}}}"),
        ("within: 30s", "schema: {type: thing}"),
        ("within: 60s", "then: pass"),
        ("from: parent", "from: parnet"),
        ("from: parent", "from: 02:00:00:00:00:00:00:01"),
        ("{node}", "{nodes}"),
        ("save: request", "save: sixp"),
        ("save: request", "save: node"),
        ("request.sixp.seqnum", "reqest.sixp.seqnum"),
        ("request.sixp.seqnum", "request.wpan.6top_seqnum"),
        ("granted-cell-offered", "granted-cells-offered"),
        ("- stimulus: Make", "- description: Make"),
        ("- stimulus: Make {node} ask {parent} for one transmit cell.", "- wait: rpl.rank > 1"),
        ("id: add", "version: 2\nid: add"),
        ("id: add", "novelty: 1\nversion: 2\nid: add"),
        ("id: add", "id: my test"),
        ("id: add\n", ""),
        ("roles:", "requires: [tshc]\nroles:"),
        ("    from: node", "\tfrom: node"),
    ];
    insta::assert_snapshot!(render_diagnostics(edits.map(|(valid, invalid)| ADD_TEST.replace(valid, invalid))));
}

#[test]
fn bad_settings() {
    let texts = [
        "keys: [1=00112233445566778899aabbccddee]",
        "keys:\n  - 00112233445566778899aabbccddeefg",
        "keys: 00112233445566778899aabbccddeeff",
        "key: [00112233445566778899aabbccddeeff]",
        "psks: [correct horse]",
        "contexts: [fd00::/64]",
        "contexts: [0=fd00::/64, 0=fd01::/64]",
        "declare: [mfs]",
        "trailer: fcs",
        "strict: perhaps",
        "names: {00:12:4b: root}",
        "waiver_sets: [contiki]",
        "waivers:\n  - rule: sixp.subid\n    reason: a draft's number",
        "waivers:\n  - rule: sixp.sub-id",
        "# nothing",
        "- a list",
        "keys:\n  - 1: 00112233445566778899aabbccddeeff",
        "version: \"1\"",
        "strict:\u{a0}true",
    ];
    insta::assert_snapshot!(render_diagnostics(texts.map(str::to_owned)));
}

#[test]
fn bad_plans() {
    let with_parameter = "id: test\nparameters: {type: data}\nsteps:\n  - expect: mac.type == type";
    let mut plans = [
        build_plan(ADD_TEST),
        build_plan(with_parameter),
        build_plan(with_parameter),
        build_plan(ADD_TEST),
        TestPlan::default(),
    ];
    plans[0].roles.insert("nodes".to_owned(), trace::A.into());
    plans[1].parameters.insert("typ".to_owned(), "ack".to_owned());
    plans[2].parameters.insert("type".to_owned(), "akc".to_owned());
    plans[3].add_file(&YamlSource::new("copy.yaml", ADD_TEST));
    plans[4].add_built_in("sixp-ad");
    insta::assert_snapshot!(plans.map(|plan| Runner::new_passive(&plan).err().unwrap().to_string()).join("\n\n"));
}

#[test]
fn errors_are_located_in_quoted_and_folded_expressions_with_any_line_ending() {
    let folded = build_case("\n  - expect: >\n      kind == \"dio\" and\n      rpl.rnak > 1\n");
    assert!(render_diagnostic(&folded).contains("test.yaml:6:7"), "{}", render_diagnostic(&folded));
    assert_eq!(render_diagnostic(&format!("\u{feff}{}", folded.replace('\n', "\r\n"))), render_diagnostic(&folded));
    let quoted = build_case("\n  - expect: \"kind == \\\"dio\\\" and rpl.rnak > 1\"\n");
    assert!(render_diagnostic(&quoted).contains("test.yaml:4:34"), "{}", render_diagnostic(&quoted));
}

#[test]
fn size_and_nesting_are_limited() {
    assert!(render_diagnostic(&"#".repeat(MAX_SIZE + 1)).contains("larger than the limit of 1 MiB"));
    let nested = format!("steps: {}{}", "[".repeat(MAX_DEPTH + 1), "]".repeat(MAX_DEPTH + 1));
    assert!(render_diagnostic(&nested).contains("deeper than the limit of 32"), "{}", render_diagnostic(&nested));
    assert!(render_diagnostic(&build_case(&"\n  - wait: 1s".repeat(501))).contains("1 to 500 steps"));
}

#[test]
fn each_file_type_is_detected() {
    let detect_type = |text| validate_file(&YamlSource::new("file.yaml", text)).unwrap();
    assert_eq!(detect_type(ADD_TEST), "test case");
    assert_eq!(detect_type("version: 1\ndeclare: msf"), "settings file");
    assert_eq!(detect_type("version: 1\nwaivers: []"), "waiver file");
}
