//! How the runs that were gathered are judged.

use crate::aggregate::View;
use crate::compare::{CompareOptions, Comparison, Contender, Limit, Pairing, RunSetSink};
use crate::diag::{Diagnostic, Result};

/// The options that apply to commands and recordings alike.
pub struct Criteria {
    /// How counts become rows.
    pub view: View,
    /// `--fail-above` and `--fail-below`.
    pub limits: Vec<Limit>,
    /// A change of less than this many percent gets no verdict.
    pub negligible_percent: f64,
    /// A run that fails counts like any other.
    pub ignore_failure: bool,
    /// Regions are compared too.
    pub regions: bool,
}

impl Criteria {
    /// Refuses limits if there are not two `contenders` to have a change between them.
    pub(super) fn check(&self, contenders: usize) -> Result<()> {
        if contenders < 2 && !self.limits.is_empty() {
            let error =
                Diagnostic::usage("a limit is on a change, and there is nothing to compare with");
            return Err(error.hint("give a second command, or a recording with --baseline"));
        }
        Ok(())
    }

    /// The consumer of the runs of `contender`.
    pub(super) fn sink(&self, contender: Contender) -> RunSetSink {
        let mut sink = RunSetSink::new(contender, self.view, self.ignore_failure);
        sink.wants_regions = self.regions;
        sink
    }

    /// Compares the runs in `sinks`, and passes on the notes of those runs.
    pub(super) fn conclude(&self, sinks: Vec<RunSetSink>, pairing: Pairing) -> Result<Comparison> {
        let mut run_sets = Vec::new();
        let mut notes = Vec::new();
        for sink in sinks {
            run_sets.push(sink.runs);
            notes.extend(sink.notes);
        }

        let options = CompareOptions {
            pairing,
            hide_zeros: self.view.hide_zeros,
            limits: &self.limits,
            negligible_percent: self.negligible_percent,
        };
        let mut comparison = Comparison::new(&run_sets, &options)?;
        comparison.add_notes(notes);
        Ok(comparison)
    }
}
