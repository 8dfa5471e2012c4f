//! The loop of a run: sleeps until something happens or is due, and deals with it. A step that
//! returns `Break` ends the run.

use std::ops::ControlFlow::{self, Break, Continue};
use std::os::fd::RawFd;
use std::time::Duration;

use super::Run;
use super::control::Control;
use super::marks::Marks;
use super::timetable::{Delay, Switch, Ticker};
use super::workload::{self, Attached, Command, GRACE};
use crate::diag::Result;
use crate::source::Look;
use crate::stream::{InputResponse, Note, NoteCode, SnapshotKind};
use crate::sys::Wake;

fn end_if(is_over: bool) -> ControlFlow<()> {
    if is_over { Break(()) } else { Continue(()) }
}

impl Run<'_, '_> {
    /// Returns the time of the end.
    pub(super) fn wait_for_end(&mut self) -> Result<Duration> {
        let (mut descriptors, mut now) = (Vec::with_capacity(5), self.clock.origin);
        loop {
            descriptors.clear();
            descriptors.extend(self.inputs().into_iter().flatten());
            let wake = self.host.wait(self.deadline(now), &descriptors)?;
            now = self.host.now();
            if self.react(wake)?.is_break() || self.keep_time(now)?.is_break() {
                return Ok(self.host.now());
            }
        }
    }

    fn inputs(&mut self) -> [Option<RawFd>; 5] {
        [
            // First, so that it is known to any reading that the others ask for.
            self.counters.news().filter(|_| self.due.upkeep.is_some()),
            self.control.map(Control::descriptor),
            self.sink.interactive().map(|sink| sink.descriptor()),
            self.attached.as_ref().and_then(Attached::descriptor),
            self.marks.as_ref().and_then(Marks::descriptor),
        ]
    }

    fn deadline(&self, now: Duration) -> Option<Duration> {
        let marks = self.marks.as_ref().and_then(Marks::deadline);
        let next_look = self
            .attached
            .as_ref()
            .and_then(|tasks| tasks.next_look(now));
        [self.due.earliest(), marks, next_look]
            .into_iter()
            .flatten()
            .min()
    }

    fn react(&mut self, wake: Wake) -> Result<ControlFlow<()>> {
        match wake {
            Wake::ChildEnded(exit) => {
                self.command = Command::Ended(exit);
                return Ok(Break(()));
            }
            Wake::Signal {
                number,
                from_terminal,
            } => {
                self.outcome.interrupt = Some(number);
                return Ok(self.stop_command(number, from_terminal));
            }
            Wake::Readable(ready) if self.counters.news() == Some(ready) => {
                if self.counters.take_news() {
                    self.upkeep(Look::News)?;
                }
            }
            Wake::Readable(ready)
                if self
                    .control
                    .is_some_and(|control| control.descriptor() == ready) =>
            {
                self.obey()?
            }
            Wake::Readable(ready)
                if self.marks.as_ref().and_then(Marks::descriptor) == Some(ready) =>
            {
                self.take_marks()?
            }
            Wake::Readable(ready)
                if self.sink.interactive().map(|sink| sink.descriptor()) != Some(ready) => {}
            Wake::Readable(_) | Wake::TerminalChanged => {
                let response = match self.sink.interactive() {
                    Some(sink) => sink.on_input()?,
                    None => InputResponse::Continue,
                };
                if response == InputResponse::Stop {
                    self.outcome.stopped = true;
                    return Ok(self.stop_command(libc::SIGTERM, false));
                }
                if response == InputResponse::ReadNow {
                    self.report(SnapshotKind::Slice)?;
                }
            }
            Wake::Deadline => {}
        }
        let have_ended = self
            .attached
            .as_mut()
            .is_some_and(|tasks| tasks.have_ended(self.bench.machine, wake));
        if have_ended {
            self.sink.note(&Note::new(
                NoteCode::TargetEnded,
                "what was watched has ended",
            ))?;
        }
        Ok(end_if(have_ended))
    }

    /// The run goes on while there is a command to wait for.
    fn stop_command(&mut self, signal: i32, from_terminal: bool) -> ControlFlow<()> {
        if self.command == Command::Running {
            self.due.kill = self
                .due
                .kill
                .or(workload::relay(self.host, signal, from_terminal));
        }
        end_if(self.command != Command::Running)
    }

    /// Does what is due.
    fn keep_time(&mut self, now: Duration) -> Result<ControlFlow<()>> {
        self.make_due_switches(now)?;
        if self
            .marks
            .as_ref()
            .and_then(Marks::deadline)
            .is_some_and(|at| at <= now)
        {
            self.take_marks()?;
        }
        let strikes = |metronome: &mut Option<Ticker>| {
            metronome
                .as_mut()
                .is_some_and(|metronome| metronome.strikes(now))
        };
        let (tick, slice) = (strikes(&mut self.due.ticks), strikes(&mut self.due.slices));
        if tick {
            self.tick()?;
        } else if slice {
            self.slice()?;
        }
        if strikes(&mut self.due.upkeep) {
            self.upkeep(Look::Round)?;
        }
        if strikes(&mut self.due.task_times) {
            self.counters.look_at_times();
            self.due.task_times.iter_mut().for_each(Ticker::slow_down);
        }
        self.pass_notes()?;
        if self.due.kill.take_if(|at| *at <= now).is_some() {
            self.sink.note(&Note::new(
                NoteCode::CommandKilled,
                format!("the command did not end within {GRACE:?} of being asked, and was killed"),
            ))?;
            self.host.signal_child(libc::SIGKILL);
        }
        if self.due.timeout.take_if(|at| *at <= now).is_some() {
            self.outcome.stopped = true;
            return Ok(self.stop_command(libc::SIGTERM, false));
        }
        Ok(end_if(
            self.ticks_left == Some(0) && self.command != Command::Running,
        ))
    }

    fn make_due_switches(&mut self, now: Duration) -> Result<()> {
        while let Some(&Switch { on, .. }) =
            self.due.switches.front().filter(|switch| switch.at <= now)
        {
            self.due.switches.pop_front();
            self.switch(on, None)?;
            if matches!(self.settings.delay, Delay::After(_)) {
                self.clock.origin = self.clock.on_since.unwrap_or(now);
            }
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        self.report(SnapshotKind::Tick)?;
        self.ticks_left = self.ticks_left.map(|left| left - 1);
        if self.ticks_left == Some(0) {
            (self.due.ticks, self.due.slices, self.due.upkeep) = (None, None, None);
            (self.outcome.elapsed, self.outcome.outlasted) =
                (self.snapshot.time, self.command == Command::Running);
            if self.outcome.outlasted {
                self.sink.note(&Note::new(
                    NoteCode::WaitingForCommand,
                    "the last interval is printed; waiting for the command to end",
                ))?;
            }
        }
        Ok(())
    }

    fn slice(&mut self) -> Result<()> {
        self.report(SnapshotKind::Slice)?;
        // Groups that have all been counting since they began fit together.
        let readings = &self.snapshot.readings;
        let has_begun = readings
            .iter()
            .zip(
                self.counters
                    .table
                    .manifest()
                    .slots
                    .iter()
                    .map(|(_, slot)| slot),
            )
            .any(|(reading, slot)| {
                reading.enabled > 0 && self.bench.plan.event(slot.event).tool().is_none()
            });
        if has_begun
            && readings
                .iter()
                .all(|reading| reading.running >= reading.enabled)
        {
            self.due.slices = None;
        }
        if let (Some(slices), None) = (&mut self.due.slices, self.settings.interval) {
            slices.slow_down();
        }
        Ok(())
    }
}
