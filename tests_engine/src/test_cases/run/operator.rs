//! Executes an operator's commands. Each site has its own roles, parameters and running test.

use std::collections::{BTreeMap, BTreeSet};

use dissector::Address;

use super::driven::{DrivenRun, EventQueue};
use super::execution::Execution;
use crate::resolution::FindingResolver;
use crate::settings::NodeSelector;
use crate::test_cases::case::TestCase;
use crate::test_cases::load::load;
use crate::test_cases::plan::{Test, check_parameter, check_role};
use crate::test_cases::{CommandError, OperatorCommand, RoleError, ScopedCommand, TestEvent, TestPlan, TestState};
use crate::yaml::YamlError;

const MAX_RUN_COUNT: usize = 10_000;

/// The state that the commands for one site change. Tests are identified by their index in the plan.
#[derive(Clone)]
pub(super) struct TestQueue {
    pub roles: BTreeMap<String, NodeSelector>,
    parameters: BTreeMap<String, String>,
    pub states: Vec<TestState>,
    pub selected: usize,
    /// The index of the selected test's run, while it is running.
    pub active_run: Option<usize>,
}

pub(super) struct Operator {
    /// The state of a site before its first command.
    pub initial_queue: TestQueue,
    /// By site. The key `None` has the commands without a site.
    pub queues: BTreeMap<Option<String>, TestQueue>,
    /// Every run, oldest first.
    pub runs: Vec<DrivenRun>,
    /// For each accepted command, the commands that reproduce its effect on a run, each with the index of that run.
    pub command_log: Vec<Vec<(usize, ScopedCommand)>>,
    pub event_queue: EventQueue,
    pub has_ended: bool,
}

/// The execution of one command.
struct CommandScope<'a> {
    site: Option<String>,
    queue: TestQueue,
    runs: &'a mut Vec<DrivenRun>,
    event_queue: &'a mut EventQueue,
    tests: &'a [Test],
    resolver: &'a FindingResolver<'a>,
    log: Vec<(usize, ScopedCommand)>,
}

impl Operator {
    pub fn new(plan: &TestPlan, tests: &[Test]) -> Self {
        let initial_queue = TestQueue {
            roles: plan.roles.clone(),
            parameters: plan.parameters.clone(),
            states: vec![TestState::Idle; tests.len()],
            selected: 0,
            active_run: None,
        };
        let (queues, runs, command_log) = Default::default();
        Self { initial_queue, queues, runs, command_log, event_queue: EventQueue::default(), has_ended: false }
    }

    pub fn has_active_run(&self) -> bool {
        self.queues.values().any(|queue| queue.active_run.is_some())
    }

    pub fn for_each_active_run(&mut self, mut visit: impl FnMut(&mut DrivenRun)) {
        for index in self.queues.values().filter_map(|queue| queue.active_run) {
            visit(&mut self.runs[index]);
        }
    }

    pub fn execute_command(
        &mut self,
        site: Option<&str>,
        command: &OperatorCommand,
        tests: &[Test],
        resolver: &FindingResolver<'_>,
    ) -> Result<(), CommandError> {
        if self.has_ended {
            return Err(CommandError::SessionFinished);
        }
        let site = site.map_or_else(|| self.infer_site(command), |site| Ok(Some(site.to_owned())))?;
        let queue = self.queues.get(&site).unwrap_or(&self.initial_queue).clone();
        let (runs, event_queue) = (&mut self.runs, &mut self.event_queue);
        let mut scope = CommandScope { site, queue, runs, event_queue, tests, resolver, log: Vec::new() };
        scope.apply_command(command)?;
        self.command_log.push(scope.log);
        self.queues.insert(scope.site, scope.queue);
        self.emit_events(tests, resolver);
        Ok(())
    }

    /// Must be called after the rules and the running tests have processed an input.
    pub fn emit_events(&mut self, tests: &[Test], resolver: &FindingResolver<'_>) {
        for (site, queue) in &mut self.queues {
            let Some(run) = queue.active_run.map(|index| &mut self.runs[index]) else { continue };
            if run.emit_events(&mut self.event_queue, resolver) {
                (run.state, queue.states[run.test], queue.active_run) =
                    (TestState::Finished, TestState::Finished, None);
                self.event_queue.events.push(TestEvent::Finished(run.build_report(resolver)));
                if !self.has_ended && queue.select_next() && site.is_none() {
                    self.event_queue.events.push(TestEvent::Selected { test: tests[queue.selected].case.id.clone() });
                }
            }
        }
    }

