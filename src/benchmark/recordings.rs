//! `compare -i`: runs that were recorded earlier.

use std::path::{Path, PathBuf};

use crate::aggregate::View;
use crate::compare::{Comparison, Limit, Pairing, RunSetSink};
use crate::diag::{Diagnostic, Result};
use crate::session::RecordingInput;
use crate::stream::{Note, NoteCode};

/// Compares each of the recordings at `paths` with the first.
pub fn compare_recordings(paths: &[PathBuf], view: View, limits: &[Limit]) -> Result<Comparison> {
    let sinks = paths
        .iter()
        .map(|path| read(path, view))
        .collect::<Result<_>>()?;

    let mut comparison = super::conclude(sinks, Pairing::Independent, view, limits)?;
    comparison.add_notes([Note::new(
        NoteCode::Comparison,
        "recordings are not interleaved, so a change may be the machine's and not the command's",
    )]);
    Ok(comparison)
}

fn read(path: &Path, view: View) -> Result<RunSetSink> {
    const CAUSES: &str = "failed, timed out, was interrupted or was cut off";

    let name = path.display();
    let mut sink = RunSetSink::new(name.to_string(), view);
    RecordingInput::open(path)?.replay(view.level, &mut sink)?;

    if sink.runs.runs() == 0 {
        return Err(Diagnostic::new(format!("every run in {name} {CAUSES}"))
            .hint("only a command that ran to its end and succeeded can be compared"));
    }

    let left_out = sink.runs.broken_runs + sink.unfinished_runs;
    if left_out > 0 {
        let text = format!("{name}: left out {left_out} of its runs, each of which {CAUSES}");
        sink.notes.push(Note::new(NoteCode::RunLeftOut, text));
    }
    Ok(sink)
}
