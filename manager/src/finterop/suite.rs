//! The state of F-Interop's coordinator, which has a list of tests and keeps a capture per test.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tests_engine::test_cases::{RunnerStatus, TestEvent, TestStatus};

use super::inbound::Configuration;
use super::outbound::{TestCaseSummary, find_test};
use crate::{EventKind, RejectionReason};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SuiteState {
    pub is_started: bool,
    /// The tests to run. An empty list selects the requested tests, or else all.
    #[serde(rename = "configured")]
    test_ids: Vec<String>,
    /// By test id: the first frame number of its latest run, and the last one once the run has ended.
    #[serde(rename = "frames")]
    frame_ranges: BTreeMap<String, (u64, Option<u64>)>,
}

impl SuiteState {
    /// Changes nothing if `configuration` names an unknown test.
    pub fn apply_configuration(
        &mut self,
        configuration: &Configuration,
        status: &RunnerStatus,
    ) -> Result<(), RejectionReason> {
        let resolve_id = |entry: &String| {
            let id = entry.rsplit('/').next().unwrap_or_default();
            let test = find_test(status, id).ok_or_else(|| RejectionReason::UnknownTest { test_id: id.to_owned() });
            test.map(|test| test.id.clone())
        };
        self.test_ids = configuration.testcases.iter().map(resolve_id).collect::<Result<_, _>>()?;
        Ok(())
    }

    pub fn record_event(&mut self, event: &EventKind, last_frame_number: u64) {
        match event {
            EventKind::Test(TestEvent::Started { test, .. }) => {
                self.frame_ranges.insert(test.clone(), (last_frame_number + 1, None));
            }
            EventKind::Test(TestEvent::Finished(test)) => {
                self.frame_ranges.entry(test.id.clone()).and_modify(|(_, last)| *last = Some(last_frame_number));
            }
            _ => {}
        }
    }

    pub fn clear_frame_ranges(&mut self) {
        self.frame_ranges.clear();
    }

    /// Returns `None` if the test has not been run.
    pub fn frame_range(&self, test_id: &str) -> Option<RangeInclusive<u64>> {
        self.frame_ranges.get(test_id).map(|(first, last)| *first..=last.unwrap_or(u64::MAX))
    }

    pub fn last_started_test(&self) -> Option<String> {
        self.frame_ranges.iter().max_by_key(|(_, (first, _))| *first).map(|(test_id, _)| test_id.clone())
    }

    pub fn list_tests<'a>(&self, status: &'a RunnerStatus) -> Vec<&'a TestStatus> {
        match self.test_ids.as_slice() {
            [] if status.tests.iter().any(|test| test.requested) => {
                status.tests.iter().filter(|test| test.requested).collect()
            }
            [] => status.tests.iter().collect(),
            ids => ids.iter().filter_map(|id| find_test(status, id)).collect(),
        }
    }

    pub fn contains(&self, test_id: &str, status: &RunnerStatus) -> bool {
        self.list_tests(status).iter().any(|test| test.id == test_id)
    }

    pub fn list_summaries(&self, status: &RunnerStatus) -> Vec<TestCaseSummary> {
        self.list_tests(status).into_iter().map(|test| TestCaseSummary::new(test, status.selected.as_deref())).collect()
    }
}
