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
    /// evstat ended the run itself, as `--timeout` asks.
    pub stopped: bool,
    /// The command ran on after the last interval, so its `exit` covers more time than the counts
    /// and `elapsed` do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlasted: bool,
    /// The recording ends before the run did. Only the reader of a recording sets this.
    #[serde(skip)]
    pub cut_off: bool,
}

impl Outcome {
    /// The command's status, or success if it ended because evstat told it to.
    pub fn status(&self) -> Status {
        match self.exit {
            Some(exit) if !self.stopped => exit.status,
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
    /// Not recorded: it is only for a note, and the note is.
    #[serde(skip)]
    pub switches: Switches,
}

/// The command's context switches by the kernel's own accounting, which any user may read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Switches {
    /// `ru_nvcsw`.
    pub waits: u64,
    /// `ru_nivcsw`.
    pub preemptions: u64,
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
