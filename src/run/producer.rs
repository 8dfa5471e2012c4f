//! Reads the sources of a run and sends the stream to its sink.
//!
//! The event loop decides when. This file keeps the order that consumers rely on: the changes of
//! slots and the readings of threads in regions come before the snapshot or mark that needs them.

use std::fmt::Display;
use std::os::fd::RawFd;
use std::time::Duration;

use super::marks::{MarkingThreads, WrittenMark};
use super::timers::RunClock;
use crate::diag::Result;
use crate::source::{EnableRequest, ReadReason, ReadRequest, RunStart, SourceList};
use crate::stream::{Edge, Mark, Note, NoteCode, Sink, SnapshotKind};
use crate::sys::Host;

/// Everything that counts in a run, with the run's clock and the sink.
pub(super) struct Producer<'a> {
    host: &'a dyn Host,
    pub sink: &'a mut dyn Sink,
    pub sources: SourceList<'a>,
    pub marking_threads: MarkingThreads<'a>,
    pub clock: RunClock,
    /// The stream cannot be sent. Only the command is still served.
    pub has_failed: bool,
    last_read_end: Duration,
}

impl<'a> Producer<'a> {
    pub fn new(
        host: &'a dyn Host,
        sink: &'a mut dyn Sink,
        sources: SourceList<'a>,
        marking_threads: MarkingThreads<'a>,
    ) -> Self {
        Self {
            host,
            sink,
            sources,
            marking_threads,
            clock: RunClock::default(),
            has_failed: false,
            last_read_end: Duration::ZERO,
        }
    }

    /// Sends the manifest, and the notes that belong before the command's output.
    pub fn begin(&mut self) -> Result<()> {
        self.sources.state.table.begin(self.sink)?;

        if !self.is_enabled() {
            self.sources.state.note(Note::switch(false));
        }

        // The other notes would only distract from a command that cannot be run.
        self.sources
            .send_notes(self.sink, |note| !note.follows_report())
    }

    /// Starts the run's clock and the timers of the sources.
    pub fn start_clock(&mut self, start: &RunStart) {
        self.clock = RunClock::new(start.now, self.is_enabled());
        self.last_read_end = start.now;
        self.sources.set_timers(start);
    }

    /// The descriptor on which the sink gets input, if it is interactive.
    pub fn sink_descriptor(&mut self) -> Option<RawFd> {
        Some(self.sink.interactive()?.descriptor())
    }

    /// Whether any event is counting.
    pub fn is_enabled(&self) -> bool {
        self.sources.state.is_enabled
    }

    /// Enables or disables all events or the one `event`, for the run and for the threads in regions.
    pub fn set_enabled(&mut self, enabled: bool, event: Option<&str>) -> Result<()> {
        let request = EnableRequest { enabled, event };
        self.sources.set_enabled(&request);
        self.marking_threads.set_enabled(&request);
        self.clock.set_enabled(self.host.now(), self.is_enabled());

        self.send_changes_and_notes()
    }

    /// When the last read ended, on the host's clock. Before the first, when the run began.
    pub fn last_read_end(&self) -> Duration {
        self.last_read_end
    }

    /// How long the run had lasted at the last read.
    pub fn elapsed_at_last_read(&self) -> Duration {
        self.sources.state.table.snapshot().time
    }

    /// Reads every source into the slot table.
    pub fn read(&mut self, reason: ReadReason) {
        self.sources.prepare_read(reason, self.host.now());

        let now = self.host.now();
        let time_enabled = self.clock.time_enabled(now);
        self.sources.read(&ReadRequest {
            reason,
            since_last_read: now - self.last_read_end,
            time_enabled,
        });
        self.last_read_end = self.host.now();

        let kind = match reason {
            ReadReason::Tick | ReadReason::LastTick | ReadReason::End => SnapshotKind::Tick,
            ReadReason::Slice | ReadReason::RegionBegin | ReadReason::RegionEnd => {
                SnapshotKind::Slice
            }
        };
        let table = &mut self.sources.state.table;
        table.set_time(kind, self.clock.elapsed(now), time_enabled);
    }

    /// Reads what a mark covers. Returns `None` if it names a thread that does not exist.
    pub fn read_for_mark(&mut self, WrittenMark { mut mark, claim }: WrittenMark) -> Option<Mark> {
        let reason = match mark.edge {
            Edge::Begin => ReadReason::RegionBegin,
            _ => ReadReason::RegionEnd,
        };
        let Some(claim) = claim else {
            self.read(reason);
            return Some(mark);
        };

        let (threads, state) = (&mut self.marking_threads, &mut self.sources.state);
        let needs_run_slots = threads.admit(claim, &mark, self.host.now(), state)?;
        if needs_run_slots {
            self.read(reason);
        } else {
            let now = self.host.now();
            let (time, counting) = (self.clock.elapsed(now), self.clock.time_enabled(now));
            state.table.set_time(SnapshotKind::Slice, time, counting);
        }

        let counting = self.sources.state.table.snapshot().counting;
        mark.thread = self.marking_threads.read(claim, counting);
        Some(mark)
    }

    /// Reads every source, and sends the snapshot.
    pub fn read_and_send(&mut self, reason: ReadReason) -> Result<()> {
        self.read(reason);
        self.send_last_read()
    }

    /// Sends the snapshot that was last read, with the regions brought up to it.
    pub fn send_last_read(&mut self) -> Result<()> {
        self.send_threads_in_regions()?;
        self.sources.state.table.send_snapshot(self.sink)
    }

    /// Sends the last snapshot of the run. If the run `has_regions`, a mark first ends those that
    /// the command has left open.
    pub fn send_final_read(&mut self, has_regions: bool) -> Result<()> {
        if has_regions {
            self.send_threads_in_regions()?;
            self.send_mark(&Mark {
                edge: Edge::Exit,
                region: String::new(),
                thread: None,
            })?;
        }
        self.sources.state.table.send_snapshot(self.sink)
    }

    /// Sends `mark` with the snapshot that was last read.
    pub fn send_mark(&mut self, mark: &Mark) -> Result<()> {
        let table = &mut self.sources.state.table;
        table.send_changes(self.sink)?;
        self.sink.mark(mark, table.snapshot())
    }

    /// Sends fresh readings of the threads that are in regions.
    pub fn send_threads_in_regions(&mut self) -> Result<()> {
        let counting = self.sources.state.table.snapshot().counting;
        for mark in self.marking_threads.read_those_inside(counting) {
            self.send_mark(&mark)?;
        }
        Ok(())
    }

    /// Sends the changes of slots and the notes that have come up.
    pub fn send_changes_and_notes(&mut self) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        self.sources.state.table.send_changes(self.sink)?;
        self.send_notes()
    }

    /// Sends the notes that are queued.
    pub fn send_notes(&mut self) -> Result<()> {
        self.sources.send_notes(self.sink, |_| true)
    }

    /// Queues a note, unless it has been made before in this run.
    pub fn note(&mut self, code: NoteCode, text: impl Display) {
        self.sources.state.note(Note::new(code, text));
    }
}
