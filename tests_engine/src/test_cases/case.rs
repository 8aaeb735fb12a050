//! A validated test case, with every name resolved to an index.

use std::collections::BTreeMap;
use std::sync::Arc;

use dissector::Address;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{PromptKind, RoleError, UnmetRequirement};
use crate::expression::{Expression, KindSet, Type};
use crate::findings::{Level, RuleMetadata, Stimulus};
use crate::settings::Declaration;
use crate::yaml::YamlDuration;
use crate::{Settings, Verdict};

#[derive(Clone)]
pub(super) struct TestCase {
    pub id: String,
    pub title: String,
    pub setup: String,
    pub references: Vec<String>,
    pub requires: Vec<Requirement>,
    pub on_request: bool,
    pub is_probe: bool,
    pub parameters: Vec<String>,
    /// The roles, followed by the values that steps save. A slot is an index into this list.
    pub variables: Vec<(String, Type)>,
    pub role_count: usize,
    pub steps: Vec<Step>,
    pub summary: Option<Summary>,
}

/// Assertions over all exchanges of one node, or of one network.
#[derive(Clone)]
pub(super) struct Summary {
    /// The role by which the exchanges are grouped.
    pub role: Option<usize>,
    /// Selects the nodes that must satisfy the assertions, even if they have no exchange.
    pub node_condition: Option<Expression>,
    /// The slots of the saved numbers. The assertions read each as a list with one item for each exchange.
    pub series: Vec<usize>,
    /// They read the role, then [`Summary::VALUES`], then `series`.
    pub assertions: Vec<(Level, Expression)>,
}

impl Summary {
    pub const VALUES: [&str; 4] = ["exchanges", "completed", "longest_gap", "intervals"];
}

/// A condition that the network must satisfy for the test to apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Requirement {
    /// The network runs TSCH.
    Tsch,
    /// The network runs TSCH, and the settings declare MSF.
    Msf,
}

#[derive(Clone)]
pub(super) struct Step {
    /// The step's name, or its 1-based position.
    pub label: String,
    pub text: Template,
    pub action: Action,
    pub next: Target,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Step(usize),
    End(Verdict),
}

#[derive(Clone)]
pub(super) enum Action {
    Prompt { kind: PromptKind, actor: Option<usize>, is_command: bool },
    Expect(Expect),
    Never { selector: Selector, window: Option<YamlDuration> },
    Sleep { duration: YamlDuration, is_required: bool },
    Until { condition: Expression, timeout: StepTimeout },
    Conclude(Verdict),
}

/// An `expect` has one branch, and a `first_of` several.
#[derive(Clone)]
pub(super) struct Expect {
    pub branches: Vec<Branch>,
    pub repeat: usize,
    pub timeout: StepTimeout,
    /// Whether the step reads a value saved by the previous step. If so, a newer match of the previous step replaces
    /// the older one.
    pub follows_previous: bool,
    /// Whether the step selects its packet by a saved value, so that several exchanges of the same nodes can wait.
    pub is_paired: bool,
    /// The packet kinds that this step can select, plus those of the previous step if `follows_previous`.
    pub kinds: KindSet,
}

/// The `within`, `required` and `timeout` options of a step.
#[derive(Clone, Copy)]
pub(super) struct StepTimeout {
    pub limit: Option<YamlDuration>,
    pub is_required: bool,
    pub target: Option<Target>,
}

#[derive(Clone)]
pub(super) struct Branch {
    pub selector: Selector,
    pub assertions: Vec<(Level, Expression)>,
    pub rule_assertions: Vec<RuleAssertion>,
    pub stimulus: Option<StepStimulus>,
    /// The slot in which `save` stores the packet.
    pub save: Option<usize>,
    pub values: Vec<(usize, Expression)>,
    pub next: Target,
}

#[derive(Clone)]
pub(super) struct Selector {
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub bindings: Vec<(usize, Expression)>,
    pub condition: Expression,
    pub schema: Option<Arc<jsonschema::Validator>>,
    pub retransmissions: bool,
}

/// The `violates` and `persistent` options of a step.
#[derive(Clone)]
pub(super) struct StepStimulus {
    pub stimulus: Arc<Stimulus>,
    pub is_persistent: bool,
}

/// One entry of `holds` or `unbroken`, with the rules that match its pattern.
#[derive(Clone)]
pub(super) struct RuleAssertion {
    pub name: String,
    pub rules: Vec<&'static RuleMetadata>,
    /// Whether at least one of `rules` must be exercised. True for `holds`.
    pub must_be_exercised: bool,
}

