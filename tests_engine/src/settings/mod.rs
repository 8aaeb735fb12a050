//! The user's network configuration and evaluation options.

mod file;
mod node_selector;
mod parse;
mod ratio;
mod scope;
mod waiver_conditions;
mod waiver_output;
mod waivers;
mod wireshark_keys;

use std::collections::{BTreeMap, BTreeSet};

use dissector::{Address, DissectorConfig};
pub use file::generate_schema;
pub(crate) use node_selector::NodePattern;
pub use node_selector::{NodeSelector, NodeSelectorError};
pub use parse::{
    ContextError, EnumValueError, SecretError, SecretKind, parse_context, parse_enum_value, parse_key, parse_psk,
};
pub use ratio::Ratio;
use schemars::JsonSchema;
pub use scope::{Declaration, Scope, ScopeError, ScopedDeclaration};
use serde::{Deserialize, Serialize};
pub(crate) use waiver_conditions::CompiledConditions;
pub use waiver_output::format_waiver_file;
pub use waivers::{BUILT_IN_WAIVER_SETS, load_waivers};
pub use wireshark_keys::{KeyRowError, KeyTableError, parse_wireshark_keys};

/// The validated result of merging the settings file and the flags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    #[serde(rename = "knowledge")]
    pub dissector: DissectorConfig,
    pub declared: Vec<ScopedDeclaration>,
    pub waivers: Vec<Waiver>,
    /// Names to show beside addresses.
    pub names: BTreeMap<Address, String>,
    /// Whether a violated SHOULD fails.
    pub strict: bool,
    /// The lowest coverage that can pass. `None` selects [`Ratio::DEFAULT_MIN_COVERAGE`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_coverage: Option<Ratio>,
    /// Nodes that must transmit for the capture to pass.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub expected_nodes: BTreeSet<Address>,
    /// If there are any, the report is the conformance statement of these nodes, and omits the other nodes.
    #[serde(skip)]
    pub reported_nodes: Vec<NodeSelector>,
}

/// An accepted finding. It stays in the report, but does not change the verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub rule: String,
    /// The node whose findings are waived. If omitted, all findings of the rule are waived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Address>,
    /// The site whose findings are waived. If omitted, the waiver applies to every site.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// A condition on the values of a violation. If omitted, every violation is waived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    pub reason: String,
    /// Whether the waiver is from a user's file, and not from a built-in set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_user_defined: bool,
    /// The built-in set that contains the waiver. `node` and `site` are then the scope of that set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
}

impl Waiver {
    /// `node` is `None` for a finding about the network. `site` is `None` if its name is unknown.
    pub(crate) fn is_in_scope(&self, node: Option<Address>, site: Option<&str>) -> bool {
        self.node.is_none_or(|waived_node| Some(waived_node) == node)
            && self.site.as_deref().zip(site).is_none_or(|(waived_site, site)| waived_site == site)
    }
}

impl Settings {
    /// Adds the lists of `overlay`. Each single value that it sets replaces the existing one.
    pub fn merge(&mut self, overlay: Self) {
        let Self { dissector, declared, waivers, names, strict, min_coverage, expected_nodes, reported_nodes } =
            overlay;
        self.dissector.merge(dissector);
        self.declared.extend(declared);
        self.waivers.extend(waivers);
        self.names.extend(names);
        self.strict |= strict;
        self.min_coverage = min_coverage.or(self.min_coverage);
        self.expected_nodes.extend(expected_nodes);
        self.reported_nodes.extend(reported_nodes);
    }

    /// The scopes for which `declaration` is made. `None` is every site and node.
    pub(crate) fn list_scopes(&self, declaration: Declaration) -> impl Iterator<Item = Option<&Scope>> {
        self.declared.iter().filter(move |entry| entry.declaration == declaration).map(|entry| entry.scope.as_ref())
    }

    /// Whether `declaration` applies to `node` at `site`. If `node` is `None`, it may apply to any node.
    pub(crate) fn is_declared(&self, declaration: Declaration, site: &str, node: Option<Address>) -> bool {
        self.list_scopes(declaration).any(|scope| match scope {
            None => true,
            Some(Scope::Site(name)) => name == site,
            Some(Scope::Node(address)) => node.is_none_or(|node| node == *address),
        })
    }

    /// The settings for a report that names nothing of a site other than `site`.
    #[must_use]
    pub fn restrict_to_site(&self, site: &str) -> Self {
        let mut settings = Self { expected_nodes: BTreeSet::new(), ..self.clone() };
        settings.declared.retain(|entry| !matches!(&entry.scope, Some(Scope::Site(name)) if name != site));
        settings.waivers.retain(|waiver| waiver.site.as_ref().is_none_or(|name| name == site));
        // An unused waiver would be listed, and may have been written for another site.
        settings.waivers.iter_mut().for_each(|waiver| waiver.is_user_defined &= waiver.site.is_some());
        settings
    }

    /// The site names in the scopes of waivers and declarations.
    pub(crate) fn list_scoped_sites(&self) -> BTreeSet<&str> {
        let declared = self.declared.iter().filter_map(|entry| match &entry.scope {
            Some(Scope::Site(site)) => Some(site.as_str()),
            _ => None,
        });
        declared.chain(self.waivers.iter().filter_map(|waiver| waiver.site.as_deref())).collect()
    }
}
