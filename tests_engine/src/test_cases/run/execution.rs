//! The state of one execution of a test case, with one binding of its roles.

use std::collections::BTreeMap;

use dissector::Address;
use frame::{Duration, Timestamp};
use smallvec::SmallVec;

use super::inconclusive_reason::InconclusiveReason;
use crate::Verdict;
use crate::expression::{Inputs, KindSet, OwnedValue};
use crate::findings::{FindingEvent, GroupId, MAX_LISTED_FRAMES};
use crate::model::Network;
use crate::test_cases::PromptKind;
use crate::test_cases::case::{Action, Expect, Step, StepStimulus, Target, TestCase};

/// The maximum number of steps in one execution. Only a loop can reach it.
const MAX_EXECUTED_STEPS: usize = 2_000;

/// The site and PAN id of a network. They do not change when the network restarts.
pub(super) type NetworkKey = (u16, Option<u16>);

pub(super) fn to_network_key(network: &Network) -> NetworkKey {
    (network.site, network.pan)
}

#[derive(Clone)]
pub(super) struct Execution {
    /// The index of the current step, or `None` after the execution has ended.
    pub step: Option<usize>,
    pub variables: Vec<OwnedValue>,
    /// When each variable was saved.
    pub save_times: Vec<Timestamp>,
    /// The results of the completed steps.
    pub results: Vec<StepResult>,
    /// The partial result of the current step.
    pub current: StepResult,
    /// The network of the first selected packet. Packets from other networks are ignored.
    pub network_key: Option<NetworkKey>,
    /// When the current step began. `None` until the first input after an operator's command.
    pub clock: Option<StepClock>,
    pub timer_state: TimerState,
    /// Whether the current step was reached through a timeout that sniffer loss could have caused.
    pub is_path_unproven: bool,
    /// Whether a packet had the values that the current `never` condition reads.
    pub could_have_matched: bool,
    /// Whether the current `never` step saw a frame that is truncated or not decrypted.
    pub has_undecoded_frame: bool,
    /// Whether a selected packet has neither a verified FCS nor a verified MIC.
    pub has_unverified_frame: bool,
    /// The stimulus of the step that selected the current packet, until the runner takes it.
    pub selected_stimulus: Option<StepStimulus>,
    /// Why the execution ended without a result, if that matters for the result of its test.
    pub interruption: Option<Interruption>,
    /// The violations that rules have reported, with their frames.
    pub violations: BTreeMap<GroupId, Vec<u64>>,
    /// The roles that the user gave as the suffix of a node that is not captured yet. No other node can take them.
    pub reserved_roles: Vec<usize>,
    /// Whether a violated SHOULD fails the test.
    pub strict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Interruption {
    /// The capture ended before the step's timeout.
    CaptureEnded,
    /// The sniffer may have missed the expected packet.
    PossibleLoss,
    /// The execution would have failed without sniffer loss, so its test cannot pass.
    UnprovenFailure,
}

/// The result of one step.
#[derive(Clone, Default)]
pub(super) struct StepResult {
    pub step: usize,
    /// The branch that selected a packet.
    pub branch: Option<usize>,
    pub verdict: Verdict,
    pub frames: Vec<u64>,
    pub from: Option<Address>,
    pub to: Option<Address>,
    pub message: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct StepClock {
    pub site: u16,
    pub start_time: Timestamp,
    /// The uncertainty of the sniffer's timestamps.
    pub uncertainty: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimerState {
    Running,
    /// The time of the preceding stimulus is unknown, so the step waits until the capture ends.
    Unlimited,
    /// A prompt is open. The packets of a stimulus can precede the answer, so packets are matched but timers stop.
    Paused,
}

impl Execution {
    pub fn new(case: &TestCase, roles: &BTreeMap<String, Address>, strict: bool) -> Self {
        let role_values =
            case.roles().map(|role| roles.get(role).copied().map_or(OwnedValue::Absent, OwnedValue::Address));
        let mut execution = Self {
            step: None,
            variables: role_values.chain(std::iter::repeat(OwnedValue::Absent)).take(case.variables.len()).collect(),
            save_times: vec![Timestamp::MAX; case.variables.len()],
            results: Vec::new(),
            current: StepResult::default(),
            network_key: None,
            clock: None,
            timer_state: TimerState::Running,
            is_path_unproven: false,
            could_have_matched: false,
            has_undecoded_frame: false,
            has_unverified_frame: false,
            selected_stimulus: None,
            interruption: None,
            violations: BTreeMap::new(),
            reserved_roles: Vec::new(),
            strict,
        };
        execution.enter_step(case, Target::Step(0));
        execution
    }

    pub fn current_step<'a>(&self, case: &'a TestCase) -> Option<&'a Step> {
        case.steps.get(self.step?)
    }

