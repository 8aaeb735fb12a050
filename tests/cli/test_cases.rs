//! Test cases on the recordings.

use std::fs;

use crate::{ROOT, get_capture_path, run_slotwise};

const SEQNUM_TEST: &str = "
id: seqnum
roles: [node, parent]
steps:
  - {expect: sixp.type == request, from: node, to: parent, save: sent}
  - {expect: sixp.type == response, from: parent, to: node, within: 30s, assert: sixp.seqnum == sent.sixp.seqnum}
";

#[test]
fn a_directory_of_tests_includes_a_copy_of_a_built_in_test() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("sixp")).unwrap();
    fs::write(directory.path().join("sixp/seqnum.YML"), SEQNUM_TEST).unwrap();
    fs::write(directory.path().join("._add.yaml"), [0, 5, 22, 7]).unwrap();
    fs::write(directory.path().join("add.yaml"), run_slotwise(["list", "tests", "--source", "sixp-add"]).stdout)
        .unwrap();
    let check = |name| {
        let capture = get_capture_path(name);
        let path = directory.path().to_str().unwrap();
        run_slotwise(["check", &capture, "--test", path, "--waivers", "contiki-ng", "--format", "json"]).json()["tests"]
            .take()
    };
    let tests = check("contiki-ng/control-sixp");
    assert_eq!(
        [&tests[0]["id"], &tests[0]["verdict"], &tests[1]["id"], &tests[1]["verdict"]],
        ["sixp-add", "pass", "seqnum", "pass"]
    );
    let seqnum = &check("contiki-ng/fault-sixp-response-seqnum")[1];
    assert!(seqnum["verdict"] == "fail" && seqnum["exchanges"]["pass"].as_u64() > Some(0), "{seqnum}");
}

#[test]
fn a_failed_step_names_only_a_node_that_has_a_violation() {
    let mut failed_step_count = 0;
    for path in fs::read_dir(format!("{ROOT}/captures/contiki-ng")).unwrap().map(|entry| entry.unwrap().path()) {
        if !path.file_name().unwrap().to_str().unwrap().starts_with("fault-") {
            continue;
        }
        let keys = ["--key", "365469534348206d696e696d616c3135", "--key", "deadbeeffacecafedeadbeeffacecafe"];
        let report = run_slotwise(
            ["check", path.to_str().unwrap(), "--waivers", "contiki-ng", "--format", "json"].into_iter().chain(keys),
        )
        .json();
        let violating = report["nodes"].as_array().unwrap().iter().filter(|node| node["rule_totals"]["fail"].is_u64());
        let addresses: Vec<_> = violating.map(|node| node["address"].as_str().unwrap()).collect();
        let steps = report["tests"].as_array().unwrap().iter().flat_map(|test| test["steps"].as_array().unwrap());
        for step in steps.filter(|step| step["verdict"] == "fail") {
            let text = step["text"].as_str().unwrap();
            let first_address = text.find("00:12").map(|start| &text[start..start + 23]);
            assert!(first_address.is_none_or(|address| addresses.contains(&address)), "{path:?}: {step}");
            failed_step_count += 1;
        }
    }
    assert!(failed_step_count >= 10, "{failed_step_count}");
}
