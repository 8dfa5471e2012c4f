//! The checks of what the machine has to offer, whoever is asking.

use serde_json::Map;

use super::finding::{Finding, Grade};
use crate::machine::{DRIVERS, Machine, read_text};
use crate::plan::{WATCHDOG_ADVICE, probe_core_counters};

use crate::source::TrialOpens;
use crate::source::refusal::no_hardware_pmu;
use crate::sys::Kernel;
use crate::tables::{Sources, Tables};

/// The kernel's release.
pub fn kernel(machine: &Machine) -> Finding {
    let release = read_text(&machine.proc("sys/kernel/osrelease")).ok();
    let version = release.as_deref().unwrap_or("of an unknown version");

    Finding::new(Grade::Ok, format!("Linux {version}")).fact("release", release)
}

/// Whether this is a virtual machine.
pub fn virtualisation(machine: &Machine) -> Finding {
    let is_virtual = machine.is_virtual();
    let summary = if is_virtual {
        "a virtual machine"
    } else {
        "the CPU reports no hypervisor"
    };

    Finding::new(Grade::Ok, summary).fact("virtual", is_virtual)
}

/// The PMUs in sysfs, and whether the cores have one.
pub fn pmus(machine: &Machine) -> Finding {
    let mut all: Vec<_> = machine.pmus().collect();
    all.sort_by_cached_key(|pmu| pmu.base_name());
    let kinds: Vec<_> = all
        .chunk_by(|a, b| a.base_name() == b.base_name())
        .map(|instances| match instances {
            [only] => only.name.clone(),
            _ => format!("{} ({})", instances[0].base_name(), instances.len()),
        })
        .collect();
    let list = kinds.join(", ");

    let finding = if all.is_empty() {
        let summary = "sysfs lists no PMU, so only generic events have names";
        Finding::new(Grade::Limited, summary).fix("sudo mount -t sysfs sysfs /sys")
    } else if machine.cores().is_empty() {
        let error = no_hardware_pmu(machine).context(format_args!("only {list}"));
        Finding::from_error(Grade::Limited, &error)
    } else {
        Finding::new(Grade::Ok, list)
    };

    let cores: Vec<_> = machine.cores().iter().map(|pmu| &*pmu.name).collect();
    finding.fact("all", machine.pmu_names()).fact("core", cores)
}

/// Whether the modules for this vendor's uncore and energy PMUs are loaded.
pub fn drivers(machine: &Machine) -> Finding {
    let cpuid = machine.cpuid();
    let expected = || {
        DRIVERS
            .iter()
            .filter(|driver| driver.is_expected_on(&cpuid))
    };
    let (modules, lacking): (Vec<_>, Vec<_>) = expected()
        .filter(|driver| !driver.is_loaded(machine))
        .map(|driver| (driver.module, driver.counts))
        .unzip();
    let lacking = lacking.join(", ");

    let finding = if expected().next().is_none() {
        Finding::new(Grade::Skipped, "only Intel's and AMD's are known")
    } else if modules.is_empty() {
        Finding::new(Grade::Ok, "none is missing")
    } else if machine.is_virtual() {
        let summary = format!("no PMU for {lacking}, as is usual in a virtual machine");
        Finding::new(Grade::Limited, summary).fix("count those on the host")
    } else {
        Finding::new(Grade::Limited, format!("no PMU for {lacking}"))
            .fix(format!("sudo modprobe -a {}", modules.join(" ")))
    };
    finding.fact("missing", modules)
}

/// How many general-purpose counters each core PMU has, found by opening ever larger groups.
pub fn counters(machine: &Machine, kernel: &dyn Kernel) -> Finding {
    let mut by_pmu = Map::new();
    let mut descriptions = Vec::new();
    for pmu in machine.cores() {
        if let Some(count) = probe_core_counters(machine, pmu, &TrialOpens(kernel)) {
            by_pmu.insert(pmu.name.clone(), count.into());
            descriptions.push(format!("{count} on {}", pmu.name));
        }
    }

    let finding = if descriptions.is_empty() {
        Finding::new(Grade::Skipped, "no hardware counter could be tried")
    } else {
        let counts = descriptions.join(", ");
        Finding::new(Grade::Ok, format!("general counters, by trial: {counts}"))
    };
    finding.fact("general", by_pmu)
}

/// Whether the NMI watchdog holds a counter.
pub fn watchdog(machine: &Machine) -> Finding {
    let is_on = machine.watchdog_on();

    let finding = if !is_on {
        Finding::new(Grade::Ok, "off")
    } else if machine.cores().is_empty() {
        Finding::new(Grade::Ok, "on, with no counter to hold")
    } else {
        let summary = "on, so a group that needs every counter opens and never runs";
        Finding::new(Grade::Limited, summary).fix(WATCHDOG_ADVICE)
    };
    finding.fact("on", is_on)
}

/// Which tables of events this CPU gets, and whether they are sound.
pub fn tables(machine: &Machine, sources: &Sources) -> Finding {
    let cpuid = machine.cpuid();
    let tables = match Tables::open(sources, &machine.models()) {
        Ok(tables) => tables,
        Err(error) => return Finding::from_error(Grade::Limited, &error).fact("cpuid", cpuid),
    };
    let origin = tables.origin();
    let outdated = tables.outdated();
    let problems = tables.problems();
    let problems: Vec<_> = problems.iter().map(|problem| problem.message()).collect();

    let finding = if let Some(first) = problems.first() {
        let count = problems.len();
        let summary = format!("{origin}; entries skipped: {count}, first {first}");
        Finding::new(Grade::Limited, summary).fix("correct them, or unset EVSTAT_PMU_EVENTS")
    } else if machine.cores().is_empty() {
        Finding::new(Grade::Ok, &origin)
    } else if !outdated.is_empty() {
        let summary = format!("{origin}; {}", outdated.join("; "));
        Finding::new(Grade::Limited, summary)
            .fix("for current ones: evstat tables install --download")
            .fix("to do without them: evstat tables remove NAME")
    } else if let Some(hint) = tables.install_hint() {
        // The built-in tables have every event of a CPU that they know.
        let grade = if tables.knows_cpu() {
            Grade::Ok
        } else {
            Grade::Limited
        };
        Finding::new(grade, &origin).fix(hint)
    } else {
        Finding::new(Grade::Ok, &origin)
    };

    finding
        .fact("cpuid", cpuid)
        .fact("origin", origin)
        .fact("vendor_tables", tables.has_vendor_tables())
        .fact("outdated", outdated)
        .fact("problems", problems)
}
