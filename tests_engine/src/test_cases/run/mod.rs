//! Runs test cases on packets.

mod damage;
mod driven;
mod exchange_log;
mod execution;
mod inconclusive_reason;
mod matching;
mod operator;
mod passive;
mod passive_report;
mod report;
mod rule_assertions;
mod run_reports;
mod scheduler;
mod stimuli;
mod summary;
mod test_reports;
mod timer;
mod waiting;

use std::collections::BTreeMap;

use frame::Timestamp;

use self::execution::Execution;
use self::matching::PacketInput;
use self::operator::Operator;
use self::passive::PassiveRun;
use self::scheduler::RunScheduler;
use self::stimuli::StimulusTracker;
use self::timer::{SiteClocks, SiteTime};
use super::case::Action;
use super::plan::Test;
use super::{
    CommandError, OperatorCommand, PromptKind, RunnerStatus, ScopedCommand, TestEvent, TestPlan, TestState, TestStatus,
};
use crate::findings::{FindingStore, StimulusFrames};
use crate::model::{Network, ObservedFrame};
use crate::resolution::{FindingResolver, SiteNames};
use crate::settings::{NodePattern, NodeSelector};
use crate::yaml::Diagnostic;
use crate::{Settings, Verdict};

/// Runs test cases on packets, passively or under an operator's commands. The default runner has no tests.
#[derive(Default)]
pub struct Runner {
    tests: Vec<Test>,
    roles: BTreeMap<String, NodeSelector>,
    /// The roles that are given as a suffix which no captured node has matched yet.
    unmatched_roles: BTreeMap<String, NodePattern>,
    /// The passive run of each test in `tests`, or `None` if the test does not run.
    passive_runs: Vec<Option<PassiveRun>>,
    /// By rule index, the indices of the tests that name the rule.
    tests_by_rule: BTreeMap<usize, Vec<usize>>,
    scheduler: RunScheduler,
    clocks: SiteClocks,
    operator: Option<Operator>,
    stimuli: StimulusTracker,
    has_ended: bool,
}

impl Runner {
    /// Creates a runner that executes the tests of `plan` wherever the capture matches them.
    pub fn new_passive(plan: &TestPlan) -> Result<Self, Diagnostic> {
        Ok(Self { tests: plan.load()?, roles: plan.roles.clone(), ..Self::default() })
    }

    /// Creates a runner that also accepts commands. The runs that an operator starts replace a test's passive result.
    pub fn new_driven(plan: &TestPlan) -> Result<Self, Diagnostic> {
        let runner = Self::new_passive(plan)?;
        Ok(Self { operator: Some(Operator::new(plan, &runner.tests)), ..runner })
    }

    /// Every test, in plan order and without results.
    pub fn list_tests(&self) -> impl Iterator<Item = TestStatus> {
        self.tests.iter().map(|test| test.to_status(TestState::Idle, Verdict::None))
    }

    /// The label, prompt kind and actor role of each prompting step, in all tests.
    pub fn prompts(&self) -> impl Iterator<Item = (&str, PromptKind, Option<&str>)> {
        let steps = self.tests.iter().flat_map(|Test { case, .. }| case.steps.iter().map(move |step| (case, step)));
        steps.filter_map(|(case, step)| match step.action {
            Action::Prompt { kind, actor, .. } => {
                Some((step.label.as_str(), kind, actor.map(|role| case.variable_name(role))))
            }
            _ => None,
        })
    }

    /// The commands that reproduce the accepted command with this `index`, for the runs that `is_site_included`
    /// accepts. It receives the site of a run, if that is known.
    pub(crate) fn list_run_commands(
        &self,
        index: usize,
        is_site_included: impl Fn(Option<&str>) -> bool,
    ) -> Vec<ScopedCommand> {
        let Some(operator) = &self.operator else { return Vec::new() };
        let entries = operator.command_log.get(index).into_iter().flatten();
        entries
            .filter(|(run, _)| is_site_included(operator.runs[*run].site.as_deref()))
            .map(|(_, command)| command.clone())
            .collect()
    }

