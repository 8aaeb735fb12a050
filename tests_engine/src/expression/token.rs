//! Splits an expression into tokens.

use std::ops::Range;

use dissector::Address;
use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{alt, delimited, opt, preceded, repeat, terminated};
use winnow::error::EmptyError;
use winnow::stream::Location;
use winnow::token::{one_of, take_till, take_while};
use winnow::{LocatingSlice, Parser};

use crate::yaml::YamlError;

type Input<'a> = LocatingSlice<&'a str>;
type ParseResult<T> = Result<T, EmptyError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name or a keyword.
    Word(&'a str),
    /// A number, duration or address. The type checker determines its type from the context.
    Unquoted(&'a str),
    Quoted(&'a str),
    Symbol(&'a str),
    End,
}

pub(super) fn tokenize(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, YamlError> {
    let mut input = Input::new(text);
    let token_sequence = repeat(0.., terminated(parse_token.with_span(), multispace0));
    let mut tokens: Vec<_> = preceded(multispace0, token_sequence).parse_next(&mut input).unwrap_or_default();
    let offset = input.current_token_start();
    let Some(unexpected) = input.chars().next() else {
        tokens.push((Token::End, offset..offset));
        return Ok(tokens);
    };
    let error = YamlError::new(offset..offset + unexpected.len_utf8(), format!("unexpected `{unexpected}`"));
    Err(match unexpected {
        '"' | '\'' => YamlError::new(offset..text.len(), "the closing quote is missing"),
        ':' => error.with_help("for a part of a byte string, write `slice(BYTES, OFFSET, LENGTH)`"),
        '=' => error.with_help("compare with `==`"),
        '{' | '}' => error.with_help("write a list as `[1, 2]`, and a role or parameter without braces"),
        '“' | '”' | '‘' | '’' => error.with_help("write straight quotes"),
        _ => error,
    })
}

fn parse_token<'a>(input: &mut Input<'a>) -> ParseResult<Token<'a>> {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let number = (one_of('0'..='9'), take_while(0.., move |character| is_word(character) || character == '.')).take();
    let two_char_symbol = alt(("==", "!=", "<=", ">=", "&&", "||", "<<", ">>"));
    let one_char_symbol = one_of(|character| "<>!&|^+-*/%()[],.".contains(character)).take();
    alt((
        parse_address.map(Token::Unquoted),
        number.map(Token::Unquoted),
        take_while(1.., is_word).map(Token::Word),
        delimited('"', take_till(0.., '"'), '"').map(Token::Quoted),
        delimited('\'', take_till(0.., '\''), '\'').map(Token::Quoted),
        alt((two_char_symbol, one_char_symbol)).map(Token::Symbol),
    ))
    .parse_next(input)
}

/// A MAC address, an IPv6 address or a prefix, without quotes.
fn parse_address<'a>(input: &mut Input<'a>) -> ParseResult<&'a str> {
    let is_dashed =
        |text: &str| text.contains('-') && text.parse::<Address>().is_ok_and(|address| address.extended().is_some());
    let dashed = take_while(1.., |character: char| character.is_ascii_hexdigit() || character == '-').verify(is_dashed);
    let colons = take_while(1.., |character: char| character.is_ascii_alphanumeric() || character == ':')
        .verify(|text: &str| text.matches(':').count() >= 2);
    alt((dashed, (colons, opt(('/', digit1))).take())).parse_next(input)
}
