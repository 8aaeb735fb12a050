//! Runs one probe, and derives its verdict from its steps, the device's state and the passive rules.

use std::fs;
use std::path::Path;

use peer::COMMAND_ERROR_PREFIX;
use tests_engine::Verdict;
use tests_engine::report::Finding;
use tests_engine::settings::Declaration;
use tests_engine::test_cases::{DevicePosition, ProbeSetup, StepReport, TestReport};

use super::baseline::Baseline;
use super::network::{DEVICE_NODE, NetworkPlan, NetworkRun, SETUP_TEST_ID};
use super::statement::RuleResults;
use super::{Probe, ProbeError, Prober};
use crate::scenario::override_keys;

pub(super) const HEALTH_RULE_PREFIX: &str = "health.";
const CONTROL_STEP: &str = "control";

pub(super) struct ProbeResult {
    pub test: TestReport,
    pub references: Vec<String>,
    pub selector: String,
    pub rule_results: RuleResults,
}

impl Prober<'_> {
    pub(super) fn run_probe(&self, probe: &Probe, baseline: &Baseline) -> Result<ProbeResult, ProbeError> {
        let (id, title) = (probe.id.clone(), probe.title.clone());
        let mut test =
            TestReport { id, title, verdict: Verdict::Inconclusive, requested: true, ..TestReport::default() };
        let mut rule_results = RuleResults::default();
        if let Some(reason) = self.find_unmet_requirement(probe, baseline) {
            (test.verdict, test.message) = (Verdict::None, Some(reason.to_owned()));
        } else {
            let (profile, directory_name) =
                (&override_keys(&baseline.profile, &probe.setup.profile)?, &format!("probe-{}", probe.id));
            let run = self.run_network(&NetworkPlan {
                has_setup: !probe.setup.skips_setup,
                test: Some(&probe.source),
                binding: probe.binding.as_ref(),
                ..NetworkPlan::new(probe.setup.device, profile, directory_name)
            })?;
            test = run.find_test(&probe.id).cloned().unwrap_or(test);
            if run.describe_failure(&[SETUP_TEST_ID]).is_some() {
                test.steps.clear();
            }
            if probe.setup.recommended && test.verdict == Verdict::Fail {
                test.verdict = Verdict::Warn;
            }
            let rejection = find_rejected_command(probe, &self.output_directory.join(directory_name));
            let violations = list_new_violations(probe, &run, baseline);
            if let Some((verdict, message)) = find_overriding_result(probe, &test, &run, rejection, &violations) {
                (test.verdict, test.message) = (verdict, Some(message));
            }
            rule_results = RuleResults::new(run.report(), &violations);
            self.apply_waiver(&mut test, &run);
        }
        Ok(ProbeResult { test, references: probe.references.clone(), selector: probe.selector.clone(), rule_results })
    }

    fn find_unmet_requirement(&self, probe: &Probe, baseline: &Baseline) -> Option<&'static str> {
        let (setup, requires) = (&probe.setup, |name| probe.requirements.iter().any(|other| other == name));
        let needs_tsch = !probe.requirements.is_empty() || setup.device != DevicePosition::Leaf || setup.needs_keys;
        if baseline.profile.csma && (needs_tsch || probe.binding.is_some()) {
            Some("it needs a 6TiSCH network, and the device has no TSCH")
        } else if setup.needs_keys && self.settings.dissector.keys.is_empty() {
            Some("it needs link keys; give them with --key")
        } else {
            (requires("msf") && !self.settings.declared.iter().any(|entry| entry.declaration == Declaration::Msf))
                .then_some("it applies only with --declare msf")
        }
    }

    fn apply_waiver(&self, test: &mut TestReport, run: &NetworkRun) {
        let mut waivers = self.settings.waivers.iter().filter(|waiver| {
            waiver.rule.strip_prefix(ProbeSetup::WAIVER_PREFIX) == Some(&test.id)
                && waiver.site.is_none()
                && waiver.node.is_none_or(|node| node == run.device_address)
        });
        if let Some(waiver) = waivers.next().filter(|_| matches!(test.verdict, Verdict::Warn | Verdict::Fail)) {
            let message = format!("{}; waived: {}", test.message.as_deref().unwrap_or_default(), waiver.reason);
            (test.verdict, test.waived, test.message) = (Verdict::Pass, true, Some(message));
        }
    }
}

