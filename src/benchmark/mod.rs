//! The front end of `evstat compare`: gathers the runs of commands or recordings for
//! [`crate::compare`], and adds the notes that depend on where the runs came from.

mod outputs;
mod recordings;
mod rounds;
mod runner;
mod shell_words;
#[cfg(test)]
mod tests;

pub use outputs::{CompareOutputConfig, CompareOutputs, ComparisonFormat};
pub use recordings::compare_recordings;
pub use rounds::Rounds;
pub use runner::{Benchmark, BenchmarkCommand, BenchmarkConfig};

use crate::aggregate::View;
use crate::compare::{CompareOptions, Comparison, Limit, Pairing, RunSetSink};
use crate::diag::Result;

/// Compares the runs in `sinks`, and passes on the notes of those runs.
fn conclude(
    sinks: Vec<RunSetSink>,
    pairing: Pairing,
    view: View,
    limits: &[Limit],
) -> Result<Comparison> {
    let mut run_sets = Vec::new();
    let mut notes = Vec::new();
    for sink in sinks {
        run_sets.push(sink.runs);
        notes.extend(sink.notes);
    }

    let options = CompareOptions {
        pairing,
        hide_zeros: view.hide_zeros,
        limits,
    };
    let mut comparison = Comparison::new(&run_sets, &options)?;
    comparison.add_notes(notes);
    Ok(comparison)
}
