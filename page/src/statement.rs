//! The conformance statements as one HTML file without scripts.

use frame::escape::TerminalEscaped;
use tests_engine::Report;
use tests_engine::report::{Statement, StatementRow, StatementSection};

use crate::document::compute_csp_hash;

const STYLE: &str = include_str!("../assets/styles/statement.css");

/// Renders the statement of each node of `report`.
pub fn render_statements(report: &Report) -> String {
    let remarks: String =
        report.list_statement_remarks().map(|remark| format!("<p>{}</p>\n", escape_text(&remark))).collect();
    let statements: String = report.build_statements().map(|statement| render_statement(&statement)).collect();
    let (verdict, style_hash) = (report.verdict, compute_csp_hash(STYLE));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{style_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Conformance statement</title>
<style>{STYLE}</style>
</head>
<body>
<h1>Conformance statement: <span class="{verdict}">{verdict}</span></h1>
{remarks}{statements}</body>
</html>
"#
    )
}

fn render_statement(Statement { properties, sections }: &Statement<'_>) -> String {
    let render_property = |(label, value): &(_, String)| format!("<tr><th>{label}<td>{}\n", escape_text(value));
    let properties: String = properties.iter().map(render_property).collect();
    format!(
        "<article>\n<table>\n{properties}</table>\n{}</article>\n",
        sections.iter().map(render_section).collect::<String>()
    )
}

fn render_section(StatementSection { status, title, rows }: &StatementSection<'_>) -> String {
    format!(
        "<h2 class=\"{status}\">{title} ({})</h2>\n<table>\n\
         <thead><tr><th>Rule<th>Level<th>Clause<th>Requirement<th>Checks</thead>\n{}</table>\n",
        rows.len(),
        rows.iter().map(render_row).collect::<String>()
    )
}

fn render_row(StatementRow { rule, check_count, details }: &StatementRow<'_>) -> String {
    let [id, clause, summary] = [&rule.id, &rule.clause, &rule.summary].map(|text| escape_text(text));
    let details: String = details.iter().map(|detail| format!("<p>{}</p>", escape_text(detail))).collect();
    format!("<tr><td><code>{id}</code><td>{}<td>{clause}<td>{summary}{details}<td>{check_count}\n", rule.level)
}

/// Also escapes control characters, which can reorder the text around them.
fn escape_text(text: &str) -> String {
    html_escape::encode_text(&TerminalEscaped(text).to_string()).into_owned()
}
