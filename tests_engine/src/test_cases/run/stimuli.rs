//! Finds the frames that a step's `violates` option covers.

use std::sync::Arc;

use dissector::Address;

use super::execution::{Execution, NetworkKey, to_network_key};
use super::matching::PacketInput;
use crate::findings::{Stimulus, StimulusFrames};

/// The maximum number of persistent stimuli that are in effect at once.
const MAX_PERSISTENT_STIMULI: usize = 64;

#[derive(Default)]
pub(super) struct StimulusTracker {
    /// The stimuli with `persistent`, each with the node whose later frames it covers.
    persistent: Vec<(NetworkKey, Address, Arc<Stimulus>)>,
}

impl StimulusTracker {
    pub fn remove_persistent(&mut self, is_site_included: impl Fn(u16) -> bool) {
        self.persistent.retain(|((site, _), ..)| !is_site_included(*site));
    }

    /// Adds the packet to `frames` if it repeats an earlier stimulus.
    pub fn observe_packet(&self, input: PacketInput<'_>, frames: &mut StimulusFrames) {
        let number = input.observed.packet.number;
        if input.observed.attempt > 1 {
            frames.add_retransmission(number, input.observed.first_attempt_frame);
        }
        for (network_key, sender, stimulus) in &self.persistent {
            if (*network_key, Some(*sender)) == (to_network_key(input.network), input.resolve_sender()) {
                frames.add_frame(number, Arc::clone(stimulus));
            }
        }
    }

    /// Adds the packet to `frames` if a step of `execution` has just selected it as a stimulus.
    pub fn collect_stimulus(&mut self, execution: &mut Execution, input: PacketInput<'_>, frames: &mut StimulusFrames) {
        let Some(selected) = execution.selected_stimulus.take() else { return };
        frames.add_frame(input.observed.packet.number, Arc::clone(&selected.stimulus));
        let Some(sender) = input.resolve_sender().filter(|_| selected.is_persistent) else { return };
        let network_key = to_network_key(input.network);
        let is_known = self.persistent.iter().any(|(known_key, known_sender, known)| {
            (*known_key, *known_sender) == (network_key, sender) && Arc::ptr_eq(known, &selected.stimulus)
        });
        if !is_known && self.persistent.len() < MAX_PERSISTENT_STIMULI {
            self.persistent.push((network_key, sender, selected.stimulus));
        }
    }
}
