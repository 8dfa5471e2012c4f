//! Names the values of a measurement, so that no name stands for less than a caller takes it for.

use std::rc::Rc;
use std::sync::Arc;

use super::counts::CountLabel;
use crate::aggregate::{Frame, Row};
use crate::machine::Pmu;
use crate::spec::with_modifiers;
use crate::stream::Series;

/// A label for each row and then each metric of `frame`. `series` have the rows' names from before
/// any fell back to user mode.
pub(super) fn labels_of(
    frame: &Frame,
    series: &[Series],
    core_types: &[Rc<Pmu>],
) -> Arc<[CountLabel]> {
    let mut labels = Vec::new();

    for row in &frame.rows {
        let mut names = series.iter().map(|series| &series.name);
        let before_fallback = names.find(|name| with_modifiers(name, "u") == row.name);
        let mut label = CountLabel {
            name: row.name.clone(),
            requested: before_fallback.unwrap_or(&row.name).clone(),
            unit: row.unit.clone(),
        };

        // A metric may read `cycles` on one core type, and that is not the thread's cycles.
        let is_input = |series: &Series| series.is_metric_input && series.name == label.requested;
        if series.iter().any(is_input)
            && let Some(pmu) = unnamed_core_type(row, core_types)
        {
            label.name += &format!(" [{pmu}]");
            label.requested += &format!(" [{pmu}]");
        }
        labels.push(label);
    }

    for metric in &frame.metrics {
        let label = &metric.label;
        labels.push(CountLabel {
            name: match &label.pmu {
                Some(pmu) => format!("{} [{pmu}]", label.name),
                None => label.name.clone(),
            },
            requested: label.name.clone(),
            unit: label.unit.clone().unwrap_or_default(),
        });
    }
    labels.into()
}

/// The one of several core types that `row` counts, unless its name says so.
fn unnamed_core_type<'r>(row: &'r Row, core_types: &[Rc<Pmu>]) -> Option<&'r str> {
    let pmu = row.pmu.as_deref()?;
    let is_one_type = core_types.len() > 1 && core_types.iter().any(|core| core.name == pmu);

    (is_one_type && !row.name.contains(pmu)).then_some(pmu)
}
