//! Reads `--metrics-file`. Unlike a vendor's table, the file is refused whole for one bad entry.

use std::path::Path;

use super::json::{self, JsonEntry};
use super::loader::check_table_size;
use super::perfmon::MetricTranslator;
use super::report::LoadProblem;
use super::{files, metric};
use crate::diag::{Diagnostic, Result};
use crate::tables::definitions::MetricDef;
use crate::tables::table::LoadedTable;

/// Reads the kernel's JSON array of metrics, or one of perfmon's metrics files.
pub fn read_metrics_file(path: &Path) -> Result<Vec<MetricDef>> {
    let bytes = files::read_file(path).map_err(|error| LoadProblem::new(path, error))?;
    parse_metrics(path, &bytes)
}

/// Parses the content of a metrics file. `path` is only for messages.
pub fn parse_metrics(path: &Path, bytes: &[u8]) -> Result<Vec<MetricDef>> {
    let in_file = |cause| LoadProblem::new(path, cause);
    let text = json::decode(bytes).map_err(in_file)?;
    let entries = json::split_entries(&text, "Metrics").map_err(in_file)?;
    if entries.is_empty() {
        return Err(LoadProblem::new(path, "holds no metric").into());
    }

    let translator = MetricTranslator::new(None, &entries);
    let mut table = LoadedTable::default();
    let mut metrics = Vec::new();
    for (position, raw) in entries.iter().enumerate() {
        let place = |entry: &JsonEntry| format!("{}: {}", path.display(), entry.label(position));
        let entry = JsonEntry::parse(raw.get())
            .map_err(|cause| Diagnostic::new(cause).context(place(&JsonEntry::default())))?;

        let count_before = table.metrics.len();
        let metric = add_entry(&entry, &translator, &mut table)
            .map_err(|error| error.context(place(&entry)))?;
        check_table_size(&table, path)?;

        // The table ignores an entry that only repeats an earlier one.
        if table.metrics.len() > count_before {
            metrics.push(metric);
        }
    }
    Ok(metrics)
}

fn add_entry(
    entry: &JsonEntry,
    translator: &MetricTranslator,
    table: &mut LoadedTable,
) -> Result<MetricDef> {
    let is_perfmon = entry.has("Formula") && !entry.has("MetricExpr");
    let metric = if is_perfmon {
        translator.read(entry, table)
    } else {
        metric::read(entry)
    };
    let metric = metric.map_err(Diagnostic::new)?;

    metric::check_formulas(&metric)?;
    table.add_metric(metric.clone()).map_err(Diagnostic::new)?;
    Ok(metric)
}
