//! Where each CPU sits, and which CPUs a shared PMU's representative stands for.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{Machine, Pmu, dir_entries, parsed, read_number, read_text};
use crate::cpus::{Cpu, CpuSet, Location};
use crate::diag::Result;

/// How much of a [`Location`] is read; the rest stays zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum TopologyDetail {
    #[default]
    None,
    /// Socket, die and core.
    Core,
    Full,
}

/// The lists of CPUs that share something with a CPU, widest first.
const DOMAINS: [&str; 5] = [
    "topology/core_siblings_list",
    "topology/die_cpus_list",
    "cache/index3/shared_cpu_list",
    "topology/cluster_cpus_list",
    "topology/thread_siblings_list",
];

pub(super) const ONLINE: &str = "devices/system/cpu/online";

/// Notices, with one system call and no allocation, that a CPU may have come or gone. It reads the
/// kernel's count of device events, which also shows a CPU that is back already. Where that is
/// hidden, it reads the list of online CPUs.
pub struct HotplugWatch {
    file: Option<File>,
    seen: Vec<u8>,
}

impl HotplugWatch {
    pub fn new(machine: &Machine) -> Self {
        let file = ["kernel/uevent_seqnum", ONLINE]
            .iter()
            .find_map(|path| File::open(machine.sys(path)).ok());
        let mut watch = Self {
            file,
            seen: Vec::new(),
        };
        watch.has_changed();
        watch
    }

    /// Also true if it cannot tell.
    pub fn has_changed(&mut self) -> bool {
        let mut page = [0; 4096];
        let Some(Ok(length)) = self.file.as_ref().map(|file| file.read_at(&mut page, 0)) else {
            return true;
        };
        let has_changed = self.seen != page[..length];
        page[..length].clone_into(&mut self.seen);
        has_changed
    }
}

/// The layout of a machine's CPUs.
#[derive(Clone, Copy)]
pub struct Topology<'m>(pub(super) &'m Machine);

impl Topology<'_> {
    pub(super) fn cpu_file(&self, cpu: Cpu, file: &str) -> PathBuf {
        self.0.sys(format!("devices/system/cpu/cpu{cpu}/{file}"))
    }

    pub fn location(&self, cpu: Cpu, detail: TopologyDetail) -> Location {
        // A level that the machine lacks is absent or -1, and counts as one domain.
        let id = |level: &str| {
            read_number(&self.cpu_file(cpu, &format!("topology/{level}_id"))).unwrap_or(0)
        };
        let mut location = Location::default();
        if detail >= TopologyDetail::Core {
            (location.socket, location.die, location.core) =
                (id("physical_package"), id("die"), id("core"));
            location.core = self.core_in_device_tree(cpu).unwrap_or(location.core);
        }
        if detail == TopologyDetail::Full {
            let links = dir_entries(&self.cpu_file(cpu, "")).unwrap_or_default();
            location.node = links
                .iter()
                .find_map(|name| name.strip_prefix("node")?.parse().ok())
                .unwrap_or(0);
            location.cluster = id("cluster");
            location.caches = self.data_caches(cpu);
        }
        location
    }

    /// A device tree numbers the cores of each cluster from zero, so there a core takes the number of its first CPU.
    fn core_in_device_tree(&self, cpu: Cpu) -> Option<u32> {
        let has_tree = *self
            .0
            .has_device_tree
            .get_or_init(|| self.0.sys("firmware/devicetree/base").exists());
        let is_in_cluster =
            has_tree && read_number::<u32>(&self.cpu_file(cpu, "topology/cluster_id")).is_some();
        is_in_cluster.then(|| self.hardware_threads(cpu).first().unwrap_or(cpu).0)
    }

    fn data_caches(&self, cpu: Cpu) -> Vec<u32> {
        let file =
            |index: usize, name: &str| self.cpu_file(cpu, &format!("cache/index{index}/{name}"));
        let kinds = (0..).map_while(|index| Some((index, read_text(&file(index, "type")).ok()?)));
        let first_sharer = |index| {
            Some(
                parsed::<CpuSet>(&file(index, "shared_cpu_list"))
                    .ok()?
                    .first()?
                    .0,
            )
        };
        kinds
            .filter(|(_, kind)| kind != "Instruction")
            .map(|(index, _)| {
                read_number(&file(index, "id"))
                    .or_else(|| first_sharer(index))
                    .unwrap_or(0)
            })
            .collect()
    }

    /// How many different values `domain` takes over the online CPUs.
    pub fn count_domains<K: Ord>(&self, domain: impl Fn(Location) -> K) -> Result<usize> {
        Ok(BTreeSet::from_iter(
            self.0
                .online()?
                .iter()
                .map(|cpu| domain(self.location(cpu, TopologyDetail::Core))),
        )
        .len())
    }

    /// The CPUs that `representative` counts for: its widest domain that holds no other CPU of `mask`.
    pub fn domain(&self, pmu: &Pmu, mask: &CpuSet, representative: Cpu) -> Result<CpuSet> {
        if let Some(stated) = pmu.cpu_list("associated_cpus")?.filter(|_| mask.len() == 1) {
            return Ok(stated);
        }
        let mut domains = DOMAINS
            .iter()
            .filter_map(|file| parsed::<CpuSet>(&self.cpu_file(representative, file)).ok());
        let own = domains.find(|domain| domain.intersection(mask).len() == 1);
        Ok(own.unwrap_or_else(|| CpuSet::from_iter([representative])))
    }

    pub fn hardware_threads(&self, cpu: Cpu) -> CpuSet {
        parsed(&self.cpu_file(cpu, "topology/thread_siblings_list"))
            .unwrap_or_else(|_| CpuSet::from_iter([cpu]))
    }
}
