//! Builds the syntax tree, by precedence climbing.

use std::ops::Range;

use super::token::{Token, tokenize};
use crate::yaml::YamlError;

/// The maximum length of an expression, in bytes.
pub const MAX_LENGTH: usize = 4096;

/// The maximum nesting depth of operators and brackets.
pub const MAX_DEPTH: usize = 48;

#[derive(Debug)]
pub(super) struct SyntaxNode<'a> {
    pub kind: SyntaxKind<'a>,
    pub span: Range<usize>,
    depth: usize,
}

#[derive(Debug)]
pub(super) enum SyntaxKind<'a> {
    Literal { text: &'a str, quoted: bool },
    Name(&'a str),
    Member(Box<SyntaxNode<'a>>, &'a str),
    Index(Box<[SyntaxNode<'a>; 2]>),
    List(Vec<SyntaxNode<'a>>),
    Call(&'a str, Vec<SyntaxNode<'a>>),
    Not(Box<SyntaxNode<'a>>),
    Negate(Box<SyntaxNode<'a>>),
    Logic(Logic, Vec<SyntaxNode<'a>>),
    Binary(Binary, Box<[SyntaxNode<'a>; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Logic {
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Compare(Comparison),
    In,
    NotIn,
    Arithmetic(Arithmetic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

enum Infix {
    Logic(Logic),
    Binary(Binary),
}

/// Operator precedences. Bitwise operators bind tighter than comparisons, so `flags & 1 == 1` is `(flags & 1) == 1`.
const NOT_PRECEDENCE: u8 = 3;
const COMPARISON_PRECEDENCE: u8 = 4;
const NEGATION_PRECEDENCE: u8 = 11;

fn parse_infix(token: Token<'_>) -> Option<(u8, Infix)> {
    let compare = |comparison| (COMPARISON_PRECEDENCE, Infix::Binary(Binary::Compare(comparison)));
    let compute = |precedence, arithmetic| (precedence, Infix::Binary(Binary::Arithmetic(arithmetic)));
    let (Token::Word(text) | Token::Symbol(text)) = token else { return None };
    Some(match text {
        "or" | "||" => (1, Infix::Logic(Logic::Or)),
        "and" | "&&" => (2, Infix::Logic(Logic::And)),
        "in" => (COMPARISON_PRECEDENCE, Infix::Binary(Binary::In)),
        "not" => (COMPARISON_PRECEDENCE, Infix::Binary(Binary::NotIn)),
        "==" => compare(Comparison::Equal),
        "!=" => compare(Comparison::NotEqual),
        "<" => compare(Comparison::Less),
        "<=" => compare(Comparison::LessOrEqual),
        ">" => compare(Comparison::Greater),
        ">=" => compare(Comparison::GreaterOrEqual),
        "|" => compute(5, Arithmetic::BitOr),
        "^" => compute(6, Arithmetic::BitXor),
        "&" => compute(7, Arithmetic::BitAnd),
        "<<" => compute(8, Arithmetic::ShiftLeft),
        ">>" => compute(8, Arithmetic::ShiftRight),
        "+" => compute(9, Arithmetic::Add),
        "-" => compute(9, Arithmetic::Subtract),
        "*" => compute(10, Arithmetic::Multiply),
        "/" => compute(10, Arithmetic::Divide),
        "%" => compute(10, Arithmetic::Remainder),
        _ => return None,
    })
}

pub(super) fn parse(text: &str) -> Result<SyntaxNode<'_>, YamlError> {
    if text.len() > MAX_LENGTH {
        return Err(YamlError::new(0..1, format!("the expression is longer than the limit of {MAX_LENGTH} bytes")));
    }
    let mut parser = Parser { text, tokens: tokenize(text)?, next_index: 0, nesting: 0 };
    let syntax = parser.parse_expression(0)?;
    if parser.peek() == Token::End { Ok(syntax) } else { Err(parser.build_syntax_error("an operator")) }
}

impl<'a> SyntaxNode<'a> {
    fn new(kind: SyntaxKind<'a>, span: Range<usize>) -> Result<Self, YamlError> {
        let parts: &[Self] = match &kind {
            SyntaxKind::Literal { .. } | SyntaxKind::Name(_) => &[],
            SyntaxKind::Member(part, _) | SyntaxKind::Not(part) | SyntaxKind::Negate(part) => {
                std::slice::from_ref(part)
            }
            SyntaxKind::Index(parts) | SyntaxKind::Binary(_, parts) => parts.as_slice(),
            SyntaxKind::List(parts) | SyntaxKind::Call(_, parts) | SyntaxKind::Logic(_, parts) => parts,
        };
        let depth = parts.iter().map(|part| part.depth + 1).max().unwrap_or(0);
        if depth > MAX_DEPTH { Err(build_depth_error(span)) } else { Ok(Self { kind, span, depth }) }
    }
}

fn build_depth_error(span: Range<usize>) -> YamlError {
    YamlError::new(span, format!("the expression is nested deeper than the limit of {MAX_DEPTH}"))
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next_index: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    /// Parses an expression whose operators have a precedence above `min_precedence`.
    fn parse_expression(&mut self, min_precedence: u8) -> Result<SyntaxNode<'a>, YamlError> {
        if self.nesting > MAX_DEPTH {
            return Err(build_depth_error(self.span()));
        }
        self.nesting += 1;
        let start = self.span().start;
        let mut left = self.parse_operand()?;
        let mut has_compared = false;
        while let Some((precedence, operator)) =
            parse_infix(self.peek()).filter(|(precedence, _)| *precedence > min_precedence)
        {
            if precedence == COMPARISON_PRECEDENCE && std::mem::replace(&mut has_compared, true) {
                return Err(
                    YamlError::new(self.span(), "comparisons cannot be chained").with_help("join them with `and`")
                );
            }
            self.next_index += 1;
            if matches!(operator, Infix::Binary(Binary::NotIn)) && !self.consume(Token::Word("in")) {
                return Err(self.build_syntax_error("`in`"));
            }
            let right = self.parse_expression(precedence)?;
            left = self.finish_node(start, build_infix(left, operator, right))?;
        }
        self.nesting -= 1;
        Ok(left)
    }

    fn parse_operand(&mut self) -> Result<SyntaxNode<'a>, YamlError> {
        let start = self.span().start;
        if self.consume(Token::Word("not")) || self.consume(Token::Symbol("!")) {
            let operand = self.parse_expression(NOT_PRECEDENCE)?;
            return self.finish_node(start, SyntaxKind::Not(Box::new(operand)));
        }
        if self.consume(Token::Symbol("-")) {
            let operand = self.parse_expression(NEGATION_PRECEDENCE)?;
            return self.finish_node(start, SyntaxKind::Negate(Box::new(operand)));
        }
        let mut operand = self.parse_primary()?;
        loop {
            let kind = if self.consume(Token::Symbol(".")) {
                let Token::Word(name) = self.peek() else { return Err(self.build_syntax_error("the name of a field")) };
                self.next_index += 1;
                SyntaxKind::Member(Box::new(operand), name)
            } else if self.consume(Token::Symbol("[")) {
                SyntaxKind::Index(Box::new([operand, self.parse_index()?]))
            } else {
                return Ok(operand);
            };
            operand = self.finish_node(start, kind)?;
        }
    }

    fn parse_index(&mut self) -> Result<SyntaxNode<'a>, YamlError> {
        if self.peek() == Token::Symbol("]") {
            return Err(self
                .build_syntax_error("an index")
                .with_help("write `[0]`, or `any(item in LIST, CONDITION)`"));
        }
        self.parse_enclosed("]")
    }

    fn parse_primary(&mut self) -> Result<SyntaxNode<'a>, YamlError> {
        let (token, start) = (self.peek(), self.span().start);
        let is_value =
            matches!(token, Token::Symbol("(" | "[") | Token::Unquoted(_) | Token::Quoted(_) | Token::Word(_));
        if !is_value || parse_infix(token).is_some() {
            return Err(self.build_syntax_error("a value"));
        }
        self.next_index += 1;
        let kind = match token {
            Token::Unquoted(_) if self.is_percent_sign_next() => {
                let end = self.span().end;
                self.next_index += 1;
                SyntaxKind::Literal { text: self.text.get(start..end).unwrap_or_default(), quoted: false }
            }
            Token::Unquoted(text) | Token::Word(text @ ("true" | "false")) => {
                SyntaxKind::Literal { text, quoted: false }
            }
            Token::Quoted(text) => SyntaxKind::Literal { text, quoted: true },
            Token::Word(name) if self.consume(Token::Symbol("(")) => SyntaxKind::Call(name, self.parse_items(")")?),
            Token::Word(name) => SyntaxKind::Name(name),
            Token::Symbol("[") => SyntaxKind::List(self.parse_items("]")?),
            Token::Symbol(_) | Token::End => return self.parse_enclosed(")"),
        };
        self.finish_node(start, kind)
    }

    /// A `%` is the remainder operator only if an operand follows it.
    fn is_percent_sign_next(&self) -> bool {
        let following = self.tokens.get(self.next_index + 1).map_or(Token::End, |(token, _)| *token);
        let is_operand = match following {
            Token::Symbol(symbol) => matches!(symbol, "(" | "-"),
            Token::End => false,
            word => parse_infix(word).is_none(),
        };
        self.peek() == Token::Symbol("%") && !is_operand
    }

    fn parse_enclosed(&mut self, terminator: &'static str) -> Result<SyntaxNode<'a>, YamlError> {
        let inner = self.parse_expression(0)?;
        if self.consume(Token::Symbol(terminator)) {
            Ok(inner)
        } else {
            Err(self.build_syntax_error(&format!("`{terminator}`")))
        }
    }

    fn parse_items(&mut self, terminator: &'static str) -> Result<Vec<SyntaxNode<'a>>, YamlError> {
        let mut items = Vec::new();
        while !self.consume(Token::Symbol(terminator)) {
            if !items.is_empty() && !self.consume(Token::Symbol(",")) {
                return Err(self.build_syntax_error(&format!("`,` or `{terminator}`")));
            }
            items.push(self.parse_expression(0)?);
        }
        Ok(items)
    }

    /// Builds a node that spans from byte offset `start` to the end of the last consumed token.
    fn finish_node(&self, start: usize, kind: SyntaxKind<'a>) -> Result<SyntaxNode<'a>, YamlError> {
        let last = self.tokens.get(self.next_index.saturating_sub(1));
        SyntaxNode::new(kind, start..last.map_or(start, |(_, span)| span.end))
    }

    fn peek(&self) -> Token<'a> {
        self.tokens.get(self.next_index).map_or(Token::End, |(token, _)| *token)
    }

    fn span(&self) -> Range<usize> {
        self.tokens.get(self.next_index).map_or(0..0, |(_, span)| span.clone())
    }

    fn consume(&mut self, token: Token<'_>) -> bool {
        let is_next = self.peek() == token;
        self.next_index += usize::from(is_next);
        is_next
    }

    fn build_syntax_error(&self, expected: &str) -> YamlError {
        if self.peek() == Token::End {
            let last = self.tokens.iter().nth_back(1).map_or(0..0, |(_, span)| span.clone());
            return YamlError::new(last, format!("expected {expected}, but the expression ends"));
        }
        let found = self.text.get(self.span()).unwrap_or_default();
        let error = YamlError::new(self.span(), format!("expected {expected}, found `{found}`"));
        let replacement = match found.to_lowercase().as_str() {
            "eq" | "is" => "==",
            "ne" => "!=",
            "lt" => "<",
            "le" => "<=",
            "gt" => ">",
            "ge" => ">=",
            "contains" => "ITEM in LIST",
            "and" if found != "and" => "and",
            "or" if found != "or" => "or",
            _ => return error,
        };
        error.with_help(format!("write `{replacement}`"))
    }
}

/// A chain of `and` or `or` becomes one node, so that its length does not count as depth.
fn build_infix<'a>(left: SyntaxNode<'a>, operator: Infix, right: SyntaxNode<'a>) -> SyntaxKind<'a> {
    match (operator, left) {
        (Infix::Logic(logic), SyntaxNode { kind: SyntaxKind::Logic(left_logic, mut parts), .. })
            if left_logic == logic =>
        {
            parts.push(right);
            SyntaxKind::Logic(logic, parts)
        }
        (Infix::Logic(logic), left) => SyntaxKind::Logic(logic, vec![left, right]),
        (Infix::Binary(binary), left) => SyntaxKind::Binary(binary, Box::new([left, right])),
    }
}
