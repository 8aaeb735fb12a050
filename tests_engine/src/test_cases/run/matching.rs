//! Matches a packet against the current step of an execution, then evaluates the step's assertions.

use std::sync::Arc;

use dissector::packet::Kind;
use dissector::{Address, Packet};
use frame::{Duration, Timestamp};
use smallvec::SmallVec;

use super::execution::{Execution, Interruption, StepClock, TimerState, to_network_key};
use super::inconclusive_reason::InconclusiveReason;
use crate::Verdict;
use crate::capture_quality::CoverageQuery;
use crate::expression::{Expression, Inputs, OwnedValue};
use crate::findings::CoverageLevel;
use crate::findings::Level;
use crate::model::{Network, NodeId, ObservedFrame};
use crate::test_cases::case::{Action, Branch, Expect, Selector, Target, TestCase};

/// A packet and the network that it belongs to.
#[derive(Clone, Copy)]
pub(super) struct PacketInput<'a> {
    pub observed: &'a ObservedFrame<'a>,
    pub network: &'a Network,
}

/// The roles that selecting a packet would bind.
type Bindings = SmallVec<(usize, Address), 2>;

/// A packet that one of an `expect`'s branches has selected.
pub(super) struct BranchMatch {
    branch: usize,
    bindings: Bindings,
}

enum SelectorMatch {
    Yes(Bindings),
    No,
    /// The packet is an unselected retransmission, or the condition is unknown for it.
    Unknown,
}

impl PacketInput<'_> {
    pub fn resolve_sender(&self) -> Option<Address> {
        self.resolve_address(self.observed.sender)
    }

    pub fn resolve_address(&self, node: Option<NodeId>) -> Option<Address> {
        Some(self.network.link.address(node?))
    }

    fn build_inputs<'a>(&'a self, variables: &'a [OwnedValue]) -> Inputs<'a> {
        Inputs {
            packet: Some(self.observed.packet),
            observed: Some(self.observed),
            network: Some(self.network),
            variables,
        }
    }

    fn is_same_node(&self, role: Address, address: Address) -> bool {
        let link = &self.network.link;
        role == address || (role.extended().is_none() && self.resolve_address(link.find_node(role)) == Some(address))
    }
}

pub(super) fn is_lossless_since(network: &Network, time: Timestamp) -> bool {
    network.link.prove_coverage(&CoverageQuery::since(time), CoverageLevel::Lossless).is_ok()
}

/// Whether `packet` may lack fields because its frame is truncated or not decrypted.
fn is_undecoded(packet: &Packet) -> bool {
    packet.kind == Kind::Encrypted || packet.radio.truncated == Some(true)
}

impl Execution {
    /// Applies a packet to the current step. Returns whether the state changed.
    pub fn process_packet(&mut self, case: &TestCase, input: PacketInput<'_>) -> bool {
        let Some(step) = self.current_step(case).filter(|_| self.applies_to(case, input.network)) else { return false };
        match &step.action {
            Action::Expect(expect) => match self.select_branch(case, input) {
                Some(branch_match) => self.accept_match(case, branch_match, input),
                None => return self.replace_previous_match(case, expect, input),
            },
            Action::Never { selector, .. } if self.timer_state != TimerState::Paused => {
                return self.check_never(case, selector, input);
            }
            Action::Until { .. } => {
                return self.poll_condition(case, input.observed.packet.time, input.network);
            }
            _ => return false,
        }
        true
    }

    pub fn applies_to(&self, case: &TestCase, network: &Network) -> bool {
        self.network_key.is_none_or(|key| key == to_network_key(network))
            && (case.requires.is_empty() || network.link.is_tsch())
    }

