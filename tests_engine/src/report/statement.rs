//! The conformance statement of one device: every requirement with its result. Text and HTML both show this content.

use std::fmt::{self, Display, Formatter};

use frame::escape::TerminalEscaped;

use super::text::{BOLD, FrameList};
use super::{Finding, NodeReport, Report, RuleReport, VerdictLabel};
use crate::findings::RuleStatus;
use crate::text_format::{format_columns, join_with_commas};

/// The sections of a statement, in order.
const SECTIONS: [(RuleStatus, &str); 6] = [
    (RuleStatus::Fail, "Violated"),
    (RuleStatus::Warn, "Violated recommendations"),
    (RuleStatus::Inconclusive, "Inconclusive"),
    (RuleStatus::Waived, "Waived"),
    (RuleStatus::Pass, "Passed"),
    (RuleStatus::None, "Not exercised"),
];

pub struct Statement<'a> {
    /// Pairs of a label and a value that describe the device and the capture.
    pub properties: Vec<(&'static str, String)>,
    /// The sections that are not empty.
    pub sections: Vec<StatementSection<'a>>,
}

pub struct StatementSection<'a> {
    pub status: RuleStatus,
    pub title: &'static str,
    pub rows: Vec<StatementRow<'a>>,
}

pub struct StatementRow<'a> {
    pub rule: &'a RuleReport,
    pub check_count: u64,
    /// One sentence for each finding of the device or of its network.
    pub details: Vec<String>,
}

impl Report {
    /// Builds a statement for each node of the report.
    pub fn build_statements(&self) -> impl Iterator<Item = Statement<'_>> {
        self.nodes.iter().map(|node| {
            let build_section = |(status, title)| {
                let has_status =
                    |rule: &&RuleReport| *node.rules.get(rule.id.as_str()).unwrap_or(&RuleStatus::None) == status;
                let rows = self.rules.iter().filter(has_status).map(|rule| build_row(rule, node)).collect();
                StatementSection { status, title, rows }
            };
            let sections: Vec<_> =
                SECTIONS.into_iter().map(build_section).filter(|section| !section.rows.is_empty()).collect();
            let totals =
                sections.iter().map(|section| format!("{} {}", section.rows.len(), section.title.to_lowercase()));
            let name = node.name.as_ref().map_or_default(|name| format!(" ({name})"));
            let properties = [
                ("Device", Some(format!("{}{name}", node.address))),
                ("Site", node.site.clone()),
                ("Requirements", Some(join_with_commas(totals))),
                ("Built-in waivers", node.waiver_set.clone()),
                ("Frames sent", Some(format!("{} of {}", node.frames, self.capture.frames))),
                ("Capture", Some(self.format_capture_span())),
                ("Sources", Some(self.capture.sources.join(", "))),
                ("Checked with", Some(format!("Slotwise {}", self.version))),
            ];
            let properties = properties.into_iter().filter_map(|(label, value)| Some((label, value?))).collect();
            Statement { properties, sections }
        })
    }
}

fn build_row<'a>(rule: &'a RuleReport, node: &NodeReport) -> StatementRow<'a> {
    let is_relevant =
        |finding: &&Finding| finding.site == node.site && finding.node.is_none_or(|address| address == node.address);
    let describe = |finding: &Finding| {
        let subject = if finding.node.is_none() { "the whole network: " } else { "" };
        let waiver = finding.waiver_reason.as_ref().map_or_default(|reason| format!("; waived: {reason}"));
        format!("{subject}{} ({}){waiver}", finding.message, FrameList(&finding.frames, finding.count))
    };
    let check_count = node.checks.get(rule.id.as_str()).copied().unwrap_or_default();
    StatementRow { rule, check_count, details: rule.findings.iter().filter(is_relevant).map(describe).collect() }
}

/// Displays the statements of a report as text.
pub struct TextStatements<'a>(pub &'a Report);

impl Display for TextStatements<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}  {BOLD}Conformance statement{BOLD:#}", VerdictLabel(self.0.verdict))?;
        self.0.list_statement_remarks().try_for_each(|remark| writeln!(f, "  {}", TerminalEscaped(&remark)))?;
        for Statement { properties, sections } in self.0.build_statements() {
            let rows: Vec<_> = properties
                .iter()
                .map(|(label, value)| [(*label).to_owned(), TerminalEscaped(value).to_string()])
                .collect();
            writeln!(f)?;
            format_columns(&rows, usize::MAX).try_for_each(|line| writeln!(f, "{line}"))?;
            for StatementSection { title, rows, .. } in sections {
                writeln!(f, "\n{BOLD}{title} ({}){BOLD:#}", rows.len())?;
                for StatementRow { rule, check_count, details } in rows {
                    let checks = if check_count > 0 { format!("  checks: {check_count}") } else { String::new() };
                    writeln!(f, "  {}  {}  {}{checks}\n        {}", rule.id, rule.level, rule.clause, rule.summary)?;
                    details.iter().try_for_each(|detail| writeln!(f, "        > {}", TerminalEscaped(detail)))?;
                }
            }
        }
        Ok(())
    }
}

impl Report {
    /// The reasons for the verdict that are not in a statement's rules: evidence gaps and tests.
    pub fn list_statement_remarks(&self) -> impl Iterator<Item = String> {
        let tests = self.tests.iter().filter(|test| test.requested).map(|test| {
            let message = test.message.as_ref().map_or_default(|message| format!(" ({message})"));
            format!("test {}: {}{message}", test.id, test.verdict)
        });
        self.inconclusive_reasons.iter().cloned().chain(tests)
    }
}
