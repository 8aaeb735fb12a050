//! Resolves names and checks types.

use std::ops::Range;

use dissector::Packet;
use dissector::field::{self, Field};

use super::field_errors::suggest_field;
use super::literal::Literal;
use super::parse::{Arithmetic, Binary, Comparison, SyntaxKind, SyntaxNode};
use super::scope::Scope;
use super::tree::{Dependencies, Function, Node, Operation, Type};
use super::value::{OwnedItems, OwnedValue};
use crate::yaml::{YamlError, format_suggestion};

pub(super) struct Checker<'a> {
    text: &'a str,
    pub scope: &'a Scope,
    /// The items of the enclosing quantifiers, outermost first.
    pub items: Vec<(String, Type)>,
    pub dependencies: Dependencies,
}

pub(super) type CheckResult = Result<Node, YamlError>;

impl<'a> Checker<'a> {
    pub(super) fn new(text: &'a str, scope: &'a Scope) -> Self {
        Self { text, scope, items: Vec::new(), dependencies: Dependencies::default() }
    }

    /// Checks that `syntax` has type `expected`. As in Wireshark, a field used as a condition tests its presence.
    pub(super) fn check_as(&mut self, syntax: &SyntaxNode<'_>, expected: &Type) -> CheckResult {
        let node = self.infer_node(syntax, Some(expected))?;
        let is_field = matches!(node.operation, Operation::Field(_) | Operation::Member(..));
        if *expected == Type::Bool && node.value_type != Type::Bool && is_field {
            self.dependencies.tests_presence = true;
            return Ok(build_node(Operation::Call(Function::Has, vec![node]), Type::Bool, syntax));
        }
        self.check_type(node, expected)
    }

    /// Infers the type of `syntax`. `hint` is the type for a literal at this position.
    pub(super) fn infer_node(&mut self, syntax: &SyntaxNode<'_>, hint: Option<&Type>) -> CheckResult {
        match &syntax.kind {
            SyntaxKind::Literal { text, quoted } => build_constant(Some(text), *quoted, hint, syntax),
            SyntaxKind::Name(name) => self.check_identifier(name, hint, syntax),
            SyntaxKind::Member(..) => self.check_path(syntax, syntax.span.end),
            SyntaxKind::Index(parts) => self.check_index(parts, syntax),
            SyntaxKind::List(items) => self.check_list(items, hint, syntax),
            SyntaxKind::Call(name, arguments) => self.check_call(name, arguments, syntax),
            SyntaxKind::Not(operand) => Ok(build_negation(self.check_as(operand, &Type::Bool)?, syntax)),
            SyntaxKind::Negate(operand) => {
                let operand = self.check_numeric(operand, hint)?;
                let zero = Operation::Constant { value: OwnedValue::Number(0), is_named: false };
                let (zero, value_type) =
                    (build_node(zero, operand.value_type.clone(), syntax), operand.value_type.clone());
                Ok(build_node(
                    Operation::Arithmetic(Arithmetic::Subtract, Box::new([zero, operand])),
                    value_type,
                    syntax,
                ))
            }
            SyntaxKind::Logic(logic, parts) => {
                let parts = parts.iter().map(|part| self.check_as(part, &Type::Bool)).collect::<Result<_, _>>()?;
                Ok(build_node(Operation::Logic(*logic, parts), Type::Bool, syntax))
            }
            SyntaxKind::Binary(Binary::Compare(comparison), operands) => {
                self.check_comparison(*comparison, operands, syntax)
            }
            SyntaxKind::Binary(Binary::In, operands) => self.check_membership(operands, syntax),
            SyntaxKind::Binary(Binary::NotIn, operands) => {
                Ok(build_negation(self.check_membership(operands, syntax)?, syntax))
            }
            SyntaxKind::Binary(Binary::Arithmetic(operator), operands) => {
                self.check_arithmetic(*operator, operands, hint, syntax)
            }
        }
    }

    pub(super) fn check_numeric(&mut self, syntax: &SyntaxNode<'_>, hint: Option<&Type>) -> CheckResult {
        let node = self.infer_node(syntax, hint.filter(|hint| hint.is_numeric()))?;
        if node.value_type.is_numeric() { Ok(node) } else { Err(self.build_type_error(&node, &Type::Number)) }
    }

