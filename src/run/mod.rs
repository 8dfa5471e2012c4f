//! One run, from opening the sources to the last snapshot, as the stream that a [`Sink`] is fed.

mod attached;
mod command;
mod control;
mod event_loop;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod marks;
mod passes;
mod producer;
mod regions;
mod switches;
mod timers;

use std::time::Duration;

pub use command::uncounted;
pub use control::Control;
use event_loop::Run;
pub use passes::in_passes;
pub use timers::Delay;

use crate::diag::Result;
use crate::source::{RunContext, Setup};
use crate::stream::{Outcome, Sink};
use crate::sys::{Host, Launch};

/// The options of a run.
#[derive(Debug)]
pub struct Settings {
    /// The command, which is empty if there is none.
    pub launch: Launch,
    /// What the sources need to know.
    pub setup: Setup,
    /// `-I`: the time between ticks.
    pub interval: Option<Duration>,
    /// `--interval-count`: after this many ticks, nothing more is read.
    pub interval_count: Option<u64>,
    /// `--timeout`: when to end the run.
    pub timeout: Option<Duration>,
    /// `-D`: when counting is enabled.
    pub delay: Delay,
    /// `--control`: the channel through which another process enables and disables counting.
    pub control: Option<Control>,
    /// Multiplexed events are also read between ticks, for their error bars.
    pub error_bars: bool,
    /// `--regions`: the command gets a channel on which to mark regions.
    pub regions: bool,
}

impl Settings {
    /// Whether the command may wait for a reply or to be stopped, and so would hang if left alone.
    pub fn attends_to_command(&self) -> bool {
        self.regions || self.control.is_some() || self.timeout.is_some()
    }
}

/// Makes one run and sends its stream to `sink`. However it ends, it waits for the command.
pub fn once(
    context: RunContext,
    host: &dyn Host,
    settings: &Settings,
    sink: &mut dyn Sink,
) -> Result<Outcome> {
    let mut run = Run::open(context, host, settings, sink)?;
    if let Err(error) = run.start().and_then(|()| run.wait_for_end()) {
        run.outlast_error(&error);
        return Err(error);
    }
    run.finish()
}
