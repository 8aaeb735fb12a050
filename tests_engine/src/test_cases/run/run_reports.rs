//! Builds the report and the status of the tests from the runs of a session.

use super::driven::DrivenRun;
use super::operator::Operator;
use crate::Verdict;
use crate::resolution::FindingResolver;
use crate::test_cases::matrix::is_run_counted;
use crate::test_cases::plan::Test;
use crate::test_cases::{Prompt, RunReport, RunnerStatus, RunningTest, TestReport, TestState};

/// Returns the report of the worst of `runs` that counts, or else of the last. `None` if there is no run.
pub(super) fn combine_runs<'a>(
    test: &Test,
    runs: impl Iterator<Item = &'a DrivenRun>,
    resolver: &FindingResolver<'_>,
) -> Option<TestReport> {
    let (mut reports, runs): (Vec<_>, Vec<_>) = runs
        .map(|run| {
            let mut report = run.build_report(resolver);
            report.site.take_if(|_| resolver.site_names.0.len() == 1);
            let TestReport { verdict, site, roles, message, steps, .. } = report.clone();
            (report, RunReport { state: run.state, verdict, site, roles, message, steps })
        })
        .unzip();
    let counted: Vec<usize> = (0..runs.len()).filter(|index| is_run_counted(&runs, *index)).collect();
    let worst = counted.iter().copied().max_by_key(|index| runs[*index].verdict);
    let mut report = reports.swap_remove(worst.or(runs.len().checked_sub(1))?);
    counted.iter().for_each(|index| *report.exchanges.entry(runs[*index].verdict).or_default() += 1);
    Some(TestReport { requested: test.is_requested || worst.is_some(), runs, ..report })
}

impl Operator {
    /// Without `site`, the verdicts and `running` cover all sites. With it, the status has nothing of another site.
    pub fn build_status(&self, site: Option<&str>, tests: &[Test], resolver: &FindingResolver<'_>) -> RunnerStatus {
        let queue = self.queues.get(&site.map(str::to_owned)).unwrap_or(&self.initial_queue);
        let is_included = |run: &&DrivenRun| site.is_none() || run.site.as_deref() == site;
        let active_runs = || self.queues.values().filter_map(|queue| self.runs.get(queue.active_run?));
        let build_status = |(index, (test, state)): (usize, (&Test, &_))| {
            let runs = self.runs.iter().filter(|run| run.test == index).filter(is_included);
            let ended = runs.filter(|run| run.state != TestState::Running);
            let report = combine_runs(test, ended, resolver).filter(|report| !report.exchanges.is_empty());
            test.to_status(*state, report.map_or(Verdict::None, |report| report.verdict))
        };
        let build_running = |run: &DrivenRun| RunningTest {
            test: run.case.id.clone(),
            site: run.site.clone(),
            step: run.step_label(),
            prompt: run.prompt.clone().map(|prompt| Prompt { site: run.site.clone(), ..prompt }),
        };
        let run = queue.active_run.and_then(|index| self.runs.get(index));
        let own_roles = queue
            .roles
            .iter()
            .filter(|(role, node)| site.is_none() || self.initial_queue.roles.get(*role) != Some(node));
        let roles = own_roles
            .filter_map(|(role, node)| Some((role.clone(), node.resolve_address(&resolver.settings.names, []).ok()?)));
        RunnerStatus {
            tests: tests.iter().zip(&queue.states).enumerate().map(build_status).collect(),
            selected: tests.get(queue.selected).map(|test| test.case.id.clone()),
            step: run.and_then(DrivenRun::step_label),
            prompt: run.and_then(|run| build_running(run).prompt),
            roles: roles.chain(run.into_iter().flat_map(DrivenRun::roles)).collect(),
            running: active_runs().filter(is_included).map(build_running).collect(),
        }
    }
}
