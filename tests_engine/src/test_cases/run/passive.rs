//! Runs a test passively on every exchange of the capture.
//!
//! Each packet that matches the first `expect` starts an exchange. A later step that gives its sender a role continues
//! in a copy for each sender, so that every binding of the roles is evaluated.

use std::collections::{BTreeSet, VecDeque};

use dissector::Address;
use smallvec::SmallVec;

use super::exchange_log::ExchangeLog;
use super::execution::{Execution, Interruption, TimerState};
use super::matching::{PacketInput, is_lossless_since};
use super::scheduler::Subscription;
use super::summary::SummaryData;
use super::timer::{SiteClocks, SiteTime};
use super::waiting::{Exchange, WaitingExchanges};
use crate::Verdict;
use crate::expression::OwnedValue;
use crate::findings::FindingEvent;
use crate::model::Network;
use crate::test_cases::case::{Action, TestCase};

/// The limit on the exchanges of one test that wait at the same time.
const MAX_WAITING_COUNT: usize = 4_096;
/// A test that was not requested has these limits, which bound its cost. The rules still check every frame.
const MAX_UNREQUESTED_WAITING_COUNT: usize = 256;
pub(super) const MAX_UNREQUESTED_STARTS: u64 = 4_096;
/// A rule can report a frame late, so the exchanges of this many selected frames are remembered.
const MAX_SELECTION_COUNT: usize = 256;

pub(super) struct PassiveRun {
    /// The execution that has not selected a packet. Each exchange begins as a copy of it.
    pub initial: Option<Execution>,
    /// The number of steps that `initial` had completed when it last started an exchange.
    initial_step_count: Option<usize>,
    pub waiting: WaitingExchanges,
    pub log: ExchangeLog,
    pub summary: Option<SummaryData>,
    /// The latest selected frames, each with the id of its exchange.
    selections: VecDeque<(u64, u64)>,
    stimulus_state: StimulusState,
    /// Equals the number of exchanges, including the copies for each sender.
    last_id: u64,
    is_requested: bool,
}

/// The user performs the stimulus once, so `violates` must not excuse the same violation in other exchanges.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StimulusState {
    NotSelected,
    /// The node that started the first exchange with a stimulus can try again, until one exchange completes.
    Selected {
        initiator: Option<Address>,
    },
    Completed,
}

impl PassiveRun {
    pub fn new(case: &TestCase, initial: Execution, is_requested: bool) -> Self {
        let mut run = Self {
            initial: Some(initial),
            initial_step_count: None,
            waiting: WaitingExchanges::default(),
            log: ExchangeLog::new(is_requested),
            summary: case.summary.as_ref().map(|_| SummaryData::default()),
            selections: VecDeque::new(),
            stimulus_state: StimulusState::NotSelected,
            last_id: 0,
            is_requested,
        };
        run.update_initial(case);
        run
    }

    pub fn has_started(&self) -> bool {
        self.initial_step_count.is_some()
    }

    pub fn has_reached_start_limit(&self) -> bool {
        !self.is_requested && self.last_id >= MAX_UNREQUESTED_STARTS
    }

    /// The packet kinds and the deadline that the run waits for, or `None` if it has ended.
    pub fn subscription(&self, case: &TestCase) -> Option<Subscription> {
        let initial = self
            .initial
            .iter()
            .map(|initial| Subscription { kinds: initial.kinds(case), deadline: initial.deadline(case) });
        initial.chain(self.waiting.subscription(case)).reduce(Subscription::join)
    }

    /// Gives `address` the reserved role with the index `slot`.
    pub fn bind_role(&mut self, case: &TestCase, slot: usize, address: Address) {
        let mut exchanges: Vec<_> = std::iter::from_fn(|| self.waiting.pop_oldest()).collect();
        for execution in exchanges.iter_mut().map(|exchange| &mut exchange.execution).chain(&mut self.initial) {
            execution.reserved_roles.retain(|reserved| *reserved != slot);
            execution.variables[slot] = OwnedValue::Address(address);
        }
        exchanges.into_iter().for_each(|exchange| self.waiting.insert(case, exchange));
    }

    /// Returns whether anything changed. `visit_execution` is called for each execution that the packet advanced.
    pub fn observe_packet(
        &mut self,
        case: &TestCase,
        input: PacketInput<'_>,
        mut visit_execution: impl FnMut(&mut Execution),
    ) -> bool {
        let mut advanced = Vec::new();
        self.advance_waiting_exchanges(case, input, &mut advanced);
        advanced.reverse();
        let started_id = self.start_exchange(case, input).map(|exchange| advanced.push_mut(exchange).id);
        let has_initial_advanced = started_id.is_none() && self.advance_initial(case, input);
        let has_changed = has_initial_advanced || !advanced.is_empty();
        for mut exchange in advanced {
            self.restrict_stimulus(&mut exchange.execution);
            visit_execution(&mut exchange.execution);
            if self.selections.len() == MAX_SELECTION_COUNT {
                self.selections.pop_front();
            }
            self.selections.push_back((input.observed.packet.number, exchange.id));
            if let Some(summary) = self.summary.as_mut().filter(|_| started_id == Some(exchange.id)) {
                summary.record_start(case, &exchange.execution, input);
            }
            self.store_exchange(case, exchange, Some(input.network));
        }
        has_changed
    }

