//! The `tests` section of a scenario: test cases with their roles and stimuli.

use std::collections::BTreeMap;

use tests_engine::test_cases::{
    OperatorCommand, PromptKind, Runner, TestPlan, find_built_in_source, list_built_in_tests,
};
use tests_engine::yaml::{Diagnostic, YamlError, YamlSource};
use tests_engine::{Evaluator, Input, Settings};

use super::context::{LoadContext, ScenarioError};
use super::input::{ConsoleInput, Roles};
use super::schema::{LocatedString, TestEntryFile};
use super::timeline::TimelineAction;
use super::topology::{NodeId, TopologySpec};

#[derive(Default)]
pub(crate) struct ScenarioTests {
    plan: TestPlan,
    /// In execution order.
    pub specs: Vec<TestSpec>,
}

pub(crate) struct TestSpec {
    pub id: String,
    pub roles: Roles,
    /// The commands that configure and start the test. A test with a summary has none.
    pub commands: Vec<OperatorCommand>,
    /// Keyed by step label.
    pub stimuli: BTreeMap<String, TimelineAction>,
}

impl ScenarioTests {
    pub(super) fn from_file(
        entries: &[TestEntryFile],
        topology: &TopologySpec,
        context: &LoadContext<'_>,
    ) -> Result<Self, ScenarioError> {
        let mut tests = Self::default();
        for entry in entries {
            let source = load_test_source(&entry.test, context)?;
            let inherited_roles = tests.specs.last().map(|previous| previous.roles.clone()).unwrap_or_default();
            let mut spec = TestSpec::from_file(entry, &source, inherited_roles, topology)?;
            // A test with a summary is never started, so the plan must have its roles and parameters.
            if !matches!(spec.commands.last(), Some(OperatorCommand::Start { .. })) {
                spec.commands.drain(..).for_each(|command| tests.plan.apply_setting(command));
            }
            if tests.specs.iter().any(|previous| previous.id == spec.id) {
                return Err(entry.test.to_error(format!("the test `{}` is already in the scenario", spec.id)).into());
            }
            tests.plan.add_file(&source);
            tests.specs.push(spec);
        }
        Ok(tests)
    }

    /// If the scenario lists no tests, the runner evaluates the built-in tests, as `check` does.
    pub fn create_runner(&self) -> Result<Runner, Diagnostic> {
        Runner::new_driven(&self.plan)
    }

    /// Returns the ids of the tests that the report will contain.
    pub(super) fn list_ids(&self) -> Result<Vec<String>, Diagnostic> {
        Ok(self.create_runner()?.list_tests().map(|test| test.id).collect())
    }
}

fn load_test_source(id_or_path: &LocatedString, context: &LoadContext<'_>) -> Result<YamlSource, ScenarioError> {
    let given_source = context.test_sources.iter().find(|source| source.name() == id_or_path.value);
    match given_source.map_or_else(|| find_built_in_source(id_or_path), |source| Ok((*source).clone())) {
        Ok(source) => Ok(source),
        Err(_) if id_or_path.contains(['/', '.']) => Ok(context.read_source(id_or_path)?),
        Err(_) => {
            Err(id_or_path.to_unknown_name_error("test", list_built_in_tests()?.into_iter().map(|test| test.id)).into())
        }
    }
}

impl TestSpec {
    /// The scenario's line for the step of `prompt`, or else the step's own command.
    #[cfg(target_os = "linux")]
    pub fn find_action(&self, prompt: &tests_engine::test_cases::Prompt) -> Option<TimelineAction> {
        self.stimuli.get(&prompt.step).cloned().or_else(|| {
            let node = *self.roles.get(prompt.actor.as_ref().filter(|_| prompt.is_command)?)?;
            Some(TimelineAction::from_command(ConsoleInput { node, line: prompt.text.clone() }))
        })
    }

    fn from_file(
        file: &TestEntryFile,
        source: &YamlSource,
        inherited_roles: Roles,
        topology: &TopologySpec,
    ) -> Result<Self, ScenarioError> {
        // A temporary runner with only this test validates the role and parameter names.
        let mut plan = TestPlan::default();
        plan.add_file(source);
        let mut evaluator = Evaluator::new(&Settings::default(), Runner::new_driven(&plan)?);
        let (id, is_passive) = evaluator.runner().list_tests().next().map_or_default(|test| (test.id, test.is_passive));
        let mut spec = Self { id, roles: inherited_roles, commands: Vec::new(), stimuli: BTreeMap::new() };
        let mut commands = Vec::new();
        for (role, name) in &file.roles {
            let node = topology.find_node(name)?;
            spec.roles.insert(role.value.clone(), node);
            commands.push((
                role,
                OperatorCommand::Bind { role: role.value.clone(), address: topology.nodes[node].address.into() },
            ));
        }
        for (name, value) in &file.parameters {
            commands.push((name, OperatorCommand::Set { parameter: name.value.clone(), value: value.clone() }));
        }
        for (key, command) in commands {
            if let Some(error) = evaluator.handle_input(Input::Command(&command)).rejection {
                return Err(key.to_error(error.to_string()).into());
            }
            spec.commands.push(command);
        }
        spec.commands.extend((!is_passive).then(|| OperatorCommand::Start { test: Some(spec.id.clone()) }));
        let runner = evaluator.runner();
        if let Some((label, ..)) = runner.prompts().find(|(_, kind, _)| *kind == PromptKind::Verify) {
            let message = format!("step {label} is a `verify` step, which needs an operator; the lab has none");
            return Err(file.test.to_error(message).into());
        }
        for (label, template) in &file.stimuli {
            let node = spec.find_stimulus_node(label, runner)?;
            let input = ConsoleInput::new(node, template, &spec.roles, topology)?;
            spec.stimuli.insert(label.value.clone(), TimelineAction::Input(input));
        }
        Ok(spec)
    }

    /// Returns the node that performs the stimulus step `label`.
    fn find_stimulus_node(&self, label: &LocatedString, runner: &Runner) -> Result<NodeId, YamlError> {
        let (.., role) = (runner.prompts().find(|(step_label, ..)| *step_label == label.value)).ok_or_else(|| {
            label.to_unknown_name_error("stimulus", runner.prompts().map(|(step_label, ..)| step_label))
        })?;
        let role = role.ok_or_else(|| {
            label.to_error("no role performs this step").with_help("add `by` to the step in the test")
        })?;
        let node = self.roles.get(role).copied();
        node.ok_or_else(|| {
            label.to_error(format!("the role `{role}` performs this step, but `roles` has no node for it"))
        })
    }
}
