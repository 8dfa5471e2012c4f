//! `compare -i` and `--baseline`: runs that were recorded earlier.

use std::path::{Path, PathBuf};

use super::criteria::Criteria;
use crate::compare::{Comparison, Contender, Pairing, RunSetSink};
use crate::diag::{Diagnostic, Result};
use crate::session::RecordingInput;
use crate::stream::{Note, NoteCode};

/// The caveat on every comparison with a recording.
pub(super) const NOT_INTERLEAVED: &str =
    "recordings are not interleaved, so a change may be the machine's and not the command's";

/// Compares each of the recordings at `paths` with the first. The first few may have `names`.
pub fn compare_recordings(
    paths: &[PathBuf],
    names: &[String],
    criteria: &Criteria,
) -> Result<Comparison> {
    criteria.check(paths.len())?;
    if names.len() > paths.len() {
        return Err(Diagnostic::usage(
            "--command-name is given more often than there are recordings",
        ));
    }

    let mut sinks = Vec::new();
    for path in paths {
        sinks.push(read(path, criteria)?);
    }
    for (sink, name) in sinks.iter_mut().zip(names) {
        sink.runs.contender.name.clone_from(name);
    }

    let mut comparison = criteria.conclude(sinks, Pairing::Independent)?;
    if paths.len() > 1 {
        comparison.add_notes([Note::new(NoteCode::Comparison, NOT_INTERLEAVED)]);
    }
    Ok(comparison)
}

/// The runs of the recording at `path`. It fails if none of them is whole.
pub(super) fn read(path: &Path, criteria: &Criteria) -> Result<RunSetSink> {
    const CAUSES: &str = "failed, timed out, was interrupted or was cut off";

    let name = path.display();
    let mut sink = criteria.sink(Contender {
        name: name.to_string(),
        is_recording: true,
        ..Contender::default()
    });
    RecordingInput::open(path)?.replay(criteria.view.level, &mut sink)?;

    if sink.runs.runs() == 0 {
        return Err(Diagnostic::new(format!("every run in {name} {CAUSES}"))
            .hint("only a command that ran to its end can be compared, and one that failed needs --ignore-failure"));
    }

    let left_out = sink.runs.broken_runs + sink.unfinished_runs;
    if left_out > 0 {
        let text = format!("{name}: left out {left_out} of its runs, each of which {CAUSES}");
        sink.notes.push(Note::new(NoteCode::RunLeftOut, text));
    }
    Ok(sink)
}
