//! The kernel modules that provide PMUs, for advice when a PMU is missing.

use super::Machine;

/// A kernel module that provides PMUs.
pub struct Driver {
    /// Its name for `modprobe`.
    pub module: &'static str,
    /// The x86 vendors on whose CPUs it should be loaded. Empty if only some machines have the device.
    pub cpu_vendors: &'static [&'static str],
    /// How the names of its PMUs begin.
    pub pmu_prefixes: &'static [&'static str],
    /// The names that people type for its PMUs, if they leave the prefix out.
    short_names: &'static [&'static str],
    /// What its PMUs count, for messages.
    pub counts: &'static str,
}

const INTEL: &str = "GenuineIntel";
const AMD: &str = "AuthenticAMD";
const HYGON: &str = "HygonGenuine";

/// Every driver that evstat can advise loading.
pub const DRIVERS: [Driver; 8] = [
    Driver {
        module: "intel_uncore",
        cpu_vendors: &[INTEL],
        pmu_prefixes: &["uncore"],
        short_names: &["imc", "cha", "upi"],
        counts: "memory traffic",
    },
    Driver {
        module: "amd_uncore",
        cpu_vendors: &[AMD, HYGON],
        pmu_prefixes: &["amd_df", "amd_l2", "amd_l3", "amd_nb", "amd_umc"],
        short_names: &[],
        counts: "memory traffic",
    },
    Driver {
        module: "rapl",
        cpu_vendors: &[INTEL, AMD, HYGON],
        pmu_prefixes: &["power"],
        short_names: &[],
        counts: "energy",
    },
    Driver {
        module: "intel_cstate",
        cpu_vendors: &[INTEL],
        pmu_prefixes: &["cstate"],
        short_names: &[],
        counts: "idle states",
    },
    Driver::optional("arm_cmn", &["arm_cmn"], "mesh traffic"),
    Driver::optional("arm_dsu_pmu", &["arm_dsu"], "the shared cache"),
    Driver::optional("arm_spe_pmu", &["arm_spe"], "statistical profiles"),
    Driver::optional("arm_smmuv3_pmu", &["smmuv3"], "address translation"),
];

impl Driver {
    const fn optional(
        module: &'static str,
        pmu_prefixes: &'static [&'static str],
        counts: &'static str,
    ) -> Self {
        Self {
            module,
            cpu_vendors: &[],
            pmu_prefixes,
            short_names: &[],
            counts,
        }
    }

    /// The driver of the PMU that the user means by `name`, which may be a pattern.
    pub fn of_pmu(name: &str) -> Option<&'static Self> {
        DRIVERS.iter().find(|driver| {
            let mut known = driver.pmu_prefixes.iter().chain(driver.short_names);
            known.any(|part| name.contains(part))
        })
    }

    /// Whether a bare-metal machine with this CPU id should have the driver's PMUs.
    pub fn is_expected_on(&self, cpuid: &str) -> bool {
        self.cpu_vendors
            .iter()
            .any(|vendor| cpuid.starts_with(vendor))
    }

    /// False if the driver is for other vendors' CPUs only.
    pub fn may_run_on(&self, cpuid: &str) -> bool {
        self.cpu_vendors.is_empty() || cpuid.is_empty() || self.is_expected_on(cpuid)
    }

    /// Whether sysfs has any PMU of this driver.
    pub fn is_loaded(&self, machine: &Machine) -> bool {
        let is_ours = |name: &String| {
            self.pmu_prefixes
                .iter()
                .any(|start| name.starts_with(start))
        };
        machine.pmu_names().iter().any(is_ours)
    }
}
