//! The PCIe root ports that `--iostat` has rows for.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::cpus::Cpu;

/// The PCI domain and bus below a root port, which `lspci -D` writes as `0000:3a`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PciBus {
    pub domain: u32,
    pub bus: u8,
}

/// A root port, and the counters that see its traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RootPort {
    pub address: PciBus,
    /// The kernel's number of its die, which is the socket on most Xeons.
    pub die: usize,
    pub pmu: String,
    /// The CPU on which `pmu` is opened to count for that die.
    pub cpu: Cpu,
}

impl FromStr for PciBus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.trim().split_once(':').and_then(|(domain, bus)| {
            Some(Self {
                domain: u32::from_str_radix(domain, 16).ok()?,
                bus: u8::from_str_radix(bus, 16).ok()?,
            })
        });
        parsed.ok_or_else(|| format!("`{text}` is not a PCI domain and bus, such as 0000:3a"))
    }
}

impl Display for PciBus {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{:04x}:{:02x}", self.domain, self.bus)
    }
}

impl Display for RootPort {
    /// As `perf stat --iostat=list` writes it.
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "S{}-{}<{}>", self.die, self.pmu, self.address)
    }
}
