//! Compares how often an event occurs in two groups of frames.

/// The number of events among the recent trials. Both counts are halved when there are `WINDOW` trials.
#[derive(Clone, Copy, Default)]
pub(super) struct EventRate<const WINDOW: u32> {
    pub event_count: u32,
    pub trial_count: u32,
}

impl<const WINDOW: u32> EventRate<WINDOW> {
    pub fn record_trial(&mut self, is_event: bool) {
        if self.trial_count == WINDOW {
            (self.event_count, self.trial_count) = (self.event_count / 2, WINDOW / 2);
        }
        self.event_count += u32::from(is_event);
        self.trial_count += 1;
    }

    pub fn merge_with(self, other: Self) -> Self {
        Self { event_count: self.event_count + other.event_count, trial_count: self.trial_count + other.trial_count }
    }

    pub fn compute_ratio(self) -> f64 {
        f64::from(self.event_count) / f64::from(self.trial_count.max(1))
    }

    /// If both groups have the same rate, this group has so many of the events with a probability of at most 2 to the
    /// power of minus the result. It is the union bound of the tail of Fisher's exact test.
    pub fn compute_evidence_bits<const CONTROL_WINDOW: u32>(self, control: EventRate<CONTROL_WINDOW>) -> f64 {
        let (event_total, trial_total) =
            (self.event_count + control.event_count, self.trial_count + control.trial_count);
        let compute_term = |index: u32| {
            let denominator = f64::from(self.trial_count - index) * f64::from(event_total - index);
            (f64::from(index + 1) * f64::from(trial_total - index) / denominator).log2()
        };
        (0..self.event_count).map(compute_term).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_rate(event_count: u32, trial_count: u32) -> EventRate<64> {
        EventRate { event_count, trial_count }
    }

    #[test]
    fn the_evidence_of_separated_groups_is_the_exact_probability() {
        // There are 70 ways to select 4 of 8 trials.
        assert!((build_rate(4, 4).compute_evidence_bits(build_rate(0, 4)) - 70_f64.log2()).abs() < 1e-9);
    }

    #[test]
    fn equal_rates_and_an_empty_control_group_give_no_evidence() {
        assert!(build_rate(20, 40).compute_evidence_bits(build_rate(20, 40)) <= 0.0);
        assert!(build_rate(40, 40).compute_evidence_bits(build_rate(0, 0)) < 1e-9);
    }

    #[test]
    fn the_rate_follows_the_recent_trials() {
        let mut rate = build_rate(0, 0);
        (0..1100).for_each(|index| rate.record_trial(index >= 1000));
        assert!(rate.compute_ratio() > 0.75);
    }
}
