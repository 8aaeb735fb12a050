//! Builds the report from the finding store and the model, and decides the overall verdict.

use super::coverage::Coverage;
use super::evidence::Evidence;
use super::network_totals::{BareIpv6Source, MIN_TRANSMITTER_COUNT};
use super::rule_reports::RuleReportBuilder;
use super::{CaptureLog, FORMAT_VERSION, Finding, NetworkTotals, Report, node_results};
use crate::model::Network;
use crate::model::diagnosis::{Cause, diagnose_join, format_with_causes};
use crate::model::link::derive_mac_addresses;
use crate::model::routing::derive_node_address;
use crate::model::summary::NodeReport;
use crate::resolution::FindingResolver;
use crate::test_cases::{Runner, build_matrix};
use crate::{Verdict, rules};

/// `restart_counts` has an item for each network of `resolver`.
pub(crate) fn assemble_report(
    resolver: &FindingResolver<'_>,
    capture: &CaptureLog,
    restart_counts: impl Iterator<Item = u32>,
    mut totals: NetworkTotals,
    runner: &Runner,
) -> Report {
    let FindingResolver { settings, store, ref networks, .. } = *resolver;
    let version = env!("CARGO_PKG_VERSION").to_owned();
    let mut report = Report { format: FORMAT_VERSION, version, capture: capture.build_report(), ..Report::default() };
    let mut nodes = Vec::new();
    for (network, restart_count) in networks.iter().zip(restart_counts) {
        let (mut network_report, mut network_nodes) = network.summarize();
        network_report.site = capture.site_name(network.site);
        network_report.restarts = restart_count;
        network_nodes.sort_by_key(|node| node.address);
        let site_networks: Vec<_> = resolver.site_networks(network.site).collect();
        for mut node in network_nodes {
            if let Some((symptom, causes)) = diagnose_join(&site_networks, network, &node) {
                node.join.causes = causes.iter().map(Cause::summarize).collect();
                node.join.diagnosis = Some(format_with_causes(&symptom, &node.join.causes));
                node.join.symptom = Some(symptom);
            }
            nodes.push((network.site, node));
        }
        totals.add_network(network);
        report.networks.push(network_report);
    }
    // In a capture of a radio network, the other sources of bare IPv6 are hosts.
    if nodes.len() < MIN_TRANSMITTER_COUNT {
        nodes.extend(build_bare_nodes(networks, &totals));
    }
    let builder = RuleReportBuilder::new(resolver, capture, nodes.iter().map(|(site, _)| *site));
    report.rules = rules::list_rules().map(|rule| builder.build_rule_report(rule)).collect();
    report.unused_waivers = builder.list_unused_waivers();
    nodes.retain(|(_, node)| resolver.is_reported(node.address));
    for (site, node) in &mut nodes {
        node.site = capture.site_name(*site);
        node.name = settings.names.get(&node.address).cloned();
        node.waiver_set = resolver.find_waiver_set(*site, node.address.into()).map(str::to_owned);
    }
    node_results::add_rule_results(&mut nodes, &report.rules, resolver);
    report.nodes = nodes.into_iter().map(|(_, node)| node).collect();
    report.capture.notes.extend(list_notes(resolver));
    let coverage = Coverage::estimate(&capture.counts, &totals.traffic);
    (report.capture.coverage, report.capture.duplicates) = (coverage.share(), totals.duplicate_count);
    report.tests = runner.build_reports(resolver);
    report.matrix = build_matrix(&report.tests);
    let mut gaps = (Evidence { settings, capture, totals: &totals, coverage: &coverage, store }).find_gaps(&report);
    if settings.reported_nodes.is_empty() {
        report.verdict = compute_overall_verdict(&report, |_| true);
    } else {
        report.verdict = compute_overall_verdict(&report, |finding| finding.node.is_some());
        gaps.extend(node_results::find_statement_gaps(&mut report, resolver));
    }
    gaps.into_iter().for_each(|gap| report.add_evidence_gap(gap));
    report
}

fn list_notes(resolver: &FindingResolver<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    if resolver.networks.iter().any(|network| network.link.damage_evidence().unverified_frame_count > 0) {
        notes.push("frames have no FCS and may be damaged, so a finding with few frames is inconclusive".to_owned());
    }
    let is_unknown = |site: &&str| resolver.site_names.0.values().all(|name| name != site);
    let unknown_sites = resolver.settings.list_scoped_sites().into_iter().filter(is_unknown);
    notes.extend(
        unknown_sites
            .map(|site| format!("a waiver or declaration is limited to the site `{site}`, which sent nothing")),
    );
    notes
}

/// Lists the sources of bare IPv6 that are not nodes of `networks`, with their sites, in address order.
fn build_bare_nodes(networks: &[&Network], totals: &NetworkTotals) -> Vec<(u16, NodeReport)> {
    let is_mac_node = |address| networks.iter().any(|network| network.link.find_node(address).is_some());
    let build_node = |source: &BareIpv6Source| {
        let address = derive_node_address(source.address)?;
        let node =
            NodeReport { address, frames: source.packet_count, ipv6: Some(source.address), ..NodeReport::default() };
        (!derive_mac_addresses(source.address).any(is_mac_node)).then_some((source.site, node))
    };
    let mut nodes: Vec<_> = totals.bare_sources.values().filter_map(build_node).collect();
    nodes.sort_by_key(|(_, node)| node.address);
    nodes
}

/// The verdict of the conclusive findings and tests. Only an evidence gap makes the whole capture inconclusive.
fn compute_overall_verdict(report: &Report, is_counted: fn(&Finding) -> bool) -> Verdict {
    let findings =
        report.rules.iter().flat_map(|rule| &rule.findings).filter(|finding| !finding.waived && is_counted(finding));
    let verdicts = findings.map(|finding| finding.verdict).chain(report.tests.iter().map(|test| test.verdict));
    verdicts.filter(|verdict| *verdict != Verdict::Inconclusive).fold(Verdict::Pass, Verdict::max)
}
