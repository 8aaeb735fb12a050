//! The `expect` section of a scenario.

use tests_engine::yaml::{Located, YamlError};
use tests_engine::{Verdict, rules};

use super::context::ScenarioError;
use super::schema::{ExpectationFile, LocatedString};
use super::test_cases::ScenarioTests;
use super::topology::{NodeId, TopologySpec};

pub(crate) struct ExpectedVerdict {
    pub subject: ExpectationSubject,
    pub verdict: Verdict,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum ExpectationSubject {
    Capture,
    Test(String),
    Rule { id: String, node: Option<NodeId> },
}

impl ExpectedVerdict {
    pub(super) fn from_file(
        file: &Located<ExpectationFile>,
        topology: &TopologySpec,
        tests: &ScenarioTests,
    ) -> Result<Self, ScenarioError> {
        let verdict = file.verdict.value;
        if matches!(verdict, Verdict::None | Verdict::Error) {
            return Err(file.verdict.to_error("`verdict` must be `pass`, `warn`, `inconclusive` or `fail`").into());
        }
        let subject = match (&file.test, &file.rule, &file.node) {
            (None, None, None) => ExpectationSubject::Capture,
            (Some(test), None, None) => ExpectationSubject::Test(validate_id("test", test, &tests.list_ids()?)?),
            (None, Some(_), Some(node)) if verdict == Verdict::Pass => {
                let message = "`node` is not allowed with `verdict: pass`, because only a finding has a node";
                return Err(node.to_error(message).into());
            }
            (None, Some(rule), node) => ExpectationSubject::Rule {
                id: validate_id("rule", rule, &rules::list_rules().map(|rule| rule.id).collect::<Vec<_>>())?,
                node: node.as_ref().map(|name| topology.find_node(name)).transpose()?,
            },
            _ => {
                return Err(file
                    .to_error("an expectation has either `test`, or `rule` with an optional `node`")
                    .into());
            }
        };
        Ok(Self { subject, verdict })
    }
}

fn validate_id(kind: &str, id: &LocatedString, known_ids: &[impl AsRef<str>]) -> Result<String, YamlError> {
    if known_ids.iter().any(|known_id| known_id.as_ref() == id.value) {
        return Ok(id.value.clone());
    }
    Err(id.to_unknown_name_error(kind, known_ids))
}
