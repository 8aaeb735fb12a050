//! Validates a test case file and resolves its names.

mod branch;
mod file;
mod step;
mod step_keys;
mod summary;

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use self::file::{CaseFile, StepFile, Text};
use super::ProbeSetup;
use super::case::{Step, Target, Template, TemplatePart, TestCase};
use crate::expression::{Expression, Scope, Type};
use crate::yaml::{Diagnostic, Located, YamlError, YamlSource};
use crate::{Settings, Verdict};

/// The maximum number of steps in a test case.
pub const MAX_STEPS: usize = 500;

/// The maximum value of `repeat`.
pub const MAX_REPEAT: usize = 10_000;

/// The maximum total number of roles, parameters and saved values in a test case.
const MAX_NAMES: usize = 100;

/// The value of a probe's slotframe parameter outside `slotwise probe`.
const DEFAULT_SLOTFRAME: &str = "110ms";

/// The verdicts that `then` and `timeout` accept in addition to step names.
const VERDICT_TARGETS: [(&str, Verdict); 4] = [
    ("pass", Verdict::Pass),
    ("warn", Verdict::Warn),
    ("inconclusive", Verdict::Inconclusive),
    ("fail", Verdict::Fail),
];

type LoadResult<T> = Result<T, Diagnostic>;

/// The JSON Schema of a test case.
pub fn generate_schema() -> schemars::Schema {
    schemars::schema_for!(CaseFile)
}

/// Validates a test case, a settings file or a waiver file. Returns the file type, for display.
pub fn validate_file(source: &YamlSource) -> LoadResult<&'static str> {
    let keys = source.parse::<Option<BTreeMap<String, IgnoredAny>>>()?.unwrap_or_default();
    if keys.is_empty() {
        return Err(Diagnostic::from_message(format!("{} is empty", source.name())));
    }
    if ["id", "title", "roles", "steps"].iter().any(|key| keys.contains_key(*key)) {
        return load(source, &BTreeMap::new()).map(|_| "test case");
    }
    Settings::load(source)?;
    let is_waivers = keys.keys().all(|key| key == "version" || key.starts_with("waiver"));
    Ok(if is_waivers { "waiver file" } else { "settings file" })
}

/// Loads a test case. Entries of `arguments` override the defaults of the parameters with the same names.
pub(super) fn load(source: &YamlSource, arguments: &BTreeMap<String, String>) -> LoadResult<TestCase> {
    let mut file: CaseFile = source.parse()?;
    if let Some(probe) = &file.probe {
        let locate = |name: &str| Located { value: name.to_owned(), span: probe.span.clone() };
        file.roles.0.splice(..0, probe.device.roles().iter().copied().map(locate));
        file.parameters.insert(locate(ProbeSetup::SLOTFRAME_PARAMETER), Some(DEFAULT_SLOTFRAME.to_owned()));
    }
    let scope = Scope { has_packet: true, has_model: true, ..Scope::default() };
    let mut loader =
        Loader { source, test_id: file.id.value.clone(), scope, role_count: file.roles.len(), step_names: Vec::new() };
    if file.id.is_empty()
        || !file.id.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    {
        return Err(loader.build_error(&file.id, "an id must contain only letters, digits, `-`, `_` and `.`"));
    }
    for role in file.roles.iter() {
        loader.check_new_name(role)?;
        loader.scope.variables.push((role.value.clone(), Type::Address));
    }
    for (name, default) in &file.parameters {
        loader.check_new_name(name)?;
        loader.scope.parameters.push((name.value.clone(), arguments.get(&name.value).or(default.as_ref()).cloned()));
    }
    let steps = loader.load_steps(&file.steps)?;
    Ok(TestCase {
        summary: file.summary.as_ref().map(|summary| loader.load_summary(summary, &steps, &file.steps)).transpose()?,
        steps,
        title: file.title.unwrap_or_else(|| file.id.value.clone()),
        id: file.id.value,
        setup: file.setup.trim().to_owned(),
        references: file.references.0.into_iter().map(|reference| reference.value).collect(),
        requires: file.requires.iter().map(|requirement| requirement.value).collect(),
        on_request: file.on_request,
        is_probe: file.probe.is_some(),
        parameters: file.parameters.into_keys().map(|name| name.value).collect(),
        role_count: loader.role_count,
        variables: loader.scope.variables,
    })
}

struct Loader<'a> {
    source: &'a YamlSource,
    test_id: String,
    /// Extended after each step, so that a step can read only the values that earlier steps in the file save.
    scope: Scope,
    role_count: usize,
    step_names: Vec<(String, Target)>,
}

