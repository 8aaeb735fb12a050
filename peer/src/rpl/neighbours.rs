//! The link quality to a neighbour, and the rank that results from it (RFC 8180 §5.1, RFC 6719).

use std::net::Ipv6Addr;

use dissector::packet::DodagConfig;
use encoder::rpl::INFINITE_RANK;

use crate::profile::ObjectiveFunction;
use crate::tsch::Outcome;

/// A new neighbour counts as this many acknowledged attempts, so that its first frames do not decide its ETX.
const INITIAL_ATTEMPT_COUNT: u32 = 8;
/// Both counts are halved at this many attempts.
const ATTEMPT_WINDOW: u32 = 64;
/// A neighbour is unreachable after this many consecutive frames without an ACK.
const MAX_FAILURE_COUNT: u32 = 4;
const MAX_OF0_STEP: f64 = 9.0;
/// The step changes only if it differs from its target by this much, because each change resets Trickle.
const STEP_HYSTERESIS: f64 = 1.5;

pub(super) struct Neighbour {
    /// The rank in the current DODAG version.
    pub rank: u16,
    pub dtsn: u8,
    /// The address in its Prefix Information option.
    pub global_address: Option<Ipv6Addr>,
    attempt_count: u32,
    ack_count: u32,
    failure_count: u32,
    /// The rank increase in units of MinHopRankIncrease.
    step: u16,
}

impl Default for Neighbour {
    fn default() -> Self {
        let (attempt_count, ack_count) = (INITIAL_ATTEMPT_COUNT, INITIAL_ATTEMPT_COUNT);
        Self { rank: INFINITE_RANK, dtsn: 0, global_address: None, attempt_count, ack_count, failure_count: 0, step: 1 }
    }
}

impl Neighbour {
    pub fn record_outcome(&mut self, outcome: &Outcome, config: &DodagConfig) {
        self.failure_count = if outcome.is_acked { 0 } else { self.failure_count + 1 };
        if self.failure_count == MAX_FAILURE_COUNT {
            *self = Self::default();
            return;
        }
        self.attempt_count += u32::from(outcome.attempt_count);
        self.ack_count += u32::from(outcome.is_acked);
        if self.attempt_count >= ATTEMPT_WINDOW {
            (self.attempt_count, self.ack_count) = (self.attempt_count / 2, self.ack_count.div_ceil(2));
        }
        let etx = f64::from(self.attempt_count) / f64::from(self.ack_count);
        let target = if config.ocp == ObjectiveFunction::Mrhof as u16 { etx } else { 3.0 * etx - 2.0 };
        if (target - f64::from(self.step)).abs() >= STEP_HYSTERESIS {
            self.step = target.clamp(1.0, MAX_OF0_STEP).round() as u16;
        }
    }

    /// The node's rank if this neighbour is its parent.
    pub fn compute_rank(&self, config: &DodagConfig) -> u16 {
        self.rank.saturating_add(self.step.saturating_mul(config.min_hop_rank_increase))
    }
}
