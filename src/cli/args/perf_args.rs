//! perf's rules for options, which clap does not have: unique prefixes, `--no-X` for every option,
//! and options that end at the first other word.
//!
//! One pass rewrites the command line as plain `--name=value` words, which clap then parses.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, ArgGroup, Command, Parser};

use crate::diag::{Diagnostic, Result};

/// The clap group of the options that perf has too, as in `#[arg(long, group = PERF)]`.
///
/// Only these can be abbreviated, so that a new option never takes a prefix that a script uses.
pub const PERF: &str = "perf";

const NO_BPF: &str = "evstat does not use BPF; -G and --for-each-cgroup count cgroups without it, and perf can count BPF programs";
const NO_TPEBS: &str =
    "it needs sampling; evstat takes retirement latencies from the vendor's table instead";
const NO_SAMPLING: &str = "evstat counts and does not sample; use perf for a profile";

/// perf's short options that evstat lacks, each with what to do instead.
const UNSUPPORTED_SHORT: [(char, &str); 2] = [('b', NO_BPF), ('F', NO_SAMPLING)];

/// The same for long options.
const UNSUPPORTED_LONG: [(&str, &str); 7] = [
    ("bpf-attr-map", NO_BPF),
    ("bpf-counters", NO_BPF),
    ("bpf-prog", NO_BPF),
    ("call-graph", NO_SAMPLING),
    (
        "pfm-events",
        "evstat does not use libpfm4; give the event to -e by its vendor name (`evstat list`) or as a raw code",
    ),
    ("record-tpebs", NO_TPEBS),
    ("tpebs-mode", NO_TPEBS),
];

/// Options that people guess, each with the way to get what it would mean.
const GUESSED: [(&[&str], &str); 6] = [
    (
        &["per-pid", "per-proc"],
        "--per-process gives a row for each process",
    ),
    (
        &["per-task", "per-tid"],
        "--per-thread gives a row for each thread",
    ),
    (&["per-cpu"], "-A gives a row for each CPU"),
    (
        &["per-cgroup", "per-container"],
        "--for-each-cgroup gives a row for each cgroup",
    ),
    (
        &["per-package", "per-pkg"],
        "--per-socket gives a row for each package",
    ),
    (
        &["per-pmu", "per-channel"],
        "--no-merge gives a row for each PMU",
    ),
];

/// What the words that are no options are.
#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    /// A command to run, which takes all the words after its first.
    Command,
    /// Each stands alone, and options may follow it.
    Separate,
}

/// Parses `words` as perf would.
pub fn parse<T: Parser>(words: &[OsString], operands: Operands) -> anyhow::Result<T> {
    parse_with(T::command(), words, operands)
}

/// Like [`parse`], with a definition that has been adjusted.
pub fn parse_with<T: Parser>(
    command: Command,
    words: &[OsString],
    kind: Operands,
) -> anyhow::Result<T> {
    let mut scanner = OptionScanner::new(&command, words);
    let mut operands = Vec::new();
    while let Some(operand) = scanner.next_operand()? {
        operands.push(operand.to_owned());
        if kind == Operands::Command || scanner.saw_dashes {
            operands.extend(scanner.rest.by_ref().cloned());
        }
    }

    let mut plain: Vec<_> = scanner
        .options
        .iter()
        .flat_map(GivenOption::to_words)
        .collect();
    plain.push("--".into());
    plain.extend(operands);

    let mut matches = command
        .group(ArgGroup::new(PERF).multiple(true))
        .no_binary_name(true)
        .args_override_self(true)
        .try_get_matches_from(plain)?;
    Ok(T::from_arg_matches_mut(&mut matches)?)
}

/// The index of the first word that is no option, unless `--` stands before it.
pub fn first_operand(command: &Command, words: &[OsString]) -> Option<usize> {
    let mut scanner = OptionScanner::new(command, words);
    scanner.next_operand().ok()??;

    (!scanner.saw_dashes).then(|| words.len() - scanner.rest.len() - 1)
}

/// Whether `option` takes the next word if no value is attached to it.
pub fn needs_value(option: &Arg) -> bool {
    option.get_action().takes_values() && !option.is_require_equals_set()
}

/// An option that was found on the command line.
enum GivenOption<'a> {
    Long(&'a str, Option<&'a OsStr>),
    /// An option that takes two words, as `-L NAME VALUES` does.
    Pair(&'a str, [&'a OsStr; 2]),
    /// `-h`, for which clap prints less than for `--help`.
    ShortHelp,
}

