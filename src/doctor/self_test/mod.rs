//! `doctor --self-test`: counts workloads of known cost as `stat` would, and checks the results.
//!
//! Every count goes through a whole session, so a fault in the kernel's driver, in the hardware or
//! in evstat's own encoding and scaling shows alike.

mod core_counts;
mod counting;
mod memory;
#[cfg(test)]
mod tests;
mod topdown;
mod verdict;
mod workload;

pub use counting::SessionCounting;
pub use workload::Workload;

use super::accuracy::move_to_cores_of;
use super::finding::{Finding, Grade};
use crate::machine::{Machine, Pmu};
use crate::plan::probe_core_counters;
use crate::source::TrialOpens;
use crate::sys::Kernel;
use core_counts::CoreTest;
use counting::Counting;

/// More general counters than most cores have, for one whose number a trial cannot find.
const MANY_COUNTERS: u8 = 12;

/// The version and the architecture of this program.
pub(super) fn version() -> Finding {
    let (version, architecture) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);

    Finding::new(Grade::Ok, format!("{version} for {architecture}"))
        .fact("version", version)
        .fact("architecture", architecture)
}

/// The id by which the CPU's tables are chosen.
pub(super) fn cpu(machine: &Machine) -> Finding {
    let (cpuid, smt_on) = (machine.cpuid(), machine.smt_on());
    let summary = format!("{cpuid}, SMT {}", if smt_on { "on" } else { "off" });

    Finding::new(Grade::Ok, summary)
        .fact("cpuid", cpuid)
        .fact("smt", smt_on)
}

/// The checks of hardware counters, each under its name.
pub(super) fn hardware(
    machine: &Machine,
    kernel: &dyn Kernel,
    counting: &dyn Counting,
) -> Vec<(String, Finding)> {
    let mut findings = Vec::new();
    for pmu in machine.cores() {
        // The workloads inherit this affinity.
        move_to_cores_of(pmu, kernel);
        for (check, finding) in core_type(machine, kernel, counting, pmu) {
            let name = if machine.is_hybrid() {
                format!("{}/{check}", pmu.name)
            } else {
                check.to_owned()
            };
            findings.push((name, finding));
        }
        kernel.set_affinity(None);
    }
    if machine.cores().is_empty() {
        let finding = Finding::new(Grade::Skipped, "there is no hardware PMU to test");
        findings.push(("core_counts".to_owned(), finding));
    }

    let traffic = memory::traffic(counting, memory::buffer_size(machine));
    findings.push(("memory_traffic".to_owned(), traffic));
    findings
}

/// The check of a software event, which any machine can make.
pub(super) fn software(counting: &dyn Counting) -> Finding {
    memory::page_faults(counting)
}

fn core_type(
    machine: &Machine,
    kernel: &dyn Kernel,
    counting: &dyn Counting,
    pmu: &Pmu,
) -> Vec<(&'static str, Finding)> {
    let Some(rounds) = workload::loop_rounds() else {
        let summary = "there is no loop of known size for this architecture";
        return vec![("core_counts", Finding::new(Grade::Skipped, summary))];
    };

    let general = probe_core_counters(machine, pmu, &TrialOpens(kernel));
    let test = CoreTest {
        counting,
        core_type: machine.is_hybrid().then_some(&pmu.name),
        rounds,
    };
    let mut findings = test.exact_counts();
    findings.push((
        "multiplexing",
        test.multiplexing(general.unwrap_or(MANY_COUNTERS)),
    ));
    findings.push(("topdown", topdown::shares(&test)));
    findings
}
