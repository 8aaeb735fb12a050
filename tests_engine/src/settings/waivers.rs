//! Reads waiver files, and embeds the built-in waiver sets.

use std::path::Path;

use dissector::Address;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::waiver_conditions::parse_condition;
use super::{Scope, Waiver};
use crate::rules;
use crate::test_cases::ProbeSetup;
use crate::text_format::join_with_commas;
use crate::yaml::{Diagnostic, Located, OneOrMany, Version, YamlSource, find_nearest_name};

macro_rules! shipped_waivers {
    ($($stack:literal: [$($protocol:literal),+],)+) => {
        /// The names of the shipped sets of waivers.
        pub const BUILT_IN_WAIVER_SETS: &[&str] = &[$($stack),+];
        /// The path and the text of each file, for each set in `BUILT_IN_WAIVER_SETS`.
        const BUILT_IN_FILES: &[&[(&str, &str)]] = &[$(&[$((
            concat!("waivers/", $stack, "/", $protocol, ".yaml"),
            include_str!(concat!("../../waivers/", $stack, "/", $protocol, ".yaml")),
        )),+]),+];
    };
}
shipped_waivers! {
    "contiki-ng": ["mac", "tsch", "security", "sixp", "rpl", "forwarding", "coap"],
    "openwsn": ["mac", "security", "sixp", "msf", "rpl", "forwarding", "lowpan", "ipv6", "cojp"],
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WaiverFile {
    #[serde(rename = "version")]
    _version: Version,
    waiver_sets: OneOrMany<String>,
    waivers: Vec<WaiverEntry>,
}

/// An accepted finding. It stays in the report, but does not change the verdict.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Waiver")]
pub(super) struct WaiverEntry {
    /// The rule's id, from `slotwise list rules`, or `probe.` and the id of a probe.
    rule: Located<String>,
    /// The node whose findings are waived. If omitted, all findings of the rule are waived.
    #[serde(default, deserialize_with = "reject_empty_value")]
    node: Option<Address>,
    /// The site whose findings are waived. If omitted, the waiver applies to every site.
    #[serde(default, deserialize_with = "reject_empty_value")]
    site: Option<String>,
    /// A condition on the values of a violation, such as `attempt_count <= 8`. If omitted, every violation is waived.
    #[serde(default, deserialize_with = "reject_empty_value")]
    when: Option<Located<String>>,
    /// Why the finding is accepted.
    reason: Located<String>,
}

/// An empty `node`, `site` or `when` would otherwise widen the waiver.
fn reject_empty_value<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    let value = Option::<T>::deserialize(deserializer)?;
    let message = "this key of the waiver has no value; give it one, or remove the key to waive without this limit";
    value.map(Some).ok_or_else(|| serde::de::Error::custom(message))
}

/// Loads the built-in set named `set_or_path` or, if there is none, the file at that path. `@SITE` or `@ADDRESS` after
/// the name limits the waivers.
pub fn load_waivers(set_or_path: &Path) -> Result<Vec<Waiver>, Diagnostic> {
    let text = set_or_path.to_string_lossy();
    let to_diagnostic = |error| Diagnostic::from_message(format!("{text}: {error}"));
    if set_or_path.exists() {
        return load_set_or_file(set_or_path);
    }
    let (name, scope) = Scope::split_suffix(&text).map_err(to_diagnostic)?;
    Ok(restrict_waivers(load_set_or_file(Path::new(name))?, scope.as_ref()))
}

/// Removes the waivers that are limited to another site or node.
fn restrict_waivers(mut waivers: Vec<Waiver>, scope: Option<&Scope>) -> Vec<Waiver> {
    waivers.retain_mut(|waiver| match scope {
        Some(Scope::Site(site)) => waiver.site.get_or_insert_with(|| site.clone()) == site,
        Some(Scope::Node(node)) => waiver.node.get_or_insert(*node) == node,
        None => true,
    });
    waivers
}

fn load_set_or_file(set_or_path: &Path) -> Result<Vec<Waiver>, Diagnostic> {
    let name = set_or_path.to_string_lossy();
    if let Some(waivers) = load_built_in_set(&name) {
        return waivers;
    }
    let source =
        YamlSource::read(set_or_path).map_err(|error| match find_nearest_name(&name, BUILT_IN_WAIVER_SETS) {
            Some(set) if !set_or_path.exists() => {
                Diagnostic::from_message(format!("{error}; did you mean the set `{set}`?"))
            }
            _ => error,
        })?;
    read_waivers(&source)
}

fn read_waivers(source: &YamlSource) -> Result<Vec<Waiver>, Diagnostic> {
    let file = source.parse::<Option<WaiverFile>>()?.unwrap_or_default();
    resolve_waivers(source, &file.waiver_sets, file.waivers)
}

fn load_built_in_set(name: &str) -> Option<Result<Vec<Waiver>, Diagnostic>> {
    let (set, files) =
        BUILT_IN_WAIVER_SETS.iter().zip(BUILT_IN_FILES).find(|(set, _)| set.eq_ignore_ascii_case(name))?;
    let families: Result<Vec<_>, _> =
        files.iter().map(|(name, text)| read_waivers(&YamlSource::new(*name, text))).collect();
    let to_built_in = |waiver| Waiver { is_user_defined: false, set: Some((*set).to_owned()), ..waiver };
    Some(families.map(|families| families.into_iter().flatten().map(to_built_in).collect()))
}

/// `entries` precede `sets` in the result, so that a finding shows the user's reason.
pub(super) fn resolve_waivers(
    source: &YamlSource,
    sets: &[Located<String>],
    entries: Vec<WaiverEntry>,
) -> Result<Vec<Waiver>, Diagnostic> {
    let mut waivers = entries.into_iter().map(|entry| resolve_entry(source, entry)).collect::<Result<Vec<_>, _>>()?;
    for set in sets {
        let build_error = || source.build_diagnostic(set.to_unknown_name_error("waiver set", BUILT_IN_WAIVER_SETS));
        let (name, scope) =
            Scope::split_suffix(set).map_err(|error| source.build_diagnostic(set.to_error(error.to_string())))?;
        waivers.extend(restrict_waivers(load_built_in_set(name).ok_or_else(build_error)??, scope.as_ref()));
    }
    Ok(waivers)
}

fn resolve_entry(source: &YamlSource, entry: WaiverEntry) -> Result<Waiver, Diagnostic> {
    let WaiverEntry { rule, node, site, when, reason } = entry;
    let metadata = rules::find_rule(&rule);
    if metadata.is_none() && !rule.starts_with(ProbeSetup::WAIVER_PREFIX) {
        let error = rule.to_unknown_name_error("rule", rules::list_rules().map(|rule| rule.id));
        return Err(source.build_diagnostic(error));
    }
    if let Some(condition) = &when {
        let metadata = metadata.ok_or_else(|| source.build_diagnostic(condition.to_error("a probe has no values")))?;
        parse_condition(condition, metadata).map_err(|error| {
            let help = match metadata.values {
                [] => format!("{} has no values", metadata.id),
                values => format!(
                    "the values of {} are {}",
                    metadata.id,
                    join_with_commas(values.iter().map(|value| value.name))
                ),
            };
            source.build_nested_diagnostic(condition, error.with_help(help))
        })?;
    }
    if reason.trim().is_empty() {
        return Err(source.build_diagnostic(reason.to_error("a waiver must have a reason")));
    }
    let when = when.map(|condition| condition.value);
    Ok(Waiver {
        rule: rule.value,
        node,
        site,
        when,
        reason: reason.trim().to_owned(),
        is_user_defined: true,
        set: None,
    })
}
