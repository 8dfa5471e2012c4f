//! The consumer's end of the stream.

use std::os::fd::RawFd;

use super::manifest::Manifest;
use super::mark::Mark;
use super::note::Note;
use super::outcome::Outcome;
use super::reading::Snapshot;
use super::slots::Change;
use crate::diag::Result;

/// A consumer of the stream. It ignores what it has no method for.
pub trait Sink {
    /// A run begins. The manifest holds the slots that it begins with.
    fn begin(&mut self, _: &Manifest) -> Result<()> {
        Ok(())
    }

    /// The command's exec has succeeded, or without a command, counting has begun.
    fn started(&mut self) -> Result<()> {
        Ok(())
    }

    /// A slot was added or retired, or a CPU or thread was described.
    fn change(&mut self, _: &Change) -> Result<()> {
        Ok(())
    }

    /// The live slots were read.
    fn snapshot(&mut self, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    /// The command entered or left a region. The snapshot is of that moment, and counts as
    /// neither a tick nor a slice. Its readings are older for events that the mark has readings of.
    fn mark(&mut self, _: &Mark, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    /// There is something to say. It may come outside a run.
    fn note(&mut self, _: &Note) -> Result<()> {
        Ok(())
    }

    /// The run has ended.
    fn end(&mut self, _: &Outcome) -> Result<()> {
        Ok(())
    }

    /// The part of it that takes input during a run, if it has one.
    fn interactive(&mut self) -> Option<&mut dyn Interactive> {
        None
    }
}

/// A consumer that also waits for input of its own, such as keys or scrapes. The run's one poll
/// loop waits for it.
pub trait Interactive {
    /// A descriptor that is readable when [`Self::on_input`] has work.
    fn descriptor(&self) -> RawFd;

    /// Called when the descriptor is readable, or when the terminal has changed size.
    fn on_input(&mut self) -> Result<InputResponse>;
}

/// What an [`Interactive`] consumer wants of the run after its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputResponse {
    Continue,
    /// A slice at once, without waiting for the next tick.
    ReadNow,
    Stop,
}

/// A consumer that keeps nothing, for a warm-up run.
pub struct Discard;

impl Sink for Discard {}

/// A consumer that passes the stream to two others, the first one first.
pub struct Tee<'a>(pub &'a mut dyn Sink, pub &'a mut dyn Sink);

impl Sink for Tee<'_> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.0.begin(manifest)?;
        self.1.begin(manifest)
    }

    fn started(&mut self) -> Result<()> {
        self.0.started()?;
        self.1.started()
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        self.0.change(change)?;
        self.1.change(change)
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.0.snapshot(snapshot)?;
        self.1.snapshot(snapshot)
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.0.mark(mark, snapshot)?;
        self.1.mark(mark, snapshot)
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.0.note(note)?;
        self.1.note(note)
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.0.end(outcome)?;
        self.1.end(outcome)
    }

    fn interactive(&mut self) -> Option<&mut dyn Interactive> {
        self.0.interactive().or(self.1.interactive())
    }
}
