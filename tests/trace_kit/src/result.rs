//! Runs frames through the dissector and the evaluator, and asserts on the report.

use std::fmt::Write;

use dissector::{Dissector, Output, Packet};
use frame::{Address, Event, Frame, Sniffer};
use tests_engine::report::{Finding, NodeReport, RuleReport};
use tests_engine::test_cases::Runner;
use tests_engine::{Evaluator, Report, Settings, Verdict};

pub(crate) fn dissect_frames(frames: Vec<Frame>, settings: &Settings) -> Vec<Output> {
    let sniffer = Sniffer { name: "trace".to_owned(), site: "trace".to_owned(), ..Sniffer::default() };
    let events = [Event::Open(sniffer)].into_iter().chain(frames.into_iter().map(Event::Frame)).chain([Event::Close]);
    Dissector::dissect_all(&settings.dissector, events.map(|event| (0, event)))
}

/// The packets and the report of a trace. Each assertion returns `self` for chaining.
pub struct TraceResult {
    pub report: Report,
    pub packets: Vec<Packet>,
}

impl TraceResult {
    /// Evaluates `frames`, for example those of a trace after simulated sniffer loss.
    pub fn from_frames(frames: Vec<Frame>, settings: &Settings, runner: Runner) -> Self {
        Self::from_outputs(dissect_frames(frames, settings), settings, runner)
    }

    /// Evaluates the `outputs` of a dissector, to which a test may have added notices.
    pub fn from_outputs(outputs: Vec<Output>, settings: &Settings, runner: Runner) -> Self {
        let report = Evaluator::new(settings, runner).evaluate_capture(|visit| outputs.iter().for_each(visit));
        Self { report, packets: outputs.into_iter().filter_map(Output::into_packet).collect() }
    }

    /// Asserts that `node` is the only node that violates `rule`.
    #[track_caller]
    pub fn assert_violation(&self, rule: &str, node: impl Into<Option<Address>>) -> &Self {
        record_rule_coverage("violation", rule);
        let violating_nodes: Vec<_> = self.list_violations(rule).map(|finding| finding.node).collect();
        let node = node.into();
        self.assert_condition(violating_nodes == [node], rule, &format!("exactly one violation, by {node:?}"))
    }

    /// Asserts that the only violation of `rule` is attributed to no node.
    #[track_caller]
    pub fn assert_network_violation(&self, rule: &str) -> &Self {
        self.assert_violation(rule, None)
    }

    /// Asserts that `rule` was exercised and passed.
    #[track_caller]
    pub fn assert_pass(&self, rule: &str) -> &Self {
        record_rule_coverage("pass", rule);
        self.assert_condition(self.rule(rule).verdict == Verdict::Pass, rule, "the verdict pass")
    }

    #[track_caller]
    pub fn assert_no_violation(&self, rule: &str) -> &Self {
        self.assert_condition(self.list_violations(rule).next().is_none(), rule, "no violation")
    }

    /// Asserts that `rule` is inconclusive and has no violation.
    #[track_caller]
    pub fn assert_inconclusive(&self, rule: &str) -> &Self {
        self.assert_no_violation(rule).assert_condition(
            self.rule(rule).verdict == Verdict::Inconclusive,
            rule,
            "the verdict inconclusive",
        )
    }

    #[track_caller]
    pub fn assert_not_exercised(&self, rule: &str) -> &Self {
        self.assert_condition(self.rule(rule).verdict == Verdict::None, rule, "the verdict none")
    }

    /// Asserts that the message of a finding of `rule` contains `text`.
    #[track_caller]
    pub fn assert_message_contains(&self, rule: &str, text: &str) -> &Self {
        let has_match = self.rule(rule).findings.iter().any(|finding| finding.message.contains(text));
        self.assert_condition(has_match, rule, &format!("a message that contains {text:?}"))
    }

    /// Asserts that a finding of `rule` lists exactly `frames`.
    #[track_caller]
    pub fn assert_frames(&self, rule: &str, frames: &[u64]) -> &Self {
        let has_match = self.rule(rule).findings.iter().any(|finding| finding.frames == frames);
        self.assert_condition(has_match, rule, &format!("a finding with frames {frames:?}"))
    }

    /// Asserts that no rule outside `rules` has a violation.
    #[track_caller]
    pub fn assert_only_violations(&self, rules: &[&str]) -> &Self {
        for other_rule in self.report.rules.iter().filter(|rule| !rules.contains(&rule.id.as_str())) {
            self.assert_no_violation(&other_rule.id);
        }
        self
    }

    #[track_caller]
    pub fn rule(&self, id: &str) -> &RuleReport {
        let Some(rule) = self.report.rules.iter().find(|rule| rule.id == id) else {
            panic!("the report has no rule {id}")
        };
        rule
    }

    #[track_caller]
    pub fn node(&self, address: Address) -> &NodeReport {
        let node = self.report.nodes.iter().find(|node| node.address == address);
        let Some(node) = node else { panic!("the report has no node {address}") };
        node
    }

    #[track_caller]
    fn list_violations(&self, rule: &str) -> impl Iterator<Item = &Finding> {
        self.rule(rule).findings.iter().filter(|finding| finding.verdict.is_violation())
    }

    #[track_caller]
    fn assert_condition(&self, condition: bool, rule: &str, expected: &str) -> &Self {
        assert!(
            condition,
            "{rule}: expected {expected}; the verdict is {}\n{}",
            self.rule(rule).verdict,
            self.format_summary()
        );
        self
    }

    /// Formats one line per finding and per packet.
    fn format_summary(&self) -> String {
        let format_address = |address: Option<Address>| address.map_or("-".to_owned(), |address| address.to_string());
        let mut text = String::new();
        for rule in &self.report.rules {
            for Finding { verdict, node, frames, message, .. } in &rule.findings {
                let _ = writeln!(text, "  {verdict} {} {} {frames:?}: {message}", rule.id, format_address(*node));
            }
        }
        for packet in &self.packets {
            let Packet { number, kind, errors, .. } = packet;
            let _ = writeln!(
                text,
                "  {number} {kind:?} from {} at {:?} {errors:?}",
                format_address(packet.sender()),
                packet.asn()
            );
        }
        text
    }
}

/// Creates the file `RULE.OUTCOME`. `scripts/test` requires one for each outcome of each rule.
fn record_rule_coverage(outcome: &str, rule: &str) {
    if let Some(directory) = std::env::var_os("RULE_MARKS") {
        std::fs::write(std::path::Path::new(&directory).join(format!("{rule}.{outcome}")), "").unwrap();
    }
}
