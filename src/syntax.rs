//! What the grammars of specs and formulas share: a nom error that points at the offending text,
//! and its conversion into a [`Diagnostic`].

use nom::Offset;
use nom::error::{ErrorKind, ParseError};

use crate::diag::{Diagnostic, Result, Span};

/// The result of a parser: the remaining input and a `T`.
pub type Parsed<'a, T> = nom::IResult<&'a str, T, SyntaxError<'a>>;

/// A syntax error at a known place.
#[derive(Debug)]
pub struct SyntaxError<'a> {
    /// The offending slice of the source. It is empty at the end of the text.
    culprit: &'a str,
    /// `None` if a parser merely did not match.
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

/// The first character of `text` as a slice of it, so that its position is known.
pub fn first_char(text: &str) -> &str {
    &text[..text.chars().next().map_or(0, char::len_utf8)]
}

/// Stops the parse with an error at `culprit`. No alternative is tried.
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

/// The position of `part`, which must be a slice of `source`.
pub fn span_of(source: &str, part: &str) -> Span {
    let start = source.offset(part);
    start..start + part.len()
}

/// Gives the output of a parse of `source`, or a diagnostic with a caret under the error.
pub fn finish<'a, T>(source: &'a str, parsed: Parsed<'a, T>) -> Result<T> {
    let error = match parsed {
        Ok((_, value)) => return Ok(value),
        Err(nom::Err::Error(error) | nom::Err::Failure(error)) => error,
        Err(nom::Err::Incomplete(_)) => return Err(Diagnostic::new("the text ends too early")),
    };

    let cause = error
        .cause
        .unwrap_or_else(|| format!("unexpected `{}`", error.culprit));
    Err(Diagnostic::new(cause).at(source, span_of(source, error.culprit)))
}
