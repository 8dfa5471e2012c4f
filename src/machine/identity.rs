//! Which CPU model this is, in the form that the tables' map files match.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::{Machine, Pmu, read_text};
use crate::cpus::{Cpu, Model};

impl Machine {
    /// A line of the first processor in `/proc/cpuinfo`. The rest of that file is slow to produce.
    pub fn cpuinfo(&self, key: &str) -> Option<&str> {
        let first = self.cpuinfo.get_or_init(|| {
            let file =
                File::open(self.proc("cpuinfo")).map(|file| BufReader::with_capacity(1024, file));
            let lines = file
                .into_iter()
                .flat_map(|file| file.lines().map_while(Result::ok));
            Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n")
        });
        let mut pairs = first.lines().filter_map(|line| line.split_once(':'));
        pairs
            .find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
            .map(|(_, value)| value.trim())
    }

    /// Empty if the CPU is of no kind that tables exist for.
    pub fn cpuid(&self) -> String {
        let x86 = || {
            let [family, model, stepping] = ["cpu family", "model", "stepping"]
                .map(|key| self.cpuinfo(key)?.parse::<u32>().ok());
            Some(format!(
                "{}-{}-{:X}-{:X}",
                self.cpuinfo("vendor_id")?,
                family?,
                model?,
                stepping.unwrap_or(0)
            ))
        };
        let arm = || {
            self.arm_id(Cpu(0))
                .or_else(|| self.arm_id(self.online().ok()?.first()?))
        };
        let riscv = || {
            let [vendor, architecture, version] =
                ["mvendorid", "marchid", "mimpid"].map(|key| self.cpuinfo(key));
            Some(format!("{}-{}-{}", vendor?, architecture?, version?))
        };
        self.roots
            .cpuid
            .clone()
            .or_else(x86)
            .or_else(arm)
            .or_else(riscv)
            .unwrap_or_default()
    }

    /// `None` for a CPU that is offline.
    fn arm_id(&self, cpu: Cpu) -> Option<String> {
        read_text(
            &self
                .topology()
                .cpu_file(cpu, "regs/identification/midr_el1"),
        )
        .ok()
    }

    /// Arm's core types have an id each; x86's share one.
    pub fn models(&self) -> Vec<Model> {
        if self.roots.cpuid.is_some() || self.cpuinfo("vendor_id").is_some() || !self.is_hybrid() {
            return Model::only(&self.cpuid());
        }
        let id = |pmu: &Pmu| {
            pmu.cpu_list("cpus")
                .ok()??
                .iter()
                .find_map(|cpu| self.arm_id(cpu))
        };
        let model = |pmu: &Pmu| Model {
            cpuid: id(pmu).unwrap_or_default(),
            pmu: Some(pmu.name.clone()),
        };
        self.cores().iter().map(|pmu| model(pmu)).collect()
    }

    pub fn is_virtual(&self) -> bool {
        self.cpuinfo("flags")
            .is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"))
    }

    /// The rate of x86's time-stamp counter, in hertz.
    pub fn tsc_frequency(&self) -> Option<f64> {
        let advertised = || {
            self.cpuinfo("model name")?
                .rsplit_once('@')?
                .1
                .trim()
                .strip_suffix("GHz")?
                .parse()
                .ok()
        };
        // The kernel derives this figure from the counter's rate: two for each megahertz.
        let calibrated = || Some(self.cpuinfo("bogomips")?.parse::<f64>().ok()? / 2e3);
        calibrated()
            .or_else(advertised)
            .map(|gigahertz: f64| gigahertz * 1e9)
    }
}
