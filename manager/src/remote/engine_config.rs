//! The engine's part of the settings. It travels through the streams, and the dissector returns it at each epoch start.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tests_engine::Settings;
use tests_engine::test_cases::TestPlan;

#[derive(Serialize, Deserialize)]
struct EngineConfig {
    settings: Settings,
    plan: Option<TestPlan>,
}

/// Returns the dissector's configuration and the engine's, in that order. Only the first contains keys.
pub(super) fn split_settings(
    settings: &Settings,
    plan: Option<&TestPlan>,
) -> Result<(Value, Value), serde_json::Error> {
    let mut settings = settings.clone();
    let dissector_config = serde_json::to_value(std::mem::take(&mut settings.dissector))?;
    Ok((dissector_config, serde_json::to_value(EngineConfig { settings, plan: plan.cloned() })?))
}

/// Merges engine configurations in order. The last plan replaces earlier ones.
pub(super) fn merge_layers(layers: Vec<Value>) -> Result<(Settings, TestPlan), serde_json::Error> {
    let (mut merged, mut merged_plan) = (Settings::default(), TestPlan::default());
    for layer in layers {
        let EngineConfig { settings, plan } = serde_json::from_value(layer)?;
        merged.merge(settings);
        merged_plan = plan.unwrap_or(merged_plan);
    }
    Ok((merged, merged_plan))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engine_config_contains_no_key() {
        let mut settings = Settings { strict: true, ..Settings::default() };
        settings.dissector.psks.push(dissector::Psk(vec![201; 16]));
        let (dissector_config, engine_config) = split_settings(&settings, None).unwrap();
        assert!(dissector_config.to_string().contains("201") && !engine_config.to_string().contains("201"));
        assert!(merge_layers(vec![engine_config]).unwrap().0.strict);
    }
}
