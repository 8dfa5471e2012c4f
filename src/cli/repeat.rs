//! Makes the runs of one `stat` command line, warm-ups first, and settles the exit status.

use super::progress::Progress;
use super::session::Session;
use super::stat::Args;
use crate::diag::Result;
use crate::plan::Passes;
use crate::run::{self, Settings};
use crate::stream::{Discard, Note, NoteCode, Outcome, Sink, Status};

pub struct Job<'a> {
    pub args: &'a Args,
    pub session: &'a Session,
    /// With `--no-multiplex`.
    pub passes: Option<&'a Passes>,
    pub settings: &'a Settings,
}

impl Job<'_> {
    pub fn run(&self, sink: &mut dyn Sink) -> Result<Status> {
        let warmups = u64::from(self.args.repeating.warmup.unwrap_or(0));
        let repeats = u64::from(self.args.repeating.repeat.unwrap_or(1));
        let (progress, mut status) = (self.progress(warmups, repeats), Status::SUCCESS);
        for number in (1..).take_while(|&number| repeats == 0 || number <= warmups + repeats) {
            let is_warmup = number <= warmups;
            let outcome = if is_warmup {
                self.warm_up(&progress)
            } else {
                self.count(&progress, sink)
            }?;
            if let Some(ending) = self.ending(&outcome) {
                return Ok(ending);
            }
            if outcome.status() == Status::SUCCESS {
                continue;
            }
            status = outcome.status();
            if repeats != 1 || warmups > 0 {
                let (kind, number) = if is_warmup {
                    ("warm-up run", number)
                } else {
                    ("run", number - warmups)
                };
                sink.note(&Note::new(
                    NoteCode::RunFailed,
                    format!("{kind} {number} failed with status {}", status.code()),
                ))?;
            }
        }
        Ok(status)
    }

    fn progress(&self, warmups: u64, repeats: u64) -> Progress {
        let counted = repeats * self.passes.map_or(1, |passes| passes.list.len() as u64);
        let is_silent =
            self.args.printing.quiet || self.settings.interval.is_some() || counted <= 1;
        Progress::new("run", if is_silent { 0 } else { warmups + counted })
    }

    fn warm_up(&self, progress: &Progress) -> Result<Outcome> {
        self.step(progress, || match self.settings.attends_to_command() {
            true => self.session.run(self.settings, &mut Discard),
            false => run::uncounted(&self.session.linux, &self.settings.launch),
        })
    }

    fn count(&self, progress: &Progress, sink: &mut dyn Sink) -> Result<Outcome> {
        match self.passes {
            None => self.step(progress, || self.session.run(self.settings, sink)),
            Some(passes) => run::in_passes(passes, sink, |plan, sink| {
                self.step(progress, || {
                    self.session.run_plan(plan, self.settings, sink)
                })
            }),
        }
    }

    fn step(&self, progress: &Progress, body: impl FnOnce() -> Result<Outcome>) -> Result<Outcome> {
        self.session
            .with_hooks(&self.args.repeating, body)
            .inspect(|_| progress.step())
    }

    /// How evstat ends, if a signal has made this run the last.
    fn ending(&self, outcome: &Outcome) -> Option<Status> {
        match (outcome.interrupt, outcome.status()) {
            // A command that handled the interrupt has the last word.
            (Some(libc::SIGINT), code @ Status::Code(_))
                if outcome.exit.is_some() && self.settings.interval.is_none() =>
            {
                Some(code)
            }
            (Some(signal), _) => Some(interrupted_by(signal)),
            (None, killed @ Status::Signal(_)) => Some(Status::Code(killed.code())),
            (None, Status::Code(_)) => None,
        }
    }
}

/// evstat dies by the signal that stopped it, unless that would dump its core.
pub fn interrupted_by(signal: i32) -> Status {
    let status = Status::Signal(signal);
    if signal == libc::SIGQUIT {
        Status::Code(status.code())
    } else {
        status
    }
}
