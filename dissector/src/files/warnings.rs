//! Warnings for a command that prints packets and no report.

use crate::{Notice, Output, SecurityStatistics};

const MAX_GAP_WARNINGS: usize = 10;

/// Warnings about frames that are missing from the output or are not decrypted.
#[derive(Default)]
pub struct Warnings {
    gaps: Vec<String>,
    security: SecurityStatistics,
}

impl Warnings {
    pub fn into_messages(self) -> impl Iterator<Item = String> {
        self.gaps.into_iter().chain(self.security.list_inconclusive_reasons())
    }

    pub fn record_output(&mut self, output: &Output) {
        match output {
            Output::Packet(packet) => self.security.record_packet(packet),
            Output::Notice(notice) if matches!(**notice, Notice::Gap { .. }) && self.gaps.len() < MAX_GAP_WARNINGS => {
                self.gaps.push(notice.to_string());
            }
            _ => {}
        }
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.gaps.extend(later.gaps);
        self.gaps.truncate(MAX_GAP_WARNINGS);
        self.security.merge(&later.security);
    }
}