    /// Executes an operator's command. A rejected command changes no state.
    pub(crate) fn execute_command(
        &mut self,
        site: Option<&str>,
        command: &OperatorCommand,
        resolver: &FindingResolver<'_>,
    ) -> Result<(), CommandError> {
        let operator = self.operator.as_mut().ok_or(CommandError::NotDriven)?;
        operator.execute_command(site, command, &self.tests, resolver)?;
        if let (OperatorCommand::Start { .. } | OperatorCommand::Restart, Some(run)) = (command, operator.runs.last()) {
            self.stimuli.remove_persistent(|site| run.is_at_site(resolver.site_names.get_name(site)));
        }
        Ok(())
    }

    /// Returns the events since the last call. A passive runner has none.
    pub(crate) fn take_events(&mut self) -> Vec<TestEvent> {
        self.operator.as_mut().map(|operator| std::mem::take(&mut operator.event_queue.events)).unwrap_or_default()
    }

    pub(crate) fn build_status(&self, site: Option<&str>, resolver: &FindingResolver<'_>) -> RunnerStatus {
        self.operator.as_ref().map_or_default(|operator| operator.build_status(site, &self.tests, resolver))
    }

    /// Starts the passive runs. Must be called before the first input.
    pub(crate) fn start(&mut self, settings: &Settings) {
        let mut addresses = BTreeMap::new();
        for (role, selector) in &self.roles {
            match selector.to_pattern(&settings.names) {
                Ok(NodePattern::Address(address)) => _ = addresses.insert(role.clone(), address),
                Ok(suffix) => _ = self.unmatched_roles.insert(role.clone(), suffix),
                // The report states the error.
                Err(_) => {}
            }
        }
        let start_run = |Test { case, is_requested, .. }: &Test| {
            let mut initial = Execution::new(case, &addresses, settings.strict);
            initial.reserved_roles.extend(
                (0..case.role_count).filter(|slot| self.unmatched_roles.contains_key(case.variable_name(*slot))),
            );
            let is_enabled = (*is_requested || !case.on_request) && case.check_requirements(settings).is_ok();
            is_enabled.then(|| PassiveRun::new(case, initial, *is_requested))
        };
        self.passive_runs = self.tests.iter().map(start_run).collect();
        for (index, test) in self.tests.iter().enumerate() {
            for rule in test.case.rule_assertions().flat_map(|assertion| &assertion.rules) {
                let tests = self.tests_by_rule.entry(rule.index).or_default();
                tests.extend((tests.last() != Some(&index)).then_some(index));
            }
        }
        let subscriptions =
            self.passive_runs.iter().zip(&self.tests).map(|(run, test)| run.as_ref()?.subscription(&test.case));
        self.scheduler = RunScheduler::new(subscriptions);
    }

    /// Processes an undamaged packet, after the model and before the rules. Adds it to `stimulus_frames` if it is the
    /// stimulus of a requested test, or of one that an operator runs.
    pub(crate) fn observe_frame(
        &mut self,
        observed: &ObservedFrame<'_>,
        network: &Network,
        site_names: &SiteNames,
        stimulus_frames: &mut StimulusFrames,
    ) {
        let (input, packet) = (PacketInput { observed, network }, observed.packet);
        let now = SiteTime { site: network.site, time: packet.time, networks: &[network] };
        if !self.unmatched_roles.is_empty() {
            self.match_roles(input);
        }
        self.advance_time(now.site, now.time, now.networks, site_names);
        self.stimuli.observe_packet(input, stimulus_frames);
        self.scheduler.for_each_subscriber(packet.kind, |index| {
            let (run, test) = (self.passive_runs.get_mut(index)?.as_mut()?, self.tests.get(index)?);
            let collect_stimulus = |execution: &mut Execution| {
                if test.is_requested {
                    self.stimuli.collect_stimulus(execution, input, stimulus_frames);
                }
            };
            run.observe_packet(&test.case, input, collect_stimulus).then(|| run.subscription(&test.case))
        });
        let Some(operator) = &mut self.operator else { return };
        operator.for_each_active_run(|run| {
            if run.is_at_site(site_names.get_name(network.site)) {
                run.observe_packet(input, site_names);
                self.stimuli.collect_stimulus(run.execution_mut(), input, stimulus_frames);
            }
        });
    }

