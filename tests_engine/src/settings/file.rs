//! The settings file.

use std::collections::BTreeMap;
use std::fmt::Display;

use dissector::{Address, DissectorConfig};
use frame::Trailer;
use schemars::JsonSchema;
use serde::Deserialize;

use super::waivers::{WaiverEntry, resolve_waivers};
use super::{Ratio, ScopeError, ScopedDeclaration, Settings, Waiver, parse_context, parse_key, parse_psk};
use crate::yaml::{Diagnostic, Located, OneOrMany, Version, YamlError, YamlSource};

/// The network configuration and the evaluation options.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Slotwise settings")]
struct SettingsFile {
    /// The version of this format.
    #[serde(rename = "version")]
    _version: Version,
    /// Link-layer keys, each `[INDEX=]HEX`. A key without an index is tried on every frame.
    keys: Vec<Located<String>>,
    /// The pledges' pre-shared keys, in hex. The link-layer keys are then learned from a join.
    psks: Vec<Located<String>>,
    /// 6LoWPAN contexts, each `N=PREFIX`, such as `0=fd00::/64`.
    contexts: OneOrMany<String>,
    /// Properties of the network that a capture cannot prove. `msf` enables the MSF rules (RFC 9033), and `msf@SITE`
    /// or `msf@ADDRESS` limits them.
    declare: OneOrMany<String>,
    /// The trailer after each frame, if the capture does not specify it.
    trailer: Option<Trailer>,
    /// Whether a violated SHOULD fails.
    strict: bool,
    /// The lowest coverage that can pass, such as `0.5` or `50%`. The default is 0.5.
    #[schemars(extend("type" = ["number", "string", "null"]))]
    min_coverage: Option<Located<String>>,
    /// The addresses of nodes that must transmit for the capture to pass.
    #[serde(alias = "expect_node")]
    expect_nodes: OneOrMany<Address>,
    /// A name for each address, to show beside it.
    names: BTreeMap<Located<Address>, String>,
    /// Built-in waiver sets: `contiki-ng`, `openwsn`. `SET@SITE` or `SET@ADDRESS` limits a set.
    waiver_sets: OneOrMany<String>,
    /// Accepted findings.
    waivers: Vec<WaiverEntry>,
}

/// The JSON Schema of a settings file. A waiver file is a settings file that contains only waivers.
pub fn generate_schema() -> schemars::Schema {
    schemars::schema_for!(SettingsFile)
}

impl Settings {
    /// Reads and checks a settings file.
    pub fn load(source: &YamlSource) -> Result<Self, Diagnostic> {
        let mut file = source.parse::<Option<SettingsFile>>()?.unwrap_or_default();
        let waivers = resolve_waivers(source, &file.waiver_sets, std::mem::take(&mut file.waivers))?;
        file.resolve(waivers).map_err(|error| source.build_diagnostic(error))
    }
}

impl SettingsFile {
    fn resolve(self, waivers: Vec<Waiver>) -> Result<Settings, YamlError> {
        let contexts = parse_each(&self.contexts, parse_context)?;
        for (index, (context, text)) in contexts.iter().zip(self.contexts.iter()).enumerate() {
            if contexts[..index].iter().any(|other| other.id == context.id && other != context) {
                return Err(text.to_error(format!("context {} has two different prefixes", context.id)));
            }
        }
        Ok(Settings {
            dissector: DissectorConfig {
                keys: parse_each(&self.keys, parse_key)?,
                psks: parse_each(&self.psks, parse_psk)?,
                contexts,
                trailer: self.trailer,
                ..DissectorConfig::default()
            },
            declared: self.declare.iter().map(parse_declaration).collect::<Result<_, _>>()?,
            waivers,
            names: self.names.into_iter().map(|(address, name)| (address.value, name)).collect(),
            strict: self.strict,
            min_coverage: self.min_coverage.as_ref().map(parse_ratio).transpose()?,
            expected_nodes: self.expect_nodes.iter().map(|address| address.value).collect(),
            reported_nodes: Vec::new(),
        })
    }
}

fn parse_ratio(text: &Located<String>) -> Result<Ratio, YamlError> {
    text.parse::<Ratio>().map_err(|error| text.to_error(error.to_string()))
}

fn parse_declaration(text: &Located<String>) -> Result<ScopedDeclaration, YamlError> {
    text.parse().map_err(|error| match error {
        ScopeError::InvalidDeclaration(_) => text.to_unknown_name_error("value", ["msf"]),
        ScopeError::InvalidScope => text.to_error(error.to_string()),
    })
}

fn parse_each<T, E: Display>(texts: &[Located<String>], parse: fn(&str) -> Result<T, E>) -> Result<Vec<T>, YamlError> {
    texts.iter().map(|text| parse(text).map_err(|error| text.to_error(error.to_string()))).collect()
}