    /// An answer or an abort without a site applies to the test without a site, or else to the only running test.
    fn infer_site(&self, command: &OperatorCommand) -> Result<Option<String>, CommandError> {
        let running = self.queues.iter().filter_map(|(site, queue)| Some((site, &self.runs[queue.active_run?])));
        let prompting = running.clone().filter_map(|(site, run)| Some((site, run.prompt.as_ref()?.id)));
        let sites: Vec<_> = match command {
            OperatorCommand::Abort => running.map(|(site, _)| site).collect(),
            OperatorCommand::Answer { prompt, .. } => {
                prompting.filter(|(_, id)| prompt.is_none_or(|prompt| prompt == *id)).map(|(site, _)| site).collect()
            }
            _ => Vec::new(),
        };
        match sites[..] {
            [] | [None, ..] => Ok(None),
            [site] => Ok(site.clone()),
            _ => Err(CommandError::AmbiguousSite),
        }
    }
}

impl TestQueue {
    /// Selects the next test that has not run. Returns whether there is one.
    fn select_next(&mut self) -> bool {
        let next = (self.selected..self.states.len())
            .chain(0..self.selected)
            .find(|index| self.states[*index] == TestState::Idle);
        self.selected = next.unwrap_or(self.selected);
        next.is_some()
    }
}

