//! Resolves one step.

use super::file::{Conclusion, StepFile, Text};
use super::{LoadResult, Loader, MAX_REPEAT, step_keys};
use crate::Verdict;
use crate::expression::{KindSet, Type};
use crate::test_cases::PromptKind;
use crate::test_cases::case::{Action, Branch, Expect, Selector, Step, StepTimeout, Target, Template, TemplatePart};
use crate::yaml::{Located, YamlDuration};

impl Loader<'_> {
    pub(super) fn load_step(
        &mut self,
        file: &Located<StepFile>,
        index: usize,
        default_next: Target,
        previous: Option<&Step>,
    ) -> LoadResult<Step> {
        step_keys::check_step(file).map_err(|error| self.source.build_diagnostic(error))?;
        let next = file.then.as_ref().map_or(Ok(default_next), |name| self.resolve_target(name))?;
        let prompt_text = file.stimulus.as_ref().or(file.perform.as_ref()).or(file.verify.as_ref());
        let source_text = prompt_text.or(file.description.as_ref());
        let text = source_text.map(|text| self.parse_template(text)).transpose()?;
        let action = if prompt_text.is_some() {
            let kind = if file.verify.is_some() { PromptKind::Verify } else { PromptKind::Stimulus };
            Action::Prompt { kind, actor: self.resolve_actor(file, text.as_ref())?, is_command: file.perform.is_some() }
        } else if let Some(never) = &file.never {
            let window = file.r#for.as_ref().map(|window| self.parse_duration(window)).transpose()?;
            Action::Never { selector: self.load_selector(file, Some(never))?, window }
        } else if let Some(wait) = &file.wait {
            self.load_wait(file, wait)?
        } else if let Some(conclusion) = &file.verdict {
            Action::Conclude(conclusion.value.into())
        } else {
            let previous = previous.filter(|previous| previous.next == Target::Step(index));
            Action::Expect(self.load_expect(file, next, previous)?)
        };
        Ok(Step {
            label: file.name.as_ref().map_or_else(|| (index + 1).to_string(), |name| name.value.clone()),
            text: text.unwrap_or_else(|| Template(vec![TemplatePart::Text(self.describe_action(&action))])),
            action,
            next,
        })
    }

    fn resolve_actor(&self, file: &StepFile, text: Option<&Template>) -> LoadResult<Option<usize>> {
        if let Some(role) = &file.by {
            return self.resolve_role(role).map(Some);
        }
        if let Some(command) = &file.perform {
            return (self.role_count > 0)
                .then_some(Some(0))
                .ok_or_else(|| self.build_error(command, "`perform` requires a role"));
        }
        Ok(text.into_iter().flat_map(|text| &text.0).find_map(|part| match part {
            TemplatePart::Variable(slot) if *slot < self.role_count => Some(*slot),
            _ => None,
        }))
    }

    fn load_expect(&mut self, file: &StepFile, next: Target, previous: Option<&Step>) -> LoadResult<Expect> {
        let repeat = file.repeat.as_ref().map_or(Ok(1), |count| self.parse_repeat_count(count))?;
        let mut branches = Vec::new();
        match &file.first_of {
            None => branches.push(self.load_branch(file, next)?),
            Some(files) if files.is_empty() => {
                return Err(self.build_error(files, "`first_of` requires at least one branch"));
            }
            Some(files) => {
                for file in files.iter() {
                    step_keys::check_branch(file).map_err(|error| self.source.build_diagnostic(error))?;
                    let next = file.then.as_ref().map_or(Ok(next), |name| self.resolve_target(name))?;
                    branches.push(self.load_branch(file, next)?);
                }
            }
        }
        let preceding_branch = previous.and_then(find_single_branch).filter(|previous| {
            previous.saved_slots().any(|slot| branches.iter().any(|branch: &Branch| branch.reads_slot(slot)))
        });
        let selectors = branches.iter().chain(preceding_branch).map(|branch| &branch.selector);
        let kinds = selectors.fold(KindSet::default(), |kinds, selector| kinds | selector.condition.kinds());
        let reads_saved_value = |branch: &Branch| {
            branch.selector.condition.dependencies.variables.iter().any(|slot| *slot >= self.role_count)
        };
        Ok(Expect {
            follows_previous: preceding_branch.is_some(),
            is_paired: repeat == 1 && branches.iter().any(reads_saved_value),
            kinds,
            branches,
            repeat,
            timeout: self.load_timeout(file)?,
        })
    }

    fn load_wait(&mut self, file: &StepFile, text: &Text) -> LoadResult<Action> {
        if let Ok(duration) = self.parse_duration(text) {
            let is_required = file.required.as_ref().is_none_or(|required| required.value);
            return match file.within.as_ref().or(file.timeout.as_ref()) {
                Some(limit) => {
                    Err(self.build_error(limit, "`wait` with a duration does not accept `within` or `timeout`"))
                }
                None => Ok(Action::Sleep { duration, is_required }),
            };
        }
        let timeout = self.load_timeout(file)?;
        self.scope.has_packet = false;
        let condition = self.parse_expression(text, None);
        self.scope.has_packet = true;
        match condition? {
            condition if *condition.value_type() == Type::Bool => Ok(Action::Until { condition, timeout }),
            _ => Err(self.build_error(text, "expected a duration with a unit, such as 30s, or a condition")),
        }
    }

    fn load_timeout(&self, file: &StepFile) -> LoadResult<StepTimeout> {
        let required = file.required.as_ref().filter(|required| required.value);
        let timeout = StepTimeout {
            limit: file.within.as_ref().map(|limit| self.parse_duration(limit)).transpose()?,
            is_required: required.is_some(),
            target: file.timeout.as_ref().map(|name| self.resolve_target(name)).transpose()?,
        };
        match (timeout.limit, required, &file.timeout) {
            (_, Some(required), Some(_)) => Err(self.build_error(required, "use `required` or `timeout`, not both")),
            (None, Some(required), _) => Err(self.build_error(required, "`required` needs a time limit: add `within`")),
            (None, _, Some(target)) => Err(self.build_error(target, "`timeout` needs a time limit: add `within`")),
            _ => Ok(timeout),
        }
    }

    /// Parses a duration literal, or a constant expression over parameters. A number without a unit is rejected.
    fn parse_duration(&self, text: &Text) -> LoadResult<YamlDuration> {
        let micros = match text.parse::<YamlDuration>() {
            Ok(duration) => Some(duration.as_micros()),
            Err(error)
                if text.starts_with(|character: char| character.is_ascii_digit())
                    && !text.contains(['*', '/', '+']) =>
            {
                return Err(self.build_error(text, error.to_string()));
            }
            Err(_) => {
                let computed = self.parse_expression(text, None)?;
                computed.constant_value().filter(|_| *computed.value_type() == Type::Duration)
            }
        };
        let duration = micros.filter(|micros| *micros > 0).map(YamlDuration::from_micros);
        duration.ok_or_else(|| {
            self.build_error(text, "expected a constant duration greater than zero, with a unit, such as 30s")
        })
    }

    fn parse_repeat_count(&self, text: &Text) -> LoadResult<usize> {
        let count = self
            .parse_expression(text, Some(&Type::Number))?
            .constant_value()
            .and_then(|count| usize::try_from(count).ok());
        let count = count.filter(|count| (1..=MAX_REPEAT).contains(count));
        count.ok_or_else(|| self.build_error(text, format!("`repeat` must be a constant from 1 to {MAX_REPEAT}")))
    }

    /// The default description of a step.
    fn describe_action(&self, action: &Action) -> String {
        match action {
            Action::Prompt { .. } => String::new(),
            Action::Expect(Expect { branches, repeat, .. }) => {
                let selections: Vec<_> =
                    branches.iter().map(|branch| self.describe_selector(&branch.selector)).collect();
                let times = if *repeat > 1 { format!("{repeat} times ") } else { String::new() };
                format!("expect {times}{}", selections.join(", or "))
            }
            Action::Never { selector, .. } => format!("never {}", self.describe_selector(selector)),
            Action::Sleep { duration, .. } => format!("wait {duration}"),
            Action::Until { condition, .. } => format!("wait until {}", condition.text()),
            Action::Conclude(verdict) => format!("end with {verdict}"),
        }
    }

    fn describe_selector(&self, selector: &Selector) -> String {
        let format_role = |preposition, slot: Option<usize>| {
            let variable = slot.and_then(|slot| self.scope.variables.get(slot));
            variable.map(|(name, _)| format!(" {preposition} {name}")).unwrap_or_default()
        };
        let condition = if selector.condition.text() == "true" { "a packet" } else { selector.condition.text() };
        let schema = if selector.schema.is_some() { " that matches the schema" } else { "" };
        format!("{condition}{schema}{}{}", format_role("from", selector.from), format_role("to", selector.to))
    }
}

/// Returns the branch of a step that has exactly one branch and no repetition.
fn find_single_branch(step: &Step) -> Option<&Branch> {
    match &step.action {
        Action::Expect(Expect { branches, repeat: 1, .. }) if branches.len() == 1 => branches.first(),
        _ => None,
    }
}

impl From<Conclusion> for Verdict {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Pass => Self::Pass,
            Conclusion::Warn => Self::Warn,
            Conclusion::Inconclusive => Self::Inconclusive,
            Conclusion::Fail => Self::Fail,
        }
    }
}
