//! The grammar of event specs. White space may stand between any two tokens.
//!
//! ```text
//! list  = item {"," item} [","]
//! item  = event | [word] "{" event {"," event} "}" [":" modifiers]
//! event = head ["/" [term {"," term}] "/"] [[":"] modifiers]
//! head  = "mem:" address ["/" length] [":" access] | probe | word [":" word]
//! probe = "uprobe:" path ":" symbol | "sdt:" path ":" word ":" word
//! term  = word ["=" value]
//! ```

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while};
use nom::character::complete::{alphanumeric1, char, one_of};
use nom::combinator::{consumed, eof, not, opt, peek, recognize};
use nom::multi::{many1_count, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

use super::tokens::{quoted, word};
use super::{
    BreakpointAccess, EventSpec, Head, Item, MODIFIER_LETTERS, Modifiers, Term, TermList, probe,
};
use crate::diag::{Diagnostic, Result};
use crate::syntax::{Parsed, expect, fail, finish, token};

const MAX_SPEC_LENGTH: usize = 1 << 20;

/// Parses a list of events and groups, the value of one `-e`.
pub fn parse(spec: &str) -> Result<Vec<Item<'_>>> {
    if spec.len() > MAX_SPEC_LENGTH {
        return Err(Diagnostic::new(format!(
            "the event spec is longer than {MAX_SPEC_LENGTH} bytes"
        )));
    }

    let separator = terminated(token(","), not(end));
    let items = separated_list1(separator, item);
    let tail = (opt(token(",")), expect("`,` before another event", end));
    finish(spec, terminated(items, tail).parse(spec))
}

/// Parses text that holds exactly one event.
pub fn parse_event(text: &str) -> Result<EventSpec<'_>> {
    let tail = expect("the end of the event", end);
    finish(text, terminated(event, tail).parse(text))
}

/// Parses the terms that define an alias in sysfs or an event in a table.
pub fn parse_terms(text: &str) -> Result<Vec<Term<'_>>> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }

    let list = separated_list1(token(","), term);
    finish(text, terminated(list, expect("`,`", end)).parse(text))
}

/// Parses a decimal number, or a hexadecimal one after `0x`. A leading zero does not mean octal.
pub fn parse_number(text: &str) -> Option<u64> {
    let (digits, radix) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (text, 10),
    };

    // `from_str_radix` would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

fn end(input: &str) -> Parsed<'_, &str> {
    eof(input.trim_start())
}

/// What may be modifiers. Unknown letters are taken too, so that the error can name them.
fn letters(input: &str) -> Parsed<'_, &str> {
    take_while(|c: char| c.is_ascii_alphanumeric())(input)
}

fn item(input: &str) -> Parsed<'_, Item<'_>> {
    if let Ok((rest, _)) = group_start(input) {
        return group_body(rest);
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

/// The opening brace of a group, with the name that perf allows in front of it.
pub(super) fn group_start(input: &str) -> Parsed<'_, &str> {
    recognize((opt(word), token("{"))).parse(input)
}

/// The closing brace of a group. Gives the letters of the group's modifiers.
pub(super) fn group_end(input: &str) -> Parsed<'_, &str> {
    let (rest, _) = token("}")(input)?;

    let modifiers = expect("modifiers", |input| alphanumeric1(str::trim_start(input)));
    let (rest, letters) = opt(preceded(token(":"), modifiers)).parse(rest)?;
    Ok((rest, letters.unwrap_or_default()))
}

fn group_body(input: &str) -> Parsed<'_, Item<'_>> {
    let (rest, mut members) = separated_list1(token(","), event).parse(input)?;
    let (rest, letters) = expect("`}` to close the group", group_end)(rest)?;

    let (_, mut modifiers) = Modifiers::default().add(letters)?;
    for member in &mut members {
        let own = member.modifiers;
        modifiers.weak |= own.weak;

        // Only a leader can be pinned or exclusive, and the leader is not known yet.
        let (_, combined) = own.add(letters)?;
        member.modifiers = Modifiers {
            pinned: own.pinned,
            exclusive: own.exclusive,
            ..combined
        };
    }

    Ok((rest, Item::Group { members, modifiers }))
}