impl GivenOption<'_> {
    fn to_words(&self) -> Vec<OsString> {
        let long = |name: &str| OsString::from(format!("--{name}"));

        match *self {
            Self::ShortHelp => vec!["-h".into()],
            Self::Long(name, None) => vec![long(name)],
            Self::Long(name, Some(value)) => {
                let mut word = long(name);
                word.push("=");
                word.push(value);
                vec![word]
            }
            Self::Pair(name, [first, second]) => vec![long(name), first.into(), second.into()],
        }
    }
}

/// Walks over a command line, and collects its options under their full names.
struct OptionScanner<'a> {
    command: &'a Command,
    rest: std::slice::Iter<'a, OsString>,
    options: Vec<GivenOption<'a>>,
    saw_dashes: bool,
}

impl<'a> OptionScanner<'a> {
    fn new(command: &'a Command, words: &'a [OsString]) -> Self {
        Self {
            command,
            rest: words.iter(),
            options: Vec::new(),
            saw_dashes: false,
        }
    }

    /// Takes options up to the next word that is none, and returns that word.
    fn next_operand(&mut self) -> Result<Option<&'a OsStr>> {
        while let Some(word) = self.rest.next() {
            match word.as_bytes() {
                b"--" => {
                    self.saw_dashes = true;
                    return Ok(self.rest.next().map(OsString::as_os_str));
                }
                [b'-', b'-', long @ ..] => self.take_long(long)?,
                [b'-', letters @ ..] if !letters.is_empty() => self.take_short(letters)?,
                _ => return Ok(Some(word)),
            }
        }
        Ok(None)
    }

    /// Takes `NAME` or `NAME=VALUE`.
    fn take_long(&mut self, word: &'a [u8]) -> Result<()> {
        let mut halves = word.splitn(2, |&byte| byte == b'=');
        let typed = String::from_utf8_lossy(halves.next().unwrap_or_default());
        let value = halves.next().map(OsStr::from_bytes);

        let name = if self.is_known(&typed) {
            typed.into_owned()
        } else {
            self.expand_prefix(&typed)?
        };

        // Of an option and its opposite, the later one holds.
        let undone = opposite(&name);
        self.options
            .retain(|given| !matches!(given, GivenOption::Long(name, _) if *name == undone));

        if let Some(option) = self.find_long(&name) {
            self.take_option(option, value)?;
        } else if name == "help" {
            self.options.push(GivenOption::Long("help", value));
        } else if value.is_some() {
            return Err(Diagnostic::usage(format!("--{name} takes no value")));
        }
        Ok(())
    }

    /// Takes a run of letters, the last of which may have a value attached, as in `-aI1000`.
    fn take_short(&mut self, mut letters: &'a [u8]) -> Result<()> {
        // `-no-aggr` would otherwise be read as `-n -o -aggr`.
        let word = String::from_utf8_lossy(letters);
        if word.len() > 2 && (self.is_known(&word) || word.starts_with("no-")) {
            let error = Diagnostic::usage(format!("-{word} has one dash"));
            return Err(error.hint(format!("did you mean --{word}?")));
        }

        while let [letter, rest @ ..] = letters {
            let letter = char::from(*letter);
            let mut options = self.command.get_arguments();

            match options.find(|option| option.get_short() == Some(letter)) {
                Some(option) if needs_value(option) => {
                    let attached = (!rest.is_empty()).then(|| OsStr::from_bytes(rest));
                    return self.take_option(option, attached);
                }
                Some(option) => self.take_option(option, None)?,
                None if letter == 'h' => self.options.push(GivenOption::ShortHelp),
                None => return Err(self.unknown_short(letter)),
            }
            letters = rest;
        }
        Ok(())
    }

    fn take_option(&mut self, option: &'a Arg, attached: Option<&'a OsStr>) -> Result<()> {
        let name = option.get_long().unwrap_or_default();

        let mut value = attached;
        if value.is_none() && needs_value(option) {
            let missing = || Diagnostic::usage(format!("--{name} needs a value"));
            value = Some(self.rest.next().ok_or_else(missing)?);
        }

        if let Some(first) = value
            && option.get_num_args() == Some(2.into())
        {
            let missing = || Diagnostic::usage(format!("--{name} needs two values"));
            let second = self.rest.next().ok_or_else(missing)?;
            self.options.push(GivenOption::Pair(name, [first, second]));
            return Ok(());
        }

        let items = match (option.get_value_delimiter(), value.and_then(OsStr::to_str)) {
            (Some(_), Some(list)) => list_items(list),
            _ => Vec::new(),
        };
        if items.is_empty() {
            self.options.push(GivenOption::Long(name, value));
        }
        for item in items {
            self.options.push(GivenOption::Long(name, Some(item)));
        }
        Ok(())
    }

    fn find_long(&self, name: &str) -> Option<&'a Arg> {
        self.command.get_arguments().find(|option| {
            option.get_long() == Some(name)
                || option
                    .get_all_aliases()
                    .is_some_and(|aliases| aliases.contains(&name))
        })
    }

    /// Whether `name` is the whole name of an option, or of an option's opposite.
    fn is_known(&self, name: &str) -> bool {
        name == "help"
            || self.find_long(name).is_some()
            || self.find_long(&opposite(name)).is_some()
    }

    /// The one option of perf's that begins with `prefix`.
    fn expand_prefix(&self, prefix: &str) -> Result<String> {
        let mut candidates = perf_names(self.command);
        candidates.retain(|name| name.starts_with(prefix));

        let may_abbreviate = candidates.is_empty() && prefix.len() > 2;
        for (name, reason) in UNSUPPORTED_LONG {
            if name == prefix || (may_abbreviate && name.starts_with(prefix)) {
                return Err(Diagnostic::usage(format!(
                    "--{name} is not supported: {reason}"
                )));
            }
        }

        match &candidates[..] {
            [only] => Ok(only.clone()),
            [] => Err(self.unknown_long(prefix)),
            several => Err(Diagnostic::usage(format!(
                "--{prefix} could be --{}",
                several.join(" or --")
            ))),
        }
    }

    fn unknown_long(&self, typed: &str) -> Diagnostic {
        let error = Diagnostic::usage(format!("unknown option --{typed}"));
        for (names, advice) in GUESSED {
            if names.contains(&typed) && self.is_known("per-thread") {
                return error.hint(advice);
            }
        }

        let options = self.command.get_arguments();
        let shown = options.filter(|option| !option.is_hide_set());
        let names = shown
            .filter_map(Arg::get_long)
            .map(|name| format!("--{name}"));

        error.suggest(&format!("--{typed}"), names)
    }

    fn unknown_short(&self, letter: char) -> Diagnostic {
        for (unsupported, reason) in UNSUPPORTED_SHORT {
            if unsupported == letter {
                return Diagnostic::usage(format!("-{letter} is not supported: {reason}"));
            }
        }

        let error = Diagnostic::usage(format!("unknown option -{letter}"));
        if matches!(letter, 'x' | 'j') && self.is_known("format") {
            return error.hint("for output that a script reads, use --format");
        }
        let name = self.command.get_bin_name();
        let name = name.unwrap_or(self.command.get_name());
        error.hint(format!("`{name} --help` lists the options"))
    }
}

