//! Combines the runs of a session: which of them count, and the result of each test for each pair of devices.

use std::collections::{BTreeMap, BTreeSet};

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RunReport, TestReport, TestState};
use crate::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MatrixEntry {
    pub test: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The devices that had a role, in address order.
    pub nodes: Vec<Address>,
    /// The worst verdict of the runs that count.
    pub verdict: Verdict,
    pub run_count: u64,
}

/// Whether the run with this `index` contributes to the verdict of its test. A violation always does. A run without a
/// result does not if it was aborted or skipped, or if a later run for the same nodes has a result.
pub(super) fn is_run_counted(runs: &[RunReport], index: usize) -> bool {
    let Some((run, later_runs)) = runs.get(index..).and_then(<[_]>::split_first) else { return false };
    let has_result = |run: &RunReport| !matches!(run.verdict, Verdict::None | Verdict::Inconclusive);
    let is_repetition = |later: &RunReport| {
        (run.site.is_none() || run.site == later.site)
            && run.roles.iter().all(|(role, address)| later.roles.get(role) == Some(address))
    };
    let is_abandoned = matches!(run.state, TestState::Aborted | TestState::Skipped);
    run.verdict.is_violation()
        || (!is_abandoned
            && (has_result(run) || !later_runs.iter().any(|later| has_result(later) && is_repetition(later))))
}

pub(crate) fn build_matrix(tests: &[TestReport]) -> Vec<MatrixEntry> {
    let mut matrix = Vec::new();
    for test in tests {
        let mut cells: BTreeMap<_, (Verdict, u64)> = BTreeMap::new();
        for (index, run) in test.runs.iter().enumerate().filter(|(_, run)| !run.roles.is_empty()) {
            let nodes: BTreeSet<Address> = run.roles.values().copied().collect();
            let (verdict, run_count) = cells.entry((&run.site, nodes)).or_default();
            *run_count += 1;
            if is_run_counted(&test.runs, index) {
                *verdict = run.verdict.max(*verdict);
            }
        }
        matrix.extend(cells.into_iter().map(|((site, nodes), (verdict, run_count))| MatrixEntry {
            test: test.id.clone(),
            site: site.clone(),
            nodes: Vec::from_iter(nodes),
            verdict,
            run_count,
        }));
    }
    matrix
}
