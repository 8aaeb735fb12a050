//! The keys that each step action accepts.

use super::file::StepFile;
use crate::yaml::{Located, YamlError};

const COMMON_KEYS: &[&str] = &["name", "description"];
const SELECTION_KEYS: &[&str] = &["from", "to", "schema", "retransmissions"];
const EVALUATION_KEYS: &[&str] =
    &["bind", "assert", "should", "holds", "unbroken", "violates", "persistent", "save", "let"];
const TIMEOUT_KEYS: &[&str] = &["within", "required", "timeout"];
const NEXT_STEP_KEYS: &[&str] = &["then"];

type KeyGroups = &'static [&'static [&'static str]];

const ACTIONS: [(&str, KeyGroups); 8] = [
    ("stimulus", &[COMMON_KEYS, NEXT_STEP_KEYS, &["by"]]),
    ("perform", &[COMMON_KEYS, NEXT_STEP_KEYS, &["by"]]),
    ("expect", &[COMMON_KEYS, NEXT_STEP_KEYS, SELECTION_KEYS, EVALUATION_KEYS, TIMEOUT_KEYS, &["repeat"]]),
    ("first_of", &[COMMON_KEYS, NEXT_STEP_KEYS, TIMEOUT_KEYS]),
    ("never", &[COMMON_KEYS, NEXT_STEP_KEYS, SELECTION_KEYS, &["for"]]),
    ("wait", &[COMMON_KEYS, NEXT_STEP_KEYS, TIMEOUT_KEYS]),
    ("verify", &[COMMON_KEYS, NEXT_STEP_KEYS, &["by"]]),
    ("verdict", &[COMMON_KEYS]),
];

/// Checks that `step` has exactly one action, and only options of that action.
pub(super) fn check_step(step: &Located<StepFile>) -> Result<(), YamlError> {
    check_keys(step, &ACTIONS, "a step")
}

pub(super) fn check_branch(branch: &Located<StepFile>) -> Result<(), YamlError> {
    check_keys(branch, &[("expect", &[NEXT_STEP_KEYS, SELECTION_KEYS, EVALUATION_KEYS])], "a branch")
}

/// A step with selection keys but no action, such as a step with only `schema`, is an `expect`.
fn check_keys(step: &Located<StepFile>, actions: &[(&str, KeyGroups)], description: &str) -> Result<(), YamlError> {
    let keys = step.keys();
    let has_selection_key = keys.iter().any(|(key, _)| SELECTION_KEYS.contains(key));
    let find_action = |name: &str| actions.iter().find(|(action, _)| *action == name);
    let found =
        keys.iter().find_map(|(key, _)| find_action(key)).or(find_action("expect").filter(|_| has_selection_key));
    let Some((action, options)) = found else {
        let names: Vec<_> = actions.iter().map(|(action, _)| format!("`{action}`")).collect();
        return Err(step
            .to_error(format!("{description} must have an action"))
            .with_help(format!("choose from {}", names.join(", "))));
    };
    let is_allowed = |key: &str| key == *action || options.iter().any(|group| group.contains(&key));
    let Some((key, span)) = keys.into_iter().find(|(key, _)| !is_allowed(key)) else { return Ok(()) };
    let help = match (*action, key) {
        _ if find_action(key).is_some() => format!("start a new step, with `- {key}:`"),
        ("never", "within") => "write `for`".to_owned(),
        ("expect" | "first_of" | "wait", "for") => "write `within`".to_owned(),
        _ => format!("{description} with `{action}` accepts {}", options.concat().join(", ")),
    };
    Err(YamlError::new(span, format!("`{key}` is not allowed with `{action}` in {description}")).with_help(help))
}
