//! Conditions of waivers, unused waivers and generated waiver files.

use serde_json::json;
use tests_engine::report::TextReport;
use tests_engine::settings::format_waiver_file;
use tests_engine::yaml::{Diagnostic, YamlSource};
use tests_engine::{Settings, Verdict};
use trace::sixp::{add, success_response};
use trace::{A, B, C, Trace};

const RULE: &str = "sixp.answer-seqnum";

fn load_settings(text: &str) -> Result<Settings, Diagnostic> {
    Settings::load(&YamlSource::new("settings.yaml", text))
}

fn format_waiver(keys: &str) -> String {
    format!("waivers:\n  - rule: {RULE}\n    {keys}\n    reason: known\n")
}

/// `A` answers a request of `B` with SeqNum 1, and one of `C` with SeqNum 9. Both requests have SeqNum 0.
fn build_trace(waiver_keys: &str) -> Trace {
    let mut trace = crate::build_lossless_trace();
    trace.sixp_transaction(B, A, add(0, &[(3, 5)]), success_response(1, &[(3, 5)]));
    trace.sixp_transaction(C, A, add(0, &[(4, 5)]), success_response(9, &[(4, 5)]));
    trace.settings = load_settings(&format_waiver(waiver_keys)).unwrap();
    trace
}

#[test]
fn a_finding_is_waived_only_if_the_condition_holds_for_every_violation() {
    let waived = build_trace("when: observed <= 9").evaluate();
    let [finding] = &waived.rule(RULE).findings[..] else { panic!("expected one finding") };
    assert_eq!((finding.waived, finding.count, finding.frames.len()), (true, 2, 2));
    assert_eq!(json!(finding.values), json!({"observed": 1, "expected": 0}));

    let unwaived = build_trace("when: observed == expected + 1").evaluate();
    let [remaining] = &unwaived.rule(RULE).findings[..] else { panic!("expected one finding") };
    assert_eq!((remaining.waived, remaining.count, &remaining.frames[..]), (false, 2, &finding.frames[1..]));
    assert_eq!((&remaining.values["observed"], unwaived.report.verdict), (&json!(9), Verdict::Fail));
    assert_eq!(unwaived.report.unused_waivers, []);
}

#[test]
fn a_waiver_of_the_user_that_matches_no_finding_is_reported() {
    for keys in ["when: observed > 100".to_owned(), format!("node: {B}")] {
        let mut trace = build_trace(&keys);
        trace.settings.merge(load_settings("waiver_sets: openwsn").unwrap());
        let report = trace.evaluate().report;
        assert_eq!(report.unused_waivers.iter().map(|waiver| &waiver.rule).collect::<Vec<_>>(), [RULE], "{keys}");
        assert!(TextReport { report: &report, verbose: false }.to_string().contains("Waivers that matched no finding"));
    }
}

#[test]
fn an_empty_node_or_condition_is_an_error() {
    for keys in ["node:", "node: ~", "node: ''", "when:", "when: ''"] {
        let error = load_settings(&format_waiver(keys)).unwrap_err().to_string();
        assert!(error.contains("settings.yaml:"), "{keys}: {error}");
    }
}

#[test]
fn an_unknown_value_in_a_condition_is_an_error_that_lists_the_values() {
    let error = load_settings(&format_waiver("when: seqnum < 3")).unwrap_err().to_string();
    assert!(error.contains("settings.yaml:3:11") && error.contains("are observed, expected"), "{error}");
}

#[test]
fn a_generated_file_has_one_waiver_for_a_network_wide_violation() {
    let mut trace = Trace::tsch();
    for (sender, receiver) in [(A, B), (B, C), (C, A)] {
        trace.keep_alive(sender, receiver).acked().time_correction(None);
    }
    let text =
        format_waiver_file(&trace.evaluate().report.rules, &trace.evaluate().report.nodes, &trace.settings).unwrap();
    let waivers = load_settings(&text).unwrap().waivers;
    assert_eq!(
        waivers.iter().map(|waiver| (&*waiver.rule, waiver.node)).collect::<Vec<_>>(),
        [("ack.has-time-correction", None)]
    );
}

#[test]
fn a_generated_file_keeps_the_condition_of_an_existing_waiver() {
    let trace = build_trace("when: observed <= 9");
    let text =
        format_waiver_file(&trace.evaluate().report.rules, &trace.evaluate().report.nodes, &trace.settings).unwrap();
    let waivers = load_settings(&text).unwrap().waivers;
    let conditions: Vec<_> =
        waivers.iter().filter(|waiver| waiver.rule == RULE).map(|waiver| waiver.when.as_deref()).collect();
    assert_eq!(conditions, [Some("observed <= 9")]);
}

#[test]
fn a_rule_that_cannot_be_evaluated_states_the_reason() {
    let mut trace = Trace::tsch();
    trace.keep_alive(B, A).acked();
    let mut frames = trace.frames();
    frames.iter_mut().for_each(|frame| frame.channel = None);
    let result = trace::TraceResult::from_frames(frames, &trace.settings, Default::default());
    let rule = result.assert_not_exercised("ack.on-channel-of-frame").rule("ack.on-channel-of-frame");
    assert_eq!(json!(rule.skipped), json!([{"count": 1, "reason": "the capture does not record channels"}]));
    let text = TextReport { report: &result.report, verbose: false }.to_string();
    assert!(text.contains("Rules that could not be evaluated") && text.contains(&rule.skipped[0].reason), "{text}");
}
