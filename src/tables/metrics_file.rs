//! The user's own file of metrics. Unlike a vendor's table, it is refused whole for one bad entry.

use std::path::Path;

use super::compile::json::{self, Entry};
use super::compile::perfmon_metric::Translator;
use super::compile::table::Table;
use super::compile::{Problem, metric, tree};
use super::def::MetricDef;
use crate::diag::{Diagnostic, Result};
use crate::expr;

/// Reads the kernel's JSON array of metrics, or a metrics file of perfmon's.
pub fn read_metrics_file(path: &Path) -> Result<Vec<MetricDef>> {
    let bytes = tree::read_file(path).map_err(|error| Problem::new(path, error))?;
    parse(path, &bytes)
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<MetricDef>> {
    let entries = json::entries(bytes, "Metrics").map_err(|cause| Problem::new(path, cause))?;
    if entries.is_empty() {
        return Err(Problem::new(path, "holds no metric").into());
    }
    let translator = Translator::new(None, &entries);
    let mut table = Table::default();
    let mut metrics = Vec::new();
    for (position, raw) in entries.iter().enumerate() {
        let place = |entry: &Entry| format!("{}: {}", path.display(), json::label(position, entry));
        let entry = Entry::parse(raw.get())
            .map_err(|cause| Diagnostic::new(cause).context(place(&Entry::default())))?;
        metrics.extend(
            read_entry(&entry, &translator, &mut table)
                .map_err(|error| error.context(place(&entry)))?,
        );
        table.check_size(path)?;
    }
    Ok(metrics)
}

/// `None` if the entry only repeats an earlier one, which `table` holds.
fn read_entry(
    entry: &Entry,
    translator: &Translator,
    table: &mut Table,
) -> Result<Option<MetricDef>> {
    let is_perfmon = entry.has("Formula") && !entry.has("MetricExpr");
    let metric = if is_perfmon {
        translator.read(entry, table)
    } else {
        metric::read(entry)
    };
    let mut metric = metric.map_err(Diagnostic::new)?;
    metric::correct_system_power(&mut metric);
    expr::parse(&metric.formula).map_err(|error| error.context("the formula"))?;
    metric
        .threshold
        .as_deref()
        .map(expr::parse)
        .transpose()
        .map_err(|error| error.context("the threshold"))?;
    let known = table.metrics.len();
    table.add_metric(metric.clone()).map_err(Diagnostic::new)?;
    Ok((table.metrics.len() > known).then_some(metric))
}
