//! The `#literals` of formulas: constants of the machine and of the target.

use std::rc::Rc;

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu, read_text};
use crate::spec::parse_number;
use crate::tables::Expansion;

const LITERALS: [&str; 12] = [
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
    "core_wide",
    "any_thread",
];

/// The value of `#name`.
///
/// `cpus` is `None` when the target is tasks. `core` is the core PMU that the metric is for, on a
/// hybrid CPU.
pub fn value(
    machine: &Machine,
    cpus: Option<&CpuSet>,
    core: Option<&str>,
    name: &str,
) -> Result<f64> {
    let unavailable = || Diagnostic::new(format!("this machine does not tell #{name}"));

    Ok(match name {
        "smt_on" => machine.smt_on().into(),
        "num_cpus" => {
            let present = read_text(&machine.sys("devices/system/cpu/present"));
            present.map_err(|_| unavailable())?.parse::<CpuSet>()?.len() as f64
        }
        "num_cpus_online" => machine.online()?.len() as f64,
        "num_cores" => machine
            .topology()
            .count_domains(|at| [at.socket, at.die, at.core])? as f64,
        "num_dies" => machine.topology().count_domains(|at| [at.socket, at.die])? as f64,
        "num_packages" => machine.topology().count_domains(|at| at.socket)? as f64,
        "system_tsc_freq" => machine.tsc_frequency().ok_or_else(unavailable)?,
        // ACPI describes persistent memory in the NVDIMM Firmware Interface Table.
        "has_pmem" => machine.sys("firmware/acpi/tables/NFIT").exists().into(),
        "slots" => slots_per_cycle(machine, core).ok_or_else(unavailable)? as f64,
        "target_cpu" => cpus.is_some().into(),
        "core_wide" => match cpus {
            Some(cpus) => has_whole_cores(machine, cpus)?.into(),
            None => 0.0,
        },
        "any_thread" => may_count_any_thread(machine, cpus).into(),
        _ => {
            let error = Diagnostic::new(format!("unknown literal #{name}"));
            return Err(error.suggest(name, LITERALS));
        }
    })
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
