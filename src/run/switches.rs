//! Enables and disables counting during a run: at the times of `-D`, and on the commands of
//! `--control`.

use std::os::fd::RawFd;
use std::time::Duration;

use super::control::{Control, ControlCommand};
use super::producer::Producer;
use super::timers::{Delay, DelayEdge, DelayEdges};
use crate::diag::Result;
use crate::source::ReadReason;
use crate::stream::{GapCause, NoteCode};

/// What may still enable or disable counting.
pub(super) struct Switches<'a> {
    delay: &'a Delay,
    edges: DelayEdges,
    /// Until the client closes it.
    control: Option<&'a Control>,
}

impl<'a> Switches<'a> {
    pub fn new(delay: &'a Delay, control: Option<&'a Control>) -> Self {
        Self {
            delay,
            edges: DelayEdges::default(),
            control,
        }
    }

    /// Begins to time `-D`, for a command that starts at `now`.
    pub fn start(&mut self, now: Duration) {
        self.edges = DelayEdges::new(self.delay, now);
    }

    /// The descriptor for which [`Self::on_control`] is to be called.
    pub fn descriptor(&self) -> Option<RawFd> {
        self.control.map(Control::descriptor)
    }

    /// When [`Self::on_time`] next has work to do.
    pub fn deadline(&self) -> Option<Duration> {
        self.edges.deadline()
    }

    /// Carries out the edges of `-D` that are due.
    pub fn on_time(&mut self, now: Duration, producer: &mut Producer) -> Result<()> {
        while let Some(edge) = self.edges.take_due(now) {
            mark_if_missed(edge, now, producer);
            producer.set_enabled(edge.enables, None)?;

            if matches!(self.delay, Delay::After(_)) {
                producer.clock.restart();
            }
        }
        Ok(())
    }

    /// Carries out the commands that have come. As in perf, each switch also ends the interval, if
    /// the run `has_intervals`.
    pub fn on_control(&mut self, producer: &mut Producer, has_intervals: bool) -> Result<()> {
        let Some(control) = self.control else {
            return Ok(());
        };
        let Some(commands) = control.receive() else {
            self.control = None;
            return Ok(());
        };

        for command in commands {
            match command {
                ControlCommand::SetEnabled { enabled, event } => {
                    producer.set_enabled(enabled, event.as_deref())?;
                    control.acknowledge();
                    if has_intervals {
                        producer.read_and_send(ReadReason::Tick)?;
                    }
                }
                ControlCommand::Ping => control.acknowledge(),
                ControlCommand::Unknown(line) => {
                    let text = format!("--control: unknown command `{line}`");
                    producer.note(NoteCode::ControlError, text);
                }
            }
        }
        Ok(())
    }

    /// Before the last read, accounts for the edges that were due and never carried out.
    pub fn finish(&mut self, now: Duration, producer: &mut Producer) {
        while let Some(edge) = self.edges.take_due(now) {
            mark_if_missed(edge, now, producer);
        }
    }
}

/// Marks every row if we get to an edge of `-D` too late, as we do after being stopped.
fn mark_if_missed(edge: DelayEdge, now: Duration, producer: &mut Producer) {
    if !edge.is_missed(now) {
        return;
    }

    let state = &mut producer.sources.state;
    state.add_gap_everywhere(GapCause::WindowMissed);

    let text = "evstat did not get to run when -D was due, so the counts are of another time";
    producer.note(NoteCode::WindowMissed, text);
}
