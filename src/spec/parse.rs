//! The grammar of event specs. White space may stand between any two tokens.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while, take_while1};
use nom::character::complete::{alphanumeric1, char, one_of};
use nom::combinator::{consumed, eof, not, opt, peek, recognize};
use nom::multi::{many1_count, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

use super::modifiers::LETTERS;
use super::{Access, EventSpec, Head, Item, Modifiers, Term, Terms};
use crate::diag::{Diagnostic, Result};
use crate::syntax::{Parsed, expect, fail, finish, token};

const MAX_SPEC_LENGTH: usize = 1 << 20;

pub fn parse(spec: &str) -> Result<Vec<Item<'_>>> {
    if spec.len() > MAX_SPEC_LENGTH {
        return Err(Diagnostic::new(format!(
            "the event spec is longer than {MAX_SPEC_LENGTH} bytes"
        )));
    }
    let at_end = |input| end(input).map(|(rest, _)| (rest, ()));
    let comma = terminated(token(","), not(at_end));
    let tail = (opt(token(",")), expect("`,` before another event", end));
    finish(
        spec,
        terminated(separated_list1(comma, item), tail).parse(spec),
    )
}

/// The terms that define an alias in sysfs or an event in a table.
pub fn parse_terms(text: &str) -> Result<Vec<Term<'_>>> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    finish(
        text,
        terminated(separated_list1(token(","), term), expect("`,`", end)).parse(text),
    )
}

/// Decimal, or hexadecimal after `0x`. A leading zero does not mean octal.
pub fn parse_number(text: &str) -> Option<u64> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let digits = Some(hex.unwrap_or(text)).filter(|digits| !digits.starts_with('+'))?;
    u64::from_str_radix(digits, if hex.is_some() { 16 } else { 10 }).ok()
}

fn end(input: &str) -> Parsed<'_, &str> {
    eof(input.trim_start())
}

fn word(input: &str) -> Parsed<'_, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || "_.-*?[]!".contains(c))(input.trim_start())
}

fn letters(input: &str) -> Parsed<'_, &str> {
    take_while(|c: char| c.is_ascii_alphanumeric())(input)
}

fn quoted(input: &str) -> Parsed<'_, &str> {
    let (rest, quote) = one_of("'\"")(input.trim_start())?;
    let inside = expect("text between the quotes", take_till1(move |c| c == quote));
    terminated(inside, expect("a closing quote", char(quote))).parse(rest)
}

fn item(input: &str) -> Parsed<'_, Item<'_>> {
    if let Ok((rest, _)) = (opt(word), token("{")).parse(input) {
        return group(rest);
    }
    let (rest, event) = event(input)?;
    if event.modifiers.weak {
        return fail(
            event.modifier_text,
            "`W` makes a group weak, and this event is in no group",
        );
    }
    Ok((rest, Item::Event(event)))
}

fn group(input: &str) -> Parsed<'_, Item<'_>> {
    let (rest, mut members) = separated_list1(token(","), event).parse(input)?;
    let (rest, _) = expect("`}` to close the group", token("}"))(rest)?;
    let letters = preceded(
        token(":"),
        expect("modifiers", |i| alphanumeric1(str::trim_start(i))),
    );
    let (rest, letters) = opt(letters).parse(rest)?;
    let letters = letters.unwrap_or_default();
    let (_, mut modifiers) = Modifiers::default().add(letters)?;
    for member in &mut members {
        let own = member.modifiers;
        modifiers.weak |= own.weak;
        // Only a leader can be pinned or exclusive, and the leader is not known yet.
        member.modifiers = Modifiers {
            pinned: own.pinned,
            exclusive: own.exclusive,
            ..own.add(letters)?.1
        };
    }
    Ok((rest, Item::Group { members, modifiers }))
}

