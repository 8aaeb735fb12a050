//! Loads test cases, settings and waivers, and runs the valid test cases.
#![no_main]

use tests_engine::test_cases::{Runner, TestPlan, validate_file};
use tests_engine::yaml::YamlSource;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = YamlSource::new("case.yaml", text);
    if let Err(diagnostic) = validate_file(&source) {
        return drop(diagnostic.to_string());
    }
    let mut plan = TestPlan::default();
    plan.add_file(&source);
    if let Ok(runner) = Runner::new_passive(&plan) {
        slotwise_fuzz::evaluate_with_runner(&slotwise_fuzz::SAMPLE_OUTPUTS, runner);
    }
});
