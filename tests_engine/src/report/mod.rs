//! The report and its output formats.

mod assemble;
mod capture_log;
mod coverage;
mod evidence;
mod input_loss;
mod junit;
mod network_totals;
mod node_results;
mod rule_reports;
mod schema;
mod statement;
mod text;
mod text_tests;

pub(crate) use assemble::assemble_report;
pub(crate) use capture_log::CaptureLog;
pub use coverage::format_coverage;
pub use evidence::{Condition, EvidenceGap};
pub use frame::escape::TerminalEscaped;
pub(crate) use network_totals::NetworkTotals;
pub use schema::*;
pub use statement::{Statement, StatementRow, StatementSection, TextStatements};
pub use text::{TextReport, VerdictLabel};

pub use crate::findings::{Finding, RuleReport, RuleStatus};
pub use crate::model::summary::*;