    /// The highest verdict of the completed steps. Rule assertions are evaluated later, when the report is built.
    pub fn verdict(&self) -> Verdict {
        self.results.iter().map(|result| result.verdict).max().unwrap_or_default()
    }

    /// Whether the execution has ended with a verdict other than inconclusive.
    pub fn is_conclusive(&self) -> bool {
        self.step.is_none() && self.verdict() != Verdict::Inconclusive
    }

    /// Whether a step has selected all of its packets.
    pub fn has_matched_step(&self) -> bool {
        self.results.iter().any(|result| result.verdict != Verdict::Inconclusive && !result.frames.is_empty())
    }

    /// The sender of the first selected packet.
    pub fn find_initiator(&self) -> Option<Address> {
        self.results.iter().chain([&self.current]).find_map(|result| result.from)
    }

    pub fn role_address(&self, slot: usize) -> Option<Address> {
        self.variables.get(slot)?.address()
    }

    pub fn roles(&self, case: &TestCase) -> BTreeMap<String, Address> {
        case.roles().enumerate().filter_map(|(slot, role)| Some((role.to_owned(), self.role_address(slot)?))).collect()
    }

    pub fn build_inputs<'a>(&'a self, network: &'a Network) -> Inputs<'a> {
        Inputs { network: Some(network), variables: &self.variables, ..Inputs::default() }
    }

    /// The packet kinds that the current step must receive.
    pub fn kinds(&self, case: &TestCase) -> KindSet {
        self.current_step(case).map_or(KindSet::NONE, Step::kinds)
    }

    /// The bound roles, followed by the other senders and receivers of the selected packets.
    pub fn list_nodes(&self, case: &TestCase) -> SmallVec<Address, 4> {
        let endpoints = self.results.iter().chain([&self.current]).flat_map(|result| [result.from, result.to]);
        let mut nodes = SmallVec::new();
        for node in (0..case.role_count).map(|slot| self.role_address(slot)).chain(endpoints).flatten() {
            if !nodes.contains(&node) {
                nodes.push(node);
            }
        }
        nodes
    }

    /// Whether both wait in the same step of one network, with the same roles.
    pub fn is_equivalent(&self, other: &Self, case: &TestCase) -> bool {
        (self.step, self.network_key) == (other.step, other.network_key)
            && (0..case.role_count).all(|slot| self.role_address(slot) == other.role_address(slot))
    }

    /// Whether, in a passive run, a newer match of the previous step replaces the older one. A newer match of the
    /// first step starts an execution instead.
    pub fn may_replace_previous_match(&self, expect: &Expect) -> bool {
        expect.follows_previous
            && !expect.is_paired
            && self.results.iter().filter(|result| !result.frames.is_empty()).count() > 1
    }

    /// The selected frames, in order.
    pub fn list_frames(&self) -> impl Iterator<Item = u64> {
        self.results.iter().chain([&self.current]).flat_map(|result| result.frames.iter().copied())
    }

