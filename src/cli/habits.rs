//! perf's habits with options, which clap does not have: unique prefixes, `--no-X` for every option,
//! and options that end at the first other word. One pass rewrites them as plain `--name=value`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command, Parser};

use crate::diag::{Diagnostic, FailureKind, Result};

/// Only perf's own options can be abbreviated, so that a new one never takes a prefix that a script uses.
const PERF_OPTIONS: &str = "affinity all-cpus all-kernel all-user append big-num cgroup control cpu cputype debug delay \
    deprecated desc detailed details event field-separator filter for-each-cgroup help hide-zero-events hybrid-merge \
    input interval-clear interval-count interval-print json json-output log-fd long-desc metric-no-group \
    metric-no-merge metric-no-threshold metric-only metrics no-aggr no-csv-summary no-inherit no-merge null output \
    per-cache per-cluster per-core per-die per-node per-socket per-thread percore-show-thread pid pmu-filter post pre \
    quiet raw-dump repeat scale smi-cost summary sync table td-level tid timeout topdown transaction unit verbose";

const BPF: &str = "evstat does not use BPF; -G and --for-each-cgroup count cgroups without it, and perf can count BPF programs";
const TPEBS: &str =
    "it needs sampling; evstat takes retirement latencies from the vendor's table instead";
const BRACES: &str = "perf has dropped it too; put the events in braces: -e '{a,b}'";
const SAMPLING: &str = "evstat counts and does not sample; use perf for a profile";
const CALL_GRAPHS: &str =
    "evstat does not sample call graphs, and groups events with braces: -e '{a,b}'";
const REFUSED_LETTERS: [(char, &str); 3] = [('b', BPF), ('F', SAMPLING), ('g', CALL_GRAPHS)];
const REFUSED: [(&str, &str); 9] = [
    ("bpf-attr-map", BPF),
    ("bpf-counters", BPF),
    ("bpf-prog", BPF),
    ("call-graph", SAMPLING),
    ("group", BRACES),
    (
        "iostat",
        "evstat does not map PCIe ports; count the traffic with -M io_bandwidth_read,io_bandwidth_write from vendor tables, or use perf",
    ),
    (
        "pfm-events",
        "evstat does not use libpfm4; give the event to -e by its vendor name (`evstat list`) or as a raw code",
    ),
    ("record-tpebs", TPEBS),
    ("tpebs-mode", TPEBS),
];

pub fn usage(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(message).of_kind(FailureKind::Usage)
}

/// Refuses `option` if it is given beside `mode`.
pub fn forbid(mode: &str, is_given: bool, option: &str, reason: &str) -> Result<()> {
    if is_given {
        Err(usage(format!("{mode} does not go with {option}: {reason}")))
    } else {
        Ok(())
    }
}

/// What the words that are no options are.
#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    /// A command to run, which takes all the words after its first.
    Command,
    /// Each stands alone, and options may follow it.
    Separate,
}

/// Parses `words` as perf would.
pub fn parse<T: Parser>(words: &[OsString], kind: Operands) -> anyhow::Result<T> {
    parse_with(T::command(), words, kind)
}

pub fn parse_with<T: Parser>(
    command: Command,
    words: &[OsString],
    kind: Operands,
) -> anyhow::Result<T> {
    let mut walk = Walk::new(&command, words);
    let mut operands = Vec::new();
    while let Some(operand) = walk.until_operand()? {
        operands.push(operand.to_owned());
        if kind == Operands::Command || walk.saw_dashes {
            operands.extend(walk.rest.by_ref().cloned());
        }
    }
    let plain = Vec::from_iter(
        walk.options
            .into_iter()
            .map(Given::spelled)
            .chain(["--".into()])
            .chain(operands),
    );
    let mut matches = command
        .no_binary_name(true)
        .args_override_self(true)
        .try_get_matches_from(plain)?;
    Ok(T::from_arg_matches_mut(&mut matches)?)
}

/// The place of the first word that is no option, unless `--` stands before it.
pub fn first_operand(command: &Command, words: &[OsString]) -> Option<usize> {
    let mut walk = Walk::new(command, words);
    walk.until_operand()
        .ok()?
        .filter(|_| !walk.saw_dashes)
        .map(|_| words.len() - walk.rest.len() - 1)
}

/// clap prints less for it than for `--help`.
const SHORT_HELP: &str = "-h";

struct Given<'a> {
    name: &'a str,
    value: Option<&'a OsStr>,
}

impl Given<'_> {
    fn spelled(self) -> OsString {
        if self.name == SHORT_HELP {
            return SHORT_HELP.into();
        }
        let value = self
            .value
            .into_iter()
            .flat_map(|value| [OsStr::new("="), value]);
        [OsStr::new("--"), OsStr::new(self.name)]
            .into_iter()
            .chain(value)
            .collect()
    }
}

struct Walk<'a> {
    command: &'a Command,
    rest: std::slice::Iter<'a, OsString>,
    options: Vec<Given<'a>>,
    saw_dashes: bool,
}

fn opposite(name: &str) -> String {
    name.strip_prefix("no-")
        .map_or_else(|| format!("no-{name}"), str::to_owned)
}

pub fn needs_value(option: &Arg) -> bool {
    option.get_action().takes_values() && !option.is_require_equals_set()
}

/// A list as `pidof` and `pgrep | tr` print it: with spaces or line ends, or a comma left over.
fn items(list: &str) -> Vec<&OsStr> {
    let pieces = list.split(|c: char| c == ',' || c.is_whitespace());
    pieces
        .filter(|piece| !piece.is_empty())
        .map(OsStr::new)
        .collect()
}

