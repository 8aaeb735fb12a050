//! The browser interface for a report, live or as a single HTML file.
//!
//! This crate does no I/O. The scripts and styles are in `assets/`, and are embedded in the binary unmodified.

mod document;
mod evidence;
mod size_limit;
mod statement;
mod tree;
mod view;

use dissector::Packet;
pub use evidence::collect_evidence_frames;
pub use size_limit::MAX_STATISTICS_ROWS;
pub use statement::render_statements;
use tests_engine::{Report, Statistics};
pub use view::{PacketView, View, remove_unused_data};

/// What the HTML file shows besides the report.
#[derive(Default)]
pub struct PageData {
    /// The available packets among the evidence frames of the report.
    pub evidence: Vec<Packet>,
    pub statistics: Statistics,
}

/// Renders `report` as one HTML file of under 5 MB that works offline.
pub fn render_standalone_page(report: &Report, data: PageData) -> String {
    document::render_with_data(&size_limit::serialize_within_limit(report, data.statistics, &data.evidence))
}

/// Renders the page of a running session. It contains no data, and fetches it from `api/`.
pub fn render_live_page() -> String {
    document::render_without_data()
}
