//! Serves the marks of `--regions`: for each line it reads the counters, replies to the command,
//! and then sends the mark.

use std::os::fd::RawFd;
use std::time::Duration;

use super::marks::{MarkChannel, ReceivedLine};
use super::producer::Producer;
use crate::diag::Result;
use crate::machine::Machine;
use crate::stream::Edge;
use crate::sys::Host;

/// The channel of marks, with what it takes to receive from it.
pub(super) struct MarkServer<'a> {
    pub channel: MarkChannel,
    host: &'a dyn Host,
    machine: &'a Machine,
}

impl<'a> MarkServer<'a> {
    pub fn open(host: &'a dyn Host, machine: &'a Machine) -> Result<Self> {
        Ok(Self {
            channel: MarkChannel::open()?,
            host,
            machine,
        })
    }

    /// Whether there is work to do at `now` even if nothing has been written.
    pub fn is_due(&self, now: Duration) -> bool {
        self.channel.deadline().is_some_and(|at| at <= now)
    }

    /// Serves the lines that have come on the descriptor `ready`, or without one those that are due.
    ///
    /// Every line gets its reply, also if the run no longer `is_reading` or the sink fails.
    pub fn serve(
        &mut self,
        ready: Option<RawFd>,
        producer: &mut Producer,
        is_reading: bool,
    ) -> Result<()> {
        let mut result = Ok(());
        for line in self.channel.receive(ready, self.host.now(), self.machine) {
            if is_reading && result.is_ok() {
                result = self.serve_line(line, producer);
            } else {
                self.channel.reply(&line, false);
            }
        }
        result
    }

    fn serve_line(&mut self, mut line: ReceivedLine, producer: &mut Producer) -> Result<()> {
        let written = line.mark.take();
        let claim = written.as_ref().and_then(|written| written.claim);
        let Some(mark) = written.and_then(|written| producer.read_for_mark(written)) else {
            self.channel.reply(&line, false);
            return Ok(());
        };

        // The reply follows the read at once, so that the command does not wait for the sink.
        let wants_empty_region = mark.edge == Edge::End
            && producer.is_enabled()
            && claim.is_some_and(|claim| producer.marking_threads.wants_empty_region(claim));
        self.channel.reply(&line, wants_empty_region);

        if claim.is_none() {
            producer.send_threads_in_regions()?;
        }
        producer.send_mark(&mark)
    }

    /// Serves the marks whose replies the command did not wait for, and notes its mistakes.
    pub fn close(mut self, producer: &mut Producer, is_reading: bool) -> Result<()> {
        self.channel.shut_down(self.machine);
        while let Some(descriptor) = self.first_descriptor() {
            self.serve(Some(descriptor), producer, is_reading)?;
        }

        for note in self.channel.into_notes() {
            producer.sources.state.note(note);
        }
        Ok(())
    }

    fn first_descriptor(&self) -> Option<RawFd> {
        self.channel.descriptors().next()
    }
}