impl<'a> Walk<'a> {
    fn new(command: &'a Command, words: &'a [OsString]) -> Self {
        Self {
            command,
            rest: words.iter(),
            options: Vec::new(),
            saw_dashes: false,
        }
    }

    fn until_operand(&mut self) -> Result<Option<&'a OsStr>> {
        while let Some(word) = self.rest.next() {
            match word.as_bytes() {
                b"--" => {
                    self.saw_dashes = true;
                    return Ok(self.rest.next().map(OsString::as_os_str));
                }
                [b'-', b'-', long @ ..] => self.long(long)?,
                [b'-', letters @ ..] if !letters.is_empty() => self.shorts(letters)?,
                _ => return Ok(Some(word)),
            }
        }
        Ok(None)
    }

    fn named(&self, name: &str) -> Option<&'a Arg> {
        self.command
            .get_arguments()
            .find(|option| option.get_long() == Some(name))
    }

    fn knows(&self, name: &str) -> bool {
        name == "help"
            || self
                .named(name)
                .or_else(|| self.named(&opposite(name)))
                .is_some()
    }

    fn long(&mut self, word: &'a [u8]) -> Result<()> {
        let mut halves = word.splitn(2, |&byte| byte == b'=');
        let typed = String::from_utf8_lossy(halves.next().unwrap_or_default());
        let name = if self.knows(&typed) {
            typed.into_owned()
        } else {
            self.complete(&typed)?
        };
        // Of an option and its opposite, the later one holds.
        let undone = opposite(&name);
        self.options.retain(|given| given.name != undone);
        let value = halves.next().map(OsStr::from_bytes);
        match self.named(&name) {
            Some(option) => self.take(option, value)?,
            None if name == "help" => self.options.push(Given {
                name: "help",
                value,
            }),
            None if value.is_some() => return Err(usage(format!("--{name} takes no value"))),
            None => {}
        }
        Ok(())
    }

    fn complete(&self, typed: &str) -> Result<String> {
        let ours = PERF_OPTIONS
            .split_whitespace()
            .filter(|name| self.knows(name));
        let mut candidates = Vec::from_iter(
            ours.flat_map(|name| [name.to_owned(), opposite(name)])
                .filter(|name| name.starts_with(typed)),
        );
        candidates.sort();
        let refused = REFUSED.iter().find(|(name, _)| {
            *name == typed || (candidates.is_empty() && typed.len() > 2 && name.starts_with(typed))
        });
        match (&candidates[..], refused) {
            (_, Some((name, reason))) => Err(usage(format!("--{name} is not supported: {reason}"))),
            ([only], _) => Ok(only.clone()),
            ([], _) => {
                let names = self
                    .command
                    .get_arguments()
                    .filter_map(Arg::get_long)
                    .map(|name| format!("--{name}"));
                Err(usage(format!("unknown option --{typed}"))
                    .suggest(&format!("--{typed}"), names))
            }
            (several, _) => Err(usage(format!(
                "--{typed} could be --{}",
                several.join(" or --")
            ))),
        }
    }

    fn shorts(&mut self, mut letters: &'a [u8]) -> Result<()> {
        let word = String::from_utf8_lossy(letters);
        // `-no-aggr` would otherwise be read as `-n -o -aggr`.
        if word.len() > 2 && (self.knows(&word) || word.starts_with("no-")) {
            return Err(
                usage(format!("-{word} has one dash")).hint(format!("did you mean --{word}?"))
            );
        }
        while let [letter, attached @ ..] = letters {
            let letter = char::from(*letter);
            letters = attached;
            match self
                .command
                .get_arguments()
                .find(|option| option.get_short() == Some(letter))
            {
                Some(option) if needs_value(option) => {
                    return self.take(
                        option,
                        (!attached.is_empty()).then(|| OsStr::from_bytes(attached)),
                    );
                }
                Some(option) => self.take(option, None)?,
                None if letter == 'h' => self.options.push(Given {
                    name: SHORT_HELP,
                    value: None,
                }),
                None => return Err(self.unknown_letter(letter)),
            }
        }
        Ok(())
    }

    fn unknown_letter(&self, letter: char) -> Diagnostic {
        if let Some((_, reason)) = REFUSED_LETTERS
            .iter()
            .find(|(refused, _)| *refused == letter)
        {
            return usage(format!("-{letter} is not supported: {reason}"));
        }
        let command = self
            .command
            .get_bin_name()
            .unwrap_or(self.command.get_name());
        let unknown = usage(format!("unknown option -{letter}"));
        match letter {
            'x' | 'j' if self.knows("format") => {
                unknown.hint("for output that a script reads, use --format")
            }
            _ => unknown.hint(format!("`{command} --help` lists the options")),
        }
    }

    fn take(&mut self, option: &'a Arg, attached: Option<&'a OsStr>) -> Result<()> {
        let name = option.get_long().unwrap_or_default();
        let value = match attached {
            None if needs_value(option) => Some(
                &**self
                    .rest
                    .next()
                    .ok_or_else(|| usage(format!("--{name} needs a value")))?,
            ),
            attached => attached,
        };
        match value
            .and_then(OsStr::to_str)
            .filter(|_| option.get_value_delimiter().is_some())
            .map(items)
        {
            Some(items) if !items.is_empty() => {
                self.options.extend(items.into_iter().map(|item| Given {
                    name,
                    value: Some(item),
                }))
            }
            _ => self.options.push(Given { name, value }),
        }
        Ok(())
    }
}
