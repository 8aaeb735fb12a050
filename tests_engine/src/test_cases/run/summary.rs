//! Evaluates a test's `summary` over all exchanges of each node.
//!
//! An assertion fails only if it is also false with the most favourable reading of what the sniffer may have missed.

use std::collections::BTreeMap;

use dissector::Address;
use frame::{Duration, Timestamp};

use super::execution::{Execution, Interruption, NetworkKey, to_network_key};
use super::matching::{PacketInput, is_lossless_since};
use super::timer::SiteClocks;
use super::waiting::Exchange;
use crate::Verdict;
use crate::expression::{Inputs, OwnedItems, OwnedValue};
use crate::findings::{Level, MAX_LISTED_FRAMES};
use crate::model::Network;
use crate::resolution::FindingResolver;
use crate::test_cases::case::{Summary, TestCase};
use crate::test_cases::{SummaryReport, TestReport};

/// The limit on the intervals and saved numbers that one test keeps.
const MAX_VALUE_COUNT: usize = 4_000_000;

#[derive(Default)]
pub(super) struct SummaryData {
    groups: BTreeMap<(NetworkKey, Option<Address>), Group>,
    value_count: usize,
}

/// The exchanges of one node.
#[derive(Clone, Default)]
struct Group {
    exchange_count: u64,
    completed_count: u64,
    /// The exchanges that did not complete while the sniffer may have missed frames.
    unproven_count: u64,
    latest_start_time: Option<Timestamp>,
    /// The time between two starts, and whether no frame was missed in it.
    intervals: Vec<(Duration, bool)>,
    /// The values of each slot of [`Summary::series`].
    series: Vec<Vec<i64>>,
    incomplete_frames: Vec<u64>,
}

/// The inputs of a summary other than its exchanges.
pub(super) struct SummaryContext<'a> {
    pub resolver: &'a FindingResolver<'a>,
    pub clocks: &'a SiteClocks,
    /// The node that the user has given the summary's role.
    pub bound_node: Option<Address>,
    pub has_ended: bool,
}

impl SummaryData {
    pub fn record_start(&mut self, case: &TestCase, execution: &Execution, input: PacketInput<'_>) {
        let Some(group) = self.find_group(case, execution, 1) else { return };
        let time = input.observed.packet.time;
        let previous = group.latest_start_time.replace(time);
        group.intervals.extend(previous.map(|previous| (time - previous, is_lossless_since(input.network, previous))));
    }

    pub fn record_end(&mut self, case: &TestCase, Exchange { execution, count, .. }: &Exchange) {
        let Some(summary) =
            case.summary.as_ref().filter(|_| execution.interruption != Some(Interruption::CaptureEnded))
        else {
            return;
        };
        let Some(group) = self.find_group(case, execution, summary.series.len()) else { return };
        group.exchange_count += count;
        if execution.verdict() < Verdict::Inconclusive {
            group.completed_count += count;
        } else {
            group.unproven_count += if execution.interruption.is_some() { *count } else { 0 };
            group
                .incomplete_frames
                .extend(execution.list_frames().next().filter(|_| group.incomplete_frames.len() < MAX_LISTED_FRAMES));
        }
        group.series.resize(summary.series.len(), Vec::new());
        for (values, slot) in group.series.iter_mut().zip(&summary.series) {
            if let Some(OwnedValue::Number(value)) = execution.variables.get(*slot) {
                values.push(*value);
            }
        }
    }

    /// Adds the summary of each node to `report`, and raises its verdict to the worst of them.
    pub fn add_to_report(&self, case: &TestCase, report: &mut TestReport, context: &SummaryContext<'_>) {
        let Some(summary) = &case.summary else { return };
        for network in
            context.resolver.networks.iter().filter(|network| case.requires.is_empty() || network.link.is_tsch())
        {
            let groups = self.list_groups(summary, network, context);
            report
                .summaries
                .extend(groups.iter().map(|(node, group)| group.build_report(summary, *node, network, context)));
        }
        let worst = report.summaries.iter().rev().max_by_key(|summary| summary.verdict);
        let (verdict, message) = match worst {
            Some(SummaryReport { verdict: Verdict::Fail, .. }) if report.verdict == Verdict::Fail => return,
            _ if self.value_count > MAX_VALUE_COUNT => (
                Verdict::Inconclusive,
                format!("the summary has reached the limit of {MAX_VALUE_COUNT} values; split the capture"),
            ),
            Some(SummaryReport { node: Some(node), verdict, message, .. }) => {
                (*verdict, format!("summary of {node}: {message}"))
            }
            Some(SummaryReport { verdict, message, .. }) => (*verdict, format!("summary: {message}")),
            None => (Verdict::Inconclusive, "the summary applies to no captured node".to_owned()),
        };
        if verdict > report.verdict.max(Verdict::Pass) {
            // The steps are those of an exchange that did not cause this verdict.
            let role = summary.role.map(|slot| case.variable_name(slot).to_owned());
            report.roles = role.zip(worst.and_then(|worst| worst.node)).into_iter().collect();
            report.site = worst.and_then(|worst| worst.site.clone());
            (report.verdict, report.message, report.steps, report.waived) = (verdict, Some(message), Vec::new(), false);
        }
    }

    fn find_group(&mut self, case: &TestCase, execution: &Execution, new_value_count: usize) -> Option<&mut Group> {
        self.value_count += new_value_count;
        let node = case.summary.as_ref()?.role.and_then(|slot| execution.role_address(slot));
        let key = (execution.network_key.filter(|_| self.value_count <= MAX_VALUE_COUNT)?, node);
        Some(self.groups.entry(key).or_default())
    }

