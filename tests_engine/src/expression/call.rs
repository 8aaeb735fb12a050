//! Type-checks function calls and quantifiers.

use dissector::field::Field;
use dissector::packet::Cell;

use super::check::{CheckResult, Checker, build_node};
use super::parse::{Binary, SyntaxKind, SyntaxNode};
use super::tree::{Function, Node, Operation, Quantifier, Type};
use crate::yaml::YamlError;

/// The maximum nesting depth of `all`, `any` and `count`. Each level multiplies the cost per packet.
const MAX_QUANTIFIERS: usize = 3;

const QUANTIFIERS: [(&str, Quantifier); 3] =
    [("all", Quantifier::All), ("any", Quantifier::Any), ("count", Quantifier::Count)];

/// What a function reads besides its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Arguments,
    /// The current frame's place in the network model, which sniffer loss can make unknown but not wrong.
    Frame,
    /// State that earlier frames established, which sniffer loss can make stale.
    History,
}

/// The name, id, access and usage text of each function.
const FUNCTIONS: [(&str, Function, Access, &str); 25] = [
    ("has", Function::Has, Access::Arguments, "has(FIELD)"),
    ("len", Function::Len, Access::Arguments, "len(LIST)"),
    ("abs", Function::Abs, Access::Arguments, "abs(NUMBER)"),
    ("is_short", Function::IsShort, Access::Arguments, "is_short(ADDRESS)"),
    ("slice", Function::Slice, Access::Arguments, "slice(BYTES, OFFSET, LENGTH)"),
    ("big_endian", Function::BigEndian, Access::Arguments, "big_endian(BYTES)"),
    ("little_endian", Function::LittleEndian, Access::Arguments, "little_endian(BYTES)"),
    ("min", Function::Min, Access::Arguments, "min(LIST)"),
    ("max", Function::Max, Access::Arguments, "max(LIST)"),
    ("sum", Function::Sum, Access::Arguments, "sum(LIST)"),
    ("mean", Function::Mean, Access::Arguments, "mean(LIST)"),
    ("percentile", Function::Percentile, Access::Arguments, "percentile(LIST, 95%)"),
    ("ratio", Function::Ratio, Access::Arguments, "ratio(PART, TOTAL)"),
    ("attempt", Function::Attempt, Access::Frame, "attempt()"),
    ("owner", Function::Owner, Access::Frame, "owner(IPV6)"),
    ("slot_offset", Function::SlotOffset, Access::Frame, "slot_offset()"),
    ("channel_offset", Function::ChannelOffset, Access::Frame, "channel_offset()"),
    ("same_packet", Function::SamePacket, Access::Frame, "same_packet(SAVED_PACKET)"),
    ("acknowledges", Function::Acknowledges, Access::Frame, "acknowledges(SAVED_PACKET)"),
    ("path", Function::Path, Access::Frame, "path(SAVED_PACKET)"),
    ("parent", Function::Parent, Access::History, "parent(NODE)"),
    ("rank", Function::Rank, Access::History, "rank(NODE)"),
    ("root", Function::Root, Access::History, "root()"),
    ("cells", Function::Cells, Access::History, "cells(NODE)` or `cells(NODE, PEER)"),
    ("cell_options", Function::CellOptions, Access::History, "cell_options(NODE, CELL)"),
];

