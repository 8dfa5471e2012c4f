//! Runs the commands of a comparison in rounds.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::commands::{ComparedCommand, TypedCommands};
use super::criteria::Criteria;
use super::recordings::{self, NOT_INTERLEAVED};
use super::rounds::{RoundOrder, Rounds};
use super::shell_words;
use crate::compare::{Comparison, MIN_RUNS, PEAK_MEMORY, Pairing, RunSetSink, WALL_TIME};
use crate::diag::{Diagnostic, Result};
use crate::output::{OutputGuard, ProgressBar};
use crate::plan::Target;
use crate::resolve::Resolver;
use crate::run;
use crate::session::{self, Config, Linux, RecordingInput, RepeatPolicy, RunId, Session};
use crate::stream::{Note, NoteCode, Outcome, Requirements, Sink, Status, Tags, Tee};
use crate::sys::{Launch, signal_name};

/// A peak within this factor of that of an empty command may be no more than that floor,
/// which varies by over a tenth from one call of evstat to the next.
const MEMORY_FLOOR_MARGIN: f64 = 1.25;

/// What to compare, apart from the events and the target.
pub struct RunnerConfig {
    /// What is run.
    pub typed: TypedCommands,
    /// A recording that comes before the commands.
    pub baseline: Option<PathBuf>,
    /// The runs are also recorded.
    pub is_saved: bool,
    /// The commands get our standard streams, and not `/dev/null`.
    pub show_output: bool,
    /// When to stop.
    pub rounds: Rounds,
    /// The user's labels for the runs.
    pub tags: Tags,
    /// How the runs are judged.
    pub criteria: Criteria,
}

impl RunnerConfig {
    /// Refuses the options that do not suit these `commands`.
    fn check(&self, commands: &[ComparedCommand]) -> Result<()> {
        self.criteria
            .check(commands.len() + usize::from(self.baseline.is_some()))?;

        let is_too_short = matches!(self.rounds, Rounds::Exactly(runs) if runs < MIN_RUNS as u64);
        if is_too_short && !self.criteria.limits.is_empty() {
            let message = format!("a limit can be checked only with -r {MIN_RUNS} or more");
            return Err(Diagnostic::usage(message));
        }
        if self.is_saved && commands.len() > 1 {
            let message = format!(
                "--save records one command, and there are {}",
                commands.len()
            );
            return Err(Diagnostic::usage(message));
        }
        if matches!(self.rounds, Rounds::UntilInterrupted) && !take_turns(commands) {
            let message = "commands with different --setup run one after another, so -r 0 would never get past the first";
            return Err(Diagnostic::usage(message));
        }
        Ok(())
    }

    fn requirements(&self) -> Requirements {
        let mut requirements = self.criteria.view.requirements();
        if self.is_saved {
            requirements = requirements.merge(Requirements::ANY_GROUPING);
        }

        // The spread between the runs includes the error of multiplexing, so no slices are needed.
        Requirements {
            error_bars: false,
            command_usage: true,
            ..requirements
        }
    }
}

/// Whether all `commands` run in the same rounds.
fn take_turns(commands: &[ComparedCommand]) -> bool {
    commands
        .windows(2)
        .all(|pair| pair[0].job.setup == pair[1].job.setup)
}

/// A comparison of commands that is ready to run.
pub struct CompareRunner<'m> {
    config: RunnerConfig,
    commands: Vec<ComparedCommand>,
    baseline: Option<RunSetSink>,
    session: Session<'m>,
}

impl<'m> CompareRunner<'m> {
    /// Checks all that can be checked before anything runs, and opens a session. `counting` says
    /// what is counted; its jobs are made here.
    pub fn open(
        config: RunnerConfig,
        mut counting: Config,
        resolver: &mut Resolver<'m>,
    ) -> Result<Self> {
        let commands = config.typed.expand()?;
        config.check(&commands)?;

        let mut baseline = None;
        if let Some(path) = &config.baseline {
            baseline = Some(recordings::read(path, &config.criteria)?);
        }

        for command in &commands {
            let mut job = command.job.clone();
            job.launch.silent = !config.show_output;
            job.may_fail = config.criteria.ignore_failure;
            counting.jobs.push(job);
        }
        counting.repeated = true;

        let mut session = Session::open(counting, config.requirements(), resolver, Linux::new()?)?;
        session.set_provenance(&session::provenance(resolver, config.tags.clone()));

        let runner = Self {
            config,
            commands,
            baseline,
            session,
        };
        runner.check_limit_names()?;
        runner.check_baseline()?;
        Ok(runner)
    }

    /// Keeps `guard` from writing over the baseline, and the commands' programs and arguments.
    pub fn protect_inputs(&self, guard: &mut OutputGuard) {
        for command in &self.commands {
            guard.protect_command(&command.job.launch.argv);
        }
        if let Some(path) = &self.config.baseline {
            guard.protect(RecordingInput::location(path));
        }
    }

