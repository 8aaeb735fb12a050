//! Step deadlines and timeouts of an execution, in capture time.

use frame::{Duration, Timestamp};

use super::execution::{Execution, Interruption, StepClock, TimerState};
use super::inconclusive_reason::InconclusiveReason;
use crate::Verdict;
use crate::capture_quality::CoverageQuery;
use crate::findings::CoverageLevel;
use crate::model::Network;
use crate::test_cases::case::{Action, Selector, Step, StepTimeout, Target, TestCase};

/// The current time at one site, and the networks at that site.
#[derive(Clone, Copy)]
pub(super) struct SiteTime<'a> {
    pub site: u16,
    pub time: Timestamp,
    pub networks: &'a [&'a Network],
}

/// The first and the latest time at each site.
#[derive(Default)]
pub(super) struct SiteClocks(Vec<Option<(Timestamp, Timestamp)>>);

impl SiteClocks {
    pub fn advance_time(&mut self, site: u16, time: Timestamp) {
        let site = usize::from(site);
        if site >= self.0.len() {
            self.0.resize(site + 1, None);
        }
        let (_, latest) = self.0[site].get_or_insert((time, time));
        *latest = time.max(*latest);
    }

    pub fn find_span(&self, site: u16) -> Option<(Timestamp, Timestamp)> {
        *self.0.get(usize::from(site))?
    }

    /// Ends the current step of `execution` at the end of the capture.
    pub fn close_step(&self, execution: &mut Execution, case: &TestCase, networks: &[&Network]) {
        let site = execution.clock.map(|clock| clock.site).or(networks.first().map(|network| network.site));
        let end = site.and_then(|site| Some(SiteTime { site, time: self.find_span(site)?.1, networks }));
        let has_advanced = end.is_some_and(|end| {
            execution.expire_step(case, end)
                || networks.iter().any(|network| execution.poll_condition(case, end.time, network))
        });
        if !has_advanced {
            execution.close_step(case, end);
        }
    }
}

impl Execution {
    /// The time after which [`Self::expire_step`] must be called.
    pub fn deadline(&self, case: &TestCase) -> Timestamp {
        let Some(step) = self.current_step(case).filter(|_| self.timer_state != TimerState::Paused) else {
            return Timestamp::MAX;
        };
        let Some(clock) = self.clock else { return Timestamp::MIN };
        let (limit, uncertainty) = match (&step.action, step.timeout()) {
            (Action::Never { window, .. }, _) => (*window, Duration::ZERO),
            (Action::Sleep { duration, .. }, _) => (Some(*duration), Duration::ZERO),
            (_, Some(timeout)) if self.timer_state == TimerState::Running => (timeout.limit, clock.uncertainty),
            _ => (None, Duration::ZERO),
        };
        limit.map_or(Timestamp::MAX, |limit| clock.start_time + Duration::from(limit.0) + uncertainty)
    }

    /// Ends the current step if its deadline is before `now`. Returns whether it did.
    pub fn expire_step(&mut self, case: &TestCase, now: SiteTime<'_>) -> bool {
        if self.timer_state == TimerState::Paused || self.network_key.is_some_and(|(site, _)| site != now.site) {
            return false;
        }
        let clock =
            *self.clock.get_or_insert(StepClock { site: now.site, start_time: now.time, uncertainty: Duration::ZERO });
        let deadline = self.deadline(case);
        let is_expired = clock.site == now.site && now.time > deadline;
        if let Some(step) = self.current_step(case).filter(|_| is_expired) {
            self.clock = Some(StepClock { start_time: deadline, ..clock });
            self.handle_expiry(case, step, clock.start_time, now.networks);
        }
        is_expired
    }

