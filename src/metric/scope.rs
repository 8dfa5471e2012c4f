//! Works out what a metric needs to know about its row, for `aggregate` to check.
//!
//! Rows are formed after planning, and may be formed anew from a recording. So a metric whose
//! value depends on which CPUs its row holds takes the topology with it.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::MetricTarget;
use crate::cpus::{Cpu, CpuSet, Location};
use crate::diag::Result;
use crate::expr::Program;
use crate::machine::{Machine, Pmu, PmuScope};
use crate::resolve::Event;
use crate::stream::{MetricScope, TopologyDetail, UncoreInput};

/// The event code and unit mask of Intel's core cycles, and `ARCH_PERFMON_EVENTSEL_ANY`.
const CYCLES_OF_ANY_THREAD: u64 = 0x20_003c;
const EVENT_UMASK_AND_ANY: u64 = 0x20_ffff;

/// Makes the [`MetricScope`]s of one run.
pub struct ScopeFinder<'a> {
    machine: &'a Machine,
    target: &'a MetricTarget<'a>,
    /// Those of all online CPUs. Few metrics need them, and each takes a dozen files to read.
    locations: OnceCell<BTreeMap<Cpu, Location>>,
}

impl<'a> ScopeFinder<'a> {
    /// A finder for metrics that are counted on `target`.
    pub fn new(machine: &'a Machine, target: &'a MetricTarget) -> Self {
        Self {
            machine,
            target,
            locations: OnceCell::new(),
        }
    }

    /// The scope of `program`, or `None` if it holds for any row. `inputs` has an event of each of
    /// its inputs, in the order of their first use.
    pub fn find(&self, program: &Program, inputs: &[&Event]) -> Result<Option<MetricScope>> {
        let on_cpus = self.target.cpus.is_some();
        let uncore = inputs.iter().position(|event| event.pmu.is_uncore());
        let per_cpu = inputs.iter().position(|event| is_per_cpu_count(event));
        let is_mixed = on_cpus && uncore.is_some() && per_cpu.is_some();

        let mut scope = MetricScope {
            needs_whole_cores: inputs.iter().any(|event| counts_cycles_of_core(event)),
            ..MetricScope::default()
        };

        if is_mixed || (program.uses_row_size() && (on_cpus || uncore.is_some())) {
            scope.locations = self.locations()?.clone();
            if let Some(input) = uncore {
                scope.uncore = Some(UncoreInput {
                    input,
                    domains: self.domains(&inputs[input].pmu)?,
                    set_against: if is_mixed { per_cpu } else { None },
                });
            } else if let Some(cpus) = self.target.cpus {
                scope.locations.retain(|&cpu, _| cpus.contains(cpu));
            }
        }

        Ok((scope != MetricScope::default()).then_some(scope))
    }

    fn locations(&self) -> Result<&BTreeMap<Cpu, Location>> {
        let online = self.machine.online()?;
        let topology = self.machine.topology();
        let locate = |cpu| (cpu, topology.location(cpu, TopologyDetail::Full));

        Ok(self
            .locations
            .get_or_init(|| online.iter().map(locate).collect()))
    }

    /// For each online CPU, a number that it shares with the CPUs that one counter of `pmu` serves.
    fn domains(&self, pmu: &Pmu) -> Result<BTreeMap<Cpu, u32>> {
        let mut domains = BTreeMap::new();

        if pmu.serves_nodes() {
            let locations = self.locations()?.iter();
            domains.extend(locations.map(|(&cpu, location)| (cpu, location.node)));
        } else if let PmuScope::Uncore(mask) = pmu.scope()? {
            for representative in mask.iter() {
                let domain: CpuSet = self.machine.topology().domain(pmu, mask, representative)?;
                let online = domain.intersection(self.machine.online()?);
                domains.extend(online.iter().map(|cpu| (cpu, representative.0)));
            }
        }
        Ok(domains)
    }
}

/// Whether `event` counts what the target's own CPUs or tasks do. The TSC and the tool events only
/// tell the time.
pub fn is_per_cpu_count(event: &Event) -> bool {
    // PERF_MSR_TSC in arch/x86/events/msr.c.
    let is_tsc = event.pmu.name == "msr" && event.attr.config[0] == 0;
    !event.pmu.is_uncore() && event.tool().is_none() && !is_tsc
}

/// Whether `event` counts the cycles of a whole core. Formulas halve that for each of two threads,
/// which is right only in a sum of both.
fn counts_cycles_of_core(event: &Event) -> bool {
    event.pmu.is_core()
        && event.attr.config[0] & EVENT_UMASK_AND_ANY == CYCLES_OF_ANY_THREAD
        && matches!(event.pmu.field("any"), Ok(Some(_)))
}
