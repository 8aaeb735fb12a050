//! Expressions over a packet, type-checked when they are parsed.
//!
//! The stages are tokens, a syntax tree, and a typed tree in which fields are indices. An absent value is unknown, and
//! so is every value computed from it. Only a true condition selects a packet.

mod call;
mod check;
mod evaluate;
mod explain;
mod field_errors;
mod functions;
mod literal;
mod parse;
mod scope;
mod token;
mod tree;
mod value;

use dissector::Packet;
pub(crate) use evaluate::Inputs;
pub use field_errors::unknown_field_error;
pub use parse::{MAX_DEPTH, MAX_LENGTH};
pub(crate) use scope::Scope;
pub(crate) use tree::{Dependencies, KindSet, Type};
pub(crate) use value::{OwnedItems, OwnedValue};

use self::check::Checker;
use self::tree::Node;
use crate::yaml::YamlError;

/// A condition on one packet, without variables or the network model.
#[derive(Clone, Debug)]
pub struct PacketFilter(Expression);

impl PacketFilter {
    pub fn parse(text: &str) -> Result<Self, YamlError> {
        Expression::parse_condition(text, &Scope::packet_only()).map(Self)
    }

    pub fn matches(&self, packet: &Packet) -> bool {
        self.0.evaluate_condition(&Inputs { packet: Some(packet), ..Inputs::default() }) == Some(true)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    text: String,
    root: Node,
    pub(crate) dependencies: Dependencies,
}

impl Expression {
    pub(crate) fn parse_condition(text: &str, scope: &Scope) -> Result<Self, YamlError> {
        Self::parse_typed(text, scope, Some(&Type::Bool))
    }

    /// Parses an expression of type `expected`, or infers the type if `expected` is `None`.
    pub(crate) fn parse_typed(text: &str, scope: &Scope, expected: Option<&Type>) -> Result<Self, YamlError> {
        Self::parse_and_check(text, scope, expected).map_err(|error| field_errors::detect_wireshark_name(text, error))
    }

    fn parse_and_check(text: &str, scope: &Scope, expected: Option<&Type>) -> Result<Self, YamlError> {
        let syntax = parse::parse(text)?;
        let mut checker = Checker::new(text, scope);
        let root = match expected {
            Some(expected) => checker.check_as(&syntax, expected)?,
            None => checker.infer_node(&syntax, None)?,
        };
        Ok(Self { text: text.to_owned(), root, dependencies: checker.dependencies })
    }

    pub(crate) fn text(&self) -> &str {
        self.text.trim()
    }

    pub(crate) fn value_type(&self) -> &Type {
        &self.root.value_type
    }

    /// The packet kinds for which the expression can be true.
    pub(crate) fn kinds(&self) -> KindSet {
        self.root.kinds()
    }

    /// The value of a constant number or duration expression.
    pub(crate) fn constant_value(&self) -> Option<i64> {
        if let OwnedValue::Number(number) = self.evaluate(&Inputs::default()) { Some(number) } else { None }
    }

    /// Returns `None` if the result is unknown.
    pub(crate) fn evaluate_condition(&self, inputs: &Inputs<'_>) -> Option<bool> {
        self.root.evaluate_condition(&inputs.into())
    }

    pub(crate) fn evaluate(&self, inputs: &Inputs<'_>) -> OwnedValue {
        OwnedValue::from_value(self.root.evaluate(&inputs.into()).as_value(), &self.root.value_type)
    }

    /// Lists the operands that make the condition false or unknown, with their values.
    pub(crate) fn explain_operands(&self, inputs: &Inputs<'_>) -> String {
        explain::format_operands(&self.root, &self.text, &inputs.into())
    }
}
