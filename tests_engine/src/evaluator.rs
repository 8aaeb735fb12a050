//! Feeds the dissector's output to the model, the statistics, the test cases and the rules, in that order.

use std::collections::BTreeMap;

use dissector::packet::Kind;
use dissector::{Notice, Output, Packet};
use frame::{Duration, GapCause, Timestamp};

use crate::Settings;
use crate::findings::{FindingEvent, FindingStore};
use crate::model::{MAX_NETWORKS, Network};
use crate::report::{self, CaptureLog, NetworkTotals, Report};
use crate::resolution::{FindingResolver, ResolvedEvent};
use crate::rules::Monitors;
use crate::settings::{CompiledConditions, Declaration};
use crate::stats::{FollowError, PacketPath, Statistics, StatisticsCollector};
use crate::test_cases::{CommandError, OperatorCommand, Runner, RunnerStatus, ScopedCommand, TestEvent};

/// A replaced network that had no packet for this long has ended. The dissector ends its slot clock earlier.
const REPLACED_NETWORK_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// The dissector's next output.
    Output(&'a Output),
    Command(&'a OperatorCommand),
    /// A command for the site with this name.
    SiteCommand(&'a str, &'a OperatorCommand),
    /// A line for the report's notes.
    Note(&'a str),
    /// The end of the capture. It records the results that were waiting for later frames.
    Finish,
}

impl<'a> From<&'a ScopedCommand> for Input<'a> {
    fn from(ScopedCommand { command, site }: &'a ScopedCommand) -> Self {
        site.as_deref().map_or(Self::Command(command), |site| Self::SiteCommand(site, command))
    }
}

/// The effects of one [`Input`].
#[derive(Debug)]
pub struct Events {
    pub tests: Vec<TestEvent>,
    /// Why an [`Input::Command`] was rejected. A rejected command changes no state.
    pub rejection: Option<CommandError>,
}

pub struct Evaluator {
    settings: Settings,
    networks: BTreeMap<u32, NetworkEvaluator>,
    store: FindingStore,
    runner: Runner,
    capture: CaptureLog,
    /// Covers bare IPv6 and the networks that are no longer in `networks`.
    totals: NetworkTotals,
    is_lossless: bool,
    /// If false, packets reach only the model and the statistics.
    are_checks_enabled: bool,
    statistics: Option<Box<StatisticsCollector>>,
}

struct NetworkEvaluator {
    model: Network,
    monitors: Monitors,
    restart_count: u32,
    last_packet_time: Timestamp,
}

impl NetworkEvaluator {
    fn finish(&mut self, store: &mut FindingStore) {
        store.set_site(self.model.site);
        self.monitors.finish(&self.model, store);
    }
}

impl Evaluator {
    pub fn new(settings: &Settings, mut runner: Runner) -> Self {
        runner.start(settings);
        Self {
            settings: settings.clone(),
            networks: BTreeMap::new(),
            store: FindingStore::new(settings.strict, Box::new(CompiledConditions::new(&settings.waivers))),
            runner,
            capture: CaptureLog::default(),
            totals: NetworkTotals::new(&settings.expected_nodes),
            is_lossless: false,
            are_checks_enabled: true,
            statistics: None,
        }
    }

    /// Computes the statistics of a whole capture, without rules and tests. `for_each_output` must pass each output to
    /// its argument.
    pub fn compute_statistics(
        settings: &Settings,
        for_each_output: impl FnOnce(&mut dyn FnMut(&Output)),
    ) -> Statistics {
        Self::collect_statistics(settings, None, for_each_output).build_statistics()
    }

    /// Finds the hops of the packet to which the frame with the number `frame` belongs, without rules and tests.
    pub fn follow_packet(
        settings: &Settings,
        frame: u64,
        for_each_output: impl FnOnce(&mut dyn FnMut(&Output)),
    ) -> Result<PacketPath, FollowError> {
        let mut evaluator = Self::collect_statistics(settings, Some(frame), for_each_output);
        evaluator.statistics.take().unwrap_or_default().build_path(frame, evaluator.list_models(), &evaluator.capture)
    }

    fn collect_statistics(
        settings: &Settings,
        followed_frame: Option<u64>,
        for_each_output: impl FnOnce(&mut dyn FnMut(&Output)),
    ) -> Self {
        let statistics = Some(Box::new(StatisticsCollector::new(followed_frame)));
        let mut evaluator = Self { are_checks_enabled: false, statistics, ..Self::new(settings, Runner::default()) };
        evaluator.process_capture(for_each_output);
        evaluator
    }

    /// Also collects the data for [`Self::build_statistics`]. Call it before the first output.
    #[must_use]
    pub fn with_statistics(self) -> Self {
        Self { statistics: Some(Box::default()), ..self }
    }

    /// Declares that the sniffers capture every frame, as those of a virtual medium do. Call it before the first
    /// output.
    pub fn assume_lossless(&mut self) {
        self.is_lossless = true;
    }

    /// Lets a capture pass with any coverage and any number of nodes, for a caller that has its own expectations.
    pub fn disable_traffic_minimums(&mut self) {
        self.totals.are_minimums_disabled = true;
    }

    /// The only way to advance the evaluator. After an output or [`Input::Finish`], [`FindingStore::new_events`]
    /// returns the findings that it caused.
    #[inline]
    pub fn handle_input(&mut self, input: Input<'_>) -> Events {
        match input {
            Input::Output(output) => self.process_output(output),
            Input::Command(command) => return self.execute_command(None, command),
            Input::SiteCommand(site, command) => return self.execute_command(Some(site), command),
            Input::Note(note) => self.capture.add_note(note.to_owned()),
            Input::Finish => self.finish(),
        }
        Events { tests: self.runner.take_events(), rejection: None }
    }

    /// Evaluates a whole capture without an operator. `for_each_output` must pass each output to its argument.
    pub fn evaluate_capture(mut self, for_each_output: impl FnOnce(&mut dyn FnMut(&Output))) -> Report {
        self.process_capture(for_each_output);
        self.build_report()
    }

    /// Like [`Self::evaluate_capture`], but builds no report.
    pub fn process_capture(&mut self, for_each_output: impl FnOnce(&mut dyn FnMut(&Output))) {
        for_each_output(&mut |output| drop(self.handle_input(Input::Output(output))));
        self.handle_input(Input::Finish);
    }

    fn execute_command(&mut self, site: Option<&str>, command: &OperatorCommand) -> Events {
        let resolver = create_resolver(&self.settings, &self.store, &self.networks, &self.capture);
        let rejection = self.runner.execute_command(site, command, &resolver).err();
        Events { tests: self.runner.take_events(), rejection }
    }

    fn process_output(&mut self, output: &Output) {
        self.store.begin_input();
        if let Some(statistics) = &mut self.statistics {
            statistics.record_output(output);
        }
        match output {
            Output::Packet(packet) => self.evaluate_packet(packet),
            &Output::Time { site, time } => {
                self.site_networks_mut(site).for_each(|network| network.link.advance_time(time));
                let models = list_current_networks(&self.networks).map(|network| &network.model);
                self.runner.advance_time(
                    site,
                    time,
                    &models.filter(|model| model.site == site).collect::<Vec<_>>(),
                    &self.capture.site_names,
                );
            }
            Output::Notice(notice) => self.process_notice(notice),
        }
        self.runner.record_violations(&self.store);
        if self.runner.has_active_run() {
            self.runner.emit_events(&create_resolver(&self.settings, &self.store, &self.networks, &self.capture));
        }
    }

    fn finish(&mut self) {
        if !self.are_checks_enabled {
            return;
        }
        self.store.begin_input();
        for network in self.networks.values_mut() {
            network.finish(&mut self.store);
        }
        self.runner.finish(&create_resolver(&self.settings, &self.store, &self.networks, &self.capture));
    }

    /// Builds the report for the outputs so far.
    pub fn build_report(&self) -> Report {
        let mut totals = self.totals.clone();
        for network in self.networks.values().filter(|network| network.model.is_replaced) {
            totals.add_network(&network.model);
        }
        let restart_counts = list_current_networks(&self.networks).map(|network| network.restart_count);
        report::assemble_report(&self.create_resolver(), &self.capture, restart_counts, totals, &self.runner)
    }

    /// Builds the statistics for the outputs so far. They are empty unless [`Self::with_statistics`] was called.
    pub fn build_statistics(&self) -> Statistics {
        let collector = self.statistics.as_ref();
        collector
            .map_or_default(|collector| collector.build_statistics(self.list_models(), &self.capture, &self.settings))
    }

    fn list_models(&self) -> impl Iterator<Item = (u32, &Network)> {
        self.networks.iter().map(|(id, network)| (*id, &network.model))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns the verdict and the waiver that the report would now give to the finding of `event`. `None` if the
    /// report would not list it.
    pub fn resolve_event(&self, event: &FindingEvent) -> Option<ResolvedEvent<'_>> {
        self.create_resolver().resolve_event(event)
    }

    /// The state of the tests at `site`, or of those that are controlled without a site.
    pub fn build_test_status(&self, site: Option<&str>) -> RunnerStatus {
        self.runner.build_status(site, &self.create_resolver())
    }

    /// The commands that reproduce the accepted command with this `index` in an evaluation of only `site`.
    pub fn list_site_commands(&self, index: usize, site: &str) -> Vec<ScopedCommand> {
        let is_only_site = self.site_names().all(|name| name == site);
        self.runner.list_run_commands(index, |run_site| run_site.map_or(is_only_site, |name| name == site))
    }

    pub fn site_names(&self) -> impl Iterator<Item = &str> {
        self.capture.site_names.0.values().map(String::as_str)
    }

    /// The name of `site`, if there are several sites.
    pub fn find_distinct_site_name(&self, site: u16) -> Option<String> {
        self.capture.site_name(site)
    }

    fn create_resolver(&self) -> FindingResolver<'_> {
        create_resolver(&self.settings, &self.store, &self.networks, &self.capture)
    }

    pub fn finding_store(&self) -> &FindingStore {
        &self.store
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    fn evaluate_packet(&mut self, packet: &Packet) {
        let network = packet.network.and_then(|id| self.networks.get_mut(&id));
        let site = network.as_ref().map(|network| network.model.site).or(packet.radio.site).unwrap_or(0);
        self.capture.record_packet(packet, site);
        if packet.mac.is_none() {
            self.totals.add_bare_ipv6(packet, site);
        }
        let Some(id) = packet.network else {
            let networks = self.networks.values_mut().map(|network| &mut network.model);
            let is_affected = |network: &&mut Network| {
                packet.kind == Kind::Damaged && packet.radio.site.is_none_or(|site| site == network.site)
            };
            return networks.filter(is_affected).for_each(|network| network.link.record_damaged_frame());
        };
        let Some(network) = network else { return self.capture.record_network_limit_frame() };
        network.last_packet_time = packet.time;
        let Some(observed) = network.model.observe_packet(packet) else { return };
        if let Some(statistics) = &mut self.statistics {
            statistics.observe_frame(id, &observed, &network.model);
        }
        if !self.are_checks_enabled {
            return;
        }
        self.store.set_site(network.model.site);
        if observed.is_integrity_verified() {
            self.store.mark_integrity_verified(packet.number);
        }
        if !network.model.is_replaced {
            self.runner.observe_frame(
                &observed,
                &network.model,
                &self.capture.site_names,
                &mut self.store.stimulus_frames,
            );
        }
        network.monitors.observe_packet(&observed, &network.model, &mut self.store);
    }

    fn process_notice(&mut self, notice: &Notice) {
        self.capture.record_notice(notice);
        match notice {
            Notice::Network { network, site, pan, restart_of } => self.add_network(*network, *site, *pan, *restart_of),
            Notice::Gap { site, gap, .. } if gap.cause == GapCause::Disconnected => {
                for network in self.site_networks_mut(*site) {
                    network.link.record_gap();
                    network.link.record_outage();
                }
            }
            // The site of a rejected batch is unknown.
            Notice::Rejected { .. } => self.networks.values_mut().for_each(|network| network.model.link.record_gap()),
            Notice::Gap { site, .. } | Notice::Late { site, .. } => {
                self.site_networks_mut(*site).for_each(|network| network.link.record_gap())
            }
            Notice::Sniffer { site, sniffer } if sniffer.filter.is_some() => {
                self.site_networks_mut(*site).for_each(|network| network.link.mark_filtered());
            }
            _ => {}
        }
    }

    fn add_network(&mut self, id: u32, site: u16, pan: Option<u16>, restart_of: Option<u32>) {
        let is_msf = self.settings.is_declared(Declaration::Msf, self.capture.site_names.get_name(site), None);
        let mut evaluator = NetworkEvaluator {
            model: Network::new(site, pan, is_msf),
            monitors: Monitors::default(),
            restart_count: 0,
            last_packet_time: Timestamp::UNIX_EPOCH,
        };
        if let Some(previous) = restart_of.and_then(|previous| self.networks.get_mut(&previous)) {
            previous.model.is_replaced = true;
            evaluator.restart_count = previous.restart_count + 1;
            evaluator.model.link.record_restart_of(&previous.model.link);
            let now = previous.last_packet_time;
            self.remove_replaced_networks(|network| {
                network.model.site == site && now.abs_diff(network.last_packet_time) > REPLACED_NETWORK_TIMEOUT
            });
        }
        if self.networks.len() >= MAX_NETWORKS {
            self.remove_replaced_networks(|_| true);
        }
        if self.is_lossless {
            evaluator.model.link.assume_lossless();
        }
        if self.capture.is_filtered(site) {
            evaluator.model.link.mark_filtered();
        }
        if self.networks.len() < MAX_NETWORKS {
            if let Some(statistics) = &mut self.statistics {
                statistics.add_network(id, evaluator.restart_count);
            }
            self.networks.insert(id, evaluator);
        }
    }

    fn remove_replaced_networks(&mut self, has_ended: impl Fn(&NetworkEvaluator) -> bool) {
        for (id, mut network) in
            self.networks.extract_if(.., |_, network| network.model.is_replaced && has_ended(network))
        {
            if self.are_checks_enabled {
                network.finish(&mut self.store);
            }
            if let Some(statistics) = &mut self.statistics {
                statistics.end_network(id, &network.model);
            }
            self.totals.add_network(&network.model);
        }
    }

    fn site_networks_mut(&mut self, site: u16) -> impl Iterator<Item = &mut Network> {
        self.networks.values_mut().map(|network| &mut network.model).filter(move |network| network.site == site)
    }
}

fn create_resolver<'a>(
    settings: &'a Settings,
    store: &'a FindingStore,
    networks: &'a BTreeMap<u32, NetworkEvaluator>,
    capture: &'a CaptureLog,
) -> FindingResolver<'a> {
    let models = list_current_networks(networks).map(|network| &network.model).collect();
    FindingResolver::new(settings, store, models, &capture.site_names, capture.has_mixed_sniffers())
}

fn list_current_networks(networks: &BTreeMap<u32, NetworkEvaluator>) -> impl Iterator<Item = &NetworkEvaluator> {
    networks.values().filter(|network| !network.model.is_replaced)
}
