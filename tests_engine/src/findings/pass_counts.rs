//! Counts the passes of each rule for each node.

use std::collections::BTreeMap;

use super::{FindingSubject, MAX_RULE_COUNT, RuleMetadata};

/// Above this number of rows, the passes of a new node count for its network.
const MAX_ROW_COUNT: usize = 16_384;

/// Identifies the counts of one subject at one site.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PassRow(usize);

#[derive(Default)]
pub(crate) struct PassCounts {
    rows: BTreeMap<(u16, FindingSubject), PassRow>,
    counts: Vec<[u32; MAX_RULE_COUNT]>,
}

impl PassCounts {
    #[cold]
    pub fn find_or_add_row(&mut self, site: u16, subject: FindingSubject) -> PassRow {
        let has_row = self.counts.len() < MAX_ROW_COUNT || self.rows.contains_key(&(site, subject));
        *self.rows.entry((site, if has_row { subject } else { FindingSubject::Network })).or_insert_with(|| {
            self.counts.push([0; MAX_RULE_COUNT]);
            PassRow(self.counts.len() - 1)
        })
    }

    #[inline]
    pub fn increment_count(&mut self, row: PassRow, rule: &RuleMetadata) {
        let count = &mut self.counts[row.0][rule.index];
        *count = count.saturating_add(1);
    }

    /// The site and the subject of each row.
    pub fn iter(&self) -> impl Iterator<Item = (u16, FindingSubject, PassRow)> {
        self.rows.iter().map(|(&(site, subject), row)| (site, subject, *row))
    }

    /// The counts are indexed by [`RuleMetadata::index`].
    pub fn get_counts(&self, row: PassRow) -> &[u32; MAX_RULE_COUNT] {
        &self.counts[row.0]
    }

    pub fn count_site_passes(&self, site: u16, rule: &RuleMetadata) -> u64 {
        self.iter()
            .filter(|(row_site, ..)| *row_site == site)
            .map(|(.., row)| u64::from(self.get_counts(row)[rule.index]))
            .sum()
    }
}
