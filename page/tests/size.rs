//! The HTML file is under 5 MB for any report size, and keeps the data with the highest priority.

use dissector::packet::Bytes;
use dissector::{Address, Packet};
use tests_engine::report::{CellReport, Finding, NetworkReport, NodeReport, RuleReport};
use tests_engine::rules::Level;
use tests_engine::stats::LinkStatistics;
use tests_engine::{Report, Statistics, Verdict};

const NODE_COUNT: u64 = 3000;
const VIOLATING_NODE: u64 = NODE_COUNT - 1;

fn build_rule(id: &str, is_network_wide: bool, violating_nodes: impl Iterator<Item = u64>) -> RuleReport {
    let build_finding = |node| Finding {
        node: Some(Address::Extended(node)),
        site: None,
        verdict: Verdict::Fail,
        is_network_wide: false,
        waived: false,
        waiver_reason: None,
        count: 20,
        frames: (node * 20..node * 20 + 20).collect(),
        // Each `<` is escaped to six bytes in the file.
        message: "<".repeat(100),
        symptom: None,
        causes: Vec::new(),
        values: Default::default(),
        related_frames: Vec::new(),
        wireshark_filter: String::new(),
    };
    RuleReport {
        skipped: Vec::new(),
        id: id.to_owned(),
        clause: String::new(),
        level: Level::Must,
        summary: String::new(),
        verdict: Verdict::Fail,
        checked: 1,
        is_network_wide,
        findings: violating_nodes.map(build_finding).collect(),
    }
}

#[test]
fn a_large_report_is_truncated_but_keeps_the_single_node_violation_and_its_frame() {
    let build_node = |node| NodeReport {
        address: Address::Extended(node),
        cells: vec![CellReport::default(); 8],
        ..Default::default()
    };
    let report = Report {
        networks: vec![NetworkReport::default()],
        nodes: (0..NODE_COUNT).map(build_node).collect(),
        rules: vec![
            build_rule("one", true, 0..NODE_COUNT),
            build_rule("two", true, 0..NODE_COUNT),
            build_rule("single", false, VIOLATING_NODE..NODE_COUNT),
        ],
        ..Report::default()
    };
    let build_packet = |number| Packet { number, raw: Bytes(vec![0; 500]), ..Packet::default() };
    let evidence = page::collect_evidence_frames(&report).into_iter().map(build_packet).collect();
    let links = (0..100_000).map(|frames| LinkStatistics { frames, ..LinkStatistics::default() }).collect();
    let statistics = Statistics { links, ..Statistics::default() };
    let html = page::render_standalone_page(&report, page::PageData { evidence, statistics });
    assert!(html.contains(r#""frames":99999,"#) && html.contains("only the rows with the most traffic"));
    assert!((4_000_000..5_000_000).contains(&html.len()), "{} bytes", html.len());
    assert!(html.contains(r#""shortened":true"#));
    assert!(html.contains(&format!(r#""address":"{}""#, Address::Extended(VIOLATING_NODE))));
    assert!(html.contains(&format!(r#""number":{},"#, VIOLATING_NODE * 20)));
}
