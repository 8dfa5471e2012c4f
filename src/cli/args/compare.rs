//! The options of `compare`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, ValueEnum};

use super::tags::{self, parse_tag};
use super::{EventArgs, PERF, TargetArgs, ViewArgs, forbid};
use crate::aggregate::View;
use crate::cli::environment::Environment;
use crate::compare::{Limit, LimitSide};
use crate::compare_runner::{
    CompareOutputConfig, ComparisonFormat, Criteria, Parameter, Rounds, RunnerConfig, TypedCommands,
};
use crate::diag::{Diagnostic, Result};
use crate::format::tidy::Syntax;
use crate::session::Config;
use crate::stream::Note;

const DEFAULT_BUDGET: Duration = Duration::from_secs(3);

/// All options of `compare`.
#[derive(Parser, Debug)]
// `-i` names a recording here.
#[command(mut_arg("no_inherit", |option| option.short(None)))]
pub struct CompareArgs {
    #[command(flatten)]
    pub events: EventArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    rounds: RoundArgs,
    /// Compare recordings instead of commands; give it once for each
    #[arg(short, long, group = PERF, value_name = "FILE", help_heading = None)]
    #[arg(conflicts_with_all = ["TargetArgs", "commands"])]
    pub input: Vec<PathBuf>,
    /// What to call the first command or recording; give it again for the next
    #[arg(long, value_name = "NAME", help_heading = None)]
    pub command_name: Vec<String>,
    /// Count the runs that fail like the others
    #[arg(long, help_heading = None)]
    ignore_failure: bool,
    /// Also compare the regions that the commands mark
    #[arg(long, help_heading = None)]
    regions: bool,
    /// Give no verdict on a change of less than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, help_heading = "Output")]
    ignore_below: Option<f64>,
    /// Exit with status 3 if a measure confidently rose by more than this
    #[arg(long, value_name = "MEASURE=PERCENT", help_heading = "Output")]
    #[arg(value_parser = |text: &str| parse_limit(text, LimitSide::Above))]
    fail_above: Vec<Limit>,
    /// Exit with status 3 if a measure confidently fell by more than this
    #[arg(long, value_name = "MEASURE=PERCENT", help_heading = "Output")]
    #[arg(value_parser = |text: &str| parse_limit(text, LimitSide::Below))]
    fail_below: Vec<Limit>,
    /// Print records or a Markdown table
    #[arg(long, value_name = "FORMAT", help_heading = "Output")]
    #[arg(ignore_case = true)]
    format: Option<CompareFormat>,
    /// With --format csv or jsonl, a record for each run and not for their mean
    #[arg(long, help_heading = "Output")]
    per_run: bool,
    /// Write the result to a file, and not to standard output
    #[arg(short, long, group = PERF, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
    /// Also write a self-contained page that draws the intervals and the runs
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,
    /// The heading of the page
    #[arg(long, value_name = "TEXT", requires = "html", help_heading = "Output")]
    title: Option<String>,
    /// The commands, each quoted as one word; the first is the baseline
    #[arg(value_name = "COMMAND", help_heading = None)]
    commands: Vec<OsString>,
}

/// How the commands are run.
#[derive(Args, Debug)]
#[command(next_help_heading = "Running the command")]
struct RoundArgs {
    /// Run each command N times; 0 goes on until interrupted
    #[arg(short, long, value_name = "N", group = PERF)]
    repeat: Option<u32>,
    /// First run each command N times without counting [default: 1]
    #[arg(long, value_name = "N")]
    warmup: Option<u32>,
    /// Run the commands for each of these values, in place of {NAME}; it may be repeated
    #[arg(short = 'L', long, num_args = 2, value_names = ["NAME", "A,B,..."], allow_hyphen_values = true)]
    parameter_list: Vec<OsString>,
    /// Compare the commands with the runs in this recording
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the runs of the one command, for a later --baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// A label for the recording, the page and the records, as in commit=1a2b3c; it may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_tag)]
    tag: Vec<(String, String)>,
    /// A shell command to run once before the runs, uncounted; give it once, or once for each command
    #[arg(long, value_name = "COMMAND")]
    setup: Vec<OsString>,
    /// A shell command to run before each run, uncounted; give it once, or once for each command
    #[arg(long, value_name = "COMMAND", group = PERF)]
    pre: Vec<OsString>,
    /// A shell command to run after each run, uncounted; give it once, or once for each command
    #[arg(long, value_name = "COMMAND", group = PERF)]
    post: Vec<OsString>,
    /// Flush the file systems before each run
    #[arg(short = 'S', long, group = PERF)]
    sync: bool,
    /// Without -r, go on for this long, as in 30s or 2m, and for at least 10 runs [default: 3s]
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "repeat")]
    budget: Option<Duration>,
    /// Start the commands with /bin/sh, whose own work is then counted too
    #[arg(long)]
    shell: bool,
    /// Let the commands read and write evstat's own standard streams
    #[arg(long)]
    show_output: bool,
}

/// The values of `--format`.
#[derive(Clone, Copy, Debug, ValueEnum)]
enum CompareFormat {
    Csv,
    Jsonl,
    Markdown,
}