    pub fn select_branch(&self, case: &TestCase, input: PacketInput<'_>) -> Option<BranchMatch> {
        self.current_step(case)?.branches().iter().enumerate().find_map(|(index, branch)| {
            // Most packets fail the condition, which is cheaper to evaluate than the roles.
            let selector = &branch.selector;
            let is_stateless = selector.condition.dependencies.variables.is_empty();
            if (input.observed.attempt > 1 && !selector.retransmissions)
                || (is_stateless && selector.condition.evaluate_condition(&input.build_inputs(&[])) != Some(true))
            {
                return None;
            }
            let bindings = if is_stateless && selector.bindings.is_empty() && selector.schema.is_none() {
                self.match_endpoints(case, selector, input)?
            } else {
                let SelectorMatch::Yes(bindings) = self.match_selector(case, selector, input) else { return None };
                bindings
            };
            Some(BranchMatch { branch: index, bindings })
        })
    }

    /// Records a packet that [`Self::select_branch`] matched, evaluates the assertions and saves the values.
    pub fn accept_match(&mut self, case: &TestCase, branch_match: BranchMatch, input: PacketInput<'_>) {
        let Some(Action::Expect(expect)) = self.current_step(case).map(|step| &step.action) else { return };
        let Some(branch) = expect.branches.get(branch_match.branch) else { return };
        self.record_match(branch_match.bindings, input);
        self.current.branch = Some(branch_match.branch);
        self.selected_stimulus.clone_from(&branch.stimulus);
        self.current.verdict = self.current.verdict.max(Verdict::Pass);
        for (level, assertion) in &branch.assertions {
            self.check_assertion(case, &branch.selector, (*level, assertion), input);
        }
        self.save_values(branch, input);
        if self.current.frames.len() >= expect.repeat || self.current.verdict >= Verdict::Inconclusive {
            self.complete_step(case, branch.next);
        } else if self.timer_state == TimerState::Unlimited {
            self.timer_state = TimerState::Running;
        }
    }

    fn match_selector(&self, case: &TestCase, selector: &Selector, input: PacketInput<'_>) -> SelectorMatch {
        if input.observed.attempt > 1 && !selector.retransmissions {
            return SelectorMatch::Unknown;
        }
        let Some(mut bindings) = self.match_endpoints(case, selector, input) else { return SelectorMatch::No };
        let reads_new_role = |(slot, _): &(usize, Address)| selector.condition.dependencies.variables.contains(slot);
        let outcome = if selector.bindings.is_empty() && !bindings.iter().any(reads_new_role) {
            selector.condition.evaluate_condition(&input.build_inputs(&self.variables))
        } else {
            self.evaluate_with_bindings(selector, &mut bindings, input)
        };
        let matches_schema = || {
            let is_valid =
                |schema: &Arc<jsonschema::Validator>| schema.is_valid(&serde_json::json!(input.observed.packet));
            selector.schema.as_ref().is_none_or(is_valid)
        };
        match outcome {
            Some(true) if matches_schema() => SelectorMatch::Yes(bindings),
            Some(_) => SelectorMatch::No,
            None => SelectorMatch::Unknown,
        }
    }

    /// Matches `from` and `to`. An unbound role binds to the node, unless that node already has another role.
    fn match_endpoints(&self, case: &TestCase, selector: &Selector, input: PacketInput<'_>) -> Option<Bindings> {
        let mut bindings = Bindings::new();
        for (slot, node) in [(selector.from, input.observed.sender), (selector.to, input.observed.receiver)] {
            let Some(slot) = slot else { continue };
            let address = input.resolve_address(node)?;
            let has_role = |slot| self.role_address(slot).is_some_and(|role| input.is_same_node(role, address));
            match self.role_address(slot) {
                Some(_) if has_role(slot) => {}
                None if !self.reserved_roles.contains(&slot) && !(0..case.role_count).any(has_role) => {
                    bindings.push((slot, address))
                }
                _ => return None,
            }
        }
        Some(bindings)
    }

