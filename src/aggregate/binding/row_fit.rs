//! Decides whether a metric's formula holds for a row, and how large that row is.

use std::collections::{BTreeMap, BTreeSet};

use crate::aggregate::grouping::SumBuilder;
use crate::aggregate::place::Place;
use crate::cpus::{Cpu, Location};
use crate::expr::TopologyUnit;
use crate::stream::{Level, MetricScope, UncoreInput};

/// How many CPUs, cores, dies and packages a row spans.
#[derive(Clone, Copy)]
pub struct RowSize {
    cpus: u32,
    cores: u32,
    dies: u32,
    packages: u32,
}

impl RowSize {
    fn of(cpus: &BTreeSet<Cpu>, locations: &BTreeMap<Cpu, Location>) -> Self {
        let count = |key: fn(&Location) -> [u32; 3]| {
            let located = cpus.iter().filter_map(|cpu| locations.get(cpu));
            located.map(key).collect::<BTreeSet<_>>().len() as u32
        };

        Self {
            cpus: cpus.len() as u32,
            cores: count(|at| [at.socket, at.die, at.core]),
            dies: count(|at| [at.socket, at.die, 0]),
            packages: count(|at| [at.socket, 0, 0]),
        }
    }

    /// The number of `unit` in the row.
    pub fn get(self, unit: TopologyUnit) -> u32 {
        match unit {
            TopologyUnit::Cpu => self.cpus,
            TopologyUnit::Core => self.cores,
            TopologyUnit::Die => self.dies,
            TopologyUnit::Package => self.packages,
        }
    }
}

/// What a metric's formula means for one row.
#[derive(Clone, Copy)]
pub enum RowFit {
    /// It holds, with the constants of the whole machine.
    Machine,
    /// It holds, with the row's own constants.
    Sized(RowSize),
    /// It has no value: its inputs were not counted on the same CPUs or boxes, or a clock that it
    /// takes for CPU time holds idle time.
    Mismatched,
}

impl RowFit {
    /// How a metric with `scope` fits the row at `place`. `inputs` has the sum of each input there.
    pub(super) fn of(
        scope: &MetricScope,
        place: Place,
        inputs: &[Option<usize>],
        sums: &SumBuilder,
    ) -> Self {
        if scope.needs_whole_cores && place.level == Level::Cpu {
            return Self::Mismatched;
        }

        let counted_on = |input: usize| match inputs.get(input) {
            Some(&Some(sum)) => sums.cpus_of(sum),
            _ => BTreeSet::new(),
        };
        let cpus = match &scope.uncore {
            Some(uncore) => {
                let served = served_cpus(uncore, &counted_on(uncore.input));
                if uncore
                    .set_against
                    .is_some_and(|input| counted_on(input) != served)
                {
                    return Self::Mismatched;
                }
                served
            }
            None => cpus_in(place, &scope.locations),
        };

        if cpus.is_empty() {
            return Self::Machine;
        }
        Self::Sized(RowSize::of(&cpus, &scope.locations))
    }
}

/// The CPUs that are served by the uncore counters that were opened on `opened_on`.
fn served_cpus(uncore: &UncoreInput, opened_on: &BTreeSet<Cpu>) -> BTreeSet<Cpu> {
    let domains: BTreeSet<_> = opened_on
        .iter()
        .filter_map(|cpu| uncore.domains.get(cpu))
        .collect();
    let served = uncore
        .domains
        .iter()
        .filter(|(_, domain)| domains.contains(domain));
    served.map(|(&cpu, _)| cpu).collect()
}

fn cpus_in(place: Place, locations: &BTreeMap<Cpu, Location>) -> BTreeSet<Cpu> {
    let inside = locations
        .iter()
        .filter(|&(&cpu, location)| Place::at(place.level, Some(cpu), None, location) == place);
    inside.map(|(&cpu, _)| cpu).collect()
}
