//! The one loop over runs: warm-ups first, then rounds in which each job runs once.
//!
//! A [`RepeatPolicy`] says how many rounds there are and what a failure means. [`Repeats`] is the
//! policy of `stat`; `compare` has its own.

use std::ops::ControlFlow;
use std::time::Duration;

use super::Session;
use super::config::{Config, Job};
use super::hooks;
use super::stdin::RepeatedStdin;
use super::system::System;
use crate::diag::Result;
use crate::stream::{Note, NoteCode, Outcome, Sink, Status};

/// Is told how often a command has run so far and, if that is known, how often it will in all.
///
/// It is called only between runs, so drawing a progress bar disturbs no measurement.
pub type OnProgress<'a> = &'a mut dyn FnMut(u64, Option<u64>);

/// One run among those of a session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunId {
    /// An index into [`Config::jobs`].
    pub job: usize,
    /// Counted from 0, for the warm-ups and again for the counted runs.
    pub round: u64,
    /// The run is not reported.
    pub is_warmup: bool,
}

/// Steers [`Session::repeat`].
pub trait RepeatPolicy {
    /// How many rounds there will be, as far as can be told once `done` of them have taken
    /// `elapsed`. `None` goes on until a signal comes.
    fn rounds(&mut self, done: u64, elapsed: Duration) -> Option<u64>;

    /// Arranges the jobs for the next round.
    fn order(&mut self, _jobs: &mut [usize]) {}

    /// The consumer of a job's counted runs.
    fn sink(&mut self, job: usize) -> &mut dyn Sink;

    /// Judges a run that has ended, or could not be made. A signal ends the loop in any case.
    fn finished(&mut self, run: RunId, outcome: Result<Outcome>) -> Result<ControlFlow<()>>;
}

/// Runs the loop. Returns the signal that ended it early, if one did.
pub(super) fn in_rounds<S: System>(
    session: &Session<S>,
    policy: &mut dyn RepeatPolicy,
    on_progress: OnProgress,
) -> Result<Option<i32>> {
    let all_jobs = &session.config.jobs;
    let is_one_run = all_jobs.len() == 1
        && policy
            .rounds(0, Duration::ZERO)
            .map(|rounds| executions(session, 1, rounds))
            == Some(1);
    let mut stdin = if !is_one_run && all_jobs.iter().any(Job::inherits_stdin) {
        RepeatedStdin::new()?
    } else {
        RepeatedStdin::Unchanged
    };

    // One setup may undo another, as two builds into one file do.
    let mut remaining: Vec<usize> = (0..all_jobs.len()).collect();
    while let Some(&first) = remaining.first() {
        let setup = all_jobs[first].setup.as_deref();
        if let Some(signal) = hooks::run_hook(&session.config, session.host(), "--setup", setup)? {
            return Ok(Some(signal));
        }

        let jobs = remaining.extract_if(.., |job| all_jobs[*job].setup.as_deref() == setup);
        let ending = take_turns(session, jobs.collect(), &mut stdin, policy, on_progress)?;
        if let ControlFlow::Break(signal) = ending {
            return Ok(signal);
        }
    }
    Ok(None)
}

/// How often a command is started in `rounds` of this many `jobs`, with their warm-ups and passes.
fn executions<S: System>(session: &Session<S>, jobs: usize, rounds: u64) -> u64 {
    let passes = session.planned.passes.as_ref();
    let passes = passes.map_or(1, |passes| passes.list.len()) as u64;

    jobs as u64 * (u64::from(session.config.warmups) + rounds * passes)
}

/// Makes the warm-ups and the rounds of `jobs`. Breaks if they end early, with the signal if one came.
fn take_turns<S: System>(
    session: &Session<S>,
    mut jobs: Vec<usize>,
    stdin: &mut RepeatedStdin,
    policy: &mut dyn RepeatPolicy,
    on_progress: OnProgress,
) -> Result<ControlFlow<Option<i32>>> {
    let job_count = jobs.len();
    let warmups = u64::from(session.config.warmups);
    let executions = |rounds: u64| executions(session, job_count, rounds);

    let mut done = 0;
    let total = policy.rounds(0, Duration::ZERO).map(executions);
    on_progress(done, total);

    for round in 0..warmups {
        for &job in &jobs {
            let outcome = session.warm_up(job, stdin);
            done += 1;
            on_progress(done, total);

            let run = RunId {
                job,
                round,
                is_warmup: true,
            };
            if let ControlFlow::Break(signal) = should_stop(policy, run, outcome)? {
                return Ok(ControlFlow::Break(signal));
            }
        }
    }

    let started = session.host().now();
    let mut elapsed = Duration::ZERO;
    for round in 0.. {
        let rounds = policy.rounds(round, elapsed);
        if rounds.is_some_and(|rounds| round >= rounds) {
            break;
        }

        policy.order(&mut jobs);
        for &job in &jobs {
            let outcome = session.count(job, stdin, policy.sink(job), &mut || {
                done += 1;
                on_progress(done, rounds.map(executions));
            });

            let run = RunId {
                job,
                round,
                is_warmup: false,
            };
            if let ControlFlow::Break(signal) = should_stop(policy, run, outcome)? {
                return Ok(ControlFlow::Break(signal));
            }
        }
        elapsed = session.host().now() - started;
    }
    Ok(ControlFlow::Continue(()))
}

