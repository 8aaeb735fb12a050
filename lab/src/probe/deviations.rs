//! Finds the keys of a profile that the device needs, by resetting each one to its standard value.

use peer::Profile;
use serde_json::json;
use tests_engine::test_cases::DevicePosition;
use tests_engine::yaml::YamlSource;

use super::network::{NetworkPlan, NetworkRun, SETUP_TEST_ID};
use super::{ProbeError, Prober};
use crate::runtime::execute_in_parallel;
use crate::scenario::override_keys;

const TRAFFIC_TEST_ID: &str = "probe-traffic";
const TEST_IDS: [&str; 2] = [SETUP_TEST_ID, TRAFFIC_TEST_ID];
/// The standards leave the values of these keys to the network.
const FREE_KEYS: [&str; 8] =
    ["base", "pan_id", "slotframe_length", "eb_period_ms", "sfid", "request_cell", "prefix", "udp_period_s"];

impl Prober<'_> {
    /// Describes each key of `profile` without which the device gets less far in a network.
    pub(super) fn list_needed_deviations(&self, profile: &Profile) -> Result<Vec<String>, ProbeError> {
        let (values, standard_values) = (json!(profile), json!(Profile::default()));
        let entries = standard_values.as_object().into_iter().flatten();
        let changed_entries: Vec<_> =
            entries.filter(|(key, value)| values[key] != **value && !FREE_KEYS.contains(&key.as_str())).collect();
        let mut deviations = Vec::new();
        if changed_entries.is_empty() || profile.csma {
            return Ok(deviations);
        }
        let expected_step_count = self.run_traffic_test(profile, "profile")?.count_passed_steps(&TEST_IDS);
        let reset_key = |(key, value): (&String, _)| {
            let run = self.run_traffic_test(&override_keys(profile, [(key, value)])?, &format!("profile-{key}"))?;
            let failure = run.describe_failure(&TEST_IDS);
            let failure = failure.filter(|_| run.count_passed_steps(&TEST_IDS) < expected_step_count);
            Ok::<_, ProbeError>(failure.map(|failure| format!("`{key}: {}`; without it, {failure}", values[key])))
        };
        execute_in_parallel(changed_entries.into_iter(), 1, self.stop_flag, reset_key, |text| deviations.extend(text))?;
        deviations.sort();
        Ok(deviations)
    }

    fn run_traffic_test(&self, profile: &Profile, directory_name: &str) -> Result<NetworkRun, ProbeError> {
        let test = YamlSource::new(TRAFFIC_TEST_ID, include_str!("../../probes/setup/traffic.yaml"));
        self.run_network(&NetworkPlan {
            test: Some(&test),
            ..NetworkPlan::new(DevicePosition::Router, profile, directory_name)
        })
    }
}
