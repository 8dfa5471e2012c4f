//! What a run does when it is spoken to: by a `--control` client, or by a command that marks regions.

use std::time::Duration;

use super::Run;
use super::control::Order;
use super::marks::{Line, Marks};
use crate::diag::Result;
use crate::source::Look;
use crate::stream::{Edge, Note, NoteCode, SnapshotKind};

impl Run<'_, '_> {
    pub(super) fn switch(&mut self, on: bool, event: Option<&str>) -> Result<()> {
        let known = self.counters.switch(on, event);
        self.clock.switch(self.host.now(), self.counters.is_on());
        // Any later, a CPU that left while counting was on could not be told from one that left since.
        if !on && self.due.upkeep.is_some() {
            self.upkeep(Look::Glance)?;
        }
        match event {
            None => self.sink.note(&Note::switch(on)),
            Some(event) if !known => self.sink.note(&Note::new(
                NoteCode::ControlError,
                format!("--control: no event is called `{event}`"),
            )),
            Some(_) => Ok(()),
        }
    }

    pub(super) fn obey(&mut self) -> Result<()> {
        let Some((control, orders)) = self
            .control
            .and_then(|control| Some((control, control.receive()?)))
        else {
            self.control = None;
            return Ok(());
        };
        for order in orders {
            match order {
                Order::Switch { on, event } => {
                    self.switch(on, event.as_deref())?;
                    control.acknowledge();
                    if self.due.ticks.is_some() {
                        self.report(SnapshotKind::Tick)?;
                    }
                }
                Order::Ping => control.acknowledge(),
                Order::Unknown(line) => self.sink.note(&Note::new(
                    NoteCode::ControlError,
                    format!("--control: unknown command `{line}`"),
                ))?,
            }
        }
        Ok(())
    }

    /// The answer follows the sweep at once, so that the command waits for nothing else.
    pub(super) fn take_marks(&mut self) -> Result<()> {
        let Some(mut marks) = self.marks.take() else {
            return Ok(());
        };
        for Line(mark) in marks.receive(self.host.now()) {
            let mark = mark.filter(|_| self.ticks_left != Some(0));
            if let Some(mark) = &mark {
                self.catch_up()?;
                if mark.edge == Edge::Begin && self.exit().is_none() {
                    self.counters.read_times_ahead();
                }
                self.sweep(SnapshotKind::Slice, self.host.now());
            }
            marks.answer();
            mark.map_or(Ok(()), |mark| self.sink.mark(&mark, &self.snapshot))?;
        }
        self.marks = Some(marks);
        Ok(())
    }

    /// Takes those that the command did not wait for. Returns the time of their end, if there is a channel.
    pub(super) fn take_last_marks(&mut self) -> Result<Option<Duration>> {
        self.marks.iter_mut().for_each(Marks::seal);
        while self.marks.as_ref().and_then(Marks::descriptor).is_some() {
            self.take_marks()?;
        }
        let Some(marks) = self.marks.take() else {
            return Ok(None);
        };
        self.counters.notes.extend(marks.into_notes());
        Ok(Some(self.host.now()))
    }
}
