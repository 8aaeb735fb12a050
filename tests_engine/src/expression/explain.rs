//! Formats the operand values that determine the result of a condition.

use dissector::field::Value;

use super::evaluate::Environment;
use super::tree::{Node, Operation, Quantifier, RATIO_SCALE, Type};
use super::value::{OwnedValue, iter_items};

pub(super) fn format_operands(condition: &Node, text: &str, environment: &Environment<'_>) -> String {
    let mut explainer = Explainer { text, lines: Vec::new() };
    explainer.explain_condition(condition, true, environment);
    explainer.lines.join(", ")
}

struct Explainer<'a> {
    text: &'a str,
    lines: Vec<String>,
}

impl Explainer<'_> {
    /// Adds the operands of the subconditions of `node` whose result differs from `expected`.
    fn explain_condition(&mut self, node: &Node, expected: bool, environment: &Environment<'_>) {
        if node.evaluate_condition(environment) == Some(expected) {
            return;
        }
        match &node.operation {
            Operation::Logic(_, parts) => {
                parts.iter().for_each(|part| self.explain_condition(part, expected, environment))
            }
            Operation::Not(inner) => self.explain_condition(inner, !expected, environment),
            Operation::Compare(_, operands) | Operation::In(operands) => {
                operands.iter().for_each(|operand| self.explain_operand(operand, environment))
            }
            Operation::InPrefix { address, .. } => self.explain_operand(address, environment),
            Operation::Call(_, arguments) => {
                arguments.iter().for_each(|argument| self.explain_operand(argument, environment))
            }
            Operation::Quantify(quantifier, name, operands) => {
                let [list, condition] = &**operands;
                let list_value = list.evaluate(environment);
                let depends_on_one_item = (*quantifier == Quantifier::All) == expected;
                let counterexample = match list_value.as_value() {
                    Value::List(list) if depends_on_one_item => iter_items(list)
                        .find(|item| condition.evaluate_condition(&environment.with_item(*item)) != Some(expected)),
                    _ => None,
                };
                let (Some(item), Type::List(item_type)) = (counterexample, &list.value_type) else {
                    return self.explain_operand(list, environment);
                };
                self.push_value(name, item, item_type);
                self.explain_condition(condition, expected, &environment.with_item(item));
            }
            _ => self.explain_operand(node, environment),
        }
    }

    fn explain_operand(&mut self, node: &Node, environment: &Environment<'_>) {
        match &node.operation {
            Operation::Constant { is_named: false, .. } => {}
            Operation::Arithmetic(_, operands) if operands.iter().all(|operand| operand.constant().is_some()) => {
                operands.iter().for_each(|operand| self.explain_operand(operand, environment));
            }
            operation => {
                self.push_value(
                    self.text.get(node.span.clone()).unwrap_or_default(),
                    node.evaluate(environment).as_value(),
                    &node.value_type,
                );
                if let Operation::Arithmetic(_, operands) = operation {
                    operands.iter().for_each(|operand| self.explain_operand(operand, environment));
                }
            }
        }
    }

    fn push_value(&mut self, name: &str, value: Value<'_>, value_type: &Type) {
        let line = match (OwnedValue::from_value(value, value_type), value_type) {
            (OwnedValue::Absent, _) => format!("{name} is absent"),
            (OwnedValue::Number(micros), Type::Duration) if micros.unsigned_abs() < 1_000_000 => {
                format!("{name} is {micros}us")
            }
            (OwnedValue::Number(micros), Type::Duration) => format!("{name} is {}s", micros as f64 / 1e6),
            (OwnedValue::Number(ratio), Type::Ratio) => {
                format!("{name} is {}%", (ratio / (RATIO_SCALE / 100_000)) as f64 / 1000.0)
            }
            (text @ OwnedValue::Text(_), _) => format!("{name} is {}", text.to_json(value_type)),
            (other, _) => format!("{name} is {}", other.to_json(value_type).to_string().replace('"', "")),
        };
        if !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }
}
