//! Computes the value of a function call.

use dissector::Packet;
use dissector::field::{Field, Value};
use dissector::packet::Cell;

use super::evaluate::{Environment, Inputs, get_length};
use super::tree::{Function, Node, Operation, RATIO_SCALE};
use super::value::{Evaluated, OwnedValue, iter_items};
use crate::model::routing::is_same_packet;
use crate::model::schedule::find_slotframe_length;

impl Node {
    /// Returns `None` if the value is unknown.
    pub(super) fn evaluate_call(
        &self,
        function: Function,
        arguments: &[Self],
        environment: &Environment<'_>,
    ) -> Option<Evaluated<'static>> {
        let number = match (function, arguments) {
            (Function::Has, [field]) => {
                return Some(Evaluated::Borrowed(Value::Bool(match field.evaluate(environment).as_value() {
                    Value::Absent => false,
                    Value::List(list) => list.count() > 0,
                    _ => true,
                })));
            }
            (Function::IsShort, [address]) => {
                let is_short = address.evaluate_address(environment)?.extended().is_none();
                return Some(Evaluated::Borrowed(Value::Bool(is_short)));
            }
            (Function::Slice, [bytes, offset, length]) => {
                let (offset, length) = (offset.evaluate_number(environment)?, length.evaluate_number(environment)?);
                let part = bytes.read_bytes(environment, |bytes| Some(get_slice(bytes, offset, length)?.into()))?;
                return Some(Evaluated::Owned(Box::new(OwnedValue::Bytes(part))));
            }
            (Function::Len, [container]) => get_length(container.evaluate(environment).as_value())?,
            (Function::Abs, [number]) => number.evaluate_number(environment)?.checked_abs()?,
            (Function::BigEndian, [bytes]) => bytes.read_bytes(environment, |bytes| to_number(bytes.iter()))?,
            (Function::LittleEndian, [bytes]) => {
                bytes.read_bytes(environment, |bytes| to_number(bytes.iter().rev()))?
            }
            (Function::Min, [list]) => list.evaluate_numbers(environment)?.into_iter().min()?,
            (Function::Max, [list]) => list.evaluate_numbers(environment)?.into_iter().max()?,
            (Function::Sum, [list]) => list.evaluate_numbers(environment)?.into_iter().try_fold(0, i64::checked_add)?,
            (Function::Mean, [list]) => {
                let numbers = list.evaluate_numbers(environment)?;
                let sum: i128 = numbers.iter().copied().map(i128::from).sum();
                sum.checked_div_euclid(numbers.len().try_into().ok()?)?.try_into().ok()?
            }
            (Function::Percentile, [list, rank]) => {
                find_percentile(list.evaluate_numbers(environment)?, rank.evaluate_number(environment)?)?
            }
            (Function::Ratio, [part, total]) => {
                let scaled = i128::from(part.evaluate_number(environment)?) * i128::from(RATIO_SCALE);
                scaled.checked_div_euclid(total.evaluate_number(environment)?.into())?.try_into().ok()?
            }
            _ => return self.evaluate_model_call(function, arguments, environment),
        };
        Some(Evaluated::Borrowed(Value::Number(number)))
    }

    fn evaluate_model_call(
        &self,
        function: Function,
        arguments: &[Self],
        environment: &Environment<'_>,
    ) -> Option<Evaluated<'static>> {
        let Inputs { network, observed, .. } = *environment.inputs;
        let network = network?;
        let (link, routing, schedule) = (&network.link, &network.routing, &network.schedule);
        let resolve_node = |argument: &Self| link.find_node(argument.evaluate_address(environment)?);
        let to_owned = |value: Value<'_>| Evaluated::Owned(Box::new(OwnedValue::from_value(value, &self.value_type)));
        Some(Evaluated::Borrowed(match (function, arguments) {
            (Function::Attempt, []) => Value::Number(observed?.attempt.into()),
            (Function::SlotOffset, []) => Value::Number(
                observed?.packet.asn()?.checked_rem(find_slotframe_length(link)?.into())?.try_into().ok()?,
            ),
            (Function::ChannelOffset, []) => Value::Number(observed?.channel_offset?.into()),
            (Function::Owner, [ip]) => match ip.evaluate(environment).as_value() {
                Value::Ipv6(ip) => Value::Address(link.address(link.find_node_by_ip(ip)?)),
                _ => return None,
            },
            (Function::Parent, [child]) => Value::Address(link.address(routing.parent(resolve_node(child)?)?)),
            (Function::Rank, [node]) => Value::Number(routing.rank(resolve_node(node)?)?.into()),
            (Function::Root, []) => Value::Address(link.address(routing.root()?)),
            (Function::Cells, [node, peer @ ..]) => {
                let peer = if let [peer] = peer { Some(resolve_node(peer)?) } else { None };
                let negotiated = schedule.negotiated_cells(resolve_node(node)?);
                let with_peer = negotiated.filter(|entry| peer.is_none_or(|peer| entry.peer == peer));
                let cells: Vec<Cell> = with_peer.map(|entry| entry.cell).collect();
                return Some(to_owned(cells.value()));
            }
            (Function::CellOptions, [node, cell]) => {
                let expected = OwnedValue::from_value(cell.evaluate(environment).as_value(), &cell.value_type);
                let mut negotiated = schedule.negotiated_cells(resolve_node(node)?);
                let entry =
                    negotiated.find(|entry| OwnedValue::from_value(entry.cell.value(), &cell.value_type) == expected);
                Value::Number(entry?.options.into())
            }
            (Function::SamePacket, [saved]) => {
                Value::Bool(is_same_packet(saved.find_packet(environment)?, observed?.packet))
            }
            (Function::Acknowledges, [saved]) => {
                Value::Bool(routing.acknowledges_packet(observed?, saved.find_packet(environment)?))
            }
            (Function::Path, [saved]) => {
                let nodes = routing.trace_packet(observed?, saved.find_packet(environment)?, link)?;
                let addresses: Vec<_> = nodes.into_iter().map(|node| link.address(node)).collect();
                return Some(to_owned(addresses.value()));
            }
            _ => return None,
        }))
    }

    fn find_packet<'a>(&self, environment: &Environment<'a>) -> Option<&'a Packet> {
        let Operation::Variable(slot) = self.operation else { return None };
        if let OwnedValue::Packet(packet) = environment.inputs.variables.get(slot)? { Some(packet) } else { None }
    }

    fn read_bytes<T>(&self, environment: &Environment<'_>, read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        if let Value::Bytes(bytes) = self.evaluate(environment).as_value() { read(bytes) } else { None }
    }

    fn evaluate_numbers(&self, environment: &Environment<'_>) -> Option<Vec<i64>> {
        let list = self.evaluate(environment);
        let Value::List(list) = list.as_value() else { return None };
        iter_items(list).map(|item| if let Value::Number(number) = item { Some(number) } else { None }).collect()
    }
}

/// A negative `offset` counts from the end.
fn get_slice(bytes: &[u8], offset: i64, length: i64) -> Option<&[u8]> {
    let start =
        if offset < 0 { bytes.len().checked_add_signed(offset.try_into().ok()?)? } else { offset.try_into().ok()? };
    bytes.get(start..)?.get(..length.try_into().ok()?)
}

/// `bytes` begins with the most significant byte.
fn to_number<'a>(mut bytes: impl Iterator<Item = &'a u8>) -> Option<i64> {
    bytes.try_fold(0_i64, |number, byte| number.checked_mul(256)?.checked_add((*byte).into()))
}

/// The smallest of `numbers` that at least the share `rank` of them does not exceed.
fn find_percentile(mut numbers: Vec<i64>, rank: i64) -> Option<i64> {
    let scaled_count = u128::try_from(rank).ok()? * u128::try_from(numbers.len()).ok()?;
    let index = usize::try_from(scaled_count.div_ceil(RATIO_SCALE.unsigned_abs().into())).ok()?.saturating_sub(1);
    (index < numbers.len()).then(|| *numbers.select_nth_unstable(index).1)
}
