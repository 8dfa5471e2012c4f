//! The one stream that every consumer reads: a manifest, snapshots of raw cumulative readings, and
//! an outcome, once for each run. It comes from live counters or from a recording.
//!
//! Recordings hold these types under their field names, so a rename needs a `serde(rename)`; the
//! fixture of each released version fails otherwise.

mod footprint;
mod manifest;
mod note;
pub mod recording;

use std::ops::ControlFlow;
use std::os::fd::RawFd;
use std::time::Duration;

pub use manifest::*;
pub use note::{Note, NoteCode, NoteKind};
use serde::{Deserialize, Serialize};

use crate::diag::Result;

/// A slot's totals since the run began. None but a gauge's value ever falls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reading {
    pub value: u64,
    /// Nanoseconds for which it should have counted.
    pub enabled: u64,
    /// Nanoseconds for which it had a counter.
    pub running: u64,
    /// Sweeps that found that it had missed something.
    pub gaps: u32,
    /// Sweeps that found that it had been switched off since the one before.
    pub pauses: u32,
}

impl Reading {
    pub fn plus(self, more: Self) -> Self {
        Self {
            value: self.value.saturating_add(more.value),
            enabled: self.enabled.saturating_add(more.enabled),
            running: self.running.saturating_add(more.running),
            gaps: self.gaps.saturating_add(more.gaps),
            pauses: self.pauses.saturating_add(more.pauses),
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            value: self.value.saturating_sub(earlier.value),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
            gaps: self.gaps.saturating_sub(earlier.gaps),
            pauses: self.pauses.saturating_sub(earlier.pauses),
        }
    }
}

/// One sweep over all counters. The run begins with every figure at zero.
#[derive(Debug, Default, PartialEq)]
pub struct Snapshot {
    pub kind: SnapshotKind,
    /// From the run's beginning to the sweep's.
    pub time: Duration,
    /// For how much of that time counting was on.
    pub counting: Duration,
    /// In the order of the manifest's slots.
    pub readings: Vec<Reading>,
}

impl Snapshot {
    /// Becomes a copy of `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        (self.kind, self.time, self.counting) = (other.kind, other.time, other.counting);
        self.readings.clone_from(&other.readings);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SnapshotKind {
    /// The end of an interval or of the run.
    #[default]
    Tick,
    /// A look between ticks, from which multiplexed counts get their error bars.
    Slice,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub elapsed: Duration,
    /// `None` if there was no command.
    pub exit: Option<Exit>,
    /// The signal that asked evstat to stop.
    pub interrupt: Option<i32>,
    /// evstat ended the run itself, as `--timeout` asks.
    pub stopped: bool,
    /// The command ran on after the last interval, so its own figures cover more than the counts and `elapsed`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlasted: bool,
    /// Its recording ends before it did.
    #[serde(skip)]
    pub cut_off: bool,
}

impl Outcome {
    /// The command's, unless it ended because evstat told it to.
    pub fn status(&self) -> Status {
        self.exit
            .filter(|_| !self.stopped)
            .map_or(Status::SUCCESS, |exit| exit.status)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub status: Status,
    pub user: Duration,
    pub system: Duration,
    pub peak_bytes: u64,
    /// Feeds a note, which a recording keeps as text.
    #[serde(skip)]
    pub switches: Switches,
}

/// The context switches in the kernel's accounting of a command, which any user may read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Switches {
    pub waits: u64,
    pub preemptions: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Code(u8),
    Signal(i32),
}

impl Status {
    pub const SUCCESS: Self = Self::Code(0);

    /// As a shell reports it.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => (signal as u8).wrapping_add(128),
        }
    }
}

/// The command's word that it is entering or leaving a region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub edge: Edge,
    pub region: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    Begin,
    End,
}

/// A consumer of the stream. It ignores what it has no method for.
pub trait Sink {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.revise(manifest)
    }

    /// CPUs or cgroups have come or gone.
    fn revise(&mut self, _: &Manifest) -> Result<()> {
        Ok(())
    }

    fn snapshot(&mut self, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    fn note(&mut self, _: &Note) -> Result<()> {
        Ok(())
    }

    fn end(&mut self, _: &Outcome) -> Result<()> {
        Ok(())
    }

    /// The counters as they stood at a mark. That is neither a tick nor a slice.
    fn mark(&mut self, _: &Mark, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    /// A descriptor on which an interactive consumer gets its input.
    fn input(&self) -> Option<RawFd> {
        None
    }

    /// Its input is ready, or the terminal changed size. Breaking ends the run.
    fn attend(&mut self) -> Result<ControlFlow<()>> {
        Ok(ControlFlow::Continue(()))
    }

    /// Asked after [`Self::attend`]: whether it wants a slice now, without waiting for a tick.
    fn wants_reading(&self) -> bool {
        false
    }

    /// Without error bars, multiplexed counters need no slices.
    fn shows_error_bars(&self) -> bool {
        true
    }
}

/// Takes the stream of a run that nobody wants reported.
pub struct Discard;

impl Sink for Discard {}

/// Passes the stream to two consumers, the first one first.
pub struct Tee<'a>(pub &'a mut dyn Sink, pub &'a mut dyn Sink);

impl Sink for Tee<'_> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.0.begin(manifest).and_then(|()| self.1.begin(manifest))
    }

    fn revise(&mut self, manifest: &Manifest) -> Result<()> {
        self.0
            .revise(manifest)
            .and_then(|()| self.1.revise(manifest))
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.0
            .snapshot(snapshot)
            .and_then(|()| self.1.snapshot(snapshot))
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.0.note(note).and_then(|()| self.1.note(note))
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.0.end(outcome).and_then(|()| self.1.end(outcome))
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.0
            .mark(mark, snapshot)
            .and_then(|()| self.1.mark(mark, snapshot))
    }

    fn input(&self) -> Option<RawFd> {
        self.0.input().or(self.1.input())
    }

    fn attend(&mut self) -> Result<ControlFlow<()>> {
        if self.0.input().is_some() {
            self.0.attend()
        } else {
            self.1.attend()
        }
    }

    fn wants_reading(&self) -> bool {
        self.0.wants_reading() || self.1.wants_reading()
    }

    fn shows_error_bars(&self) -> bool {
        self.0.shows_error_bars() || self.1.shows_error_bars()
    }
}
