//! Gathers the metrics that `-M`, `--formula`, `--metrics-file`, `--topdown` and their like ask for.

use super::habits::usage;
use super::options::Counting;
use crate::diag::{Diagnostic, Result};
use crate::metric::{Catalog, user};
use crate::resolve::Resolver;
use crate::tables::read_metrics_file;

const DEEPEST_TOPDOWN_LEVEL: u8 = 6;

impl Counting {
    /// The words of `-M`, with those that other options stand for. `resolver` learns the user's own metrics.
    pub(super) fn metric_words(&self, resolver: &mut Resolver) -> Result<Vec<String>> {
        let listed = self
            .metrics
            .iter()
            .flat_map(|list| list.split([',', ';']))
            .map(str::trim);
        let mut words = Vec::from_iter(listed.filter(|word| !word.is_empty()).map(str::to_owned));
        if words.is_empty() && !self.metrics.is_empty() {
            return Err(usage("-M names no metric"));
        }
        words.extend(self.add_own_metrics(resolver)?);
        if self.topdown {
            words.extend(topdown_groups(resolver, self.td_level.unwrap_or(1))?);
        }
        words.extend(self.transaction.then(|| "transaction".to_owned()));
        words.extend(self.smi_cost.then(|| "smi".to_owned()));
        Ok(words)
    }

    /// Returns the names of those to compute: every formula, and without `-M` all in the files.
    fn add_own_metrics(&self, resolver: &mut Resolver) -> Result<Vec<String>> {
        let mut own = Vec::new();
        for path in &self.metrics_file {
            own.extend(read_metrics_file(path)?);
        }
        for metric in &mut own {
            metric.formula = user::protect_hyphens(resolver, &metric.formula);
        }
        let wanted_from = if self.metrics.is_empty() {
            0
        } else {
            own.len()
        };
        for assignment in &self.formula {
            own.push(user::from_formula(resolver, assignment)?);
        }
        let wanted = own[wanted_from..]
            .iter()
            .map(|metric| metric.name.clone())
            .collect();
        if !own.is_empty() {
            resolver.add_metrics(&own)?;
        }
        Ok(wanted)
    }
}

/// A `depth` of 0 means every level.
fn topdown_groups(resolver: &Resolver, depth: u8) -> Result<Vec<String>> {
    let catalog = Catalog::new(resolver)?;
    let levels = (1..=DEEPEST_TOPDOWN_LEVEL).map(|level| format!("TopdownL{level}"));
    let groups = Vec::from_iter(levels.take_while(|group| !catalog.in_group(group).is_empty()));
    let refusal = match usize::from(depth) {
        _ if groups.is_empty() => Diagnostic::new("there are no topdown metrics for this CPU"),
        0 => return Ok(groups),
        depth if depth <= groups.len() => return Ok(groups[..depth].to_vec()),
        _ => usage(format!(
            "the deepest topdown level here is {}",
            groups.len()
        )),
    };
    Err(resolver.with_table_advice(refusal))
}
