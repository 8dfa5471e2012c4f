//! The `#literals` of formulas: constants of the machine and of the target.

use std::rc::Rc;

use super::MetricTarget;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::expr::{Program, Step, TopologyUnit};
use crate::machine::{Machine, Pmu, read_text};
use crate::spec::parse_number;
use crate::tables::Expansion;

const LITERALS: [&str; 13] = [
    "smt_on",
    "num_cpus",
    "num_cpus_online",
    "num_cores",
    "num_dies",
    "num_packages",
    "system_tsc_freq",
    "has_pmem",
    "slots",
    "target_cpu",
    "target_cgroup",
    "core_wide",
    "any_thread",
];

/// The program that computes `#name`. `core` is the core PMU that the metric is for, on a hybrid CPU.
pub fn compile(
    machine: &Machine,
    target: &MetricTarget,
    core: Option<&str>,
    name: &str,
) -> Result<Program> {
    match size_of_machine(machine, name)? {
        Some((unit, count)) => Ok(Step::RowSize(unit, count as u32).into()),
        None => constant(machine, target, core, name).map(Program::from),
    }
}

/// The value of `#name` for the whole machine.
pub fn literal_value(machine: &Machine, target: &MetricTarget, name: &str) -> Result<f64> {
    match size_of_machine(machine, name)? {
        Some((_, count)) => Ok(count as f64),
        None => constant(machine, target, None, name),
    }
}

/// What `#name` counts and how many of them the machine has, if it is a number of CPUs or their like.
fn size_of_machine(machine: &Machine, name: &str) -> Result<Option<(TopologyUnit, usize)>> {
    let topology = machine.topology();
    let size = match name {
        "num_cpus" => (TopologyUnit::Cpu, present_cpus(machine)?),
        "num_cpus_online" => (TopologyUnit::Cpu, machine.online()?.len()),
        "num_cores" => {
            let cores = topology.count_domains(|at| [at.socket, at.die, at.core])?;
            (TopologyUnit::Core, cores)
        }
        "num_dies" => (
            TopologyUnit::Die,
            topology.count_domains(|at| [at.socket, at.die])?,
        ),
        "num_packages" => (
            TopologyUnit::Package,
            topology.count_domains(|at| at.socket)?,
        ),
        _ => return Ok(None),
    };
    Ok(Some(size))
}

fn constant(
    machine: &Machine,
    target: &MetricTarget,
    core: Option<&str>,
    name: &str,
) -> Result<f64> {
    Ok(match name {
        "smt_on" => machine.smt_on().into(),
        "system_tsc_freq" => machine.tsc_frequency().ok_or_else(|| unavailable(name))?,
        // ACPI describes persistent memory in the NVDIMM Firmware Interface Table.
        "has_pmem" => machine.sys("firmware/acpi/tables/NFIT").exists().into(),
        "slots" => slots_per_cycle(machine, core).ok_or_else(|| unavailable(name))? as f64,
        "target_cpu" => target.cpus.is_some().into(),
        "target_cgroup" => target.in_cgroups.into(),
        "core_wide" => match target.cpus {
            Some(cpus) if !target.in_cgroups && !target.has_row_per_cpu => {
                has_whole_cores(machine, cpus)?.into()
            }
            _ => 0.0,
        },
        "any_thread" => may_count_any_thread(machine, target.cpus).into(),
        _ => {
            let error = Diagnostic::new(format!("unknown literal #{name}"));
            return Err(error.suggest(name, LITERALS));
        }
    })
}

fn unavailable(name: &str) -> Diagnostic {
    Diagnostic::new(format!("#{name} is not available on this machine"))
}

fn present_cpus(machine: &Machine) -> Result<usize> {
    let list = read_text(&machine.sys("devices/system/cpu/present"));
    let cpus: CpuSet = list.map_err(|_| unavailable("num_cpus"))?.parse()?;
    Ok(cpus.len())
}

/// An Arm core's issue width. `slots_show` in `drivers/perf/arm_pmuv3.c` reads it from the PMMIR
/// register, and shows 0 on a core that has none.
fn slots_per_cycle(machine: &Machine, core: Option<&str>) -> Option<u64> {
    machine
        .cores()
        .iter()
        .filter(|pmu| core.is_none_or(|core| pmu.name == core))
        .find_map(|pmu| parse_number(&pmu.attribute("caps/slots")?))
        .filter(|&slots| slots > 0)
}

/// Whether an event may count for both threads of a core, with `any=1`.
///
/// `intel_pmu_hw_config` demands for that the same privilege as for counting a whole CPU, and a
/// guest's PMU has no such term.
fn may_count_any_thread(machine: &Machine, cpus: Option<&CpuSet>) -> bool {
    let has_term = |pmu: &Rc<Pmu>| matches!(pmu.field("any"), Ok(Some(_)));
    let is_privileged = || {
        cpus.is_some()
            || machine.tasks().has_perfmon()
            || machine
                .perf_event_paranoid()
                .is_some_and(|level| level <= 0)
    };
    machine.cores().iter().any(has_term) && is_privileged()
}

/// Whether `cpus` holds the SMT siblings of each of its CPUs.
fn has_whole_cores(machine: &Machine, cpus: &CpuSet) -> Result<bool> {
    let has_siblings = |cpu| {
        machine
            .topology()
            .hardware_threads(cpu)
            .difference(cpus)
            .is_empty()
    };
    Ok(cpus == machine.online()? || cpus.iter().all(has_siblings))
}

/// How many values a `?` in a formula takes: the number of chips, or of cores on a chip.
///
/// Only POWER's tables use `?`. Their `hv_24x7` PMU gives both numbers for the whole machine, of
/// which this partition may see a part.
pub fn parameter_range(machine: &Machine, expansion: Option<Expansion>) -> Result<usize> {
    let from_hypervisor = |file| machine.pmu("hv_24x7")?.attribute(file)?.parse().ok();
    let chips = machine.topology().count_domains(|at| at.socket)?.max(1);

    if expansion == Some(Expansion::PerCore) {
        let cores = machine
            .topology()
            .count_domains(|at| [at.socket, at.die, at.core])?;
        return Ok(from_hypervisor("interface/coresperchip").unwrap_or(cores / chips));
    }
    Ok(from_hypervisor("interface/sockets").unwrap_or(chips))
}