    /// Ends a `wait` whose condition has become true. Returns whether it did.
    pub fn poll_condition(&mut self, case: &TestCase, time: Timestamp, network: &Network) -> bool {
        let Some(Step { action: Action::Until { condition, .. }, next, .. }) = self.current_step(case) else {
            return false;
        };
        let is_active = self.timer_state != TimerState::Paused && self.applies_to(case, network);
        let is_satisfied = is_active && condition.evaluate_condition(&self.build_inputs(network)) == Some(true);
        if is_satisfied {
            self.clock = Some(StepClock { site: network.site, start_time: time, uncertainty: Duration::ZERO });
            self.current.verdict = Verdict::Pass;
            self.is_path_unproven = false;
            self.complete_step(case, *next);
        }
        is_satisfied
    }

    /// Ends the current step at the end of the capture.
    pub fn close_step(&mut self, case: &TestCase, end: Option<SiteTime<'_>>) {
        let Some(step) = self.current_step(case) else { return };
        if let Action::Sleep { is_required: false, .. } = step.action {
            return self.complete_step(case, step.next);
        }
        if let Some((end, clock)) = end.zip(self.clock).filter(|_| self.timer_state != TimerState::Paused) {
            let limit = step.timeout().filter(StepTimeout::is_hard_deadline).and_then(|timeout| timeout.limit);
            let is_expired = limit.is_some_and(|limit| end.time - clock.start_time > Duration::from(limit.0));
            if is_expired || matches!(step.action, Action::Never { window: None, .. }) {
                self.clock = Some(StepClock { start_time: end.time, ..clock });
                return self.handle_expiry(case, step, clock.start_time, end.networks);
            }
        }
        let networks = end.map_or(&[][..], |end| end.networks);
        let hint =
            self.find_blocking_reason(case, step, networks).map(|reason| format!("; {reason}")).unwrap_or_default();
        let limit = step.timeout().and_then(|timeout| timeout.limit).map(|limit| Duration::from(limit.0));
        let elapsed = end.zip(self.clock).map(|(end, clock)| end.time - clock.start_time);
        let is_overdue = limit.is_some_and(|limit| elapsed > Some(limit));
        self.interruption = Some(if is_overdue { Interruption::PossibleLoss } else { Interruption::CaptureEnded });
        self.stop_inconclusive(match step.action {
            Action::Prompt { .. } => "the session ended before the answer".to_owned(),
            Action::Never { .. } | Action::Sleep { .. } => {
                format!("the capture ended before the duration elapsed{hint}")
            }
            _ => format!("{} before the capture ended{hint}", self.describe_missing_event(step)),
        });
    }

    fn handle_expiry(&mut self, case: &TestCase, step: &Step, start_time: Timestamp, networks: &[&Network]) {
        // A timeout can fail a node, so it requires no loss. An expired `never` passes, so low loss is sufficient.
        let level =
            if let Action::Never { .. } = step.action { CoverageLevel::LowLoss } else { CoverageLevel::Lossless };
        // The stimulus of a probe may be a frame that cannot be decoded. It does not hide a frame of the device.
        let sender = match &step.action {
            Action::Never { selector, .. } if case.is_probe => selector.from.and_then(|role| self.role_address(role)),
            _ => None,
        };
        let has_coverage = |network: &&Network| {
            let query = CoverageQuery::since(start_time)
                .sent_by_known(sender.and_then(|sender| network.link.find_node(sender)));
            network.link.prove_coverage(&query, level).is_ok()
        };
        let reason = self.find_blocking_reason(case, step, networks).or_else(|| {
            let mut relevant_networks = networks.iter().filter(|network| self.has_all_roles(case, step, network));
            (!relevant_networks.all(has_coverage)).then_some(InconclusiveReason::PossibleLoss)
        });
        match (&step.action, step.timeout()) {
            (Action::Never { selector, .. }, _) => match self.find_unmatchable_reason(case, selector).or(reason) {
                Some(reason) => self.stop_inconclusive(format!("no matching packet was captured, but {reason}")),
                None => {
                    self.current.verdict = Verdict::Pass;
                    self.complete_step(case, step.next);
                }
            },
            (_, Some(timeout)) => self.handle_timeout(case, step, timeout, reason),
            _ => self.complete_step(case, step.next),
        }
    }

