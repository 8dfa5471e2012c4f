//! The options of `compare`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum};

use super::{EventArgs, PERF, TargetArgs, ViewArgs};
use crate::aggregate::View;
use crate::benchmark::{
    BenchmarkCommand, BenchmarkConfig, CompareOutputConfig, ComparisonFormat, Rounds,
};
use crate::cli::environment::Environment;
use crate::compare::{Limit, LimitSide};
use crate::diag::{Diagnostic, Result};
use crate::format::tidy::Syntax;
use crate::session::Config;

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
    /// Write the result to a file, and not to standard output
    #[arg(short, long, group = PERF, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
    /// Also write a self-contained page that draws the intervals and the runs
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,
    /// The heading of the page
    #[arg(long, value_name = "TEXT", requires = "html", help_heading = "Output")]
    title: Option<String>,
    /// Two or more commands, each quoted as one word; the first is the baseline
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
    /// Refuses a command line with nothing to compare.
    pub fn check(&self) -> Result<()> {
        if self.input.len().max(self.commands.len()) >= 2 {
            return Ok(());
        }

        let message =
            "compare needs two or more commands, or -i for each of two or more recordings";
        Err(Diagnostic::usage(message)
            .hint("quote each command: evstat compare 'gzip -1 -k big' 'gzip -9 -k big'"))
    }

    /// How counts become rows.
    ///
    /// On which type of core a command runs is chance, so limits are on the sum of all types unless
    /// one of them names a PMU.
    pub fn view(&self) -> View {
        let limits = self.limits();
        let names_pmu = limits.iter().any(|limit| limit.measure.contains('/'));

        let mut view = self.view.view();
        view.merge_core_types |= !limits.is_empty() && !names_pmu;
        view
    }

    /// The limits of `--fail-above` and `--fail-below`.
    pub fn limits(&self) -> Vec<Limit> {
        [&self.fail_above[..], &self.fail_below].concat()
    }

    /// How and where the result is written.
    pub fn output_config(&self, environment: &Environment) -> CompareOutputConfig {
        let format = match self.format {
            None => ComparisonFormat::Table {
                allow_colour: environment.colour_allowed,
            },
            Some(CompareFormat::Markdown) => ComparisonFormat::Markdown,
            Some(CompareFormat::Csv) => ComparisonFormat::Records(Syntax::Csv),
            Some(CompareFormat::Jsonl) => ComparisonFormat::Records(Syntax::JsonLines),
        };

        CompareOutputConfig {
            format,
            file: self.output.clone(),
            page: self.html.clone(),
            title: self.title.clone(),
        }
    }

    /// What is counted, and where.
    pub fn session_config(&self) -> Result<Config> {
        let is_ranked = self.view().ranking.is_wanted();
        super::forbid(
            "compare",
            is_ranked,
            "--sort or --limit",
            "each run would keep other rows",
        )?;

        Ok(Config {
            warmups: self.rounds.warmup.unwrap_or(1),
            sync: self.rounds.sync,
            ..super::config(&self.events, &self.target, self.view())?
        })
    }

    /// The commands, and how they are run and judged.
    pub fn benchmark_config(&self) -> Result<BenchmarkConfig> {
        let mut commands = Vec::new();
        for (index, text) in self.commands.iter().enumerate() {
            commands.push(BenchmarkCommand {
                text: text.clone(),
                pre: self.hook_of(index, "--pre", &self.rounds.pre)?,
                post: self.hook_of(index, "--post", &self.rounds.post)?,
            });
        }

        let rounds = match self.rounds.repeat {
            Some(0) => Rounds::UntilInterrupted,
            Some(rounds) => Rounds::Exactly(rounds.into()),
            None => Rounds::Budget(self.rounds.budget.unwrap_or(DEFAULT_BUDGET)),
        };
        Ok(BenchmarkConfig {
            commands,
            use_shell: self.rounds.shell,
            show_output: self.rounds.show_output,
            rounds,
            view: self.view(),
            limits: self.limits(),
        })
    }

    /// As with hyperfine's `--prepare`, one hook serves all commands, and several serve one each.
    fn hook_of(
        &self,
        command: usize,
        option: &str,
        hooks: &[OsString],
    ) -> Result<Option<OsString>> {
        match hooks {
            [] => Ok(None),
            [for_all] => Ok(Some(for_all.clone())),
            _ if hooks.len() == self.commands.len() => Ok(Some(hooks[command].clone())),
            _ => Err(Diagnostic::usage(format!(
                "{option} is given {} times for {} commands",
                hooks.len(),
                self.commands.len()
            ))
            .hint("give it once for all commands, or once for each in their order")),
        }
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

    match percent.trim().trim_end_matches('%').trim_end().parse() {
        Ok(percent) if (0.0..f64::INFINITY).contains(&percent) => Ok(Limit {
            measure: measure.trim().to_owned(),
            side,
            percent,
        }),
        _ => Err("expected a percentage of 0 or more after the ="),
    }
}
