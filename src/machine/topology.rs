//! Where each CPU sits, and which CPUs the CPU in an uncore PMU's `cpumask` stands for.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::files::{dir_entries, read_cpu_list, read_number, read_text};
use super::{Machine, Pmu, PmuScope};
use crate::cpus::{Cpu, CpuSet, Location};
use crate::diag::Result;
use crate::stream::TopologyDetail;

/// The lists of the CPUs that share a socket, die, L3, cluster or core with a CPU, widest first.
const DOMAIN_FILES: [&str; 5] = [
    "topology/core_siblings_list",
    "topology/die_cpus_list",
    "cache/index3/shared_cpu_list",
    "topology/cluster_cpus_list",
    "topology/thread_siblings_list",
];

/// The layout of a machine's CPUs, from `/sys/devices/system/cpu`.
#[derive(Clone, Copy)]
pub struct Topology<'m> {
    pub(super) machine: &'m Machine,
}

impl Topology<'_> {
    /// Where `cpu` sits.
    pub fn location(&self, cpu: Cpu, detail: TopologyDetail) -> Location {
        let mut location = Location::default();

        if detail >= TopologyDetail::Core {
            location.socket = self.id(cpu, "physical_package").unwrap_or(0);
            location.die = self.id(cpu, "die").unwrap_or(0);
            location.core = self.core_id(cpu);
        }

        if detail == TopologyDetail::Full {
            location.cluster = self.id(cpu, "cluster").unwrap_or(0);
            location.node = self.node(cpu).unwrap_or(0);
            location.caches = self.data_caches(cpu);
        }

        location
    }

    /// How many different values `key` takes over the online CPUs: `|at| at.socket` counts sockets.
    pub fn count_domains<K: Ord>(&self, key: impl Fn(Location) -> K) -> Result<usize> {
        let cpus = self.machine.online()?.iter();
        let keys: BTreeSet<K> = cpus
            .map(|cpu| key(self.location(cpu, TopologyDetail::Core)))
            .collect();
        Ok(keys.len())
    }

    /// The CPUs that `representative`, a CPU of the PMU's `mask`, counts for.
    ///
    /// Few drivers say so. For the others it is the widest domain that holds no other CPU of `mask`.
    pub fn domain(&self, pmu: &Pmu, mask: &CpuSet, representative: Cpu) -> Result<CpuSet> {
        if mask.len() == 1
            && let Some(stated) = pmu.cpu_list("associated_cpus")?
        {
            return Ok(stated);
        }

        let widest = DOMAIN_FILES
            .iter()
            .filter_map(|file| self.cpu_list(representative, file))
            .find(|domain| domain.intersection(mask).len() == 1);
        Ok(widest.unwrap_or_else(|| CpuSet::from_iter([representative])))
    }

    /// Whether a counter of `pmu` serves the CPUs of several NUMA nodes.
    pub fn spans_nodes(&self, pmu: &Pmu) -> bool {
        let Ok(PmuScope::Uncore(mask)) = pmu.scope() else {
            return false;
        };

        let serves_other_nodes = |cpu| {
            let node = self.node(cpu)?;
            let node_cpus = self.cpu_list(cpu, &format!("node{node}/cpulist"))?;
            let served = self.domain(pmu, mask, cpu).ok()?;
            Some(!served.difference(&node_cpus).is_empty())
        };
        !pmu.serves_nodes() && mask.iter().any(|cpu| serves_other_nodes(cpu) == Some(true))
    }

    /// The CPUs that share a core with `cpu`, itself included.
    pub fn hardware_threads(&self, cpu: Cpu) -> CpuSet {
        self.cpu_list(cpu, "topology/thread_siblings_list")
            .unwrap_or_else(|| CpuSet::from_iter([cpu]))
    }

    pub(super) fn cpu_file(&self, cpu: Cpu, file: &str) -> PathBuf {
        self.machine
            .sys(format!("devices/system/cpu/cpu{cpu}/{file}"))
    }

    fn cpu_list(&self, cpu: Cpu, file: &str) -> Option<CpuSet> {
        read_cpu_list(&self.cpu_file(cpu, file)).ok()
    }

    /// `None` for a level that the machine lacks, whose file is absent or holds -1.
    fn id(&self, cpu: Cpu, level: &str) -> Option<u32> {
        read_number(&self.cpu_file(cpu, &format!("topology/{level}_id")))
    }

    /// The number of the CPU's core within its die.
    ///
    /// With a device tree, `parse_cluster` numbers the cores of each cluster from zero. There a core
    /// takes the number of its first CPU, so that two cores never share a row.
    fn core_id(&self, cpu: Cpu) -> u32 {
        if self.machine.has_device_tree() && self.id(cpu, "cluster").is_some() {
            return self.hardware_threads(cpu).first().unwrap_or(cpu).0;
        }
        self.id(cpu, "core").unwrap_or(0)
    }

    /// The CPU's NUMA node, to which its directory has a link such as `node1`.
    fn node(&self, cpu: Cpu) -> Option<u32> {
        let names = dir_entries(&self.cpu_file(cpu, "")).ok()?;
        names
            .iter()
            .find_map(|name| name.strip_prefix("node")?.parse().ok())
    }

    /// The ids of the CPU's data caches, from level 1 up.
    ///
    /// As in perf, a cache goes by the first CPU that shares it, and not by its `id` file.
    fn data_caches(&self, cpu: Cpu) -> Vec<u32> {
        let mut ids = Vec::new();
        for index in 0.. {
            let file = |name: &str| format!("cache/index{index}/{name}");
            let Ok(kind) = read_text(&self.cpu_file(cpu, &file("type"))) else {
                break;
            };

            if kind != "Instruction" {
                let sharers = self.cpu_list(cpu, &file("shared_cpu_list"));
                ids.push(sharers.and_then(|cpus| cpus.first()).unwrap_or(cpu).0);
            }
        }
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Roots;

    #[test]
    fn a_cache_is_numbered_by_its_first_cpu() {
        let root = tempfile::tempdir().unwrap();
        let cache = root.path().join("devices/system/cpu/cpu9/cache/index0");
        std::fs::create_dir_all(&cache).unwrap();
        for (file, text) in [
            ("type", "Unified"),
            ("id", "1"),
            ("shared_cpu_list", "8-15"),
        ] {
            std::fs::write(cache.join(file), text).unwrap();
        }

        let machine = Machine::new(Roots {
            sysfs: root.path().to_owned(),
            ..Roots::default()
        });
        let location = machine.topology().location(Cpu(9), TopologyDetail::Full);
        assert_eq!(location.caches, [8]);
    }
}
