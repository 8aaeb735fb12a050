//! The text report: the verdict first, then the violations. Styles are removed if the output is not a terminal.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};
use dissector::Address;
use frame::Timestamp;
use frame::escape::TerminalEscaped;

use super::{Finding, NetworkReport, NodeReport, Report, RuleReport, format_coverage};
use crate::Verdict;
use crate::findings::{CauseReport, FindingSubject, Level, SkippedChecks};
use crate::text_format::{format_columns, join_with_commas};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const INDENT: &str = "        ";
/// The maximum number of frames or cells that one line lists. The rest are counted.
const MAX_LISTED_ITEMS: usize = 8;

impl Report {
    /// The part of the headline that follows the verdict.
    pub(super) fn format_summary(&self) -> String {
        let (frames, nodes) = (Quantity(self.capture.frames, "frame"), Quantity(self.nodes.len() as u64, "node"));
        let preposition = if self.capture.sites.is_empty() { "in" } else { "at" };
        format!("{frames} from {nodes} {preposition} {}", self.format_capture_span())
    }

    /// The duration, or the number of sites if they have separate clocks, followed by the coverage.
    pub(super) fn format_capture_span(&self) -> String {
        let span = match self.capture.sites.len() {
            0 => format_duration(self.capture.start_time, self.capture.end_time),
            count => format!("{count} sites"),
        };
        format!("{span}, {}", format_coverage(self.capture.coverage))
    }

    /// One line for each non-zero count of frames that were not fully evaluated, then the sites, notes and sources.
    pub(super) fn format_capture_details(&self) -> impl Iterator<Item = String> {
        let capture = &self.capture;
        let counts = [
            ("damaged", capture.damaged),
            ("truncated", capture.truncated),
            ("duplicated", capture.duplicates),
            ("dropped", capture.dropped),
            ("foreign", capture.foreign),
            ("unverified", capture.unverified_frame_count),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0);
        let notes = capture.notes.iter().map(|note| format!("note: {note}"));
        let sites = capture.sites.iter().map(|site| {
            let duration = format_duration(site.start_time, site.end_time);
            format!("site {}: {} in {duration}", site.name, Quantity(site.frames, "frame"))
        });
        let origin =
            [format!("sources: {}", capture.sources.join(", ")), format!("version: Slotwise {}", self.version)];
        counts
            .map(|(label, count)| format!("{label}: {}", Quantity(count, "frame")))
            .chain(sites)
            .chain(notes)
            .chain(origin)
    }
}

/// Displays a report as text.
pub struct TextReport<'a> {
    pub report: &'a Report,
    /// Prints waived and inconclusive findings in full, and each node of a network-wide violation.
    pub verbose: bool,
}

impl Display for TextReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_headline(f)?;
        let is_unwaived_violation = |finding: &Finding| finding.verdict.is_violation() && !finding.waived;
        self.write_section(f, "Network health", |rule, finding| {
            rule.level == Level::Health && is_unwaived_violation(finding)
        })?;
        self.write_section(f, "Violations by single nodes", |rule, finding| {
            rule.level != Level::Health && !finding.is_network_wide && is_unwaived_violation(finding)
        })?;
        self.write_tests(f)?;
        self.write_matrix(f)?;
        self.write_join_diagnoses(f)?;
        self.write_section(f, "Network-wide violations", |rule, finding| {
            rule.level != Level::Health && finding.is_network_wide && is_unwaived_violation(finding)
        })?;
        self.write_collapsed_section(f, "Waived findings", |finding| finding.waived)?;
        self.write_collapsed_section(f, "Inconclusive findings", |finding| {
            !finding.verdict.is_violation() && !finding.waived
        })?;
        self.write_skipped_checks(f)?;
        self.write_unused_waivers(f)?;
        self.write_networks(f)?;
        self.write_totals(f)
    }
}

