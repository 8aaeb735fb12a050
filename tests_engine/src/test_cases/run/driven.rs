//! One run of a test whose prompts an operator answers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use dissector::Address;
use frame::{Duration, Timestamp};

use super::execution::{Execution, TimerState};
use super::matching::PacketInput;
use super::report::build_empty_report;
use super::rule_assertions::{AssertionResults, RuleResults};
use super::timer::{SiteClocks, SiteTime};
use crate::Verdict;
use crate::findings::FindingEvent;
use crate::model::Network;
use crate::resolution::{FindingResolver, SiteNames};
use crate::test_cases::case::{Action, RuleAssertion, Step, TestCase};
use crate::test_cases::{Prompt, PromptKind, TestEvent, TestReport, TestState};

/// How long a run waits after its last step for a rule that is not yet exercised. Some rules need later frames.
const RULE_TIMEOUT: Duration = Duration::from_secs(10);

/// The events that the operator has not yet received.
#[derive(Default)]
pub(super) struct EventQueue {
    pub events: Vec<TestEvent>,
    prompt_count: u64,
}

pub(super) struct DrivenRun {
    /// The index of the test in the plan.
    pub test: usize,
    pub case: TestCase,
    pub state: TestState,
    /// The name of the only site whose packets the run receives. It is set as soon as it is known.
    pub site: Option<String>,
    execution: Execution,
    /// The frames during the run. Only their violations count.
    frames: Option<RangeInclusive<u64>>,
    /// The passes before the run, by site and by the index of each rule in `holds`.
    earlier_pass_counts: BTreeMap<(u16, usize), u64>,
    pub prompt: Option<Prompt>,
    /// The state at the open stimulus. It is restored if the operator cannot perform the stimulus.
    before_stimulus: Option<Execution>,
    /// The number of `execution.results` that were emitted as events.
    emitted_step_count: usize,
    /// Whether the run no longer waits for rules to be exercised.
    is_rule_wait_over: bool,
}

impl DrivenRun {
    pub fn new(
        test: usize,
        case: TestCase,
        execution: Execution,
        site: Option<String>,
        resolver: &FindingResolver<'_>,
    ) -> Self {
        let mut earlier_pass_counts = BTreeMap::new();
        for rule in case
            .rule_assertions()
            .filter(|assertion| assertion.must_be_exercised)
            .flat_map(|assertion| &assertion.rules)
        {
            let count_passes =
                |site: &u16| ((*site, rule.index), resolver.store.pass_counts().count_site_passes(*site, rule));
            earlier_pass_counts.extend(resolver.site_names.0.keys().map(count_passes));
        }
        Self {
            test,
            case,
            state: TestState::Running,
            site,
            execution,
            frames: None,
            earlier_pass_counts,
            prompt: None,
            before_stimulus: None,
            emitted_step_count: 0,
            is_rule_wait_over: false,
        }
    }

    pub fn is_at_site(&self, name: &str) -> bool {
        self.site.as_deref().is_none_or(|site| site == name)
    }

    /// A rule may report a frame long after the run has ended.
    pub fn record_violation(&mut self, event: &FindingEvent) {
        let names_rule = |assertion: &RuleAssertion| assertion.rules.iter().any(|rule| rule.index == event.rule.index);
        if self.frames.as_ref().is_some_and(|frames| frames.contains(&event.frame))
            && self.case.rule_assertions().any(names_rule)
        {
            self.execution.record_violation(event);
        }
    }

    /// The label of the current step, or of the step whose prompt is open.
    pub fn step_label(&self) -> Option<String> {
        let prompt_label = self.prompt.as_ref().map(|prompt| &prompt.step);
        prompt_label.or(self.execution.current_step(&self.case).map(|step| &step.label)).cloned()
    }

    pub fn roles(&self) -> BTreeMap<String, Address> {
        self.execution.roles(&self.case)
    }

    pub fn execution_mut(&mut self) -> &mut Execution {
        &mut self.execution
    }

    pub fn observe_packet(&mut self, input: PacketInput<'_>, site_names: &SiteNames) {
        let number = input.observed.packet.number;
        if self.execution.step.is_some() {
            let (first, last) = self.frames.take().map_or((number, number), RangeInclusive::into_inner);
            self.frames = Some(first.min(number)..=last.max(number));
        }
        self.execution.process_packet(&self.case, input);
        if self.site.is_none() {
            self.site = self.execution.site().map(|site| site_names.get_name(site).to_owned());
        }
        // If this packet replaced the previous step's match, emit that step again.
        let last_frame = self.execution.results.last().and_then(|result| result.frames.last());
        if last_frame == Some(&input.observed.packet.number) {
            self.emitted_step_count = self.emitted_step_count.min(self.execution.results.len() - 1);
        }
    }

    pub fn advance_time(&mut self, now: SiteTime<'_>) {
        while self.execution.step.is_some() && self.execution.expire_step(&self.case, now) {}
        let is_expired = |start_time: Timestamp| now.time - start_time > RULE_TIMEOUT;
        let has_waited =
            self.execution.clock.is_none_or(|clock| clock.site == now.site && is_expired(clock.start_time));
        self.is_rule_wait_over |= self.execution.step.is_none() && has_waited;
    }