/// One event, with its terms and modifiers.
pub(super) fn event(input: &str) -> Parsed<'_, EventSpec<'_>> {
    let input = input.trim_start();
    if input.starts_with('{') {
        return fail(&input[..1], "groups do not nest");
    }

    refuse_foreign_probe(input)?;

    let (rest, head) = expect("an event", alt((breakpoint, probe::head, named)))(input)?;
    if rest.starts_with("::") {
        let cause = "this is libpfm's notation; for PMU::EVENT:UMASK, write EVENT.UMASK";
        return fail(&rest[..2], cause);
    }
    let (rest, terms) = opt(term_list).parse(rest)?;

    // After a closing slash the colon is optional.
    let (rest, modifier_text) = match token(":")(rest) {
        Ok((rest, _)) => letters(rest.trim_start())?,
        Err(_) if terms.is_some() => letters(rest)?,
        Err(_) => (rest, &rest[..0]),
    };
    let (_, modifiers) = Modifiers::default().add(modifier_text)?;

    let spec = EventSpec {
        text: input[..input.len() - rest.len()].trim_end(),
        head,
        terms,
        modifiers,
        modifier_text,
    };
    Ok((rest, spec))
}

/// `NAME`, `TYPE:CONFIG` or `SYSTEM:EVENT`. In `NAME:MODIFIERS` the modifiers are left unread.
fn named(input: &str) -> Parsed<'_, Head<'_>> {
    let (after_first, first) = alt((word, quoted)).parse(input)?;
    let Ok((after_second, second)) = preceded(token(":"), word).parse(after_first) else {
        return Ok((after_first, Head::Name(first)));
    };

    if let (Some(kind), Some(config)) = (parse_number(first), parse_number(second)) {
        let Ok(kind) = kind.try_into() else {
            return fail(first, "a PMU type has at most 32 bits");
        };
        return Ok((after_second, Head::Numeric { kind, config }));
    }

    if second.chars().all(|c| MODIFIER_LETTERS.contains(c)) {
        return Ok((after_first, Head::Name(first)));
    }

    let head = Head::Tracepoint {
        system: first,
        event: second,
    };
    Ok((after_second, head))
}

/// A mandatory number. `wanted` says what it stands for.
fn number<'a>(wanted: &'static str) -> impl Fn(&'a str) -> Parsed<'a, u64> {
    move |input| {
        let (rest, digits) = expect(wanted, alphanumeric1)(input.trim_start())?;
        match parse_number(digits) {
            Some(number) => Ok((rest, number)),
            None => fail(digits, format!("expected {wanted} of at most 64 bits")),
        }
    }
}

fn breakpoint(input: &str) -> Parsed<'_, Head<'_>> {
    let (rest, address) = preceded(tag("mem:"), number("an address")).parse(input)?;

    // A slash opens the terms, unless a digit follows it.
    let slash = (char('/'), peek(one_of("0123456789")));
    let (rest, length) = opt(preceded(slash, number("a length"))).parse(rest)?;
    let (rest, access) = opt(preceded(char(':'), breakpoint_access)).parse(rest)?;

    let head = Head::Breakpoint {
        address,
        length,
        access,
    };
    Ok((rest, head))
}

fn breakpoint_access(input: &str) -> Parsed<'_, BreakpointAccess> {
    let (rest, letters) = recognize(many1_count(one_of("rwx"))).parse(input)?;
    if "rwx".chars().any(|c| letters.matches(c).count() > 1) {
        return fail(letters, "a kind of access is given twice");
    }

    let access = BreakpointAccess {
        read: letters.contains('r'),
        write: letters.contains('w'),
        execute: letters.contains('x'),
    };
    Ok((rest, access))
}

/// Fails on those of bpftrace's prefixes that evstat does not have.
fn refuse_foreign_probe(input: &str) -> Parsed<'_, ()> {
    for (prefix, cause) in [
        (
            "uretprobe:",
            "evstat counts a function's calls, not its returns: write uprobe:PATH:SYMBOL",
        ),
        ("usdt:", "write sdt:PATH:PROVIDER:NAME"),
    ] {
        if input.starts_with(prefix) {
            return fail(&input[..prefix.len()], cause);
        }
    }
    Ok((input, ()))
}

fn term_list(input: &str) -> Parsed<'_, TermList<'_>> {
    let no_terms = peek(token("/")).map(|_| Vec::new());
    let terms = consumed(alt((no_terms, separated_list1(token(","), term))));
    let close = expect("`/` to close the terms", token("/"));
    let (rest, (text, list)) = delimited(token("/"), terms, close).parse(input)?;

    let text = text.trim();
    Ok((rest, TermList { text, list }))
}

fn term(input: &str) -> Parsed<'_, Term<'_>> {
    let (rest, key) = expect("a term such as event=0x3c", word)(input)?;

    let value = expect("a value", alt((quoted, bare_value)));
    let (rest, value) = opt(preceded(token("="), value)).parse(rest)?;
    Ok((rest, Term { key, value }))
}

fn bare_value(input: &str) -> Parsed<'_, &str> {
    take_till1(|c: char| c.is_whitespace() || ",/={}".contains(c))(input.trim_start())
}
