//! The options of `compare` as typed.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};

use crate::aggregate::View;
use crate::cli::args::{EventArgs, PERF, RepeatArgs, TargetArgs, ViewArgs};
use crate::compare::{Limit, Side};

const INTRODUCTION: &str = "\
Run commands in turn, and say how each differs from the first.

Examples:
  evstat compare './old input' './new input'             the default events
  evstat compare -e cycles -M ipc -r 30 ./old ./new      chosen measures, 30 runs of each
  evstat compare --fail-above instructions=1 ./old ./new status 3 if they rose by over 1%
  evstat compare -i old.data -i new.data                 recordings of `stat record -r N`";

#[derive(Parser, Debug)]
#[command(
    name = "evstat compare",
    bin_name = "evstat compare",
    about = INTRODUCTION,
    override_usage = "evstat compare [OPTIONS] COMMAND COMMAND...\n       evstat compare [OPTIONS] -i FILE -i FILE...",
    mut_arg("no_inherit", |option| option.short(None)),
    mut_arg("repeat", |option| option.help("Run each command N times; 0 goes on until interrupted")),
    mut_arg("warmup", |option| option.help("First run each command N times without counting [default: 1]")),
)]
pub struct Args {
    #[command(flatten)]
    pub counting: EventArgs,
    #[command(flatten)]
    pub watching: TargetArgs,
    #[command(flatten)]
    pub aggregation: ViewArgs,
    #[command(flatten)]
    pub repeating: RepeatArgs,
    /// Without -r, go on for this long, as in 30s or 2m, and for at least 10 runs [default: 3s]
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with = "repeat")]
    pub budget: Option<Duration>,
    /// Start the commands with /bin/sh, whose own work is then counted too
    #[arg(long)]
    pub shell: bool,
    /// Let the commands read and write evstat's own standard streams
    #[arg(long)]
    pub show_output: bool,
    /// Compare recordings instead of commands; give it once for each
    #[arg(short, long, group = PERF, value_name = "FILE", help_heading = None)]
    #[arg(conflicts_with_all = ["RepeatArgs", "TargetArgs", "budget", "shell", "show_output", "commands"])]
    pub input: Vec<PathBuf>,
    /// Exit with status 3 if a measure confidently rose by more than this
    #[arg(long, value_name = "MEASURE=PERCENT", help_heading = "Output")]
    #[arg(value_parser = |text: &str| limit(text, Side::Above))]
    pub fail_above: Vec<Limit>,
    /// Exit with status 3 if a measure confidently fell by more than this
    #[arg(long, value_name = "MEASURE=PERCENT", help_heading = "Output")]
    #[arg(value_parser = |text: &str| limit(text, Side::Below))]
    pub fail_below: Vec<Limit>,
    /// Print records or a Markdown table
    #[arg(
        long,
        value_name = "FORMAT",
        ignore_case = true,
        help_heading = "Output"
    )]
    pub format: Option<Format>,
    /// Write the result to a file, and not to standard output
    #[arg(short, long, group = PERF, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Also write a self-contained page that draws the intervals
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub html: Option<PathBuf>,
    /// Two or more commands, each quoted as one word; the first is the baseline
    #[arg(value_name = "COMMAND", help_heading = None)]
    pub commands: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
    Markdown,
}

impl Args {
    /// Where the scheduler puts a command is chance, so a limit is on the sum of both types of core
    /// unless it names a PMU.
    pub fn view(&self) -> View {
        let (view, limits) = (self.aggregation.view(), self.limits());
        let are_on_sums =
            !limits.is_empty() && limits.iter().all(|limit| !limit.measure.contains('/'));
        View {
            merge_core_types: view.merge_core_types || are_on_sums,
            ..view
        }
    }

    pub fn limits(&self) -> Vec<Limit> {
        [&self.fail_above[..], &self.fail_below].concat()
    }
}

fn time(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text.trim())
        .map_err(|_| "expected a time with its unit, as in 500ms, 30s or 2m")
}

fn limit(text: &str, side: Side) -> Result<Limit, &'static str> {
    let (measure, percent) = text
        .rsplit_once('=')
        .ok_or("expected a measure and a percentage, as in cycles=2")?;
    let percent = percent.trim().trim_end_matches('%').trim_end().parse().ok();
    let percent = percent.filter(|percent| (0.0..f64::INFINITY).contains(percent));
    Ok(Limit {
        measure: measure.trim().to_owned(),
        side,
        percent: percent.ok_or("expected a percentage of 0 or more after the =")?,
    })
}
