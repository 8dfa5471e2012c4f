//! Runs the commands of a comparison in rounds.

use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use super::rounds::{RoundOrder, Rounds};
use super::shell_words;
use crate::aggregate::View;
use crate::compare::{Comparison, Limit, MIN_RUNS, PEAK_MEMORY, Pairing, RunSetSink, WALL_TIME};
use crate::diag::{Diagnostic, Result};
use crate::output::{OutputGuard, ProgressBar};
use crate::plan::Target;
use crate::resolve::Resolver;
use crate::run;
use crate::session::{self, Config, Job, Linux, RecordingInput, RepeatPolicy, RunId, Session};
use crate::stream::{Note, NoteCode, Outcome, Requirements, Sink, Status};
use crate::sys::{Launch, signal_name};

/// A peak within this factor of that of an empty command may be no more than that floor.
const MEMORY_FLOOR_MARGIN: f64 = 1.1;

/// What to compare, apart from the events and the target.
pub struct BenchmarkConfig {
    /// The first is the baseline.
    pub commands: Vec<BenchmarkCommand>,
    /// Start each command with `/bin/sh -c`.
    pub use_shell: bool,
    /// The commands get our standard streams, and not `/dev/null`.
    pub show_output: bool,
    /// When to stop.
    pub rounds: Rounds,
    /// How counts become rows.
    pub view: View,
    /// `--fail-above` and `--fail-below`.
    pub limits: Vec<Limit>,
}

/// One of the commands, with its hooks.
pub struct BenchmarkCommand {
    /// The command as it was typed, in one argument.
    pub text: OsString,
    /// A shell command that runs before each of its runs.
    pub pre: Option<OsString>,
    /// A shell command that runs after each of its runs.
    pub post: Option<OsString>,
}

/// A comparison of commands that is ready to run.
pub struct Benchmark<'m> {
    config: BenchmarkConfig,
    /// The program and arguments of each command.
    argvs: Vec<Vec<OsString>>,
    session: Session<'m>,
}

impl<'m> Benchmark<'m> {
    /// Checks all that can be checked before anything runs, and opens a session. `counting` says
    /// what is counted; its jobs are made here.
    pub fn open(
        config: BenchmarkConfig,
        mut counting: Config,
        resolver: &mut Resolver<'m>,
    ) -> Result<Self> {
        let is_too_short = matches!(config.rounds, Rounds::Exactly(runs) if runs < MIN_RUNS as u64);
        if is_too_short && !config.limits.is_empty() {
            let message = format!("a limit can be checked only with -r {MIN_RUNS} or more");
            return Err(Diagnostic::usage(message));
        }

        let mut argvs = Vec::new();
        for command in &config.commands {
            let argv = shell_words::split(&command.text, config.use_shell)?;
            let mut job = Job::new(argv.clone());
            job.launch.silent = !config.show_output;
            job.pre.clone_from(&command.pre);
            job.post.clone_from(&command.post);

            counting.jobs.push(job);
            argvs.push(argv);
        }
        counting.repeated = true;

        // The spread between the runs includes the error of multiplexing, so no slices are needed.
        let requirements = Requirements {
            command_usage: true,
            ..config.view.requirements()
        };
        let session = Session::open(counting, requirements, resolver, Linux::new()?)?;

        let benchmark = Self {
            config,
            argvs,
            session,
        };
        benchmark.check_limit_names()?;
        Ok(benchmark)
    }

    /// Keeps `guard` from writing over the commands' programs and arguments.
    pub fn protect_commands(&self, guard: &mut OutputGuard) {
        for argv in &self.argvs {
            guard.protect_command(argv);
        }
    }

    /// Makes the runs and compares them. Also returns the signal that ended them early, if one did.
    pub fn run(&self) -> Result<(Comparison, Option<i32>)> {
        let config = &self.config;
        let names = config
            .commands
            .iter()
            .map(|command| command.text.display().to_string());
        let mut policy = ComparePolicy {
            benchmark: self,
            order: RoundOrder::new(fastrand::Rng::new()),
            sinks: names
                .map(|name| RunSetSink::new(name, config.view))
                .collect(),
        };

        let mut bar = ProgressBar::new(!config.show_output);
        let interrupt = self
            .session
            .repeat(&mut policy, &mut |done, total| bar.update(done, total))?;
        drop(bar);

        // A signal may have ended the last round half way.
        let mut sinks = policy.sinks;
        let whole_rounds = sinks.iter().map(|sink| sink.runs.runs()).min();
        for sink in &mut sinks {
            sink.runs.truncate(whole_rounds.unwrap_or_default());
        }

        let mut comparison = super::conclude(sinks, Pairing::Rounds, config.view, &config.limits)?;
        let caveats = self.caveats(&comparison);
        comparison.add_notes(
            caveats
                .iter()
                .map(|text| Note::new(NoteCode::Comparison, text)),
        );
        Ok((comparison, interrupt))
    }

