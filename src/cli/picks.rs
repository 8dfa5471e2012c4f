//! `-e`, `--events-from`, `--filter` and `-G`, whose order on the command line carries meaning.

use std::io::{ErrorKind, Read};
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::diag::{Diagnostic, Result};
use crate::plan::EventArg;
use crate::spec;

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flag {
    Event,
    EventsFrom,
    Filter,
    Cgroup,
}

impl Flag {
    const ALL: [Self; 4] = [Self::Event, Self::EventsFrom, Self::Filter, Self::Cgroup];

    fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::EventsFrom => "events-from",
            Self::Filter => "filter",
            Self::Cgroup => "cgroup",
        }
    }

    fn definition(self) -> Arg {
        let option = Arg::new(self.name())
            .long(self.name())
            .action(ArgAction::Append);
        match self {
            Self::Event => option
                .short('e')
                .value_name("SPECS")
                .help("Events to count, as in 'cycles,{cs,faults}:u,imc*/cas_count_read/'"),
            Self::EventsFrom => option
                .value_name("FILE")
                .help("Read event specs from a file: one or more a line, with # comments"),
            Self::Filter => option
                .value_name("FILTER")
                .help("Count the tracepoints of the -e before it only when this holds"),
            Self::Cgroup => option
                .short('G')
                .value_name("NAMES")
                .help("Count the events before it in these cgroups, paired by position"),
        }
    }
}

#[derive(Clone, Debug)]
struct Given {
    flag: Flag,
    value: String,
    /// Its place on the command line.
    at: usize,
}

/// In the order given.
#[derive(Clone, Debug, Default)]
pub struct Picks(Vec<Given>);

impl Args for Picks {
    fn augment_args(command: Command) -> Command {
        command.args(Flag::ALL.map(Flag::definition))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Picks {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for flag in Flag::ALL {
            let values = matches
                .get_many::<String>(flag.name())
                .into_iter()
                .flatten()
                .cloned();
            let places = matches.indices_of(flag.name()).into_iter().flatten();
            given.extend(
                values
                    .zip(places)
                    .map(|(value, at)| Given { flag, value, at }),
            );
        }
        given.sort_by_key(|given| given.at);
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|picks| *self = picks)
    }
}

impl Picks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names_cgroups(&self) -> bool {
        self.0.iter().any(|given| given.flag == Flag::Cgroup)
    }

    pub fn read(&self) -> Result<Vec<EventArg>> {
        let mut picks = Vec::new();
        for Given { flag, value, .. } in &self.0 {
            match (flag, picks.last_mut()) {
                (Flag::Event, _) => picks.push(EventArg::Events(value.clone())),
                (Flag::EventsFrom, _) => {
                    let specs =
                        read_events(Path::new(value)).map_err(|error| error.context(value))?;
                    picks.push(EventArg::Events(specs));
                }
                (Flag::Filter, _) => picks.push(EventArg::Filter(value.clone())),
                (Flag::Cgroup, Some(EventArg::Cgroups(earlier))) => {
                    *earlier += &format!(",{value}")
                }
                (Flag::Cgroup, _) => picks.push(EventArg::Cgroups(value.clone())),
            }
        }
        Ok(picks)
    }
}

fn read_events(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text));
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::InvalidData => {
            Diagnostic::new("the file is not UTF-8 text").hint("save it as UTF-8")
        }
        _ => Diagnostic::new(error.to_string()),
    };
    if read.map_err(unreadable)? as u64 > LARGEST_FILE {
        return Err(Diagnostic::new(format!(
            "the file is larger than {LARGEST_FILE} bytes"
        )));
    }
    joined(text.trim_start_matches('\u{feff}'))
}

/// The specs of a file as one list. A group may span lines.
fn joined(text: &str) -> Result<String> {
    let (mut specs, mut pending, mut open_groups) = (Vec::new(), String::new(), 0);
    for (number, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        for word in words(line).into_iter().map(unquoted) {
            let needs_comma = !pending.is_empty()
                && !pending.ends_with([',', '{', ':'])
                && !word.starts_with([',', '}', ':']);
            pending.extend([if needs_comma { "," } else { "" }, word]);
            open_groups =
                (open_groups + word.matches('{').count()).saturating_sub(word.matches('}').count());
        }
        if !pending.is_empty() && open_groups == 0 {
            spec::parse(&pending)
                .map_err(|error| error.context(format_args!("line {}", number + 1)))?;
            specs.push(
                std::mem::take(&mut pending)
                    .trim_end_matches(',')
                    .to_owned(),
            );
        }
    }
    specs.extend((!pending.is_empty()).then_some(pending));
    if specs.is_empty() {
        Err(Diagnostic::new("the file names no event"))
    } else {
        Ok(specs.join(","))
    }
}

/// A spec as it was pasted from a command line or a list in code.
fn unquoted(word: &str) -> &str {
    let within = |quote| {
        word.trim_end_matches(',')
            .strip_prefix(quote)?
            .strip_suffix(quote)
    };
    ['\'', '"']
        .into_iter()
        .find_map(|quote| within(quote).filter(|inner| !inner.contains(quote)))
        .unwrap_or(word)
}

/// Splits a line at the white space that is outside quotes and `/…/`, up to any comment.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut start, mut quote, mut in_terms) = (Vec::new(), 0, None, false);
    let (mut end, mut in_path) = (line.len(), false);
    for (at, c) in line.char_indices() {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            '\'' | '"' => quote = Some(c),
            '#' => {
                end = at;
                break;
            }
            ':' if line[..at].ends_with("uprobe") => in_path = true,
            ',' => in_path = false,
            // The slashes of a path or of a breakpoint's length open no terms.
            '/' if !in_path && !line[at + 1..].starts_with(|c: char| c.is_ascii_digit()) => {
                in_terms = !in_terms
            }
            _ if c.is_whitespace() && !in_terms => {
                words.push(&line[start..at]);
                (start, in_path) = (at + c.len_utf8(), false);
            }
            _ => {}
        }
    }
    words.push(line[start..end].trim_end());
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_write_it_gives_one_list() {
        let text = "# mine\r\n\r\n cs  faults, # two\r\n{cycles,\n instructions\n}:u\rcpu/ event=1, name='a #b' / mem:16/8:w r1\n";
        assert_eq!(
            joined(text).unwrap(),
            "cs,faults,{cycles,instructions}:u,cpu/ event=1, name='a #b' /,mem:16/8:w,r1"
        );
    }

    #[test]
    fn quotes_round_a_spec_are_dropped() {
        assert_eq!(
            joined("\"cs\",\n'{a,b}:u'\ncs/name='x'/").unwrap(),
            "cs,{a,b}:u,cs/name='x'/"
        );
    }

    #[test]
    fn an_error_names_its_line() {
        assert!(
            joined("cs\n\ncs;faults")
                .unwrap_err()
                .message()
                .starts_with("line 3: ")
        );
        assert!(
            joined("# nothing\n")
                .unwrap_err()
                .message()
                .contains("no event")
        );
    }
}
