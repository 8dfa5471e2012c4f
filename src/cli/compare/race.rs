//! Runs the commands in rounds. Each round has a new order, so that a machine that drifts, or a
//! command that leaves the caches warm for the next, favours none of them.

use std::time::{Duration, Instant};

use super::collector::Collector;
use super::options::Args;
use super::words;
use crate::aggregate::View;
use crate::cli::environment::Environment;
use crate::cli::habits::usage;
use crate::cli::options::Timing;
use crate::cli::progress::Progress;
use crate::cli::request::Request;
use crate::cli::session::Session;
use crate::compare::{Limit, MIN_RUNS, PEAK_MEMORY, WALL_TIME};
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::plan::{Plan, Target};
use crate::run::{self, Settings};
use crate::stream::Status;
use crate::sys::{Launch, signal_name};

const USUAL_BUDGET: Duration = Duration::from_secs(3);
/// However small or large the budget is.
const MIN_ROUNDS: u64 = 10;
const MAX_ROUNDS: u64 = 100_000;

pub struct Race<'a> {
    args: &'a Args,
    session: Session,
    /// By command.
    settings: Vec<Settings>,
}

impl<'a> Race<'a> {
    pub fn prepare(args: &'a Args, view: View, environment: &Environment) -> Result<Self> {
        let limits = args.limits();
        if !limits.is_empty()
            && args
                .repeating
                .repeat
                .is_some_and(|runs| (1..MIN_RUNS).contains(&runs.into()))
        {
            return Err(usage(format!(
                "a limit can be checked only with -r {MIN_RUNS} or more"
            )));
        }
        let commands = args
            .commands
            .iter()
            .map(|text| words::split(text, args.shell))
            .collect::<Result<Vec<_>>>()?;
        let request = |command| Request {
            counting: &args.counting,
            watching: &args.watching,
            view,
            command,
            repeated: true,
            regrouped: false,
            time_as_row: false,
            skip_thresholds: true,
        };
        let session = Session::open(&request(&commands[0]), environment)?;
        limits
            .iter()
            .try_for_each(|limit| check_name(limit, &session.plan))?;
        let mut settings = Vec::new();
        for command in &commands {
            let mut own = request(command).settings(&session.plan, &Timing::default())?;
            own.launch.silent = !args.show_output;
            settings.push(own);
        }
        Ok(Self {
            args,
            session,
            settings,
        })
    }

    /// Returns the signal that ended it early, if one did.
    pub fn run(&self, collectors: &mut [Collector]) -> Result<Option<i32>> {
        let commands = self.settings.len() as u64;
        let warmups = u64::from(self.args.repeating.warmup.unwrap_or(1));
        let progress = Progress::new(
            "warm-up",
            if self.args.show_output {
                0
            } else {
                warmups * commands
            },
        );
        for command in (0..warmups).flat_map(|_| 0..self.settings.len()) {
            if let Some(signal) = self.once(command, None)? {
                return Ok(Some(signal));
            }
            progress.step();
        }
        drop(progress);
        let (started, mut order) = (Instant::now(), Vec::from_iter(0..self.settings.len()));
        let (mut done, mut rounds) = (0, self.rounds(0, Duration::ZERO));
        let progress = Progress::new(
            "run",
            if self.args.show_output {
                0
            } else {
                rounds * commands
            },
        );
        while done < rounds {
            fastrand::shuffle(&mut order);
            for &command in &order {
                if let Some(signal) = self.once(command, Some(&mut collectors[command]))? {
                    return Ok(Some(signal));
                }
                progress.step();
            }
            done += 1;
            rounds = self.rounds(done, started.elapsed());
            progress.set_steps(rounds * commands);
        }
        Ok(None)
    }

    /// What a command that does nothing gets as its peak memory: the kernel counts the copy of
    /// evstat that each command is before its exec.
    pub fn memory_floor(&self) -> Option<u64> {
        let launch = Launch {
            argv: vec!["true".into()],
            silent: true,
            ..Launch::default()
        };
        Some(
            run::uncounted(&self.session.linux, &launch)
                .ok()?
                .exit?
                .peak_bytes,
        )
    }

    /// What the options make of the commands, where the reader may expect something else.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let mixed = (self.session.plan.target != Target::Command).then(|| {
            format!("{WALL_TIME} and {PEAK_MEMORY} are the commands' own; the rest is of what is watched")
        });
        self.args
            .commands
            .iter()
            .filter_map(|text| self.caveat_on(text))
            .chain(mixed)
    }

    fn caveat_on(&self, text: &str) -> Option<String> {
        words::caveat(text).filter(|_| !self.args.shell)
    }

    /// How many rounds there will be, as far as can be told after `done` of them.
    fn rounds(&self, done: u64, spent: Duration) -> u64 {
        match self.args.repeating.repeat {
            Some(0) => done + 1,
            Some(rounds) => rounds.into(),
            None => {
                let affordable = self
                    .args
                    .budget
                    .unwrap_or(USUAL_BUDGET)
                    .div_duration_f64(spent)
                    * done as f64;
                (affordable as u64).clamp(MIN_ROUNDS, MAX_ROUNDS)
            }
        }
    }

    /// Without a collector, the run is a warm-up.
    fn once(&self, command: usize, collector: Option<&mut Collector>) -> Result<Option<i32>> {
        let (settings, text) = (&self.settings[command], &self.args.commands[command]);
        let outcome = self
            .session
            .with_hooks(&self.args.repeating, || match collector {
                Some(collector) => self.session.run(settings, collector),
                None => run::uncounted(&self.session.linux, &settings.launch),
            });
        let outcome = outcome.map_err(|error| words::explain_misfire(error, text))?;
        let fate = match outcome.status() {
            status if status == Status::SUCCESS || outcome.interrupt.is_some() => {
                return Ok(outcome.interrupt);
            }
            Status::Code(code) => format!("failed with status {code}"),
            Status::Signal(signal) => format!("was killed: {}", signal_name(signal)),
        };
        let hints = [
            self.caveat_on(text),
            (!self.args.show_output).then(|| "--show-output shows what it prints".to_owned()),
            Some("if that is expected, use --shell and end the command with `|| true`".to_owned()),
        ];
        Err(Diagnostic::new(format!("`{text}` {fate}")).hint_each(hints.into_iter().flatten()))
    }
}

fn check_name(limit: &Limit, plan: &Plan) -> Result<()> {
    let events = plan.series.iter().flat_map(|series| {
        series
            .parts
            .iter()
            .map(|part| &part.label)
            .chain([&series.name])
    });
    let counted = events
        .chain(plan.metrics.iter().map(|metric| &metric.name))
        .map(String::as_str);
    let known = Vec::from_iter(counted.chain([WALL_TIME, PEAK_MEMORY]));
    match known.iter().any(|name| limit.names(name)) {
        true => Ok(()),
        false => Err(limit.unknown(known).of_kind(FailureKind::Usage)),
    }
}