/// Text with `{name}` placeholders.
#[derive(Clone, Default)]
pub(super) struct Template(pub Vec<TemplatePart>);

#[derive(Clone)]
pub(super) enum TemplatePart {
    Text(String),
    Variable(usize),
}

impl TestCase {
    pub fn roles(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().take(self.role_count).map(|(name, _)| name.as_str())
    }

    pub fn variable_name(&self, slot: usize) -> &str {
        self.variables.get(slot).map_or("", |(name, _)| name)
    }

    pub fn rule_assertions(&self) -> impl Iterator<Item = &RuleAssertion> {
        self.steps.iter().flat_map(Step::branches).flat_map(|branch| &branch.rule_assertions)
    }

    pub fn check_requirements(&self, settings: &Settings) -> Result<(), UnmetRequirement> {
        let is_unmet =
            self.requires.contains(&Requirement::Msf) && settings.list_scopes(Declaration::Msf).next().is_none();
        if is_unmet { Err(UnmetRequirement::MsfNotDeclared) } else { Ok(()) }
    }

    /// `roles` can include the roles of other tests.
    pub fn check_distinct_roles(&self, roles: &BTreeMap<String, Address>) -> Result<(), RoleError> {
        let mut role_by_address = BTreeMap::new();
        for (role, address) in self.roles().filter_map(|role| Some((role, *roles.get(role)?))) {
            if let Some(first) = role_by_address.insert(address, role) {
                let (test_id, first, second) = (self.id.clone(), first.to_owned(), role.to_owned());
                return Err(RoleError::SharedNode { test_id, first, second, address });
            }
        }
        Ok(())
    }
}

impl Step {
    pub fn branches(&self) -> &[Branch] {
        if let Action::Expect(expect) = &self.action { &expect.branches } else { &[] }
    }

    /// The packet kinds that the step must receive.
    pub fn kinds(&self) -> KindSet {
        match &self.action {
            Action::Expect(expect) => expect.kinds,
            Action::Never { .. } | Action::Until { .. } => KindSet::ALL,
            _ => KindSet::NONE,
        }
    }

    pub fn timeout(&self) -> Option<StepTimeout> {
        match self.action {
            Action::Expect(Expect { timeout, .. }) | Action::Until { timeout, .. } => Some(timeout),
            _ => None,
        }
    }

    fn selectors(&self) -> impl Iterator<Item = &Selector> {
        let never_selector = if let Action::Never { selector, .. } = &self.action { Some(selector) } else { None };
        self.branches().iter().map(|branch| &branch.selector).chain(never_selector)
    }

    /// The slots that the step's selectors and conditions read or bind.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        let wait_condition = if let Action::Until { condition, .. } = &self.action { Some(condition) } else { None };
        let conditions = self.selectors().map(|selector| &selector.condition).chain(wait_condition);
        let read_slots = conditions.flat_map(|condition| condition.dependencies.variables.iter().copied());
        self.selectors().flat_map(Selector::roles).chain(read_slots)
    }

    pub fn can_bind(&self, role: usize) -> bool {
        self.selectors().flat_map(Selector::roles).any(|slot| slot == role)
    }

    /// The targets that can follow this step.
    pub fn successors(&self) -> Vec<Target> {
        let mut successors = match &self.action {
            Action::Expect(expect) => expect.branches.iter().map(|branch| branch.next).collect(),
            Action::Conclude(_) => Vec::new(),
            _ => vec![self.next],
        };
        successors.extend(self.timeout().and_then(|timeout| timeout.target));
        successors
    }
}

impl Branch {
    pub fn saved_slots(&self) -> impl Iterator<Item = usize> {
        self.save.into_iter().chain(self.values.iter().map(|(slot, _)| *slot))
    }

    pub fn reads_slot(&self, slot: usize) -> bool {
        let assertions = self.assertions.iter().map(|(_, assertion)| assertion);
        assertions.chain([&self.selector.condition]).any(|expression| expression.dependencies.variables.contains(&slot))
    }
}

impl Selector {
    fn roles(&self) -> impl Iterator<Item = usize> {
        self.from.into_iter().chain(self.to).chain(self.bindings.iter().map(|(role, _)| *role))
    }
}

impl StepTimeout {
    /// Whether expiry fails the test or takes a branch. A newer request must not extend such a deadline.
    pub fn is_hard_deadline(&self) -> bool {
        self.is_required || self.target.is_some()
    }
}
