//! The user's own file of metrics. Unlike a vendor's table, it is refused whole for one bad entry.

use std::path::Path;

use super::check_formula;
use super::compile::json::{self, Entry};
use super::compile::perfmon_metric::Translator;
use super::compile::table::Table;
use super::compile::{Problem, metric, tree};
use super::def::MetricDef;
use crate::diag::Result;

/// Reads the kernel's JSON array of metrics, or a metrics file of perfmon's.
pub fn read_metrics_file(path: &Path) -> Result<Vec<MetricDef>> {
    let bytes = tree::read_file(path).map_err(|error| Problem::new(path, error))?;
    Ok(parse(path, &bytes)?)
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<MetricDef>, Problem> {
    let entries = json::entries(bytes, "Metrics").map_err(|cause| Problem::new(path, cause))?;
    if entries.is_empty() {
        return Err(Problem::new(path, "holds no metric"));
    }
    let mut translator = Translator::new(None);
    entries.iter().flat_map(|raw| Entry::parse(raw.get())).for_each(|entry| translator.learn_name(&entry));
    let mut table = Table::default();
    let mut metrics = Vec::new();
    for (position, raw) in entries.iter().enumerate() {
        let problem = |entry: &Entry, cause| Problem {
            entry: Some(json::label(position, entry)),
            ..Problem::new(path, cause)
        };
        let entry = Entry::parse(raw.get()).map_err(|cause| problem(&Entry::default(), cause))?;
        let is_perfmon = entry.has("Formula") && !entry.has("MetricExpr");
        let metric = if is_perfmon { translator.read(&entry, &mut table) } else { metric::read(&entry) };
        let metric = metric.and_then(|metric| metric::vet(metric, check_formula));
        let metric = metric.map_err(|cause| problem(&entry, cause))?;
        let known = table.metrics.len();
        table.add_metric(metric.clone()).map_err(|cause| problem(&entry, cause))?;
        table.check_size(path)?;
        metrics.extend((table.metrics.len() > known).then_some(metric));
    }
    Ok(metrics)
}
