//! Loads lab scenarios and formats their plan, without running them.
#![no_main]

use std::path::Path;

use tests_engine::yaml::YamlSource;

const SCENARIO_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../lab/scenarios");

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Loading reads the referenced files. A path outside the directory could open a device or a pipe.
    let escapes_directory = |word: &str| word.starts_with('/') || word.contains("..") || word.contains('\\');
    if text.split(|c: char| !c.is_ascii_alphanumeric() && !"/.\\".contains(c)).any(escapes_directory) {
        return;
    }
    if let Ok(scenario) = lab::Scenario::parse(&YamlSource::new("scenario", text), Path::new(SCENARIO_DIRECTORY), &[]) {
        assert!(scenario.format_plan().is_ok());
    }
});