/// The verdict and its reason, if they are not those of the probe's steps.
fn find_overriding_result(
    probe: &Probe,
    test: &TestReport,
    run: &NetworkRun,
    rejected_command: Option<String>,
    violations: &[(&str, &Finding)],
) -> Option<(Verdict, String)> {
    let missing_feature =
        probe.setup.feature.as_ref().map(|feature| (Verdict::None, format!("the device does not support {feature}")));
    if let Some(failure) = run.lab_report.find_device_failure() {
        return Some((Verdict::Fail, failure));
    }
    if let Some(failure) = run.describe_failure(&[SETUP_TEST_ID]) {
        let message = format!("the network did not form, because {failure}");
        // With other keys of the profile, the baseline is the control.
        let is_interrupted = run.lab_report.is_interrupted();
        return match probe.setup.profile.is_empty() || probe.setup.device != DevicePosition::Leaf || is_interrupted {
            true => Some((Verdict::Inconclusive, message)),
            false => missing_feature.or(Some((Verdict::Fail, message))),
        };
    }
    if let Some(rejection) = rejected_command {
        return Some((Verdict::Inconclusive, format!("the reference node {rejection}")));
    }
    // A built-in test has no control, so any of its steps can show that the feature is missing.
    let is_failed_control = |step: &StepReport| {
        (step.step == CONTROL_STEP || (probe.binding.is_some() && step.frames.is_empty()))
            && step.verdict == Verdict::Inconclusive
    };
    let worse_violations = violations.iter().filter(|(_, finding)| finding.verdict > test.verdict);
    let Some((id, finding)) = worse_violations.max_by_key(|(_, finding)| finding.verdict) else {
        return missing_feature.filter(|_| test.steps.iter().any(is_failed_control));
    };
    Some((
        finding.verdict,
        format!("the device violates {id} in frame {}: {}", finding.frames.first()?, finding.message),
    ))
}

/// The violations that count for `probe`: they begin after its setup, the baseline does not have them, and
/// the stimulus does not force them.
fn list_new_violations<'a>(probe: &Probe, run: &'a NetworkRun, baseline: &Baseline) -> Vec<(&'a str, &'a Finding)> {
    let setup_frames =
        run.find_test(SETUP_TEST_ID).into_iter().flat_map(|setup| &setup.steps).flat_map(|step| &step.frames);
    let first_frame = setup_frames.max().filter(|_| !probe.setup.includes_setup).map_or(0, |frame| frame + 1);
    let is_known = |id| {
        list_violations(&baseline.run).any(|(known_id, _)| known_id == id)
            || probe.setup.provoked_rules.iter().any(|provoked| provoked == id)
    };
    list_violations(run)
        .filter(|(id, finding)| finding.frames.first() >= Some(&first_frame) && !is_known(*id))
        .collect()
}

/// Each unwaived violation by the device, with its rule. A probe breaks the network on purpose, so health rules are left
/// out.
fn list_violations(run: &NetworkRun) -> impl Iterator<Item = (&str, &Finding)> {
    let rules = run.report().rules.iter().filter(|rule| !rule.id.starts_with(HEALTH_RULE_PREFIX));
    rules.flat_map(|rule| rule.findings.iter().map(|finding| (rule.id.as_str(), finding))).filter(|(_, finding)| {
        finding.node == Some(run.device_address)
            && !finding.waived
            && matches!(finding.verdict, Verdict::Warn | Verdict::Fail)
    })
}

/// Returns the first error that a reference node printed for a command.
fn find_rejected_command(probe: &Probe, directory: &Path) -> Option<String> {
    let references = probe.setup.device.roles().iter().filter(|role| **role != DEVICE_NODE);
    references
        .filter_map(|role| fs::read_to_string(directory.join(format!("{role}.log"))).ok())
        .find_map(|log| log[log.find(COMMAND_ERROR_PREFIX)?..].lines().next().map(str::to_owned))
}
