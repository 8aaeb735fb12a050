//! Selects the faults for a frame, and applies them.

use dissector::Packet;
use frame::{Duration, Frame, Timestamp, compute_fcs16};

use super::random::sample_bool;
use crate::scenario::{FaultEffect, FaultTrigger, NodeId, Scenario};

/// The number of activations that the report lists for each fault.
const MAX_RECORDED_ACTIVATIONS: usize = 100;
/// The first word of a fault's decision key. The key of a link starts with a node id, so the two never collide.
const FAULT_KEY_PREFIX: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FaultActivation {
    pub requested_time: Timestamp,
    pub actual_time: Timestamp,
}

/// The counters and activation times of one fault.
#[derive(Clone, Debug, Default)]
pub(crate) struct FaultLog {
    pub matched_count: u64,
    pub applied_count: u64,
    /// The first [`MAX_RECORDED_ACTIVATIONS`].
    pub activations: Vec<FaultActivation>,
}

impl FaultLog {
    fn record_activation(&mut self, requested_time: Timestamp, actual_time: Timestamp) {
        if self.activations.len() < MAX_RECORDED_ACTIVATIONS {
            self.activations.push(FaultActivation { requested_time, actual_time });
        }
    }
}

/// A copy of a transmitted frame, with the faults applied.
#[derive(Clone)]
pub(super) struct FrameCopy {
    pub frame: Frame,
    pub delay: Duration,
    /// If set, the sender's next frame releases this copy before `delay` expires.
    pub is_reordered: bool,
    /// The faults whose activation is recorded when this copy is emitted.
    fault_indices: Vec<usize>,
}

pub(super) struct FaultInjector<'a> {
    scenario: &'a Scenario,
    seed: u64,
    pub logs: Vec<FaultLog>,
    /// Indexed by fault, then by sender.
    sender_match_counts: Vec<Vec<u64>>,
}

impl<'a> FaultInjector<'a> {
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let (fault_count, node_count) = (scenario.faults.len(), scenario.topology.nodes.len());
        Self {
            scenario,
            seed,
            logs: vec![FaultLog::default(); fault_count],
            sender_match_counts: vec![vec![0; node_count]; fault_count],
        }
    }

    /// Returns the indices of the faults that `frame` triggers, and updates their counters.
    pub fn select_faults(&mut self, sender: NodeId, frame: &Frame, packet: &Packet) -> Vec<usize> {
        let scenario = self.scenario;
        let evaluate_trigger = |index: &usize| {
            let fault = &scenario.faults[*index];
            let is_applicable = fault.sender.is_none_or(|node| node == sender)
                && fault.receiver.is_none_or(|receiver| scenario.topology.has_link(sender, receiver))
                && match fault.effect {
                    FaultEffect::Corrupt { byte_offset, .. } => resolve_byte_index(byte_offset, frame).is_some(),
                    _ => true,
                };
            if !(is_applicable && fault.condition.filter.matches(packet)) {
                return false;
            }
            let (log, sender_match_count) = (&mut self.logs[*index], &mut self.sender_match_counts[*index][sender]);
            log.matched_count += 1;
            *sender_match_count += 1;
            let is_triggered = match fault.trigger {
                FaultTrigger::Always => true,
                FaultTrigger::Nth(nth) => log.matched_count == nth,
                FaultTrigger::Probability(probability) => {
                    let decision_key = [FAULT_KEY_PREFIX, *index as u64, sender as u64, *sender_match_count];
                    sample_bool(probability, self.seed, &decision_key)
                }
            };
            log.applied_count += u64::from(is_triggered);
            is_triggered
        };
        (0..scenario.faults.len()).filter(evaluate_trigger).collect()
    }

    /// Applies `fault_indices` in order, and returns the copies of `frame` for `receiver`. `None` selects the
    /// sniffers and all nodes that have no fault of their own.
    pub fn apply_faults(
        &mut self,
        frame: &Frame,
        fault_indices: &[usize],
        receiver: Option<NodeId>,
        now: Timestamp,
    ) -> Vec<FrameCopy> {
        let original =
            FrameCopy { frame: frame.clone(), delay: Duration::ZERO, is_reordered: false, fault_indices: Vec::new() };
        let mut copies = vec![original];
        for index in fault_indices.iter().copied() {
            let fault = &self.scenario.faults[index];
            if fault.receiver.is_some() && fault.receiver != receiver {
                continue;
            }
            // A fault without a receiver also applies to each per-receiver copy, but is logged only once.
            let is_logged = fault.receiver == receiver;
            let affected_copy = match fault.effect {
                FaultEffect::Drop => {
                    copies.clear();
                    None
                }
                FaultEffect::Duplicate { delay } => {
                    let create_duplicate = |copy: &FrameCopy| FrameCopy {
                        delay: copy.delay + delay,
                        fault_indices: Vec::new(),
                        ..copy.clone()
                    };
                    copies.extend(copies.last().map(create_duplicate));
                    copies.last_mut()
                }
                effect => {
                    copies.iter_mut().for_each(|copy| copy.apply_effect(effect));
                    copies.first_mut()
                }
            };
            match affected_copy {
                Some(copy) if is_logged => copy.fault_indices.push(index),
                None if is_logged => self.logs[index].record_activation(frame.time, now),
                _ => {}
            }
        }
        copies
    }

    pub fn record_emission(&mut self, copy: &FrameCopy, scheduled_time: Timestamp, now: Timestamp) {
        copy.fault_indices.iter().for_each(|index| self.logs[*index].record_activation(scheduled_time, now));
    }
}

impl FrameCopy {
    fn apply_effect(&mut self, effect: FaultEffect) {
        match effect {
            FaultEffect::Delay { delay } => self.delay += delay,
            FaultEffect::Reorder { timeout } => {
                self.delay += timeout;
                self.is_reordered = true;
            }
            FaultEffect::Corrupt { byte_offset, mask, recompute_fcs } => {
                let Some(index) = resolve_byte_index(byte_offset, &self.frame) else { return };
                self.frame.data[index] ^= mask;
                if recompute_fcs {
                    self.frame.data = [self.frame.mac_frame(), &compute_fcs16(self.frame.mac_frame())].concat();
                }
            }
            FaultEffect::Drop | FaultEffect::Duplicate { .. } => {}
        }
    }
}

/// A negative `byte_offset` counts from the end of the MAC frame. Returns `None` if it is out of range.
fn resolve_byte_index(byte_offset: i16, frame: &Frame) -> Option<usize> {
    let length = frame.mac_frame().len();
    let index = usize::try_from(byte_offset).ok().or_else(|| length.checked_sub(byte_offset.unsigned_abs().into()));
    index.filter(|index| *index < length)
}