impl CompareArgs {
    /// Refuses a command line with nothing to compare, or with options that a comparison cannot follow.
    pub fn check(&self) -> Result<()> {
        if self.input.is_empty() && self.commands.is_empty() {
            return Err(
                Diagnostic::usage("compare needs commands, or -i for each recording")
                    .hint("quote each command: evstat compare 'gzip -1 -k big' 'gzip -9 -k big'"),
            );
        }
        if self.save() == Some(Path::new("-")) {
            return Err(Diagnostic::usage("--save needs a file"));
        }
        forbid(
            "compare",
            self.view().ranking.is_wanted(),
            "--sort or --limit",
            "each run would keep other rows",
        )
    }

    /// Notes on the options that have no effect on the rows.
    pub fn view_notes(&self) -> Vec<Note> {
        self.view.notes()
    }

    /// The file of `--save`.
    pub fn save(&self) -> Option<&Path> {
        self.rounds.save.as_deref()
    }

    /// How the runs are judged.
    pub fn criteria(&self) -> Criteria {
        Criteria {
            view: self.view(),
            limits: self.limits(),
            negligible_percent: self.ignore_below.unwrap_or(0.0),
            ignore_failure: self.ignore_failure,
            regions: self.regions,
        }
    }

    /// How counts become rows.
    ///
    /// On which type of core a command runs is chance, so limits are on the sum of all types unless
    /// one of them names a PMU.
    fn view(&self) -> View {
        let limits = self.limits();
        let names_pmu = limits.iter().any(|limit| limit.measure.contains('/'));

        let mut view = self.view.view();
        view.merge_core_types |= !limits.is_empty() && !names_pmu;
        view
    }

    /// The limits of `--fail-above` and `--fail-below`.
    fn limits(&self) -> Vec<Limit> {
        [&self.fail_above[..], &self.fail_below].concat()
    }

    /// How and where the result is written.
    pub fn output_config(&self, environment: &Environment) -> Result<CompareOutputConfig> {
        let records = |syntax| ComparisonFormat::Records {
            syntax,
            per_run: self.per_run,
        };
        let format = match self.format {
            None => ComparisonFormat::Table {
                allow_colour: environment.colour_allowed,
            },
            Some(CompareFormat::Markdown) => ComparisonFormat::Markdown,
            Some(CompareFormat::Csv) => records(Syntax::Csv),
            Some(CompareFormat::Jsonl) => records(Syntax::JsonLines),
        };
        if self.per_run && !matches!(format, ComparisonFormat::Records { .. }) {
            return Err(Diagnostic::usage(
                "--per-run gives records, so it needs --format csv or jsonl",
            )
            .hint("--html draws the single runs"));
        }

        Ok(CompareOutputConfig {
            format,
            file: self.output.clone(),
            page: self.html.clone(),
            title: self.title.clone(),
        })
    }

    /// What is counted, and where.
    pub fn session_config(&self) -> Result<Config> {
        Ok(Config {
            warmups: self.rounds.warmup.unwrap_or(1),
            sync: self.rounds.sync,
            regions: self.regions,
            ..super::config(&self.events, &self.target, self.view())?
        })
    }

    /// The commands, and how they are run and judged.
    pub fn runner_config(&self) -> Result<RunnerConfig> {
        let mut parameters = Vec::new();
        for pair in self.rounds.parameter_list.chunks_exact(2) {
            parameters.push(Parameter::new(&pair[0], &pair[1])?);
        }
        let typed = TypedCommands {
            commands: self.commands.clone(),
            parameters,
            names: self.command_name.clone(),
            setup: self.rounds.setup.clone(),
            pre: self.rounds.pre.clone(),
            post: self.rounds.post.clone(),
            use_shell: self.rounds.shell,
        };

        let rounds = match self.rounds.repeat {
            Some(0) => Rounds::UntilInterrupted,
            Some(rounds) => Rounds::Exactly(rounds.into()),
            None => Rounds::Budget(self.rounds.budget.unwrap_or(DEFAULT_BUDGET)),
        };
        Ok(RunnerConfig {
            typed,
            baseline: self.rounds.baseline.clone(),
            is_saved: self.rounds.save.is_some(),
            show_output: self.rounds.show_output,
            rounds,
            tags: tags::collect(&self.rounds.tag)?,
            criteria: self.criteria(),
        })
    }
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text.trim())
        .map_err(|_| "expected a time with its unit, as in 500ms, 30s or 2m")
}

fn parse_limit(text: &str, side: LimitSide) -> Result<Limit, &'static str> {
    let (measure, percent) = text
        .rsplit_once('=')
        .ok_or("expected a measure and a percentage, as in cycles=2")?;

    Ok(Limit {
        measure: measure.trim().to_owned(),
        side,
        percent: parse_percent(percent)?,
    })
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim_end().parse() {
        Ok(percent) if (0.0..f64::INFINITY).contains(&percent) => Ok(percent),
        _ => Err("expected a percentage of 0 or more"),
    }
}
