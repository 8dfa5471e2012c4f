//! The tokens that several parts of the grammar share.

use nom::Parser;
use nom::bytes::complete::{take_till1, take_while1};
use nom::character::complete::{char, one_of};
use nom::sequence::terminated;

use crate::syntax::{Parsed, expect};

/// A name, or a glob pattern of names.
pub(super) fn word(input: &str) -> Parsed<'_, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || "_.-*?[]!".contains(c))(input.trim_start())
}

/// The text between single or double quotes.
pub(super) fn quoted(input: &str) -> Parsed<'_, &str> {
    let (rest, quote) = one_of("'\"")(input.trim_start())?;
    let inside = expect("text between the quotes", take_till1(move |c| c == quote));
    terminated(inside, expect("a closing quote", char(quote))).parse(rest)
}
