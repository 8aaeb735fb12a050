//! The settings of an epoch. They contain keys, so an epoch stores only their offsets in the `frames` stream.

use bus::messages::Control;
use bus::topology::FRAMES;
use bus::{Connection, Delivery, Error, Principal, StreamStart};
use serde::Deserialize;
use serde_json::Value;

use crate::DissectorConfig;

/// One `base` or `settings` message.
#[derive(PartialEq)]
pub(super) struct SettingsLayer {
    pub dissector_config: DissectorConfig,
    pub engine_config: Value,
}

impl SettingsLayer {
    pub fn new(dissector_config: &Value, engine_config: &Value) -> Option<Self> {
        Some(Self {
            dissector_config: DissectorConfig::deserialize(dissector_config).ok()?,
            engine_config: engine_config.clone(),
        })
    }

    fn from_control(control: &Control) -> Option<Self> {
        match control {
            Control::Base { dissector_config, engine_config }
            | Control::Settings { dissector_config, engine_config, .. } => Self::new(dissector_config, engine_config),
            _ => None,
        }
    }
}

fn decode_control(delivery: &Delivery) -> Option<Control> {
    delivery.decode().ok().filter(|_| delivery.sender == Some(Principal::Manager))
}

/// Returns the offset of the manager's first valid `base` message. Dissection cannot start without it.
pub(super) async fn wait_for_base(connection: &Connection) -> Result<u64, Error> {
    tracing::info!("waiting for the manager's settings");
    let mut consumer = connection.consume_stream(FRAMES, StreamStart::At(0)).await?;
    loop {
        let delivery = consumer.next().await?;
        if decode_control(&delivery)
            .is_some_and(|base| matches!(base, Control::Base { .. }) && SettingsLayer::from_control(&base).is_some())
        {
            return Ok(delivery.offset);
        }
    }
}

pub(super) async fn load_layers(connection: &Connection, offsets: &[u64]) -> Result<Vec<SettingsLayer>, Error> {
    let mut layers = Vec::new();
    for offset in offsets {
        let delivery = connection.consume_stream(FRAMES, StreamStart::From(*offset)).await?.next().await?;
        layers.extend(
            decode_control(&delivery)
                .filter(|_| delivery.offset == *offset)
                .as_ref()
                .and_then(SettingsLayer::from_control),
        );
    }
    Ok(layers)
}

/// Merges `layers`. Keys accumulate, and a later context or trailer replaces an earlier one.
pub(super) fn merge_dissector_configs(layers: &[SettingsLayer]) -> DissectorConfig {
    let mut merged = DissectorConfig::default();
    layers.iter().for_each(|layer| merged.merge(layer.dissector_config.clone()));
    // Packets are stored and are visible to every operator, so no layer can enable `reveal_keys`.
    DissectorConfig { reveal_keys: false, ..merged }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Key, LinkKey, LowpanContext};

    fn build_layer(byte: u8) -> SettingsLayer {
        let keys = vec![LinkKey { index: Some(byte), key: Key([byte; 16]) }];
        let contexts = vec![LowpanContext { id: 0, prefix: [byte; 16].into(), length: 64 }];
        SettingsLayer {
            dissector_config: DissectorConfig { keys, contexts, reveal_keys: true, ..Default::default() },
            engine_config: Value::Null,
        }
    }

    #[test]
    fn merging_accumulates_keys_overrides_contexts_and_disables_reveal_keys() {
        let merged = merge_dissector_configs(&[build_layer(1), build_layer(2)]);
        assert_eq!(merged.keys.len(), 2);
        assert_eq!(merged.contexts, build_layer(2).dissector_config.contexts);
        assert!(!merged.reveal_keys);
    }
}