    /// Advances capture time at `site`. `networks` are the networks at that site.
    pub(crate) fn advance_time(&mut self, site: u16, time: Timestamp, networks: &[&Network], site_names: &SiteNames) {
        let now = SiteTime { site, time, networks };
        self.clocks.advance_time(site, time);
        self.scheduler.for_each_expired(time, |index| {
            let (run, case) = (self.passive_runs.get_mut(index)?.as_mut()?, &self.tests.get(index)?.case);
            run.advance_time(case, now);
            run.subscription(case)
        });
        let Some(operator) = &mut self.operator else { return };
        operator.for_each_active_run(|run| {
            if run.is_at_site(site_names.get_name(site)) {
                run.advance_time(now);
            }
        });
    }

    /// Must be called after the rules have processed an input.
    #[inline]
    pub(crate) fn record_violations(&mut self, store: &FindingStore) {
        for event in store.new_events().iter().filter(|event| event.verdict.is_violation()) {
            for index in self.tests_by_rule.get(&event.rule.index).into_iter().flatten() {
                self.passive_runs[*index].iter_mut().for_each(|run| run.record_violation(event));
            }
            self.operator
                .iter_mut()
                .flat_map(|operator| &mut operator.runs)
                .for_each(|run| run.record_violation(event));
        }
    }

    pub(crate) fn has_active_run(&self) -> bool {
        self.operator.as_ref().is_some_and(Operator::has_active_run)
    }

    /// Must be called after [`Self::record_violations`] if there is an active run.
    pub(crate) fn emit_events(&mut self, resolver: &FindingResolver<'_>) {
        self.operator.iter_mut().for_each(|operator| operator.emit_events(&self.tests, resolver));
    }

    /// Ends all runs. Must be called after the rules have flushed their pending checks.
    pub(crate) fn finish(&mut self, resolver: &FindingResolver<'_>) {
        self.record_violations(resolver.store);
        (self.scheduler, self.has_ended) = (RunScheduler::default(), true);
        for (run, test) in self.passive_runs.iter_mut().zip(&self.tests) {
            run.iter_mut().for_each(|run| run.finish(&test.case, &self.clocks, &resolver.networks));
        }
        if let Some(operator) = &mut self.operator {
            operator.for_each_active_run(|run| {
                let networks = resolver
                    .networks
                    .iter()
                    .filter(|network| run.is_at_site(resolver.site_names.get_name(network.site)));
                run.finish(&self.clocks, &networks.copied().collect::<Vec<_>>());
            });
            operator.has_ended = true;
        }
        self.emit_events(resolver);
    }

    /// Binds the roles whose suffix the packet's sender or receiver matches.
    #[cold]
    fn match_roles(&mut self, input: PacketInput<'_>) {
        let mac = input.observed.packet.mac.as_ref();
        let endpoints = [
            (input.observed.sender, mac.and_then(|mac| mac.src)),
            (input.observed.receiver, mac.and_then(|mac| mac.dst)),
        ];
        for (address, header_address) in
            endpoints.into_iter().filter_map(|(node, header)| Some((input.resolve_address(node)?, header)))
        {
            let is_match = |pattern: &NodePattern| {
                pattern.matches_address(address)
                    || header_address.is_some_and(|header| pattern.is_short_address(header))
            };
            for (role, _) in self.unmatched_roles.extract_if(.., |_, pattern| is_match(pattern)) {
                for (run, Test { case, .. }) in self.passive_runs.iter_mut().zip(&self.tests) {
                    if let Some((run, slot)) = run.as_mut().zip(case.roles().position(|known| known == role)) {
                        run.bind_role(case, slot, address);
                    }
                }
            }
        }
    }
}
