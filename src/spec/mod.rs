//! Event specs as typed after `-e`. The tree borrows every piece from the text, so that a later
//! stage can put a caret under it, and knows nothing about the machine.

mod modifiers;
mod parse;

pub use modifiers::{LETTERS as MODIFIER_LETTERS, MODIFIER_LIST, Modifiers, with_modifiers};
pub use parse::{parse, parse_number, parse_terms};

#[derive(Debug, PartialEq)]
pub enum Item<'a> {
    Event(EventSpec<'a>),
    Group {
        members: Vec<EventSpec<'a>>,
        modifiers: Modifiers,
    },
}

#[derive(Debug, PartialEq)]
pub struct EventSpec<'a> {
    /// The whole event, with its own modifiers.
    pub text: &'a str,
    pub head: Head<'a>,
    /// What stands between the slashes, if there are any.
    pub terms: Option<Terms<'a>>,
    pub modifiers: Modifiers,
    pub modifier_text: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Head<'a> {
    /// An event, a PMU or a pattern of PMUs; only the machine can tell which.
    Name(&'a str),
    Tracepoint {
        system: &'a str,
        event: &'a str,
    },
    Numeric {
        kind: u32,
        config: u64,
    },
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: Option<Access>,
    },
    Function {
        path: &'a str,
        symbol: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

#[derive(Debug, PartialEq)]
pub struct Terms<'a> {
    pub text: &'a str,
    pub list: Vec<Term<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term<'a> {
    pub key: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> EventSpec<'a> {
    pub fn term_list(&self) -> &[Term<'a>] {
        self.terms.as_ref().map_or(&[], |terms| &terms.list)
    }
}

#[cfg(test)]
mod tests;
