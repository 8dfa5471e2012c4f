//! Reads a recording of any version, line by line.

use std::io::{BufRead, Read};

use super::replay::{Replay, ReplayError};
use super::version1::Version1;
use super::{MAX_LINE_LENGTH, SIGNATURE, VERSION};
use crate::diag::{Diagnostic, Result};
use crate::stream::Sink;

/// The magic number of perf.data, in both byte orders.
const PERF_SIGNATURES: [&[u8]; 2] = [b"PERFILE2", b"2ELIFREP"];
const MAX_SIGNATURE_LENGTH: u64 = 64;

/// A file whose first line is that of a recording.
pub struct Recording<R> {
    file: R,
    name: String,
    /// `None` if the file is of the current version.
    migration: Option<Version1>,
}

impl<R: BufRead> Recording<R> {
    /// Reads the first line. `name` is for messages.
    pub fn open(mut file: R, name: &str) -> Result<Self> {
        let version = read_version(&mut file).map_err(|error| error.context(name))?;

        Ok(Self {
            file,
            name: name.to_owned(),
            migration: (version == 1).then(Version1::default),
        })
    }

    /// Sends the stream to `sink`, as the live run did.
    pub fn replay(mut self, sink: &mut dyn Sink) -> Result<()> {
        let mut replay = Replay::new(sink);
        let mut line = Vec::new();

        for number in 2_u64.. {
            self.read_line(&mut line, number)?;

            match self.replay_line(&line, &mut replay) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => return Err(self.explain(error, number)),
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) => return Err(self.error(format!("line {number} is damaged: {error}"))),
            }
        }

        replay.finish(&self.name, !line.is_empty())
    }

    fn read_line(&mut self, line: &mut Vec<u8>, number: u64) -> Result<()> {
        line.clear();
        let read = (&mut self.file)
            .take(MAX_LINE_LENGTH)
            .read_until(b'\n', line);
        let length = read.map_err(|error| self.error(error.to_string()))?;

        if length as u64 == MAX_LINE_LENGTH {
            let mebibytes = MAX_LINE_LENGTH >> 20;
            return Err(self.error(format!("line {number} is longer than {mebibytes} MiB")));
        }
        Ok(())
    }

    /// Parses a line and passes it on. The outer error says that the line is no record.
    fn replay_line(
        &mut self,
        line: &[u8],
        replay: &mut Replay,
    ) -> serde_json::Result<Result<(), ReplayError>> {
        Ok(match &mut self.migration {
            Some(version1) => version1.push(serde_json::from_slice(line)?, replay),
            None => replay.push(serde_json::from_slice(line)?),
        })
    }

    fn explain(&self, error: ReplayError, number: u64) -> Diagnostic {
        let cause = match error {
            ReplayError::OutOfPlace => "is damaged: it does not fit the lines before it",
            ReplayError::TimeRunsBack => "is damaged: its time is earlier than the line before",
            ReplayError::TooManyRows => "declares far more rows than it has counters",
            ReplayError::Sink(error) => return error,
        };

        self.error(format!("line {number} {cause}"))
    }

    fn error(&self, cause: String) -> Diagnostic {
        Diagnostic::new(cause).context(&self.name)
    }
}

/// Whether a file that begins with `start` is a recording: of any version, or of perf's.
pub fn is_recording(start: &[u8]) -> bool {
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(start);

    text.starts_with(SIGNATURE) || is_perf_data(start)
}

fn is_perf_data(start: &[u8]) -> bool {
    PERF_SIGNATURES
        .iter()
        .any(|signature| start.starts_with(signature))
}

fn read_version(file: &mut impl BufRead) -> Result<u32> {
    let mut first_line = Vec::new();
    file.take(MAX_SIGNATURE_LENGTH)
        .read_until(b'\n', &mut first_line)
        .map_err(|error| Diagnostic::new(error.to_string()))?;

    if is_perf_data(&first_line) {
        return Err(
            Diagnostic::new("this is a perf.data file, which evstat does not read")
                .hint("open it with perf, or record again with `evstat stat record`"),
        );
    }

    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&first_line);
    let version = text.trim().strip_prefix(SIGNATURE);

    match version.and_then(|version| version.parse().ok()) {
        Some(version @ 1..=VERSION) => Ok(version),
        Some(other) => Err(Diagnostic::new(format!(
            "its format is version {other}, and this evstat reads up to version {VERSION}"
        ))
        .hint("use a newer evstat")),
        None => Err(Diagnostic::new(
            "this is not a recording made by `evstat stat record`",
        )),
    }
}
