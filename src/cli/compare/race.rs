//! Runs the commands in rounds. Each round has a new order, so that a machine that drifts, or a
//! command that leaves the caches warm for the next, favours none of them.

use std::ops::ControlFlow;
use std::time::Duration;

use super::collector::Collector;
use super::options::Args;
use super::words;
use crate::aggregate::View;
use crate::cli::args;
use crate::cli::environment::Environment;
use crate::compare::{Limit, MIN_RUNS, PEAK_MEMORY, WALL_TIME};
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::machine::Machine;
use crate::output::ProgressBar;
use crate::plan::{Plan, Target};
use crate::resolve::Resolver;
use crate::run;
use crate::session::{Config, Linux, RepeatPolicy, RunId, Session};
use crate::stream::{Outcome, Requirements, Sink, Status};
use crate::sys::{Launch, signal_name};

const USUAL_BUDGET: Duration = Duration::from_secs(3);
/// However small or large the budget is.
const MIN_ROUNDS: u64 = 10;
const MAX_ROUNDS: u64 = 100_000;

pub struct Race<'a> {
    args: &'a Args,
    session: Session<'a>,
}

impl<'a> Race<'a> {
    pub fn prepare(
        args: &'a Args,
        view: View,
        machine: &'a Machine,
        environment: &'a Environment,
    ) -> Result<Self> {
        let limits = args.limits();
        if !limits.is_empty()
            && args
                .repeating
                .repeat
                .is_some_and(|runs| (1..MIN_RUNS).contains(&runs.into()))
        {
            return Err(Diagnostic::usage(format!(
                "a limit can be checked only with -r {MIN_RUNS} or more"
            )));
        }
        let commands = args
            .commands
            .iter()
            .map(|text| words::split(text, args.shell))
            .collect::<Result<Vec<_>>>()?;
        let mut jobs: Vec<_> = commands
            .into_iter()
            .map(|argv| args.repeating.job(argv))
            .collect();
        for job in &mut jobs {
            job.launch.silent = !args.show_output;
        }
        let config = Config {
            jobs,
            warmups: args.repeating.warmup.unwrap_or(1),
            sync: args.repeating.sync,
            repeated: true,
            ..args::config(&args.counting, &args.watching, view)?
        };
        let requirements = Requirements {
            error_bars: true,
            ..view.requirements()
        };

        let mut resolver = Resolver::new(machine, &environment.sources);
        let session = Session::open(config, requirements, &mut resolver, Linux::new()?)?;
        for limit in &limits {
            check_name(limit, session.plan())?;
        }
        Ok(Self { args, session })
    }

    /// Returns the signal that ended it early, if one did.
    pub fn run(&self, collectors: &mut [Collector]) -> Result<Option<i32>> {
        let mut bar = ProgressBar::new(!self.args.show_output);
        let mut rounds = Rounds {
            race: self,
            collectors,
        };
        self.session
            .repeat(&mut rounds, &mut |done, total| bar.update(done, total))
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
            run::uncounted(self.session.host(), &launch)
                .ok()?
                .exit?
                .peak_bytes,
        )
    }

    /// What the options make of the commands, where the reader may expect something else.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let mixed = (self.session.plan().target != Target::Command).then(|| {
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

    /// A run that fails ends the comparison.
    fn check_run(&self, command: usize, outcome: Result<Outcome>) -> Result<()> {
        let text = &self.args.commands[command];
        let outcome = outcome.map_err(|error| words::explain_misfire(error, text))?;
        let fate = match outcome.status() {
            status if status == Status::SUCCESS || outcome.interrupt.is_some() => {
                return Ok(());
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

struct Rounds<'r, 'a> {
    race: &'r Race<'a>,
    collectors: &'r mut [Collector],
}

impl RepeatPolicy for Rounds<'_, '_> {
    fn rounds(&mut self, done: u64, elapsed: Duration) -> Option<u64> {
        Some(self.race.rounds(done, elapsed))
    }

    fn order(&mut self, jobs: &mut [usize]) {
        fastrand::shuffle(jobs);
    }

    fn sink(&mut self, job: usize) -> &mut dyn Sink {
        &mut self.collectors[job]
    }

    fn finished(&mut self, run: RunId, outcome: Result<Outcome>) -> Result<ControlFlow<()>> {
        self.race.check_run(run.job, outcome)?;
        Ok(ControlFlow::Continue(()))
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