    /// Adds the violation to the exchanges that selected its frame.
    pub fn record_violation(&mut self, event: &FindingEvent) {
        for (_, id) in self.selections.iter().filter(|(frame, _)| *frame == event.frame) {
            if let Some(exchange) = self.waiting.get_mut(*id).or_else(|| self.log.find_recent_mut(*id)) {
                exchange.execution.record_violation(event);
            }
        }
    }

    pub fn advance_time(&mut self, case: &TestCase, now: SiteTime<'_>) {
        let expire_steps = |execution: &mut Execution| {
            while execution.expire_step(case, now) {
                execution.skip_prompts(case);
            }
        };
        let expired: Vec<_> = std::iter::from_fn(|| self.waiting.pop_expired(now.site, now.time)).collect();
        for mut exchange in expired.into_iter().filter(|exchange| exchange.forked_senders.is_empty()) {
            expire_steps(&mut exchange.execution);
            self.store_exchange(case, exchange, None);
        }
        self.initial.iter_mut().for_each(expire_steps);
        self.update_initial(case);
    }

    pub fn finish(&mut self, case: &TestCase, clocks: &SiteClocks, networks: &[&Network]) {
        let close_steps = |execution: &mut Execution| {
            while execution.step.is_some() {
                clocks.close_step(execution, case, networks);
                execution.skip_prompts(case);
            }
        };
        while let Some(mut exchange) = self.waiting.pop_oldest() {
            if exchange.forked_senders.is_empty() {
                close_steps(&mut exchange.execution);
                self.end_exchange(case, exchange);
            }
        }
        self.initial.iter_mut().for_each(close_steps);
        self.update_initial(case);
    }

    fn restrict_stimulus(&mut self, execution: &mut Execution) {
        if execution.selected_stimulus.is_some() {
            let selected = StimulusState::Selected { initiator: execution.find_initiator() };
            if self.stimulus_state == StimulusState::NotSelected {
                self.stimulus_state = selected;
            }
            execution.selected_stimulus.take_if(|_| self.stimulus_state != selected);
        }
    }

    fn advance_waiting_exchanges(&mut self, case: &TestCase, input: PacketInput<'_>, advanced: &mut Vec<Exchange>) {
        // The step and the nodes of each exchange that has selected the packet.
        let mut served: SmallVec<_, 1> = SmallVec::new();
        for id in self.waiting.list_candidates(input) {
            let Some(exchange) = self.waiting.get_mut(id) else { continue };
            let (execution, kind) = (&mut exchange.execution, input.observed.packet.kind);
            let step = execution
                .current_step(case)
                .filter(|step| step.kinds().contains(kind) && execution.applies_to(case, input.network));
            let (Some(step), step_index) = (step, execution.current.step) else { continue };
            let Action::Expect(expect) = &step.action else {
                if execution.process_packet(case, input) {
                    advanced.extend(self.waiting.remove(id));
                }
                continue;
            };
            let can_only_fork =
                expect.branches.len() == 1 && !expect.is_paired && !execution.may_replace_previous_match(expect);
            if can_only_fork && input.resolve_sender().is_some_and(|sender| exchange.forked_senders.contains(&sender)) {
                continue;
            }
            let Some(branch_match) = execution.select_branch(case, input) else {
                if execution.may_replace_previous_match(expect) && execution.replace_previous_match(case, expect, input)
                {
                    exchange.forked_senders.clear();
                    advanced.extend(self.waiting.remove(id));
                }
                continue;
            };
            // One response completes only the latest of the requests that it matches.
            let key =
                (step_index, (0..case.role_count).map(|slot| execution.role_address(slot)).collect::<SmallVec<_, 4>>());
            let is_superseded = expect.is_paired && served.contains(&key);
            served.push(key);
            let new_sender = input.resolve_sender().filter(|_| execution.binds_sender(case, &branch_match));
            let selected = match new_sender {
                _ if is_superseded => {
                    self.waiting
                        .remove(id)
                        .into_iter()
                        .for_each(|older| self.supersede_exchange(case, older, Some(input.network)));
                    None
                }
                Some(sender) if exchange.forked_senders.contains(&sender) => None,
                Some(sender) => {
                    exchange.forked_senders.insert(sender);
                    let execution = execution.clone();
                    Some(self.create_exchange(execution))
                }
                None => self.waiting.remove(id),
            };
            if let Some(mut exchange) = selected {
                exchange.forked_senders.clear();
                exchange.execution.accept_match(case, branch_match, input);
                advanced.push(exchange);
            }
        }
    }

