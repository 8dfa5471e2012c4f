//! The syntax of event specs, as typed after `-e`.
//!
//! The syntax tree borrows every piece from the text, so that a later stage can put a caret under
//! it. Nothing here knows the machine, and no other module scans the text of a spec.

mod cursor;
mod file;
mod label;
mod modifiers;
mod parse;
mod probe;
mod tokens;

pub use cursor::{Cursor, cursor};
pub use file::parse_file;
pub use label::{event_name, replace_modifiers, tracepoint_name, with_modifiers};
pub use modifiers::{MAX_PRECISION, MODIFIER_LETTERS, MODIFIER_LIST, Modifiers};
pub use parse::{parse, parse_event, parse_number, parse_terms};
pub use probe::{ProbeListing, quote_symbol};

/// One element of a comma-separated list of events.
#[derive(Debug, PartialEq)]
pub enum Item<'a> {
    Event(EventSpec<'a>),
    /// `{a,b}:u`. The group's modifiers have been added to those of each member.
    Group {
        members: Vec<EventSpec<'a>>,
        modifiers: Modifiers,
    },
}

/// One event: `HEAD[/TERMS/][:MODIFIERS]`.
#[derive(Debug, PartialEq)]
pub struct EventSpec<'a> {
    /// The whole event as typed, with its own modifiers.
    pub text: &'a str,
    pub head: Head<'a>,
    /// What stands between the slashes, if there are any.
    pub terms: Option<TermList<'a>>,
    /// The event's own modifiers and its group's.
    pub modifiers: Modifiers,
    /// The letters of the event's own modifiers.
    pub modifier_text: &'a str,
}

/// The part of an event in front of its terms and modifiers.
#[derive(Debug, PartialEq)]
pub enum Head<'a> {
    /// An event, a PMU or a pattern of PMUs; only the machine can tell which.
    Name(&'a str),
    /// `SYSTEM:EVENT`. Either part may be a pattern.
    Tracepoint { system: &'a str, event: &'a str },
    /// `TYPE:CONFIG`, the two numbers of a `perf_event_attr`.
    Numeric { kind: u32, config: u64 },
    /// `mem:ADDRESS[/LENGTH][:ACCESS]`.
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: Option<BreakpointAccess>,
    },
    /// `uprobe:PATH:SYMBOL`.
    Function { path: &'a str, symbol: &'a str },
    /// `sdt:PATH:PROVIDER:NAME`. `name` is the last two with their colon.
    StaticProbe { path: &'a str, name: &'a str },
}

/// The kinds of memory access that a breakpoint counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakpointAccess {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

/// The terms between an event's slashes.
#[derive(Debug, PartialEq)]
pub struct TermList<'a> {
    /// All of them as typed, without the slashes.
    pub text: &'a str,
    pub list: Vec<Term<'a>>,
}

/// `KEY` or `KEY=VALUE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term<'a> {
    pub key: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> EventSpec<'a> {
    /// The event's terms; empty if it has no slashes.
    pub fn term_list(&self) -> &[Term<'a>] {
        self.terms.as_ref().map_or(&[], |terms| &terms.list)
    }

    /// The event as typed, without its modifiers.
    pub fn text_without_modifiers(&self) -> &'a str {
        let end = self.text.len() - self.modifier_text.len();
        self.text[..end].trim_end_matches(|c: char| c == ':' || c.is_whitespace())
    }
}

#[cfg(test)]
mod tests;
