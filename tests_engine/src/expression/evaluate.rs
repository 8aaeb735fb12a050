//! Computes an expression's value.

use dissector::field::{Field, Value};
use dissector::{Address, Packet};

use super::parse::{Arithmetic, Comparison, Logic};
use super::tree::{Node, Operation, Quantifier, Type};
use super::value::{Evaluated, OwnedItems, OwnedValue, iter_items};
use crate::model::{Network, ObservedFrame};

/// The data that an expression can read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inputs<'a> {
    pub packet: Option<&'a Packet>,
    /// The frame of `packet`, in a test.
    pub observed: Option<&'a ObservedFrame<'a>>,
    pub network: Option<&'a Network>,
    pub variables: &'a [OwnedValue],
}

/// The inputs, with the items of the enclosing quantifiers.
pub(super) struct Environment<'a> {
    pub inputs: &'a Inputs<'a>,
    item: Option<(Value<'a>, &'a Environment<'a>)>,
}

impl<'a> From<&'a Inputs<'a>> for Environment<'a> {
    fn from(inputs: &'a Inputs<'a>) -> Self {
        Self { inputs, item: None }
    }
}

impl<'a> Environment<'a> {
    pub(super) fn with_item(&'a self, item: Value<'a>) -> Self {
        Self { inputs: self.inputs, item: Some((item, self)) }
    }

    fn find_item(&self, depth: usize) -> Option<Value<'a>> {
        std::iter::successors(self.item, |(_, outer)| outer.item).nth(depth).map(|(item, _)| item)
    }

    /// A node's short address is equal to its extended one.
    fn is_same_node(&self, left: Address, right: Address) -> bool {
        let find_node = |address| self.inputs.network?.link.find_node(address);
        let is_mixed = left.extended().is_some() != right.extended().is_some();
        left == right || (is_mixed && find_node(left).is_some_and(|id| Some(id) == find_node(right)))
    }

    fn are_equal(&self, left: Value<'_>, right: Value<'_>, value_type: &Type) -> bool {
        match (left, right, value_type) {
            (Value::Text(left), Value::Text(right), _) => left == right,
            (Value::Number(left), Value::Number(right), _) => left == right,
            (Value::Bool(left), Value::Bool(right), _) => left == right,
            (Value::Address(left), Value::Address(right), _) => self.is_same_node(left, right),
            (Value::Ipv6(left), Value::Ipv6(right), _) => left == right,
            (Value::Bytes(left), Value::Bytes(right), _) => left == right,
            (Value::Record(left), Value::Record(right), Type::Record(fields)) => (0..)
                .zip(*fields)
                .all(|(index, field)| self.are_equal(left.field(index), right.field(index), &field.field_type.into())),
            (Value::List(left), Value::List(right), Type::List(item_type)) => {
                left.count() == right.count()
                    && iter_items(left).zip(iter_items(right)).all(|(a, b)| self.are_equal(a, b, item_type))
            }
            (Value::Absent, Value::Absent, _) => true,
            _ => false,
        }
    }

    /// Returns whether two values are equal, or `None` if either is absent.
    fn compare_values(&self, left: Value<'_>, right: Value<'_>, value_type: &Type) -> Option<bool> {
        let is_known = !matches!((left, right), (Value::Absent, _) | (_, Value::Absent));
        is_known.then(|| self.are_equal(left, right, value_type))
    }
}

