//! Finds a Xeon's PCIe root ports.
//!
//! Each `uncore_iio_N` counts for one root port of each die. Its file `dieM` holds that port's bus
//! (`skx_iio_mapping_show`), and is absent where the die has no such port.

use super::{Machine, PmuScope};
use crate::diag::{Diagnostic, Result};
use crate::stream::{PciBus, RootPort};

/// The root ports at the `wanted` addresses, or all if none is given, PMU by PMU.
pub fn root_ports(machine: &Machine, wanted: &[PciBus]) -> Result<Vec<RootPort>> {
    let mut ports = Vec::new();

    for pmu in machine.pmus().filter(|pmu| pmu.base_name() == "uncore_iio") {
        let PmuScope::Uncore(cpumask) = pmu.scope()? else {
            continue;
        };
        for (die, cpu) in cpumask.iter().enumerate() {
            if let Some(text) = pmu.attribute(&format!("die{die}")) {
                ports.push(RootPort {
                    address: text.parse().map_err(Diagnostic::new)?,
                    die,
                    pmu: pmu.name.clone(),
                    cpu,
                });
            }
        }
    }

    if ports.is_empty() {
        return Err(Diagnostic::new(
            "--iostat needs a Xeon whose uncore_iio PMUs name their root ports, and this machine has none",
        )
        .hint("-M IO gives the traffic of all ports together, on more machines"));
    }
    let is_known = |address: &&PciBus| ports.iter().any(|port| port.address == **address);
    if let Some(unknown) = wanted.iter().find(|address| !is_known(address)) {
        return Err(Diagnostic::new(format!("there is no root port {unknown}"))
            .hint("--iostat=list shows those of this machine"));
    }

    ports.retain(|port| wanted.is_empty() || wanted.contains(&port.address));
    Ok(ports)
}
