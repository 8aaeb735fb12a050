//! The YAML format of a test case. The doc comments here are the descriptions in the published schema.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::test_cases::ProbeSetup;
use crate::test_cases::case::Requirement;
use crate::yaml::{Located, OneOrMany, Version};

pub(super) type Text = Located<String>;

/// A sequence of steps that is evaluated on a capture or in a live session.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Slotwise test case")]
pub(super) struct CaseFile {
    /// The version of this format.
    #[serde(default, rename = "version")]
    _version: Version,
    /// The id of the test in reports: letters, digits, `-`, `_` and `.`.
    pub id: Text,
    /// What the test checks, in one line.
    pub title: Option<String>,
    /// The devices and configuration that the test needs.
    #[serde(default)]
    pub setup: String,
    /// The clauses that the test checks, and related test descriptions.
    #[serde(default)]
    pub references: OneOrMany<String>,
    /// Conditions that the network must satisfy for the test to apply.
    #[serde(default)]
    pub requires: OneOrMany<Requirement>,
    /// If true, a built-in test runs only when it is requested, because it is valid only after its stimulus.
    #[serde(default)]
    pub on_request: bool,
    /// The nodes in the test. Each role is bound by `--role`, or by the first matching packet.
    #[serde(default)]
    pub roles: OneOrMany<String>,
    /// Parameters and their defaults, which `--param` overrides. A parameter without a value is absent.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Option<Scalar>>")]
    pub parameters: BTreeMap<Text, Option<String>>,
    /// Makes the test case a probe.
    pub probe: Option<Located<ProbeSetup>>,
    pub steps: Located<Vec<Located<StepFile>>>,
    /// Assertions over all exchanges, which are evaluated when the capture ends.
    pub summary: Option<Located<SummaryFile>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Summary")]
pub(super) struct SummaryFile {
    /// The role for each of whose nodes the assertions are evaluated. If omitted, they cover the whole network.
    pub each: Option<Text>,
    /// A condition on the role of `each`. Every node for which it is true is evaluated, even without an exchange.
    #[schemars(with = "Option<Scalar>")]
    pub r#where: Option<Text>,
    /// Expressions over `exchanges`, `completed`, `intervals`, `longest_gap` and the lists of the saved numbers.
    pub assert: OneOrMany<String>,
    /// Like `assert`, but a false expression gives a warning.
    pub should: OneOrMany<String>,
}

/// One of `stimulus`, `perform`, `expect`, `first_of`, `never`, `wait`, `verify` and `verdict`, with its options.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Step")]
pub(super) struct StepFile {
    /// The name by which `then` and `timeout` refer to this step.
    pub name: Option<Text>,
    /// The description in the report. `{name}` is replaced by a role, a parameter or a saved value.
    pub description: Option<Text>,
    /// Asks the operator to perform an action. Offline, the action is assumed to be done.
    pub stimulus: Option<Text>,
    /// A stimulus that is a console command of a node. The lab enters it; otherwise the operator must.
    pub perform: Option<Text>,
    /// Asks the operator a question. The answer no fails the test. Offline, the step is not evaluated.
    pub verify: Option<Text>,
    /// The role that must act. The default is the first role in the text, or for `perform` the first role of the test.
    pub by: Option<Text>,
    /// Waits for a packet for which this expression is true.
    #[schemars(with = "Option<Scalar>")]
    pub expect: Option<Text>,
    /// Waits for the first packet that matches one of these `expect` branches.
    pub first_of: Option<Located<Vec<Located<StepFile>>>>,
    /// Fails on a packet for which this expression is true.
    #[schemars(with = "Option<Scalar>")]
    pub never: Option<Text>,
    /// Waits for a duration, or until a condition on the network model is true.
    pub wait: Option<Text>,
    /// Ends the test.
    pub verdict: Option<Located<Conclusion>>,
    /// The role that sends the packet on this hop.
    pub from: Option<Text>,
    /// The role that receives the packet on this hop.
    pub to: Option<Text>,
    /// Roles, each with an expression for the address that it must have.
    pub bind: Option<Located<BTreeMap<Text, Text>>>,
    /// A JSON Schema that the packet's JSON must satisfy.
    pub schema: Option<Located<serde_json::Value>>,
    /// Whether retransmissions are also selected.
    pub retransmissions: Option<Located<bool>>,
    /// The timeout in capture time, such as `30s`.
    pub within: Option<Text>,
    /// How long `never` checks packets. The default is until the capture ends.
    pub r#for: Option<Text>,
    /// Whether a timeout fails the test. It fails only if the capture proves that there was no sniffer loss.
    pub required: Option<Located<bool>>,
    /// The next step after a timeout, or `pass`, `warn`, `inconclusive` or `fail`.
    pub timeout: Option<Text>,
    /// The number of matching packets to wait for. The assertions apply to each packet.
    #[schemars(with = "Option<Scalar>")]
    pub repeat: Option<Text>,
    /// Expressions that must be true for the packet.
    pub assert: OneOrMany<String>,
    /// Expressions that should be true for the packet. A false expression gives a warning.
    pub should: OneOrMany<String>,
    /// Rules that must be exercised and must not be violated. `*` matches any part of a rule id.
    pub holds: OneOrMany<String>,
    /// Rules that must not be violated. They do not have to be exercised.
    pub unbroken: OneOrMany<String>,
    /// Rules that the packet violates on purpose. If the test is requested, these findings in the packet are waived.
    pub violates: OneOrMany<String>,
    /// Whether `violates` also applies to the later frames of the packet's sender, which stays misconfigured.
    pub persistent: Option<Located<bool>>,
    /// The name under which later steps read the packet.
    pub save: Option<Text>,
    /// Names, each with an expression whose value later steps read.
    #[schemars(with = "Option<BTreeMap<String, Scalar>>")]
    pub r#let: Option<Located<BTreeMap<Text, Text>>>,
    /// The next step, or `pass`, `warn`, `inconclusive` or `fail`.
    pub then: Option<Text>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Conclusion {
    Pass,
    Warn,
    Inconclusive,
    Fail,
}

impl StepFile {
    /// The keys that are present, each with the span of its value.
    pub fn keys(&self) -> Vec<(&'static str, std::ops::Range<usize>)> {
        macro_rules! key_spans {
            ($($single:ident)+; $($many:ident)+) => {[
                $((stringify!($single), self.$single.as_ref().map(|value| &value.span)),)+
                $((stringify!($many), self.$many.first().map(|value| &value.span)),)+
            ]};
        }
        let spans = key_spans!(
            stimulus perform verify expect first_of never wait verdict name description by from to bind schema retransmissions
            within r#for required timeout repeat save r#let then persistent; assert should holds unbroken violates
        );
        spans.into_iter().filter_map(|(key, span)| Some((key.trim_start_matches("r#"), span?.clone()))).collect()
    }
}

/// The schema of a string that YAML may also parse as a number or a boolean.
struct Scalar;

impl JsonSchema for Scalar {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}
