//! The tests to run, with their roles and parameters.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::case::TestCase;
use super::load::load;
use super::suites::{self, find_built_in_source};
use super::{OperatorCommand, RoleError, TestState, TestStatus};
use crate::settings::{NodePattern, NodeSelector};
use crate::yaml::{Diagnostic, YamlError, YamlSource};
use crate::{Settings, Verdict};

/// The configuration of a [`super::Runner`]. It contains the text of each test file, so it can be stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestPlan {
    /// If empty, every built-in test is loaded.
    tests: Vec<TestRequest>,
    /// Whether the built-in tests are also loaded if `tests` has only files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub includes_built_in_tests: bool,
    pub roles: BTreeMap<String, NodeSelector>,
    pub parameters: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TestRequest {
    BuiltIn(String),
    File { name: String, text: String },
}

/// A test case and its source, from which it is reloaded when parameters change.
pub(super) struct Test {
    pub source: YamlSource,
    pub case: TestCase,
    /// Whether the user named the test, so that it must complete.
    pub is_requested: bool,
}

impl TestPlan {
    /// Requests a built-in test. An unknown `id` is rejected when the runner is built.
    pub fn add_built_in(&mut self, id: &str) {
        self.add_request(TestRequest::BuiltIn(id.to_owned()));
    }

    /// Requests the test case in `source`.
    pub fn add_file(&mut self, source: &YamlSource) {
        self.add_request(TestRequest::File { name: source.name().to_owned(), text: source.text().to_owned() });
    }

    fn add_request(&mut self, test: TestRequest) {
        if !self.tests.contains(&test) {
            self.tests.push(test);
        }
    }

    /// Adds the role of a `bind` command, or the parameter of a `set` command.
    pub fn apply_setting(&mut self, command: OperatorCommand) {
        match command {
            OperatorCommand::Bind { role, address } => _ = self.roles.insert(role, address),
            OperatorCommand::Set { parameter, value } => _ = self.parameters.insert(parameter, value),
            _ => {}
        }
    }

    /// Replaces the names of nodes in `roles` by their addresses.
    pub fn resolve_names(&mut self, settings: &Settings) -> Result<(), RoleError> {
        for (role, selector) in &mut self.roles {
            let pattern = selector.to_pattern(&settings.names);
            if let NodePattern::Address(address) =
                pattern.map_err(|cause| RoleError::Unresolved { role: role.clone(), cause })?
            {
                *selector = address.into();
            }
        }
        Ok(())
    }

    pub(super) fn load(&self) -> Result<Vec<Test>, Diagnostic> {
        let sources = self.tests.iter().map(TestRequest::source).collect::<Result<Vec<_>, _>>()?;
        let mut tests: Vec<Test> = Vec::new();
        for source in sources {
            let case = load(&source, &self.parameters)?;
            if let Some(duplicate) = tests.iter().find(|duplicate| duplicate.case.id == case.id) {
                let (first, second) = (duplicate.source.name(), source.name());
                return Err(Diagnostic::from_message(format!("{first} and {second} both have the id `{}`", case.id)));
            }
            tests.push(Test { source, case, is_requested: true });
        }
        let has_only_files = self.tests.iter().all(|test| matches!(test, TestRequest::File { .. }));
        if self.tests.is_empty() || (self.includes_built_in_tests && has_only_files) {
            for source in suites::list_sources() {
                let case = load(&source, &self.parameters)?;
                if tests.iter().all(|test| test.case.id != case.id) {
                    tests.push(Test { source, case, is_requested: false });
                }
            }
        }
        let addresses = self
            .roles
            .iter()
            .filter_map(|(role, node)| Some((role.clone(), node.resolve_address(&BTreeMap::new(), []).ok()?)));
        let addresses = addresses.collect();
        let distinct = tests.iter().try_for_each(|test| test.case.check_distinct_roles(&addresses));
        distinct.map_err(|error| Diagnostic::from_message(error.to_string()))?;
        let roles = self.roles.keys().map(|role| check_role(&tests, role));
        let parameters = self.parameters.keys().map(|parameter| check_parameter(&tests, parameter));
        let checked = roles.chain(parameters).collect::<Result<(), _>>();
        checked.map_err(|error| Diagnostic::from_message(error.to_string()))?;
        Ok(tests)
    }
}

impl Test {
    pub fn to_status(&self, state: TestState, verdict: Verdict) -> TestStatus {
        let case = &self.case;
        TestStatus {
            id: case.id.clone(),
            title: case.title.clone(),
            setup: case.setup.clone(),
            references: case.references.clone(),
            roles: case.roles().map(str::to_owned).collect(),
            state,
            verdict,
            requested: self.is_requested,
            is_passive: case.summary.is_some(),
        }
    }
}

impl TestRequest {
    fn source(&self) -> Result<YamlSource, Diagnostic> {
        match self {
            Self::BuiltIn(id) => find_built_in_source(id),
            Self::File { name, text } => Ok(YamlSource::new(name, text)),
        }
    }
}

pub(super) fn check_role(tests: &[Test], role: &str) -> Result<(), YamlError> {
    check_name_is_known("role", role, tests.iter().flat_map(|test| test.case.roles()).collect())
}

pub(super) fn check_parameter(tests: &[Test], parameter: &str) -> Result<(), YamlError> {
    let known = tests.iter().flat_map(|test| &test.case.parameters).map(String::as_str);
    check_name_is_known("parameter", parameter, known.collect())
}

fn check_name_is_known(category: &str, name: &str, known: BTreeSet<&str>) -> Result<(), YamlError> {
    if known.contains(name) { Ok(()) } else { Err(YamlError::unknown_name(0..0, category, name, known)) }
}