impl TextReport<'_> {
    fn write_headline(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Report { verdict, inconclusive_reasons, .. } = self.report;
        writeln!(f, "{}  {}", VerdictLabel(*verdict), self.report.format_summary())?;
        inconclusive_reasons.iter().try_for_each(|reason| writeln!(f, "  {}", TerminalEscaped(reason)))
    }

    /// The rules with the findings that `filter` accepts: failures first, then by ascending number of findings.
    fn select_findings(&self, filter: impl Fn(&RuleReport, &Finding) -> bool) -> Vec<(&RuleReport, Vec<&Finding>)> {
        let rules = self.report.rules.iter();
        let mut selected: Vec<(_, Vec<_>)> =
            rules.map(|rule| (rule, rule.findings.iter().filter(|finding| filter(rule, finding)).collect())).collect();
        selected.retain(|(_, findings)| !findings.is_empty());
        selected.sort_by_key(|(_, findings)| (findings[0].verdict != Verdict::Fail, findings.len()));
        selected
    }

    fn write_section(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        filter: impl Fn(&RuleReport, &Finding) -> bool,
    ) -> fmt::Result {
        let mut selected = self.select_findings(filter);
        write_heading(f, title, !selected.is_empty())?;
        selected.iter_mut().for_each(|(_, findings)| findings.sort_by_key(|finding| &finding.site));
        let by_site = selected.iter().flat_map(|(rule, findings)| {
            findings.chunk_by(|first, second| first.site == second.site).map(|findings| (*rule, findings))
        });
        for (rule, findings) in by_site {
            if findings[0].is_network_wide && findings.len() > 1 && !self.verbose && have_equal_causes(findings) {
                let earliest = findings.iter().min_by_key(|finding| finding.frames.first()).unwrap_or(&findings[0]);
                let subject = format!("{} nodes, first {}", findings.len(), self.format_subject(earliest));
                write_finding(f, rule, earliest, &subject)?;
            } else {
                findings
                    .iter()
                    .try_for_each(|finding| write_finding(f, rule, finding, &self.format_subject(finding)))?;
            }
        }
        Ok(())
    }

    /// Writes findings that do not change the verdict as one line for each rule, unless `verbose` is set.
    fn write_collapsed_section(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        filter: impl Fn(&Finding) -> bool,
    ) -> fmt::Result {
        if self.verbose {
            return self.write_section(f, title, |_, finding| filter(finding));
        }
        let selected = self.select_findings(|_, finding| filter(finding));
        write_heading(f, title, !selected.is_empty())?;
        for (rule, findings) in selected {
            let subject = match findings[..] {
                [finding] => self.format_subject(finding),
                _ => format!("{} nodes", findings.len()),
            };
            writeln!(f, "  {}  {DIM}{}{DIM:#}  {subject}", rule.id, rule.clause)?;
        }
        Ok(())
    }

    /// Lists, by reason, the rules that applied but were never checked. With `verbose`, it lists every skipped check.
    fn write_skipped_checks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rules_by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for rule in self.report.rules.iter().filter(|rule| self.verbose || rule.checked == 0) {
            for SkippedChecks { count, reason } in &rule.skipped {
                let label = if self.verbose { format!("{} ({count})", rule.id) } else { rule.id.clone() };
                rules_by_reason.entry(reason).or_default().push(label);
            }
        }
        let title = if self.verbose { "Skipped checks" } else { "Rules that could not be evaluated" };
        write_heading(f, title, !rules_by_reason.is_empty())?;
        rules_by_reason.iter().try_for_each(|(reason, rules)| {
            writeln!(f, "  {}\n{INDENT}{DIM}{}{DIM:#}", TerminalEscaped(reason), join_with_commas(rules))
        })
    }

    fn write_unused_waivers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_heading(f, "Waivers that matched no finding", !self.report.unused_waivers.is_empty())?;
        self.report.unused_waivers.iter().try_for_each(|waiver| {
            let node = waiver.node.map_or_default(|node| format!("  {}", self.format_node(node)));
            let condition = waiver.when.as_ref().map_or_default(|when| format!("  when {}", TerminalEscaped(when)));
            writeln!(f, "  {}{node}{condition}", TerminalEscaped(&waiver.rule))
        })
    }

    fn write_join_diagnoses(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let diagnoses: Vec<_> = (self.report.nodes.iter())
            .filter_map(|node| Some((node, node.join.symptom.as_ref().or(node.join.diagnosis.as_ref())?)))
            .collect();
        write_heading(f, "Join diagnoses", !diagnoses.is_empty())?;
        diagnoses.iter().try_for_each(|(node, symptom)| {
            writeln!(f, "  {BOLD}{}{BOLD:#}", self.format_node(node.address))?;
            write_with_causes(f, symptom, &node.join.causes)
        })
    }

    fn write_networks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for network in &self.report.networks {
            let nodes = self.report.nodes.iter().filter(|node| node.pan == network.pan && node.site == network.site);
            let rows: Vec<[String; 7]> = nodes.map(|node| self.format_node_row(node)).collect();
            if !rows.is_empty() {
                write_heading(f, &format_network_title(network), true)?;
                write_table(f, ["node", "parent", "rank", "joined", "retries", "drift", "cells"], &rows)?;
            }
        }
        Ok(())
    }

    fn format_node_row(&self, node: &NodeReport) -> [String; 7] {
        let root = node.root.filter(|root| *root).map(|_| "(root)".to_owned());
        let joined_time =
            node.join.route_time.or(node.join.parent_time).or(node.join.data_time).filter(|_| root.is_none());
        let cells = node.cells.iter().map(|cell| format!("({}, {})", cell.slot, cell.channel));
        [
            Some(self.format_node(node.address)),
            node.parent.map(|parent| self.format_node(parent)).or(root),
            node.rank.map(|rank| rank.to_string()),
            joined_time.map(|time| {
                format!("{} s", (time - self.report.capture.find_start_time(node.site.as_deref())).as_secs())
            }),
            node.retransmission_rate.map(|rate| format!("{:.0}%", rate * 100.0)),
            node.drift_ppm.map(|drift| format!("{drift:+.1} ppm")),
            (!node.cells.is_empty()).then(|| format_truncated_list(cells, node.cells.len() as u64, " ")),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }

    fn write_totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Report { rules, tests, .. } = self.report;
        write_heading(f, "Totals", true)?;
        writeln!(f, "  rules: {}", format_verdict_counts(rules.iter().filter_map(RuleReport::unwaived_verdict)))?;
        let count_waived = |rule: &RuleReport| rule.findings.iter().filter(|finding| finding.waived).count() as u64;
        let waived_counts: Vec<u64> = rules.iter().map(count_waived).filter(|count| *count > 0).collect();
        if !waived_counts.is_empty() {
            let findings = Quantity(waived_counts.iter().sum(), "finding");
            writeln!(f, "  waived: {findings} of {}", Quantity(waived_counts.len() as u64, "rule"))?;
        }
        let mut nodes_by_set: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (set, node) in self.report.nodes.iter().filter_map(|node| Some((node.waiver_set.as_deref()?, node))) {
            nodes_by_set.entry(set).or_default().push(node.address.to_string());
        }
        for (set, nodes) in nodes_by_set {
            let count = nodes.len();
            let list = format_truncated_list(nodes.into_iter(), count as u64, ", ");
            writeln!(f, "  {set} waivers: {}", if count == self.report.nodes.len() { "all nodes" } else { &list })?;
        }
        if !tests.is_empty() {
            writeln!(f, "  tests: {}", format_verdict_counts(tests.iter().map(|test| test.verdict)))?;
        }
        self.report.format_capture_details().try_for_each(|line| writeln!(f, "  {}", TerminalEscaped(&line)))
    }

    fn format_subject(&self, finding: &Finding) -> String {
        let subject = finding.node.map_or_else(|| FindingSubject::Network.to_string(), |node| self.format_node(node));
        match &finding.site {
            Some(site) => format!("{subject} at {}", TerminalEscaped(site)),
            None => subject,
        }
    }

    pub(super) fn format_node(&self, address: Address) -> String {
        let name = self.report.nodes.iter().find(|node| node.address == address).and_then(|node| node.name.as_ref());
        name.map_or_else(|| address.to_string(), |name| format!("{address} ({})", TerminalEscaped(name)))
    }
}