    fn list_groups(
        &self,
        summary: &Summary,
        network: &Network,
        context: &SummaryContext<'_>,
    ) -> BTreeMap<Option<Address>, Group> {
        let link = &network.link;
        let resolve = |address| link.find_node(address).map_or(address, |node| link.address(node));
        let is_selected = |node: Address| {
            let inputs =
                Inputs { network: Some(network), variables: &[OwnedValue::Address(node)], ..Inputs::default() };
            let is_included =
                context.resolver.is_reported(node) && context.bound_node.is_none_or(|bound| resolve(bound) == node);
            if is_included { summary.node_condition.as_ref()?.evaluate_condition(&inputs) } else { Some(false) }
        };
        let mut groups: BTreeMap<_, Group> = BTreeMap::new();
        for node in link.nodes().map(|node| link.address(node)) {
            if summary.role.is_none() || is_selected(node) == Some(true) {
                groups.entry(summary.role.map(|_| node)).or_default();
            }
        }
        for ((_, node), group) in self.groups.iter().filter(|((key, _), _)| *key == to_network_key(network)) {
            let node = node.map(resolve);
            if node.and_then(is_selected) != Some(false) {
                groups.entry(node).or_default().merge(group);
            }
        }
        groups
    }
}

impl Group {
    /// Adds the exchanges that the same node had under another address.
    fn merge(&mut self, other: &Self) {
        self.exchange_count += other.exchange_count;
        self.completed_count += other.completed_count;
        self.unproven_count += other.unproven_count;
        self.latest_start_time = self.latest_start_time.max(other.latest_start_time);
        self.intervals.extend(&other.intervals);
        self.series.resize(self.series.len().max(other.series.len()), Vec::new());
        self.series.iter_mut().zip(&other.series).for_each(|(values, others)| values.extend(others));
        self.incomplete_frames.extend(&other.incomplete_frames);
    }

    /// With `is_favourable`, each possible loss counts as a completed exchange, and not as an interval.
    fn build_variables(
        &self,
        summary: &Summary,
        node: Option<Address>,
        last_gap: (Duration, bool),
        is_favourable: bool,
    ) -> Vec<OwnedValue> {
        let to_list = |values: &mut dyn Iterator<Item = i64>| {
            OwnedValue::List(OwnedItems(values.map(OwnedValue::Number).collect()))
        };
        let to_number = |count: u64| OwnedValue::Number(count.cast_signed());
        let to_micros =
            |(interval, is_proved): &(Duration, bool)| (*is_proved || !is_favourable).then(|| interval.as_micros());
        let gaps = || self.intervals.iter().chain([&last_gap]);
        let missed_count = gaps().filter(|gap| to_micros(gap).is_none()).count() as u64;
        let values = [
            node.map_or(OwnedValue::Absent, OwnedValue::Address),
            to_number(self.exchange_count + missed_count),
            to_number(self.completed_count + missed_count + if is_favourable { self.unproven_count } else { 0 }),
            gaps().filter_map(to_micros).max().map_or(OwnedValue::Absent, OwnedValue::Number),
            to_list(&mut self.intervals.iter().filter_map(to_micros)),
        ];
        let series =
            (0..summary.series.len()).map(|index| to_list(&mut self.series.get(index).into_iter().flatten().copied()));
        values.into_iter().chain(series).collect()
    }

    fn build_report(
        &self,
        summary: &Summary,
        node: Option<Address>,
        network: &Network,
        context: &SummaryContext<'_>,
    ) -> SummaryReport {
        let (start_time, end_time) = context.clocks.find_span(network.site).unwrap_or_default();
        let since = self.latest_start_time.unwrap_or(start_time);
        let last_gap = (end_time - since, is_lossless_since(network, since));
        let [observed, favourable] =
            [false, true].map(|is_favourable| self.build_variables(summary, node, last_gap, is_favourable));
        let [observed, favourable] =
            [&observed, &favourable].map(|variables| Inputs { network: Some(network), variables, ..Inputs::default() });
        let mut result =
            (Verdict::Pass, format!("{} of {} exchanges completed", self.completed_count, self.exchange_count));
        for (level, assertion) in &summary.assertions {
            let (verdict, state, remark) = match assertion.evaluate_condition(&observed) {
                Some(true) => continue,
                None => (Verdict::Inconclusive, "unknown", ""),
                Some(false) if !context.has_ended => (Verdict::Inconclusive, "false so far", ""),
                Some(false) if assertion.evaluate_condition(&favourable) != Some(false) => {
                    (Verdict::Inconclusive, "false", "; however, the sniffer may have missed frames")
                }
                Some(false) if *level == Level::Should && !context.resolver.settings.strict => {
                    (Verdict::Warn, "false", "")
                }
                Some(false) => (Verdict::Fail, "false", ""),
            };
            if verdict > result.0 {
                result = (
                    verdict,
                    format!("`{}` is {state}: {}{remark}", assertion.text(), assertion.explain_operands(&observed)),
                );
            }
        }
        SummaryReport {
            node,
            site: context.resolver.site_names.find_distinct_name(network.site),
            verdict: result.0,
            exchanges: self.exchange_count,
            completed: self.completed_count,
            frames: self.incomplete_frames.iter().copied().take(MAX_LISTED_FRAMES).collect(),
            message: result.1,
        }
    }
}