impl CommandScope<'_> {
    /// An error leaves `runs` and `event_queue` unchanged.
    fn apply_command(&mut self, command: &OperatorCommand) -> Result<(), CommandError> {
        match command {
            OperatorCommand::Select { test } => {
                let index = self.find_test_index(Some(test))?;
                self.require_idle()?;
                self.select_test(index);
            }
            OperatorCommand::Bind { role, address } => {
                check_role(self.tests, role)?;
                self.queue.roles.insert(role.clone(), self.resolve_role(role, address)?.into());
            }
            OperatorCommand::Unbind { role } => {
                check_role(self.tests, role)?;
                self.queue.roles.remove(role);
            }
            OperatorCommand::Set { parameter, value } => {
                check_parameter(self.tests, parameter)?;
                self.queue.parameters.insert(parameter.clone(), value.clone());
                for test in self.tests.iter().filter(|test| test.case.parameters.contains(parameter)) {
                    load(&test.source, &self.queue.parameters)?;
                }
            }
            OperatorCommand::Start { test } => {
                let index = self.find_test_index(test.as_deref())?;
                self.require_idle()?;
                self.start_test(index)?;
            }
            OperatorCommand::Restart => self.start_test(self.queue.selected)?,
            OperatorCommand::Skip { test } => self.skip_test(self.find_test_index(test.as_deref())?)?,
            OperatorCommand::Abort => {
                let run = self.abandon_active_run(TestState::Aborted).ok_or(CommandError::NoRunningTest)?;
                self.emit_result(run);
            }
            OperatorCommand::Answer { prompt, yes } => self.answer_prompt(*prompt, *yes)?,
        }
        Ok(())
    }

    fn require_idle(&self) -> Result<(), CommandError> {
        let test_id = self.queue.active_run.map(|run| self.runs[run].case.id.clone());
        test_id.map_or(Ok(()), |test_id| Err(CommandError::TestRunning { test_id }))
    }

    fn find_test_index(&self, id: Option<&str>) -> Result<usize, CommandError> {
        let Some(id) = id else { return Ok(self.queue.selected) };
        let ids = || self.tests.iter().map(|test| &test.case.id);
        ids().position(|known| known == id).ok_or_else(|| YamlError::unknown_name(0..0, "test", id, ids()).into())
    }

    fn select_test(&mut self, index: usize) {
        self.queue.selected = index;
        let test = self.tests.get(index).filter(|_| self.site.is_none());
        self.event_queue.events.extend(test.map(|test| TestEvent::Selected { test: test.case.id.clone() }));
    }

    /// A site's suffix matches only its own nodes.
    fn resolve_role(&self, role: &str, selector: &NodeSelector) -> Result<Address, RoleError> {
        let FindingResolver { settings, site_names, ref networks, .. } = *self.resolver;
        let networks = networks
            .iter()
            .filter(|network| self.site.as_deref().is_none_or(|site| site == site_names.get_name(network.site)));
        selector
            .resolve_address(&settings.names, networks.copied())
            .map_err(|cause| RoleError::Unresolved { role: role.to_owned(), cause })
    }

    fn resolve_roles(&self, case: &TestCase) -> Result<BTreeMap<String, Address>, RoleError> {
        let bound = self.queue.roles.iter().filter(|(role, _)| case.roles().any(|known| known == *role));
        bound.map(|(role, selector)| Ok((role.clone(), self.resolve_role(role, selector)?))).collect()
    }

    /// Creates a run that is not yet in `runs`. Without a site, it gets the only site that has one of its nodes.
    fn create_run(&self, index: usize) -> Result<DrivenRun, CommandError> {
        if self.runs.len() >= MAX_RUN_COUNT {
            return Err(CommandError::TooManyRuns(MAX_RUN_COUNT));
        }
        let case = load(&self.tests.get(index).ok_or(CommandError::NoTests)?.source, &self.queue.parameters)?;
        let roles = self.resolve_roles(&case)?;
        let networks = self
            .resolver
            .networks
            .iter()
            .filter(|network| roles.values().any(|node| network.link.find_node(*node).is_some()));
        let sites: BTreeSet<_> = networks.map(|network| self.resolver.site_names.get_name(network.site)).collect();
        let site =
            self.site.clone().or_else(|| sites.first().filter(|_| sites.len() == 1).map(|site| (*site).to_owned()));
        let execution = Execution::new(&case, &roles, self.resolver.settings.strict);
        Ok(DrivenRun::new(index, case, execution, site, self.resolver))
    }

    /// Returns the index of `run`.
    fn add_run(&mut self, run: DrivenRun) -> usize {
        let (index, roles) = (self.runs.len(), run.roles());
        let bindings = run.case.roles().map(|role| match roles.get(role) {
            Some(address) => OperatorCommand::Bind { role: role.to_owned(), address: (*address).into() },
            None => OperatorCommand::Unbind { role: role.to_owned() },
        });
        let parameters = self
            .queue
            .parameters
            .iter()
            .map(|(parameter, value)| OperatorCommand::Set { parameter: parameter.clone(), value: value.clone() });
        self.log.extend(
            bindings.chain(parameters).map(|command| (index, ScopedCommand { command, site: self.site.clone() })),
        );
        self.queue.states[run.test] = run.state;
        self.runs.push(run);
        index
    }

    fn log_command(&mut self, run: usize, command: OperatorCommand) {
        self.log.push((run, ScopedCommand { command, site: self.site.clone() }));
    }

    fn start_test(&mut self, index: usize) -> Result<(), CommandError> {
        let run = self.create_run(index)?;
        let test = run.case.id.clone();
        if run.case.summary.is_some() {
            return Err(CommandError::PassiveTest { test_id: test });
        }
        run.case.check_requirements(self.resolver.settings)?;
        run.case.check_distinct_roles(&run.roles())?;
        self.abandon_active_run(TestState::Aborted);
        if index != self.queue.selected {
            self.select_test(index);
        }
        self.event_queue.events.push(TestEvent::Started { test: test.clone(), site: run.site.clone() });
        let run = self.add_run(run);
        self.log_command(run, OperatorCommand::Start { test: Some(test) });
        self.queue.active_run = Some(run);
        Ok(())
    }

    /// A finished test keeps its state.
    fn skip_test(&mut self, index: usize) -> Result<(), CommandError> {
        match self.queue.states.get(index) {
            Some(TestState::Finished | TestState::Skipped) => {}
            Some(TestState::Running) => {
                self.abandon_active_run(TestState::Skipped).into_iter().for_each(|run| self.emit_result(run))
            }
            _ => {
                let mut run = self.create_run(index)?;
                run.state = TestState::Skipped;
                let test = Some(run.case.id.clone());
                let run = self.add_run(run);
                self.log_command(run, OperatorCommand::Skip { test });
            }
        }
        if index == self.queue.selected && self.queue.select_next() {
            self.select_test(self.queue.selected);
        }
        Ok(())
    }

    /// Returns the index of the run, if a test was running.
    fn abandon_active_run(&mut self, state: TestState) -> Option<usize> {
        let index = self.queue.active_run.take()?;
        let run = &mut self.runs[index];
        run.abort();
        (run.state, self.queue.states[run.test]) = (state, state);
        let test = Some(run.case.id.clone());
        self.log_command(
            index,
            if state == TestState::Skipped { OperatorCommand::Skip { test } } else { OperatorCommand::Abort },
        );
        Some(index)
    }

    fn emit_result(&mut self, run: usize) {
        self.runs[run].emit_events(self.event_queue, self.resolver);
        self.event_queue.events.push(TestEvent::Finished(self.runs[run].build_report(self.resolver)));
    }

    fn answer_prompt(&mut self, id: Option<u64>, yes: bool) -> Result<(), CommandError> {
        let index = self.queue.active_run.ok_or(CommandError::NoOpenPrompt)?;
        let open_id = self.runs[index].prompt.as_ref().ok_or(CommandError::NoOpenPrompt)?.id;
        if let Some(requested_id) = id.filter(|id| *id != open_id) {
            return Err(CommandError::PromptNotOpen { requested_id, open_id });
        }
        self.runs[index].answer_prompt(yes);
        self.log_command(index, OperatorCommand::Answer { prompt: None, yes });
        Ok(())
    }
}