/// Breaks if `run` was the last, with the signal that made it so.
fn should_stop(
    policy: &mut dyn RepeatPolicy,
    run: RunId,
    outcome: Result<Outcome>,
) -> Result<ControlFlow<Option<i32>>> {
    let interrupt = outcome.as_ref().ok().and_then(|outcome| outcome.interrupt);
    let verdict = policy.finished(run, outcome)?;

    Ok(if interrupt.is_some() || verdict.is_break() {
        ControlFlow::Break(interrupt)
    } else {
        ControlFlow::Continue(())
    })
}

/// The policy of `perf stat -r`: a fixed number of runs, which a failure does not end.
pub(super) struct Repeats<'a> {
    sink: &'a mut dyn Sink,
    /// 0 means until interrupted.
    runs: u32,
    has_warmups: bool,
    has_intervals: bool,
    status: Status,
    /// For each way of failing: the first run that did, and how many did in all.
    failures: Vec<(Status, RunId, u64)>,
}

impl<'a> Repeats<'a> {
    /// The policy for `runs` runs of `config`, all of which go to `sink`.
    pub fn new(config: &Config, runs: u32, sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            runs,
            has_warmups: config.warmups > 0,
            has_intervals: config.timing.interval.is_some(),
            status: Status::SUCCESS,
            failures: Vec::new(),
        }
    }

    /// Says which runs failed. Returns the status of the latest failure or signal.
    pub fn finish(self) -> Result<Status> {
        for &(status, first, count) in &self.failures {
            let kind = if first.is_warmup {
                "warm-up run"
            } else {
                "run"
            };
            let number = first.round + 1;
            let mut text = format!("{kind} {number} failed with status {}", status.code());
            if count > 1 {
                text += &format!(", and so did {} more", count - 1);
            }
            self.sink.note(&Note::new(NoteCode::RunFailed, text))?;
        }
        Ok(self.status)
    }

    fn add_failure(&mut self, run: RunId, status: Status) {
        let mut failures = self.failures.iter_mut();

        match failures
            .find(|(earlier, first, _)| (*earlier, first.is_warmup) == (status, run.is_warmup))
        {
            Some((_, _, count)) => *count += 1,
            None => self.failures.push((status, run, 1)),
        }
    }

    /// The status with which evstat ends, if a signal to it or to the command ended this run.
    fn status_after_signal(&self, outcome: &Outcome) -> Option<Status> {
        match (outcome.interrupt, outcome.status()) {
            // A command that handled the interrupt decides the status.
            (Some(libc::SIGINT), code @ Status::Code(_))
                if outcome.exit.is_some() && !self.has_intervals =>
            {
                Some(code)
            }
            (Some(signal), _) => Some(interrupted_by(signal)),
            (None, Status::Signal(_)) if outcome.timed_out => None,
            (None, killed @ Status::Signal(_)) => Some(Status::Code(killed.code())),
            (None, Status::Code(_)) => None,
        }
    }
}

impl RepeatPolicy for Repeats<'_> {
    fn rounds(&mut self, _done: u64, _elapsed: Duration) -> Option<u64> {
        (self.runs > 0).then_some(self.runs.into())
    }

    fn sink(&mut self, _job: usize) -> &mut dyn Sink {
        self.sink
    }

    fn finished(&mut self, run: RunId, outcome: Result<Outcome>) -> Result<ControlFlow<()>> {
        let outcome = outcome?;

        if let Some(status) = self.status_after_signal(&outcome) {
            self.status = status;
            return Ok(ControlFlow::Break(()));
        }
        if outcome.status() == Status::SUCCESS {
            return Ok(ControlFlow::Continue(()));
        }

        self.status = Status::Code(outcome.status().code());
        if !outcome.timed_out && (self.runs != 1 || self.has_warmups) {
            self.add_failure(run, self.status);
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// The status after `signal`: evstat dies by it, unless that would dump its core.
pub fn interrupted_by(signal: i32) -> Status {
    let status = Status::Signal(signal);

    if signal == libc::SIGQUIT {
        Status::Code(status.code())
    } else {
        status
    }
}
