//! The one check of whether counts can be grouped at a level.

use crate::plan::Target;
use crate::stream::{Level, Manifest, Subject};

/// What the counters of a run are attached to, which decides the rows that they can fill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CountedOn {
    /// A command. Its threads and children inherit one counter, which the kernel adds up.
    Command,
    /// Threads, each with counters of its own that follow it from CPU to CPU.
    Threads,
    /// CPUs, whatever runs on them.
    Cpus,
}

impl CountedOn {
    /// For a run that is planned to be grouped at `level`.
    pub fn of_target(target: &Target, level: Level) -> Self {
        match target {
            Target::Command if level.is_of_tasks() => Self::Threads,
            Target::Command => Self::Command,
            Target::Processes(_) | Target::Threads(_) | Target::AllThreads => Self::Threads,
            Target::System | Target::Cpus(_) => Self::Cpus,
        }
    }

    /// For a run that has begun, or was recorded.
    pub fn of_manifest(manifest: &Manifest) -> Self {
        if !manifest.is_of_tasks() {
            Self::Cpus
        } else if matches!(manifest.subject, Subject::Command(_)) && !manifest.per_thread {
            Self::Command
        } else {
            Self::Threads
        }
    }

    /// Whether these counters can be told apart at `level`.
    pub fn supports(self, level: Level) -> bool {
        match level {
            Level::All | Level::Recording => true,
            Level::Thread | Level::Process | Level::Comm => self == Self::Threads,
            _ => self == Self::Cpus,
        }
    }
}