    fn evaluate_with_bindings(
        &self,
        selector: &Selector,
        bindings: &mut Bindings,
        input: PacketInput<'_>,
    ) -> Option<bool> {
        let mut variables: SmallVec<OwnedValue, 8> = self.variables.iter().cloned().collect();
        for (slot, address) in bindings.iter() {
            *variables.get_mut(*slot)? = OwnedValue::Address(*address);
        }
        for (slot, expression) in &selector.bindings {
            let address = expression.evaluate(&input.build_inputs(&variables)).address()?;
            let address = input.resolve_address(input.network.link.find_node(address)).unwrap_or(address);
            let variable = variables.get_mut(*slot)?;
            if self.reserved_roles.contains(slot)
                || variable.address().is_some_and(|role| !input.is_same_node(role, address))
            {
                return Some(false);
            }
            *variable = OwnedValue::Address(address);
            bindings.push((*slot, address));
        }
        selector.condition.evaluate_condition(&input.build_inputs(&variables))
    }

    fn record_match(&mut self, bindings: Bindings, input: PacketInput<'_>) {
        for (slot, address) in bindings {
            if let Some(variable) = self.variables.get_mut(slot) {
                *variable = OwnedValue::Address(address);
            }
        }
        let ObservedFrame { packet, sender, receiver, .. } = *input.observed;
        let uncertainty = Duration::from_micros(packet.radio.time_uncertainty_us.map_or(0, i64::from));
        self.clock = Some(StepClock { site: input.network.site, start_time: packet.time, uncertainty });
        self.network_key = Some(to_network_key(input.network));
        self.is_path_unproven = false;
        self.has_unverified_frame |= !input.observed.is_integrity_verified();
        self.current.frames.push(packet.number);
        (self.current.from, self.current.to) = (input.resolve_address(sender), input.resolve_address(receiver));
    }

    fn check_assertion(
        &mut self,
        case: &TestCase,
        selector: &Selector,
        (level, assertion): (Level, &Expression),
        input: PacketInput<'_>,
    ) {
        let inputs = input.build_inputs(&self.variables);
        let outcome = assertion.evaluate_condition(&inputs);
        if outcome == Some(true) {
            return;
        }
        let operands = assertion.explain_operands(&inputs);
        let details = if operands.is_empty() { operands } else { format!(": {operands}") };
        let (text, frame) = (assertion.text(), input.observed.packet.number);
        if outcome.is_none() {
            return self
                .record_verdict(Verdict::Inconclusive, format!("`{text}` is unknown in frame {frame}{details}"));
        }
        let message = format!("`{text}` is false in frame {frame}{details}");
        match self.find_inconclusive_reason(case, selector, assertion, input) {
            Some(reason) => {
                self.interruption = Some(Interruption::UnprovenFailure);
                self.record_verdict(Verdict::Inconclusive, format!("{message}; however, {reason}"));
            }
            None if level == Level::Should => self.record_verdict(self.apply_strict_mode(Verdict::Warn), message),
            None => self.record_verdict(Verdict::Fail, message),
        }
    }

    /// Returns why a false `assertion` does not prove a violation, if there is a reason.
    ///
    /// If `selector` does not read a saved value, the two packets are related only if no frame between them was lost.
    fn find_inconclusive_reason(
        &self,
        case: &TestCase,
        selector: &Selector,
        assertion: &Expression,
        input: PacketInput<'_>,
    ) -> Option<InconclusiveReason> {
        let (packet, dependencies) = (input.observed.packet, &assertion.dependencies);
        let is_unpaired =
            |slot: &&usize| **slot >= case.role_count && !selector.condition.dependencies.variables.contains(slot);
        let earliest_save_time =
            dependencies.variables.iter().filter(is_unpaired).filter_map(|slot| self.save_times.get(*slot)).min();
        let may_have_loss_since = |time: Timestamp| !is_lossless_since(input.network, time.min(packet.time));
        if dependencies.tests_presence && is_undecoded(packet) {
            Some(InconclusiveReason::UndecodedFrame)
        } else if earliest_save_time.copied().is_some_and(may_have_loss_since) {
            Some(InconclusiveReason::LossSinceSave)
        } else if dependencies.uses_model && may_have_loss_since(packet.time) {
            Some(InconclusiveReason::StaleModel)
        } else {
            None
        }
    }

