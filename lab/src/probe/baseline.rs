//! Finds the profile with which the device joins.

use peer::{BuiltInProfile, Profile};
use tests_engine::test_cases::DevicePosition;

use super::network::{NetworkPlan, NetworkRun, SETUP_TEST_ID};
use super::{ProbeError, Prober, parse_zep_command};

pub(super) const BASELINE_DIRECTORY: &str = "baseline";
/// The steps of the setup up to the DAO of the device.
const JOIN_STEP_COUNT: usize = 2;

/// A run in which the device only joins.
pub(super) struct Baseline {
    pub profile: Profile,
    pub run: NetworkRun,
    /// How far the device got with each profile. It is empty if the device joined.
    pub failures: Vec<String>,
    /// Whether the device at least selected a parent.
    pub fits_profile: bool,
}

impl Prober<'_> {
    /// If the device joins with no profile, the baseline is the first run in which it gets furthest.
    pub(super) fn find_baseline(&self) -> Result<Baseline, ProbeError> {
        let run_setup =
            |profile: &_| self.run_network(&NetworkPlan::new(DevicePosition::Leaf, profile, BASELINE_DIRECTORY));
        let (mut failures, mut best) = (Vec::new(), None::<(usize, Profile)>);
        for profile in self.list_candidate_profiles()? {
            // The traffic of the reference nodes is that of the probe alone.
            let profile = Profile { udp_period_s: 0, request_cell: false, ..profile };
            let run = run_setup(&profile)?;
            let Some(failure) = run.describe_failure(&[SETUP_TEST_ID]) else {
                return Ok(Baseline { profile, run, failures: Vec::new(), fits_profile: true });
            };
            failures.push(format!("with {}: {failure}", describe_profile(&profile)));
            let step_count = run.count_passed_steps(&[SETUP_TEST_ID]);
            best = best.filter(|(best_count, _)| *best_count >= step_count).or(Some((step_count, profile)));
        }
        let (step_count, profile) = best.unwrap_or_default();
        let fits_profile = step_count >= JOIN_STEP_COUNT && !profile.csma;
        Ok(Baseline { run: run_setup(&profile)?, profile, failures, fits_profile })
    }

    fn list_candidate_profiles(&self) -> Result<Vec<Profile>, ProbeError> {
        match (&self.profile, parse_zep_command(self.device)) {
            (Some(_), Some(_)) => return Err(ProbeError::ProfileInRealTime),
            (None, Some(_)) => return Ok(vec![BuiltInProfile::Csma.to_profile()]),
            (Some(profile), None) => return Ok(vec![profile.clone()]),
            (None, None) => {}
        }
        let mut profiles = BuiltInProfile::NAMES.map(|(_, built_in)| built_in.to_profile());
        if let Some(own_network) = self.observe_own_network()? {
            profiles
                .sort_by_key(|profile| !own_network.has_hopping_sequence(&profile.hopping_sequence) || profile.csma);
            profiles.iter_mut().filter(|profile| !profile.csma).for_each(|profile| own_network.adapt_profile(profile));
        }
        Ok(profiles.into())
    }
}

pub(super) fn describe_profile(profile: &Profile) -> String {
    let name =
        BuiltInProfile::NAMES.iter().find(|(_, built_in)| *built_in == profile.base).map_or("", |(name, _)| name);
    if profile.csma {
        return format!("the profile {name}");
    }
    format!("the profile {name}, the PAN ID {:#06x} and {} slots", profile.pan_id, profile.slotframe_length)
}