    fn start_exchange(&mut self, case: &TestCase, input: PacketInput<'_>) -> Option<Exchange> {
        let initial =
            self.initial.as_mut().filter(|initial| initial.kinds(case).contains(input.observed.packet.kind))?;
        let branch_match = initial.select_branch(case, input).filter(|_| initial.applies_to(case, input.network));
        if branch_match.is_none() && !initial.violates_never(case, input) {
            return None;
        }
        let mut execution = initial.clone();
        if let Some(branch_match) = branch_match {
            execution.accept_match(case, branch_match, input);
            // The step's timeout applies only to the first exchange.
            initial.timer_state = TimerState::Unlimited;
        } else {
            execution.process_packet(case, input);
        }
        self.initial_step_count = Some(initial.results.len());
        Some(self.create_exchange(execution))
    }

    /// Applies a packet that starts no exchange to a `never` or a `wait` before the first `expect`.
    fn advance_initial(&mut self, case: &TestCase, input: PacketInput<'_>) -> bool {
        let is_expect =
            |initial: &Execution| initial.current_step(case).is_some_and(|step| !step.branches().is_empty());
        let has_advanced =
            self.initial.as_mut().is_some_and(|initial| !is_expect(initial) && initial.process_packet(case, input));
        if has_advanced {
            self.update_initial(case);
        }
        has_advanced
    }

    /// `initial` is an exchange of its own only if it ends before it has started one.
    fn update_initial(&mut self, case: &TestCase) {
        self.initial.iter_mut().for_each(|initial| initial.skip_prompts(case));
        self.initial.take_if(|initial| self.initial_step_count.is_some_and(|count| initial.results.len() != count));
        if let Some(initial) = self.initial.take_if(|initial| initial.step.is_none()) {
            let exchange = self.create_exchange(initial);
            self.log.push(case, exchange);
        }
    }

    fn create_exchange(&mut self, execution: Execution) -> Exchange {
        self.last_id += 1;
        if self.has_reached_start_limit() {
            self.initial = None;
        }
        Exchange { id: self.last_id, execution, count: 1, forked_senders: BTreeSet::new() }
    }

    /// Of two exchanges that nothing distinguishes, only one keeps waiting.
    fn store_exchange(&mut self, case: &TestCase, mut newer: Exchange, network: Option<&Network>) {
        newer.execution.skip_prompts(case);
        let Some(step) = newer.execution.current_step(case) else { return self.end_exchange(case, newer) };
        let is_independent = match &step.action {
            Action::Expect(expect) => expect.is_paired,
            _ if newer.execution.verdict() > Verdict::Pass || !newer.execution.violations.is_empty() => true,
            Action::Never { window: None, .. } => step.slots().any(|slot| slot >= case.role_count),
            _ => true,
        };
        let older = (!is_independent).then(|| self.waiting.pop_equivalent(case, &newer.execution)).flatten();
        let get_start_time = |exchange: &Exchange| exchange.execution.clock.map(|clock| clock.start_time);
        let remaining = match (older, &step.action) {
            (None, _) => newer,
            (Some(older), Action::Expect(expect))
                if older.execution.current.frames.is_empty() && get_start_time(&older) != get_start_time(&newer) =>
            {
                if expect.timeout.is_hard_deadline() && older.forked_senders.is_empty() {
                    newer.execution.clock = older.execution.clock;
                }
                self.supersede_exchange(case, older, network);
                newer
            }
            (Some(older), Action::Expect(_)) => older,
            (Some(older), _) => Exchange { count: older.count + newer.count, ..older },
        };
        self.waiting.insert(case, remaining);
        let limit = if self.is_requested { MAX_WAITING_COUNT } else { MAX_UNREQUESTED_WAITING_COUNT };
        if let Some(mut oldest) = (self.waiting.len() > limit).then(|| self.waiting.pop_oldest()).flatten() {
            oldest.execution.interruption =
                Some(if self.is_requested { Interruption::UnprovenFailure } else { Interruption::CaptureEnded });
            oldest
                .execution
                .stop_inconclusive(format!("more than {limit} exchanges waited at the same time; shorten `within`"));
            self.end_exchange(case, oldest);
        }
    }

    /// Ends an exchange that a later one of the same nodes has replaced.
    fn supersede_exchange(&mut self, case: &TestCase, mut exchange: Exchange, network: Option<&Network>) {
        if exchange.forked_senders.is_empty() {
            let is_lossless = network
                .zip(exchange.execution.clock)
                .is_some_and(|(network, clock)| is_lossless_since(network, clock.start_time));
            exchange.execution.interruption = (!is_lossless).then_some(Interruption::PossibleLoss);
            exchange.execution.stop_inconclusive("no matching packet was captured before the next exchange");
            self.end_exchange(case, exchange);
        }
    }

    fn end_exchange(&mut self, case: &TestCase, exchange: Exchange) {
        let selected = StimulusState::Selected { initiator: exchange.execution.find_initiator() };
        if self.stimulus_state == selected && exchange.execution.is_conclusive() {
            self.stimulus_state = StimulusState::Completed;
        }
        self.summary.iter_mut().for_each(|summary| summary.record_end(case, &exchange));
        self.log.push(case, exchange);
    }
}