/// Three-valued `and` if `short_circuit_value` is false, and `or` if it is true. An operand with that value overrides
/// unknown operands.
fn combine_conditions(short_circuit_value: bool, parts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!short_circuit_value);
    for part in parts {
        match part {
            Some(boolean) if boolean == short_circuit_value => return part,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

fn get_member(record: Value<'_>, index: usize) -> Value<'_> {
    if let Value::Record(record) = record { record.field(index) } else { Value::Absent }
}

/// A negative index counts from the end.
fn get_element(container: Value<'_>, index: i64) -> Option<Value<'_>> {
    let position = usize::try_from(if index < 0 { index + get_length(container)? } else { index }).ok()?;
    match container {
        Value::List(list) => Some(list.item(position)),
        Value::Bytes(bytes) => bytes.get(position).map(Field::value),
        _ => None,
    }
}

pub(super) fn get_length(container: Value<'_>) -> Option<i64> {
    match container {
        Value::List(list) => list.count().try_into().ok(),
        Value::Bytes(bytes) => bytes.len().try_into().ok(),
        Value::Text(text) => text.chars().count().try_into().ok(),
        _ => None,
    }
}

/// Returns `None` on overflow or division by zero.
fn apply_arithmetic(operator: Arithmetic, left: i64, right: i64) -> Option<i64> {
    match operator {
        Arithmetic::Add => left.checked_add(right),
        Arithmetic::Subtract => left.checked_sub(right),
        Arithmetic::Multiply => left.checked_mul(right),
        Arithmetic::Divide => left.checked_div_euclid(right),
        Arithmetic::Remainder => left.checked_rem_euclid(right),
        Arithmetic::BitAnd => Some(left & right),
        Arithmetic::BitOr => Some(left | right),
        Arithmetic::BitXor => Some(left ^ right),
        Arithmetic::ShiftLeft => left.checked_mul(2_i64.checked_pow(right.try_into().ok()?)?),
        Arithmetic::ShiftRight => left.checked_shr(right.try_into().ok()?),
    }
}

impl Node {
    pub(super) fn evaluate_condition(&self, environment: &Environment<'_>) -> Option<bool> {
        match &self.operation {
            Operation::Logic(logic, parts) => {
                combine_conditions(*logic == Logic::Or, parts.iter().map(|part| part.evaluate_condition(environment)))
            }
            Operation::Not(condition) => condition.evaluate_condition(environment).map(|boolean| !boolean),
            Operation::Compare(comparison, operands) => Self::evaluate_comparison(*comparison, operands, environment),
            Operation::In(operands) => {
                let (item, list) = (operands[0].evaluate(environment), operands[1].evaluate(environment));
                let Value::List(list) = list.as_value() else { return None };
                combine_conditions(
                    true,
                    iter_items(list).map(|candidate| {
                        environment.compare_values(item.as_value(), candidate, &operands[0].value_type)
                    }),
                )
            }
            Operation::InPrefix { address, prefix, mask } => match address.evaluate(environment).as_value() {
                Value::Ipv6(address) => Some(address.to_bits() & mask == *prefix),
                _ => None,
            },
            _ => match self.evaluate(environment).as_value() {
                Value::Bool(boolean) => Some(boolean),
                _ => None,
            },
        }
    }

    pub(super) fn evaluate<'a>(&'a self, environment: &Environment<'a>) -> Evaluated<'a> {
        match &self.operation {
            Operation::Constant { value, .. } => Some(value.as_value()),
            Operation::Field(path) => {
                environment.inputs.packet.map(|packet| path.iter().copied().fold(packet.value(), get_member))
            }
            Operation::Variable(slot) => environment.inputs.variables.get(*slot).map(OwnedValue::as_value),
            Operation::Item(depth) => environment.find_item(*depth),
            Operation::Member(record, index) => {
                return record.evaluate(environment).project(&self.value_type, |value| get_member(value, *index));
            }
            Operation::Index(operands) => {
                let index = operands[1].evaluate_number(environment);
                let container = operands[0].evaluate(environment);
                return container.project(&self.value_type, |value| {
                    index.and_then(|index| get_element(value, index)).unwrap_or(Value::Absent)
                });
            }
            Operation::List(nodes) => {
                let copies = nodes
                    .iter()
                    .map(|node| OwnedValue::from_value(node.evaluate(environment).as_value(), &node.value_type));
                return Evaluated::Owned(Box::new(OwnedValue::List(OwnedItems(copies.collect()))));
            }
            Operation::Arithmetic(operator, operands) => {
                let operands = operands[0].evaluate_number(environment).zip(operands[1].evaluate_number(environment));
                operands.and_then(|(left, right)| apply_arithmetic(*operator, left, right)).map(Value::Number)
            }
            Operation::Quantify(quantifier, _, operands) => {
                Self::evaluate_quantifier(*quantifier, operands, environment)
            }
            Operation::Call(function, arguments) => {
                return self
                    .evaluate_call(*function, arguments, environment)
                    .unwrap_or(Evaluated::Borrowed(Value::Absent));
            }
            Operation::Logic(..)
            | Operation::Not(_)
            | Operation::Compare(..)
            | Operation::In(_)
            | Operation::InPrefix { .. } => self.evaluate_condition(environment).map(Value::Bool),
        }
        .into()
    }

    pub(super) fn evaluate_number(&self, environment: &Environment<'_>) -> Option<i64> {
        if let Value::Number(number) = self.evaluate(environment).as_value() { Some(number) } else { None }
    }

    pub(super) fn evaluate_address(&self, environment: &Environment<'_>) -> Option<Address> {
        if let Value::Address(address) = self.evaluate(environment).as_value() { Some(address) } else { None }
    }

    fn evaluate_comparison(
        comparison: Comparison,
        [left, right]: &[Self; 2],
        environment: &Environment<'_>,
    ) -> Option<bool> {
        let equal = || {
            environment.compare_values(
                left.evaluate(environment).as_value(),
                right.evaluate(environment).as_value(),
                &left.value_type,
            )
        };
        let order = || Some(left.evaluate_number(environment)?.cmp(&right.evaluate_number(environment)?));
        Some(match comparison {
            Comparison::Equal => equal()?,
            Comparison::NotEqual => !equal()?,
            Comparison::Less => order()?.is_lt(),
            Comparison::LessOrEqual => order()?.is_le(),
            Comparison::Greater => order()?.is_gt(),
            Comparison::GreaterOrEqual => order()?.is_ge(),
        })
    }

    fn evaluate_quantifier(
        quantifier: Quantifier,
        [list, condition]: &[Self; 2],
        environment: &Environment<'_>,
    ) -> Option<Value<'static>> {
        let list = list.evaluate(environment);
        let Value::List(list) = list.as_value() else { return None };
        let outcomes = iter_items(list).map(|item| condition.evaluate_condition(&environment.with_item(item)));
        match quantifier {
            Quantifier::Count => outcomes.map(|boolean| boolean.map(i64::from)).sum::<Option<i64>>().map(Value::Number),
            _ => combine_conditions(quantifier == Quantifier::Any, outcomes).map(Value::Bool),
        }
    }
}
