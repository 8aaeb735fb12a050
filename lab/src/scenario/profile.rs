//! Loads the profile of the reference node.

use std::path::Path;

use peer::{BuiltInProfile, Profile};
use serde_json::{Map, Value};
use tests_engine::yaml::{Diagnostic, YamlError, YamlSource};

use super::context::{LoadContext, ScenarioError};
use super::schema::LocatedString;

/// Returns the built-in profile `name`, or `None` if `name` is a path.
fn find_built_in_profile(name: &LocatedString) -> Result<Option<Profile>, YamlError> {
    match BuiltInProfile::NAMES.into_iter().find(|(candidate, _)| *candidate == name.value) {
        Some((_, built_in)) => Ok(Some(built_in.to_profile())),
        None if name.contains(['/', '.']) => Ok(None),
        None => Err(name.to_unknown_name_error("profile", BuiltInProfile::NAMES.map(|(name, _)| name))),
    }
}

/// Loads the value of `--profile`: the name of a built-in profile, or a path.
pub fn load_profile(name_or_path: &str) -> Result<Profile, Diagnostic> {
    let name = LocatedString { value: name_or_path.to_owned(), span: 0..name_or_path.len() };
    let built_in = find_built_in_profile(&name)
        .map_err(|error| YamlSource::new("--profile", name_or_path).build_diagnostic(error))?;
    built_in.map_or_else(|| parse_profile(&YamlSource::read(Path::new(name_or_path))?), Ok)
}

pub(super) fn resolve_profile(
    name_or_path: &LocatedString,
    context: &LoadContext<'_>,
) -> Result<Profile, ScenarioError> {
    find_built_in_profile(name_or_path)?.map_or_else(|| Ok(parse_profile(&context.read_source(name_or_path)?)?), Ok)
}

/// Takes the keys that `source` omits from its `base`.
pub fn parse_profile(source: &YamlSource) -> Result<Profile, Diagnostic> {
    let (profile, given_keys) = (source.parse::<Profile>()?, source.parse::<Map<String, Value>>()?);
    let values = serde_json::json!(profile);
    override_keys(&profile.base.to_profile(), given_keys.keys().map(|key| (key, &values[key])))
        .map_err(|error| source.build_diagnostic(YamlError::new(0..0, error.to_string())))
}

pub(crate) fn override_keys<'a>(
    profile: &Profile,
    entries: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> serde_json::Result<Profile> {
    let mut merged = serde_json::json!(profile);
    entries.into_iter().for_each(|(key, value)| merged[key] = value.clone());
    serde_json::from_value(merged)
}

/// Whether `source` has a `base` key, which no other kind of file has.
pub fn is_profile(source: &YamlSource) -> bool {
    source.parse::<Map<String, Value>>().is_ok_and(|keys| keys.contains_key("base"))
}

pub fn generate_profile_schema() -> schemars::Schema {
    schemars::schema_for!(Profile)
}
