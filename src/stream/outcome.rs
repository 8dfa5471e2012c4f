//! How a run ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The last record of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub elapsed: Duration,
    /// `None` if there was no command.
    pub exit: Option<Exit>,
    /// The signal that asked evstat to stop.
    pub interrupt: Option<i32>,
    /// evstat ended the run itself: at `--timeout`, or because the user left the live view.
    pub stopped: bool,
    /// It was `--timeout` that stopped the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// The command ran on after the last interval of `--interval-count`, so its `exit` covers more
    /// time than the counts and `elapsed` do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlasted: bool,
    /// The recording ends before the run did. Only the reader of a recording sets this.
    #[serde(skip)]
    pub cut_off: bool,
}

impl Outcome {
    /// The command's status, or success if it was ended because the user left the live view.
    pub fn status(&self) -> Status {
        match self.exit {
            Some(exit) if !self.stopped || self.timed_out => exit.status,
            _ => Status::SUCCESS,
        }
    }
}

/// What wait4(2) reported of the command.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub status: Status,
    pub user: Duration,
    pub system: Duration,
    /// `ru_maxrss`: the peak of the largest single process, and not of all together (getrusage(2)).
    pub peak_bytes: u64,
    /// Whether it started other processes, in which case `peak_bytes` is not the peak of the whole.
    /// Known only if [`Requirements::command_usage`](super::Requirements) asks for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub had_children: Option<bool>,
    /// Not recorded: they reach the stream as readings.
    #[serde(skip)]
    pub counts: UsageCounts,
}

/// The events in the kernel's own accounting of a command, which any user may read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UsageCounts {
    /// `ru_nvcsw` and `ru_nivcsw` together.
    pub context_switches: u64,
    /// `ru_minflt`.
    pub minor_faults: u64,
    /// `ru_majflt`.
    pub major_faults: u64,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Code(u8),
    Signal(i32),
}

impl Status {
    /// Exit code 0.
    pub const SUCCESS: Self = Self::Code(0);

    /// The status as a shell reports it.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => (signal as u8).wrapping_add(128),
        }
    }
}
