//! The checks of what the machine has to offer, whoever is asking.

use serde_json::Map;

use super::finding::{Finding, Grade};
use crate::machine::{Machine, Pmu, read_text};
use crate::plan::{CounterProbe, WATCHDOG_ADVICE};
use crate::resolve::Generic;
use crate::source::TrialOpens;
use crate::source::refusal::no_hardware_pmu;
use crate::sys::Kernel;
use crate::tables::{Sources, Tables};

/// A kernel module that a vendor's CPUs can use, and how the names of its PMUs begin.
struct Driver {
    vendor: &'static str,
    module: &'static str,
    pmus: &'static [&'static str],
    counts: &'static str,
}

#[rustfmt::skip]
const DRIVERS: [Driver; 5] = [
    Driver { vendor: "GenuineIntel", module: "intel_uncore", pmus: &["uncore_"], counts: "memory traffic" },
    Driver { vendor: "GenuineIntel", module: "rapl", pmus: &["power"], counts: "energy" },
    Driver { vendor: "GenuineIntel", module: "intel_cstate", pmus: &["cstate_"], counts: "idle states" },
    Driver { vendor: "AuthenticAMD", module: "amd_uncore", pmus: &["amd_df", "amd_l3", "amd_nb"], counts: "memory traffic" },
    Driver { vendor: "AuthenticAMD", module: "rapl", pmus: &["power"], counts: "energy" },
];

pub fn kernel(machine: &Machine) -> Finding {
    let release = read_text(&machine.proc("sys/kernel/osrelease")).ok();
    let summary = format!(
        "Linux {}",
        release.as_deref().unwrap_or("of an unknown version")
    );
    Finding::new(Grade::Ok, summary).fact("release", release)
}

pub fn virtualisation(machine: &Machine) -> Finding {
    let is_virtual = machine.is_virtual();
    let summary = if is_virtual {
        "a virtual machine"
    } else {
        "the CPU reports no hypervisor"
    };
    Finding::new(Grade::Ok, summary).fact("virtual", is_virtual)
}

pub fn pmus(machine: &Machine) -> Finding {
    let all = Vec::from_iter(machine.pmus());
    let kinds = all
        .chunk_by(|a, b| a.base_name() == b.base_name())
        .map(|boxes| match boxes {
            [only] => only.name.clone(),
            _ => format!("{} ({})", boxes[0].base_name(), boxes.len()),
        });
    let list = Vec::from_iter(kinds).join(", ");
    let finding = match machine.cores() {
        [] if all.is_empty() => Finding::new(
            Grade::Limited,
            "sysfs lists no PMU, so only generic events have names",
        )
        .fix("sudo mount -t sysfs sysfs /sys"),
        [] => Finding::because(
            Grade::Limited,
            &no_hardware_pmu(machine).context(format_args!("only {list}")),
        ),
        _ => Finding::new(Grade::Ok, list),
    };
    let cores = Vec::from_iter(machine.cores().iter().map(|pmu| pmu.name.clone()));
    finding.fact("all", machine.pmu_names()).fact("core", cores)
}

pub fn drivers(machine: &Machine) -> Finding {
    let cpuid = machine.cpuid();
    let expected = Vec::from_iter(
        DRIVERS
            .iter()
            .filter(|driver| cpuid.starts_with(driver.vendor)),
    );
    let is_present = |start: &&str| {
        machine
            .pmu_names()
            .iter()
            .any(|name| name.starts_with(start))
    };
    let missing = Vec::from_iter(
        expected
            .iter()
            .filter(|driver| !driver.pmus.iter().any(is_present)),
    );
    let modules = Vec::from_iter(missing.iter().map(|driver| driver.module));
    let lost = Vec::from_iter(missing.iter().map(|driver| driver.counts)).join(", ");
    let finding = match missing[..] {
        _ if expected.is_empty() => {
            Finding::new(Grade::Skipped, "only Intel's and AMD's are known")
        }
        [] => Finding::new(Grade::Ok, "none is missing"),
        _ if machine.is_virtual() => Finding::new(
            Grade::Limited,
            format!("no PMU for {lost}, as is usual in a virtual machine"),
        )
        .fix("count those on the host"),
        _ => Finding::new(Grade::Limited, format!("no PMU for {lost}"))
            .fix(format!("sudo modprobe -a {}", modules.join(" "))),
    };
    finding.fact("missing", modules)
}

pub fn counters(machine: &Machine, kernel: &dyn Kernel) -> Finding {
    let tried = |pmu: &Pmu| {
        TrialOpens(kernel).counters(&Generic::BRANCH_MISSES.probe_attr(machine, pmu), None)
    };
    let found = Vec::from_iter(
        machine
            .cores()
            .iter()
            .filter_map(|pmu| Some((pmu.name.clone(), tried(pmu)?))),
    );
    let each =
        Vec::from_iter(found.iter().map(|(pmu, count)| format!("{count} on {pmu}"))).join(", ");
    let finding = match found[..] {
        [] => Finding::new(Grade::Skipped, "no hardware counter could be tried"),
        _ => Finding::new(Grade::Ok, format!("general counters, by trial: {each}")),
    };
    finding.fact(
        "general",
        Map::from_iter(found.into_iter().map(|(pmu, count)| (pmu, count.into()))),
    )
}

pub fn watchdog(machine: &Machine) -> Finding {
    let is_on = machine.watchdog_on();
    let finding = match is_on {
        false => Finding::new(Grade::Ok, "off"),
        true if machine.cores().is_empty() => {
            Finding::new(Grade::Ok, "on, with no counter to hold")
        }
        true => Finding::new(
            Grade::Limited,
            "on, so a group that needs every counter opens and never runs",
        )
        .fix(WATCHDOG_ADVICE),
    };
    finding.fact("on", is_on)
}

pub fn tables(machine: &Machine, sources: &Sources) -> Finding {
    let cpuid = machine.cpuid();
    let tables = match Tables::open(sources, &machine.models()) {
        Ok(tables) => tables,
        Err(cause) => return Finding::because(Grade::Limited, &cause).fact("cpuid", cpuid),
    };
    let (origin, problems) = (tables.origin(), tables.problems());
    let finding = match problems.first() {
        Some(first) => {
            let summary = format!(
                "{origin}; entries skipped: {}, first {}",
                problems.len(),
                first.message()
            );
            Finding::new(Grade::Limited, summary).fix("correct them, or unset EVSTAT_PMU_EVENTS")
        }
        None if tables.has_vendor_tables() || machine.cores().is_empty() => {
            Finding::new(Grade::Ok, &origin)
        }
        None => Finding::new(
            Grade::Limited,
            format!("{origin}; the vendor's full tables are not installed"),
        )
        .fix("from a Linux source archive: evstat tables install linux-X.Y.tar.xz"),
    };
    finding
        .fact("cpuid", cpuid)
        .fact("origin", origin)
        .fact("vendor_tables", tables.has_vendor_tables())
        .fact(
            "problems",
            Vec::from_iter(problems.iter().map(|problem| problem.message().to_owned())),
        )
}