    fn handle_timeout(
        &mut self,
        case: &TestCase,
        step: &Step,
        timeout: StepTimeout,
        reason: Option<InconclusiveReason>,
    ) {
        let message = format!("{} within {}", self.describe_missing_event(step), timeout.limit.unwrap_or_default());
        if timeout.target.is_none() && (reason.is_some() || self.is_path_unproven) {
            self.interruption =
                Some(if timeout.is_required { Interruption::UnprovenFailure } else { Interruption::PossibleLoss });
        }
        match (timeout.target, reason) {
            (Some(target), reason) => {
                self.is_path_unproven |= reason.is_some();
                let verdict = if target == Target::End(Verdict::Warn) { Verdict::Warn } else { Verdict::Pass };
                self.record_verdict(if reason.is_some() { Verdict::None } else { verdict }, message);
                self.complete_step(case, target);
            }
            (None, None) if timeout.is_required && !self.is_path_unproven => {
                let sender = step.branches().first().and_then(|branch| branch.selector.from);
                self.current.from = sender.and_then(|role| self.role_address(role));
                self.record_verdict(Verdict::Fail, format!("{message}, and there was no sniffer loss"));
                self.stop();
            }
            (None, Some(reason)) if timeout.is_required || reason != InconclusiveReason::PossibleLoss => {
                self.stop_inconclusive(format!("{message}; {reason}"))
            }
            (None, _) => self.stop_inconclusive(message),
        }
    }

    fn describe_missing_event(&self, step: &Step) -> String {
        match (&step.action, self.current.frames.len()) {
            (Action::Expect(_), 0) => "no matching packet was captured".to_owned(),
            (Action::Expect(expect), packet_count) => {
                format!("only {packet_count} of {} packets were captured", expect.repeat)
            }
            _ => "the condition did not become true".to_owned(),
        }
    }

    /// Returns why the `never` step with `selector` could not have matched any packet.
    fn find_unmatchable_reason(&self, case: &TestCase, selector: &Selector) -> Option<InconclusiveReason> {
        if self.has_undecoded_frame {
            Some(InconclusiveReason::UndecodedFrames)
        } else {
            let condition = selector.condition.text();
            // The control of a probe has shown that the condition can match.
            (!self.could_have_matched && !case.is_probe)
                .then(|| InconclusiveReason::MissingValues { condition: condition.to_owned() })
        }
    }

    /// Returns why `step` could not have completed in `networks`.
    fn find_blocking_reason(&self, case: &TestCase, step: &Step, networks: &[&Network]) -> Option<InconclusiveReason> {
        let is_unknown_node = |role| networks.iter().all(|network| network.link.find_node(role).is_none());
        let check_role = |slot: usize| match self.role_address(slot).filter(|_| slot < case.role_count) {
            Some(role) => is_unknown_node(role)
                .then(|| InconclusiveReason::UnknownNode { address: role, role: case.variable_name(slot).to_owned() }),
            None if self.reserved_roles.contains(&slot) => {
                Some(InconclusiveReason::UnmatchedRole { role: case.variable_name(slot).to_owned() })
            }
            None if slot < case.role_count && !step.can_bind(slot) => {
                Some(InconclusiveReason::UnboundRole { role: case.variable_name(slot).to_owned() })
            }
            None => None,
        };
        if networks.is_empty() {
            Some(InconclusiveReason::NoNetwork)
        } else if !case.requires.is_empty() && networks.iter().all(|network| !network.link.is_tsch()) {
            Some(InconclusiveReason::NotTsch)
        } else {
            let has_relevant_network = networks.iter().any(|network| self.has_all_roles(case, step, network));
            step.slots()
                .find_map(check_role)
                .or_else(|| (!has_relevant_network).then_some(InconclusiveReason::PossibleLoss))
        }
    }

    /// Whether the test applies to `network` and every bound role of `step` is a node in it.
    fn has_all_roles(&self, case: &TestCase, step: &Step, network: &Network) -> bool {
        let mut roles = step.slots().filter(|slot| *slot < case.role_count).filter_map(|slot| self.role_address(slot));
        self.applies_to(case, network) && roles.all(|role| network.link.find_node(role).is_some())
    }
}