    pub fn site(&self) -> Option<u16> {
        self.network_key.map(|(site, _)| site)
    }

    /// Records that a rule has reported a frame of this execution.
    pub fn record_violation(&mut self, event: &FindingEvent) {
        let frames = self.violations.entry(event.group_id()).or_default();
        frames.extend((frames.len() < MAX_LISTED_FRAMES).then_some(event.frame));
    }

    /// Skips prompting steps, because a passive run has no operator.
    pub fn skip_prompts(&mut self, case: &TestCase) {
        while let Some(Step { action: Action::Prompt { kind, .. }, next, .. }) = self.current_step(case) {
            let is_stimulus = *kind == PromptKind::Stimulus;
            let was_unlimited = self.timer_state == TimerState::Unlimited;
            self.record_verdict(
                Verdict::None,
                if is_stimulus { "assumed to be done" } else { "not evaluated: requires an operator" },
            );
            self.complete_step(case, *next);
            if is_stimulus || was_unlimited {
                self.timer_state = TimerState::Unlimited;
            }
        }
    }

    /// Raises the current step's verdict to `verdict`, and keeps the first message of the highest verdict.
    pub fn record_verdict(&mut self, verdict: Verdict, message: impl Into<String>) {
        if verdict > self.current.verdict || (verdict == self.current.verdict && self.current.message.is_none()) {
            self.current.verdict = verdict;
            self.current.message = Some(message.into());
        }
    }

    /// Ends the current step. Continues at `next` unless the step's verdict is inconclusive or worse.
    pub fn complete_step(&mut self, case: &TestCase, next: Target) {
        if let Target::End(verdict) = next {
            self.record_final_verdict(verdict, "the test ends here");
        }
        if self.results.len() >= MAX_EXECUTED_STEPS {
            self.record_verdict(
                Verdict::Inconclusive,
                format!("the test executed {MAX_EXECUTED_STEPS} steps without ending"),
            );
        }
        if self.current.verdict >= Verdict::Inconclusive {
            return self.stop();
        }
        self.stop();
        self.enter_step(case, next);
    }

    /// Ends the step and the test.
    pub fn stop(&mut self) {
        if self.step.take().is_some() {
            self.results.push(std::mem::take(&mut self.current));
        }
    }

    pub fn stop_inconclusive(&mut self, message: impl Into<String>) {
        self.record_verdict(Verdict::Inconclusive, message);
        self.stop();
    }

    pub fn enter_step(&mut self, case: &TestCase, target: Target) {
        let Target::Step(index) = target else { return };
        self.step = Some(index);
        self.current = StepResult { step: index, ..StepResult::default() };
        (self.could_have_matched, self.has_undecoded_frame) = (false, false);
        if self.timer_state == TimerState::Unlimited {
            self.timer_state = TimerState::Running;
        }
        if let Some(Step { action: Action::Conclude(verdict), text, .. }) = self.current_step(case) {
            self.current.verdict = self.verdict().min(Verdict::Pass);
            self.record_final_verdict(*verdict, &self.render_template(case, text));
            self.stop();
        }
    }

    /// Records the final `verdict`. A pass is not recorded, so that a test that evaluated nothing does not pass.
    fn record_final_verdict(&mut self, verdict: Verdict, message: &str) {
        if self.is_path_unproven {
            self.interruption =
                Some(if verdict.is_violation() { Interruption::UnprovenFailure } else { Interruption::PossibleLoss });
            self.record_verdict(
                Verdict::Inconclusive,
                format!("a timeout leads to {verdict}, but {}", InconclusiveReason::PossibleLoss),
            );
        } else if verdict != Verdict::Pass {
            self.record_verdict(self.apply_strict_mode(verdict), message);
        }
    }

    pub fn apply_strict_mode(&self, verdict: Verdict) -> Verdict {
        if self.strict && verdict == Verdict::Warn { Verdict::Fail } else { verdict }
    }
}