    pub(super) fn build_type_error(&self, node: &Node, expected: &dyn std::fmt::Display) -> YamlError {
        YamlError::new(
            node.span.clone(),
            format!("expected {expected}, but `{}` is {}", self.source_text(&node.span), node.value_type),
        )
    }

    fn check_type(&self, node: Node, expected: &Type) -> CheckResult {
        let type_error = || self.build_type_error(&node, expected);
        match (&node.value_type, expected) {
            (actual, expected) if actual == expected => Ok(node),
            (Type::Address, Type::Ipv6) | (Type::Ipv6, Type::Address) if self.scope.has_model => {
                Err(type_error().with_help("`owner(IPV6)` is the node that has an IPv6 address"))
            }
            (Type::Number, Type::Bool) => Err(type_error().with_help("add a comparison, such as `!= 0`")),
            (Type::Number, Type::Duration) | (Type::Duration, Type::Number) => {
                Err(type_error().with_help("convert with a unit, such as `count * 10ms` or `span / 1ms`"))
            }
            _ => Err(type_error()),
        }
    }

    fn source_text(&self, span: &Range<usize>) -> &'a str {
        self.text.get(span.clone()).unwrap_or_default()
    }

    fn check_identifier(&mut self, name: &str, hint: Option<&Type>, syntax: &SyntaxNode<'_>) -> CheckResult {
        if let Some(value) = self.scope.find_parameter(name) {
            let add_context =
                |error: YamlError| YamlError { message: format!("parameter `{name}`: {}", error.message), ..error };
            return build_constant(value, false, hint, syntax).map_err(add_context);
        }
        if let Some(node) = self.resolve_variable(name, syntax) {
            return Ok(node);
        }
        match hint {
            Some(Type::Name(names)) if names.contains(&name) || Packet::TYPE.find_member(name).is_none() => {
                build_constant(Some(name), false, hint, syntax)
            }
            _ => self.check_path(syntax, syntax.span.end),
        }
    }

    fn resolve_variable(&mut self, name: &str, syntax: &SyntaxNode<'_>) -> Option<Node> {
        if let Some((depth, (_, value_type))) = self.items.iter().rev().enumerate().find(|(_, (item, _))| item == name)
        {
            return Some(build_node(Operation::Item(depth), value_type.clone(), syntax));
        }
        let slot = self.scope.find_variable(name)?;
        self.dependencies.variables.push(slot);
        Some(build_node(Operation::Variable(slot), self.scope.variables.get(slot)?.1.clone(), syntax))
    }

    /// Checks a dotted path. Errors cover the complete path, which ends at byte offset `end`.
    fn check_path(&mut self, syntax: &SyntaxNode<'_>, end: usize) -> CheckResult {
        let (record, name) = match &syntax.kind {
            SyntaxKind::Member(record, name) => (self.check_path(record, end)?, *name),
            SyntaxKind::Name(name) => match self.resolve_variable(name, syntax) {
                Some(variable) => return Ok(variable),
                None => (build_node(Operation::Field(Vec::new()), Type::packet(), syntax), *name),
            },
            _ => return self.infer_node(syntax, None),
        };
        let fields = if let Type::Record(fields) = record.value_type { fields } else { &[] };
        let Some((index, field)) = field::Type::Record(fields).find_member(name) else {
            return Err(self.build_member_error(&record, name, syntax.span.start..end));
        };
        let operation = match record.operation {
            Operation::Field(_) if !self.scope.has_packet => {
                let error = YamlError::new(syntax.span.start..end, "`wait` and `summary` have no current packet");
                return Err(error.with_help("save a packet or a value in an `expect` step"));
            }
            Operation::Field(path) => Operation::Field([path, vec![index]].concat()),
            _ => Operation::Member(Box::new(record), index),
        };
        Ok(build_node(operation, Type::from_field(field), syntax))
    }

    fn build_member_error(&self, record: &Node, name: &str, span: Range<usize>) -> YamlError {
        let (path, record_text) = (self.source_text(&span), self.source_text(&record.span));
        let (head, rest) = path.split_once('.').unwrap_or((path, ""));
        let variables: Vec<_> = self.scope.names().chain(self.items.iter().map(|(item, _)| item.as_str())).collect();
        let is_packet =
            |slot: usize| self.scope.variables.get(slot).is_some_and(|(_, value_type)| *value_type == Type::packet());
        let is_path_start = matches!(&record.operation, Operation::Field(path) if path.is_empty());
        let members = if let Type::Record(fields) = record.value_type { fields } else { &[] };
        let help = if matches!(record.value_type, Type::List(_)) {
            Some(format!(
                "`{record_text}` is a list: write `{record_text}[0].{name}`, \
                 or `any(item in {record_text}, item.{name} == ...)`"
            ))
        } else if is_path_start && rest.parse::<field::Path>().is_ok() {
            return YamlError::unknown_name(span.start..span.start + head.len(), "variable", head, variables);
        } else if matches!(record.operation, Operation::Field(_)) {
            suggest_field(path, "", &variables)
        } else if self.scope.find_variable(head).is_some_and(is_packet) {
            suggest_field(rest, &format!("{head}."), &[])
        } else {
            None
        };
        let help = help.or_else(|| format_suggestion(name, members.iter().map(|member| member.name())));
        let category = if rest.is_empty() { "name" } else { "field" };
        YamlError { message: format!("unknown {category} `{path}`"), span, help }
    }

    fn check_index(&mut self, [container, index]: &[SyntaxNode<'_>; 2], syntax: &SyntaxNode<'_>) -> CheckResult {
        let container = self.infer_node(container, None)?;
        let value_type = match &container.value_type {
            Type::List(item) => (**item).clone(),
            Type::Bytes => Type::Number,
            _ => return Err(self.build_type_error(&container, &"a list or bytes")),
        };
        Ok(build_node(
            Operation::Index(Box::new([container, self.check_as(index, &Type::Number)?])),
            value_type,
            syntax,
        ))
    }

    fn check_list(&mut self, items: &[SyntaxNode<'_>], hint: Option<&Type>, syntax: &SyntaxNode<'_>) -> CheckResult {
        let value_type = match (hint, items.first()) {
            (Some(Type::List(value_type)), _) => (**value_type).clone(),
            (_, Some(first)) => self.infer_node(first, None)?.value_type,
            (_, None) => Type::Number,
        };
        let mut nodes = Vec::new();
        for item in items {
            let node = self.infer_node(item, Some(&value_type))?;
            nodes.push(self.check_type(node, &value_type)?);
        }
        let operation = match nodes.iter().map(|node| node.constant().cloned()).collect() {
            Some(values) => Operation::Constant { value: OwnedValue::List(OwnedItems(values)), is_named: false },
            None => Operation::List(nodes),
        };
        Ok(build_node(operation, Type::List(Box::new(value_type)), syntax))
    }

    /// Whether `syntax` takes its type from the other operand.
    fn is_untyped(&self, syntax: &SyntaxNode<'_>) -> bool {
        match &syntax.kind {
            SyntaxKind::Literal { .. } | SyntaxKind::List(_) => true,
            SyntaxKind::Name(name) => self.scope.find_parameter(name).is_some(),
            SyntaxKind::Negate(operand) => self.is_untyped(operand),
            _ => false,
        }
    }

    /// Checks two operands that must have the same type.
    fn check_operands(
        &mut self,
        [left, right]: &[SyntaxNode<'_>; 2],
        hint: Option<&Type>,
    ) -> Result<[Node; 2], YamlError> {
        let is_swapped = self.is_untyped(left) && !self.is_untyped(right);
        let (first, second) = if is_swapped { (right, left) } else { (left, right) };
        let first = self.infer_node(first, hint)?;
        let second = self.infer_node(second, Some(&first.value_type))?;
        let second = self.check_type(second, &first.value_type)?;
        Ok(if is_swapped { [second, first] } else { [first, second] })
    }

    fn check_comparison(
        &mut self,
        comparison: Comparison,
        operands: &[SyntaxNode<'_>; 2],
        syntax: &SyntaxNode<'_>,
    ) -> CheckResult {
        let operands = self.check_operands(operands, None)?;
        if !matches!(comparison, Comparison::Equal | Comparison::NotEqual)
            && !operands[0].value_type.is_numeric()
            && operands[0].value_type != Type::Ratio
        {
            return Err(self.build_type_error(&operands[0], &"a number or a duration"));
        }
        Ok(build_node(Operation::Compare(comparison, Box::new(operands)), Type::Bool, syntax))
    }

    fn check_membership(&mut self, [item, list]: &[SyntaxNode<'_>; 2], syntax: &SyntaxNode<'_>) -> CheckResult {
        let operands = if self.is_untyped(list) {
            let item = self.infer_node(item, None)?;
            if let (Type::Ipv6, Some(literal)) = (&item.value_type, self.to_literal(list)) {
                let (prefix, mask) = literal.parse_prefix()?;
                return Ok(build_node(
                    Operation::InPrefix { address: Box::new(item), prefix, mask },
                    Type::Bool,
                    syntax,
                ));
            }
            let list = self.check_as(list, &Type::List(Box::new(item.value_type.clone())))?;
            [item, list]
        } else {
            let list = self.infer_node(list, None)?;
            let Type::List(item_type) = &list.value_type else { return Err(self.build_type_error(&list, &"a list")) };
            let item = self.infer_node(item, Some(item_type))?;
            [self.check_type(item, item_type)?, list]
        };
        self.dependencies.tests_presence |= operands[1].constant().is_none();
        Ok(build_node(Operation::In(Box::new(operands)), Type::Bool, syntax))
    }

    fn to_literal<'s>(&self, syntax: &SyntaxNode<'s>) -> Option<Literal<'s>>
    where
        'a: 's,
    {
        let text = match syntax.kind {
            SyntaxKind::Literal { text, .. } => text,
            SyntaxKind::Name(name) => self.scope.find_parameter(name)??,
            _ => return None,
        };
        Some(Literal { text, quoted: false, span: syntax.span.clone() })
    }

    fn check_arithmetic(
        &mut self,
        operator: Arithmetic,
        operands: &[SyntaxNode<'_>; 2],
        hint: Option<&Type>,
        syntax: &SyntaxNode<'_>,
    ) -> CheckResult {
        let operands = match operator {
            Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Remainder => {
                self.check_operands(operands, hint.filter(|hint| hint.is_numeric()))?
            }
            Arithmetic::Multiply | Arithmetic::Divide => {
                [self.check_numeric(&operands[0], None)?, self.check_numeric(&operands[1], None)?]
            }
            _ => [self.check_as(&operands[0], &Type::Number)?, self.check_as(&operands[1], &Type::Number)?],
        };
        let value_type = match (operator, &operands[0].value_type, &operands[1].value_type) {
            (_, value_type, _) if !value_type.is_numeric() => {
                return Err(self.build_type_error(&operands[0], &Type::Number));
            }
            (Arithmetic::Divide, Type::Duration, Type::Duration) => Type::Number,
            (Arithmetic::Multiply, Type::Duration, Type::Duration) | (Arithmetic::Divide, _, Type::Duration) => {
                return Err(self.build_type_error(&operands[1], &Type::Number));
            }
            (_, Type::Number, Type::Number) => Type::Number,
            _ => Type::Duration,
        };
        Ok(build_node(Operation::Arithmetic(operator, Box::new(operands)), value_type, syntax))
    }
}

pub(super) fn build_node(operation: Operation, value_type: Type, syntax: &SyntaxNode<'_>) -> Node {
    Node { operation, value_type, span: syntax.span.clone() }
}

fn build_negation(condition: Node, syntax: &SyntaxNode<'_>) -> Node {
    build_node(Operation::Not(Box::new(condition)), Type::Bool, syntax)
}

/// Builds the node of a literal or parameter. If `text` is `None`, the value is absent and has any type.
fn build_constant(text: Option<&str>, quoted: bool, hint: Option<&Type>, syntax: &SyntaxNode<'_>) -> CheckResult {
    let literal = text.map(|text| Literal { text, quoted, span: syntax.span.clone() });
    let value_type = hint.cloned().or_else(|| literal.as_ref().map(Literal::infer_type)).unwrap_or(Type::Number);
    let is_named = matches!(syntax.kind, SyntaxKind::Name(_));
    if let (Some(text), None, Type::Text, false) = (text, hint, &value_type, quoted || is_named) {
        let error = YamlError::new(syntax.span.clone(), format!("`{text}` is not an integer, duration or address"));
        return Err(error.with_help("put text in quotes"));
    }
    let value = literal.map_or(Ok(OwnedValue::Absent), |literal| literal.parse_as(&value_type))?;
    Ok(build_node(Operation::Constant { value, is_named }, value_type, syntax))
}