impl Loader<'_> {
    fn load_steps(&mut self, files: &Located<Vec<Located<StepFile>>>) -> LoadResult<Vec<Step>> {
        if !(1..=MAX_STEPS).contains(&files.len()) {
            return Err(self.build_error(files, format!("a test case must have 1 to {MAX_STEPS} steps")));
        }
        self.register_step_names(files)?;
        let mut steps: Vec<Step> = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let default_next =
                if index + 1 < files.len() { Target::Step(index + 1) } else { Target::End(Verdict::Pass) };
            let step = self.load_step(file, index, default_next, steps.last())?;
            steps.push(step);
        }
        match files.iter().zip(find_reachable_steps(&steps)).find(|(_, is_reachable)| !is_reachable) {
            Some((file, _)) => {
                let error = file.to_error("this step is unreachable");
                Err(self.source.build_diagnostic(error.with_help("refer to it in `then` or `timeout`, or remove it")))
            }
            None => Ok(steps),
        }
    }

    fn register_step_names(&mut self, files: &[Located<StepFile>]) -> LoadResult<()> {
        let named = files.iter().enumerate().filter_map(|(index, file)| Some((index, file.name.as_ref()?)));
        for (index, name) in named {
            if VERDICT_TARGETS.iter().any(|(end, _)| *end == name.value) {
                return Err(self.build_error(name, format!("`{}` is a verdict; choose another name", name.value)));
            }
            if self.step_names.iter().any(|(known, _)| *known == name.value) {
                return Err(self.build_error(name, format!("another step already has the name `{}`", name.value)));
            }
            self.step_names.push((name.value.clone(), Target::Step(index)));
        }
        self.step_names.extend(VERDICT_TARGETS.map(|(name, verdict)| (name.to_owned(), Target::End(verdict))));
        Ok(())
    }

    fn build_error<T>(&self, location: &Located<T>, message: impl Into<String>) -> Diagnostic {
        self.source.build_diagnostic(location.to_error(message))
    }

    fn check_new_name(&self, name: &Text) -> LoadResult<()> {
        if self.scope.names().count() >= MAX_NAMES {
            return Err(self.build_error(
                name,
                format!("a test case can have at most {MAX_NAMES} roles, parameters and variables"),
            ));
        }
        self.scope.check_name(name).map_err(|error| self.build_error(name, error.to_string()))
    }

    /// Returns the slot of the variable `name`, allocating it if needed. A slot is reused only for the same type.
    fn allocate_slot(&mut self, name: &Text, value_type: &Type) -> LoadResult<usize> {
        let existing_slot = self.scope.find_variable(name).filter(|slot| *slot >= self.role_count);
        match existing_slot.and_then(|slot| Some((slot, &self.scope.variables.get(slot)?.1))) {
            Some((slot, known)) if known == value_type => Ok(slot),
            Some((_, known)) => {
                Err(self
                    .build_error(name, format!("`{}` is already {known}; it cannot also be {value_type}", name.value)))
            }
            None => {
                self.check_new_name(name)?;
                self.scope.variables.push((name.value.clone(), value_type.clone()));
                Ok(self.scope.variables.len() - 1)
            }
        }
    }

    fn resolve_role(&self, name: &Text) -> LoadResult<usize> {
        self.scope.find_variable(name).filter(|slot| *slot < self.role_count).ok_or_else(|| {
            let error = name.to_unknown_name_error("role", self.scope.names().take(self.role_count));
            let is_address = name.parse::<dissector::Address>().is_ok();
            self.source.build_diagnostic(match error.help {
                _ if is_address => error.with_help("write a role name here, and set its address with `--role`"),
                None => error.with_help("add it to `roles`"),
                Some(_) => error,
            })
        })
    }

    fn resolve_target(&self, name: &Text) -> LoadResult<Target> {
        let found = self.step_names.iter().find(|(known, _)| *known == name.value);
        let unknown_step = || {
            self.source
                .build_diagnostic(name.to_unknown_name_error("step", self.step_names.iter().map(|(known, _)| known)))
        };
        found.map(|(_, target)| *target).ok_or_else(unknown_step)
    }

    fn parse_expression(&self, text: &Text, expected: Option<&Type>) -> LoadResult<Expression> {
        Expression::parse_typed(text, &self.scope, expected)
            .map_err(|error| self.source.build_nested_diagnostic(text, error))
    }

    /// Parses `{name}` placeholders. Braces around anything other than an identifier are literal text.
    fn parse_template(&self, text: &Text) -> LoadResult<Template> {
        let mut parts = Vec::new();
        let mut offset = 0;
        for (open_index, _) in text.match_indices('{') {
            let Some((name, _)) =
                text[open_index + 1..].split_once(|character: char| !character.is_alphanumeric() && character != '_')
            else {
                continue;
            };
            let close_index = open_index + 1 + name.len();
            if !name.starts_with(char::is_alphabetic) || !text[close_index..].starts_with('}') {
                continue;
            }
            parts.push(TemplatePart::Text(text[offset..open_index].to_owned()));
            parts.push(match (self.scope.find_variable(name), self.scope.find_parameter(name)) {
                (Some(slot), _) => TemplatePart::Variable(slot),
                (_, Some(value)) => TemplatePart::Text(value.unwrap_or("any").to_owned()),
                _ => {
                    let error = YamlError::unknown_name(
                        open_index + 1..close_index,
                        "role or parameter",
                        name,
                        self.scope.names(),
                    );
                    return Err(self.source.build_nested_diagnostic(text, error));
                }
            });
            offset = close_index + 1;
        }
        parts.push(TemplatePart::Text(text[offset..].trim_end().to_owned()));
        Ok(Template(parts))
    }
}

/// Returns, for each step, whether it is reachable from the first step.
fn find_reachable_steps(steps: &[Step]) -> Vec<bool> {
    let mut reachable = vec![false; steps.len()];
    let mut pending = vec![Target::Step(0)];
    while let Some(target) = pending.pop() {
        if let Target::Step(index) = target
            && let Some((step, is_reachable @ false)) = steps.get(index).zip(reachable.get_mut(index))
        {
            *is_reachable = true;
            pending.extend(step.successors());
        }
    }
    reachable
}
