//! Which model of CPU this is, spelled as perf spells it for the tables' map files.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::files::read_text;
use super::{Machine, Pmu};
use crate::cpus::{Cpu, Model};

/// The first paragraph of `/proc/cpuinfo`. The kernel is slow to produce the rest.
pub(super) struct CpuInfo(Vec<String>);

impl CpuInfo {
    /// Empty if the file cannot be read.
    pub(super) fn read(path: &Path) -> Self {
        let Ok(file) = File::open(path) else {
            return Self(Vec::new());
        };

        let lines = BufReader::with_capacity(1024, file)
            .lines()
            .map_while(Result::ok);
        Self(lines.take_while(|line| !line.is_empty()).collect())
    }

    fn get(&self, key: &str) -> Option<&str> {
        value_of(self.0.iter().map(String::as_str), key)
    }

    pub(super) fn has_flag(&self, flag: &str) -> bool {
        self.get("flags")
            .is_some_and(|flags| flags.split(' ').any(|known| known == flag))
    }

    /// The vendor's name for the CPU. Arm's kernels give none.
    pub(super) fn model_name(&self) -> Option<&str> {
        self.get("model name")
    }

    /// The rate of the time-stamp counter, in hertz.
    pub(super) fn tsc_frequency(&self) -> Option<f64> {
        // x86 derives its BogoMIPS from the TSC's rate (`tsc_init`): two for each megahertz.
        let calibrated = || Some(self.get("bogomips")?.parse::<f64>().ok()? / 2e3);
        let advertised = || {
            let (_, frequency) = self.model_name()?.rsplit_once('@')?;
            frequency.trim().strip_suffix("GHz")?.parse().ok()
        };

        let gigahertz: f64 = calibrated().or_else(advertised)?;
        Some(gigahertz * 1e9)
    }
}

/// The value in the first of `lines` that reads `key: value`.
fn value_of<'a>(lines: impl Iterator<Item = &'a str>, key: &str) -> Option<&'a str> {
    lines
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
        .map(|(_, value)| value.trim())
}

/// The id of the first CPU. `None` if it is of no architecture that has tables.
pub(super) fn cpuid(machine: &Machine) -> Option<String> {
    let info = machine.cpuinfo();
    x86_id(info)
        .or_else(|| arm_id(machine, Cpu(0)))
        .or_else(|| arm_id(machine, machine.online().ok()?.first()?))
        .or_else(|| riscv_id(info))
        .or_else(|| power_id(info))
        .or_else(|| s390_id(machine))
}

/// One model for each core PMU where those have an id each, as on Arm. x86's core types share one.
pub(super) fn models(machine: &Machine) -> Vec<Model> {
    let has_one_id = machine.roots.cpuid.is_some()
        || machine.cpuinfo().get("vendor_id").is_some()
        || !machine.is_hybrid();
    if has_one_id {
        return Model::only(&machine.cpuid());
    }

    let id_of = |pmu: &Pmu| {
        let cpus = pmu.cpu_list("cpus").ok()??;
        cpus.iter().find_map(|cpu| arm_id(machine, cpu))
    };
    let cores = machine.cores().iter();
    cores
        .map(|pmu| Model {
            cpuid: id_of(pmu).unwrap_or_default(),
            pmu: Some(pmu.name.clone()),
        })
        .collect()
}

/// `GenuineIntel-6-8F-8`: the vendor, the family in decimal, the model and the stepping.
fn x86_id(info: &CpuInfo) -> Option<String> {
    let number = |key| info.get(key)?.parse::<u32>().ok();

    let vendor = info.get("vendor_id")?;
    let family = number("cpu family")?;
    let model = number("model")?;
    let stepping = number("stepping").unwrap_or(0);
    Some(format!("{vendor}-{family}-{model:X}-{stepping:X}"))
}

/// The MIDR register, as in `0x00000000410fd4f0`. `None` for a CPU that is offline.
fn arm_id(machine: &Machine, cpu: Cpu) -> Option<String> {
    let path = machine
        .topology()
        .cpu_file(cpu, "regs/identification/midr_el1");
    read_text(&path).ok()
}

/// `0x489-0x8000000000000007-0x4210427`: the vendor, the architecture and the implementation.
fn riscv_id(info: &CpuInfo) -> Option<String> {
    let vendor = info.get("mvendorid")?;
    let architecture = info.get("marchid")?;
    let implementation = info.get("mimpid")?;
    Some(format!("{vendor}-{architecture}-{implementation}"))
}

/// `0x00800200`: the processor version register, from the line `revision : 2.0 (pvr 0080 0200)`.
///
/// A partition may run as an older generation than its chip is. `generic_compat_pmu` then offers only
/// the architected events, whose table has the id `0x00ffffff`.
fn power_id(info: &CpuInfo) -> Option<String> {
    let (_, pvr) = info.get("revision")?.split_once("(pvr ")?;
    let (version, revision) = pvr.trim_end_matches(')').split_once(' ')?;

    let chip_generation = match version {
        "004b" | "004c" | "004d" => Some("power8"),
        "004e" => Some("power9"),
        "0080" => Some("power10"),
        "0082" => Some("power11"),
        _ => None,
    };
    let runs_as = info.get("cpu").unwrap_or_default().to_lowercase();
    let is_compatible_mode = runs_as.contains("(architected)")
        && chip_generation.is_none_or(|generation| !runs_as.starts_with(generation));

    if is_compatible_mode {
        return Some("0x00ffffff".to_owned());
    }
    Some(format!("0x{version}{revision}"))
}

/// `IBM,3931,704,A01,3.7,002f`: the manufacturer, type and model, then the version and authorization
/// of the counter facility. A z/VM guest has no such facility.
fn s390_id(machine: &Machine) -> Option<String> {
    let sysinfo = read_text(&machine.proc("sysinfo")).ok()?;
    let mut parts = Vec::new();
    for key in ["Manufacturer", "Type", "Model"] {
        parts.extend(value_of(sysinfo.lines(), key)?.split_whitespace());
    }

    let service_levels = read_text(&machine.proc("service_levels")).unwrap_or_default();
    let facility = value_of(service_levels.lines(), "CPU-MF").unwrap_or_default();
    let setting = |key| {
        facility
            .split_whitespace()
            .find_map(|word| word.strip_prefix(key))
    };
    if let (Some(version), Some(authorization)) = (setting("version="), setting("authorization=")) {
        parts.extend([version, authorization]);
    }

    Some(parts.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_partition_of_an_older_generation_gets_the_architected_table() {
        for (cpu, pvr, id) in [
            (
                "POWER9 (architected), altivec supported",
                "0080 0200",
                "0x00ffffff",
            ),
            (
                "Power11 (architected), altivec supported",
                "0082 0200",
                "0x00820200",
            ),
            ("POWER9, altivec supported", "004e 1202", "0x004e1202"),
        ] {
            let lines = vec![
                format!("cpu\t: {cpu}"),
                format!("revision\t: 2.0 (pvr {pvr})"),
            ];
            assert_eq!(power_id(&CpuInfo(lines)).unwrap(), id);
        }
    }
}
