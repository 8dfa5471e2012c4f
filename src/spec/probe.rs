//! The grammar of `uprobe:PATH:SYMBOL` and `sdt:PATH:PROVIDER:NAME`.
//!
//! A symbol may hold the separators of a spec. It needs no quotes as long as they stand in brackets.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while1};
use nom::character::complete::char;
use nom::combinator::{fail, recognize};
use nom::multi::many1_count;
use nom::sequence::preceded;

use super::Head;
use super::tokens::{quoted, word};
use crate::syntax::{Parsed, expect};

/// An operand of `list` that asks for the contents of a file: `uprobe:PATH[:PATTERN]`, or the same
/// with `sdt:`.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeListing {
    pub is_static: bool,
    /// The operand up to the end of the path, as typed.
    pub prefix: String,
    pub path: String,
    /// Empty for everything.
    pub pattern: String,
}

impl ProbeListing {
    /// `None` if `operand` has another form.
    pub fn parse(operand: &str) -> Option<Self> {
        let (rest, kind) = prefix(operand).ok()?;
        let (rest, path) = path(rest).ok()?;
        let pattern = rest.strip_prefix(':').unwrap_or(rest);

        Some(Self {
            is_static: kind == "sdt:",
            prefix: operand[..operand.len() - rest.len()].to_owned(),
            path: path.to_owned(),
            pattern: quoted(pattern)
                .map_or(pattern, |(_, inside)| inside)
                .to_owned(),
        })
    }
}

/// `symbol` as it must be typed in a spec.
pub fn quote_symbol(symbol: &str) -> String {
    match bare_symbol(symbol) {
        Ok(("", _)) => symbol.to_owned(),
        _ if symbol.contains('"') => format!("'{symbol}'"),
        _ => format!("\"{symbol}\""),
    }
}

/// The head of a function or a static probe.
pub(super) fn head(input: &str) -> Parsed<'_, Head<'_>> {
    let (rest, kind) = prefix(input)?;
    let (rest, path) = expect("a path", path)(rest)?;

    if kind == "sdt:" {
        let (rest, name) = expect(
            "`:PROVIDER:NAME`; `evstat list sdt:PATH` shows them",
            preceded(char(':'), recognize((word, char(':'), word))),
        )(rest)?;
        return Ok((rest, Head::StaticProbe { path, name }));
    }

    let (rest, symbol) = expect(
        "`:` and a symbol, as in uprobe:/bin/bash:readline",
        preceded(char(':'), alt((quoted, bare_symbol))),
    )(rest)?;
    Ok((rest, Head::Function { path, symbol }))
}

fn prefix(input: &str) -> Parsed<'_, &str> {
    alt((tag("uprobe:"), tag("sdt:"))).parse(input)
}

fn path(input: &str) -> Parsed<'_, &str> {
    alt((quoted, take_till1(|c| c == ':' || c == ','))).parse(input)
}

/// A symbol as `nm` prints it, such as `malloc@@GLIBC_2.2.5`, `net/http.(*Server).Serve` or
/// `<app::Token as core::fmt::Debug>::fmt`.
fn bare_symbol(input: &str) -> Parsed<'_, &str> {
    let (mut rest, _) = symbol_segment(input)?;

    // Slashes also enclose terms. In a Go symbol they are followed, sooner or later, by a dot.
    let mut ahead = rest;
    while let Ok((after, segment)) = preceded(char('/'), symbol_segment).parse(ahead) {
        if segment.contains('.') {
            rest = after;
        }
        ahead = after;
    }

    Ok((rest, &input[..input.len() - rest.len()]))
}

/// A part of a symbol that has no slash outside brackets. Brackets may hold any separator.
fn symbol_segment(input: &str) -> Parsed<'_, &str> {
    let plain = take_while1(|c: char| !c.is_whitespace() && !",/:={}#[(<;".contains(c));
    let closure = recognize((tag("::"), bracketed('{', '}')));
    let const_method = recognize((bracketed('(', ')'), tag(" const")));
    let brackets = alt((
        const_method,
        bracketed('(', ')'),
        bracketed('[', ']'),
        bracketed('<', '>'),
    ));
    let less_than = take_while1(|c| c == '<');

    recognize(many1_count(alt((
        plain,
        closure,
        tag("::"),
        brackets,
        less_than,
    ))))
    .parse(input)
}

/// The text from `open` to its partner. It ends at the latest where another probe starts.
fn bracketed<'a>(open: char, close: char) -> impl Fn(&'a str) -> Parsed<'a, &'a str> {
    /// Bounds the search for a partner, which every unclosed bracket starts anew.
    const MAX_LENGTH: usize = 4096;

    move |input| {
        char(open)(input)?;

        let mut depth = 0;
        for (at, c) in input.char_indices().take(MAX_LENGTH) {
            if c == open {
                depth += 1;
            } else if c == close && !(c == '>' && input[..at].ends_with('-')) {
                depth -= 1;
            }

            if depth == 0 {
                return Ok((&input[at + 1..], &input[..=at]));
            }
            if c == ',' && prefix(input[at + 1..].trim_start_matches([' ', '{'])).is_ok() {
                break;
            }
        }
        fail().parse(input)
    }
}
