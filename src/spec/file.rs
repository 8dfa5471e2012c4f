//! Event specs in a file. Besides commas, white space and line ends separate them, `#` starts a
//! comment wherever an event could start, and a spec may keep the quotes it had on a command line.

use nom::Offset;

use super::parse;
use super::parse::{event, group_end, group_start};
use super::tokens::quoted;
use crate::diag::{Diagnostic, Result};
use crate::syntax::{Parsed, fail, finish, first_char};

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// Joins the specs of a file into one list for `-e`. An error names its line.
pub fn parse_file(text: &str) -> Result<String> {
    let mut joiner = SpecJoiner::default();

    let mut position = 0;
    while position < text.len() {
        let rest = &text[position..];
        let line = rest.split(LINE_ENDS).next().unwrap_or(rest);
        match joiner.add_line(line, rest) {
            Ok(0) => position += 1,
            Ok(length) => position += length,
            Err(error) => return Err(on_line(error, &text[..position])),
        }
    }

    if joiner.in_group {
        joiner.check_last_item()?;
    }
    if joiner.list.is_empty() {
        return Err(Diagnostic::new("the file names no event"));
    }
    Ok(joiner.list)
}

/// The list so far.
#[derive(Default)]
struct SpecJoiner {
    list: String,
    /// Where the last event or group starts in `list`.
    item_start: usize,
    in_group: bool,
}

impl SpecJoiner {
    /// Adds the specs of `line`, which starts `file`, and returns how many bytes they took. That is
    /// more than the line if an event's terms go on below it.
    fn add_line(&mut self, line: &str, file: &str) -> Result<usize> {
        let mut rest = line;
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
            if rest.is_empty() || rest.starts_with('#') {
                return Ok(line.len());
            }

            if let Ok((after, start)) = group_start(rest) {
                self.push(start);
                self.in_group = true;
                rest = after;
                continue;
            }

            if rest.starts_with('}') && self.in_group {
                let (after, letters) = finish(line, group_end(rest).map(with_rest))?;
                self.list.push('}');
                self.in_group = false;
                self.add_group_modifiers(letters)?;
                rest = after;
                continue;
            }

            // A group's modifiers may stand on the line after its closing brace.
            if let Some(letters) = rest.strip_prefix(':')
                && self.list.ends_with('}')
            {
                let end = letters.find(is_separator).unwrap_or(letters.len());
                self.add_group_modifiers(&letters[..end])?;
                rest = &letters[end..];
                continue;
            }

            match separated_spec(rest) {
                Ok((after, spec)) => {
                    self.add_spec(spec)?;
                    rest = after;
                }
                Err(error) => {
                    let Ok((after, spec)) = separated_spec(&file[line.offset(rest)..]) else {
                        return finish(line, Err(error));
                    };
                    self.add_spec(&spec.replace(LINE_ENDS, ""))?;
                    return Ok(file.offset(after));
                }
            }
        }
    }

    fn add_spec(&mut self, spec: &str) -> Result<()> {
        self.push(spec);
        if self.in_group {
            return Ok(());
        }
        self.check_last_item()
    }

    fn add_group_modifiers(&mut self, letters: &str) -> Result<()> {
        if !letters.is_empty() {
            self.list.push(':');
            self.list.push_str(letters);
        }
        self.check_last_item()
    }

    fn push(&mut self, text: &str) {
        if !self.list.is_empty() && !self.list.ends_with('{') {
            self.list.push(',');
        }
        if !self.in_group {
            self.item_start = self.list.len();
        }
        self.list.push_str(text);
    }

    fn check_last_item(&self) -> Result<()> {
        parse(&self.list[self.item_start..]).map(drop)
    }
}

/// Puts a parser's remaining input into its output, where [`finish`] keeps it.
fn with_rest<T>((rest, output): (&str, T)) -> (&str, (&str, T)) {
    (rest, (rest, output))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",}#".contains(c)
}

/// The text of one event, or of a list in quotes, that a separator or the end follows.
fn separated_spec(input: &str) -> Parsed<'_, &str> {
    let is_separated = |rest: &str| rest.is_empty() || rest.starts_with(is_separator);

    if let Ok((rest, list)) = quoted(input)
        && is_separated(rest)
        && !list.contains(LINE_ENDS)
    {
        return Ok((rest, list.trim().trim_end_matches(',')));
    }

    let (rest, event) = event(input)?;
    if !is_separated(rest) {
        return fail(first_char(rest), "expected `,` before another event");
    }
    Ok((rest, event.text))
}

/// Adds the number of its line to `error`. `before` is the text in front of that line.
fn on_line(error: Diagnostic, before: &str) -> Diagnostic {
    let line_ends = before.replace("\r\n", "\n").matches(LINE_ENDS).count();
    error.context(format_args!("line {}", line_ends + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_file_as_people_write_it_gives_one_list() {
        for (text, list) in [
            ("# mine\r\n\r\n cs  faults, # two\rr1\n", "cs,faults,r1"),
            (
                "{cycles, # a\n instructions\n}:u cs",
                "{cycles,instructions}:u,cs",
            ),
            ("{a b}\n:u\n", "{a,b}:u"),
            (
                "cpu/ name='a #b' / mem:16/8:w",
                "cpu/ name='a #b' /,mem:16/8:w",
            ),
            (
                "software/config=3,name=a#b/#c",
                "software/config=3,name=a#b/",
            ),
            ("software /config=3/ cs", "software /config=3/,cs"),
            (
                "cpu/event=1,\r\numask=2/ cs\nr1",
                "cpu/event=1,umask=2/,cs,r1",
            ),
            ("uprobe:/bin/sh:main cs", "uprobe:/bin/sh:main,cs"),
            (
                "\"cs\",\n'{a,b}:u'\ncs/name='x'/",
                "cs,{a,b}:u,cs/name='x'/",
            ),
        ] {
            assert_eq!(parse_file(text).unwrap(), list);
        }
    }

    #[test]
    fn an_error_names_its_cause_and_line() {
        for (text, cause) in [
            ("cs\r\n\r\ncs;faults", "line 3: expected `,`"),
            ("cs\ncpu/event=1\ncs", "line 2: expected `/`"),
            ("{a\n{b}}", "line 2: groups do not nest"),
            ("cs }", "line 1: expected an event"),
            ("{cs\nfaults\n", "expected `}`"),
            ("# nothing\n", "the file names no event"),
        ] {
            let error = parse_file(text).unwrap_err();
            assert!(error.message().starts_with(cause), "{error}");
        }
    }

    #[test]
    fn any_file_is_refused_or_gives_a_valid_list() {
        seeded("[a-cu{}/,:='# é\r\n]{0,14}", |text| {
            if let Ok(list) = parse_file(&text) {
                assert!(parse(&list).is_ok(), "{text:?} gave {list:?}");
            }
        });
    }
}