fn event(input: &str) -> Parsed<'_, EventSpec<'_>> {
    let input = input.trim_start();
    if input.starts_with('{') {
        return fail(&input[..1], "groups do not nest");
    }
    let (rest, head) = expect("an event", alt((breakpoint, function, named)))(input)?;
    let (rest, terms) = opt(terms).parse(rest)?;
    let (rest, modifier_text) = match token(":")(rest) {
        Ok((rest, _)) => letters(rest.trim_start())?,
        Err(_) if terms.is_some() => letters(rest)?,
        Err(_) => (rest, &rest[..0]),
    };
    let (_, modifiers) = Modifiers::default().add(modifier_text)?;
    let text = input[..input.len() - rest.len()].trim_end();
    Ok((
        rest,
        EventSpec {
            text,
            head,
            terms,
            modifiers,
            modifier_text,
        },
    ))
}

fn named(input: &str) -> Parsed<'_, Head<'_>> {
    let (rest, first) = alt((word, quoted)).parse(input)?;
    let Ok((after, second)) = preceded(token(":"), word).parse(rest) else {
        return Ok((rest, Head::Name(first)));
    };
    if let (Some(kind), Some(config)) = (parse_number(first), parse_number(second)) {
        let Ok(kind) = kind.try_into() else {
            return fail(first, "a PMU type has at most 32 bits");
        };
        return Ok((after, Head::Numeric { kind, config }));
    }
    if second.chars().all(|letter| LETTERS.contains(letter)) {
        return Ok((rest, Head::Name(first)));
    }
    Ok((
        after,
        Head::Tracepoint {
            system: first,
            event: second,
        },
    ))
}

fn number<'a>(wanted: &'static str, input: &'a str) -> Parsed<'a, u64> {
    let (rest, digits) = expect(wanted, alphanumeric1)(input.trim_start())?;
    parse_number(digits).map_or_else(
        || fail(digits, format!("expected {wanted} of at most 64 bits")),
        |n| Ok((rest, n)),
    )
}

fn breakpoint(input: &str) -> Parsed<'_, Head<'_>> {
    let (rest, address) = preceded(tag("mem:"), |i| number("an address", i)).parse(input)?;
    let length = preceded((char('/'), peek(one_of("0123456789"))), |i| {
        number("a length", i)
    });
    let letters = preceded(char(':'), recognize(many1_count(one_of("rwx"))));
    let (rest, (length, letters)) = (opt(length), opt(letters)).parse(rest)?;
    let access = letters.map(|letters| Access {
        read: letters.contains('r'),
        write: letters.contains('w'),
        execute: letters.contains('x'),
    });
    match letters {
        Some(letters)
            if "rwx"
                .chars()
                .any(|letter| letters.matches(letter).count() > 1) =>
        {
            fail(letters, "a kind of access is given twice")
        }
        _ => Ok((
            rest,
            Head::Breakpoint {
                address,
                length,
                access,
            },
        )),
    }
}

fn function(input: &str) -> Parsed<'_, Head<'_>> {
    let path = expect(
        "a path",
        alt((quoted, take_till1(|c| c == ':' || c == ','))),
    );
    let symbol = alt((
        quoted,
        take_while1(|c: char| c.is_alphanumeric() || "_.$".contains(c)),
    ));
    let symbol = expect(
        "`:` and a symbol, as in uprobe:/bin/bash:readline",
        preceded(char(':'), symbol),
    );
    preceded(tag("uprobe:"), (path, symbol))
        .map(|(path, symbol)| Head::Function { path, symbol })
        .parse(input)
}

fn terms(input: &str) -> Parsed<'_, Terms<'_>> {
    let none = peek(token("/")).map(|_| Vec::new());
    let list = consumed(alt((none, separated_list1(token(","), term))));
    let (rest, (text, list)) = delimited(
        token("/"),
        list,
        expect("`/` to close the terms", token("/")),
    )
    .parse(input)?;
    Ok((
        rest,
        Terms {
            text: text.trim(),
            list,
        },
    ))
}

fn term(input: &str) -> Parsed<'_, Term<'_>> {
    let bare = preceded(
        take_while(char::is_whitespace),
        take_till1(|c: char| c.is_whitespace() || ",/={}".contains(c)),
    );
    let value = preceded(token("="), expect("a value", alt((quoted, bare))));
    (expect("a term such as event=0x3c", word), opt(value))
        .map(|(key, value)| Term { key, value })
        .parse(input)
}
