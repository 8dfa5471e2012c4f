//! What is being typed at the end of an unfinished list of events, for shell completion.

use super::parse::{event, group_end, group_start};

/// The part of an event in which the text ends. `typed` is what there is of that part so far.
#[derive(Debug, PartialEq)]
pub enum Cursor<'a> {
    /// The name of an event, a PMU or a system of tracepoints.
    Head(&'a str),
    /// A tracepoint of the system `head`, or else modifiers.
    AfterColon { head: &'a str, typed: &'a str },
    /// A term between the slashes of `pmu`.
    Term { pmu: &'a str, typed: &'a str },
    /// An address, a path or what follows a closing slash: no name fits there.
    Nothing,
}

/// Finds the part of an event in which `list` ends.
pub fn cursor(list: &str) -> Cursor<'_> {
    let last = last_event(list);
    if ["uprobe:", "sdt:", "mem:"]
        .iter()
        .any(|prefix| last.starts_with(prefix))
    {
        return Cursor::Nothing;
    }

    if let Some((pmu, terms)) = last.split_once('/') {
        if terms.contains('/') {
            return Cursor::Nothing;
        }
        let typed = terms.rsplit(',').next().unwrap_or(terms).trim_start();
        return Cursor::Term { pmu, typed };
    }

    match last.split_once(':') {
        Some((head, typed)) => Cursor::AfterColon { head, typed },
        None => Cursor::Head(last),
    }
}

/// What remains of `list` after its finished events and braces.
fn last_event(mut list: &str) -> &str {
    loop {
        list = list.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if let Ok((rest, _)) = group_start(list) {
            list = rest;
            continue;
        }

        let after_item = match group_end(list) {
            Ok((rest, _)) => Some(rest),
            Err(_) => event(list).ok().map(|(rest, _)| rest),
        };
        match after_item {
            Some(rest) if rest.starts_with([',', '}', ' ']) => list = rest,
            _ => return list,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_is_in_the_last_event() {
        let term = |pmu, typed| Cursor::Term { pmu, typed };
        let after_colon = |head, typed| Cursor::AfterColon { head, typed };

        for (list, expected) in [
            ("", Cursor::Head("")),
            ("cs,{cpu/a=1,b/,cyc", Cursor::Head("cyc")),
            ("{a,b}:u, fa", Cursor::Head("fa")),
            ("uprobe:/bin/sh:main,mem:16/8,c", Cursor::Head("c")),
            ("cs,cpu/event=1, um", term("cpu", "um")),
            ("cs,sched:", after_colon("sched", "")),
            ("{a,b}:", after_colon("}", "")),
            ("cpu/event=1/", Cursor::Nothing),
            ("cs,uprobe:/bin/", Cursor::Nothing),
        ] {
            assert_eq!(cursor(list), expected, "{list}");
        }
    }
}
