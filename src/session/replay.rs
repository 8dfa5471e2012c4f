//! The stream from a recording that the user has named.

use std::fs::File;
use std::io::{BufRead, BufReader, stdin};
use std::path::Path;

use super::level::CountedOn;
use crate::diag::{Diagnostic, Result};
use crate::stream::recording::Recording;
use crate::stream::{Level, Manifest, Sink, Tee};

/// An open recording, from a file or from standard input.
pub struct RecordingInput(Recording<Box<dyn BufRead>>);

impl RecordingInput {
    /// Opens `path` and checks its first line. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            let reader: Box<dyn BufRead> = Box::new(stdin().lock());
            return Recording::open(reader, "standard input").map(Self);
        }

        let name = path.display().to_string();
        let file = File::open(path)
            .map_err(|error| Diagnostic::new(format!("cannot read {name}: {error}")))?;
        let reader: Box<dyn BufRead> = Box::new(BufReader::new(file));
        Recording::open(reader, &name).map(Self)
    }

    /// The file that [`Self::open`] reads for `path`, so that no output is written over it.
    pub fn location(path: &Path) -> &Path {
        if path == Path::new("-") {
            Path::new("/dev/stdin")
        } else {
            path
        }
    }

    /// Sends the recording to `sink`, or refuses it if it cannot be grouped at `level`.
    pub fn replay(self, level: Level, sink: &mut dyn Sink) -> Result<()> {
        self.0.replay(&mut Tee(&mut LevelCheck(level), sink))
    }
}

/// Checks each run's manifest before the consumer sees it.
struct LevelCheck(Level);

impl Sink for LevelCheck {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        let counted_on = CountedOn::of_manifest(manifest);
        let needs_processes = matches!(self.0, Level::Process | Level::Comm);
        if needs_processes && counted_on == CountedOn::Threads && manifest.thread_origins.is_empty()
        {
            let cause = "this recording does not say which process each thread is of";
            return Err(Diagnostic::usage(cause).hint("--per-thread works"));
        }
        if counted_on.supports(self.0) {
            return Ok(());
        }

        Err(match (counted_on, self.0) {
            (CountedOn::Cpus, _) => {
                Diagnostic::usage("this recording is of CPUs, so it has no threads to tell apart")
            }
            (CountedOn::Command, level) if level.is_of_tasks() => Diagnostic::usage(
                "this recording is of a command, whose threads were counted together",
            )
            .hint("record with --per-thread"),
            _ => Diagnostic::usage("this recording is of tasks, so it has no CPUs to tell apart")
                .hint("record with -a or -C"),
        })
    }
}