    fn save_values(&mut self, branch: &Branch, input: PacketInput<'_>) {
        let packet = input.observed.packet;
        let values =
            branch.values.iter().map(|(slot, value)| (*slot, value.evaluate(&input.build_inputs(&self.variables))));
        let saved_packet = branch.save.map(|slot| (slot, OwnedValue::Packet(Arc::new(packet.clone()))));
        for (slot, value) in values.chain(saved_packet).collect::<Vec<_>>() {
            if let Some((variable, save_time)) = self.variables.get_mut(slot).zip(self.save_times.get_mut(slot)) {
                (*variable, *save_time) = (value, packet.time);
            }
        }
    }

    /// Replaces the previous step's match with a newer one, because a response belongs to the latest request. Returns
    /// whether it did.
    pub fn replace_previous_match(&mut self, case: &TestCase, expect: &Expect, input: PacketInput<'_>) -> bool {
        let is_previous = |step: usize| expect.follows_previous && Some(step + 1) == self.step;
        let Some(previous) =
            self.results.last().filter(|result| is_previous(result.step) && result.verdict == Verdict::Pass)
        else {
            return false;
        };
        let (index, clock) = (previous.step, self.clock);
        let Some(branch) = case.steps.get(index).and_then(|step| step.branches().first()) else { return false };
        let SelectorMatch::Yes(bindings) = self.match_selector(case, &branch.selector, input) else { return false };
        if !self.current.frames.is_empty() {
            return false;
        }
        self.results.pop();
        self.enter_step(case, Target::Step(index));
        self.accept_match(case, BranchMatch { branch: 0, bindings }, input);
        if expect.timeout.is_hard_deadline() {
            self.clock = clock;
        }
        true
    }

    /// Whether the current step is a `never` that the packet violates.
    pub fn violates_never(&self, case: &TestCase, input: PacketInput<'_>) -> bool {
        let Some(Action::Never { selector, .. }) = self.current_step(case).map(|step| &step.action) else {
            return false;
        };
        self.applies_to(case, input.network)
            && matches!(self.match_selector(case, selector, input), SelectorMatch::Yes(_))
    }

    /// Whether `branch_match` gives a new role to the sender of the packet.
    pub fn binds_sender(&self, case: &TestCase, branch_match: &BranchMatch) -> bool {
        let branch = self.current_step(case).and_then(|step| step.branches().get(branch_match.branch));
        branch.and_then(|branch| branch.selector.from).is_some_and(|role| self.role_address(role).is_none())
    }

    fn check_never(&mut self, case: &TestCase, selector: &Selector, input: PacketInput<'_>) -> bool {
        let packet = input.observed.packet;
        let is_selected_sender = || self.match_endpoints(case, selector, input).is_some();
        match self.match_selector(case, selector, input) {
            SelectorMatch::Yes(bindings) => {
                let was_unproven = self.is_path_unproven;
                self.record_match(bindings, input);
                self.interruption = was_unproven.then_some(Interruption::UnprovenFailure);
                let verdict = if was_unproven { Verdict::Inconclusive } else { Verdict::Fail };
                self.record_verdict(verdict, format!("frame {} matches the `never` condition", packet.number));
                self.stop();
                return true;
            }
            _ if is_undecoded(packet) => self.has_undecoded_frame |= is_selected_sender(),
            SelectorMatch::No => {
                self.could_have_matched |=
                    selector.condition.evaluate_condition(&input.build_inputs(&self.variables)).is_some()
            }
            SelectorMatch::Unknown => {}
        }
        false
    }
}
