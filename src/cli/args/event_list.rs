//! `-e`, `--events-from`, `--filter` and `-G`, whose order on the command line carries meaning.
//!
//! clap's derive keeps each option's values apart, so these four are defined by hand.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use super::perf_args::PERF;
use crate::diag::{Diagnostic, Result};
use crate::plan::EventArg;
use crate::spec;

const MAX_FILE_SIZE: u64 = 1 << 20;

/// The four options, in the order in which they were given.
#[derive(Clone, Debug, Default)]
pub struct EventList(Vec<ListOption>);

#[derive(Clone, Debug)]
enum ListOption {
    Event(String),
    EventsFrom(PathBuf),
    Filter(String),
    Cgroup(String),
}

impl Args for EventList {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str, value_name: &'static str| {
            Arg::new(name)
                .long(name)
                .value_name(value_name)
                .action(ArgAction::Append)
        };

        command.args([
            option("event", "SPECS")
                .short('e')
                .group(PERF)
                .help("Events to count, as in 'cycles,{cs,faults}:u,imc*/cas_count_read/'"),
            option("events-from", "FILE")
                .value_parser(value_parser!(PathBuf))
                .help("Read event specs from a file: one or more a line, with # comments"),
            option("filter", "FILTER")
                .group(PERF)
                .help("Count the tracepoints of the -e before it only when this holds"),
            option("cgroup", "NAMES")
                .short('G')
                .group(PERF)
                .help("Count the events before it in these cgroups, paired by position"),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for EventList {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = indexed(matches, "event", ListOption::Event);
        given.extend(indexed(matches, "events-from", ListOption::EventsFrom));
        given.extend(indexed(matches, "filter", ListOption::Filter));
        given.extend(indexed(matches, "cgroup", ListOption::Cgroup));

        given.sort_by_key(|(index, _)| *index);
        Ok(Self(given.into_iter().map(|(_, option)| option).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// The values of the option `id`, each with its position on the command line.
fn indexed<T: Clone + Send + Sync + 'static>(
    matches: &ArgMatches,
    id: &str,
    option: fn(T) -> ListOption,
) -> Vec<(usize, ListOption)> {
    let indexes = matches.indices_of(id).into_iter().flatten();
    let values = matches.get_many::<T>(id).into_iter().flatten();

    indexes.zip(values.cloned().map(option)).collect()
}

impl EventList {
    /// The files of `--events-from`.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|option| match option {
            ListOption::EventsFrom(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// Whether there is an `-e` or an `--events-from`.
    pub fn names_events(&self) -> bool {
        let is_events =
            |option| matches!(option, &ListOption::Event(_) | &ListOption::EventsFrom(_));
        self.0.iter().any(is_events)
    }

    /// The list for the planner, with the files read.
    pub fn read(&self) -> Result<Vec<EventArg>> {
        let mut list = Vec::new();

        for option in &self.0 {
            match option {
                ListOption::Event(specs) => list.push(EventArg::Events(specs.clone())),
                ListOption::EventsFrom(path) => {
                    let specs = read_specs(path).map_err(|error| error.context(path.display()))?;
                    list.push(EventArg::Events(specs));
                }
                ListOption::Filter(filter) => list.push(EventArg::Filter(filter.clone())),
                ListOption::Cgroup(names) => match list.last_mut() {
                    Some(EventArg::Cgroups(earlier)) => *earlier = format!("{earlier},{names}"),
                    _ => list.push(EventArg::Cgroups(names.clone())),
                },
            }
        }
        Ok(list)
    }
}

/// The specs in a file, as one argument of `-e`.
fn read_specs(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| Diagnostic::new(error.to_string()))?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(Diagnostic::new(format!(
            "the file is larger than {MAX_FILE_SIZE} bytes"
        )));
    }

    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Diagnostic::new("the file is not UTF-8 text").hint("save it as UTF-8"));
    }
    spec::parse_file(&text)
}
