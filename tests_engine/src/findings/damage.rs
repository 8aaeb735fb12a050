//! Decides whether damaged frames can explain a finding, in a capture without an FCS.

use super::ASSUMPTIONS;

/// The signs of undetected damage in one network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DamageEvidence {
    /// Addresses that occurred too rarely to be those of nodes.
    pub unconfirmed_address_count: u64,
    /// Frames with neither a verified FCS nor a verified MIC.
    pub unverified_frame_count: u64,
}

impl DamageEvidence {
    /// The number of occurrences that damage does not explain, even if every damaged frame causes one.
    /// `isolated_finding_count` counts the findings that consist of one unverified frame, as damage produces them.
    pub fn compute_sufficient_count(self, isolated_finding_count: u64) -> u64 {
        match self.unverified_frame_count {
            0 => 1,
            _ => u64::from(ASSUMPTIONS.coincidence_count) + self.estimate_damaged_count(isolated_finding_count),
        }
    }

    /// Whether damage can cause `violation_count` violations in the `check_count` checks of one rule.
    pub fn explains_violations(self, violation_count: u64, check_count: u64, isolated_finding_count: u64) -> bool {
        let is_probable = || {
            let damaged_share =
                self.estimate_damaged_count(isolated_finding_count) as f64 / self.unverified_frame_count as f64;
            bound_poisson_tail(damaged_share * check_count as f64, violation_count as f64)
                > ASSUMPTIONS.max_damage_probability
        };
        violation_count < self.compute_sufficient_count(isolated_finding_count)
            && (violation_count < ASSUMPTIONS.repeat_count.into() || is_probable())
    }

    /// About half of all bit errors are outside the addresses.
    pub fn estimate_damaged_count(self, isolated_finding_count: u64) -> u64 {
        2 * self.unconfirmed_address_count + isolated_finding_count
    }
}

/// The Chernoff bound on the probability of `count` or more events, if `mean` are expected.
fn bound_poisson_tail(mean: f64, count: f64) -> f64 {
    if count <= mean { 1.0 } else { (count - mean + count * (mean / count).ln()).exp() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_explains_more_violations_of_a_rule_that_checks_more_frames() {
        let evidence = DamageEvidence { unconfirmed_address_count: 1, unverified_frame_count: 450 };
        assert!(!evidence.explains_violations(4, 6, 3));
        assert!(evidence.explains_violations(4, 110, 3));
        assert!(evidence.explains_violations(2, 2, 3));
        assert!(!evidence.explains_violations(7, 450, 3));
    }

    #[test]
    fn isolated_findings_show_damage_that_left_every_address_intact() {
        let evidence = DamageEvidence { unconfirmed_address_count: 0, unverified_frame_count: 450 };
        assert!(!evidence.explains_violations(3, 110, 0));
        assert!(evidence.explains_violations(3, 110, 7));
        assert!(evidence.explains_violations(1, 110, 0));
        assert!(!DamageEvidence::default().explains_violations(1, 110, 7));
    }
}