fn format_duration(start_time: Timestamp, end_time: Timestamp) -> String {
    let seconds = end_time.abs_diff(start_time).as_secs().unsigned_abs();
    humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string()
}

fn have_equal_causes(findings: &[&Finding]) -> bool {
    findings
        .windows(2)
        .all(|pair| pair[0].causes.iter().map(|cause| &cause.kind).eq(pair[1].causes.iter().map(|cause| &cause.kind)))
}

pub(super) fn write_heading(f: &mut Formatter<'_>, title: &str, is_shown: bool) -> fmt::Result {
    if is_shown { writeln!(f, "\n{BOLD}{title}{BOLD:#}") } else { Ok(()) }
}

fn write_with_causes(f: &mut Formatter<'_>, symptom: &str, causes: &[CauseReport]) -> fmt::Result {
    writeln!(f, "{INDENT}{}", TerminalEscaped(symptom))?;
    causes.iter().try_for_each(|cause| writeln!(f, "{INDENT}{}", TerminalEscaped(&cause.to_string())))
}

fn write_finding(f: &mut Formatter<'_>, rule: &RuleReport, finding: &Finding, subject: &str) -> fmt::Result {
    writeln!(f, "  {}  {BOLD}{subject}{BOLD:#}  {}  {}", VerdictLabel(finding.verdict), rule.id, rule.clause)?;
    write_with_causes(f, finding.symptom.as_ref().unwrap_or(&finding.message), &finding.causes)?;
    if let Some(reason) = &finding.waiver_reason {
        writeln!(f, "{INDENT}waived: {}", TerminalEscaped(reason))?;
    }
    write!(f, "{INDENT}{}", FrameList(&finding.frames, finding.count))?;
    if !finding.is_network_wide {
        write!(f, "\n{INDENT}{DIM}in Wireshark: {}{DIM:#}", finding.wireshark_filter)?;
    }
    writeln!(f)
}

