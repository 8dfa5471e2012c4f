//! The `#literals` of formulas: facts about the machine and about what is watched.

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, read_text};
use crate::spec::parse_number;
use crate::tables::Expansion;

const LITERALS: &str = "smt_on num_cpus num_cpus_online num_cores num_dies num_packages system_tsc_freq has_pmem slots target_cpu core_wide";

/// `cpus` is `None` when tasks are watched. `core` is the core PMU that is meant, on a hybrid CPU.
pub fn literal(
    machine: &Machine,
    cpus: Option<&CpuSet>,
    core: Option<&str>,
    name: &str,
) -> Result<f64> {
    let unknown = || Diagnostic::new(format!("this machine does not tell #{name}"));
    Ok(match name {
        "smt_on" => machine.smt_on().into(),
        "num_cpus" => {
            let present =
                read_text(&machine.sys("devices/system/cpu/present")).map_err(|_| unknown())?;
            present.parse::<CpuSet>()?.len() as f64
        }
        "num_cpus_online" => machine.online()?.len() as f64,
        "num_cores" => machine
            .topology()
            .count_domains(|at| [at.socket, at.die, at.core])? as f64,
        "num_dies" => machine.topology().count_domains(|at| [at.socket, at.die])? as f64,
        "num_packages" => machine.topology().count_domains(|at| at.socket)? as f64,
        "system_tsc_freq" => machine.tsc_frequency().ok_or_else(unknown)?,
        "has_pmem" => machine.sys("firmware/acpi/tables/NFIT").exists().into(),
        "slots" => {
            let mut meant = machine
                .cores()
                .iter()
                .filter(|pmu| core.is_none_or(|core| pmu.name == core));
            let slots = meant.find_map(|pmu| parse_number(&pmu.attribute("caps/slots")?));
            slots.filter(|&slots| slots > 0).ok_or_else(unknown)? as f64
        }
        "target_cpu" => cpus.is_some().into(),
        "core_wide" => {
            let online = machine.online()?;
            let whole_cores = |cpus: &CpuSet| {
                cpus.iter().all(|cpu| {
                    machine
                        .topology()
                        .hardware_threads(cpu)
                        .difference(cpus)
                        .is_empty()
                })
            };
            cpus.is_some_and(|cpus| cpus == online || whole_cores(cpus))
                .into()
        }
        _ => {
            return Err(Diagnostic::new(format!("unknown literal #{name}"))
                .suggest(name, LITERALS.split(' ')));
        }
    })
}

/// How many values a `?` in a formula takes.
pub fn parameter_range(machine: &Machine, expansion: Option<Expansion>) -> Result<usize> {
    let stated = |file| machine.pmu("hv_24x7")?.attribute(file)?.parse().ok();
    let chips = machine.topology().count_domains(|at| at.socket)?.max(1);
    Ok(match expansion {
        Some(Expansion::PerCore) => stated("interface/coresperchip").unwrap_or(
            machine
                .topology()
                .count_domains(|at| [at.socket, at.die, at.core])?
                / chips,
        ),
        _ => stated("interface/sockets").unwrap_or(chips),
    })
}