/// The sorted long names of the options in the group [`PERF`], with their opposites.
fn perf_names(command: &Command) -> Vec<String> {
    // clap fills a group only when it builds the command.
    let mut built = command.clone().group(ArgGroup::new(PERF).multiple(true));
    built.build();

    let group = built.get_groups().find(|group| group.get_id() == PERF);
    let members: Vec<_> = group.into_iter().flat_map(ArgGroup::get_args).collect();
    let mut names: Vec<_> = built
        .get_arguments()
        .filter(|option| members.contains(&option.get_id()))
        .filter_map(Arg::get_long)
        .chain(["help"])
        .flat_map(|name| [name.to_owned(), opposite(name)])
        .collect();

    names.sort();
    names.dedup();
    names
}

/// `no-X` for `X`, and `X` for `no-X`.
fn opposite(name: &str) -> String {
    match name.strip_prefix("no-") {
        Some(positive) => positive.to_owned(),
        None => format!("no-{name}"),
    }
}

/// The items of a list as `pidof` and `pgrep` print it: with spaces, line ends or a spare comma.
fn list_items(list: &str) -> Vec<&OsStr> {
    list.split(|c: char| c == ',' || c.is_whitespace())
        .filter(|item| !item.is_empty())
        .map(OsStr::new)
        .collect()
}
