//! `evstat list`: the events and metrics of this machine.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Command, CommandFactory, Parser};

use crate::cli::args::{self, Operands, PERF};
use crate::cli::environment::Environment;
use crate::list::{self, ListQuery, TextDetail};
use crate::output::{self, NotePrinter, OutputGuard, WriteMode};
use crate::stream::{Note, NoteCode, Status};

const INTRODUCTION: &str = "\
List the events and metrics that this machine can count.

Examples:
  evstat list                          everything
  evstat list sw 'page fault'          software events, by name or description
  evstat list pcie                     all that is about PCIe; also watts, dram, numa…
  evstat list --unit imc               a PMU: its boxes, counters, fields and events
  evstat list 'sched:*'                tracepoints, by pattern
  evstat list uprobe:./app             a program's functions; sdt:./app for its static probes
  evstat list --details metric ipc     metrics, with their formulas
  evstat list --all metric             also those that cannot run here, and why";

#[derive(Parser, Debug)]
#[command(name = "evstat list", about = INTRODUCTION)]
struct ListArgs {
    /// Kinds (hw, sw, tool, cache, pmu, tracepoint, metric, metricgroup), and patterns or words that narrow them
    #[arg(value_name = "KIND|PATTERN|WORDS")]
    words: Vec<String>,
    /// Only this PMU or its instances, its events, and the metrics that read them
    #[arg(long, value_name = "PMU", help_heading = "What to list", group = PERF)]
    unit: Option<String>,
    /// On a hybrid CPU, only the events of one type of core: core or atom
    #[arg(long, value_name = "TYPE", conflicts_with = "unit", help_heading = "What to list", group = PERF)]
    cputype: Option<String>,
    /// Add what cannot be counted here, with the reason
    #[arg(long, help_heading = "What to list")]
    all: bool,
    /// Add the events that their vendor has deprecated
    #[arg(long, help_heading = "What to list", group = PERF)]
    deprecated: bool,
    /// Print descriptions (the default)
    #[arg(short, long, overrides_with = "no_desc", help_heading = "Output", group = PERF)]
    desc: bool,
    /// Print no descriptions
    #[arg(long, help_heading = "Output", group = PERF)]
    no_desc: bool,
    /// Print the long descriptions, and each instance of a PMU apart
    #[arg(short = 'v', long, help_heading = "Output", group = PERF)]
    long_desc: bool,
    /// Print encodings, formulas and the members of groups
    #[arg(long, help_heading = "Output", group = PERF)]
    details: bool,
    /// Print a JSON array
    #[arg(short, long, conflicts_with = "raw_dump", help_heading = "Output", group = PERF)]
    json: bool,
    /// Print only the names, on one line
    #[arg(long, help_heading = "Output", group = PERF)]
    raw_dump: bool,
    /// Write to a file instead of standard output
    #[arg(short, long, value_name = "FILE", help_heading = "Output", group = PERF)]
    output: Option<PathBuf>,
    /// Say why events and metrics are left out; the same as --all
    #[arg(long, help_heading = "What to list", group = PERF)]
    debug: bool,
}

/// The options and help of `list`.
pub fn definition() -> Command {
    ListArgs::command()
}

/// Runs `evstat list` with the words that follow its name.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: ListArgs = args::parse(words, Operands::Separate)?;
    let listing = list::collect(&environment.machine(), &environment.sources, &args.query())?;

    let text = if args.json {
        list::to_json(&listing)
    } else if args.raw_dump {
        list::to_names(&listing)
    } else {
        list::to_text(&listing, args.detail())
    };
    match output::named_file(args.output.as_deref()) {
        Some(path) => OutputGuard::default()
            .open("-o", path, WriteMode::Replace)?
            .write(text.bytes())?,
        None => output::print(text.bytes())?,
    }

    let mut notes = NotePrinter::new(false);
    for note in &listing.notes {
        notes.add(&Note::new(NoteCode::Listing, note.to_string()));
    }
    Ok(Status::SUCCESS)
}

impl ListArgs {
    fn query(&self) -> ListQuery {
        let normalized = |name: &String| name.trim().to_lowercase();
        let core_type = self.cputype.as_ref().map(normalized);
        let core_pmu = core_type.map(|kind| format!("cpu_{}", kind.trim_start_matches("cpu_")));

        ListQuery {
            unit: self.unit.as_ref().map(normalized).or(core_pmu),
            deprecated: self.deprecated,
            unavailable: self.all || self.debug,
            instances: self.long_desc,
            // Scripts that read perf's lists expect nothing but events and metrics.
            describes_pmus: !self.raw_dump
                && (self.unit.is_some() || (!self.json && self.detail().descriptions)),
            tracepoint_ids: self.details || self.json,
            ..ListQuery::of_words(&self.words)
        }
    }

    fn detail(&self) -> TextDetail {
        TextDetail {
            descriptions: self.desc || !self.no_desc,
            long_descriptions: self.long_desc,
            definitions: self.details,
        }
    }
}
