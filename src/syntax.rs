//! What the two nom grammars share: an error that knows its place, and how it becomes a diagnostic.

use nom::Offset;
use nom::error::{ErrorKind, ParseError};

use crate::diag::{Diagnostic, Result};

pub type Parsed<'a, T> = nom::IResult<&'a str, T, SyntaxError<'a>>;

#[derive(Debug)]
pub struct SyntaxError<'a> {
    /// The offending part of the source; it may be empty.
    culprit: &'a str,
    cause: Option<String>,
}

impl<'a> ParseError<&'a str> for SyntaxError<'a> {
    fn from_error_kind(rest: &'a str, _: ErrorKind) -> Self {
        Self {
            culprit: first_char(rest),
            cause: None,
        }
    }

    fn append(_: &'a str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

pub fn first_char(text: &str) -> &str {
    &text[..text.chars().next().map_or(0, char::len_utf8)]
}

/// Stops the parse, with no backtracking.
pub fn fail<'a, T>(culprit: &'a str, cause: impl Into<String>) -> Parsed<'a, T> {
    Err(nom::Err::Failure(SyntaxError {
        culprit,
        cause: Some(cause.into()),
    }))
}

/// Makes `parser` mandatory: if it does not match, the error says what was `wanted`.
pub fn expect<'a, T>(
    wanted: &'static str,
    mut parser: impl nom::Parser<&'a str, Output = T, Error = SyntaxError<'a>>,
) -> impl FnMut(&'a str) -> Parsed<'a, T> {
    move |input| match parser.parse(input) {
        Err(nom::Err::Error(_)) => {
            fail(first_char(input.trim_start()), format!("expected {wanted}"))
        }
        other => other,
    }
}

/// Matches `symbol` after any white space.
pub fn token<'a>(symbol: &'static str) -> impl FnMut(&'a str) -> Parsed<'a, &'a str> {
    move |input| nom::bytes::complete::tag(symbol)(input.trim_start())
}

pub fn span_of(source: &str, part: &str) -> crate::diag::Span {
    let start = source.offset(part);
    start..start + part.len()
}

pub fn finish<'a, T>(source: &'a str, parsed: Parsed<'a, T>) -> Result<T> {
    match parsed {
        Ok((_, value)) => Ok(value),
        Err(nom::Err::Error(error) | nom::Err::Failure(error)) => {
            let cause = error
                .cause
                .unwrap_or_else(|| format!("unexpected `{}`", error.culprit));
            Err(Diagnostic::new(cause).at(source, span_of(source, error.culprit)))
        }
        Err(nom::Err::Incomplete(_)) => Err(Diagnostic::new("the text ends too early")),
    }
}
