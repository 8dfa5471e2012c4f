//! Intel's sub-NUMA clustering, which splits a socket into nodes.
//!
//! Each cache agent (CHA) and memory controller then serves one node, but its `cpumask` still names
//! the first CPU of each socket, so `--per-node` would book them all to that CPU's node. They are
//! opened on a CPU of their own node instead. The kernel counts the same either way, because
//! `uncore_pmu_event_init` moves an event to the CPU that it has chosen for the socket.
//!
//! sysfs does not say which box is in which node. The order here is the one that perf uses.

use std::collections::BTreeMap;

use super::files::read_cpu_list;
use super::{Machine, Pmu, PmuScope};
use crate::cpus::CpuSet;
use crate::stream::TopologyDetail;

const CHA_PREFIX: &str = "uncore_cha_";
const IMC_PREFIX: &str = "uncore_imc_";

/// A machine whose sockets are split into nodes in a known way.
pub(super) struct SubNumaLayout {
    /// The CPUs of each node of each socket.
    sockets: Vec<Vec<CpuSet>>,
    /// The node of each memory controller within its socket. The pattern repeats.
    imc_nodes: &'static [usize],
    cha_count: usize,
}

/// The kinds of PMU that belong to one node, with the number of the instance.
enum NodeLocalPmu {
    Cha(usize),
    Imc(usize),
}

impl NodeLocalPmu {
    fn named(name: &str) -> Option<Self> {
        let instance = |prefix| name.strip_prefix(prefix)?.parse().ok();
        instance(CHA_PREFIX)
            .map(Self::Cha)
            .or(instance(IMC_PREFIX).map(Self::Imc))
    }
}

/// A CPU of each node that `pmu` serves. `None` unless it is known to serve one node of each socket.
pub(super) fn node_cpumask(machine: &Machine, pmu: &Pmu) -> Option<CpuSet> {
    let kind = NodeLocalPmu::named(&pmu.name)?;
    let PmuScope::Uncore(mask) = pmu.scope().ok()? else {
        return None;
    };
    let layout = machine
        .sub_numa
        .get_or_init(|| SubNumaLayout::read(machine, mask))
        .as_ref()?;

    let mut cpus = Vec::new();
    for nodes in &layout.sockets {
        let Some(listed) = mask
            .iter()
            .find(|&cpu| nodes.iter().any(|node| node.contains(cpu)))
        else {
            continue;
        };

        let node = nodes.get(match kind {
            NodeLocalPmu::Cha(instance) => instance * nodes.len() / layout.cha_count,
            NodeLocalPmu::Imc(instance) => layout.imc_nodes[instance % layout.imc_nodes.len()],
        })?;
        cpus.push(if node.contains(listed) {
            listed
        } else {
            node.first()?
        });
    }
    Some(cpus.into_iter().collect())
}

impl SubNumaLayout {
    /// `socket_cpus` holds one CPU of each socket.
    fn read(machine: &Machine, socket_cpus: &CpuSet) -> Option<Self> {
        let node_file = |name: &str| machine.sys(format!("devices/system/node/{name}"));

        // Nodes are listed in the notation of CPUs. Most machines stop at this one file.
        let node_ids = read_cpu_list(&node_file("has_cpu")).ok()?;
        if node_ids.len() <= socket_cpus.len() {
            return None;
        }

        let mut by_socket = BTreeMap::<u32, Vec<CpuSet>>::new();
        for id in node_ids.iter() {
            let cpus = read_cpu_list(&node_file(&format!("node{id}/cpulist"))).ok()?;
            let location = machine
                .topology()
                .location(cpus.first()?, TopologyDetail::Core);
            by_socket.entry(location.socket).or_default().push(cpus);
        }

        let sockets: Vec<_> = by_socket.into_values().collect();
        let nodes_per_socket = sockets.first()?.len();
        if sockets.iter().any(|nodes| nodes.len() != nodes_per_socket) {
            return None;
        }

        let chas = machine
            .pmu_names()
            .iter()
            .filter(|name| name.starts_with(CHA_PREFIX));
        Some(Self {
            sockets,
            imc_nodes: imc_nodes(&machine.cpuid(), nodes_per_socket)?,
            cha_count: chas.count().max(1),
        })
    }
}

/// `None` for a CPU and a number of nodes whose layout is not known.
fn imc_nodes(cpuid: &str, nodes_per_socket: usize) -> Option<&'static [usize]> {
    let model = cpuid.strip_prefix("GenuineIntel-6-")?.split('-').next()?;

    match (model, nodes_per_socket) {
        // Sapphire Rapids and Emerald Rapids.
        ("8F" | "CF", 2) => Some(&[0, 0, 1, 1]),
        // Granite Rapids.
        ("AD" | "AE", 2) => Some(&[1, 1, 0, 0]),
        ("AD" | "AE", 3) => Some(&[1, 1, 0, 0, 2, 2]),
        _ => None,
    }
}
