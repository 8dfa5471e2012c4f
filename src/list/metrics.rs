//! The metrics and metric groups, each with what it lacks on this machine.

use std::collections::BTreeMap;

use super::{Category, Group, Listing, Metric, Survey};
use crate::diag::Result;
use crate::metric::{Compiler, Variant};
use crate::tables::MetricDef;

/// What became of a metric on this machine.
struct Verdict {
    lack: Option<String>,
    /// It reads an event of the PMU that the query names.
    is_on_unit: bool,
}

impl Survey<'_> {
    pub(super) fn add_metrics(&self, listing: &mut Listing) -> Result<()> {
        let (query, tables) = (self.query, self.resolver.tables()?);
        let mut compiler = Compiler::new(self.resolver, Some(self.resolver.machine.online()?))?;
        let mut definitions = compiler.catalog.all();
        definitions.sort_by_cached_key(|metric| metric.name.to_lowercase());
        let mut groups = BTreeMap::new();
        if query.wants(Category::MetricGroup) {
            let described = tables
                .metric_groups()
                .map(|group| (group.name, group.description));
            let others = definitions
                .iter()
                .flat_map(|metric| &metric.groups)
                .map(|name| (name.clone(), String::new()));
            for (name, description) in described
                .chain(others)
                .filter(|(name, text)| query.matches(&[name], &[text]))
            {
                groups.entry(name.to_lowercase()).or_insert(Group {
                    name,
                    description,
                    members: Vec::new(),
                    lack: None,
                });
            }
        }
        for definition in definitions {
            let is_listed = query.wants(Category::Metric) && self.matches_metric(&definition);
            let keys = Vec::from_iter(definition.groups.iter().map(|group| group.to_lowercase()));
            if !is_listed && !keys.iter().any(|key| groups.contains_key(key)) {
                continue;
            }
            let Verdict {
                lack,
                is_on_unit: true,
            } = self.judge(&mut compiler, &definition)
            else {
                continue;
            };
            for key in &keys {
                groups
                    .entry(key.clone())
                    .and_modify(|group| group.add(&definition.name, lack.as_deref()));
            }
            if is_listed {
                listing.metrics.push(Metric { definition, lack });
            }
        }
        listing.groups.extend(
            groups
                .into_values()
                .filter(|group| !group.members.is_empty() || group.lack.is_some()),
        );
        Ok(())
    }

    fn matches_metric(&self, metric: &MetricDef) -> bool {
        let names = Vec::from_iter(
            [&metric.name]
                .into_iter()
                .chain(&metric.groups)
                .map(String::as_str),
        );
        self.query
            .matches(&names, &[&metric.description, &metric.long_description])
    }

    /// One variant that can run is enough, as it is for `-M`.
    fn judge(&self, compiler: &mut Compiler, metric: &MetricDef) -> Verdict {
        let variants = match compiler.variants(metric, "") {
            Ok(variants) => variants,
            Err(error) => return self.failed(error.message()),
        };
        let verdicts = variants
            .iter()
            .map(|variant| self.judge_variant(compiler, metric, variant));
        let best = verdicts.min_by_key(|verdict| (!verdict.is_on_unit, verdict.lack.is_some()));
        best.unwrap_or_else(|| self.failed("it is for a PMU that this machine lacks"))
    }

    fn judge_variant(
        &self,
        compiler: &mut Compiler,
        metric: &MetricDef,
        variant: &Variant,
    ) -> Verdict {
        let program = match compiler.formula(metric, variant) {
            Ok(program) => program,
            Err(error) => return self.failed(error.message()),
        };
        if let Some(lack) = compiler.lack(metric, variant, &program) {
            return self.failed(&lack);
        }
        let operands = Compiler::operands_of(&program);
        let events = || {
            operands
                .iter()
                .flat_map(|operand| &compiler.operands[operand.0].events)
        };
        Verdict {
            lack: events().find_map(|event| {
                Some(format!(
                    "it needs {}, and {}",
                    event.label,
                    self.lack(event)?
                ))
            }),
            is_on_unit: self.query.unit.is_none()
                || events().any(|event| self.query.wants_unit(&event.pmu.name)),
        }
    }

    fn failed(&self, cause: &str) -> Verdict {
        Verdict {
            lack: Some(cause.to_owned()),
            is_on_unit: self.query.unit.is_none(),
        }
    }
}

impl Group {
    /// A group lacks something only while none of its metrics can run.
    fn add(&mut self, metric: &str, lack: Option<&str>) {
        match lack {
            Some(lack) if self.members.is_empty() => {
                _ = self.lack.get_or_insert_with(|| lack.to_owned())
            }
            Some(_) => {}
            None if self.members.last().is_some_and(|last| last == metric) => {}
            None => {
                self.members.push(metric.to_owned());
                self.lack = None;
            }
        }
    }
}