    /// Makes the runs and compares them. Also returns the signal that ended them early, if one did.
    ///
    /// The runs of the first command also go to `recorder`.
    pub fn run(mut self, recorder: &mut dyn Sink) -> Result<(Comparison, Option<i32>)> {
        let baseline = self.baseline.take();
        let criteria = &self.config.criteria;
        let contenders = self
            .commands
            .iter()
            .map(|command| command.contender.clone());
        let mut sinks: Vec<_> = contenders
            .map(|contender| criteria.sink(contender))
            .collect();

        let (first, others) = sinks.split_at_mut(1);
        let mut policy = ComparePolicy {
            runner: &self,
            order: RoundOrder::new(fastrand::Rng::new()),
            first: &mut Tee(recorder, &mut first[0]),
            others,
        };
        let mut bar = ProgressBar::new(!self.config.show_output);
        let interrupt = self
            .session
            .repeat(&mut policy, &mut |done, total| bar.update(done, total))?;
        drop(bar);

        let mut pairing = Pairing::Independent;
        if baseline.is_none() && take_turns(&self.commands) {
            pairing = Pairing::Rounds;

            // A signal may have ended the last round half way.
            let whole_rounds = sinks.iter().map(|sink| sink.runs.runs()).min();
            for sink in &mut sinks {
                sink.runs.truncate(whole_rounds.unwrap_or_default());
            }
        }

        let floor = self.memory_floor();
        if let Some(mut baseline) = baseline {
            baseline.runs.memory_floor = MEMORY_FLOOR_MARGIN * floor.unwrap_or(0.0);
            for sink in &mut sinks {
                sink.runs.memory_floor = baseline.runs.memory_floor;
            }
            sinks.insert(0, baseline);
        }

        let mut comparison = criteria.conclude(sinks, pairing)?;
        let caveats = self.caveats(&comparison, floor);
        comparison.add_notes(
            caveats
                .iter()
                .map(|text| Note::new(NoteCode::Comparison, text)),
        );
        Ok((comparison, interrupt))
    }

    /// Refuses a limit on a measure that the baseline lacks.
    fn check_baseline(&self) -> Result<()> {
        let Some(baseline) = &self.baseline else {
            return Ok(());
        };
        let measures = baseline.runs.measures().iter();
        let names: Vec<&str> = measures.map(|measure| &*measure.name).collect();

        for limit in &self.config.criteria.limits {
            if !names.iter().any(|name| limit.applies_to(name)) {
                let path = &baseline.runs.contender.name;
                let message = format!(
                    "there is a limit on `{}`, which {path} does not have",
                    limit.measure
                );
                return Err(Diagnostic::new(message).hint(format!("it has: {}", names.join(", "))));
            }
        }
        Ok(())
    }

    fn check_limit_names(&self) -> Result<()> {
        let plan = self.session.plan();
        let mut names = vec![WALL_TIME, PEAK_MEMORY];

        if !self.config.criteria.view.metrics_only {
            for series in &plan.series {
                names.push(&series.name);
                names.extend(series.parts.iter().map(|part| &*part.label));
            }
        }
        names.extend(plan.metrics.iter().map(|metric| &*metric.name));

        for limit in &self.config.criteria.limits {
            limit.check_name(&names)?;
        }
        Ok(())
    }

    /// Where the numbers are of something other than the reader may expect.
    fn caveats(&self, comparison: &Comparison, memory_floor: Option<f64>) -> Vec<String> {
        let commands = self.commands.iter();
        let mut caveats: Vec<String> = commands
            .filter_map(|command| self.unexpanded_pattern(&command.text))
            .collect();

        if self.config.baseline.is_some() {
            caveats.push(NOT_INTERLEAVED.to_owned());
        } else if !take_turns(&self.commands) {
            caveats.push("commands with different --setup are not interleaved, so a change may be the machine's and not the command's".to_owned());
        }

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
            && let Some(floor) = memory_floor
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
        if self.config.typed.use_shell {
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

        let program = Path::new(&self.commands[job].job.launch.argv[0]);
        if program.is_file() && RecordingInput::open(program).is_ok() {
            return error.hint("that is a recording: put -i before each");
        }
        error.hint_each(session::hint_for_local_file(&program.to_string_lossy()))
    }

    /// The error for a run that ended with `status`.
    fn run_failure(&self, job: usize, status: Status) -> Diagnostic {
        let command = &self.commands[job].text;
        let fate = match status {
            Status::Code(code) => format!("failed with status {code}"),
            Status::Signal(signal) => format!("was killed: {}", signal_name(signal)),
        };

        let mut error = Diagnostic::new(format!("`{}` {fate}", command.display()))
            .hint_each(self.unexpanded_pattern(command));
        if !self.config.show_output {
            error = error.hint("--show-output shows what it prints");
        }
        error.hint("if that is expected, add --ignore-failure")
    }
}

/// Steers the session's loop: a new order in each round, and a failed run ends the comparison.
struct ComparePolicy<'b, 'm> {
    runner: &'b CompareRunner<'m>,
    order: RoundOrder,
    /// The consumer of the first command's runs.
    first: &'b mut dyn Sink,
    /// Those of the other commands.
    others: &'b mut [RunSetSink],
}

impl RepeatPolicy for ComparePolicy<'_, '_> {
    fn rounds(&mut self, done: u64, elapsed: Duration) -> Option<u64> {
        self.runner.config.rounds.expected(done, elapsed)
    }

    fn order(&mut self, jobs: &mut [usize]) {
        self.order.arrange(jobs);
    }

    fn sink(&mut self, job: usize) -> &mut dyn Sink {
        match job.checked_sub(1) {
            None => self.first,
            Some(index) => &mut self.others[index],
        }
    }

    fn finished(&mut self, run: RunId, outcome: Result<Outcome>) -> Result<ControlFlow<()>> {
        let outcome = outcome.map_err(|error| self.runner.explain_exec_error(run.job, error))?;

        let has_failed = outcome.interrupt.is_none() && outcome.status() != Status::SUCCESS;
        if has_failed && !self.runner.config.criteria.ignore_failure {
            return Err(self.runner.run_failure(run.job, outcome.status()));
        }
        Ok(ControlFlow::Continue(()))
    }
}