    /// Ends the run at the end of the capture. A stimulus whose packets were captured counts as done without an answer.
    pub fn finish(&mut self, clocks: &SiteClocks, networks: &[&Network]) {
        (self.prompt, self.is_rule_wait_over) = (None, true);
        while self.execution.step.is_some() {
            clocks.close_step(&mut self.execution, &self.case, networks);
        }
    }

    pub fn abort(&mut self) {
        self.interrupt_execution("aborted by the operator");
    }

    /// Answers the open prompt. The step timer restarts at the next input, because the answer has no capture time.
    pub fn answer_prompt(&mut self, yes: bool) {
        let Some(prompt) = self.prompt.take() else { return };
        (self.execution.clock, self.execution.timer_state) = (None, TimerState::Running);
        match (prompt.kind, yes, self.execution.current_step(&self.case)) {
            (PromptKind::Stimulus, true, _) => self.before_stimulus = None,
            (PromptKind::Stimulus, false, _) => self.interrupt_execution("the operator could not perform the stimulus"),
            (PromptKind::Verify, _, Some(step)) => {
                let (verdict, answer) = if yes { (Verdict::Pass, "yes") } else { (Verdict::Fail, "no") };
                self.execution.record_verdict(verdict, format!("the operator answered {answer}"));
                self.execution.complete_step(&self.case, step.next);
            }
            (PromptKind::Verify, _, None) => {}
        }
    }

    /// Emits an event for each completed step, then opens the next prompt, if any. Returns whether the run has ended.
    pub fn emit_events(&mut self, event_queue: &mut EventQueue, resolver: &FindingResolver<'_>) -> bool {
        if self.prompt.is_some() {
            return false;
        }
        if self.emitted_step_count < self.execution.results.len() {
            // Later frames can still exercise a rule.
            let assertion_results =
                RuleResults::new(&self.case, resolver).evaluate_assertions(&self.execution, &[], |_, _| true);
            for (index, result) in self.execution.results.iter().enumerate().skip(self.emitted_step_count) {
                let (step, _) = self.execution.build_step_report(&self.case, result, assertion_results.get(&index));
                let context = self.execution.build_context(&self.case);
                event_queue.events.push(TestEvent::Step { test: self.case.id.clone(), step, context });
            }
        }
        self.emitted_step_count = self.execution.results.len();
        self.open_prompt(event_queue);
        self.prompt.is_none()
            && self.execution.step.is_none()
            && (self.is_rule_wait_over || !self.is_waiting_for_rules(resolver))
    }

    pub fn build_report(&self, resolver: &FindingResolver<'_>) -> TestReport {
        let mut report = self.execution.build_report(&self.case, &self.evaluate_rules(resolver), true);
        if self.state == TestState::Skipped && !report.verdict.is_violation() {
            let message = Some("skipped by the operator".to_owned());
            report = TestReport { roles: report.roles, ..build_empty_report(&self.case, false, message) };
        }
        TestReport { site: self.site.clone(), ..report }
    }

    fn evaluate_rules(&self, resolver: &FindingResolver<'_>) -> AssertionResults {
        let (rules, site) = (RuleResults::new(&self.case, resolver), self.execution.site().unwrap_or(0));
        let was_checked_in_run =
            |assertion: &RuleAssertion| {
                assertion.rules.iter().any(|rule| {
                    let earlier_count = self.earlier_pass_counts.get(&(site, rule.index)).copied().unwrap_or(0);
                    resolver.store.pass_counts().count_site_passes(site, rule) > earlier_count
                        || self.execution.violations.keys().any(|id| {
                            id.rule_index == rule.index && id.site == site && rules.violations.contains_key(id)
                        })
                })
            };
        rules.evaluate_assertions(&self.execution, &[], |assertion, subjects| {
            was_checked_in_run(assertion) && rules.is_exercised(assertion, site, subjects)
        })
    }

    fn open_prompt(&mut self, event_queue: &mut EventQueue) {
        let Some(Step { label, text, next, action: Action::Prompt { kind, actor, is_command } }) =
            self.execution.current_step(&self.case)
        else {
            return;
        };
        event_queue.prompt_count += 1;
        let prompt = Prompt {
            id: event_queue.prompt_count,
            test: self.case.id.clone(),
            step: label.clone(),
            kind: *kind,
            is_command: *is_command,
            text: self.execution.render_template(&self.case, text),
            actor: actor.map(|role| self.case.variable_name(role).to_owned()),
            roles: self.roles(),
            site: self.site.clone(),
        };
        event_queue.events.push(TestEvent::Prompt(prompt.clone()));
        self.prompt = Some(prompt);
        self.execution.timer_state = TimerState::Paused;
        if *kind == PromptKind::Stimulus {
            self.before_stimulus = Some(self.execution.clone());
            self.execution.record_verdict(Verdict::None, "done");
            self.execution.complete_step(&self.case, *next);
        }
    }

    fn interrupt_execution(&mut self, reason: &str) {
        if let Some(execution) = self.before_stimulus.take() {
            self.execution = execution;
        }
        self.execution.stop_inconclusive(reason);
        (self.prompt, self.is_rule_wait_over) = (None, true);
    }

    fn is_waiting_for_rules(&self, resolver: &FindingResolver<'_>) -> bool {
        self.execution.verdict() < Verdict::Inconclusive
            && self.evaluate_rules(resolver).values().any(|result| result.verdict == Verdict::Inconclusive)
    }
}
