//! Chooses each metric's anchor: the row beside which the report prints it.

use foldhash::HashMap;

use crate::metric::Formula;
use crate::stream::SeriesId;

/// One input of a formula, as a possible anchor.
pub(super) struct AnchorCandidate {
    pub row: Option<SeriesId>,
    pub is_uncore: bool,
}

/// The number of metrics on each row, by core type.
#[derive(Default)]
pub(super) struct Anchors(HashMap<(SeriesId, Option<String>), usize>);

impl Anchors {
    /// The row of the formula's input with the fewest metrics so far, or else `fallback`. An uncore
    /// input comes first, because the metric has a value only where that input counts.
    pub fn choose(
        &mut self,
        formula: &Formula,
        inputs: &[AnchorCandidate],
        fallback: Option<SeriesId>,
    ) -> Option<SeriesId> {
        let metrics_on = |row| self.0.get(&(row, formula.core.clone())).copied();
        let best = formula
            .program
            .inputs()
            .map(|input| &inputs[input])
            .min_by_key(|input| (!input.is_uncore, input.row.and_then(metrics_on)));

        let anchor = best.and_then(|input| input.row).or(fallback)?;
        *self.0.entry((anchor, formula.core.clone())).or_default() += 1;
        Some(anchor)
    }
}
