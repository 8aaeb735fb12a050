//! The sections of the text report about test cases.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};

use frame::escape::TerminalEscaped;

use super::text::{BOLD, DIM, FrameList, INDENT, write_heading};
use super::{TextReport, VerdictLabel};
use crate::Verdict;
use crate::test_cases::{MatrixEntry, TestReport};
use crate::text_format::{format_columns, join_with_commas};

impl TextReport<'_> {
    pub(super) fn write_tests(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_shown = |test: &&TestReport| {
            test.requested
                || !test.runs.is_empty()
                || test.verdict >= Verdict::Fail
                || (self.verbose && test.verdict != Verdict::None)
        };
        let tests: Vec<&TestReport> = self.report.tests.iter().filter(is_shown).collect();
        write_heading(f, "Test cases", !tests.is_empty())?;
        tests.into_iter().try_for_each(|test| self.write_test(f, test))
    }

    fn write_test(&self, f: &mut Formatter<'_>, test: &TestReport) -> fmt::Result {
        let (id, title) = (TerminalEscaped(&test.id), TerminalEscaped(&test.title));
        writeln!(f, "  {}  {BOLD}{id}{BOLD:#}  {title}", VerdictLabel(test.verdict))?;
        if !test.exchanges.is_empty() {
            let counts = test.exchanges.iter().rev().map(|(verdict, count)| format!("{count} {verdict}"));
            writeln!(f, "{INDENT}exchanges: {}", join_with_commas(counts))?;
        }
        if let Some(site) = &test.site {
            writeln!(f, "{INDENT}site: {}", TerminalEscaped(site))?;
        }
        for (role, address) in test.roles.iter().filter(|_| test.requested) {
            writeln!(f, "{INDENT}{} is {}", TerminalEscaped(role), self.format_node(*address))?;
        }
        for step in test.steps.iter().filter(|step| test.requested || step.verdict >= Verdict::Fail) {
            let (label, text) = (TerminalEscaped(&step.step), TerminalEscaped(&step.text));
            write!(f, "{INDENT}step {label}, {}: {text}", step.verdict)?;
            match step.frames.len() {
                0 => writeln!(f)?,
                count => writeln!(f, " {DIM}({}){DIM:#}", FrameList(&step.frames, count as u64))?,
            }
        }
        for summary in test.summaries.iter().filter(|summary| self.verbose || summary.verdict != Verdict::Pass) {
            let node = summary.node.map_or_default(|node| format!(" of {}", self.format_node(node)));
            writeln!(f, "{INDENT}summary{node}, {}: {}", summary.verdict, TerminalEscaped(&summary.message))?;
        }
        let is_printed = |message: &str| {
            test.summaries.iter().any(|summary| summary.verdict != Verdict::Pass && message.ends_with(&summary.message))
        };
        let mut lines = test.message.iter().filter(|message| !is_printed(message)).flat_map(|message| message.lines());
        lines.try_for_each(|line| writeln!(f, "{INDENT}{}", TerminalEscaped(line)))
    }

    /// Writes a table with a row for each test and a numbered column for each pair of devices.
    pub(super) fn write_matrix(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let matrix = &self.report.matrix;
        if matrix.is_empty() {
            return Ok(());
        }
        write_heading(f, "Interop matrix", true)?;
        let pairs: BTreeSet<_> = matrix.iter().map(|entry| (&entry.site, &entry.nodes)).collect();
        let header = ["test".to_owned()].into_iter().chain((1..=pairs.len()).map(|number| format!("[{number}]")));
        let format_row = |entries: &[MatrixEntry]| {
            let cells = pairs.iter().map(|pair| {
                let entry = entries.iter().find(|entry| (&entry.site, &entry.nodes) == *pair);
                entry.map_or_else(|| "-".to_owned(), |entry| entry.verdict.to_string())
            });
            [entries[0].test.clone()].into_iter().chain(cells).collect()
        };
        let rows = matrix.chunk_by(|first, second| first.test == second.test).map(format_row);
        let rows: Vec<Vec<String>> = [header.collect()].into_iter().chain(rows).collect();
        format_columns(&rows, usize::MAX).try_for_each(|line| writeln!(f, "  {line}"))?;
        (1..).zip(pairs).try_for_each(|(number, (site, nodes))| {
            let nodes: Vec<_> = nodes.iter().map(|node| self.format_node(*node)).collect();
            let site = site.as_ref().map_or_default(|site| format!(" at {}", TerminalEscaped(site)));
            writeln!(f, "  [{number}] {}{site}", nodes.join(" and "))
        })
    }
}
