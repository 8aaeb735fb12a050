//! Builds the report of each test from its passive run and from the runs of a session.

use std::collections::BTreeMap;

use dissector::Address;

use super::Runner;
use super::report::build_empty_report;
use super::run_reports::combine_runs;
use super::summary::SummaryContext;
use crate::Verdict;
use crate::resolution::FindingResolver;
use crate::settings::NodeSelectorError;
use crate::test_cases::case::TestCase;
use crate::test_cases::plan::Test;
use crate::test_cases::{RoleError, TestReport};

impl Runner {
    pub(crate) fn build_reports(&self, resolver: &FindingResolver<'_>) -> Vec<TestReport> {
        let build_report = |(index, test)| {
            let mut report = self.build_report(index, test, resolver);
            let is_unproven = resolver.has_mixed_sniffers() && report.verdict.is_violation();
            if is_unproven || (report.requested && report.runs.is_empty() && report.verdict == Verdict::None) {
                report.verdict = Verdict::Inconclusive;
            }
            report
        };
        self.tests.iter().enumerate().map(build_report).collect()
    }

    /// Runs replace the passive result, except for a failure at a site that has no run.
    fn build_report(&self, index: usize, test: &Test, resolver: &FindingResolver<'_>) -> TestReport {
        let runs = || self.operator.iter().flat_map(|operator| &operator.runs).filter(|run| run.test == index);
        let has_no_run = |site| runs().all(|run| !run.is_at_site(resolver.site_names.get_name(site)));
        let passive = self.build_passive_report(index, test, resolver, has_no_run);
        match combine_runs(test, runs(), resolver) {
            Some(driven)
                if passive.verdict == Verdict::Fail && driven.verdict < Verdict::Fail && passive.site.is_some() =>
            {
                TestReport { runs: driven.runs, ..passive }
            }
            Some(driven) => driven,
            None => passive,
        }
    }

    fn build_passive_report(
        &self,
        index: usize,
        test: &Test,
        resolver: &FindingResolver<'_>,
        is_site_included: impl Fn(u16) -> bool,
    ) -> TestReport {
        let Test { case, is_requested, .. } = test;
        let Some(Some(run)) = self.passive_runs.get(index) else {
            return build_empty_report(
                case,
                *is_requested,
                case.check_requirements(resolver.settings).err().map(|error| error.to_string()),
            );
        };
        let roles = match self.resolve_roles(case, resolver) {
            Ok(roles) => roles,
            Err(error) => {
                return TestReport {
                    verdict: Verdict::Error,
                    ..build_empty_report(case, *is_requested, Some(error.to_string()))
                };
            }
        };
        let mut report = run.build_report(test, resolver, is_site_included);
        if let Some((data, summary)) = run.summary.as_ref().zip(case.summary.as_ref()) {
            let bound_node = summary.role.and_then(|slot| roles.get(case.variable_name(slot)).copied());
            data.add_to_report(
                case,
                &mut report,
                &SummaryContext { resolver, clocks: &self.clocks, bound_node, has_ended: self.has_ended },
            );
        }
        report
    }

    /// A suffix can become ambiguous after it was bound. One that matches no node only leaves its test incomplete.
    fn resolve_roles(
        &self,
        case: &TestCase,
        resolver: &FindingResolver<'_>,
    ) -> Result<BTreeMap<String, Address>, RoleError> {
        let mut roles = BTreeMap::new();
        for (role, selector) in self.roles.iter().filter(|(role, _)| case.roles().any(|known| known == *role)) {
            match selector.resolve_address(&resolver.settings.names, resolver.networks.iter().copied()) {
                Ok(address) => _ = roles.insert(role.clone(), address),
                Err(NodeSelectorError::NoMatch(_)) => {}
                Err(cause) => return Err(RoleError::Unresolved { role: role.clone(), cause }),
            }
        }
        case.check_distinct_roles(&roles).map(|()| roles)
    }
}
