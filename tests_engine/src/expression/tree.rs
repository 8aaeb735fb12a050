//! The typed tree of an expression.

use std::fmt;
use std::ops::{BitOr, Range};

use dissector::Packet;
use dissector::field::{self, Declaration, Field};
use dissector::packet::Kind;

use super::OwnedValue;
use super::parse::{Arithmetic, Comparison, Logic};

/// The stored value of the ratio 100%.
pub(super) const RATIO_SCALE: i64 = 1_000_000_000;

#[derive(Clone, Debug)]
pub(crate) enum Type {
    Bool,
    Number,
    /// In microseconds.
    Duration,
    /// In units of 1 / [`RATIO_SCALE`].
    Ratio,
    Text,
    Name(&'static [&'static str]),
    Address,
    Ipv6,
    Bytes,
    Record(&'static [Declaration]),
    List(Box<Type>),
}

impl Type {
    pub(crate) fn packet() -> Self {
        Packet::TYPE.into()
    }

    /// A number whose name ends in `_us` is a duration.
    pub(super) fn from_field(field: &Declaration) -> Self {
        match field.field_type {
            field::Type::Number if field.name().ends_with("_us") => Self::Duration,
            other => other.into(),
        }
    }

    pub(crate) fn is_numeric(&self) -> bool {
        matches!(self, Self::Number | Self::Duration)
    }
}

impl From<field::Type> for Type {
    fn from(field_type: field::Type) -> Self {
        match field_type {
            field::Type::Bool => Self::Bool,
            field::Type::Number => Self::Number,
            field::Type::Text => Self::Text,
            field::Type::Name(names) => Self::Name(names),
            field::Type::Address => Self::Address,
            field::Type::Ipv6 => Self::Ipv6,
            field::Type::Bytes => Self::Bytes,
            field::Type::Record(fields) => Self::Record(fields),
            field::Type::List(item) => Self::List(Box::new((*item).into())),
        }
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Name(left), Self::Name(right)) => left == right,
            (Self::Record(left), Self::Record(right)) => {
                left.iter().map(Declaration::name).eq(right.iter().map(Declaration::name))
            }
            (Self::List(left), Self::List(right)) => left == right,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join_first_names = |names: &mut dyn Iterator<Item = &str>| names.take(3).collect::<Vec<_>>().join(", ");
        match self {
            Self::Bool => f.write_str("a condition"),
            Self::Number => f.write_str("a number"),
            Self::Duration => f.write_str("a duration"),
            Self::Ratio => f.write_str("a percentage"),
            Self::Text => f.write_str("text"),
            Self::Name(names) => write!(f, "a name ({}, ...)", join_first_names(&mut names.iter().copied())),
            Self::Address => f.write_str("a MAC address"),
            Self::Ipv6 => f.write_str("an IPv6 address"),
            Self::Bytes => f.write_str("bytes"),
            Self::Record(fields) => {
                write!(f, "a record ({}, ...)", join_first_names(&mut fields.iter().map(|field| field.name())))
            }
            Self::List(item) => write!(f, "a list, each item {item}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub operation: Operation,
    pub value_type: Type,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Operation {
    /// A literal or, if `is_named`, a parameter.
    Constant {
        value: OwnedValue,
        is_named: bool,
    },
    /// The field indices of a path that starts at the packet.
    Field(Vec<usize>),
    Variable(usize),
    /// The item of an enclosing `all`, `any` or `count`. Index 0 is the innermost.
    Item(usize),
    Member(Box<Node>, usize),
    Index(Box<[Node; 2]>),
    List(Vec<Node>),
    Not(Box<Node>),
    Logic(Logic, Vec<Node>),
    Compare(Comparison, Box<[Node; 2]>),
    Arithmetic(Arithmetic, Box<[Node; 2]>),
    /// An item, and a list.
    In(Box<[Node; 2]>),
    InPrefix {
        address: Box<Node>,
        prefix: u128,
        mask: u128,
    },
    /// The item's name, then the list and the condition.
    Quantify(Quantifier, String, Box<[Node; 2]>),
    Call(Function, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quantifier {
    All,
    Any,
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Has,
    Len,
    Abs,
    IsShort,
    Attempt,
    Owner,
    Parent,
    Rank,
    Root,
    Cells,
    CellOptions,
    SlotOffset,
    ChannelOffset,
    SamePacket,
    Acknowledges,
    Path,
    Slice,
    BigEndian,
    LittleEndian,
    Min,
    Max,
    Sum,
    Mean,
    Percentile,
    Ratio,
}

/// What an expression depends on besides the packet's values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies {
    pub variables: Vec<usize>,
    /// Whether the expression reads state that the network model derived from earlier frames.
    pub uses_model: bool,
    /// Whether the expression tests that a field is present, which is unreliable for an undecoded frame.
    pub tests_presence: bool,
}

/// A set of packet kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KindSet(u64);

const _: () = assert!(Kind::ALL.len() <= u64::BITS as usize);

impl KindSet {
    pub(crate) const ALL: Self = Self(u64::MAX);
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn contains(self, kind: Kind) -> bool {
        self.0 >> kind as u8 & 1 == 1
    }

    fn from_names(value: &OwnedValue) -> Self {
        match value {
            OwnedValue::List(names) => names.0.iter().map(Self::from_names).fold(Self(0), BitOr::bitor),
            OwnedValue::Text(name) => {
                Self(Kind::ALL.iter().position(|kind| kind.name() == name).map_or(0, |bit| 1 << bit))
            }
            _ => Self(0),
        }
    }
}

impl BitOr for KindSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Node {
    pub(super) fn constant(&self) -> Option<&OwnedValue> {
        if let Operation::Constant { value, .. } = &self.operation { Some(value) } else { None }
    }

    pub(super) fn kinds(&self) -> KindSet {
        match &self.operation {
            Operation::Logic(Logic::Or, parts) => parts.iter().map(Self::kinds).fold(KindSet(0), BitOr::bitor),
            Operation::Logic(Logic::And, parts) => {
                KindSet(parts.iter().fold(u64::MAX, |all, part| all & part.kinds().0))
            }
            Operation::Compare(Comparison::Equal, operands) | Operation::In(operands)
                if operands[0].is_kind_field() =>
            {
                operands[1].constant().map_or(KindSet::ALL, KindSet::from_names)
            }
            _ => KindSet::ALL,
        }
    }

    fn is_kind_field(&self) -> bool {
        matches!(&self.operation, Operation::Field(path) if path.len() == 1) && self.value_type == Kind::TYPE.into()
    }
}
