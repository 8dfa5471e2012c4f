//! Collects the records of one table, and keeps account of what is loaded and what is skipped.

use std::collections::{BTreeMap, btree_map};
use std::path::Path;

use super::def::{AllowedCounters, CounterCounts, EventDef, MetricDef, MetricGroupDef};
use super::format::{Counters, Totals};
use super::json::{self, Entry};
use super::tree::{self, Tree};
use super::{FormulaCheck, MIB, Problem, Report, metric};

const LARGEST_TABLE: u64 = 64 * MIB;
const MAX_PROBLEMS: usize = 500;
const MAX_CAUSE_LENGTH: usize = 500;

/// No two events, and no two metrics, of a table have the same one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// In lower case.
    pub name: String,
    pub pmu: Option<String>,
    pub compat: Option<String>,
}

/// Everything for one CPU model, one architecture's system PMUs, or all CPUs.
#[derive(Default)]
pub struct Table {
    pub events: BTreeMap<Identity, EventDef>,
    pub metrics: BTreeMap<Identity, MetricDef>,
    /// What `metricgroups.json` says.
    pub described_groups: Vec<MetricGroupDef>,
    /// What `counter.json` says, by PMU.
    pub declared_counters: BTreeMap<Option<String>, CounterCounts>,
    size: usize,
}

impl Table {
    pub fn add_event(&mut self, event: EventDef) -> Result<(), String> {
        let texts = [
            &event.name,
            &event.terms,
            &event.description,
            &event.long_description,
        ];
        self.grow(
            size_of::<EventDef>(),
            texts.into_iter().chain(&event.pmu).chain(&event.compat),
        );
        let identity = Identity {
            name: event.name.clone(),
            pmu: event.pmu.clone(),
            compat: event.compat.clone(),
        };
        insert(self.events.entry(identity), event, |first, second| {
            first.terms == second.terms
        })
    }

    pub fn add_metric(&mut self, metric: MetricDef) -> Result<(), String> {
        let texts = [
            &metric.name,
            &metric.formula,
            &metric.description,
            &metric.long_description,
        ];
        let lists = metric
            .groups
            .iter()
            .chain(&metric.ungrouped_in)
            .chain(&metric.threshold);
        self.grow(
            size_of::<MetricDef>(),
            texts
                .into_iter()
                .chain(lists)
                .chain(&metric.pmu)
                .chain(&metric.compat),
        );
        let (pmu, compat) = (metric.pmu.clone(), metric.compat.clone());
        let identity = Identity {
            name: metric.name.to_lowercase(),
            pmu,
            compat,
        };
        insert(self.metrics.entry(identity), metric, |first, second| {
            first.formula == second.formula
        })
    }

    pub fn describe_groups(&mut self, groups: Vec<MetricGroupDef>) {
        self.grow(
            0,
            groups
                .iter()
                .flat_map(|group| [&group.name, &group.description]),
        );
        self.described_groups.extend(groups);
    }

    fn grow<'a>(&mut self, record: usize, texts: impl Iterator<Item = &'a String>) {
        self.size += record
            + texts
                .map(|text| size_of::<String>() + text.len())
                .sum::<usize>();
    }

    /// A little JSON can make a lot of text, through `ArchStdEvent` or aliases.
    pub fn check_size(&self, file: &Path) -> Result<(), Problem> {
        if self.size as u64 > LARGEST_TABLE {
            return Err(Problem::new(
                file,
                tree::too_large("one CPU's table is", LARGEST_TABLE),
            ));
        }
        Ok(())
    }

    /// For each PMU, what is declared, or else what its events' `Counter` fields imply.
    pub fn counters(&self) -> BTreeMap<Option<String>, Counters> {
        let mut all = BTreeMap::new();
        for (pmu, allowed) in self
            .events
            .values()
            .filter_map(|event| Some((&event.pmu, event.counters?)))
        {
            let none = Counters {
                counts: CounterCounts {
                    general: 0,
                    fixed: 0,
                },
                is_declared: false,
            };
            let counts = &mut all.entry(pmu.clone()).or_insert(none).counts;
            match allowed {
                AllowedCounters::General { mask, .. } => {
                    counts.general = counts.general.max((u32::BITS - mask.leading_zeros()) as u8);
                }
                AllowedCounters::Fixed(number) => counts.fixed = counts.fixed.max(number + 1),
            }
        }
        let declared = self.declared_counters.iter();
        all.extend(declared.map(|(pmu, &counts)| {
            (
                pmu.clone(),
                Counters {
                    counts,
                    is_declared: true,
                },
            )
        }));
        all
    }
}