fn format_network_title(network: &NetworkReport) -> String {
    let properties = [
        Some(network.pan.map_or_else(|| "Network".to_owned(), |pan| format!("PAN {pan:#06x}"))),
        network.site.as_ref().map(|site| format!("site {}", TerminalEscaped(site))),
        network.slotframe_length.map(|slots| format!("{slots} slots per slotframe")),
        network.slot_length_us.map(|length| format!("{:.2} ms per slot", length / 1000.0)),
        (!network.hopping_sequence.is_empty())
            .then(|| Quantity(network.hopping_sequence.len() as u64, "channel").to_string()),
        (network.restarts > 0).then(|| Quantity(network.restarts.into(), "restart").to_string()),
        network.sniffer_loss.map(|loss| format!("about {:.0}% not captured", loss * 100.0)),
        network.clock_uncertainty_us.map(|uncertainty| format!("clock ±{uncertainty} µs")),
    ];
    join_with_commas(properties.into_iter().flatten())
}

fn write_table<const N: usize>(f: &mut Formatter<'_>, titles: [&str; N], rows: &[[String; N]]) -> fmt::Result {
    let rows = [&[titles.map(str::to_owned)], rows].concat();
    let mut lines = format_columns(&rows, usize::MAX);
    writeln!(f, "  {DIM}{}{DIM:#}", lines.next().unwrap_or_default())?;
    lines.try_for_each(|line| writeln!(f, "  {line}"))
}

fn format_verdict_counts(verdicts: impl Iterator<Item = Verdict>) -> String {
    let mut counts = BTreeMap::new();
    verdicts.for_each(|verdict| *counts.entry(verdict).or_insert(0) += 1);
    let format_count = |(verdict, count): (Verdict, u32)| match verdict {
        Verdict::None => format!("{count} not exercised"),
        _ => format!("{count} {verdict}"),
    };
    join_with_commas(counts.into_iter().rev().map(format_count))
}

fn format_truncated_list(items: impl Iterator<Item = String>, total: u64, separator: &str) -> String {
    let listed: Vec<String> = items.take(MAX_LISTED_ITEMS).collect();
    match total.saturating_sub(listed.len() as u64) {
        0 => listed.join(separator),
        omitted_count => format!("{} and {omitted_count} more", listed.join(separator)),
    }
}

/// A verdict in capitals and in its colour.
pub struct VerdictLabel(pub Verdict);

impl Display for VerdictLabel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let style = match self.0 {
            Verdict::None => DIM,
            Verdict::Pass => AnsiColor::Green.on_default().bold(),
            Verdict::Warn => AnsiColor::Yellow.on_default().bold(),
            Verdict::Inconclusive => AnsiColor::Cyan.on_default().bold(),
            Verdict::Fail | Verdict::Error => AnsiColor::Red.on_default().bold(),
        };
        write!(f, "{style}{}{style:#}", self.0.to_string().to_uppercase())
    }
}

/// Frame numbers, and the total number of frames.
pub(super) struct FrameList<'a>(pub &'a [u64], pub u64);

impl Display for FrameList<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let noun = if self.1 == 1 { "frame" } else { "frames" };
        write!(f, "{noun} {}", format_truncated_list(self.0.iter().map(u64::to_string), self.1, ", "))
    }
}

/// A count, and the singular form of its noun.
struct Quantity(u64, &'static str);

impl Display for Quantity {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.0, self.1, if self.0 == 1 { "" } else { "s" })
    }
}