impl Checker<'_> {
    pub(super) fn check_call(
        &mut self,
        name: &str,
        arguments: &[SyntaxNode<'_>],
        syntax: &SyntaxNode<'_>,
    ) -> CheckResult {
        if let Some((_, quantifier)) = QUANTIFIERS.iter().find(|(known, _)| *known == name) {
            return self.check_quantifier(name, *quantifier, arguments, syntax);
        }
        let span = syntax.span.start..syntax.span.start + name.len();
        let Some(&(_, function, access, usage)) = FUNCTIONS.iter().find(|(known, ..)| *known == name) else {
            let known = FUNCTIONS.iter().map(|(name, ..)| name).chain(QUANTIFIERS.iter().map(|(name, _)| name));
            return Err(YamlError::unknown_name(span, "function", name, known));
        };
        if access != Access::Arguments && !self.scope.has_model {
            return Err(YamlError::new(
                span,
                format!("`{name}` reads the network model, so it is available only in a test step"),
            ));
        }
        let Some((arguments, value_type)) = self.check_arguments(function, arguments)? else {
            let error = YamlError::new(syntax.span.clone(), format!("wrong number of arguments for `{name}`"));
            return Err(error.with_help(format!("write `{usage}`")));
        };
        self.dependencies.uses_model |= access == Access::History;
        self.dependencies.tests_presence |= matches!(function, Function::Has | Function::Len);
        Ok(build_node(Operation::Call(function, arguments), value_type, syntax))
    }

    /// Returns the typed arguments and the result type, or `None` if the argument count is wrong.
    fn check_arguments(
        &mut self,
        function: Function,
        arguments: &[SyntaxNode<'_>],
    ) -> Result<Option<(Vec<Node>, Type)>, YamlError> {
        let (argument_types, result_type) = match (function, arguments) {
            (Function::Has, [field]) => return Ok(Some((vec![self.infer_node(field, None)?], Type::Bool))),
            (Function::Len, [container]) => {
                let container = self.infer_node(container, None)?;
                if !matches!(container.value_type, Type::List(_) | Type::Bytes | Type::Text) {
                    return Err(self.build_type_error(&container, &"a list, bytes or text"));
                }
                return Ok(Some((vec![container], Type::Number)));
            }
            (Function::Abs, [number]) => {
                let number = self.check_numeric(number, None)?;
                let value_type = number.value_type.clone();
                return Ok(Some((vec![number], value_type)));
            }
            (Function::Ratio, [part, total]) => {
                let part = self.check_numeric(part, None)?;
                let total = self.check_as(total, &part.value_type)?;
                return Ok(Some((vec![part, total], Type::Ratio)));
            }
            (Function::Min | Function::Max | Function::Sum | Function::Mean, [list]) => {
                return self.check_numeric_list(list).map(|(list, item_type)| Some((vec![list], item_type)));
            }
            (Function::Percentile, [list, rank]) => {
                let (list, item_type) = self.check_numeric_list(list)?;
                return Ok(Some((vec![list, self.check_as(rank, &Type::Ratio)?], item_type)));
            }
            (Function::SamePacket | Function::Acknowledges | Function::Path, [packet]) => {
                let packet = self.infer_node(packet, None)?;
                if !matches!(packet.operation, Operation::Variable(_)) || packet.value_type != Type::packet() {
                    return Err(self.build_type_error(&packet, &"a packet that `save` has stored"));
                }
                let value_type =
                    if function == Function::Path { Type::List(Box::new(Type::Address)) } else { Type::Bool };
                return Ok(Some((vec![packet], value_type)));
            }
            (Function::IsShort, [_]) => (vec![Type::Address], Type::Bool),
            (Function::Slice, [_, _, _]) => (vec![Type::Bytes, Type::Number, Type::Number], Type::Bytes),
            (Function::BigEndian | Function::LittleEndian, [_]) => (vec![Type::Bytes], Type::Number),
            (Function::Owner, [_]) => (vec![Type::Ipv6], Type::Address),
            (Function::Parent, [_]) | (Function::Root, []) => (vec![Type::Address], Type::Address),
            (Function::Rank, [_]) => (vec![Type::Address], Type::Number),
            (Function::Attempt | Function::SlotOffset | Function::ChannelOffset, []) => (Vec::new(), Type::Number),
            (Function::Cells, [_] | [_, _]) => (vec![Type::Address; 2], Vec::<Cell>::TYPE.into()),
            (Function::CellOptions, [_, _]) => (vec![Type::Address, Cell::TYPE.into()], Type::Number),
            _ => return Ok(None),
        };
        let arguments =
            arguments.iter().zip(&argument_types).map(|(argument, expected)| self.check_as(argument, expected));
        Ok(Some((arguments.collect::<Result<_, _>>()?, result_type)))
    }

    /// Returns the list and the type of its items.
    fn check_numeric_list(&mut self, syntax: &SyntaxNode<'_>) -> Result<(Node, Type), YamlError> {
        let list = self.infer_node(syntax, None)?;
        match list.value_type.clone() {
            Type::List(item_type) if item_type.is_numeric() => Ok((list, *item_type)),
            _ => Err(self.build_type_error(&list, &"a list of numbers or durations")),
        }
    }

    fn check_quantifier(
        &mut self,
        name: &str,
        quantifier: Quantifier,
        arguments: &[SyntaxNode<'_>],
        syntax: &SyntaxNode<'_>,
    ) -> CheckResult {
        let usage_error = || {
            YamlError::new(syntax.span.clone(), format!("`{name}` requires an item, a list and a condition"))
                .with_help(format!("write `{name}(cell in sixp.cells, cell.slot > 0)`"))
        };
        let [SyntaxNode { kind: SyntaxKind::Binary(Binary::In, binding), .. }, condition] = arguments else {
            return Err(usage_error());
        };
        let [SyntaxNode { kind: SyntaxKind::Name(item), span, .. }, list] = &**binding else {
            return Err(usage_error());
        };
        self.scope.check_name(item).map_err(|error| YamlError::new(span.clone(), error.to_string()))?;
        if self.items.len() == MAX_QUANTIFIERS {
            let message = format!("`all`, `any` and `count` are nested deeper than the limit of {MAX_QUANTIFIERS}");
            return Err(YamlError::new(syntax.span.clone(), message));
        }
        let list = self.infer_node(list, None)?;
        let Type::List(item_type) = &list.value_type else { return Err(self.build_type_error(&list, &"a list")) };
        self.items.push(((*item).to_owned(), (**item_type).clone()));
        let condition = self.check_as(condition, &Type::Bool)?;
        self.items.pop();
        self.dependencies.tests_presence = true;
        let value_type = if quantifier == Quantifier::Count { Type::Number } else { Type::Bool };
        Ok(build_node(
            Operation::Quantify(quantifier, (*item).to_owned(), Box::new([list, condition])),
            value_type,
            syntax,
        ))
    }
}