fn insert<T>(
    slot: btree_map::Entry<Identity, T>,
    record: T,
    agree: fn(&T, &T) -> bool,
) -> Result<(), String> {
    match slot {
        btree_map::Entry::Occupied(first) if !agree(first.get(), &record) => {
            return Err("an earlier entry has the same name and another definition".to_owned());
        }
        slot => slot.or_insert(record),
    };
    Ok(())
}

/// Which total an entry belongs to.
#[derive(Clone, Copy)]
pub enum Kind {
    Event,
    Metric,
    Other,
}

/// An entry, and where it stands.
pub struct Placed<'a> {
    pub file: &'a Path,
    pub position: usize,
    pub entry: Entry,
}

pub struct Loader<'a> {
    pub tree: &'a Tree,
    pub report: Report,
    check: FormulaCheck,
}

impl<'a> Loader<'a> {
    pub fn new(tree: &'a Tree, check: FormulaCheck) -> Self {
        Self {
            tree,
            report: Report::default(),
            check,
        }
    }

    pub fn complain(&mut self, mut problem: Problem) {
        self.report.problem_count += 1;
        if self.report.problems.len() < MAX_PROBLEMS {
            problem.cause = problem.cause.chars().take(MAX_CAUSE_LENGTH).collect();
            self.report.problems.push(problem);
        }
    }

    /// Hands the bytes of `file` to `parse`, and reports the failure of either.
    pub fn read<T>(
        &mut self,
        file: &Path,
        parse: impl FnOnce(&mut Self, &[u8]) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        let bytes = self.tree.read(file).map_err(|error| error.to_string());
        self.tree.check_total()?;
        let parsed = bytes.and_then(|bytes| parse(self, &bytes));
        Ok(parsed
            .map_err(|cause| self.complain(Problem::new(file, cause)))
            .ok())
    }

    /// Visits each object in the array of `file`, which perfmon puts under `key`.
    pub fn each_entry(
        &mut self,
        file: &Path,
        key: &str,
        mut visit: impl FnMut(&mut Self, Placed) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let outcome = self.read(file, |loader, bytes| {
            Ok(json::entries(bytes, key)?
                .into_iter()
                .enumerate()
                .try_for_each(|(position, raw)| {
                    match Entry::parse(raw.get()) {
                        Ok(entry) => {
                            return visit(
                                loader,
                                Placed {
                                    file,
                                    position,
                                    entry,
                                },
                            );
                        }
                        Err(cause) => loader.account(
                            &Placed {
                                file,
                                position,
                                entry: Entry::default(),
                            },
                            Kind::Other,
                            Err(cause),
                        ),
                    }
                    Ok(())
                }))
        })?;
        outcome.unwrap_or(Ok(()))
    }

    pub fn account(&mut self, placed: &Placed, kind: Kind, outcome: Result<(), String>) {
        let Totals { events, metrics } = match outcome {
            Ok(()) => &mut self.report.loaded,
            Err(cause) => {
                let entry = Some(json::label(placed.position, &placed.entry));
                self.complain(Problem {
                    entry,
                    ..Problem::new(placed.file, cause)
                });
                &mut self.report.skipped
            }
        };
        match kind {
            Kind::Event => *events += 1,
            Kind::Metric => *metrics += 1,
            Kind::Other => {}
        }
    }

    pub fn add_metric(
        &mut self,
        table: &mut Table,
        placed: &Placed,
        metric: Result<MetricDef, String>,
    ) {
        let vetted = metric.and_then(|metric| metric::vet(metric, self.check));
        self.account(
            placed,
            Kind::Metric,
            vetted.and_then(|metric| table.add_metric(metric)),
        );
    }
}