    fn check_limit_names(&self) -> Result<()> {
        let plan = self.session.plan();
        let mut names = vec![WALL_TIME, PEAK_MEMORY];

        if !self.config.view.metrics_only {
            for series in &plan.series {
                names.push(&series.name);
                names.extend(series.parts.iter().map(|part| &*part.label));
            }
        }
        names.extend(plan.metrics.iter().map(|metric| &*metric.name));

        for limit in &self.config.limits {
            limit.check_name(&names)?;
        }
        Ok(())
    }

    /// Where the numbers are of something other than the reader may expect.
    fn caveats(&self, comparison: &Comparison) -> Vec<String> {
        let commands = self.config.commands.iter();
        let mut caveats: Vec<String> = commands
            .filter_map(|command| self.unexpanded_pattern(&command.text))
            .collect();

        if self.session.plan().target != Target::Command {
            caveats.push(format!(
                "the events were counted on the chosen CPUs, cgroups or processes while each command ran; only {WALL_TIME} and {PEAK_MEMORY} are the commands' own"
            ));
        }

        let peaks = comparison
            .measures
            .iter()
            .filter(|row| row.measure.name == PEAK_MEMORY);
        let peaks = peaks
            .flat_map(|row| row.summaries())
            .filter_map(|summary| summary.mean());
        if let Some(lowest) = peaks.reduce(f64::min)
            && let Some(floor) = self.memory_floor()
            && lowest < MEMORY_FLOOR_MARGIN * floor
        {
            let mebibytes = floor / f64::from(1 << 20);
            caveats.push(format!(
                "{PEAK_MEMORY} is at its floor: even a command that does nothing reads about {mebibytes:.1} MiB"
            ));
        }
        caveats
    }

    fn unexpanded_pattern(&self, command: &OsStr) -> Option<String> {
        if self.config.use_shell {
            return None;
        }
        shell_words::unexpanded_pattern(command)
    }

    /// The peak memory in bytes of a command that does nothing. Each command is a copy of evstat
    /// until its exec, and `exec_mmap` carries that copy's peak over into `ru_maxrss`.
    fn memory_floor(&self) -> Option<f64> {
        let launch = Launch {
            argv: vec!["true".into()],
            silent: true,
            ..Launch::default()
        };

        let outcome = run::uncounted(self.session.host(), &launch).ok()?;
        Some(outcome.exit?.peak_bytes as f64)
    }

    /// Adds what the user may have meant to the error of a command that could not be started.
    fn explain_exec_error(&self, job: usize, error: Diagnostic) -> Diagnostic {
        if !session::did_not_start(&error) {
            return error;
        }

        let program = Path::new(&self.argvs[job][0]);
        if program.is_file() && RecordingInput::open(program).is_ok() {
            return error.hint("that is a recording: put -i before each");
        }
        error.hint_each(session::hint_for_local_file(&program.to_string_lossy()))
    }

    /// The error for a run that ended with `status`.
    fn run_failure(&self, job: usize, status: Status) -> Diagnostic {
        let command = &self.config.commands[job].text;
        let fate = match status {
            Status::Code(code) => format!("failed with status {code}"),
            Status::Signal(signal) => format!("was killed: {}", signal_name(signal)),
        };

        let mut error = Diagnostic::new(format!("`{}` {fate}", command.display()))
            .hint_each(self.unexpanded_pattern(command));
        if !self.config.show_output {
            error = error.hint("--show-output shows what it prints");
        }
        error.hint("if that is expected, use --shell and end the command with `|| true`")
    }
}

/// Steers the session's loop: a new order in each round, and a failed run ends the comparison.
struct ComparePolicy<'b, 'm> {
    benchmark: &'b Benchmark<'m>,
    order: RoundOrder,
    /// By command.
    sinks: Vec<RunSetSink>,
}

impl RepeatPolicy for ComparePolicy<'_, '_> {
    fn rounds(&mut self, done: u64, elapsed: Duration) -> Option<u64> {
        self.benchmark.config.rounds.expected(done, elapsed)
    }

    fn order(&mut self, jobs: &mut [usize]) {
        self.order.arrange(jobs);
    }

    fn sink(&mut self, job: usize) -> &mut dyn Sink {
        &mut self.sinks[job]
    }

    fn finished(&mut self, run: RunId, outcome: Result<Outcome>) -> Result<ControlFlow<()>> {
        let outcome = outcome.map_err(|error| self.benchmark.explain_exec_error(run.job, error))?;

        if outcome.interrupt.is_none() && outcome.status() != Status::SUCCESS {
            return Err(self.benchmark.run_failure(run.job, outcome.status()));
        }
        Ok(ControlFlow::Continue(()))
    }
}
